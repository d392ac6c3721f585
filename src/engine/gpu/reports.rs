//! What comes back from one buffer of learners: their own numbers, or sums over ensembles' heads.

use std::ops::Range;

use serde_json::json;
use wgpu::BufferUsages as Usage;

use super::adapter::Hooks;
use super::compile::compile;
use super::device::{OpenDevice, Readback};
use super::{RING, shader};
use crate::engine::{Sink, sums_over_heads};
use crate::error::Result;
use crate::learners::kernel_variant::Kernel;

const THREADS: usize = 64;
const USAGE: Usage = Usage::STORAGE.union(Usage::COPY_SRC).union(Usage::COPY_DST);

/// What the buffers of all groups' reports are made with.
pub struct ReportPlan<'a> {
    pub device: &'a OpenDevice,
    pub hooks: &'a Hooks,
    /// The most on one tape.
    pub segments: usize,
    /// Compiled for the first ensemble.
    pub sum_heads: Option<wgpu::ComputePipeline>,
}

/// The dispatch that sums heads, and the buffer that it writes.
struct HeadSums {
    pipeline: wgpu::ComputePipeline,
    binding: wgpu::BindGroup,
    workgroups: usize,
    buffer: wgpu::Buffer,
}

pub struct Reports {
    /// The shaders' `Report`.
    pub written: wgpu::Buffer,
    head_sums: Option<HeadSums>,
    /// A segment comes back as `numbers` arrays of `width` words, which start with these `places`.
    numbers: usize,
    width: usize,
    places: Range<usize>,
    /// For each slot of the ring.
    pub readbacks: Vec<Readback>,
}

impl Reports {
    /// `lanes` is `members` with padding. `earlier` are the reports of the members just before.
    pub fn new(
        plan: &mut ReportPlan,
        kernel: &Kernel,
        members: &Range<usize>,
        lanes: usize,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let ReportPlan { device, hooks, segments, .. } = *plan;
        let written = device.buffer(1 + segments * kernel.reported() * lanes, USAGE)?;
        // An ensemble that goes on in the next buffer is reported from there.
        let places = kernel.sink_place(members.start)..kernel.sink_place(members.end);
        let (numbers, width) = match kernel.heads {
            1 => (kernel.reported(), lanes),
            heads => {
                let end = kernel.sink_place(members.end.next_multiple_of(heads));
                (sums_over_heads::NUMBERS, end - places.start)
            }
        };
        let words = 1 + segments * numbers * width;
        let readbacks = (0..RING).map(|_| Readback::new(device, words)).collect::<Result<_>>()?;
        let mut reports = Self { written, head_sums: None, numbers, width, places, readbacks };
        if kernel.heads == 1 {
            return Ok(reports);
        }

        if plan.sum_heads.is_none() {
            let text =
                shader::render("drivers/sums_over_heads.wgsl", json!({ "threads": THREADS }))?;
            plan.sum_heads = compile(device, hooks, &text, &["sum_heads"]).pop();
        }
        let buffer = device.buffer(words, USAGE)?;
        if hooks.skip_kernels {
            // The host would skip most of its work on an ensemble whose sums were all 0.
            device.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(&vec![1f32; words]));
        }
        let Kernel { heads, outputs, .. } = *kernel;
        let earlier_width = earlier.map_or(0, |earlier| earlier.width);
        let job =
            [heads, outputs, members.len(), lanes, members.start % heads, width, earlier_width];
        let job = device.upload(&job.map(|word| word as u32))?;
        let earlier = earlier.map_or(&reports.written, Self::source);
        reports.head_sums = plan.sum_heads.clone().map(|pipeline| HeadSums {
            pipeline,
            binding: device.bind([&job, &buffer, &reports.written, earlier]),
            workgroups: width.div_ceil(THREADS).min(device.workgroups),
            buffer,
        });
        Ok(reports)
    }

    /// The buffer that is read back.
    fn source(&self) -> &wgpu::Buffer {
        self.head_sums.as_ref().map_or(&self.written, |sums| &sums.buffer)
    }

    /// Sums the heads, if there are any. The earlier members' dispatch must come first.
    pub fn sum_heads(&self, segments: usize, compute: &mut wgpu::ComputePass) {
        if let Some(HeadSums { pipeline, binding, workgroups, .. }) = &self.head_sums {
            compute.set_pipeline(pipeline);
            compute.set_bind_group(0, binding, &[]);
            // It also passes on the count of finished learners.
            compute.dispatch_workgroups(*workgroups as u32, segments.max(1) as u32, 1);
        }
    }

    pub fn request(&mut self, slot: usize, segments: usize, encoder: &mut wgpu::CommandEncoder) {
        let source = self.source().clone();
        self.readbacks[slot].request(
            encoder,
            &source,
            Some(0..1 + segments * self.numbers * self.width),
        );
    }

    /// Hands one segment of the `words` that came back to `sink`.
    pub fn hand_over(&self, words: &[u32], segment: usize, group: usize, sink: &mut impl Sink) {
        let arrays = bytemuck::cast_slice::<u32, f32>(&words[1..]);
        for number in 0..self.numbers {
            let values = &arrays[(segment * self.numbers + number) * self.width..];
            sink.add(group, number, self.places.start, &values[..self.places.len()]);
        }
    }
}
