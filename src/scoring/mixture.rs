//! Combines a few learners' predictions, with weights that are learned from the targets known so far.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;

use super::expert_weights::ExpertWeights;
use super::predictor_scores::{PredictorScores, add_error};
use super::windows::Windows;
use crate::features::row_chunk::Row;
use crate::format::stored::UnjudgedRow;
use crate::format::{Persist, stored};
use crate::grid::Grid;
use crate::math::loss::{Loss, MAX_SCORES, likeliest};
use crate::table_shape::Lateness;

/// The latest errors that intervals come from, and how many new ones make them worth sorting again.
const RECENT_ERRORS: usize = 512;
const ERRORS_PER_SORT: u64 = 32;
/// Fewer errors have no 95th percentile.
const FEWEST_ERRORS: usize = 19;
const LEVEL: f64 = 0.95;
/// An expert counts as no further from the experts' median than this many of the median's recent
/// errors, so one that blows up cannot take the mixture along.
const REACH: f64 = 4.0;
/// The memories of the mixture's mean losses.
const LATEST_ROWS: f64 = 5.0;
const RECENT_ROWS: f64 = 50.0;
const USUAL_ROWS: f64 = 500.0;
/// Latest losses of this many times the usual are a surprise: the data have changed.
const SURPRISE: f64 = 5.0;
/// Bounds the log loss's slope.
const LEAST_CHANCE: f64 = 1e-6;

/// How the mixture of a sweep's leaders scored. It chose and weighed them by earlier rows alone.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MixtureResult {
    /// In the order of [`Results::score_names`](crate::Results::score_names); `None` where it has no such score.
    pub scores: Vec<Option<f64>>,
    /// As [`Results::curve`](crate::Results::curve).
    pub curve: Vec<f64>,
    /// As [`Results::loss_curve`](crate::Results::loss_curve); empty if it has none.
    pub loss_curve: Vec<f64>,
    /// The learners that it ended with and their shares, the largest first.
    pub shares: Vec<(usize, f64)>,
}

pub struct Mixture {
    loss: Loss,
    quantile: f64,
    delay: u64,
    lateness: Lateness,
    weights: ExpertWeights,
    /// For each clock, the rows whose targets are not yet known.
    waiting: BTreeMap<u32, VecDeque<UnjudgedRow>>,
    /// For each output: the sizes of its latest errors, and the half-width that covers most.
    errors: Vec<VecDeque<f64>>,
    /// For each output: the recent mean squared error of the experts' median.
    median_errors: Vec<f64>,
    /// The mixture's latest, recent and usual loss, for a numeric target.
    mean_losses: [f64; 3],
    pub judged: u64,
    scores: PredictorScores,
    pub half_widths: Vec<f64>,
}

impl Mixture {
    pub fn new(grid: &Grid, windows: Windows) -> Self {
        let task = grid.task();
        let outputs = if task.loss.classifies() { 0 } else { task.outputs() };
        Self {
            loss: task.loss,
            quantile: grid.ranked_quantile(),
            delay: *grid.delays().end() as u64,
            lateness: task.table.lateness,
            weights: ExpertWeights::default(),
            median_errors: Vec::new(),
            scores: PredictorScores::new(windows, grid.ranking_score()),
            waiting: BTreeMap::new(),
            errors: vec![VecDeque::new(); outputs],
            mean_losses: [0.0; 3],
            judged: 0,
            half_widths: vec![f64::NAN; outputs],
        }
    }

    /// Whether the target at the step `earlier` is known at `step`.
    pub fn is_known(&self, earlier: u64, step: u64) -> bool {
        step.saturating_sub(earlier) >= self.lateness.wait(self.delay)
    }

    /// Mixes the `experts`' predictions for a row, which are one after another in `predictions`, as
    /// probabilities or in the target's units. The row's target counts once it is known.
    pub fn predict(
        &mut self,
        experts: &[usize],
        predictions: &[f64],
        row: Row,
        series: u32,
        step: u64,
    ) -> Vec<f64> {
        let clock = if self.lateness == Lateness::SharedSteps { 0 } else { series };
        self.judge_known(clock, step);
        let mixed = self.combine(experts, predictions);
        let values = mixed.mixed.0.clone();
        if row.is_learned() && !mixed.experts.is_empty() {
            let unjudged =
                UnjudgedRow { step, weight: row.weight, targets: row.y.to_vec().into(), ..mixed };
            self.waiting.entry(clock).or_default().push_back(unjudged);
        }
        values
    }

