//! A learner's state, declared once as named fields. Rust and WGSL both get their offsets from it.

use std::ops::Range;

use crate::math::factored::triangle;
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
    present: bool,
}

impl Field {
    pub const fn new(name: &'static str, extent: Extent, start: fn(&Settings) -> f64) -> Self {
        Self { name, extent, start, present: true }
    }

    pub const fn zeros(name: &'static str, extent: Extent) -> Self {
        Self::new(name, extent, |_| 0.0)
    }

    pub const fn constant(name: &'static str, value: fn(&Settings) -> f64) -> Self {
        Self::new(name, Extent::Constant, value)
    }

    /// A field that only some kernels have. In the others its name is known, but it has no slots.
    pub const fn only_if(self, present: bool) -> Self {
        Self { present, ..self }
    }
}

/// Fields, and the slots that each takes in a learner's state.
#[derive(Clone, Debug)]
pub struct Layout {
    pub fields: Vec<(Field, Range<usize>)>,
    pub slots: usize,
    absent: Vec<&'static str>,
}

impl Layout {
    pub fn new(declared: Vec<Field>, features: usize, outputs: usize, weights: usize) -> Self {
        let absent = declared.iter().filter(|field| !field.present).map(|field| field.name);
        let mut layout = Self { fields: Vec::new(), slots: 0, absent: absent.collect() };
        for field in declared.into_iter().filter(|field| field.present) {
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

    /// Where a field is among `fields`, unless this kernel leaves it out. Panics on an unknown name.
    fn index_of(&self, name: &str) -> Option<usize> {
        let index = self.fields.iter().position(|(field, _)| field.name == name);
        assert!(index.is_some() || self.absent.contains(&name), "no state field is named {name}");
        index
    }

    /// Empty if this kernel leaves the field out.
    pub fn slots_of(&self, name: &str) -> Range<usize> {
        self.index_of(name).map_or(0..0, |index| self.fields[index].1.clone())
    }

    /// Writes the state of a learner that has seen nothing.
    pub fn start(&self, settings: &Settings, state: &mut [f64]) {
        for (field, slots) in &self.fields {
            state[slots.clone()].fill((field.start)(settings));
        }
    }

    /// Cuts `state` into its fields.
    pub fn split<'a, V>(&'a self, mut state: &'a mut [V]) -> State<'a, V> {
        let parts = self.fields.iter().map(|(_, slots)| state.split_off_mut(..slots.len()));
        State { layout: self, parts: parts.collect() }
    }
}

/// One learner's or one tile's state, from which a rule takes its fields by name.
pub struct State<'a, V> {
    layout: &'a Layout,
    parts: Vec<Option<&'a mut [V]>>,
}

impl<'a, V: Copy> State<'a, V> {
    /// Empty if this kernel leaves the field out.
    pub fn take(&mut self, name: &str) -> &'a mut [V] {
        let Some(index) = self.layout.index_of(name) else { return &mut [] };
        self.parts[index].take().expect("a field is taken once")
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

#[test]
#[should_panic(expected = "no state field is named weihgts")]
fn a_misspelt_field_is_not_taken_for_an_absent_one() {
    let fields = vec![Field::zeros("weights", Extent::Weights).only_if(false)];
    let layout = Layout::new(fields, 2, 1, 2);
    assert!(layout.split::<f64>(&mut []).take("weights").is_empty());
    layout.split::<f64>(&mut []).take("weihgts");
}
