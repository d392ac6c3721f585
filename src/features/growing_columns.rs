//! Columns that have outgrown the burn-in. A scale that followed such a column row by row would
//! keep shrinking what had been learned of it, so it changes in steps, and the weights change with it.

use super::scaling::Standardizer;
use crate::format::{Persist, stored};

/// A column has outgrown the burn-in once its deviation is this many times what it was, or a value
/// lies this many deviations out.
const OUTGROWN: f64 = 8.0;
const FAR_OUT: f64 = 30.0;
/// The rows over which its recent size is measured.
const RECENT_ROWS: f64 = 64.0;
/// In spreads: the recent size, and a new furthest value, past which it takes a larger scale.
const LARGEST_SIZE: f64 = 2.0;
const LARGEST_VALUE: f64 = 6.0;
/// The size under which it takes a smaller one, as after an outlier.
const SMALLEST_SIZE: f64 = 0.25;
/// Each step takes every learner's state through the host. After this many, a scale just follows.
const MOST_STEPS: u32 = 64;

/// A column's old scaled value is `ratio` times its new one, plus `offset`.
#[derive(Clone, Copy, Debug)]
pub struct Rescaling {
    pub column: usize,
    pub ratio: f64,
    pub offset: f64,
}

#[derive(Clone, Debug)]
struct GrownColumn {
    column: usize,
    shift: f64,
    spread: f64,
    /// The mean square distance from the shift in recent rows, and the furthest in any.
    recent_square: f64,
    reach: f64,
    steps: u32,
}

impl GrownColumn {
    /// Takes in a value. `mean` and `deviation` are of all values so far.
    fn follow(&mut self, value: f64, mean: f64, deviation: f64) -> Option<Rescaling> {
        let distance = (value - self.shift).abs();
        self.recent_square += (distance * distance - self.recent_square) / RECENT_ROWS;
        let is_furthest = distance > self.reach;
        self.reach = self.reach.max(distance);
        let size = self.recent_square.sqrt().max(deviation);
        let spread = if is_furthest && distance > LARGEST_VALUE * self.spread {
            size.max(distance / LARGEST_SIZE)
        } else if (SMALLEST_SIZE..=LARGEST_SIZE).contains(&(size / self.spread)) {
            return None;
        } else {
            size
        };
        let ratio = spread / self.spread;
        let offset = (mean - self.shift) / self.spread;
        (self.shift, self.spread, self.recent_square) = (mean, spread, spread * spread);
        self.steps += 1;
        Some(Rescaling { column: self.column, ratio, offset })
    }
}

/// The default watches no column.
#[derive(Clone, Debug, Default)]
pub struct GrowingColumns {
    /// The deviation past which each column has outgrown its start. Infinite once it has, and
    /// while it rests.
    bounds: Vec<f64>,
    grown: Vec<GrownColumn>,
}

impl GrowingColumns {
    /// Watches the columns that have a spread in `scale`.
    pub fn new(scale: &Standardizer) -> Self {
        let bound = |&spread: &f64| if spread > 0.0 { OUTGROWN * spread } else { f64::INFINITY };
        Self { bounds: scale.spreads.iter().map(bound).collect(), grown: Vec::new() }
    }

    /// Watches a column that has just left its rest by this `distance`.
    pub fn restart(&mut self, column: usize, distance: f64) {
        self.grown.retain(|grown| grown.column != column);
        if let Some(bound) = self.bounds.get_mut(column) {
            *bound = OUTGROWN * distance;
        }
    }

    /// Notes the columns that outgrow their start with the row `x`. `scale` is from before it.
    #[inline]
    pub fn find(&mut self, x: &[f64], scale: &Standardizer) {
        let columns = self.bounds.iter().zip(&scale.spreads).zip(scale.apply(x));
        let outgrows = |((&bound, &spread), value): ((&f64, &f64), f64)| {
            (spread > bound) | (value.abs() > FAR_OUT) & (bound < f64::INFINITY)
        };
        // This runs for every row, and a fold with no early exit is vectorised.
        if !columns.fold(false, |any, column| any | outgrows(column)) {
            return;
        }
        for (column, value) in scale.apply(x).enumerate() {
            let (shift, spread) = (scale.shifts[column], scale.spreads[column]);
            if outgrows(((&self.bounds[column], &spread), value)) {
                self.bounds[column] = f64::INFINITY;
                let recent_square = spread * spread;
                self.grown.push(GrownColumn {
                    column,
                    shift,
                    spread,
                    recent_square,
                    reach: 0.0,
                    steps: 0,
                });
            }
        }
    }

    /// Gives the grown columns their own scale in place of the running one, and lists those whose
    /// scale the row `x` has changed.
    #[inline]
    pub fn hold(&mut self, x: &[f64], scale: &mut Standardizer, changes: &mut Vec<Rescaling>) {
        self.grown.retain_mut(|grown| {
            let column = grown.column;
            changes.extend(grown.follow(x[column], scale.shifts[column], scale.spreads[column]));
            scale.set(column, grown.shift, grown.spread);
            grown.steps < MOST_STEPS
        });
    }
}

impl Persist for GrowingColumns {
    type Stored = stored::GrowingColumns;

    fn store(&self) -> Self::Stored {
        let grown = self.grown.iter().map(
            |&GrownColumn { column, shift, spread, recent_square, reach, steps }| {
                stored::GrownColumn { column, shift, spread, recent_square, reach, steps }
            },
        );
        Self::Stored { bounds: self.bounds.clone().into(), grown: grown.collect() }
    }

    fn restore(&mut self, stored: Self::Stored) {
        let grown = stored.grown.into_iter().map(
            |stored::GrownColumn { column, shift, spread, recent_square, reach, steps }| {
                GrownColumn { column, shift, spread, recent_square, reach, steps }
            },
        );
        *self = Self { bounds: stored.bounds.into(), grown: grown.collect() };
    }
}
