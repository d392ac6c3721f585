//! How a learning rate changes with t, the number of the update, counted from 1.

use strum::{VariantArray, VariantNames};

use super::real::Real;

#[derive(Clone, Copy, Debug, PartialEq, VariantArray, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Schedule {
    Constant,
    Inverse,
    InverseSqrt,
    Power,
    Exponential,
    Cosine,
}

/// Which of the two Robbins–Monro conditions a sequence of rates meets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RobbinsMonro {
    /// The rates sum to infinity, so the learner can travel any distance.
    pub sum_infinite: bool,
    /// Their squares have a finite sum, so the noise dies away.
    pub squares_finite: bool,
}

impl Schedule {
    pub const NAMES: &[&str] = <Self as VariantNames>::VARIANTS;
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;

    /// What multiplies the rate. `pace` is one over the timescale.
    #[inline(always)]
    pub fn factor<V: Real>(self, t: V, pace: V, power: V) -> V {
        let one = t.one();
        match self {
            Self::Constant => one,
            Self::Inverse => one / t,
            Self::InverseSqrt => one / t.sqrt(),
            Self::Power => (-power * t.mul_add(pace, one).ln()).exp(),
            Self::Exponential => (-t * pace).exp(),
            Self::Cosine => {
                let half = (t * pace).min(one).quarter_cos();
                half * half
            }
        }
    }

    pub fn robbins_monro(self, power: f64) -> RobbinsMonro {
        // Each falls as 1/t to some power, or faster than any.
        let power = match self {
            Self::Constant => 0.0,
            Self::Inverse => 1.0,
            Self::InverseSqrt => 0.5,
            Self::Power => power,
            Self::Exponential | Self::Cosine => f64::INFINITY,
        };
        RobbinsMonro { sum_infinite: power <= 1.0, squares_finite: power > 0.5 }
    }
}

/// The linear ramp that multiplies any schedule. `pace` is one over its length.
#[inline(always)]
pub fn warm_up<V: Real>(t: V, pace: V) -> V {
    (t * pace).min(t.one())
}
