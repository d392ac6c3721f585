//! The `gpu` back end, and the only user of wgpu. State stays on the device; tapes go up and
//! sums come back through a ring of buffers, and the host waits only on the oldest.

mod adapter;
mod compile;
pub mod cost;
mod device;
mod feed_buffers;
mod learner_buffers;
mod network;
mod reports;
mod rollout;
mod shader;
mod submission_budget;
mod tape_encoding;
mod thread_team;
mod timestamps;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use adapter::{Adapter, AdapterKind, GpuOptions, Hooks, adapters, pick};
use cost::StepCosts;
use device::{OpenDevice, Readback};
use feed_buffers::{FeedBuffers, Launch};
use learner_buffers::{Footprint, GroupKernel, LearnerBuffers};
use reports::ReportPlan;
use rollout::RolloutKernels;
use shader::Arrangement;
use submission_budget::SubmissionBudget;
use thread_team::Hardware;
use timestamps::Timestamps;

use super::learner_states::States;
use super::{Device, Engine, Group, Sink, Spent, lap, segments_per_tape};
use crate::engine::rollout::RolloutBatch;
use crate::error::{Result, fail};
use crate::tape::{BLOCK, Room, Tape};

/// Submissions in flight: one computing, one queued, one being filled.
const RING: usize = 3;
/// Mesa's lavapipe silently ends an invocation's loops after 65,535 passes in all.
const LAVAPIPE_LOOP_PASSES: usize = 60_000;
/// Loading and storing the state would outweigh fewer steps than this.
const MIN_STEPS: usize = 8;
/// Longer tapes save nothing more, and take more memory.
const MAX_STEPS: usize = 1 << 14;
/// What heads write never leaves the device, so a tape may hold this many times more of it.
const HEADS_DISCOUNT: usize = 4;

/// The WGSL that `group` runs on an adapter whose subgroups have at least `subgroup` threads.
pub fn wgsl(group: &Group, subgroup: usize) -> Result<String> {
    let hardware = Hardware { subgroup, ..Hardware::USUAL };
    shader::assemble(group, &Arrangement::choose(group, hardware)?, hardware)
}

/// The estimated seconds of a group's whole population on a usual adapter of this kind, if its
/// learners fit a GPU at all.
pub fn usual_seconds(group: &Group, kind: AdapterKind) -> Option<StepCosts> {
    let arrangement = Arrangement::choose(group, Hardware::USUAL).ok()?;
    Some(cost::gpu_seconds(group, &arrangement, group.population, kind))
}

/// How long the process took to open this adapter, which it does once.
pub fn opening_seconds(adapter: &Adapter) -> Result<f64> {
    Ok(OpenDevice::get(adapter, &Hooks::default())?.opening_seconds)
}

/// A submission that has not been collected.
struct PendingSubmission {
    index: wgpu::SubmissionIndex,
    submitted: Instant,
    estimated_seconds: f64,
    timestamps: Option<Readback>,
    /// The slot of the ring that its tapes are in.
    slot: usize,
    /// The feeds whose sums it brings back; none unless it is the last for its tapes.
    reporting: Vec<usize>,
}

pub struct Gpu {
    device: Arc<OpenDevice>,
    description: Device,
    hooks: Hooks,
    groups: Arc<[Group]>,
    feeds: Vec<FeedBuffers>,
    pending: VecDeque<PendingSubmission>,
    next_slot: usize,
    budget: SubmissionBudget,
    /// The estimate for a step from which every learner learns.
    step_seconds: f64,
    most: Room,
    rollout_kernels: RolloutKernels,
    timestamps: Option<Timestamps>,
    spent: Spent,
}

