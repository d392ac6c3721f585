//! How an input is read, column by column, before anything is learned from it.

use serde::Serialize;

use super::passage::read_ahead;
use crate::error::Result;
use crate::source::Meaning;
use crate::source::TextOptions;
use crate::source::{Input, Kind, WantedColumn};

/// What a column holds.
#[derive(Clone, Debug, Serialize)]
pub struct Surveyed {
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
pub struct Survey {
    /// Its data rows.
    pub rows: u64,
    /// Its columns.
    pub columns: Vec<Surveyed>,
    /// What was guessed about it.
    pub notes: Vec<String>,
}

/// Reads every cell of `input`, and fails at the first fault.
pub fn survey(input: &Input, text: &TextOptions) -> Result<Survey> {
    let source = input.open(&text.into())?;
    let (mut columns, mut wanted) = (Vec::new(), Vec::new());
    for (column, own) in source.columns().iter().enumerate() {
        let (kind, meaning) = match &own.kind {
            Kind::Number => ("numbers", Some(Meaning::Number)),
            Kind::Text(_) => ("text", Some(Meaning::Identity)),
            Kind::Empty => ("empty at first", Some(Meaning::Identity)),
            Kind::Unreadable(what) => (&**what, None),
        };
        wanted.extend(meaning.map(|meaning| WantedColumn { column, meaning }));
        columns.push(Surveyed {
            name: own.name.clone(),
            kind: kind.into(),
            missing: 0,
            range: None,
        });
    }
    // For each wanted column: its least value, sum and greatest value, and how many are missing.
    let (mut rows, mut tallies) =
        (0, vec![[f64::INFINITY, 0.0, f64::NEG_INFINITY, 0.0]; wanted.len()]);
    for (cells, fault) in read_ahead(source.last_reader()?, wanted.clone(), 0..u64::MAX, usize::MAX)
    {
        fault.map_or(Ok(()), Err)?;
        for row in cells.chunks(wanted.len().max(1)) {
            rows += 1;
            for ([least, sum, most, missing], &value) in tallies.iter_mut().zip(row) {
                (*least, *most) = (least.min(value), most.max(value));
                if value.is_nan() { *missing += 1.0 } else { *sum += value }
            }
        }
    }
    for (own, [least, sum, most, missing]) in wanted.iter().zip(tallies) {
        let numeric = matches!(own.meaning, Meaning::Number) && least <= most;
        columns[own.column].missing = missing as u64;
        columns[own.column].range = numeric.then(|| [least, sum / (rows as f64 - missing), most]);
    }
    Ok(Survey { rows, columns, notes: source.notes() })
}
