//! The short way through a simple line: one with no quotes, no padding and no missing number.
//! Numbers are read where they lie, which is twice as fast as cutting the line into cells first.

use std::ops::Range;

use rayon::prelude::*;

use crate::source::cell_syntax::CellSyntax;
use crate::source::{Levels, Meaning, WantedColumn};

/// The text that one core takes at a time.
const PART_BYTES: usize = 1 << 16;

#[derive(Clone)]
pub struct FastLineParser<'a> {
    delimiter: u8,
    syntax: &'a CellSyntax,
    /// For each column: whether it is wanted, and only as a number.
    is_numeric: Vec<bool>,
    /// The wanted columns, if each one's number is used as it stands.
    verbatim_columns: Option<Vec<usize>>,
    /// For each column of the line: its number if it is numeric, or else where its text is.
    numbers: Vec<f64>,
    spans: Vec<Range<usize>>,
}

impl<'a> FastLineParser<'a> {
    pub fn new(
        delimiter: u8,
        syntax: &'a CellSyntax,
        width: usize,
        wanted: &[WantedColumn],
    ) -> Self {
        let mut is_numeric = vec![false; width];
        wanted.iter().for_each(|wanted| is_numeric[wanted.column] = true);
        for WantedColumn { column, meaning } in wanted {
            is_numeric[*column] &=
                !matches!(meaning, Meaning::Identity | Meaning::Level(Levels::Text(..), _));
        }
        let verbatim = wanted.iter().map(|WantedColumn { column, meaning }| {
            (is_numeric[*column] && matches!(meaning, Meaning::Number)).then_some(*column)
        });
        Self {
            verbatim_columns: verbatim
                .collect::<Option<_>>()
                .filter(|_| syntax.missing_numbers.is_empty()),
            numbers: vec![0.0; width],
            spans: vec![0..0; width],
            delimiter,
            syntax,
            is_numeric,
        }
    }

    /// Appends the wanted cells of the line that `text` starts with, and returns its length.
    /// If it is not simple, or has a fault, this appends nothing and returns `None`.
    #[inline]
    pub fn read(
        &mut self,
        text: &[u8],
        wanted: &mut [WantedColumn],
        cells: &mut Vec<f64>,
    ) -> Option<usize> {
        let length = self.split(text)?;
        if let Some(columns) = &self.verbatim_columns {
            cells.extend(columns.iter().map(|&column| self.numbers[column]));
            return Some(length);
        }
        let first = cells.len();
        for WantedColumn { column, meaning } in wanted {
            let value = match self.is_numeric[*column] {
                true => meaning.of_number(self.numbers[*column], self.syntax),
                false => {
                    meaning.of_text(text[self.spans[*column].clone()].trim_ascii(), self.syntax)
                }
            };
            let Ok(value) = value else {
                cells.truncate(first);
                return None;
            };
            cells.push(value);
        }
        Some(length)
    }

    /// As `read`, on all cores, for all lines up to the first that is not simple.
    pub fn read_many(
        &self,
        text: &[u8],
        wanted: &[WantedColumn],
        cells: &mut impl Extend<f64>,
    ) -> usize {
        let line_after = |at: usize| {
            let rest = text.get(at..).unwrap_or_default();
            rest.iter().position(|&byte| byte == b'\n').map_or(text.len(), |end| at + end + 1)
        };
        let next = |&start: &usize| (start < text.len()).then(|| line_after(start + PART_BYTES));
        let cuts: Vec<usize> = std::iter::successors(Some(0), next).collect();
        let parts = cuts.par_windows(2).map_init(
            || (self.clone(), wanted.to_vec()),
            |(parser, wanted), part| {
                let mut at = part[0];
                let mut cells = Vec::with_capacity(PART_BYTES / 4);
                while at < part[1]
                    && let Some(length) = parser.read(&text[at..], wanted, &mut cells)
                {
                    at += length;
                }
                (part[0]..at, cells)
            },
        );
        // A part counts only if all before it were simple: a cut may lie within quotes.
        let mut length = 0;
        for (span, part_cells) in parts.collect::<Vec<_>>() {
            if span.start == length {
                length = span.end;
                cells.extend(part_cells);
            }
        }
        length
    }

