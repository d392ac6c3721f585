//! How states and actions become a head's inputs, and its outputs become the next state.
//!
//! A transition's slots are its state, its history, then its action. Its outputs are the changes
//! of the state, then the reward.

use serde::{Deserialize, Serialize};

use crate::math::angle::wrap;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Plain,
    Sine,
    Cosine,
}

/// A mean and a deviation. The deviation is 0 while the value has never changed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Standard {
    pub shift: f64,
    pub spread: f64,
}

impl Standard {
    pub fn factor(&self) -> f64 {
        if self.spread > 0.0 { 1.0 / self.spread } else { 0.0 }
    }

    /// Standardises a value. The first one to differ gives a constant its spread.
    pub fn take(&mut self, value: f64) -> f64 {
        if self.spread == 0.0 {
            self.spread = (value - self.shift).abs();
        }
        (value - self.shift) * self.factor()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateEncoding {
    /// For each dimension of the state.
    pub angles: Vec<bool>,
    /// For each slot of history, the slot whose value it takes at the next step.
    pub carried: Vec<usize>,
    pub actions: usize,
    /// Each input's slot.
    pub inputs: Vec<(usize, Form)>,
    pub input_standards: Vec<Standard>,
    pub output_standards: Vec<Standard>,
}

impl StateEncoding {
    pub fn states(&self) -> usize {
        self.angles.len()
    }

    /// Slots before the action.
    pub fn held(&self) -> usize {
        self.states() + self.carried.len()
    }

    pub fn outputs(&self) -> usize {
        self.output_standards.len()
    }

    /// The inputs before they are standardised.
    pub fn raw_inputs(&self, slots: &[f64]) -> impl Iterator<Item = f64> {
        self.inputs.iter().map(|&(slot, form)| match form {
            Form::Plain => slots[slot],
            Form::Sine => slots[slot].sin(),
            Form::Cosine => slots[slot].cos(),
        })
    }

    pub fn encode(&self, slots: &[f64]) -> impl Iterator<Item = f64> {
        let inputs = self.raw_inputs(slots).zip(&self.input_standards);
        inputs.map(|(value, standard)| (value - standard.shift) * standard.factor())
    }

    /// `to - from` in one output, the short way round for an angle.
    pub fn difference(&self, output: usize, to: f64, from: f64) -> f64 {
        if self.angles.get(output) == Some(&true) { wrap(to - from) } else { to - from }
    }

    /// Moves `slots` on by a head's `outputs`, which become the next state and the reward.
    pub fn advance(&self, slots: &mut [f64], outputs: &mut [f64]) {
        for (index, &source) in self.carried.iter().enumerate().rev() {
            slots[self.states() + index] = slots[source];
        }
        for (o, (value, standard)) in outputs.iter_mut().zip(&self.output_standards).enumerate() {
            *value = *value * standard.spread + standard.shift;
            if o < self.states() {
                slots[o] += *value;
                *value = slots[o];
            }
        }
    }
}
