//! Which learners a sweep runs.

mod checkpoint;
mod family_grid;
mod seed_sets;
mod settings_table;
mod shard;

use std::cmp::Ordering;
use std::ops::RangeInclusive;

pub(crate) use family_grid::FamilyGrid;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
pub(crate) use seed_sets::SeedSets;
pub use settings_table::SettingsTable;
pub use shard::Shard;

use crate::error::{Error, Result, fail, unknown};
use crate::features::pipeline::PipelineSpec;
use crate::features::scaling::Scale;
use crate::learners::{FAMILIES, Family, family};
use crate::limits;
use crate::math::loss::Loss;
use crate::settings::{Axis, SettingValues, Settings};
use crate::tape::order_settings;
use crate::task::Task;

/// How settings are chosen.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Search {
    /// Each family's own default grid.
    #[default]
    Defaults,
    /// Every combination, with the last axis varying fastest. Other settings take their defaults.
    Product(Vec<Axis>),
    /// This many learners of each family, each with its own draw from every axis.
    /// Without axes, from each family's default ranges.
    Random {
        /// What to draw from.
        axes: Vec<Axis>,
        /// Learners of each family.
        count: usize,
        /// Seeds the draws.
        seed: u64,
    },
    /// A learner for each row.
    Table(SettingsTable),
}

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
        let loss = task.loss;
        let named = named_families(families)?;
        let chosen = match named.is_empty() {
            true => FAMILIES
                .iter()
                .filter(|family| {
                    family.losses.contains(&loss) && task.terms() <= family.quick_features
                })
                // A network for each value of a wide axis would outweigh all the rest.
                .filter(|family| !family.is_network() || *search == Search::Defaults)
                .collect(),
            false => named.clone(),
        };
        named.iter().try_for_each(|family| check_family(family, task))?;
        let blocks = match search {
            Search::Defaults => {
                let products = chosen
                    .iter()
                    .flat_map(|&family| family.default_grid.iter().map(move |axes| (family, axes)));
                products
                    .map(|(family, axes)| FamilyGrid::new(family, loss).product(&parse_axes(axes)?))
                    .collect::<Result<_>>()?
            }
            Search::Product(axes) => {
                check_size(
                    chosen
                        .iter()
                        .map(|family| FamilyGrid::new(family, loss).product_len(axes))
                        .sum::<Result<_>>()?,
                )?;
                let blocks =
                    chosen.iter().map(|family| FamilyGrid::new(family, loss).product(axes));
                checked(blocks.collect::<Result<_>>()?, axes, loss)?
            }
            Search::Random { axes, count, seed } => {
                check_size(*count as f64 * chosen.len() as f64)?;
                let mut random = Xoshiro256PlusPlus::seed_from_u64(*seed);
                let blocks = chosen.iter().map(|family| {
                    let axes =
                        if axes.is_empty() { &parse_axes(family.default_grid[0])? } else { axes };
                    FamilyGrid::new(family, loss).sample(axes, *count, &mut random)
                });
                checked(blocks.collect::<Result<_>>()?, axes, loss)?
            }
            Search::Table(table) => {
                check_size(table.rows.len() as f64)?;
                let blocks =
                    table.blocks(named.first().copied().filter(|_| named.len() == 1), loss)?;
                blocks.iter().try_for_each(|block| check_family(block.family, task))?;
                blocks
            }
        };
        Ok(Self::of_blocks(task.clone(), blocks))
    }

    fn of_blocks(task: Task, blocks: Vec<FamilyGrid>) -> Self {
        let ends = blocks.iter().scan(0, |total, block| {
            *total += block.len;
            Some(*total)
        });
        let delays =
            values(&blocks, "label_delay").map(|rows| task.delay.saturating_add(rows as usize));
        Self {
            delays: delays.clone().min().unwrap_or(0)..=delays.max().unwrap_or(0),
            rank_by: None,
            task,
            starts: [0].into_iter().chain(ends).collect(),
            blocks,
            shard: Shard::WHOLE,
            seed: 0,
        }
    }

    /// The same learners with another seed, which is added to each one's `seed` setting. It
    /// decides shuffles, replay draws, bootstraps and a network's first weights.
    pub fn with_seed(self, seed: u32) -> Self {
        Self { seed, ..self }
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
        let task = &self.task;
        // Automatic scaling holds back no more than this many rows, or values.
        let most = ((1 << 22) / task.weights() as u64).min(4096);
        let fitted_rows = if task.scale == Scale::Auto { task.burn_in.min(most) } else { 0 };
        PipelineSpec {
            features: task.features,
            targets: task.targets,
            classifies: task.loss.classifies(),
            intercept: task.intercept,
            scale: task.scale,
            expansion: task.expansion.clone(),
            transition: None,
            fitted_rows: fitted_rows as usize,
            known_rows: task.burn_in.saturating_sub(*self.delays.end() as u64) as usize,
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
        let picked = Self::of_blocks(self.task.clone(), blocks.collect());
        Self { seed: self.seed, delays: self.delays(), ..picked }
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

fn parse_axes(axes: &[&str]) -> Result<Vec<Axis>> {
    axes.iter().map(|axis| axis.parse()).collect()
}

fn named_families(names: &[impl AsRef<str>]) -> Result<Vec<&'static Family>> {
    let mut families = Vec::new();
    for name in names {
        let family = family(name.as_ref().trim())?;
        if !families.contains(&family) {
            families.push(family);
        }
    }
    Ok(families)
}

fn check_family(family: &Family, task: &Task) -> Result<()> {
    let Family { name, max_features: most, .. } = *family;
    if !family.losses.contains(&task.loss) {
        let losses: Vec<_> =
            family.losses.iter().map(|loss| format!("`loss={}`", loss.name())).collect();
        fail!(
            Invalid,
            "{name} needs {}, but the loss is {}",
            losses.join(" or "),
            task.loss.name()
        );
    }
    if task.terms() > most {
        fail!(Invalid, "{name} takes up to {most} features, but there are {}", task.terms());
    }
    Ok(())
}

fn check_size(learners: f64) -> Result<()> {
    if !(1.0..=limits::LEARNERS as f64).contains(&learners) {
        fail!(Invalid, "a sweep takes from 1 to {} learners, not {learners}", limits::LEARNERS);
    }
    Ok(())
}

/// Fails unless every axis has an effect on some learner.
fn checked(blocks: Vec<FamilyGrid>, axes: &[Axis], loss: Loss) -> Result<Vec<FamilyGrid>> {
    for Axis { name, .. } in axes {
        let owners =
            || blocks.iter().filter_map(|block| Some((block, block.destination(name)?.index)));
        let Some((first, index)) = owners().next() else {
            return Err(no_such_setting(
                name,
                &blocks.iter().map(|b| b.family).collect::<Vec<_>>(),
                loss,
            ));
        };
        if let Some(condition) = first.declared[index].condition
            && !owners().any(|(block, index)| block.applies_anywhere(index))
        {
            fail!(Invalid, "{name} has an effect only {}", condition.text);
        }
    }
    Ok(blocks)
}

fn no_such_setting(name: &str, chosen: &[&'static Family], loss: Loss) -> Error {
    let has =
        |family: &'static Family, loss| FamilyGrid::new(family, loss).destination(name).is_some();
    let ours = chosen.iter().map(|family| family.name).collect::<Vec<_>>().join(", ");
    let owners: Vec<_> =
        FAMILIES.iter().filter(|family| has(family, loss)).map(|family| family.name).collect();
    Error::Invalid(if order_settings::REUSE.iter().any(|setting| setting.name == name) {
        format!(
            "{name} is refused for {ours}: a posterior counts each row once, and seeing a row \
             again would count its evidence twice"
        )
    } else if !owners.is_empty() {
        format!("{name} is a setting of {}, not of {ours}", owners.join(", "))
    } else if let Some(other) = Loss::ALL.into_iter().find(|&loss| has(chosen[0], loss)) {
        format!("{name} has an effect only with `loss={}`", other.name())
    } else {
        let declared = chosen.iter().flat_map(|family| family.settings(loss));
        let names = declared.flat_map(|setting| setting.names());
        return unknown("setting", name, names.collect::<std::collections::BTreeSet<_>>());
    })
}
