//! A linear learner's weights in the input's own units.

use std::collections::BTreeMap;

use super::Model;
use crate::error::{Result, fail};
use crate::features::scaling::Scaler;
use crate::math::linear::product;

impl Model {
    /// For each output in turn: a coefficient for each feature and each polynomial term, then a
    /// constant. They give the target in the user's units, or the logits of classes.
    pub fn coefficients(&self) -> Result<Vec<f64>> {
        let expander = &self.stages.expander;
        let Some(imputer) = &self.stages.imputer else {
            fail!(Invalid, "an ensemble has no coefficients; export it as safetensors");
        };
        if self.linear_weights.is_empty() {
            fail!(
                Invalid,
                "a network has no coefficients; choose a linear `learner` from the summary"
            );
        } else if expander.cosines > 0 {
            fail!(Invalid, "a model on Fourier features has no coefficients in the input's units");
        }
        let features = expander.scale.shifts.len();
        let constant = expander.width();
        let origins = expander.pick(&imputer.origins, &mut Vec::new()).to_vec();
        let products: Vec<Vec<usize>> =
            (0..features).map(|j| vec![j]).chain(expander.products.clone()).collect();
        let places: BTreeMap<&[usize], usize> =
            products.iter().map(|of| &of[..]).zip(0..).collect();
        let scale = &self.scaler.features;

        let mut all = Vec::new();
        let Scaler { meters, targets, .. } = &self.scaler;
        let stride = self.heads.shape.last().stride;
        for output in 0..self.task.outputs() {
            let weights: Vec<f64> =
                self.heads.weights[output..].iter().step_by(stride).copied().collect();
            let mut coefficients = vec![0.0; constant + 1];
            let mut slopes: Vec<f64> =
                weights.iter().zip(&scale.factors).map(|(a, b)| a * b).collect();
            coefficients[constant] =
                weights.get(constant).copied().unwrap_or(0.0) - product(&slopes, &scale.shifts);
            meters.features.iter().for_each(|&(feature, meter)| slopes[meter] -= slopes[feature]);
            for &(_, meter) in meters.targets.iter().filter(|(target, _)| *target == output) {
                slopes[meter] += targets.factors[output];
            }
            for (term, (product, &weight)) in products.iter().zip(&slopes).enumerate() {
                // Multiplied out, each factor gives either its feature or its shift.
                let mut parts = BTreeMap::from([(Vec::new(), weight)]);
                for &j in product {
                    let factor = if term < features { 1.0 } else { expander.scale.factors[j] };
                    let shift =
                        origins[j] + if term < features { 0.0 } else { expander.scale.shifts[j] };
                    for (of, weight) in std::mem::take(&mut parts) {
                        *parts.entry([&of[..], &[j]].concat()).or_default() += weight * factor;
                        *parts.entry(of).or_default() -= weight * factor * shift;
                    }
                }
                for (of, weight) in parts {
                    coefficients[places.get(&of[..]).copied().unwrap_or(constant)] += weight;
                }
            }
            if !self.task.loss.classifies() {
                coefficients
                    .iter_mut()
                    .for_each(|coefficient| *coefficient *= targets.spreads[output]);
                coefficients[constant] += targets.shifts[output];
            }
            all.extend(coefficients);
        }
        Ok(all)
    }

    /// The matrix P for the first output's coefficients. It `has_units` if it is in the target's,
    /// and not in those of a noise of 1.
    pub(crate) fn covariance(&self, has_units: bool) -> Result<Vec<f64>> {
        let Some(posterior) = &self.posterior else {
            fail!(
                Invalid,
                "only rls, kalman and laplace have a covariance; choose such a `learner` from the summary"
            );
        };
        // The coefficients are a linear map of the weights, plus the target's shift. Unit weights show it.
        let (weights, stride) = (self.heads.shape.last().inputs, self.heads.shape.last().stride);
        let count = self.stages.expander.width() + 1;
        let mut probe = self.clone();
        probe.heads.weights.fill(0.0);
        probe.scaler.targets.shifts.fill(0.0);
        probe.scaler.meters.targets.clear();
        if !has_units {
            probe.scaler.targets.spreads.fill(1.0);
        }
        let mut map = vec![vec![0.0; weights]; count];
        for weight in 0..weights {
            probe.heads.weights[weight * stride] = 1.0;
            map.iter_mut().zip(probe.coefficients()?).for_each(|(row, value)| row[weight] = value);
            probe.heads.weights[weight * stride] = 0.0;
        }
        let columns = map.iter().map(|row| posterior.times(row));
        Ok(columns.flat_map(|column| map.iter().map(move |row| product(row, &column))).collect())
    }
}
