//! The factor on an ensemble's predicted noise that makes its 90% intervals cover 90%.
//!
//! Heads learn a variance that the rare large errors decide, so their intervals are too wide for
//! the rest. The disagreement is left as it is, and so still warns of unfamiliar states.

use std::sync::LazyLock;

use super::step_errors::OutputError;
use crate::math::quantiles::normal_half_width;

const LEVEL: f64 = 0.9;
static SQUARED_WIDTH: LazyLock<f64> = LazyLock::new(|| normal_half_width(LEVEL).powi(2));
const LEAST: f64 = 0.01;
const MOST: f64 = 100.0;
/// Online, a miss raises the factor by about this share. It settles within a few hundred rows, and
/// then wanders by a tenth.
const RATE: f64 = 0.03;

/// The least factor with which the interval would have covered this error.
pub fn needed_factor(of: &OutputError) -> f64 {
    (of.error * of.error / *SQUARED_WIDTH - of.disagreement) / of.noise
}

/// The factor for errors that `needed` these: their conformal quantile, or 1 if they are too few.
pub fn factor_for(mut needed: Vec<f64>) -> f64 {
    needed.retain(|factor| factor.is_finite());
    let rank = ((needed.len() + 1) as f64 * LEVEL).ceil() as usize;
    if rank > needed.len() {
        return 1.0;
    }
    needed.select_nth_unstable_by(rank - 1, f64::total_cmp).1.clamp(LEAST, MOST)
}

/// Moves a factor after one more error, whose noise it has been applied to, so that a tenth of
/// them miss in the long run.
pub fn adapt(factor: &mut f64, of: &OutputError) {
    if of.noise > 0.0 {
        let misses = of.error * of.error > *SQUARED_WIDTH * (of.disagreement + of.noise);
        *factor = (*factor * (1.0 + RATE * (f64::from(misses) - (1.0 - LEVEL)))).clamp(LEAST, MOST);
    }
}
