//! A fully connected network: where its parameters are, and its forward and backward passes.

use aligned_vec::{AVec, avec};
use serde::Serialize;

use super::activation::{Activate, Activation};
use super::gaussian_output::{Gaussian, Halves};
use super::matrix::{AddRows, Output, PAD, Product, Strides, Transpose};
use super::random::draw;
use super::real::{MAX_LANES, Real, Scalar};

/// A matrix with a row for each input. Past the first layer, the last input is a constant 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Layer {
    pub inputs: usize,
    pub units: usize,
    /// The length of a row, whose padding stays 0.
    pub stride: usize,
    /// Its first parameter.
    pub first: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shape {
    pub layers: Vec<Layer>,
    pub activation: Activation,
    /// Whether the outputs are followed by as many raw log-variances.
    pub gaussian: bool,
    pub outputs: usize,
    pub parameters: usize,
}

impl Shape {
    /// `features` counts the intercept, which is the first layer's bias.
    pub fn new(
        features: usize,
        hidden: &[usize],
        outputs: usize,
        activation: Activation,
        gaussian: bool,
    ) -> Self {
        let mut layers = Vec::new();
        let mut inputs = features;
        let mut first = 0;
        for &units in hidden.iter().chain(&[outputs * (1 + usize::from(gaussian))]) {
            let stride = units.next_multiple_of(PAD);
            layers.push(Layer { inputs, units, stride, first });
            first += inputs * stride;
            inputs = units + 1;
        }
        Self { layers, activation, gaussian, outputs, parameters: first }
    }

    pub fn last(&self) -> Layer {
        self.layers[self.layers.len() - 1]
    }

    /// Uniform weights of variance 1/inputs, smaller in the last layer so that it starts near 0.
    pub fn start(&self, identity: u32, weights: &mut [f64]) {
        for layer in &self.layers {
            let gain = if *layer == self.last() { 0.1 } else { 1.0 };
            let reach = gain * (3.0 / layer.inputs as f64).sqrt();
            for row in 0..layer.inputs - usize::from(layer.first > 0) {
                for place in (layer.first + row * layer.stride..).take(layer.units) {
                    // The complement keeps these draws apart from the bootstrap's.
                    let share = f64::from(draw(!identity, place as u32)) / f64::from(u32::MAX);
                    weights[place] = reach * (2.0 * share - 1.0);
                }
            }
        }
    }
}

/// The buffers for a forward and a backward pass over some rows.
pub struct Pass<'a, S> {
    shape: &'a Shape,
    /// The inputs of each layer past the first, without the constant.
    values: Vec<AVec<S>>,
    /// For each layer: its sums, then its activations' derivatives, then the loss's.
    deltas: Vec<AVec<S>>,
    /// Each layer's matrix transposed, past the first.
    transposed: Vec<AVec<S>>,
    /// A Gaussian output's two halves, without the rows' padding.
    errors: AVec<S>,
    raws: AVec<S>,
    rows: usize,
}

impl<'a, S: Scalar> Pass<'a, S> {
    /// Rows whose values stay in cache together.
    pub const ROWS: usize = 96;

    pub fn new(shape: &'a Shape) -> Self {
        let empty = || vec![avec![]; shape.layers.len()];
        let [values, deltas, transposed] = [empty(), empty(), empty()];
        Self { shape, values, deltas, transposed, errors: avec![], raws: avec![], rows: 0 }
    }

    /// `x` holds whole rows of features.
    pub fn forward(&mut self, weights: &[S], x: &[S]) {
        let layers = &self.shape.layers;
        let rows = x.len() / layers[0].inputs;
        self.rows = rows;
        for (l, layer) in layers.iter().enumerate() {
            let (left, down) = inputs(l, layers, x, &self.values);
            let depth = layer.inputs - usize::from(l > 0);
            let length = (rows * layer.stride).next_multiple_of(MAX_LANES);
            let sums = at_least(&mut self.deltas[l], length + PAD);
            let (right, bias) = weights[layer.first..].split_at(depth * layer.stride);
            S::over_lanes(Product {
                rows,
                depth,
                columns: layer.stride,
                left,
                left_strides: Strides { down, across: 1 },
                right,
                out: sums,
                output: if l > 0 { Output::PlusBias(bias) } else { Output::Replace },
            });
            if l + 1 < layers.len() {
                let values = at_least(&mut self.values[l + 1], length);
                S::over_many_lanes(Activate { activation: self.shape.activation, sums, values });
            }
        }
    }

    /// A row's outputs after `forward`. Before `backward`, replace them by the loss's derivatives.
    #[inline]
    pub fn outputs(&mut self, row: usize) -> &mut [S] {
        let last = self.shape.last();
        &mut self.deltas[self.shape.layers.len() - 1][row * last.stride..][..last.units]
    }

    /// How many rows come before the first with an output that is not within `limit`.
    pub fn rows_within(&self, limit: S) -> usize
    where
        S: Real,
    {
        let stride = self.shape.last().stride;
        let all = &self.deltas[self.shape.layers.len() - 1][..self.rows * stride];
        let within = |&z: &S| S::bits(z.abs().less(limit)) == 1;
        match all.iter().fold(true, |all, z| all & within(z)) {
            true => self.rows,
            false => all.iter().take_while(|z| within(z)).count() / stride,
        }
    }

    /// Multiplies each row's outputs by its weight.
    pub fn weigh(&mut self, weights: impl Iterator<Item = S>)
    where
        S: Real,
    {
        let rows =
            self.deltas[self.shape.layers.len() - 1].chunks_exact_mut(self.shape.last().stride);
        for (row, weight) in rows.zip(weights) {
            for run in row.as_chunks_mut::<PAD>().0 {
                *run = run.map(|slope| slope * weight);
            }
        }
    }

