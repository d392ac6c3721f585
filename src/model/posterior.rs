//! How sure an exact learner is of its weights, read from its state.

use crate::engine::Group;
use crate::learners::covariance_fields::{self, Spread};
use crate::math::factored::{times, variance_along};
use crate::math::linear::dot;

/// Rounds of `without_prior`. Each multiplies the prior's pull by the prior's share of the precision.
const ROUNDS: usize = 64;

/// The covariance as U·D·Uᵀ, and what it means for each output.
#[derive(Clone, Debug)]
pub struct Posterior {
    upper: Vec<f64>,
    diagonal: Vec<f64>,
    spreads: Vec<Spread>,
    /// The standard deviation of each weight, output after output.
    pub deviations: Vec<f64>,
}

impl Posterior {
    /// Of the member of `group` that has this state, if its family has a posterior.
    pub fn read(group: &Group, state: &mut [f64]) -> Option<Self> {
        let spread = group.kernel.family.posterior?;
        let outputs = 0..group.kernel.outputs;
        let spreads: Vec<Spread> =
            outputs.map(|output| spread(&mut group.layout.split(state), output)).collect();
        let mut covariance = covariance_fields::bind(&mut group.layout.split(state));
        let marginals = covariance.marginals();
        let variances = spreads
            .iter()
            .flat_map(|spread| marginals.iter().map(|marginal| spread.scale * marginal));
        let deviations = variances.map(f64::sqrt).collect();
        Some(Self {
            upper: covariance.upper.to_vec(),
            diagonal: covariance.diagonal.to_vec(),
            spreads,
            deviations,
        })
    }

    /// The least-squares weights, given those of ridge regression with this covariance and prior.
    /// It fits again and again, each time with the prior centred on the last fit.
    pub fn without_prior(&self, weights: &[f64], prior_variance: f64) -> Vec<f64> {
        let pull = |centre: Vec<f64>| -> Vec<f64> {
            let product = times(&self.upper, &self.diagonal, &centre);
            product.into_iter().map(|value| value / prior_variance).collect()
        };
        let plus = |a: &[f64], sign: f64, b: &[f64]| -> Vec<f64> {
            a.iter().zip(b).map(|(a, b)| a + sign * b).collect()
        };
        let refit = |ridge: &[f64]| {
            let next = |change: Vec<f64>, _| pull(plus(ridge, 1.0, &change));
            let mut change = (0..ROUNDS).fold(vec![0.0; ridge.len()], next);
            // Along directions that the rows leave open, the rounds only magnify rounding. Those are
            // what the prior's pull leaves whole, so they are taken out of the change.
            for _ in 0..2 {
                let open = (0..ROUNDS).fold(change.clone(), |part, _| pull(part));
                change = plus(&change, -1.0, &open);
            }
            plus(ridge, 1.0, &change)
        };
        weights.chunks(self.diagonal.len()).flat_map(refit).collect()
    }

    /// Writes each output's variance at the scaled features `x`, noise included.
    pub fn predict_variances(&self, x: &[f64], variances: &mut [f64]) {
        let along = variance_along(&self.upper, &self.diagonal, x);
        let energy = dot(0.0, x, x);
        for (variance, spread) in variances.iter_mut().zip(&self.spreads) {
            *variance = spread.scale * along + spread.drift * energy + spread.noise;
        }
    }
}
