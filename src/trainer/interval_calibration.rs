//! Finds the errors that a learner made while frozen, which its intervals are calibrated on.

use super::Trainer;
use super::models::append_weights;
use crate::error::Result;
use crate::features::row_chunk::RowChunk;
use crate::model::intervals::Calibration;
use crate::model::{Model, Predictions};
use crate::scoring::frozen_weights::{FrozenGroup, Stretch};

impl Trainer {
    /// A numeric learner's errors on the latest stretches, each by its weights from the start.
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
        let rehearsed = stretches.whole().next_back().filter(|_| self.is_rehearsed(index));
        let mut found =
            Calibration { errors: vec![Vec::new(); model.task.outputs()], x: Vec::new() };
        // A copy that was trained for its epochs has learned all but the last two stretches.
        let unseen = if rehearsed.is_some() { 2 } else { usize::MAX };
        for stretch in stretches.latest.iter().rev().take(unseen) {
            let frozen = frozen_at(rehearsed.unwrap_or(stretch));
            add_errors(&mut found.errors, &frozen, &model, &stretch.sample)?;
            found.x.extend_from_slice(&stretch.sample.x);
        }
        Ok(found)
    }
}

/// The geometric mean of each output's variances.
fn usual_variances(variances: &[f64], outputs: usize) -> Vec<f64> {
    let usual = |output| {
        let logarithms =
            variances.iter().skip(output).step_by(outputs).map(|variance: &f64| variance.ln());
        (logarithms.sum::<f64>() * outputs as f64 / variances.len() as f64).exp()
    };
    (0..outputs).map(usual).collect()
}

/// Adds each output's errors by `frozen`, over its own deviations if it has any. A network's rise
/// and fall together as it learns, so they are first brought to the level of the `latest` model's.
fn add_errors(
    errors: &mut [Vec<f64>],
    frozen: &Model,
    latest: &Model,
    rows: &RowChunk,
) -> Result<()> {
    let Predictions { values, variances, .. } = frozen.predict(&rows.x)?;
    let [variances, wanted] = [variances, latest.predict(&rows.x)?.variances]
        .map(|variances| variances.unwrap_or_else(|| vec![1.0; values.len()]));
    let [usual, wanted] = [&variances, &wanted].map(|all| usual_variances(all, rows.targets));
    // A task without features has one prediction for all its rows.
    let predicted = values.iter().zip(&variances).cycle();
    for (place, (target, (prediction, variance))) in rows.y.iter().zip(predicted).enumerate() {
        let output = place % rows.targets;
        let error =
            (prediction - target).abs() / (variance / usual[output] * wanted[output]).sqrt();
        errors[output].extend(error.is_finite().then_some(error));
    }
    Ok(())
}
