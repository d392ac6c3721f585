//! How ensembles score. Online, every head reports its prediction of every scored transition.

use std::collections::VecDeque;
use std::sync::Arc;

use super::noise_calibration::adapt;
use super::rollout_scores::RolloutScores;
use super::step_errors::{OutputError, StepErrors};
use super::windows::Windows;
use crate::dynamics::Dynamics;
use crate::engine::sums_over_heads::{FIRST, NOISE, NUMBERS, OFFSETS, SQUARES};
use crate::engine::{Group, Sink};
use crate::features::row_chunk::Row;
use crate::features::scaling::Standardizer;
use crate::features::state_encoding::StateEncoding;
use crate::format::{Persist, stored};
use crate::grid::Grid;
use crate::math::angle::wrap;
use crate::tape::{CLOSE, SCORE};

/// The score that ranks ensembles unless another is named. No dimension counts for more in it
/// because of its units, and a few large errors do not decide it.
pub const SCALED_MAE: &str = "scaled_mae";

/// Every score that an ensemble can have.
pub const SCORE_NAMES: [&str; 9] = [
    "test_mse",
    "disagreement",
    "noise",
    "nll",
    "coverage_90",
    SCALED_MAE,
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
    /// The root mean square of its change, over all transitions up to this one.
    scale: f64,
}

/// A scored transition that some group has yet to report.
#[derive(Clone, Debug)]
struct Waiting {
    outcomes: Vec<Outcome>,
    /// As `EnsembleScores::output_scales` were when it came.
    output_scales: Arc<[Standardizer]>,
}

#[derive(Clone, Debug)]
pub struct EnsembleScores {
    heads: usize,
    angles: Vec<bool>,
    pub windows: Windows,
    reports: Vec<GroupReport>,
    waiting: VecDeque<Waiting>,
    /// For each group, the scale that its feed puts on the encoded targets.
    pub output_scales: Arc<[Standardizer]>,
    /// For each learner and each output, what calibrates the noise that its heads predict.
    pub noise_factors: Vec<Vec<f64>>,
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
            output_scales: vec![Standardizer::identity(encoding.outputs()); groups.len()].into(),
            noise_factors: vec![encoding.noise_factors.clone(); grid.learners()],
            errors: vec![no_change.clone(); grid.learners()],
            no_change,
            rollouts: Vec::new(),
        }
    }

    /// Takes in the standardised targets of a transition that the heads are about to report.
    pub fn mark(&mut self, y: &[f64], row: u64, encoding: &StateEncoding) -> u16 {
        let shifts = &encoding.output_scale.shifts;
        let unscored = row.saturating_sub(self.no_change.curve.rows) as f64;
        let outcomes = y.iter().zip(shifts).enumerate().map(|(output, (y, shift))| {
            let target = y * encoding.spread_before(row + 1, output);
            // A row that first moves an output sets its spread, and must not set its prediction.
            let unit = encoding.spread_before(row, output);
            let earlier = unscored * (unit * unit + shift * shift) + self.no_change.squares[output];
            let scale = ((earlier + (target + shift).powi(2))
                / (unscored + self.no_change.curve.rows as f64 + 1.0))
                .sqrt();
            Outcome { target, unit, scale }
        });
        let outcomes: Vec<Outcome> = outcomes.collect();
        self.add_baseline(outcomes.iter().copied(), encoding);
        self.waiting.push_back(Waiting { outcomes, output_scales: self.output_scales.clone() });
        SCORE | CLOSE
    }

    /// Scores the baseline on a transition that is held out.
    pub fn add_held_out_baseline(&mut self, transition: Row, encoding: &StateEncoding) {
        let outcomes =
            encoding.raw_targets(transition).enumerate().map(|(output, change)| Outcome {
                target: change - encoding.output_scale.shifts[output],
                unit: encoding.output_scale.spreads[output],
                scale: encoding.usual_change(output),
            });
        self.add_baseline(outcomes, encoding);
    }

    /// The baseline's variance is the mean square that the normaliser has seen.
    fn add_baseline(&mut self, outcomes: impl Iterator<Item = Outcome>, encoding: &StateEncoding) {
        self.no_change.add(outcomes.enumerate().map(
            |(output, Outcome { target, unit, scale })| {
                let is_reward = output == encoding.states();
                let offset = if is_reward { 0.0 } else { encoding.output_scale.shifts[output] };
                let noise = unit * unit + offset * offset;
                OutputError { error: -offset - target, disagreement: 0.0, noise, scale }
            },
        ));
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
        let Waiting { outcomes, output_scales } = &self.waiting[report.open];
        let Standardizer { shifts, spreads, .. } = &output_scales[group];
        let share = 1.0 / self.heads as f64;
        for (&learner, sums) in report.learners.iter().zip(report.sums.chunks(outcomes.len())) {
            let factors = &mut self.noise_factors[learner];
            self.errors[learner].add(outcomes.iter().enumerate().map(|(output, outcome)| {
                let sums = &sums[output];
                let offset = sums[OFFSETS] * share;
                let mean = (sums[FIRST] + offset) * spreads[output] + shifts[output];
                let error = mean * outcome.unit - outcome.target;
                let squared_unit = (spreads[output] * outcome.unit).powi(2);
                let variance = (sums[SQUARES] * share - offset.powi(2)).max(0.0);
                let found = OutputError {
                    error: if self.angles[output] { wrap(error) } else { error },
                    disagreement: variance * squared_unit,
                    noise: sums[NOISE] * share * squared_unit * factors[output],
                    scale: outcome.scale,
                };
                adapt(&mut factors[output], &found);
                found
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
        Self::Stored {
            errors: self.errors.store(),
            no_change: self.no_change.store(),
            rollouts: self.rollouts.store(),
            noise_factors: self.noise_factors.clone(),
        }
    }

    fn restore(&mut self, stored: Self::Stored) {
        self.waiting.clear();
        self.reports.iter_mut().for_each(|report| report.open = 0);
        self.noise_factors
            .iter_mut()
            .zip(stored.noise_factors)
            .for_each(|(own, stored)| *own = stored);
        self.errors.restore(stored.errors);
        self.no_change.restore(stored.no_change);
        self.rollouts = vec![RolloutScores::default(); stored.rollouts.len()];
        self.rollouts.restore(stored.rollouts);
    }
}
