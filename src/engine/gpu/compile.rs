//! Compiles each distinct kernel of a sweep once.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::device::Context;
use super::shader::{Arrangement, assemble};
use crate::engine::Group;
use crate::error::Result;

/// A group's kernel on a device.
#[derive(Clone)]
pub struct Compiled {
    pub arrangement: Arrangement,
    /// For each entry point.
    pub pipelines: Vec<wgpu::ComputePipeline>,
}

/// Each group's kernel.
pub fn compile(context: &Context, groups: &[Group]) -> Result<Vec<Compiled>> {
    let written = groups.par_iter().map(|group| {
        let arrangement = Arrangement::choose(group, context.hardware)?;
        Ok((assemble(group, &arrangement, context.hardware)?, arrangement))
    });
    let written: Vec<(String, Arrangement)> = written.collect::<Result<_>>()?;
    let distinct: BTreeMap<_, _> = written.iter().map(|(text, how)| (text, how)).collect();
    let built = |(text, how): (&String, &Arrangement)| {
        (text.clone(), pipelines(context, text, &how.entry_points()))
    };
    let built: BTreeMap<_, _> = distinct.into_par_iter().map(built).collect();
    context.check()?;
    let compiled = |(text, arrangement)| Compiled { arrangement, pipelines: built[&text].clone() };
    Ok(written.into_iter().map(compiled).collect())
}

pub fn pipelines(
    context: &Context,
    text: &str,
    entry_points: &[&str],
) -> Vec<wgpu::ComputePipeline> {
    let source =
        wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(text.into()) };
    // SAFETY: the text comes from our templates and holds nothing of the user's. Its loops are
    // counted, and its indices follow from the sizes that the buffers were made with.
    let module = unsafe {
        context.device.create_shader_module_trusted(source, wgpu::ShaderRuntimeChecks::unchecked())
    };
    let pipeline = |&name: &&str| {
        context.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(name),
            layout: Some(&context.pipeline_layout),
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
    entry_points.par_iter().map(pipeline).collect()
}
