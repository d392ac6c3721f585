//! As many of a group's learners as one buffer and one dispatch can take.

use std::ops::Range;

use wgpu::BufferUsages as Usage;

use super::MIN_STEPS;
use super::cost::{self, StepCosts};
use super::device::OpenDevice;
use super::reports::{ReportPlan, Reports};
use super::shader::Arrangement;
use super::tape_encoding::{WORD, decode_states, encode_states};
use crate::engine::Group;
use crate::engine::learner_states::{States, Tiling};
use crate::error::{Result, fail};
use crate::tape::fixed_weight_passes::NetworkPass;

/// Multiply-adds in the shortest run of one buffer's kernel, which no submission can be smaller
/// than. A slow integrated GPU takes about a tenth of a second over them.
const INDIVISIBLE_OPERATIONS: f64 = 8e9;

/// A group, and how the device runs it.
pub struct GroupKernel<'a> {
    pub index: usize,
    pub group: &'a Group,
    pub arrangement: &'a Arrangement,
    pub pipelines: &'a [wgpu::ComputePipeline],
}

pub struct LearnerBuffers {
    pub group: usize,
    pub members: Range<usize>,
    /// The members, and padding up to whole workgroups.
    pub lanes: usize,
    pub arrangement: Arrangement,
    /// The estimated seconds of these members' steps.
    pub seconds: StepCosts,
    pipelines: Vec<wgpu::ComputePipeline>,
    tiling: Tiling,
    state: wgpu::Buffer,
    scratch: wgpu::Buffer,
    pub reports: Reports,
}

/// The words of device memory that one learner has in each buffer.
pub struct Footprint {
    state: usize,
    scratch: usize,
    reported: usize,
}

impl Footprint {
    pub fn new(group: &Group, arrangement: &Arrangement, segments: usize) -> Self {
        Self {
            state: arrangement.tiling(group).slots,
            scratch: arrangement.network().map_or(0, |schedule| schedule.scratch_words()),
            reported: segments * group.kernel.reported(),
        }
    }

    pub fn words(&self) -> usize {
        self.state + self.scratch + self.reported
    }
}

/// The most learners whose shortest run stays within `INDIVISIBLE_OPERATIONS`.
fn learners_within_watchdog(group: &Group, arrangement: &Arrangement) -> usize {
    let network = arrangement.network();
    let steps = network.map_or(MIN_STEPS, |schedule| schedule.rows * schedule.passes_together());
    (INDIVISIBLE_OPERATIONS / (cost::operations(group).learning_step() * steps as f64)) as usize
}

impl LearnerBuffers {
    /// Buffers for all of a group's members.
    pub fn allocate(kernel: &GroupKernel, plan: &mut ReportPlan) -> Result<Vec<Self>> {
        let ReportPlan { device, segments, .. } = *plan;
        let GroupKernel { group, arrangement, .. } = *kernel;
        let tiling = arrangement.tiling(group);
        let Footprint { state, scratch, reported } = Footprint::new(group, arrangement, segments);
        let per_workgroup = arrangement.learners_per_workgroup();
        let unit = per_workgroup.max(tiling.width);
        let by_bytes = device.buffer_words.saturating_sub(1) / state.max(scratch).max(reported);
        let by_time = learners_within_watchdog(group, arrangement).max(unit);
        let most = by_bytes.min(by_time).min(device.workgroups * per_workgroup) / unit * unit;
        if most == 0 {
            let name = group.kernel.family.name;
            let bytes = device.buffer_words * WORD;
            fail!(Device, "one workgroup of {name} learners does not fit in {bytes} bytes");
        }
        let mut parts: Vec<Self> = Vec::new();
        for first in (0..group.members.len()).step_by(most) {
            let members = first..group.members.len().min(first + most);
            let lanes = members.len().next_multiple_of(unit);
            let stored = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
            let earlier = parts.last().map(|part| &part.reports);
            let reports = Reports::new(plan, &group.kernel, &members, lanes, earlier)?;
            parts.push(Self {
                group: kernel.index,
                members,
                lanes,
                arrangement: arrangement.clone(),
                seconds: cost::gpu_seconds(group, arrangement, lanes, device.kind),
                pipelines: kernel.pipelines.to_vec(),
                tiling,
                state: device.buffer(lanes * state, stored)?,
                scratch: device.buffer((lanes * scratch).max(4), Usage::STORAGE)?,
                reports,
            });
        }
        Ok(parts)
    }

    pub fn bind(&self, device: &OpenDevice, tape: &wgpu::Buffer) -> wgpu::BindGroup {
        device.bind([tape, &self.state, &self.reports.written, &self.scratch])
    }

    /// Runs a linear kernel over the tape, or a network's as far as `last_pass`.
    pub fn dispatch(&self, compute: &mut wgpu::ComputePass, last_pass: &NetworkPass) {
        match self.arrangement.network() {
            Some(schedule) => schedule.dispatch(compute, &self.pipelines, last_pass, self.lanes),
            None => {
                let workgroups = self.lanes / self.arrangement.learners_per_workgroup();
                compute.set_pipeline(&self.pipelines[0]);
                compute.dispatch_workgroups(workgroups as u32, 1, 1);
            }
        }
    }

    /// The part of `members` that is here, counted from the first that is here.
    fn overlap(&self, members: &Range<usize>) -> Option<Range<usize>> {
        let start = members.start.max(self.members.start);
        let end = members.end.min(self.members.end);
        (start < end).then(|| start - self.members.start..end - self.members.start)
    }

    /// Appends those of the ascending `members` that are here to `states`, in one round trip.
    pub fn read(&self, device: &OpenDevice, members: &[usize], states: &mut States) -> Result<()> {
        let here = members.iter().filter(|member| self.members.contains(member));
        let (width, length) = (self.tiling.width, self.tiling.tile_len());
        // The tiles that hold them, and where each member is once those are put end to end.
        let mut tiles: Vec<usize> = Vec::new();
        let mut lanes = Vec::new();
        for lane in here.map(|member| member - self.members.start) {
            tiles.extend((tiles.last() != Some(&(lane / width))).then_some(lane / width));
            lanes.push((tiles.len() - 1) * width + lane % width);
        }
        let runs = tiles.chunk_by(|a, b| a + 1 == *b);
        let parts: Vec<_> =
            runs.map(|run| run[0] * length..(run[0] + run.len()) * length).collect();
        if !parts.is_empty() {
            decode_states(&device.download(&self.state, &parts)?, &lanes, self.tiling, states);
        }
        Ok(())
    }

    /// Takes its part of `states`, which starts at member `first`. They have finished `done` steps.
    pub fn write(
        &self,
        device: &OpenDevice,
        first: usize,
        states: &States,
        done: u32,
    ) -> Result<()> {
        let Some(lanes) = self.overlap(&(first..first + states.marks.len())) else { return Ok(()) };
        let end = if lanes.end == self.members.len() { self.lanes } else { lanes.end };
        let members =
            states.members().skip(self.members.start + lanes.start - first).take(lanes.len());
        // A network counts its passes from the start of each tape.
        let done = if self.arrangement.network().is_some() { 0 } else { done };
        let words = encode_states(members, end - lanes.start, self.tiling, done);
        device.queue.write_buffer(
            &self.state,
            (lanes.start * self.tiling.slots * WORD) as u64,
            bytemuck::cast_slice(&words),
        );
        // Waiting frees the staging copy, so that a large state is never held twice.
        device.wait(device.submit(device.encoder())?)
    }
}
