//! A sweep over an input: settling its task and grid, then streaming the rows through it.

use std::ops::Range;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use super::job::{Job, Learners, Names, Record};
use super::passage::{Block, Passage, read_ahead};
use super::spec::{Spec, before_holdout};
use super::terms::expansion;
use super::warden::Warden;
use crate::columns::levels;
use crate::columns::selection::SelectedColumns;
use crate::error::{Error, Result, fail};
use crate::features::assemble::Assembler;
use crate::features::rows::Rows;
use crate::grid::Grid;
use crate::learners::FAMILIES;
use crate::pool::{Placement, Pool, Scoring};
use crate::results::traces::Traces;
use crate::source::Levels;
use crate::source::{Source, WantedColumn};
use crate::sweep::{Model, Sweep};
use crate::tape::plan::Plan;
use crate::task::Task;

/// Weights times rows between two chances to stop or save.
const PAUSE_WORK: usize = 1 << 31;
/// How long to wait for a slow pipe before asking whether to stop.
const PATIENCE: Duration = Duration::from_millis(200);

pub fn start(spec: &Spec, warden: &mut Warden) -> Result<Job> {
    let (search, passage) = (spec.search()?, Passage::new(&spec.input, spec.rows.clone())?);
    let (source, rows) = (spec.input.open(&(&spec.text).into())?, passage.rest());
    let (columns, mut notes) = (source.columns(), source.notes());
    // How the file was read is the likeliest cause of a missing column.
    let explain = |error: Error| {
        if notes.is_empty() {
            error
        } else {
            Error::Invalid(format!("{error} ({})", notes.join("; ")))
        }
    };
    let chosen = SelectedColumns::new(&spec.columns, &*source).map_err(explain)?;
    notes.extend(chosen.notes.iter().cloned());
    let classes = levels::classes(
        &*source,
        &chosen.targets,
        spec.loss,
        &spec.columns.classes,
        &rows,
        &mut notes,
    )?;
    let targets: Vec<String> =
        chosen.targets.iter().map(|&target| columns[target].name.clone()).collect();
    let lags_target = chosen.features.iter().any(|feature| feature.0 == chosen.targets[0]);
    if lags_target && matches!(&classes, Some(Levels::Text(names, _)) if names.len() > 2) {
        fail!(
            Invalid,
            "the target {:?} has more than two text classes, so its lags are not numbers",
            targets[0]
        );
    }
    let levels =
        chosen.one_hot.iter().map(|&column| levels::one_hot(&*source, column, &rows, &mut notes));
    let assembler =
        Assembler::new(&chosen, columns, classes.clone(), levels.collect::<Result<_>>()?);
    let (mut features, origins): (Vec<_>, Vec<_>) = assembler
        .features
        .iter()
        .map(|(name, column, lag)| (name.clone(), (*column, *lag)))
        .unzip();

    let plain = match &classes {
        Some(classes) => Task::classification(features.len(), classes.len()),
        None => Task { targets: targets.len(), ..Task::regression(features.len()) },
    };
    let task = Task {
        loss: spec.loss.unwrap_or(plain.loss),
        intercept: spec.intercept,
        scale: spec.scale,
        burn_in: burn_in(spec, &*source, &rows, chosen.history() as u64)?,
        holdout: spec.holdout.is_some(),
        expansion: expansion(spec, columns, &origins)?,
        ..plain
    };
    let grid = spec.grid(&task, &spec.learners, &search)?;
    features.extend(task.expansion.names(&features));
    notes.extend(grid_notes(spec, &grid));
    let traced = spec.trace.iter().map(|&number| match grid.numbered(number) {
        Some(learner) if !grid.family(learner).is_network() => Ok(learner),
        _ => fail!(Invalid, "--trace {number}: there is no such linear learner here"),
    });
    let record = Record {
        spec: spec.clone(),
        names: Names {
            features,
            targets,
            classes: classes.map(|own| own.names()).unwrap_or_default(),
        },
        notes,
        columns: columns.iter().map(|column| column.name.clone()).collect(),
        passages: vec![passage],
        traces: Traces { learners: traced.collect::<Result<_>>()?, points: Vec::new() },
        complete: false,
    };

    // The reader starts first, so that it parses while a device opens.
    let blocks = read(&*source, assembler.wanted.clone(), rows, &grid, 0, warden)?;
    let placement = Placement {
        backend: spec.backend,
        gpu: warden.options.gpu.clone(),
        expected_rows: warden.progress.expected_rows,
    };
    let mut job = Job {
        record,
        learners: Learners::Sweep(Box::new(Sweep::new(grid, placement)?), assembler),
    };
    stream(&mut job, &blocks, warden)?;
    for note in source.notes() {
        if !job.record.notes.contains(&note) {
            job.record.notes.push(note);
        }
    }
    Ok(job)
}

/// Starts reading `rows`, which follow `done` rows.
pub fn read(
    source: &dyn Source,
    wanted: Vec<WantedColumn>,
    rows: Range<u64>,
    grid: &Grid,
    done: u64,
    warden: &mut Warden,
) -> Result<Receiver<Block>> {
    let expected = source.expected_rows().or((rows.end < u64::MAX).then_some(rows.end));
    warden.progress.expected_rows =
        expected.map(|all| done + all.min(rows.end).saturating_sub(rows.start));
    let together = PAUSE_WORK / (grid.learners() * grid.task().weights() * grid.task().outputs());
    Ok(read_ahead(source.last_reader()?, wanted, rows, together))
}

