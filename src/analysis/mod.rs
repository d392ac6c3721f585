//! What to make of a run's results, as data.

pub(crate) mod grid_edges;
pub(crate) mod outcome;
pub(crate) mod verdict;
pub(crate) mod weight_traces;
