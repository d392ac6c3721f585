//! A linear learner's weights in the input's own units.

use std::collections::HashMap;

use super::Model;
use crate::error::{Result, fail};

impl Model {
    /// For each output in turn: a coefficient for each feature and each polynomial term, then a
    /// constant. They give the target in the user's units, or the logits of classes.
    pub fn coefficients(&self) -> Result<Vec<f64>> {
        if self.network.is_some() || self.expander.cosines > 0 {
            fail!(
                Invalid,
                "a network and a model on Fourier features have no coefficients in the input's units"
            );
        }
        let (features, terms) = (self.task.features, self.task.terms());
        let single = |j: usize| vec![j];
        let products: Vec<Vec<usize>> =
            (0..features).map(single).chain(self.expander.products.clone()).collect();
        let places: HashMap<&[usize], usize> = products.iter().map(|of| &of[..]).zip(0..).collect();

        let mut all = Vec::new();
        for (o, weights) in self.weights().chunks(self.task.weights()).enumerate() {
            let mut own = vec![0.0; terms + 1];
            own[terms] = weights.get(terms).copied().unwrap_or(0.0);
            for (term, (shift, factor)) in self.scaler.standards().enumerate() {
                let weight = weights[term] * factor;
                own[terms] -= weight * shift;
                // Multiplied out, each factor gives either its feature or its shift.
                let mut parts = HashMap::from([(Vec::new(), weight)]);
                for &j in &products[term] {
                    let (shift, factor) =
                        if term < features { (0.0, 1.0) } else { self.expander.standards[j] };
                    for (of, weight) in std::mem::take(&mut parts) {
                        *parts.entry([&of[..], &[j]].concat()).or_default() += weight * factor;
                        *parts.entry(of).or_default() -=
                            weight * factor * (shift + self.imputer.origins[j]);
                    }
                }
                for (of, weight) in parts {
                    own[places.get(&of[..]).copied().unwrap_or(terms)] += weight;
                }
            }
            let (shift, unit) =
                if self.task.loss.classifies() { (0.0, 1.0) } else { self.targets[o] };
            own.iter_mut().for_each(|coefficient| *coefficient *= unit);
            own[terms] += shift;
            all.extend(own);
        }
        Ok(all)
    }
}
