//! A learner's state, declared once as named fields. Rust and WGSL both get their offsets from it.

use std::ops::Range;

use crate::math::factored::triangle;
use crate::math::real::Real;
use crate::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    /// One number that never changes.
    Constant,
    Number,
    Numbers(usize),
    /// A number for each output.
    Outputs,
    /// A number for each feature.
    Features,
    /// A number for each feature, for one output after another; or a network's parameters.
    Weights,
    /// The cells above the diagonal of a square matrix over the features.
    Triangle,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub name: &'static str,
    pub extent: Extent,
    /// What every cell starts as. It is worked out in f64, so that 1 − λ keeps its digits.
    pub start: fn(&Settings) -> f64,
}

impl Field {
    pub const fn new(name: &'static str, extent: Extent, start: fn(&Settings) -> f64) -> Self {
        Self { name, extent, start }
    }

    pub const fn zeros(name: &'static str, extent: Extent) -> Self {
        Self::new(name, extent, |_| 0.0)
    }

    pub const fn constant(name: &'static str, value: fn(&Settings) -> f64) -> Self {
        Self::new(name, Extent::Constant, value)
    }
}

/// Fields, and the slots that each takes in a learner's state.
#[derive(Clone, Debug)]
pub struct Layout {
    pub fields: Vec<(Field, Range<usize>)>,
    pub slots: usize,
}

impl Layout {
    pub fn new(declared: Vec<Field>, features: usize, outputs: usize, weights: usize) -> Self {
        let mut layout = Self { fields: Vec::new(), slots: 0 };
        for field in declared {
            let first = layout.slots;
            layout.slots += match field.extent {
                Extent::Constant | Extent::Number => 1,
                Extent::Numbers(count) => count,
                Extent::Outputs => outputs,
                Extent::Features => features,
                Extent::Weights => weights,
                Extent::Triangle => triangle(features),
            };
            layout.fields.push((field, first..layout.slots));
        }
        layout
    }

    pub fn slots_of(&self, name: &str) -> Range<usize> {
        let found = self.fields.iter().find(|(field, _)| field.name == name);
        found.map_or(0..0, |(_, slots)| slots.clone())
    }

    /// Writes the state of a learner that has seen nothing.
    pub fn start(&self, settings: &Settings, state: &mut [f64]) {
        for (field, slots) in &self.fields {
            state[slots.clone()].fill((field.start)(settings));
        }
    }

    /// Cuts `state` into its fields.
    pub fn split<'a, V>(&self, mut state: &'a mut [V]) -> State<'a, V> {
        let parts = self.fields.iter().map(|(field, slots)| {
            let part;
            (part, state) = std::mem::take(&mut state).split_at_mut(slots.len());
            (field.name, part)
        });
        State(parts.collect())
    }
}

/// One learner's or one tile's state, from which a rule takes its fields by name.
pub struct State<'a, V>(Vec<(&'static str, &'a mut [V])>);

impl<'a, V: Real> State<'a, V> {
    /// Empty if this kernel has no such field.
    pub fn take(&mut self, name: &str) -> &'a mut [V] {
        let found = self.0.iter_mut().find(|(own, _)| *own == name);
        found.map_or(&mut [], |(_, part)| std::mem::take(part))
    }

    #[inline(always)]
    pub fn number(&mut self, name: &str) -> &'a mut V {
        &mut self.take(name)[0]
    }

    #[inline(always)]
    pub fn constant(&mut self, name: &str) -> V {
        *self.number(name)
    }

    /// A constant that only some kernels have.
    #[inline(always)]
    pub fn optional(&mut self, name: &str) -> Option<V> {
        self.take(name).first().copied()
    }
}
