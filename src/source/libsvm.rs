//! LIBSVM text: a label, then `index:value` for each feature that is not 0.

use std::io::{BufRead, BufReader, Read, Take};
use std::sync::Arc;

use super::byte_source::ByteSource;
use super::cell_conversion::append_row;
use super::cell_syntax::{CellSyntax, bare_number, quoted};
use super::table::{Pass, Table};
use super::{Column, Kind, OpenOptions, Reader, WantedColumn};
use crate::error::{Error, Result, fail};
use crate::limits;

/// How many lines of a lone label may come before the first pair: any labels, and numeric ones.
const LONE_LABELS: usize = 32;
const LONE_NUMBERS: usize = 100_000;

/// A line's words, without any comment.
fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let data = line.split(|&byte| byte == b'#').next().unwrap_or_default();
    data.split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty() && !word.starts_with(b"qid:"))
}

fn index_and_value(word: &[u8]) -> Option<(usize, &[u8])> {
    let (index, value) = word.split_at(word.iter().position(|&byte| byte == b':')?);
    Some((str::from_utf8(index).ok()?.parse().ok()?, &value[1..]))
}

fn is_number(word: &[u8]) -> bool {
    bare_number(word, false).is_some()
}

/// Whether the first line with more than a label has nothing but pairs after it.
pub fn is_libsvm(bytes: &ByteSource) -> Result<bool> {
    let most = if bytes.pipe().is_some() { 1000 } else { LONE_NUMBERS };
    let lines = BufReader::new(bytes.text(Pass::LookAhead)?.take(1 << 20)).split(b'\n');
    // A fault is for the reader to report, with its place.
    for (count, line) in lines.map_while(|line| line.ok()).take(most).enumerate() {
        let first_words: Vec<&[u8]> = words(&line).take(9).collect();
        match first_words[..] {
            [label] if count >= LONE_LABELS && !is_number(label) => break,
            [] | [_] => {}
            [label, ref pairs @ ..] => {
                let is_pair = |word| index_and_value(word).is_some_and(|pair| is_number(pair.1));
                // In a delimited line such as `7,2020-01-31 10:30`, the time is not a pair.
                let parts: Vec<_> = label.split(|byte| b",;|".contains(byte)).collect();
                let is_label = parts.len() == 1 || parts.into_iter().all(is_number);
                return Ok(is_label && pairs.iter().copied().all(is_pair));
            }
        }
    }
    Ok(false)
}

/// The lines that have a label.
struct LabelledLines {
    name: String,
    text: Take<BufReader<Box<dyn Read + Send>>>,
    line: Vec<u8>,
    line_number: u64,
    /// A fault in the text itself has ended the reading.
    is_broken: bool,
}

impl LabelledLines {
    fn open(bytes: &ByteSource) -> Result<Self> {
        Ok(Self {
            text: BufReader::new(bytes.text(Pass::Whole)?).take(0),
            name: bytes.name(),
            line: Vec::new(),
            line_number: 0,
            is_broken: false,
        })
    }

    /// Moves to the next line, if there is one.
    fn advance(&mut self) -> Result<bool> {
        while !self.is_broken && !self.is_unterminated() {
            self.line.clear();
            self.line_number += 1;
            self.text.set_limit(limits::LINE_BYTES);
            let outcome = self.text.read_until(b'\n', &mut self.line);
            self.is_broken = outcome.is_err() || self.text.limit() == 0;
            let count = outcome.map_err(|error| self.fault(error))?;
            if self.is_broken {
                let most = limits::LINE_BYTES >> 20;
                return Err(self.fault(format!("it is past the limit of {most} MiB")));
            }
            if count == 0 || self.label().is_some() {
                return Ok(count > 0);
            }
        }
        Ok(false)
    }

    fn is_unterminated(&self) -> bool {
        !self.is_broken && self.line.last().is_some_and(|&last| last != b'\n')
    }

    fn label(&self) -> Option<&[u8]> {
        words(&self.line).next()
    }

