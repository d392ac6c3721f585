//! Keeps the states in which an ensemble's episodes ended or went on, and learns to tell them apart.

use super::{Purpose, Trainer};
use crate::engine::Backend;
use crate::error::Result;
use crate::features::assembly::Assembler;
use crate::features::row_chunk::RowChunk;
use crate::features::scaling::{Moments, Scale, Standardizer};
use crate::format::{Persist, persist, stored};
use crate::grid::Grid;
use crate::model::termination::TerminationModel;
use crate::task::Task;

/// The most states that are kept of each kind.
const KEPT_STATES: usize = 1 << 13;
/// Terminal states are repeated until there is one for this many others, so that batches have some.
const OTHERS_PER_TERMINAL: usize = 8;
/// While there are no more states of a kind than this, each may show a new boundary.
const FEW_STATES: u64 = 100;
const BATCH: usize = 64;
const UPDATES: usize = 2000;
/// A model that was loaded is kept until this many terminal states have come to replace it.
const FEWEST_TO_REPLACE: u64 = 50;

/// Every `stride`th of the states of one kind.
#[derive(Clone, Debug, Default)]
struct StateSample {
    states: Vec<f64>,
    seen: u64,
    /// The stride is two to this power.
    halvings: u32,
    /// How many of the numbers in `states` the model is to be trained on.
    due: usize,
}
persist!(StateSample => StateSample { states, seen, halvings, due });

impl StateSample {
    /// Returns whether it has changed by enough to train again.
    fn add(&mut self, state: &[f64]) -> bool {
        if self.seen.is_multiple_of(1 << self.halvings) {
            self.states.extend(state);
        }
        self.seen += 1;
        if self.states.len() > KEPT_STATES * state.len() {
            self.states = self.states.chunks(state.len()).step_by(2).flatten().copied().collect();
            self.halvings += 1;
            return true;
        }
        self.seen <= FEW_STATES || self.states.len() > self.due + self.due / 8
    }
}

/// The model is trained when it is needed, on states that depend only on the stream. So asking
/// for it changes no later answer.
#[derive(Clone, Debug, Default)]
pub struct Terminations {
    /// The states in which an episode went on, then those in which it ended.
    samples: Vec<StateSample>,
    model: Option<TerminationModel>,
    is_stale: bool,
    is_loaded: bool,
}

impl Terminations {
    pub fn loaded(model: Option<TerminationModel>) -> Self {
        Self { is_loaded: model.is_some(), model, ..Self::default() }
    }

    /// `terminated` has an entry for each of `transitions`, or none.
    pub fn add(&mut self, transitions: &RowChunk, states: usize, terminated: &[bool]) {
        for (row, &is_terminal) in transitions.iter().zip(terminated) {
            self.samples.resize(2, StateSample::default());
            if self.samples[usize::from(is_terminal)].add(&row.y[..states]) {
                self.samples.iter_mut().for_each(|sample| sample.due = sample.states.len());
                let fewest = if self.is_loaded { FEWEST_TO_REPLACE } else { 1 };
                self.is_stale = self.samples[0].seen > 0 && self.samples[1].seen >= fewest;
            }
        }
    }

    /// Whether it has seen states of both kinds.
    pub fn has_examples(&self) -> bool {
        self.is_stale
    }
}

impl Persist for Terminations {
    type Stored = stored::Terminations;

    fn store(&self) -> Self::Stored {
        let Self { is_stale, is_loaded, .. } = *self;
        let model = self.model.as_ref().map(TerminationModel::store);
        Self::Stored { samples: self.samples.store(), model, is_stale, is_loaded }
    }

    fn restore(&mut self, Self::Stored { samples, model, is_stale, is_loaded }: Self::Stored) {
        let blank = vec![StateSample::default(); samples.len()];
        *self =
            Self { samples: blank, model: model.map(TerminationModel::load), is_stale, is_loaded };
        self.samples.restore(samples);
    }
}

impl Trainer {
    /// Takes in whether each of `transitions` was terminal. The first has the number `first`.
    pub fn note_terminations(&mut self, transitions: &RowChunk, first: u64, terminated: &[bool]) {
        let Some(dynamics) = self.dynamics() else { return };
        let learned = if dynamics.holdout {
            dynamics.burn_in.saturating_sub(first) as usize
        } else {
            usize::MAX
        };
        let states = dynamics.states;
        self.ensemble_state().terminations.add(&transitions.slice(0..learned), states, terminated);
    }

    /// Nothing until an episode has been seen to terminate.
    pub fn termination_model(&mut self) -> Result<Option<TerminationModel>> {
        if self.ensemble_state().terminations.is_stale {
            let samples = self.ensemble_state().terminations.samples.clone();
            let model = self.train_termination(&samples[0], &samples[1])?;
            let terminations = &mut self.ensemble_state().terminations;
            (terminations.model, terminations.is_stale) = (Some(model), false);
        }
        Ok(self.ensemble_state().terminations.model.clone())
    }

    fn train_termination(
        &self,
        others: &StateSample,
        terminals: &StateSample,
    ) -> Result<TerminationModel> {
        let encoding = self.encoding();
        let inputs_of = |sample: &StateSample| -> Vec<Vec<f64>> {
            let states = sample.states[..sample.due].chunks(encoding.states());
            states.map(|state| encoding.state_inputs(state).collect()).collect()
        };
        let kinds = [others, terminals].map(inputs_of);
        let width = kinds[0][0].len();
        let mut moments = Moments::new(width);
        kinds.iter().flatten().for_each(|inputs| moments.add(inputs));
        let mut scale = Standardizer::identity(width);
        scale.fit(&moments, true);

        let repeats = (kinds[0].len() / (OTHERS_PER_TERMINAL * kinds[1].len())).max(1);
        let mut rows = RowChunk::empty(width, 1);
        for (class, (kind, repeats)) in kinds.iter().zip([1, repeats]).enumerate() {
            for inputs in kind.iter().cycle().take(kind.len() * repeats) {
                rows.x.to_mut().extend(scale.apply(inputs));
                rows.y.to_mut().push(class as f64);
            }
        }
        let task = Task { scale: Scale::None, burn_in: u64::MAX, ..Task::classification(width, 2) };
        let epochs = UPDATES.div_ceil(rows.len().div_ceil(BATCH));
        let plan = format!(
            "lr=0.01 weight_decay=0.1 schedule=cosine timescale={UPDATES} batch={BATCH} epochs={epochs}"
        );
        let axes: Vec<&str> =
            TerminationModel::NETWORK.into_iter().chain(plan.split(' ')).collect();
        let grid = Grid::parse(&task, &["mlp"], &axes)?;
        let mut trainer =
            Self::new(grid, Purpose::Predictions, Assembler::default(), &Backend::Cpu.into())?;
        trainer.learn_in_pieces(&rows.shuffled(0), &mut || true)?;
        trainer.finish()?;

        // Thinning and repeating changed the odds, by a factor that the last bias takes out again.
        let mut network = trainer.model_of_heads(0, &[0])?.heads;
        let halvings = f64::from(terminals.halvings) - f64::from(others.halvings);
        let bias = network.shape.parameters - network.shape.last().stride;
        network.weights[bias] += halvings * std::f64::consts::LN_2 - (repeats as f64).ln();
        Ok(TerminationModel { scale, network })
    }
}
