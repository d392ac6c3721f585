//! Applies one learner of a run to the rows of an input.

use std::ops::Range;
use std::sync::Arc;

use super::Run;
use super::reading::{read_ahead, skip_to};
use super::stale_lags::StaleLags;
use crate::columns::find_in_new_input::{CellUse, match_by_name};
use crate::error::{Result, fail};
use crate::features::assembly::Assembler;
use crate::model::intervals::Intervals;
use crate::model::{Model, Predictions};
use crate::output::csv::Cell;
use crate::output::prediction_table::{PredictionTable, coefficient_table};
use crate::source::{Input, OpenOptions, StopSignal, TextOptions};

/// Features that are assembled and predicted at a time.
const TOGETHER_VALUES: usize = 1 << 16;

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
    /// history.
    pub fn predict(&mut self, query: &Query, lines: Lines) -> Result<Predicted> {
        if !(query.level > 0.0 && query.level < 1.0) {
            fail!(Invalid, "`level` is a share between 0 and 1, not {}", query.level);
        }
        let learner = self.choose(query.learner)?;
        let model = self.job.trainer.model(learner)?;
        // One-step errors say nothing of a free run's.
        let intervals = match query.free_run {
            None => Intervals::new(&model, self.job.trainer.calibration(learner)?, query.level),
            Some(_) => None,
        };
        let table = PredictionTable::new(&self.names, &model, intervals.is_some());
        let assembler = self.job.trainer.pipeline().assembler.rewound();
        let mut predictor = Predictor::new(model, intervals, assembler, query.free_run)?;

        let source = query.input.open(&self.open_options(query, &predictor.assembler))?;
        let uses = predictor.cell_uses();
        let record = &self.job.record;
        let matched = match_by_name(
            &predictor.assembler.wanted,
            &uses,
            &record.columns,
            &self.names.targets,
            &source.columns,
        )?;
        let rows = query.rows.clone().unwrap_or(0..u64::MAX);
        let reader = skip_to(source.last_reader()?, rows.start)?;
        lines(&table.header())?;

        // Rows that are read in time order, from the last to the first, get their lines at the end.
        let last_row =
            source.expected_rows.filter(|_| source.is_reversed).map(|rows| rows.saturating_sub(1));
        let mut reversed: Vec<Vec<Cell>> = Vec::new();
        let mut numbers = (rows.start..).map(|row| last_row.map_or(row, |last| last - row));
        let mut line = Vec::new();
        for block in read_ahead(reader, matched.wanted.clone(), rows.end.saturating_sub(rows.start))
        {
            for cells in block.cells.chunks(predictor.rows_together() * matched.cells.len()) {
                let PredictedRows { is_predicted, predictions, half_widths } =
                    predictor.predict(&mut matched.spread(cells, uses.len()))?;
                let mut places = 0..;
                for (is_predicted, number) in is_predicted.into_iter().zip(&mut numbers) {
                    let place = if is_predicted { places.next() } else { None };
                    table.fill(&mut line, number, &predictions, &half_widths, place);
                    if last_row.is_some() { reversed.push(line.clone()) } else { lines(&line)? }
                }
            }
            block.fault.map_or(Ok(()), Err)?;
        }
        reversed.iter().rev().try_for_each(|line| lines(line))?;
        Ok(Predicted {
            notes: source.notes(),
            free_run_error: predictor.free_run.and_then(|free_run| free_run.error()),
        })
    }

    fn open_options(&self, query: &Query, assembler: &Assembler) -> OpenOptions {
        let mut options = self.job.record.open_options(StopSignal::default());
        options.keep_empty_rows = true;
        // A layout is given whole, but the spellings of a missing cell belong to the data.
        let TextOptions { missing, keep_order, .. } = options.text.clone();
        if (TextOptions { missing: Vec::new(), keep_order: false, ..query.text.clone() })
            != TextOptions::default()
        {
            options.text = query.text.clone();
        }
        options.text.missing = [missing, query.text.missing.clone()].concat();
        // Without lags, the order of the rows changes nothing.
        options.text.keep_order =
            keep_order || query.text.keep_order || assembler.longest_lag() == 0;
        options
    }

    /// Gives a linear learner's coefficients in the input's own units, a line for each feature.
    pub fn coefficients(&mut self, number: Option<usize>, lines: Lines) -> Result<()> {
        let learner = self.choose(number)?;
        coefficient_table(&self.names, &self.job.trainer.model(learner)?.coefficients()?, lines)
    }
}

/// A simulation, in which the target's lags are the model's own predictions.
struct FreeRun {
    /// The measured rows that are still to be used.
    warm_up: usize,
    squared_errors: f64,
    errors: f64,
}

