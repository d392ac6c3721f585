//! How a sweep scores: the back end sums each learner's scores over segments of rows.

use super::baselines::Baselines;
use super::group_totals::GroupTotals;
use super::over_series::{RELATIVE, WINDOWS};
use super::sorted_by_class::ClassOrder;
use super::windows::{Curve, Windows};
use crate::engine::{Group, Sink};
use crate::features::row_chunk::{Row, Stamp};
use crate::format::{Persist, stored};
use crate::grid::Grid;
use crate::table_shape::FREE_RUN;
use crate::tape::{CLOSE, SCORE};
use crate::task::Task;

/// The loss's scores, and then any that a kernel does not sum.
pub fn score_names(task: &Task) -> Vec<&'static str> {
    let mut names = task.loss.scores().to_vec();
    if task.table.has_series {
        names.push(RELATIVE);
    } else if !task.table.target_lags.is_empty() {
        names.push(FREE_RUN);
    }
    names
}

pub fn windows(grid: &Grid) -> Windows {
    match grid.task().table.has_series {
        true => Windows::new(8, WINDOWS),
        false => Windows::for_learners(grid.whole_learners()),
    }
}

#[derive(Clone, Debug)]
pub struct SweepScores {
    pub windows: Windows,
    /// For each group. A row's scores count by its weight, so the curves are to be divided by
    /// the means of `weights`.
    pub totals: Vec<GroupTotals>,
    ranked_by: usize,
    /// Likewise for the ranking score alone. Empty if that is the first, or was not stored.
    pub ranking_totals: Vec<GroupTotals>,
    pub baselines: Baselines,
    /// If the target is a class.
    pub class_order: Option<ClassOrder>,
    pub scored: u64,
    /// Of the scored rows.
    pub weights: Curve,
    /// The rows that arrived in each window, scored or not; the burn-in counts towards the first.
    pub arrivals: Curve,
    /// The rows that had arrived by the last scored one.
    arrived: u64,
}

impl SweepScores {
    pub fn new(grid: &Grid, groups: &[Group]) -> Self {
        let windows = windows(grid);
        let totals =
            |group: &Group| GroupTotals::new(windows, group.kernel.scores(), group.members.len());
        let ranked_by = grid.ranking_score();
        let ranked = groups.iter().filter(|_| ranked_by > 0);
        Self {
            windows,
            totals: groups.iter().map(totals).collect(),
            ranked_by,
            ranking_totals: ranked
                .map(|group| GroupTotals::new(windows, 1, group.members.len()))
                .collect(),
            baselines: Baselines::new(grid, windows),
            class_order: grid.task().loss.classifies().then(ClassOrder::default),
            scored: 0,
            weights: Curve::new(windows),
            arrivals: Curve::new(windows),
            arrived: 0,
        }
    }

    #[inline]
    pub fn mark(&mut self, row: Row, number: u64, stamp: Option<&Stamp>, scored: bool) -> u16 {
        self.baselines.take(row, stamp.map_or(number, |stamp| stamp.step), scored);
        if let Some(order) = &mut self.class_order {
            order.add(row.y[0] as usize);
        }
        if !scored {
            return 0;
        }
        self.weights.add(row.weight);
        self.arrivals.add((number + 1 - self.arrived) as f64);
        self.arrived = number + 1;
        self.scored += 1;
        if self.scored == self.windows.segment_end(self.scored - 1) { SCORE | CLOSE } else { SCORE }
    }

    /// Takes over what a shard knows of its group `from`, whose members are at `places` in `group`.
    pub fn absorb(&mut self, group: usize, places: &[usize], shard: &Self, from: usize) {
        self.totals[group].absorb(places, &shard.totals[from]);
        match (self.ranking_totals.get_mut(group), shard.ranking_totals.get(from)) {
            (Some(totals), Some(more)) => totals.absorb(places, more),
            _ => self.ranking_totals.clear(),
        }
        self.baselines = shard.baselines.clone();
        self.class_order = shard.class_order.clone();
        self.weights = shard.weights.clone();
        self.arrivals = shard.arrivals.clone();
        self.scored = shard.scored;
        self.arrived = shard.arrived;
    }
}

impl Sink for SweepScores {
    fn add<S: Copy + Into<f64> + Sync>(
        &mut self,
        group: usize,
        score: usize,
        first: usize,
        sums: &[S],
    ) {
        self.totals[group].add(score, first, sums);
        if let Some(totals) = self.ranking_totals.get_mut(group).filter(|_| score == self.ranked_by)
        {
            totals.add(0, first, sums);
        }
    }

    fn close_segment(&mut self, group: usize) {
        self.totals[group].close_segment();
        if let Some(totals) = self.ranking_totals.get_mut(group) {
            totals.close_segment();
        }
    }
}

impl Persist for SweepScores {
    type Stored = stored::SweepScores;

    fn store(&self) -> Self::Stored {
        Self::Stored {
            scored: self.scored,
            arrived: self.arrived,
            totals: self.totals.store(),
            ranking_totals: self.ranking_totals.store(),
            baselines: self.baselines.store(),
            class_order: self.class_order.store(),
            weights: Some(self.weights.store()),
            arrivals: self.arrivals.store(),
        }
    }

    fn restore(&mut self, stored: Self::Stored) {
        self.scored = stored.scored;
        self.arrived = stored.arrived;
        self.totals.restore(stored.totals);
        self.ranking_totals.truncate(stored.ranking_totals.len());
        self.ranking_totals.restore(stored.ranking_totals);
        self.baselines.restore(stored.baselines);
        self.class_order.take_if(|_| stored.class_order.is_none());
        self.class_order.restore(stored.class_order);
        self.arrivals.restore(stored.arrivals);
        match stored.weights {
            Some(weights) => self.weights.restore(weights),
            // Formats 1 and 2 scored every row alike.
            None => self.weights = self.arrivals.of_ones(),
        }
    }
}
