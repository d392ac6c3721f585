//! The `gpu` back end, and the only user of wgpu. State stays on the device; tapes go up and
//! sums come back through a ring of buffers, and the host waits only on the oldest.

mod compile;
mod device;
mod encoding;
mod feed_buffers;
mod learner_buffers;
mod multi_gpu;
mod network;
mod rollout;
mod shader;
mod submission_budget;
mod team;
mod timestamps;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use device::Context;
pub use device::{Adapter, GpuOptions, Hooks, adapters, pick};
use feed_buffers::FeedBuffers;
use learner_buffers::LearnerBuffers;
pub use multi_gpu::MultiGpu;
use rollout::RolloutKernels;
use shader::Arrangement;
use submission_budget::SubmissionBudget;
use team::Hardware;
use timestamps::Timestamps;

use super::states::States;
use super::{Backend, Device, Engine, Group, Sink, Spent, lap, segments_per_tape};
use crate::engine::rollout::RolloutBatch;
use crate::error::{Result, fail};
use crate::tape::{Room, Tape};

/// Submissions in flight: one computing, one queued, one being filled.
const RING: usize = 3;
/// Mesa's lavapipe silently ends an invocation's loops after 65,535 passes in all.
const LAVAPIPE_LOOP_PASSES: usize = 60_000;
/// One thread's steps take too long past this, however few the learners.
const MAX_STEPS: usize = 1 << 14;

/// The WGSL that `group` runs on an adapter whose subgroups have at least `subgroup` threads.
pub fn wgsl(group: &Group, subgroup: usize) -> Result<String> {
    let hardware = Hardware { subgroup, workgroup_bytes: 32 << 10, software: false };
    shader::assemble(group, &Arrangement::choose(group, hardware)?, hardware)
}

/// A submission that has not been collected.
struct PendingSubmission {
    slot: usize,
    feeds: Vec<usize>,
    submission: wgpu::SubmissionIndex,
    submitted: Instant,
    /// Slots of state times steps.
    work: f64,
    /// The most further dispatches that a rule which repeats batches can need.
    repeats: usize,
}

pub struct Gpu {
    context: Context,
    device: Device,
    groups: Arc<[Group]>,
    /// One for each feed.
    buffers: Vec<FeedBuffers>,
    pending: VecDeque<PendingSubmission>,
    next_slot: usize,
    budget: SubmissionBudget,
    most: Room,
    rollout_kernels: RolloutKernels,
    timestamps: Option<Timestamps>,
    spent: Spent,
}

impl Gpu {
    pub fn new(adapter: &Adapter, options: &GpuOptions, groups: Arc<[Group]>) -> Result<Self> {
        let context = Context::open(adapter, options)?;
        let (mut steps, segments) = (MAX_STEPS, segments_per_tape(&groups));
        let mut buffers = Vec::new();
        for (index, compiled) in compile::compile(&context, &groups)?.iter().enumerate() {
            let group = &groups[index];
            if group.feed == buffers.len() {
                buffers.push(FeedBuffers::new(&group.kernel));
            }
            let feed_buffers = &mut buffers[group.feed];
            feed_buffers
                .parts
                .extend(LearnerBuffers::cut(&context, index, group, compiled, segments)?);

            let tape_words = context.buffer_bytes / encoding::WORD - encoding::TAPE_HEADER;
            steps = steps.min(
                tape_words / (encoding::stride(feed_buffers.layout) + 3 * encoding::PASS_LISTS),
            );
            if adapter.is_software() {
                // No step loops more often than once for each feature.
                steps = steps.min(LAVAPIPE_LOOP_PASSES / (feed_buffers.layout.features + 4));
            }
        }
        context.check()?;
        Ok(Self {
            device: Device {
                backend: Backend::Gpu,
                name: adapter.name(),
                software: adapter.is_software(),
            },
            budget: SubmissionBudget::new(groups.iter().map(Group::slots).sum::<usize>().max(1)),
            most: Room { steps: steps.max(1), segments, blocks: false },
            rollout_kernels: RolloutKernels::default(),
            timestamps: Timestamps::new(&context),
            spent: Spent::default(),
            pending: VecDeque::new(),
            next_slot: 0,
            context,
            groups,
            buffers,
        })
    }

    fn submit(&self, slot: usize, feeds: &[usize]) -> Result<wgpu::SubmissionIndex> {
        let buffers = || feeds.iter().map(|&feed| &self.buffers[feed]);
        let mut encoder = self.context.device.create_command_encoder(&Default::default());
        buffers().for_each(|feed_buffers| feed_buffers.clear_counts(&mut encoder));
        // One pass: wgpu then puts a barrier only between dispatches that write the same buffer.
        let timestamp_writes = self.timestamps.as_ref().map(Timestamps::writes);
        let mut pass = encoder
            .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        buffers().for_each(|feed_buffers| feed_buffers.dispatch(slot, &mut pass));
        drop(pass);
        buffers().for_each(|feed_buffers| feed_buffers.copy_back(slot, &mut encoder));
        self.timestamps.iter().for_each(|timestamps| timestamps.copy_back(slot, &mut encoder));
        self.context.submit(encoder)
    }

