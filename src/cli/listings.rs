//! The commands that only print something: devices, columns, timings, learners, streams and shaders.

use std::io::Write;

use serde_json::json;

use super::commands::{BenchFlags, KernelFlags};
use crate::bench::BenchPlan;
use crate::engine::backend_choice::cpu_device;
use crate::engine::gpu::adapters;
use crate::error::{AtPath, Result, counted, fail};
use crate::grid::{Grid, Search};
use crate::learners::{FAMILIES, family};
use crate::math::loss::Loss;
use crate::output::csv::{Cell, CsvWriter};
use crate::output::terminal::{grouped, render, rounded};
use crate::run::column_stats::{ColumnStats, InputStats};
use crate::settings::Setting;
use crate::source::{Input, Pendulum};
use crate::task::Task;

pub fn devices(json: bool, out: &mut dyn Write) -> Result<()> {
    let cpu = cpu_device().name;
    let adapters = adapters();
    if json {
        let gpus = adapters.iter().map(|gpu| {
            json!({ "name": gpu.name(), "software": gpu.is_software(), "discrete": gpu.is_discrete() })
        });
        let devices = json!({ "cpu": cpu, "adapters": gpus.collect::<Vec<_>>() });
        return Ok(writeln!(out, "{devices:#}")?);
    }
    writeln!(out, "cpu    {cpu}")?;
    for (index, adapter) in adapters.iter().enumerate() {
        let kind = if adapter.is_software() {
            "software"
        } else if adapter.is_discrete() {
            "discrete"
        } else {
            "integrated"
        };
        writeln!(out, "gpu {index}  {}, {kind}", adapter.name())?;
    }
    let verdict = match adapters.first() {
        None => "cpu: there is no Vulkan or Metal adapter",
        Some(adapter) if adapter.is_software() => {
            "cpu: a software adapter is used only by --backend gpu"
        }
        Some(_) => {
            "gpu 0 for the learners on which it would save more than a second, and cpu for the rest"
        }
    };
    Ok(writeln!(out, "\n--backend auto picks {verdict}.")?)
}

pub fn columns(stats: &InputStats, json: bool, out: &mut dyn Write) -> Result<()> {
    if json {
        return Ok(writeln!(out, "{:#}", json!(stats))?);
    }
    stats.notes.iter().for_each(|note| super::tell(&format!("note: {note}")));
    let header = ["column", "holds", "missing", "least", "mean", "greatest"];
    let mut rows = vec![header.map(String::from).to_vec()];
    for ColumnStats { name, kind, missing, range } in &stats.columns {
        let mut row = vec![format!("{name:?}"), kind.clone(), grouped(*missing)];
        row.extend(range.iter().flatten().map(|&value| rounded(value, 5)));
        rows.push(row);
    }
    Ok(writeln!(out, "{}\n{}", render(&rows, 0), counted(stats.rows, "row"))?)
}

pub fn learners(names: &[String], out: &mut dyn Write) -> Result<()> {
    let named = names.iter().map(|name| family(name)).collect::<Result<Vec<_>>>()?;
    for family in FAMILIES.iter().filter(|family| named.is_empty() || named.contains(family)) {
        let losses: Vec<&str> = family.losses.iter().map(|loss| loss.name()).collect();
        writeln!(out, "{}: {}", family.name, family.about)?;
        writeln!(out, "  losses: {}; up to {} features", losses.join(", "), family.max_features)?;
        for axes in family.default_grid {
            writeln!(out, "  default grid: -p {}", axes.join(" -p "))?;
        }
        let mut shown: Vec<Setting> = Vec::new();
        for setting in family.losses.iter().flat_map(|&loss| family.settings(loss)) {
            if !shown.contains(&setting) {
                writeln!(out, "  {:<16}{}", setting.name, setting.help)?;
                writeln!(out, "{:18}({})", "", setting.describe())?;
                shown.push(setting);
            }
        }
        writeln!(out)?;
    }
    Ok(())
}

/// `examples`, followed by each learner's settings.
pub fn settings_help(examples: &str) -> String {
    let lines = FAMILIES.iter().map(|family| {
        let names: Vec<&str> =
            family.own_settings.iter().copied().flatten().map(|setting| setting.name).collect();
        format!("  {:<10}{}\n", family.name, names.join(", "))
    });
    let shared = "Every learner also has label_delay and freeze_after, and all but rls, kalman and laplace have\n\
                  epochs, replay, replay_size, replay_ratio and seed. `manyfit learners` explains them.\n\
                  A sweep's features are settings too: lags:COLUMN (as in lags:y=1,1-2,1-3+24), poly, fourier,\n\
                  length_scale and feature_set. With --series, sharing is pooled, each or joined.";
    format!("{examples}\n\nSettings for -p:\n{}{shared}", lines.collect::<String>())
}

