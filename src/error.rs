//! The crate's one error type.

use std::path::{Path, PathBuf};

/// What went wrong, in words meant for the user. Options are named as [`option_spelling`](crate::option_spelling) says.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A flag, setting or argument is wrong, or past a limit.
    #[error("{0}")]
    Invalid(String),
    /// The data cannot be used as it is.
    #[error("{0}")]
    Data(String),
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
    /// A write failed, and the writer does not know the file's name.
    #[error("{0}")]
    Write(#[from] std::io::Error),
    /// The caller asked a run to stop.
    #[error("interrupted")]
    Interrupted,
    /// A run stopped partway, and its folder holds the work that it had done.
    #[error("{cause}\nThe first {rows} rows are saved")]
    Saved {
        /// Why it stopped.
        cause: Box<Error>,
        /// The rows in the checkpoint.
        rows: u64,
        /// The run folder.
        folder: PathBuf,
    },
    /// The GPU is missing, too small, or failed.
    #[error("GPU: {0}")]
    Device(String),
}

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns early with an [`Error`] of the named kind and a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::error::Error::$kind(format!($($message)*)))
    };
}
pub(crate) use fail;

/// Attaches the path to an I/O error.
pub(crate) trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> AtPath<T> for std::result::Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.to_owned(), source: source.into() })
    }
}

impl Error {
    /// Whether a run stopped because it was asked to.
    pub fn is_interruption(&self) -> bool {
        matches!(self, Self::Interrupted)
            || matches!(self, Self::Saved { cause, .. } if cause.is_interruption())
    }

    /// Names the file in an error that came from its bytes alone.
    pub(crate) fn in_file(self, path: &Path) -> Self {
        match self {
            Self::Write(source) => Self::Io { path: path.to_owned(), source },
            Self::Data(cause) => Self::Data(format!("{}: {cause}", path.display())),
            other => other,
        }
    }
}

/// The error for a name that is not among `valid`, with the nearest one if any is close.
pub(crate) fn unknown<'a>(
    kind: &str,
    name: &str,
    valid: impl IntoIterator<Item = &'a str>,
) -> Error {
    let valid: Vec<&str> = valid.into_iter().collect();
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    let nearest = valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint = match nearest {
        Some(nearest) if likeness(nearest) > 0.75 => format!(" Did you mean {nearest:?}?"),
        _ => String::new(),
    };
    Error::Invalid(format!("no {kind} is named {name:?}.{hint} There are: {}", listed(&valid)))
}

/// Names for a message: quoted, and cut short when there are many.
pub(crate) fn listed(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 24;
    let shown: Vec<String> =
        names.iter().take(SHOWN).map(|n| format!("{:?}", n.as_ref())).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A count for a message, with its thousands marked and its noun to match.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}
