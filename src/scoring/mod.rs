//! Turns what the kernels report into scores and curves.

pub(crate) mod baselines;
pub(crate) mod ensemble_scores;
pub(crate) mod frozen_scores;
mod group_totals;
pub(crate) mod probabilities;
pub(crate) mod results;
pub(crate) mod rollout_scores;
pub(crate) mod step_errors;
pub(crate) mod sweep_scores;
pub(crate) mod windows;

use ensemble_scores::EnsembleScores;
use probabilities::ProbabilityScores;
use sweep_scores::SweepScores;

use crate::engine::Sink;
use crate::features::pipeline::Stages;

/// How a trainer's learners are scored.
pub(crate) enum Scorer {
    /// Each by itself, from sums that its kernel makes.
    Sweep(SweepScores),
    /// By the mean of each setting's heads.
    Ensemble(EnsembleScores),
    /// By their probabilities, in a second pass.
    Probabilities(ProbabilityScores),
}

impl Scorer {
    /// Takes in the targets of row number `row`, as `stages` left them. Returns its `SCORE` and `CLOSE`.
    #[inline]
    pub fn mark(&mut self, y: &[f64], row: u64, scored: bool, stages: &Stages) -> u16 {
        match (self, &stages.transition) {
            (Self::Sweep(scores), _) => scores.mark(y, row, scored),
            (Self::Ensemble(scores), Some(encoding)) if scored => scores.mark(y, row, encoding),
            (Self::Probabilities(scores), _) if scored => scores.mark(y[0]),
            _ => 0,
        }
    }
}

impl Sink for Scorer {
    fn add<S: Copy + Into<f64> + Sync>(
        &mut self,
        group: usize,
        number: usize,
        first: usize,
        values: &[S],
    ) {
        match self {
            Self::Sweep(scores) => scores.totals[group].add(number, first, values),
            Self::Ensemble(scores) => scores.add(group, number, first, values),
            Self::Probabilities(scores) => scores.add(group, number, first, values),
        }
    }

    fn close_segment(&mut self, group: usize) {
        match self {
            Self::Sweep(scores) => scores.totals[group].close_segment(),
            Self::Ensemble(scores) => scores.close_segment(group),
            Self::Probabilities(scores) => scores.close_segment(group),
        }
    }
}
