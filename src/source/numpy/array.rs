//! NumPy's `.npy` arrays of one or two dimensions, in either order.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use crate::error::{Result, fail};
use crate::limits;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses longer headers by default.
const HEADER_BYTES: usize = 10_000;

/// Appends the numbers that some bytes hold.
type Decode = fn(&[u8], &mut Vec<f64>);

fn decoder(kind: TypeChar, size: u64, big_endian: bool) -> Option<Decode> {
    macro_rules! of {
        ($number:ty) => {
            if big_endian {
                |bytes, out| {
                    out.extend(
                        bytes.as_chunks().0.iter().map(|&b| <$number>::from_be_bytes(b) as f64),
                    )
                }
            } else {
                |bytes, out| {
                    out.extend(
                        bytes.as_chunks().0.iter().map(|&b| <$number>::from_le_bytes(b) as f64),
                    )
                }
            }
        };
    }
    Some(match (kind, size) {
        (TypeChar::Float, 4) => of!(f32),
        (TypeChar::Float, 8) => of!(f64),
        (TypeChar::Int, 1) => of!(i8),
        (TypeChar::Int, 2) => of!(i16),
        (TypeChar::Int, 4) => of!(i32),
        (TypeChar::Int, 8) => of!(i64),
        (TypeChar::Uint | TypeChar::Bool, 1) => of!(u8),
        (TypeChar::Uint, 2) => of!(u16),
        (TypeChar::Uint, 4) => of!(u32),
        (TypeChar::Uint, 8) => of!(u64),
        _ => return None,
    })
}

/// What an array's header says.
#[derive(Clone)]
pub struct Array {
    pub rows: u64,
    pub width: usize,
    /// Whether it has one dimension.
    pub flat: bool,
    by_columns: bool,
    data_start: u64,
    item_bytes: usize,
    decode: Decode,
}

impl Array {
    /// `size` is how many bytes `from` has in all.
    pub fn open(from: impl Read, size: u64) -> Result<Self> {
        let mut head = Vec::new();
        from.take(HEADER_BYTES as u64).read_to_end(&mut head)?;
        // From version 2 the header's length has four bytes, and the parser would allocate it.
        if head.len() >= 12 && head[6] >= 2 && head[10..12] != [0, 0] {
            fail!(Data, "the header claims more than {HEADER_BYTES} bytes");
        }
        let mut rest = &head[..];
        let header = NpyHeader::from_reader(&mut rest)?;
        let data_start = (head.len() - rest.len()) as u64;
        let (rows, width) = match *header.shape() {
            [rows] => (rows, 1),
            [rows, width] => (rows, width),
            ref shape => fail!(Data, "it has the shape {shape:?}, not rows and columns"),
        };
        let format = match header.dtype() {
            DType::Plain(item) => {
                decoder(item.type_char(), item.size_field(), item.endianness() == Endianness::Big)
                    .map(|decode| (decode, item.size_field()))
            }
            _ => None,
        };
        let Some((decode, item_bytes)) = format else {
            fail!(Data, "it holds {}; save it with astype(float)", header.dtype().descr());
        };
        if !(1..=limits::COLUMNS as u64).contains(&width) {
            fail!(Data, "it has {width} columns; a table has from 1 to {}", limits::COLUMNS);
        }
        let present = size.saturating_sub(data_start);
        if rows.checked_mul(width * item_bytes).is_none_or(|needed| needed > present) {
            fail!(
                Data,
                "it is cut short: {present} bytes cannot hold {rows} rows of {width} columns"
            );
        }
        Ok(Self {
            width: width as usize,
            flat: header.shape().len() == 1,
            by_columns: header.order() == Order::Fortran,
            item_bytes: item_bytes as usize,
            rows,
            data_start,
            decode,
        })
    }
}

/// Some rows of an array.
pub struct Block {
    array: Array,
    file: File,
    bytes: Vec<u8>,
    items: Vec<f64>,
}

impl Block {
    pub fn new(array: Array, file: File) -> Self {
        Self { array, file, bytes: Vec::new(), items: Vec::new() }
    }

    pub fn fetch(&mut self, first: u64, rows: usize) -> std::io::Result<()> {
        let Array { width, by_columns, data_start, item_bytes, decode, .. } = self.array;
        // Runs of items that lie together in the file.
        let (runs, together) = if by_columns { (width, 1) } else { (1, width) };
        self.items.clear();
        self.bytes.resize(rows * together * item_bytes, 0);
        for run in 0..runs as u64 {
            let item = run * self.array.rows + first * together as u64;
            self.file.seek(SeekFrom::Start(data_start + item * item_bytes as u64))?;
            self.file.read_exact(&mut self.bytes)?;
            decode(&self.bytes, &mut self.items);
        }
        Ok(())
    }

    /// The items from a column's first on, and the step from one of its rows to the next.
    pub fn column(&self, column: usize) -> (&[f64], usize) {
        let Array { width, by_columns, .. } = self.array;
        let (first, step) =
            if by_columns { (column * self.items.len() / width, 1) } else { (column, width) };
        (self.items.get(first..).unwrap_or_default(), step)
    }
}
