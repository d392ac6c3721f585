//! Fills each missing value with the mean of its feature over the earlier rows that were learned.

use super::row_chunk::RowChunk;
use crate::format::persist;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Imputer {
    /// Whether a feature may be shifted without changing the model.
    may_shift: bool,
    rows: f64,
    sums: Vec<f64>,
    /// How many of each feature's values were missing.
    pub missing: Vec<f64>,
    /// A feature that starts missing is 0 until its first value, and is then measured from that
    /// value, so that the scaler sees no jump.
    pub origins: Vec<f64>,
}
persist!(Imputer => Imputer { rows, sums, missing, origins });

impl Imputer {
    pub fn new(features: usize, may_shift: bool) -> Self {
        let zeros = vec![0.0; features];
        Self { may_shift, rows: 0.0, sums: zeros.clone(), missing: zeros.clone(), origins: zeros }
    }

    pub fn has_begun(&self) -> bool {
        self.rows > 0.0
    }

    /// Takes in rows. Returns their features filled, unless they can stay as they are.
    pub fn learn(&mut self, rows: &RowChunk) -> Option<Vec<f64>> {
        let x = &rows.x[..];
        let width = self.sums.len().max(1);
        let unsettled =
            |j: usize| self.origins[j] != 0.0 || self.rows > 0.0 && self.missing[j] == self.rows;
        if !(0..self.sums.len()).any(unsettled) && rows.is_all_learned() {
            // A missing value makes its sum NaN, which saves a pass to look for one.
            let mut sums = self.sums.clone();
            for row in x.chunks_exact(width) {
                sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
            }
            if !sums.iter().any(|sum| sum.is_nan()) {
                self.sums = sums;
                self.rows += (x.len() / width) as f64;
                return None;
            }
        }
        let mut filled = x.to_vec();
        for (row, given) in filled.chunks_exact_mut(width).zip(rows.iter()) {
            if !given.is_learned() {
                row.iter_mut().zip(self.apply(given.x)).for_each(|(to, value)| *to = value);
                continue;
            }
            for (j, value) in row.iter_mut().enumerate() {
                let missing = value.is_nan();
                if self.may_shift && !missing && self.rows > 0.0 && self.missing[j] == self.rows {
                    self.origins[j] = *value;
                }
                *value = self.filled(j, *value);
                if missing {
                    self.missing[j] += 1.0;
                } else {
                    self.sums[j] += *value;
                }
            }
            self.rows += 1.0;
        }
        Some(filled)
    }

    /// One row as the learners would get it now.
    pub fn apply(&self, x: &[f64]) -> impl Iterator<Item = f64> {
        x.iter().enumerate().map(|(feature, &value)| self.filled(feature, value))
    }

    fn filled(&self, feature: usize, value: f64) -> f64 {
        match value.is_nan() {
            true => self.sums[feature] / (self.rows - self.missing[feature]).max(1.0),
            false => value - self.origins[feature],
        }
    }
}
