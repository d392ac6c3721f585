//! An ensemble with a holdout: epoch by epoch, with early stopping and elites that are judged on
//! the validation set, and then scored on the rest.

use super::Trainer;
use crate::dynamics::Dynamics;
use crate::engine::learner_states::{RUNNING, pieces};
use crate::error::Result;
use crate::features::pipeline::PipelineSpec;
use crate::features::row_chunk::RowChunk;
use crate::format::persist;
use crate::grid::Grid;
use crate::scoring::noise_calibration::{factor_for, needed_factor};

/// A head must lower its error by this share for an epoch to count as progress.
const PROGRESS: f64 = 0.001;
/// The learned transitions that calibrate the noise where there is no validation set.
const CALIBRATION_ROWS: u64 = 2000;

/// What validation has found of one learner.
#[derive(Clone, Debug, Default)]
pub struct ValidationProgress {
    /// Each head's lowest error.
    best_errors: Vec<f64>,
    /// Each head's state at its lowest error, while training may go past that.
    best_states: Vec<f64>,
    pub epochs: u32,
    idle_epochs: u32,
    stopped: bool,
}
persist!(ValidationProgress => ValidationProgress { best_errors, best_states, epochs, idle_epochs, stopped });

#[derive(Clone, Debug)]
pub struct OfflineTraining {
    /// The number of the first scored transition. The validation set comes just before it.
    scored_from: u64,
    patience: Option<u32>,
    elites: Option<usize>,
    /// Transitions that came after the training set.
    pub held_out: u64,
    /// Whether training is over.
    pub settled: bool,
    validation: RowChunk<'static>,
    /// For each learner.
    pub progress: Vec<ValidationProgress>,
}
persist!(OfflineTraining => OfflineTraining { held_out, settled; validation, progress });

impl OfflineTraining {
    pub fn new(dynamics: &Dynamics, grid: &Grid, pipeline: &PipelineSpec) -> Self {
        Self {
            scored_from: dynamics.burn_in,
            patience: dynamics.patience,
            elites: dynamics.elites,
            held_out: 0,
            settled: false,
            validation: RowChunk::empty(pipeline.features, pipeline.targets),
            progress: vec![ValidationProgress::default(); grid.learners()],
        }
    }

    fn validates(&self) -> bool {
        self.patience.is_some() || self.elites.is_some()
    }
}

impl Trainer {
    fn offline(&mut self) -> &mut OfflineTraining {
        self.offline.as_mut().expect("only an ensemble with a holdout is trained offline")
    }

    /// Whether the next transition will be kept out of training.
    pub(super) fn is_holding_out(&self) -> bool {
        self.offline.is_some() && self.rows() >= self.grid.task().burn_in
    }

    /// Takes transitions that follow the training set: first for validation, then to be scored.
    pub(super) fn hold_out(&mut self, transitions: RowChunk) -> Result<()> {
        if transitions.len() == 0 {
            return Ok(());
        }
        let rows = self.rows();
        let offline = self.offline();
        let validation = transitions.slice(0..offline.scored_from.saturating_sub(rows) as usize);
        let scored = transitions.slice(validation.len()..transitions.len());
        offline.validation.append(&validation);
        offline.held_out += validation.len() as u64;
        if scored.len() > 0 {
            self.train()?;
            self.guarded(|trainer| trainer.score_held_out(&scored))?;
            self.offline().held_out += scored.len() as u64;
        }
        Ok(())
    }

    fn score_held_out(&mut self, transitions: &RowChunk) -> Result<()> {
        for learner in 0..self.grid.learners() {
            let model = self.model(learner)?;
            let mut sums = self.ensemble_scores().errors[learner].clone();
            self.visit_errors(&model, transitions, |errors| sums.add(errors.iter().copied()))?;
            self.ensemble_scores().errors[learner] = sums;
        }
        let encoding = self.encoding().clone();
        let scores = self.ensemble_scores();
        transitions.iter().for_each(|row| scores.add_held_out_baseline(row, &encoding));
        Ok(())
    }

    /// Takes transitions that are about to be learned. Without a validation set, the last of them
    /// calibrate the noise in its place.
    pub(super) fn keep_for_calibration(&mut self, transitions: &RowChunk) {
        let rows = self.rows();
        if let Some(offline) = self.offline.as_mut().filter(|offline| !offline.validates()) {
            let first = offline.scored_from.saturating_sub(CALIBRATION_ROWS).saturating_sub(rows);
            offline.validation.append(&transitions.slice(first as usize..transitions.len()));
        }
    }

    /// Sets each learner's noise so that its intervals cover the validation set as they should.
    fn calibrate(&mut self) -> Result<()> {
        let validation = self.offline().validation.clone();
        for learner in 0..self.grid.learners() {
            let model = self.model_of_heads(learner, &self.chosen_heads(learner))?;
            let mut needed = vec![Vec::new(); validation.targets];
            self.visit_errors(&model, &validation, |errors| {
                needed
                    .iter_mut()
                    .zip(errors)
                    .for_each(|(all, error)| all.push(needed_factor(error)));
            })?;
            self.ensemble_scores().noise_factors[learner] =
                needed.into_iter().map(factor_for).collect();
        }
        Ok(())
    }

