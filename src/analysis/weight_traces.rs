//! Chosen learners' weights over time.

use serde::{Deserialize, Deserializer, Serialize};

use crate::error::Result;
use crate::scoring::windows::Windows;
use crate::trainer::Trainer;

/// Weights at evenly spaced rows. The spacing doubles whenever there would be too many, but the
/// first rows, where weights move most, keep eight points for each doubling of their number.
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
    /// For each learner, as [`Results::weights`](crate::Results::weights).
    #[serde(deserialize_with = "with_gaps")]
    pub weights: Vec<Vec<f64>>,
    /// For each learner, as [`Results::weights_sd`](crate::Results::weights_sd); empty without a posterior.
    #[serde(deserialize_with = "with_gaps")]
    pub weights_sd: Vec<Vec<f64>>,
    /// For each learner, as [`Model::coefficients`](crate::Model::coefficients) if there are just two features.
    #[serde(deserialize_with = "with_gaps")]
    pub coefficients: Vec<Vec<f64>>,
    /// For each learner, the covariance of those, row after row, if it is a classifier with a posterior.
    #[serde(default, deserialize_with = "with_gaps")]
    pub covariances: Vec<Vec<f64>>,
}

/// JSON has null in place of NaN.
fn with_gaps<'a, D: Deserializer<'a>>(from: D) -> std::result::Result<Vec<Vec<f64>>, D::Error> {
    let lists = Vec::<Vec<Option<f64>>>::deserialize(from)?;
    let filled =
        |list: Vec<Option<f64>>| list.into_iter().map(|value| value.unwrap_or(f64::NAN)).collect();
    Ok(lists.into_iter().map(filled).collect())
}

impl Traces {
    const SPACING: Windows = Windows::new(1, 256);

    /// How many more rows are to be learned before the next point.
    pub(crate) fn rows_to_next_point(&self, rows: u64) -> u64 {
        match self.learners.is_empty() {
            true => u64::MAX,
            false => (rows + 1).next_multiple_of(Self::SPACING.size(rows)) - rows,
        }
    }

    /// Whether the point at `row` stays once `rows` have been learned.
    fn is_kept(row: u64, rows: u64) -> bool {
        let early_spacing = 1 << row.max(8).ilog2() >> 3;
        row.is_multiple_of(Self::SPACING.size(rows).min(early_spacing))
    }

    /// Records the learners if a point belongs here, and has the trainer stop at the next one on its
    /// way through the burn-in.
    pub(crate) fn follow(&mut self, trainer: &mut Trainer) -> Result<()> {
        let rows = trainer.rows_learned();
        trainer.release_at_most(self.rows_to_next_point(rows));
        let is_new = self.points.last().is_none_or(|point| point.rows < rows);
        if is_new && Self::is_kept(rows, rows) { self.record(trainer) } else { Ok(()) }
    }

    /// Adds a point for the learners as they stand.
    pub(crate) fn record(&mut self, trainer: &mut Trainer) -> Result<()> {
        if self.learners.is_empty() {
            return Ok(());
        }
        let rows = trainer.rows_learned();
        let mut point = TracePoint { rows, ..TracePoint::default() };
        for &learner in &self.learners {
            let model = trainer.model_of_heads(learner, &[0])?;
            let grid = trainer.grid();
            let structure = grid.structures().number(&grid.settings(learner));
            let spread = |own: &[f64]| {
                let mut all =
                    vec![f64::NAN; own.len() / grid.weights_of(structure) * grid.weights()];
                grid.spread_weights(structure, own, &mut all);
                all
            };
            point.weights.push(spread(model.weights()));
            point.weights_sd.push(spread(model.weights_sd().unwrap_or_default()));
            let is_planar = model.task.features == 2 && model.stages.expander.width() == 2;
            let coefficients = is_planar.then(|| model.coefficients().ok());
            point.coefficients.push(coefficients.flatten().unwrap_or_default());
            let has_boundary = is_planar && model.task.loss.classifies();
            let covariance = has_boundary.then(|| model.covariance(false).ok());
            point.covariances.push(covariance.flatten().unwrap_or_default());
        }
        self.points.retain(|point| point.rows < rows && Self::is_kept(point.rows, rows));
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
            point.covariances.push(other.covariances.get(place).cloned().unwrap_or_default());
        }
    }
}
