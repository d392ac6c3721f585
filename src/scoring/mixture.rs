//! Combines a few learners' predictions, with weights that are learned from the targets known so far
//! by ML-Poly (Gaillard, Stoltz and van Erven, 2014), which has no settings.

use std::collections::{BTreeMap, VecDeque};

use crate::features::row_chunk::Row;
use crate::format::stored::{ExpertRecord, UnjudgedRow};
use crate::format::{Persist, stored};
use crate::grid::Grid;
use crate::math::loss::Loss;
use crate::table_shape::Lateness;

/// The latest errors that intervals come from, and how many new ones make them worth sorting again.
const RECENT_ERRORS: usize = 512;
const ERRORS_PER_SORT: u64 = 32;
/// Fewer errors have no 95th percentile.
const FEWEST_ERRORS: usize = 19;
const LEVEL: f64 = 0.95;

pub struct Mixture {
    loss: Loss,
    quantile: f64,
    delay: u64,
    lateness: Lateness,
    /// By learner, for those that have had a say.
    records: BTreeMap<usize, ExpertRecord>,
    /// For each clock, the rows whose targets are not yet known.
    waiting: BTreeMap<u32, VecDeque<UnjudgedRow>>,
    /// For each output: the sizes of its latest errors, and the half-width that covers most.
    errors: Vec<VecDeque<f64>>,
    judged: u64,
    pub half_widths: Vec<f64>,
}

impl Mixture {
    pub fn new(grid: &Grid) -> Self {
        let task = grid.task();
        let outputs = if task.loss.classifies() { 0 } else { task.outputs() };
        Self {
            loss: task.loss,
            quantile: grid.ranked_quantile(),
            delay: *grid.delays().end() as u64,
            lateness: task.table.lateness,
            records: BTreeMap::new(),
            waiting: BTreeMap::new(),
            errors: vec![VecDeque::new(); outputs],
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
        let mut waiting = self.waiting.remove(&clock).unwrap_or_default();
        while let Some(known) = waiting.pop_front_if(|earlier| self.is_known(earlier.step, step)) {
            self.judge(&known);
        }
        let mixed = self.mix(experts, predictions);
        if row.is_learned() && mixed.iter().all(|value| value.is_finite()) {
            waiting.push_back(UnjudgedRow {
                step,
                weight: row.weight,
                targets: row.y.to_vec().into(),
                experts: experts.to_vec(),
                predictions: predictions.to_vec().into(),
                mixed: mixed.clone().into(),
            });
        }
        self.waiting.insert(clock, waiting);
        mixed
    }

    fn mix(&self, experts: &[usize], predictions: &[f64]) -> Vec<f64> {
        let outputs = predictions.len() / experts.len();
        let each = experts.iter().zip(predictions.chunks(outputs));
        let each = each.filter(|(_, own)| own.iter().all(|value| value.is_finite()));
        let weight = |expert| {
            self.records.get(expert).map_or(0.0, |record| {
                record.regret.max(0.0) / record.squares.max(f64::MIN_POSITIVE)
            })
        };
        let total: f64 = each.clone().map(|(expert, _)| weight(expert)).sum();
        let output = |output: usize| {
            if total > 0.0 && total.is_finite() {
                return each
                    .clone()
                    .map(|(expert, own)| weight(expert) / total * own[output])
                    .sum();
            }
            // No expert has done better than the mixture, and some may be far off.
            let mut values: Vec<f64> = each.clone().map(|(_, own)| own[output]).collect();
            values.sort_by(f64::total_cmp);
            match self.loss.classifies() {
                true => values.iter().sum::<f64>() / values.len() as f64,
                false => values.get(values.len() / 2).copied().unwrap_or(f64::NAN),
            }
        };
        (0..outputs).map(output).collect()
    }

    /// The loss's derivative in each of the mixture's outputs.
    fn slopes(&self, mixed: &[f64], targets: &[f64]) -> Vec<f64> {
        let slope = |(output, &value): (usize, &f64)| match self.loss {
            Loss::Logistic if targets[0] == 1.0 => -1.0 / value.max(1e-6),
            Loss::Logistic => 1.0 / (1.0 - value).max(1e-6),
            Loss::Softmax => -f64::from(output as f64 == targets[0]) / value.max(1e-6),
            Loss::Quantile => f64::from(value > targets[output]) - self.quantile,
            Loss::Huber => (value - targets[output]).signum(),
            _ => value - targets[output],
        };
        mixed.iter().enumerate().map(slope).collect()
    }

    fn judge(&mut self, row: &UnjudgedRow) {
        let (mixed, targets) = (&row.mixed.0, &row.targets.0);
        let slopes = self.slopes(mixed, targets);
        for (&expert, own) in row.experts.iter().zip(row.predictions.0.chunks(mixed.len())) {
            let gains = slopes
                .iter()
                .zip(mixed.iter().zip(own))
                .map(|(slope, (mixed, own))| slope * (mixed - own));
            let regret = row.weight * gains.sum::<f64>();
            if regret.is_finite() {
                let record = self.records.entry(expert).or_default();
                record.regret += regret;
                record.squares += regret * regret;
            }
        }
        self.judged += 1;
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
            records: self.records.clone(),
            waiting: self.waiting.clone(),
            errors: self.errors.iter().map(|errors| Vec::from(errors.clone()).into()).collect(),
            judged: self.judged,
            half_widths: self.half_widths.clone().into(),
        }
    }

    fn restore(&mut self, stored: Self::Stored) {
        (self.records, self.waiting, self.judged) = (stored.records, stored.waiting, stored.judged);
        self.errors = stored.errors.into_iter().map(|errors| errors.0.into()).collect();
        self.half_widths = stored.half_widths.into();
    }
}
