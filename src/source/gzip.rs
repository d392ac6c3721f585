//! Unzips gzip's members one after another. As with `gunzip`, zeros may pad the end of a member.

use std::io::{BufRead, BufReader, Read, Result};

use flate2::bufread::GzDecoder;

pub const MAGIC: &[u8] = b"\x1f\x8b";

pub struct Gunzip<R> {
    /// The member being read; `None` after the last.
    member: Option<GzDecoder<BufReader<R>>>,
}

impl<R: Read> Gunzip<R> {
    pub fn new(zipped: R) -> Self {
        Self { member: Some(GzDecoder::new(BufReader::with_capacity(1 << 15, zipped))) }
    }
}

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        while let Some(member) = self.member.as_mut().filter(|_| !buffer.is_empty()) {
            if let count @ 1.. = member.read(buffer)? {
                return Ok(count);
            }
            match member.get_mut().fill_buf()? {
                [] => self.member = None,
                [0, ..] => member.get_mut().consume(1),
                _ => self.member = self.member.take().map(|done| GzDecoder::new(done.into_inner())),
            }
        }
        Ok(0)
    }
}
