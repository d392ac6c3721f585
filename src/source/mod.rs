//! Tables of numbers from files, pipes, memory and built-in streams, read a block at a time.
//!
//! Each format opens as a `Table`. [`Input::open`] then applies what holds for every format: it
//! leaves out a last row of totals, watches for sentinels, and puts the rows in time order.

mod array_shapes;
mod block_reader;
mod built_in;
mod byte_source;
mod cell_conversion;
mod cell_syntax;
mod concatenation;
mod dates;
mod delimited;
mod foreign_formats;
mod gzip;
#[cfg(feature = "hdf5")]
mod hdf5;
mod in_memory_table;
mod input;
mod levels;
mod libsvm;
mod numpy;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod pipe;
mod prefetch;
mod sentinels;
mod series_names;
mod table;
#[cfg(test)]
mod tests;
mod time_detection;
mod time_format;
mod time_order;
mod totals_row;
mod typed_times;
mod value_summary;

pub use built_in::pendulum::Pendulum;
pub use built_in::synthetic::{Generated, Stream, StreamKind};
pub(crate) use cell_conversion::{Meaning, UnknownValue};
pub(crate) use delimited::Records;
pub use in_memory_table::Frame;
pub use input::Input;
pub(crate) use levels::Levels;
pub(crate) use options::OpenOptions;
pub use options::TextOptions;
pub(crate) use pipe::{Patience, StopSignal};
pub(crate) use series_names::SeriesNames;
pub(crate) use table::Table;
pub(crate) use time_format::TimeFormat;
pub(crate) use value_summary::ValueSummary;

use crate::error::Result;

/// What a column holds, judged by its first rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Number,
    /// Text, with a quoted example for messages.
    Text(String),
    /// Its first rows are all missing.
    Empty,
    /// Something that no run can use, described for messages.
    Unreadable(String),
}

impl Kind {
    /// The kind of typed dates. A reader gives them in seconds.
    fn dates() -> Self {
        Self::Unreadable("dates or times".into())
    }

    /// Whether it is typed dates or times, which can be read as times but not as features.
    pub fn is_dates(&self) -> bool {
        *self == Self::dates()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    pub name: String,
    pub kind: Kind,
    /// It labels the rows: it is a frame's index, or the header has no name for it.
    pub is_index: bool,
}

impl Column {
    fn numeric(name: impl ToString) -> Self {
        Self { name: name.to_string(), kind: Kind::Number, is_index: false }
    }
}

/// An array of an `.npz` or an HDF5 file that is not among the columns.
#[derive(Clone, Debug)]
pub(crate) struct UnusableArray {
    pub key: String,
    pub reason: String,
}

impl UnusableArray {
    fn note(&self) -> String {
        format!("left out the array {:?}: {}", self.key, self.reason)
    }
}

/// A column to read.
#[derive(Clone, Debug)]
pub(crate) struct WantedColumn {
    pub column: usize,
    pub meaning: Meaning,
}

pub(crate) trait Reader: Send {
    /// Appends the wanted cells of some rows, no more than `rows`, and returns how many; 0 at the
    /// end. No cell is infinite. Every call must want the same columns.
    ///
    /// After an error, `cells` holds the whole rows before it. If the fault lay in one row,
    /// another call goes on after it.
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize>;

    /// Passes over up to `rows` rows before any is read, and returns how many there were.
    fn skip(&mut self, rows: u64) -> Result<u64> {
        let mut skipped = 0;
        while skipped < rows {
            match self.read(&mut [], (rows - skipped).min(1 << 16) as usize, &mut Vec::new())? {
                0 => break,
                count => skipped += count as u64,
            }
        }
        Ok(skipped)
    }

    /// Whether the last call of `read` ended with, or failed at, a final line that has no line end.
    /// Such a line may be half written.
    fn last_row_is_unterminated(&self) -> bool {
        false
    }

    /// Reads `rows` rows, or those before the end or a fault. A run meets the fault later.
    fn read_sample(&mut self, wanted: &mut [WantedColumn], rows: usize) -> Vec<f64> {
        let mut cells = Vec::new();
        let mut left = rows;
        while left > 0
            && let Ok(count @ 1..) = self.read(wanted, left, &mut cells)
        {
            left -= count;
        }
        cells
    }
}
