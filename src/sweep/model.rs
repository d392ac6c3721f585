//! One learner as it stands, taken out of its sweep to make predictions in f64.

use crate::engine::Group;
use crate::error::{Result, fail};
use crate::features::expand::Expander;
use crate::features::impute::Imputer;
use crate::features::scale::Scaler;
use crate::learners::posterior::{self, Spread};
use crate::math::factored::variance_along;
use crate::math::linear::dot;
use crate::math::network::{Pass, Shape};
use crate::pool::{Pool, Scoring};
use crate::task::Task;

/// Predictions for some rows: row after row, a number for each output.
#[derive(Clone, Debug, PartialEq)]
pub struct Predictions {
    /// Targets in the user's units; the later class's probability under the logistic loss;
    /// every class's under softmax.
    pub values: Vec<f64>,
    /// For learners with a posterior or a Gaussian output: the variance of each target, noise included,
    /// or for `laplace` of the logit.
    pub variances: Option<Vec<f64>>,
}

/// A copy of one learner, with the scaling that it was last fed through.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) task: Task,
    pub(super) imputer: Imputer,
    pub(super) expander: Expander,
    pub(super) network: Option<Shape>,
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
    pub(crate) fn of<K: Scoring>(pool: &mut Pool<K>, learner: usize) -> Result<Self> {
        let (index, members) = pool.locate(learner)?;
        let (mut states, group, intake) =
            (pool.read(index, members)?, &pool.groups[index], &pool.intake);
        Ok(Self {
            task: pool.grid.task().clone(),
            imputer: intake.imputer.clone(),
            expander: intake.expander.clone(),
            network: group.kernel.network.clone(),
            learner: Held::new(group, &mut states.values),
            scaler: intake.feeds[group.feed].scaler().clone(),
            targets: intake.calibration.targets.clone(),
        })
    }

    /// As [`Results::weights`](crate::Results::weights).
    pub fn weights(&self) -> &[f64] {
        if self.network.is_some() { &[] } else { &self.learner.weights }
    }

    /// As [`Results::weights_sd`](crate::Results::weights_sd).
    pub fn weights_sd(&self) -> Option<&[f64]> {
        self.learner.deviations()
    }

    /// Predicts each row of `x`, with the scaling as it stood. Nothing is learned.
    /// A task without features has one prediction, for an empty `x`.
    pub fn predict(&self, x: &[f64]) -> Result<Predictions> {
        let (task, features) = (&self.task, self.task.features);
        let rows = x.len().checked_div(features).unwrap_or(1);
        if x.len() != rows * features {
            fail!(Invalid, "{} values are not rows of {features} features", x.len());
        }
        if let Some(index) = x.iter().position(|value| value.is_infinite()) {
            let (row, feature) = (index / features, index % features);
            fail!(Data, "row {row}, feature {feature}: {} is not a finite number", x[index]);
        }
        let (mut values, mut variances) = (Vec::new(), Vec::new());
        let (mut filled, mut terms, mut scaled) = (Vec::new(), Vec::new(), Vec::new());
        let mut pass = self.network.as_ref().map(|shape| (shape, Pass::new(shape)));
        for row in (0..rows).map(|row| &x[row * features..][..features]) {
            [&mut filled, &mut terms, &mut scaled].into_iter().for_each(Vec::clear);
            filled.extend(row.iter().enumerate().map(|(j, &value)| self.imputer.filled(j, value)));
            self.expander.expand(&filled, &mut terms);
            scaled.extend(self.scaler.scaled(&terms).chain(task.intercept.then_some(1.0)));
            let (x, first) = (&scaled[..], values.len());
            if let Some((shape, pass)) = &mut pass {
                pass.forward(&self.learner.weights, x);
                if shape.gaussian {
                    pass.finish_gaussian(false);
                }
                let (means, spreads) = pass.outputs(0).split_at(shape.outputs);
                values.extend(means);
                variances.extend(spreads);
            } else {
                values.extend(self.weights().chunks(x.len()).map(|w| dot(0.0, w, x)));
            }
            if let Some(Posterior { upper, diagonal, spreads, .. }) = &self.learner.posterior {
                let (along, energy) = (variance_along(upper, diagonal, x), dot(0.0, x, x));
                variances
                    .extend(spreads.iter().map(|s| s.scale * along + s.drift * energy + s.noise));
            }
            self.to_users_units(&mut values[first..]);
        }
        for (variance, (_, unit)) in variances.iter_mut().zip(self.targets.iter().cycle()) {
            *variance *= unit * unit;
        }
        Ok(Predictions { values, variances: self.has_variances().then_some(variances) })
    }

    /// Whether its predictions come with variances.
    pub fn has_variances(&self) -> bool {
        self.learner.posterior.is_some()
            || self.network.as_ref().is_some_and(|shape| shape.gaussian)
    }

    fn to_users_units(&self, outputs: &mut [f64]) {
        if self.task.loss.classifies() {
            self.task.loss.to_probabilities(outputs);
        } else {
            outputs
                .iter_mut()
                .zip(&self.targets)
                .for_each(|(z, (shift, unit))| *z = *z * unit + shift);
        }
    }
}