    /// Goes on as if the training set had been learned.
    pub(super) fn skip_offline_training(&mut self) {
        if let Some(offline) = &mut self.offline {
            (offline.held_out, offline.settled) = (offline.scored_from, true);
        }
    }

    /// Judges the epoch that has ended, then begins the next or settles the heads. Returns whether
    /// another began.
    pub(super) fn between_offline_epochs(&mut self) -> Result<bool> {
        let has_all_rows = self.rows() >= self.offline().scored_from || self.feeds.ended;
        let offline = self.offline();
        if offline.settled || !has_all_rows {
            return Ok(false);
        }
        let validates = offline.validates() && offline.validation.len() > 0;
        let stops_early = validates && offline.patience.is_some();
        if stops_early {
            self.guarded(Self::validate)?;
        }
        self.test_after_epoch()?;
        if self.feeds.begin_epoch() {
            return Ok(true);
        }
        if validates {
            self.guarded(if stops_early { Self::restore_best } else { Self::validate })?;
        }
        self.offline().settled = true;
        self.guarded(Self::calibrate)?;
        self.last_model = None;
        let offline = self.offline();
        offline.validation = offline.validation.slice(0..0).to_owned();
        Ok(false)
    }

    /// The elites if there are any, and otherwise every head; ascending.
    pub(super) fn chosen_heads(&self, learner: usize) -> Vec<usize> {
        if let Some(elites) = self.ensemble.as_ref().and_then(|state| state.elites.get(learner)) {
            return elites.clone();
        }
        let mut heads: Vec<usize> = (0..self.heads).collect();
        if let Some(OfflineTraining { elites: Some(elites), settled: true, progress, .. }) =
            &self.offline
            && let errors @ [_, ..] = &progress[learner].best_errors[..]
        {
            heads.sort_by(|&a, &b| errors[a].total_cmp(&errors[b]));
            heads.truncate(*elites);
            heads.sort_unstable();
        }
        heads
    }

    fn validate(&mut self) -> Result<()> {
        let validation = self.offline().validation.clone();
        let mut running = vec![false; self.feeds.feeds.len()];
        for learner in 0..self.grid.learners() {
            let mut progress = std::mem::take(&mut self.offline().progress[learner]);
            if !progress.stopped {
                self.validate_learner(learner, &validation, &mut progress)?;
            }
            running[self.groups[self.locate(learner)?.0].feed] |= !progress.stopped;
            self.offline().progress[learner] = progress;
        }
        for (feed, _) in self.feeds.feeds.iter_mut().zip(running).filter(|(_, running)| !running) {
            feed.order.skip_epochs();
        }
        Ok(())
    }

    fn validate_learner(
        &mut self,
        learner: usize,
        validation: &RowChunk,
        progress: &mut ValidationProgress,
    ) -> Result<()> {
        let patience = self.offline().patience;
        let (group, members) = self.locate(learner)?;
        progress.best_errors.resize(self.heads, f64::INFINITY);
        progress.epochs += 1;
        progress.idle_epochs += 1;
        for (head, member) in members.enumerate() {
            let error = self.validation_error(learner, head, validation)?;
            let best = &mut progress.best_errors[head];
            if error < *best * (1.0 - PROGRESS) {
                progress.idle_epochs = 0;
            }
            if error < *best && patience.is_some() {
                let state = self.read_states(group, member..member + 1)?.values;
                progress.best_states.resize(self.heads * state.len(), 0.0);
                progress.best_states[head * state.len()..][..state.len()].copy_from_slice(&state);
            }
            *best = best.min(error);
        }
        let order = &self.feeds.feeds[self.groups[group].feed].order;
        progress.stopped = Some(progress.idle_epochs) == patience || !order.has_epochs_left();
        Ok(())
    }

    /// One head's mean squared error in normalised units.
    fn validation_error(
        &mut self,
        learner: usize,
        head: usize,
        validation: &RowChunk,
    ) -> Result<f64> {
        let model = self.model_of_heads(learner, &[head])?;
        let mut sum = 0.0;
        self.visit_errors(&model, validation, |errors| {
            for (found, factor) in errors.iter().zip(&model.encoding().output_scale.factors) {
                sum += (found.error * factor).powi(2);
            }
        })?;
        Ok(if model.diverged_at.is_some() { f64::INFINITY } else { sum / validation.len() as f64 })
    }

    /// Takes each head back to its lowest validation error.
    fn restore_best(&mut self) -> Result<()> {
        let heads = self.heads;
        for (index, group) in self.groups.clone().iter().enumerate() {
            for piece in pieces(group) {
                let mut states = self.read_states(index, piece.clone())?;
                for ((state, mark), &member) in
                    states.members_mut().zip(&group.members[piece.clone()])
                {
                    let progress = &self.offline().progress[member as usize / heads];
                    let head = member as usize % heads;
                    if progress.best_errors[head].is_finite() {
                        state.copy_from_slice(
                            &progress.best_states[head * state.len()..][..state.len()],
                        );
                        *mark = RUNNING;
                    }
                }
                self.engine.write(index, piece.start, &states)?;
            }
        }
        self.offline().progress.iter_mut().for_each(|progress| progress.best_states = Vec::new());
        Ok(())
    }
}
