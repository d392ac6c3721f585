//! Delimited text, such as CSV.

mod decimal_mark;
mod dialect;
mod fast_line;
mod layout;
mod reader;
mod records;

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use layout::Layout;
use reader::{DelimitedFile, DelimitedReader};
pub use records::Records;

use super::byte_source::ByteSource;
use super::table::{Pass, Table};
use super::totals_row::ROWS_NEAR_END;
use super::{OpenOptions, Reader, gzip};
use crate::error::{AtPath, Result};

/// About how much gzip shrinks a table of numbers.
const GZIP_RATIO: f64 = 3.0;

pub fn open(bytes: ByteSource, options: &OpenOptions) -> Result<Table> {
    let layout = Layout::infer(&bytes, options)?;
    let is_zipped = bytes.starts_with(gzip::MAGIC)?;
    let pipe = bytes.pipe();
    let size = pipe.is_none().then(|| bytes.size()).transpose()?;
    let ratio = if is_zipped { GZIP_RATIO } else { 1.0 };
    let rows = size.map(|size| (size as f64 * ratio / layout.bytes_per_row) as u64);
    let OpenOptions { keep_empty_rows, .. } = *options;
    let file =
        Arc::new(DelimitedFile { bytes, layout, keep_empty_rows, empty_rows_note: Arc::default() });
    let shared = file.clone();
    let start = move |pass| read_from_top(&shared, pass);
    let mut table = Table::new(file.bytes.name(), file.layout.columns.clone(), rows, start);
    table.notes = file.layout.notes.clone();
    table.late_notes.push(file.empty_rows_note.clone());
    table.pipes.extend(pipe);
    if !table.is_pipe() && !is_zipped {
        table.start_near_end = Some(Arc::new(move |_| read_near_end(&file)));
    }
    Ok(table)
}

fn read_from_top(file: &Arc<DelimitedFile>, pass: Pass) -> Result<DelimitedReader> {
    let mut records = Records::open(&file.bytes, &file.layout.dialect, pass)?;
    for _ in 0..file.layout.heading_rows {
        records.advance()?;
    }
    Ok(DelimitedReader::new(file.clone(), records))
}

fn read_near_end(file: &Arc<DelimitedFile>) -> Result<Box<dyn Reader>> {
    let bytes = &file.bytes;
    let length = (file.layout.bytes_per_row * ROWS_NEAR_END as f64) as u64;
    let mut raw = bytes.file()?;
    raw.seek(SeekFrom::Start(bytes.size()?.saturating_sub(length))).at(&bytes.path)?;
    let mut text = BufReader::new(Box::new(raw) as Box<dyn Read + Send>);
    dialect::skip(&mut text, 1).at(&bytes.path)?;
    let records = Records::over(text, bytes.name(), file.layout.dialect.delimiter, 1);
    Ok(Box::new(DelimitedReader::new(file.clone(), records)))
}
