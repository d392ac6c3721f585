//! Sets aside a row with one wild value, such as a logger's error code, which would otherwise set
//! that feature's scale and pin its weight at 0. A feature's second wild value is taken as real.

use super::row_chunk::{Row, RowChunk};
use super::scaling::ROUNDING;
use crate::format::persist;

/// A value is wild if it is this many times further from the centre than any before it.
const WILD: f64 = 1000.0;
/// Fewer values than this do not show what is usual.
const FEWEST_VALUES: usize = 20;

/// The default lets every row pass.
#[derive(Clone, Debug, Default)]
pub(crate) struct GlitchFilter {
    centres: Vec<f64>,
    /// The greatest distance from each centre so far.
    reaches: Vec<f64>,
    /// The features that have had a glitch.
    pub glitched: Vec<usize>,
}
persist!(GlitchFilter => GlitchFilter { centres, reaches, glitched });

impl GlitchFilter {
    /// Starts from each feature's median and second furthest value in `rows`.
    pub fn new(rows: &[Row], features: usize) -> Self {
        let usual = |feature: usize| {
            let values = rows.iter().map(|row| row.x[feature]).filter(|value| !value.is_nan());
            let mut values: Vec<f64> = values.collect();
            let count = values.len();
            if count < FEWEST_VALUES {
                return (0.0, f64::INFINITY);
            }
            let centre = *values.select_nth_unstable_by(count / 2, f64::total_cmp).1;
            values.iter_mut().for_each(|value| *value = (*value - centre).abs());
            (centre, *values.select_nth_unstable_by(count - 2, f64::total_cmp).1)
        };
        let (centres, reaches) = (0..features).map(usual).unzip();
        Self { centres, reaches, glitched: Vec::new() }
    }

    /// Takes in `rows`. One that has a glitch loses that value and its targets.
    pub fn apply(&mut self, rows: &mut RowChunk) {
        for index in 0..rows.len() {
            let row = rows.row(index);
            let columns = row.x.iter().zip(&self.centres).zip(&self.reaches);
            // A fold with no early exit is vectorised.
            let is_new = columns
                .fold(false, |any, ((x, centre), reach)| any | ((x - centre).abs() > *reach));
            if is_new && row.is_learned() {
                self.take_new_extremes(rows, index);
            }
        }
    }

    fn take_new_extremes(&mut self, rows: &mut RowChunk, index: usize) {
        for (feature, (centre, reach)) in self.centres.iter().zip(&mut self.reaches).enumerate() {
            let place = index * rows.features + feature;
            let distance = (rows.x[place] - centre).abs();
            // A feature that has never moved has no usual size.
            let is_wild = distance > WILD * *reach && *reach > ROUNDING * centre.abs();
            if is_wild && !self.glitched.contains(&feature) {
                self.glitched.push(feature);
                rows.x.to_mut()[place] = f64::NAN;
                rows.y.to_mut()[index * rows.targets..][..rows.targets].fill(f64::NAN);
            } else {
                *reach = reach.max(distance);
            }
        }
    }
}
