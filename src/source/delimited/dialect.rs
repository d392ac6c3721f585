//! How a text file is laid out: its delimiter, its header and its decimal mark.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Result, fail};
use crate::limits;
use crate::source::byte_source::ByteSource;
use crate::source::cell_syntax::{is_missing, number, quoted};
use crate::source::{Column, Kind};

/// Overrides for what is otherwise worked out from a text file's first lines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TextOptions {
    /// The ASCII character between cells. A space stands for any run of spaces.
    pub delimiter: Option<char>,
    /// Whether the first row holds names.
    pub header: Option<bool>,
    /// Lines above the table.
    pub skip_lines: Option<usize>,
    /// Whether numbers are written as 0,5.
    pub decimal_comma: Option<bool>,
}

#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub delimiter: u8,
    pub skip_lines: usize,
}

const SNIFFED_LINES: usize = 100;
const SNIFFED_BYTES: usize = 32 << 10;

impl Dialect {
    pub fn sniff(bytes: &ByteSource, options: &TextOptions) -> Result<Self> {
        let (path, mut text) = (&bytes.path, BufReader::new(bytes.text()?));
        for _ in 0..options.skip_lines.unwrap_or(0) {
            if (&mut text).take(limits::LINE_BYTES).skip_until(b'\n').at(path)? == 0 {
                break;
            }
        }
        let mut head = Vec::new();
        for line in 0..SNIFFED_LINES {
            let more = line < 3 || head.len() < SNIFFED_BYTES;
            if let Some(Err(error)) =
                more.then(|| (&mut text).take(1 << 18).read_until(b'\n', &mut head))
            {
                fail!(
                    Data,
                    "{}, line {}: it is damaged or cut short: {error}",
                    path.display(),
                    line + 1
                );
            }
        }
        if head.trim_ascii().is_empty() {
            fail!(Data, "{} has no rows", path.display());
        }
        if head.contains(&0) {
            fail!(
                Data,
                "{} is not UTF-8 or UTF-16 text, nor .npy, .npz or Parquet; save it as CSV",
                path.display()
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
            Ok(found) => found,
            Err(error) => fail!(Data, "{}: {error}; give --delimiter", path.display()),
        };
        // The sniffer counts each space, so it takes columns that are padded unevenly for one.
        let last_line = head.trim_ascii().rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let words: Vec<_> = last_line
            .trim_ascii()
            .split(|&byte| byte == b' ')
            .filter(|word| !word.is_empty())
            .collect();
        let padded = options.delimiter.is_none()
            && words.len() > 1
            && words.iter().all(|word| number(word, false).is_some());
        Ok(Self {
            delimiter: if padded { b' ' } else { found.dialect.delimiter },
            skip_lines: options.skip_lines.unwrap_or(found.dialect.header.num_preamble_rows),
        })
    }
}

/// The first rows of a table, as trimmed cells.
pub struct Sample<'a> {
    pub path: &'a Path,
    pub rows: Vec<Vec<Vec<u8>>>,
}

