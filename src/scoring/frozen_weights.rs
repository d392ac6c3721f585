//! What is kept to score learners frozen: their weights at the start of each of the latest
//! stretches of scored rows, and a sample of the rows in it.

use std::collections::VecDeque;

use super::sweep_scores::score_names;
use crate::engine::Group;
use crate::error::{Result, fail};
use crate::features::row_chunk::RowChunk;
use crate::features::scaling::Scaler;
use crate::format::{Persist, stored};
use crate::grid::Grid;
use crate::math::random::mix;
use crate::table_shape::FREE_RUN;
use crate::tape::SCORE;

/// The whole stretches that are kept. They cover over half of the scored rows.
const STRETCHES: usize = 5;
/// The fewest and the most scored rows before the first stretch. It is later in a large grid, since
/// each start takes every learner's state through the cache once more.
const FIRST_START: [u64; 2] = [8, 256];
/// The most rows, and about the most values, in one stretch's sample.
const SAMPLE_ROWS: usize = 2048;
const SAMPLE_VALUES: usize = 1 << 17;
/// The most rows in a free run.
const OPENING_ROWS: usize = 1024;
/// The most learners of one group that are frozen, and about the most weights.
const CANDIDATES: usize = 4096;
const CANDIDATE_WEIGHTS: usize = 1 << 20;

/// One group's candidates at one moment.
#[derive(Clone, Debug)]
pub struct FrozenGroup {
    pub scaler: Scaler,
    /// Candidate after candidate; NaN for one that had diverged.
    pub weights: Vec<f32>,
}

#[derive(Clone, Debug)]
pub struct Stretch {
    /// The rows that had arrived when it began, scored or not.
    pub arrived: u64,
    pub groups: Vec<FrozenGroup>,
    /// With missing values filled in, and before any expansion.
    pub sample: RowChunk<'static>,
    /// Likewise its first rows, one after another, if learners are scored in a free run.
    pub opening: RowChunk<'static>,
}

#[derive(Clone, Debug)]
pub struct Stretches {
    /// For each group, the places of the members that are frozen; ascending.
    pub candidates: Vec<Vec<usize>>,
    /// The oldest first. The last is still open.
    pub latest: VecDeque<Stretch>,
    /// Both are powers of two.
    first_start: u64,
    sample_rows: u64,
    opening_rows: usize,
}

/// Of the stretch that is open after `scored` rows. There are four to each doubling of the rows.
fn length(scored: u64) -> u64 {
    1 << (scored.max(FIRST_START[0]).ilog2() - 2)
}

/// How many of a group's learners are frozen, if it has more.
fn most_candidates(group: &Group) -> usize {
    (CANDIDATE_WEIGHTS / group.layout.slots_of("weights").len()).clamp(16, CANDIDATES)
}

/// About the bytes that are kept of a group, with their copy for a checkpoint.
pub fn kept_bytes(group: &Group) -> usize {
    let weights =
        most_candidates(group).min(group.members.len()) * group.layout.slots_of("weights").len();
    2 * (STRETCHES + 1) * weights * size_of::<f32>()
}

/// All of a small group. Of a large one, runs that are drawn by their numbers in the whole grid,
/// so that shards agree, and that a GPU gives back in a few pieces.
fn candidates(grid: &Grid, group: &Group) -> Vec<usize> {
    let most = most_candidates(group);
    let run = most.div_ceil(64);
    let is_drawn = |&place: &usize| {
        let number = grid.number(group.members[place] as usize);
        mix((number / run) as u32) as usize % group.population < most
    };
    (0..group.members.len()).filter(is_drawn).collect()
}

impl Stretches {
    pub fn new(grid: &Grid, groups: &[Group]) -> Result<Self> {
        let names = score_names(grid.task());
        if grid.named_score(&names)?.is_some_and(|score| names[score] == FREE_RUN)
            && let Some(group) =
                groups.iter().find(|group| group.population > most_candidates(group))
        {
            let (most, family) = (most_candidates(group), group.kernel.family.name);
            fail!(
                Invalid,
                "`rank_by={FREE_RUN}` takes up to {most} {family} learners of one structure, not {}",
                group.population
            );
        }
        let rows = (SAMPLE_VALUES / (grid.widest() + usize::from(grid.task().intercept)))
            .clamp(128, SAMPLE_ROWS);
        let learners = grid.whole_learners().next_power_of_two() as u64;
        Ok(Self {
            opening_rows: if names.contains(&FREE_RUN) { OPENING_ROWS } else { 0 },
            first_start: (learners >> 10).clamp(FIRST_START[0], FIRST_START[1]),
            candidates: groups.iter().map(|group| candidates(grid, group)).collect(),
            latest: VecDeque::new(),
            sample_rows: 1 << rows.ilog2(),
        })
    }

    /// The scored rows at the start of the first stretch after `scored`.
    pub fn next_start(&self, scored: u64) -> u64 {
        (scored + 1).next_multiple_of(length(scored)).max(self.first_start)
    }

    pub fn begin(&mut self, stretch: Stretch) {
        self.latest.drain(..self.latest.len().saturating_sub(STRETCHES));
        self.latest.push_back(stretch);
    }

    /// Those that have ended, the oldest first.
    pub fn whole(&self) -> impl DoubleEndedIterator<Item = &Stretch> + ExactSizeIterator {
        self.latest.range(..self.latest.len().saturating_sub(1))
    }

    /// Samples `rows`, which follow `scored` scored ones and are within one stretch.
    pub fn sample(&mut self, rows: &RowChunk, scoring: &[u16], scored: u64) {
        let Some(Stretch { sample, opening, .. }) = self.latest.back_mut() else { return };
        opening.append(&rows.slice(0..self.opening_rows.saturating_sub(opening.len())));
        // One row of each run, at a random place, so that no cycle in the data is in step with it.
        let run = (length(scored) / self.sample_rows).max(1);
        let drawn = |number: u64| u64::from(mix((number >> run.ilog2()) as u32));
        let places = (0..scoring.len()).filter(|&place| scoring[place] & SCORE != 0);
        for (place, number) in places.zip(scored..) {
            if (number ^ drawn(number)) & (run - 1) == 0 {
                sample.append(&rows.slice(place..place + 1));
            }
        }
    }

    pub fn store(&self) -> Vec<stored::Stretch> {
        let group = |group: &FrozenGroup| stored::FrozenGroup {
            scaler: group.scaler.store(),
            weights: group.weights.clone().into(),
        };
        let stretch = |stretch: &Stretch| stored::Stretch {
            arrived: stretch.arrived,
            groups: stretch.groups.iter().map(group).collect(),
            sample: stretch.sample.store(),
            opening: stretch.opening.store(),
        };
        self.latest.iter().map(stretch).collect()
    }

    /// `blank` has each group's scaler and a sample of the right width.
    pub fn restore(&mut self, stored: Vec<stored::Stretch>, blank: &Stretch) {
        let stretches = stored.into_iter().map(|stored| {
            let mut stretch = Stretch { arrived: stored.arrived, ..blank.clone() };
            stretch.sample.restore(stored.sample);
            stretch.opening.restore(stored.opening);
            for (group, stored) in stretch.groups.iter_mut().zip(stored.groups) {
                group.scaler.restore(stored.scaler);
                group.weights = stored.weights.into();
            }
            stretch
        });
        self.latest = stretches.collect();
    }
}
