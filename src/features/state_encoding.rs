//! An ensemble's transition stage: from states and actions to a head's inputs, from next states to
//! its targets, and from its outputs back to a state.
//!
//! A transition's slots are its state, the state's history, then its action. Its outcome is the
//! next state, then the reward. A head learns the change of the state, and the reward.

use serde::Serialize;

use super::row_chunk::{Row, RowChunk};
use super::scaling::{Moments, Standardizer};
use crate::error::{Result, fail};
use crate::format::persist;
use crate::math::angle::wrap;

/// What an input makes of its slot.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Plain,
    Sine,
    Cosine,
    /// 1 if the slot has this number, and otherwise 0.
    Choice(usize),
}

#[derive(Clone, Debug)]
pub struct StateEncoding {
    /// Whether each dimension of the state is an angle.
    pub angles: Vec<bool>,
    /// For each slot of history, the slot whose value it takes at the next step.
    pub carried: Vec<usize>,
    pub actions: usize,
    /// As in `Dynamics`.
    pub choices: Vec<usize>,
    /// Each input's slot and form.
    pub inputs: Vec<(usize, Form)>,
    pub input_scale: Standardizer,
    pub output_scale: Standardizer,
    /// What calibrates the noise that the heads predict for each output. Only a model's are not 1.
    pub noise_factors: Vec<f64>,
    /// Where the latest transitions gave an output a new spread: the row, the output and its old one.
    pub spread_changes: Vec<(u64, usize, f64)>,
}
persist!(StateEncoding => StateEncoding { ; input_scale, output_scale });

impl StateEncoding {
    pub fn states(&self) -> usize {
        self.angles.len()
    }

    /// The number of slots before the action.
    pub fn held(&self) -> usize {
        self.states() + self.carried.len()
    }

    pub fn outputs(&self) -> usize {
        self.output_scale.shifts.len()
    }

    /// Fails unless each discrete action is one of its choices. Each of `rows` ends with an action.
    pub fn check_choices<'a>(&self, rows: impl Iterator<Item = &'a [f64]>) -> Result<()> {
        for row in rows.take_while(|_| !self.choices.is_empty()) {
            for (&value, &count) in row[row.len() - self.actions..].iter().zip(&self.choices) {
                if count > 0 && !(value.fract() == 0.0 && (0.0..count as f64).contains(&value)) {
                    fail!(
                        Data,
                        "the action {value} is not one of the choices from 0 to {}",
                        count - 1
                    );
                }
            }
        }
        Ok(())
    }

    /// Sets the normalisers from the burn-in.
    pub fn fit(&mut self, transitions: &RowChunk) {
        let mut inputs = Moments::new(self.inputs.len());
        let mut outputs = Moments::new(self.outputs());
        for row in transitions.iter() {
            inputs.add(&self.raw_inputs(row.x).collect::<Vec<_>>());
            outputs.add(&self.raw_targets(row).collect::<Vec<_>>());
        }
        self.input_scale.fit(&inputs, true);
        self.output_scale.fit(&outputs, true);
    }

    /// Transitions as the heads learn them. `first` is the number of the first.
    pub fn learn(&mut self, transitions: &RowChunk, first: u64) -> RowChunk<'static> {
        let mut rows = RowChunk::empty(self.inputs.len(), self.outputs());
        let mut raw = Vec::new();
        self.spread_changes.clear();
        for (row, number) in transitions.iter().zip(first..) {
            raw.clear();
            raw.extend(self.raw_inputs(row.x));
            self.input_scale.settle_on_changes(&raw, |_, _| {});
            rows.x.to_mut().extend(self.input_scale.apply(&raw));

            raw.clear();
            raw.extend(self.raw_targets(row));
            let changed = |output, old| self.spread_changes.push((number, output, old));
            self.output_scale.settle_on_changes(&raw, changed);
            rows.y.to_mut().extend(self.output_scale.apply(&raw));
        }
        rows
    }

    /// An output's spread just before `row`, which is among the latest transitions or follows them.
    pub fn spread_before(&self, row: u64, output: usize) -> f64 {
        let change =
            self.spread_changes.iter().find(|change| change.0 >= row && change.1 == output);
        change.map_or(self.output_scale.spreads[output], |change| change.2)
    }

    /// A head's inputs for these slots.
    pub fn encode(&self, slots: &[f64]) -> impl Iterator<Item = f64> {
        let scale = self.input_scale.shifts.iter().zip(&self.input_scale.factors);
        self.raw_inputs(slots).zip(scale).map(|(value, (shift, factor))| (value - shift) * factor)
    }

    /// Turns what the heads gave for the state in `slots` into the next state and the reward. Their
    /// disagreement and their noise follow, and get the user's units too.
    pub fn decode(&self, slots: &[f64], summary: &mut [f64]) {
        self.output_scale.undo(summary);
        let noises = summary[2 * self.outputs()..].iter_mut();
        noises.zip(&self.noise_factors).for_each(|(noise, factor)| *noise *= factor);
        summary
            .iter_mut()
            .zip(&slots[..self.states()])
            .for_each(|(change, before)| *change += before);
    }

    /// Moves `slots` on to the next state, and their history with them.
    pub fn advance(&self, slots: &mut [f64], next_state: &[f64]) {
        for (index, &source) in self.carried.iter().enumerate().rev() {
            slots[self.states() + index] = slots[source];
        }
        slots[..self.states()].copy_from_slice(&next_state[..self.states()]);
    }

    /// `to - from` in one output, the short way round for an angle.
    pub fn difference(&self, output: usize, to: f64, from: f64) -> f64 {
        if self.angles.get(output) == Some(&true) { wrap(to - from) } else { to - from }
    }

    /// The root mean square of an output's change, or of the reward, that the normaliser has seen.
    pub fn usual_change(&self, output: usize) -> f64 {
        self.output_scale.spreads[output].hypot(self.output_scale.shifts[output])
    }

    /// A transition's change of state and its reward, before they are standardised.
    pub fn raw_targets(&self, row: Row) -> impl Iterator<Item = f64> {
        let before = row.x[..self.states()].iter().chain(&[0.0]);
        let outputs = row.y.iter().zip(before).enumerate();
        outputs.map(|(output, (&after, &before))| self.difference(output, after, before))
    }

    /// The first of the raw inputs: those that a state makes alone.
    pub fn state_inputs(&self, state: &[f64]) -> impl Iterator<Item = f64> {
        self.raw_inputs(state)
            .take(self.states() + self.angles.iter().filter(|&&angle| angle).count())
    }

    /// A head's inputs for these slots, before they are standardised.
    pub fn raw_inputs(&self, slots: &[f64]) -> impl Iterator<Item = f64> {
        self.inputs.iter().map(|&(slot, form)| match form {
            Form::Plain => slots[slot],
            Form::Sine => slots[slot].sin(),
            Form::Cosine => slots[slot].cos(),
            Form::Choice(choice) => f64::from(slots[slot] == choice as f64),
        })
    }
}
