//! Ensembles of dynamics models: heads that learn the next state from the state and the action,
//! and whose disagreement is their uncertainty.

use std::sync::Arc;

use crate::dynamics::{Dynamics, Transitions};
use crate::engine::Device;
use crate::engine::rollout::Propagation;
use crate::error::{Result, fail};
use crate::experience::Experience;
use crate::features::assembly::Assembler;
use crate::format::Snapshot;
use crate::grid::Grid;
use crate::model::Model;
use crate::model::pretrained::Pretrained;
use crate::scoring::results::Results;
use crate::scoring::rollout_scores::{RolloutPlaces, RolloutScores};
use crate::trainer::{Fit, Forecast, Placement, Purpose, Sampling, Trainer};

/// An ensemble for each learner of a grid, all fed the same transitions.
///
/// ```
/// use manyfit::{Backend, Dynamics, Ensemble, Grid, Transitions};
///
/// let dynamics = Dynamics { burn_in: 20, ..Dynamics::new(1, 1) };
/// let grid = Grid::parse(&dynamics.task()?, &["rls"], &["forgetting=0.99"])?;
/// let mut ensemble = Ensemble::new(dynamics, grid, Backend::Cpu)?;
/// let mut state = 0.0;
/// for step in 0..200 {
///     let action = f64::from(step * step).sin();
///     let next = 0.9 * state + action;
///     let (states, actions, next_states) = (&[state], &[action], &[next]);
///     ensemble.learn(Transitions { states, actions, next_states, rewards: &[] })?;
///     state = next;
/// }
/// let forecast = ensemble.predict(0, &[1.0], &[0.5])?;
/// assert!((forecast.next_states[0] - 1.4).abs() < 1e-3);
/// # Ok::<(), manyfit::Error>(())
/// ```
#[derive(bytemuck::TransparentWrapper)]
#[repr(transparent)]
pub struct Ensemble(pub(crate) Trainer);

impl Ensemble {
    /// `grid` is for `dynamics.task()`.
    pub fn new(dynamics: Dynamics, grid: Grid, placement: impl Into<Placement>) -> Result<Self> {
        if *grid.task() != dynamics.task()? {
            fail!(Invalid, "the grid was not made for these dynamics' task");
        }
        Trainer::new(grid, Purpose::Ensemble(dynamics), Assembler::default(), &placement.into())
            .map(Self)
    }

    /// Ensembles that all start from the same loaded heads, and predict at once. `grid` comes from
    /// [`Pretrained::grid`].
    pub fn from_pretrained(
        pretrained: &Pretrained,
        grid: Grid,
        placement: impl Into<Placement>,
    ) -> Result<Self> {
        let mut ensemble = Self::new(pretrained.dynamics().clone(), grid, placement)?;
        ensemble.0.start_from(pretrained).map(|()| ensemble)
    }

    /// The ensembles in a snapshot, or in a run folder's checkpoint.
    pub fn load(snapshot: &Snapshot, placement: &Placement) -> Result<Self> {
        let (checkpoint, states) = snapshot.read()?;
        if checkpoint.dynamics.is_none() {
            fail!(Invalid, "the snapshot is of a sweep, not of an ensemble");
        }
        Trainer::load(checkpoint, states, placement).map(Self)
    }

