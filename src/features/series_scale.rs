//! One series' own shift and scale, under which learners that are shared take its rows.

use super::row_chunk::RowChunk;
use super::scaling::{Scaler, Standardizer};
use crate::format::persist;

#[derive(Clone, Debug)]
pub struct SeriesScale {
    features: Standardizer,
    /// All have the same spread, so that errors keep their proportions.
    targets: Standardizer,
}
persist!(SeriesScale => SeriesScale { ; features, targets });

impl SeriesScale {
    pub fn identity(features: usize, targets: usize) -> Self {
        Self {
            features: Standardizer::identity(features),
            targets: Standardizer::identity(targets),
        }
    }

    /// From the scaler of its burn-in. `target_lags` are features with their targets, whose scale they
    /// take, so that a model can repeat them.
    pub fn new(scaler: &Scaler, target_lags: impl Iterator<Item = (usize, usize)>) -> Self {
        let (mut features, mut targets) = (scaler.features.clone(), scaler.targets.clone());
        features.fill_spreads(|shift| if shift == 0.0 { 1.0 } else { shift.abs() });
        for target in 0..targets.shifts.len() {
            targets.set(target, targets.shifts[target], scaler.error_unit());
        }
        for (feature, target) in target_lags {
            features.set(feature, targets.shifts[target], targets.spreads[target]);
        }
        Self { features, targets }
    }

    /// What an error of 1 on this scale is in the user's units.
    pub fn unit(&self) -> f64 {
        self.targets.spreads[0]
    }

    pub fn scale_features(&self, x: &[f64]) -> impl Iterator<Item = f64> {
        self.features.apply(x)
    }

    /// Appends `more` rows to `rows`, on this scale.
    pub fn append(&self, rows: &mut RowChunk, more: &RowChunk) {
        let (x_length, y_length) = (rows.x.len(), rows.y.len());
        rows.append(more);
        rows.x.to_mut().truncate(x_length);
        rows.y.to_mut().truncate(y_length);
        for row in more.iter() {
            rows.x.to_mut().extend(self.features.apply(row.x));
            rows.y.to_mut().extend(self.targets.apply(row.y));
        }
    }

    /// Takes one row's predictions back to the user's units.
    pub fn undo(&self, predictions: &mut [f64]) {
        self.targets.undo(predictions);
    }
}
