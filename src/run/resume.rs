//! Goes on with a stored run: finds where in the input it left off, and makes sure that going on
//! from there gives what an unbroken run would.

use std::ops::Range;
use std::sync::mpsc::Receiver;

use super::input_span::InputSpan;
use super::plan::{Plan, start};
use super::progress_and_stopping::Monitor;
use super::reading::{CellBlock, join, only, read_ahead, skip_to};
use super::result_files::file_names;
use super::rollout_schedule::{check_rollouts, find_successors, first_rollout};
use super::run_in_progress::{Job, JobRecord};
use super::sweep_plan::expected_rows;
use crate::columns::find_in_new_input::rebind;
use crate::engine::Backend;
use crate::error::{Result, fail};
use crate::features::assembly::Assembler;
use crate::source::{Input, Meaning, Reader, StopSignal, Table, WantedColumn};
use crate::spec::Spec;
use crate::task::Task;

/// How a stored run goes on.
#[derive(Clone, Debug, Default)]
pub struct Resumption {
    /// The last input by default. One that begins as an earlier input did is read from where that
    /// was left, and any other from its first row.
    pub input: Option<Input>,
    /// Exactly which of its rows to read.
    pub rows: Option<Range<u64>>,
    /// What it last ran on, by default.
    pub backend: Option<Backend>,
    /// More spellings of a missing cell, for a run that stopped at a sentinel.
    pub missing: Vec<String>,
    /// A specification, and the names of the options in which the stored one must agree with it.
    pub expected: Option<(Spec, Vec<&'static str>)>,
}

/// Where a run goes on in its input.
struct Continuation {
    source: Table,
    span: InputSpan,
    /// Whether that is the run's last span, as opposed to a new one.
    extends: bool,
    blocks: Receiver<CellBlock>,
    /// Whether the input, as it is now, gives other classes, levels or another burn-in.
    has_other_plan: bool,
}

/// Loads the run in the monitor's folder, and learns the rest of its input.
pub fn take_up(resumption: &Resumption, monitor: &mut Monitor) -> Result<Job> {
    let Some(folder) = monitor.options.folder.as_deref() else {
        fail!(Invalid, "a run is resumed from its folder, and none was given");
    };
    let place = |ran_on| monitor.placement(resumption.backend.unwrap_or(ran_on));
    let (mut job, _) = Job::read(folder.path(), folder.checkpoint_name(), place)?;
    if let Some((expected, given)) = &resumption.expected {
        check_expected(&job.record.spec, expected, given)?;
    }
    let missing = &mut job.record.spec.text.missing;
    missing.retain(|spelling| !resumption.missing.contains(spelling));
    missing.extend_from_slice(&resumption.missing);
    let input = resumption.input.clone().unwrap_or_else(|| job.record.last_span().input.clone());
    let files =
        file_names(job.trainer.grid(), job.record.spec.ensemble.as_ref(), &job.record.traces);
    monitor.options.folder.iter_mut().try_for_each(|folder| folder.claim(&files, input.paths()))?;

    let next = InputSpan::new(&input, resumption.rows.clone())?;
    let stored = Stored {
        record: job.record.clone(),
        assembler: job.trainer.pipeline().assembler.rewound(),
        task: job.trainer.grid().task().clone(),
        shorter_burn_ins: job
            .trainer
            .panel()
            .map(|panel| panel.shorter_burn_ins.clone())
            .unwrap_or_default(),
        rows_are_given: resumption.rows.is_some(),
    };
    let continuation =
        monitor.while_reading(&input, move |stop| stored.continuation(next, &stop))?;
    let Continuation { source, mut span, extends, mut blocks, has_other_plan } = continuation;
    let may_restart =
        extends && job.record.spans.len() == 1 && input.is_lasting() && resumption.rows.is_none();
    if has_other_plan && may_restart {
        return restart(job, &span, resumption, monitor);
    }

    let saved_before = job.saved_rows();
    let last = job.record.last_span();
    if extends || span.input == last.input && input.is_lasting() && span.start == last.rest().start
    {
        // Those cells are about to be read again, whole.
        job.record.unlearned.clear();
    }
    if !extends && job.record.already_learned > 0 {
        fail!(
            Invalid,
            "the run was stopped partway through its last input; resume it on that, without `rows`"
        );
    }
    job.learn_unlearned(monitor)?;
    let rows_before = job.trainer.rows();
    let was_complete = std::mem::replace(&mut job.record.complete, false);
    if extends {
        *job.record.last_span() = span.clone();
    } else {
        span.learned_before = rows_before;
        job.record.spans.push(span.clone());
    }
    monitor.progress.expected_rows =
        expected_rows(&source, &span.rest()).map(|rows| rows_before + rows);

    if job.trainer.dynamics().is_some() {
        let block = blocks.recv().unwrap_or_default();
        let successors = find_successors(&job.trainer.pipeline().assembler, &block.cells);
        let end = (rows_before + successors.len() as u64)
            .saturating_sub(job.record.already_learned)
            .max(rows_before);
        let unbroken = first_rollout(&job, span.learned_before, end);
        if unbroken >= Some(rows_before) {
            job.record.rollouts_at = unbroken;
        } else if was_complete {
            job.record.rollouts_at = first_rollout(&job, rows_before, end);
        } else if may_restart && job.record.rollouts_at.is_some_and(|first| Some(first) < unbroken)
        {
            return restart(job, &span, resumption, monitor);
        }
        check_rollouts(&job, &successors, end)?;
        blocks = only(block);
    }
    job.learn_input(&source, &blocks, monitor)?;
    if job.trainer.grid().task().holdout && was_complete && job.saved_rows() > saved_before {
        let note = "the run has a `holdout`, so the rows that it was resumed on were scored but not learned";
        job.record.add_note(note.into());
    }
    Ok(job)
}

fn check_expected(stored: &Spec, expected: &Spec, given: &[&str]) -> Result<()> {
    if expected.ensemble.is_some() != stored.ensemble.is_some() {
        fail!(Invalid, "the folder holds another kind of run: {}", stored.command());
    }
    let may_differ = ["rows", "backend", "missing"];
    let is_compared = |name: &str| given.contains(&name) && !may_differ.contains(&name);
    if let Some(name) = stored.differing_option(expected, is_compared) {
        fail!(
            Invalid,
            "`resume` keeps the stored settings, and `{name}` differs from them: {}",
            stored.command()
        );
    }
    Ok(())
}

/// Runs the job's specification afresh on `span`. The stored run stays whole until that finishes.
fn restart(
    job: Job,
    span: &InputSpan,
    resumption: &Resumption,
    monitor: &mut Monitor,
) -> Result<Job> {
    let rows = (span.start > 0 || span.end < u64::MAX).then_some(span.start..span.end);
    let spec = Spec {
        input: span.input.clone(),
        rows,
        backend: resumption.backend.unwrap_or(job.record.spec.backend),
        ..job.record.spec
    };
    drop(job.trainer);
    monitor.options.folder.iter_mut().for_each(|folder| folder.begin_replacement());
    let mut job = start(&spec, monitor)?;
    let note = "the run was started again, since the rest of its input changes its classes, levels, features, burn-in or rollouts";
    job.record.add_note(note.into());
    Ok(job)
}

/// What is known of the stored run while its input is opened.
struct Stored {
    record: JobRecord,
    assembler: Assembler,
    task: Task,
    shorter_burn_ins: Vec<u64>,
    rows_are_given: bool,
}

impl Stored {
    /// `next` is the span that the caller asked for.
    fn continuation(mut self, next: InputSpan, stop: &StopSignal) -> Result<Continuation> {
        let source = next.input.open(&self.record.open_options(stop.clone()))?;
        let wanted = rebind(&self.assembler.wanted, &self.record.columns, &source.columns)?;
        let (span, extends, reader) = match self.rows_are_given {
            true => self.at_given_rows(next, &source, &wanted)?,
            false => self.where_it_was_left(next, &source, &wanted)?,
        };
        let rows = span.rest();
        let is_replanned = extends
            && self.record.spans.len() == 1
            && span.input.is_lasting()
            && !self.rows_are_given;
        let mut blocks = read_ahead(reader, wanted, rows.end - rows.start);
        if self.assembler.episodes.is_some() {
            blocks = only(join(blocks)?);
        }
        Ok(Continuation {
            has_other_plan: is_replanned && self.has_other_plan(&span.input, &source, stop),
            source,
            span,
            extends,
            blocks,
        })
    }

