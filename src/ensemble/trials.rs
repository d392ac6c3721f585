//! Open-loop rollouts under logged actions, scored against what really happened.

use serde::{Deserialize, Serialize};

use super::Ensemble;
use super::dynamics::Transitions;
use crate::engine::rollout::Propagation;
use crate::error::Result;
use crate::features::state_encoding::StateEncoding;

/// One learner's rollouts. Errors are mean squares over the state's dimensions, step by step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// How many rollouts there were.
    pub starts: usize,
    /// For each of [`Propagation::ALL`].
    pub errors: Vec<Vec<f64>>,
    /// The error of staying at the start.
    pub no_change: Vec<f64>,
    /// One rollout's states by the mean, step after step.
    pub example: Vec<f64>,
    /// The true states beside it.
    pub truth: Vec<f64>,
}

impl Ensemble {
    /// A learner's latest rollouts, if [`try_rollouts`](Self::try_rollouts) found room for any.
    pub fn trial(&self, learner: usize) -> Option<&Trial> {
        self.own.trials.get(learner)?.as_ref()
    }

    /// Rolls every learner out from up to `starts` evenly spaced places in `transitions`, for
    /// `horizon` steps or as many as the longest episode has. `resets` marks the last transition
    /// of each episode, and no rollout goes past one. Nothing is learned.
    pub fn try_rollouts(
        &mut self,
        transitions: Transitions,
        resets: &[bool],
        horizon: usize,
        starts: usize,
    ) -> Result<()> {
        let encoding = self.own.encoding.clone();
        transitions.check(&encoding)?;
        let (count, states) = (transitions.len(&encoding), encoding.states());
        let mut ahead = vec![0; count + 1];
        for row in (0..count).rev() {
            ahead[row] = if resets.get(row) == Some(&true) { 1 } else { ahead[row + 1] + 1 };
        }
        let horizon = horizon.min(ahead.iter().copied().max().unwrap_or(0));
        let fit: Vec<usize> = (0..count).filter(|&row| ahead[row] >= horizon).collect();
        let starts = starts.min(fit.len());
        if horizon == 0 || starts == 0 {
            return Ok(());
        }
        let (mut first, mut actions, mut truth, mut still) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for row in (0..starts).map(|start| fit[start * fit.len() / starts]) {
            let own = transitions.slice(&encoding, row..row + horizon);
            first.extend(&own.states[..encoding.held()]);
            actions.extend(own.actions);
            truth.extend(own.next_states);
            still.extend(own.states[..states].repeat(horizon));
        }
        let example =
            |path: &[f64]| path[starts / 2 * horizon * states..][..horizon * states].to_vec();
        for learner in 0..self.grid().learners() {
            let paths =
                Propagation::ALL.map(|how| self.rollout(learner, &first, &actions, horizon, how));
            let paths = paths.into_iter().collect::<Result<Vec<_>>>()?;
            let shown = example(&paths[0].next_states);
            let beside = example(&truth).into_iter().zip(&shown).enumerate();
            self.own.trials[learner] = Some(Trial {
                starts,
                errors: paths
                    .iter()
                    .map(|path| by_step(&encoding, &path.next_states, &truth, horizon))
                    .collect(),
                no_change: by_step(&encoding, &still, &truth, horizon),
                // An angle is shown on the same turn as its prediction.
                truth: beside
                    .map(|(at, (own, shown))| match encoding.angles[at % states] {
                        true => shown + encoding.difference(at % states, own, *shown),
                        false => own,
                    })
                    .collect(),
                example: shown,
            });
        }
        Ok(())
    }
}

fn by_step(encoding: &StateEncoding, found: &[f64], truth: &[f64], horizon: usize) -> Vec<f64> {
    let (mut errors, states) = (vec![0.0; horizon], encoding.states());
    let share = horizon as f64 / truth.len() as f64;
    for (at, (&found, &truth)) in found.iter().zip(truth).enumerate() {
        let square = encoding.difference(at % states, found, truth).powi(2);
        errors[at / states % horizon] +=
            if square.is_nan() { f64::INFINITY } else { square * share };
    }
    errors
}
