//! Delimited text.

pub mod dialect;
mod fast_line;
pub mod records;

use std::collections::VecDeque;

use crate::error::{Result, counted, fail};
use crate::limits;
use crate::source::byte_source::{ByteSource, GZIP};
use crate::source::cell_conversion::{Meaning, UnknownValue};
use crate::source::{Column, Reader, Source, WantedColumn};
use dialect::{Dialect, Sample, TextOptions};
use fast_line::FastLineParser;
use records::Records;

/// Columns are typed from this many rows, or from this many cells' worth.
const SAMPLED_ROWS: usize = 1000;
const SAMPLED_CELLS: usize = 1 << 17;
/// Less text than this is parsed on one core.
const SHARED_BYTES: usize = 1 << 18;
/// About how much gzip shrinks a table of numbers.
const GZIP_RATIO: u64 = 3;

#[derive(Clone)]
pub struct Table {
    bytes: ByteSource,
    dialect: Dialect,
    header: bool,
    decimal_comma: bool,
    columns: Vec<Column>,
    expected_rows: Option<u64>,
    notes: Vec<String>,
}

impl Table {
    pub fn open(bytes: ByteSource, options: &TextOptions) -> Result<Self> {
        let (path, mut dialect) = (&*bytes.path, Dialect::sniff(&bytes, options)?);
        let mut lines = Vec::new();
        let (mut records, mut sample, mut cells) =
            (Records::open(&bytes, dialect)?, Sample { path, rows: Vec::new() }, 0);
        while sample.rows.len() < SAMPLED_ROWS
            && (cells < SAMPLED_CELLS || sample.rows.len() < 3)
            && records.advance()?
        {
            if records.len() > limits::COLUMNS {
                return Err(records
                    .fault(format!("the row is past the limit of {} cells", limits::COLUMNS)));
            }
            sample.rows.push(records.cells().map(<[u8]>::to_vec).collect());
            lines.push(records.line);
            cells += records.len();
        }
        if sample.rows.is_empty() {
            fail!(Data, "{} has no rows", path.display());
        }
        let decimal_comma = options
            .decimal_comma
            .map_or_else(|| sample.has_decimal_comma(dialect.delimiter), Ok)?;
        if let (None, titles @ 1..) =
            (options.skip_lines, sample.titles(options.header, decimal_comma))
        {
            sample.rows.drain(..titles);
            dialect.skip_lines = lines[titles] as usize - 1;
        }
        let header = options.header.map_or_else(|| sample.has_header(decimal_comma), Ok)?;
        if header && sample.rows.len() == 1 {
            fail!(Data, "{} has a header but no rows", path.display());
        }

        let ratio = if bytes.starts_with(GZIP)? { GZIP_RATIO } else { 1 };
        let size =
            path.metadata().ok().filter(|_| !bytes.is_pipe()).map(|about| about.len() * ratio);
        let notes = [
            (options.skip_lines.is_none() && dialect.skip_lines > 0).then(|| {
                format!(
                    "the table starts on line {}; --skip-lines sets this",
                    dialect.skip_lines + 1
                )
            }),
            (options.header.is_none() && !header).then(|| {
                "the first row is data, so columns are named 0, 1, 2…; --header says otherwise"
                    .into()
            }),
        ];
        Ok(Self {
            columns: sample.columns(header, decimal_comma),
            expected_rows: size
                .map(|size| size * sample.rows.len() as u64 / records.bytes_read.max(1)),
            notes: notes.into_iter().flatten().collect(),
            dialect,
            header,
            decimal_comma,
            bytes,
        })
    }

    fn cursor(&self, records: Records) -> Result<Box<dyn Reader>> {
        let mut reader = Cursor { records, table: self.clone(), parsed: VecDeque::new(), tried: 0 };
        reader.skip(self.header.into())?;
        Ok(Box::new(reader))
    }
}

impl Source for Table {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn expected_rows(&self) -> Option<u64> {
        self.expected_rows
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn is_pipe(&self) -> bool {
        self.bytes.is_pipe()
    }

    fn last_reader(&self) -> Result<Box<dyn Reader>> {
        self.bytes.stop_recording();
        let open = if self.is_pipe() { Records::open } else { Records::open_ahead };
        self.cursor(open(&self.bytes, self.dialect)?)
    }

    fn reader(&self) -> Result<Box<dyn Reader>> {
        self.cursor(Records::open(&self.bytes, self.dialect)?)
    }
}

struct Cursor {
    table: Table,
    records: Records,
    /// Cells that were parsed before their turn, and where the text ends that was tried for them.
    parsed: VecDeque<f64>,
    tried: u64,
}

impl Cursor {
    /// Parses the plain lines at the start of the buffer on all cores, once for each buffer.
    fn parse_ahead(&mut self, plain: &FastLineParser, wanted: &[WantedColumn]) {
        let (at, text) = (self.records.bytes_read, self.records.buffered());
        if at >= self.tried && text.len() > SHARED_BYTES {
            self.tried = at + text.len() as u64;
            let bytes = plain.read_many(text, wanted, &mut self.parsed);
            self.records.pass(self.parsed.len() / wanted.len(), bytes);
        }
    }

    fn check_width(&self) -> Result<()> {
        let (found, width) = (self.records.len(), self.table.columns.len());
        if found < width
            || found > width && self.records.cells().skip(width).any(|cell| !cell.is_empty())
        {
            let delimiter = self.table.dialect.delimiter as char;
            let lacking =
                self.table.columns.get(found).map(|own| format!("column {:?}: ", own.name));
            return Err(self.records.fault(format!(
                "{}the row has {}, but the table has {}. If {delimiter:?} is not the \
                 delimiter, or the table starts further down, give --delimiter or --skip-lines",
                lacking.unwrap_or_default(),
                counted(found as u64, "cell"),
                counted(width as u64, "column")
            )));
        }
        Ok(())
    }
}

impl Reader for Cursor {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let (delimiter, comma) = (self.table.dialect.delimiter, self.table.decimal_comma);
        let mut plain = FastLineParser::new(delimiter, self.table.columns.len(), wanted);
        // A delimiter that can be part of a number would be read as that.
        let may_be_plain =
            !comma && !delimiter.is_ascii_alphanumeric() && !b"+-.".contains(&delimiter);
        // Levels that are still being found must be met in order.
        let settled =
            |own: &WantedColumn| !matches!(own.meaning, Meaning::Level(_, UnknownValue::Add(_)));
        let any_order = may_be_plain && !wanted.is_empty() && wanted.iter().all(settled);
        for row in 0..rows {
            if any_order && self.parsed.is_empty() {
                self.parse_ahead(&plain, wanted);
            }
            if !self.parsed.is_empty() {
                let more = (rows - row).min(self.parsed.len() / wanted.len());
                cells.extend(self.parsed.drain(..more * wanted.len()));
                return Ok(row + more);
            }
            if may_be_plain && let Some(bytes) = plain.read(self.records.buffered(), wanted, cells)
            {
                self.records.pass(1, bytes);
                continue;
            }
            if !self.records.advance()? {
                return Ok(row);
            }
            if !wanted.is_empty() {
                self.check_width()?;
            }
            for WantedColumn { column, meaning } in &mut *wanted {
                match meaning.of_text(self.records.cell(*column), self.table.decimal_comma) {
                    Ok(value) => cells.push(value),
                    Err(cause) => {
                        return Err(self.records.fault(format!(
                            "column {:?}: {cause}",
                            self.table.columns[*column].name
                        )));
                    }
                }
            }
        }
        Ok(rows)
    }
}
