//! The built-in streams as tables.

pub mod pendulum;
pub mod synthetic;

use pendulum::Pendulum;
use synthetic::Stream;

use super::block_reader::{self, BlockLoader, ColumnCells, Numbers};
use super::table::Table;
use super::{Column, TextOptions, WantedColumn};
use crate::error::{Result, fail};
use crate::limits;

/// Cells that are generated at a time.
const BLOCK_CELLS: usize = 1 << 17;

/// Appends the next row.
type NextRow = Box<dyn FnMut(&mut Vec<f64>) + Send>;

pub fn open_stream(stream: &Stream) -> Result<Table> {
    let features = stream.features;
    if features > limits::FEATURES {
        fail!(Invalid, "{features} features are past the limit of {}", limits::FEATURES);
    }
    let columns = stream.names().map(Column::numeric).collect();
    let stream = stream.clone();
    let table = table(columns, stream.rows, move || Box::new(stream.cells()));
    Ok(Table { target: Some(features), ..table })
}

pub fn open_pendulum(pendulum: &Pendulum) -> Table {
    let pendulum = pendulum.clone();
    table(Pendulum::COLUMNS.map(Column::numeric).into(), pendulum.rows, move || {
        let mut rows = pendulum.generate();
        Box::new(move |cells| cells.extend(rows.next().into_iter().flatten()))
    })
}

fn table(
    columns: Vec<Column>,
    rows: u64,
    start: impl Fn() -> NextRow + Send + Sync + 'static,
) -> Table {
    let width = columns.len();
    block_reader::table("the stream".into(), columns, rows, &TextOptions::default(), move || {
        Ok(StreamLoader { generate: start(), width, next_row: 0, block: Vec::new() })
    })
}

struct StreamLoader {
    generate: NextRow,
    width: usize,
    next_row: u64,
    block: Vec<f64>,
}

impl BlockLoader for StreamLoader {
    fn load(&mut self, _: &[WantedColumn], first_row: u64, most: usize) -> Result<usize> {
        let rows = most.min(BLOCK_CELLS / self.width);
        let end = first_row + rows as u64;
        // Each row depends on those before it, so skipped rows are generated too.
        for row in std::mem::replace(&mut self.next_row, end)..end {
            if row <= first_row {
                self.block.clear();
            }
            (self.generate)(&mut self.block);
        }
        Ok(rows)
    }

    fn cells(&self, column: usize) -> ColumnCells<'_> {
        ColumnCells::Numbers(Numbers { values: &self.block[column..], step: self.width })
    }
}
