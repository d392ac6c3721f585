//! What an ensemble models, and the transitions that it learns from.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::error::{Result, fail};
use crate::features::expand::Expansion;
use crate::features::scale::Scale;
use crate::features::state_encoding::{Form, Standard, StateEncoding};
use crate::limits;
use crate::task::Task;

/// Earlier values of one column, as further inputs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// A dimension of the state, or the number of those plus a dimension of the action.
    pub column: usize,
    /// The shortest lag that is an input, from 1.
    pub first: usize,
    /// The longest lag. Every lag from 1 to this follows the state in [`Transitions::states`].
    pub last: usize,
}

/// The shape of a system, and how an ensemble is trained on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dynamics {
    /// Dimensions of the state.
    pub states: usize,
    /// Dimensions of the action; there may be none.
    pub actions: usize,
    /// Whether a reward is predicted too.
    pub reward: bool,
    /// Dimensions of the state that are in radians. They go in as sine and cosine, and their
    /// changes and errors are taken the short way round.
    pub angles: Vec<usize>,
    /// Lagged inputs.
    pub history: Vec<History>,
    /// Terms that are added to the normalised inputs.
    pub expansion: Expansion,
    /// Heads for each setting of the grid.
    pub heads: usize,
    /// Seeds the heads' first weights and their bootstrap.
    pub seed: u32,
    /// Whether each of several heads counts each transition a Poisson(1) number of times.
    pub bootstrap: bool,
    /// The first transitions, which set the normalisers and are learned but not scored.
    pub burn_in: u64,
    /// Whether learning stops with the burn-in, which is then an offline training set.
    pub holdout: bool,
    /// Offline: stop after this many epochs in which no head improved, and keep each head's best.
    pub patience: Option<u32>,
    /// Offline: predict with only this many of the best heads.
    pub elites: Option<usize>,
    /// The last share of the training set, which judges the heads for `patience` and `elites`.
    pub validation: f64,
}

impl Dynamics {
    /// Seven bootstrapped heads, learning online after a burn-in of 200.
    pub fn new(states: usize, actions: usize) -> Self {
        Self {
            states,
            actions,
            reward: false,
            angles: Vec::new(),
            history: Vec::new(),
            expansion: Expansion::None,
            heads: 7,
            seed: 0,
            bootstrap: true,
            burn_in: 200,
            holdout: false,
            patience: None,
            elites: None,
            validation: 0.1,
        }
    }

    /// What each head learns, to build a [`Grid`](crate::Grid) with.
    pub fn task(&self) -> Result<Task> {
        self.check()?;
        Ok(Task {
            targets: self.states + usize::from(self.reward),
            scale: Scale::None,
            burn_in: self.burn_in - self.validation_rows(),
            holdout: self.holdout,
            expansion: self.expansion.clone(),
            ..Task::regression(self.encoding().inputs.len())
        })
    }

    pub(crate) fn validation_rows(&self) -> u64 {
        let needed = self.patience.is_some() || self.elites.is_some();
        if needed {
            ((self.burn_in as f64 * self.validation) as u64).clamp(1, self.burn_in - 1)
        } else {
            0
        }
    }

    fn check(&self) -> Result<()> {
        let (states, columns) = (self.states, self.states.saturating_add(self.actions));
        let lags = self.history.iter().fold(0usize, |sum, own| sum.saturating_add(own.last));
        if states == 0 || columns.saturating_add(lags) > limits::FEATURES {
            fail!(
                Invalid,
                "an ensemble needs a state, and takes up to {} inputs",
                limits::FEATURES
            );
        }
        if !(1..=limits::HEADS).contains(&self.heads) {
            fail!(Invalid, "an ensemble has from 1 to {} heads, not {}", limits::HEADS, self.heads);
        }
        if self.angles.iter().any(|&angle| angle >= states) {
            fail!(Invalid, "an angle must be one of the state's {states} dimensions");
        }
        if self
            .history
            .iter()
            .any(|own| own.column >= columns || !(1..=own.last).contains(&own.first))
        {
            fail!(
                Invalid,
                "lags rise from 1, and are of the state's or the action's {columns} columns"
            );
        }
        if self.burn_in < 2 {
            fail!(Invalid, "an ensemble needs at least 2 transitions to set its normalisers");
        }
        if (self.patience.is_some() || self.elites.is_some()) && !self.holdout {
            fail!(Invalid, "early stopping and elites are for offline training; add --holdout");
        }
        if self.elites.is_some_and(|elites| !(1..=self.heads).contains(&elites)) {
            fail!(Invalid, "the elites are from 1 to all {} of the heads", self.heads);
        }
        if self.patience == Some(0) || !(self.validation > 0.0 && self.validation < 1.0) {
            fail!(Invalid, "the patience is at least 1, and the validation share between 0 and 1");
        }
        Ok(())
    }

