//! One learner as it stands, taken out of its sweep to make predictions in f64.

use crate::engine::Group;
use crate::error::{Result, fail};
use crate::features::scale::Scaler;
use crate::learners::posterior::{self, Spread};
use crate::math::factored::variance_along;
use crate::math::linear::dot;
use crate::task::Task;

/// Predictions for some rows: row after row, a number for each output.
#[derive(Clone, Debug, PartialEq)]
pub struct Predictions {
    /// Targets in the user's units; the later class's probability under the logistic loss;
    /// every class's under softmax.
    pub values: Vec<f64>,
    /// For learners with a posterior: the variance of each target, noise included,
    /// or for `laplace` of the logit.
    pub variances: Option<Vec<f64>>,
}

/// A copy of one learner, with the scaling that it was last fed through.
#[derive(Clone, Debug)]
pub struct Model {
    pub(super) task: Task,
    pub(super) learner: Held,
    pub(super) scaler: Scaler,
    /// Each target's shift and spread.
    pub(super) targets: Vec<(f64, f64)>,
}

/// What a learner's state says about its weights.
#[derive(Clone, Debug)]
pub(super) struct Held {
    pub weights: Vec<f64>,
    posterior: Option<Posterior>,
}

#[derive(Clone, Debug)]
struct Posterior {
    upper: Vec<f64>,
    diagonal: Vec<f64>,
    /// For each output.
    spreads: Vec<Spread>,
    deviations: Vec<f64>,
}

impl Held {
    pub fn new(group: &Group, state: &mut [f64]) -> Self {
        let posterior = group.kernel.family.posterior.map(|spread| {
            let outputs = 0..group.kernel.outputs;
            let spreads: Vec<Spread> =
                outputs.map(|o| spread(&mut group.layout.split(state), o)).collect();
            let mut covariance = posterior::bind(&mut group.layout.split(state));
            let marginals = covariance.marginals();
            let deviations = spreads
                .iter()
                .flat_map(|s| marginals.iter().map(|m| (s.scale * m).sqrt()))
                .collect();
            Posterior {
                upper: covariance.upper.to_vec(),
                diagonal: covariance.diagonal.to_vec(),
                spreads,
                deviations,
            }
        });
        Self { weights: state[group.layout.slots_of("weights")].to_vec(), posterior }
    }

    pub fn deviations(&self) -> Option<&[f64]> {
        self.posterior.as_ref().map(|posterior| &posterior.deviations[..])
    }
}

impl Model {
    /// As [`Results::weights`](crate::Results::weights).
    pub fn weights(&self) -> &[f64] {
        &self.learner.weights
    }

    /// As [`Results::weights_sd`](crate::Results::weights_sd).
    pub fn weights_sd(&self) -> Option<&[f64]> {
        self.learner.deviations()
    }

    /// Predicts each row of `x` as if it were the next in the stream. Nothing is learned.
    /// A task without features has one prediction, for an empty `x`.
    pub fn predict(&self, x: &[f64]) -> Result<Predictions> {
        let (task, features) = (&self.task, self.task.features);
        let rows = x.len().checked_div(features).unwrap_or(1);
        if x.len() != rows * features {
            fail!(Invalid, "{} values are not rows of {features} features", x.len());
        }
        if let Some(index) = x.iter().position(|value| !value.is_finite()) {
            fail!(
                Data,
                "row {}, feature {}: {} is not a finite number",
                index / features,
                index % features,
                x[index]
            );
        }
        let (mut values, mut variances, mut scaler) = (Vec::new(), Vec::new(), self.scaler.clone());
        for row in (0..rows).map(|row| &x[row * features..][..features]) {
            scaler.clone_from(&self.scaler);
            scaler.observe(row);
            let x: Vec<f64> = scaler.scaled(row).chain(task.intercept.then_some(1.0)).collect();
            let outputs: Vec<f64> =
                self.weights().chunks(x.len()).map(|w| dot(0.0, w, &x)).collect();
            values.extend(self.in_users_units(outputs));
            if let Some(Posterior { upper, diagonal, spreads, .. }) = &self.learner.posterior {
                let (along, energy) = (variance_along(upper, diagonal, &x), dot(0.0, &x, &x));
                variances.extend(spreads.iter().zip(&self.targets).map(|(s, (_, unit))| {
                    (s.scale * along + s.drift * energy + s.noise) * unit * unit
                }));
            }
        }
        Ok(Predictions { values, variances: self.learner.posterior.as_ref().map(|_| variances) })
    }

    fn in_users_units(&self, outputs: Vec<f64>) -> Vec<f64> {
        let loss = self.task.loss;
        if !loss.classifies() {
            return outputs
                .iter()
                .zip(&self.targets)
                .map(|(z, (shift, unit))| z * unit + shift)
                .collect();
        }
        // A classifier's slope is its probability minus the label.
        let (labels, mut probabilities) = (vec![0.0; outputs.len()], outputs.clone());
        loss.assess(&outputs, &labels, &labels, 0.0, &mut probabilities);
        probabilities
    }
}
