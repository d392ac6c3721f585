//! Turns the lines of a table into arrays.

use std::collections::HashMap;

use manyfit::report::Cell;
use manyfit::runs::Lines;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::Shared;

/// A column's name, its numbers, and the texts that those index if it has any.
pub type Column<'py> = (String, Bound<'py, PyArray1<f64>>, Vec<String>);

/// One column of a table that is being filled line by line.
#[derive(Default)]
struct ColumnBuilder {
    name: String,
    numbers: Vec<f64>,
    /// The number that stands for each text.
    texts: HashMap<String, usize>,
}

impl ColumnBuilder {
    fn push(&mut self, cell: Cell) {
        let next = self.texts.len();
        self.numbers.push(match cell {
            Cell::Number(number) => number,
            Cell::Text(text) => *self.texts.entry(text.into()).or_insert(next) as f64,
        });
    }

    fn finish(self, py: Python) -> Column {
        let mut texts: Vec<_> = self.texts.into_iter().collect();
        texts.sort_by_key(|(_, number)| *number);
        (
            self.name,
            self.numbers.into_pyarray(py),
            texts.into_iter().map(|(text, _)| text).collect(),
        )
    }
}

impl<T: Send> Shared<T> {
    /// The columns of the lines that `fill` gives.
    pub fn table<'py>(
        &self,
        py: Python<'py>,
        fill: impl FnOnce(&mut T, Lines) -> manyfit::Result<()> + Send,
    ) -> PyResult<Vec<Column<'py>>> {
        let mut columns: Vec<ColumnBuilder> = Vec::new();
        self.with_signals(py, |run, go_on| {
            let mut lines = 0_u64;
            fill(run, &mut |cells| {
                if lines == 0 {
                    let names = cells.iter().filter_map(|cell| {
                        if let Cell::Text(name) = cell { Some(name.to_string()) } else { None }
                    });
                    columns.extend(
                        names.map(|name| ColumnBuilder { name, ..ColumnBuilder::default() }),
                    );
                } else {
                    columns.iter_mut().zip(cells).for_each(|(column, &cell)| column.push(cell));
                }
                lines += 1;
                if !lines.is_multiple_of(1024) || go_on() {
                    Ok(())
                } else {
                    Err(manyfit::Error::Interrupted)
                }
            })
        })?;
        Ok(columns.into_iter().map(|column| column.finish(py)).collect())
    }
}
