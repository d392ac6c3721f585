//! Delimited text, such as CSV.

mod decimal_mark;
mod dialect;
mod fast_line;
mod layout;
mod reader;
mod records;

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::sync::{Arc, OnceLock};

use layout::Layout;
use reader::{DelimitedFile, DelimitedReader};
pub use records::Records;

use super::byte_source::ByteSource;
use super::table::Table;
use super::totals_row::ROWS_NEAR_END;
use super::{OpenOptions, Reader, gzip};
use crate::error::{AtPath, Result};

/// About how much gzip shrinks a table of numbers.
const GZIP_RATIO: f64 = 3.0;

pub fn open(bytes: ByteSource, options: &OpenOptions) -> Result<Table> {
    let layout = Layout::infer(&bytes, options)?;
    let is_zipped = bytes.starts_with(gzip::MAGIC)?;
    let rows = match bytes.pipe() {
        Some(_) => None,
        None => {
            let text_bytes = bytes.size()? as f64 * if is_zipped { GZIP_RATIO } else { 1.0 };
            Some((text_bytes / layout.bytes_per_row) as u64)
        }
    };
    let file = Arc::new(DelimitedFile {
        name: bytes.name(),
        layout,
        keep_empty_rows: options.keep_empty_rows,
        is_pipe: bytes.pipe().is_some(),
        empty_rows_note: Arc::new(OnceLock::new()),
    });
    let mut table = Table::new(&file.name, file.layout.columns.clone(), rows, {
        let file = file.clone();
        let bytes = bytes.clone();
        move |pass| {
            let mut records = Records::open(&bytes, &file.layout.dialect, pass)?;
            for _ in 0..file.layout.heading_rows {
                records.advance()?;
            }
            Ok(DelimitedReader::new(file.clone(), records))
        }
    });
    table.notes = file.layout.notes.clone();
    table.late_notes.push(file.empty_rows_note.clone());
    table.pipes.extend(bytes.pipe());
    if !file.is_pipe && !is_zipped {
        table.start_near_end = Some(Arc::new(move |_| read_near_end(&bytes, &file)));
    }
    Ok(table)
}

fn read_near_end(bytes: &ByteSource, file: &Arc<DelimitedFile>) -> Result<Box<dyn Reader>> {
    let length = (file.layout.bytes_per_row * ROWS_NEAR_END as f64) as u64;
    let mut raw = bytes.file()?;
    raw.seek(SeekFrom::Start(bytes.size()?.saturating_sub(length))).at(&bytes.path)?;
    let mut text = BufReader::new(Box::new(raw) as Box<dyn Read + Send>);
    dialect::skip(&mut text, 1).at(&bytes.path)?;
    let records = Records::over(text, bytes.name(), file.layout.dialect.delimiter, 1);
    Ok(Box::new(DelimitedReader::new(file.clone(), records)))
}
