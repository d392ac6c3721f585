//! `Real` on SIMD vectors of f32, one learner a lane.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::prelude::*;
#[cfg(target_arch = "x86_64")]
use fearless_simd::{Avx512, f32x16};

use super::real::Real;

/// `N` native vectors side by side. Their chains of dependent instructions overlap,
/// and they share each row's loads and branches.
#[derive(Clone, Copy)]
pub struct Lanes<S: Simd, const N: usize>([S::f32s; N]);

/// An array of `N` values of an expression in `$i`. A closure might not be inlined.
macro_rules! each {
    ($i:ident => $value:expr) => {{
        let $i = 0;
        let mut all = [$value; N];
        for ($i, one) in all.iter_mut().enumerate().skip(1) {
            *one = $value;
        }
        all
    }};
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd, const N: usize> $operator for Lanes<S, N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(each!(i => self.0[i].$method(other.0[i])))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd, const N: usize> Neg for Lanes<S, N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(each!(i => -self.0[i]))
    }
}

// Chebyshev interpolants, lowest power first, each within 4e-8 on its range.
/// `(exp(r) - 1) / r` for `|r| <= ln(2) / 2`.
const EXP: [f64; 6] = [1.0, 0.5, 0.166665052, 0.0416664649, 0.00836915396, 0.00139336479];
/// `ln(1 + a) / a` for `a` from 0 to 1.
#[rustfmt::skip]
const LN_1P: [f64; 9] = [
    0.999999966, -0.49999445, 0.333181217, -0.24835399, 0.190768807,
    -0.136022476, 0.0775160866, -0.0290740646, 0.00512610212,
];
/// `cos(a * π/2)` in powers of `a²`, for `a` from 0 to 1.
const COS: [f64; 6] = [1.0, -1.23370053, 0.253669322, -0.0208626867, 9.17722924e-4, -2.38241523e-5];

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn estimate_inverse_sqrt(avx512: Avx512, lanes: f32x16<Avx512>) -> f32x16<Avx512> {
        std::arch::x86_64::_mm512_rsqrt14_ps(lanes.into()).simd_into(avx512)
    }
);

const MANTISSA_BITS: u32 = 23;
const ONE_BITS: u32 = 1f32.to_bits();

impl<S: Simd, const N: usize> Lanes<S, N> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self([S::f32s::splat(simd, 0.0); N])
    }

    #[inline(always)]
    fn polynomial<const TERMS: usize>(self, coefficients: &[f64; TERMS]) -> Self {
        let mut sum = self.constant(coefficients[TERMS - 1]);
        for &coefficient in coefficients[..TERMS - 1].iter().rev() {
            sum = sum.mul_add(self, self.constant(coefficient));
        }
        sum
    }
}

impl<S: Simd, const N: usize> Real for Lanes<S, N> {
    type Scalar = f32;
    type Mask = [S::mask32s; N];
    const LANES: usize = N * S::f32s::LEN;

    #[inline(always)]
    fn splat(self, value: f32) -> Self {
        Self([S::f32s::splat(self.0[0].token(), value); N])
    }

