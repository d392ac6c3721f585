//! Products of learners' vectors with a row.

use super::real::Real;

/// A factor that is either shared by all lanes, or has a value for each.
pub trait Factor<V>: Copy {
    fn widen(self, like: V) -> V;
}

/// Marks a slice of values as shared by all lanes.
#[derive(Clone, Copy, bytemuck::TransparentWrapper)]
#[repr(transparent)]
pub struct Shared<T>(T);

impl<T> Shared<T> {
    #[inline(always)]
    pub fn slice(values: &[T]) -> &[Self] {
        bytemuck::TransparentWrapper::wrap_slice(values)
    }
}

impl<V: Real> Factor<V> for Shared<V::Scalar> {
    #[inline(always)]
    fn widen(self, like: V) -> V {
        like.splat(self.0)
    }
}

impl<V: Real> Factor<V> for V {
    #[inline(always)]
    fn widen(self, _: V) -> V {
        self
    }
}

/// `start + weights · x`, over the length of `weights`.
#[inline(always)]
pub fn dot<V: Real>(start: V, weights: &[V], x: &[V::Scalar]) -> V {
    // Short runs are independent of each other, so their latencies overlap.
    let (weight_runs, weight_rest) = weights.as_chunks::<8>();
    let (x_runs, x_rest) = x[..weights.len()].as_chunks::<8>();
    let mut sum = start;
    for (w, &x) in weight_rest.iter().zip(x_rest) {
        sum = w.mul_add(w.splat(x), sum);
    }
    for (w, x) in weight_runs.iter().zip(x_runs) {
        let mut run = w[0] * sum.splat(x[0]);
        for i in 1..8 {
            run = w[i].mul_add(sum.splat(x[i]), run);
        }
        sum = sum + run;
    }
    sum
}

/// `sum += scale * direction`.
#[inline(always)]
pub fn add_scaled<V: Real>(sum: &mut [V], scale: V, direction: &[impl Factor<V>]) {
    for (sum, along) in sum.iter_mut().zip(direction) {
        *sum = scale.mul_add(along.widen(scale), *sum);
    }
}

/// The product of two rows, in four sums so that it vectorises.
#[inline]
pub fn product(a: &[f64], b: &[f64]) -> f64 {
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let runs = a_runs.iter().zip(b_runs);
    let sums = runs.fold([0.0; 4], |sums, (a, b)| std::array::from_fn(|i| sums[i] + a[i] * b[i]));
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}
