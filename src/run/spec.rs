//! Everything that defines a run.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::columns::selection::Selection;
use crate::engine::Backend;
use crate::ensemble::Dynamics;
use crate::error::{Result, fail};
use crate::features::scale::Scale;
use crate::grid::{Grid, Search, SettingsTable, Shard};
use crate::limits;
use crate::math::loss::Loss;
use crate::results::summary;
use crate::source::Input;
use crate::source::Records;
use crate::source::TextOptions;
use crate::task::Task;

/// A sweep or an ensemble over an input. The fields are the command's flags.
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
    /// By default from the target: classes if it is text or has two values.
    pub loss: Option<Loss>,
    /// How rows are scaled.
    pub scale: Scale,
    /// Whether a constant 1 is the last feature.
    pub intercept: bool,
    /// Families of learners; every suitable one if empty.
    pub learners: Vec<String>,
    /// `NAME=VALUES` for each axis; the default grids if empty.
    pub axes: Vec<String>,
    /// Draw this many learners of each family from the axes, in place of their product.
    pub random: Option<usize>,
    /// Seeds those draws, Fourier features, and an ensemble's heads.
    pub seed: u32,
    /// A delimited file with a learner in each row, in place of axes.
    pub settings: Option<String>,
    /// The part of the grid to run.
    pub shard: Shard,
    /// Learners whose weights are recorded over time.
    pub trace: Vec<usize>,
    /// Where the learners run.
    pub backend: Backend,
}

/// An [`Expansion`](crate::Expansion), with its features by name.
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
    /// Heads for each setting.
    pub heads: usize,
    /// Whether they see bootstrap samples.
    pub bootstrap: bool,
    /// Epochs without progress after which training stops.
    pub patience: Option<u32>,
    /// How many of the best heads predict.
    pub elites: Option<usize>,
    /// The share of the training set that judges those two.
    pub validation: f64,
    /// Steps in the rollouts that are scored.
    pub horizon: usize,
    /// How many rollouts are scored.
    pub rollouts: usize,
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
            heads,
            bootstrap,
            patience,
            elites,
            validation,
            horizon: 20,
            rollouts: 64,
        }
    }
}

impl Spec {
    /// The default sweep of `input`, predicting the column `target`.
    pub fn new(input: Input, target: &str) -> Self {
        let columns = Selection { targets: vec![target.to_string()], ..Selection::default() };
        Self { columns, ensemble: None, ..Self::ensemble(input) }
    }

    /// The default ensembles for `input`.
    pub fn ensemble(input: Input) -> Self {
        Self {
            input,
            text: TextOptions::default(),
            columns: Selection::default(),
            terms: Terms::default(),
            ensemble: Some(Modelling::default()),
            rows: None,
            burn_in: None,
            holdout: None,
            loss: None,
            scale: Scale::Auto,
            intercept: true,
            learners: Vec::new(),
            axes: Vec::new(),
            random: None,
            seed: 0,
            settings: None,
            shard: Shard::WHOLE,
            trace: Vec::new(),
            backend: Backend::Auto,
        }
    }

    /// Checks what can be checked without the input.
    pub(super) fn search(&self) -> Result<Search> {
        match (self.holdout, self.burn_in) {
            (Some(_), Some(_)) => fail!(
                Invalid,
                "--holdout leaves every earlier row unscored, so it cannot go with --burn-in"
            ),
            (Some(share), _) if !(share > 0.0 && share < 1.0) => {
                fail!(Invalid, "--holdout takes a share between 0 and 1, not {share}")
            }
            _ => {}
        }
        if self.trace.len() > limits::TRACES {
            fail!(
                Invalid,
                "--trace takes up to {} learners, not {}",
                limits::TRACES,
                self.trace.len()
            );
        }
        let axes = self.axes.iter().map(|axis| axis.parse()).collect::<Result<Vec<_>>>()?;
        Ok(match (&self.settings, self.random) {
            (Some(path), None) if axes.is_empty() => {
                Search::Table(read_settings(&PathBuf::from(path))?)
            }
            (Some(_), _) => fail!(
                Invalid,
                "--settings lists every learner, so it cannot go with -p or --random"
            ),
            (None, Some(count)) => Search::Random { axes, count, seed: self.seed.into() },
            (None, None) if axes.is_empty() => Search::Defaults,
            (None, None) => Search::Product(axes),
        })
    }

    pub(super) fn grid(&self, task: &Task, learners: &[String], search: &Search) -> Result<Grid> {
        Grid::new(task, learners, search)?.shard(self.shard)
    }
}

/// How many of `rows` come before the last `share` of them, of which there is at least one.
pub(super) fn before_holdout(rows: u64, share: f64) -> u64 {
    rows - ((rows as f64 * share).round() as u64).clamp(1, rows)
}

/// Columns of results are passed over, so that rows of a `summary.csv` can be run again.
fn read_settings(path: &Path) -> Result<SettingsTable> {
    let mut records = Records::of_file(path)?;
    let mut rows = Vec::<Vec<String>>::new();
    while rows.len() <= limits::LEARNERS + 1 && records.advance()? {
        // No setting has a comma in it, so one in a cell can only be a decimal mark.
        rows.push(
            records.cells().map(|cell| String::from_utf8_lossy(cell).replace(',', ".")).collect(),
        );
        let (width, last) = (rows[0].len(), &rows[rows.len() - 1]);
        if last.iter().skip(width).any(|cell| !cell.is_empty()) {
            return Err(records.fault(format!("the row has more than the header's {width} cells")));
        }
    }
    let Some((header, rows)) = rows.split_first() else {
        fail!(Data, "{} has no rows", path.display())
    };
    let kept: Vec<usize> = (0..header.len())
        .filter(|&c| !header[c].is_empty() && !summary::is_result(&header[c]))
        .collect();
    let pick =
        |row: &Vec<String>| kept.iter().map(|&c| row.get(c).cloned().unwrap_or_default()).collect();
    Ok(SettingsTable { names: pick(header), rows: rows.iter().map(pick).collect() })
}
