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

mod bench;
pub mod cli;
mod columns;
mod engine;
mod ensemble;
mod error;
mod features;
mod grid;
mod learners;
pub mod limits;
mod math;
mod packed;
mod pool;
pub mod report;
mod results;
mod run;
mod settings;
mod source;
pub mod spelling;
mod sweep;
mod tape;
mod task;

pub use bench::{Bench, BenchPlan, BreakEven, Measurement};
pub use columns::selection::{Lags, Selection};
pub use engine::backend_choice::cpu_device;
pub use engine::gpu::{Adapter, GpuOptions, adapters};
pub use engine::rollout::Propagation;
pub use engine::{Backend, Device, Spent};
pub use ensemble::trials::Trial;
pub use ensemble::{Dynamics, Ensemble, Forecast, History, Transitions};
pub use error::{Error, Result};
pub use features::expand::Expansion;
pub use features::rows::Rows;
pub use features::scale::Scale;
pub use grid::{Grid, Search, SettingsTable, Shard};
pub use learners::{FAMILIES, Family, family};
pub use math::loss::Loss;
pub use math::schedule::RobbinsMonro;
pub use pool::checkpoint::Snapshot;
pub use pool::{Placement, wgsl};
pub use results::edges::Edge;
pub use results::probabilities::Quality;
pub use results::summary::Summary;
pub use results::traces::{TracePoint, Traces};
pub use results::verdict::{Following, Honest, Verdict};
pub use results::{Baseline, Results};
pub use run::folder::RunFolder;
pub use run::job::Names;
pub use run::leaders::Leaders;
pub use run::predict::{Lines, Query};
pub use run::spec::{Modelling, Spec, Terms};
pub use run::survey::{Survey, Surveyed, survey};
pub use run::warden::{Options, Progress};
pub use run::{Resumption, Run, Timings, merge, resume, run};
pub use settings::{Axis, Layers, Setting, Settings, Value};
pub use source::Frame;
pub use source::Input;
pub use source::Pendulum;
pub use source::TextOptions;
pub use source::{Generated, Stream, StreamKind};
pub use sweep::{Model, Predictions, Sweep};
pub use task::Task;
