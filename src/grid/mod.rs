//! Which learners a sweep runs.

mod brief_grids;
mod checkpoint;
mod family_grid;
mod for_epochs;
mod search;
mod seed_sets;
mod settings_table;
mod shard;
mod structures;

use std::cmp::Ordering;
use std::ops::RangeInclusive;
use std::sync::Arc;

pub(crate) use family_grid::FamilyGrid;
pub use search::Search;
use search::{blocks, check_loss, named_families, parse_axes};
pub(crate) use seed_sets::SeedSets;
pub use settings_table::SettingsTable;
pub use shard::Shard;
use structures::Structures;
pub use structures::TERM_SETTINGS;

use crate::error::{Result, fail};
use crate::features::pipeline::PipelineSpec;
use crate::features::scaling::Scale;
use crate::learners::{FAMILIES, Family};
use crate::settings::{SettingValues, Settings};
use crate::table_shape::{FREE_RUN, Lateness, SHARING, Sharing};
use crate::tape::order_settings;
use crate::task::Task;

/// The learners of a sweep, numbered from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    task: Task,
    blocks: Vec<FamilyGrid>,
    /// The number of each block's first learner, and then the total.
    starts: Vec<usize>,
    shard: Shard,
    seed: u32,
    rank_by: Option<String>,
    /// Of the whole grid, even if this was picked from it.
    delays: RangeInclusive<usize>,
    structures: Arc<Structures>,
}

impl Grid {
    /// A product of `NAME=VALUES` axes, as after `-p`, or the default grids if there are none.
    /// With no `families`, every one that suits the task.
    pub fn parse(task: &Task, families: &[&str], axes: &[&str]) -> Result<Self> {
        let search =
            if axes.is_empty() { Search::Defaults } else { Search::Product(parse_axes(axes)?) };
        Self::new(task, families, &search)
    }

