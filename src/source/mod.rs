//! Tables of numbers from files, pipes, memory and built-in streams, read a block at a time.

mod built_in;
mod byte_source;
mod cell_conversion;
mod cell_syntax;
mod delimited;
mod frame;
mod libsvm;
mod numpy;
#[cfg(feature = "parquet")]
mod parquet;
mod prefetch;

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use built_in::pendulum::Pendulum;
pub use built_in::synthetic::{Generated, Stream, StreamKind};
pub(crate) use byte_source::ByteSource;
use cell_conversion::Cause;
pub(crate) use cell_conversion::{Levels, Meaning, UnknownValue};
pub(crate) use delimited::dialect::Dialect;
pub use delimited::dialect::TextOptions;
pub(crate) use delimited::records::Records;
pub use frame::Frame;
use serde::{Deserialize, Serialize, Serializer};

use crate::error::{Error, Result, fail};

/// Where rows come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// Delimited or LIBSVM text, gzipped or not; `.npy`, `.npz` or Parquet. `-` is standard input.
    File(#[serde(serialize_with = "lossy_path")] PathBuf),
    /// A built-in stream.
    Stream(Stream),
    /// The built-in pendulum.
    Pendulum(Pendulum),
    /// A table in memory. A run folder does not keep it.
    Frame(#[serde(skip)] Arc<Frame>),
}

pub(crate) fn lossy_path<S: Serializer>(
    path: &Path,
    out: S,
) -> std::result::Result<S::Ok, S::Error> {
    path.to_string_lossy().serialize(out)
}

impl FromStr for Input {
    type Err = Error;

    /// A path, or `stream:` and a [`Stream`] or a [`Pendulum`].
    fn from_str(text: &str) -> Result<Self> {
        match text.strip_prefix("stream:") {
            Some(rest) if rest.split(',').next() == Some("pendulum") => {
                Ok(Self::Pendulum(rest.parse()?))
            }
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
    /// Its first rows are all missing.
    Empty,
    /// With what it holds.
    #[cfg_attr(not(feature = "parquet"), expect(dead_code))]
    Unreadable(String),
}

#[derive(Clone, Debug, PartialEq)]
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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WantedColumn {
    pub column: usize,
    pub meaning: Meaning,
}

/// A table that can be read from the top any number of times.
pub(crate) trait Source {
    fn columns(&self) -> &[Column];
    /// A rough count, if there is one.
    fn expected_rows(&self) -> Option<u64>;
    /// The column that the format itself marks as the target.
    fn target(&self) -> Option<usize> {
        None
    }
    /// What the user should know about how it is being read.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
    /// Whether looking ahead in it costs memory.
    fn is_pipe(&self) -> bool {
        false
    }
    fn reader(&self) -> Result<Box<dyn Reader>>;
    /// As `reader`, but a pipe is no longer kept for another reading.
    fn last_reader(&self) -> Result<Box<dyn Reader>> {
        self.reader()
    }
}

pub(crate) trait Reader: Send {
    /// Appends the wanted cells of some rows, no more than `rows`, and returns how many; 0 at the
    /// end. No cell is infinite. After an error, the whole rows in `cells` are still good.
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
}

/// Where a table's rows are, for messages.
struct Place<'a> {
    name: &'a Path,
    columns: &'a [Column],
    first_row: u64,
}

impl Place<'_> {
    /// Appends `cell(row, place among the wanted, that one)` for each of `rows` rows.
    #[inline]
    fn gather(
        &self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
        mut cell: impl FnMut(usize, usize, &mut WantedColumn) -> std::result::Result<f64, Cause>,
    ) -> Result<usize> {
        let (first, width) = (cells.len(), wanted.len());
        cells.resize(first + rows * width, 0.0);
        for row in 0..rows {
            for (index, (to, own)) in
                cells[first + row * width..].iter_mut().zip(&mut *wanted).enumerate()
            {
                match cell(row, index, own) {
                    Ok(value) => *to = value,
                    Err(cause) => {
                        cells.truncate(first + row * width);
                        let (name, column) = (self.name.display(), &self.columns[own.column].name);
                        fail!(
                            Data,
                            "{name}, row {}, column {column:?}: {cause}",
                            self.first_row + row as u64
                        );
                    }
                }
            }
        }
        Ok(rows)
    }
}

/// Asks the readers of a pipe to stop waiting for it.
#[derive(Clone, Debug, Default)]
pub(crate) struct StopSignal(Arc<AtomicBool>);

impl StopSignal {
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// How to open an input.
#[derive(Clone, Debug, Default)]
pub(crate) struct OpenOptions {
    pub text: TextOptions,
    /// The columns of an earlier file, which a sparse format may leave unmentioned.
    pub known_columns: Vec<String>,
    /// Whether a line of text whose cells are all empty is a row, as `predict` needs.
    pub keep_empty_rows: bool,
    pub stop: StopSignal,
}

impl From<&TextOptions> for OpenOptions {
    fn from(text: &TextOptions) -> Self {
        Self { text: text.clone(), ..Self::default() }
    }
}

impl Input {
    pub(crate) fn open(&self, opening: &OpenOptions) -> Result<Box<dyn Source>> {
        let (options, known) = (&opening.text, &opening.known_columns);
        let bytes = match self {
            Self::Stream(stream) => return Ok(Box::new(built_in::Table::of_stream(stream)?)),
            Self::Pendulum(pendulum) => {
                return Ok(Box::new(built_in::Table::of_pendulum(pendulum)));
            }
            Self::Frame(frame) => return Ok(Box::new(frame::Table::new(frame.clone())?)),
            Self::File(path) => ByteSource::new(path)?,
        };
        Ok(if bytes.starts_with(numpy::array::MAGIC)? {
            Box::new(numpy::Table::of_npy(bytes.seekable()?)?)
        } else if bytes.starts_with(b"PK\x03\x04")? {
            Box::new(numpy::Table::of_npz(bytes.seekable()?)?)
        } else if bytes.starts_with(b"PAR1\x15")? {
            #[cfg(not(feature = "parquet"))]
            fail!(
                Data,
                "{} is Parquet, and this build lacks the feature `parquet`",
                bytes.path.display()
            );
            #[cfg(feature = "parquet")]
            Box::new(parquet::Table::open(bytes.seekable()?)?)
        } else if options.delimiter.is_none() && libsvm::is_libsvm(&bytes)? {
            Box::new(libsvm::Table::open(bytes.seekable()?, known)?)
        } else {
            Box::new(delimited::Table::open(bytes, options)?)
        })
    }

    /// Whether it can be read again.
    pub(crate) fn is_lasting(&self) -> bool {
        !matches!(self, Self::File(path) if path == "-" || path.starts_with("/dev") || !path.is_file())
    }
}
