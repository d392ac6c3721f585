//! The short way through a line that needs no parser: no quotes, no padding, nothing missing.
//! Numbers are read where they lie, which is twice as fast as cutting the line into cells first.

use rayon::prelude::*;

use crate::source::WantedColumn;
use crate::source::cell_conversion::{Levels, Meaning};

/// The text that one core takes at a time.
const PART_BYTES: usize = 1 << 16;

#[derive(Clone)]
pub struct FastLineParser {
    delimiter: u8,
    /// For each column: whether it is wanted as a number alone.
    numeric: Vec<bool>,
    numbers: Vec<f64>,
    /// Where the other cells are.
    spans: Vec<(usize, usize)>,
}

impl FastLineParser {
    pub fn new(delimiter: u8, columns: usize, wanted: &[WantedColumn]) -> Self {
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
        wanted: &mut [WantedColumn],
        cells: &mut Vec<f64>,
    ) -> Option<usize> {
        let (length, first) = (self.split(text)?, cells.len());
        for WantedColumn { column, meaning } in wanted {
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

    /// As `read`, for all lines up to the first that is not plain. Returns their length.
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
            |(line, wanted), part| {
                let (mut at, mut cells) = (part[0], Vec::with_capacity(PART_BYTES / 4));
                while at < part[1]
                    && let Some(length) = line.read(&text[at..], wanted, &mut cells)
                {
                    at += length;
                }
                (part[0]..at, cells)
            },
        );
        // A part counts only if all before it were plain: a cut may lie within quotes.
        let mut length = 0;
        for (span, own) in parts.collect::<Vec<_>>() {
            if span.start == length {
                length = span.end;
                cells.extend(own);
            }
        }
        length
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
                let (number, length) = short_decimal(&text[at..])
                    .or_else(|| fast_float2::parse_partial(&text[at..]).ok())?;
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
    let (length, power) = (negative + before + pointed + after, POWERS[after]);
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
        let (mut random, mut read) = (rand::rngs::Xoshiro256PlusPlus::seed_from_u64(0), 0);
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
