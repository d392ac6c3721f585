//! Everything that is known of a run once it has ended or stopped, which all output is made from.

use serde::{Deserialize, Serialize};

use super::feature_effects::Effects;
use super::latest_predictions::LatestPredictions;
use super::verdict::Verdict;
use super::weight_traces::Traces;
use crate::engine::Device;
use crate::scoring::ensemble_scores::EnsembleScores;
use crate::scoring::probabilities::Quality;
use crate::scoring::results::Results;
use crate::scoring::test_scores::Tests;
use crate::spec::{Rerun, Spec};

/// The public fields of a `Run`, and what else its output needs.
pub(crate) struct Outcome<'a> {
    pub spec: &'a Spec,
    pub rerun: Rerun,
    pub names: &'a Names,
    /// Features that settle the target in the first rows.
    pub giveaways: &'a [String],
    pub notes: &'a [String],
    pub device: &'a Device,
    pub results: &'a Results,
    pub verdict: &'a Verdict,
    pub leaders: &'a Leaders,
    pub traces: &'a Traces,
    pub timings: &'a Timings,
    pub finished: bool,
    pub ensembles: Option<&'a EnsembleScores>,
    pub tests: Option<&'a Tests>,
}

/// The names behind a run's numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Names {
    /// In the order of the weights, with the expansion's terms and without the intercept.
    pub features: Vec<String>,
    /// The target columns; for an ensemble, the state and any reward.
    pub targets: Vec<String>,
    /// In sorted order; empty unless the target is a class.
    pub classes: Vec<String>,
}

/// What a second pass found. Empty if there was none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Leaders {
    /// Up to four of: the winner, the learner to freeze, the choice of the earlier rows, the best
    /// with a posterior, and the runner-up.
    pub learners: Vec<usize>,
    /// Each leader's probabilities, if they classify.
    pub quality: Vec<Quality>,
    /// The leaders' weights over time. Its learners are places in `learners`.
    pub traces: Traces,
    /// With two features and two classes: the first rows' features and class.
    pub sample: Vec<[f64; 3]>,
    /// The winner's, for the last rows.
    #[serde(default)]
    pub predictions: LatestPredictions,
    /// Of the learner to freeze, and then of the winner if that is another.
    #[serde(default)]
    pub effects: Vec<Effects>,
}

/// Wall-clock seconds of the process that finished the run.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timings {
    /// Looking at the input, opening the back end and compiling.
    pub setup: f64,
    /// Streaming the rows through the learners.
    pub learning: f64,
    /// Saving, ending the stream, and reading the results back.
    pub gathering: f64,
}
