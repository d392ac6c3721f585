//! An opened input of any format: what is known about it, and how to start a reader on it.

use std::sync::{Arc, OnceLock};

use super::cell_conversion::Cause;
use super::pipe::Pipe;
use super::{Column, Reader, Source, UnusableArray, WantedColumn};
use crate::error::{Result, fail};

/// What a reader is for. It decides how long a pipe is waited for, and whether it is kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pass {
    LookAhead,
    Whole,
    Last,
}

#[derive(Clone, Copy, Debug)]
pub enum RowCount {
    Exactly(u64),
    About(u64),
    Unknown,
}

impl RowCount {
    pub fn estimate(self) -> Option<u64> {
        match self {
            Self::Exactly(rows) | Self::About(rows) => Some(rows),
            Self::Unknown => None,
        }
    }
}

pub type StartReader = Arc<dyn Fn(Pass) -> Result<Box<dyn Reader>> + Send + Sync>;

#[derive(Clone)]
pub struct Table {
    /// Its name in messages.
    pub name: String,
    pub columns: Vec<Column>,
    pub unusable_arrays: Vec<UnusableArray>,
    pub rows: RowCount,
    pub target: Option<usize>,
    pub notes: Vec<String>,
    /// Notes that a reader may fill in.
    pub late_notes: Vec<Arc<OnceLock<String>>>,
    pub pipes: Vec<Arc<Pipe>>,
    pub is_reversed: bool,
    pub start: StartReader,
    /// Starts a reader a few dozen rows before the end, where the format can do so cheaply.
    pub start_near_end: Option<StartReader>,
}

impl Table {
    pub fn new<R: Reader + 'static>(
        name: impl ToString,
        columns: Vec<Column>,
        rows: RowCount,
        start: impl Fn(Pass) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.to_string(),
            columns,
            unusable_arrays: Vec::new(),
            rows,
            target: None,
            notes: Vec::new(),
            late_notes: Vec::new(),
            pipes: Vec::new(),
            is_reversed: false,
            start: Arc::new(move |pass| Ok(Box::new(start(pass)?))),
            start_near_end: None,
        }
    }

    /// The same table, with each of its readers passed through `wrap`.
    pub fn wrap_readers(
        self,
        wrap: impl Fn(Box<dyn Reader>, Pass) -> Box<dyn Reader> + Send + Sync + 'static,
    ) -> Self {
        let start = self.start;
        Self { start: Arc::new(move |pass| Ok(wrap(start(pass)?, pass))), ..self }
    }
}

impl Source for Table {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn unusable_arrays(&self) -> &[UnusableArray] {
        &self.unusable_arrays
    }

    fn expected_rows(&self) -> Option<u64> {
        self.rows.estimate()
    }

    fn target(&self) -> Option<usize> {
        self.target
    }

    fn notes(&self) -> Vec<String> {
        let late = self.late_notes.iter().filter_map(|note| note.get());
        self.notes.iter().chain(late).cloned().collect()
    }

    fn is_pipe(&self) -> bool {
        !self.pipes.is_empty()
    }

    fn is_reversed(&self) -> bool {
        self.is_reversed
    }

    fn is_cut_short(&self) -> bool {
        self.pipes.iter().any(|pipe| pipe.is_cut_short())
    }

    fn reader(&self) -> Result<Box<dyn Reader>> {
        (self.start)(Pass::LookAhead)
    }

    fn whole_reader(&self) -> Result<Box<dyn Reader>> {
        (self.start)(Pass::Whole)
    }

    fn last_reader(&self) -> Result<Box<dyn Reader>> {
        (self.start)(Pass::Last)
    }
}

/// Consecutive rows of a table that has no lines, placed for messages.
pub struct RowSpan<'a> {
    pub table: &'a str,
    pub columns: &'a [Column],
    pub first_row: u64,
    pub rows: usize,
}

impl RowSpan<'_> {
    /// Appends `cell(row in the span, place among the wanted columns, that column)` for every cell.
    #[inline]
    pub fn gather(
        &self,
        wanted: &mut [WantedColumn],
        cells: &mut Vec<f64>,
        mut cell: impl FnMut(usize, usize, &mut WantedColumn) -> std::result::Result<f64, Cause>,
    ) -> Result<usize> {
        let first = cells.len();
        let width = wanted.len();
        cells.resize(first + self.rows * width, 0.0);
        for row in 0..self.rows {
            let slots = cells[first + row * width..].iter_mut();
            for (place, (slot, wanted)) in slots.zip(&mut *wanted).enumerate() {
                match cell(row, place, wanted) {
                    Ok(value) => *slot = value,
                    Err(cause) => {
                        cells.truncate(first + row * width);
                        let column = &self.columns[wanted.column].name;
                        let row = self.first_row + row as u64;
                        fail!(Data, "{}, row {row}, column {column:?}: {cause}", self.table);
                    }
                }
            }
        }
        Ok(self.rows)
    }
}
