//! CSV in which the user's text stays text.

use std::io::Write;

use crate::error::Result;
use crate::settings::Value;

/// One cell of a table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// NaN is an empty cell.
    Number(f64),
    /// A name or a label.
    Text(&'a str),
}

impl From<usize> for Cell<'_> {
    fn from(count: usize) -> Self {
        Self::Number(count as f64)
    }
}

/// A CSV writer that puts an apostrophe before any text that a spreadsheet would run as a formula.
pub struct CsvWriter<'a> {
    csv: csv::Writer<&'a mut dyn Write>,
    record: csv::ByteRecord,
    text: String,
    flushes_rows: bool,
}

impl<'a> CsvWriter<'a> {
    /// Writes to `out`.
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self {
            csv: csv::Writer::from_writer(out),
            record: csv::ByteRecord::new(),
            text: String::new(),
            flushes_rows: false,
        }
    }

    /// The same, and if `flushes_rows` it writes each row out at once.
    pub fn flushing_rows(self, flushes_rows: bool) -> Self {
        Self { flushes_rows, ..self }
    }

    /// Writes a row. All have the same length.
    pub fn row(&mut self, cells: &[Cell]) -> Result<()> {
        self.record.clear();
        for cell in cells {
            self.text.clear();
            match *cell {
                Cell::Number(value) if value.is_nan() => {}
                Cell::Number(value) => Value::Number(value).push_to(&mut self.text),
                Cell::Text(text) => {
                    self.text.extend([if is_formula(text) { "'" } else { "" }, text]);
                }
            }
            self.record.push_field(self.text.as_bytes());
        }
        self.csv.write_byte_record(&self.record).map_err(cause)?;
        if self.flushes_rows { self.flush() } else { Ok(()) }
    }

    /// Writes what is still buffered.
    pub fn flush(&mut self) -> Result<()> {
        Ok(self.csv.flush()?)
    }

    /// The same, at the end.
    pub fn finish(mut self) -> Result<()> {
        self.flush()
    }
}

/// Whether a spreadsheet would run `text`. A number, or signs alone, it would not.
fn is_formula(text: &str) -> bool {
    text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r'])
        && !text.parse().is_ok_and(f64::is_finite)
        && !text.chars().all(|letter| "+-/".contains(letter))
}

/// Keeps the kind of a failed write, so that a closed pipe can be told from a full disk.
fn cause(error: csv::Error) -> std::io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => std::io::Error::other(format!("{other:?}")),
    }
}
