//! How numbers and missing values are spelt in a cell.

use super::{Kind, TextOptions};

/// Spellings of a missing value, in any letter case.
const MISSING: [&str; 10] = ["", "na", "n/a", "#n/a", "#na", "<na>", "nan", "null", "?", "\\N"];
/// These could also be a class, so they are missing only among numbers.
const MISSING_NUMBER: [&str; 5] = ["none", "nil", "-", "--", "."];
/// Signs that may stand before or after a number, and leave its value as it is written.
const UNIT_SIGNS: [char; 6] = ['%', '$', '€', '£', '¥', '₹'];
/// What may separate thousands, beside the point or comma that is not the decimal mark.
const THOUSANDS_MARKS: [char; 6] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];

/// How one input spells its cells.
#[derive(Clone, Debug, Default)]
pub struct CellSyntax {
    pub decimal_comma: bool,
    pub day_first: Option<bool>,
    /// The format tells strings from numbers and nulls, so a label is exactly what it says.
    pub is_typed: bool,
    missing_words: Vec<String>,
    pub missing_numbers: Vec<f64>,
}

impl CellSyntax {
    pub fn of_text(options: &TextOptions) -> Self {
        let spellings = options.missing.iter().flat_map(|list| list.split(',')).map(str::trim);
        let numbers = spellings.clone().filter_map(|word| bare_number(word.as_bytes(), false));
        Self {
            decimal_comma: options.decimal_comma.unwrap_or(false),
            day_first: options.day_first,
            is_typed: false,
            missing_words: spellings.map(String::from).collect(),
            missing_numbers: numbers.filter(|number| !number.is_nan()).collect(),
        }
    }

    pub fn of_typed(options: &TextOptions) -> Self {
        let mut syntax = Self { is_typed: true, decimal_comma: false, ..Self::of_text(options) };
        // A column of 32-bit floats holds -999.9 as a slightly different number.
        let rounded = syntax.missing_numbers.iter().map(|&number| f64::from(number as f32));
        syntax.missing_numbers.extend(rounded.collect::<Vec<_>>());
        syntax
    }

    /// Whether a cell among numbers is spelt as missing.
    pub fn is_missing(&self, cell: &[u8]) -> bool {
        is_among(cell, &MISSING)
            || is_among(cell, &MISSING_NUMBER)
            || is_among(cell, &self.missing_words)
    }

    /// Whether the user has listed a cell's spelling in `missing`.
    pub fn is_listed_as_missing(&self, cell: &[u8]) -> bool {
        is_among(cell, &self.missing_words)
    }

    /// Whether a cell among labels is spelt as missing.
    pub fn is_missing_label(&self, cell: &[u8]) -> bool {
        let has_value = |&missing: &f64| self.number(cell) == Some(missing);
        cell.is_empty()
            || !self.is_typed && is_among(cell, &MISSING)
            || is_among(cell, &self.missing_words)
            || self.missing_numbers.iter().any(has_value)
    }

    /// Whether a cell is neither a number nor missing.
    pub fn is_word(&self, cell: &[u8]) -> bool {
        self.number(cell).is_none() && !self.is_missing(cell)
    }

    #[inline]
    pub fn number(&self, cell: &[u8]) -> Option<f64> {
        number(cell, self.decimal_comma)
    }

    /// A column of mostly numbers is numeric, so that a stray word in it is an error, not a reason
    /// to leave it out.
    pub fn kind_of<'a>(&self, cells: impl Iterator<Item = &'a [u8]>) -> Kind {
        let present = cells.filter(|cell| {
            self.number(cell).map_or(!self.is_missing(cell), |value| !value.is_nan())
        });
        let (numbers, words): (Vec<_>, Vec<_>) =
            present.partition(|cell| self.number(cell).is_some());
        match words.first() {
            Some(word) if words.len() > numbers.len() => Kind::Text(quoted(word)),
            _ if numbers.is_empty() => Kind::Empty,
            _ => Kind::Number,
        }
    }
}

fn is_among(cell: &[u8], words: &[impl AsRef<[u8]>]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word.as_ref()))
}

