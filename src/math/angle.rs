//! Angles in radians.

use std::f64::consts::TAU;

/// The same angle, from −π to π.
pub fn wrap(angle: f64) -> f64 {
    angle - TAU * (angle / TAU).round()
}
