//! Several devices as one back end. Each takes a part of every group, and all play every tape.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::{Adapter, Gpu, GpuOptions};
use crate::engine::rollout::RolloutBatch;
use crate::engine::states::States;
use crate::engine::{Device, Engine, Group, Sink, Spent};
use crate::error::Result;
use crate::tape::{Room, Tape};

/// One call of `Sink::add`.
type Addition = (usize, usize, Vec<f32>);

/// Segments that one device has reported, kept until the others have too. The last is open.
struct Backlog(Vec<VecDeque<Vec<Addition>>>);

impl Sink for Backlog {
    fn add<S: Copy + Into<f64>>(&mut self, group: usize, score: usize, first: usize, sums: &[S]) {
        let sums = sums.iter().map(|&sum| sum.into() as f32).collect();
        if let Some(open) = self.0[group].back_mut() {
            open.push((score, first, sums));
        }
    }

    fn close_segment(&mut self, group: usize) {
        self.0[group].push_back(Vec::new());
    }
}

struct Member {
    gpu: Box<dyn Engine<Backlog>>,
    /// Its part of each group.
    parts: Vec<Range<usize>>,
    backlog: Backlog,
}

pub struct MultiGpu(Vec<Member>);

impl MultiGpu {
    pub fn new(adapters: &[Adapter], options: &GpuOptions, groups: &[Group]) -> Result<Self> {
        let members = adapters.iter().enumerate().map(|(device, adapter)| {
            let parts = groups.iter().enumerate().map(|(index, group)| {
                let (count, unit) = (group.members.len(), group.alignment());
                let edge =
                    |part: usize| (count.div_ceil(unit) * part / adapters.len() * unit).min(count);
                // Rotated, so that groups too small to split do not all land on one device.
                let part = (device + index) % adapters.len();
                edge(part)..edge(part + 1)
            });
            let parts: Vec<Range<usize>> = parts.collect();
            let held = groups.iter().zip(&parts);
            let held: Arc<[Group]> = held
                .map(|(group, part)| Group {
                    members: group.members[part.clone()].to_vec(),
                    ..group.clone()
                })
                .collect();
            let backlog = Backlog(vec![VecDeque::from([Vec::new()]); groups.len()]);
            Ok(Member { gpu: Box::new(Gpu::new(adapter, options, held)?), parts, backlog })
        });
        Ok(Self(members.collect::<Result<_>>()?))
    }

    /// Passes on each segment that every device with a part in it has reported.
    fn forward(&mut self, sink: &mut impl Sink) {
        for group in 0..self.0[0].parts.len() {
            let mut holders: Vec<_> =
                self.0.iter_mut().filter(|member| !member.parts[group].is_empty()).collect();
            while holders.iter().all(|member| member.backlog.0[group].len() > 1) {
                holders.sort_by_key(|member| member.parts[group].start);
                for member in &mut holders {
                    for (score, first, sums) in
                        member.backlog.0[group].pop_front().unwrap_or_default()
                    {
                        sink.add(group, score, member.parts[group].start + first, &sums);
                    }
                }
                sink.close_segment(group);
            }
        }
    }

    /// Each device that holds some of `members`, and which of them, in order.
    fn holders(&mut self, group: usize, members: Range<usize>) -> Vec<(&mut Member, Range<usize>)> {
        let shares = self.0.iter_mut().map(|member| {
            let part = &member.parts[group];
            let share = members.start.max(part.start)..members.end.min(part.end);
            (member, share)
        });
        let mut shares: Vec<_> = shares.filter(|(_, share)| !share.is_empty()).collect();
        shares.sort_by_key(|(_, share)| share.start);
        shares
    }
}

impl<K: Sink> Engine<K> for MultiGpu {
    fn device(&self) -> Device {
        let devices: Vec<Device> = self.0.iter().map(|member| member.gpu.device()).collect();
        let name = devices.iter().map(|device| &*device.name).collect::<Vec<_>>().join(" + ");
        Device { name, software: devices.iter().any(|device| device.software), ..devices[0] }
    }

    fn spent(&self) -> Spent {
        self.0[0].gpu.spent()
    }

    fn room(&self) -> Room {
        self.0.iter().map(|member| member.gpu.room()).fold(self.0[0].gpu.room(), |least, room| {
            Room {
                steps: least.steps.min(room.steps),
                segments: least.segments.min(room.segments),
                ..least
            }
        })
    }

    fn play(&mut self, tapes: &[Tape], sink: &mut K) -> Result<()> {
        self.0.iter_mut().try_for_each(|member| member.gpu.play(tapes, &mut member.backlog))?;
        self.forward(sink);
        Ok(())
    }

    fn wait(&mut self, sink: &mut K) -> Result<()> {
        self.0.iter_mut().try_for_each(|member| member.gpu.wait(&mut member.backlog))?;
        self.forward(sink);
        Ok(())
    }

    fn roll_out(&mut self, rollouts: &RolloutBatch) -> Result<Vec<f64>> {
        self.0[0].gpu.roll_out(rollouts)
    }

    fn read(&mut self, group: usize, members: Range<usize>) -> Result<States> {
        let mut all = States::zeros(0, 0);
        for (member, share) in self.holders(group, members) {
            let first = member.parts[group].start;
            let states = member.gpu.read(group, share.start - first..share.end - first)?;
            all.slots = states.slots;
            all.values.extend(states.values);
            all.marks.extend(states.marks);
        }
        Ok(all)
    }

    fn write(&mut self, group: usize, first: usize, states: &States) -> Result<()> {
        for (member, share) in self.holders(group, first..first + states.marks.len()) {
            let (slots, part) = (states.slots, share.start - first..share.end - first);
            let values = states.values[part.start * slots..part.end * slots].to_vec();
            let states = States { slots, values, marks: states.marks[part].to_vec() };
            member.gpu.write(group, share.start - member.parts[group].start, &states)?;
        }
        Ok(())
    }
}
