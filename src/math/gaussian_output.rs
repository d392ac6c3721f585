//! A network's output of a mean and a variance for each target.

use super::loss::Logistic;
use super::matrix::PAD;
use super::real::{OverLanes, Real};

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
