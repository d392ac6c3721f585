//! The `gpu` back end, and the only user of wgpu. State stays on the device; tapes go up and
//! sums come back through a ring of buffers, and the host waits only on the oldest.

mod channel;
mod clock;
mod compile;
mod device;
mod multi_gpu;
mod network;
mod pace;
mod rollout;
mod shader;
mod shard;
mod team;
mod words;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use channel::Channel;
use clock::Clock;
use device::Context;
pub use device::{Adapter, GpuOptions, adapters, pick};
pub use multi_gpu::MultiGpu;
use pace::Pace;
use rollout::RolloutKernels;
use shader::Arrangement;
use shard::Shard;
use team::Hardware;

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
struct Flight {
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
    channels: Vec<Channel>,
    flights: VecDeque<Flight>,
    next_slot: usize,
    pace: Pace,
    most: Room,
    rollout_kernels: RolloutKernels,
    clock: Option<Clock>,
    spent: Spent,
}

impl Gpu {
    pub fn new(adapter: &Adapter, options: &GpuOptions, groups: Arc<[Group]>) -> Result<Self> {
        let context = Context::open(adapter, options)?;
        let (mut steps, segments) = (MAX_STEPS, segments_per_tape(&groups));
        let mut channels = Vec::new();
        for (index, compiled) in compile::compile(&context, &groups)?.iter().enumerate() {
            let group = &groups[index];
            if group.feed == channels.len() {
                channels.push(Channel::new(&group.kernel));
            }
            let channel = &mut channels[group.feed];
            channel.shards.extend(Shard::cut(&context, index, group, compiled, segments)?);

            let tape_words = context.buffer_bytes / words::WORD - words::TAPE_HEADER;
            steps = steps.min(tape_words / (words::stride(channel.layout) + 3 * words::RUN_LISTS));
            if adapter.is_software() {
                // No step loops more often than once for each feature.
                steps = steps.min(LAVAPIPE_LOOP_PASSES / (channel.layout.features + 4));
            }
        }
        context.check()?;
        Ok(Self {
            device: Device {
                backend: Backend::Gpu,
                name: adapter.name(),
                software: adapter.is_software(),
            },
            pace: Pace::new(groups.iter().map(Group::slots).sum::<usize>().max(1)),
            most: Room { steps: steps.max(1), segments, blocks: false },
            rollout_kernels: RolloutKernels::default(),
            clock: Clock::new(&context),
            spent: Spent::default(),
            flights: VecDeque::new(),
            next_slot: 0,
            context,
            groups,
            channels,
        })
    }

    fn submit(&self, slot: usize, feeds: &[usize]) -> Result<wgpu::SubmissionIndex> {
        let channels = || feeds.iter().map(|&feed| &self.channels[feed]);
        let mut encoder = self.context.device.create_command_encoder(&Default::default());
        channels().for_each(|channel| channel.clear_counts(&mut encoder));
        // One pass: wgpu then puts a barrier only between dispatches that write the same buffer.
        let timestamp_writes = self.clock.as_ref().map(Clock::writes);
        let mut pass = encoder
            .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        channels().for_each(|channel| channel.dispatch(slot, &mut pass));
        drop(pass);
        channels().for_each(|channel| channel.copy_back(slot, &mut encoder));
        self.clock.iter().for_each(|clock| clock.copy_back(slot, &mut encoder));
        self.context.submit(encoder)
    }

    /// Waits for a submission, and returns how long the device or else the host spent on it.
    fn attend(&self, slot: usize, submission: wgpu::SubmissionIndex) -> Result<f64> {
        let waiting = Instant::now();
        self.context.wait(submission)?;
        self.clock
            .as_ref()
            .map_or(Ok(waiting.elapsed().as_secs_f64()), |clock| clock.read(&self.context, slot))
    }

    /// Collects submissions, oldest first, until no more than `left` are in flight.
    fn land(&mut self, left: usize, sink: &mut impl Sink) -> Result<()> {
        while let Some(flight) =
            (self.flights.len() > left).then(|| self.flights.pop_front()).flatten()
        {
            let waiting = Instant::now();
            self.spent.compute += self.attend(flight.slot, flight.submission)?;
            self.pace.record(flight.work, flight.submitted, waiting.elapsed());
            let mark = &mut Instant::now();
            for feed in flight.feeds {
                let channel = &self.channels[feed];
                let mut repeats = if channel.max_passes > 1 { flight.repeats } else { 0 };
                while !channel.collect(&self.context, flight.slot, sink)? {
                    if repeats == 0 {
                        fail!(Device, "the driver stopped a kernel before it had taken every step");
                    }
                    repeats -= 1;
                    self.spent.compute +=
                        self.attend(flight.slot, self.submit(flight.slot, &[feed])?)?;
                    *mark = Instant::now();
                }
            }
            lap(mark, &mut self.spent.readback);
        }
        Ok(())
    }

    fn shards(&self, group: usize) -> impl Iterator<Item = &Shard> {
        self.channels[self.groups[group].feed]
            .shards
            .iter()
            .filter(move |shard| shard.group == group)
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
        Room { steps: self.pace.steps().min(self.most.steps), ..self.most }
    }

    fn play(&mut self, tapes: &[Tape], sink: &mut K) -> Result<()> {
        self.land(RING - 1, sink)?;
        let (slot, budget) = (self.next_slot, (2 * self.pace.steps()).min(self.most.steps));
        self.next_slot = (slot + 1) % RING;
        let feeds: Vec<usize> =
            (0..tapes.len()).filter(|&feed| !tapes[feed].headers.is_empty()).collect();
        let (mut repeats, mark) = (0, &mut Instant::now());
        for &feed in &feeds {
            let (channel, tape) = (&mut self.channels[feed], &tapes[feed]);
            channel.upload(&self.context, slot, tape, budget)?;
            if channel.max_passes > 1 {
                repeats = repeats
                    .max((tape.headers.len() * channel.max_passes as usize).div_ceil(budget));
            }
        }
        lap(mark, &mut self.spent.upload);
        let work = self.groups.iter().map(|group| {
            let most = if self.channels[group.feed].max_passes > 1 { budget } else { usize::MAX };
            group.slots() * tapes[group.feed].headers.len().min(most)
        });
        let (work, submitted) = (work.sum::<usize>() as f64, Instant::now());
        let submission = self.submit(slot, &feeds)?;
        self.flights.push_back(Flight { slot, feeds, submission, submitted, work, repeats });
        // A tape that may need more dispatches must be finished before the next is begun.
        self.land(if repeats > 0 { 0 } else { RING }, sink)
    }

    fn wait(&mut self, sink: &mut K) -> Result<()> {
        self.land(0, sink)
    }

    fn roll_out(&mut self, rollouts: &RolloutBatch) -> Result<Vec<f64>> {
        self.rollout_kernels.run(&self.context, rollouts)
    }

    fn read(&mut self, group: usize, members: Range<usize>) -> Result<States> {
        let mut states = States::zeros(self.groups[group].layout.slots, 0);
        self.shards(group)
            .try_for_each(|shard| shard.read(&self.context, &members, &mut states))?;
        Ok(states)
    }

    fn write(&mut self, group: usize, first: usize, states: &States) -> Result<()> {
        let done = self.channels[self.groups[group].feed].done;
        self.shards(group).try_for_each(|shard| shard.write(&self.context, first, states, done))
    }
}
