//! Features that are 0 or 1, which are left as they are. Standardised, a rare level would be large
//! where it is set and never 0 elsewhere, which takes away what Adagrad and its like gain from it.

use super::row_chunk::RowChunk;
use super::scaling::Standardizer;

/// The share of an indicator's values that may lie between 0 and 1, as filled-in ones do.
const FILLED_IN: f64 = 0.25;

/// The features of `rows` that are all 0, or that are 0 or 1.
pub fn find(rows: &RowChunk) -> Vec<usize> {
    let is_indicator = |&feature: &usize| {
        let count = |is: fn(f64) -> bool| rows.iter().filter(|row| is(row.x[feature])).count();
        let zeros = count(|value| value == 0.0);
        let between = || count(|value| 0.0 < value && value < 1.0);
        let has_ones = || {
            let ones = count(|value| value == 1.0);
            ones > 0
                && zeros + ones + between() == rows.len()
                && between() as f64 <= FILLED_IN * rows.len() as f64
        };
        zeros > 0 && (zeros == rows.len() || has_ones())
    };
    (0..rows.features).filter(is_indicator).collect()
}

/// Drops those of `indicators` that the row `x` shows to be something else. `scale` is from before it.
pub fn check(indicators: &mut Vec<usize>, x: &[f64], scale: &Standardizer) {
    indicators.retain(|&feature| match scale.spreads[feature] > 0.0 {
        true => (0.0..=1.0).contains(&x[feature]),
        false => x[feature] == 0.0 || x[feature] == 1.0,
    });
}

/// Undoes what `scale` has fitted to them. One that has never been set still has no spread.
pub fn leave_unscaled(indicators: &[usize], scale: &mut Standardizer) {
    for &feature in indicators {
        scale.set(feature, 0.0, f64::from(scale.spreads[feature] > 0.0));
    }
}
