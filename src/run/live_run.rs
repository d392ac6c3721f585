//! A run that goes on in memory, a few rows at a time, through the same pipeline.

use bytemuck::TransparentWrapper;

use super::input_span::InputSpan;
use super::predict::Lines;
use super::predictor::feature_uses;
use super::progress_and_stopping::{Monitor, Options};
use super::reading::block_rows;
use super::run_in_progress::Job;
use super::{Run, conclude};
use crate::columns::find_in_new_input::{CellUse, match_by_name};
use crate::error::{Result, fail};
use crate::format::Snapshot;
use crate::model::Predictions;
use crate::output::prediction_table::{PredictionTable, RowLabel};
use crate::source::{Input, StopSignal};
use crate::sweep::Sweep;

/// A sweep that takes more rows on the CPU, and predicts by the mixture of its leaders.
pub struct LiveRun {
    job: Job,
}

impl Run {
    /// A copy that goes on from where its stream ended. It needs [`Options::savable`].
    pub fn go_on(&self) -> Result<LiveRun> {
        let Some(checkpoint) = &self.checkpoint else {
            fail!(Invalid, "the run kept no checkpoint to go on from");
        };
        if self.spec.ensemble.is_some() {
            fail!(Invalid, "only a sweep goes on in this way; load the run as an Ensemble");
        } else if self.spec.shard.count > 1 || self.spec.holdout.is_some() {
            fail!(Invalid, "a run with `shard` or `holdout` cannot go on learning in memory");
        }
        let (mut job, _) = Job::load(checkpoint, |backend| backend.on_host().into())?;
        if job.record.already_learned > 0 {
            fail!(Invalid, "the run was stopped partway through its last input; `resume` it first");
        }
        job.learn_unlearned(&mut Monitor::new(Options::default()))?;
        let mut span = InputSpan::new(&Input::Frame(Default::default()), None)?;
        span.learned_before = job.trainer.rows();
        job.record.spans.push(span);
        if self.spec.columns.series.is_none() && !self.results.grid.has_several_quantiles() {
            job.trainer.start_mixing();
        }
        Ok(LiveRun { job })
    }
}

impl LiveRun {
    /// Has every learner predict, be scored on, and learn from the rows of `input`, which follow the
    /// earlier ones. If any cell cannot be read, none is learned.
    pub fn learn(&mut self, input: &Input) -> Result<()> {
        let cells = self.read(input, &vec![CellUse::Needed; self.job.width()])?;
        self.job.learn_cells(&mut &cells[..], 0, &mut |_, _| Ok(()))
    }

    /// Gives a header and a line for each row of `input`, taken to be the next rows. It learns nothing.
    pub fn predict(&mut self, input: &Input, lines: Lines) -> Result<()> {
        let mut assembler = self.job.trainer.pipeline().assembler.clone();
        if assembler.series.is_some() {
            fail!(
                Invalid,
                "the mixture of a run with `series` predicts only through `predictions`; name a `learner`"
            );
        }
        // The rows' own targets may be lags of later rows, but they must not reach an encoding.
        assembler.encodings().for_each(|encoding| encoding.rows_to_learn = 0);
        let mut uses = feature_uses(&assembler);
        let targets = uses[..assembler.targets].iter_mut();
        targets.filter(|own| **own == CellUse::Needed).for_each(|own| *own = CellUse::Optional);
        let cells = self.read(input, &uses)?;

        let mut rows = assembler.empty_chunk();
        let mut places = Vec::new();
        for cells in cells.chunks(uses.len()) {
            assembler.move_to(cells)?;
            places.push(assembler.take(cells, &mut rows).then(|| rows.len() - 1));
        }
        let Job { trainer, record } = &mut self.job;
        let values = Sweep::wrap_mut(trainer).predict_by_mixture(&rows.x)?;
        let is_numeric = record.names.classes.is_empty();
        let outputs = trainer.grid().task().outputs();
        let mut half_widths = trainer.mixture_half_widths().to_vec();
        half_widths.resize(if is_numeric { outputs } else { 0 }, f64::NAN);
        let half_widths = half_widths.repeat(rows.len());

        let table = PredictionTable::new(&record.names, outputs, 0, is_numeric, &assembler);
        let predictions = Predictions { values, ..Predictions::default() };
        lines(&table.header())?;
        for (number, (cells, place)) in cells.chunks(uses.len()).zip(places).enumerate() {
            let label = RowLabel::of(&assembler, cells, number as f64);
            table.write(lines, label, &assembler, &predictions, &half_widths, place)?;
        }
        Ok(())
    }

    /// The run as if its stream ended here, which can be saved. This one can still go on.
    pub fn run(&mut self) -> Result<Run> {
        self.job.trainer.catch_up();
        self.job.trainer.train()?;
        let snapshot = Snapshot::take(|out| self.job.save(out))?;
        let (job, _) = Job::load(&snapshot, Into::into)?;
        let options = Options { savable: true, second_pass: false, ..Options::default() };
        conclude(job, &mut Monitor::new(options))
    }

    /// All the rows of `input`, as the run's cells.
    fn read(&self, input: &Input, uses: &[CellUse]) -> Result<Vec<f64>> {
        let Job { trainer, record } = &self.job;
        let mut options = record.open_options(StopSignal::default());
        (options.keep_empty_rows, options.text.keep_order) = (true, true);
        let source = input.open(&options)?;
        let (wanted, targets) = (&trainer.pipeline().assembler.wanted, &record.names.targets);
        let matched = match_by_name(wanted, uses, &record.columns, targets, &source.columns)?;
        if matched.cells.is_empty() {
            fail!(
                Data,
                "the input has none of the run's columns; give the target's, with missing values"
            );
        }
        let (mut reader, mut wanted) = (source.last_reader()?, matched.wanted.clone());
        let mut cells = Vec::new();
        while reader.read(&mut wanted, block_rows(uses.len()), &mut cells)? > 0 {}
        Ok(matched.spread(&cells, uses.len()))
    }
}
