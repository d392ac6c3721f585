//! Rolls an ensemble out on the trainer's back end, to be scored.

use super::Trainer;
use crate::engine::rollout::{Propagation, RolloutBatch};
use crate::error::{Result, fail};
use crate::features::row_chunk::RowChunk;
use crate::features::state_encoding::StateEncoding;
use crate::limits;
use crate::model::Model;
use crate::scoring::rollout_scores::{RolloutPlaces, RolloutScores, RolloutTest};
use crate::scoring::step_errors::OutputError;

/// Transitions that are predicted at a time, so that their paths stay small.
const PREDICTED_TOGETHER: usize = 1 << 13;

impl Trainer {
    /// # Panics
    /// Unless it trains ensembles.
    pub fn encoding(&self) -> &StateEncoding {
        self.pipeline.transition.as_ref().expect("an ensemble has a transition stage")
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
        let all = (0..self.grid.learners()).map(|learner| {
            let mut scores = test.scores(&self.states_along(learner, &test, Propagation::Mean)?);
            for &propagation in &Propagation::ALL[1..] {
                let states = self.states_along(learner, &test, propagation)?;
                scores.errors.push(test.errors_by_step(&states));
            }
            Ok(scores)
        });
        self.ensemble_scores().rollouts = all.collect::<Result<Vec<RolloutScores>>>()?;
        Ok(())
    }

    /// The states that a learner's rollouts go through under a test's actions.
    pub(super) fn states_along(
        &mut self,
        learner: usize,
        test: &RolloutTest,
        propagation: Propagation,
    ) -> Result<Vec<f64>> {
        let model = self.model(learner)?;
        let seed = self.dynamics().map_or(0, |dynamics| dynamics.seed) ^ self.rows() as u32;
        let batch = rollout_batch(&model, &test.starts, &test.actions, test.horizon);
        let paths = self.engine.roll_out(&RolloutBatch { propagation, seed, ..batch })?;
        let steps = paths.chunks(3 * batch.encoding.outputs());
        Ok(steps.flat_map(|step| &step[..batch.encoding.states()]).copied().collect())
    }

    /// Gives `visit` the errors of a model's mean in each output of each transition in turn.
    pub(super) fn visit_errors(
        &mut self,
        model: &Model,
        transitions: &RowChunk,
        mut visit: impl FnMut(&[OutputError]),
    ) -> Result<()> {
        let encoding = model.encoding();
        let (held, outputs) = (encoding.held(), encoding.outputs());
        let mut errors = Vec::new();
        for first in (0..transitions.len()).step_by(PREDICTED_TOGETHER) {
            let rows = transitions.slice(first..first + PREDICTED_TOGETHER);
            let starts: Vec<f64> = rows.iter().flat_map(|row| &row.x[..held]).copied().collect();
            let actions: Vec<f64> = rows.iter().flat_map(|row| &row.x[held..]).copied().collect();
            let paths = self.engine.roll_out(&rollout_batch(model, &starts, &actions, 1))?;
            for (row, summary) in rows.iter().zip(paths.chunks(3 * outputs)) {
                errors.clear();
                errors.extend((0..outputs).map(|output| OutputError {
                    error: encoding.difference(output, summary[output], row.y[output]),
                    disagreement: summary[outputs + output],
                    noise: summary[2 * outputs + output],
                    scale: encoding.usual_change(output),
                }));
                visit(&errors);
            }
        }
        Ok(())
    }
}

/// Rollouts by the mean of a model's heads, without noise.
pub(super) fn rollout_batch<'a>(
    model: &'a Model,
    starts: &'a [f64],
    actions: &'a [f64],
    horizon: usize,
) -> RolloutBatch<'a> {
    RolloutBatch {
        head_weights: &model.heads,
        encoding: model.encoding(),
        expander: &model.stages.expander,
        starts,
        actions,
        horizon,
        propagation: Propagation::Mean,
        asks_all_heads: false,
        seed: 0,
        draws: &[],
    }
}

pub(super) fn check_size(trajectories: usize, horizon: usize, outputs: usize) -> Result<()> {
    if !(1..=limits::HORIZON).contains(&horizon) {
        fail!(Invalid, "a rollout has from 1 to {} steps, not {horizon}", limits::HORIZON);
    }
    // Each output has a draw, three numbers in the path, and those again in the forecast.
    if trajectories * horizon * outputs * 7 * size_of::<f64>() > limits::KEPT_BYTES {
        let most = limits::KEPT_BYTES >> 30;
        fail!(
            Invalid,
            "{trajectories} rollouts of {horizon} steps are past the limit of {most} GiB; use fewer or shorter ones"
        );
    }
    Ok(())
}