    /// The learners that `search` picks for each of `families`, in that order.
    pub fn new(task: &Task, families: &[impl AsRef<str>], search: &Search) -> Result<Self> {
        task.check()?;
        let named = named_families(families)?;
        named.iter().try_for_each(|family| check_loss(family, task))?;
        let suiting = |terms: usize| -> Vec<&'static Family> {
            let suits = |family: &&Family| {
                // A network for each value of a wide axis would outweigh all the rest.
                let is_light = !family.is_network() || *search == Search::Defaults;
                family.losses.contains(&task.loss) && terms <= family.quick_features && is_light
            };
            if named.is_empty() { FAMILIES.iter().filter(suits).collect() } else { named.clone() }
        };
        let of = |chosen: &[&'static Family]| {
            Self::of_blocks(task.clone(), blocks(task, chosen, &named, search)?)
        };
        // The grid's own settings may add terms, and so rule out further families.
        let chosen = suiting(if task.table.feature_axes.is_empty() { task.terms() } else { 0 });
        let mut grid = of(&chosen)?;
        if suiting(grid.widest()) != chosen {
            grid = of(&suiting(grid.widest()))?;
        }
        for FamilyGrid { family: Family { name, max_features: most, .. }, .. } in &grid.blocks {
            if grid.widest() > *most {
                fail!(
                    Invalid,
                    "{name} takes up to {most} features, but there are {}",
                    grid.widest()
                );
            }
        }
        Ok(grid)
    }

    fn of_blocks(task: Task, blocks: Vec<FamilyGrid>) -> Result<Self> {
        let delays =
            values(&blocks, "label_delay").map(|rows| task.delay.saturating_add(rows as usize));
        Ok(Self {
            delays: delays.clone().min().unwrap_or(0)..=delays.max().unwrap_or(0),
            structures: Arc::new(Structures::new(&task, &blocks, 0)?),
            rank_by: None,
            task,
            starts: starts(&blocks),
            blocks,
            shard: Shard::WHOLE,
            seed: 0,
        })
    }

    /// The same learners with another seed, which is added to each one's `seed` setting. It
    /// decides shuffles, replay draws, bootstraps and a network's first weights, and it seeds the
    /// Fourier features of the setting `fourier`.
    pub fn with_seed(self, seed: u32) -> Self {
        let structures = Structures::new(&self.task, &self.blocks, seed);
        Self { seed, structures: Arc::new(structures.expect("a seed breaks no limit")), ..self }
    }

    /// The same learners, to be ranked by the score with this name and not by the loss's own.
    /// A sweep or an ensemble that has no such score refuses them.
    pub fn with_rank_by(self, score: &str) -> Self {
        Self { rank_by: Some(score.into()), ..self }
    }

    /// The place among `scores` of the one that was named to rank the learners, if one was.
    pub(crate) fn named_score(&self, scores: &[&str]) -> Result<Option<usize>> {
        let Some(name) = &self.rank_by else { return Ok(None) };
        match scores.iter().position(|score| score == name) {
            None if name == FREE_RUN => fail!(
                Invalid,
                "`rank_by={name}` needs a sweep of one series, with lags of a numeric target among its features"
            ),
            None => fail!(Invalid, "`rank_by` takes one of {}, not {name:?}", scores.join(", ")),
            place => Ok(place),
        }
    }

    /// Which of the loss's scores ranks a sweep's learners.
    pub(crate) fn ranking_score(&self) -> usize {
        let loss = self.task.loss;
        self.named_score(loss.scores()).ok().flatten().unwrap_or(loss.ranking_score())
    }

    /// The quantile that has the winner, over all shards: the one nearest the median.
    pub(crate) fn ranked_quantile(&self) -> f64 {
        values(&self.blocks, "quantile").min_by(nearer_median).unwrap_or(0.5)
    }

    /// Whether the default grid of its task has a place for this family.
    pub(crate) fn would_have(&self, family: &Family) -> bool {
        !brief_grids::is_repeated(&self.task.table)
            || !brief_grids::products(family, false).is_empty()
    }

    pub(crate) fn has_several_quantiles(&self) -> bool {
        let ranked = self.ranked_quantile();
        values(&self.blocks, "quantile").any(|quantile| quantile != ranked)
    }

    /// The same learners, with a burn-in that also waits for the latest learner's labels.
    pub(crate) fn with_delay_in_burn_in(mut self) -> Self {
        self.task.burn_in = self.task.burn_in.saturating_add(*self.delays.end() as u64);
        self
    }

    /// When and how often a learner with these settings learns each row.
    pub(crate) fn plan(&self, settings: &Settings) -> order_settings::Plan {
        let mut plan = order_settings::Plan::of(settings);
        plan.seed = (plan.seed as u32).wrapping_add(self.seed).into();
        plan.label_delay = plan.label_delay.saturating_add(self.task.delay);
        if plan.label_delay > 0 || self.task.table.lateness == Lateness::SharedSteps {
            plan.lateness = self.task.table.lateness;
        }
        if self.task.holdout {
            plan.freeze_after = plan.freeze_after.min(self.task.burn_in);
        }
        plan
    }

    /// The fewest and the most rows by which a target is late, over the learners of all shards.
    pub(crate) fn delays(&self) -> RangeInclusive<usize> {
        self.delays.clone()
    }

    /// The pipeline that prepares its rows.
    pub(crate) fn pipeline(&self) -> PipelineSpec {
        self.pipeline_with(self.task.burn_in)
    }

    /// The same with another burn-in.
    pub(crate) fn pipeline_with(&self, burn_in: u64) -> PipelineSpec {
        let task = &self.task;
        // Automatic scaling holds back no more than this many rows, or values.
        let most = ((1 << 22)
            / (self.widest().max(task.features) + usize::from(task.intercept)).max(1) as u64)
            .min(4096);
        let fitted_rows = if task.scale == Scale::Auto { burn_in.min(most) } else { 0 };
        PipelineSpec {
            features: task.features,
            targets: task.targets,
            classifies: task.loss.classifies(),
            intercept: task.intercept,
            scale: task.scale,
            structures: self.structures.all[..].into(),
            is_clean: false,
            transition: None,
            fitted_rows: fitted_rows as usize,
            holdout: task.holdout.then_some(burn_in),
            known_rows: burn_in.saturating_sub(*self.delays.end() as u64),
        }
    }

    /// A grid of only these learners.
    pub(crate) fn pick(&self, learners: &[usize]) -> Self {
        let blocks = learners.iter().map(|&learner| {
            let Settings { declared, columns, row } = self.settings(learner);
            let columns = columns.iter().map(|column| match column {
                SettingValues::Each(values) => SettingValues::Each(vec![values[row]]),
                SettingValues::Default => SettingValues::Default,
            });
            FamilyGrid {
                family: self.family(learner),
                declared: declared.to_vec(),
                columns: columns.collect(),
                len: 1,
            }
        });
        let blocks: Vec<FamilyGrid> = blocks.collect();
        Self {
            task: self.task.clone(),
            starts: starts(&blocks),
            blocks,
            shard: Shard::WHOLE,
            seed: self.seed,
            rank_by: None,
            delays: self.delays(),
            structures: self.structures.clone(),
        }
    }

    /// The same, but ranked as this one is.
    pub(crate) fn part(&self, learners: &[usize]) -> Self {
        Self { rank_by: self.rank_by.clone(), ..self.pick(learners) }
    }

    pub(crate) fn with_burn_in(mut self, burn_in: u64) -> Self {
        self.task.burn_in = burn_in;
        self
    }

    pub(crate) fn structures(&self) -> &Structures {
        &self.structures
    }

    /// The most features and terms that one learner has.
    pub(crate) fn widest(&self) -> usize {
        self.structures.widest()
    }

    /// The weights that results have for each output: the features, every learner's terms, and then
    /// the intercept. A learner's are NaN where it lacks the feature or the term.
    pub fn weights(&self) -> usize {
        self.task.features + self.structures.terms() + usize::from(self.task.intercept)
    }

    /// The weights that a learner of one structure has for each output.
    pub(crate) fn weights_of(&self, structure: usize) -> usize {
        self.structures.places[structure].len() + usize::from(self.task.intercept)
    }

    /// Writes something for each of a structure's `own` weights to its place among `all`.
    pub(crate) fn spread_weights(&self, structure: usize, own: &[f64], all: &mut [f64]) {
        let intercept = self.task.intercept.then(|| self.weights() - 1);
        for (own, all) in own.chunks(self.weights_of(structure)).zip(all.chunks_mut(self.weights()))
        {
            let places = self.structures.places[structure].iter().chain(&intercept);
            places.zip(own).for_each(|(&place, &value)| all[place] = value);
        }
    }

    /// About how many rows a learner remembers, if its rate or forgetting factor is constant.
    pub(crate) fn memory(&self, learner: usize) -> Option<f64> {
        let settings = self.settings(learner);
        (self.family(learner).memory)(&settings, self.weights_of(self.structures.number(&settings)))
    }

    /// Which series a learner learns together, if there are series.
    pub(crate) fn sharing(&self, learner: usize) -> Option<Sharing> {
        self.task
            .table
            .has_series
            .then(|| Sharing::ALL[self.settings(learner).of(SHARING) as usize])
    }

    /// What its learners predict.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// How many learners it has; at least one.
    pub fn learners(&self) -> usize {
        (self.whole_learners() - self.shard.index).div_ceil(self.shard.count)
    }

    /// A learner's family.
    ///
    /// # Panics
    /// If there is no such learner.
    pub fn family(&self, learner: usize) -> &'static Family {
        self.blocks[self.block_of(learner)].family
    }

    /// A learner's settings.
    ///
    /// # Panics
    /// If there is no such learner.
    pub fn settings(&self, learner: usize) -> Settings<'_> {
        let block = self.block_of(learner);
        self.blocks[block].settings(self.number(learner) - self.starts[block])
    }

    /// A learner's family and the settings that the grid gave it, to four digits.
    pub fn describe(&self, learner: usize) -> String {
        let given = self
            .settings(learner)
            .given()
            .map(|(name, value)| format!(" {name}={}", value.brief()));
        [self.family(learner).name.to_string()].into_iter().chain(given).collect()
    }

    /// Each block of the whole grid, with the number of its first learner.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = (usize, &FamilyGrid)> {
        self.starts.iter().copied().zip(&self.blocks)
    }

    pub(crate) fn block_of(&self, learner: usize) -> usize {
        self.starts.partition_point(|&start| start <= self.number(learner)) - 1
    }
}

/// The number of each block's first learner, and then the total.
fn starts(blocks: &[FamilyGrid]) -> Vec<usize> {
    let ends = blocks.iter().scan(0, |total, block| {
        *total += block.len;
        Some(*total)
    });
    [0].into_iter().chain(ends).collect()
}

/// The values that learners have for a setting, with repeats.
fn values<'a>(blocks: &'a [FamilyGrid], name: &'a str) -> impl Iterator<Item = f64> + Clone {
    blocks.iter().flat_map(move |block| {
        let rows = if block.gives(name) { block.len } else { 1 };
        let index = block.settings(0).index(name);
        (0..rows).filter_map(move |row| Some(block.settings(row).at(index?)))
    })
}

/// Orders quantiles by their distance from the median, and then by size.
pub(crate) fn nearer_median(a: &f64, b: &f64) -> Ordering {
    (a - 0.5).abs().total_cmp(&(b - 0.5).abs()).then(a.total_cmp(b))
}
