//! Thousands to millions of independent online learners over one data stream, on a GPU through
//! WGSL or on the CPU through SIMD.
//!
//! A [`Task`] says what a row looks like, a [`Grid`] lists the learners, and a [`Sweep`] runs
//! them. Every row is predicted, scored, and only then learned from.
//!
//! ```
//! use manyfit::{Backend, Grid, Rows, Stream, StreamKind, Sweep, Task};
//!
//! let stream = Stream::new(StreamKind::Drift);
//! let task = Task::regression(stream.features);
//! let grid = Grid::parse(&task, &["sgd", "rls"], &["lr=log:1e-4:0.1:100", "window=log:10:1e4:100"])?;
//! let mut sweep = Sweep::new(grid, Backend::Auto)?;
//! for block in stream.blocks(1000) {
//!     sweep.learn(Rows::new(&block.x, &block.y))?;
//! }
//! let results = sweep.finish()?;
//!
//! let best = results.best();
//! println!("{} has an mse of {:.3}", results.grid.describe(best), results.loss(best));
//! assert!(results.loss(best) < 0.35);
//! let next = sweep.predict(best, &[0.0; 8])?;
//! assert_eq!(next.values.len(), 1);
//! # Ok::<(), manyfit::Error>(())
//! ```
//!
//! An [`Ensemble`] does the same for dynamics models. To go over a file as the command does, give
//! a [`Spec`] to [`run`].

#![warn(missing_docs)]

mod analysis;
pub mod bench;
#[cfg(feature = "cli")]
pub mod cli;
mod columns;
mod dynamics;
mod engine;
mod ensemble;
mod error;
mod experience;
mod features;
mod format;
mod grid;
mod input_arrays;
mod learners;
pub mod limits;
mod math;
mod memory;
mod model;
pub mod option_spelling;
mod output;
mod run;
mod scoring;
mod settings;
mod source;
mod spec;
mod sweep;
mod table_shape;
mod tape;
mod task;
mod trainer;

pub use dynamics::{Dynamics, Transitions};
pub use engine::Backend;
pub use engine::rollout::Propagation;
pub use ensemble::Ensemble;
pub use error::{Error, Result};
pub use experience::Experience;
pub use features::scaling::Scale;
pub use format::Snapshot;
pub use grid::Grid;
pub use input_arrays::Rows;
pub use math::loss::Loss;
pub use model::Model;
pub use model::pretrained::Pretrained;
pub use run::progress_and_stopping::Options;
pub use run::{Run, run};
pub use scoring::results::Results;
pub use source::{Input, Pendulum, Stream, StreamKind};
pub use spec::Spec;
pub use sweep::Sweep;
pub use task::Task;
pub use trainer::{Fit, Sampling};

/// Reading inputs, and choosing their columns and terms.
pub mod data {
    pub use crate::columns::selection::{Lags, Selection};
    pub use crate::dynamics::History;
    pub use crate::features::expansion::Expansion;
    pub use crate::run::column_stats::{ColumnStats, InputStats, column_stats};
    pub use crate::source::{Frame, Generated, TextOptions};
    pub use crate::table_shape::TableShape;
}

/// The families of learners, their settings, and the ways to choose among those.
pub mod search {
    pub use crate::grid::{Search, SettingsTable, Shard, TERM_SETTINGS};
    pub use crate::learners::{FAMILIES, Family, family};
    pub use crate::settings::{Axis, Layers, Setting, Settings, Value};
}

/// Where learners run.
pub mod hardware {
    pub use crate::engine::backend_choice::cpu_device;
    pub use crate::engine::gpu::{Adapter, GpuOptions, adapters};
    pub use crate::engine::{Device, Spent};
    pub use crate::trainer::{Placement, wgsl};
}

/// The parts of a [`Spec`], and its options by name.
pub mod options {
    pub use crate::spec::{Argument, Modelling, Scope, SpecOption, Terms};
}

/// Run folders: saving, resuming, merging and predicting from them.
pub mod runs {
    pub use crate::run::folder::RunFolder;
    pub use crate::run::live_run::LiveRun;
    pub use crate::run::packing::PackedRun;
    pub use crate::run::predict::{Lines, Predicted, Query};
    pub use crate::run::prediction_file::PredictionFile;
    pub use crate::run::progress_and_stopping::Progress;
    pub use crate::run::{Resumption, count_learners, merge, resume};
}

/// What models predict, and what a run finds beside its [`Results`].
pub mod outcome {
    pub use crate::analysis::feature_effects::{Effect, Effects};
    pub use crate::analysis::grid_edges::Edge;
    pub use crate::analysis::latest_predictions::{LatestPredictions, PredictedTarget};
    pub use crate::analysis::loss_spikes::Spikes;
    pub use crate::analysis::outcome::{Leaders, Names, Timings};
    pub use crate::analysis::verdict::{Following, Honest, Verdict};
    pub use crate::analysis::weight_traces::{TracePoint, Traces};
    pub use crate::math::schedule::RobbinsMonro;
    pub use crate::model::Predictions;
    pub use crate::scoring::baselines::Baseline;
    pub use crate::scoring::mixture::MixtureResult;
    pub use crate::scoring::over_series::SeriesResult;
    pub use crate::scoring::probabilities::{Quality, RarestClass};
    pub use crate::scoring::rollout_scores::RolloutScores;
    pub use crate::trainer::Forecast;
}

/// Results as text for a terminal, and as CSV.
pub mod report {
    pub use crate::output::csv::{Cell, CsvWriter};
    pub use crate::output::findings::Finding;
    pub use crate::output::leaderboard::leaderboard;
    pub use crate::output::summary_csv::Summary;
    pub use crate::output::terminal::{grouped, render, rounded};
}
