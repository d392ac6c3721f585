//! Reads some rows of a `.npy` array, in either order of storage.

use std::io::{Read, Result, Seek, SeekFrom};

use super::header::{ArrayHeader, ItemType};
use crate::source::byte_source::FileReader;

/// One column of the rows that were last fetched.
pub enum ColumnCells<'a> {
    /// The number of row `r` is `values[r * step]`.
    Numbers {
        values: &'a [f64],
        step: usize,
    },
    Texts(Vec<Vec<u8>>),
}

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
        let mut numbers = std::mem::take(&mut self.numbers);
        numbers.clear();
        if let Some(decode) = header.uniform {
            decode(&self.bytes, &mut numbers);
        }
        for (column, field) in header.fields.iter().enumerate().filter(|_| header.uniform.is_none())
        {
            if let ItemType::Number(decode) | ItemType::Date(decode) = field.item_type {
                self.items(header, column).for_each(|item| decode(item, &mut numbers));
            }
            numbers.resize((column + 1) * self.rows, 0.0);
        }
        self.numbers = numbers;
        Ok(())
    }

    fn items<'a>(
        &'a self,
        header: &ArrayHeader,
        column: usize,
    ) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let field = &header.fields[column];
        let size = field.size;
        let first = if header.by_columns { field.offset * self.rows } else { field.offset };
        let step = if header.by_columns { size } else { header.row_bytes };
        (0..self.rows).map(move |row| &self.bytes[first + row * step..][..size])
    }

    pub fn column(&self, header: &ArrayHeader, column: usize) -> ColumnCells<'_> {
        let items = self.items(header, column);
        let until_nul =
            |text: &[u8]| text.split(|&byte| byte == 0).next().unwrap_or_default().to_vec();
        let from_utf32 = |item: &[u8]| -> String {
            item.as_chunks()
                .0
                .iter()
                .filter_map(|&code| char::from_u32(u32::from_le_bytes(code)))
                .collect()
        };
        match header.fields[column].item_type {
            ItemType::Bytes => ColumnCells::Texts(items.map(until_nul).collect()),
            ItemType::Unicode => ColumnCells::Texts(
                items.map(|item| until_nul(from_utf32(item).as_bytes())).collect(),
            ),
            _ if header.uniform.is_some() && !header.by_columns => ColumnCells::Numbers {
                values: self.numbers.get(column..).unwrap_or_default(),
                step: header.fields.len(),
            },
            _ => ColumnCells::Numbers {
                values: &self.numbers[column * self.rows..][..self.rows],
                step: 1,
            },
        }
    }
}
