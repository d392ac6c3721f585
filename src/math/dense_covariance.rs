//! A covariance held as itself, in f64 lanes, for the length of a block of Kalman steps.
//!
//! Process noise costs d additions here, and d³/3 multiplications on the factors U·D·Uᵀ. The price
//! is cancellation, so every operation also says in which lanes it kept enough digits.

use std::ops::{Add, Div, Mul, Neg};

use fearless_simd::prelude::*;

use super::factored::triangle;
use super::real::{MAX_LANES, Scalar};

/// Cancellation by up to this factor leaves f64 about as exact as f32.
const MOST_CANCELLATION: f64 = 1e10;

/// As many lanes of f64 as one native vector has of f32.
#[derive(Clone, Copy)]
pub struct Doubles<S: Simd>(S::f64s, S::f64s);

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd> $operator for Doubles<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0), self.1.$method(other.1))
            }
        }
    )*};
}
operators!(Add add, Mul mul, Div div);

impl<S: Simd> Neg for Doubles<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

impl<S: Simd> Doubles<S> {
    const LANES: usize = 2 * S::f64s::LEN;

    /// A whole tile's values, or one learner's in every lane.
    #[inline(always)]
    pub fn load(simd: S, values: &[impl Scalar]) -> Self {
        let mut lanes = [values[0].into(); MAX_LANES];
        if values.len() > 1 {
            for (lane, &value) in lanes.iter_mut().zip(&values[..Self::LANES]) {
                *lane = value.into();
            }
        }
        let (low, high) = lanes[..Self::LANES].split_at(S::f64s::LEN);
        Self(S::f64s::from_slice(simd, low), S::f64s::from_slice(simd, high))
    }

    /// Writes the lanes whose bits are set in `chosen`.
    #[inline(always)]
    pub fn store<T: Scalar>(self, chosen: u64, values: &mut [T]) {
        let mut lanes = [0.0; MAX_LANES];
        let (low, high) = lanes[..Self::LANES].split_at_mut(S::f64s::LEN);
        self.0.store_slice(low);
        self.1.store_slice(high);
        if chosen.count_ones() as usize == Self::LANES {
            for (value, lane) in values[..Self::LANES].iter_mut().zip(lanes) {
                *value = T::narrow(lane);
            }
        } else {
            for lane in (0..values.len()).filter(|lane| chosen >> lane & 1 == 1) {
                values[lane] = T::narrow(lanes[lane]);
            }
        }
    }

    /// `value` in every lane. `self` only proves that the instruction set is there.
    #[inline(always)]
    pub fn splat(self, value: f64) -> Self {
        let half = S::f64s::splat(self.0.token(), value);
        Self(half, half)
    }

    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0.mul_add(factor.0, term.0), self.1.mul_add(factor.1, term.1))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(self.0.abs(), self.1.abs())
    }

    /// Bit `i` is set if lane `i` is less than `other`'s, and so neither is NaN.
    #[inline(always)]
    pub fn less(self, other: Self) -> u64 {
        self.0.simd_lt(other.0).to_bitmask() | self.1.simd_lt(other.1).to_bitmask() << S::f64s::LEN
    }

    /// The lanes in which `self` is positive, and keeps enough digits if it is what is left of `whole`.
    #[inline(always)]
    fn survives(self, whole: Self) -> u64 {
        whole.abs().less(self * self.splat(MOST_CANCELLATION))
    }
}

/// P = cells + gain · shrinkᵀ. Each measurement leaves that last term to the next one, so that a row
/// takes one pass over the cells.
pub struct Covariance<S: Simd> {
    /// The upper triangle with the diagonal, column by column.
    cells: Vec<Doubles<S>>,
    /// P x, as it was before the last `measure`.
    pub gain: Vec<Doubles<S>>,
    shrink: Vec<Doubles<S>>,
    /// The lanes that have kept enough digits so far.
    exact_lanes: u64,
}

impl<S: Simd> Covariance<S> {
    #[inline(always)]
    pub fn zeros(zero: Doubles<S>, features: usize) -> Self {
        let cells = vec![zero; triangle(features + 1)];
        Self { cells, gain: vec![zero; features], shrink: vec![zero; features], exact_lanes: 0 }
    }

