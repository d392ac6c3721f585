//! The activations of a network's hidden units.

use serde::Serialize;
use strum::{VariantArray, VariantNames};

use super::loss::Logistic;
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
