//! Applies one learner of a run to the rows of an input.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::Run;
use super::predictor::{Models, PredictedRows, Predictor};
use super::reading::{read_ahead, skip_to};
use super::series_ends::SeriesEnds;
use crate::columns::find_in_new_input::match_by_name;
use crate::error::{Error, Result, fail, listed};
use crate::features::assembly::{Assembler, Origin};
use crate::model::intervals::Intervals;
use crate::output::csv::Cell;
use crate::output::prediction_table::{PredictionTable, RowLabel};
use crate::source::{Input, OpenOptions, Patience, StopSignal, TextOptions};

/// What to predict, and how.
#[derive(Clone, Debug)]
pub struct Query {
    /// The rows. Columns are matched by name, and the target may be absent unless it has lags.
    pub input: Input,
    /// Overrides for reading text; the run's own if there are none.
    pub text: TextOptions,
    /// Which data rows; all by default.
    pub rows: Option<Range<u64>>,
    /// By its number in `summary.csv`; the one to freeze by default.
    pub learner: Option<usize>,
    /// The share that intervals cover.
    pub level: f64,
    /// Feed the target's lags from the predictions themselves, after this many measured rows or
    /// the longest lag.
    pub free_run: Option<usize>,
}

impl Query {
    /// One-step predictions by the learner to freeze, with 95% intervals where it has any.
    pub fn new(input: Input) -> Self {
        Self {
            input,
            text: TextOptions::default(),
            rows: None,
            learner: None,
            level: 0.95,
            free_run: None,
        }
    }
}

/// What there is to say once every line has been given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Predicted {
    /// How the input was read.
    pub notes: Vec<String>,
    /// A free run's root mean squared error against the measured targets.
    pub free_run_error: Option<f64>,
}

/// Takes a table's header, and then each of its rows.
pub type Lines<'a> = &'a mut dyn FnMut(&[Cell]) -> Result<()>;

