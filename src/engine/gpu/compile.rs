//! Compiles each distinct kernel of a sweep once.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::device::Context;
use super::shader::assemble;
use super::shard::Compiled;
use super::team::Team;
use crate::engine::Group;
use crate::error::Result;

/// Each group's kernel.
pub fn compile(context: &Context, groups: &[Group]) -> Result<Vec<Compiled>> {
    let written = groups.par_iter().map(|group| {
        let team = Team::choose(group, context.hardware)?;
        Ok((team, assemble(group, team, context.hardware)?))
    });
    let written: Vec<(Team, String)> = written.collect::<Result<_>>()?;
    let distinct: BTreeSet<&str> = written.iter().map(|(_, text)| text.as_str()).collect();
    let pipelines: BTreeMap<_, _> =
        distinct.into_par_iter().map(|text| (text, pipeline(context, text))).collect();
    context.check()?;
    let compiled = |(team, text): &(Team, String)| Compiled {
        team: *team,
        pipeline: pipelines[text.as_str()].clone(),
    };
    Ok(written.iter().map(compiled).collect())
}

fn pipeline(context: &Context, text: &str) -> wgpu::ComputePipeline {
    let source = wgpu::ShaderModuleDescriptor {
        label: Some("sweep"),
        source: wgpu::ShaderSource::Wgsl(text.into()),
    };
    // SAFETY: the text comes from our templates and holds nothing of the user's. Its loops are
    // counted, and its indices follow from the sizes that the buffers were made with.
    let module = unsafe {
        context.device.create_shader_module_trusted(source, wgpu::ShaderRuntimeChecks::unchecked())
    };
    context.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: Some("sweep"),
        layout: None,
        module: &module,
        entry_point: None,
        // The kernels write workgroup memory before they use it.
        compilation_options: wgpu::PipelineCompilationOptions {
            constants: &[],
            zero_initialize_workgroup_memory: false,
        },
        cache: None,
    })
}
