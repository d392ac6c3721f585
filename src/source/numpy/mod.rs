//! NumPy arrays side by side as one table: a `.npy` file, or the arrays of an `.npz`.

mod block;
mod header;

use std::io::BufReader;
use std::sync::{Arc, OnceLock};

use block::{ArrayBlock, ColumnCells};
use header::{ArrayHeader, dotted};
use zip::ZipArchive;

use super::byte_source::{ByteSource, FileReader};
use super::cell_syntax::CellSyntax;
use super::table::{RowCount, RowSpan, Table};
use super::{Column, Meaning, Reader, TextOptions, UnusableArray, WantedColumn};
use crate::error::{AtPath, Error, Result, fail};
use crate::limits;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// Bytes of whole rows that are read at a time.
const BLOCK_BYTES: usize = 1 << 20;
/// With one of the first keys a row longer than the rest, or one of the second a row shorter, the
/// arrays are a trajectory: N + 1 states, with N actions between them. `_tables.py` has the same.
const STATE_KEYS: [&str; 5] = ["observations", "observation", "obs", "states", "state"];
const ACTION_KEYS: [&str; 5] = ["actions", "action", "acts", "act", "u"];

struct Array {
    /// Its key in the archive, which is empty for a `.npy` file.
    key: String,
    header: ArrayHeader,
    /// Its place in the archive.
    entry: usize,
    /// Its own bytes. An archive's array is unpacked when it is first wanted.
    unpacked: OnceLock<ByteSource>,
}

pub fn open_npy(bytes: ByteSource, options: &TextOptions) -> Result<Table> {
    let header = ArrayHeader::read(bytes.seekable()?, bytes.size()?);
    let mut header = header.map_err(|error| error.in_file(&bytes.path))?;
    if header.fields[0].name.is_empty() {
        header.fields[0].name = "0".into();
    }
    let array = Array { key: String::new(), header, entry: 0, unpacked: bytes.clone().into() };
    table(bytes, vec![array], options)
}

/// Columns are named `key`, or `key.0`, `key.1`… for an array of two dimensions.
pub fn open_npz(bytes: ByteSource, options: &TextOptions) -> Result<Table> {
    let name = bytes.name();
    let mut archive = open_archive(&bytes)?;
    let mut arrays = Vec::new();
    let mut unusable = Vec::new();
    for entry in 0..archive.len() {
        let npy = archive.by_index(entry).at(&bytes.path)?;
        let file_name = String::from_utf8_lossy(npy.name_raw()).into_owned();
        let Some(key) = file_name.strip_suffix(".npy").map(String::from) else { continue };
        let size = npy.size();
        if size > limits::UNPACKED_BYTES {
            let most = limits::UNPACKED_BYTES >> 30;
            fail!(Data, "{name}: {key:?} unpacks to more than the limit of {most} GiB");
        }
        match ArrayHeader::read(npy, size) {
            Ok(header) => arrays.push(Array { key, header, entry, unpacked: OnceLock::new() }),
            Err(error) => unusable.push(UnusableArray { key, reason: error.to_string() }),
        }
    }
    let rows = arrays.iter().map(|array| array.header.rows).max().unwrap_or(0);
    let has = |keys: &[&str], length| {
        arrays.iter().any(|array| array.header.rows == length && keys.contains(&&*array.key))
    };
    let is_trajectory = rows > 0 && (has(&STATE_KEYS, rows) || has(&ACTION_KEYS, rows - 1));
    let shortest = rows - u64::from(is_trajectory);
    unusable.extend(arrays.extract_if(.., |array| array.header.rows < shortest).map(|array| {
        UnusableArray {
            key: array.key,
            reason: format!("it has {} rows, not {rows}", array.header.rows),
        }
    }));
    let note = |UnusableArray { key, reason }: &_| format!("left out the array {key:?}: {reason}");
    let mut notes: Vec<String> = unusable.iter().map(note).collect();
    if arrays.is_empty() {
        let notes = notes.join("; ");
        fail!(
            Data,
            "{name} is a zip archive without a usable array; save a spreadsheet as CSV. {notes}"
        );
    }
    if let Some(Array { key, .. }) = arrays.iter().find(|array| array.header.rows < rows) {
        notes
            .push(format!("{key:?} has one row fewer than the states, so the last state has none"));
    }
    Ok(Table { notes, unusable_arrays: unusable, ..table(bytes, arrays, options)? })
}

fn open_archive(bytes: &ByteSource) -> Result<ZipArchive<BufReader<FileReader>>> {
    ZipArchive::new(BufReader::new(bytes.seekable()?))
        .map_err(|error| Error::Data(format!("{} is damaged or cut short: {error}", bytes.name())))
}