impl Run {
    /// Gives a line for each row, in the input's order. It is empty where the row lacks a full
    /// history. Under a horizon, the forecasts past each series' last target follow.
    pub fn predict(&mut self, query: &Query, lines: Lines) -> Result<Predicted> {
        if !(query.level > 0.0 && query.level < 1.0) {
            fail!(Invalid, "`level` is a share between 0 and 1, not {}", query.level);
        }
        let learner = self.choose(query.learner)?;
        let grid = self.results.grid.clone();
        let structure = &grid.structures().all[grid.structures().number(&grid.settings(learner))];
        let trainer = &self.job.trainer;
        let states = trainer.pipeline().transition.as_ref().map_or(0, |encoding| encoding.states());
        let mut assembler =
            trainer.pipeline().assembler.for_predicting(structure.picked.as_deref());
        let horizon = grid.task().table.horizon.filter(|_| query.free_run.is_none());
        let has_calendar =
            assembler.inputs.iter().any(|origin| matches!(origin, Origin::Calendar(_)));
        // Then the rows need no times, and may come in any order.
        if horizon.is_none() && !has_calendar && assembler.longest_lag() == 0 {
            assembler.clock = None;
        }
        let source = query.input.open(&self.open_options(query, &assembler))?;

        let trainer = &mut self.job.trainer;
        let models = if trainer.panel().is_none() {
            let model = trainer.model(learner)?;
            // One-step errors say nothing of a free run's.
            let calibration =
                query.free_run.is_none().then(|| trainer.calibration(learner)).transpose()?;
            let intervals = calibration
                .and_then(|calibration| Intervals::new(&model, calibration, query.level));
            Models::One(model, intervals.map(Box::new))
        } else {
            let panel = trainer.panel().expect("it was there above");
            Models::BySeries { panel, learner, level: query.level, known: HashMap::new() }
        };
        let mut predictor = Predictor::new(models, grid.task(), assembler, query.free_run)?;
        let table = PredictionTable::new(
            &self.names,
            grid.task().outputs(),
            states,
            predictor.has_intervals(),
            &predictor.assembler,
        );
        let uses = predictor.cell_uses(horizon.is_some());
        let wanted = &predictor.assembler.wanted;
        let matched = match_by_name(
            wanted,
            &uses,
            &self.job.record.columns,
            &self.names.targets,
            &source.columns,
        )?;
        if matched.cells.is_empty() {
            fail!(
                Invalid,
                "learner {} has no features, and so predicts the same for every row",
                grid.number(learner)
            );
        }
        let rows = query.rows.clone().unwrap_or(0..u64::MAX);
        let reader = skip_to(source.last_reader()?, rows.start)?;
        lines(&table.header())?;

        let mut write = |assembler: &Assembler, label, found: &PredictedRows, place| {
            table.write(lines, label, assembler, &found.predictions, &found.half_widths, place)
        };
        // Rows that are read in time order, from the last to the first, get their lines at the end.
        let last_row = source.reversed_from();
        let mut reversed: Vec<(RowLabel, Rc<PredictedRows>, Option<usize>)> = Vec::new();
        let (mut next_row, mut is_any_predicted) = (rows.start, false);
        let mut predict = |predictor: &mut Predictor, cells: &mut [f64]| {
            let numbers =
                (next_row..).map(|row| last_row.map_or(Some(row), |last| last.checked_sub(row)));
            let label = |(cells, number): (&[f64], Option<u64>)| {
                RowLabel::of(
                    &predictor.assembler,
                    cells,
                    number.map_or(f64::NAN, |number| number as f64),
                )
            };
            let labels: Vec<RowLabel> = cells.chunks(uses.len()).zip(numbers).map(label).collect();
            let found = Rc::new(predictor.predict(cells).map_err(|error| match error {
                Error::Data(cause) if predictor.assembler.clock.is_some() => Error::Data(format!(
                    "{}, row {}: {cause}",
                    source.name,
                    rows.start + predictor.assembler.rows_taken()
                )),
                other => other,
            })?);
            next_row += labels.len() as u64;
            is_any_predicted |= found.is_predicted.contains(&true);
            let mut places = 0..;
            for (label, &is_predicted) in labels.into_iter().zip(&found.is_predicted) {
                let place = if is_predicted { places.next() } else { None };
                match last_row {
                    Some(_) => reversed.push((label, found.clone(), place)),
                    None => write(&predictor.assembler, label, &found, place)?,
                }
            }
            Result::Ok(())
        };
        let mut ends = SeriesEnds::default();
        for block in read_ahead(reader, matched.wanted.clone(), rows.end.saturating_sub(rows.start))
        {
            for cells in block.cells.chunks(predictor.rows_together() * matched.cells.len()) {
                let mut cells = matched.spread(cells, uses.len());
                for cells in cells.chunks(uses.len()).filter(|_| horizon.is_some()) {
                    ends.take(&predictor.assembler, cells);
                }
                predict(&mut predictor, &mut cells)?;
            }
            block.fault.map_or(Ok(()), Err)?;
        }
        let mut future = ends.future_rows(&predictor.assembler, horizon.unwrap_or(0) as u64);
        future.iter_mut().try_for_each(|cells| predict(&mut predictor, cells))?;
        for (label, found, place) in reversed.into_iter().rev() {
            write(&predictor.assembler, label, &found, place)?;
        }

        let mut notes = source.notes();
        let history = predictor.assembler.longest_lag();
        if !is_any_predicted && history > 0 && predictor.unknown_series().is_empty() {
            notes.push(format!("no row was predicted: the learner's lags need {history} earlier steps, so give more of the past"));
        } else if let (known @ [_, ..], [_, ..]) = (&self.spec.columns.known[..], &future[..]) {
            notes.push(format!("the forecasts past the last row have the means of {}; add rows that have them and no target", listed(known)));
        }
        if let unknown @ [_, ..] = &predictor.unknown_series()[..] {
            notes.push(format!(
                "the learner has learned nothing of the series {}, so their lines are empty",
                listed(unknown)
            ));
        }
        Ok(Predicted { notes, free_run_error: predictor.free_run_error() })
    }

    fn open_options(&self, query: &Query, assembler: &Assembler) -> OpenOptions {
        let mut options = self.job.record.open_options(StopSignal::default());
        options.keep_empty_rows = true;
        options.patience = Patience::FOR_FIRST_ROW;
        // A layout is given whole, but the spellings of a missing cell belong to the data.
        let TextOptions { missing, keep_order, day_first, .. } = options.text.clone();
        if (TextOptions {
            missing: Vec::new(),
            keep_order: false,
            day_first: None,
            ..query.text.clone()
        }) != TextOptions::default()
        {
            options.text = query.text.clone();
        }
        options.text.missing = [missing, query.text.missing.clone()].concat();
        options.text.day_first = query.text.day_first.or(day_first);
        // Without lags, the order of the rows changes nothing.
        options.text.keep_order = keep_order
            || query.text.keep_order
            || assembler.longest_lag() == 0 && assembler.clock.is_none();
        options
    }
}