    /// The span to read, whether it is the last one, and a reader at its first unread row.
    fn at_given_rows(
        &mut self,
        next: InputSpan,
        source: &Table,
        wanted: &[WantedColumn],
    ) -> Result<(InputSpan, bool, Box<dyn Reader>)> {
        let last = self.record.last_span();
        if last.input == next.input
            && last.rest().start == next.start
            && next.input.is_lasting()
            && let Some(reader) = last.verify(source.last_reader()?, wanted)
        {
            last.end = next.end;
            return Ok((last.clone(), true, reader));
        }
        let reader = skip_to(source.last_reader()?, next.start)?;
        Ok((next, false, reader))
    }

    /// As `at_given_rows`: the rest of an input that has been read from before, or all of a new one.
    fn where_it_was_left(
        &mut self,
        next: InputSpan,
        source: &Table,
        wanted: &[WantedColumn],
    ) -> Result<(InputSpan, bool, Box<dyn Reader>)> {
        for (age, known) in self.record.spans.iter_mut().rev().enumerate() {
            let is_same_file = known.input == next.input
                && !next.input.paths().is_empty()
                && next.input.is_lasting();
            let read = known.rest().start;
            let advice = format!(
                "Give `rows=0:` if it is all new, or `rows={read}:` to go on from row {read}"
            );
            let is_unread = is_same_file && known.rows == 0;
            if !known.begins_in(source, wanted)? && !is_unread {
                if is_same_file {
                    fail!(Data, "the file no longer begins as it did. {advice}");
                }
                continue;
            }
            let Some(reader) = known.verify(source.last_reader()?, wanted) else {
                fail!(
                    Data,
                    "the input begins as the one that was read, but differs within its first {read} rows. {advice}"
                );
            };
            let end = if known.rest().is_empty() { u64::MAX } else { known.end };
            if age > 0 {
                return Ok((InputSpan::new(&next.input, Some(read..end))?, false, reader));
            }
            known.input = next.input;
            known.end = end;
            return Ok((known.clone(), true, reader));
        }
        Ok((next, false, source.last_reader()?))
    }

