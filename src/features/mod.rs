//! From a table's cells to a learner's features, using past rows only. `pipeline` joins the stages.

pub(crate) mod assembly;
mod burn_in_rows;
pub(crate) mod drift;
pub(crate) mod expansion;
mod glitches;
pub(crate) mod growing_columns;
pub(crate) mod imputation;
pub(crate) mod meters;
pub(crate) mod pipeline;
pub(crate) mod row_chunk;
pub(crate) mod scaling;
pub(crate) mod series_scale;
pub(crate) mod state_encoding;
pub(crate) mod structure;
mod unscaled_indicators;