    #[inline(always)]
    fn load(self, values: &[f32]) -> Self {
        let width = S::f32s::LEN;
        Self(each!(i => S::f32s::from_slice(self.0[0].token(), &values[i * width..][..width])))
    }

    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        let width = S::f32s::LEN;
        for i in 0..N {
            self.0[i].store_slice(&mut values[i * width..][..width]);
        }
    }

    #[inline(always)]
    fn interleave(self, other: Self) -> (Self, Self) {
        let pairs = each!(i => { let (low, high) = self.0[i].interleave(other.0[i]); [low, high] });
        let all = pairs.as_flattened();
        (Self(each!(i => all[i])), Self(each!(i => all[N + i])))
    }

    #[inline(always)]
    fn out_of_line(self, work: impl FnOnce()) {
        #[inline(never)]
        fn call<S: Simd>(simd: S, work: impl FnOnce()) {
            simd.vectorize(work);
        }
        call(self.0[0].token(), work);
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(each!(i => self.0[i].mul_add(factor.0[i], term.0[i])))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(each!(i => self.0[i].abs()))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(each!(i => self.0[i].min(other.0[i])))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(each!(i => self.0[i].max(other.0[i])))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(each!(i => self.0[i].sqrt()))
    }

    /// A root and the division that follows it would queue for one divider. AVX-512 estimates the
    /// inverse root to 14 bits without it, and one Newton step does the rest.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn twice_sqrt_plus(self, term: Self) -> Self {
        let simd = self.0[0].token();
        let Some(avx512) = simd.level().as_avx512() else {
            return self.sqrt().mul_add(self.constant(2.0), term);
        };
        let positive = self.max(self.constant(f32::MIN_POSITIVE.into()));
        let inverse = Self(each!(i => {
            let lanes = f32x16::from_slice(avx512, positive.0[i].as_slice());
            S::f32s::from_slice(simd, estimate_inverse_sqrt(avx512, lanes).as_slice())
        }));
        let root = self * inverse;
        root.mul_add(root.mul_add(-inverse, self.constant(3.0)), term)
    }

    #[inline(always)]
    fn exp(self) -> Self {
        // Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits.
        let rounder = self.constant(12_582_912.0);
        let x = self.max(self.constant(-87.0));
        let shifted = x.mul_add(self.constant(LOG2_E), rounder);
        let rest = (shifted - rounder).mul_add(self.constant(-LN_2), x);
        let near_one = rest.polynomial(&EXP).mul_add(rest, self.one());
        Self(each!(i => {
            S::f32s::from_bits(near_one.0[i].to_bits() + (shifted.0[i].to_bits() << MANTISSA_BITS))
        }))
    }

    #[inline(always)]
    fn ln(self) -> Self {
        let exponent = Self(each!(i => {
            (self.0[i].to_bits() >> MANTISSA_BITS).cast_signed().to_float::<S::f32s>() - 127.0
        }));
        let mantissa = Self(each!(i => {
            S::f32s::from_bits(self.0[i].to_bits() & ((1 << MANTISSA_BITS) - 1) | ONE_BITS)
        }));
        exponent.mul_add(self.constant(LN_2), (mantissa - self.one()).ln_1p())
    }

    #[inline(always)]
    fn ln_1p(self) -> Self {
        self * self.polynomial(&LN_1P)
    }

    #[inline(always)]
    fn quarter_cos(self) -> Self {
        (self * self).polynomial(&COS)
    }

    #[inline(always)]
    fn less(self, other: Self) -> Self::Mask {
        each!(i => self.0[i].simd_lt(other.0[i]))
    }

    #[inline(always)]
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        Self(each!(i => mask[i].select(yes.0[i], no.0[i])))
    }

    #[inline(always)]
    fn bits(mask: Self::Mask) -> u64 {
        let mut bits = 0;
        for (i, part) in mask.into_iter().enumerate() {
            bits |= part.to_bitmask() << (i * S::f32s::LEN);
        }
        bits
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use fearless_simd::{Level, dispatch};

    use super::*;

    fn first<V: Real<Scalar = f32>>(lanes: V) -> f64 {
        let mut values = [0.0; 64];
        lanes.store(&mut values);
        values[0].into()
    }

    fn follows_f64<V: Real<Scalar = f32>>(lanes: V) {
        for i in 1..=1000 {
            let unit = f64::from(i as f32 / 1000.0);
            let wide = f64::from((unit * 160.0 - 80.0) as f32);
            let large = f64::from(wide.exp() as f32);
            let of = |x| lanes.constant(x);
            assert_relative_eq!(first(of(wide).exp()), wide.exp(), max_relative = 5e-6);
            assert_relative_eq!(first(of(-unit).exp()), (-unit).exp(), max_relative = 2e-7);
            assert_relative_eq!(first(of(unit).ln_1p()), unit.ln_1p(), max_relative = 3e-7);
            assert_relative_eq!(
                first(of(large).ln()),
                large.ln(),
                epsilon = 2e-7,
                max_relative = 3e-7
            );
            let root = first(of(large).twice_sqrt_plus(of(0.0))) / 2.0;
            assert_relative_eq!(root, large.sqrt(), epsilon = 0.0, max_relative = 2e-7);
            assert_eq!(first(of(0.0).twice_sqrt_plus(of(unit))), unit);
            assert_relative_eq!(first(of(unit).quarter_cos()), unit.quarter_cos(), epsilon = 2e-7);
        }
    }

    #[test]
    fn functions_follow_f64_on_the_best_and_the_plainest_instruction_set() {
        for level in [Level::new(), Level::baseline()] {
            dispatch!(level, simd => follows_f64(Lanes::<_, 2>::new(simd)));
        }
    }
}
