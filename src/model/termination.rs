//! The probability that an episode ends in a state.

use rayon::prelude::*;

use crate::engine::rollout::HeadWeights;
use crate::features::scaling::Standardizer;
use crate::features::state_encoding::StateEncoding;
use crate::format::{Persist, stored};
use crate::math::activation::Activation;
use crate::math::loss::Loss;
use crate::math::network::{Pass, Shape};

/// States that are worth handing to another thread.
const STATES_TOGETHER: usize = 4096;

/// A small classifier of the state's own inputs. It judges the state that a step reached, as an
/// environment does, so it agrees with a sampled step and learns from a handful of episodes.
#[derive(Clone, Debug)]
pub struct TerminationModel {
    pub scale: Standardizer,
    pub network: HeadWeights,
}

impl TerminationModel {
    /// The settings of the `mlp` that it is.
    pub const NETWORK: [&str; 2] = ["hidden=32x32", "activation=relu"];

    pub fn shape(inputs: usize) -> Shape {
        Shape::new(inputs + 1, &[32, 32], 1, Activation::Relu, false)
    }

    /// For each of `states`.
    pub fn probabilities(&self, encoding: &StateEncoding, states: &[f64]) -> Vec<f64> {
        let weights = self.network.narrow();
        let of_lot = |states: &[f64]| {
            let mut pass = Pass::new(&self.network.shape);
            let [mut inputs, mut found] = [const { Vec::new() }; 2];
            let mut x = Vec::new();
            for states in states.chunks(Pass::<f32>::ROWS * encoding.states()) {
                x.clear();
                for state in states.chunks(encoding.states()) {
                    inputs.clear();
                    inputs.extend(encoding.state_inputs(state));
                    x.extend(self.scale.apply(&inputs).map(|value| value as f32).chain([1.0]));
                }
                pass.forward(weights, &x);
                let rows = 0..states.len() / encoding.states();
                found.extend(rows.map(|row| f64::from(pass.outputs(row)[0])));
            }
            found.chunks_mut(1).for_each(|logit| Loss::Logistic.to_probabilities(logit));
            found
        };
        states.par_chunks(STATES_TOGETHER * encoding.states()).flat_map_iter(of_lot).collect()
    }

    pub fn store(&self) -> stored::TerminationModel {
        stored::TerminationModel {
            scale: self.scale.store(),
            weights: self.network.weights.clone().into(),
        }
    }

    pub fn load(stored: stored::TerminationModel) -> Self {
        let mut scale = Standardizer::identity(stored.scale.shifts.0.len());
        scale.restore(stored.scale);
        Self { network: HeadWeights::new(Self::shape(scale.shifts.len()), stored.weights.0), scale }
    }
}
