//! Parquet files, a row group and a page at a time.

mod folder;
mod values;

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use folder::PartitionColumn;
pub use folder::open_folder;
use parquet::column::reader::ColumnReader;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use values::Values;

use super::block_reader::{self, BlockLoader, ColumnCells, Numbers};
use super::byte_source::ByteSource;
use super::cell_syntax::{bare_number, quoted};
use super::table::Table;
use super::{Column, Kind, TextOptions, WantedColumn};
use crate::error::{Error, Result};

/// What all the readers of one file share.
struct ParquetFile {
    bytes: ByteSource,
    /// The first row of each group, and then the number of rows.
    group_starts: Vec<u64>,
    /// Its columns come after the stored ones.
    partition: Vec<PartitionColumn>,
}

pub fn open_file(
    bytes: ByteSource,
    options: &TextOptions,
    partition: &[PartitionColumn],
) -> Result<Table> {
    let library_reader = open_library_reader(&bytes)?;
    let metadata = library_reader.metadata().file_metadata();
    let index_names = pandas_index_names(metadata).unwrap_or_default();
    let stored = metadata.schema_descr().columns().iter().map(|column| {
        let name = column.path().string();
        let is_index = index_names.contains(&name)
            || name.starts_with("__index_level_")
            || name == "__null_dask_index__";
        Column { name, kind: values::kind(column), is_index }
    });
    let mut columns: Vec<Column> = stored.collect();
    let mut partition = partition.to_vec();
    partition.retain(|added| columns.iter().all(|column| column.name != added.name));
    columns.extend(partition.iter().map(|PartitionColumn { name, value }| {
        let kind = match value.as_bytes() {
            [] => Kind::Empty,
            value if bare_number(value, false).is_some() => Kind::Number,
            value => Kind::Text(quoted(value)),
        };
        Column { name: name.clone(), kind, is_index: false }
    }));
    let mut rows = 0_u64;
    let mut group_starts = vec![0];
    for group in library_reader.metadata().row_groups() {
        rows = rows.saturating_add(group.num_rows().max(0) as u64);
        group_starts.push(rows);
    }
    let name = bytes.name();
    let file = Arc::new(ParquetFile { bytes, group_starts, partition });
    Ok(block_reader::table(name, columns, rows, options, move || {
        Ok(ParquetLoader {
            library_reader: open_library_reader(&file.bytes)?,
            file: file.clone(),
            column_readers: BTreeMap::new(),
            unread: 0..0,
            loaded: BTreeMap::new(),
        })
    }))
}

/// The columns that pandas or Dask wrote for a frame's index.
fn pandas_index_names(metadata: &FileMetaData) -> Option<Vec<String>> {
    let entry = metadata.key_value_metadata()?.iter().find(|entry| entry.key == "pandas")?;
    let pandas: serde_json::Value = serde_json::from_str(entry.value.as_ref()?).ok()?;
    let names = pandas.get("index_columns")?.as_array()?.iter().filter_map(|name| name.as_str());
    Some(names.map(String::from).collect())
}

fn open_library_reader(bytes: &ByteSource) -> Result<SerializedFileReader<File>> {
    let file = bytes.file()?;
    guarded(bytes, || SerializedFileReader::new(file))
}

/// Runs the library, which can panic on a damaged page.
fn guarded<T>(bytes: &ByteSource, work: impl FnOnce() -> ParquetResult<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or(Err(ParquetError::General("a page is damaged".into())))
        .map_err(|error| Error::Data(format!("{} cannot be read: {error}", bytes.name())))
}

struct ParquetLoader {
    file: Arc<ParquetFile>,
    library_reader: SerializedFileReader<File>,
    /// The readers of the wanted columns in one group, and the rows that they have yet to give.
    column_readers: BTreeMap<usize, ColumnReader>,
    unread: Range<u64>,
    loaded: BTreeMap<usize, Values>,
}

impl BlockLoader for ParquetLoader {
    fn load(&mut self, wanted: &[WantedColumn], first_row: u64, most: usize) -> Result<usize> {
        let ParquetFile { bytes, group_starts, .. } = &*self.file;
        let schema = self.library_reader.metadata().file_metadata().schema_descr();
        guarded(bytes, || {
            if !self.unread.contains(&first_row) {
                let index = group_starts.partition_point(|&start| start <= first_row) - 1;
                let group = self.library_reader.get_row_group(index)?;
                for one in wanted.iter().filter(|one| one.column < schema.num_columns()) {
                    self.column_readers.insert(one.column, group.get_column_reader(one.column)?);
                }
                self.unread = group_starts[index]..group_starts[index + 1];
            }
            let skipped = (first_row - self.unread.start) as usize;
            let rows = most.min((self.unread.end - first_row) as usize);
            self.unread.start = first_row + rows as u64;
            for (&column, reader) in &mut self.column_readers {
                let values = values::read(reader, &schema.column(column), skipped, rows)?;
                self.loaded.insert(column, values);
            }
            Ok(rows)
        })
    }

    fn cells(&self, column: usize) -> ColumnCells<'_> {
        match self.loaded.get(&column) {
            Some(Values::Numbers(values)) => ColumnCells::Numbers(Numbers { values, step: 1 }),
            Some(Values::Times(values, origin)) => {
                ColumnCells::Times(Numbers { values, step: 1 }, *origin)
            }
            Some(Values::Texts(texts)) => ColumnCells::Texts(Box::new(|row, meaning, syntax| {
                let text = texts[row].as_ref().map_or(&b""[..], |text| text.data());
                meaning.of_text(text.trim_ascii(), syntax)
            })),
            None => {
                let schema = self.library_reader.metadata().file_metadata().schema_descr();
                let text = self.file.partition[column - schema.num_columns()].value.trim_ascii();
                ColumnCells::Texts(Box::new(|_, meaning, syntax| {
                    meaning.of_text(text.as_bytes(), syntax)
                }))
            }
        }
    }
}
