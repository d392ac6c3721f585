//! From a table's columns to a learner's features, using past rows only.

pub(crate) mod assemble;
pub(crate) mod classes;
pub(crate) mod scale;
pub(crate) mod select;
