//! Parquet files, a row group and a page at a time.

mod folder;
mod values;

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use folder::PartitionColumn;
pub use folder::open_folder;
use parquet::column::reader::ColumnReader;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use values::Values;

use super::byte_source::ByteSource;
use super::cell_syntax::{CellSyntax, bare_number, quoted};
use super::table::{RowCount, RowSpan, Table};
use super::{Column, Kind, Reader, TextOptions, WantedColumn};
use crate::error::{Error, Result};

/// What all the readers of one file share.
struct ParquetFile {
    bytes: ByteSource,
    /// The stored columns, and then those of the partition.
    columns: Vec<Column>,
    partition: Vec<PartitionColumn>,
    syntax: CellSyntax,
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
    let rows = RowCount::Exactly(metadata.num_rows().max(0) as u64);
    let name = bytes.name();
    let syntax = CellSyntax::of_typed(options);
    let file = Arc::new(ParquetFile { bytes, columns: columns.clone(), partition, syntax });
    Ok(Table::new(name, columns, rows, move |_| {
        Ok(ParquetReader {
            library_reader: open_library_reader(&file.bytes)?,
            file: file.clone(),
            next_row: 0,
            group: 0,
            row_in_group: 0,
            column_readers: Vec::new(),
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

struct ParquetReader {
    file: Arc<ParquetFile>,
    library_reader: SerializedFileReader<File>,
    next_row: u64,
    group: usize,
    row_in_group: usize,
    /// For each wanted column, once this group is being read; `None` for one of the partition.
    column_readers: Vec<Option<ColumnReader>>,
}

impl ParquetReader {
    /// Moves to a group that has rows left, and returns how many; 0 at the end.
    fn rows_left_in_group(&mut self) -> usize {
        while let Some(group) = self.library_reader.metadata().row_groups().get(self.group) {
            if let left @ 1.. = (group.num_rows().max(0) as usize).saturating_sub(self.row_in_group)
            {
                return left;
            }
            self.group += 1;
            self.row_in_group = 0;
            self.column_readers.clear();
        }
        0
    }

    fn fetch(&mut self, wanted: &[WantedColumn], rows: usize) -> ParquetResult<Vec<Values>> {
        let schema = self.library_reader.metadata().file_metadata().schema_descr();
        let stored = schema.num_columns();
        let mut skipped = 0;
        if self.column_readers.is_empty() {
            skipped = self.row_in_group;
            let group = self.library_reader.get_row_group(self.group)?;
            for &WantedColumn { column, .. } in wanted {
                let reader = (column < stored).then(|| group.get_column_reader(column));
                self.column_readers.push(reader.transpose()?);
            }
        }
        let readers = self.column_readers.iter_mut().zip(wanted);
        let columns = readers.map(|(reader, wanted)| match reader {
            Some(reader) => values::read(reader, &schema.column(wanted.column), skipped, rows),
            None => {
                let value = &*self.file.partition[wanted.column - stored].value;
                Ok(Values::Texts(vec![Some(value.into()); rows]))
            }
        });
        columns.collect()
    }
}

impl Reader for ParquetReader {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let rows = self.rows_left_in_group().min(rows);
        if rows == 0 {
            return Ok(0);
        }
        let file = self.file.clone();
        let columns = guarded(&file.bytes, || self.fetch(wanted, rows));
        // Nothing after a damaged page can be trusted, so the reader ends there.
        let columns = columns.inspect_err(|_| self.group = usize::MAX)?;
        let first_row = self.next_row;
        self.next_row += rows as u64;
        self.row_in_group += rows;
        let span = RowSpan { table: &file.bytes.name(), columns: &file.columns, first_row, rows };
        span.gather(wanted, cells, |row, place, wanted| match &columns[place] {
            Values::Numbers(values) => wanted.meaning.of_number(values[row], &file.syntax),
            Values::Texts(texts) => {
                let text = texts[row].as_ref().map_or(&b""[..], |text| text.data().trim_ascii());
                wanted.meaning.of_text(text, &file.syntax)
            }
        })
    }
}
