//! How a sweep scores: the back end sums each learner's scores over segments of rows.

use serde::{Deserialize, Serialize};

use crate::engine::{Group, Sink};
use crate::grid::Grid;
use crate::learners::ensemble_head::HeadConfig;
use crate::pool::Scoring;
use crate::results::baselines::Baselines;
use crate::results::tally::Tally;
use crate::results::windows::{Curve, Windows};
use crate::tape::{CLOSE, SCORE};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scores {
    pub windows: Windows,
    /// For each group.
    pub tallies: Vec<Tally>,
    pub baselines: Baselines,
    pub scored: u64,
    /// The rows that arrived in each window, scored or not; the burn-in counts towards the first.
    pub arrivals: Curve,
    arrived: u64,
}

impl Scoring for Scores {
    const KIND: &str = "sweep";

    fn new(grid: &Grid, _: HeadConfig, groups: &[Group]) -> Self {
        let windows = Windows::for_learners(grid.whole_learners());
        let tally = |group: &Group| Tally::new(windows, group.kernel.scores(), group.members.len());
        Self {
            windows,
            tallies: groups.iter().map(tally).collect(),
            baselines: Baselines::new(grid.task(), windows),
            scored: 0,
            arrivals: Curve::new(windows),
            arrived: 0,
        }
    }

    fn mark(&mut self, y: &[f64], row: u64, scored: bool) -> u16 {
        self.baselines.take(y, scored);
        if !scored {
            return 0;
        }
        self.arrivals.add((row + 1 - std::mem::replace(&mut self.arrived, row + 1)) as f64);
        self.scored += 1;
        if self.scored == self.windows.segment_end(self.scored - 1) { SCORE | CLOSE } else { SCORE }
    }

    fn absorb(&mut self, group: usize, places: &[usize], shard: &Self, from: usize) {
        self.tallies[group].absorb(places, &shard.tallies[from]);
        (self.baselines, self.arrivals) = (shard.baselines.clone(), shard.arrivals.clone());
        (self.scored, self.arrived) = (shard.scored, shard.arrived);
    }
}

impl Sink for Scores {
    fn add<S: Copy + Into<f64>>(&mut self, group: usize, score: usize, first: usize, sums: &[S]) {
        self.tallies[group].add(score, first, sums);
    }

    fn close_segment(&mut self, group: usize) {
        self.tallies[group].close_segment();
    }
}
