//! Predictions and rollouts of one ensemble on the CPU. Its twin is `shaders/drivers/rollout.wgsl`.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::features::expansion::Expander;
use crate::features::state_encoding::StateEncoding;
use crate::math::network::{Pass, Shape};
use crate::math::random::draw;
use crate::math::real::Scalar;

/// Multiplications below which waking other threads costs more than it saves.
const SERIAL_WORK: usize = 1 << 19;

/// Which heads carry a rollout from step to step.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "lowercase")]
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
}

/// One setting's heads. A linear head is a network without hidden layers.
#[derive(Clone, Debug)]
pub struct HeadWeights {
    pub shape: Shape,
    pub heads: usize,
    pub weights: Vec<f64>,
    /// Also tells a device whether it holds these heads already.
    pub narrowed: OnceLock<Arc<[f32]>>,
    /// Each head's variance for each output, unless it predicts them.
    pub noise: Vec<f64>,
}

impl HeadWeights {
    /// As many heads as `weights` make, with no noise of their own.
    pub fn new(shape: Shape, weights: Vec<f64>) -> Self {
        let heads = weights.len() / shape.parameters;
        Self {
            heads,
            weights,
            narrowed: OnceLock::new(),
            noise: vec![0.0; heads * shape.outputs],
            shape,
        }
    }

    /// The weights in f32.
    pub fn narrow(&self) -> &Arc<[f32]> {
        self.narrowed.get_or_init(|| self.weights.iter().map(|&weight| weight as f32).collect())
    }

    /// Replaces `summary` by three numbers for each output of each row of `x`: the mean over
    /// `heads`, then the variance across them, then the mean noise that they predict.
    pub fn predict<S: Scalar>(
        &self,
        weights: &[S],
        heads: Range<usize>,
        x: &[S],
        pass: &mut Pass<S>,
        summary: &mut Vec<f64>,
    ) {
        self.predict_picking(weights, heads, &[], x, pass, summary);
    }

    /// As `predict`, but a row that has a head in `picks` gets that head's own prediction and noise
    /// beside the variance across all.
    fn predict_picking<S: Scalar>(
        &self,
        weights: &[S],
        heads: Range<usize>,
        picks: &[usize],
        x: &[S],
        pass: &mut Pass<S>,
        summary: &mut Vec<f64>,
    ) {
        let outputs = self.shape.outputs;
        let mut picked = vec![0.0; picks.len() * 3 * outputs];
        summary.clear();
        summary.resize(x.len() / self.shape.layers[0].inputs * 3 * outputs, 0.0);
        for (seen, head) in (1..).zip(heads.clone()) {
            pass.forward(&weights[head * self.shape.parameters..], x);
            if self.shape.gaussian {
                pass.finish_gaussian(false);
            }
            for (row, sums) in summary.chunks_mut(3 * outputs).enumerate() {
                let (predictions, variances) = pass.outputs(row).split_at(outputs);
                let add = |sums: &mut [f64], seen| match self.shape.gaussian {
                    true => add_head(sums, seen, predictions, variances),
                    false => add_head(sums, seen, predictions, &self.noise[head * outputs..]),
                };
                add(sums, seen);
                if picks.get(row) == Some(&head) {
                    add(&mut picked[row * 3 * outputs..][..3 * outputs], 1);
                }
            }
        }
        for sums in summary.chunks_mut(3 * outputs) {
            sums[outputs..].iter_mut().for_each(|sum| *sum /= heads.len() as f64);
        }
        for (sums, own) in summary.chunks_mut(3 * outputs).zip(picked.chunks(3 * outputs)) {
            sums[..outputs].copy_from_slice(&own[..outputs]);
            sums[2 * outputs..].copy_from_slice(&own[2 * outputs..]);
        }
    }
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
    /// Whether every head predicts every step, for their disagreement, even where one takes it.
    pub asks_all_heads: bool,
    /// Seeds the heads that are drawn.
    pub seed: u32,
    /// A standard normal number for each output of each one's steps, or none for steps without noise.
    pub draws: &'a [f64],
}

