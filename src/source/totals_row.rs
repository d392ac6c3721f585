//! Leaves out the rows of totals or means with which a spreadsheet ends.

use std::collections::HashSet;

use super::cell_conversion::identity_of_word;
use super::table::{Pass, Table};
use super::{Column, Kind, Meaning, Reader, ValueSummary, WantedColumn};
use crate::error::{Result, counted};

/// Labels of a row that sums up the others. They may be in any letter case, and end in a colon.
const SUMMARY_LABELS: [&str; 30] = [
    "total",
    "totals",
    "grand total",
    "overall",
    "all",
    "sum",
    "mean",
    "mean value",
    "average",
    "averages",
    "avg",
    "min",
    "max",
    "minimum",
    "maximum",
    "median",
    "count",
    "std",
    "stdev",
    "std dev",
    "sd",
    "summe",
    "gesamt",
    "mittelwert",
    "moyenne",
    "totale",
    "totaal",
    "合計",
    "合计",
    "итого",
];
/// How many rows at the end may sum up the others.
const SUMMARY_ROWS: usize = 8;
/// How many rows at the end are enough to show whether the last is odd.
pub const ROWS_NEAR_END: u64 = 64;
/// How many of the first columns are looked at.
const COLUMNS: usize = 32;
/// A table with no more cells than this is read through even if its end shows nothing odd.
const SMALL_CELLS: u64 = 100_000;
/// The relative error that rounding may leave in a total.
pub const ROUNDING: f64 = 1e-3;

/// `table` without any rows at its end that sum up the others. A pipe or a large gzip does not show
/// its end, so there `sentinels` refuses a row of totals when it comes.
pub fn leave_out(mut table: Table) -> Result<Table> {
    let Some(rows) = table.expected_rows else { return Ok(table) };
    let is_small = rows.saturating_mul(table.columns.len() as u64) <= SMALL_CELLS;
    if !is_small && !ends_oddly(&table)? {
        return Ok(table);
    }
    let Some(ending) = Ending::read(&table, table.reader()?) else { return Ok(table) };
    let mut counts = (1..=ending.last_rows.len()).rev();
    let Some(summary_rows) = counts.find(|&rows| ending.are_summaries(rows)) else {
        return Ok(table);
    };
    let summary_rows = summary_rows as u64;
    let data_rows = ending.rows - summary_rows;
    table.expected_rows = Some(data_rows);
    let left_out = counted(summary_rows, "row");
    table.notes.push(format!("left out {left_out} of totals or other summaries at the end"));
    Ok(table.wrap_readers(move |reader, _| Box::new(FirstRows { reader, left: data_rows })))
}

/// Whether the last rows alone give a reason to read the whole table.
fn ends_oddly(table: &Table) -> Result<bool> {
    // Bare arrays come from programs, and unpacking one to see its end can be slow.
    let has_labels = table.columns.iter().any(|column| column.kind != Kind::Number);
    let reader = match (&table.start_near_end, table.expected_rows) {
        (Some(start), _) => start(Pass::LookAhead)?,
        (None, Some(rows)) if has_labels && table.can_seek => {
            let mut reader = table.reader()?;
            reader.skip(rows.saturating_sub(ROWS_NEAR_END))?;
            reader
        }
        _ => return Ok(false),
    };
    Ok(Ending::read(table, reader).is_some_and(|ending| {
        let stands_out = |cell: &CandidateCell| {
            let largest = cell.above.largest();
            cell.is_quantity && largest > 0.0 && cell.value.abs() > 10.0 * largest
        };
        let rows = ending.candidates(ending.last_rows.len());
        rows.iter().any(|row| {
            row.has_summary_label
                || row.cells.iter().any(|cell| stands_out(cell) || cell.is_blank_label())
        })
    }))
}

fn is_near(value: f64, expected: f64, tolerance: f64) -> bool {
    (value - expected).abs() < tolerance * expected.abs()
}

/// A cell of a row that may be a summary, beside the sum of the data above it.
struct CandidateCell {
    value: f64,
    above: ValueSummary,
    is_quantity: bool,
    is_always_filled_above: bool,
}

impl CandidateCell {
    fn is_blank_label(&self) -> bool {
        !self.is_quantity && self.value.is_nan() && self.is_always_filled_above
    }

    fn is_total_or_mean(&self, tolerance: f64) -> bool {
        is_near(self.value, self.above.sum, tolerance)
            || is_near(self.value, self.above.mean(), tolerance)
    }

    /// Whether it is the total, and too large to be so by chance.
    fn is_evident_total(&self) -> bool {
        is_near(self.value, self.above.sum, ROUNDING)
            && self.value.abs() > 3.0 * self.above.largest()
    }
}

/// A row that may be a summary.
struct CandidateRow {
    cells: Vec<CandidateCell>,
    /// It has one of `SUMMARY_LABELS`, which no other row has.
    has_summary_label: bool,
}

impl CandidateRow {
    fn quantities(&self) -> impl Iterator<Item = &CandidateCell> {
        self.cells.iter().filter(|cell| cell.is_quantity && !cell.value.is_nan())
    }

    fn has_only_totals_and_means(&self) -> bool {
        self.quantities().all(|cell| cell.is_total_or_mean(ROUNDING))
    }

    /// Whether it has a summary label, and a number that is a mean or a total or stands out as one
    /// would. A label alone could be a name, or a level such as "average".
    fn is_summary_by_label(&self) -> bool {
        let bears_it_out = |CandidateCell { value, above, .. }: &CandidateCell| {
            (value - above.mean()).abs() < 0.01 * above.largest()
                || is_near(*value, above.sum, 0.01)
                || value.abs() > 2.0 * above.largest()
        };
        self.has_summary_label && self.quantities().any(bears_it_out)
    }

