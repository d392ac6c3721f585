//! LIBSVM text: a label, then `index:value` for each feature that is not 0.

use std::io::{BufRead, BufReader, Read, Take};
use std::sync::Arc;

use super::{Column, Kind, Reader, Source, WantedColumn};
use crate::error::{Error, Result, fail};
use crate::limits;
use crate::source::byte_source::ByteSource;
use crate::source::cell_syntax::{number, quoted};

/// A line's words, without any comment.
fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let data = line.split(|&byte| byte == b'#').next().unwrap_or_default();
    data.split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty() && !word.starts_with(b"qid:"))
}

fn pair(word: &[u8]) -> Option<(usize, &[u8])> {
    let (index, value) = word.split_at(word.iter().position(|&byte| byte == b':')?);
    Some((str::from_utf8(index).ok()?.parse().ok()?, &value[1..]))
}

/// Whether the first line with more than a label has nothing but pairs after it.
pub fn is_libsvm(bytes: &ByteSource) -> Result<bool> {
    for line in BufReader::new(bytes.text()?.take(1 << 16)).split(b'\n').take(32) {
        // A fault is for the reader to report, with its place.
        let Ok(line) = line else { break };
        let pairs: Vec<_> = words(&line).skip(1).take(8).map(pair).collect();
        if !pairs.is_empty() {
            return Ok(pairs
                .iter()
                .all(|pair| pair.is_some_and(|(_, value)| number(value, false).is_some())));
        }
    }
    Ok(false)
}

struct Lines {
    bytes: ByteSource,
    text: Take<BufReader<Box<dyn Read + Send>>>,
    line: Vec<u8>,
    number: u64,
}

impl Lines {
    fn open(bytes: &ByteSource) -> Result<Self> {
        Ok(Self {
            text: BufReader::new(bytes.text()?).take(0),
            bytes: bytes.clone(),
            line: Vec::new(),
            number: 0,
        })
    }

    /// Moves to the next line that has a label, if there is one.
    fn advance(&mut self) -> Result<bool> {
        loop {
            self.line.clear();
            self.number += 1;
            self.text.set_limit(limits::LINE_BYTES);
            let count =
                self.text.read_until(b'\n', &mut self.line).map_err(|error| self.fault(error))?;
            if self.text.limit() == 0 {
                return Err(
                    self.fault(format!("it is past the limit of {} MiB", limits::LINE_BYTES >> 20))
                );
            }
            if count == 0 || words(&self.line).next().is_some() {
                return Ok(count > 0);
            }
        }
    }

    fn pairs(&self) -> impl Iterator<Item = Result<(usize, &[u8])>> {
        words(&self.line).skip(1).map(|word| match pair(word) {
            Some((index, _)) if index > limits::COLUMNS => {
                Err(self
                    .fault(format!("the index {index} is past the limit of {}", limits::COLUMNS)))
            }
            Some(pair) => Ok(pair),
            None => Err(self.fault(format!("{} is not INDEX:VALUE", quoted(word)))),
        })
    }

    fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::Data(format!("{}, line {}: {cause}", self.bytes.path.display(), self.number))
    }
}

/// Its columns are `label`, then each index from 1, or from 0 if any line has that.
pub struct Table {
    bytes: ByteSource,
    columns: Arc<[Column]>,
    first_index: usize,
    rows: u64,
}

impl Table {
    /// Reads the whole file once, since only that tells how many features there are.
    pub fn open(bytes: ByteSource, known: &[String]) -> Result<Self> {
        let known = || known.iter().filter_map(|name| name.parse::<usize>().ok());
        let (mut first_index, mut last) =
            (known().min().unwrap_or(1).min(1), known().max().unwrap_or(0));
        let (mut lines, mut rows, mut label) = (Lines::open(&bytes)?, 0, Column::numeric("label"));
        while lines.advance()? {
            for pair in lines.pairs() {
                let index = pair?.0;
                (first_index, last) = (first_index.min(index), last.max(index));
            }
            if let Some(word) =
                words(&lines.line).next().filter(|word| rows == 0 && number(word, false).is_none())
            {
                label.kind = Kind::Text(quoted(word));
            }
            rows += 1;
        }
        if rows == 0 {
            fail!(Data, "{} has no rows", bytes.path.display());
        }
        let columns =
            [label].into_iter().chain((first_index..=last).map(Column::numeric)).collect();
        Ok(Self { bytes, columns, first_index, rows })
    }
}

impl Source for Table {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn expected_rows(&self) -> Option<u64> {
        Some(self.rows)
    }

    fn target(&self) -> Option<usize> {
        Some(0)
    }

    fn reader(&self) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Cursor {
            lines: Lines::open(&self.bytes)?,
            columns: self.columns.clone(),
            first_index: self.first_index,
        }))
    }
}

struct Cursor {
    lines: Lines,
    columns: Arc<[Column]>,
    first_index: usize,
}

impl Reader for Cursor {
    fn read(
        &mut self,
        wanted: &mut [WantedColumn],
        rows: usize,
        cells: &mut Vec<f64>,
    ) -> Result<usize> {
        for row in 0..rows {
            if !self.lines.advance()? {
                return Ok(row);
            }
            let mut texts =
                vec![
                    None;
                    if wanted.iter().any(|own| own.column > 0) { self.columns.len() } else { 1 }
                ];
            texts[0] = words(&self.lines.line).next();
            for pair in self.lines.pairs() {
                let (index, value) = pair?;
                let place = texts.get_mut((index + 1).saturating_sub(self.first_index));
                if place.and_then(|place| place.replace(value)).is_some() {
                    return Err(self.lines.fault(format!("the index {index} comes twice")));
                }
            }
            for own in &mut *wanted {
                let value = match texts[own.column] {
                    Some(text) => own.meaning.of_text(text, false),
                    None => own.meaning.of_number(0.0),
                };
                let name = &self.columns[own.column].name;
                cells.push(
                    value.map_err(|cause| self.lines.fault(format!("column {name:?}: {cause}")))?,
                );
            }
        }
        Ok(rows)
    }
}
