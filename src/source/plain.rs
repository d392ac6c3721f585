//! The short way through a line that needs no parser: no quotes, no padding, nothing missing.
//! Numbers are read where they lie, which is twice as fast as cutting the line into cells first.

use super::Wanted;
use super::meaning::{Levels, Meaning};

pub struct PlainLine {
    delimiter: u8,
    /// For each column: whether it is wanted as a number alone.
    numeric: Vec<bool>,
    numbers: Vec<f64>,
    /// Where the other cells are.
    spans: Vec<(usize, usize)>,
}

impl PlainLine {
    pub fn new(delimiter: u8, columns: usize, wanted: &[Wanted]) -> Self {
        let mut numeric = vec![false; columns];
        wanted.iter().for_each(|own| numeric[own.column] = true);
        for own in wanted {
            numeric[own.column] &=
                !matches!(own.meaning, Meaning::Identity | Meaning::Level(Levels::Text(..), _));
        }
        Self { delimiter, numeric, numbers: vec![0.0; columns], spans: vec![(0, 0); columns] }
    }

    /// Appends the wanted cells of the line that `text` starts with, and returns its length.
    /// If it is not plain, or has a fault, this appends nothing and returns `None`.
    #[inline]
    pub fn read(
        &mut self,
        text: &[u8],
        wanted: &mut [Wanted],
        cells: &mut Vec<f64>,
    ) -> Option<usize> {
        let (length, first) = (self.split(text)?, cells.len());
        for Wanted { column, meaning } in wanted {
            let value = match self.numeric[*column] {
                true => meaning.of_number(self.numbers[*column]),
                false => meaning.of_text(
                    text[self.spans[*column].0..self.spans[*column].1].trim_ascii(),
                    false,
                ),
            };
            let Ok(value) = value else {
                cells.truncate(first);
                return None;
            };
            cells.push(value);
        }
        Some(length)
    }

    #[inline]
    fn split(&mut self, text: &[u8]) -> Option<usize> {
        let (mut at, delimiter) = (0, self.delimiter);
        // A line that starts blank may be blank throughout.
        text.first().filter(|&&first| first != delimiter && !first.is_ascii_whitespace())?;
        for (column, &numeric) in self.numeric.iter().enumerate() {
            if column > 0 {
                text.get(at).filter(|&&byte| byte == delimiter)?;
                at += 1;
            }
            if numeric {
                let (number, length) = fast_float2::parse_partial(&text[at..]).ok()?;
                (self.numbers[column], at) = (number, at + length);
            } else {
                let length = text[at..]
                    .iter()
                    .position(|&byte| byte == delimiter || b"\"\r\n".contains(&byte))?;
                if delimiter == b' ' && text[at..at + length].trim_ascii().is_empty() {
                    return None;
                }
                (self.spans[column], at) = ((at, at + length), at + length);
            }
        }
        at += usize::from(text.get(at) == Some(&delimiter));
        at += usize::from(text.get(at) == Some(&b'\r'));
        (text.get(at) == Some(&b'\n')).then_some(at + 1)
    }
}
