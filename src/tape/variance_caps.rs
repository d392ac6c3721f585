//! How far forgetting may inflate each weight's variance, as a multiple of a learner's own bound.

use crate::format::persist;

/// Unscaled features with a smaller mean square than this get a higher cap in proportion.
const SMALL: f64 = 0.01;
/// Keeps the product with any bound within f32.
const HIGHEST: f64 = 1e15;

#[derive(Clone, Debug)]
pub struct VarianceCaps {
    standardised: bool,
    rows: f64,
    /// Of each scaled feature, over the rows that have been learned.
    square_sums: Vec<f64>,
}
persist!(VarianceCaps => VarianceCaps { rows, square_sums });

impl VarianceCaps {
    pub fn new(weights: usize, standardised: bool) -> Self {
        Self { standardised, rows: 0.0, square_sums: vec![0.0; weights] }
    }

    pub fn take(&mut self, x: &[f64]) {
        self.rows += 1.0;
        self.square_sums.iter_mut().zip(x).for_each(|(sum, value)| *sum += value * value);
    }

    /// A standardised feature that outgrows its burn-in takes the bound along into its new units.
    /// In the user's own units the prior stands as given, so there a cap only rises.
    pub fn each(&self) -> impl Iterator<Item = f64> {
        self.square_sums.iter().map(|&sum| match self.standardised {
            _ if sum == 0.0 => 1.0,
            true => (self.rows / sum).min(1.0),
            false => (SMALL * self.rows / sum).clamp(1.0, HIGHEST),
        })
    }
}