pub fn bench(flags: &BenchFlags, out: &mut dyn Write) -> Result<()> {
    let mut plan = BenchPlan::default();
    let mut families = flags.learner.clone();
    if families.is_empty() {
        families.extend(plan.kernels.iter().map(|kernel| kernel.0.clone()));
        families.dedup();
    }
    let usual = std::mem::take(&mut plan.kernels);
    for name in families {
        let mut features: Vec<usize> =
            usual.iter().filter(|kernel| kernel.0 == name).map(|kernel| kernel.1).collect();
        features.resize(features.len().max(1), 16);
        let features = if flags.features.is_empty() { &features } else { &flags.features };
        plan.kernels.extend(features.iter().map(|&features| (name.clone(), features)));
    }
    if !flags.learners.is_empty() {
        plan.learners.clone_from(&flags.learners);
        plan.learners.sort_unstable();
    }
    plan.seconds = flags.seconds.map_or(plan.seconds, f64::from);
    flags.out.iter().try_for_each(|folder| std::fs::create_dir_all(folder).at(folder))?;

    let bench = plan.run()?;
    let json = format!("{:#}\n", json!(bench));
    if let Some(folder) = &flags.out {
        let mut chart = Vec::new();
        bench.write_chart(&mut chart)?;
        std::fs::write(folder.join("bench.html"), chart)
            .and(std::fs::write(folder.join("bench.json"), &json))
            .at(folder)?;
    }
    write!(out, "{}", if flags.json { json } else { bench.table() })?;
    if !bench.failures.is_empty() {
        fail!(Device, "{} failed", counted(bench.failures.len() as u64, "measurement"));
    }
    Ok(())
}

pub fn stream(input: &Input, truth: bool, out: &mut dyn Write) -> Result<()> {
    let mut csv = CsvWriter::new(out);
    match input {
        Input::Stream(stream) => {
            let width = stream.features;
            let shown = if truth { stream.features } else { 0 };
            let names: Vec<String> =
                stream.names().chain((0..shown).map(|j| format!("w{j}"))).collect();
            csv.row(&names.iter().map(|name| Cell::Text(name)).collect::<Vec<_>>())?;
            for block in stream.blocks(256) {
                let rows = block.x.chunks(width).zip(&block.y).zip(block.weights.chunks(width));
                for ((x, y), weights) in rows {
                    let values = x.iter().chain([y]).chain(&weights[..shown]);
                    csv.row(&values.copied().map(Cell::Number).collect::<Vec<_>>())?;
                }
            }
        }
        Input::Pendulum(pendulum) if !truth => {
            csv.row(&Pendulum::COLUMNS.map(Cell::Text))?;
            pendulum.generate().try_for_each(|row| csv.row(&row.map(Cell::Number)))?;
        }
        _ => fail!(Invalid, "the pendulum has no true weights"),
    }
    csv.finish()
}

pub fn wgsl(flags: &KernelFlags, out: &mut dyn Write) -> Result<()> {
    let name = &flags.learner;
    let family = family(name)?;
    let loss = flags.loss.unwrap_or(family.losses[0]);
    let shape = match loss {
        Loss::Logistic => Task::classification(flags.features, flags.outputs.unwrap_or(2)),
        Loss::Softmax => Task::classification(flags.features, flags.outputs.unwrap_or(3)),
        _ => Task { targets: flags.outputs.unwrap_or(1), ..Task::regression(flags.features) },
    };
    let task = Task { loss, intercept: !flags.no_intercept, ..shape };
    let axes = flags.axes.iter().map(|axis| axis.parse()).collect::<Result<_>>()?;
    let grid = Grid::new(&task, &[name], &Search::Product(axes))?;
    match &crate::trainer::wgsl(&grid, flags.heads, flags.subgroup)?[..] {
        [(_, text)] => Ok(write!(out, "{text}")?),
        kernels => {
            let examples: Vec<String> =
                kernels.iter().take(4).map(|(learner, _)| grid.describe(*learner)).collect();
            let (count, examples) = (kernels.len(), examples.join("; "));
            fail!(Invalid, "these settings make {count} kernels; choose one, such as: {examples}")
        }
    }
}