    /// Whether reading ahead in `source` now finds other classes or levels, or another burn-in.
    /// Rows that a fault had hidden, or that were written later, may change those.
    fn has_other_plan(&self, input: &Input, source: &Table, stop: &StopSignal) -> bool {
        let levels = |assembler: &Assembler| -> Vec<Vec<String>> {
            let meanings = assembler.wanted.iter().map(|wanted| &wanted.meaning);
            meanings
                .filter_map(|meaning| {
                    if let Meaning::Level(levels, _) = meaning {
                        Some(levels.names())
                    } else {
                        None
                    }
                })
                .collect()
        };
        // A pipe's series are not counted ahead, so it has no list of them.
        let shortened = |rows: &[u64]| -> Vec<(usize, u64)> {
            rows.iter().copied().enumerate().filter(|own| own.1 > 0).collect()
        };
        // A finished run with a holdout has stopped learning, and further rows are only scored.
        if self.task.holdout && self.record.complete {
            return false;
        }
        let spec = Spec { input: input.clone(), ..self.record.spec.clone() };
        Plan::new(&spec, source, stop).is_ok_and(|plan| {
            plan.grid.task().burn_in != self.task.burn_in
                || plan.grid.task().table.feature_axes != self.task.table.feature_axes
                || shortened(&plan.shorter_burn_ins) != shortened(&self.shorter_burn_ins)
                || levels(&plan.assembler) != levels(&self.assembler)
        })
    }
}
