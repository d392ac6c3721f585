//! How a sweep scores: the back end sums each learner's scores over segments of rows.

use super::baselines::Baselines;
use super::group_totals::GroupTotals;
use super::windows::{Curve, Windows};
use crate::engine::Group;
use crate::format::persist;
use crate::grid::Grid;
use crate::tape::{CLOSE, SCORE};

#[derive(Clone, Debug)]
pub struct SweepScores {
    pub windows: Windows,
    pub totals: Vec<GroupTotals>,
    pub baselines: Baselines,
    pub scored: u64,
    /// The rows that arrived in each window, scored or not; the burn-in counts towards the first.
    pub arrivals: Curve,
    /// The rows that had arrived by the last scored one.
    arrived: u64,
}
persist!(SweepScores => SweepScores { scored, arrived; totals, baselines, arrivals });

impl SweepScores {
    pub fn new(grid: &Grid, groups: &[Group]) -> Self {
        let windows = Windows::for_learners(grid.whole_learners());
        let totals =
            |group: &Group| GroupTotals::new(windows, group.kernel.scores(), group.members.len());
        Self {
            windows,
            totals: groups.iter().map(totals).collect(),
            baselines: Baselines::new(grid.task(), windows),
            scored: 0,
            arrivals: Curve::new(windows),
            arrived: 0,
        }
    }

    #[inline]
    pub fn mark(&mut self, y: &[f64], row: u64, scored: bool) -> u16 {
        self.baselines.take(y, scored);
        if !scored {
            return 0;
        }
        self.arrivals.add((row + 1 - self.arrived) as f64);
        self.arrived = row + 1;
        self.scored += 1;
        if self.scored == self.windows.segment_end(self.scored - 1) { SCORE | CLOSE } else { SCORE }
    }

    /// Takes over what a shard knows of its group `from`, whose members are at `places` in `group`.
    pub fn absorb(&mut self, group: usize, places: &[usize], shard: &Self, from: usize) {
        self.totals[group].absorb(places, &shard.totals[from]);
        self.baselines = shard.baselines.clone();
        self.arrivals = shard.arrivals.clone();
        self.scored = shard.scored;
        self.arrived = shard.arrived;
    }
}
