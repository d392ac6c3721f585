//! From a path to UTF-8 text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::error::{AtPath, Result, fail};

pub const GZIP: &[u8] = b"\x1f\x8b";

pub fn open(path: &Path) -> Result<File> {
    // Files are read more than once, and a pipe would give each reading a different part.
    if !path.metadata().at(path)?.is_file() {
        fail!(Data, "{} is not a regular file; save a pipe's output to one first", path.display());
    }
    File::open(path).at(path)
}

pub fn starts_with(path: &Path, magic: &[u8]) -> Result<bool> {
    let mut start = Vec::new();
    open(path)?.take(magic.len() as u64).read_to_end(&mut start).at(path)?;
    Ok(start == magic)
}

/// The file, unzipped and without any byte-order mark.
pub fn text(path: &Path) -> Result<Box<dyn Read + Send>> {
    let file = open(path)?;
    let plain: Box<dyn Read + Send> = match starts_with(path, GZIP)? {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain)))
}
