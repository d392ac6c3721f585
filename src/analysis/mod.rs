//! What to make of a run's results, as data.

pub(crate) mod giveaways;
pub(crate) mod grid_edges;
pub(crate) mod loss_spikes;
pub(crate) mod outcome;
pub(crate) mod paired_tests;
pub(crate) mod verdict;
pub(crate) mod weight_traces;
