//! What the header of a `.npy` array says: its shape, and how each column is stored.

use std::io::Read;
use std::ops::Range;

use half::f16;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};

use super::date_type::DateType;
use crate::error::{Result, fail};
use crate::limits;
use crate::source::Kind;
use crate::source::array_shapes::interleaved;

/// NumPy itself refuses longer headers by default.
const HEADER_BYTES: usize = 10_000;

/// Appends the numbers that some bytes hold.
pub type Decode = fn(&[u8], &mut Vec<f64>);

/// How one item is stored.
#[derive(Clone, Copy)]
pub enum ItemType {
    Number(Decode),
    Date(DateType),
    Bytes,
    /// Little-endian UTF-32.
    Unicode,
    Other,
}

impl ItemType {
    pub fn of(item: &TypeStr) -> Self {
        let is_big_endian = item.endianness() == Endianness::Big;
        macro_rules! decode {
            ($type:ty, $widen:expr) => {
                if is_big_endian {
                    |bytes, out| {
                        let items = bytes.as_chunks().0.iter();
                        out.extend(items.map(|&item| <$type>::from_be_bytes(item)).map($widen))
                    }
                } else {
                    |bytes, out| {
                        let items = bytes.as_chunks().0.iter();
                        out.extend(items.map(|&item| <$type>::from_le_bytes(item)).map($widen))
                    }
                }
            };
        }
        Self::Number(match (item.type_char(), item.size_field()) {
            (TypeChar::Float, 2) => decode!(f16, f64::from),
            (TypeChar::Float, 4) => decode!(f32, f64::from),
            (TypeChar::Float, 8) => decode!(f64, f64::from),
            (TypeChar::Int, 1) => decode!(i8, f64::from),
            (TypeChar::Int, 2) => decode!(i16, f64::from),
            (TypeChar::Int, 4) => decode!(i32, f64::from),
            (TypeChar::Int, 8) => decode!(i64, |value| value as f64),
            (TypeChar::Uint | TypeChar::Bool, 1) => decode!(u8, f64::from),
            (TypeChar::Uint, 2) => decode!(u16, f64::from),
            (TypeChar::Uint, 4) => decode!(u32, f64::from),
            (TypeChar::Uint, 8) => decode!(u64, |value| value as f64),
            (TypeChar::TimeDelta, 8) => decode!(i64, count_of_time),
            (TypeChar::DateTime, 8) => {
                let unit = item.time_units();
                return unit
                    .map_or(Self::Other, |unit| Self::Date(DateType { unit, is_big_endian }));
            }
            (TypeChar::ByteStr, 1..) => return Self::Bytes,
            (TypeChar::UnicodeStr, 1..) if !is_big_endian => return Self::Unicode,
            _ => return Self::Other,
        })
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Number(_) => Kind::Number,
            Self::Date(_) => Kind::dates(),
            Self::Bytes | Self::Unicode => Kind::Text("strings".into()),
            Self::Other => Kind::Unreadable("neither real numbers nor strings".into()),
        }
    }
}

/// The least count stands for "not a time".
fn count_of_time(count: i64) -> f64 {
    if count == i64::MIN { f64::NAN } else { count as f64 }
}

/// One column of an array.
#[derive(Clone)]
pub struct Field {
    /// Its name within the array, which is empty if it is the whole of a one-dimensional array.
    pub name: String,
    pub item_type: ItemType,
    /// Where it starts in a row, and its length, in bytes.
    pub offset: usize,
    pub size: usize,
}

#[derive(Clone)]
pub struct ArrayHeader {
    pub rows: u64,
    pub fields: Vec<Field>,
    pub row_bytes: usize,
    /// Each column lies together, as in Fortran.
    pub by_columns: bool,
    /// How to decode every item, if all are numbers of one type.
    pub uniform: Option<Decode>,
    pub data_start: u64,
}

