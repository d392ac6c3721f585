//! Decides which of a table's columns a run uses, and reads ahead for what they hold.

pub(crate) mod levels;
pub(crate) mod matching;
pub(crate) mod names;
mod row_counters;
pub(crate) mod selection;
pub(crate) mod transitions;
