//! Least squares in f64, by the normal equations, for the small fits that planning makes.

use super::linear::product;

/// An input is left out if earlier ones explain all but this share of it.
const REDUNDANT: f64 = 1e-10;

pub struct LeastSquares {
    inputs: usize,
    /// The lower triangle of XᵀX, in a square.
    gram: Vec<f64>,
    /// XᵀY, output after output.
    moments: Vec<f64>,
}

impl LeastSquares {
    pub fn new(inputs: usize, outputs: usize) -> Self {
        Self { inputs, gram: vec![0.0; inputs * inputs], moments: vec![0.0; outputs * inputs] }
    }

    pub fn add(&mut self, x: &[f64], y: impl Iterator<Item = f64>) {
        let triangle =
            self.gram.chunks_mut(self.inputs).enumerate().map(|(i, row)| (&mut row[..=i], x[i]));
        for (sums, factor) in triangle.chain(self.moments.chunks_mut(self.inputs).zip(y)) {
            sums.iter_mut().zip(x).for_each(|(sum, x)| *sum += factor * x);
        }
    }

    /// The weights, output after output.
    pub fn solve(self) -> Vec<f64> {
        let Self { inputs: n, gram: mut factor, moments: mut weights } = self;
        // Cholesky. An infinite pivot gives a redundant input no weight.
        for i in 0..n {
            for j in 0..=i {
                let own = factor[i * n + j];
                let rest = own - product(&factor[i * n..][..j], &factor[j * n..][..j]);
                factor[i * n + j] = match j < i {
                    true => rest / factor[j * n + j],
                    false if rest > REDUNDANT * own => rest.sqrt(),
                    false => f64::INFINITY,
                };
            }
        }
        for w in weights.chunks_mut(n) {
            for i in 0..n {
                w[i] = (w[i] - product(&factor[i * n..][..i], &w[..i])) / factor[i * n + i];
            }
            for i in (0..n).rev() {
                let later: f64 = (i + 1..n).map(|j| factor[j * n + i] * w[j]).sum();
                w[i] = (w[i] - later) / factor[i * n + i];
            }
        }
        weights
    }
}

#[test]
fn it_finds_exact_weights_and_gives_a_repeated_input_none() {
    let mut fit = LeastSquares::new(4, 2);
    for (a, b) in [(1.0, 2.0), (3.0, -1.0), (0.5, 4.0), (-2.0, 0.0), (7.0, 1.0)] {
        fit.add(&[a, 2.0 * a, b, 1.0], [3.0 * a - b + 5.0, b].into_iter());
    }
    let wanted = [3.0, 0.0, -1.0, 5.0, 0.0, 0.0, 1.0, 0.0];
    approx::assert_abs_diff_eq!(fit.solve()[..], wanted[..], epsilon = 1e-9);
}
