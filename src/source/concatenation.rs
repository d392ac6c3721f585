//! Several tables as one, with their columns matched by name.

use std::collections::HashMap;
use std::sync::Arc;

use super::table::{Pass, StartReader, Table};
use super::{Column, Kind, Reader, WantedColumn};
use crate::error::{Result, fail, listed};

struct Part {
    start: StartReader,
    /// Where this part has each column of the whole.
    places: Vec<usize>,
}

/// The rows of `tables` in order, under the columns of the first.
pub fn join(tables: Vec<Table>) -> Result<Table> {
    let Some(first) = tables.first() else { fail!(Invalid, "the list of input files is empty") };
    let mut columns = first.columns.clone();
    let mut parts = Vec::new();
    for table in &tables {
        let places = places_in(table, first)?;
        for (column, &place) in columns.iter_mut().zip(&places) {
            widen(column, &table.columns[place]);
        }
        parts.push(Part { start: table.start.clone(), places });
    }
    let rows = tables.iter().map(|table| table.expected_rows).sum();
    let parts: Arc<[Part]> = parts.into();
    let start = move |pass| Ok(JoinedReader { parts: parts.clone(), pass, index: 0, reader: None });
    let mut joined = Table::new(&first.name, columns, rows, start);
    joined.target = first.target;
    joined.can_seek = tables.iter().all(|table| table.can_seek);
    for table in tables {
        joined.notes.extend(table.notes.iter().map(|note| format!("{}: {note}", table.name)));
        joined.late_notes.extend(table.late_notes);
        joined.unusable_arrays.extend(table.unusable_arrays);
        joined.pipes.extend(table.pipes);
    }
    Ok(joined)
}

/// Where `table` has each column of `first`.
fn places_in(table: &Table, first: &Table) -> Result<Vec<usize>> {
    let (found, expected) = (table.column_names(), first.column_names());
    if found == expected {
        return Ok((0..found.len()).collect());
    }
    let mut by_name: HashMap<&str, usize> = found.iter().copied().zip(0..).collect();
    match expected.iter().map(|name| by_name.remove(name)).collect() {
        Some(places) if found.len() == expected.len() => Ok(places),
        _ => fail!(
            Data,
            "{} has the columns {}, but {} has {}; the files must have the same ones",
            table.name,
            listed(&found),
            first.name,
            listed(&expected)
        ),
    }
}

/// Makes `column` fit a later part too. As within a file, words after numbers are an error.
fn widen(column: &mut Column, later: &Column) {
    if column.kind == Kind::Empty || matches!(later.kind, Kind::Unreadable(_)) {
        column.kind = later.kind.clone();
    }
}

struct JoinedReader {
    parts: Arc<[Part]>,
    pass: Pass,
    /// The part being read, and its reader once that has started.
    index: usize,
    reader: Option<Box<dyn Reader>>,
}

impl JoinedReader {
    fn current(&mut self) -> Result<Option<&mut Box<dyn Reader>>> {
        if let (None, Some(part)) = (&self.reader, self.parts.get(self.index)) {
            self.reader = Some((part.start)(self.pass)?);
        }
        Ok(self.reader.as_mut())
    }

    fn next_part(&mut self) {
        self.index += 1;
        self.reader = None;
    }
}

impl Reader for JoinedReader {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        let parts = self.parts.clone();
        let columns: Vec<usize> = wanted.iter().map(|wanted| wanted.column).collect();
        while let (Some(part), Some(reader)) = (parts.get(self.index), self.current()?) {
            wanted.iter_mut().for_each(|wanted| wanted.column = part.places[wanted.column]);
            let outcome = reader.read(wanted, rows, cells);
            wanted.iter_mut().zip(&columns).for_each(|(wanted, &column)| wanted.column = column);
            match outcome {
                Ok(0) if rows > 0 => self.next_part(),
                outcome => return outcome,
            }
        }
        Ok(0)
    }

    fn skip(&mut self, rows: u64) -> Result<u64> {
        let mut skipped = 0;
        while let Some(reader) = self.current()? {
            skipped += reader.skip(rows - skipped)?;
            if skipped == rows {
                break;
            }
            self.next_part();
        }
        Ok(skipped)
    }

    fn last_row_is_unterminated(&self) -> bool {
        self.index + 1 == self.parts.len()
            && self.reader.as_ref().is_some_and(|reader| reader.last_row_is_unterminated())
    }
}
