//! An opened input of any format: what is known about it, and how to start a reader on it.

use std::sync::{Arc, OnceLock};

use super::pipe::Pipe;
use super::{Column, Reader, Source, UnusableArray};
use crate::error::{Error, Result};

/// What a reader is for. It decides how long a pipe is waited for, and whether it is kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pass {
    LookAhead,
    Whole,
    Last,
}

pub type StartReader = Arc<dyn Fn(Pass) -> Result<Box<dyn Reader>> + Send + Sync>;

#[derive(Clone)]
pub struct Table {
    /// Its name in messages.
    pub name: String,
    pub columns: Vec<Column>,
    pub unusable_arrays: Vec<UnusableArray>,
    /// A count or an estimate of its rows. A pipe has neither.
    pub rows: Option<u64>,
    /// Its count of rows is exact, and skipping any number of them costs little.
    pub can_seek: bool,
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
        rows: Option<u64>,
        start: impl Fn(Pass) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.to_string(),
            columns,
            unusable_arrays: Vec::new(),
            rows,
            can_seek: false,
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
        self.rows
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

/// The error for a cell that is placed by its row, as opposed to a line of text.
pub fn cell_fault(table: &str, row: u64, column: &Column, cause: &str) -> Error {
    Error::Data(format!("{table}, row {row}, column {:?}: {cause}", column.name))
}
