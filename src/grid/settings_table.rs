//! Learners listed one by one, a row of settings each.

use super::family_grid::FamilyGrid;
use crate::error::{Error, Result, fail};
use crate::learners::{Family, family};
use crate::settings::{SettingValues, parse_value};
use crate::task::Task;

/// A table of text, with a learner in each row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SettingsTable {
    /// Settings' names, and optionally `family`.
    pub names: Vec<String>,
    /// An empty cell takes the setting's default.
    pub rows: Vec<Vec<String>>,
}

impl SettingsTable {
    pub(crate) const FAMILY: &str = "family";

    /// The learners in the table's order. `only` is the family of rows that name none.
    pub(crate) fn blocks(
        &self,
        only: Option<&'static Family>,
        task: &Task,
    ) -> Result<Vec<FamilyGrid>> {
        let mut blocks: Vec<FamilyGrid> = Vec::new();
        for (number, row) in self.rows.iter().enumerate() {
            let place = |error| Error::Invalid(format!("settings, row {}: {error}", number + 1));
            let next = self.learner(row, only, task).map_err(place)?;
            match blocks.last_mut() {
                Some(last) if last.family == next.family && same_columns(last, &next) => {
                    append(last, next)
                }
                _ => blocks.push(next),
            }
        }
        Ok(blocks)
    }

    fn learner(
        &self,
        row: &[String],
        only: Option<&'static Family>,
        task: &Task,
    ) -> Result<FamilyGrid> {
        let cells = || self.names.iter().zip(row).filter(|(_, cell)| !cell.trim().is_empty());
        let named =
            cells().find(|(name, _)| *name == Self::FAMILY).map(|(_, cell)| family(cell.trim()));
        let Some(family) = named.transpose()?.or(only) else {
            fail!(Invalid, "name its learner in a column \"family\", or give one `learner`");
        };
        let mut block = FamilyGrid::new(family, task);
        for (name, cell) in cells().filter(|(name, _)| *name != Self::FAMILY) {
            let Some(to) = block.destination(name) else {
                return Err(super::search::no_such_setting(name, &[family], task));
            };
            block.set(to, [parse_value(name, to.domain, cell)?])?;
        }
        Ok(block)
    }
}

fn same_columns(a: &FamilyGrid, b: &FamilyGrid) -> bool {
    a.columns.iter().map(std::mem::discriminant).eq(b.columns.iter().map(std::mem::discriminant))
}

fn append(block: &mut FamilyGrid, more: FamilyGrid) {
    block.len += more.len;
    for columns in block.columns.iter_mut().zip(more.columns) {
        if let (SettingValues::Each(values), SettingValues::Each(more)) = columns {
            values.extend(more);
        }
    }
}
