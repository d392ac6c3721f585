//! Refuses numbers that evidently are not measurements: a sentinel such as -999 that `missing` does
//! not list, or a row of totals that could not be seen in advance.

use std::sync::Arc;

use super::cell_syntax::CellSyntax;
use super::table::{Pass, Table};
use super::totals_row::ROUNDING;
use super::{Column, Meaning, Reader, TextOptions, ValueSummary, WantedColumn};
use crate::error::{Result, fail};
use crate::settings::Value;

/// One of these is evident once it is twice as far from 0 as any other value on its side.
const SENTINELS: [f64; 14] = [
    -99.9,
    -99.99,
    -999.0,
    -999.25,
    -999.9,
    -999.99,
    -9999.0,
    -9999.9,
    -9999.99,
    -99999.0,
    -999999.0,
    -9999999.0,
    -2147483648.0,
    f32::MIN as f64,
];
/// These are also prices, limits and counts. One is evident only if it comes `REPEATS` times, and
/// is five times the size of every other value.
const DOUBTFUL_SENTINELS: [f64; 13] = [
    -99.0, -200.0, -7999.0, -32767.0, -32768.0, 999.0, 999.9, 9999.0, 9999.9, 99999.0, 999999.0,
    1e20, 9.96921e36,
];
const REPEATS: u64 = 3;
/// Ordinary values that a column needs before anything is evident.
const ENOUGH_VALUES: u64 = 5;

/// `table`, with its rows checked whenever they are read to be used. A `missing` without any number
/// says that every number is to be taken as it is.
pub fn watch(table: Table, options: &TextOptions) -> Table {
    if !options.missing.is_empty() && CellSyntax::of_text(options).missing_numbers.is_empty() {
        return table;
    }
    let (table_name, columns) = (table.name.clone(), table.columns.clone());
    let context = Arc::new(Context { table_name, columns, missing: options.missing.clone() });
    table.wrap_readers(move |reader, pass| match pass {
        Pass::LookAhead => reader,
        _ => Box::new(Watcher { reader, context: context.clone(), next_row: 0, seen: Vec::new() }),
    })
}

/// What a message needs.
struct Context {
    table_name: String,
    columns: Vec<Column>,
    missing: Vec<String>,
}

/// What one column has held so far.
#[derive(Clone)]
struct Seen {
    /// The values that are neither missing nor like a sentinel.
    ordinary: ValueSummary,
    suspects: Vec<Suspect>,
}

/// A value that may be a sentinel.
#[derive(Clone)]
struct Suspect {
    value: f64,
    first_row: u64,
    count: u64,
}

/// The sentinel that `value` is, in 32 or 64 bits.
fn as_sentinel(value: f64) -> Option<f64> {
    let mut all = SENTINELS.into_iter().chain(DOUBTFUL_SENTINELS);
    all.find(|&sentinel| value == sentinel || value == f64::from(sentinel as f32))
}

impl Seen {
    /// Takes in `values`, whose `summary` is known.
    fn add(&mut self, summary: ValueSummary, values: impl Iterator<Item = f64>, first_row: u64) {
        // An evident sentinel is an extreme, so most blocks need no closer look.
        if !summary.sum.is_nan() && as_sentinel(summary.low).or(as_sentinel(summary.high)).is_none()
        {
            return self.ordinary.add(summary);
        }
        for (value, row) in values.zip(first_row..).filter(|(value, _)| !value.is_nan()) {
            let is_extreme = value < self.ordinary.low || value > self.ordinary.high;
            match is_extreme.then(|| as_sentinel(value)).flatten() {
                None => self.ordinary.add(ValueSummary::of_value(value)),
                Some(value) => match self.suspects.iter_mut().find(|known| known.value == value) {
                    Some(known) => known.count += 1,
                    None => self.suspects.push(Suspect { value, first_row: row, count: 1 }),
                },
            }
        }
    }

