//! How an input is read, column by column, before anything is learned from it.

use serde::Serialize;

use super::reading::read_ahead;
use crate::error::Result;
use crate::source::{Column, Input, Kind, Meaning, TextOptions, WantedColumn};

/// What a column holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnStats {
    /// Its name in flags.
    pub name: String,
    /// `numbers`, `text`, or what it holds that cannot be read.
    pub kind: String,
    /// Its missing cells.
    pub missing: u64,
    /// The least, mean and greatest of its numbers, if it has any.
    pub range: Option<[f64; 3]>,
}

/// A whole input, read as a run would read it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InputStats {
    /// Its data rows.
    pub rows: u64,
    /// Its columns.
    pub columns: Vec<ColumnStats>,
    /// What was guessed about it.
    pub notes: Vec<String>,
}

/// Reads every cell of `input`, and fails at the first fault.
pub fn column_stats(input: &Input, text: &TextOptions) -> Result<InputStats> {
    let source = input.open(&text.into())?;
    let mut columns = Vec::new();
    let mut wanted = Vec::new();
    for (column, Column { name, kind, .. }) in source.columns.iter().enumerate() {
        let (kind, meaning) = match kind {
            Kind::Number => ("numbers", Some(Meaning::Number)),
            Kind::Text(_) => ("text", Some(Meaning::Identity)),
            Kind::Empty => ("empty at first", Some(Meaning::Identity)),
            Kind::Unreadable(what) => (&**what, None),
        };
        wanted.extend(meaning.map(|meaning| WantedColumn { column, meaning }));
        columns.push(ColumnStats {
            name: name.clone(),
            kind: kind.into(),
            missing: 0,
            range: None,
        });
    }

    let mut rows = 0;
    let mut ranges = vec![[f64::INFINITY, 0.0, f64::NEG_INFINITY]; wanted.len()];
    let mut missing = vec![0; wanted.len()];
    for block in read_ahead(source.last_reader()?, wanted.clone(), u64::MAX) {
        block.fault.map_or(Ok(()), Err)?;
        for row in block.cells.chunks(wanted.len().max(1)) {
            rows += 1;
            for (([least, sum, most], missing), &value) in
                ranges.iter_mut().zip(&mut missing).zip(row)
            {
                *least = least.min(value);
                *most = most.max(value);
                if value.is_nan() { *missing += 1 } else { *sum += value }
            }
        }
    }
    for ((wanted, [least, sum, most]), missing) in wanted.iter().zip(ranges).zip(missing) {
        let has_numbers = matches!(wanted.meaning, Meaning::Number) && missing < rows;
        columns[wanted.column].missing = missing;
        columns[wanted.column].range =
            has_numbers.then(|| [least, sum / (rows - missing) as f64, most]);
    }
    Ok(InputStats { rows, columns, notes: source.notes() })
}
