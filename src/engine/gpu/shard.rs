//! As many of a group's learners as one buffer and one dispatch can take.

use std::ops::Range;

use wgpu::BufferUsages as Usage;

use super::RING;
use super::device::Context;
use super::team::Team;
use super::words::{WORD, decode_states, encode_states, tiling};
use crate::engine::Group;
use crate::engine::states::{States, Tiling};
use crate::error::{Result, fail};

pub struct Shard {
    pub group: usize,
    pub members: Range<usize>,
    /// The members, and padding up to whole workgroups.
    pub lanes: usize,
    pub workgroups: u32,
    pub pipeline: wgpu::ComputePipeline,
    tiling: Tiling,
    state: wgpu::Buffer,
    pub report: wgpu::Buffer,
    /// For each slot of the ring.
    pub readbacks: [wgpu::Buffer; RING],
}

/// A group's kernel on a device.
pub struct Compiled {
    pub team: Team,
    pub pipeline: wgpu::ComputePipeline,
}

impl Shard {
    /// Cuts a group into shards, with room to report `segments` segments.
    pub fn cut(
        context: &Context,
        index: usize,
        group: &Group,
        compiled: &Compiled,
        segments: usize,
    ) -> Result<Vec<Self>> {
        let (tiling, together) =
            (tiling(group, compiled.team), compiled.team.learners_per_workgroup());
        let (reported, unit) = (segments * group.kernel.scores(), together.max(tiling.width));
        let by_bytes = (context.buffer_bytes / WORD).saturating_sub(1) / tiling.slots.max(reported);
        let most = by_bytes.min(context.workgroups * together) / unit * unit;
        if most == 0 {
            let (name, bytes) = (group.kernel.family.name, context.buffer_bytes);
            fail!(Device, "one workgroup of {name} learners does not fit in {bytes} bytes");
        }
        let shards = (0..group.members.len()).step_by(most).map(|first| {
            let members = first..group.members.len().min(first + most);
            let lanes = members.len().next_multiple_of(unit);
            let (stored, report) =
                (Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST, 1 + reported * lanes);
            Self {
                group: index,
                members,
                lanes,
                workgroups: (lanes / together) as u32,
                pipeline: compiled.pipeline.clone(),
                tiling,
                state: context.buffer(lanes * tiling.slots, stored),
                report: context.buffer(report, stored),
                readbacks: std::array::from_fn(|_| {
                    context.buffer(report, Usage::MAP_READ | Usage::COPY_DST)
                }),
            }
        });
        Ok(shards.collect())
    }

    pub fn bind(&self, context: &Context, tape: &wgpu::Buffer) -> wgpu::BindGroup {
        let entries = [(0, tape), (1, &self.state), (2, &self.report)].map(|(binding, buffer)| {
            wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() }
        });
        let layout = &self.pipeline.get_bind_group_layout(0);
        context.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        })
    }

    /// The part of `members` that is here, counted from this shard's first.
    fn overlap(&self, members: &Range<usize>) -> Option<Range<usize>> {
        let (start, end) =
            (members.start.max(self.members.start), members.end.min(self.members.end));
        (start < end).then(|| start - self.members.start..end - self.members.start)
    }

    fn offset(&self, lane: usize) -> u64 {
        (lane * self.tiling.slots * WORD) as u64
    }

    /// Appends those of `members` that are here to `states`.
    pub fn read(
        &self,
        context: &Context,
        members: &Range<usize>,
        states: &mut States,
    ) -> Result<()> {
        let Some(lanes) = self.overlap(members) else { return Ok(()) };
        let first = lanes.start / self.tiling.width * self.tiling.width;
        let count = lanes.end.next_multiple_of(self.tiling.width) - first;
        let copy = context.buffer(count * self.tiling.slots, Usage::MAP_READ | Usage::COPY_DST);
        let mut encoder = context.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(&self.state, self.offset(first), &copy, 0, copy.size());
        encoder.map_buffer_on_submit(&copy, wgpu::MapMode::Read, .., |_| {});
        context.wait(context.submit(encoder)?)?;
        let view = context.view(&copy, copy.size())?;
        decode_states(
            bytemuck::cast_slice(&view),
            lanes.start - first..lanes.end - first,
            self.tiling,
            states,
        );
        Ok(())
    }

    /// Takes its part of `states`, which starts at member `first`. They have finished `done` steps.
    pub fn write(&self, context: &Context, first: usize, states: &States, done: u32) -> Result<()> {
        let Some(lanes) = self.overlap(&(first..first + states.marks.len())) else { return Ok(()) };
        let end = if lanes.end == self.members.len() { self.lanes } else { lanes.end };
        let members =
            states.members().skip(self.members.start + lanes.start - first).take(lanes.len());
        let words = encode_states(members, end - lanes.start, self.tiling, done);
        context.queue.write_buffer(
            &self.state,
            self.offset(lanes.start),
            bytemuck::cast_slice(&words),
        );
        // Waiting frees the staging copy, so that a large state is never held twice.
        context.wait(context.submit(context.device.create_command_encoder(&Default::default()))?)
    }
}