    fn evident_sentinel(&self) -> Option<&Suspect> {
        let ordinary = self.ordinary;
        let is_evident = |suspect: &&Suspect| match SENTINELS.contains(&suspect.value) {
            true => ordinary.low > suspect.value / 2.0,
            // A column that is otherwise constant may be a switch between two real values.
            false => {
                suspect.count >= REPEATS
                    && ordinary.low < ordinary.high
                    && suspect.value.abs() > 5.0 * ordinary.largest()
            }
        };
        self.suspects.iter().find(is_evident).filter(|_| ordinary.count >= ENOUGH_VALUES)
    }

    /// Any row may be the last of a block, so this asks for more than `totals` does of the last row.
    fn has_evident_total(&self, value: f64) -> bool {
        (value - self.ordinary.sum).abs() < ROUNDING * value.abs()
            && value.abs() > 8.0 * self.ordinary.largest()
    }
}

struct Watcher {
    reader: Box<dyn Reader>,
    context: Arc<Context>,
    next_row: u64,
    /// For each wanted column.
    seen: Vec<Seen>,
}

/// Why a row cannot be used.
struct Refusal {
    row: u64,
    column: usize,
    cause: String,
}

impl Watcher {
    /// Takes in whole rows, and finds the first column that shows a fault.
    fn check(&mut self, wanted: &[WantedColumn], block: &[f64]) -> Option<Refusal> {
        let width = wanted.len();
        let first_row = self.next_row;
        self.next_row += (block.len() / width) as u64;
        self.seen.resize(width, Seen { ordinary: ValueSummary::EMPTY, suspects: Vec::new() });
        let (earlier, last) = block.split_at(block.len().checked_sub(width)?);
        let summaries = ValueSummary::of_columns(earlier, width);
        for (place, (wanted, seen)) in wanted.iter().zip(&mut self.seen).enumerate() {
            if !matches!(wanted.meaning, Meaning::Number) {
                continue;
            }
            seen.add(
                summaries[place],
                earlier.chunks_exact(width).map(|row| row[place]),
                first_row,
            );
            // The input's last row is the last of its block.
            let row = self.next_row - 1;
            if seen.has_evident_total(last[place]) {
                let cause = format!(
                    "it is the total of the rows above; remove the row, or give `rows=0:{row}`"
                );
                return Some(Refusal { row, column: wanted.column, cause });
            }
            seen.add(ValueSummary::of_value(last[place]), [last[place]].into_iter(), row);
            if let Some(suspect) = seen.evident_sentinel() {
                let sentinel = Value::Number(suspect.value).to_string();
                let listed = [&self.context.missing[..], std::slice::from_ref(&sentinel)].concat();
                let cause = format!(
                    "{sentinel} seems to stand for no value, as the others lie between {} and {}. \
                     Give `missing={}` if it does, or `missing=NA` if every number is real",
                    Value::Number(seen.ordinary.low).brief(),
                    Value::Number(seen.ordinary.high).brief(),
                    listed.join(",")
                );
                return Some(Refusal { row: suspect.first_row, column: wanted.column, cause });
            }
        }
        None
    }
}

impl Reader for Watcher {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let first_cell = cells.len();
        let first_row = self.next_row;
        let count = self.reader.read(wanted, rows, cells)?;
        if wanted.is_empty() {
            self.next_row += count as u64;
        } else if let Some(Refusal { row, column, cause }) =
            self.check(wanted, &cells[first_cell..])
        {
            cells.truncate(first_cell + row.saturating_sub(first_row) as usize * wanted.len());
            let Context { table_name, columns, .. } = &*self.context;
            fail!(Data, "{table_name}, row {row}, column {:?}: {cause}", columns[column].name);
        }
        Ok(count)
    }

    fn skip(&mut self, rows: u64) -> Result<u64> {
        let skipped = self.reader.skip(rows)?;
        self.next_row += skipped;
        Ok(skipped)
    }

    fn last_row_is_unterminated(&self) -> bool {
        // A refusal is not about a half-written line, even if one came in the same block.
        self.reader.last_row_is_unterminated()
            && self.seen.iter().all(|seen| seen.evident_sentinel().is_none())
    }
}
