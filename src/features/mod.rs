//! From a table's cells to a learner's features, using past rows only. `pipeline` joins the stages.

pub(crate) mod assembly;
pub(crate) mod expansion;
mod glitches;
mod held_rows;
pub(crate) mod imputation;
mod indicators;
pub(crate) mod pipeline;
pub(crate) mod row_chunk;
pub(crate) mod scaling;
pub(crate) mod state_encoding;
