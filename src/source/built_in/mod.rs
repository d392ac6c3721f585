//! The built-in streams as tables.

pub mod pendulum;
pub mod synthetic;

use std::sync::Arc;

use pendulum::Pendulum;
use synthetic::Stream;

use super::cell_syntax::CellSyntax;
use super::table::{RowCount, RowSpan, Table};
use super::{Column, Reader, WantedColumn};
use crate::error::{Result, fail};
use crate::limits;

const NAME: &str = "the stream";
/// Cells that are generated at a time.
const BLOCK_CELLS: usize = 1 << 17;

/// Appends the next row and returns true, unless the stream is over.
type NextRow = Box<dyn FnMut(&mut Vec<f64>) -> bool + Send>;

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
        Box::new(move |cells| rows.next().map(|row| cells.extend(row)).is_some())
    })
}

fn table(
    columns: Vec<Column>,
    rows: u64,
    start: impl Fn() -> NextRow + Send + Sync + 'static,
) -> Table {
    let shared: Arc<[Column]> = columns.clone().into();
    Table::new(NAME, columns, RowCount::Exactly(rows), move |_| {
        Ok(StreamReader {
            columns: shared.clone(),
            generate: start(),
            next_row: 0,
            block: Vec::new(),
        })
    })
}

struct StreamReader {
    columns: Arc<[Column]>,
    generate: NextRow,
    next_row: u64,
    block: Vec<f64>,
}

impl Reader for StreamReader {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let width = self.columns.len();
        self.block.clear();
        let most = rows.min(BLOCK_CELLS / width);
        let rows = (0..most).take_while(|_| (self.generate)(&mut self.block)).count();
        let span = RowSpan { table: NAME, columns: &self.columns, first_row: self.next_row, rows };
        self.next_row += rows as u64;
        let syntax = CellSyntax::default();
        span.gather(wanted, cells, |row, _, wanted| {
            wanted.meaning.of_number(self.block[row * width + wanted.column], &syntax)
        })
    }
}