    fn is_summary_by_numbers(&self) -> bool {
        // Whole numbers and constant columns often equal their sum or mean by chance.
        let is_exact = |cell: &CandidateCell| {
            cell.above.count >= 20
                && (cell.value * 1e4 - (cell.value * 1e4).round()).abs() > 1e-3
                && !is_near(cell.value.abs(), cell.above.largest(), ROUNDING)
                && cell.is_total_or_mean(1e-12)
        };
        let has_blank_label = self.cells.iter().any(CandidateCell::is_blank_label);
        self.quantities().any(CandidateCell::is_evident_total)
            || self.quantities().next().is_some()
                && (self.quantities().all(is_exact)
                    || has_blank_label && self.has_only_totals_and_means())
    }
}

/// The last rows of a table, and what came before them. Words are held as their identities.
struct Ending {
    is_quantity: Vec<bool>,
    summary_labels: HashSet<u64>,
    rows: u64,
    last_rows: Vec<Vec<f64>>,
    earlier_sums: Vec<ValueSummary>,
    earlier_labels: HashSet<u64>,
}

impl Ending {
    /// `None` if the table has a fault, which is for the run to report.
    fn read(table: &Table, mut reader: Box<dyn Reader>) -> Option<Self> {
        let is_readable = |kind: &Kind| !matches!(kind, Kind::Unreadable(_)) || kind.is_dates();
        let mut wanted: Vec<WantedColumn> = (0..table.columns.len().min(COLUMNS))
            .filter(|&column| is_readable(&table.columns[column].kind))
            .map(|column| WantedColumn { column, meaning: Meaning::Identity })
            .collect();
        let is_quantity = |column: &Column| column.kind == Kind::Number && !column.is_index;
        let spellings =
            SUMMARY_LABELS.iter().flat_map(|label| [label.to_string(), format!("{label}:")]);
        let identities = spellings.map(|word| identity_of_word(word.as_bytes()).to_bits());
        let mut ending = Self {
            is_quantity: wanted.iter().map(|one| is_quantity(&table.columns[one.column])).collect(),
            summary_labels: identities.collect(),
            rows: 0,
            last_rows: Vec::new(),
            earlier_sums: vec![ValueSummary::EMPTY; wanted.len()],
            earlier_labels: HashSet::new(),
        };
        let width = Some(wanted.len()).filter(|&width| width > 0)?;
        let mut cells = Vec::new();
        while let count @ 1.. = reader.read(&mut wanted, 1024, &mut cells).ok()? {
            ending.rows += count as u64;
            let earlier = cells.len().saturating_sub(SUMMARY_ROWS * width);
            for row in cells[..earlier].chunks(width) {
                ending.earlier_labels.extend(ending.label_of(row));
                ValueSummary::add_row(&mut ending.earlier_sums, row);
            }
            cells.drain(..earlier);
        }
        ending.last_rows = cells.chunks(width).map(<[f64]>::to_vec).collect();
        Some(ending)
    }

    /// The row's summary label. One among the quantities is looked for only in the first column.
    fn label_of(&self, row: &[f64]) -> Option<u64> {
        let labels = (0..row.len()).filter(|&column| column == 0 || !self.is_quantity[column]);
        labels.map(|column| row[column].to_bits()).find(|bits| self.summary_labels.contains(bits))
    }

    /// The last `rows` rows, with each cell beside the sum of its column over the other rows.
    fn candidates(&self, rows: usize) -> Vec<CandidateRow> {
        let (data, summaries) = self.last_rows.split_at(self.last_rows.len() - rows);
        let mut sums = self.earlier_sums.clone();
        data.iter().for_each(|row| ValueSummary::add_row(&mut sums, row));
        let is_unique = |label: u64| {
            let others = self.last_rows.iter().filter(|row| self.label_of(row) == Some(label));
            !self.earlier_labels.contains(&label) && others.count() == 1
        };
        let candidates = summaries.iter().map(|row| {
            let cells = row.iter().enumerate().map(|(column, &value)| CandidateCell {
                value,
                above: sums[column],
                is_quantity: self.is_quantity[column],
                is_always_filled_above: sums[column].count + rows as u64 == self.rows,
            });
            CandidateRow {
                cells: cells.collect(),
                has_summary_label: self.label_of(row).is_some_and(is_unique),
            }
        });
        candidates.collect()
    }

    /// Whether the last `rows` rows are summaries, perhaps with remarks under them.
    fn are_summaries(&self, rows: usize) -> bool {
        let block = self.candidates(rows);
        self.rows >= rows as u64 + 3
            && (block[0].has_summary_label || block[0].is_summary_by_numbers())
            && block[1..].iter().all(|row| row.has_summary_label || row.has_only_totals_and_means())
            && block.iter().any(|row| row.is_summary_by_label() || row.is_summary_by_numbers())
    }
}

/// A reader that ends early.
struct FirstRows {
    reader: Box<dyn Reader>,
    left: u64,
}

impl Reader for FirstRows {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let count = self.reader.read(wanted, self.left.min(rows as u64) as usize, cells)?;
        self.left -= count as u64;
        Ok(count)
    }

    fn skip(&mut self, rows: u64) -> Result<u64> {
        let skipped = self.reader.skip(rows.min(self.left))?;
        self.left -= skipped;
        Ok(skipped)
    }
}
