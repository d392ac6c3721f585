//! How ensembles score. Online, every head reports its prediction of every scored transition.

use std::collections::VecDeque;

use super::rollout_scores::RolloutScores;
use super::step_errors::{OutputError, StepErrors};
use super::windows::Windows;
use crate::dynamics::Dynamics;
use crate::engine::sums_over_heads::{FIRST, NOISE, NUMBERS, OFFSETS, SQUARES};
use crate::engine::{Group, Sink};
use crate::features::state_encoding::StateEncoding;
use crate::format::{Persist, stored};
use crate::grid::Grid;
use crate::math::angle::wrap;
use crate::tape::{CLOSE, SCORE};

/// Every score that an ensemble can have.
pub const SCORE_NAMES: [&str; 8] = [
    "test_mse",
    "disagreement",
    "noise",
    "nll",
    "coverage_90",
    "reward_mse",
    "rollout_mse",
    "epochs_run",
];

/// Those that ensembles of these dynamics have, once rollouts have been tried.
pub fn score_names(dynamics: &Dynamics) -> Vec<&'static str> {
    let has = |name: &&str| match *name {
        "reward_mse" => dynamics.reward,
        "epochs_run" => dynamics.patience.is_some(),
        _ => true,
    };
    SCORE_NAMES.into_iter().filter(has).collect()
}

/// What one group has reported of the transition that is open for it.
#[derive(Clone, Debug)]
struct GroupReport {
    learners: Vec<usize>,
    /// For each learner and each output.
    sums: Vec<[f64; NUMBERS]>,
    /// The open transition's place in `EnsembleScores::waiting`.
    open: usize,
}

/// One output of a scored transition.
#[derive(Clone, Copy, Debug)]
struct Outcome {
    /// In the user's units, less the output's shift.
    target: f64,
    /// What a head's prediction is multiplied by to be compared with that.
    unit: f64,
}

#[derive(Clone, Debug)]
pub struct EnsembleScores {
    heads: usize,
    angles: Vec<bool>,
    pub windows: Windows,
    reports: Vec<GroupReport>,
    /// The scored transitions that some group has yet to report.
    waiting: VecDeque<Vec<Outcome>>,
    /// For each learner.
    pub errors: Vec<StepErrors>,
    /// Of predicting no change, and the mean reward.
    pub no_change: StepErrors,
    /// For each learner, once rollouts have been tried.
    pub rollouts: Vec<RolloutScores>,
}

impl EnsembleScores {
    pub fn new(grid: &Grid, heads: usize, groups: &[Group], encoding: &StateEncoding) -> Self {
        let reports = groups.iter().map(|group| {
            let first_heads = group.members.iter().step_by(heads);
            let learners: Vec<usize> = first_heads.map(|&member| member as usize / heads).collect();
            let sums = vec![[0.0; NUMBERS]; learners.len() * group.kernel.outputs];
            GroupReport { learners, sums, open: 0 }
        });
        let windows = Windows::for_learners(grid.whole_learners());
        let no_change = StepErrors::new(encoding.states(), encoding.outputs(), windows);
        let mut angles = encoding.angles.clone();
        angles.resize(encoding.outputs(), false);
        Self {
            heads,
            angles,
            windows,
            reports: reports.collect(),
            waiting: VecDeque::new(),
            errors: vec![no_change.clone(); grid.learners()],
            no_change,
            rollouts: Vec::new(),
        }
    }

    /// Takes in the standardised targets of a transition that the heads are about to report.
    pub fn mark(&mut self, y: &[f64], row: u64, encoding: &StateEncoding) -> u16 {
        let outcomes = y.iter().enumerate().map(|(output, y)| Outcome {
            target: y * encoding.spread_before(row + 1, output),
            // A row that first moves an output sets its spread, and must not set its prediction.
            unit: encoding.spread_before(row, output),
        });
        let outcomes: Vec<Outcome> = outcomes.collect();
        let shifts = &encoding.output_scale.shifts;
        let targets = outcomes.iter().zip(shifts);
        let targets = targets.map(|(outcome, shift)| (outcome.target + shift, outcome.unit));
        self.add_baseline(targets, encoding);
        self.waiting.push_back(outcomes);
        SCORE | CLOSE
    }

    /// Scores the baseline on a transition's change of state and its reward, each with the spread
    /// that was known beforehand. Its variance is the mean square that the normaliser has seen.
    pub fn add_baseline(
        &mut self,
        targets: impl Iterator<Item = (f64, f64)>,
        encoding: &StateEncoding,
    ) {
        self.no_change.add(targets.enumerate().map(|(output, (target, spread))| {
            let is_reward = output == encoding.states();
            let shift = encoding.output_scale.shifts[output];
            let guess = if is_reward { shift } else { 0.0 };
            let noise = spread * spread + (guess - shift).powi(2);
            OutputError { error: guess - target, disagreement: 0.0, noise }
        }));
    }
}

impl Sink for EnsembleScores {
    fn add<S: Copy + Into<f64> + Sync>(
        &mut self,
        group: usize,
        number: usize,
        first: usize,
        values: &[S],
    ) {
        let sums = &mut self.reports[group].sums;
        let outputs = self.angles.len();
        if self.heads > 1 {
            sums[first..].iter_mut().zip(values).for_each(|(to, &sum)| to[number] = sum.into());
        } else {
            // A single head reports its predictions, and then its noise.
            let field = if number < outputs { FIRST } else { NOISE };
            for (to, &value) in sums.chunks_mut(outputs).skip(first).zip(values) {
                to[number % outputs][field] = value.into();
            }
        }
    }

    fn close_segment(&mut self, group: usize) {
        let report = &mut self.reports[group];
        let outcomes = &self.waiting[report.open];
        let share = 1.0 / self.heads as f64;
        for (&learner, sums) in report.learners.iter().zip(report.sums.chunks(outcomes.len())) {
            self.errors[learner].add(outcomes.iter().enumerate().map(|(output, outcome)| {
                let sums = &sums[output];
                let offset = sums[OFFSETS] * share;
                let error = (sums[FIRST] + offset) * outcome.unit - outcome.target;
                let variance = (sums[SQUARES] * share - offset.powi(2)).max(0.0);
                OutputError {
                    error: if self.angles[output] { wrap(error) } else { error },
                    disagreement: variance * outcome.unit.powi(2),
                    noise: sums[NOISE] * share * outcome.unit.powi(2),
                }
            }));
        }
        report.open += 1;
        // Groups close in turn, so the last is the likeliest to be behind.
        if self.reports.iter().rev().all(|report| report.open > 0) {
            self.waiting.pop_front();
            self.reports.iter_mut().for_each(|report| report.open -= 1);
        }
    }
}

/// Nothing is waiting once the back end has done its work, so only the totals are stored.
impl Persist for EnsembleScores {
    type Stored = stored::EnsembleScores;

    fn store(&self) -> Self::Stored {
        let rollouts = self.rollouts.store();
        Self::Stored { errors: self.errors.store(), no_change: self.no_change.store(), rollouts }
    }

    fn restore(&mut self, stored: Self::Stored) {
        self.waiting.clear();
        self.reports.iter_mut().for_each(|report| report.open = 0);
        self.errors.restore(stored.errors);
        self.no_change.restore(stored.no_change);
        self.rollouts = vec![RolloutScores::default(); stored.rollouts.len()];
        self.rollouts.restore(stored.rollouts);
    }
}
