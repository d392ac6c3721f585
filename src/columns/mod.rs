//! Decides which of a table's columns a run uses, and reads ahead for what they hold.

pub(crate) mod classes_and_levels;
pub(crate) mod find_in_new_input;
pub(crate) mod name_lookup;
mod row_counters;
pub(crate) mod selection;
pub(crate) mod transitions;
