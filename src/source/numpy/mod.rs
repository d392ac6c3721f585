//! NumPy arrays side by side as one table: a `.npy` file, or the arrays of an `.npz`.

pub mod array;

use std::sync::{Arc, OnceLock};

use super::{Column, Place, Reader, Source, WantedColumn};
use crate::error::{AtPath, Error, Result, fail};
use crate::limits;
use crate::source::byte_source::ByteSource;
use array::{Array, Block};

/// Values of whole rows that are read at a time.
const READ_VALUES: usize = 1 << 17;

struct Part {
    array: Array,
    /// Its place in the archive, if it is in one.
    entry: Option<usize>,
    /// An archive's array is unpacked when it is first wanted.
    unpacked: OnceLock<ByteSource>,
}

#[derive(Clone)]
pub struct Table {
    bytes: ByteSource,
    parts: Arc<[Part]>,
    columns: Arc<[Column]>,
    /// Each column's part, and its place in that.
    places: Arc<[(usize, usize)]>,
    notes: Vec<String>,
}

impl Table {
    pub fn of_npy(bytes: ByteSource) -> Result<Self> {
        let size = bytes.file()?.metadata().at(&bytes.path)?.len();
        let array = Array::open(bytes.file()?, size).map_err(|error| error.in_file(&bytes.path))?;
        let columns = (0..array.width).map(Column::numeric).collect();
        let part = Part { array, entry: None, unpacked: bytes.clone().into() };
        Ok(Self::new(bytes, vec![part], columns, Vec::new()))
    }

    /// Columns are named `key`, or `key.0`, `key.1`… for an array of two dimensions.
    pub fn of_npz(bytes: ByteSource) -> Result<Self> {
        let (path, mut archive) = (&bytes.path, archive(&bytes)?);
        let (mut found, mut notes) = (Vec::new(), Vec::new());
        for index in 0..archive.len() {
            let entry = archive.by_index(index).at(path)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            let (Some(key), size) = (name.strip_suffix(".npy"), entry.size()) else { continue };
            if size > limits::UNPACKED_BYTES {
                fail!(
                    Data,
                    "{}: {key:?} unpacks to more than the limit of {} GiB",
                    path.display(),
                    limits::UNPACKED_BYTES >> 30
                );
            }
            match Array::open(entry, size) {
                Ok(array) => found.push((key.to_string(), index, array)),
                Err(error) => notes.push(format!("left out the array {key:?}: {error}")),
            }
        }
        let Some(rows) = found.iter().map(|(_, _, array)| array.rows).max() else {
            fail!(
                Data,
                "{} is a zip archive without a usable array; save a spreadsheet as CSV. {}",
                path.display(),
                notes.join("; ")
            );
        };
        let (mut parts, mut columns) = (Vec::new(), Vec::new());
        for (key, index, array) in found {
            if array.rows != rows {
                notes.push(format!(
                    "left out the array {key:?}: it has {} rows, not {rows}",
                    array.rows
                ));
            } else if columns.len() + array.width > limits::COLUMNS {
                fail!(Data, "{} is past the limit of {} columns", path.display(), limits::COLUMNS);
            } else {
                let name =
                    |column| if array.flat { key.clone() } else { format!("{key}.{column}") };
                columns.extend((0..array.width).map(name).map(Column::numeric));
                parts.push(Part { array, entry: Some(index), unpacked: OnceLock::new() });
            }
        }
        Ok(Self::new(bytes, parts, columns, notes))
    }

    fn new(bytes: ByteSource, parts: Vec<Part>, columns: Vec<Column>, notes: Vec<String>) -> Self {
        let places = parts
            .iter()
            .enumerate()
            .flat_map(|(part, own)| (0..own.array.width).map(move |at| (part, at)));
        Self {
            bytes,
            places: places.collect(),
            parts: parts.into(),
            columns: columns.into(),
            notes,
        }
    }

    fn block(&self, part: usize) -> Result<Block> {
        let Part { array, entry, unpacked } = &self.parts[part];
        let bytes = match (unpacked.get(), entry) {
            (None, Some(entry)) => {
                let copy = ByteSource::unpack(
                    &self.bytes.path,
                    archive(&self.bytes)?.by_index(*entry).at(&self.bytes.path)?,
                )?;
                unpacked.get_or_init(|| copy)
            }
            (known, _) => known.unwrap_or(&self.bytes),
        };
        Ok(Block::new(array.clone(), bytes.file()?))
    }
}

fn archive(bytes: &ByteSource) -> Result<zip::ZipArchive<std::io::BufReader<std::fs::File>>> {
    let opened = zip::ZipArchive::new(std::io::BufReader::new(bytes.file()?));
    opened.map_err(|error| {
        Error::Data(format!("{} is damaged or cut short: {error}", bytes.path.display()))
    })
}

impl Source for Table {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn expected_rows(&self) -> Option<u64> {
        Some(self.parts[0].array.rows)
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn reader(&self) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Cursor {
            table: self.clone(),
            blocks: self.parts.iter().map(|_| None).collect(),
            row: 0,
        }))
    }
}

struct Cursor {
    table: Table,
    /// For each part that has been wanted.
    blocks: Vec<Option<Block>>,
    row: u64,
}

impl Reader for Cursor {
    fn skip(&mut self, rows: u64) -> Result<u64> {
        let skipped = rows.min(self.table.parts[0].array.rows - self.row);
        self.row += skipped;
        Ok(skipped)
    }

    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let (first_row, most) = (self.row, (READ_VALUES / self.table.columns.len()).max(16));
        let (rows, table) = (self.skip(rows.min(most) as u64)? as usize, &self.table);
        for (part, block) in self.blocks.iter_mut().enumerate() {
            if wanted.iter().any(|own| table.places[own.column].0 == part) {
                let block = match block {
                    Some(block) => block,
                    None => block.insert(table.block(part)?),
                };
                block.fetch(first_row, rows).at(&table.bytes.path)?;
            }
        }
        let columns = wanted.iter().map(|own| table.places[own.column]);
        let columns: Vec<_> =
            columns.filter_map(|(part, at)| Some(self.blocks[part].as_ref()?.column(at))).collect();
        let place = Place { name: &table.bytes.path, columns: &table.columns, first_row };
        place.gather(wanted, rows, cells, |row, index, own| {
            own.meaning.of_number(columns[index].0[row * columns[index].1])
        })
    }
}
