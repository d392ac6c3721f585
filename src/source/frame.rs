//! A table in memory.

use std::sync::Arc;

use super::{Column, Kind, Place, Reader, Source, WantedColumn};
use crate::error::{Result, fail};
use crate::source::cell_syntax::quoted;

/// Named columns of numbers or of text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    /// The columns' names.
    pub names: Vec<String>,
    /// Row after row. NaN is missing.
    pub values: Vec<f64>,
    /// For each column: nothing if it is numeric, or the labels that its values index.
    pub labels: Vec<Vec<String>>,
}

#[derive(Clone)]
pub struct Table {
    frame: Arc<Frame>,
    columns: Vec<Column>,
    row: usize,
}

impl Table {
    pub fn new(frame: Arc<Frame>) -> Result<Self> {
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
        let columns = frame.names.iter().zip(&frame.labels).map(|(name, labels)| Column {
            kind: labels.first().map_or(Kind::Number, |label| Kind::Text(quoted(label.as_bytes()))),
            ..Column::numeric(name)
        });
        Ok(Self { columns: columns.collect(), frame, row: 0 })
    }

    fn rows(&self) -> usize {
        self.frame.values.len() / self.columns.len()
    }
}

impl Source for Table {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn expected_rows(&self) -> Option<u64> {
        Some(self.rows() as u64)
    }

    fn reader(&self) -> Result<Box<dyn Reader>> {
        Ok(Box::new(self.clone()))
    }
}

impl Reader for Table {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let (first, width, rows) = (self.row, self.columns.len(), rows.min(self.rows() - self.row));
        self.row += rows;
        let place =
            Place { name: "the table".as_ref(), columns: &self.columns, first_row: first as u64 };
        place.gather(wanted, rows, cells, |row, _, own| {
            let value = self.frame.values[(first + row) * width + own.column];
            match &self.frame.labels[own.column][..] {
                labels if labels.is_empty() || value.is_nan() => own.meaning.of_number(value),
                labels => match labels.get(value as usize) {
                    Some(label) => own.meaning.of_text(label.trim().as_bytes(), false),
                    None => Err(format!("there is no label {value}")),
                },
            }
        })
    }
}
