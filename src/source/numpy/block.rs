//! Reads some rows of a `.npy` array, in either order of storage.

use std::io::{Read, Result, Seek, SeekFrom};

use super::header::{ArrayHeader, ItemType};
use crate::source::block_reader::{ColumnCells, Numbers};
use crate::source::byte_source::FileReader;
use crate::source::typed_times::TimeOrigin;

pub struct ArrayBlock {
    file: FileReader,
    bytes: Vec<u8>,
    /// Every column's numbers. A column of another type has zeros.
    numbers: Vec<f64>,
    rows: usize,
}

impl ArrayBlock {
    pub fn new(file: FileReader) -> Self {
        Self { file, bytes: Vec::new(), numbers: Vec::new(), rows: 0 }
    }

    /// Reads `rows` rows from `first_row`, or as many as the array has.
    pub fn fetch(&mut self, header: &ArrayHeader, first_row: u64, rows: usize) -> Result<()> {
        self.rows = header.rows.saturating_sub(first_row).min(rows as u64) as usize;
        self.bytes.resize(self.rows * header.row_bytes, 0);
        // Runs of bytes that lie together in the file, each with a part of every row.
        let runs = if header.by_columns { header.fields.len() } else { 1 };
        let part_bytes = header.row_bytes / runs;
        for (run, bytes) in (0..).zip(self.bytes.chunks_mut((self.rows * part_bytes).max(1))) {
            let offset = (run * header.rows + first_row) * part_bytes as u64;
            self.file.seek(SeekFrom::Start(header.data_start + offset))?;
            self.file.read_exact(bytes)?;
        }
        self.numbers.clear();
        if let Some(decode) = header.uniform {
            decode(&self.bytes, &mut self.numbers);
            return Ok(());
        }
        for (column, field) in header.fields.iter().enumerate() {
            let items =
                (0..self.rows).map(|row| &self.bytes[header.item_span(field, row, self.rows)]);
            match field.item_type {
                ItemType::Number(decode) => items.for_each(|item| decode(item, &mut self.numbers)),
                ItemType::Date(date) => self.numbers.extend(items.map(|item| date.seconds(item))),
                _ => {}
            }
            self.numbers.resize((column + 1) * self.rows, 0.0);
        }
        Ok(())
    }

    /// An array that is a row short has missing cells in the table's last row.
    pub fn cells<'a>(&'a self, header: &'a ArrayHeader, column: usize) -> ColumnCells<'a> {
        let field = &header.fields[column];
        match field.item_type {
            ItemType::Bytes | ItemType::Unicode => {
                ColumnCells::Texts(Box::new(move |row, meaning, syntax| {
                    let span = (row < self.rows).then(|| header.item_span(field, row, self.rows));
                    let text = text_of(&self.bytes[span.unwrap_or_default()], field.item_type);
                    meaning.of_text(text.trim_ascii(), syntax)
                }))
            }
            ItemType::Date(_) => {
                let values = &self.numbers[column * self.rows..][..self.rows];
                ColumnCells::Times(Numbers { values, step: 1 }, TimeOrigin::WallClock)
            }
            _ if header.uniform.is_some() && !header.by_columns => {
                let values = self.numbers.get(column..).unwrap_or_default();
                ColumnCells::Numbers(Numbers { values, step: header.fields.len() })
            }
            _ => {
                let values = &self.numbers[column * self.rows..][..self.rows];
                ColumnCells::Numbers(Numbers { values, step: 1 })
            }
        }
    }
}

/// A string, without the zeros that pad it.
fn text_of(item: &[u8], item_type: ItemType) -> Vec<u8> {
    if let ItemType::Bytes = item_type {
        return item.iter().copied().take_while(|&byte| byte != 0).collect();
    }
    let codes = item.as_chunks().0.iter().map(|&code| u32::from_le_bytes(code));
    codes.take_while(|&code| code != 0).filter_map(char::from_u32).collect::<String>().into()
}
