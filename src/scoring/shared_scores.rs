//! Scores series by series for learners that several series share. Each row is a segment of its own,
//! so that its scores can go to its series.

use std::collections::VecDeque;

use super::sweep_scores::SweepScores;
use crate::engine::{Group, Sink};
use crate::features::row_chunk::{Row, Stamp};
use crate::format::{Persist, stored};
use crate::grid::Grid;
use crate::tape::{CLOSE, SCORE};

#[derive(Clone, Debug)]
pub struct SharedScores {
    /// Of no rows.
    pub blank: SweepScores,
    /// By the number of the series.
    pub series: Vec<SweepScores>,
    /// For each group: the series of each row that it has yet to report, and whether that row ends
    /// one of the series' own segments.
    unreported: Vec<VecDeque<(usize, bool)>>,
}

impl SharedScores {
    pub fn new(grid: &Grid, groups: &[Group]) -> Self {
        Self {
            blank: SweepScores::new(grid, groups),
            series: Vec::new(),
            unreported: vec![VecDeque::new(); groups.len()],
        }
    }

    pub fn mark(&mut self, row: Row, number: u64, stamp: &Stamp) -> u16 {
        let series = stamp.series as usize;
        if series >= self.series.len() {
            self.series.resize(series + 1, self.blank.clone());
        }
        let actions = self.series[series].mark(row, number, Some(stamp), !stamp.in_burn_in);
        if actions == 0 {
            return 0;
        }
        self.unreported.iter_mut().for_each(|rows| rows.push_back((series, actions & CLOSE != 0)));
        SCORE | CLOSE
    }
}

impl Sink for SharedScores {
    fn add<S: Copy + Into<f64> + Sync>(
        &mut self,
        group: usize,
        score: usize,
        first: usize,
        sums: &[S],
    ) {
        if let Some(&(series, _)) = self.unreported[group].front() {
            self.series[series].add(group, score, first, sums);
        }
    }

    fn close_segment(&mut self, group: usize) {
        if let Some((series, true)) = self.unreported[group].pop_front() {
            self.series[series].close_segment(group);
        }
    }
}

impl Persist for SharedScores {
    type Stored = Vec<stored::SweepScores>;

    fn store(&self) -> Self::Stored {
        self.series.store()
    }

    fn restore(&mut self, stored: Self::Stored) {
        self.series = vec![self.blank.clone(); stored.len()];
        self.series.restore(stored);
    }
}
