//! NumPy arrays side by side as one table: a `.npy` file, or the arrays of an `.npz`.

mod block;
mod date_type;
pub(super) mod header;

use std::collections::BTreeSet;
use std::io::BufReader;
use std::sync::{Arc, OnceLock};

use block::ArrayBlock;
use header::{ArrayHeader, dotted};
use zip::ZipArchive;

use super::array_shapes::{self, Lengths};
use super::block_reader::{self, BlockLoader, ColumnCells};
use super::byte_source::{ByteSource, FileReader};
use super::table::Table;
use super::{Column, TextOptions, UnusableArray, WantedColumn};
use crate::error::{AtPath, Error, Result, fail};
use crate::limits;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// Bytes of whole rows that are read at a time.
const BLOCK_BYTES: usize = 1 << 20;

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
    let header = ArrayHeader::read(bytes.seekable()?, bytes.size()?, None);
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
    let environments = (0..archive.len()).find_map(|entry| {
        let npy = archive.by_index(entry).ok()?;
        let key = String::from_utf8_lossy(npy.name_raw().strip_suffix(b".npy")?).into_owned();
        array_shapes::environments(&key, header::parse(npy).ok()?.0.shape())
    });
    for entry in 0..archive.len() {
        let npy = archive.by_index(entry).at(&bytes.path)?;
        let file_name = String::from_utf8_lossy(npy.name_raw()).into_owned();
        let Some(key) = file_name.strip_suffix(".npy").map(String::from) else { continue };
        let size = npy.size();
        if size > limits::UNPACKED_BYTES {
            let most = limits::UNPACKED_BYTES >> 30;
            fail!(Data, "{name}: {key:?} unpacks to more than the limit of {most} GiB");
        }
        match ArrayHeader::read(npy, size, environments) {
            Ok(header) => arrays.push(Array { key, header, entry, unpacked: OnceLock::new() }),
            Err(error) => unusable.push(UnusableArray { key, reason: error.to_string() }),
        }
    }
    let lengths: Vec<_> = arrays.iter().map(|array| (&*array.key, array.header.rows)).collect();
    let lengths = Lengths::new(&lengths, environments);
    arrays.retain(|Array { key, header, .. }| {
        let misfit =
            lengths.misfit(header.rows).map(|reason| UnusableArray { key: key.clone(), reason });
        misfit.map(|misfit| unusable.push(misfit)).is_none()
    });
    let mut notes: Vec<String> = unusable.iter().map(UnusableArray::note).collect();
    if arrays.is_empty() {
        let notes = notes.join("; ");
        fail!(
            Data,
            "{name} is a zip archive without a usable array; save a spreadsheet as CSV. {notes}"
        );
    }
    if let Some(Array { key, .. }) = arrays.iter().find(|array| array.header.rows < lengths.rows) {
        notes.push(format!(
            "{key:?} has one step fewer than the states, so the last state has none"
        ));
    }
    let environments = environments.map(|count| count as usize);
    Ok(Table { notes, unusable_arrays: unusable, environments, ..table(bytes, arrays, options)? })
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
    let name = bytes.name();
    let file = Arc::new(ArrayFile { bytes, arrays, places });
    Ok(block_reader::table(name, columns, rows, options, move || {
        Ok(ArrayLoader { file: file.clone(), blocks: file.arrays.iter().map(|_| None).collect() })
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
    /// Where each column is stored.
    places: Vec<FieldPlace>,
}

impl Array {
    /// `archive` is the file that holds it.
    fn open(&self, archive: &ByteSource) -> Result<FileReader> {
        if let Some(unpacked) = self.unpacked.get() {
            return unpacked.seekable();
        }
        let path = &archive.path;
        let mut archive = open_archive(archive)?;
        let copy = ByteSource::temporary(path, archive.by_index(self.entry).at(path)?)?;
        self.unpacked.get_or_init(|| copy).seekable()
    }
}

struct ArrayLoader {
    file: Arc<ArrayFile>,
    /// For each array, once it has been wanted.
    blocks: Vec<Option<ArrayBlock>>,
}

impl BlockLoader for ArrayLoader {
    fn load(&mut self, wanted: &[WantedColumn], first_row: u64, most: usize) -> Result<usize> {
        let ArrayFile { bytes, arrays, places } = &*self.file;
        let row_bytes: usize = arrays.iter().map(|array| array.header.row_bytes).sum();
        let rows = most.min((BLOCK_BYTES / row_bytes.max(1)).max(16));
        for index in BTreeSet::from_iter(wanted.iter().map(|one| places[one.column].array)) {
            let block = match &mut self.blocks[index] {
                Some(block) => block,
                empty => empty.insert(ArrayBlock::new(arrays[index].open(bytes)?)),
            };
            block.fetch(&arrays[index].header, first_row, rows).at(&bytes.path)?;
        }
        Ok(rows)
    }

    fn cells(&self, column: usize) -> ColumnCells<'_> {
        let FieldPlace { array, field } = self.file.places[column];
        let block = self.blocks[array].as_ref().expect("a wanted column's array is loaded");
        block.cells(&self.file.arrays[array].header, field)
    }
}
