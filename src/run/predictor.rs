//! A trained learner behind the first stage of its pipeline, which predicts rows of cells.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use super::stale_lags::StaleLags;
use crate::columns::find_in_new_input::CellUse;
use crate::error::{Result, fail};
use crate::features::assembly::Assembler;
use crate::model::intervals::Intervals;
use crate::model::{Model, Predictions};
use crate::task::Task;
use crate::trainer::{Panel, SeriesModel};

/// Features that are assembled and predicted at a time.
const TOGETHER_VALUES: usize = 1 << 16;

/// A simulation, in which the target's lags are the model's own predictions.
struct FreeRun {
    /// The first steps of each series, which are measured.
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
        Ok(())
    }
}

#[derive(Default)]
pub struct PredictedRows {
    /// Whether each row could be predicted. The rest is of those that could.
    pub is_predicted: Vec<bool>,
    pub predictions: Predictions,
    /// Empty without intervals.
    pub half_widths: Vec<f64>,
}

pub enum Models<'a> {
    One(Arc<Model>, Option<Box<Intervals>>),
    /// A learner of a panel, with intervals of this level, and its model for each series so far.
    BySeries {
        panel: &'a mut Panel,
        learner: usize,
        level: f64,
        known: HashMap<u32, Option<SeriesModel>>,
    },
}

/// The cells that features, times and series come from are needed, and the others unused.
pub fn feature_uses(assembler: &Assembler) -> Vec<CellUse> {
    let mut uses = vec![CellUse::Unused; assembler.wanted.len()];
    assembler.inputs.iter().for_each(|origin| uses[origin.cells()].fill(CellUse::Needed));
    let times =
        assembler.clock.iter().flat_map(|clock| clock.time_of_day.into_iter().chain([clock.cell]));
    times.chain(assembler.series).for_each(|cell| uses[cell] = CellUse::Needed);
    uses
}

pub struct Predictor<'a> {
    models: Models<'a>,
    classifies: bool,
    pub assembler: Assembler,
    stale_lags: StaleLags,
    free_run: Option<FreeRun>,
}

impl<'a> Predictor<'a> {
    pub fn new(
        models: Models<'a>,
        task: &Task,
        assembler: Assembler,
        free_run: Option<usize>,
    ) -> Result<Self> {
        let classifies = task.loss.classifies();
        let feeds_back = (0..assembler.targets).any(|cell| assembler.is_lagged(cell));
        if free_run.is_some() && assembler.episodes.is_some() {
            fail!(
                Invalid,
                "`free_run` is for sweeps with lags; an ensemble's rollouts are in rollouts.csv"
            );
        } else if free_run.is_some() && (!feeds_back || classifies) {
            fail!(Invalid, "`free_run` needs a numeric target whose own lags are features");
        }
        let free_run = free_run.map(|rows| FreeRun {
            warm_up: rows.max(assembler.longest_lag()),
            squared_errors: 0.0,
            errors: 0.0,
        });
        Ok(Self { models, classifies, stale_lags: StaleLags::new(&assembler), assembler, free_run })
    }

    pub fn has_intervals(&self) -> bool {
        match &self.models {
            Models::One(_, intervals) => intervals.is_some(),
            Models::BySeries { .. } => !self.classifies && self.free_run.is_none(),
        }
    }

    /// A free run's root mean squared error.
    pub fn free_run_error(&self) -> Option<f64> {
        let free_run = self.free_run.as_ref().filter(|free_run| free_run.errors > 0.0)?;
        Some((free_run.squared_errors / free_run.errors).sqrt())
    }

    /// The series that it has met and has no model for.
    pub fn unknown_series(&self) -> Vec<String> {
        let Models::BySeries { known, .. } = &self.models else { return Vec::new() };
        let mut numbers: Vec<u32> =
            known.iter().filter(|own| own.1.is_none()).map(|own| *own.0).collect();
        numbers.sort_unstable();
        numbers.into_iter().filter_map(|number| self.assembler.series_name(number)).collect()
    }

    /// `forecasts` says whether the targets are wanted, to tell where the data end.
    pub fn cell_uses(&self, forecasts: bool) -> Vec<CellUse> {
        let assembler = &self.assembler;
        let mut uses = feature_uses(assembler);
        let optional = match assembler.episodes {
            Some(_) => uses.len(),
            None if self.free_run.is_some() || forecasts => assembler.targets,
            None => 0,
        };
        let unused = uses[..optional].iter_mut().filter(|own| **own == CellUse::Unused);
        unused.for_each(|own| *own = CellUse::Optional);
        uses
    }

    pub fn rows_together(&self) -> usize {
        let width = self.assembler.empty_chunk().features.max(self.assembler.wanted.len());
        let is_one_by_one = self.free_run.is_some() || self.assembler.series.is_some();
        if is_one_by_one { 1 } else { (TOGETHER_VALUES / width).max(1) }
    }

    /// `cells` are of no more than `rows_together` rows.
    pub fn predict(&mut self, cells: &mut [f64]) -> Result<PredictedRows> {
        let mut found = PredictedRows::default();
        let mut x = Vec::new();
        let mut stale = Vec::new();
        let mut series = 0;
        let width = self.assembler.wanted.len();
        for cells in cells.chunks(width) {
            let length = x.len();
            let skipped = self.assembler.skipped_steps;
            let stamp = self.assembler.move_to(cells)?;
            series = stamp.map_or(0, |stamp| stamp.series);
            self.stale_lags.skip(self.assembler.skipped_steps - skipped);
            self.assembler.forget_at_reset(cells);
            let is_warming_up = self
                .free_run
                .as_ref()
                .is_some_and(|free_run| self.assembler.depth() < free_run.warm_up);
            let has_inputs = !is_warming_up && self.assembler.add_inputs(cells, 0, &mut x);
            // An ensemble fills in no missing values.
            if self.assembler.episodes.is_some() && x[length..].iter().any(|value| value.is_nan()) {
                x.truncate(length);
            }
            found.is_predicted.push(has_inputs && x.len() > length);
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
        match &mut self.models {
            Models::One(model, intervals) => {
                found.predictions = model.predict(&x)?;
                if let Some(intervals) = intervals {
                    found.half_widths = intervals.half_widths(&x, &found.predictions)?;
                    if !stale.is_empty() && !self.classifies {
                        stale.into_iter().for_each(|(place, deviation)| x[place] += deviation);
                        let moves =
                            model.predict(&x)?.values.into_iter().zip(&found.predictions.values);
                        for (width, (after, before)) in found.half_widths.iter_mut().zip(moves) {
                            *width = intervals.widened(*width, after - before);
                        }
                    }
                }
            }
            Models::BySeries { panel, learner, level, known } => {
                let model = match known.entry(series) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => entry.insert(panel.model(*learner, series as usize)?),
                };
                match model.as_ref().filter(|_| found.is_predicted[0]) {
                    Some(model) => {
                        found.predictions = model.predict(&x)?;
                        let count = if self.classifies || self.free_run.is_some() {
                            0
                        } else {
                            found.predictions.values.len()
                        };
                        found.half_widths = vec![model.half_width(*level); count];
                    }
                    None => found.is_predicted[0] = false,
                }
            }
        }
        if let Some(free_run) = &mut self.free_run {
            free_run.feed_back(&found.predictions.values, cells)?;
            self.assembler.remember(cells);
        }
        Ok(found)
    }
}