    /// Copies everything that later transitions depend on.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        self.0.snapshot()
    }

    /// Its learners: one for each ensemble.
    pub fn grid(&self) -> &Grid {
        self.0.grid()
    }

    /// What it models.
    pub fn dynamics(&self) -> &Dynamics {
        self.0.dynamics().expect("an ensemble is made from dynamics")
    }

    /// What it runs on.
    pub fn device(&self) -> Device {
        self.0.device()
    }

    /// The transitions that it has been given since it was made, loaded from weights or fitted.
    pub fn transitions(&self) -> u64 {
        self.0.rows()
    }

    /// Has every ensemble predict, be scored on, and learn from each transition in turn. The
    /// burn-in is learned once it is whole; past it, a holdout is only scored. Malformed
    /// transitions change nothing.
    pub fn learn<'a>(&mut self, experience: impl Into<Experience<'a>>) -> Result<()> {
        self.learn_while(experience, || true)
    }

    /// As [`learn`](Self::learn), but asks `go_on` several times a second. If that returns false,
    /// whatever next needs the trained heads does the epochs that are left.
    pub fn learn_while<'a>(
        &mut self,
        experience: impl Into<Experience<'a>>,
        go_on: impl FnMut() -> bool,
    ) -> Result<()> {
        let mut final_states = self.0.ensemble_state().final_states.clone();
        let (rows, terminated) =
            experience.into().without_resets(self.0.encoding(), &mut final_states)?;
        self.0.ensemble_state().final_states = final_states;
        self.0.note_terminations(&rows, self.0.rows(), &terminated);
        self.0.learn_in_pieces(&rows, &mut { go_on })
    }

    /// Fits the normalisers to `experience`, trains on it in epochs with early stopping, picks any
    /// elites and calibrates the noise. Returns the scores on the validation set.
    ///
    /// Give it all the transitions so far, each time. Gradient learners go on from their weights,
    /// and exact ones start afresh. The online scores and any replay buffer start again too.
    pub fn fit<'a>(&mut self, experience: impl Into<Experience<'a>>, fit: Fit) -> Result<Results> {
        self.fit_while(experience, fit, || true)
    }

    /// As [`fit`](Self::fit), but asks `go_on` several times a second. If that returns false, the
    /// ensemble stays as it was.
    pub fn fit_while<'a>(
        &mut self,
        experience: impl Into<Experience<'a>>,
        fit: Fit,
        go_on: impl FnMut() -> bool,
    ) -> Result<Results> {
        self.0.fit(experience.into(), fit, &mut { go_on })
    }

    /// The learner with the best scores so far or, while there are none, in the last fit.
    pub fn best(&mut self) -> Result<usize> {
        // Ranking reads every head back, and an agent asks again and again between two updates.
        let rows = self.transitions();
        if let Some((_, best)) = self.0.ensemble_state().last_best.filter(|last| last.0 == rows) {
            return Ok(best);
        }
        let results = (self.grid().learners() > 1).then(|| self.results()).transpose()?;
        let scored = results.filter(|results| results.scored() > 0);
        let state = self.0.ensemble_state();
        let best = scored.map_or(state.best_fitted, |results| results.best());
        state.last_best = Some((rows, best));
        Ok(best)
    }

    /// Ends the stream: learns what is still waiting, and runs the other epochs.
    pub fn finish(&mut self) -> Result<Results> {
        self.0.ensemble_state().last_best = None;
        self.0.finish()?;
        self.results()
    }

    /// Every learner's results so far. One diverged head makes its whole ensemble diverged.
    ///
    /// `test_mse` is the squared error of the heads' mean, `disagreement` their variance and
    /// `noise` the variance that they predict, each averaged over the state's dimensions. `nll` and
    /// `coverage_90` are of a Gaussian with both variances. `rollout_mse` is at the last step of
    /// [`try_rollouts`](Self::try_rollouts), by the mean.
    pub fn results(&mut self) -> Result<Results> {
        self.0.results()
    }

    /// A learner's one-step mean squared error in each dimension of the state, then in the reward.
    pub fn errors_by_dimension(&mut self, learner: usize) -> Result<Vec<f64>> {
        Ok(self.0.step_errors(learner)?.by_output())
    }

    /// A copy of the heads that a learner predicts with.
    pub fn model(&mut self, learner: usize) -> Result<Model> {
        self.trained()?.model(learner).map(Arc::unwrap_or_clone)
    }

    /// One step from each of `states` under its action, by the mean of a learner's heads.
    pub fn predict(&mut self, learner: usize, states: &[f64], actions: &[f64]) -> Result<Forecast> {
        self.rollout(learner, states, actions, 1, Propagation::Mean)
    }

    /// One step from each of `states` under its action. By [`Sampling::default`], it is drawn.
    pub fn step(
        &mut self,
        learner: usize,
        states: &[f64],
        actions: &[f64],
        sampling: Sampling,
    ) -> Result<Forecast> {
        self.rollout(learner, states, actions, 1, sampling)
    }

    /// What each head that a learner predicts with makes of one step from each of `states`, without
    /// noise: for the first state head after head, then for the next.
    pub fn predict_by_head(
        &mut self,
        learner: usize,
        states: &[f64],
        actions: &[f64],
    ) -> Result<Forecast> {
        let heads = self.trained()?.model(learner)?.heads.heads;
        let encoding = self.0.encoding();
        let repeated = |values: &[f64], width: usize| -> Vec<f64> {
            values.chunks(width.max(1)).flat_map(|row| row.repeat(heads)).collect()
        };
        let (states, actions) =
            (repeated(states, encoding.held()), repeated(actions, encoding.actions));
        self.step(
            learner,
            &states,
            &actions,
            Sampling { disagreement: false, ..Propagation::Trajectory.into() },
        )
    }

    /// `horizon` steps from each of `starts`. `actions` has each trajectory's, step after step.
    /// `sampling` is a [`Sampling`], or a [`Propagation`] for steps without noise.
    pub fn rollout(
        &mut self,
        learner: usize,
        starts: &[f64],
        actions: &[f64],
        horizon: usize,
        sampling: impl Into<Sampling>,
    ) -> Result<Forecast> {
        self.trained()?.forecast(learner, starts, actions, horizon, sampling.into())
    }

    /// Rolls every learner out from up to `starts` evenly spaced places in `transitions`, for
    /// `horizon` steps or as many as ten of the places have room for. `resets` marks the last transition
    /// of each episode, and no rollout goes past one. Nothing is learned.
    pub fn try_rollouts(
        &mut self,
        transitions: Transitions,
        resets: &[bool],
        horizon: usize,
        starts: usize,
    ) -> Result<()> {
        let rows = transitions.checked(self.0.encoding())?;
        let successors: Vec<Option<usize>> = (0..rows.len())
            .map(|row| (resets.get(row) != Some(&true) && row + 1 < rows.len()).then_some(row + 1))
            .collect();
        self.0.ensemble_state().last_best = None;
        self.trained()?.score_rollouts(&rows, &RolloutPlaces::choose(successors, horizon, starts))
    }

    /// A learner's latest rollouts, if [`try_rollouts`](Self::try_rollouts) found room for any.
    pub fn rollout_scores(&self, learner: usize) -> Option<&RolloutScores> {
        self.0.reported_ensemble_scores()?.rollouts.get(learner)
    }

    /// The heads that a learner predicts with, and its normalisers, as a safetensors file.
    pub fn safetensors(&mut self, learner: usize) -> Result<Vec<u8>> {
        self.trained()?.safetensors(learner)
    }

    /// The trainer, once it has done all that its transitions allow.
    fn trained(&mut self) -> Result<&mut Trainer> {
        let burn_in = self.dynamics().burn_in;
        let has_normalisers = self.0.pipeline().is_fitted() && !self.dynamics().holdout;
        if self.transitions() < burn_in && !has_normalisers && !self.0.has_ended() {
            let given = self.transitions();
            fail!(
                Invalid,
                "the ensemble predicts after a fit or its burn-in of {burn_in} transitions, and has had {given}"
            );
        }
        self.0.train()?;
        Ok(&mut self.0)
    }
}
