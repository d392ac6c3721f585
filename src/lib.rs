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
//! To sweep a file as the command does, give a [`Spec`] to [`run`], and the [`Run`] to a
//! [`RunFolder`].

#![warn(missing_docs)]

mod engine;
mod error;
mod features;
mod feed;
mod grid;
mod learners;
pub mod limits;
mod math;
pub mod report;
mod results;
mod rows;
mod run;
mod setting;
mod source;
mod sweep;
mod task;

pub use engine::choice::cpu_device;
pub use engine::gpu::{Adapter, GpuOptions, adapters};
pub use engine::{Backend, Device};
pub use error::{Error, Result};
pub use features::scale::Scale;
pub use features::select::{Lags, Selection};
pub use grid::{Axis, Grid, Search, SettingsTable};
pub use learners::{FAMILIES, Family, family};
pub use math::loss::Loss;
pub use math::schedule::RobbinsMonro;
pub use results::folder::{Names, RunFolder};
pub use results::traces::Traces;
pub use results::{Baseline, Results};
pub use rows::Rows;
pub use run::{Progress, Run, Spec, Timings, run};
pub use setting::{Setting, Settings, Value};
pub use source::Input;
pub use source::dialect::TextOptions;
pub use source::synthetic::{Generated, Stream, StreamKind};
pub use sweep::{Model, Placement, Predictions, Snapshot, Sweep, wgsl};
pub use task::Task;