    fn pairs(&self) -> impl Iterator<Item = Result<(usize, &[u8])>> {
        words(&self.line).skip(1).map(|word| match index_and_value(word) {
            Some((index, _)) if index > limits::COLUMNS => {
                let most = limits::COLUMNS;
                Err(self.fault(format!("the index {index} is past the limit of {most}")))
            }
            Some(pair) => Ok(pair),
            None => Err(self.fault(format!("{} is not INDEX:VALUE", quoted(word)))),
        })
    }

    fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::Data(format!("{}, line {}: {cause}", self.name, self.line_number))
    }
}

/// The columns are `label`, then each index from 1, or from 0 if any line has that. This reads the
/// whole file, since only that tells how many there are.
pub fn open(bytes: ByteSource, options: &OpenOptions) -> Result<Table> {
    let known = options.known_columns.iter().filter_map(|name| name.parse::<usize>().ok());
    let mut first_index = known.clone().min().unwrap_or(1).min(1);
    let mut last_index = known.max().unwrap_or(0);
    let mut lines = LabelledLines::open(&bytes)?;
    let mut label_column = Column::numeric("label");
    let mut rows = 0;
    while lines.advance()? {
        let label = lines.label().unwrap_or_default();
        if label.contains(&b',') || index_and_value(label).is_some() {
            return Err(lines.fault(
                "the row has several labels or none, and multilabel LIBSVM is not read; save it \
                 as CSV with a column for each label",
            ));
        }
        if rows == 0 && !is_number(label) {
            label_column.kind = Kind::Text(quoted(label));
        }
        for pair in lines.pairs() {
            // A half-written last line fails only when it is read.
            let (index, _) = if pair.is_err() && lines.is_unterminated() { break } else { pair? };
            first_index = first_index.min(index);
            last_index = last_index.max(index);
        }
        rows += 1;
    }
    if rows == 0 {
        fail!(Data, "{} has no rows", bytes.name());
    }
    let features = (first_index..=last_index).map(Column::numeric);
    let columns: Vec<Column> = [label_column].into_iter().chain(features).collect();
    let shared: Arc<[Column]> = columns.clone().into();
    let mut syntax = CellSyntax::of_text(&options.text);
    syntax.decimal_comma = false;
    let table = Table::new(bytes.name(), columns, Some(rows), move |_| {
        let lines = LabelledLines::open(&bytes)?;
        Ok(LibsvmReader { lines, columns: shared.clone(), syntax: syntax.clone(), first_index })
    });
    Ok(Table { target: Some(0), ..table })
}

struct LibsvmReader {
    lines: LabelledLines,
    columns: Arc<[Column]>,
    syntax: CellSyntax,
    first_index: usize,
}

impl LibsvmReader {
    fn read_line(&self, wanted: &mut [WantedColumn], cells: &mut Vec<f64>) -> Result<()> {
        let wants_features = wanted.iter().any(|wanted| wanted.column > 0);
        let mut texts = vec![None; if wants_features { self.columns.len() } else { 1 }];
        texts[0] = self.lines.label();
        for pair in self.lines.pairs().filter(|_| wants_features) {
            let (index, value) = pair?;
            let slot = texts.get_mut((index + 1).saturating_sub(self.first_index));
            if slot.and_then(|slot| slot.replace(value)).is_some() {
                return Err(self.lines.fault(format!("the index {index} comes twice")));
            }
        }
        let value_of = |_, wanted: &mut WantedColumn| match texts[wanted.column] {
            Some(text) => wanted.meaning.of_text(text, &self.syntax),
            None => wanted.meaning.of_number(0.0, &self.syntax),
        };
        append_row(wanted, &self.columns, cells, value_of).map_err(|cause| self.lines.fault(cause))
    }
}

impl Reader for LibsvmReader {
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
            self.read_line(wanted, cells)?;
        }
        Ok(rows)
    }

    fn last_row_is_unterminated(&self) -> bool {
        self.lines.is_unterminated() && self.lines.label().is_some()
    }
}
