//! A covariance held as P = U D Uᵀ, with U unit upper triangular and D diagonal.
//!
//! D stays positive under rounding, where the textbook update of P loses definiteness in f32.

use super::linear::{add_scaled, dot};
use super::real::Real;

/// The cells of U above the diagonal.
pub fn triangle(features: usize) -> usize {
    features * (features - 1) / 2
}

pub struct Factored<'a, V> {
    /// Column by column: row `i` of column `j` is at `j * (j - 1) / 2 + i`.
    pub upper: &'a mut [V],
    pub diagonal: &'a mut [V],
    /// P x, as it was before the last `measure`.
    pub gain: Vec<V>,
}

/// The running variance of a measurement, as the columns are taken in.
struct Innovation<V> {
    alpha: V,
    inverse: V,
}

impl<V: Real> Innovation<V> {
    /// Takes in a column with f = (Uᵀx)ⱼ, shrinks its Dⱼ, and returns (vⱼ, pⱼ).
    #[inline(always)]
    fn column(&mut self, f: V, d: &mut V) -> (V, V) {
        let (v, p) = (*d * f, -f * self.inverse);
        let before = self.alpha;
        self.alpha = f.mul_add(v, before);
        self.inverse = f.one() / self.alpha;
        *d = *d * (before * self.inverse);
        (v, p)
    }
}

impl<V: Real> Factored<'_, V> {
    /// Bierman's update for a measurement of `x · w` with variance `noise`.
    /// Returns 1 / (noise + xᵀPx).
    #[inline(always)]
    pub fn measure(&mut self, x: &[V::Scalar], noise: V) -> V {
        let mut innovation = Innovation { alpha: noise, inverse: noise.one() / noise };
        let mut columns = &mut *self.upper;
        let features = self.diagonal.len();
        let (x, gain) = (&x[..features], &mut self.gain[..features]);
        if features % 2 == 1 {
            gain[0] = innovation.column(noise.splat(x[0]), &mut self.diagonal[0]).0;
        }
        // Stores are the limit, and two columns at a time write the gain half as often.
        for j in (features % 2..features).step_by(2) {
            let (left, right, corner);
            (left, columns) = columns.split_at_mut(j);
            (right, columns) = columns.split_at_mut(j);
            (corner, columns) = columns.split_at_mut(1);
            let first = noise.splat(x[j]);
            let mut f = [first, corner[0].mul_add(first, noise.splat(x[j + 1]))];
            for ((left, right), &x) in left.iter().zip(&*right).zip(x) {
                f = [left.mul_add(noise.splat(x), f[0]), right.mul_add(noise.splat(x), f[1])];
            }
            let (v0, p0) = innovation.column(f[0], &mut self.diagonal[j]);
            let (v1, p1) = innovation.column(f[1], &mut self.diagonal[j + 1]);
            for ((left, right), gain) in left.iter_mut().zip(right).zip(&mut *gain) {
                let between = left.mul_add(v0, *gain);
                *left = gain.mul_add(p0, *left);
                (*right, *gain) = (between.mul_add(p1, *right), right.mul_add(v1, between));
            }
            (gain[j], gain[j + 1]) = (corner[0].mul_add(v1, v0), v1);
            corner[0] = v0.mul_add(p1, corner[0]);
        }
        innovation.inverse
    }

    /// Moves each output's weights by the gain of the last `measure`, which returned `inverse`.
    #[inline(always)]
    pub fn correct(&self, weights: &mut [V], errors: &[V], inverse: V) {
        let features = self.gain.len();
        for (o, &error) in errors.iter().enumerate() {
            add_scaled(&mut weights[o * features..][..features], -error * inverse, &self.gain);
        }
    }

    /// P += variance · I, as one Agee–Turner update along each axis.
    #[inline(always)]
    pub fn diffuse(&mut self, variance: V) {
        let a = &mut *self.gain;
        for axis in 0..self.diagonal.len() {
            a[..axis].fill(variance.zero());
            a[axis] = variance.one();
            let mut c = variance;
            for j in (0..=axis).rev() {
                let s = a[j];
                let before = self.diagonal[j];
                let weighted = c * s;
                self.diagonal[j] = weighted.mul_add(s, before);
                let inverse = s.one() / self.diagonal[j];
                let beta = weighted * inverse;
                c = c * (before * inverse);
                for (u, a) in self.upper[triangle(j + 1) - j..][..j].iter_mut().zip(&mut *a) {
                    *a = u.mul_add(-s, *a);
                    *u = a.mul_add(beta, *u);
                }
            }
        }
    }

    /// The diagonal of P, written to `gain`.
    #[inline(always)]
    pub fn marginals(&mut self) -> &[V] {
        let mut cells = self.upper.iter();
        for (j, &d) in self.diagonal.iter().enumerate() {
            for (sum, &u) in self.gain[..j].iter_mut().zip(&mut cells) {
                *sum = (u * u).mul_add(d, *sum);
            }
            self.gain[j] = d;
        }
        &self.gain
    }
}

/// P x.
pub fn times(mut upper: &[f64], diagonal: &[f64], x: &[f64]) -> Vec<f64> {
    let mut result = vec![0.0; x.len()];
    for (j, &d) in diagonal.iter().enumerate() {
        let column;
        (column, upper) = upper.split_at(j);
        result[j] = d * dot(x[j], column, x);
        let scaled = result[j];
        result.iter_mut().zip(column).for_each(|(sum, u)| *sum += u * scaled);
    }
    result
}

/// xᵀPx.
#[inline(always)]
pub fn variance_along<V: Real>(mut upper: &[V], diagonal: &[V], x: &[V::Scalar]) -> V {
    let mut variance = diagonal[0].zero();
    for (j, &d) in diagonal.iter().enumerate() {
        let column;
        (column, upper) = upper.split_at(j);
        let f = dot(d.splat(x[j]), column, x);
        variance = (f * f).mul_add(d, variance);
    }
    variance
}
