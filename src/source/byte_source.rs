//! From a file or a pipe to bytes that can be read from the top more than once.

use std::fs::File;
use std::io::{Read, Result as IoResult};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use tempfile::NamedTempFile;

use crate::error::{AtPath, Result, fail};
use crate::limits;

pub const GZIP: &[u8] = b"\x1f\x8b";

/// What has come through a pipe so far, kept until its last reading begins.
struct Pipe {
    live: Box<dyn Read + Send>,
    recorded: Vec<u8>,
    recording: bool,
}

#[derive(Clone)]
enum Origin {
    File,
    Pipe(Arc<Mutex<Pipe>>),
    Unpacked(Arc<NamedTempFile>),
}

#[derive(Clone)]
pub struct ByteSource {
    /// Its name in messages.
    pub path: PathBuf,
    origin: Origin,
}

impl ByteSource {
    /// `-` is standard input.
    pub fn new(path: &Path) -> Result<Self> {
        let (path, live): (&Path, Box<dyn Read + Send>) = if path == "-" {
            ("standard input".as_ref(), Box::new(std::io::stdin()))
        } else if path.metadata().at(path)?.is_file() {
            return Ok(Self { path: path.to_owned(), origin: Origin::File });
        } else {
            (path, Box::new(File::open(path).at(path)?))
        };
        let pipe = Pipe { live, recorded: Vec::new(), recording: true };
        Ok(Self { path: path.to_owned(), origin: Origin::Pipe(Arc::new(Mutex::new(pipe))) })
    }

    /// A temporary copy of `from`, for formats that cannot be read in one pass.
    pub fn unpack(path: &Path, from: impl Read) -> Result<Self> {
        let mut copy = NamedTempFile::new().at(&std::env::temp_dir())?;
        if std::io::copy(&mut from.take(limits::UNPACKED_BYTES + 1), &mut copy).at(path)?
            > limits::UNPACKED_BYTES
        {
            fail!(
                Data,
                "{} unpacks to more than the limit of {} GiB",
                path.display(),
                limits::UNPACKED_BYTES >> 30
            );
        }
        Ok(Self { path: path.to_owned(), origin: Origin::Unpacked(Arc::new(copy)) })
    }

    /// The same bytes in a file, if they are not yet.
    pub fn seekable(self) -> Result<Self> {
        if !self.is_pipe() {
            return Ok(self);
        }
        self.stop_recording();
        Self::unpack(&self.path, self.raw()?)
    }

    pub fn is_pipe(&self) -> bool {
        matches!(self.origin, Origin::Pipe(_))
    }

    /// Only one more reading may follow.
    pub fn stop_recording(&self) {
        if let Origin::Pipe(pipe) = &self.origin {
            lock(pipe).recording = false;
        }
    }

    /// Not for a pipe.
    pub fn file(&self) -> Result<File> {
        match &self.origin {
            Origin::Unpacked(copy) => copy.reopen().at(&self.path),
            _ => File::open(&self.path).at(&self.path),
        }
    }

    pub fn raw(&self) -> Result<Box<dyn Read + Send>> {
        Ok(match &self.origin {
            Origin::Pipe(pipe) => Box::new(Replay { pipe: pipe.clone(), at: 0 }),
            _ => Box::new(self.file()?),
        })
    }

    pub fn starts_with(&self, magic: &[u8]) -> Result<bool> {
        let mut start = Vec::new();
        self.raw()?.take(magic.len() as u64).read_to_end(&mut start).at(&self.path)?;
        Ok(start == magic)
    }

    /// Unzipped, as UTF-8, and without any byte-order mark.
    pub fn text(&self) -> Result<Box<dyn Read + Send>> {
        let plain: Box<dyn Read + Send> = match self.starts_with(GZIP)? {
            true => Box::new(MultiGzDecoder::new(self.raw()?)),
            false => self.raw()?,
        };
        Ok(Box::new(
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain),
        ))
    }
}

fn lock(pipe: &Mutex<Pipe>) -> MutexGuard<'_, Pipe> {
    pipe.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Replay {
    pipe: Arc<Mutex<Pipe>>,
    at: usize,
}

impl Read for Replay {
    fn read(&mut self, buffer: &mut [u8]) -> IoResult<usize> {
        let pipe = &mut *lock(&self.pipe);
        let count = match pipe.recorded.get(self.at..).filter(|rest| !rest.is_empty()) {
            Some(mut rest) => rest.read(buffer)?,
            None if pipe.recording && self.at > limits::KEPT_BYTES => {
                let most = limits::KEPT_BYTES >> 30;
                return Err(std::io::Error::other(format!(
                    "looking ahead is past the limit of {most} GiB; use a file"
                )));
            }
            None => {
                let count = pipe.live.read(buffer)?;
                pipe.recorded.extend(&buffer[..if pipe.recording { count } else { 0 }]);
                count
            }
        };
        self.at += count;
        Ok(count)
    }
}
