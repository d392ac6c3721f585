//! The number type that every rule is written over.

use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::{Level, dispatch};

use super::lanes::Lanes;

/// The most lanes in a tile: one for each bit of a mask.
pub const MAX_LANES: usize = 64;

/// Work on arrays of numbers, a vector at a time.
pub trait OverLanes<S> {
    fn run<V: Real<Scalar = S>>(self, like: V);
}

/// A value that all learners share, at the precision of a back end.
pub trait Scalar: Copy + Default + PartialEq + Send + Sync + Into<f64> + 'static {
    fn narrow(value: f64) -> Self;
    /// Runs `work` on the widest vectors that this precision has here.
    fn over_lanes(work: impl OverLanes<Self>);
    /// The same on several vectors side by side, for long chains of dependent instructions.
    /// Their lanes divide `MAX_LANES`.
    fn over_many_lanes(work: impl OverLanes<Self>);
}

impl Scalar for f32 {
    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value as f32
    }

    #[inline(never)]
    fn over_lanes(work: impl OverLanes<Self>) {
        dispatch!(Level::new(), simd => work.run(Lanes::<_, 1>::new(simd)));
    }

    #[inline(never)]
    fn over_many_lanes(work: impl OverLanes<Self>) {
        dispatch!(Level::new(), simd => work.run(Lanes::<_, 4>::new(simd)));
    }
}

impl Scalar for f64 {
    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value
    }

    fn over_lanes(work: impl OverLanes<Self>) {
        work.run(0.0);
    }

    fn over_many_lanes(work: impl OverLanes<Self>) {
        work.run(0.0);
    }
}

/// One number for each of several learners: a plain float is one learner, `Lanes` a tile of them.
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

    /// The lanes of both in turn: those of their lower halves, and those of their upper halves.
    fn interleave(self, other: Self) -> (Self, Self);

    /// Runs `work`, which is inlined, as a function of its own, so that it has all the registers.
    fn out_of_line(self, work: impl FnOnce());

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

    /// `2√self + term`, to within a few roundings. The 2 saves `Lanes` a multiplication.
    #[inline(always)]
    fn twice_sqrt_plus(self, term: Self) -> Self {
        self.sqrt().mul_add(self.constant(2.0), term)
    }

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

macro_rules! one_lane {
    ($($float:ty),*) => {$(
        impl Real for $float {
            type Scalar = Self;
            type Mask = bool;
            const LANES: usize = 1;

            #[inline(always)]
            fn splat(self, value: Self) -> Self {
                value
            }

            #[inline(always)]
            fn load(self, values: &[Self]) -> Self {
                values[0]
            }

            #[inline(always)]
            fn store(self, values: &mut [Self]) {
                values[0] = self;
            }

            #[inline(always)]
            fn interleave(self, other: Self) -> (Self, Self) {
                (self, other)
            }

            #[inline(always)]
            fn out_of_line(self, work: impl FnOnce()) {
                work();
            }

            // Not fused: without the instruction, a fused product is a slow library call.
            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                self * factor + term
            }

            #[inline(always)]
            fn abs(self) -> Self {
                Self::abs(self)
            }

            #[inline(always)]
            fn min(self, other: Self) -> Self {
                Self::min(self, other)
            }

            #[inline(always)]
            fn max(self, other: Self) -> Self {
                Self::max(self, other)
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                Self::sqrt(self)
            }

            #[inline(always)]
            fn exp(self) -> Self {
                Self::exp(self)
            }

            #[inline(always)]
            fn ln(self) -> Self {
                Self::ln(self)
            }

            #[inline(always)]
            fn ln_1p(self) -> Self {
                Self::ln_1p(self)
            }

            #[inline(always)]
            fn quarter_cos(self) -> Self {
                (self * std::f64::consts::FRAC_PI_2 as Self).cos()
            }

            #[inline(always)]
            fn less(self, other: Self) -> bool {
                self < other
            }

            #[inline(always)]
            fn select(mask: bool, yes: Self, no: Self) -> Self {
                if mask { yes } else { no }
            }

            #[inline(always)]
            fn bits(mask: bool) -> u64 {
                mask.into()
            }
        }
    )*};
}
one_lane!(f32, f64);