impl ArrayHeader {
    /// `size` is how many bytes `npy` has in all. Any `environments` take turns in its rows.
    pub fn read(npy: impl Read, size: u64, environments: Option<u64>) -> Result<Self> {
        let (parsed, data_start) = parse(npy)?;
        let shape = interleaved(parsed.shape(), environments);
        if shape != parsed.shape() && parsed.order() == Order::Fortran {
            fail!(Data, "it is in Fortran's order; save it with numpy.ascontiguousarray");
        }
        let dtype = parsed.dtype();
        let (rows, row_type) = match *shape {
            [rows] => (rows, dtype.clone()),
            [rows, width] => (rows, DType::Array(width, dtype.clone().into())),
            ref shape => fail!(Data, "it has the shape {shape:?}, not rows and columns"),
        };
        let mut header = Self {
            rows,
            fields: Vec::new(),
            row_bytes: 0,
            by_columns: parsed.order() == Order::Fortran && parsed.shape().len() == 2,
            uniform: None,
            data_start,
        };
        header.add_fields("", &row_type)?;
        let is_usable = |field: &Field| !matches!(field.item_type, ItemType::Other);
        let is_plain = matches!(dtype, DType::Plain(_));
        if header.fields.is_empty() {
            fail!(Data, "it has no columns");
        } else if !header.fields.iter().any(is_usable) || header.by_columns && !is_plain {
            fail!(Data, "it holds {}; save it with astype(float)", dtype.descr());
        }
        if let (true, ItemType::Number(decode)) = (is_plain, header.fields[0].item_type) {
            header.uniform = Some(decode);
        }
        let present = size.saturating_sub(header.data_start);
        if rows.checked_mul(header.row_bytes as u64).is_none_or(|needed| needed > present) {
            let width = header.fields.len();
            fail!(
                Data,
                "it is cut short: {present} bytes cannot hold {rows} rows of {width} columns"
            );
        }
        Ok(header)
    }

    /// Where a field's item of `row` lies in a block of `rows` rows that keeps the array's order.
    #[inline]
    pub fn item_span(&self, field: &Field, row: usize, rows: usize) -> Range<usize> {
        let start = match self.by_columns {
            true => field.offset * rows + row * field.size,
            false => field.offset + row * self.row_bytes,
        };
        start..start + field.size
    }

    /// Adds the columns of the part of a row that is called `name`.
    fn add_fields(&mut self, name: &str, dtype: &DType) -> Result<()> {
        match dtype {
            DType::Plain(item) if item.uses_pickled_array() => {
                fail!(Data, "it holds Python objects; save it with astype(float), or as Parquet")
            }
            DType::Plain(item) => {
                let size = item.num_bytes().unwrap_or(usize::MAX);
                let offset = self.row_bytes;
                self.row_bytes = offset.saturating_add(size);
                let (most_columns, most_bytes) = (limits::COLUMNS, limits::LINE_BYTES);
                if self.row_bytes as u64 > most_bytes || self.fields.len() == most_columns {
                    let most = most_bytes >> 20;
                    fail!(Data, "a row is past the limit of {most_columns} columns or {most} MiB");
                }
                let item_type = ItemType::of(item);
                self.fields.push(Field { name: name.into(), item_type, offset, size });
            }
            DType::Array(count, item) => {
                for place in 0..*count {
                    let before = self.fields.len();
                    self.add_fields(&dotted(name, &place.to_string()), item)?;
                    if self.fields.len() == before {
                        break;
                    }
                }
            }
            DType::Record(fields) => {
                for field in fields {
                    self.add_fields(&dotted(name, &field.name), &field.dtype)?;
                    // The padding of an aligned record is a field without a name.
                    self.fields.pop_if(|_| field.name.is_empty());
                }
            }
        }
        Ok(())
    }
}

/// The header, and its length in bytes.
pub fn parse(npy: impl Read) -> Result<(NpyHeader, u64)> {
    let mut head = Vec::new();
    npy.take(HEADER_BYTES as u64).read_to_end(&mut head)?;
    // From version 2 the header's length has four bytes, and the parser would allocate it.
    if head.len() >= 12 && head[6] >= 2 && head[10..12] != [0, 0] {
        fail!(Data, "the header claims more than {HEADER_BYTES} bytes");
    }
    let mut rest = &head[..];
    let parsed = NpyHeader::from_reader(&mut rest)?;
    Ok((parsed, (head.len() - rest.len()) as u64))
}

/// The name of a part within a whole, either of which may have no name.
pub fn dotted(whole: &str, part: &str) -> String {
    let dot = if whole.is_empty() || part.is_empty() { "" } else { "." };
    format!("{whole}{dot}{part}")
}
