//! Predictions and rollouts by one learner's heads.

use super::Ensemble;
use super::dynamics::{Transitions, check_rows};
use crate::engine::rollout::{HeadWeights, Propagation, RolloutBatch};
use crate::engine::states::{RUNNING, piece_size};
use crate::error::{Result, fail};
use crate::limits;
use crate::math::activation::Activation;
use crate::math::network::Shape;

/// Transitions that are scored at a time, so that their paths stay small.
const TESTED_TOGETHER: usize = 1 << 13;

/// For each trajectory and each step in turn, in the user's units.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forecast {
    /// The state after the step.
    pub next_states: Vec<f64>,
    /// Empty unless the dynamics have a reward.
    pub rewards: Vec<f64>,
    /// For each dimension of the state, the variance across heads; 0 where one head took the step.
    pub disagreement: Vec<f64>,
    /// For each dimension, the variance that the heads expect of the step itself.
    pub noise: Vec<f64>,
}

impl Ensemble {
    /// One step from each of `states` under its action, by the mean of a learner's heads.
    pub fn predict(&mut self, learner: usize, states: &[f64], actions: &[f64]) -> Result<Forecast> {
        self.rollout(learner, states, actions, 1, Propagation::Mean)
    }

    /// `horizon` steps from each of `starts`. `actions` has each trajectory's, step after step.
    pub fn rollout(
        &mut self,
        learner: usize,
        starts: &[f64],
        actions: &[f64],
        horizon: usize,
        propagation: Propagation,
    ) -> Result<Forecast> {
        let encoding = &self.own.encoding;
        let (count, states, outputs) =
            (starts.len() / encoding.held(), encoding.states(), encoding.outputs());
        if !(1..=limits::HORIZON).contains(&horizon)
            || count * horizon * outputs * 48 > limits::KEPT_BYTES
        {
            let (steps, memory) = (limits::HORIZON, limits::KEPT_BYTES >> 30);
            fail!(
                Invalid,
                "a rollout has from 1 to {steps} steps, and up to {memory} GiB of results"
            );
        }
        check_rows("states", starts, count, encoding.held())?;
        check_rows("actions", actions, count * horizon, encoding.actions)?;
        let head_weights = self.take_bank(learner)?;
        let paths = self.follow(&head_weights, starts, actions, horizon, propagation);
        self.head_weights = Some((learner, head_weights));

        let mut forecast = Forecast::default();
        for step in paths?.chunks(3 * outputs) {
            forecast.next_states.extend(&step[..states]);
            forecast.rewards.extend(&step[states..outputs]);
            forecast.disagreement.extend(&step[outputs..][..states]);
            forecast.noise.extend(&step[2 * outputs..][..states]);
        }
        Ok(forecast)
    }

    /// Scores transitions that are not learned.
    pub(super) fn test(&mut self, transitions: Transitions) -> Result<()> {
        let encoding = self.own.encoding.clone();
        let (count, outputs) = (transitions.len(&encoding), encoding.outputs());
        for learner in 0..self.grid().learners() {
            let head_weights = self.take_bank(learner)?;
            for first in (0..count).step_by(TESTED_TOGETHER) {
                let lot = transitions.slice(&encoding, first..count.min(first + TESTED_TOGETHER));
                let paths =
                    self.follow(&head_weights, lot.states, lot.actions, 1, Propagation::Mean)?;
                for (row, path) in paths.chunks(3 * outputs).enumerate() {
                    let each = lot.outcome(&encoding, row).enumerate().map(|(o, outcome)| {
                        [
                            encoding.difference(o, path[o], outcome),
                            path[outputs + o],
                            path[2 * outputs + o],
                        ]
                    });
                    self.pool.intake.scoring.accuracy[learner].take(each);
                }
            }
        }
        Ok(())
    }

    pub(super) fn follow(
        &mut self,
        head_weights: &HeadWeights,
        starts: &[f64],
        actions: &[f64],
        horizon: usize,
        propagation: Propagation,
    ) -> Result<Vec<f64>> {
        let (encoding, expander) = (&self.own.encoding, &self.pool.intake.expander);
        let seed = self.own.dynamics.seed ^ self.own.seen as u32;
        self.pool.engine.roll_out(&RolloutBatch {
            head_weights,
            encoding,
            expander,
            starts,
            actions,
            horizon,
            propagation,
            seed,
        })
    }

    /// The heads that a learner predicts with, once its training has gone as far as it can.
    pub(super) fn take_bank(&mut self, learner: usize) -> Result<HeadWeights> {
        if self.own.held.is_some() {
            let (burn_in, seen) = (self.own.dynamics.burn_in, self.own.seen);
            fail!(
                Invalid,
                "the ensemble predicts after its burn-in of {burn_in} transitions, and has had {seen}"
            );
        }
        self.settle()?;
        match self.head_weights.take() {
            Some((known, head_weights)) if known == learner => Ok(head_weights),
            _ => {
                self.pool.locate(learner)?;
                Ok(self.read_heads(learner, &self.chosen_heads(learner))?.0)
            }
        }
    }

    /// Some of a learner's heads, and the first row at which any of them diverged.
    pub(super) fn read_heads(
        &mut self,
        learner: usize,
        heads: &[usize],
    ) -> Result<(HeadWeights, Option<u32>)> {
        let (index, members) = self.pool.locate(learner)?;
        let group = &self.pool.groups.clone()[index];
        let (kernel, noise) = (&group.kernel, group.layout.slots_of("noise_mean"));
        let linear = || Shape::new(kernel.features, &[], kernel.outputs, Activation::Relu, false);
        let shape = kernel.network.clone().unwrap_or_else(linear);
        let mut head_weights = HeadWeights {
            heads: heads.len(),
            weights: Vec::with_capacity(heads.len() * shape.parameters),
            narrowed: Default::default(),
            noise: Vec::new(),
            shape,
        };
        let (size, mut marks) = (piece_size(group), Vec::new());
        for heads in heads.chunk_by(|a, b| a / size == b / size) {
            let (first, last) = (heads[0], heads[heads.len() - 1]);
            let states = self.pool.read(index, members.start + first..members.start + last + 1)?;
            for head in heads {
                let state = &states.values[(head - first) * states.slots..][..states.slots];
                marks.push(states.marks[head - first]);
                if kernel.network.is_some() {
                    head_weights.weights.extend(&state[..head_weights.shape.parameters]);
                } else {
                    for feature in 0..kernel.features {
                        let end = head_weights.weights.len() + head_weights.shape.last().stride;
                        head_weights.weights.extend(
                            (0..kernel.outputs).map(|o| state[o * kernel.features + feature]),
                        );
                        head_weights.weights.resize(end, 0.0);
                    }
                }
                head_weights.noise.extend(
                    state[noise.clone()].iter().chain(std::iter::repeat(&0.0)).take(kernel.outputs),
                );
            }
        }
        Ok((
            head_weights,
            marks.into_iter().filter(|&mark| mark != RUNNING).min().map(|mark| mark - 1),
        ))
    }
}
