//! The one reader of the formats that have typed columns and a known number of rows: NumPy's arrays,
//! Parquet, tables in memory and built-in streams. A format only loads blocks of rows.

use std::ops::Range;
use std::sync::Arc;

use super::cell_conversion::{Cause, append_row};
use super::cell_syntax::CellSyntax;
use super::table::Table;
use super::typed_times::TimeOrigin;
use super::{Column, Meaning, Reader, TextOptions, WantedColumn};
use crate::error::{Result, fail};

pub trait BlockLoader: Send + 'static {
    /// Loads the `wanted` columns of 1 to `most` rows, and returns how many. The table has them all,
    /// and `first_row` is after any row that was loaded before.
    fn load(&mut self, wanted: &[WantedColumn], first_row: u64, most: usize) -> Result<usize>;

    /// The loaded cells of a wanted column.
    fn cells(&self, column: usize) -> ColumnCells<'_>;
}

pub enum ColumnCells<'a> {
    Numbers(Numbers<'a>),
    /// Dates or times, in seconds.
    Times(Numbers<'a>, TimeOrigin),
    Texts(Box<ConvertText<'a>>),
}

impl ColumnCells<'_> {
    #[inline]
    fn convert(
        &self,
        row: usize,
        meaning: &mut Meaning,
        syntax: &CellSyntax,
    ) -> std::result::Result<f64, Cause> {
        match self {
            Self::Numbers(numbers) => meaning.of_number(numbers.at(row), syntax),
            Self::Times(seconds, origin) => meaning.of_typed_time(seconds.at(row), *origin, syntax),
            Self::Texts(convert) => convert(row, meaning, syntax),
        }
    }
}

/// Gives the number that the text in some row of the block stands for.
type ConvertText<'a> =
    dyn Fn(usize, &mut Meaning, &CellSyntax) -> std::result::Result<f64, Cause> + 'a;

/// A column whose numbers lie `step` apart. It is missing in any row past the end of `values`.
#[derive(Clone, Copy)]
pub struct Numbers<'a> {
    pub values: &'a [f64],
    pub step: usize,
}

impl Numbers<'_> {
    #[inline]
    pub fn at(&self, row: usize) -> f64 {
        *self.values.get(row * self.step).unwrap_or(&f64::NAN)
    }
}

/// A table in which each reader has its own loader from `start`.
pub fn table<L: BlockLoader>(
    name: String,
    columns: Vec<Column>,
    rows: u64,
    options: &TextOptions,
    start: impl Fn() -> Result<L> + Send + Sync + 'static,
) -> Table {
    let syntax = CellSyntax::of_typed(options);
    let table = Arc::new(TypedTable { name: name.clone(), columns: columns.clone(), rows, syntax });
    let start = move |_| {
        Ok(BlockReader { table: table.clone(), loader: start()?, loaded: 0..0, next_row: 0 })
    };
    Table { can_seek: true, ..Table::new(name, columns, Some(rows), start) }
}

/// What all the readers of one table share.
struct TypedTable {
    name: String,
    columns: Vec<Column>,
    rows: u64,
    syntax: CellSyntax,
}

struct BlockReader<L> {
    table: Arc<TypedTable>,
    loader: L,
    /// The rows that `loader` holds.
    loaded: Range<u64>,
    next_row: u64,
}

impl<L: BlockLoader> Reader for BlockReader<L> {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let table @ TypedTable { syntax, .. } = &*self.table;
        let most = (table.rows - self.next_row).min(rows as u64) as usize;
        if most == 0 || wanted.is_empty() {
            return Ok(self.skip(most as u64)? as usize);
        }
        if !self.loaded.contains(&self.next_row) {
            let count = self.loader.load(wanted, self.next_row, most);
            // Nothing after a damaged block can be trusted, so the reader ends there.
            let count = count.inspect_err(|_| self.next_row = table.rows)?;
            self.loaded = self.next_row..self.next_row + count as u64;
        }
        let count = most.min((self.loaded.end - self.next_row) as usize);
        let first = (self.next_row - self.loaded.start) as usize;
        self.next_row += count as u64;

        let columns: Vec<_> = wanted.iter().map(|one| self.loader.cells(one.column)).collect();
        if append_numbers(&columns, wanted, syntax, first..first + count, cells) {
            return Ok(count);
        }
        for row in first..first + count {
            let value_of = |place: usize, one: &mut WantedColumn| {
                columns[place].convert(row, &mut one.meaning, syntax)
            };
            if let Err(cause) = append_row(wanted, &table.columns, cells, value_of) {
                let row = self.loaded.start + row as u64;
                self.next_row = row + 1;
                fail!(Data, "{}, row {row}, {cause}", table.name);
            }
        }
        Ok(count)
    }

    fn skip(&mut self, rows: u64) -> Result<u64> {
        let skipped = rows.min(self.table.rows - self.next_row);
        self.next_row += skipped;
        Ok(skipped)
    }
}

/// Appends `rows` as they stand, and then converts the columns of times and series. If any other
/// cell needs converting, or any has a fault, appends none and returns false.
fn append_numbers(
    columns: &[ColumnCells],
    wanted: &mut [WantedColumn],
    syntax: &CellSyntax,
    rows: Range<usize>,
    cells: &mut Vec<f64>,
) -> bool {
    let is_converted =
        |meaning: &Meaning| meaning.is_time() || matches!(meaning, Meaning::Series(_));
    let numbers = columns.iter().zip(&*wanted).map(|(column, one)| match *column {
        _ if is_converted(&one.meaning) => Some(Numbers { values: &[], step: 0 }),
        ColumnCells::Numbers(numbers) | ColumnCells::Times(numbers, _) => {
            one.meaning.is_verbatim(syntax).then_some(numbers)
        }
        ColumnCells::Texts(_) => None,
    });
    let Some(numbers) = numbers.collect::<Option<Vec<_>>>() else { return false };
    let first = cells.len();
    for row in rows.clone() {
        cells.extend(numbers.iter().map(|numbers| numbers.at(row)));
    }
    let block = &mut cells[first..];
    let has_infinity = block.iter().fold(false, |any, cell| any | cell.is_infinite());
    let mut converted = wanted.iter_mut().enumerate().filter(|(_, one)| is_converted(&one.meaning));
    let is_sound = !has_infinity
        && converted.all(|(place, one)| {
            block.chunks_exact_mut(columns.len()).zip(rows.clone()).all(|(cells, row)| {
                let value = columns[place].convert(row, &mut one.meaning, syntax);
                value.map(|value| cells[place] = value).is_ok()
            })
        });
    if !is_sound {
        cells.truncate(first);
    }
    is_sound
}
