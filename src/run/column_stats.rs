//! How an input is read, column by column, before anything is learned from it.

use serde::Serialize;

use super::reading::read_ahead;
use crate::error::Result;
use crate::source::{Column, Input, Kind, Meaning, TextOptions, ValueSummary, WantedColumn};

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
        let (name, kind) = (name.clone(), kind.into());
        columns.push(ColumnStats { name, kind, missing: 0, range: None });
    }

    let mut rows = 0;
    let mut summaries = vec![ValueSummary::EMPTY; wanted.len()];
    for block in read_ahead(source.last_reader()?, wanted.clone(), u64::MAX) {
        block.fault.map_or(Ok(()), Err)?;
        for row in block.cells.chunks(wanted.len().max(1)) {
            rows += 1;
            ValueSummary::add_row(&mut summaries, row);
        }
    }
    for (wanted, values) in wanted.iter().zip(summaries) {
        let has_numbers = matches!(wanted.meaning, Meaning::Number) && values.count > 0;
        columns[wanted.column].missing = rows - values.count;
        columns[wanted.column].range =
            has_numbers.then(|| [values.low, values.mean(), values.high]);
    }
    Ok(InputStats { rows, columns, notes: source.notes() })
}
