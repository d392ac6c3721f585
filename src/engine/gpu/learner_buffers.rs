//! As many of a group's learners as one buffer and one dispatch can take.

use std::collections::BTreeMap;
use std::ops::Range;

use wgpu::BufferUsages as Usage;

use super::RING;
use super::compile::Compiled;
use super::device::Context;
use super::encoding::{WORD, decode_states, encode_states};
use super::shader::Arrangement;
use crate::engine::Group;
use crate::engine::states::{States, Tiling};
use crate::error::{Result, fail};
use crate::tape::network_passes::NetworkPass;

pub struct LearnerBuffers {
    pub group: usize,
    pub members: Range<usize>,
    /// The members, and padding up to whole workgroups.
    pub lanes: usize,
    kernel: Compiled,
    tiling: Tiling,
    state: wgpu::Buffer,
    scratch: wgpu::Buffer,
    pub report: wgpu::Buffer,
    /// For each slot of the ring.
    pub readbacks: [wgpu::Buffer; RING],
}

impl LearnerBuffers {
    /// Cuts a group into parts, with room to report `segments` segments.
    pub fn cut(
        context: &Context,
        index: usize,
        group: &Group,
        compiled: &Compiled,
        segments: usize,
    ) -> Result<Vec<Self>> {
        let tiling = compiled.arrangement.tiling(group);
        let (together, scratch) = match &compiled.arrangement {
            Arrangement::Linear(team) => (team.learners_per_workgroup(), 0),
            Arrangement::Network(schedule) => (1, schedule.scratch_words()),
        };
        let (reported, unit) = (segments * group.kernel.reported(), together.max(tiling.width));
        let by_bytes = (context.buffer_bytes / WORD).saturating_sub(1)
            / tiling.slots.max(reported).max(scratch);
        let most = by_bytes.min(context.workgroups * together) / unit * unit;
        if most == 0 {
            let (name, bytes) = (group.kernel.family.name, context.buffer_bytes);
            fail!(Device, "one workgroup of {name} learners does not fit in {bytes} bytes");
        }
        let parts = (0..group.members.len()).step_by(most).map(|first| {
            let members = first..group.members.len().min(first + most);
            let lanes = members.len().next_multiple_of(unit);
            let (stored, report) =
                (Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST, 1 + reported * lanes);
            Self {
                group: index,
                members,
                lanes,
                kernel: compiled.clone(),
                scratch: context.buffer(1 + lanes * scratch, Usage::STORAGE),
                tiling,
                state: context.buffer(lanes * tiling.slots, stored),
                report: context.buffer(report, stored),
                readbacks: std::array::from_fn(|_| {
                    context.buffer(report, Usage::MAP_READ | Usage::COPY_DST)
                }),
            }
        });
        Ok(parts.collect())
    }

    pub fn bind(&self, context: &Context, tape: &wgpu::Buffer) -> wgpu::BindGroup {
        context.bind([tape, &self.state, &self.report, &self.scratch])
    }

    /// For a network, the most rows in a pass.
    pub fn pass_rows(&self) -> Option<usize> {
        match &self.kernel.arrangement {
            Arrangement::Linear(_) => None,
            Arrangement::Network(schedule) => Some(schedule.rows),
        }
    }

    pub fn dispatch(
        &self,
        pass: &mut wgpu::ComputePass,
        passes: &BTreeMap<usize, Vec<NetworkPass>>,
    ) {
        match &self.kernel.arrangement {
            Arrangement::Linear(team) => {
                pass.set_pipeline(&self.kernel.pipelines[0]);
                pass.dispatch_workgroups((self.lanes / team.learners_per_workgroup()) as u32, 1, 1);
            }
            Arrangement::Network(schedule) => {
                for (entry, workgroups) in schedule.dispatches(&passes[&schedule.rows]) {
                    pass.set_pipeline(&self.kernel.pipelines[entry]);
                    pass.dispatch_workgroups(workgroups as u32, self.lanes as u32, 1);
                }
            }
        }
    }

    /// The part of `members` that is here, counted from this part's first.
    fn overlap(&self, members: &Range<usize>) -> Option<Range<usize>> {
        let (start, end) =
            (members.start.max(self.members.start), members.end.min(self.members.end));
        (start < end).then(|| start - self.members.start..end - self.members.start)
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
        let words =
            context.download(&self.state, first * self.tiling.slots, count * self.tiling.slots)?;
        decode_states(&words, lanes.start - first..lanes.end - first, self.tiling, states);
        Ok(())
    }

    /// Takes its part of `states`, which starts at member `first`. They have finished `done` steps.
    pub fn write(&self, context: &Context, first: usize, states: &States, done: u32) -> Result<()> {
        let Some(lanes) = self.overlap(&(first..first + states.marks.len())) else { return Ok(()) };
        let end = if lanes.end == self.members.len() { self.lanes } else { lanes.end };
        let members =
            states.members().skip(self.members.start + lanes.start - first).take(lanes.len());
        // A network counts its passes from the start of each tape.
        let done = if self.pass_rows().is_some() { 0 } else { done };
        let words = encode_states(members, end - lanes.start, self.tiling, done);
        context.queue.write_buffer(
            &self.state,
            (lanes.start * self.tiling.slots * WORD) as u64,
            bytemuck::cast_slice(&words),
        );
        // Waiting frees the staging copy, so that a large state is never held twice.
        context.wait(context.submit(context.device.create_command_encoder(&Default::default()))?)
    }
}
