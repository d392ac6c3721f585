//! Intervals around a model's predictions, calibrated on errors that it made while frozen.

mod drift;

use std::collections::HashMap;

pub use drift::FrozenError;

use super::{Model, Predictions};
use crate::error::Result;
use crate::math::quantiles::{normal_half_width, student_half_width};

/// The rows on which the effect of filling in a feature is measured.
const EFFECT_ROWS: usize = 1024;

/// A model's errors on rows that it had not learned.
#[derive(Default)]
pub struct Calibration {
    /// For each output. Those of the newest copies are in the order of their rows.
    pub errors: Vec<Vec<FrozenError>>,
    /// For each output: what each copy, and then the model, predicts for the same rows.
    pub predictions: Vec<Vec<Vec<f64>>>,
    /// The rows since the first copy was frozen, which make an age of 1.
    pub span: u64,
    /// Those rows' features, with missing values filled in.
    pub x: Vec<f64>,
}

pub struct Intervals {
    /// The model, for rows that are filled in already.
    model: Model,
    /// What each missing feature is filled in with.
    fillings: Vec<f64>,
    /// For each output.
    widths: Vec<Width>,
    /// As in the calibration.
    span: u64,
    /// The rows that it has been asked about, which are taken to follow the run's.
    rows_given: u64,
    normal_multiple: f64,
    /// Empty unless it is calibrated.
    x: Vec<f64>,
    /// By feature: how filling it in moves the predictions for `x`.
    effects: HashMap<usize, Vec<f64>>,
}

#[derive(Clone, Copy)]
struct Width {
    /// At an age of 0: a half-width over the model's own deviation, or the half-width if it has none.
    multiple: f64,
    growth: f64,
    alignment: f64,
}

impl Width {
    fn calibrated(errors: &[FrozenError], predictions: &[Vec<f64>], level: f64) -> Option<Self> {
        let newest = errors.iter().filter(|error| error.is_newest);
        newest.clone().next()?;
        let growth = drift::growth(errors);
        let size = |error: &FrozenError| error.size / drift::scale(growth, error.age);
        let mut sizes: Vec<f64> = newest.clone().map(size).collect();
        // A learner with a long memory falls ever further behind drifting data, and noise may grow.
        let mean_age = newest.clone().map(|error| error.age).sum::<f64>() / sizes.len() as f64;
        let young: Vec<f64> =
            newest.filter(|error| error.age <= mean_age / 2.0).map(size).collect();
        let has_risen = drift::has_risen(&sizes, &young, growth);
        let start = drift::first_recent(sizes.len());
        let recent = if has_risen { bound(&mut sizes[start..], level) } else { 0.0 };
        let alignment = drift::alignment(predictions);
        Some(Self { multiple: bound(&mut sizes, level).max(recent), growth, alignment })
    }
}

/// The size that `level` of further errors stay within.
fn bound(errors: &mut [f64], level: f64) -> f64 {
    errors.sort_by(f64::total_cmp);
    let count = errors.len();
    // A further error is as likely to take any rank among these, whatever their distribution.
    let rank = (level * (count + 1) as f64).ceil() as usize;
    errors.get(rank - 1).copied().unwrap_or_else(|| {
        let mean_square = errors.iter().map(|error| error * error).sum::<f64>() / count as f64;
        (student_half_width(level, count + 1) * mean_square.sqrt()).max(errors[count - 1])
    })
}

impl Intervals {
    /// Those that cover `level`. Without errors to go by they are the model's own, if it has any.
    pub fn new(model: &Model, calibration: Calibration, level: f64) -> Option<Self> {
        let normal_multiple = normal_half_width(level);
        let outputs = calibration.errors.iter().zip(&calibration.predictions);
        let mut widths: Vec<Width> = outputs
            .filter_map(|(errors, predictions)| Width::calibrated(errors, predictions, level))
            .collect();
        if widths.len() < model.task.outputs() {
            let own = Width { multiple: normal_multiple, growth: 0.0, alignment: 0.0 };
            widths = model.has_variances().then(|| vec![own; model.task.outputs()])?;
        }
        let features = model.task.features;
        let rows = calibration.x.chunks(features.max(1));
        let x = rows.clone().step_by(rows.len().div_ceil(EFFECT_ROWS).max(1)).flatten();
        let missing = vec![f64::NAN; features];
        Some(Self {
            fillings: model.stages.imputer.iter().flat_map(|of| of.apply(&missing)).collect(),
            model: model.for_filled_rows(),
            x: x.copied().collect(),
            effects: HashMap::new(),
            widths,
            span: calibration.span,
            rows_given: 0,
            normal_multiple,
        })
    }

    /// A half-width for each of the `predictions` of the rows of `x`, which follow those of earlier calls.
    pub fn half_widths(&mut self, x: &[f64], predictions: &Predictions) -> Result<Vec<f64>> {
        let outputs = self.widths.len();
        let mut widths = Vec::with_capacity(predictions.values.len());
        for _ in 0..predictions.values.len() / outputs {
            self.rows_given += 1;
            // Nothing shows that errors go on growing for longer than they were followed.
            let age = (self.rows_given as f64 / self.span as f64).min(1.0);
            let scale = |of: &Width| drift::future_scale(of.growth, of.alignment, age);
            widths.extend(self.widths.iter().map(|of| of.multiple * scale(of)));
        }
        for (width, variance) in widths.iter_mut().zip(predictions.variances.iter().flatten()) {
            *width *= variance.sqrt();
        }
        if self.x.is_empty() || !x.iter().any(|value| value.is_nan()) {
            return Ok(widths);
        }
        let rows = self.x.len() / self.fillings.len();
        for (row, widths) in x.chunks(self.fillings.len()).zip(widths.chunks_mut(outputs)) {
            let mut moves = Vec::new();
            for feature in (0..row.len()).filter(|&feature| row[feature].is_nan()) {
                moves.resize(rows * outputs, 0.0);
                moves.iter_mut().zip(self.effect(feature)?).for_each(|(sum, by)| *sum += by);
            }
            for (output, width) in widths.iter_mut().enumerate() {
                let squares: f64 =
                    moves.iter().skip(output).step_by(outputs).map(|by| by * by).sum();
                *width = self.widened(*width, (squares / rows as f64).sqrt());
            }
        }
        Ok(widths)
    }

    /// A half-width that also allows for a further error, with this standard deviation.
    pub fn widened(&self, half_width: f64, deviation: f64) -> f64 {
        half_width.hypot(self.normal_multiple * deviation)
    }

    fn effect(&mut self, feature: usize) -> Result<&[f64]> {
        if !self.effects.contains_key(&feature) {
            let mut filled = self.x.clone();
            filled
                .chunks_mut(self.fillings.len())
                .for_each(|row| row[feature] = self.fillings[feature]);
            let before = self.model.predict(&self.x)?.values;
            let after = self.model.predict(&filled)?.values;
            self.effects.insert(feature, after.iter().zip(before).map(|(a, b)| a - b).collect());
        }
        Ok(&self.effects[&feature])
    }
}