    /// For a Gaussian output: turns the raw log-variances into variances. Or, if `learning`, with
    /// errors in place of the means, turns both into the likelihood's derivatives.
    pub fn finish_gaussian(&mut self, learning: bool) {
        // Side by side, the rows fill whole vectors however few outputs each has.
        let length = (self.rows * self.shape.outputs).next_multiple_of(MAX_LANES);
        let mut halves = Halves {
            rows: &mut self.deltas[self.shape.layers.len() - 1],
            count: self.rows,
            stride: self.shape.last().stride,
            outputs: self.shape.outputs,
            errors: at_least(&mut self.errors, length + PAD),
            raws: at_least(&mut self.raws, length + PAD),
            joining: false,
        };
        S::over_lanes(&mut halves);
        let errors = learning.then_some(&mut *halves.errors);
        S::over_many_lanes(Gaussian { errors, raws: &mut halves.raws[..length] });
        S::over_lanes(&mut Halves { joining: true, ..halves });
    }

    /// Call before `backward` whenever the weights have changed.
    pub fn transpose(&mut self, weights: &[S]) {
        for (l, pair) in self.shape.layers.windows(2).enumerate() {
            let (below, layer) = (pair[0], pair[1]);
            S::over_lanes(Transpose {
                matrix: &weights[layer.first..][..below.units * layer.stride],
                columns: layer.stride,
                out: at_least(&mut self.transposed[l + 1], layer.stride * below.stride),
            });
        }
    }

    /// Adds the rows' gradients to `sum`.
    pub fn backward(&mut self, x: &[S], sum: &mut [S]) {
        for (l, layer) in self.shape.layers.iter().enumerate().rev() {
            let (earlier, deltas) = self.deltas.split_at_mut(l);
            let (left, across) = inputs(l, &self.shape.layers, x, &self.values);
            let rows = layer.inputs - usize::from(l > 0);
            let (out, bias) =
                sum[layer.first..][..layer.inputs * layer.stride].split_at_mut(rows * layer.stride);
            S::over_lanes(AddRows { matrix: &deltas[0][..self.rows * layer.stride], sum: bias });
            S::over_lanes(Product {
                rows,
                depth: self.rows,
                columns: layer.stride,
                left,
                left_strides: Strides { down: 1, across },
                right: &deltas[0],
                out,
                output: Output::Add,
            });
            if let Some(out) = earlier.last_mut() {
                S::over_lanes(Product {
                    rows: self.rows,
                    depth: layer.units,
                    columns: self.shape.layers[l - 1].stride,
                    left: &deltas[0],
                    left_strides: Strides { down: layer.stride, across: 1 },
                    right: &self.transposed[l],
                    out,
                    output: Output::Multiply,
                });
            }
        }
    }
}

/// A layer's inputs, and the length of their rows.
fn inputs<'a, S>(
    l: usize,
    layers: &[Layer],
    x: &'a [S],
    values: &'a [AVec<S>],
) -> (&'a [S], usize) {
    if l == 0 { (x, layers[0].inputs) } else { (&values[l], layers[l - 1].stride) }
}

/// The first `length` values of `buffer`, which grows if it is shorter.
fn at_least<S: Scalar>(buffer: &mut AVec<S>, length: usize) -> &mut [S] {
    buffer.resize(length.max(buffer.len()), S::default());
    &mut buffer[..length]
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    const TARGETS: [f64; 2] = [0.7, -0.4];

    fn loss(shape: &Shape, weights: &[f64], x: &[f64]) -> f64 {
        let mut pass = Pass::new(shape);
        pass.forward(weights, x);
        if shape.gaussian {
            pass.finish_gaussian(false);
        }
        let terms = (0..x.len() / 3).flat_map(|row| [(row, 0), (row, 1)]).map(|(row, o)| {
            let outputs = pass.outputs(row);
            let variance = outputs.get(2 + o).copied().unwrap_or(1.0);
            0.5 * ((outputs[o] - TARGETS[o]).powi(2) / variance + variance.ln())
        });
        terms.sum()
    }

    #[test]
    fn gradients_match_finite_differences() {
        let x: Vec<f64> = (0..21).map(|index| f64::from(index * index).sin()).collect();
        for (activation, gaussian) in Activation::ALL.iter().flat_map(|&a| [(a, true), (a, false)])
        {
            let shape = Shape::new(3, &[17, 4], 2, activation, gaussian);
            let (mut weights, mut sum) = (vec![0.0; shape.parameters], vec![0.0; shape.parameters]);
            shape.start(5, &mut weights);
            weights[shape.last().first..].iter_mut().for_each(|weight| *weight *= 20.0);

            let mut pass = Pass::new(&shape);
            pass.forward(&weights, &x);
            for row in 0..7 {
                pass.outputs(row).iter_mut().zip(TARGETS).for_each(|(z, y)| *z -= y);
            }
            if gaussian {
                pass.finish_gaussian(true);
            }
            pass.transpose(&weights);
            pass.backward(&x, &mut sum);

            assert!(sum.iter().filter(|slope| slope.abs() > 1e-3).count() > 40);
            for (place, slope) in sum.into_iter().enumerate() {
                let nudged = |by: f64| {
                    let mut weights = weights.clone();
                    weights[place] += by;
                    loss(&shape, &weights, &x)
                };
                let difference = (nudged(1e-6) - nudged(-1e-6)) / 2e-6;
                assert_relative_eq!(slope, difference, epsilon = 1e-7, max_relative = 1e-6);
            }
        }
    }
}
