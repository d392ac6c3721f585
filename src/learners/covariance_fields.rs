//! What the learners with a factored covariance share.

use super::state_layout::{Extent, Field, State};
use crate::math::factored::Factored;
use crate::math::real::Real;
use crate::settings::Setting;

pub const PRIOR_VARIANCE: Setting = Setting::number("prior_variance", 100.0, 1e-15, 1e15)
    .help("the variance of each weight before any row");

pub const FIELDS: [Field; 2] = [
    Field::zeros("upper", Extent::Triangle),
    Field::new("diagonal", Extent::Features, |s| s.of("prior_variance")),
];

#[inline(always)]
pub fn bind<'a, V: Real>(state: &mut State<'a, V>) -> Factored<'a, V> {
    let diagonal = state.take("diagonal");
    Factored { upper: state.take("upper"), gain: diagonal.to_vec(), diagonal }
}

/// Turns a factored covariance P into one output's uncertainty.
#[derive(Clone, Debug)]
pub struct Spread {
    /// The weights' covariance is this times P.
    pub scale: f64,
    /// The variance of the target around the true line.
    pub noise: f64,
    /// What each weight's variance gains before the next row.
    pub drift: f64,
}
