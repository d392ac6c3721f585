//! From a table's columns to a learner's features, using past rows only.

pub(crate) mod assemble;
pub(crate) mod expand;
pub(crate) mod impute;
pub(crate) mod rows;
pub(crate) mod scale;
pub(crate) mod state_encoding;
pub(crate) mod walker;
