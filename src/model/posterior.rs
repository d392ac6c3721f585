//! How sure an exact learner is of its weights, read from its state.

use crate::engine::Group;
use crate::learners::covariance_fields::{self, Spread};
use crate::math::factored::{times, variance_along};
use crate::math::linear::{add_scaled, dot, product};

/// The most times that `without_prior` fits again.
const ROUNDS: usize = 64;
/// A share of the weights that is below the rounding of f32.
const NEGLIGIBLE: f64 = 1e-9;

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

    /// P x.
    pub fn times(&self, x: &[f64]) -> Vec<f64> {
        times(&self.upper, &self.diagonal, x)
    }

    /// `x` times the prior's share of the precision, which is near 1 only where rows say little.
    fn pulled(&self, x: &[f64], prior_variance: f64) -> Vec<f64> {
        self.times(x).into_iter().map(|value| value / prior_variance).collect()
    }

    /// `x` pulled once, twice and so on, for as long as anything is left of it.
    fn pulls(&self, x: &[f64], prior_variance: f64) -> Vec<Vec<f64>> {
        let least = NEGLIGIBLE * NEGLIGIBLE * product(x, x);
        let next = |x: &Vec<f64>| (product(x, x) > least).then(|| self.pulled(x, prior_variance));
        std::iter::successors(Some(x.to_vec()), next).skip(1).take(ROUNDS).collect()
    }

    /// The least-squares weights, given those of ridge regression with this covariance and prior.
    /// It fits again and again, each time with the prior centred on the last fit.
    pub fn without_prior(&self, weights: &[f64], prior_variance: f64) -> Vec<f64> {
        let refit = |ridge: &[f64]| {
            let mut change = vec![0.0; ridge.len()];
            for pull in self.pulls(ridge, prior_variance) {
                add_scaled(&mut change, 1.0, &pull);
            }
            // Along directions that the rows leave open, that only magnifies rounding. They are
            // what the pulls leave whole, and are taken out of the change.
            for _ in 0..2 {
                let open = self.pulls(&change, prior_variance).pop().unwrap_or_default();
                add_scaled(&mut change, -1.0, &open);
            }
            add_scaled(&mut change, 1.0, ridge);
            change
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