impl Sample<'_> {
    pub fn has_decimal_comma(&self, delimiter: u8) -> Result<bool> {
        let marked = |mark: u8| {
            let cells = self.rows.iter().flatten();
            cells.filter(move |cell| cell.contains(&mark) && number(cell, mark == b',').is_some())
        };
        let Some(comma) = marked(b',').next() else { return Ok(false) };
        let may_be_thousands =
            |cell: &Vec<u8>| cell.len() > 4 && cell[cell.len() - 4] == b',' && cell[0] != b'0';
        let doubt = match marked(b'.').next() {
            Some(point) if delimiter == b';' => {
                format!("both {} and {}", quoted(comma), quoted(point))
            }
            Some(_) => return Ok(false),
            None if delimiter == b';' || !marked(b',').all(may_be_thousands) => return Ok(true),
            None => format!("{}, whose comma may separate thousands", quoted(comma)),
        };
        fail!(Data, "{} has {doubt}; give the decimal mark with --decimal", self.path.display())
    }

    /// The first rows that are titles. A spreadsheet pads them to the table's width, so the
    /// sniffer takes them for rows.
    pub fn titles(&self, header: Option<bool>, decimal_comma: bool) -> usize {
        let filled = |row: &Vec<Vec<u8>>| row.iter().filter(|cell| !cell.is_empty()).count();
        let is_title = |row: &Vec<Vec<u8>>, below: &Vec<Vec<u8>>| {
            is_name(&row[0], decimal_comma) && 2 * filled(row) <= filled(below)
        };
        let Some(widest) = self.rows.iter().max_by_key(|row| filled(row)) else { return 0 };
        let count = self.rows.iter().take_while(|row| is_title(row, widest)).count();
        // Unless a header follows, a sparse row could be the header, or data with a text column.
        let (next, rest) = (&self.rows[count], &self.rows[count..]);
        let headed = next.iter().all(|cell| cell.is_empty() || is_name(cell, decimal_comma));
        let bare = header != Some(true) && kind(rest, 0, decimal_comma) == Kind::Number;
        if headed || bare { count } else { 0 }
    }

    /// Whether the first row has text where the rest have numbers.
    pub fn has_header(&self, decimal_comma: bool) -> Result<bool> {
        let (first, rest) = (&self.rows[0], &self.rows[1..]);
        let kinds: Vec<Kind> =
            (0..first.len()).map(|column| kind(rest, column, decimal_comma)).collect();
        let is_name = |cell: &Vec<u8>| is_name(cell, decimal_comma);
        let mut over_numbers = first.iter().zip(&kinds).filter(|(_, kind)| **kind == Kind::Number);
        if over_numbers.any(|(cell, _)| is_name(cell))
            || first.iter().filter(|c| !c.is_empty()).all(is_name)
        {
            return Ok(true);
        }
        // pandas heads unnamed columns with their positions.
        let named: Vec<_> = first.iter().skip_while(|cell| cell.is_empty()).collect();
        if named.len() > 1
            && named.iter().enumerate().all(|(at, cell)| **cell == at.to_string().as_bytes())
        {
            let path = self.path.display();
            fail!(
                Data,
                "{path} starts with 0, 1, …, which may be names or data; give --header or --no-header"
            );
        }
        Ok(false)
    }

    pub fn columns(&self, header: bool, decimal_comma: bool) -> Vec<Column> {
        let data = &self.rows[usize::from(header)..];
        let filled = |row: &Vec<Vec<u8>>| {
            row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
        };
        // A separator at the end of a line adds no column.
        let width = self.rows.iter().map(filled).max().unwrap_or(0).min(self.rows[0].len());
        let columns = (0..width).map(|column| {
            let name = Some(&self.rows[0][column]).filter(|name| header && !name.is_empty());
            Column {
                name: name
                    .map_or(column.to_string(), |name| String::from_utf8_lossy(name).into_owned()),
                kind: kind(data, column, decimal_comma),
                unnamed: header && name.is_none(),
            }
        });
        columns.collect()
    }
}

fn is_name(cell: &[u8], decimal_comma: bool) -> bool {
    !is_missing(cell) && number(cell, decimal_comma).is_none()
}

/// A column of mostly numbers is numeric, so that a stray word in it is an error, not a reason
/// to leave it out.
fn kind(rows: &[Vec<Vec<u8>>], column: usize, decimal_comma: bool) -> Kind {
    let cells = rows.iter().filter_map(|row| row.get(column)).filter(|cell| !is_missing(cell));
    let (numbers, words): (Vec<_>, Vec<_>) =
        cells.partition(|cell| number(cell, decimal_comma).is_some());
    match words.first() {
        Some(word) if words.len() > numbers.len() => Kind::Text(quoted(word)),
        _ if numbers.is_empty() => Kind::Empty,
        _ => Kind::Number,
    }
}
