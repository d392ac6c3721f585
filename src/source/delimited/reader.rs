//! Turns the data rows of delimited text into numbers.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use super::fast_line::FastLineParser;
use super::layout::Layout;
use super::records::{Content, Records};
use crate::error::{Result, counted};
use crate::source::byte_source::ByteSource;
use crate::source::cell_conversion::append_row;
use crate::source::{Meaning, Reader, UnknownValue, WantedColumn};

/// Less text than this is parsed on one core.
const PARALLEL_BYTES: usize = 1 << 18;

/// What all the readers of one file share.
pub struct DelimitedFile {
    pub bytes: ByteSource,
    pub layout: Layout,
    pub keep_empty_rows: bool,
    pub empty_rows_note: Arc<OnceLock<String>>,
}

impl DelimitedFile {
    /// With one column, an empty line between rows is a row whose cell is missing.
    fn keeps_empty_lines(&self) -> bool {
        self.keep_empty_rows && self.layout.columns.len() == 1
    }

    fn may_have_simple_lines(&self) -> bool {
        let delimiter = self.layout.dialect.delimiter;
        // A delimiter that can be part of a number would be read as that.
        let is_in_numbers = delimiter.is_ascii_alphanumeric() || b"+-.".contains(&delimiter);
        !self.layout.syntax.decimal_comma && !is_in_numbers && !self.keeps_empty_lines()
    }
}

pub struct DelimitedReader {
    file: Arc<DelimitedFile>,
    records: Records,
    /// Cells that were parsed on all cores before their turn.
    parsed: VecDeque<f64>,
    /// Where the text ends that has been tried on all cores.
    tried_until: u64,
    /// The row that `records` is on, if it has not been handed over.
    waiting: Option<Content>,
    /// The last line that has been handed over, where empty lines are rows.
    last_line: u64,
}

impl DelimitedReader {
    pub fn new(file: Arc<DelimitedFile>, records: Records) -> Self {
        let last_line = records.last_line;
        Self { file, records, parsed: VecDeque::new(), tried_until: 0, waiting: None, last_line }
    }

    /// Parses the simple lines at the start of the buffer on all cores, once for each buffer.
    fn parse_in_parallel(&mut self, parser: &FastLineParser, wanted: &mut [WantedColumn]) {
        let position = self.records.bytes_read;
        let text = self.records.buffered();
        if position >= self.tried_until && text.len() > PARALLEL_BYTES {
            self.tried_until = position + text.len() as u64;
            let bytes = parser.read_many(text, wanted, &mut self.parsed);
            self.records.pass_over(self.parsed.len() / wanted.len(), bytes);
        }
    }

    /// Reads one line the slow way. Returns how many rows that gave, 0 or 1; `None` at the end.
    fn read_line(
        &mut self,
        wanted: &mut [WantedColumn],
        cells: &mut Vec<f64>,
    ) -> Result<Option<usize>> {
        if self.waiting.is_none() {
            self.waiting = self.records.next_row()?;
        }
        // A last line that gives no row says nothing about the row before it.
        self.records.is_unterminated &= match self.waiting {
            Some(Content::Nothing) => false,
            Some(Content::EmptyCells) => self.file.keep_empty_rows,
            _ => true,
        };
        match self.waiting.take() {
            None => return Ok(None),
            Some(Content::Nothing) => return Ok(Some(0)),
            Some(content)
                if self.file.keeps_empty_lines()
                    && self.last_line + 1 < self.records.first_line =>
            {
                self.last_line += 1;
                self.waiting = Some(content);
                self.convert(wanted, cells, |_| b"")?;
                return Ok(Some(1));
            }
            Some(Content::EmptyCells) if !self.file.keep_empty_rows => {
                self.file.empty_rows_note.get_or_init(|| {
                    let name = self.file.bytes.name();
                    format!("passed over the rows of {name} whose cells are all empty")
                });
                return Ok(Some(0));
            }
            Some(Content::EmptyCells) => self.convert(wanted, cells, |_| b"")?,
            Some(Content::Cells) if wanted.is_empty() => {}
            Some(Content::Cells) => {
                self.check_width()?;
                self.convert(wanted, cells, |column| self.records.cell(column))?;
            }
        }
        self.last_line = self.records.last_line;
        Ok(Some(1))
    }

    fn convert<'a>(
        &self,
        wanted: &mut [WantedColumn],
        cells: &mut Vec<f64>,
        cell: impl Fn(usize) -> &'a [u8],
    ) -> Result<()> {
        let Layout { syntax, columns, .. } = &self.file.layout;
        append_row(wanted, columns, cells, |_, one| one.meaning.of_text(cell(one.column), syntax))
            .map_err(|cause| self.records.fault(cause))
    }

    fn check_width(&self) -> Result<()> {
        let columns = &self.file.layout.columns;
        let found = self.records.len();
        let has_extra = || self.records.cells().skip(columns.len()).any(|cell| !cell.is_empty());
        if found == columns.len() || found > columns.len() && !has_extra() {
            return Ok(());
        }
        let delimiter = self.file.layout.dialect.delimiter as char;
        let lacking = columns.get(found).map(|column| format!("column {:?}: ", column.name));
        let thousands = match lacking.is_none() && delimiter == ',' {
            true => " A number with commas between thousands must be in quotes.",
            false => "",
        };
        Err(self.records.fault(format!(
            "{}the row has {}, but the table has {}.{thousands} If {delimiter:?} is not the \
             delimiter, or the table starts further down, give `delimiter` or `skip_lines`",
            lacking.unwrap_or_default(),
            counted(found as u64, "cell"),
            counted(columns.len() as u64, "column")
        )))
    }
}

impl Reader for DelimitedReader {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let file = self.file.clone();
        let mut parser = FastLineParser::new(&file.layout, wanted);
        let may_be_simple = file.may_have_simple_lines();
        // Levels that are still being found must be met in order.
        let adds_levels = |wanted: &WantedColumn| {
            matches!(wanted.meaning, Meaning::Level(_, UnknownValue::Add(_)))
        };
        let may_be_parallel =
            may_be_simple && !wanted.is_empty() && !wanted.iter().any(adds_levels);
        let is_pipe = file.bytes.pipe().is_some();
        let mut done = 0;
        while done < rows {
            if may_be_parallel && self.parsed.is_empty() {
                self.parse_in_parallel(&parser, wanted);
            }
            if !self.parsed.is_empty() {
                let more = (rows - done).min(self.parsed.len() / wanted.len());
                // Copying a slice is much faster than extending from the drain.
                let count = more * wanted.len();
                cells.extend_from_slice(&self.parsed.make_contiguous()[..count]);
                self.parsed.drain(..count);
                return Ok(done + more);
            }
            // A pipe's text comes in whole lines, so only an empty buffer means a wait.
            if is_pipe && done > 0 && self.waiting.is_none() && self.records.buffered().is_empty() {
                break;
            }
            if may_be_simple
                && let Some(bytes) = parser.read(self.records.buffered(), wanted, cells)
            {
                self.records.pass_over(1, bytes);
                done += 1;
            } else if let Some(count) = self.read_line(wanted, cells)? {
                done += count;
            } else {
                break;
            }
        }
        Ok(done)
    }

    fn last_row_is_unterminated(&self) -> bool {
        self.records.is_unterminated && self.waiting.is_none()
    }
}
