//! Several engines as one: GPUs that share every group's members, or a GPU beside the CPU, each
//! with whole groups.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::learner_states::States;
use super::rollout::RolloutBatch;
use super::{Device, Engine, Group, Sink, Spent};
use crate::error::Result;
use crate::math::network::Shape;
use crate::tape::{Room, Tape};

/// One call of `Sink::add`.
struct Addition {
    score: usize,
    first: usize,
    sums: Vec<f32>,
}

/// The members of one group that one engine holds.
struct Share {
    group: usize,
    members: Range<usize>,
    /// Where the first member's numbers go in the whole.
    sink_place: usize,
    network: Option<Shape>,
    /// Segments kept until the group's other engines have reported them too; the last is open.
    /// It is empty if no other engine has a share of the group.
    backlog: VecDeque<Vec<Addition>>,
}

/// Passes one engine's sums on, under the numbers that its groups and members have in the whole.
pub struct Router<'a, K> {
    sink: &'a mut K,
    shares: &'a mut [Share],
}

impl<K: Sink> Sink for Router<'_, K> {
    fn add<S: Copy + Into<f64> + Sync>(
        &mut self,
        group: usize,
        score: usize,
        first: usize,
        sums: &[S],
    ) {
        let share = &mut self.shares[group];
        let first = share.sink_place + first;
        let narrowed = || sums.iter().map(|&sum| sum.into() as f32).collect();
        match share.backlog.back_mut() {
            Some(open) => open.push(Addition { score, first, sums: narrowed() }),
            None => self.sink.add(share.group, score, first, sums),
        }
    }

    fn close_segment(&mut self, group: usize) {
        let share = &mut self.shares[group];
        if share.backlog.is_empty() {
            self.sink.close_segment(share.group);
        } else {
            share.backlog.push_back(Vec::new());
        }
    }
}

type RoutedEngine<K> = Box<dyn for<'a> Engine<Router<'a, K>>>;

/// One engine, and what it holds.
pub struct Side<K> {
    engine: RoutedEngine<K>,
    /// For each of the engine's groups.
    shares: Vec<Share>,
    /// The number that each of the engine's feeds has in the whole.
    feeds: Vec<usize>,
    /// Copies of those feeds' tapes, unless it reads every feed.
    tapes: Vec<Tape>,
}

impl<K: Sink + 'static> Side<K> {
    /// Opens an engine on the `members` of each group, by its index; `None` if there are none.
    pub fn open<E: for<'a> Engine<Router<'a, K>> + 'static>(
        groups: &[Group],
        members: impl Fn(usize) -> Range<usize>,
        open: impl FnOnce(Arc<[Group]>) -> Result<E>,
    ) -> Result<Option<Self>> {
        let mut held = Vec::new();
        let mut shares = Vec::new();
        let mut feeds = Vec::new();
        for (index, group) in groups.iter().enumerate() {
            let members = members(index);
            if members.is_empty() {
                continue;
            }
            let feed = feeds.iter().position(|&feed| feed == group.feed).unwrap_or(feeds.len());
            feeds.extend((feed == feeds.len()).then_some(group.feed));
            held.push(Group {
                feed,
                members: group.members[members.clone()].into(),
                ..group.clone()
            });
            let backlog =
                (members.len() < group.members.len()).then(Vec::new).into_iter().collect();
            let network = group.kernel.network.clone();
            let sink_place = group.kernel.sink_place(members.start);
            shares.push(Share { group: index, members, sink_place, network, backlog });
        }
        if held.is_empty() {
            return Ok(None);
        }
        let tapes = vec![Tape::default(); feeds.len()];
        Ok(Some(Self { engine: Box::new(open(held.into())?), shares, feeds, tapes }))
    }

    fn play(&mut self, tapes: &[Tape], sink: &mut K) -> Result<()> {
        let router = &mut Router { sink, shares: &mut self.shares };
        if self.feeds.iter().copied().eq(0..tapes.len()) {
            return self.engine.play(tapes, router);
        }
        for (copy, &feed) in self.tapes.iter_mut().zip(&self.feeds) {
            copy.headers.clone_from(&tapes[feed].headers);
            copy.values.clone_from(&tapes[feed].values);
            copy.segments = tapes[feed].segments;
        }
        self.engine.play(&self.tapes, router)
    }
}

/// Where some of a group's members are: a side, and one of its shares.
#[derive(Clone, Copy)]
struct Holder {
    side: usize,
    share: usize,
}

/// Those of some members that one holder has.
struct Overlap {
    holder: Holder,
    members: Range<usize>,
    /// The first of them, as the holder's engine numbers it.
    first: usize,
}

pub struct SplitEngine<K> {
    /// GPUs first: they return from `play` at once, and work while the CPU does.
    sides: Vec<Side<K>>,
    /// For each group, in the order of its members.
    holders: Vec<Vec<Holder>>,
    /// What it says that it runs on.
    pub device: Device,
}

