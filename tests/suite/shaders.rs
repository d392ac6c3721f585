//! The kernels against the WGSL specification. wgpu's own compiler does not check that barriers are
//! in uniform control flow, so Tint does, inside Chromium.

use std::process::Command;

use manyfit::*;

use crate::device::{rollout_dynamics, rollouts_of};
use crate::support::*;

/// Each family's kernels: alone and in teams, with shuffles and with barriers, and as heads.
fn training_kernels() -> Vec<String> {
    let variants: [&[&str]; 7] = [
        &[],
        &["batch=4", "l2=0.1"],
        &["covariance=diagonal", "batch=4"],
        &["process_noise=0.1"],
        &["hidden=8", "clip=1", "output=point"],
        &["hidden=200x200"],
        &["hidden=200x200", "clip=1", "output=point"],
    ];
    let mut kernels = Vec::new();
    for family in FAMILIES {
        let wide = if family.is_exact() || family.is_network() { 24 } else { 300 };
        let has_all = |axes: &&&[&str]| {
            let settings = family.settings(family.losses[0]);
            let has = |name| settings.iter().any(|setting| Some(setting.name) == name);
            axes.iter().all(|axis| has(axis.split('=').next()))
        };
        for axes in variants.iter().filter(has_all) {
            let tame = format!("{}:1", family.tame_range);
            let named = axes.iter().any(|axis| axis.split('=').next() == tame.split('=').next());
            let axes = [axes, &[&*tame][usize::from(named)..]].concat();
            for (features, heads, subgroup) in
                [(3, 1, 32), (wide, 1, 32), (wide, 1, 1), (wide, 3, 2)]
            {
                let task = Data::new(family.losses[0], features, 1).task;
                let grid = Grid::parse(&task, &[family.name], &axes).unwrap();
                kernels.extend(
                    wgsl(&grid, heads, subgroup).unwrap().into_iter().map(|(_, text)| text),
                );
            }
        }
    }
    kernels
}

fn ensemble_kernels() -> Vec<String> {
    let (log, compiled) = std::sync::mpsc::channel();
    let gpu = GpuOptions::with_hooks(|hooks| hooks.shader_log = Some(log));
    let placement = Placement { gpu, ..Backend::Gpu.into() };
    for (dynamics, family, axes) in rollout_dynamics() {
        rollouts_of(dynamics, family, axes, placement.clone());
    }
    compiled
        .try_iter()
        .filter(|text| text.contains("fn advance") || text.contains("fn sum_heads"))
        .collect()
}

/// Tint's first error for each kernel; `None` for one that it accepts.
fn tint_errors(kernels: &[String]) -> Vec<Option<String>> {
    let desk = Desk::new();
    desk.write("kernels.js", format!("const kernels = {};", serde_json::json!(kernels)));
    desk.write("tint.html", include_str!("tint.html"));
    let is_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
    let flags = "--headless --no-first-run --disable-quic --disable-background-networking \
                 --disable-component-update --disable-sync --enable-logging=stderr \
                 --enable-unsafe-webgpu --use-webgpu-adapter=swiftshader";
    let ran = ["chromium", "chromium-browser"].into_iter().find_map(|browser| {
        let mut command = Command::new(browser);
        command.args(flags.split(' ')).args(is_root.then_some("--no-sandbox"));
        command.arg(format!("--user-data-dir={}", desk.path("profile").display()));
        command.arg(desk.path("tint.html")).env_remove("VK_ICD_FILENAMES").output().ok()
    });
    let log = String::from_utf8_lossy(&ran.expect("install chromium").stderr).into_owned();
    let verdicts = log.split("VERDICTS").nth(1).unwrap_or_else(|| panic!("{log}"));
    serde_json::from_str(verdicts).unwrap_or_else(|_| panic!("{verdicts}"))
}

#[test]
fn every_kernel_is_valid_wgsl_and_reads_no_other_threads_storage() {
    let mut kernels = [training_kernels(), ensemble_kernels()].concat();
    for kind in [
        "fn advance",
        "fn sum_heads",
        "fn expand",
        "fn train",
        "fn gradients",
        "&part_sums",
        "ShuffleXor",
    ] {
        assert!(kernels.iter().any(|text| text.contains(kind)), "no kernel has {kind}");
    }
    for text in &kernels {
        // wgpu's buffers are not coherent, so a storage barrier may order loads before stores, and
        // cannot make a store visible.
        let ordering = text.matches("must finish its loads before any thread stores").count();
        assert_eq!(text.matches("storageBarrier()").count(), ordering, "{text}");
        assert_eq!(
            text.matches("diagnostic(").count(),
            text.matches("subgroup_uniformity").count()
        );
    }

    let unsafe_barrier = "@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) \
                          thread: u32) { if thread == 0u { workgroupBarrier(); } }";
    kernels.push(unsafe_barrier.into());
    let mut errors = tint_errors(&kernels);
    assert_eq!(errors.len(), kernels.len());
    assert!(errors.pop().flatten().is_some_and(|error| error.contains("uniform")));
    let errors: Vec<String> = errors.into_iter().flatten().collect();
    assert!(errors.is_empty(), "{errors:#?}");
}
