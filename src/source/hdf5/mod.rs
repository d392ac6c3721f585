//! The arrays of an HDF5 file side by side as one table, as those of an `.npz` are. An array is read
//! whole when it is first wanted.

mod arrays;
mod episodes;

use std::collections::HashMap;
use std::sync::Arc;

use arrays::{Array, Found};
use hdf5_reader::{FileStorage, Hdf5File};

use super::array_shapes::Lengths;
use super::block_reader::{self, BlockLoader, ColumnCells, Numbers};
use super::byte_source::ByteSource;
use super::table::Table;
use super::{Column, TextOptions, UnusableArray, WantedColumn};
use crate::error::{Error, Result, fail};
use crate::limits;

/// A group with one of these names holds the parts of one vector, as of a `Dict` or `Tuple` space.
const VECTOR_GROUPS: [&str; 3] = ["observations", "next_observations", "actions"];

/// Columns are named `key` or `key.0`, `key.1`…, and an array in a group has the key `group/name`.
pub fn open(bytes: &ByteSource, options: &TextOptions) -> Result<Table> {
    let name = bytes.name();
    let storage = FileStorage::from_file(bytes.file()?);
    let root = storage.and_then(|storage| Hdf5File::from_storage(Arc::new(storage))?.root_group());
    let found = root.map_err(damaged).and_then(|root| match episodes::find(&root)? {
        Some(found) => Ok(found),
        None => Found::under(&root),
    });
    let Found { mut arrays, mut unusable, environments } =
        found.map_err(|error| error.in_file(&bytes.path))?;

    let lengths: Vec<_> =
        arrays.iter().map(|array| (column_key(&array.key), array.rows())).collect();
    let lengths = Lengths::new(&lengths, environments);
    arrays.retain(|array| {
        let misfit = lengths
            .misfit(array.rows())
            .map(|reason| UnusableArray { key: array.key.clone(), reason });
        misfit.map(|misfit| unusable.push(misfit)).is_none()
    });
    let notes: Vec<String> = unusable.iter().map(UnusableArray::note).collect();
    // A vector that lacks a part must not pass for the whole.
    unusable.iter_mut().for_each(|array| array.key = column_key(&array.key).into());
    if arrays.is_empty() {
        fail!(Data, "{name} is HDF5 without a usable array. {}", notes.join("; "));
    } else if arrays.iter().map(Array::width).fold(0, usize::saturating_add) > limits::COLUMNS {
        fail!(Data, "{name} is past the limit of {} columns", limits::COLUMNS);
    }

    let mut columns = Vec::new();
    let mut places = Vec::new();
    let mut counts = HashMap::<&str, usize>::new();
    for (index, array) in arrays.iter().enumerate() {
        let key = column_key(&array.key);
        let count = counts.entry(key).or_default();
        for field in 0..array.width() {
            let is_whole = array.row_shape.is_empty() && key == array.key;
            columns.push(Column::numeric(if is_whole {
                key.into()
            } else {
                format!("{key}.{count}")
            }));
            places.push((index, field));
            *count += 1;
        }
    }
    let loader =
        Loader { file: Arc::new(OpenFile { bytes: bytes.clone(), arrays, places }), first_row: 0 };
    let table =
        block_reader::table(name, columns, lengths.rows, options, move || Ok(loader.clone()));
    let environments = environments.map(|count| count as usize);
    Ok(Table { notes, unusable_arrays: unusable, environments, ..table })
}

/// What an array's columns are named after.
fn column_key(key: &str) -> &str {
    key.split('/').next().filter(|group| VECTOR_GROUPS.contains(group)).unwrap_or(key)
}

fn damaged(cause: hdf5_reader::error::Error) -> Error {
    Error::Data(format!("the HDF5 cannot be read: {cause}"))
}

struct OpenFile {
    bytes: ByteSource,
    arrays: Vec<Array>,
    /// Each column's array, and its place in that array's rows.
    places: Vec<(usize, usize)>,
}

#[derive(Clone)]
struct Loader {
    file: Arc<OpenFile>,
    first_row: usize,
}

impl BlockLoader for Loader {
    fn load(&mut self, wanted: &[WantedColumn], first_row: u64, most: usize) -> Result<usize> {
        let OpenFile { bytes, arrays, places } = &*self.file;
        for wanted in wanted {
            arrays[places[wanted.column].0].load().map_err(|error| error.in_file(&bytes.path))?;
        }
        self.first_row = first_row as usize;
        Ok(most)
    }

    fn cells(&self, column: usize) -> ColumnCells<'_> {
        let (array, field) = self.file.places[column];
        let array = &self.file.arrays[array];
        let values =
            array.values().get(self.first_row * array.width() + field..).unwrap_or_default();
        ColumnCells::Numbers(Numbers { values, step: array.width() })
    }
}
