//! Turns what the kernels report into scores and curves.

pub(crate) mod baselines;
pub(crate) mod ensemble_scores;
pub(crate) mod frozen_weights;
mod group_totals;
pub(crate) mod learner_to_freeze;
pub(crate) mod probabilities;
mod ranking;
pub(crate) mod results;
pub(crate) mod rollout_scores;
mod running_quantile;
pub(crate) mod sorted_by_class;
pub(crate) mod step_errors;
pub(crate) mod sweep_scores;
pub(crate) mod windows;

use ensemble_scores::EnsembleScores;
use probabilities::ProbabilityScores;
use sweep_scores::SweepScores;

use crate::engine::Sink;
use crate::features::pipeline::Stages;
use crate::features::row_chunk::Row;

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
    /// Takes in a labelled row, as `stages` left it. Returns its `SCORE` and `CLOSE`.
    #[inline]
    pub fn mark(&mut self, row: Row, number: u64, scored: bool, stages: &Stages) -> u16 {
        match (self, &stages.transition) {
            (Self::Sweep(scores), _) => scores.mark(row, number, scored),
            (Self::Ensemble(scores), Some(encoding)) if scored => {
                scores.mark(row.y, number, encoding)
            }
            (Self::Probabilities(scores), _) if scored => scores.mark(row),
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
            Self::Sweep(scores) => scores.add(group, number, first, values),
            Self::Ensemble(scores) => scores.add(group, number, first, values),
            Self::Probabilities(scores) => scores.add(group, number, first, values),
        }
    }

    fn close_segment(&mut self, group: usize) {
        match self {
            Self::Sweep(scores) => scores.close_segment(group),
            Self::Ensemble(scores) => scores.close_segment(group),
            Self::Probabilities(scores) => scores.close_segment(group),
        }
    }
}
