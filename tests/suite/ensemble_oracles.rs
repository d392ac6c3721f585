//! An ensemble's networks and scores against the manual's formulas, worked out here.

use manyfit::*;
use safetensors::{Dtype, SafeTensors};

use crate::support::*;

const ROWS: usize = 60;

/// Transitions of one state under one action.
struct Log {
    states: Vec<f64>,
    actions: Vec<f64>,
    next_states: Vec<f64>,
}

impl Log {
    fn new() -> Self {
        let draws = stationary(3, ROWS as u64).generate().x;
        let column = |of: fn(&[f64]) -> f64| draws.chunks(3).map(of).collect();
        Self {
            states: column(|draw| 5.0 + 2.0 * draw[0]),
            actions: column(|draw| draw[1]),
            next_states: column(|draw| 5.0 + 1.5 * draw[0] + draw[1].sin() + 0.2 * draw[2]),
        }
    }

    fn rows(&self, rows: std::ops::Range<usize>) -> Transitions<'_> {
        Transitions {
            states: &self.states[rows.clone()],
            actions: &self.actions[rows.clone()],
            next_states: &self.next_states[rows],
            rewards: &[],
        }
    }
}

fn start(dynamics: &Dynamics, axes: &str, backend: Backend) -> Ensemble {
    let axes: Vec<&str> = axes.split(' ').collect();
    let grid = Grid::parse(&dynamics.task().unwrap(), &["mlp"], &axes).unwrap();
    Ensemble::new(dynamics.clone(), grid, backend).unwrap()
}

/// The named tensors of an exported model, end to end.
fn tensors(file: &[u8], names: &[&str]) -> Vec<f64> {
    let file = SafeTensors::deserialize(file).unwrap();
    let numbers = |name: &&str| -> Vec<f64> {
        let tensor = file.tensor(name).unwrap();
        match tensor.dtype() {
            Dtype::F64 => tensor.data().chunks(8).map(bytemuck::pod_read_unaligned).collect(),
            _ => {
                let narrow = tensor.data().chunks(4).map(bytemuck::pod_read_unaligned::<f32>);
                narrow.map(f64::from).collect()
            }
        }
    };
    names.iter().flat_map(numbers).collect()
}

fn parameters(file: &[u8]) -> Vec<f64> {
    let names = [0, 1, 2].map(|l| [format!("layers.{l}.weight"), format!("layers.{l}.bias")]);
    tensors(file, &names.iter().flatten().map(String::as_str).collect::<Vec<_>>())
}

/// The mean and the log-variance that a network of 4 and 3 hidden SiLU units gives for `x`.
fn forward(mut parameters: &[f64], x: [f64; 2]) -> (f64, f64) {
    let mut values = x.to_vec();
    for (layer, units) in [4, 3, 2].into_iter().enumerate() {
        values.push(1.0);
        let matrix = parameters.split_off(..values.len() * units).unwrap();
        let sum = |unit| matrix.chunks(units).zip(&values).map(|(w, x)| x * w[unit]).sum();
        let activate = |z: f64| if layer < 2 { z / (1.0 + (-z).exp()) } else { z };
        values = (0..units).map(|unit: usize| activate(sum(unit))).collect();
    }
    let softplus = |z: f64| z.exp().ln_1p();
    (values[0], softplus(0.5 - softplus(0.5 - values[1]) + 10.0) - 10.0)
}

#[test]
fn a_network_is_trained_by_adam_on_the_numerical_gradient_of_its_likelihood() {
    let log = Log::new();
    let dynamics =
        Dynamics { heads: 1, bootstrap: false, burn_in: ROWS as u64, ..Dynamics::new(1, 1) };
    let trained = |lr: f64, backend| {
        let axes = format!("hidden=4x3 batch=5 epsilon=1e-3 lr={lr}");
        let mut ensemble = start(&dynamics, &axes, backend);
        ensemble.learn(log.rows(0..ROWS)).unwrap();
        ensemble
    };
    let untrained = trained(0.0, Backend::Reference).safetensors(0).unwrap();
    let [shifts, factors, output] =
        [&["input_shift"][..], &["input_factor"], &["output_shift", "output_spread"]]
            .map(|names| tensors(&untrained, names));
    let inputs = |x: [f64; 2]| [0, 1].map(|j| (x[j] - shifts[j]) * factors[j]);
    let nll = |w: &[f64], row: usize| {
        let (mean, log_variance) = forward(w, inputs([log.states[row], log.actions[row]]));
        let change = (log.next_states[row] - log.states[row] - output[0]) / output[1];
        0.5 * ((mean - change).powi(2) / log_variance.exp() + log_variance)
    };

    let mut w = parameters(&untrained);
    let mut moments = vec![(0.0, 0.0); w.len()];
    for (first, t) in (0..ROWS).step_by(5).zip(1..) {
        let before = w.clone();
        for (j, (m, v)) in moments.iter_mut().enumerate() {
            let nudged = |by: f64| {
                let mut w = before.clone();
                w[j] += by;
                (first..first + 5).map(|row| nll(&w, row)).sum::<f64>() / 5.0
            };
            let g = (nudged(1e-5) - nudged(-1e-5)) / 2e-5;
            *m = 0.9 * *m + 0.1 * g;
            *v = 0.999 * *v + 0.001 * g * g;
            let size = (*v / (1.0 - 0.999f64.powi(t))).sqrt();
            w[j] -= 0.03 * *m / (1.0 - 0.9f64.powi(t)) / (size + 1e-3);
        }
    }

    let (mean, log_variance) = forward(&w, inputs([6.0, -1.0]));
    for backend in BACKENDS {
        let mut ensemble = trained(0.03, backend);
        assert_near(&parameters(&ensemble.safetensors(0).unwrap()), &w, 1e-5, backend);
        let found = ensemble.predict(0, &[6.0], &[-1.0]).unwrap();
        assert_near(&found.next_states, &[6.0 + output[0] + output[1] * mean], 1e-5, backend);
        assert_near(&found.noise, &[log_variance.exp() * output[1].powi(2)], 1e-5, backend);
    }
}

#[test]
fn nll_and_coverage_are_those_of_a_gaussian_with_both_variances() {
    let log = Log::new();
    let dynamics = Dynamics { heads: 3, burn_in: 20, ..Dynamics::new(1, 1) };
    for backend in BACKENDS {
        let mut ensemble = start(&dynamics, "hidden=8 lr=0.03", backend);
        ensemble.learn(log.rows(0..20)).unwrap();
        let mut wanted = [("nll", 0.0), ("coverage_90", 0.0)];
        for row in 20..ROWS {
            let found = ensemble.predict(0, &[log.states[row]], &[log.actions[row]]).unwrap();
            let sd = (found.disagreement[0] + found.noise[0]).sqrt();
            let z = (log.next_states[row] - found.next_states[0]) / sd;
            let density = (-0.5 * z * z).exp() / (sd * std::f64::consts::TAU.sqrt());
            wanted[0].1 -= density.ln() / 40.0;
            wanted[1].1 += f64::from(z.abs() < 1.644854) / 40.0;
            ensemble.learn(log.rows(row..row + 1)).unwrap();
        }
        let results = ensemble.finish().unwrap();
        for (name, wanted) in wanted {
            let score = results.score_names.iter().position(|&other| other == name).unwrap();
            assert_near(&[results.scores(0)[score]], &[wanted], 1e-4, (name, backend));
        }
    }
}
