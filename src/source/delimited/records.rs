//! The rows of delimited text, as cells of bytes.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;

use csv_core::ReadRecordResult;

use super::dialect::{self, Dialect};
use crate::error::{AtPath, Error, Result};
use crate::limits;
use crate::source::byte_source::ByteSource;
use crate::source::prefetch::{CHUNK_BYTES, Prefetcher};
use crate::source::table::Pass;
use crate::source::{OpenOptions, TextOptions};

/// Several rows of even a wide table, so that most rows lie whole in the buffer.
const BUFFER_BYTES: usize = 1 << 18;

/// What a line, or a row with line ends in quotes, holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Cells,
    /// Only separators or empty quotes.
    EmptyCells,
    /// Only spaces.
    Nothing,
}

/// A cursor over the rows of some text.
pub struct Records {
    name: String,
    delimiter: u8,
    text: BufReader<Box<dyn Read + Send>>,
    parser: csv_core::Reader,
    /// The row's cells end to end, and where each ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// Where each cell is in `bytes`. With spaces as the delimiter, the empty ones are left out.
    cells: Vec<Range<usize>>,
    /// The lines on which the row starts and ends, counted from 1.
    pub first_line: u64,
    pub last_line: u64,
    /// The line that reading has reached.
    next_line: u64,
    pub bytes_read: u64,
    /// The last row ended with the text, without a line end.
    pub is_unterminated: bool,
    /// A fault in the text itself has ended the reading.
    is_broken: bool,
}

impl Records {
    /// The rows of a small file that starts on its first line, such as a table of settings.
    pub fn of_file(path: &Path) -> Result<Self> {
        let text = TextOptions { skip_lines: Some(0), ..TextOptions::default() };
        let bytes = ByteSource::open(path, &OpenOptions::from(&text))?;
        Self::open(&bytes, &Dialect::sniff(&bytes, &text)?, Pass::Whole)
    }

    pub(super) fn open(bytes: &ByteSource, dialect: &Dialect, pass: Pass) -> Result<Self> {
        let text = bytes.text(pass)?;
        // A pipe's rows cannot wait for a chunk to fill, and looking ahead seldom needs one.
        let mut text: BufReader<Box<dyn Read + Send>> =
            if pass == Pass::LookAhead || bytes.pipe().is_some() {
                BufReader::with_capacity(BUFFER_BYTES, text)
            } else {
                BufReader::with_capacity(CHUNK_BYTES, Box::new(Prefetcher::new(text)))
            };
        dialect::skip(&mut text, dialect.skip_lines).at(&bytes.path)?;
        let first_line = (dialect.skip_lines as u64).saturating_add(1);
        Ok(Self::over(text, bytes.name(), dialect.delimiter, first_line))
    }

    pub(super) fn over(
        text: BufReader<Box<dyn Read + Send>>,
        name: String,
        delimiter: u8,
        first_line: u64,
    ) -> Self {
        Self {
            parser: csv_core::ReaderBuilder::new().delimiter(delimiter).build(),
            bytes: vec![0; 1 << 10],
            ends: vec![0; 1 << 6],
            cells: Vec::new(),
            last_line: first_line - 1,
            next_line: first_line,
            bytes_read: 0,
            is_unterminated: false,
            is_broken: false,
            first_line,
            name,
            delimiter,
            text,
        }
    }

    /// Moves to the next row that has something in a cell, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        while let Some(content) = self.next_row()? {
            if content == Content::Cells {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Moves to the next line that is not empty, if there is one.
    pub(super) fn next_row(&mut self) -> Result<Option<Content>> {
        if self.is_broken {
            return Ok(None);
        }
        let start = self.start_row();
        let parsed = start.and_then(|first_byte| Ok((first_byte, self.parse_row()?)));
        self.is_broken = parsed.is_err();
        let (first_byte, Some(count)) = parsed? else { return Ok(None) };
        let ends = self.ends[..count].iter().copied();
        let spans = [0].into_iter().chain(ends.clone()).zip(ends).map(|(start, end)| start..end);
        let is_blank = |span: &Range<usize>| self.bytes[span.clone()].trim_ascii().is_empty();
        self.cells.clear();
        self.cells.extend(spans.filter(|span| self.delimiter != b' ' || !is_blank(span)));
        Ok(Some(if !self.cells.iter().all(is_blank) {
            Content::Cells
        } else if self.cells.len() > 1 || first_byte == Some(b'"') {
            Content::EmptyCells
        } else {
            Content::Nothing
        }))
    }

    /// Passes over empty lines, and returns the byte after them.
    fn start_row(&mut self) -> Result<Option<u8>> {
        while self.buffered().is_empty() && !self.fill()?.is_empty() {}
        Ok(self.text.buffer().first().copied())
    }

    fn fill(&mut self) -> Result<&[u8]> {
        match self.text.fill_buf() {
            Ok(_) => Ok(self.text.buffer()),
            Err(error) => Err(self.fault(format!("it is damaged or cut short: {error}"))),
        }
    }

    /// Returns how many cells the row has, or `None` at the end of the text.
    fn parse_row(&mut self) -> Result<Option<usize>> {
        let first_byte = self.bytes_read;
        let mut filled = 0;
        let mut count = 0;
        loop {
            let input = self.text.buffer();
            let last_byte_is = |used: usize, byte| input[..used].last() == Some(&byte);
            let is_at_end = input.is_empty();
            let (outcome, used, written, ended) =
                self.parser.read_record(input, &mut self.bytes[filled..], &mut self.ends[count..]);
            self.next_line += input[..used].iter().filter(|&&byte| byte == b'\n').count() as u64;
            self.last_line = self.next_line - u64::from(last_byte_is(used, b'\n'));
            self.consume(used);
            filled += written;
            count += ended;
            if self.bytes_read - first_byte > limits::LINE_BYTES || count > 2 * limits::COLUMNS {
                return Err(self.fault(format!(
                    "the row is past the limit of {} MiB or {} cells; is a quote left open?",
                    limits::LINE_BYTES >> 20,
                    limits::COLUMNS
                )));
            }
            match outcome {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => self.bytes.resize(2 * self.bytes.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::Record => {
                    self.is_unterminated = is_at_end;
                    return Ok(Some(count));
                }
                ReadRecordResult::End => return Ok(None),
            }
            self.fill()?;
        }
    }

    #[inline]
    fn consume(&mut self, bytes: usize) {
        self.text.consume(bytes);
        self.bytes_read += bytes as u64;
    }

    /// The buffered text from the next row on.
    #[inline]
    pub(super) fn buffered(&mut self) -> &[u8] {
        while let [byte @ (b'\r' | b'\n'), ..] = self.text.buffer() {
            self.next_line += u64::from(*byte == b'\n');
            self.consume(1);
        }
        self.first_line = self.next_line;
        self.text.buffer()
    }

    /// Passes over lines of the buffered text that were read some other way.
    #[inline]
    pub(super) fn pass_over(&mut self, lines: usize, bytes: usize) {
        self.consume(bytes);
        self.next_line += lines as u64;
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// A cell without the spaces around it, or the quotes that spaces hid from the parser.
    #[inline]
    pub fn cell(&self, column: usize) -> &[u8] {
        match self.bytes[self.cells[column].clone()].trim_ascii() {
            [b'"', inner @ .., b'"'] => inner.trim_ascii(),
            cell => cell,
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|column| self.cell(column))
    }

    /// An error that names the file and the row's line.
    pub fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::Data(format!("{}, line {}: {cause}", self.name, self.first_line))
    }
}
