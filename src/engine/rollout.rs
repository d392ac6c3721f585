//! Predictions and rollouts of one ensemble on the CPU. Its twin is `shaders/drivers/rollout.wgsl`.

use std::sync::OnceLock;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::features::expand::Expander;
use crate::features::state_encoding::StateEncoding;
use crate::math::network::{Pass, Shape};
use crate::math::random::draw;
use crate::math::real::Scalar;

/// Multiplications below which waking other threads costs more than it saves.
const SERIAL_WORK: usize = 1 << 19;

/// Which heads carry a rollout from step to step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Propagation {
    /// The mean of all heads.
    Mean,
    /// One head for a whole trajectory: the heads in turn.
    Trajectory,
    /// A head drawn afresh at each step.
    Step,
}

impl Propagation {
    /// Every way.
    pub const ALL: [Self; 3] = [Self::Mean, Self::Trajectory, Self::Step];

    /// Its name in `rollouts.csv` and in Python.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Trajectory => "trajectory",
            Self::Step => "step",
        }
    }
}

/// One setting's heads. A linear head is a network without hidden layers.
#[derive(Clone, Debug)]
pub struct HeadWeights {
    pub shape: Shape,
    pub heads: usize,
    pub weights: Vec<f64>,
    pub narrowed: OnceLock<Vec<f32>>,
    /// Each head's variance for each output, unless it predicts them.
    pub noise: Vec<f64>,
}

/// Trajectories to follow.
#[derive(Clone, Copy)]
pub struct RolloutBatch<'a> {
    pub head_weights: &'a HeadWeights,
    pub encoding: &'a StateEncoding,
    pub expander: &'a Expander,
    /// Each one's state and history.
    pub starts: &'a [f64],
    /// Each one's action at each step.
    pub actions: &'a [f64],
    pub horizon: usize,
    pub propagation: Propagation,
    pub seed: u32,
}

impl RolloutBatch<'_> {
    pub fn len(&self) -> usize {
        self.starts.len() / self.encoding.held()
    }

    /// Numbers for each trip: at each step the next state and reward, then their variance across
    /// heads, then their predicted noise.
    pub fn path_len(&self) -> usize {
        self.horizon * 3 * self.encoding.outputs()
    }

    /// The head that takes a step, unless all do.
    fn head(&self, trip: usize, step: usize) -> Option<usize> {
        match self.propagation {
            Propagation::Mean => None,
            Propagation::Trajectory => Some(trip % self.head_weights.heads),
            Propagation::Step => Some(
                draw(draw(self.seed, trip as u32), step as u32) as usize % self.head_weights.heads,
            ),
        }
    }

    pub fn heads_per_step(&self) -> usize {
        if self.propagation == Propagation::Mean { self.head_weights.heads } else { 1 }
    }
}

pub fn roll_out<S: Scalar>(rollouts: &RolloutBatch, weights: &[S]) -> Vec<f64> {
    let mut paths = vec![0.0; rollouts.len() * rollouts.path_len()];
    let work = rollouts.len()
        * rollouts.horizon
        * rollouts.heads_per_step()
        * rollouts.head_weights.shape.parameters;
    let threads = if work < SERIAL_WORK { 1 } else { rayon::current_num_threads() };
    let lots = rollouts.len().div_ceil(Pass::<S>::ROWS).next_multiple_of(threads);
    let together = rollouts.len().div_ceil(lots.max(1)).max(1);
    let lots = paths.par_chunks_mut(together * rollouts.path_len()).enumerate();
    lots.for_each(|(lot, paths)| follow(rollouts, weights, lot * together, paths));
    paths
}

/// Fills the paths of the trips from `first` on.
fn follow<S: Scalar>(rollouts: &RolloutBatch, weights: &[S], first: usize, paths: &mut [f64]) {
    let RolloutBatch { head_weights, encoding, horizon, .. } = *rollouts;
    let (held, outputs, features) =
        (encoding.held(), encoding.outputs(), head_weights.shape.layers[0].inputs);
    let (count, width) = (paths.len() / rollouts.path_len(), held + encoding.actions);
    let mut slots = vec![0.0; count * width];
    for (slots, start) in slots.chunks_mut(width).zip(rollouts.starts[first * held..].chunks(held))
    {
        slots[..held].copy_from_slice(start);
    }
    let (mut pass, mut inputs, mut x, mut own) =
        (Pass::new(&head_weights.shape), vec![], vec![], vec![]);
    for step in 0..horizon {
        x.clear();
        for (trip, slots) in (first..).zip(slots.chunks_mut(width)) {
            let action = &rollouts.actions[(trip * horizon + step) * encoding.actions..];
            slots[held..].copy_from_slice(&action[..encoding.actions]);
            inputs.clear();
            inputs.extend(encoding.encode(slots));
            rollouts.expander.expand(&inputs, &mut x);
            x.push(S::narrow(1.0));
        }

        let place = |row: usize| row * rollouts.path_len() + step * 3 * outputs;
        let mut rows: Vec<_> =
            (0..count).map(|row| (rollouts.head(first + row, step), row)).collect();
        rows.sort_unstable();
        for rows in rows.chunk_by(|a, b| a.0 == b.0) {
            own.clear();
            rows.iter()
                .for_each(|(_, row)| own.extend_from_slice(&x[row * features..][..features]));
            let heads = rows[0].0.map_or(0..head_weights.heads, |head| head..head + 1);
            for (seen, head) in (1..).zip(heads) {
                pass.forward(&weights[head * head_weights.shape.parameters..], &own);
                if head_weights.shape.gaussian {
                    pass.finish_gaussian(false);
                }
                for (at, &(_, row)) in rows.iter().enumerate() {
                    let (predictions, variances) = pass.outputs(at).split_at(outputs);
                    let tally = &mut paths[place(row)..][..3 * outputs];
                    match head_weights.shape.gaussian {
                        true => vote(tally, seen, predictions, variances),
                        false => {
                            vote(tally, seen, predictions, &head_weights.noise[head * outputs..])
                        }
                    }
                }
            }
        }

        for (row, slots) in slots.chunks_mut(width).enumerate() {
            let (means, variances) = paths[place(row)..][..3 * outputs].split_at_mut(outputs);
            encoding.advance(slots, means);
            for (sum, standard) in
                variances.iter_mut().zip(encoding.output_standards.iter().cycle())
            {
                *sum *= standard.spread.powi(2) / rollouts.heads_per_step() as f64;
            }
        }
    }
}

/// Adds the `seen`th head to the means, the sums of squares about them, and the sums of noise.
fn vote(tally: &mut [f64], seen: u32, predictions: &[impl Scalar], variances: &[impl Scalar]) {
    let (means, rest) = tally.split_at_mut(predictions.len());
    let ((squares, noise), share) = (rest.split_at_mut(means.len()), 1.0 / f64::from(seen));
    for ((mean, squares), &prediction) in means.iter_mut().zip(squares).zip(predictions) {
        let offset = prediction.into() - *mean;
        *mean += offset * share;
        *squares += offset * offset * (1.0 - share);
    }
    noise.iter_mut().zip(variances).for_each(|(sum, &variance)| *sum += variance.into());
}
