//! Everything that defines a run.

mod ensemble_defaults;
mod feature_terms;
mod option_table;
mod option_values;
mod printed_command;
mod task_and_grid;

use std::ops::Range;

pub use option_table::{Scope, SpecOption};
pub use option_values::Argument;
#[cfg(feature = "cli")]
pub(crate) use option_values::parse_rows;
pub(crate) use printed_command::Rerun;
use serde::{Deserialize, Serialize};

use crate::columns::selection::Selection;
use crate::dynamics::Dynamics;
use crate::engine::Backend;
use crate::error::{Result, fail};
use crate::features::scaling::Scale;
use crate::grid::Shard;
use crate::limits;
use crate::math::loss::Loss;
use crate::settings::Axis;
use crate::source::{Input, TextOptions};

/// A sweep or an ensemble over an input. The command's flags and Python's keywords set its fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// Where the rows come from.
    pub input: Input,
    /// How to read it, if it is text.
    pub text: TextOptions,
    /// Which columns to use. An ensemble takes only the lags from here.
    pub columns: Selection,
    /// Non-linear terms to add to the features.
    pub terms: Terms,
    /// What makes it an ensemble of dynamics models, and not a sweep.
    pub ensemble: Option<Modelling>,
    /// Which data rows to use, counted from 0; all by default.
    pub rows: Option<Range<u64>>,
    /// Rows learned from but not scored.
    pub burn_in: Option<u64>,
    /// The last share of the rows, which is all that is scored and is never learned.
    pub holdout: Option<f64>,
    /// Rows by which every target is late: to the learners, the target's lags and the baselines.
    #[serde(default)]
    pub delay: usize,
    /// The steps ahead at which each row of a sweep is predicted.
    #[serde(default)]
    pub horizon: Option<usize>,
    /// The steps in each season; by default those of the calendar.
    #[serde(default)]
    pub seasons: Vec<usize>,
    /// By default from the target: classes if it is text or has two values.
    pub loss: Option<Loss>,
    /// The score that chooses the winner; by default the loss's own.
    #[serde(default)]
    pub rank_by: Option<String>,
    /// How rows are scaled.
    pub scale: Scale,
    /// Whether a constant 1 is the last feature.
    pub intercept: bool,
    /// Families of learners; every suitable one if empty.
    pub learners: Vec<String>,
    /// `NAME=VALUES` for each axis; the default grids if empty.
    pub axes: Vec<String>,
    /// Further axes, which need no parsing.
    #[serde(default)]
    pub built_axes: Vec<Axis>,
    /// Draw this many learners of each family from the axes, in place of their product.
    pub random: Option<usize>,
    /// Seeds everything random: first weights, the order of rows, bootstraps, Fourier features and
    /// the draws of settings.
    pub seed: u32,
    /// A delimited file with a learner in each row, in place of axes.
    pub settings: Option<String>,
    /// The part of the grid to run.
    pub shard: Shard,
    /// Whether a sweep scores a mixture of its leaders; by default, if it has the default grid.
    #[serde(default)]
    pub mixture: Option<bool>,
    /// Learners whose weights are recorded over time.
    pub trace: Vec<usize>,
    /// Where the learners run.
    pub backend: Backend,
}

/// An [`Expansion`](crate::data::Expansion), with its features by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// Products of features up to this degree.
    pub degree: Option<usize>,
    /// Only of these: columns, or `COLUMN=A-B` for some of a column's lags.
    pub of: Vec<String>,
    /// This many random Fourier features.
    pub fourier: Option<usize>,
    /// Their length scale.
    pub length_scale: Option<f64>,
}

/// [`Dynamics`], with columns by name. D4RL's keys are found unasked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Modelling {
    /// The state.
    pub state: Vec<String>,
    /// The action.
    pub action: Vec<String>,
    /// The next state, if it is not the next row's.
    pub next_state: Vec<String>,
    /// A reward to predict.
    pub reward: Option<String>,
    /// A column that changes at each reset.
    pub episode: Option<String>,
    /// Columns that are not 0 in an episode's last row.
    pub ends: Vec<String>,
    /// Columns of the state that are in radians.
    pub angles: Vec<String>,
    /// Columns of the action that number a choice, from 0.
    #[serde(default)]
    pub discrete: Vec<String>,
    /// How many environments take turns, a row each; found from the rows by default.
    #[serde(default)]
    pub environments: Option<usize>,
    /// Whether steps that look like unmarked resets are learned.
    #[serde(default)]
    pub keep_jumps: bool,
    /// Heads for each setting.
    pub heads: usize,
    /// Whether they see bootstrap samples.
    pub bootstrap: bool,
    /// Epochs without progress after which training stops.
    pub patience: Option<u32>,
    /// How many of the best heads predict.
    pub elites: Option<usize>,
    /// The share of the training set that judges early stopping and elites.
    pub validation: f64,
    /// Steps in the rollouts that are scored.
    pub horizon: usize,
    /// How many rollouts are scored.
    pub rollouts: usize,
    /// Inputs whose transitions are scored at intervals during training, and never learned.
    #[serde(default)]
    pub tests: Vec<String>,
}