fn table(bytes: ByteSource, arrays: Vec<Array>, options: &TextOptions) -> Result<Table> {
    let mut columns = Vec::new();
    let mut places = Vec::new();
    for (array, Array { key, header, .. }) in arrays.iter().enumerate() {
        if columns.len() + header.fields.len() > limits::COLUMNS {
            fail!(Data, "{} is past the limit of {} columns", bytes.name(), limits::COLUMNS);
        }
        for (place, field) in header.fields.iter().enumerate() {
            let kind = field.item_type.kind();
            columns.push(Column { name: dotted(key, &field.name), kind, is_index: false });
            places.push(FieldPlace { array, field: place });
        }
    }
    let rows = arrays.iter().map(|array| array.header.rows).max().unwrap_or(0);
    let syntax = CellSyntax::of_typed(options);
    let name = bytes.name();
    let file =
        Arc::new(ArrayFile { bytes, arrays, columns: columns.clone(), places, rows, syntax });
    Ok(Table::new(name, columns, RowCount::Exactly(rows), move |_| {
        let blocks = file.arrays.iter().map(|_| None).collect();
        Ok(ArrayReader { file: file.clone(), blocks, next_row: 0 })
    }))
}

#[derive(Clone, Copy)]
struct FieldPlace {
    array: usize,
    field: usize,
}

/// What all the readers of one file share.
struct ArrayFile {
    bytes: ByteSource,
    arrays: Vec<Array>,
    columns: Vec<Column>,
    /// Where each column is stored.
    places: Vec<FieldPlace>,
    rows: u64,
    syntax: CellSyntax,
}

impl ArrayFile {
    fn start_block(&self, array: &Array) -> Result<ArrayBlock> {
        let path = &self.bytes.path;
        let unpacked = match array.unpacked.get() {
            Some(unpacked) => unpacked,
            None => {
                let mut archive = open_archive(&self.bytes)?;
                let copy = ByteSource::temporary(path, archive.by_index(array.entry).at(path)?)?;
                array.unpacked.get_or_init(|| copy)
            }
        };
        Ok(ArrayBlock::new(unpacked.seekable()?))
    }
}

struct ArrayReader {
    file: Arc<ArrayFile>,
    /// For each array, once it has been wanted.
    blocks: Vec<Option<ArrayBlock>>,
    next_row: u64,
}

/// Appends `rows` rows as they stand. If any cell is text or infinite, appends none and returns false.
fn append_numbers(columns: &[ColumnCells], rows: usize, cells: &mut Vec<f64>) -> bool {
    let numbers = columns.iter().map(|column| match *column {
        ColumnCells::Numbers { values, step } => Some((values, step)),
        ColumnCells::Texts(_) => None,
    });
    let Some(columns) = numbers.collect::<Option<Vec<_>>>() else { return false };
    let first = cells.len();
    for row in 0..rows {
        let cell = |&(values, step): &(&[f64], usize)| *values.get(row * step).unwrap_or(&f64::NAN);
        cells.extend(columns.iter().map(cell));
    }
    let has_infinity = cells[first..].iter().fold(false, |any, cell| any | cell.is_infinite());
    if has_infinity {
        cells.truncate(first);
    }
    !has_infinity
}

impl Reader for ArrayReader {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let file = self.file.clone();
        let first_row = self.next_row;
        let row_bytes: usize = file.arrays.iter().map(|array| array.header.row_bytes).sum();
        let rows = self.skip(rows.min((BLOCK_BYTES / row_bytes.max(1)).max(16)) as u64)? as usize;
        let places: Vec<FieldPlace> =
            wanted.iter().map(|wanted| file.places[wanted.column]).collect();
        let mut is_fetched = vec![false; file.arrays.len()];
        for place in &places {
            if !std::mem::replace(&mut is_fetched[place.array], true) {
                let array = &file.arrays[place.array];
                let block = match &mut self.blocks[place.array] {
                    Some(block) => block,
                    empty => empty.insert(file.start_block(array)?),
                };
                block.fetch(&array.header, first_row, rows).at(&file.bytes.path)?;
            }
        }
        let columns = places.iter().filter_map(|place| {
            Some(
                self.blocks[place.array]
                    .as_ref()?
                    .column(&file.arrays[place.array].header, place.field),
            )
        });
        let columns: Vec<ColumnCells> = columns.collect();
        let is_verbatim = file.syntax.missing_numbers.is_empty()
            && wanted.iter().all(|wanted| matches!(wanted.meaning, Meaning::Number));
        if is_verbatim && append_numbers(&columns, rows, cells) {
            return Ok(rows);
        }
        let span = RowSpan { table: &file.bytes.name(), columns: &file.columns, first_row, rows };
        // An array that is a row short has missing cells in the last row.
        span.gather(wanted, cells, |row, place, wanted| match &columns[place] {
            ColumnCells::Numbers { values, step } => wanted
                .meaning
                .of_number(values.get(row * step).copied().unwrap_or(f64::NAN), &file.syntax),
            ColumnCells::Texts(texts) => wanted
                .meaning
                .of_text(texts.get(row).map_or(b"", |text| text.trim_ascii()), &file.syntax),
        })
    }

    fn skip(&mut self, rows: u64) -> Result<u64> {
        let skipped = rows.min(self.file.rows - self.next_row);
        self.next_row += skipped;
        Ok(skipped)
    }
}
