//! A whole run: the one place where source, features, engine and results are joined.

mod prepare;
mod spec;

use std::sync::mpsc::sync_channel;
use std::time::Instant;

use prepare::{Prepared, prepare};
use serde::Serialize;
pub use spec::Spec;

use crate::engine::Device;
use crate::engine::gpu::GpuOptions;
use crate::error::{Result, fail};
use crate::feed::plan::Plan;
use crate::grid::Grid;
use crate::limits;
use crate::results::Results;
use crate::results::folder::Names;
use crate::results::traces::Traces;
use crate::rows::Rows;
use crate::sweep::{Placement, Sweep};

/// Blocks that the reader may get ahead of the engine.
const READ_AHEAD: usize = 4;
/// Learner-rows between two reports of progress.
const PROGRESS_WORK: usize = 1 << 27;

/// Wall-clock seconds.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Timings {
    /// Looking at the input, opening the back end and compiling.
    pub setup: f64,
    /// Streaming the rows through the learners.
    pub learning: f64,
    /// Reading the results back.
    pub gathering: f64,
}

/// A finished run.
#[derive(Clone, Debug)]
pub struct Run {
    /// What was asked for.
    pub spec: Spec,
    /// The names of the features, targets and classes.
    pub names: Names,
    /// What the user should know: columns left out, and the like.
    pub notes: Vec<String>,
    /// What it ran on.
    pub device: Device,
    /// What it found.
    pub results: Results,
    /// The weights of `spec.trace` over time.
    pub traces: Traces,
    /// How long it took.
    pub timings: Timings,
}

/// How far a run has got.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Rows learned.
    pub rows: u64,
    /// An estimate of the total.
    pub expected_rows: u64,
}

/// Runs `spec`, reading on one thread while the learners compute.
pub fn run(spec: &Spec, mut progress: impl FnMut(Progress)) -> Result<Run> {
    let started = Instant::now();
    let Prepared { grid, names, mut notes, expected_rows, mut assembler } = prepare(spec)?;
    if spec.trace.len() > limits::TRACES {
        fail!(Invalid, "--trace takes up to {} learners, not {}", limits::TRACES, spec.trace.len());
    }
    notes.extend(unscored_learning(&grid));
    let (task, together) = (grid.task().clone(), (PROGRESS_WORK / grid.learners()).max(1024));
    let gpu = GpuOptions { adapter: spec.adapter, ..GpuOptions::default() };
    let placement = Placement { backend: spec.backend, gpu, expected_rows: Some(expected_rows) };

    std::thread::scope(|scope| {
        let (sender, blocks) = sync_channel(READ_AHEAD);
        scope.spawn(move || {
            while let Some(block) = assembler.next().transpose() {
                let failed = block.is_err();
                if sender.send(block).is_err() || failed {
                    break;
                }
            }
        });
        let mut sweep = Sweep::new(grid, placement)?;
        let mut traces = Traces { learners: spec.trace.clone(), ..Traces::default() };
        trace(&mut sweep, &mut traces)?;
        let setup = started.elapsed().as_secs_f64();

        for block in blocks {
            let (block, mut first) = (block?, 0);
            while first < block.len() {
                let end = block.len().min(first + together);
                learn_tracing(&mut sweep, block.view().slice(&task, first..end), &mut traces)?;
                progress(Progress { rows: sweep.rows(), expected_rows });
                first = end;
            }
        }
        sweep.end()?;
        let learned = started.elapsed().as_secs_f64();
        trace(&mut sweep, &mut traces)?;
        let results = sweep.results()?;
        let timings = Timings {
            setup,
            learning: learned - setup,
            gathering: started.elapsed().as_secs_f64() - learned,
        };
        Ok(Run {
            spec: spec.clone(),
            names,
            notes,
            device: sweep.device(),
            results,
            traces,
            timings,
        })
    })
}

/// Learns `rows`, stopping at each point of the traces.
fn learn_tracing(sweep: &mut Sweep, mut rows: Rows, traces: &mut Traces) -> Result<()> {
    let task = sweep.grid().task().clone();
    while !traces.learners.is_empty() {
        let (due, count) =
            ((Traces::next_point(sweep.rows()) - sweep.rows()) as usize, rows.len(&task));
        if due > count {
            break;
        }
        sweep.learn(rows.slice(&task, 0..due))?;
        trace(sweep, traces)?;
        rows = rows.slice(&task, due..count);
    }
    sweep.learn(rows)
}

fn trace(sweep: &mut Sweep, traces: &mut Traces) -> Result<()> {
    let mut weights = Vec::new();
    for &learner in &traces.learners {
        weights.extend(sweep.model(learner)?.weights());
    }
    // Rows that are waiting for their scale have not moved the weights yet.
    if !weights.is_empty() && !sweep.is_calibrating() {
        traces.record(sweep.rows(), weights);
    }
    Ok(())
}

/// A note if some learning happens only after the last score.
fn unscored_learning(grid: &Grid) -> Option<String> {
    let late = |plan: Plan| {
        plan.freeze_after == u64::MAX
            && (plan.epochs > 1 || plan.batch == Plan::WHOLE_STREAM && plan.replay.is_none())
    };
    let mut ordered = grid
        .blocks()
        .map(|(_, block)| block)
        .filter(|block| block.gives("epochs") || block.gives("batch"));
    let any = ordered.any(|block| (0..block.len).any(|row| late(Plan::of(&block.settings(row)))));
    (any && !grid.task().holdout).then(|| {
        "no score comes from a row that was already learned, so later epochs and batch=all show \
         only in the weights; add --holdout 0.2 to score them"
            .to_string()
    })
}
