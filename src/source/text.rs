//! Delimited text.

use std::io::{BufRead, BufReader, Read, Take};
use std::path::PathBuf;

use csv::ByteRecord;

use super::bytes::{Bytes, GZIP};
use super::dialect::{Dialect, Sample, TextOptions};
use super::{Column, Reader, Source, Wanted};
use crate::error::{AtPath, Error, Result, fail};
use crate::limits;

/// Columns are typed from this many rows, or from this many cells' worth.
const SAMPLED_ROWS: usize = 1000;
const SAMPLED_CELLS: usize = 1 << 17;
/// About how much gzip shrinks a table of numbers.
const GZIP_RATIO: u64 = 3;

/// A file's rows, without the empty ones.
pub struct Records {
    path: PathBuf,
    dialect: Dialect,
    csv: csv::Reader<Take<BufReader<Box<dyn Read + Send>>>>,
    record: ByteRecord,
    spare: ByteRecord,
}

impl Records {
    pub fn open(bytes: &Bytes, dialect: Dialect) -> Result<Self> {
        let (path, mut text) = (&bytes.path, BufReader::new(bytes.text()?).take(0));
        for _ in 0..dialect.skip_lines {
            text.set_limit(limits::LINE_BYTES);
            if text.skip_until(b'\n').at(path)? == 0 {
                break;
            }
        }
        let mut builder = csv::ReaderBuilder::new();
        builder
            .delimiter(dialect.delimiter)
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(1 << 16);
        let (record, spare) = Default::default();
        Ok(Self { path: path.to_owned(), dialect, csv: builder.from_reader(text), record, spare })
    }

    /// Moves to the next row, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            self.csv.get_mut().set_limit(limits::LINE_BYTES);
            let more = self
                .csv
                .read_byte_record(&mut self.record)
                .map_err(|error| self.fault(format!("it is damaged or cut short: {error}")))?;
            if self.csv.get_ref().limit() == 0 {
                let most = limits::LINE_BYTES >> 20;
                return Err(self.fault(format!(
                    "the row is past the limit of {most} MiB; is a quote left open?"
                )));
            }
            if !more || !self.record.as_slice().trim_ascii_start().is_empty() {
                if self.dialect.delimiter == b' ' {
                    self.spare.clear();
                    self.spare.set_position(self.record.position().cloned());
                    self.spare
                        .extend(self.record.iter().filter(|cell| !cell.trim_ascii().is_empty()));
                    std::mem::swap(&mut self.record, &mut self.spare);
                }
                return Ok(more);
            }
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        self.record.iter().map(trim)
    }

    /// The line on which the row starts, from 1.
    fn line(&self) -> u64 {
        // The reader's own mark for a row lies before any empty lines, so count back from its end.
        let inside = self.record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        let start = self.record.position().map_or(1, csv::Position::line);
        (self.csv.position().line() - inside).saturating_sub(1).max(start)
            + self.dialect.skip_lines as u64
    }

    pub fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::Data(format!("{}, line {}: {cause}", self.path.display(), self.line()))
    }
}

/// A cell without the spaces around it, or the quotes that spaces hid from the parser.
#[inline]
fn trim(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] => inner.trim_ascii(),
        cell => cell,
    }
}

#[derive(Clone)]
pub struct Table {
    bytes: Bytes,
    dialect: Dialect,
    header: bool,
    decimal_comma: bool,
    columns: Vec<Column>,
    expected_rows: Option<u64>,
    notes: Vec<String>,
}

impl Table {
    pub fn open(bytes: Bytes, options: &TextOptions) -> Result<Self> {
        let (path, dialect) = (&*bytes.path, Dialect::sniff(&bytes, options)?);
        let (mut records, mut sample, mut cells) =
            (Records::open(&bytes, dialect)?, Sample { path, rows: Vec::new() }, 0);
        while sample.rows.len() < SAMPLED_ROWS
            && (cells < SAMPLED_CELLS || sample.rows.len() < 3)
            && records.advance()?
        {
            if records.record.len() > limits::COLUMNS {
                return Err(records
                    .fault(format!("the row is past the limit of {} cells", limits::COLUMNS)));
            }
            sample.rows.push(records.cells().map(<[u8]>::to_vec).collect());
            cells += records.record.len();
        }
        if sample.rows.is_empty() {
            fail!(Data, "{} has no rows", path.display());
        }
        let decimal_comma = options
            .decimal_comma
            .map_or_else(|| sample.has_decimal_comma(dialect.delimiter), Ok)?;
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
                    "skipped {} lines above the table; --skip-lines sets this",
                    dialect.skip_lines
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
                .map(|size| size * sample.rows.len() as u64 / records.csv.position().byte().max(1)),
            notes: notes.into_iter().flatten().collect(),
            dialect,
            header,
            decimal_comma,
            bytes,
        })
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
        self.reader()
    }

    fn reader(&self) -> Result<Box<dyn Reader>> {
        let mut reader =
            Cursor { records: Records::open(&self.bytes, self.dialect)?, table: self.clone() };
        reader.skip(self.header.into())?;
        Ok(Box::new(reader))
    }
}

struct Cursor {
    table: Table,
    records: Records,
}

impl Cursor {
    fn check_width(&self) -> Result<()> {
        let (found, width) = (self.records.record.len(), self.table.columns.len());
        if found < width
            || found > width && self.records.cells().skip(width).any(|cell| !cell.is_empty())
        {
            let delimiter = self.table.dialect.delimiter as char;
            let lacking =
                self.table.columns.get(found).map(|own| format!("column {:?}: ", own.name));
            return Err(self.records.fault(format!(
                "{}the row has {found} cells, but the table has {width} columns. If {delimiter:?} is not the \
                 delimiter, or the table starts further down, give --delimiter or --skip-lines", lacking.unwrap_or_default()
            )));
        }
        Ok(())
    }
}

impl Reader for Cursor {
    fn read(&mut self, wanted: &mut [Wanted], rows: usize, cells: &mut Vec<f64>) -> Result<usize> {
        for row in 0..rows {
            if !self.records.advance()? {
                return Ok(row);
            }
            if !wanted.is_empty() {
                self.check_width()?;
            }
            for Wanted { column, meaning } in &mut *wanted {
                match meaning.of_text(trim(&self.records.record[*column]), self.table.decimal_comma)
                {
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