impl Gpu {
    pub fn new(adapter: &Adapter, hooks: &Hooks, groups: Arc<[Group]>) -> Result<Self> {
        let device = OpenDevice::get(adapter, hooks)?;
        let subgroup = if hooks.without_subgroups { 1 } else { device.hardware.subgroup };
        let hardware = Hardware { subgroup, ..device.hardware };
        let arrangements = groups.iter().map(|group| Arrangement::choose(group, hardware));
        let arrangements: Vec<Arrangement> = arrangements.collect::<Result<_>>()?;
        // Heads are summed by a row of workgroups for each segment.
        let segments = segments_per_tape(&groups, HEADS_DISCOUNT).min(device.workgroups);
        check_memory(adapter, hooks, &groups, &arrangements, segments)?;
        let pipelines = compile::compile_groups(&device, hooks, hardware, &groups, &arrangements)?;

        let mut feeds = Vec::new();
        let mut reports = ReportPlan { device: &device, hooks, segments, sum_heads: None };
        for (index, group) in groups.iter().enumerate() {
            if group.feed == feeds.len() {
                feeds.push(FeedBuffers::new(group));
            }
            let arrangement = &arrangements[index];
            let kernel = GroupKernel { index, group, arrangement, pipelines: &pipelines[index] };
            let parts = LearnerBuffers::allocate(&kernel, &mut reports)?;
            feeds[group.feed].parts.extend(parts);
        }
        let mut steps = MAX_STEPS;
        for FeedBuffers { layout, .. } in &feeds {
            let step_words = tape_encoding::stride(*layout) + 3 * tape_encoding::PASS_LISTS;
            steps = steps.min((device.buffer_words - tape_encoding::TAPE_HEADER) / step_words);
            if adapter.is_software() && !hooks.skip_kernels {
                // No step loops more often than once for each feature.
                steps = steps.min(LAVAPIPE_LOOP_PASSES / (layout.features + 4));
            }
        }
        // A tape runs over to the end of a block.
        let steps = steps.saturating_sub(BLOCK - 1).max(1);
        let parts = feeds.iter().flat_map(|feed| &feed.parts);
        let fixed_budget = hooks.skip_kernels.then_some(f64::INFINITY).or(hooks.submission_seconds);
        device.check()?;
        Ok(Self {
            description: adapter.device(),
            budget: SubmissionBudget::new(fixed_budget),
            step_seconds: parts.map(|part| part.seconds.learning_step()).sum(),
            // No kernel here needs whole blocks. Taking them as the CPU does leaves every learner
            // at the same step in a checkpoint, so that shards from both can be merged.
            most: Room { steps, segments, blocks: true, overlaps: true },
            rollout_kernels: RolloutKernels::default(),
            timestamps: if hooks.timed { Timestamps::new(&device)? } else { None },
            spent: Spent::default(),
            pending: VecDeque::new(),
            next_slot: 0,
            hooks: hooks.clone(),
            device,
            groups,
            feeds,
        })
    }

    /// The steps that fit in `budget` even if all of them learn.
    fn steps_within(&self, budget: &SubmissionBudget) -> usize {
        ((budget.seconds / self.step_seconds) as usize).max(MIN_STEPS).min(self.most.steps)
    }

    /// The most steps that one launch of a feed's kernels may take within `budget`.
    fn step_limit(&self, feed: usize, budget: &SubmissionBudget) -> usize {
        self.feeds[feed].visits(self.steps_within(budget)).min(self.most.steps + BLOCK)
    }

    /// Uploads these feeds' tapes and submits their work, in as many submissions as it needs.
    fn start(&mut self, feeds: &[usize], tapes: &[Tape], sink: &mut impl Sink) -> Result<()> {
        if feeds.is_empty() {
            return Ok(());
        }
        self.collect_until(RING - 1, sink)?;
        let slot = self.next_slot;
        self.next_slot = (slot + 1) % RING;
        let mark = &mut Instant::now();
        let mut launches = Vec::new();
        for &feed in feeds {
            let step_limit = self.step_limit(feed, &self.budget);
            launches.extend(self.feeds[feed].upload(
                &self.device,
                slot,
                &tapes[feed],
                step_limit,
            )?);
        }
        lap(mark, &mut self.spent.upload);
        let mut next = 0;
        while next < launches.len() {
            self.collect_until(RING - 1, sink)?;
            let submission = self.submit(slot, feeds, &launches, &mut next)?;
            self.pending.push_back(submission);
        }
        Ok(())
    }

