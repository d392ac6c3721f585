//! Finds a text file's delimiter, and the line on which its table starts.

use std::io::{BufRead, BufReader, Read};

use crate::error::{AtPath, Result, fail};
use crate::limits;
use crate::source::TextOptions;
use crate::source::byte_source::ByteSource;
use crate::source::cell_syntax::bare_number;
use crate::source::table::Pass;

const SNIFFED_LINES: usize = 100;
const SNIFFED_BYTES: usize = 32 << 10;

#[derive(Clone, Debug)]
pub struct Dialect {
    pub delimiter: u8,
    pub skip_lines: usize,
    /// The last line above the table, if it was skipped unasked. It may hold the columns' names.
    pub line_above: Vec<u8>,
}

impl Dialect {
    pub fn sniff(bytes: &ByteSource, options: &TextOptions) -> Result<Self> {
        let head = first_lines(bytes, options.skip_lines.unwrap_or(0))?;
        let name = bytes.name();
        if head.trim_ascii().is_empty() {
            fail!(Data, "{name} has no rows");
        }
        if head.contains(&0) {
            fail!(
                Data,
                "{name} is not UTF-8 or marked UTF-16 text, nor .npy, .npz or Parquet; save it as \
                 CSV, or name its `encoding`"
            );
        }
        let mut sniffer = csv_nose::Sniffer::new();
        sniffer.quote(csv_nose::Quote::Some(b'"'));
        if let Some(delimiter) = options.delimiter {
            if !delimiter.is_ascii() || "\"\r\n".contains(delimiter) {
                fail!(Invalid, "{delimiter:?} cannot be the delimiter");
            }
            sniffer.delimiter(delimiter as u8);
        }
        let found = match sniffer.sniff_bytes(&head) {
            Ok(found) => found.dialect,
            Err(error) => fail!(Data, "{name}: {error}; give `delimiter`"),
        };
        // A Campbell logger's first line describes the logger, and may be as wide as the table.
        let is_toa5 = head.starts_with(b"\"TOA5\"") || head.starts_with(b"TOA5");
        let preamble = if is_toa5 { 1 } else { found.header.num_preamble_rows };
        let above =
            head.split(|&byte| byte == b'\n').take(options.skip_lines.map_or(preamble, |_| 0));
        let is_padded = options.delimiter.is_none() && ends_with_padded_numbers(&head);
        Ok(Self {
            delimiter: if is_padded { b' ' } else { found.delimiter },
            skip_lines: options.skip_lines.unwrap_or(preamble),
            line_above: above.last().unwrap_or_default().trim_ascii().into(),
        })
    }
}

/// The first lines after the skipped ones, without a last one that may be half written.
fn first_lines(bytes: &ByteSource, skip_lines: usize) -> Result<Vec<u8>> {
    let mut text = BufReader::new(bytes.text(Pass::LookAhead)?);
    skip(&mut text, skip_lines).at(&bytes.path)?;
    let mut head = Vec::new();
    for line in 0..SNIFFED_LINES {
        if line >= 3 && head.len() >= SNIFFED_BYTES {
            break;
        }
        let length = head.len();
        if let Err(error) = (&mut text).take(1 << 18).read_until(b'\n', &mut head) {
            fail!(Data, "{}, line {}: it is damaged or cut short: {error}", bytes.name(), line + 1);
        }
        if line >= 2 && head.last() != Some(&b'\n') {
            head.truncate(length);
            break;
        }
    }
    Ok(head)
}

/// Passes over up to `lines` lines.
pub fn skip(text: &mut impl BufRead, lines: usize) -> std::io::Result<()> {
    for _ in 0..lines {
        if text.take(limits::LINE_BYTES).skip_until(b'\n')? == 0 {
            break;
        }
    }
    Ok(())
}

/// The sniffer counts each space, so it takes columns that are padded unevenly for one.
fn ends_with_padded_numbers(head: &[u8]) -> bool {
    let last_line = head.trim_ascii().rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let words = last_line.trim_ascii().split(|&byte| byte == b' ').filter(|word| !word.is_empty());
    words.clone().count() > 1 && words.into_iter().all(|word| bare_number(word, false).is_some())
}