impl Default for Modelling {
    fn default() -> Self {
        let Dynamics { heads, bootstrap, patience, elites, validation, .. } = Dynamics::new(0, 0);
        Self {
            state: Vec::new(),
            action: Vec::new(),
            next_state: Vec::new(),
            reward: None,
            episode: None,
            ends: Vec::new(),
            angles: Vec::new(),
            discrete: Vec::new(),
            environments: None,
            keep_jumps: false,
            heads,
            bootstrap,
            patience,
            elites,
            validation,
            horizon: 20,
            rollouts: 64,
            tests: Vec::new(),
        }
    }
}

impl Default for Spec {
    /// A sweep that still needs its input and its target.
    fn default() -> Self {
        Self {
            input: Input::Frame(Default::default()),
            text: TextOptions::default(),
            columns: Selection::default(),
            terms: Terms::default(),
            ensemble: None,
            rows: None,
            burn_in: None,
            holdout: None,
            delay: 0,
            horizon: None,
            seasons: Vec::new(),
            loss: None,
            rank_by: None,
            scale: Scale::Auto,
            intercept: true,
            learners: Vec::new(),
            axes: Vec::new(),
            built_axes: Vec::new(),
            random: None,
            seed: 0,
            settings: None,
            shard: Shard::WHOLE,
            mixture: None,
            trace: Vec::new(),
            backend: Backend::Auto,
        }
    }
}

impl Spec {
    /// The default sweep of `input`, predicting the column `target`.
    pub fn new(input: Input, target: &str) -> Self {
        let columns = Selection { targets: vec![target.to_string()], ..Selection::default() };
        Self { input, columns, ..Self::default() }
    }

    /// The default ensembles for `input`.
    pub fn ensemble(input: Input) -> Self {
        Self { input, ensemble: Some(Modelling::default()), ..Self::default() }
    }

    /// Checks what can be checked without the input.
    pub(crate) fn check(&self) -> Result<()> {
        if self.holdout.is_some() && self.burn_in.is_some() {
            fail!(
                Invalid,
                "`holdout` leaves every earlier row unscored, so it cannot go with `burn_in`"
            );
        }
        if let Some(share) = self.holdout.filter(|&share| !(share > 0.0 && share < 1.0)) {
            fail!(Invalid, "`holdout` takes a share between 0 and 1, not {share}");
        }
        if let Some(steps) = self.horizon.filter(|steps| !(1..=limits::LAG).contains(steps)) {
            fail!(Invalid, "`horizon` takes from 1 to {} steps, not {steps}", limits::LAG);
        } else if let Some(steps) =
            self.seasons.iter().find(|steps| !(2..=limits::LAG).contains(steps))
        {
            fail!(Invalid, "`season` takes from 2 to {} steps, not {steps}", limits::LAG);
        } else if self.horizon.is_none() && !self.columns.known.is_empty() {
            fail!(
                Invalid,
                "`known` needs `horizon`; without one, every column is known in its own row"
            );
        } else if self.columns.series.is_some()
            && (self.holdout.is_some() || !self.trace.is_empty())
        {
            let other = if self.holdout.is_some() { "holdout" } else { "trace" };
            fail!(Invalid, "`series` cannot go with `{other}`");
        }
        if self.trace.len() > limits::TRACES {
            fail!(
                Invalid,
                "`trace` takes up to {} learners, not {}",
                limits::TRACES,
                self.trace.len()
            );
        }
        if let Some(modelling) = &self.ensemble
            && self.rank_by.as_deref() == Some("rollout_mse")
            && modelling.rollouts.min(modelling.horizon) == 0
        {
            fail!(Invalid, "`rank_by=rollout_mse` needs `rollouts` and `horizon` of at least 1");
        }
        self.all_axes().map(drop)
    }
}
