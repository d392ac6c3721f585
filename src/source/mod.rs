//! Tables of numbers from files and from built-in streams, read a block at a time.

mod bytes;
mod cell;
pub(crate) mod dialect;
mod npy;
pub(crate) mod synthetic;
pub(crate) mod text;

use std::path::PathBuf;
use std::str::FromStr;

pub(crate) use cell::Labels;
use dialect::TextOptions;
use serde::Serialize;
use synthetic::Stream;

use crate::error::{Error, Result};

/// Where rows come from.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// Delimited text, gzipped or not, or a `.npy` array.
    File(#[serde(serialize_with = "crate::results::folder::lossy_path")] PathBuf),
    /// A built-in stream.
    Stream(Stream),
}

impl FromStr for Input {
    type Err = Error;

    /// A path, or `stream:` and a [`Stream`].
    fn from_str(text: &str) -> Result<Self> {
        match text.strip_prefix("stream:") {
            Some(stream) => Ok(Self::Stream(stream.parse()?)),
            None => Ok(Self::File(text.into())),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Number,
    /// With one of its cells.
    Text(String),
    Empty,
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub name: String,
    pub kind: Kind,
    /// The header has no name for it, as for the index that pandas writes.
    pub unnamed: bool,
}

impl Column {
    fn numeric(name: impl ToString) -> Self {
        Self { name: name.to_string(), kind: Kind::Number, unnamed: false }
    }
}

/// A column to read.
#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    pub column: usize,
    /// For text: turns each label into its number.
    pub labels: Option<Labels>,
}

/// A table that can be read from the top any number of times.
pub(crate) trait Source {
    fn columns(&self) -> &[Column];
    /// A rough count.
    fn expected_rows(&self) -> u64;
    /// What the user should know about how it is being read.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
    fn reader(&self) -> Result<Box<dyn Reader>>;
}

pub(crate) trait Reader: Send {
    /// Passes over up to `rows` rows, and returns how many there were.
    fn skip(&mut self, rows: u64) -> Result<u64>;
    /// Appends the wanted cells of up to `rows` rows, all finite, and returns how many there were.
    fn read(&mut self, wanted: &mut [Wanted], rows: usize, cells: &mut Vec<f64>) -> Result<usize>;
}

impl Input {
    pub(crate) fn open(&self, options: &TextOptions) -> Result<Box<dyn Source>> {
        Ok(match self {
            Self::Stream(stream) => Box::new(synthetic::Table::new(stream)?),
            Self::File(path) if bytes::starts_with(path, npy::MAGIC)? => {
                Box::new(npy::Array::open(path)?)
            }
            Self::File(path) => Box::new(text::Table::open(path, options)?),
        })
    }
}