pub fn stream(job: &mut Job, blocks: &Receiver<Block>, warden: &mut Warden) -> Result<()> {
    warden.setup = warden.started.elapsed().as_secs_f64();
    loop {
        let (cells, fault) = match blocks.recv_timeout(PATIENCE) {
            Ok(block) => block,
            Err(RecvTimeoutError::Timeout) => Block::default(),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        // With a holdout, a block is cut where training ends, so that each epoch can be saved.
        let (task, width) = (job.grid().task(), job.wanted().len());
        let training =
            if task.holdout { task.burn_in.saturating_sub(job.rows()) as usize } else { 0 };
        let (first, rest) = cells.split_at(cells.len().min(training.saturating_mul(width)));
        for cells in [first, rest] {
            while job.train_epoch()? {
                warden.pause(job)?;
            }
            if let (Job { record, learners: Learners::Sweep(sweep, assembler) }, false) =
                (&mut *job, cells.is_empty())
            {
                learn_tracing(
                    &mut sweep.pool,
                    assembler.assemble(cells).view(),
                    &mut record.traces,
                )?;
                if let Some(passage) = record.passages.last_mut() {
                    passage.take(cells, width);
                }
            }
        }
        if let Some(fault) = fault {
            return Err(warden.stop(job, fault));
        }
        warden.pause(job)?;
    }
}

/// Learns `rows`, stopping at each point of the traces.
pub fn learn_tracing<K: Scoring>(
    pool: &mut Pool<K>,
    mut rows: Rows,
    traces: &mut Traces,
) -> Result<()> {
    let task = pool.grid.task().clone();
    if traces.points.is_empty() {
        trace(pool, traces)?;
    }
    while !traces.learners.is_empty() {
        let (done, count) = (pool.intake.rows(), rows.len(&task));
        let due = (Traces::next_point(done) - done) as usize;
        if due > count {
            break;
        }
        pool.learn(rows.slice(&task, 0..due))?;
        trace(pool, traces)?;
        rows = rows.slice(&task, due..count);
    }
    pool.learn(rows)
}

pub fn trace<K: Scoring>(pool: &mut Pool<K>, traces: &mut Traces) -> Result<()> {
    // Rows that are waiting for their scale have not moved the weights yet.
    if !traces.learners.is_empty() && pool.intake.fed == pool.intake.rows() {
        let models = traces
            .learners
            .iter()
            .map(|&learner| Model::of(pool, learner))
            .collect::<Result<Vec<_>>>()?;
        traces.record(pool.intake.rows(), &models);
    }
    Ok(())
}

/// Also makes sure that some row will be scored, if only after `--resume`.
fn burn_in(spec: &Spec, source: &dyn Source, rows: &Range<u64>, history: u64) -> Result<u64> {
    let first = rows.start.saturating_add(history);
    let enough = match (spec.holdout, spec.burn_in) {
        (Some(_), _) => rows.end,
        (None, burn_in) => {
            first.saturating_add(burn_in.map_or(5 * Task::BURN_IN, |rows| rows.saturating_add(1)))
        }
    };
    let present = source.reader()?.skip(enough)?;
    let (ahead, usable) =
        (present.saturating_sub(first), present.min(rows.end).saturating_sub(first));
    if usable == 0 && (ahead == 0 || spec.burn_in.is_none()) {
        let present = present.min(rows.end);
        fail!(
            Data,
            "no row is usable: there are {present}, the first {} are passed over, and lags need {history} more",
            rows.start
        );
    }
    Ok(match (spec.holdout, spec.burn_in) {
        (Some(share), _) => before_holdout(usable, share),
        (None, Some(burn_in)) if burn_in >= ahead => {
            fail!(Invalid, "--burn-in {burn_in} leaves none of the {usable} usable rows to score")
        }
        (None, Some(burn_in)) => burn_in,
        // From the whole input where it can be, so that `--rows` and `--resume` do not change it.
        (None, None) => {
            if usable > ahead / 5 {
                ahead / 5
            } else {
                usable / 5
            }
        }
    })
}

fn grid_notes(spec: &Spec, grid: &Grid) -> Vec<String> {
    let (task, unasked) = (grid.task(), spec.learners.is_empty() && spec.settings.is_none());
    let slow = FAMILIES.iter().filter(|own| {
        unasked && own.losses.contains(&task.loss) && task.terms() > own.quick_features
    });
    let mut notes: Vec<String> = slow
        .map(|own| {
            format!(
                "left out {}, which is slow past {} features unless --learner names it",
                own.name, own.quick_features
            )
        })
        .collect();
    let late = |plan: Plan| {
        plan.freeze_after == u64::MAX
            && (plan.epochs > 1 || plan.batch == Plan::WHOLE_STREAM && plan.replay.is_none())
    };
    let mut ordered = grid
        .blocks()
        .map(|(_, block)| block)
        .filter(|block| block.gives("epochs") || block.gives("batch"));
    if !task.holdout
        && ordered.any(|block| (0..block.len).any(|row| late(Plan::of(&block.settings(row)))))
    {
        notes.push(
            "no score comes from a row that was already learned, so later epochs and batch=all show \
             only in the weights; add --holdout 0.2 to score them"
                .into(),
        );
    }
    notes
}