    /// Waits for a submission, and returns how long the device or else the host spent on it.
    fn wait_for(&self, slot: usize, submission: wgpu::SubmissionIndex) -> Result<f64> {
        let waiting = Instant::now();
        self.context.wait(submission)?;
        self.timestamps.as_ref().map_or(Ok(waiting.elapsed().as_secs_f64()), |timestamps| {
            timestamps.read(&self.context, slot)
        })
    }

    /// Collects submissions, oldest first, until no more than `left` are in oldest.
    fn collect_until(&mut self, left: usize, sink: &mut impl Sink) -> Result<()> {
        while let Some(oldest) =
            (self.pending.len() > left).then(|| self.pending.pop_front()).flatten()
        {
            let waiting = Instant::now();
            self.spent.compute += self.wait_for(oldest.slot, oldest.submission)?;
            self.budget.record(oldest.work, oldest.submitted, waiting.elapsed());
            let mark = &mut Instant::now();
            for feed in oldest.feeds {
                let feed_buffers = &self.buffers[feed];
                let mut repeats = if feed_buffers.max_passes > 1 { oldest.repeats } else { 0 };
                while !feed_buffers.collect(&self.context, oldest.slot, sink)? {
                    if repeats == 0 {
                        fail!(Device, "the driver stopped a kernel before it had taken every step");
                    }
                    repeats -= 1;
                    self.spent.compute +=
                        self.wait_for(oldest.slot, self.submit(oldest.slot, &[feed])?)?;
                    *mark = Instant::now();
                }
            }
            lap(mark, &mut self.spent.readback);
        }
        Ok(())
    }

    fn parts(&self, group: usize) -> impl Iterator<Item = &LearnerBuffers> {
        self.buffers[self.groups[group].feed].parts.iter().filter(move |part| part.group == group)
    }
}

impl<K: Sink> Engine<K> for Gpu {
    fn device(&self) -> Device {
        self.device.clone()
    }

    fn spent(&self) -> Spent {
        self.spent
    }

    fn room(&self) -> Room {
        Room { steps: self.budget.steps().min(self.most.steps), ..self.most }
    }

    fn play(&mut self, tapes: &[Tape], sink: &mut K) -> Result<()> {
        self.collect_until(RING - 1, sink)?;
        let (slot, budget) = (self.next_slot, (2 * self.budget.steps()).min(self.most.steps));
        self.next_slot = (slot + 1) % RING;
        let feeds: Vec<usize> =
            (0..tapes.len()).filter(|&feed| !tapes[feed].headers.is_empty()).collect();
        let (mut repeats, mark) = (0, &mut Instant::now());
        for &feed in &feeds {
            let (feed_buffers, tape) = (&mut self.buffers[feed], &tapes[feed]);
            feed_buffers.upload(&self.context, slot, tape, budget)?;
            if feed_buffers.max_passes > 1 {
                repeats = repeats
                    .max((tape.headers.len() * feed_buffers.max_passes as usize).div_ceil(budget));
            }
        }
        lap(mark, &mut self.spent.upload);
        let work = self.groups.iter().map(|group| {
            let most = if self.buffers[group.feed].max_passes > 1 { budget } else { usize::MAX };
            group.slots() * tapes[group.feed].headers.len().min(most)
        });
        let (work, submitted) = (work.sum::<usize>() as f64, Instant::now());
        let submission = self.submit(slot, &feeds)?;
        self.pending.push_back(PendingSubmission {
            slot,
            feeds,
            submission,
            submitted,
            work,
            repeats,
        });
        // A tape that may need more dispatches must be finished before the next is begun.
        self.collect_until(if repeats > 0 { 0 } else { RING }, sink)
    }

    fn wait(&mut self, sink: &mut K) -> Result<()> {
        self.collect_until(0, sink)
    }

    fn roll_out(&mut self, rollouts: &RolloutBatch) -> Result<Vec<f64>> {
        self.rollout_kernels.run(&self.context, rollouts)
    }

    fn read(&mut self, group: usize, members: Range<usize>) -> Result<States> {
        let mut states = States::zeros(self.groups[group].layout.slots, 0);
        self.parts(group).try_for_each(|part| part.read(&self.context, &members, &mut states))?;
        Ok(states)
    }

    fn write(&mut self, group: usize, first: usize, states: &States) -> Result<()> {
        let done = self.buffers[self.groups[group].feed].done;
        self.parts(group).try_for_each(|part| part.write(&self.context, first, states, done))
    }
}
