//! An opened input of any format: what is known about it, and how to start a reader on it.

use std::sync::{Arc, OnceLock};

use super::pipe::Pipe;
use super::{Column, Reader, UnusableArray};
use crate::error::Result;

/// What a reader is for. It decides how long a pipe is waited for, and whether it is kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pass {
    LookAhead,
    Whole,
    Last,
}

pub type StartReader = Arc<dyn Fn(Pass) -> Result<Box<dyn Reader>> + Send + Sync>;

/// A table that can be read from the top any number of times.
#[derive(Clone)]
pub struct Table {
    /// Its name in messages.
    pub name: String,
    pub columns: Vec<Column>,
    pub unusable_arrays: Vec<UnusableArray>,
    /// A count or an estimate of its rows. A pipe has neither, and a reversed table has a count.
    pub expected_rows: Option<u64>,
    /// The column that the format itself marks as the target.
    pub target: Option<usize>,
    /// How many environments take turns in its rows, if its arrays' shapes say so.
    pub environments: Option<usize>,
    /// Readers give the input's last row first, because the input has its newest first.
    pub is_reversed: bool,
    /// Its count of rows is exact, and skipping any number of them costs little.
    pub(super) can_seek: bool,
    pub(super) notes: Vec<String>,
    /// Notes that a reader may fill in.
    pub(super) late_notes: Vec<Arc<OnceLock<String>>>,
    pub(super) pipes: Vec<Arc<Pipe>>,
    pub(super) start: StartReader,
    /// Starts a reader a few dozen rows before the end, where the format can do so cheaply.
    pub(super) start_near_end: Option<StartReader>,
}

impl Table {
    pub(super) fn new<R: Reader + 'static>(
        name: impl ToString,
        columns: Vec<Column>,
        expected_rows: Option<u64>,
        start: impl Fn(Pass) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.to_string(),
            columns,
            unusable_arrays: Vec::new(),
            expected_rows,
            can_seek: false,
            target: None,
            environments: None,
            notes: Vec::new(),
            late_notes: Vec::new(),
            pipes: Vec::new(),
            is_reversed: false,
            start: Arc::new(move |pass| Ok(Box::new(start(pass)?))),
            start_near_end: None,
        }
    }

    /// The same table, with each of its readers passed through `wrap`.
    pub(super) fn wrap_readers(
        self,
        wrap: impl Fn(Box<dyn Reader>, Pass) -> Box<dyn Reader> + Send + Sync + 'static,
    ) -> Self {
        let start = self.start;
        Self { start: Arc::new(move |pass| Ok(wrap(start(pass)?, pass))), ..self }
    }

    pub fn column_names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| &*column.name).collect()
    }

    /// What the user should know about how it is read. Reading can add to the notes, so ask again
    /// afterwards.
    pub fn notes(&self) -> Vec<String> {
        let late = self.late_notes.iter().filter_map(|note| note.get());
        self.notes.iter().chain(late).cloned().collect()
    }

    /// The input's last row, if readers begin with that.
    pub fn reversed_from(&self) -> Option<u64> {
        self.expected_rows.filter(|_| self.is_reversed).map(|rows| rows.saturating_sub(1))
    }

    /// Whether looking ahead in it costs memory and may have to wait.
    pub fn is_pipe(&self) -> bool {
        !self.pipes.is_empty()
    }

    /// Whether looking ahead gave up waiting for a pipe, so that more rows may come than it saw.
    pub fn is_cut_short(&self) -> bool {
        self.pipes.iter().any(|pipe| pipe.is_cut_short())
    }

    /// How many rows to look at for a pattern down a column.
    pub fn rows_to_sample(&self) -> usize {
        if self.is_pipe() { 1000 } else { 100_000 }
    }

    /// A reader for looking ahead. On a slow pipe it ends after the lines that have arrived.
    pub fn reader(&self) -> Result<Box<dyn Reader>> {
        (self.start)(Pass::LookAhead)
    }

    /// A reader that waits for a pipe's real end, and keeps the pipe in memory for later readers.
    pub fn whole_reader(&self) -> Result<Box<dyn Reader>> {
        (self.start)(Pass::Whole)
    }

    /// A reader that hands over a pipe's rows as they arrive. No other reader may follow it.
    pub fn last_reader(&self) -> Result<Box<dyn Reader>> {
        (self.start)(Pass::Last)
    }
}
