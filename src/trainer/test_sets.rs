//! Scores an ensemble's test sets at intervals during its training.

use super::Trainer;
use crate::engine::rollout::Propagation;
use crate::error::Result;
use crate::features::row_chunk::RowChunk;
use crate::scoring::rollout_scores::{RolloutPlaces, RolloutTest};
use crate::scoring::step_errors::{OutputError, StepErrors};
use crate::scoring::test_scores::{TestPoint, TestSet, Tests};
use crate::scoring::windows::Windows;

impl Trainer {
    /// Its test sets and the scores so far, if it has any.
    pub fn tests(&self) -> Option<&Tests> {
        self.ensemble.as_ref().map(|state| &state.tests).filter(|tests| !tests.sets.is_empty())
    }

    pub fn add_test(&mut self, set: TestSet) -> Result<()> {
        self.encoding().check_choices(set.transitions.iter().map(|row| row.x))?;
        self.check_rollouts(&places(&set))?;
        let learners = self.grid.learners();
        let tests = &mut self.ensemble_state().tests;
        tests.sets.push(set);
        tests.points.resize(learners, Vec::new());
        Ok(())
    }

    /// The transitions after which the sets are next scored online.
    pub(super) fn next_test(&self) -> Option<u64> {
        self.tests().filter(|_| self.offline.is_none()).map(|_| Tests::next_point(self.rows()))
    }

    pub(super) fn test_online(&mut self) -> Result<()> {
        let (Some(tests), rows) = (self.tests(), self.rows()) else { return Ok(()) };
        let burn_in = self.grid.task().burn_in;
        let is_new = tests.points[0].last().is_none_or(|last| last.transitions < rows);
        let is_due = rows == burn_in || rows > burn_in && Tests::is_point(rows);
        if is_new && is_due { self.test_now() } else { Ok(()) }
    }

    pub(super) fn test_after_epoch(&mut self) -> Result<()> {
        let epochs = &mut self.ensemble_state().tests.epochs;
        *epochs += 1;
        if Tests::is_point(*epochs) { self.test_now() } else { Ok(()) }
    }

    /// Scores every learner as it stands. That replaces any scores after as much learning.
    pub(super) fn test_now(&mut self) -> Result<()> {
        let Some(sets) = self.tests().map(|tests| tests.sets.clone()) else { return Ok(()) };
        let transitions = self.pipeline.rows_passed();
        let encoding = self.encoding().clone();
        let mut all = vec![Vec::new(); self.grid.learners()];
        for set in &sets {
            let places = places(set);
            let rollouts = (!places.rows.is_empty())
                .then(|| RolloutTest::new(&encoding, &set.transitions, &places));
            let scales = self.usual_changes(&set.transitions);
            for (learner, scores) in all.iter_mut().enumerate() {
                let model = self.model(learner)?;
                let mut sums = StepErrors::new(
                    encoding.states(),
                    encoding.outputs(),
                    Windows::for_learners(1),
                );
                self.visit_errors(&model, &set.transitions, |errors| {
                    sums.add(
                        errors
                            .iter()
                            .zip(&scales)
                            .map(|(&error, &scale)| OutputError { scale, ..error }),
                    )
                })?;
                let open_loop = match &rollouts {
                    Some(test) => {
                        test.errors_by_step(&self.states_along(learner, test, Propagation::Mean)?)
                            [test.horizon - 1]
                    }
                    None => f64::NAN,
                };
                let [mse, _, _, nll, coverage, scaled_mae, _] = sums.scores();
                scores.push([mse, scaled_mae, nll, coverage, open_loop]);
            }
        }
        for (learner, scores) in all.into_iter().enumerate() {
            let updates = self.feeds.feeds[self.groups[self.locate(learner)?.0].feed].order.updates;
            let points = &mut self.ensemble_state().tests.points[learner];
            points.pop_if(|last| (last.transitions, last.updates) == (transitions, updates));
            points.push(TestPoint { transitions, updates, scores });
        }
        Ok(())
    }

    /// The root mean square of each output's change in a set itself, which training does not move.
    fn usual_changes(&self, transitions: &RowChunk) -> Vec<f64> {
        let mut squares = vec![0.0; transitions.targets];
        for row in transitions.iter() {
            squares
                .iter_mut()
                .zip(self.encoding().raw_targets(row))
                .for_each(|(sum, change)| *sum += change * change);
        }
        squares.into_iter().map(|sum| (sum / transitions.len() as f64).sqrt()).collect()
    }
}

fn places(set: &TestSet) -> RolloutPlaces {
    RolloutPlaces::choose(set.successors.clone(), set.horizon, set.starts)
}
