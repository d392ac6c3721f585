//! Steps and rollouts for an agent.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::Trainer;
use super::rollouts::{check_size, rollout_batch};
use crate::dynamics::check_rows;
use crate::engine::rollout::{Propagation, RolloutBatch};
use crate::error::Result;

/// How steps are taken. A [`Propagation`] converts to one without noise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    /// Which heads take each step.
    pub propagation: Propagation,
    /// Whether each step is drawn from the Gaussian that its heads predict.
    pub noise: bool,
    /// Whether [`Forecast::disagreement`] is wanted. Where one head takes each step, that makes all
    /// the others predict it too.
    pub disagreement: bool,
    /// Whether a trajectory stays where it terminates, with no more reward, noise or disagreement.
    pub stop: bool,
    /// The same seed gives the same draws. Without one, they differ from call to call, in a
    /// sequence that the ensemble's own seed decides.
    pub seed: Option<u64>,
}

impl Default for Sampling {
    /// As in MBPO: each step is drawn from the Gaussian of a head that is drawn afresh.
    fn default() -> Self {
        Self { noise: true, ..Propagation::Step.into() }
    }
}

impl From<Propagation> for Sampling {
    fn from(propagation: Propagation) -> Self {
        Self { propagation, noise: false, disagreement: true, stop: true, seed: None }
    }
}

/// For each trajectory and each step in turn, in the user's units.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// The state after the step.
    pub next_states: Vec<f64>,
    /// Empty unless the dynamics have a reward.
    pub rewards: Vec<f64>,
    /// For each dimension of the state, the variance across all heads' predictions of the step,
    /// whichever of them took it. Empty if it was not wanted.
    pub disagreement: Vec<f64>,
    /// For each dimension, the variance that the heads which took the step expect of it.
    pub noise: Vec<f64>,
    /// The probability that the episode ends in the state after the step. Empty until the ensemble
    /// has seen an episode terminate.
    pub termination: Vec<f64>,
    /// Whether the trajectory has terminated by the end of the step. With noise that is drawn, and
    /// without it is so at a probability over a half.
    pub terminated: Vec<bool>,
}

impl Forecast {
    /// Holds each trajectory in the state in which it terminated.
    fn stop_at_terminations(&mut self, horizon: usize, states: usize) {
        for step in (0..self.terminated.len()).filter(|step| step % horizon > 0) {
            if self.terminated[step - 1] {
                self.next_states.copy_within((step - 1) * states..step * states, step * states);
                self.rewards.iter_mut().skip(step).take(1).for_each(|reward| *reward = 0.0);
                for variances in [&mut self.disagreement, &mut self.noise] {
                    variances
                        .iter_mut()
                        .skip(step * states)
                        .take(states)
                        .for_each(|own| *own = 0.0);
                }
                self.termination[step] = 1.0;
            }
        }
    }
}

impl Trainer {
    /// `horizon` steps from each of `starts`. `actions` has each trajectory's, step after step.
    pub fn forecast(
        &mut self,
        learner: usize,
        starts: &[f64],
        actions: &[f64],
        horizon: usize,
        sampling: Sampling,
    ) -> Result<Forecast> {
        let encoding = self.encoding();
        let states = encoding.states();
        let outputs = encoding.outputs();
        let count = starts.len() / encoding.held();
        check_size(count, horizon, outputs)?;
        check_rows("states", starts, count, encoding.held())?;
        check_rows("actions", actions, count * horizon, encoding.actions)?;
        encoding.check_choices(actions.chunks(encoding.actions.max(1)))?;
        let model = self.model(learner)?;

        let mut random = self.generator(sampling);
        let noisy = if sampling.noise { count * horizon * outputs } else { 0 };
        let draws: Vec<f64> = (0..noisy).map(|_| random.sample(StandardNormal)).collect();
        let paths = self.engine.roll_out(&RolloutBatch {
            propagation: sampling.propagation,
            asks_all_heads: sampling.disagreement,
            seed: random.random(),
            draws: &draws,
            ..rollout_batch(&model, starts, actions, horizon)
        })?;
        let mut forecast = Forecast::default();
        for step in paths.chunks(3 * outputs) {
            forecast.next_states.extend(&step[..states]);
            forecast.rewards.extend(&step[states..outputs]);
            if sampling.disagreement {
                forecast.disagreement.extend(&step[outputs..][..states]);
            }
            forecast.noise.extend(&step[2 * outputs..][..states]);
        }
        forecast.terminated = vec![false; count * horizon];
        if let Some(termination) = self.termination_model()? {
            forecast.termination =
                termination.probabilities(self.encoding(), &forecast.next_states);
            for (step, &probability) in forecast.termination.iter().enumerate() {
                let ends = probability > if sampling.noise { random.random() } else { 0.5 };
                forecast.terminated[step] =
                    ends || step % horizon > 0 && forecast.terminated[step - 1];
            }
            if sampling.stop {
                forecast.stop_at_terminations(horizon, states);
            }
        }
        Ok(forecast)
    }

    /// The source of one call's draws.
    fn generator(&mut self, sampling: Sampling) -> Xoshiro256PlusPlus {
        let own_seed = self.dynamics().map_or(0, |dynamics| dynamics.seed);
        let is_random = sampling.noise || sampling.propagation == Propagation::Step;
        let calls = &mut self.ensemble_state().random_calls;
        Xoshiro256PlusPlus::seed_from_u64(sampling.seed.unwrap_or_else(|| {
            *calls += u64::from(is_random);
            // The complement keeps these apart from the small seeds that callers give.
            !(u64::from(own_seed) << 32).wrapping_add(*calls)
        }))
    }
}
