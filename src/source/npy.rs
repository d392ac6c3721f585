//! NumPy's `.npy` arrays of one or two dimensions, in either order.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::{Column, Reader, Source, Wanted, bytes};
use crate::error::{AtPath, Result, fail};
use crate::limits;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses longer headers by default.
const HEADER_BYTES: usize = 10_000;
/// Bytes of whole rows read at a time.
const READ_BYTES: usize = 1 << 20;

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

#[derive(Clone)]
pub struct Array {
    path: PathBuf,
    columns: Vec<Column>,
    rows: u64,
    by_columns: bool,
    data_start: u64,
    item_bytes: usize,
    decode: Decode,
}

impl Array {
    pub fn open(path: &Path) -> Result<Self> {
        let (shown, mut head) = (path.display(), Vec::new());
        bytes::open(path)?.take(HEADER_BYTES as u64).read_to_end(&mut head).at(path)?;
        // From version 2 the header's length has four bytes, and the parser would allocate it.
        if head.len() >= 12 && head[6] >= 2 && head[10..12] != [0, 0] {
            fail!(Data, "{shown}: the header claims more than {HEADER_BYTES} bytes");
        }
        let mut rest = &head[..];
        let header = NpyHeader::from_reader(&mut rest).at(path)?;
        let data_start = (head.len() - rest.len()) as u64;
        let (rows, width) = match *header.shape() {
            [rows] => (rows, 1),
            [rows, width] => (rows, width),
            ref shape => fail!(Data, "{shown} has the shape {shape:?}; it needs rows and columns"),
        };
        let format = match header.dtype() {
            DType::Plain(item) => {
                decoder(item.type_char(), item.size_field(), item.endianness() == Endianness::Big)
                    .map(|decode| (decode, item.size_field()))
            }
            _ => None,
        };
        let Some((decode, item_bytes)) = format else {
            fail!(Data, "{shown} holds {}; save it with astype(float)", header.dtype().descr());
        };
        if !(1..=limits::COLUMNS as u64).contains(&width) {
            fail!(Data, "{shown} has {width} columns; a table has from 1 to {}", limits::COLUMNS);
        }
        let present = path.metadata().at(path)?.len() - data_start;
        if rows.checked_mul(width * item_bytes).is_none_or(|needed| needed > present) {
            fail!(
                Data,
                "{shown} is cut short: {present} bytes cannot hold {rows} rows of {width} columns"
            );
        }
        Ok(Self {
            path: path.to_owned(),
            columns: (0..width).map(Column::numeric).collect(),
            by_columns: header.order() == Order::Fortran,
            item_bytes: item_bytes as usize,
            rows,
            data_start,
            decode,
        })
    }
}

impl Source for Array {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn expected_rows(&self) -> u64 {
        self.rows
    }

    fn reader(&self) -> Result<Box<dyn Reader>> {
        let (file, array) = (bytes::open(&self.path)?, self.clone());
        Ok(Box::new(Cursor { array, file, row: 0, bytes: Vec::new(), items: Vec::new() }))
    }
}

struct Cursor {
    array: Array,
    file: File,
    row: u64,
    bytes: Vec<u8>,
    items: Vec<f64>,
}

impl Cursor {
    /// Appends `count` items from the `first` on to `self.items`.
    fn fetch(&mut self, first: u64, count: usize) -> Result<()> {
        let Array { path, data_start, item_bytes, decode, .. } = &self.array;
        self.bytes.resize(count * item_bytes, 0);
        self.file.seek(SeekFrom::Start(data_start + first * *item_bytes as u64)).at(path)?;
        self.file.read_exact(&mut self.bytes).at(path)?;
        decode(&self.bytes, &mut self.items);
        Ok(())
    }
}

impl Reader for Cursor {
    fn skip(&mut self, rows: u64) -> Result<u64> {
        let skipped = rows.min(self.array.rows - self.row);
        self.row += skipped;
        Ok(skipped)
    }

    fn read(&mut self, wanted: &mut [Wanted], rows: usize, cells: &mut Vec<f64>) -> Result<usize> {
        let (first, start, width) = (self.row, cells.len(), self.array.columns.len());
        let rows = self.skip(rows as u64)? as usize;
        if self.array.by_columns {
            self.items.clear();
            for wanted in &*wanted {
                self.fetch(wanted.column as u64 * self.array.rows + first, rows)?;
            }
            for row in 0..rows {
                cells.extend(self.items[row..].iter().step_by(rows));
            }
        } else {
            let together = (READ_BYTES / (width * self.array.item_bytes)).max(1);
            for done in (0..rows).step_by(together) {
                self.items.clear();
                self.fetch(
                    (first + done as u64) * width as u64,
                    together.min(rows - done) * width,
                )?;
                for row in self.items.chunks(width) {
                    cells.extend(wanted.iter().map(|wanted| row[wanted.column]));
                }
            }
        }
        if let Some(index) = cells[start..].iter().position(|value| !value.is_finite()) {
            let (row, column) =
                (first + (index / wanted.len()) as u64, wanted[index % wanted.len()].column);
            let (path, value) = (self.array.path.display(), cells[start + index]);
            fail!(Data, "{path}, row {row}, column {column}: {value} is not a finite number");
        }
        Ok(rows)
    }
}
