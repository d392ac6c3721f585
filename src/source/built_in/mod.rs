//! The built-in streams as tables.

pub mod pendulum;
pub mod synthetic;

use std::sync::Arc;

use super::{Column, Place, Reader, Source, WantedColumn};
use crate::error::{Result, fail};
use crate::limits;
use crate::source::built_in::pendulum::Pendulum;
use synthetic::Stream;

/// Appends the next row, unless the stream is over.
type Next = Box<dyn FnMut(&mut Vec<f64>) -> bool + Send>;

pub struct Table {
    columns: Arc<[Column]>,
    rows: u64,
    target: Option<usize>,
    start: Box<dyn Fn() -> Next>,
}

impl Table {
    pub fn of_stream(stream: &Stream) -> Result<Self> {
        if stream.features > limits::FEATURES {
            fail!(
                Invalid,
                "{} features are past the limit of {}",
                stream.features,
                limits::FEATURES
            );
        }
        let own = stream.clone();
        let start = Box::new(move || Box::new(own.cells()) as Next);
        let columns = stream.names().map(Column::numeric).collect();
        Ok(Self { columns, rows: stream.rows, target: Some(stream.features), start })
    }

    pub fn of_pendulum(pendulum: &Pendulum) -> Self {
        let own = pendulum.clone();
        let start = Box::new(move || {
            let mut rows = own.generate();
            Box::new(move |cells: &mut Vec<f64>| rows.next().map(|row| cells.extend(row)).is_some())
                as Next
        });
        Self {
            columns: Pendulum::COLUMNS.map(Column::numeric).into(),
            rows: pendulum.rows,
            target: None,
            start,
        }
    }
}

impl Source for Table {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn expected_rows(&self) -> Option<u64> {
        Some(self.rows)
    }

    fn target(&self) -> Option<usize> {
        self.target
    }

    fn reader(&self) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Cursor {
            columns: self.columns.clone(),
            next: (self.start)(),
            row: 0,
            block: Vec::new(),
        }))
    }
}

struct Cursor {
    columns: Arc<[Column]>,
    next: Next,
    row: u64,
    block: Vec<f64>,
}

impl Reader for Cursor {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let width = self.columns.len();
        self.block.clear();
        let rows =
            (0..rows.min((1 << 17) / width)).take_while(|_| (self.next)(&mut self.block)).count();
        let place =
            Place { name: "the stream".as_ref(), columns: &self.columns, first_row: self.row };
        self.row += rows as u64;
        place.gather(wanted, rows, cells, |row, _, own| {
            own.meaning.of_number(self.block[row * width + own.column])
        })
    }
}
