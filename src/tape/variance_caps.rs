//! How far forgetting may inflate each weight's variance, as a multiple of a learner's own bound.

use serde::{Deserialize, Serialize};

use crate::features::scale::Scale;
use crate::task::Task;

/// Unscaled features with a smaller mean square than this get a higher ceiling in proportion.
const SMALL: f64 = 0.01;
/// Keeps the product with any bound within f32.
const HIGHEST: f64 = 1e15;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VarianceCaps {
    standardised: bool,
    rows: f64,
    /// Of each scaled feature, over the rows that have been learned.
    square_sums: Vec<f64>,
}

impl VarianceCaps {
    pub fn new(task: &Task) -> Self {
        let standardised = task.scale == Scale::Auto;
        Self { standardised, rows: 0.0, square_sums: vec![0.0; task.weights()] }
    }

    pub fn take(&mut self, x: &[f64]) {
        self.rows += 1.0;
        self.square_sums.iter_mut().zip(x).for_each(|(sum, value)| *sum += value * value);
    }

    /// A standardised feature that outgrows its burn-in takes the bound along into its new units.
    /// In the user's own units the prior stands as given, so there a ceiling only rises.
    pub fn each(&self) -> impl Iterator<Item = f64> {
        self.square_sums.iter().map(|&sum| match self.standardised {
            _ if sum == 0.0 => 1.0,
            true => (self.rows / sum).min(1.0),
            false => (SMALL * self.rows / sum).clamp(1.0, HIGHEST),
        })
    }
}
