//! What to make of a run's results, as data.

pub(crate) mod edges;
pub(crate) mod outcome;
pub(crate) mod traces;
pub(crate) mod verdict;