    /// As `predict`, for a row of a single series that is not to be learned, at `step` or later.
    pub fn predict_only(&mut self, experts: &[usize], predictions: &[f64], step: u64) -> Vec<f64> {
        self.judge_known(0, step);
        self.combine(experts, predictions).mixed.0
    }

    fn judge_known(&mut self, clock: u32, step: u64) {
        let mut waiting = std::mem::take(self.waiting.entry(clock).or_default());
        while let Some(known) = waiting.pop_front_if(|earlier| self.is_known(earlier.step, step)) {
            self.judge(&known);
        }
        self.waiting.insert(clock, waiting);
    }

    /// A row without its step, weight and targets. Experts that have diverged have no part in it.
    fn combine(&self, experts: &[usize], predictions: &[f64]) -> UnjudgedRow {
        let outputs = predictions.len() / experts.len();
        let mut row = UnjudgedRow::default();
        row.experts.reserve(experts.len());
        row.predictions.0.reserve(predictions.len());
        for (&expert, own) in experts.iter().zip(predictions.chunks(outputs)) {
            if own.iter().all(|value| value.is_finite()) {
                row.experts.push(expert);
                row.predictions.0.extend(own);
            }
        }
        if row.experts.is_empty() {
            row.mixed.0 = vec![f64::NAN; outputs];
        } else {
            row.medians.0 = self.bring_within_reach(&mut row.predictions.0);
            row.mixed.0 = self.mix(&row.experts, &row.predictions.0, &row.medians.0);
        }
        row
    }

    /// Returns each numeric output's median.
    fn bring_within_reach(&self, predictions: &mut [f64]) -> Vec<f64> {
        let outputs = self.errors.len();
        let median = |output: usize| {
            let mut values: Vec<f64> =
                predictions[output..].iter().step_by(outputs).copied().collect();
            let middle = values.len() / 2;
            let median = *values.select_nth_unstable_by(middle, f64::total_cmp).1;
            if let Some(squared_error) = self.median_errors.get(output) {
                let reach = REACH * squared_error.sqrt();
                let own = predictions[output..].iter_mut().step_by(outputs);
                own.for_each(|value| *value = value.max(median - reach).min(median + reach));
            }
            median
        };
        (0..outputs).map(median).collect()
    }

    fn mix(&self, experts: &[usize], predictions: &[f64], medians: &[f64]) -> Vec<f64> {
        let mut shares = self.weights.shares(experts);
        if shares.iter().all(|&share| share == 0.0) {
            // None has a record, and some may be far off.
            if !self.loss.classifies() {
                return medians.to_vec();
            }
            shares.fill(1.0 / experts.len() as f64);
        }
        let mut mixed = vec![0.0; predictions.len() / experts.len()];
        for (share, own) in shares.iter().zip(predictions.chunks(mixed.len())) {
            mixed.iter_mut().zip(own).for_each(|(mixed, own)| *mixed += share * own);
        }
        mixed
    }

    /// The `experts` with their shares, the largest first.
    pub fn shares(&self, experts: &[usize]) -> Vec<(usize, f64)> {
        let mut all: Vec<_> = experts.iter().copied().zip(self.weights.shares(experts)).collect();
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        all
    }

    /// Scores what it has `mixed` for a row.
    pub fn score(&mut self, mixed: &[f64], Row { y, weight, .. }: Row) {
        let mut scores = [0.0; MAX_SCORES];
        if self.loss.classifies() {
            let chances = if let &[second] = mixed { &[1.0 - second, second] } else { mixed };
            scores[0] = -chances[y[0] as usize].clamp(f64::EPSILON, 1.0).ln();
            scores[1] = (likeliest(chances) == Some(y[0] as usize)).into();
        } else {
            mixed
                .iter()
                .zip(y)
                .for_each(|(mixed, y)| add_error(&mut scores, mixed - y, self.quantile));
        }
        self.scores.add(scores, weight / y.len() as f64);
    }

    /// `None` unless it has scored all the `scored` rows, whose windows have these `weights`.
    pub fn result(&self, experts: &[usize], scored: u64, weights: &[f64]) -> Option<MixtureResult> {
        let is_whole =
            scored > 0 && self.scores.curve.rows == scored && !self.scores.sums[0].is_nan();
        let [curve, loss_curve] = self.scores.curves(weights);
        let scores = self.scores.means(self.loss, weights);
        is_whole.then(|| MixtureResult { scores, curve, loss_curve, shares: self.shares(experts) })
    }

