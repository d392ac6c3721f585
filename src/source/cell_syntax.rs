//! What the text in one cell means.

/// Spellings of a missing value, in any letter case.
const MISSING: [&str; 10] = ["", "na", "n/a", "#n/a", "#na", "<na>", "nan", "null", "?", "\\N"];
/// These could also be a class, so they are missing only among numbers.
const MISSING_NUMBER: [&str; 5] = ["none", "nil", "-", "--", "."];

pub fn is_missing(cell: &[u8]) -> bool {
    is_missing_label(cell)
        || MISSING_NUMBER.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

pub fn is_missing_label(cell: &[u8]) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// The number in a trimmed cell; true and false are 1 and 0.
#[inline]
pub fn number(cell: &[u8], decimal_comma: bool) -> Option<f64> {
    let parsed = if decimal_comma {
        // The marks change places, so that a point is no longer accepted.
        let mut swapped = [0; 64];
        let swapped = swapped.get_mut(..cell.len())?;
        for (to, &byte) in swapped.iter_mut().zip(cell) {
            *to = if matches!(byte, b',' | b'.') { b',' + b'.' - byte } else { byte };
        }
        fast_float2::parse(swapped)
    } else {
        fast_float2::parse(cell)
    };
    let truth =
        || ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word.as_bytes()));
    parsed.ok().or_else(|| truth().map(|truth| truth as f64))
}

/// A cell as it may appear in a message.
pub fn quoted(cell: &[u8]) -> String {
    let text = String::from_utf8_lossy(&cell[..cell.len().min(60)]);
    format!("{text:?}{}", if cell.len() > 60 { "…" } else { "" })
}
