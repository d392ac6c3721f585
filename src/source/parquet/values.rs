//! Parquet's types as numbers and text.

use half::f16;
use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;

use crate::source::Kind;

pub fn kind(column: &ColumnDescriptor) -> Kind {
    use ConvertedType::{DATE, DECIMAL, TIMESTAMP_MICROS, TIMESTAMP_MILLIS};
    match (column.physical_type(), column.converted_type(), column.logical_type_ref()) {
        _ if column.max_rep_level() > 0 => Kind::Unreadable("lists".into()),
        (_, DECIMAL, _) | (.., Some(LogicalType::Float16)) => Kind::Number,
        (Type::INT96, ..)
        | (_, DATE | TIMESTAMP_MILLIS | TIMESTAMP_MICROS, _)
        | (.., Some(LogicalType::Timestamp(..) | LogicalType::Time(..))) => Kind::dates(),
        (Type::FIXED_LEN_BYTE_ARRAY, ..) => Kind::Unreadable("binary values".into()),
        (Type::BYTE_ARRAY, ..) => Kind::Text("strings".into()),
        _ => Kind::Number,
    }
}

/// Some rows of one column.
pub enum Values {
    Numbers(Vec<f64>),
    Texts(Vec<Option<ByteArray>>),
}

/// Passes over `skipped` rows of a column, and reads the next `rows`.
pub fn read(
    reader: &mut ColumnReader,
    column: &ColumnDescriptor,
    skipped: usize,
    rows: usize,
) -> Result<Values> {
    let converted = column.converted_type();
    let is_decimal = converted == ConvertedType::DECIMAL;
    let unit = if is_decimal { 10f64.powi(column.type_scale()) } else { 1.0 };
    macro_rules! numbers {
        ($reader:ident, $number:expr) => {{
            let values = nullable($reader, column, skipped, rows)?.into_iter();
            Values::Numbers(values.map(|value| value.map_or(f64::NAN, $number) / unit).collect())
        }};
    }
    Ok(match reader {
        ColumnReader::BoolColumnReader(reader) => numbers!(reader, f64::from),
        ColumnReader::Int32ColumnReader(reader) if converted == ConvertedType::UINT_32 => {
            numbers!(reader, |value| f64::from(value as u32))
        }
        ColumnReader::Int32ColumnReader(reader) => numbers!(reader, f64::from),
        ColumnReader::Int64ColumnReader(reader) if converted == ConvertedType::UINT_64 => {
            numbers!(reader, |value| value as u64 as f64)
        }
        ColumnReader::Int64ColumnReader(reader) => numbers!(reader, |value| value as f64),
        ColumnReader::Int96ColumnReader(reader) => numbers!(reader, |time| time.to_micros() as f64),
        ColumnReader::FloatColumnReader(reader) => numbers!(reader, f64::from),
        ColumnReader::DoubleColumnReader(reader) => numbers!(reader, |value| value),
        ColumnReader::FixedLenByteArrayColumnReader(reader) if is_decimal => {
            numbers!(reader, |value| signed_big_endian(value.data()))
        }
        ColumnReader::FixedLenByteArrayColumnReader(reader) => numbers!(reader, |value| {
            value.data().try_into().map_or(f64::NAN, |bytes| f16::from_le_bytes(bytes).into())
        }),
        ColumnReader::ByteArrayColumnReader(reader) if is_decimal => {
            numbers!(reader, |value| signed_big_endian(value.data()))
        }
        ColumnReader::ByteArrayColumnReader(reader) => {
            Values::Texts(nullable(reader, column, skipped, rows)?)
        }
    })
}

fn signed_big_endian(bytes: &[u8]) -> f64 {
    let first = bytes.first().map_or(0.0, |&byte| f64::from(byte as i8));
    bytes.iter().skip(1).fold(first, |value, &byte| value * 256.0 + f64::from(byte))
}

/// The values of some rows, with `None` for each null.
fn nullable<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    column: &ColumnDescriptor,
    skipped: usize,
    rows: usize,
) -> Result<Vec<Option<T::T>>> {
    let present = column.max_def_level();
    let mut levels = Vec::new();
    let mut values = Vec::new();
    reader.skip_records(skipped)?;
    if reader.read_records(rows, Some(&mut levels), None, &mut values)?.0 < rows {
        return Err(ParquetError::EOF("a column has fewer rows than its group".into()));
    }
    levels.resize(rows, present);
    let mut values = values.into_iter();
    let value_at = |level| if level == present { values.next() } else { None };
    Ok(levels.into_iter().map(value_at).collect())
}
