//! How an ensemble scores online: every head reports its prediction of every scored transition.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::accuracy::Accuracy;
use crate::engine::{Group, Sink};
use crate::features::state_encoding::StateEncoding;
use crate::grid::Grid;
use crate::learners::ensemble_head::HeadConfig;
use crate::pool::Scoring;
use crate::results::windows::Windows;
use crate::tape::{CLOSE, SCORE};

/// One group's reports on the transition that is open for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Ballot {
    /// The learners whose heads it holds.
    learners: Vec<usize>,
    /// For each of those and each reported number: the first head's, then the sum and the sum of
    /// squares of the differences from it.
    sums: Vec<[f64; 3]>,
    /// Transitions that it has closed.
    closed: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Votes {
    heads: usize,
    pub windows: Windows,
    ballots: Vec<Ballot>,
    /// The ensemble's coding as it stands, once it has one.
    #[serde(rename = "coding")]
    pub encoding: Option<StateEncoding>,
    /// For each output, the last row on which it was still taken for a constant.
    pub constant_until: Vec<u64>,
    /// Each row's number and targets, for scored rows that some group has yet to report.
    waiting: VecDeque<(u64, Vec<f64>)>,
    forgotten: u64,
    /// For each learner.
    pub accuracy: Vec<Accuracy>,
}

impl Scoring for Votes {
    const KIND: &str = "ensemble";

    fn new(grid: &Grid, head_config: HeadConfig, groups: &[Group]) -> Self {
        let ballots = groups.iter().map(|group| {
            let firsts = group.members.iter().step_by(head_config.heads);
            let learners: Vec<usize> =
                firsts.map(|&member| member as usize / head_config.heads).collect();
            Ballot {
                sums: vec![[0.0; 3]; learners.len() * group.kernel.reported()],
                learners,
                closed: 0,
            }
        });
        Self {
            heads: head_config.heads,
            windows: Windows::for_learners(grid.whole_learners()),
            ballots: ballots.collect(),
            encoding: None,
            constant_until: vec![u64::MAX; grid.task().targets],
            waiting: VecDeque::new(),
            forgotten: 0,
            accuracy: Vec::new(),
        }
    }

    fn mark(&mut self, y: &[f64], row: u64, scored: bool) -> u16 {
        if scored {
            self.waiting.push_back((row, y.to_vec()));
        }
        u16::from(scored) * (SCORE | CLOSE)
    }

    fn absorb(&mut self, group: usize, places: &[usize], shard: &Self, from: usize) {
        let learners = self.ballots.iter().map(|ballot| ballot.learners.len()).sum();
        self.accuracy.resize(learners, shard.accuracy[0].clone());
        for (place, &own) in places.iter().step_by(self.heads).zip(&shard.ballots[from].learners) {
            self.accuracy[self.ballots[group].learners[place / self.heads]] =
                shard.accuracy[own].clone();
        }
        self.ballots[group].closed = shard.ballots[from].closed;
        (self.encoding, self.constant_until) =
            (shard.encoding.clone(), shard.constant_until.clone());
        self.forgotten = shard.forgotten;
    }
}

impl Sink for Votes {
    fn add<S: Copy + Into<f64>>(
        &mut self,
        group: usize,
        number: usize,
        first: usize,
        values: &[S],
    ) {
        let (ballot, reported) = (&mut self.ballots[group], 2 * self.constant_until.len());
        let (mut slot, mut head) = (first / self.heads, first % self.heads);
        for &value in values {
            let Some(sums) = ballot.sums.get_mut(slot * reported + number) else { break };
            let offset = value.into() - sums[0];
            *sums = if head == 0 {
                [value.into(), 0.0, 0.0]
            } else {
                [sums[0], sums[1] + offset, sums[2] + offset * offset]
            };
            (slot, head) = if head + 1 == self.heads { (slot + 1, 0) } else { (slot, head + 1) };
        }
    }

    fn close_segment(&mut self, group: usize) {
        let (Some(encoding), ballot) = (&self.encoding, &mut self.ballots[group]) else { return };
        let (row, targets) = &self.waiting[(ballot.closed - self.forgotten) as usize];
        let (outputs, share) = (targets.len(), 1.0 / self.heads as f64);
        for (&learner, sums) in ballot.learners.iter().zip(ballot.sums.chunks(2 * outputs)) {
            let mean = |number: usize| sums[number][0] + sums[number][1] * share;
            self.accuracy[learner].take((0..outputs).map(|o| {
                let unit = encoding.output_standards[o].spread;
                // A row that first moves an output sets its unit, and must not set its prediction.
                let known = if *row > self.constant_until[o] { unit } else { 0.0 };
                let disagreement = (sums[o][2] * share - (sums[o][1] * share).powi(2)).max(0.0);
                let error = encoding.difference(o, mean(o) * known, targets[o] * unit);
                [error, disagreement * known * known, mean(outputs + o) * known * known]
            }));
        }
        ballot.closed += 1;
        // Groups close in turn, so the last is the likeliest to be behind.
        if self.ballots.iter().rev().all(|ballot| ballot.closed > self.forgotten) {
            self.waiting.pop_front();
            self.forgotten += 1;
        }
    }
}
