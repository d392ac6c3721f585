//! Parquet's types as numbers, times and text.

use half::f16;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;

use crate::source::Kind;
use crate::source::dates::DAY_SECONDS;
use crate::source::typed_times::{TimeOrigin, seconds_of_ticks};

pub fn kind(column: &ColumnDescriptor) -> Kind {
    match (column.physical_type(), column.converted_type(), column.logical_type_ref()) {
        _ if column.max_rep_level() > 0 => Kind::Unreadable("lists".into()),
        (_, ConvertedType::DECIMAL, _) | (.., Some(LogicalType::Float16)) => Kind::Number,
        _ if TimeType::of(column).is_some() => Kind::dates(),
        (Type::FIXED_LEN_BYTE_ARRAY, ..) => Kind::Unreadable("binary values".into()),
        (Type::BYTE_ARRAY, ..) => Kind::Text("strings".into()),
        _ => Kind::Number,
    }
}

/// How a column counts time.
#[derive(Clone, Copy)]
struct TimeType {
    origin: TimeOrigin,
    /// `None` if it counts days.
    ticks_per_second: Option<i64>,
}

impl TimeType {
    fn of(column: &ColumnDescriptor) -> Option<Self> {
        use TimeOrigin::{Midnight, WallClock};
        use TimeUnit::{MICROS, MILLIS, NANOS};
        // Parquet's own schema does not name the zone.
        const UTC: TimeOrigin = TimeOrigin::Utc { offset: 0 };
        let (origin, unit) = match (column.logical_type_ref(), column.converted_type()) {
            _ if column.physical_type() == Type::INT96 => (WallClock, Some(&MICROS)),
            (Some(LogicalType::Timestamp(time)), _) => {
                (if time.is_adjusted_to_u_t_c { UTC } else { WallClock }, Some(&time.unit))
            }
            (Some(LogicalType::Time(time)), _) => (Midnight, Some(&time.unit)),
            (_, ConvertedType::DATE) => (WallClock, None),
            (_, ConvertedType::TIMESTAMP_MILLIS) => (UTC, Some(&MILLIS)),
            (_, ConvertedType::TIMESTAMP_MICROS) => (UTC, Some(&MICROS)),
            (_, ConvertedType::TIME_MILLIS) => (Midnight, Some(&MILLIS)),
            (_, ConvertedType::TIME_MICROS) => (Midnight, Some(&MICROS)),
            _ => return None,
        };
        let ticks_per_second = unit.map(|unit| match unit {
            MILLIS => 1000,
            MICROS => 1_000_000,
            NANOS => 1_000_000_000,
        });
        Some(Self { origin, ticks_per_second })
    }

    fn seconds(self, ticks: i64) -> f64 {
        match self.ticks_per_second {
            Some(per_second) => seconds_of_ticks(ticks, per_second),
            None => ticks as f64 * DAY_SECONDS,
        }
    }
}

/// Some rows of one column.
pub enum Values {
    Numbers(Vec<f64>),
    /// In seconds.
    Times(Vec<f64>, TimeOrigin),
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
    if let Some(time) = TimeType::of(column) {
        macro_rules! times {
            ($reader:ident, $ticks:expr) => {{
                let ticks = nullable($reader, column, skipped, rows)?.into_iter();
                let seconds = ticks
                    .map(|ticks| ticks.map($ticks).map_or(f64::NAN, |ticks| time.seconds(ticks)));
                Ok(Values::Times(seconds.collect(), time.origin))
            }};
        }
        return match reader {
            ColumnReader::Int32ColumnReader(reader) => times!(reader, i64::from),
            ColumnReader::Int64ColumnReader(reader) => times!(reader, i64::from),
            ColumnReader::Int96ColumnReader(reader) => times!(reader, |time| time.to_micros()),
            _ => Err(ParquetError::General("a column of times does not hold integers".into())),
        };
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
        ColumnReader::Int96ColumnReader(_) => unreachable!("INT96 holds only times"),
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
