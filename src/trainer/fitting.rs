//! Fits an ensemble to all the transitions so far, as model-based agents do between episodes.

use super::terminations::Terminations;
use super::{Placement, Purpose, Trainer};
use crate::dynamics::Dynamics;
use crate::error::{Result, fail};
use crate::experience::{Experience, FinalStates};
use crate::features::assembly::Assembler;
use crate::features::row_chunk::RowChunk;
use crate::scoring::results::Results;

/// Unless it is told otherwise, a fit stops after about this many transitions without progress,
/// and after no fewer epochs than these. An epoch over a few transitions says little.
const PATIENT_ROWS: usize = 20_000;
const PATIENT_EPOCHS: std::ops::RangeInclusive<usize> = 5..=100;

/// How [`Ensemble::fit`](crate::Ensemble::fit) trains. What is `None` comes from the ensemble's
/// own settings or, if they do not say, suits the number of transitions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fit {
    /// The most passes over the transitions.
    pub epochs: Option<u32>,
    /// Stop after this many epochs in which no head improved.
    pub patience: Option<u32>,
    /// Predict with only this many of the best heads.
    pub elites: Option<usize>,
    /// The share of the transitions that judges and calibrates the heads, and is not learned.
    pub validation: Option<f64>,
    /// Leave the normalisers as they are, to adapt loaded heads to a few transitions.
    pub keep_normalisers: bool,
}

impl Trainer {
    /// Becomes a trainer of the same dynamics that starts from the fitted heads. Returns their scores
    /// on the validation set. If it fails or `go_on` returns false, nothing has changed.
    pub fn fit(
        &mut self,
        experience: Experience,
        fit: Fit,
        go_on: &mut dyn FnMut() -> bool,
    ) -> Result<Results> {
        let own = self.dynamics().expect("only ensembles are fitted").clone();
        let mut final_states = FinalStates::default();
        let (rows, terminated) = experience.without_resets(self.encoding(), &mut final_states)?;
        let (training, validation) = split(&rows, fit.validation.unwrap_or(own.validation))?;
        let mut fitted = self.start_fit(&own, fit, training.len(), validation.len())?;
        fitted.learn_in_pieces(&training.shuffled(own.seed.into()), go_on)?;
        fitted.learn_in_pieces(&validation, go_on)?;
        // The second time, they are scored.
        fitted.learn_in_pieces(&validation, go_on)?;
        fitted.finish()?;
        let results = fitted.results()?;

        let assembler = self.pipeline.assembler.clone();
        let mut next =
            Self::new((*self.grid).clone(), self.purpose.clone(), assembler, &self.placement)?;
        next.adopt_normalisers(fitted.encoding(), training.len() as u64);
        next.skip_offline_training();
        next.ensemble_scores().noise_factors = fitted.ensemble_scores().noise_factors.clone();
        for learner in 0..self.grid.learners() {
            next.copy_heads(&mut fitted, learner, false)?;
            next.ensemble_state().elites.push(fitted.chosen_heads(learner));
        }
        let mut terminations = Terminations::default();
        terminations.add(&rows, own.states, &terminated);
        let (earlier, state) = (self.ensemble_state(), next.ensemble_state());
        state.terminations =
            if terminations.has_examples() { terminations } else { earlier.terminations.clone() };
        state.final_states = final_states;
        state.random_calls = earlier.random_calls;
        state.best_fitted = results.best();
        *self = next;
        Ok(results)
    }

    /// An offline trainer whose gradient learners start from where they are here.
    fn start_fit(
        &mut self,
        own: &Dynamics,
        fit: Fit,
        training: usize,
        validation: usize,
    ) -> Result<Self> {
        if let Some(epochs) = fit.epochs.filter(|epochs| !(1..=1_000_000).contains(epochs)) {
            fail!(Invalid, "`epochs` is from 1 to 1,000,000, not {epochs}");
        }
        let rows = training + validation;
        let patience =
            (PATIENT_ROWS / training).clamp(*PATIENT_EPOCHS.start(), *PATIENT_EPOCHS.end());
        let dynamics = Dynamics {
            burn_in: rows as u64,
            holdout: true,
            patience: fit.patience.or(own.patience).or(Some(patience as u32)),
            elites: fit.elites.or(own.elites),
            // The half keeps rounding from taking a transition away.
            validation: (validation as f64 + 0.5) / rows as f64,
            ..own.clone()
        };
        let grid = self.grid.for_epochs(dynamics.task()?, fit.epochs);
        let placement = Placement { expected_rows: Some(rows as u64), ..self.placement.clone() };
        let mut fitted =
            Self::new(grid, Purpose::Ensemble(dynamics), Assembler::default(), &placement)?;
        if self.pipeline.is_fitted() {
            // An exact learner would count the transitions that it has seen twice.
            let grid = self.grid.clone();
            let learners = (0..grid.learners()).filter(|&learner| !grid.family(learner).is_exact());
            learners.clone().try_for_each(|learner| fitted.copy_heads(self, learner, true))?;
            if fit.keep_normalisers {
                let model = self.model(learners.min().unwrap_or(0))?;
                fitted.adopt_normalisers(model.encoding(), training as u64);
            }
        } else if fit.keep_normalisers {
            fail!(
                Invalid,
                "`keep_normalisers` needs an ensemble that was loaded, or has learned before"
            );
        }
        Ok(fitted)
    }
}

/// The training set and the validation set. A transition's side depends only on its place, so as a
/// buffer grows none is judged after it was learned, and the newest are learned too.
fn split(rows: &RowChunk, share: f64) -> Result<(RowChunk<'static>, RowChunk<'static>)> {
    if !(share > 0.0 && share < 1.0) {
        fail!(Invalid, "`validation` is a share between 0 and 1, not {share}");
    }
    // Multiples of the golden ratio fall evenly, and keep step with no episode's length.
    let is_judged = |&row: &usize| (row as f64 * std::f64::consts::GOLDEN_RATIO).fract() < share;
    let (validation, training): (Vec<usize>, Vec<usize>) = (0..rows.len()).partition(is_judged);
    if training.len() < 2 {
        fail!(
            Data,
            "{} transitions leave {} to learn beside the `validation`, and a fit needs 2",
            rows.len(),
            training.len()
        );
    }
    Ok((rows.picked(training), rows.picked(validation)))
}
