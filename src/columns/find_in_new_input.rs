//! Finds the columns that a stored run used in another input.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::name_lookup::{NameIndex, array_key};
use super::selection::check_readable;
use crate::error::{Result, fail, listed};
use crate::source::{Column, WantedColumn};

/// `wanted` for an input whose `columns` must be the `known` ones, in any order.
pub fn rebind(
    wanted: &[WantedColumn],
    known: &[String],
    columns: &[Column],
) -> Result<Vec<WantedColumn>> {
    // A frame's index is not data, so one that the run did not see makes no difference.
    let known_names: HashSet<&String> = known.iter().collect();
    let (indices, names): (Vec<usize>, Vec<&String>) = (columns.iter().enumerate())
        .filter(|(_, column)| !column.is_index || known_names.contains(&column.name))
        .map(|(index, column)| (index, &column.name))
        .unzip();
    let is_same = names.iter().copied().eq(known);
    let places: HashMap<&String, usize> = names.iter().copied().zip(0..).collect();
    let is_reordered = names.len() == known.len()
        && places.len() == known.len()
        && known.iter().all(|name| places.contains_key(name));
    if !is_same && !is_reordered {
        let (known, names) = (listed(known), listed(&names));
        fail!(Data, "the run was on the columns {known}, but this input has {names}");
    }
    let moved = wanted.iter().map(|wanted| {
        let place = if is_same { wanted.column } else { places[&known[wanted.column]] };
        let column = indices[place];
        check_fits(wanted, &columns[column]).map(|()| WantedColumn { column, ..wanted.clone() })
    });
    moved.collect()
}

/// Typed dates can be read only as times.
fn check_fits(wanted: &WantedColumn, column: &Column) -> Result<()> {
    if wanted.meaning.is_time() && column.kind.is_dates() { Ok(()) } else { check_readable(column) }
}

/// Whether a model reads one of the cells that its run wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum CellUse {
    Needed,
    Optional,
    Unused,
}

/// The columns of an input that a model reads.
#[derive(Default)]
pub struct MatchedColumns {
    pub wanted: Vec<WantedColumn>,
    /// Each one's place among the cells that the run wanted.
    pub cells: Vec<usize>,
}

impl MatchedColumns {
    /// Rows of its cells as rows of the run's `width` cells, of which the rest are missing.
    pub fn spread(&self, cells: &[f64], width: usize) -> Vec<f64> {
        let mut rows = vec![f64::NAN; cells.len() / self.cells.len() * width];
        for (row, cells) in rows.chunks_mut(width).zip(cells.chunks(self.cells.len())) {
            self.cells.iter().zip(cells).for_each(|(&place, &cell)| row[place] = cell);
        }
        rows
    }
}

/// Finds the `wanted` cells that have a use among `columns`. The run had the `known` columns, of
/// which some were its `targets`.
pub fn match_by_name(
    wanted: &[WantedColumn],
    uses: &[CellUse],
    known: &[String],
    targets: &[String],
    columns: &[Column],
) -> Result<MatchedColumns> {
    let columns = name_by_place(known, targets, columns)?;
    let names: Vec<String> = columns.iter().map(|column| column.name.clone()).collect();
    let is_same = names == known;
    let index = NameIndex::new(&columns);
    let known_widths = array_widths(known);
    let widths = array_widths(&names);
    let mut matched = MatchedColumns::default();
    for (cell, wanted) in
        wanted.iter().enumerate().filter(|(cell, _)| uses[*cell] != CellUse::Unused)
    {
        let name = &known[wanted.column];
        if let Some(key) = array_key(name)
            && let (Some(known), Some(found)) = (known_widths.get(key), widths.get(key))
            && known != found
        {
            fail!(
                Data,
                "the model was trained on an array {key:?} of {known} columns, but this one has {found}"
            );
        }
        match if is_same { Ok(wanted.column) } else { index.find(name) } {
            Ok(column) => {
                check_fits(wanted, &columns[column])?;
                matched.wanted.push(WantedColumn { column, ..wanted.clone() });
                matched.cells.push(cell);
            }
            Err(_) if uses[cell] == CellUse::Optional => {}
            Err(_) => fail!(
                Data,
                "the model needs one column named {name:?}, but this input has {}",
                listed(&names)
            ),
        }
    }
    Ok(matched)
}

/// Columns without names are known by their places, so only the run's targets may be gone.
fn name_by_place(known: &[String], targets: &[String], columns: &[Column]) -> Result<Vec<Column>> {
    let mut columns = columns.to_vec();
    let others: Vec<&String> = known.iter().filter(|name| !targets.contains(name)).collect();
    let is_numbered = |(place, name): (usize, &String)| *name == place.to_string();
    let run_was_numbered = known.iter().enumerate().all(is_numbered);
    if !columns.iter().map(|column| &column.name).enumerate().all(is_numbered)
        || !run_was_numbered && !others.iter().copied().enumerate().all(is_numbered)
        || run_was_numbered && columns.len() == known.len()
    {
        return Ok(columns);
    }
    if columns.len() != others.len() {
        fail!(
            Data,
            "the run had {} unnamed columns beside its targets, but this input has {}",
            others.len(),
            columns.len()
        );
    }
    columns.iter_mut().zip(others).for_each(|(column, name)| column.name = name.clone());
    Ok(columns)
}

/// How many columns each array has, if they are numbered from 0.
fn array_widths(names: &[String]) -> BTreeMap<&str, usize> {
    let mut widths = BTreeMap::new();
    for (key, name) in names.iter().filter_map(|name| Some((array_key(name)?, name))) {
        let width = widths.get(key).copied().unwrap_or(0);
        if *name == format!("{key}.{width}") {
            widths.insert(key, width + 1);
        }
    }
    widths
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::{Frame, Input, Meaning, OpenOptions, TimeFormat};

    #[test]
    fn typed_dates_are_found_again_only_as_times() {
        let known = ["t".to_string()];
        let dates = [(0, None)].into();
        let frame = Frame { names: known.to_vec(), values: vec![0.0], labels: vec![vec![]], dates };
        let table = Input::Frame(frame.into()).open(&OpenOptions::default()).unwrap();
        let time = Meaning::Time(TimeFormat::detect(&table, 0).unwrap());
        for (meaning, fits) in [(time, true), (Meaning::TimeOfDay, true), (Meaning::Number, false)]
        {
            let wanted = [WantedColumn { column: 0, meaning }];
            assert_eq!(rebind(&wanted, &known, &table.columns).is_ok(), fits);
            let matched = match_by_name(&wanted, &[CellUse::Needed], &known, &[], &table.columns);
            assert_eq!(matched.is_ok(), fits);
        }
    }
}