impl RolloutBatch<'_> {
    pub fn len(&self) -> usize {
        self.starts.len() / self.encoding.held()
    }

    /// Numbers for each trajectory: at each step the next state and reward, then their variance across
    /// heads, then their predicted noise.
    pub fn path_len(&self) -> usize {
        self.horizon * 3 * self.encoding.outputs()
    }

    /// The head that takes a step, unless all do.
    pub fn head(&self, trajectory: usize, step: usize) -> Option<usize> {
        match self.propagation {
            Propagation::Mean => None,
            Propagation::Trajectory => Some(trajectory % self.head_weights.heads),
            Propagation::Step => Some(
                draw(draw(self.seed, trajectory as u32), step as u32) as usize
                    % self.head_weights.heads,
            ),
        }
    }

    pub fn heads_per_step(&self) -> usize {
        let is_all = self.asks_all_heads || self.propagation == Propagation::Mean;
        if is_all { self.head_weights.heads } else { 1 }
    }

    /// The first of the heads that predict a step.
    pub fn first_head(&self, trajectory: usize, step: usize) -> usize {
        self.head(trajectory, step).filter(|_| !self.asks_all_heads).unwrap_or(0)
    }

    /// Whether all heads predict each step, and one of them is picked to take it.
    pub fn picks_among_heads(&self) -> bool {
        self.asks_all_heads && self.propagation != Propagation::Mean
    }

    /// Adds a step's noise to its decoded `summary`. The mean stands for all heads, so its noise has
    /// their disagreement too.
    fn add_noise(&self, trajectory: usize, step: usize, summary: &mut [f64]) {
        let outputs = self.encoding.outputs();
        let between = f64::from(self.propagation == Propagation::Mean);
        let draws = self.draws.iter().skip((trajectory * self.horizon + step) * outputs);
        for (output, draw) in draws.take(outputs).enumerate() {
            let variance = between * summary[outputs + output] + summary[2 * outputs + output];
            summary[output] += draw * variance.sqrt();
        }
    }
}

pub fn roll_out<S: Scalar>(rollouts: &RolloutBatch, weights: &[S]) -> Vec<f64> {
    let mut paths = vec![0.0; rollouts.len() * rollouts.path_len()];
    let work = rollouts.len()
        * rollouts.horizon
        * rollouts.heads_per_step()
        * rollouts.head_weights.shape.parameters;
    let threads = if work < SERIAL_WORK { 1 } else { rayon::current_num_threads() };
    // Where heads share the trajectories out, each should still get a whole pass of them.
    let shares = rollouts.head_weights.heads / rollouts.heads_per_step();
    let lots = rollouts.len().div_ceil(Pass::<S>::ROWS * shares).next_multiple_of(threads);
    let together = rollouts.len().div_ceil(lots.max(1)).max(1);
    let lots = paths.par_chunks_mut(together * rollouts.path_len()).enumerate();
    lots.for_each(|(lot, paths)| follow(rollouts, weights, lot * together, paths));
    paths
}

/// Fills the paths of the trajectories from `first` on.
fn follow<S: Scalar>(rollouts: &RolloutBatch, weights: &[S], first: usize, paths: &mut [f64]) {
    let RolloutBatch { head_weights, encoding, horizon, .. } = *rollouts;
    let held = encoding.held();
    let width = held + encoding.actions;
    let step_len = 3 * encoding.outputs();
    let count = paths.len() / rollouts.path_len();
    let mut slots = vec![0.0; count * width];
    for (slots, start) in slots.chunks_mut(width).zip(rollouts.starts[first * held..].chunks(held))
    {
        slots[..held].copy_from_slice(start);
    }
    let mut pass = Pass::new(&head_weights.shape);
    let mut inputs = Vec::new();
    let mut x = Vec::new();
    let mut summary = Vec::new();
    let mut picks = Vec::new();
    for step in 0..horizon {
        let mut rows: Vec<_> =
            (0..count).map(|row| (rollouts.first_head(first + row, step), row)).collect();
        rows.sort_unstable();
        for rows in rows.chunk_by(|a, b| a.0 == b.0).flat_map(|all| all.chunks(Pass::<S>::ROWS)) {
            x.clear();
            picks.clear();
            for &(_, row) in rows {
                let slots = &mut slots[row * width..][..width];
                let action =
                    &rollouts.actions[((first + row) * horizon + step) * encoding.actions..];
                slots[held..].copy_from_slice(&action[..encoding.actions]);
                inputs.clear();
                inputs.extend(encoding.encode(slots));
                rollouts.expander.expand(&inputs, &mut x);
                x.push(S::narrow(1.0));
                if rollouts.picks_among_heads() {
                    picks.extend(rollouts.head(first + row, step));
                }
            }
            let heads = rows[0].0..rows[0].0 + rollouts.heads_per_step();
            head_weights.predict_picking(weights, heads, &picks, &x, &mut pass, &mut summary);
            for (&(_, row), summary) in rows.iter().zip(summary.chunks_mut(step_len)) {
                let slots = &mut slots[row * width..][..width];
                encoding.decode(slots, summary);
                rollouts.add_noise(first + row, step, summary);
                encoding.advance(slots, summary);
                paths[row * rollouts.path_len() + step * step_len..][..step_len]
                    .copy_from_slice(summary);
            }
        }
    }
}

/// Adds the `seen`th head to the means, the sums of squares about them, and the sums of noise.
fn add_head(sums: &mut [f64], seen: u32, predictions: &[impl Scalar], variances: &[impl Scalar]) {
    let (means, rest) = sums.split_at_mut(predictions.len());
    let (squares, noise) = rest.split_at_mut(means.len());
    let share = 1.0 / f64::from(seen);
    for ((mean, squares), &prediction) in means.iter_mut().zip(squares).zip(predictions) {
        let offset = prediction.into() - *mean;
        *mean += offset * share;
        *squares += offset * offset * (1.0 - share);
    }
    noise.iter_mut().zip(variances).for_each(|(sum, &variance)| *sum += variance.into());
}