    /// The loss's derivative in each of the mixture's outputs.
    fn slopes(&self, mixed: &[f64], targets: &[f64]) -> Vec<f64> {
        let slope = |(output, &value): (usize, &f64)| match self.loss {
            Loss::Logistic if targets[0] == 1.0 => -1.0 / value.max(LEAST_CHANCE),
            Loss::Logistic => 1.0 / (1.0 - value).max(LEAST_CHANCE),
            Loss::Softmax => -f64::from(output as f64 == targets[0]) / value.max(LEAST_CHANCE),
            Loss::Quantile => f64::from(value > targets[output]) - self.quantile,
            Loss::Huber => (value - targets[output]).signum(),
            _ => value - targets[output],
        };
        mixed.iter().enumerate().map(slope).collect()
    }

    fn judge(&mut self, row: &UnjudgedRow) {
        let (mixed, targets) = (&row.mixed.0, &row.targets.0);
        let slopes = self.slopes(mixed, targets);
        let share = |rows: f64| 1.0 / ((self.judged + 1) as f64).min(rows);
        let errors = mixed.iter().zip(targets).map(|(mixed, target)| mixed - target);
        let loss: f64 = errors.zip(&slopes).map(|(error, slope)| error * slope).sum();
        for (mean, rows) in self.mean_losses.iter_mut().zip([LATEST_ROWS, RECENT_ROWS, USUAL_ROWS])
        {
            *mean += share(rows) * (loss - *mean);
        }
        let [latest, recent, usual] =
            if self.loss.classifies() { [1.0; 3] } else { self.mean_losses };
        let share = share(RECENT_ROWS);
        // In these units, the large errors of the first rows do not set the rates for a long time.
        let regret = |own: &[f64]| {
            let gains = slopes
                .iter()
                .zip(mixed)
                .zip(own)
                .map(|((slope, mixed), own)| slope * (mixed - own));
            row.weight * gains.sum::<f64>() / recent
        };
        let regrets = row.predictions.0.chunks(mixed.len()).map(regret);
        self.weights.add(
            row.experts.iter().copied().zip(regrets),
            self.judged,
            latest > SURPRISE * usual,
        );
        self.judged += 1;
        self.median_errors.resize(row.medians.0.len(), 0.0);
        for ((mean, median), target) in
            self.median_errors.iter_mut().zip(&row.medians.0).zip(targets)
        {
            *mean += share * ((median - target).powi(2) - *mean);
        }
        for (output, errors) in self.errors.iter_mut().enumerate() {
            errors.truncate(RECENT_ERRORS - 1);
            errors.push_front((mixed[output] - targets[output]).abs());
            let is_due =
                self.judged.is_multiple_of(ERRORS_PER_SORT) || self.half_widths[output].is_nan();
            if is_due && errors.len() >= FEWEST_ERRORS {
                let rank = ((LEVEL * (errors.len() + 1) as f64).ceil() as usize).min(errors.len());
                self.half_widths[output] =
                    *Vec::from(errors.clone()).select_nth_unstable_by(rank - 1, f64::total_cmp).1;
            }
        }
    }
}

impl Persist for Mixture {
    type Stored = stored::Mixture;

    fn store(&self) -> Self::Stored {
        Self::Stored {
            records: self.weights.0.clone(),
            median_errors: self.median_errors.clone().into(),
            scores: Some(self.scores.store()),
            waiting: self.waiting.clone(),
            errors: self.errors.iter().map(|errors| Vec::from(errors.clone()).into()).collect(),
            mean_losses: self.mean_losses,
            judged: self.judged,
            half_widths: self.half_widths.clone().into(),
        }
    }

    fn restore(&mut self, stored: Self::Stored) {
        (self.weights.0, self.waiting, self.judged) =
            (stored.records, stored.waiting, stored.judged);
        self.mean_losses = stored.mean_losses;
        self.median_errors = stored.median_errors.into();
        stored.scores.into_iter().for_each(|scores| self.scores.restore(scores));
        self.errors = stored.errors.into_iter().map(|errors| errors.0.into()).collect();
        self.half_widths = stored.half_widths.into();
    }
}