impl<K: Sink + 'static> SplitEngine<K> {
    /// Each member of `groups` is on exactly one of the `sides`.
    pub fn new(sides: Vec<Side<K>>, groups: &[Group]) -> Self {
        let mut holders = vec![Vec::new(); groups.len()];
        for (side, Side { shares, .. }) in sides.iter().enumerate() {
            for (share, Share { group, .. }) in shares.iter().enumerate() {
                holders[*group].push(Holder { side, share });
            }
        }
        for holders in &mut holders {
            holders.sort_by_key(|holder| sides[holder.side].shares[holder.share].members.start);
        }
        let devices: Vec<Device> = sides.iter().map(|side| side.engine.device()).collect();
        let device = Device {
            name: devices.iter().map(|device| &*device.name).collect::<Vec<_>>().join(" + "),
            software: devices.iter().any(|device| device.software),
            ..devices[0].clone()
        };
        Self { sides, holders, device }
    }

    /// Passes on each segment that every engine with a share of its group has reported.
    fn pass_on_backlogs(&mut self, sink: &mut K) {
        for (group, holders) in self.holders.iter().enumerate() {
            let lengths =
                holders.iter().map(|at| self.sides[at.side].shares[at.share].backlog.len());
            for _ in 1..lengths.min().unwrap_or(0) {
                for at in holders {
                    let segment = self.sides[at.side].shares[at.share].backlog.pop_front();
                    for Addition { score, first, sums } in segment.unwrap_or_default() {
                        sink.add(group, score, first, &sums);
                    }
                }
                sink.close_segment(group);
            }
        }
    }

    /// Each engine's part of some members of a group, in order.
    fn overlaps(&self, group: usize, members: Range<usize>) -> Vec<Overlap> {
        let overlap = |&holder: &Holder| {
            let held = &self.sides[holder.side].shares[holder.share].members;
            let members = members.start.max(held.start)..members.end.min(held.end);
            (!members.is_empty()).then(|| Overlap {
                holder,
                first: members.start - held.start,
                members,
            })
        };
        self.holders[group].iter().filter_map(overlap).collect()
    }
}

impl<K: Sink + 'static> Engine<K> for SplitEngine<K> {
    fn device(&self) -> Device {
        self.device.clone()
    }

    fn spent(&self) -> Spent {
        self.sides[0].engine.spent()
    }

    fn room(&self) -> Room {
        let unlimited =
            Room { steps: usize::MAX, segments: usize::MAX, blocks: false, overlaps: false };
        self.sides.iter().map(|side| side.engine.room()).fold(unlimited, |all, room| Room {
            steps: all.steps.min(room.steps),
            segments: all.segments.min(room.segments),
            blocks: all.blocks || room.blocks,
            overlaps: all.overlaps || room.overlaps,
        })
    }

    fn play(&mut self, tapes: &[Tape], sink: &mut K) -> Result<()> {
        self.sides.iter_mut().try_for_each(|side| side.play(tapes, sink))?;
        self.pass_on_backlogs(sink);
        Ok(())
    }

    fn wait(&mut self, sink: &mut K) -> Result<()> {
        for side in &mut self.sides {
            side.engine.wait(&mut Router { sink: &mut *sink, shares: &mut side.shares })?;
        }
        self.pass_on_backlogs(sink);
        Ok(())
    }

    /// Rolls out on the first side that trains heads of this shape.
    fn roll_out(&mut self, rollouts: &RolloutBatch) -> Result<Vec<f64>> {
        let shape = &rollouts.head_weights.shape;
        let network = (shape.layers.len() > 1).then_some(shape);
        let trains =
            |side: &Side<K>| side.shares.iter().any(|share| share.network.as_ref() == network);
        let side = self.sides.iter().position(trains).unwrap_or(0);
        self.sides[side].engine.roll_out(rollouts)
    }

    fn read(&mut self, group: usize, members: &[usize]) -> Result<States> {
        let mut all = States::zeros(0, 0);
        for Overlap { holder, members: held, .. } in self.overlaps(group, 0..usize::MAX) {
            let own = members.iter().filter(|member| held.contains(member));
            let own: Vec<usize> = own.map(|member| member - held.start).collect();
            let states = self.sides[holder.side].engine.read(holder.share, &own)?;
            if all.marks.is_empty() {
                all = states;
            } else {
                all.values.extend(states.values);
                all.marks.extend(states.marks);
            }
        }
        Ok(all)
    }

    fn write(&mut self, group: usize, start: usize, states: &States) -> Result<()> {
        let written = start..start + states.marks.len();
        for Overlap { holder, members, first } in self.overlaps(group, written.clone()) {
            let engine = &mut self.sides[holder.side].engine;
            if members == written {
                return engine.write(holder.share, first, states);
            }
            let slots = states.slots;
            let part = members.start - start..members.end - start;
            let values = states.values[part.start * slots..part.end * slots].to_vec();
            engine.write(
                holder.share,
                first,
                &States { slots, values, marks: states.marks[part].to_vec() },
            )?;
        }
        Ok(())
    }
}
