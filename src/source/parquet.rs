//! Parquet files, a row group and a page at a time.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result as Parsed};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::{Column, Kind, Place, Reader, Source, WantedColumn};
use crate::error::{Error, Result};
use crate::source::byte_source::ByteSource;

#[derive(Clone)]
pub struct Table {
    bytes: ByteSource,
    columns: Arc<[Column]>,
    rows: u64,
}

/// Runs the library, which can panic on a damaged page.
fn parse<T>(bytes: &ByteSource, work: impl FnOnce() -> Parsed<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work))
        .unwrap_or(Err(ParquetError::General("a page is damaged".into())));
    outcome
        .map_err(|error| Error::Data(format!("{} cannot be read: {error}", bytes.path.display())))
}

impl Table {
    pub fn open(bytes: ByteSource) -> Result<Self> {
        let file = bytes.file()?;
        let file = parse(&bytes, || SerializedFileReader::new(file))?;
        let about = file.metadata().file_metadata();
        let columns = about.schema_descr().columns().iter().map(|own| Column {
            name: own.path().string(),
            kind: kind(own),
            unnamed: own.name().starts_with("__index_level_"),
        });
        Ok(Self { columns: columns.collect(), rows: about.num_rows().max(0) as u64, bytes })
    }
}

fn kind(column: &ColumnDescriptor) -> Kind {
    let unreadable = |what: &str| Kind::Unreadable(what.into());
    match (column.physical_type(), column.converted_type(), column.logical_type_ref()) {
        _ if column.max_rep_level() > 0 => unreadable("lists"),
        (_, ConvertedType::DECIMAL, _) => Kind::Number,
        (Type::INT96, ..)
        | (
            _,
            ConvertedType::DATE | ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIMESTAMP_MICROS,
            _,
        )
        | (.., Some(LogicalType::Timestamp(..) | LogicalType::Time(..))) => {
            unreadable("dates or times")
        }
        (Type::FIXED_LEN_BYTE_ARRAY, ..) => unreadable("16-bit floats or binary values"),
        (Type::BYTE_ARRAY, ..) => Kind::Text("strings".into()),
        _ => Kind::Number,
    }
}

impl Source for Table {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn expected_rows(&self) -> Option<u64> {
        Some(self.rows)
    }

    fn reader(&self) -> Result<Box<dyn Reader>> {
        let file = self.bytes.file()?;
        let file = parse(&self.bytes, || SerializedFileReader::new(file))?;
        Ok(Box::new(Cursor {
            table: self.clone(),
            file,
            row: 0,
            group: 0,
            in_group: 0,
            readers: Vec::new(),
        }))
    }
}

enum Cells {
    Numbers(Vec<f64>),
    Texts(Vec<Option<ByteArray>>),
}

struct Cursor {
    table: Table,
    file: SerializedFileReader<File>,
    row: u64,
    group: usize,
    in_group: usize,
    /// For each wanted column, once this group is being read.
    readers: Vec<ColumnReader>,
}

impl Cursor {
    fn fetch(&mut self, wanted: &[WantedColumn], rows: usize) -> Parsed<Vec<Cells>> {
        let skipped = if self.readers.is_empty() { self.in_group } else { 0 };
        if self.readers.is_empty() {
            let group = self.file.get_row_group(self.group)?;
            self.readers = wanted
                .iter()
                .map(|own| group.get_column_reader(own.column))
                .collect::<Parsed<_>>()?;
        }
        let schema = self.file.metadata().file_metadata().schema_descr();
        let each = self.readers.iter_mut().zip(wanted);
        each.map(|(reader, own)| cells(reader, &schema.column(own.column), (skipped, rows)))
            .collect()
    }
}

/// Passes over some rows, and reads the next.
fn values<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    present: i16,
    (skipped, rows): (usize, usize),
) -> Parsed<Vec<Option<T::T>>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    reader.skip_records(skipped)?;
    if reader.read_records(rows, Some(&mut levels), None, &mut values)?.0 < rows {
        return Err(ParquetError::EOF("a column has fewer rows than its group".into()));
    }
    levels.resize(rows, present);
    let mut values = values.into_iter();
    Ok(levels
        .into_iter()
        .map(|level| if level == present { values.next() } else { None })
        .collect())
}

fn cells(
    reader: &mut ColumnReader,
    column: &ColumnDescriptor,
    rows: (usize, usize),
) -> Parsed<Cells> {
    let (present, converted) = (column.max_def_level(), column.converted_type());
    let unit =
        if converted == ConvertedType::DECIMAL { 10f64.powi(column.type_scale()) } else { 1.0 };
    macro_rules! numbers {
        ($reader:ident, $number:expr) => {
            Cells::Numbers(
                values($reader, present, rows)?
                    .into_iter()
                    .map(|own| own.map_or(f64::NAN, $number) / unit)
                    .collect(),
            )
        };
    }
    let big_endian = |bytes: &[u8]| {
        let first = bytes.first().map_or(0.0, |&byte| f64::from(byte as i8));
        bytes.iter().skip(1).fold(first, |value, &byte| value * 256.0 + f64::from(byte))
    };
    Ok(match reader {
        ColumnReader::BoolColumnReader(own) => numbers!(own, f64::from),
        ColumnReader::Int32ColumnReader(own) if converted == ConvertedType::UINT_32 => {
            numbers!(own, |value| f64::from(value as u32))
        }
        ColumnReader::Int32ColumnReader(own) => numbers!(own, f64::from),
        ColumnReader::Int64ColumnReader(own) if converted == ConvertedType::UINT_64 => {
            numbers!(own, |value| value as u64 as f64)
        }
        ColumnReader::Int64ColumnReader(own) => numbers!(own, |value| value as f64),
        ColumnReader::FloatColumnReader(own) => numbers!(own, f64::from),
        ColumnReader::DoubleColumnReader(own) => numbers!(own, |value| value),
        ColumnReader::FixedLenByteArrayColumnReader(own) => {
            numbers!(own, |value| big_endian(value.data()))
        }
        ColumnReader::ByteArrayColumnReader(own) if converted == ConvertedType::DECIMAL => {
            numbers!(own, |value| big_endian(value.data()))
        }
        ColumnReader::ByteArrayColumnReader(own) => Cells::Texts(values(own, present, rows)?),
        ColumnReader::Int96ColumnReader(_) => return Err(ParquetError::NYI("96-bit times".into())),
    })
}

impl Reader for Cursor {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let rows = loop {
            let Some(group) = self.file.metadata().row_groups().get(self.group) else {
                return Ok(0);
            };
            match (group.num_rows().max(0) as usize).saturating_sub(self.in_group) {
                0 => (self.group, self.in_group, self.readers) = (self.group + 1, 0, Vec::new()),
                left => break left.min(rows),
            }
        };
        let (table, first_row) = (self.table.clone(), self.row);
        let columns = parse(&table.bytes, || self.fetch(wanted, rows))?;
        (self.row, self.in_group) = (self.row + rows as u64, self.in_group + rows);
        let place = Place { name: &table.bytes.path, columns: &table.columns, first_row };
        place.gather(wanted, rows, cells, |row, index, own| match &columns[index] {
            Cells::Numbers(values) => own.meaning.of_number(values[row]),
            Cells::Texts(texts) => own
                .meaning
                .of_text(texts[row].as_ref().map_or(b"", |text| text.data().trim_ascii()), false),
        })
    }
}
