//! A level that grows without end, such as a meter's, leaves f32 no digits for its changes. So
//! whatever keeps close to such a feature, as its other lags and the target do, is measured from it.

use super::row_chunk::{Row, RowChunk};
use crate::format::persist;

/// A column is close to a meter if their difference has less than this share of its variance.
const CLOSE: f64 = 0.01;
/// Fewer rows than this may rise by chance.
const FEWEST_ROWS: usize = 20;
/// Bounds the search, which compares each feature with each meter.
const MOST_METERS: usize = 64;

/// Each entry is a column and the feature that it is measured from. No such feature is itself
/// measured from another.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meters {
    pub features: Vec<(usize, usize)>,
    pub targets: Vec<(usize, usize)>,
}
persist!(Meters => Meters { features, targets });

fn sum_of_squares(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let mean = values.clone().sum::<f64>() / values.clone().count() as f64;
    values.map(|value| (value - mean).powi(2)).sum()
}

/// The one of `meters` that `values` keep closest to, if they are close to any.
fn closest(values: &[f64], meters: &[(usize, Vec<f64>)]) -> Option<usize> {
    let most = CLOSE * sum_of_squares(values.iter().copied());
    let distances = meters.iter().map(|(feature, meter)| {
        (*feature, sum_of_squares(values.iter().zip(meter).map(|(value, level)| value - level)))
    });
    let close = distances.filter(|&(_, distance)| distance < most && values.len() >= FEWEST_ROWS);
    close.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(feature, _)| feature)
}

impl Meters {
    /// A meter is a feature that only rises, or only falls, through the `burn_in`. The targets of
    /// its first `known` rows may be looked at.
    pub fn find(burn_in: &RowChunk, known: usize) -> Self {
        let mut found = Self::default();
        let mut meters = Vec::new();
        for feature in 0..burn_in.features {
            let values: Vec<f64> = burn_in.iter().map(|row| row.x[feature]).collect();
            let is_steady = values.is_sorted() || values.iter().rev().is_sorted();
            // One step, as an indicator takes, is no growth.
            if !is_steady || values.chunk_by(f64::eq).count() < FEWEST_ROWS {
                continue;
            }
            match closest(&values, &meters) {
                Some(meter) => found.features.push((feature, meter)),
                None if meters.len() < MOST_METERS => meters.push((feature, values)),
                None => {}
            }
        }
        for target in 0..burn_in.targets {
            let values: Vec<f64> = burn_in.iter().take(known).map(|row| row.y[target]).collect();
            found.targets.extend(closest(&values, &meters).map(|meter| (target, meter)));
        }
        found
    }

    fn is_empty(&self) -> bool {
        self.features.is_empty() && self.targets.is_empty()
    }

    /// Measures the features `x` from their meters.
    pub fn subtract_from_features(&self, x: &mut [f64]) {
        self.features.iter().for_each(|&(feature, meter)| x[feature] -= x[meter]);
    }

    /// One row as the learners take it, unless that is as it stands.
    #[inline]
    pub fn subtract_from_row<'a>(&self, Row { x, y, .. }: Row<'a>) -> Option<RowChunk<'a>> {
        let alone = || RowChunk { x: x.into(), y: y.into(), ..RowChunk::empty(x.len(), y.len()) };
        (!self.is_empty()).then(|| self.subtract(alone()))
    }

    /// The rows as the learners take them.
    pub fn subtract<'a>(&self, mut rows: RowChunk<'a>) -> RowChunk<'a> {
        if !self.is_empty() {
            let targets = rows.y.to_mut().chunks_mut(rows.targets);
            for (x, y) in rows.x.to_mut().chunks_mut(rows.features).zip(targets) {
                self.subtract_from_features(x);
                self.targets.iter().for_each(|&(target, meter)| y[target] -= x[meter]);
            }
        }
        rows
    }
}
