//! How an ensemble's normalisers follow transitions that outgrow the burn-in, as an improving
//! policy's do.
//!
//! The state encoding stays as it is, since exact learners need fixed coordinates. Gradient
//! learners get a second scale after it. Their weights are left alone when that moves: weights
//! that were changed to predict as before would keep the bad conditioning that it is there to cure.

use super::row_chunk::RowChunk;
use super::scaling::{Moments, Standardizer};
use super::state_encoding::StateEncoding;
use crate::format::persist;

/// The scale can move only at multiples of this many rows, since a tape must end there.
const BETWEEN_MOVES: u64 = 16;
/// A column's deviation may be this many spreads, and its mean this many spreads from its shift.
/// So the scale never moves in a stationary stream, and otherwise it is dragged along smoothly.
const WIDEST: f64 = 1.25;
const FURTHEST: f64 = 0.5;
/// A value counts as no more than this many deviations out, so that one glitch moves nothing.
const OUTLYING: f64 = 10.0;

#[derive(Clone, Debug)]
pub struct Drift {
    /// The first transition that the encoding was not fitted to, and how many it was fitted to.
    pub from_row: u64,
    pub earlier_rows: u64,
    /// Of the raw inputs, then the raw targets, of all transitions so far.
    moments: Moments,
    /// For the encoded inputs, then the encoded targets.
    pub scale: Standardizer,
}
persist!(Drift => Drift { from_row, earlier_rows; moments, scale });

impl Drift {
    pub fn new(encoding: &StateEncoding, burn_in: u64) -> Self {
        let columns = encoding.inputs.len() + encoding.outputs();
        Self {
            from_row: burn_in,
            earlier_rows: burn_in,
            moments: Moments::new(columns),
            scale: Standardizer::identity(columns),
        }
    }

    /// Takes in `transitions`, of which the first has the number `first`, until the scale should
    /// move. Returns how many it took.
    pub fn observe(
        &mut self,
        transitions: &RowChunk,
        first: u64,
        encoding: &StateEncoding,
    ) -> usize {
        let mut raw = Vec::new();
        for (row, number) in transitions.iter().zip(first..) {
            if number < self.from_row {
                continue;
            } else if self.moments.columns().next().is_none() {
                self.moments = Moments::of(self.earlier_rows as f64, normalisers(encoding));
            }
            raw.clear();
            raw.extend(encoding.raw_inputs(row.x).chain(encoding.raw_targets(row)));
            let columns = raw.iter_mut().zip(self.moments.columns());
            for (value, (mean, deviation)) in columns.filter(|(_, own)| own.1 > 0.0) {
                *value = value.max(mean - OUTLYING * deviation).min(mean + OUTLYING * deviation);
            }
            self.moments.add(&raw);
            // These rows may yet widen the encoding, which can only make a move needless.
            if !self.moves(number + 1, encoding).is_empty() {
                return (number + 1 - first) as usize;
            }
        }
        transitions.len()
    }

    /// Moves the scale if that is due after `rows` transitions, and returns whether it did.
    pub fn follow(&mut self, rows: u64, encoding: &StateEncoding) -> bool {
        let mut has_moved = false;
        for Move { column, shift, spread } in self.moves(rows, encoding) {
            if spread.is_finite() {
                self.scale.set(column, shift, spread);
                has_moved = true;
            }
        }
        has_moved
    }

    /// A column that has begun to vary, and has no spread in the encoding yet, moves infinitely far.
    fn moves(&self, rows: u64, encoding: &StateEncoding) -> Vec<Move> {
        if !rows.is_multiple_of(BETWEEN_MOVES) {
            return Vec::new();
        }
        let columns = self.moments.columns().zip(normalisers(encoding)).enumerate();
        let moves = columns.filter_map(|(column, ((mean, deviation), (origin, unit)))| {
            let (old_shift, old_spread) = (self.scale.shifts[column], self.scale.spreads[column]);
            let mean = (mean - origin) / unit;
            let spread = old_spread.max(deviation / unit / WIDEST);
            let shift = old_shift.max(mean - FURTHEST * spread).min(mean + FURTHEST * spread);
            (shift != old_shift || spread != old_spread).then_some(Move { column, shift, spread })
        });
        moves.collect()
    }
}

struct Move {
    column: usize,
    shift: f64,
    spread: f64,
}

/// The shift and the spread of each input, then of each target.
fn normalisers(encoding: &StateEncoding) -> impl Iterator<Item = (f64, f64)> {
    let both = [&encoding.input_scale, &encoding.output_scale].into_iter();
    both.flat_map(|scale| scale.shifts.iter().copied().zip(scale.spreads.iter().copied()))
}
