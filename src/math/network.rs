//! A fully connected network: where its parameters are, and its forward and backward passes.

use serde::Serialize;

use super::matrix::{Landing, PAD, Product};
use super::random::draw;
use super::real::Scalar;
use super::unit::{Activate, Activation, Gaussian};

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
        let (mut layers, mut inputs, mut first) = (Vec::new(), features, 0);
        for &units in hidden.iter().chain(&[outputs * (1 + usize::from(gaussian))]) {
            let stride = units.next_multiple_of(PAD);
            layers.push(Layer { inputs, units, stride, first });
            (inputs, first) = (units + 1, first + inputs * stride);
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

/// Room for some rows on their way through a network.
pub struct Pass<'a, S> {
    shape: &'a Shape,
    /// The inputs of each layer past the first.
    values: Vec<Vec<S>>,
    /// For each layer: its sums, then its activations' derivatives, then the loss's.
    deltas: Vec<Vec<S>>,
    /// Each layer's matrix transposed, past the first.
    turned: Vec<Vec<S>>,
    errors: Vec<S>,
    raws: Vec<S>,
    rows: usize,
}

impl<'a, S: Scalar> Pass<'a, S> {
    /// Rows whose values stay in cache together.
    pub const ROWS: usize = 96;

    pub fn new(shape: &'a Shape) -> Self {
        let empty = || vec![Vec::new(); shape.layers.len()];
        let (errors, raws) = Default::default();
        Self { shape, values: empty(), deltas: empty(), turned: empty(), errors, raws, rows: 0 }
    }

    /// `x` holds whole rows of features.
    pub fn forward(&mut self, weights: &[S], x: &[S]) {
        let layers = &self.shape.layers;
        let rows = x.len() / layers[0].inputs;
        self.rows = rows;
        for (l, layer) in layers.iter().enumerate() {
            let (left, down) = inputs(l, layer, x, &self.values);
            let sums = room(&mut self.deltas[l], rows * layer.stride);
            S::over_lanes(Product {
                rows,
                depth: layer.inputs,
                columns: layer.stride,
                left,
                left_steps: (down, 1),
                right: &weights[layer.first..],
                out: sums,
                landing: Landing::Replace,
            });
            if let Some(next) = layers.get(l + 1) {
                let stride = next.inputs.next_multiple_of(PAD);
                let values = room(&mut self.values[l + 1], rows * stride);
                S::over_lanes(Activate {
                    activation: self.shape.activation,
                    sums: (sums, layer.stride),
                    values: (values, stride),
                });
                values.chunks_exact_mut(stride).for_each(|row| row[layer.units] = S::narrow(1.0));
            }
        }
    }

    /// A row's outputs after `forward`. Before `backward`, replace them by the loss's derivatives.
    pub fn outputs(&mut self, row: usize) -> &mut [S] {
        let last = self.shape.last();
        &mut self.deltas[self.shape.layers.len() - 1][row * last.stride..][..last.units]
    }

    /// For a Gaussian output: turns the raw log-variances into variances. Or, if `learning`, with
    /// errors in place of the means, turns both into the likelihood's derivatives.
    pub fn finish_gaussian(&mut self, learning: bool) {
        let (outputs, stride) = (self.shape.outputs, self.shape.last().stride);
        let rows = &mut self.deltas[self.shape.layers.len() - 1][..self.rows * stride];
        // Side by side, the rows fill whole vectors however few outputs each has.
        let length = (self.rows * outputs).next_multiple_of(PAD);
        let (errors, raws) = (room(&mut self.errors, length), room(&mut self.raws, length));
        for (r, row) in rows.chunks_exact(stride).enumerate() {
            errors[r * outputs..][..outputs].copy_from_slice(&row[..outputs]);
            raws[r * outputs..][..outputs].copy_from_slice(&row[outputs..][..outputs]);
        }
        S::over_lanes(Gaussian { errors: learning.then_some(errors), raws });
        for (r, row) in rows.chunks_exact_mut(stride).enumerate() {
            row[..outputs].copy_from_slice(&errors[r * outputs..][..outputs]);
            row[outputs..][..outputs].copy_from_slice(&raws[r * outputs..][..outputs]);
        }
    }

    /// Call before `backward` whenever the weights have changed.
    pub fn turn(&mut self, weights: &[S]) {
        for (l, pair) in self.shape.layers.windows(2).enumerate() {
            let (below, layer) = (pair[0], pair[1]);
            let turned = room(&mut self.turned[l + 1], layer.units * below.stride);
            let rows = &weights[layer.first..][..below.units * layer.stride];
            // Eight rows at a time, so that each line of the cache is written in few visits.
            let runs = rows.chunks_exact(8 * layer.stride);
            let rest = runs.remainder().chunks_exact(layer.stride).zip(below.units / 8 * 8..);
            for (run, input) in runs.zip((0..).step_by(8)) {
                let rows: [&[S]; 8] =
                    std::array::from_fn(|row| &run[row * layer.stride..][..layer.units]);
                for (unit, to) in (0..layer.units).zip(turned.chunks_exact_mut(below.stride)) {
                    to[input..][..8].copy_from_slice(&rows.map(|row| row[unit]));
                }
            }
            for (row, input) in rest {
                turned
                    .chunks_exact_mut(below.stride)
                    .zip(row)
                    .for_each(|(to, &weight)| to[input] = weight);
            }
        }
    }

    /// Adds the rows' gradients to `sum`.
    pub fn backward(&mut self, x: &[S], sum: &mut [S]) {
        for (l, layer) in self.shape.layers.iter().enumerate().rev() {
            let (earlier, deltas) = self.deltas.split_at_mut(l);
            let (left, across) = inputs(l, layer, x, &self.values);
            S::over_lanes(Product {
                rows: layer.inputs,
                depth: self.rows,
                columns: layer.stride,
                left,
                left_steps: (1, across),
                right: &deltas[0],
                out: &mut sum[layer.first..],
                landing: Landing::Add,
            });
            if let Some(out) = earlier.last_mut() {
                S::over_lanes(Product {
                    rows: self.rows,
                    depth: layer.units,
                    columns: self.shape.layers[l - 1].stride,
                    left: &deltas[0],
                    left_steps: (layer.stride, 1),
                    right: &self.turned[l],
                    out,
                    landing: Landing::Multiply,
                });
            }
        }
    }
}

/// A layer's inputs, and the length of their rows.
fn inputs<'a, S>(l: usize, layer: &Layer, x: &'a [S], values: &'a [Vec<S>]) -> (&'a [S], usize) {
    if l == 0 { (x, layer.inputs) } else { (&values[l], layer.inputs.next_multiple_of(PAD)) }
}

fn room<S: Scalar>(buffer: &mut Vec<S>, length: usize) -> &mut [S] {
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
        for (activation, gaussian) in
            Activation::ALL.into_iter().flat_map(|a| [(a, true), (a, false)])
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
            pass.turn(&weights);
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