    /// Submits as many launches from `next` on as the budget allows, and moves `next` past them.
    fn submit(
        &mut self,
        slot: usize,
        feeds: &[usize],
        launches: &[Launch],
        next: &mut usize,
    ) -> Result<PendingSubmission> {
        let mut encoder = self.device.encoder();
        if *next == 0 {
            feeds.iter().for_each(|&feed| self.feeds[feed].clear_counts(&mut encoder));
        }
        let count = self.budget.fitting(launches[*next..].iter().map(|launch| launch.seconds));
        let taken = &launches[*next..][..count];
        *next += count;
        // One pass: wgpu then puts a barrier only between dispatches that write the same buffer.
        let timestamp_writes = self.timestamps.as_ref().map(Timestamps::writes);
        let mut compute = encoder
            .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        for launch in taken.iter().filter(|_| !self.hooks.skip_kernels) {
            self.feeds[launch.feed].dispatch(slot, launch, &mut compute);
        }
        let reporting = if *next == launches.len() { feeds.to_vec() } else { Vec::new() };
        for &feed in reporting.iter().filter(|_| !self.hooks.skip_kernels) {
            self.feeds[feed].sum_heads(slot, &mut compute);
        }
        drop(compute);
        reporting.iter().for_each(|&feed| self.feeds[feed].request_reports(slot, &mut encoder));
        let timestamps = self.timestamps.as_ref();
        let timestamps = timestamps.map(|queries| queries.request(&self.device, &mut encoder));
        let estimated_seconds = taken.iter().map(|launch| launch.seconds).sum();
        if let Some(log) = &self.hooks.submission_log {
            log.send(estimated_seconds).ok();
        }
        Ok(PendingSubmission {
            timestamps: timestamps.transpose()?,
            submitted: Instant::now(),
            index: self.device.submit(encoder)?,
            estimated_seconds,
            slot,
            reporting,
        })
    }

    /// Waits for a submission, and returns how long that took.
    fn wait_for(&mut self, submission: &mut PendingSubmission) -> Result<Duration> {
        let began = Instant::now();
        self.device.wait(submission.index.clone())?;
        let waited = began.elapsed();
        self.spent.compute += match submission.timestamps.take() {
            Some(readback) => Timestamps::seconds(&self.device, readback)?,
            None => waited.as_secs_f64(),
        };
        Ok(waited)
    }

    /// Collects submissions, oldest first, until no more than `left` are pending.
    fn collect_until(&mut self, left: usize, sink: &mut impl Sink) -> Result<()> {
        while self.pending.len() > left
            && let Some(mut oldest) = self.pending.pop_front()
        {
            let waited = self.wait_for(&mut oldest)?;
            self.budget.record(oldest.estimated_seconds, oldest.submitted, waited);
            for feed in oldest.reporting {
                self.collect_tape(feed, oldest.slot, sink)?;
            }
        }
        Ok(())
    }

    /// Hands a tape's sums to `sink`, after launching again for any learner that revisited so many
    /// steps that it has not finished.
    fn collect_tape(&mut self, feed: usize, slot: usize, sink: &mut impl Sink) -> Result<()> {
        // Ever fewer learners are still at work, so these times say nothing of a later tape's.
        let mut budget = self.budget.clone();
        let mut visits = 0;
        loop {
            let mark = &mut Instant::now();
            let buffers = &mut self.feeds[feed];
            let finished = buffers.collect(slot, self.hooks.skip_kernels, sink)?;
            lap(mark, &mut self.spent.readback);
            if finished {
                return Ok(());
            }
            if !buffers.revisits() || visits >= buffers.most_visits(slot) {
                fail!(Device, "a kernel did not take every step; use `backend=cpu`");
            }
            let step_limit = self.step_limit(feed, &budget);
            visits += step_limit;
            let launches = self.feeds[feed].go_on(&self.device, slot, step_limit);
            let mut next = 0;
            while next < launches.len() {
                let mut submission = self.submit(slot, &[feed], &launches, &mut next)?;
                let waited = self.wait_for(&mut submission)?;
                budget.record(submission.estimated_seconds, submission.submitted, waited);
            }
        }
    }

