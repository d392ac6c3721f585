//! From a file or a pipe to bytes or text that can be read from the top more than once.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::OpenOptions;
use super::gzip::{self, Gunzip};
use super::pipe::{GAVE_UP, Pipe, WholeLines};
use super::table::Pass;
use crate::error::{AtPath, Error, Result, fail};
use crate::limits;

#[derive(Clone)]
enum Storage {
    /// The file at the path.
    Named,
    Pipe(Arc<Pipe>),
    /// A temporary file. It has no name, so the system removes it however the process ends.
    Temporary(Arc<Mutex<File>>),
}

#[derive(Clone)]
pub struct ByteSource {
    /// Its path, or what stands for that in messages.
    pub path: PathBuf,
    storage: Storage,
    encoding: Option<&'static Encoding>,
}

impl ByteSource {
    /// `-` is standard input.
    pub fn open(path: &Path, options: &OpenOptions) -> Result<Self> {
        let encoding = options.text.encoding.as_deref().map(encoding_named).transpose()?;
        let shown: &Path = if path == "-" { "standard input".as_ref() } else { path };
        let storage = if path != "-" && path.metadata().at(path)?.is_file() {
            Storage::Named
        } else {
            Storage::Pipe(unless_stopped(Pipe::open(path, &options.stop, options.patience), shown)?)
        };
        Ok(Self { path: shown.to_owned(), storage, encoding })
    }

    /// A temporary copy of `content`, for formats that cannot be read in one pass.
    pub fn temporary(path: &Path, content: impl Read) -> Result<Self> {
        let mut copy = tempfile::tempfile().at(&std::env::temp_dir())?;
        let copied = std::io::copy(&mut content.take(limits::UNPACKED_BYTES + 1), &mut copy);
        if unless_stopped(copied, path)? > limits::UNPACKED_BYTES {
            let most = limits::UNPACKED_BYTES >> 30;
            fail!(Data, "{} unpacks to more than the limit of {most} GiB", path.display());
        }
        let storage = Storage::Temporary(Arc::new(copy.into()));
        Ok(Self { path: path.to_owned(), storage, encoding: None })
    }

    /// The same bytes in a file, if they are in a pipe.
    pub fn into_seekable(self) -> Result<Self> {
        match self.storage {
            Storage::Pipe(_) => Self::temporary(&self.path, self.raw(Pass::Last)?),
            _ => Ok(self),
        }
    }

    /// The same text in a file, if it is in a pipe.
    pub fn into_seekable_text(self) -> Result<Self> {
        match self.storage {
            Storage::Pipe(_) => Self::temporary(&self.path, self.text(Pass::Last)?),
            _ => Ok(self),
        }
    }

    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub fn pipe(&self) -> Option<Arc<Pipe>> {
        if let Storage::Pipe(pipe) = &self.storage { Some(pipe.clone()) } else { None }
    }

    /// The file that holds the bytes, which must not be in a pipe. The handles of a temporary file
    /// share one position; for a position of one's own, use `seekable`.
    pub fn file(&self) -> Result<File> {
        match &self.storage {
            Storage::Temporary(file) => {
                file.lock().unwrap_or_else(PoisonError::into_inner).try_clone().at(&self.path)
            }
            _ => File::open(&self.path).at(&self.path),
        }
    }

    /// A reader that can move about in the bytes, which must not be in a pipe.
    pub fn seekable(&self) -> Result<FileReader> {
        let file = match &self.storage {
            Storage::Temporary(file) => file.clone(),
            _ => Arc::new(self.file()?.into()),
        };
        Ok(FileReader { file, position: 0 })
    }

    /// The number of bytes, which must not be in a pipe.
    pub fn size(&self) -> Result<u64> {
        Ok(self.file()?.metadata().at(&self.path)?.len())
    }

    fn raw(&self, pass: Pass) -> Result<Box<dyn Read + Send>> {
        Ok(match &self.storage {
            Storage::Named => Box::new(self.file()?),
            Storage::Pipe(pipe) => Box::new(pipe.clone().read_from_top(pass)),
            Storage::Temporary(_) => Box::new(self.seekable()?),
        })
    }

    pub fn starts_with(&self, magic: &[u8]) -> Result<bool> {
        let mut start = Vec::new();
        let outcome = self.raw(Pass::Whole)?.take(magic.len() as u64).read_to_end(&mut start);
        unless_stopped(outcome, &self.path)?;
        Ok(start == magic)
    }

    /// The bytes unzipped, as UTF-8, and without any byte-order mark.
    pub fn text(&self, pass: Pass) -> Result<Box<dyn Read + Send>> {
        let unzipped: Box<dyn Read + Send> = match self.starts_with(gzip::MAGIC)? {
            true => Box::new(Gunzip::new(self.raw(pass)?)),
            false => self.raw(pass)?,
        };
        let text = DecodeReaderBytesBuilder::new()
            .encoding(self.encoding)
            .bom_override(true)
            .utf8_passthru(self.encoding.is_none())
            .strip_bom(true)
            .build(unzipped);
        Ok(if self.pipe().is_some() { Box::new(WholeLines::new(text)) } else { Box::new(text) })
    }
}

/// The encoding of a web label such as `windows-1252`, or of Python's spelling such as `latin-1`.
fn encoding_named(name: &str) -> Result<&'static Encoding> {
    let hyphenated = name.to_lowercase().replace('_', "-").replace("-sig", "");
    let labels = [hyphenated.replace('-', ""), hyphenated.replace("cp", "ms"), hyphenated];
    match labels.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes())) {
        Some(encoding) => Ok(encoding),
        None => fail!(
            Invalid,
            "`encoding` is a name such as windows-1252, shift_jis, gbk or utf-16le, not {name:?}"
        ),
    }
}

/// Where the stop signal leaves nothing that can be read, the error is an interruption.
fn unless_stopped<T>(outcome: std::io::Result<T>, path: &Path) -> Result<T> {
    match outcome {
        Err(error) if error.kind() == GAVE_UP && error.raw_os_error().is_none() => {
            Err(Error::Interrupted)
        }
        outcome => outcome.at(path),
    }
}

/// One of several readers of a file, with its own position.
pub struct FileReader {
    file: Arc<Mutex<File>>,
    position: u64,
}

impl FileReader {
    fn at_position<T>(
        &mut self,
        act: impl FnOnce(&mut File) -> std::io::Result<T>,
    ) -> std::io::Result<T> {
        let file = &mut *self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        let outcome = act(file)?;
        self.position = file.stream_position()?;
        Ok(outcome)
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.at_position(|file| file.read(buffer))
    }
}

impl Seek for FileReader {
    fn seek(&mut self, to: SeekFrom) -> std::io::Result<u64> {
        match to {
            SeekFrom::Start(position) => self.position = position,
            _ => _ = self.at_position(|file| file.seek(to))?,
        }
        Ok(self.position)
    }
}