    #[inline]
    fn split(&mut self, text: &[u8]) -> Option<usize> {
        let delimiter = self.delimiter;
        let mut at = 0;
        // A line that starts blank may be blank throughout.
        text.first().filter(|&&first| first != delimiter && !first.is_ascii_whitespace())?;
        for (column, &is_numeric) in self.is_numeric.iter().enumerate() {
            if column > 0 {
                text.get(at).filter(|&&byte| byte == delimiter)?;
                at += 1;
            }
            if is_numeric {
                let (number, length) = short_decimal(&text[at..]).or_else(|| {
                    let parsed = fast_float2::parse_partial::<f64, _>(&text[at..]);
                    parsed.ok().filter(|(number, _)| !number.is_infinite())
                })?;
                self.numbers[column] = number;
                at += length;
            } else {
                let length = text[at..]
                    .iter()
                    .position(|&byte| byte == delimiter || b"\"\r\n".contains(&byte))?;
                if delimiter == b' ' && text[at..at + length].trim_ascii().is_empty() {
                    return None;
                }
                self.spans[column] = at..at + length;
                at += length;
            }
        }
        at += usize::from(text.get(at) == Some(&delimiter));
        at += usize::from(text.get(at) == Some(&b'\r'));
        (text.get(at) == Some(&b'\n')).then_some(at + 1)
    }
}

/// A number with up to seven digits on each side of its point, and its length. Its sign and length
/// cost no branch, which the library mispredicts. One division of exact operands rounds correctly.
#[inline]
fn short_decimal(text: &[u8]) -> Option<(f64, usize)> {
    const POWERS: [u32; 8] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000];
    let text: &[u8; 24] = text.first_chunk()?;
    let negative = usize::from(text[0] == b'-');
    let (whole, before) = digits(text[negative..].first_chunk()?)?;
    let pointed = usize::from(text[negative + before] == b'.');
    let (fraction, after) = digits(text[negative + before + pointed..].first_chunk()?)?;
    let length = negative + before + pointed + after;
    let power = POWERS[after];
    let size = (whole * i64::from(power) + fraction) as f64 / f64::from(power);
    let signed = f64::from_bits(size.to_bits() | (negative as u64) << 63);
    (before > 0 && !text[length].eq_ignore_ascii_case(&b'e')).then_some((signed, length))
}

/// The value of the leading digits, and how many they are, unless all eight bytes are digits.
#[inline]
fn digits(bytes: &[u8; 8]) -> Option<(i64, usize)> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let word = u64::from_le_bytes(*bytes) ^ (EACH * u64::from(b'0'));
    let others = (word.wrapping_add(EACH * (0x80 - 10)) | word) & (EACH * 0x80);
    let count = std::num::NonZero::new(others)?.trailing_zeros() / 8;
    // With the digits at the top, neighbours are joined into pairs, fours and the whole.
    let word = word << 8 << (56 - 8 * count);
    let word = (word.wrapping_mul(10) + (word >> 8)) & 0x00ff_00ff_00ff_00ff;
    let word = (word.wrapping_mul(100) + (word >> 16)) & 0x0000_ffff_0000_ffff;
    Some((((word.wrapping_mul(10_000) + (word >> 32)) & 0xffff_ffff) as i64, count as usize))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_short_decimal_is_what_the_library_reads() {
        let mut random = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(0);
        let mut read = 0;
        let letters = b"0123456789012345678901234567899999..--,,eE+:/\xff\n";
        for _ in 0..1_000_000 {
            let text: [u8; 24] =
                std::array::from_fn(|_| letters[random.random_range(0..letters.len())]);
            if let Some((value, length)) = short_decimal(&text) {
                let wanted: (f64, usize) = fast_float2::parse_partial(text).unwrap();
                assert_eq!((value.to_bits(), length), (wanted.0.to_bits(), wanted.1), "{text:?}");
                read += 1;
            }
        }
        assert!(read > 400_000);
    }
}
