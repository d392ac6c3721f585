//! Chosen learners' weights over time.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::scoring::windows::Windows;
use crate::trainer::Trainer;

/// Weights at evenly spaced rows. The spacing doubles whenever there would be too many.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Traces {
    /// The learners.
    pub learners: Vec<usize>,
    /// In the order of the stream.
    pub points: Vec<TracePoint>,
}

/// Every traced learner at one row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TracePoint {
    /// How many rows had been learned.
    pub rows: u64,
    /// For each learner, as [`Model::weights`](crate::Model::weights).
    pub weights: Vec<Vec<f64>>,
    /// For each learner, as [`Model::weights_sd`](crate::Model::weights_sd); empty without a posterior.
    pub weights_sd: Vec<Vec<f64>>,
    /// For each learner, as [`Model::coefficients`](crate::Model::coefficients) if there are just two features.
    pub coefficients: Vec<Vec<f64>>,
}

impl Traces {
    const SPACING: Windows = Windows::new(1, 256);

    /// The row count at the first point after `rows`.
    pub(crate) fn next_point(rows: u64) -> u64 {
        (rows + 1).next_multiple_of(Self::SPACING.size(rows))
    }

    /// Whether a point belongs at this many rows, and has not been recorded.
    pub(crate) fn is_due(&self, rows: u64) -> bool {
        rows.is_multiple_of(Self::SPACING.size(rows))
            && self.points.last().is_none_or(|point| point.rows < rows)
    }

    /// Adds a point for the learners as they stand, unless rows are waiting for their scale.
    pub(crate) fn record(&mut self, trainer: &mut Trainer) -> Result<()> {
        if self.learners.is_empty() || trainer.pipeline().rows_held() > 0 {
            return Ok(());
        }
        let rows = trainer.rows();
        let mut point = TracePoint { rows, ..TracePoint::default() };
        for &learner in &self.learners {
            let model = trainer.model_of_heads(learner, &[0])?;
            point.weights.push(model.weights().to_vec());
            point.weights_sd.push(model.weights_sd().unwrap_or_default().to_vec());
            let coefficients = (model.task.terms() == 2).then(|| model.coefficients().ok());
            point.coefficients.push(coefficients.flatten().unwrap_or_default());
        }
        self.points.retain(|point| {
            point.rows < rows && point.rows.is_multiple_of(Self::SPACING.size(rows))
        });
        self.points.push(point);
        Ok(())
    }

    /// Adds `learner`, which is at `place` in traces of the same rows.
    pub(crate) fn add_learner(&mut self, learner: usize, other: &Self, place: usize) {
        self.learners.push(learner);
        self.points.resize_with(other.points.len(), TracePoint::default);
        for (point, other) in self.points.iter_mut().zip(&other.points) {
            point.rows = other.rows;
            point.weights.push(other.weights[place].clone());
            point.weights_sd.push(other.weights_sd[place].clone());
            point.coefficients.push(other.coefficients[place].clone());
        }
    }
}
