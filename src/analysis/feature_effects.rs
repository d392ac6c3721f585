//! How much each feature moves a model's predictions, in the target's own units.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::math::linear::product;
use crate::model::Model;

/// What happens to the predictions when one feature is held at its mean.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Effect {
    /// Its place in [`Names::features`](crate::outcome::Names::features).
    pub feature: usize,
    /// The root mean square of the change. For a linear model of a number, that is the size of the
    /// coefficient times the feature's standard deviation. For classes it is a probability.
    pub size: f64,
    /// Between the feature and what it adds to the prediction; 0 with several outputs.
    pub correlation: f64,
}

/// One learner's effects.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Effects {
    /// The learner.
    pub learner: usize,
    /// Largest first, without the features that change nothing.
    pub features: Vec<Effect>,
}

impl Effects {
    /// Of the learner that has this `model`, over rows of features.
    pub(crate) fn new(learner: usize, model: &Model, rows: &[f64]) -> Result<Self> {
        // Variances would take most of the time.
        let model = Model { posterior: None, ..model.clone() };
        let width = model.task.features;
        let usual = model.predict(rows)?.values;
        let mut features = Vec::new();
        for feature in 0..width {
            let values = || rows.iter().skip(feature).step_by(width);
            let known = || values().filter(|value| !value.is_nan());
            let Some(first) = known().next() else { continue };
            // Summed from the first value, a constant column's mean is exact.
            let mean =
                first + known().map(|value| value - first).sum::<f64>() / known().count() as f64;
            let mut held = rows.to_vec();
            let cells = held.iter_mut().skip(feature).step_by(width);
            cells.filter(|value| !value.is_nan()).for_each(|value| *value = mean);
            let without = model.predict(&held)?.values;
            let changes: Vec<f64> = usual.iter().zip(without).map(|(a, b)| a - b).collect();
            let offsets: Vec<f64> =
                values().map(|value| if value.is_nan() { 0.0 } else { value - mean }).collect();
            let length = |values: &[f64]| product(values, values).sqrt();
            let correlation = match model.task.outputs() {
                1 => product(&changes, &offsets) / length(&changes) / length(&offsets),
                _ => 0.0,
            };
            let size = length(&changes) / (changes.len() as f64).sqrt();
            if size.is_normal() && correlation.is_finite() {
                features.push(Effect { feature, size, correlation });
            }
        }
        features.sort_by(|a, b| b.size.total_cmp(&a.size));
        Ok(Self { learner, features })
    }
}
