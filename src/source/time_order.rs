//! Finds that a table has its newest row first, and reads it from the bottom. Read as it stands,
//! each lag of such a table would be the future.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};

use super::dates::{Reading, clock_reading, date_readings};
use super::table::Table;
use super::{Column, Kind, Meaning, Reader, WantedColumn};
use crate::error::{AtPath, Result, fail};

/// How many columns are looked at for dates.
const CANDIDATES: usize = 32;
/// A column is judged by this many changes of its value, or by `Table::rows_to_sample` rows.
const CHANGES: usize = 200;
/// Words that mark a column of numbers, or of times of day, as the time of its row.
const TIME_WORDS: [&str; 11] = [
    "date",
    "datetime",
    "time",
    "timestamp",
    "ts",
    "epoch",
    "unix",
    "year",
    "month",
    "day",
    "datum",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Direction {
    Rising,
    Falling,
    Mixed,
}

struct TimeColumn {
    name: String,
    direction: Direction,
    /// It holds times of day without dates.
    is_clock: bool,
}

/// `table`, reversed if its dates fall and no other column of dates rises.
pub fn oldest_first(mut table: Table) -> Result<Table> {
    let (clocks, calendars): (Vec<_>, Vec<_>) =
        time_columns(&table)?.into_iter().partition(|column| column.is_clock);
    let rises =
        |columns: &[TimeColumn]| columns.iter().any(|column| column.direction == Direction::Rising);
    let deciding = if calendars.is_empty() { &clocks } else { &calendars };
    let falling = deciding.iter().find(|column| column.direction == Direction::Falling);
    let Some(TimeColumn { name, .. }) = falling.filter(|_| !rises(deciding)) else {
        return Ok(table);
    };
    let finding = format!("the column {name:?} shows the newest row first");
    if table.is_pipe() || rises(&clocks) {
        let obstacle = match table.is_pipe() {
            true => "a pipe cannot be read backwards",
            false => "the times within a day rise",
        };
        fail!(
            Data,
            "{}: {finding}, and {obstacle}. Sort it by time, or add `keep_order=true` to read it \
             as it stands",
            table.name
        );
    }
    let rows = table.reader()?.skip(u64::MAX)?;
    table.expected_rows = Some(rows);
    table.is_reversed = true;
    table.notes.push(format!(
        "{finding}, so the rows are read in reverse; `keep_order=true` reads them as they stand"
    ));
    Ok(table.wrap_readers(move |forward, _| {
        Box::new(ReversedReader { forward: Some(forward), copy: None, rows, given: 0 })
    }))
}

/// The columns of dates or times whose value changes in the first rows.
fn time_columns(table: &Table) -> Result<Vec<TimeColumn>> {
    let candidates = table.columns.iter().enumerate().filter_map(|(place, column)| {
        let meaning = match &column.kind {
            Kind::Text(_) => Meaning::collecting_labels(CHANGES),
            Kind::Number if is_named_as_time(column) => Meaning::Identity,
            kind if kind.is_dates() => Meaning::Identity,
            _ => return None,
        };
        Some(WantedColumn { column: place, meaning })
    });
    let mut candidates: Vec<WantedColumn> = candidates.take(CANDIDATES).collect();
    if !candidates.is_empty() {
        table.reader()?.read_sample(&mut candidates, 16);
    }
    let mut found = Vec::new();
    for wanted in candidates {
        let column = &table.columns[wanted.column];
        let is_text = matches!(column.kind, Kind::Text(_));
        let labels = wanted.meaning.labels();
        let is_clock = is_text && is_named_as_time(column) && clock_reading(labels).is_some();
        if is_text && !is_clock && date_readings(labels).is_empty() {
            continue;
        }
        let mut wanted = [wanted];
        let values = changing_values(table, &mut wanted)?;
        let labels = wanted[0].meaning.labels();
        let direction = match is_text {
            _ if values.len() < 2 => None,
            true if is_clock => direction_of_labels(&values, clock_reading(labels).as_slice()),
            true => direction_of_labels(&values, &date_readings(labels)),
            false if column.kind == Kind::Number && !are_times(&values, column) => None,
            false => Some(direction(&values)),
        };
        let name = column.name.clone();
        found.extend(direction.map(|direction| TimeColumn { name, direction, is_clock }));
    }
    Ok(found)
}

fn is_named_as_time(column: &Column) -> bool {
    let name = column.name.to_lowercase();
    name.split(|letter: char| !letter.is_alphabetic()).any(|word| TIME_WORDS.contains(&word))
        || ["Date", "Time"].iter().any(|word| column.name.contains(word))
}

/// Whether numbers are years, dates as 202001 or 20200131, Unix times, or the ticks of a clock.
/// Other numbers under a name such as `time` are more likely durations.
fn are_times(values: &[f64], column: &Column) -> bool {
    let all_within = |low: f64, high: f64| values.iter().all(|value| (low..high).contains(value));
    let step = values[1] - values[0];
    let is_even = |pair: &[f64]| (pair[1] - pair[0] - step).abs() <= 0.1 * step.abs();
    let even_steps = values.windows(2).filter(|pair| is_even(pair)).count();
    let name = column.name.to_lowercase();
    (name.contains("year") || name.contains("date")) && all_within(1700.0, 2200.0)
        || all_within(190_001.0, 220_001.0)
        || all_within(19_000_101.0, 22_000_101.0)
        || all_within(3e8, 5e18)
        || !name.contains("_to_") && even_steps >= 20.max(values.len() / 2)
}

/// The first values of one column, without missing ones or repeats of the one before.
fn changing_values(table: &Table, wanted: &mut [WantedColumn; 1]) -> Result<Vec<f64>> {
    let mut reader = table.reader()?;
    let mut values = Vec::new();
    for _ in 0..table.rows_to_sample() / CHANGES {
        let cells = reader.read_sample(wanted, CHANGES);
        values.extend(cells.iter().filter(|value| !value.is_nan()));
        values.dedup();
        if cells.len() < CHANGES || values.len() >= CHANGES {
            break;
        }
    }
    Ok(values)
}

/// The direction of the labels with these `numbers`, if every reading of them agrees on it.
fn direction_of_labels(numbers: &[f64], readings: &[Reading]) -> Option<Direction> {
    let directions = readings.iter().map(|reading| {
        let moments: Vec<_> =
            numbers.iter().filter_map(|&number| reading[number as usize]).collect();
        direction(&moments)
    });
    directions.reduce(|one, other| if one == other { one } else { Direction::Mixed })
}

/// Four steps in five decide, since stacked series and changes of the clock step the other way.
fn direction<T: PartialOrd>(times: &[T]) -> Direction {
    let rises = times.windows(2).filter(|pair| pair[0] < pair[1]).count();
    let falls = times.windows(2).filter(|pair| pair[0] > pair[1]).count();
    if falls > 0 && falls >= 4 * rises {
        Direction::Falling
    } else if rises > 0 && rises >= 4 * falls {
        Direction::Rising
    } else {
        Direction::Mixed
    }
}

/// Copies the wanted cells to a temporary file, and gives that file's rows from the last.
struct ReversedReader {
    /// The reader of the rows as they stand, until it has been copied to its end.
    forward: Option<Box<dyn Reader>>,
    copy: Option<File>,
    rows: u64,
    /// Rows given or skipped so far.
    given: u64,
}

impl Reader for ReversedReader {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let width = wanted.len();
        if width == 0 {
            return Ok(self.skip(rows as u64)? as usize);
        }
        let row_bytes = (width * size_of::<f64>()) as u64;
        let folder = std::env::temp_dir();
        let copy = match &mut self.copy {
            Some(copy) => copy,
            empty => empty.insert(tempfile::tempfile().at(&folder)?),
        };
        while let Some(forward) = &mut self.forward {
            let mut block = Vec::new();
            let outcome = forward.read(wanted, (1 << 16) / width + 1, &mut block);
            copy.write_all(bytemuck::cast_slice(&block)).at(&folder)?;
            if outcome? == 0 {
                self.rows = copy.stream_position().at(&folder)? / row_bytes;
                self.forward = None;
            }
        }
        let left = self.rows.saturating_sub(self.given);
        let count = left.min(rows as u64);
        self.given += count;
        let mut block = vec![0.0; count as usize * width];
        copy.seek(SeekFrom::Start((left - count) * row_bytes)).at(&folder)?;
        copy.read_exact(bytemuck::cast_slice_mut(&mut block)).at(&folder)?;
        cells.extend(block.rchunks(width).flatten());
        Ok(count as usize)
    }

    fn skip(&mut self, rows: u64) -> Result<u64> {
        let skipped = rows.min(self.rows.saturating_sub(self.given));
        self.given += skipped;
        Ok(skipped)
    }
}
