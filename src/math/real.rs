//! The number type that every rule is written over.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// A value that all learners share, at the precision of a back end.
pub trait Scalar: Copy + Default + PartialEq + Send + Sync + Into<f64> + 'static {
    fn narrow(value: f64) -> Self;
}

impl Scalar for f32 {
    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value as f32
    }
}

impl Scalar for f64 {
    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value
    }
}

/// One number for each of several learners: `f64` is one learner, `Lanes` a tile of them.
///
/// Everything written over `Real` is `#[inline(always)]`: only inlined code gets the
/// instruction set that was chosen at run time.
pub trait Real:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    type Scalar: Scalar;
    type Mask: Copy;
    const LANES: usize;

    /// `value` in every lane. `self` only proves that the instruction set is there.
    fn splat(self, value: Self::Scalar) -> Self;
    /// The first `LANES` of `values`; `self` as for `splat`.
    fn load(self, values: &[Self::Scalar]) -> Self;
    fn store(self, values: &mut [Self::Scalar]);

    /// `self * factor + term`.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn abs(self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn sqrt(self) -> Self;
    /// For arguments up to 87.
    fn exp(self) -> Self;
    /// For positive arguments.
    fn ln(self) -> Self;
    /// `ln(1 + self)`, for arguments from 0 to 1.
    fn ln_1p(self) -> Self;
    /// `cos(self * π/2)`, for arguments from 0 to 1.
    fn quarter_cos(self) -> Self;

    /// False where either side is NaN.
    fn less(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    /// Bit `i` is lane `i`.
    fn bits(mask: Self::Mask) -> u64;

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        self.splat(Self::Scalar::narrow(value))
    }

    #[inline(always)]
    fn zero(self) -> Self {
        self.constant(0.0)
    }

    #[inline(always)]
    fn one(self) -> Self {
        self.constant(1.0)
    }
}

impl Real for f64 {
    type Scalar = f64;
    type Mask = bool;
    const LANES: usize = 1;

    fn splat(self, value: f64) -> f64 {
        value
    }

    fn load(self, values: &[f64]) -> f64 {
        values[0]
    }

    fn store(self, values: &mut [f64]) {
        values[0] = self;
    }

    // Not fused: without the instruction, a fused product is a slow library call.
    fn mul_add(self, factor: f64, term: f64) -> f64 {
        self * factor + term
    }

    fn abs(self) -> f64 {
        f64::abs(self)
    }

    fn min(self, other: f64) -> f64 {
        f64::min(self, other)
    }

    fn max(self, other: f64) -> f64 {
        f64::max(self, other)
    }

    fn sqrt(self) -> f64 {
        f64::sqrt(self)
    }

    fn exp(self) -> f64 {
        f64::exp(self)
    }

    fn ln(self) -> f64 {
        f64::ln(self)
    }

    fn ln_1p(self) -> f64 {
        f64::ln_1p(self)
    }

    fn quarter_cos(self) -> f64 {
        (self * std::f64::consts::FRAC_PI_2).cos()
    }

    fn less(self, other: f64) -> bool {
        self < other
    }

    fn select(mask: bool, yes: f64, no: f64) -> f64 {
        if mask { yes } else { no }
    }

    fn bits(mask: bool) -> u64 {
        mask.into()
    }
}
