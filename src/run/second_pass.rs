//! A second pass for a few leaders, for what would cost too much to keep for every learner.

use super::Run;
use super::progress_and_stopping::Monitor;
use super::reading::{read_ahead, skip_to};
use super::run_in_progress::{Job, JobRecord};
use crate::analysis::outcome::Leaders;
use crate::analysis::weight_traces::Traces;
use crate::columns::find_in_new_input::rebind;
use crate::error::Result;
use crate::math::loss::Loss;
use crate::trainer::{Purpose, Trainer};

/// Without classes, the pass only draws weights over time, and is skipped past this many values.
const TRACED_VALUES: u64 = 1 << 23;
/// Weights of one learner past which none are traced.
const TRACED_WEIGHTS: usize = 256;
/// Rows that are kept to draw decision boundaries over.
const SAMPLED_ROWS: usize = 1000;

/// `None` if the input cannot be read again as it was.
pub fn second_pass(run: &Run, monitor: &mut Monitor) -> Result<Option<Leaders>> {
    let grid = &run.results.grid;
    let task = grid.task();
    let is_drawn = (monitor.options.folder.is_some() || monitor.options.savable)
        && grid.weights() * task.outputs() <= TRACED_WEIGHTS;
    let is_worth_it = task.loss.classifies()
        || is_drawn && run.results.rows * grid.weights() as u64 <= TRACED_VALUES;
    let learners = leaders(run);
    if run.spec.ensemble.is_some() || task.table.has_series || !is_worth_it || learners.is_empty() {
        return Ok(Some(Leaders::default()));
    } else if !run.job.record.spans.iter().all(|span| span.input.is_lasting()) {
        return Ok(None);
    }

    let purpose = if task.loss.classifies() { Purpose::Probabilities } else { Purpose::Sweep };
    let mut sampler = run.job.trainer.pipeline().assembler.rewound();
    let trainer = Trainer::new(
        grid.pick(&learners),
        purpose,
        sampler.clone(),
        &run.device.backend.on_host().into(),
    )?;
    let linear =
        (0..learners.len()).filter(|&place| is_drawn && !grid.family(learners[place]).is_network());
    let traces = Traces { learners: linear.collect(), points: Vec::new() };
    let mut job =
        Job { trainer, record: JobRecord { spans: Vec::new(), traces, ..run.job.record.clone() } };
    let mut sample = Vec::new();
    for span in &run.job.record.spans {
        let open = || {
            let source = span.input.open(&job.record.open_options(monitor.stop.clone()))?;
            let wanted = rebind(&sampler.wanted, &job.record.columns, &source.columns)?;
            Result::Ok(read_ahead(skip_to(source.last_reader()?, span.start)?, wanted, span.rows))
        };
        let Ok(blocks) = open() else { return Ok(None) };
        job.record.spans.push(span.emptied());
        for block in blocks {
            if task.loss == Loss::Logistic
                && [task.features, grid.widest()] == [2; 2]
                && sample.len() < SAMPLED_ROWS
            {
                let (rows, _) = sampler.assemble(&block.cells, usize::MAX)?;
                let points = rows.iter().map(|row| [row.x[0], row.x[1], row.y[0]]);
                sample.extend(
                    points
                        .filter(|point| !point.iter().any(|value| value.is_nan()))
                        .take(SAMPLED_ROWS - sample.len()),
                );
            }
            job.learn_cells(&mut &block.cells[..], 0, &mut |_, _| monitor.check())?;
        }
        if !job.record.last_span().has_same_rows(span) {
            return Ok(None);
        }
    }
    job.trainer.end_stream()?;
    job.record.traces.record(&mut job.trainer)?;
    Ok(Some(Leaders {
        learners,
        quality: job.trainer.qualities(),
        traces: job.record.traces,
        sample,
    }))
}

/// As `Leaders::learners`; none if there is no result.
fn leaders(run: &Run) -> Vec<usize> {
    let results = &run.results;
    let exact =
        (0..results.grid.learners()).filter(|&learner| results.grid.family(learner).is_exact());
    let candidates = [
        Some(run.verdict.winner),
        run.verdict.honest.as_ref().map(|honest| honest.choice),
        exact.min_by(|&a, &b| results.order(a, b)),
        results.leading(2).pop(),
    ];
    let mut learners = Vec::new();
    for learner in candidates.into_iter().flatten() {
        if !learners.contains(&learner)
            && [learner, run.verdict.winner].iter().all(|&one| results.loss(one).is_finite())
        {
            learners.push(learner);
        }
    }
    learners
}
