//! Gives a line for each row of a run's input, with what was predicted before its target was learned.

use std::collections::VecDeque;

use super::predict::Lines;
use super::run_in_progress::Job;
use crate::error::{Result, fail};
use crate::model::Predictions;
use crate::output::prediction_table::{PredictionTable, RowLabel};
use crate::source::Table;

pub struct LivePredictions {
    table: PredictionTable,
    /// The rows that have no line yet, and how many rows the assembler had taken before the first.
    waiting: VecDeque<RowLabel>,
    taken_before: u64,
    /// The input's last row, if it is read from that to the first.
    last_row: Option<u64>,
}

impl LivePredictions {
    /// Call it before the job learns from `source`.
    pub fn start(job: &mut Job, source: &Table, lines: Lines) -> Result<Self> {
        let (spec, grid) = (&job.record.spec, job.trainer.grid());
        if spec.ensemble.is_some() {
            fail!(Invalid, "`predictions` is an option of sweeps only");
        } else if spec.shard.count > 1 {
            fail!(
                Invalid,
                "`predictions` mixes the leaders of the whole grid, so it cannot go with `shard`"
            );
        } else if grid.has_several_quantiles() {
            fail!(
                Invalid,
                "`predictions` takes one value of quantile, since it mixes the learners"
            );
        }
        let assembler = &job.trainer.pipeline().assembler;
        let is_numeric = job.record.names.classes.is_empty();
        let table = PredictionTable::new(
            &job.record.names,
            grid.task().outputs(),
            0,
            is_numeric,
            assembler,
        );
        lines(&table.header())?;
        let taken_before = assembler.rows_taken();
        job.trainer.start_predicting();
        Ok(Self { table, waiting: VecDeque::new(), taken_before, last_row: source.reversed_from() })
    }

    /// Notes rows of `cells` that the job has just taken, from this row of the input on.
    pub fn add_rows(&mut self, job: &Job, cells: &[f64], first: u64) {
        let assembler = &job.trainer.pipeline().assembler;
        for (cells, row) in cells.chunks(job.width()).zip(first..) {
            let row = self.last_row.map_or(row, |last| last - row);
            self.waiting.push_back(RowLabel::of(assembler, cells, row as f64));
        }
    }

    /// Gives the lines of all rows so far, unless some still wait for their predictions.
    pub fn write(&mut self, job: &mut Job, lines: Lines) -> Result<()> {
        let Some(predicted) = job.trainer.take_predictions() else { return Ok(()) };
        let mut predicted = VecDeque::from(predicted);
        let assembler = &job.trainer.pipeline().assembler;
        for label in self.waiting.drain(..) {
            // Those of an earlier run are passed over, as are the burn-in's repeats of one row.
            while predicted.pop_front_if(|own| own.row < self.taken_before).is_some() {}
            let own = predicted.pop_front_if(|own| own.row == self.taken_before);
            let (values, half_widths) =
                own.map(|own| (own.values, own.half_widths)).unwrap_or_default();
            let place = (!values.is_empty() && !values[0].is_nan()).then_some(0);
            let predictions = Predictions { values, ..Predictions::default() };
            self.table.write(lines, label, assembler, &predictions, &half_widths, place)?;
            self.taken_before += 1;
        }
        Ok(())
    }
}
