//! From a table's columns to a learner's features, using past rows only.

pub(crate) mod assemble;
pub(crate) mod coding;
pub(crate) mod expand;
pub(crate) mod impute;
pub(crate) mod levels;
pub(crate) mod scale;
pub(crate) mod select;
pub(crate) mod walker;