    fn parts(&self, group: usize) -> impl Iterator<Item = &LearnerBuffers> {
        self.feeds[self.groups[group].feed].parts.iter().filter(move |part| part.group == group)
    }
}

/// Fails if the learners would not fit the device. Some drivers would page to the host instead,
/// or lose the device.
fn check_memory(
    adapter: &Adapter,
    hooks: &Hooks,
    groups: &[Group],
    arrangements: &[Arrangement],
    segments: usize,
) -> Result<()> {
    // A software adapter's memory is the host's, whatever size it states.
    let stated = || adapter.memory_bytes().filter(|_| !adapter.is_software());
    let Some(present) = hooks.memory_bytes.or_else(stated) else { return Ok(()) };
    let words = groups.iter().zip(arrangements).map(|(group, arrangement)| {
        group.members.len() * Footprint::new(group, arrangement, segments).words()
    });
    let needed = (words.sum::<usize>() * tape_encoding::WORD) as u64;
    // A tenth is left for tapes, the driver and the display.
    if needed > present / 10 * 9 {
        let [needed, present] = [needed, present].map(indicatif::BinaryBytes);
        fail!(
            Device,
            "the learners need {needed}, too much of the {present} on {}; use fewer of them, \
             several GPUs through `adapter`, or `backend=cpu`",
            adapter.name()
        );
    }
    Ok(())
}

impl Drop for Gpu {
    // The device outlives this engine, and a driver may crash if the process ends during its work.
    fn drop(&mut self) {
        if let Some(last) = self.pending.pop_back().filter(|_| self.device.check().is_ok()) {
            self.device.wait(last.index).ok();
        }
    }
}

impl<K: Sink> Engine<K> for Gpu {
    fn device(&self) -> Device {
        self.description.clone()
    }

    fn spent(&self) -> Spent {
        self.spent
    }

    fn room(&self) -> Room {
        Room { steps: self.steps_within(&self.budget), ..self.most }
    }

    fn play(&mut self, tapes: &[Tape], sink: &mut K) -> Result<()> {
        let fed = (0..tapes.len()).filter(|&feed| !tapes[feed].headers.is_empty());
        let (revisiting, onward): (Vec<usize>, Vec<usize>) =
            fed.partition(|&feed| self.feeds[feed].revisits());
        self.start(&onward, tapes, sink)?;
        // A tape that may need more launches must be finished before its feed's next is begun.
        // The other feeds' work is queued first, so that the device has something to do meanwhile.
        let blocks = |pending: &PendingSubmission| {
            pending.reporting.iter().any(|feed| revisiting.contains(feed))
        };
        if let Some(newer) = self.pending.iter().rev().position(blocks) {
            self.collect_until(newer, sink)?;
        }
        self.start(&revisiting, tapes, sink)
    }

    fn wait(&mut self, sink: &mut K) -> Result<()> {
        self.collect_until(0, sink)
    }

    fn roll_out(&mut self, rollouts: &RolloutBatch) -> Result<Vec<f64>> {
        self.rollout_kernels.run(&self.device, &self.hooks, rollouts)
    }

    fn read(&mut self, group: usize, members: &[usize]) -> Result<States> {
        let mut states = States::zeros(self.groups[group].layout.slots, 0);
        self.parts(group).try_for_each(|part| part.read(&self.device, members, &mut states))?;
        Ok(states)
    }

    fn write(&mut self, group: usize, first: usize, states: &States) -> Result<()> {
        let done = self.feeds[self.groups[group].feed].done;
        self.parts(group).try_for_each(|part| part.write(&self.device, first, states, done))
    }
}
