//! The `cpu` and `reference` back ends: tiles of learners, spread over a pool of threads.

mod gradient_block_loop;
mod kalman_loop;
mod network_loop;
mod reports;
mod row_blocks;
mod row_loop;
pub mod simd_dispatch;

use std::sync::Arc;
use std::time::Instant;

use aligned_vec::{AVec, avec};
use rayon::prelude::*;

use crate::engine::learner_states::{PADDING, States, Tiling};
use crate::engine::rollout::{RolloutBatch, roll_out};
use crate::engine::{Device, Engine, Group, Sink, Spent, lap, segments_per_tape};
use crate::error::Result;
use crate::math::matrix::PAD;
use crate::math::subnormals::flushed;
use crate::tape::{Room, Tape};
use reports::TileReports;
use row_blocks::RowBlocks;
use row_loop::TileJob;
use simd_dispatch::{Precision, play_tile};

/// Every tile reads the whole tape, so it should stay in a second-level cache.
const TAPE_BYTES: usize = 384 << 10;
/// Slots times steps below which waking other threads costs more than it saves.
const SERIAL_WORK: usize = 1 << 18;

/// One group's tiles.
struct Tiles<S> {
    tiling: Tiling,
    state: AVec<S>,
    marks: Vec<u32>,
    report: Vec<S>,
}

/// A feed's tape at the back end's precision, in the form that the feed's groups read.
#[derive(Clone, Default)]
struct NarrowTape<S> {
    values: Vec<S>,
    blocks: RowBlocks<S>,
}

pub struct Host<S> {
    groups: Arc<[Group]>,
    tiles: Vec<Tiles<S>>,
    /// One for each feed.
    tapes: Vec<NarrowTape<S>>,
    spent: Spent,
}

impl<S: Precision> Host<S> {
    pub fn new(groups: Arc<[Group]>) -> Self {
        let tiles = groups.iter().map(|group| {
            let whole = if group.kernel.network.is_some() { PAD } else { 1 };
            let slots = group.layout.slots.next_multiple_of(whole);
            let tiling = Tiling { width: S::tile_width(group), slots };
            let lanes = group.members.len().next_multiple_of(tiling.width);
            let state = avec![S::default(); lanes * tiling.slots];
            Tiles { tiling, state, marks: vec![PADDING; lanes], report: Vec::new() }
        });
        let feeds = groups.iter().map(|group| group.feed + 1).max().unwrap_or(0);
        let tapes = vec![NarrowTape::default(); feeds];
        Self { tiles: tiles.collect(), tapes, spent: Spent::default(), groups }
    }
}

impl<S: Precision, K: Sink> Engine<K> for Host<S> {
    fn device(&self) -> Device {
        S::device()
    }

    fn spent(&self) -> Spent {
        self.spent
    }

    fn room(&self) -> Room {
        let stride = self.groups.iter().map(|group| group.kernel.step_layout().stride()).max();
        let steps = TAPE_BYTES / size_of::<S>() / stride.unwrap_or(1);
        let segments = segments_per_tape(&self.groups, 1);
        Room { steps: steps.max(64), segments, blocks: S::BLOCKS, overlaps: false }
    }

    fn play(&mut self, tapes: &[Tape], sink: &mut K) -> Result<()> {
        let clock = &mut Instant::now();
        // Feeds are numbered in the order of their first groups.
        let mut groups = self.groups.iter();
        for (feed, (narrow, tape)) in self.tapes.iter_mut().zip(tapes).enumerate() {
            let Some(Group { kernel, .. }) = groups.find(|group| group.feed == feed) else { break };
            if S::BLOCKS && kernel.is_blocked() {
                narrow.blocks.arrange(tape, kernel.step_layout(), kernel.intercept);
            } else {
                narrow.values.clear();
                narrow.values.extend(tape.values.iter().map(|&value| S::narrow(value)));
            }
        }

        lap(clock, &mut self.spent.upload);
        let mut jobs = Vec::new();
        let mut work = 0;
        for (group, tiles) in self.groups.iter().zip(&mut self.tiles) {
            let tape = &tapes[group.feed];
            let width = tiles.tiling.width;
            if tape.headers.is_empty() {
                continue;
            }
            let reported = tape.segments.max(1) * group.kernel.reported();
            tiles.report.resize(reported * tiles.marks.len(), S::default());
            work += tiles.state.len() * tape.headers.len();
            let states = tiles.state.chunks_mut(tiles.tiling.tile_len());
            let outputs =
                tiles.marks.chunks_mut(width).zip(tiles.report.chunks_mut(reported * width));
            jobs.extend(states.zip(outputs).map(|(state, (marks, report))| TileJob {
                group,
                headers: &tape.headers,
                values: &self.tapes[group.feed].values,
                blocks: &self.tapes[group.feed].blocks,
                state,
                marks,
                report,
            }));
        }
        let run = |job: &mut TileJob<S>| flushed(|| play_tile(job, S::BLOCKS));
        if work < SERIAL_WORK {
            jobs.iter_mut().for_each(run);
        } else {
            // Tiles differ a hundredfold in cost, so they are handed out in small lots.
            let lot = jobs.len() / (64 * rayon::current_num_threads());
            jobs.par_iter_mut().with_max_len(lot.max(1)).for_each(run);
        }

        lap(clock, &mut self.spent.compute);
        for (index, (group, tiles)) in self.groups.iter().zip(&self.tiles).enumerate() {
            let reports = TileReports {
                group,
                width: tiles.tiling.width,
                segments: tapes[group.feed].segments,
                numbers: &tiles.report,
            };
            reports.hand_over(index, sink);
        }
        lap(clock, &mut self.spent.readback);
        Ok(())
    }

    fn wait(&mut self, _: &mut K) -> Result<()> {
        Ok(())
    }

    fn rest(&mut self) {
        self.tapes.iter_mut().for_each(|tape| *tape = NarrowTape::default());
        self.tiles.iter_mut().for_each(|tiles| tiles.report = Vec::new());
    }

    fn roll_out(&mut self, rollouts: &RolloutBatch) -> Result<Vec<f64>> {
        Ok(roll_out(rollouts, S::weights(rollouts.head_weights)))
    }

    fn read(&mut self, group: usize, members: &[usize]) -> Result<States> {
        let tiles = &self.tiles[group];
        let mut states = States::zeros(self.groups[group].layout.slots, members.len());
        for (&member, (values, mark)) in members.iter().zip(states.members_mut()) {
            *mark = tiles.marks[member];
            for (value, place) in values.iter_mut().zip(tiles.tiling.places(member)) {
                *value = tiles.state[place].into();
            }
        }
        Ok(states)
    }

    fn write(&mut self, group: usize, first: usize, states: &States) -> Result<()> {
        let tiles = &mut self.tiles[group];
        for (member, (values, mark)) in (first..).zip(states.members()) {
            tiles.marks[member] = mark;
            for (&value, place) in values.iter().zip(tiles.tiling.places(member)) {
                tiles.state[place] = S::narrow(value);
            }
        }
        Ok(())
    }
}
