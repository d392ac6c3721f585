//! How sure an exact learner is of its weights, read from its state.

use crate::engine::Group;
use crate::learners::covariance_fields::{self, Spread};
use crate::math::factored::variance_along;
use crate::math::linear::dot;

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

    /// Writes each output's variance at the scaled features `x`, noise included.
    pub fn predict_variances(&self, x: &[f64], variances: &mut [f64]) {
        let along = variance_along(&self.upper, &self.diagonal, x);
        let energy = dot(0.0, x, x);
        for (variance, spread) in variances.iter_mut().zip(&self.spreads) {
            *variance = spread.scale * along + spread.drift * energy + spread.noise;
        }
    }
}
