//! Turns what the kernels report into scores and curves.

pub(crate) mod baselines;
pub(crate) mod ensemble_scores;
mod expert_weights;
pub(crate) mod frozen_weights;
mod group_totals;
pub(crate) mod learner_to_freeze;
pub(crate) mod mixture;
pub(crate) mod noise_calibration;
pub(crate) mod over_series;
mod predictor_scores;
pub(crate) mod probabilities;
mod ranking;
pub(crate) mod reported_predictions;
pub(crate) mod results;
pub(crate) mod rollout_scores;
mod running_quantile;
pub(crate) mod shared_scores;
pub(crate) mod sorted_by_class;
pub(crate) mod step_errors;
pub(crate) mod sweep_scores;
pub(crate) mod test_scores;
mod window_updates;
pub(crate) mod windows;

use ensemble_scores::EnsembleScores;
use probabilities::ProbabilityScores;
use reported_predictions::ReportedPredictions;
use shared_scores::SharedScores;
use sweep_scores::SweepScores;

use crate::engine::Sink;
use crate::features::row_chunk::{Row, Stamp};
use crate::features::state_encoding::StateEncoding;

/// How a trainer's learners are scored.
pub(crate) enum Scorer {
    /// Each by itself, from sums that its kernel makes.
    Sweep(SweepScores),
    /// By the mean of each setting's heads.
    Ensemble(EnsembleScores),
    /// By their probabilities, in a second pass.
    Probabilities(ProbabilityScores),
    /// Series by series, where several share them.
    Shared(SharedScores),
    /// Not at all, since they are copies whose predictions are mixed.
    Predictions(ReportedPredictions),
}

impl Scorer {
    /// Takes in a labelled row, as the pipeline left it. Returns its `SCORE` and `CLOSE`.
    #[inline]
    pub fn mark(
        &mut self,
        row: Row,
        number: u64,
        stamp: Option<&Stamp>,
        scored: bool,
        transition: Option<&StateEncoding>,
    ) -> u16 {
        match (self, transition) {
            (Self::Sweep(scores), _) => scores.mark(row, number, stamp, scored),
            (Self::Ensemble(scores), Some(encoding)) if scored => {
                scores.mark(row.y, number, encoding)
            }
            (Self::Probabilities(scores), _) if scored => scores.mark(row),
            (Self::Shared(scores), _) => stamp.map_or(0, |stamp| scores.mark(row, number, stamp)),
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
            Self::Shared(scores) => scores.add(group, number, first, values),
            Self::Predictions(reported) => reported.add(group, number, first, values),
        }
    }

    fn close_segment(&mut self, group: usize) {
        match self {
            Self::Sweep(scores) => scores.close_segment(group),
            Self::Ensemble(scores) => scores.close_segment(group),
            Self::Probabilities(scores) => scores.close_segment(group),
            Self::Shared(scores) => scores.close_segment(group),
            Self::Predictions(reported) => reported.close_segment(group),
        }
    }
}
