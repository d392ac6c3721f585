//! What to make of a run's results, as data.

pub(crate) mod feature_effects;
pub(crate) mod giveaways;
pub(crate) mod grid_edges;
pub(crate) mod latest_predictions;
pub(crate) mod loss_spikes;
pub(crate) mod outcome;
pub(crate) mod paired_tests;
pub(crate) mod row_sample;
pub(crate) mod verdict;
pub(crate) mod weight_traces;
