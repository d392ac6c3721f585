//! The ways to choose settings, and the checks that each choice means something.

use std::collections::HashSet;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::{FamilyGrid, SettingsTable, brief_grids};
use crate::error::{Error, Result, fail, unknown};
use crate::learners::{FAMILIES, Family, family};
use crate::limits;
use crate::math::loss::Loss;
use crate::settings::{Axis, Setting};
use crate::table_shape::{FEATURE_SET, SHARING};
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

impl Search {
    /// Each setting that it names, with its distinct values as they are spelt unless they are a range.
    pub(crate) fn given(
        &self,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<(&str, Option<Vec<String>>)> {
        let mut all: Vec<(&str, Option<Vec<String>>)> = match self {
            Self::Defaults => Vec::new(),
            Self::Product(axes) | Self::Random { axes, .. } => axes
                .iter()
                .filter(|axis| is_wanted(&axis.name))
                .map(|axis| (&*axis.name, axis.words()))
                .collect(),
            Self::Table(SettingsTable { names, rows }) => {
                let cells = |place: usize| {
                    rows.iter().filter_map(move |row| Some(row.get(place)?.trim().to_string()))
                };
                let names = names.iter().enumerate().filter(|(_, name)| is_wanted(name));
                names.map(|(place, name)| (&**name, Some(cells(place).collect()))).collect()
            }
        };
        for words in all.iter_mut().filter_map(|(_, words)| words.as_mut()) {
            let mut seen = HashSet::new();
            words.retain(|word| !word.is_empty() && seen.insert(word.clone()));
        }
        all
    }

    pub(crate) fn gives(&self, name: &str) -> bool {
        !self.given(|other| other == name).is_empty()
    }
}

/// The learners that `search` picks for each of the `chosen` families, of which some were `named`.
pub(super) fn blocks(
    task: &Task,
    chosen: &[&'static Family],
    named: &[&'static Family],
    search: &Search,
) -> Result<Vec<FamilyGrid>> {
    let blank = |family| FamilyGrid::new(family, task);
    match search {
        Search::Defaults => {
            let mut blocks = Vec::new();
            let is_named = !named.is_empty();
            for &family in chosen {
                let Some(repeats) = brief_grids::repeats(&task.table, family, is_named) else {
                    continue;
                };
                let products = match brief_grids::is_repeated(&task.table) {
                    true => brief_grids::products(family, is_named),
                    false => family.default_grid,
                };
                for axes in products {
                    blocks.push(
                        blank(family).product(&[repeats.clone(), parse_axes(axes)?].concat())?,
                    );
                }
            }
            Ok(blocks)
        }
        Search::Product(axes) => {
            check_size(
                chosen.iter().map(|family| blank(family).product_len(axes)).sum::<Result<_>>()?,
            )?;
            let blocks = chosen.iter().map(|family| blank(family).product(axes));
            checked(blocks.collect::<Result<_>>()?, axes, task)
        }
        Search::Random { axes, count, seed } => {
            check_size(*count as f64 * chosen.len() as f64)?;
            let mut random = Xoshiro256PlusPlus::seed_from_u64(*seed);
            let blocks = chosen.iter().map(|family| {
                let axes =
                    if axes.is_empty() { &parse_axes(family.default_grid[0])? } else { axes };
                blank(family).sample(axes, *count, &mut random)
            });
            checked(blocks.collect::<Result<_>>()?, axes, task)
        }
        Search::Table(table) => {
            check_size(table.rows.len() as f64)?;
            let blocks = table.blocks(named.first().copied().filter(|_| named.len() == 1), task)?;
            blocks.iter().try_for_each(|block| check_loss(block.family, task))?;
            Ok(blocks)
        }
    }
}

pub(super) fn parse_axes(axes: &[&str]) -> Result<Vec<Axis>> {
    axes.iter().map(|axis| axis.parse()).collect()
}

pub(super) fn named_families(names: &[impl AsRef<str>]) -> Result<Vec<&'static Family>> {
    let mut families = Vec::new();
    for name in names {
        let family = family(name.as_ref().trim())?;
        if !families.contains(&family) {
            families.push(family);
        }
    }
    Ok(families)
}

pub(super) fn check_loss(family: &Family, task: &Task) -> Result<()> {
    let name = family.name;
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
    Ok(())
}

fn check_size(learners: f64) -> Result<()> {
    if !(1.0..=limits::LEARNERS as f64).contains(&learners) {
        fail!(Invalid, "a sweep takes from 1 to {} learners, not {learners}", limits::LEARNERS);
    }
    Ok(())
}

/// Fails unless every axis has an effect on some learner.
fn checked(blocks: Vec<FamilyGrid>, axes: &[Axis], task: &Task) -> Result<Vec<FamilyGrid>> {
    for Axis { name, .. } in axes {
        let owners =
            || blocks.iter().filter_map(|block| Some((block, block.destination(name)?.index)));
        let Some((first, index)) = owners().next() else {
            return Err(no_such_setting(
                name,
                &blocks.iter().map(|b| b.family).collect::<Vec<_>>(),
                task,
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

pub(super) fn no_such_setting(name: &str, chosen: &[&'static Family], task: &Task) -> Error {
    let loss = task.loss;
    let has = |family: &Family, loss| {
        family.settings(loss).iter().flat_map(Setting::names).any(|own| own == name)
    };
    let ours = chosen.iter().map(|family| family.name).collect::<Vec<_>>().join(", ");
    let owners: Vec<_> =
        FAMILIES.iter().filter(|family| has(family, loss)).map(|family| family.name).collect();
    Error::Invalid(if order_settings::REUSE.iter().any(|setting| setting.name == name) {
        format!(
            "{name} is refused for {ours}: a posterior counts each row once, and seeing a row \
             again would count its evidence twice"
        )
    } else if name == SHARING {
        format!("{name} has an effect only with `series`")
    } else if name == FEATURE_SET {
        format!("{name} has an effect only with `time` or `horizon`, and without `lags`")
    } else if name.starts_with("lags:") {
        format!("{name} is a setting only of sweeps over a table")
    } else if !owners.is_empty() {
        format!("{name} is a setting of {}, not of {ours}", owners.join(", "))
    } else if let Some(other) = Loss::ALL.into_iter().find(|&loss| has(chosen[0], loss)) {
        format!("{name} has an effect only with `loss={}`", other.name())
    } else {
        let declared = chosen.iter().flat_map(|family| FamilyGrid::new(family, task).declared);
        let names = declared.flat_map(|setting| setting.names());
        return unknown("setting", name, names.collect::<std::collections::BTreeSet<_>>());
    })
}