    /// Its coding, before any transition has set the standards.
    pub(crate) fn encoding(&self) -> StateEncoding {
        let held = self.states + self.history.iter().map(|own| own.last).sum::<usize>();
        let angles: Vec<bool> =
            (0..self.states).map(|state| self.angles.contains(&state)).collect();
        let slot =
            |column: usize| if column < self.states { column } else { column - self.states + held };
        let (mut carried, mut used): (Vec<usize>, Vec<_>) = (
            Vec::new(),
            (0..self.states + self.actions).map(|column| (slot(column), column)).collect(),
        );
        for &History { column, first, last } in &self.history {
            let start = self.states + carried.len();
            carried.extend([slot(column)].into_iter().chain(start..start + last - 1));
            used.extend((start + first - 1..start + last).map(|slot| (slot, column)));
        }
        let inputs = used.into_iter().flat_map(|(slot, column)| {
            let angle = angles.get(column) == Some(&true);
            let forms: &[Form] = if angle { &[Form::Sine, Form::Cosine] } else { &[Form::Plain] };
            forms.iter().map(move |&form| (slot, form))
        });
        let inputs: Vec<_> = inputs.collect();
        StateEncoding {
            input_standards: vec![Standard::default(); inputs.len()],
            output_standards: vec![Standard::default(); self.states + usize::from(self.reward)],
            actions: self.actions,
            angles,
            carried,
            inputs,
        }
    }
}

/// Transitions, each array row after row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Transitions<'a> {
    /// Each state, followed by its history if the dynamics have one.
    pub states: &'a [f64],
    /// The action taken in it.
    pub actions: &'a [f64],
    /// The state that followed.
    pub next_states: &'a [f64],
    /// Empty unless the dynamics have a reward.
    pub rewards: &'a [f64],
}

impl<'a> Transitions<'a> {
    pub(crate) fn len(&self, encoding: &StateEncoding) -> usize {
        self.next_states.len() / encoding.states()
    }

    pub(crate) fn slice(&self, encoding: &StateEncoding, rows: Range<usize>) -> Self {
        let part = |all: &'a [f64], width: usize| &all[rows.start * width..rows.end * width];
        Self {
            states: part(self.states, encoding.held()),
            actions: part(self.actions, encoding.actions),
            next_states: part(self.next_states, encoding.states()),
            rewards: part(self.rewards, encoding.outputs() - encoding.states()),
        }
    }

    /// Each transition's next state and reward.
    pub(crate) fn outcome(
        &self,
        encoding: &StateEncoding,
        row: usize,
    ) -> impl Iterator<Item = f64> + use<'a> {
        let own = self.slice(encoding, row..row + 1);
        own.next_states.iter().chain(own.rewards).copied()
    }

    pub(crate) fn check(&self, encoding: &StateEncoding) -> Result<()> {
        let rows = self.len(encoding);
        check_rows("next states", self.next_states, rows, encoding.states())?;
        check_rows("states", self.states, rows, encoding.held())?;
        check_rows("actions", self.actions, rows, encoding.actions)?;
        check_rows("rewards", self.rewards, rows, encoding.outputs() - encoding.states())
    }
}

pub(crate) fn check_rows(name: &str, values: &[f64], rows: usize, width: usize) -> Result<()> {
    if Some(values.len()) != rows.checked_mul(width) {
        fail!(Invalid, "the {name} are {} numbers, not {rows} rows of {width}", values.len());
    }
    if let Some(index) = values.iter().position(|value| !value.is_finite()) {
        fail!(
            Data,
            "row {} of the {name}: {} is not a finite number",
            index / width,
            values[index]
        );
    }
    Ok(())
}

/// Transitions that own their values.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Log {
    pub states: Vec<f64>,
    pub actions: Vec<f64>,
    pub next_states: Vec<f64>,
    pub rewards: Vec<f64>,
}

impl Log {
    pub fn append(&mut self, more: Transitions) {
        self.states.extend(more.states);
        self.actions.extend(more.actions);
        self.next_states.extend(more.next_states);
        self.rewards.extend(more.rewards);
    }

    pub fn view(&self) -> Transitions<'_> {
        let Self { states, actions, next_states, rewards } = self;
        Transitions { states, actions, next_states, rewards }
    }
}
