//! A table that a caller holds in memory, such as a data frame from Python.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::block_reader::{self, BlockLoader, ColumnCells, Numbers};
use super::cell_syntax::{CellSyntax, quoted};
use super::table::Table;
use super::typed_times::TimeOrigin;
use super::{Column, Kind, TextOptions, WantedColumn};
use crate::error::{Result, fail};

/// Named columns of numbers, text or dates.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    /// The columns' names. [`Frame::INDEX_PREFIX`] before a name marks an index.
    pub names: Vec<String>,
    /// Row after row. NaN is missing.
    pub values: Vec<f64>,
    /// For each column: nothing if it is numeric, or the labels that its values index.
    ///
    /// Labels are exact strings, unless the first is empty. That marks a column of mixed types,
    /// which is read as a text file's would be: as numbers, if most of its cells are.
    pub labels: Vec<Vec<String>>,
    /// The columns of dates, by their places. Their values are seconds since 1970 began on the wall
    /// clock. One with a zone counts them in UTC, and has the seconds by which its clock is ahead.
    pub dates: BTreeMap<usize, Option<i32>>,
}

impl Frame {
    /// Marks a column as the frame's index, which is a feature only on request. The column's name
    /// is what follows.
    pub const INDEX_PREFIX: &str = "__index__:";

    fn has_mixed_types(&self, column: usize) -> bool {
        self.labels[column].first().is_some_and(String::is_empty)
    }

    fn kind(&self, column: usize, syntax: &CellSyntax) -> Kind {
        let labels = &self.labels[column];
        if self.dates.contains_key(&column) {
            Kind::dates()
        } else if labels.is_empty() {
            Kind::Number
        } else if self.has_mixed_types(column) {
            let values = self.values.iter().skip(column).step_by(self.names.len());
            let cells = values.filter_map(|&value| labels.get(value as usize));
            syntax.kind_of(cells.take(1000).map(|cell| cell.trim().as_bytes()))
        } else {
            Kind::Text(quoted(labels[0].as_bytes()))
        }
    }
}

pub fn open(frame: &Arc<Frame>, options: &TextOptions) -> Result<Table> {
    let width = frame.names.len();
    if width == 0 {
        fail!(Data, "the table has no columns; one that was in memory must be given again");
    }
    if !frame.values.len().is_multiple_of(width) || frame.labels.len() != width {
        fail!(
            Invalid,
            "{} values and {} lists of labels do not fit {width} columns",
            frame.values.len(),
            frame.labels.len()
        );
    }
    if let Some(offset) =
        frame.dates.values().flatten().find(|offset| offset.unsigned_abs() > 86_400)
    {
        fail!(Invalid, "an offset from UTC is at most a day, not {offset} seconds");
    }
    let text_syntax = CellSyntax::of_text(options);
    let columns = frame.names.iter().enumerate().map(|(column, name)| {
        let index_name = name.strip_prefix(Frame::INDEX_PREFIX);
        Column {
            name: index_name.unwrap_or(name).into(),
            kind: frame.kind(column, &text_syntax),
            is_index: index_name.is_some(),
        }
    });
    let columns = columns.collect();
    let rows = (frame.values.len() / width) as u64;
    let loader = FrameLoader { frame: frame.clone(), text_syntax, first_row: 0 };
    Ok(block_reader::table("the table".into(), columns, rows, options, move || Ok(loader.clone())))
}

#[derive(Clone)]
struct FrameLoader {
    frame: Arc<Frame>,
    /// For columns of mixed types.
    text_syntax: CellSyntax,
    first_row: usize,
}

impl BlockLoader for FrameLoader {
    fn load(&mut self, _: &[WantedColumn], first_row: u64, most: usize) -> Result<usize> {
        self.first_row = first_row as usize;
        Ok(most)
    }

    fn cells(&self, column: usize) -> ColumnCells<'_> {
        let step = self.frame.names.len();
        let numbers =
            Numbers { values: &self.frame.values[self.first_row * step + column..], step };
        let labels = &self.frame.labels[column];
        if let Some(offset) = self.frame.dates.get(&column) {
            let origin = offset.map_or(TimeOrigin::WallClock, |offset| TimeOrigin::Utc { offset });
            return ColumnCells::Times(numbers, origin);
        } else if labels.is_empty() {
            return ColumnCells::Numbers(numbers);
        }
        let mixed_syntax = self.frame.has_mixed_types(column).then_some(&self.text_syntax);
        ColumnCells::Texts(Box::new(move |row, meaning, syntax| {
            let value = numbers.at(row);
            if value.is_nan() {
                return meaning.of_number(value, syntax);
            }
            let label =
                labels.get(value as usize).ok_or_else(|| format!("there is no label {value}"))?;
            meaning.of_text(label.trim().as_bytes(), mixed_syntax.unwrap_or(syntax))
        }))
    }
}
