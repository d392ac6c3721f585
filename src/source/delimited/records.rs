//! The rows of delimited text, as cells of bytes.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use csv_core::ReadRecordResult;

use super::dialect::Dialect;
use crate::error::{AtPath, Error, Result};
use crate::limits;
use crate::source::byte_source::ByteSource;
use crate::source::prefetch::{CHUNK_BYTES, Prefetcher};

/// Several rows of even a wide table, so that most rows lie whole in the buffer.
const BUFFER_BYTES: usize = 1 << 18;

/// A file's rows, without the empty ones.
pub struct Records {
    path: PathBuf,
    delimiter: u8,
    text: BufReader<Box<dyn Read + Send>>,
    parser: csv_core::Reader,
    /// The row's cells end to end, and where each ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// Where each cell is in `bytes`.
    cells: Vec<(usize, usize)>,
    /// The line on which the row starts, from 1; and the line that reading has reached.
    pub line: u64,
    next_line: u64,
    pub bytes_read: u64,
}

impl Records {
    pub fn open(bytes: &ByteSource, dialect: Dialect) -> Result<Self> {
        Self::over(BufReader::with_capacity(BUFFER_BYTES, bytes.text()?), &bytes.path, dialect)
    }

    /// For reading a whole file. A pipe's rows could not wait for a chunk to fill.
    pub fn open_ahead(bytes: &ByteSource, dialect: Dialect) -> Result<Self> {
        let text = Box::new(Prefetcher::new(bytes.text()?));
        Self::over(BufReader::with_capacity(CHUNK_BYTES, text), &bytes.path, dialect)
    }

    fn over(
        mut text: BufReader<Box<dyn Read + Send>>,
        path: &Path,
        dialect: Dialect,
    ) -> Result<Self> {
        let mut line = 1;
        while line <= dialect.skip_lines as u64
            && (&mut text).take(limits::LINE_BYTES).skip_until(b'\n').at(path)? > 0
        {
            line += 1;
        }
        Ok(Self {
            path: path.into(),
            delimiter: dialect.delimiter,
            parser: csv_core::ReaderBuilder::new().delimiter(dialect.delimiter).build(),
            bytes: vec![0; 1 << 10],
            ends: vec![0; 1 << 6],
            cells: Vec::new(),
            next_line: line,
            bytes_read: 0,
            line,
            text,
        })
    }

    /// Moves to the next row, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        while let Some(count) = self.parse()? {
            let ends = self.ends[..count].iter().copied();
            let is_blank =
                |(start, end): &(usize, usize)| self.bytes[*start..*end].trim_ascii().is_empty();
            self.cells.clear();
            self.cells.extend(
                [0].into_iter()
                    .chain(ends.clone())
                    .zip(ends)
                    .filter(|cell| self.delimiter != b' ' || !is_blank(cell)),
            );
            if !self.cells.iter().all(is_blank) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns how many cells the next row has.
    fn parse(&mut self) -> Result<Option<usize>> {
        let (mut filled, mut count, mut taken) = (0, 0, 0);
        loop {
            if taken == 0 {
                self.pass_empty_lines();
            }
            let input = match self.text.fill_buf() {
                Ok(input) => input,
                Err(error) => {
                    return Err(self.fault(format!("it is damaged or cut short: {error}")));
                }
            };
            if taken == 0 && input.first().is_some_and(|byte| b"\r\n".contains(byte)) {
                continue;
            }
            let (outcome, used, written, ended) =
                self.parser.read_record(input, &mut self.bytes[filled..], &mut self.ends[count..]);
            self.next_line += input[..used].iter().filter(|&&byte| byte == b'\n').count() as u64;
            self.consume(used);
            (filled, count, taken) = (filled + written, count + ended, taken + used as u64);
            if taken > limits::LINE_BYTES || count > 2 * limits::COLUMNS {
                let (most, cells) = (limits::LINE_BYTES >> 20, limits::COLUMNS);
                return Err(self.fault(format!("the row is past the limit of {most} MiB or {cells} cells; is a quote left open?")));
            }
            match outcome {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => self.bytes.resize(2 * self.bytes.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::Record => return Ok(Some(count)),
                ReadRecordResult::End => return Ok(None),
            }
        }
    }

    #[inline]
    fn pass_empty_lines(&mut self) {
        while let [byte @ (b'\r' | b'\n'), ..] = self.text.buffer() {
            self.next_line += u64::from(*byte == b'\n');
            self.consume(1);
        }
        self.line = self.next_line;
    }

    #[inline]
    fn consume(&mut self, bytes: usize) {
        self.text.consume(bytes);
        self.bytes_read += bytes as u64;
    }

    /// The buffered text from the next row on.
    #[inline]
    pub fn buffered(&mut self) -> &[u8] {
        self.pass_empty_lines();
        self.text.buffer()
    }

    /// Passes over lines of the buffered text that were read some other way.
    #[inline]
    pub fn pass(&mut self, lines: usize, bytes: usize) {
        self.consume(bytes);
        self.next_line += lines as u64;
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// A cell without the spaces around it, or the quotes that spaces hid from the parser.
    #[inline]
    pub fn cell(&self, column: usize) -> &[u8] {
        match self.bytes[self.cells[column].0..self.cells[column].1].trim_ascii() {
            [b'"', inner @ .., b'"'] => inner.trim_ascii(),
            cell => cell,
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|column| self.cell(column))
    }

    pub fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::Data(format!("{}, line {}: {cause}", self.path.display(), self.line))
    }
}
