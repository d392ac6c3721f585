//! What an ensemble models, and the transitions that it learns from.

use serde::{Deserialize, Serialize};

use crate::error::{Result, fail};
use crate::features::expansion::Expansion;
use crate::features::pipeline::PipelineSpec;
use crate::features::row_chunk::RowChunk;
use crate::features::scaling::{Scale, Standardizer};
use crate::features::state_encoding::{Form, StateEncoding};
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
    /// For each dimension of the action, how many choices it numbers from 0, or 0 if it is an amount.
    /// Choices go in one-hot. Empty if all are amounts.
    #[serde(default)]
    pub choices: Vec<usize>,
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
    /// Seeds the heads' first weights, their bootstrap, and the order of their rows.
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
            choices: Vec::new(),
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

    /// The pipeline that prepares its transitions for the heads, whose own is `heads`.
    pub(crate) fn pipeline(&self, heads: PipelineSpec) -> PipelineSpec {
        let encoding = self.encoding();
        PipelineSpec {
            features: encoding.held() + self.actions,
            transition: Some(encoding),
            fitted_rows: (self.burn_in - self.validation_rows()) as usize,
            ..heads
        }
    }

    /// Whether the heads are judged on a validation set.
    pub(crate) fn validates(&self) -> bool {
        self.patience.is_some() || self.elites.is_some()
    }

    fn validation_rows(&self) -> u64 {
        let share = (self.burn_in as f64 * self.validation) as u64;
        if self.validates() { share.clamp(1, self.burn_in - 1) } else { 0 }
    }

    fn check(&self) -> Result<()> {
        let Self { states, heads, validation, .. } = *self;
        let columns = states.saturating_add(self.actions);
        let inputs = self.history.iter().fold(columns, |sum, lags| sum.saturating_add(lags.last));
        if states == 0 {
            fail!(Invalid, "an ensemble needs a state of at least one dimension");
        }
        if inputs > limits::FEATURES {
            fail!(
                Invalid,
                "{inputs} values of the state, its history and the action are past the limit of {}",
                limits::FEATURES
            );
        }
        if ![0, self.actions].contains(&self.choices.len()) {
            fail!(
                Invalid,
                "`choices` has {} counts, but the action has {} dimensions",
                self.choices.len(),
                self.actions
            );
        } else if let Some(count) = self.choices.iter().find(|&&count| count > limits::LEVELS) {
            fail!(Invalid, "an action has up to {} `choices`, not {count}", limits::LEVELS);
        }
        if !(1..=limits::HEADS).contains(&heads) {
            fail!(Invalid, "`heads` is from 1 to {}, not {heads}", limits::HEADS);
        }
        if let Some(angle) = self.angles.iter().find(|&&angle| angle >= states) {
            fail!(Invalid, "`angles` has number {angle}, but the state has {states} dimensions");
        }
        for &History { column, first, last } in &self.history {
            if column >= columns {
                fail!(Invalid, "column {column} has lags, but the state and action have {columns}");
            } else if !(1..=last).contains(&first) {
                fail!(Invalid, "lags from {first} to {last} must start at 1 or later, and rise");
            }
        }
        if self.burn_in < 2 {
            fail!(
                Invalid,
                "the normalisers need a `burn_in` of at least 2 transitions, not {}",
                self.burn_in
            );
        }
        if self.validates() && !self.holdout {
            fail!(
                Invalid,
                "`early_stop` and `elites` are for offline training; add `holdout`, or give them to an ensemble's fit"
            );
        }
        if let Some(elites) = self.elites.filter(|elites| !(1..=heads).contains(elites)) {
            fail!(Invalid, "`elites` is from 1 to the number of heads, {heads}, not {elites}");
        }
        if self.patience == Some(0) {
            fail!(Invalid, "`early_stop` waits for at least 1 epoch, not 0");
        }
        if !(validation > 0.0 && validation < 1.0) {
            fail!(Invalid, "`validation` is a share between 0 and 1, not {validation}");
        }
        Ok(())
    }

    /// Its transition stage, before any transition has set the normalisers.
    pub(crate) fn encoding(&self) -> StateEncoding {
        let held = self.states + self.history.iter().map(|lags| lags.last).sum::<usize>();
        let slot_of =
            |column| if column < self.states { column } else { column - self.states + held };
        let mut inputs = Vec::new();
        let mut add_input = |slot: usize, column: usize| match column
            .checked_sub(self.states)
            .and_then(|action| self.choices.get(action))
        {
            Some(&count @ 1..) => {
                inputs.extend((0..count).map(|choice| (slot, Form::Choice(choice))))
            }
            _ if self.angles.contains(&column) => {
                inputs.extend([(slot, Form::Sine), (slot, Form::Cosine)])
            }
            _ => inputs.push((slot, Form::Plain)),
        };
        (0..self.states + self.actions).for_each(|column| add_input(slot_of(column), column));
        let mut carried = Vec::new();
        for &History { column, first, last } in &self.history {
            let start = self.states + carried.len();
            carried.extend([slot_of(column)].into_iter().chain(start..start + last - 1));
            (start + first - 1..start + last).for_each(|slot| add_input(slot, column));
        }
        let outputs = self.states + usize::from(self.reward);
        StateEncoding {
            angles: (0..self.states).map(|state| self.angles.contains(&state)).collect(),
            carried,
            actions: self.actions,
            choices: self.choices.clone(),
            input_scale: Standardizer::identity(inputs.len()),
            output_scale: Standardizer::identity(outputs),
            noise_factors: vec![1.0; outputs],
            spread_changes: Vec::new(),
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

impl Transitions<'_> {
    /// The same transitions as rows of slots and outcomes, if they have the shape of `encoding`.
    pub(crate) fn checked(&self, encoding: &StateEncoding) -> Result<RowChunk<'static>> {
        let states = encoding.states();
        let rewards = encoding.outputs() - states;
        let count = self.next_states.len() / states;
        check_rows("next states", self.next_states, count, states)?;
        check_rows("states", self.states, count, encoding.held())?;
        check_rows("actions", self.actions, count, encoding.actions)?;
        encoding.check_choices(self.actions.chunks(encoding.actions.max(1)))?;
        check_rows("rewards", self.rewards, count, rewards)?;
        let mut rows = RowChunk::empty(encoding.held() + encoding.actions, encoding.outputs());
        for row in 0..count {
            rows.x.to_mut().extend(&self.states[row * encoding.held()..][..encoding.held()]);
            rows.x.to_mut().extend(&self.actions[row * encoding.actions..][..encoding.actions]);
            rows.y.to_mut().extend(&self.next_states[row * states..][..states]);
            rows.y.to_mut().extend(&self.rewards[row * rewards..][..rewards]);
        }
        Ok(rows)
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
