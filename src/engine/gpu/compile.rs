//! Compiles each distinct kernel of a sweep once.

use std::collections::BTreeMap;
use std::sync::{LazyLock, PoisonError};

use rayon::prelude::*;

use super::adapter::Hooks;
use super::device::OpenDevice;
use super::shader::{Arrangement, assemble};
use super::thread_team::Hardware;
use crate::engine::Group;
use crate::error::Result;

/// Whether shaders get wgpu's bounds checks, which the tests ask for. They slow the inner loops.
static CHECKED: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("MANYFIT_CHECK_BOUNDS").is_some_and(|value| value == "1"));

/// The kernels that a device keeps, since each of many series asks for the same ones.
const KEPT_KERNELS: usize = 64;

/// Each group's pipelines, one for each entry point.
pub fn compile_groups(
    device: &OpenDevice,
    hooks: &Hooks,
    hardware: Hardware,
    groups: &[Group],
    arrangements: &[Arrangement],
) -> Result<Vec<Vec<wgpu::ComputePipeline>>> {
    let texts = groups.par_iter().zip(arrangements);
    let texts = texts.map(|(group, arrangement)| assemble(group, arrangement, hardware));
    let texts: Vec<String> = texts.collect::<Result<_>>()?;
    let distinct: BTreeMap<_, _> = texts.iter().zip(arrangements).collect();
    let compiled = distinct.into_par_iter().map(|(text, arrangement)| {
        (text, compile(device, hooks, text, &arrangement.entry_points()))
    });
    let compiled: BTreeMap<_, _> = compiled.collect();
    device.check()?;
    Ok(texts.iter().map(|text| compiled[text].clone()).collect())
}

pub fn compile(
    device: &OpenDevice,
    hooks: &Hooks,
    text: &str,
    entry_points: &[&str],
) -> Vec<wgpu::ComputePipeline> {
    if let Some(log) = &hooks.shader_log {
        log.send(text.into()).ok();
    }
    let kept = || device.kept_pipelines.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(pipelines) = kept().get(text) {
        return pipelines.clone();
    }
    let source =
        wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(text.into()) };
    let checks = wgpu::ShaderRuntimeChecks {
        bounds_checks: *CHECKED,
        ..wgpu::ShaderRuntimeChecks::unchecked()
    };
    // SAFETY: the text comes from our templates and holds nothing of the user's. Its loops are
    // counted, and its indices follow from the sizes that the buffers were made with.
    let module = unsafe { device.device.create_shader_module_trusted(source, checks) };
    let pipeline = |&name: &&str| {
        device.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(name),
            layout: Some(&device.pipeline_layout),
            module: &module,
            entry_point: Some(name),
            // The kernels write workgroup memory before they use it.
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        })
    };
    let pipelines: Vec<_> = entry_points.par_iter().map(pipeline).collect();
    let mut kept = kept();
    if kept.len() >= KEPT_KERNELS {
        kept.clear();
    }
    kept.entry(text.into()).or_insert(pipelines).clone()
}
