//! Rolls an ensemble out on the trainer's back end, to forecast and to be scored.

use super::Trainer;
use crate::dynamics::check_rows;
use crate::engine::rollout::{Propagation, RolloutBatch};
use crate::error::{Result, fail};
use crate::features::row_chunk::{Row, RowChunk};
use crate::features::state_encoding::StateEncoding;
use crate::limits;
use crate::model::Model;
use crate::scoring::rollout_scores::{RolloutPlaces, RolloutTest};

/// Transitions that are predicted at a time, so that their paths stay small.
const PREDICTED_TOGETHER: usize = 1 << 13;

/// For each trajectory and each step in turn, in the user's units.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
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

impl Trainer {
    /// # Panics
    /// Unless it trains ensembles.
    pub fn encoding(&self) -> &StateEncoding {
        self.pipeline.transition.as_ref().expect("an ensemble has a transition stage")
    }

    /// `horizon` steps from each of `starts`. `actions` has each trajectory's, step after step.
    pub fn roll_out(
        &mut self,
        learner: usize,
        starts: &[f64],
        actions: &[f64],
        horizon: usize,
        propagation: Propagation,
    ) -> Result<Forecast> {
        let encoding = self.encoding();
        let states = encoding.states();
        let outputs = encoding.outputs();
        let count = starts.len() / encoding.held();
        check_size(count, horizon, outputs)?;
        check_rows("states", starts, count, encoding.held())?;
        check_rows("actions", actions, count * horizon, encoding.actions)?;
        let model = self.model(learner)?;
        let mut forecast = Forecast::default();
        for step in self.paths(&model, starts, actions, horizon, propagation)?.chunks(3 * outputs) {
            forecast.next_states.extend(&step[..states]);
            forecast.rewards.extend(&step[states..outputs]);
            forecast.disagreement.extend(&step[outputs..][..states]);
            forecast.noise.extend(&step[2 * outputs..][..states]);
        }
        Ok(forecast)
    }

    /// Fails if rollouts from these places would be past a limit, or would not fit in memory.
    pub fn check_rollouts(&self, places: &RolloutPlaces) -> Result<()> {
        check_size(places.rows.len(), places.horizon.max(1), self.encoding().outputs())?;
        places.check_memory(self.encoding(), self.grid.learners())
    }

    /// Scores every learner's rollouts from `places` in `transitions`, which are not learned.
    pub fn score_rollouts(&mut self, transitions: &RowChunk, places: &RolloutPlaces) -> Result<()> {
        if places.rows.is_empty() {
            return Ok(());
        }
        self.check_rollouts(places)?;
        let encoding = self.encoding().clone();
        let test = RolloutTest::new(&encoding, transitions, places);
        let mut all = Vec::new();
        for learner in 0..self.grid.learners() {
            let mut states = |propagation| {
                let forecast =
                    self.roll_out(learner, &test.starts, &test.actions, test.horizon, propagation);
                forecast.map(|forecast| forecast.next_states)
            };
            let mut scores = test.scores(&states(Propagation::Mean)?);
            for &propagation in &Propagation::ALL[1..] {
                scores.errors.push(test.errors_by_step(&states(propagation)?));
            }
            all.push(scores);
        }
        self.ensemble_scores().rollouts = all;
        Ok(())
    }

    /// Gives `visit` each transition, with the heads' summary as `HeadWeights::predict` lays it out.
    pub(super) fn predict_each(
        &mut self,
        model: &Model,
        transitions: &RowChunk,
        mut visit: impl FnMut(&mut Self, Row, &[f64]),
    ) -> Result<()> {
        let held = self.encoding().held();
        for first in (0..transitions.len()).step_by(PREDICTED_TOGETHER) {
            let rows = transitions.slice(first..first + PREDICTED_TOGETHER);
            let starts: Vec<f64> = rows.iter().flat_map(|row| &row.x[..held]).copied().collect();
            let actions: Vec<f64> = rows.iter().flat_map(|row| &row.x[held..]).copied().collect();
            let paths = self.paths(model, &starts, &actions, 1, Propagation::Mean)?;
            rows.iter()
                .zip(paths.chunks(3 * rows.targets))
                .for_each(|(row, path)| visit(self, row, path));
        }
        Ok(())
    }

    fn paths(
        &mut self,
        model: &Model,
        starts: &[f64],
        actions: &[f64],
        horizon: usize,
        propagation: Propagation,
    ) -> Result<Vec<f64>> {
        let seed = self.dynamics().map_or(0, |dynamics| dynamics.seed) ^ self.rows() as u32;
        self.engine.roll_out(&RolloutBatch {
            head_weights: &model.heads,
            encoding: model.stages.transition.as_ref().expect("only ensembles are rolled out"),
            expander: &model.stages.expander,
            starts,
            actions,
            horizon,
            propagation,
            seed,
        })
    }
}

fn check_size(trajectories: usize, horizon: usize, outputs: usize) -> Result<()> {
    if !(1..=limits::HORIZON).contains(&horizon) {
        fail!(Invalid, "a rollout has from 1 to {} steps, not {horizon}", limits::HORIZON);
    }
    // Each output has three numbers in the path, and again in the forecast.
    if trajectories * horizon * outputs * 6 * size_of::<f64>() > limits::KEPT_BYTES {
        let most = limits::KEPT_BYTES >> 30;
        fail!(
            Invalid,
            "{trajectories} rollouts of {horizon} steps are past the limit of {most} GiB; use fewer or shorter ones"
        );
    }
    Ok(())
}
