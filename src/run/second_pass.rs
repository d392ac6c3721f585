//! A second pass for a few leaders, for what would cost too much to keep for every learner.

use super::Run;
use super::progress_and_stopping::Monitor;
use super::reading::{read_ahead, skip_to};
use super::run_in_progress::{Job, JobRecord};
use crate::analysis::feature_effects::Effects;
use crate::analysis::latest_predictions::PredictionRecorder;
use crate::analysis::outcome::Leaders;
use crate::analysis::row_sample::RowSample;
use crate::analysis::weight_traces::Traces;
use crate::columns::find_in_new_input::rebind;
use crate::error::Result;
use crate::math::loss::Loss;
use crate::trainer::{Purpose, Trainer};

const LEADERS: usize = 4;
/// Without classes, the pass only serves the report, and is skipped past this many values.
const DRAWN_VALUES: u64 = 1 << 23;
/// Weights of one learner past which none are traced, and no effects are measured.
const TRACED_WEIGHTS: usize = 256;

/// `None` if the input cannot be read again as it was.
pub fn second_pass(run: &mut Run, monitor: &mut Monitor) -> Result<Option<Leaders>> {
    let grid = run.results.grid.clone();
    let task = grid.task();
    let has_report = monitor.options.folder.is_some() || monitor.options.savable;
    let is_traced = has_report && grid.weights() * task.outputs() <= TRACED_WEIGHTS;
    let is_worth_it = task.loss.classifies()
        || has_report && run.results.rows * grid.weights() as u64 <= DRAWN_VALUES;
    let learners = leaders(run);
    if run.spec.ensemble.is_some() || task.table.has_series || !is_worth_it || learners.is_empty() {
        return Ok(Some(Leaders::default()));
    } else if !run.job.record.spans.iter().all(|span| span.input.is_lasting()) {
        return Ok(None);
    }

    // A trainer predicts by a mixture of its learners, so the winner has one to itself.
    let mut winner = copies(run, &learners[..1], is_traced)?;
    let is_of_use = |&place: &usize| {
        task.loss.classifies() || is_traced && !grid.family(learners[place]).is_network()
    };
    let other_places: Vec<usize> = (1..learners.len()).filter(is_of_use).collect();
    let chosen: Vec<usize> = other_places.iter().map(|&place| learners[place]).collect();
    let mut others = (!chosen.is_empty()).then(|| copies(run, &chosen, is_traced)).transpose()?;

    let assembler = &run.job.trainer.pipeline().assembler;
    let table_rows = run.job.record.spans.iter().map(|span| span.rows).sum();
    let mut recorder = PredictionRecorder::new(table_rows, *grid.delays().end());
    let mut sample = RowSample::new(assembler.rewound(), run.results.rows);
    for span in &run.job.record.spans {
        let open = || {
            let source = span.input.open(&run.job.record.open_options(monitor.stop.clone()))?;
            let wanted = rebind(&assembler.wanted, &run.job.record.columns, &source.columns)?;
            let last_row = source.reversed_from();
            let reader = skip_to(source.last_reader()?, span.start)?;
            Result::Ok((read_ahead(reader, wanted, span.rows), last_row))
        };
        let Ok((blocks, last_row)) = open() else { return Ok(None) };
        others
            .iter_mut()
            .chain([&mut winner])
            .for_each(|job| job.record.spans.push(span.emptied()));
        for block in blocks {
            let mut learn = |job: &mut Job, mut cells| {
                job.learn_cells(&mut cells, 0, &mut |_, _| monitor.check())
            };
            others.iter_mut().try_for_each(|others| learn(others, &block.cells[..]))?;
            let numbers = (winner.record.last_span().rest().start..)
                .map(|row| last_row.map_or(row, |last| last.saturating_sub(row)));
            let (unpredicted, predicted) =
                block.cells.split_at(recorder.add(assembler, &block.cells, numbers));
            learn(&mut winner, unpredicted)?;
            if has_report && !predicted.is_empty() {
                winner.trainer.start_predicting();
            }
            learn(&mut winner, predicted)?;
            if is_traced {
                sample.add(&block.cells)?;
            }
        }
        if !winner.record.last_span().has_same_rows(span) {
            return Ok(None);
        }
    }

    let mut found = Leaders { learners, ..Leaders::default() };
    let jobs = [(Some(&mut winner), &[0][..]), (others.as_mut(), &other_places)];
    for (job, places) in jobs {
        let Some(Job { trainer, record: JobRecord { traces, .. } }) = job else { continue };
        trainer.end_stream()?;
        traces.record(trainer)?;
        found.quality.extend(trainer.qualities());
        for (traced, &own) in traces.learners.iter().enumerate() {
            found.traces.add_learner(places[own], traces, traced);
        }
    }
    found.predictions = recorder.finish(&mut winner.trainer)?;
    found.effects = effects(run, &sample.scattered)?;
    if task.loss == Loss::Logistic && grid.widest() == 2 {
        found.sample = sample.first;
    }
    Ok(Some(found))
}

/// A job that trains these `learners` of the run afresh.
fn copies(run: &Run, learners: &[usize], is_traced: bool) -> Result<Job> {
    let grid = &run.results.grid;
    let purpose =
        if grid.task().loss.classifies() { Purpose::Probabilities } else { Purpose::Sweep };
    let trainer = Trainer::new(
        grid.pick(learners),
        purpose,
        run.job.trainer.pipeline().assembler.rewound(),
        &run.device.backend.on_host().into(),
    )?;
    let linear = (0..learners.len())
        .filter(|&place| is_traced && !grid.family(learners[place]).is_network());
    let traces = Traces { learners: linear.collect(), points: Vec::new() };
    Ok(Job { trainer, record: JobRecord { spans: Vec::new(), traces, ..run.job.record.clone() } })
}

/// Of the learner to freeze and of the winner, as the run left them.
fn effects(run: &mut Run, rows: &[f64]) -> Result<Vec<Effects>> {
    let mut learners = vec![run.verdict.to_freeze, run.verdict.winner];
    learners.dedup();
    learners.retain(|&learner| !rows.is_empty() && run.results.diverged_at(learner).is_none());
    let of = |learner| Effects::new(learner, &*run.job.trainer.model(learner)?, rows);
    learners.into_iter().map(of).collect()
}

/// As `Leaders::learners`; none if there is no result.
fn leaders(run: &Run) -> Vec<usize> {
    let results = &run.results;
    let exact =
        (0..results.grid.learners()).filter(|&learner| results.grid.family(learner).is_exact());
    let candidates = [
        Some(run.verdict.winner),
        Some(run.verdict.to_freeze),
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
    learners.truncate(LEADERS);
    learners
}
