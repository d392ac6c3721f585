//! The kinds of trainer.

use crate::dynamics::Dynamics;
use crate::learners::ensemble_head::HeadConfig;

/// What a trainer is for.
#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    Sweep,
    Ensemble(Dynamics),
    /// Scoring a few classifiers' probabilities. Such a trainer is never stored.
    Probabilities,
    /// Copies of a sweep's leaders, whose predictions are mixed.
    Predictions,
    /// Within a sweep over many series: the learners of one series, or those that all share.
    OneSeries,
    SharedBySeries,
}

impl Purpose {
    pub(super) fn head_config(&self) -> HeadConfig {
        match *self {
            Self::Ensemble(Dynamics { heads, bootstrap, .. }) => {
                HeadConfig { heads, bootstrap: bootstrap && heads > 1, emits: true }
            }
            _ => HeadConfig {
                emits: matches!(self, Self::Probabilities | Self::Predictions),
                ..HeadConfig::SINGLE
            },
        }
    }
}
