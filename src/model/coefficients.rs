//! A linear learner's weights in the input's own units.

use std::collections::BTreeMap;

use super::Model;
use crate::error::{Result, fail};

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
        let features = self.task.features;
        let constant = self.task.terms();
        let products: Vec<Vec<usize>> =
            (0..features).map(|j| vec![j]).chain(expander.products.clone()).collect();
        let places: BTreeMap<&[usize], usize> =
            products.iter().map(|of| &of[..]).zip(0..).collect();
        let scale = &self.scaler.features;

        let mut all = Vec::new();
        for (output, weights) in self.weights().chunks(self.task.weights()).enumerate() {
            let mut coefficients = vec![0.0; constant + 1];
            coefficients[constant] = weights.get(constant).copied().unwrap_or(0.0);
            for (term, product) in products.iter().enumerate() {
                let weight = weights[term] * scale.factors[term];
                coefficients[constant] -= weight * scale.shifts[term];
                // Multiplied out, each factor gives either its feature or its shift.
                let mut parts = BTreeMap::from([(Vec::new(), weight)]);
                for &j in product {
                    let factor = if term < features { 1.0 } else { expander.scale.factors[j] };
                    let shift = imputer.origins[j]
                        + if term < features { 0.0 } else { expander.scale.shifts[j] };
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
                let targets = &self.scaler.targets;
                coefficients
                    .iter_mut()
                    .for_each(|coefficient| *coefficient *= targets.spreads[output]);
                coefficients[constant] += targets.shifts[output];
            }
            all.extend(coefficients);
        }
        Ok(all)
    }
}
