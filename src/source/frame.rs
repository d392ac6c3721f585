//! A table in memory.

use std::sync::Arc;

use super::cell_syntax::{CellSyntax, quoted};
use super::table::{RowCount, RowSpan, Table};
use super::{Column, Kind, Reader, TextOptions, WantedColumn};
use crate::error::{Result, fail};

/// Named columns of numbers or of text.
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
        if labels.is_empty() {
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

pub fn open(frame: Arc<Frame>, options: &TextOptions) -> Result<Table> {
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
    let text_syntax = CellSyntax::of_text(options);
    let columns = frame.names.iter().enumerate().map(|(column, name)| {
        let index_name = name.strip_prefix(Frame::INDEX_PREFIX);
        Column {
            name: index_name.unwrap_or(name).into(),
            kind: frame.kind(column, &text_syntax),
            is_index: index_name.is_some(),
        }
    });
    let columns: Vec<Column> = columns.collect();
    let rows = frame.values.len() / width;
    let reader = FrameReader {
        frame,
        columns: columns.clone().into(),
        typed_syntax: CellSyntax::of_typed(options),
        text_syntax,
        rows,
        next_row: 0,
    };
    Ok(Table::new(NAME, columns, RowCount::Exactly(rows as u64), move |_| Ok(reader.clone())))
}

const NAME: &str = "the table";

#[derive(Clone)]
struct FrameReader {
    frame: Arc<Frame>,
    columns: Arc<[Column]>,
    typed_syntax: CellSyntax,
    /// For columns of mixed types.
    text_syntax: CellSyntax,
    rows: usize,
    next_row: usize,
}

impl Reader for FrameReader {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let first_row = self.next_row as u64;
        let width = self.columns.len();
        let values = &self.frame.values[self.next_row * width..];
        let rows = rows.min(self.rows - self.next_row);
        self.next_row += rows;
        let span = RowSpan { table: NAME, columns: &self.columns, first_row, rows };
        span.gather(wanted, cells, |row, _, WantedColumn { column, meaning }| {
            let value = values[row * width + *column];
            let labels = &self.frame.labels[*column];
            if labels.is_empty() || value.is_nan() {
                return meaning.of_number(value, &self.typed_syntax);
            }
            let label =
                labels.get(value as usize).ok_or_else(|| format!("there is no label {value}"))?;
            let is_mixed = self.frame.has_mixed_types(*column);
            let syntax = if is_mixed { &self.text_syntax } else { &self.typed_syntax };
            meaning.of_text(label.trim().as_bytes(), syntax)
        })
    }

    fn skip(&mut self, rows: u64) -> Result<u64> {
        let skipped = rows.min((self.rows - self.next_row) as u64);
        self.next_row += skipped as usize;
        Ok(skipped)
    }
}
