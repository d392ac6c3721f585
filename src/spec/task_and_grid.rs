//! From a specification to the task, the dynamics and the grid that its learners are built from.

use std::path::Path;

use super::Spec;
use crate::dynamics::Dynamics;
use crate::error::{Result, fail};
use crate::grid::{Grid, Search, SettingsTable};
use crate::limits;
use crate::scoring::results::is_result_column;
use crate::settings::Axis;
use crate::source::Records;
use crate::table_shape::TableShape;
use crate::task::Task;

impl Spec {
    /// `shape` with the loss, scale, intercept and burn-in that it asks for, and with its terms
    /// unless they are of named columns.
    pub fn task(&self, shape: Task) -> Result<Task> {
        Ok(Task {
            loss: self.loss.unwrap_or(shape.loss),
            intercept: self.intercept,
            scale: self.scale,
            burn_in: self.burn_in.unwrap_or(shape.burn_in),
            holdout: self.holdout.is_some(),
            delay: self.target_delay(),
            table: TableShape { length_scale: self.terms.length_scale, ..shape.table.clone() },
            expansion: if self.terms.of.is_empty() {
                self.expansion(&[], &[])?
            } else {
                shape.expansion.clone()
            },
            ..shape
        })
    }

    /// The steps that pass after a row's own before its target can be used.
    pub(crate) fn target_delay(&self) -> usize {
        self.delay.saturating_add(self.horizon.unwrap_or(1).saturating_sub(1))
    }

    /// `shape` with the heads and the training that it asks for, and with its terms unless they are
    /// of named columns.
    pub fn dynamics(&self, shape: Dynamics) -> Result<Dynamics> {
        let modelling = self.ensemble.clone().unwrap_or_default();
        Ok(Dynamics {
            heads: modelling.heads,
            seed: self.seed,
            bootstrap: modelling.bootstrap,
            burn_in: self.burn_in.unwrap_or(shape.burn_in),
            patience: modelling.patience,
            elites: modelling.elites,
            validation: modelling.validation,
            expansion: if self.terms.of.is_empty() {
                self.expansion(&[], &[])?
            } else {
                shape.expansion.clone()
            },
            ..shape
        })
    }

    /// The learners that it asks for. Unless it gives the burn-in, a sweep's is that of `task` plus
    /// the longest delay.
    pub fn grid(&self, task: &Task) -> Result<Grid> {
        let mut grid = Grid::new(task, &self.learners, &self.search()?)?.with_seed(self.seed);
        if let Some(score) = &self.rank_by {
            grid = grid.with_rank_by(score);
        }
        if self.ensemble.is_none() && self.burn_in.is_none() && self.holdout.is_none() {
            grid = grid.with_delay_in_burn_in();
        }
        grid.shard(self.shard)
    }

    /// Whether it leaves the settings to each family's default grid.
    pub(crate) fn has_default_grid(&self) -> bool {
        self.axes.is_empty()
            && self.built_axes.is_empty()
            && self.settings.is_none()
            && self.random.is_none()
    }

    /// Whether a sweep of `grid` scores the mixture of its leaders.
    pub(crate) fn scores_mixture(&self, grid: &Grid) -> Result<bool> {
        let obstacles = [
            (
                self.shard.count > 1,
                "takes the leaders of the whole grid, so it cannot go with `shard`",
            ),
            (
                self.holdout.is_some(),
                "learns from every scored row, so it cannot go with `holdout`",
            ),
            (
                self.columns.series.is_some(),
                "cannot go with `series`, which only `predictions` mixes",
            ),
            (grid.has_several_quantiles(), "takes one value of quantile"),
        ];
        match (self.mixture, obstacles.iter().find(|obstacle| obstacle.0)) {
            (Some(true), Some((_, reason))) => fail!(Invalid, "`mixture` {reason}"),
            (asked, obstacle) => Ok(obstacle.is_none()
                && asked.unwrap_or(self.has_default_grid() && self.ensemble.is_none())),
        }
    }

    /// `axes`, parsed, and then `built_axes`.
    pub(crate) fn all_axes(&self) -> Result<Vec<Axis>> {
        self.axes
            .iter()
            .map(|axis| axis.parse())
            .chain(self.built_axes.iter().cloned().map(Ok))
            .collect()
    }

    /// Each column whose lags are a setting, with its sets of them as they are spelt.
    pub(crate) fn lag_axes(&self) -> Result<Vec<(String, Vec<String>)>> {
        let search = self.search()?;
        let axes =
            search.given(|name| name.starts_with("lags:")).into_iter().map(|(name, words)| {
                match words {
                    Some(words) if !words.is_empty() => Ok((name["lags:".len()..].into(), words)),
                    _ => fail!(
                        Invalid,
                        "{name} takes a list of sets of lags, as in {name}=1,1-2,1-3+24"
                    ),
                }
            });
        axes.collect()
    }

    pub(crate) fn search(&self) -> Result<Search> {
        let axes = self.all_axes()?;
        Ok(match (&self.settings, self.random) {
            (Some(path), None) if axes.is_empty() => Search::Table(read_settings(Path::new(path))?),
            (Some(_), _) => fail!(
                Invalid,
                "`settings` lists every learner, so it cannot go with `param` or `random`"
            ),
            (None, Some(count)) => Search::Random { axes, count, seed: self.seed.into() },
            (None, None) if axes.is_empty() => Search::Defaults,
            (None, None) => Search::Product(axes),
        })
    }
}

/// Columns of results are passed over, so that rows of a `summary.csv` can be run again.
fn read_settings(path: &Path) -> Result<SettingsTable> {
    let mut records = Records::of_file(path)?;
    let mut rows: Vec<Vec<String>> = Vec::new();
    while rows.len() <= limits::LEARNERS + 1 && records.advance()? {
        // No setting has a comma in it, so one in a cell can only be a decimal mark.
        rows.push(
            records.cells().map(|cell| String::from_utf8_lossy(cell).replace(',', ".")).collect(),
        );
        let width = rows[0].len();
        if records.cells().skip(width).any(|cell| !cell.is_empty()) {
            return Err(records.fault(format!("the row has more than the header's {width} cells")));
        }
    }
    let Some((header, rows)) = rows.split_first() else {
        fail!(Data, "{} has no rows", path.display())
    };
    let is_setting =
        |&column: &usize| !header[column].is_empty() && !is_result_column(&header[column]);
    let kept: Vec<usize> = (0..header.len()).filter(is_setting).collect();
    let pick = |row: &Vec<String>| {
        kept.iter().map(|&column| row.get(column).cloned().unwrap_or_default()).collect()
    };
    Ok(SettingsTable { names: pick(header), rows: rows.iter().map(pick).collect() })
}
