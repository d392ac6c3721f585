//! A run's outcome for people and programs: text for a terminal, CSV, arrays, JSON, and a page.

pub(crate) mod coefficient_table;
pub(crate) mod csv;
pub(crate) mod ensemble_csv;
mod ensemble_findings;
pub(crate) mod findings;
pub(crate) mod leaderboard;
pub(crate) mod npy;
#[cfg(feature = "report")]
pub(crate) mod page;
pub(crate) mod prediction_table;
pub(crate) mod run_json;
pub(crate) mod series_csv;
mod suggested_commands;
pub(crate) mod summary_csv;
pub(crate) mod terminal;
