//! The consecutive rows of one input that a run has read, and how it knows them again.

use std::ops::Range;
use std::path::absolute;

use super::reading::{block_rows, skip_to};
use crate::error::{Result, fail};
use crate::format::{Document, stored};
use crate::source::{Input, Reader, Table, WantedColumn};

/// An input is recognised by this many of a span's first rows.
const FINGERPRINT_ROWS: u64 = 1000;

#[derive(Clone, Debug)]
pub struct InputSpan {
    pub input: Input,
    pub start: u64,
    /// Rows read so far.
    pub rows: u64,
    /// Where it was asked to end.
    pub end: u64,
    /// The rows that the learners had been given before it.
    pub learned_before: u64,
    fingerprint: u64,
    fingerprint_rows: u64,
    /// The CRC-32 of all its cells, unless it is from a format that had none.
    checksum: Option<u32>,
}

impl InputSpan {
    pub fn new(input: &Input, rows: Option<Range<u64>>) -> Result<Self> {
        let Range { start, end } = rows.unwrap_or(0..u64::MAX);
        if start >= end {
            fail!(Invalid, "`rows={start}:{end}` selects no rows");
        }
        // A run may be resumed from another working directory.
        let input = match input {
            Input::File(path) if input.is_lasting() => Input::File(absolute(path)?),
            Input::Files(paths) if input.is_lasting() => {
                Input::Files(paths.iter().map(absolute).collect::<std::io::Result<_>>()?)
            }
            other => other.clone(),
        };
        Ok(Self {
            input,
            start,
            rows: 0,
            end,
            learned_before: 0,
            fingerprint: 0,
            fingerprint_rows: 0,
            checksum: Some(0),
        })
    }

    /// The rows that it has yet to read.
    pub fn rest(&self) -> Range<u64> {
        self.start + self.rows..self.end
    }

    /// Adds rows of `width` cells.
    pub fn take(&mut self, cells: &[f64], width: usize) {
        let unseen =
            cells.chunks(width).skip(self.fingerprint_rows.saturating_sub(self.rows) as usize);
        for row in unseen.take((FINGERPRINT_ROWS - self.fingerprint_rows) as usize) {
            for value in row {
                let bits = if value.is_nan() { 1 } else { (value + 0.0).to_bits() };
                self.fingerprint =
                    (self.fingerprint.rotate_left(23) ^ bits).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            }
            self.fingerprint_rows += 1;
        }
        self.checksum = self.checksum.map(|checksum| extend_checksum(checksum, cells));
        self.rows += (cells.len() / width) as u64;
    }

    /// Whether both have the same rows, as far as they can tell.
    pub fn has_same_rows(&self, other: &Self) -> bool {
        let checksums_agree = self.checksum.zip(other.checksum).is_none_or(|(a, b)| a == b);
        self.rows == other.rows && self.fingerprint == other.fingerprint && checksums_agree
    }

    /// Whether `source` has the same first rows in the same place. A span without rows has none.
    pub fn begins_in(&self, source: &Table, wanted: &[WantedColumn]) -> Result<bool> {
        let again = self.read_again(source.reader()?, wanted, self.fingerprint_rows);
        Ok(self.fingerprint_rows > 0
            && again.is_some_and(|(again, _)| again.fingerprint == self.fingerprint))
    }

    /// Reads all its rows again. If they are the same, returns the reader, which is then just past them.
    pub fn verify(
        &mut self,
        reader: Box<dyn Reader>,
        wanted: &[WantedColumn],
    ) -> Option<Box<dyn Reader>> {
        let (again, reader) = self.read_again(reader, wanted, self.rows)?;
        (self.rows == 0 || self.has_same_rows(&again)).then(|| {
            self.checksum = again.checksum;
            reader
        })
    }

    /// A span of its first `rows` rows as `reader` has them, unless they cannot be read.
    fn read_again(
        &self,
        reader: Box<dyn Reader>,
        wanted: &[WantedColumn],
        rows: u64,
    ) -> Option<(Self, Box<dyn Reader>)> {
        let mut reader = skip_to(reader, self.start).ok()?;
        let mut again = self.emptied();
        let mut wanted = wanted.to_vec();
        let mut cells = Vec::new();
        while again.rows < rows {
            cells.clear();
            let count = (rows - again.rows).min(block_rows(wanted.len()) as u64) as usize;
            reader.read(&mut wanted, count, &mut cells).ok().filter(|&count| count > 0)?;
            again.take(&cells, wanted.len());
        }
        Some((again, reader))
    }

    /// The same place, with no rows read.
    pub fn emptied(&self) -> Self {
        Self { rows: 0, fingerprint: 0, fingerprint_rows: 0, checksum: Some(0), ..self.clone() }
    }

    pub fn store(&self) -> stored::InputSpan {
        stored::InputSpan {
            input: Document::of(&self.input),
            start: self.start,
            rows: self.rows,
            end: self.end,
            learned_before: self.learned_before,
            fingerprint: self.fingerprint,
            fingerprint_rows: self.fingerprint_rows,
            checksum: self.checksum,
        }
    }

    pub fn load(stored: &stored::InputSpan) -> Result<Self> {
        Ok(Self {
            input: stored.input.read()?,
            start: stored.start,
            rows: stored.rows,
            end: stored.end,
            learned_before: stored.learned_before,
            fingerprint: stored.fingerprint,
            fingerprint_rows: stored.fingerprint_rows,
            checksum: stored.checksum,
        })
    }
}

/// Formats differ in the bits of a missing cell and in the sign of 0, so those do not count.
fn extend_checksum(checksum: u32, cells: &[f64]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(checksum);
    let mut plain = [0.0; 512];
    for cells in cells.chunks(plain.len()) {
        for (to, &cell) in plain.iter_mut().zip(cells) {
            *to = if cell.is_nan() { f64::INFINITY } else { cell + 0.0 };
        }
        hasher.update(bytemuck::cast_slice(&plain[..cells.len()]));
    }
    hasher.finalize()
}
