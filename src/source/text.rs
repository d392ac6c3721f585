//! Delimited text.

use super::bytes::{Bytes, GZIP};
use super::dialect::{Dialect, Sample, TextOptions};
use super::plain::PlainLine;
use super::records::Records;
use super::{Column, Reader, Source, Wanted};
use crate::error::{Result, fail};
use crate::limits;

/// Columns are typed from this many rows, or from this many cells' worth.
const SAMPLED_ROWS: usize = 1000;
const SAMPLED_CELLS: usize = 1 << 17;
/// About how much gzip shrinks a table of numbers.
const GZIP_RATIO: u64 = 3;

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
            if records.len() > limits::COLUMNS {
                return Err(records
                    .fault(format!("the row is past the limit of {} cells", limits::COLUMNS)));
            }
            sample.rows.push(records.cells().map(<[u8]>::to_vec).collect());
            cells += records.len();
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
                .map(|size| size * sample.rows.len() as u64 / records.bytes_read.max(1)),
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
        let (found, width) = (self.records.len(), self.table.columns.len());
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
        let (delimiter, comma) = (self.table.dialect.delimiter, self.table.decimal_comma);
        let mut plain = PlainLine::new(delimiter, self.table.columns.len(), wanted);
        // A delimiter that can be part of a number would be read as that.
        let may_be_plain =
            !comma && !delimiter.is_ascii_alphanumeric() && !b"+-.".contains(&delimiter);
        for row in 0..rows {
            if may_be_plain && self.records.offer(|text| plain.read(text, wanted, cells)) {
                continue;
            }
            if !self.records.advance()? {
                return Ok(row);
            }
            if !wanted.is_empty() {
                self.check_width()?;
            }
            for Wanted { column, meaning } in &mut *wanted {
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