impl FreeRun {
    /// Scores `predictions` against the `measured` targets, and puts them in their place.
    fn feed_back(&mut self, predictions: &[f64], measured: &mut [f64]) -> Result<()> {
        for (measured, &prediction) in measured.iter_mut().zip(predictions) {
            if !prediction.is_finite() {
                fail!(
                    Data,
                    "the free run is unstable: its prediction has left the range of numbers"
                );
            } else if !measured.is_nan() {
                self.squared_errors += (prediction - *measured).powi(2);
                self.errors += 1.0;
            }
            *measured = prediction;
        }
        self.warm_up = self.warm_up.saturating_sub(1);
        Ok(())
    }

    fn error(&self) -> Option<f64> {
        (self.errors > 0.0).then(|| (self.squared_errors / self.errors).sqrt())
    }
}

struct PredictedRows {
    /// Whether each row could be predicted. The rest is of those that could.
    is_predicted: Vec<bool>,
    predictions: Predictions,
    /// Empty without intervals.
    half_widths: Vec<f64>,
}

/// A model behind the first stage of its pipeline.
struct Predictor {
    model: Arc<Model>,
    intervals: Option<Intervals>,
    assembler: Assembler,
    stale_lags: StaleLags,
    free_run: Option<FreeRun>,
}

impl Predictor {
    fn new(
        model: Arc<Model>,
        intervals: Option<Intervals>,
        assembler: Assembler,
        free_run: Option<usize>,
    ) -> Result<Self> {
        let feeds_back = (0..assembler.targets).any(|cell| assembler.is_lagged(cell));
        if free_run.is_some() && assembler.episodes.is_some() {
            fail!(
                Invalid,
                "`free_run` is for sweeps with lags; an ensemble's rollouts are in rollouts.csv"
            );
        } else if free_run.is_some() && (!feeds_back || model.task.loss.classifies()) {
            fail!(Invalid, "`free_run` needs a numeric target whose own lags are features");
        }
        let free_run = free_run.map(|rows| FreeRun {
            warm_up: rows.max(assembler.longest_lag()),
            squared_errors: 0.0,
            errors: 0.0,
        });
        Ok(Self { model, intervals, stale_lags: StaleLags::new(&assembler), assembler, free_run })
    }

    fn cell_uses(&self) -> Vec<CellUse> {
        let assembler = &self.assembler;
        let mut uses = vec![CellUse::Unused; assembler.wanted.len()];
        if assembler.episodes.is_some() {
            uses.fill(CellUse::Optional);
        } else if self.free_run.is_some() {
            uses[..assembler.targets].fill(CellUse::Optional);
        }
        assembler.inputs.iter().for_each(|origin| uses[origin.cells()].fill(CellUse::Needed));
        uses
    }

    fn rows_together(&self) -> usize {
        let width = self.assembler.empty_chunk().features.max(self.assembler.wanted.len());
        if self.free_run.is_some() { 1 } else { (TOGETHER_VALUES / width).max(1) }
    }

    fn predict(&mut self, cells: &mut [f64]) -> Result<PredictedRows> {
        let is_warming_up = self.free_run.as_ref().is_some_and(|free_run| free_run.warm_up > 0);
        let mut x = Vec::new();
        let mut is_predicted = Vec::new();
        let mut stale = Vec::new();
        for cells in cells.chunks(self.assembler.wanted.len()) {
            let length = x.len();
            self.assembler.forget_at_reset(cells);
            let has_inputs = !is_warming_up && self.assembler.add_inputs(cells, 0, &mut x);
            // An ensemble fills in no missing values.
            if self.assembler.episodes.is_some() && x[length..].iter().any(|value| value.is_nan()) {
                x.truncate(length);
            }
            is_predicted.push(has_inputs && x.len() > length);
            if has_inputs {
                stale.extend(
                    self.stale_lags.deviations().map(|(feature, by)| (length + feature, by)),
                );
            }
            if self.free_run.is_none() {
                self.stale_lags.remember(cells);
                self.assembler.remember(cells);
            }
        }
        let predictions = self.model.predict(&x)?;
        if let Some(free_run) = &mut self.free_run {
            free_run.feed_back(&predictions.values, cells)?;
            self.assembler.remember(cells);
        }
        let mut half_widths = Vec::new();
        if let Some(intervals) = &mut self.intervals {
            half_widths = intervals.half_widths(&x, &predictions)?;
            if !stale.is_empty() && !self.model.task.loss.classifies() {
                stale.into_iter().for_each(|(place, deviation)| x[place] += deviation);
                let moved = self.model.predict(&x)?.values;
                for ((width, after), before) in
                    half_widths.iter_mut().zip(moved).zip(&predictions.values)
                {
                    *width = intervals.widened(*width, after - before);
                }
            }
        }
        Ok(PredictedRows { is_predicted, predictions, half_widths })
    }
}