    /// Becomes U·D·Uᵀ, with both laid out as in `Factored`.
    #[inline(always)]
    pub fn multiply_out(&mut self, upper: &[Doubles<S>], diagonal: &[Doubles<S>]) {
        let Self { cells, gain, shrink, exact_lanes } = self;
        gain.fill(diagonal[0].splat(0.0));
        shrink.fill(diagonal[0].splat(0.0));
        for (j, &d) in diagonal.iter().enumerate() {
            let u = &upper[triangle(j + 1) - j..][..j];
            let (before, column) = cells.split_at_mut(triangle(j + 1));
            for (cell, &u) in column.iter_mut().zip(u) {
                *cell = u * d;
            }
            column[j] = d;
            add_outer(before, u, column);
        }
        *exact_lanes = u64::MAX;
        for (j, d) in diagonal.iter().enumerate() {
            *exact_lanes &= d.survives(cells[triangle(j + 1) + j]);
        }
    }

    /// P += drift · I, and then the update for a measurement of `x · w` with variance `noise`.
    /// Returns 1 / (noise + xᵀPx).
    #[inline(always)]
    pub fn measure(&mut self, drift: Doubles<S>, x: &[f64], noise: Doubles<S>) -> Doubles<S> {
        let mut columns = &mut self.cells[..];
        let (gain, shrink) = (&mut self.gain[..x.len()], &mut self.shrink[..x.len()]);
        let mut variance = noise;
        for j in 0..x.len() {
            let (column, corner);
            (column, columns) = columns.split_at_mut(j);
            (corner, columns) = columns.split_at_mut(1);
            // Above row j, `gain` already holds the new sums.
            let last_gain = gain[j];
            let along = noise.splat(x[j]);
            let mut sum = noise.splat(0.0);
            for (((cell, gain), shrink), &x) in
                column.iter_mut().zip(&mut *gain).zip(&*shrink).zip(x)
            {
                let new = shrink.mul_add(last_gain, *cell);
                *cell = new;
                *gain = new.mul_add(along, *gain);
                sum = new.mul_add(noise.splat(x), sum);
            }
            corner[0] = shrink[j].mul_add(last_gain, corner[0] + drift);
            gain[j] = corner[0].mul_add(along, sum);
            variance = (gain[j] + sum).mul_add(along, variance);
        }
        self.exact_lanes &= noise.survives(variance) & noise.splat(0.0).less(variance);
        let inverse = noise.splat(1.0) / variance;
        for (shrink, &gain) in shrink.iter_mut().zip(&*gain) {
            *shrink = -inverse * gain;
        }
        inverse
    }

    /// Uses P up to write its factors, and returns the lanes that kept enough digits from start to end.
    #[inline(always)]
    pub fn factor(&mut self, upper: &mut [Doubles<S>], diagonal: &mut [Doubles<S>]) -> u64 {
        add_outer(&mut self.cells, &self.shrink, &self.gain);
        for (j, d) in diagonal.iter_mut().enumerate() {
            *d = self.cells[triangle(j + 1) + j];
        }
        for (j, d) in diagonal.iter_mut().enumerate().rev() {
            let u = &mut upper[triangle(j + 1) - j..][..j];
            let (before, column) = self.cells.split_at_mut(triangle(j + 1));
            self.exact_lanes &= column[j].survives(*d);
            *d = column[j];
            let inverse = d.splat(1.0) / *d;
            for (u, cell) in u.iter_mut().zip(&mut *column) {
                *u = *cell * inverse;
                *cell = -*cell;
            }
            add_outer(before, u, column);
        }
        self.exact_lanes
    }
}

/// cells += left · rightᵀ, over the length of `left`.
#[inline(always)]
fn add_outer<S: Simd>(mut cells: &mut [Doubles<S>], left: &[Doubles<S>], right: &[Doubles<S>]) {
    for (j, &factor) in right[..left.len()].iter().enumerate() {
        let column;
        (column, cells) = cells.split_at_mut(j + 1);
        for (cell, left) in column.iter_mut().zip(left) {
            *cell = left.mul_add(factor, *cell);
        }
    }
}
