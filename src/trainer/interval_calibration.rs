//! Finds the errors that a learner made while frozen, which its intervals are calibrated on.

use super::Trainer;
use super::models::append_weights;
use crate::error::Result;
use crate::model::intervals::{Calibration, FrozenError};
use crate::model::{Model, Predictions};
use crate::scoring::frozen_weights::{FrozenGroup, Stretch};

/// The most copies that are scored on one stretch. Older ones say little more, and take as long.
const COPIES: usize = 3;
/// The rows on which the copies are compared with each other.
const COMMON_ROWS: usize = 256;

impl Trainer {
    /// A numeric learner's errors on the latest stretches, each by its weights from the start of
    /// that stretch and of those just before it.
    pub fn calibration(&mut self, learner: usize) -> Result<Calibration> {
        let model = self.model(learner)?.for_filled_rows();
        let Some(stretches) = self.stretches.as_ref().filter(|_| !model.task.loss.classifies())
        else {
            return Ok(Calibration::default());
        };
        let (index, members) = self.locate(learner)?;
        let group = &self.groups[index];
        let length = group.layout.slots_of("weights").len();
        let candidate = stretches.candidates[index].binary_search(&members.start).ok();
        let frozen_at = |stretch: &Stretch| {
            // A learner that was not copied stands in for itself, having learned each row once.
            let mut frozen = model.clone();
            if let Some(place) = candidate {
                let FrozenGroup { scaler, weights } = &stretch.groups[index];
                let weights =
                    weights[place * length..][..length].iter().map(|&weight| weight.into());
                frozen.scaler = scaler.clone();
                frozen.heads.weights.clear();
                append_weights(&mut frozen.heads, &group.kernel, &weights.collect::<Vec<_>>());
            }
            frozen
        };
        // A copy that was trained for its epochs has learned all but the last two stretches.
        let is_rehearsed = self.is_rehearsed(index) && stretches.whole().len() > 0;
        let first = if is_rehearsed { stretches.latest.len() - 2 } else { 0 };
        let unseen: Vec<&Stretch> = stretches.latest.range(first..).collect();
        let copied = if is_rehearsed { &unseen[..1] } else { &unseen };
        let copies: Vec<Model> = copied.iter().copied().map(frozen_at).collect();
        let most_copies = if candidate.is_some() { COPIES } else { 1 };

        let now = self.pipeline.rows_passed();
        let span = unseen.first().map_or(0, |first| now - first.arrived);
        let outputs = model.task.outputs();
        let mut found = Calibration {
            errors: vec![Vec::new(); outputs],
            predictions: vec![Vec::new(); outputs],
            span,
            x: Vec::new(),
        };
        let mut rows_before = 0;
        for (number, Stretch { arrived, sample, .. }) in unseen.iter().enumerate() {
            // A sample is spread evenly over its stretch.
            let end = unseen.get(number + 1).map_or(now, |next| next.arrived);
            let step = (end - arrived) as f64 / sample.len() as f64;
            let wanted = usual_variances(&model.predict(&sample.x)?, outputs);
            let newest = number.min(copies.len() - 1);
            for copy in (0..=newest).rev().take(most_copies) {
                let waited = (arrived - copied[copy].arrived) as f64;
                let sizes = error_sizes(&copies[copy].predict(&sample.x)?, &wanted, &sample.y);
                for (place, size) in
                    sizes.into_iter().enumerate().filter(|(_, size)| size.is_finite())
                {
                    let row = place / outputs;
                    found.errors[place % outputs].push(FrozenError {
                        size,
                        row: rows_before + row,
                        copy,
                        age: (waited + step * (row as f64 + 0.5)) / span as f64,
                        is_newest: copy == newest,
                    });
                }
            }
            rows_before += sample.len();
            found.x.extend_from_slice(&sample.x);
        }
        let common = &found.x[..found.x.len().min(COMMON_ROWS * model.task.features)];
        for copy in copies.iter().chain([&model]) {
            let values = copy.predict(common)?.values;
            for (output, own) in found.predictions.iter_mut().enumerate() {
                own.push(values.iter().skip(output).step_by(outputs).copied().collect());
            }
        }
        Ok(found)
    }
}

/// The geometric mean of each output's variances, or 1 without any.
fn usual_variances(predictions: &Predictions, outputs: usize) -> Vec<f64> {
    let Some(variances) = &predictions.variances else { return vec![1.0; outputs] };
    let usual = |output| {
        let logarithms =
            variances.iter().skip(output).step_by(outputs).map(|variance: &f64| variance.ln());
        (logarithms.sum::<f64>() * outputs as f64 / variances.len() as f64).exp()
    };
    (0..outputs).map(usual).collect()
}

/// The errors of a frozen copy, over its own deviations if it has any. A network's rise and fall
/// together as it learns, so they are first brought to the latest model's `wanted` variances.
fn error_sizes(frozen: &Predictions, wanted: &[f64], targets: &[f64]) -> Vec<f64> {
    let usual = usual_variances(frozen, wanted.len());
    let size = |(place, target): (usize, &f64)| {
        // A task without features has one prediction for all its rows.
        let (output, place) = (place % wanted.len(), place % frozen.values.len());
        let variance = frozen.variances.as_ref().map_or(1.0, |variances| variances[place]);
        (frozen.values[place] - target).abs() / (variance / usual[output] * wanted[output]).sqrt()
    };
    targets.iter().enumerate().map(size).collect()
}
