//! Finds columns that only count rows. A new file counts from the start again, so a model that has
//! learned from one goes wrong there.

use crate::error::Result;
use crate::source::{Meaning, Table, WantedColumn};

/// Under one of these names, a counter may start anywhere and skip numbers.
const COUNTER_NAMES: [&str; 14] = [
    "#",
    "id",
    "idx",
    "index",
    "instant",
    "level0",
    "no",
    "nr",
    "record",
    "row",
    "rowid",
    "rowname",
    "rownames",
    "rownumber",
];
/// Fewer rows than this may count by chance.
const FEWEST_ROWS: usize = 10;

/// Those of the `numeric` columns that count rows.
pub fn find(source: &Table, numeric: &[usize]) -> Result<Vec<usize>> {
    // A few rows rule out nearly every column, so that few are followed further.
    let candidates = counting_in(source, numeric, FEWEST_ROWS)?;
    // Those are followed far, in case one is a cycle such as the minute of the day.
    let rows = source.rows_to_sample().min((1 << 22) / candidates.len().max(1));
    counting_in(source, &candidates, rows)
}

fn counting_in(source: &Table, columns: &[usize], rows: usize) -> Result<Vec<usize>> {
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    let wanted = columns.iter().map(|&column| WantedColumn { column, meaning: Meaning::Number });
    let cells = source.reader()?.read_sample(&mut wanted.collect::<Vec<_>>(), rows);
    let counts = |&(place, &column): &(usize, &usize)| {
        let values: Vec<f64> = cells.iter().copied().skip(place).step_by(columns.len()).collect();
        values.len() >= FEWEST_ROWS
            && is_counter(&values, &source.columns[column].name, source.is_reversed)
    };
    Ok(columns.iter().enumerate().filter(counts).map(|(_, &column)| column).collect())
}

/// A count from a later start, such as a year or a day's number, is a time and not a counter.
fn is_counter(values: &[f64], name: &str, is_reversed: bool) -> bool {
    let name = name.to_lowercase().replace([' ', '_', '.'], "");
    let every_step = |fits: fn(f64) -> bool| values.windows(2).all(|pair| fits(pair[1] - pair[0]));
    let rises_or_falls = every_step(|step| step >= 1.0) || every_step(|step| step <= -1.0);
    values.iter().all(|value| value.fract() == 0.0)
        && (COUNTER_NAMES.contains(&&*name) && rises_or_falls
            || [0.0, 1.0].contains(&values[0]) && every_step(|step| step == 1.0)
            || is_reversed && every_step(|step| step == -1.0))
}