/// The number in a trimmed cell, as a program or a spreadsheet writes it.
#[inline]
pub fn number(cell: &[u8], decimal_comma: bool) -> Option<f64> {
    bare_number(cell, decimal_comma).or_else(|| formatted_number(cell, decimal_comma))
}

/// A number as programs write it; true and false are 1 and 0.
#[inline]
pub fn bare_number(cell: &[u8], decimal_comma: bool) -> Option<f64> {
    let parsed = if decimal_comma {
        // The marks change places, so that a point is no longer accepted.
        let mut swapped = [0; 64];
        let swapped = swapped.get_mut(..cell.len())?;
        for (slot, &byte) in swapped.iter_mut().zip(cell) {
            *slot = if matches!(byte, b',' | b'.') { b',' + b'.' - byte } else { byte };
        }
        fast_float2::parse(swapped)
    } else {
        fast_float2::parse(cell)
    };
    let truth =
        || ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word.as_bytes()));
    parsed.ok().or_else(|| truth().map(|truth| truth as f64))
}

/// A number as spreadsheets show it: `41,903.5`, `-0.8%`, `$1 200` or an accountant's `(1,200)`.
fn formatted_number(cell: &[u8], decimal_comma: bool) -> Option<f64> {
    let is_decoration = |letter: char| UNIT_SIGNS.contains(&letter) || letter.is_whitespace();
    let text = str::from_utf8(cell).ok()?.trim_matches(is_decoration);
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let negative = bracketed.or(text.strip_prefix(['-', '−'])).or(text.strip_suffix('-'));
    let (sign, unsigned) = match negative {
        Some(unsigned) => (-1.0, unsigned),
        None => (1.0, text.strip_prefix('+').unwrap_or(text)),
    };
    let unsigned = unsigned.trim_matches(is_decoration);
    let [decimal_mark, other_mark] = if decimal_comma { [',', '.'] } else { ['.', ','] };
    let (whole, fraction) = unsigned.split_once(decimal_mark).unwrap_or((unsigned, ""));
    let groups: Vec<&str> =
        whole.split(|letter| letter == other_mark || THOUSANDS_MARKS.contains(&letter)).collect();
    // India groups the digits before the last three in pairs.
    let shortest_middle = if whole.contains(',') { 2 } else { 3 };
    let is_grouped_well = match &groups[..] {
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| (shortest_middle..=3).contains(&group.len()))
                && last.len() == 3
                && groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()))
        }
        _ => unsigned.starts_with(|first: char| first.is_ascii_digit() || first == decimal_mark),
    };
    let digits = is_grouped_well.then(|| format!("{}.{fraction}", groups.concat()))?;
    fast_float2::parse(digits).ok().map(|size: f64| sign * size)
}

/// A cell as it may appear in a message.
pub fn quoted(cell: &[u8]) -> String {
    let text = String::from_utf8_lossy(&cell[..cell.len().min(60)]);
    format!("{text:?}{}", if cell.len() > 60 { "…" } else { "" })
}

/// A name or a label as text, or why it is not.
pub fn decoded(cell: &[u8]) -> Result<&str, String> {
    str::from_utf8(cell).map_err(|_| {
        format!("{} is not UTF-8; name the encoding, as in `encoding=windows-1252`", quoted(cell))
    })
}

#[cfg(test)]
mod tests {
    use super::number;

    #[test]
    fn formatted_numbers_are_read_and_lookalikes_are_not() {
        let numbers = [
            ("41,903.5", 41903.5),
            ("-1,234,567", -1234567.0),
            ("12,34,567", 1234567.0),
            ("1'200", 1200.0),
            ("+0.8%", 0.8),
            ("-$1\u{a0}200.25", -1200.25),
            ("(1,200)", -1200.0),
            ("1.5-", -1.5),
            ("−3.5 %", -3.5),
        ];
        for (cell, value) in numbers {
            assert_eq!(number(cell.as_bytes(), false), Some(value), "{cell}");
        }
        assert_eq!(number("1.234,5 €".as_bytes(), true), Some(1234.5));
        for cell in ["1,5", "0,123", "1,2345", "1234,567", "1.2.3", "%", "+", "-.", "()", "1 2"] {
            assert_eq!(number(cell.as_bytes(), false), None, "{cell}");
        }
        assert_eq!(number(b"01.02.2020", true), None);
    }
}
