//! The stretches of input that a run has read, and where it goes on from.

use std::ops::Range;
use std::sync::mpsc::{Receiver, sync_channel};

use serde::{Deserialize, Serialize};

use crate::columns::selection::check_readable;
use crate::error::{Error, Result, fail, listed};
use crate::source::{Column, Input, Reader, Source, WantedColumn};

/// Cells in one block: enough to be worth handing to another thread, yet within a cache.
const BLOCK_VALUES: usize = 1 << 17;
/// Blocks that the reader may get ahead of the learners.
const READ_AHEAD: usize = 4;
/// A passage is known again by this many of its first rows.
const KNOWN_BY: u64 = 1000;

/// Consecutive rows of one input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Passage {
    pub input: Input,
    pub start: u64,
    /// Rows read so far.
    pub rows: u64,
    /// Where it was asked to end.
    pub end: u64,
    fingerprint: u64,
}

impl Passage {
    pub fn new(input: &Input, rows: Option<Range<u64>>) -> Result<Self> {
        let Range { start, end } = rows.unwrap_or(0..u64::MAX);
        if start >= end {
            fail!(Invalid, "--rows {start}:{end} selects no rows");
        }
        let input = match input {
            Input::File(path) if input.is_lasting() => Input::File(std::path::absolute(path)?),
            Input::Files(paths) if input.is_lasting() => {
                Input::Files(paths.iter().map(std::path::absolute).collect::<std::io::Result<_>>()?)
            }
            other => other.clone(),
        };
        Ok(Self { input, start, rows: 0, end, fingerprint: 0 })
    }

    /// The rows that it has yet to read.
    pub fn rest(&self) -> Range<u64> {
        self.start + self.rows..self.end
    }

    pub fn take(&mut self, cells: &[f64], width: usize) {
        let telling = KNOWN_BY.saturating_sub(self.rows) as usize * width;
        for value in cells.iter().take(telling) {
            let bits = if value.is_nan() { 1 } else { (value + 0.0).to_bits() };
            self.fingerprint =
                (self.fingerprint.rotate_left(23) ^ bits).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
        self.rows += (cells.len() / width) as u64;
    }

    /// Whether `source` has the same first rows in the same place.
    pub fn is_in(&self, source: &dyn Source, wanted: &[WantedColumn]) -> Result<bool> {
        let (mut reader, mut wanted) = (source.reader()?, wanted.to_vec());
        let mut other = Self { rows: 0, fingerprint: 0, ..self.clone() };
        reader.skip(self.start)?;
        while let left @ 1.. = self.rows.min(KNOWN_BY) - other.rows {
            let mut cells = Vec::new();
            if !matches!(reader.read(&mut wanted, left as usize, &mut cells), Ok(1..)) {
                return Ok(false);
            }
            other.take(&cells, wanted.len());
        }
        Ok(other.fingerprint == self.fingerprint)
    }
}

/// Makes the last of `passages` the one that a resumed run reads: `rows` if they are given, the
/// rest of a file that it has read from before, or all of a new one.
pub fn go_on(
    passages: &mut Vec<Passage>,
    input: &Input,
    rows: Option<Range<u64>>,
    source: &dyn Source,
    wanted: &[WantedColumn],
) -> Result<()> {
    let mut next = Passage::new(input, rows.clone())?;
    passages.retain(|passage| passage.rows > 0 || passage.input == next.input);
    for (index, known) in passages.iter().enumerate().rev().filter(|_| rows.is_none()) {
        if known.is_in(source, wanted)? {
            let end = if known.rest().is_empty() { u64::MAX } else { known.end };
            if index + 1 == passages.len() {
                (passages[index].input, passages[index].end) = (next.input, end);
                return Ok(());
            }
            next = Passage::new(input, Some(known.rest().start..end))?;
            break;
        } else if known.input == next.input && !input.paths().is_empty() && input.is_lasting() {
            let read = known.rest().start;
            fail!(
                Data,
                "the file no longer begins as it did. Give --rows 0: if it is new, or --rows {read}: to go on in it"
            );
        }
    }
    passages.retain(|passage| passage.rows > 0);
    passages.push(next);
    Ok(())
}

/// Where each of the `known` columns is among `columns`, which must be the same in any order.
pub fn same_columns(known: &[String], columns: &[Column]) -> Result<Vec<usize>> {
    let names: Vec<String> = columns.iter().map(|column| column.name.clone()).collect();
    if names == known {
        return Ok((0..known.len()).collect());
    }
    let places: std::collections::HashMap<&String, usize> = names.iter().zip(0..).collect();
    let found: Option<Vec<usize>> = known.iter().map(|name| places.get(name).copied()).collect();
    match found.filter(|_| places.len() == known.len() && names.len() == known.len()) {
        Some(found) => Ok(found),
        None => fail!(
            Data,
            "the run was on the columns {}, but this input has {}",
            listed(known),
            listed(&names)
        ),
    }
}

/// `wanted` for the same columns in another input.
pub fn rebind(
    wanted: &[WantedColumn],
    known: &[String],
    columns: &[Column],
) -> Result<Vec<WantedColumn>> {
    let places = same_columns(known, columns)?;
    let moved = wanted.iter().map(|own| {
        check_readable(&columns[places[own.column]])?;
        Ok(WantedColumn { column: places[own.column], ..own.clone() })
    });
    moved.collect()
}

/// Whole rows of cells, and the fault that came after them.
pub type Block = (Vec<f64>, Option<Error>);

/// Reads `rows` on another thread, at most `together` at a time. The thread is left to itself,
/// since it may be waiting on a pipe when the run stops.
pub fn read_ahead(
    mut reader: Box<dyn Reader>,
    mut wanted: Vec<WantedColumn>,
    rows: Range<u64>,
    together: usize,
) -> Receiver<Block> {
    let (sender, blocks) = sync_channel(READ_AHEAD);
    let together = together.min(BLOCK_VALUES / wanted.len().max(1)).max(64);
    std::thread::spawn(move || {
        let (mut left, mut fault) = (rows.end - rows.start, None);
        match reader.skip(rows.start) {
            Ok(skipped) if skipped == rows.start => {}
            Ok(skipped) => {
                fault = Some(Error::Data(format!(
                    "the input has {skipped} rows, so it cannot be read from row {}",
                    rows.start
                )))
            }
            Err(error) => fault = Some(error),
        }
        while left > 0 {
            let mut cells = Vec::with_capacity(together * wanted.len());
            match fault.take().map_or_else(
                || reader.read(&mut wanted, left.min(together as u64) as usize, &mut cells),
                Err,
            ) {
                Ok(0) => return,
                Ok(count) => left -= count as u64,
                Err(error) => (left, fault) = (0, Some(error)),
            }
            cells.truncate(cells.len() - cells.len() % wanted.len().max(1));
            if sender.send((cells, fault.take())).is_err() {
                return;
            }
        }
    });
    blocks
}
