//! SelectedColumns learners' weights over time.

use serde::{Deserialize, Serialize};

use super::windows::Windows;
use crate::sweep::Model;

/// Weights at evenly spaced rows. The spacing doubles whenever there would be too many.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Traces {
    /// The learners.
    pub learners: Vec<usize>,
    /// In the order of the stream.
    pub points: Vec<TracePoint>,
}

/// Every traced learner at one row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TracePoint {
    /// How many rows had been learned.
    pub rows: u64,
    /// For each learner, as [`Model::weights`].
    pub weights: Vec<Vec<f64>>,
    /// For each learner, as [`Model::weights_sd`]; empty without a posterior.
    pub weights_sd: Vec<Vec<f64>>,
    /// For each learner, as [`Model::coefficients`] if there are just two features.
    pub coefficients: Vec<Vec<f64>>,
}

impl Traces {
    const SPACING: Windows = Windows::new(1, 256);

    /// The row count at the first point after `rows`.
    pub(crate) fn next_point(rows: u64) -> u64 {
        (rows + 1).next_multiple_of(Self::SPACING.size(rows))
    }

    pub(crate) fn record(&mut self, rows: u64, models: &[Model]) {
        let spacing = Self::SPACING.size(rows);
        self.points.retain(|point| point.rows < rows && point.rows.is_multiple_of(spacing));
        let each = |of: fn(&Model) -> Vec<f64>| models.iter().map(of).collect();
        self.points.push(TracePoint {
            rows,
            weights: each(|model| model.weights().to_vec()),
            weights_sd: each(|model| model.weights_sd().unwrap_or_default().to_vec()),
            coefficients: each(|model| match model.task.terms() {
                2 => model.coefficients().unwrap_or_default(),
                _ => Vec::new(),
            }),
        });
    }
}
