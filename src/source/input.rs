//! Where rows come from, and which format reads them.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::byte_source::ByteSource;
use super::table::Table;
use super::{
    Frame, OpenOptions, Pendulum, Stream, built_in, concatenation, delimited, foreign_formats,
    in_memory_table, libsvm, numpy, sentinels, time_order, totals_row,
};
use crate::error::{Error, Result, fail};

/// Where rows come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Input {
    /// Delimited or LIBSVM text, gzipped or not; `.npy`, `.npz`, HDF5, Parquet, a folder of Parquet
    /// files, or a Minari dataset's folder. `-` is standard input.
    File(#[serde(serialize_with = "lossy_path")] PathBuf),
    /// Several such files, one after another. Their columns are matched by name.
    Files(#[serde(serialize_with = "lossy_paths")] Vec<PathBuf>),
    /// A built-in stream.
    Stream(Stream),
    /// The built-in pendulum.
    Pendulum(Pendulum),
    /// A table in memory. A run folder does not keep it.
    Frame(#[serde(skip)] Arc<Frame>),
}

fn lossy_path<S: Serializer>(path: &Path, out: S) -> std::result::Result<S::Ok, S::Error> {
    path.to_string_lossy().serialize(out)
}

fn lossy_paths<S: Serializer>(paths: &[PathBuf], out: S) -> std::result::Result<S::Ok, S::Error> {
    out.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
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

impl Input {
    /// The input that a user's arguments name: several files, or one path or built-in stream.
    pub fn from_arguments(paths: &[PathBuf]) -> Result<Self> {
        match paths {
            [path] => path.to_str().map_or_else(|| Ok(Self::File(path.clone())), str::parse),
            _ => Ok(Self::Files(paths.to_vec())),
        }
    }

    /// The files or folders that it reads.
    pub fn paths(&self) -> &[PathBuf] {
        match self {
            Self::File(path) => std::slice::from_ref(path),
            Self::Files(paths) => paths,
            _ => &[],
        }
    }

    /// Whether it can be read again.
    pub(crate) fn is_lasting(&self) -> bool {
        let lasts = |path: &PathBuf| {
            path != "-" && !path.starts_with("/dev") && (path.is_file() || path.is_dir())
        };
        self.paths().iter().all(lasts)
    }

    pub(crate) fn open(&self, options: &OpenOptions) -> Result<Table> {
        match self {
            Self::Stream(stream) => built_in::open_stream(stream),
            Self::Pendulum(pendulum) => Ok(built_in::open_pendulum(pendulum)),
            Self::Frame(frame) => clean(in_memory_table::open(frame, &options.text)?, options),
            Self::File(path) => clean(open_path(path, options)?, options),
            Self::Files(paths) => open_paths(paths, options),
        }
    }
}

/// Applies the rules that hold for a user's table in any format.
fn clean(table: Table, options: &OpenOptions) -> Result<Table> {
    let table = sentinels::watch(totals_row::leave_out(table)?, &options.text);
    if options.text.keep_order { Ok(table) } else { time_order::oldest_first(table) }
}

fn open_paths(paths: &[PathBuf], options: &OpenOptions) -> Result<Table> {
    let open_all = |options: &OpenOptions| -> Result<Vec<Table>> {
        paths.iter().map(|path| clean(open_path(path, options)?, options)).collect()
    };
    let mut parts = open_all(options)?;
    // A LIBSVM file has only the columns up to its own highest index.
    if parts.iter().all(|part| part.target.is_some())
        && parts.windows(2).any(|pair| pair[0].columns != pair[1].columns)
    {
        let mut widened = options.clone();
        let columns = parts.iter().flat_map(|part| &part.columns);
        widened.known_columns.extend(columns.map(|column| column.name.clone()));
        parts = open_all(&widened)?;
    }
    if let Some(part) = parts.iter().find(|part| part.is_reversed && options.keep_empty_rows) {
        fail!(
            Data,
            "{} has its newest row first, so predict from it alone, or add `keep_order=true`",
            part.name
        );
    }
    concatenation::join(parts)
}

/// The file with the episodes, if `path` is a Minari dataset's folder or the `data` in it.
fn minari_file(path: &Path) -> Result<Option<PathBuf>> {
    let folders = [path.join("data"), path.into()];
    let file =
        folders.iter().map(|folder| folder.join("main_data.hdf5")).find(|file| file.is_file());
    if file.is_none()
        && folders
            .iter()
            .any(|folder| folder.join("metadata.json").is_file() && folder.join("0").is_dir())
    {
        fail!(
            Data,
            "{} is a Minari dataset that is not stored as HDF5; in Python, give what minari.load_dataset returns",
            path.display()
        );
    }
    Ok(file)
}

fn open_path(path: &Path, options: &OpenOptions) -> Result<Table> {
    if let Some(file) = minari_file(path)? {
        return open_path(&file, options);
    }
    #[cfg(feature = "parquet")]
    if path != "-" && path.is_dir() {
        return super::parquet::open_folder(path, options);
    }
    let bytes = ByteSource::open(path, options)?;
    if bytes.starts_with(numpy::MAGIC)? {
        numpy::open_npy(bytes.into_seekable()?, &options.text)
    } else if bytes.starts_with(b"PK\x03\x04")? {
        numpy::open_npz(bytes.into_seekable()?, &options.text)
    } else if bytes.starts_with(b"\x89HDF\r\n\x1a\n")? {
        #[cfg(not(feature = "hdf5"))]
        fail!(Data, "{} is HDF5, and this build lacks the feature \"hdf5\"", bytes.name());
        #[cfg(feature = "hdf5")]
        super::hdf5::open(&bytes.into_seekable()?, &options.text)
    } else if bytes.starts_with(b"PAR1\x15")? {
        #[cfg(not(feature = "parquet"))]
        fail!(Data, "{} is Parquet, and this build lacks the feature \"parquet\"", bytes.name());
        #[cfg(feature = "parquet")]
        super::parquet::open_file(bytes.into_seekable()?, &options.text, &[])
    } else {
        foreign_formats::refuse(&bytes, &options.text)?;
        if options.text.delimiter.is_none() && libsvm::is_libsvm(&bytes)? {
            libsvm::open(bytes.into_seekable_text()?, options)
        } else {
            delimited::open(bytes, options)
        }
    }
}
