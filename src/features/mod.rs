//! From a table's cells to a learner's features, using past rows only. `pipeline` joins the stages.

pub(crate) mod assembly;
pub(crate) mod expansion;
pub(crate) mod imputation;
pub(crate) mod pipeline;
pub(crate) mod row_chunk;
pub(crate) mod scaling;
pub(crate) mod state_encoding;
