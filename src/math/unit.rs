//! What a network's units compute: activations, and the Gaussian output.

use serde::Serialize;
use strum::{VariantArray, VariantNames};

use super::loss::Logistic;
use super::matrix::PAD;
use super::real::{OverLanes, Real};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, VariantArray, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Activation {
    Silu,
    Relu,
    Tanh,
}

impl Activation {
    pub const NAMES: &[&str] = <Self as VariantNames>::VARIANTS;
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;

    /// The value and its derivative.
    #[inline(always)]
    fn at<V: Real>(self, z: V) -> (V, V) {
        let (zero, one) = (z.zero(), z.one());
        match self {
            Self::Silu => {
                let sigmoid = Logistic::at(z, zero);
                (z * sigmoid.slope, z.mul_add(sigmoid.curvature(), sigmoid.slope))
            }
            Self::Relu => (V::select(z.less(zero), zero, z), V::select(zero.less(z), one, zero)),
            Self::Tanh => {
                let sigmoid = Logistic::at(z + z, zero);
                (sigmoid.slope + sigmoid.slope - one, sigmoid.curvature() * z.constant(4.0))
            }
        }
    }
}

/// Activates a layer's sums into the next layer's inputs, and leaves the derivatives in their place.
pub struct Activate<'a, S> {
    pub activation: Activation,
    /// Both are a multiple of `MAX_LANES` long.
    pub sums: &'a mut [S],
    pub values: &'a mut [S],
}

impl<S> OverLanes<S> for Activate<'_, S> {
    #[inline(always)]
    fn run<V: Real<Scalar = S>>(self, like: V) {
        let values = self.values.chunks_exact_mut(V::LANES);
        for (sum, out) in self.sums.chunks_exact_mut(V::LANES).zip(values) {
            let (value, slope) = self.activation.at(like.load(sum));
            value.store(out);
            slope.store(sum);
        }
    }
}

/// The soft bounds on a log-variance, as in PETS (Chua et al., 2018).
pub const LOG_VARIANCE: (f64, f64) = (-10.0, 0.5);

/// With `errors`, turns them and `raws` into the negative log-likelihood's derivatives in the means
/// and in the raw log-variances. Without, turns `raws` into variances.
pub struct Gaussian<'a, S> {
    pub errors: Option<&'a mut [S]>,
    pub raws: &'a mut [S],
}

impl<S> OverLanes<S> for Gaussian<'_, S> {
    #[inline(always)]
    fn run<V: Real<Scalar = S>>(mut self, like: V) {
        let (least, most) = (like.constant(LOG_VARIANCE.0), like.constant(LOG_VARIANCE.1));
        for (index, raw) in self.raws.chunks_exact_mut(V::LANES).enumerate() {
            // Against the label 0, the logistic loss is softplus and its slope the sigmoid.
            let upper = Logistic::at(most - like.load(raw), like.zero());
            let lower = Logistic::at(most - upper.loss() - least, like.zero());
            let log_variance = least + lower.loss();
            if let Some(errors) = &mut self.errors {
                let place = &mut errors[index * V::LANES..];
                let error = like.load(place);
                let slope = error * (-log_variance).exp();
                slope.store(place);
                let surprise = slope.mul_add(-error, like.one()) * like.constant(0.5);
                (surprise * (upper.slope * lower.slope)).store(raw);
            } else {
                log_variance.exp().store(raw);
            }
        }
    }
}

/// Splits padded rows of means and raw log-variances into two dense arrays, or joins them again.
/// Whole vectors are copied, so all three need `PAD` values to spare at their ends.
pub struct Halves<'a, S> {
    pub rows: &'a mut [S],
    pub count: usize,
    pub stride: usize,
    pub outputs: usize,
    pub errors: &'a mut [S],
    pub raws: &'a mut [S],
    pub joining: bool,
}

impl<S: Copy + Default> OverLanes<S> for &mut Halves<'_, S> {
    #[inline(always)]
    fn run<V: Real<Scalar = S>>(self, like: V) {
        for r in 0..self.count {
            let row = &mut self.rows[r * self.stride..];
            let dense = r * self.outputs;
            if self.joining {
                copy_over(like, row, &self.errors[dense..], self.outputs);
                copy_over(like, &mut row[self.outputs..], &self.raws[dense..], self.outputs);
                row[2 * self.outputs..][..PAD].fill(S::default());
            } else {
                copy_over(like, &mut self.errors[dense..], row, self.outputs);
                copy_over(like, &mut self.raws[dense..], &row[self.outputs..], self.outputs);
            }
        }
    }
}

#[inline(always)]
fn copy_over<V: Real>(like: V, to: &mut [V::Scalar], from: &[V::Scalar], length: usize) {
    like.load(from).store(to);
    for first in (V::LANES..length).step_by(V::LANES) {
        like.load(&from[first..]).store(&mut to[first..]);
    }
}
