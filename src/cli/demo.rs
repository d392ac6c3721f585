//! `manyfit demo`: how much should a model of a drifting stream remember?

use std::io::Write;

use super::train::with_progress;
use crate::engine::Backend;
use crate::engine::gpu::GpuOptions;
use crate::error::Result;
use crate::output::leaderboard::leaderboard;
use crate::output::terminal::{render, rounded};
use crate::run::Run;
use crate::run::progress_and_stopping::Options;
use crate::scoring::results::Results;
use crate::source::{Input, Pendulum, Stream, StreamKind};
use crate::spec::Spec;

const LEARNERS_EACH: usize = 1024;
const BARS: usize = 11;
const BAR_WIDTH: f64 = 40.0;

pub fn sweep(backend: Backend, gpu: GpuOptions, out: &mut dyn Write) -> Result<()> {
    let stream = Stream { rows: 50_000, ..Stream::new(StreamKind::Drift) };
    let spec = Spec {
        backend,
        learners: vec!["sgd".into(), "rls".into()],
        axes: vec![
            format!("lr=log:1e-3:0.15:{LEARNERS_EACH}"),
            format!("window=log:7:1000:{LEARNERS_EACH}"),
        ],
        burn_in: Some(2000),
        ..Spec::new(Input::Stream(stream.clone()), Stream::TARGET)
    };
    let run = run(gpu, spec)?;
    writeln!(
        out,
        "Each of {} true weights moves by about {} a row, under noise of variance {}.\n\
         A long memory lags behind the weights, and a short one chases the noise.\n",
        stream.features,
        stream.drift,
        stream.noise * stream.noise
    )?;
    for (first, setting) in [(0, "lr"), (LEARNERS_EACH, "forgetting")] {
        writeln!(out, "{}", valley(&run.results, first, setting))?;
    }
    Ok(write!(out, "{}", leaderboard(&run.results, 3))?)
}

pub fn ensemble(backend: Backend, gpu: GpuOptions, out: &mut dyn Write) -> Result<()> {
    let pendulum = Pendulum::default();
    let spec = Spec {
        backend,
        learners: vec!["rls".into()],
        axes: vec!["window=log:10:1e5:9".into()],
        ..Spec::ensemble(Input::Pendulum(pendulum.clone()))
    };
    let run = run(gpu, spec)?;
    writeln!(
        out,
        "A pendulum's mass goes from 1 to {} halfway. Each transition is scored before it is learned.\n",
        pendulum.mass
    )?;
    Ok(write!(out, "{}", leaderboard(&run.results, 9))?)
}

fn run(gpu: GpuOptions, spec: Spec) -> Result<Run> {
    with_progress(Options { gpu, ..Options::default() }, |options| crate::run::run(&spec, options))
}

/// One family's error against its setting, as bars, with the best marked.
fn valley(results: &Results, first: usize, setting: &str) -> String {
    let by_loss = |a: &usize, b: &usize| results.loss(*a).total_cmp(&results.loss(*b));
    let best = (first..first + LEARNERS_EACH).min_by(by_loss).unwrap_or(first);
    let mut shown: Vec<usize> =
        (0..BARS).map(|bar| first + bar * (LEARNERS_EACH - 1) / (BARS - 1)).chain([best]).collect();
    shown.sort_unstable();
    shown.dedup();

    let family = results.grid.family(first).name;
    let mut rows = vec![vec![format!("{family} {setting}"), "memory".into(), "mse".into()]];
    rows.extend(shown.into_iter().map(|learner| {
        let length = (results.loss(learner) / results.loss(best) * BAR_WIDTH / 3.0).min(BAR_WIDTH);
        let value = results.grid.settings(learner).get(setting);
        vec![
            value.map(|value| value.brief()).unwrap_or_default(),
            results.memory(learner).map(|rows| rounded(rows, 2)).unwrap_or_default(),
            rounded(results.loss(learner), 3),
            "█".repeat(length as usize) + if learner == best { " ← tracks best" } else { "" },
        ]
    }));
    render(&rows, 3)
}
