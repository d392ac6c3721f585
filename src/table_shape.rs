//! What a sweep knows of its rows because they come from a table: which features are lags, which
//! sets of them it may choose among, and how its rows follow each other.

use serde::{Deserialize, Serialize};

/// The setting that says which series learn together.
pub const SHARING: &str = "sharing";
/// The setting that chooses among the sets of features that a sweep proposes by itself.
pub const FEATURE_SET: &str = "feature_set";
/// The error of a simulation, in which the target's lags are the learner's own predictions.
pub const FREE_RUN: &str = "free_run_mse";

/// A run works it out from its input. Rows that come as arrays have the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableShape {
    pub(crate) feature_axes: Vec<FeatureAxis>,
    /// Where there are such axes, the features that every learner has.
    pub(crate) fixed_features: Vec<usize>,
    /// For the terms that settings ask for: the features that products are of, and a length scale.
    pub(crate) poly_of: Vec<usize>,
    pub(crate) length_scale: Option<f64>,
    /// Empty unless the target is a number.
    pub(crate) target_lags: Vec<TargetLag>,
    pub(crate) lateness: Lateness,
    pub(crate) horizon: Option<usize>,
    /// The steps in the shortest season.
    pub(crate) season: Option<usize>,
    pub(crate) has_series: bool,
    /// Whether a later series goes back to an earlier time, so that pooling would see the future.
    pub(crate) is_stacked: bool,
}

/// A setting whose values are sets of features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeatureAxis {
    pub name: String,
    pub sets: Vec<FeatureSet>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeatureSet {
    pub word: String,
    pub features: Vec<usize>,
    pub longest_lag: usize,
    /// Whether a target and its other lags are learned as changes from its latest lag.
    pub as_changes: bool,
}

/// A feature that is a target's own past.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetLag {
    pub feature: usize,
    pub target: usize,
    pub lag: usize,
}

/// What a delay counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lateness {
    #[default]
    Rows,
    /// Steps of the row's own series.
    OwnSteps,
    /// Steps of one clock for all series. No target is known within its own step.
    SharedSteps,
}

/// Which series learn together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sharing {
    /// One model, with each series on its own scale.
    Pooled,
    /// A model for each series.
    Each,
    /// One model on one scale, as for repeats of an experiment.
    Joined,
}

impl Sharing {
    pub const ALL: [Self; 3] = [Self::Pooled, Self::Each, Self::Joined];
    pub const WORDS: &[&str] = &["pooled", "each", "joined"];
}

impl Lateness {
    /// How many steps after its own a target with this `delay` is known; 0 if from the next row on.
    pub(crate) fn wait(self, delay: u64) -> u64 {
        if delay == 0 && self != Self::SharedSteps { 0 } else { delay.saturating_add(1) }
    }
}
