//! Tells a decimal comma from a comma between thousands.

use super::layout::SampleRow;
use crate::source::cell_syntax::{number, quoted};

/// Whether the sample's numbers have a decimal comma; or what leaves that in doubt.
pub fn is_comma(rows: &[SampleRow], delimiter: u8) -> Result<bool, String> {
    let cells = || rows.iter().flat_map(|row| row.cells.iter().enumerate());
    // The first number with `mark` that fits a decimal point, a decimal comma or both, as asked.
    let find = |mark: u8, fits_point: bool, fits_comma: bool| {
        cells().find(|(_, cell)| {
            cell.contains(&mark)
                && number(cell, false).is_some() == fits_point
                && number(cell, true).is_some() == fits_comma
        })
    };
    // Beside 987, a mark with three digits after it more likely separates thousands.
    let has_hundreds = |column: usize| {
        let is_hundreds = |cell: &Vec<u8>| cell.len() == 3 && cell.iter().all(u8::is_ascii_digit);
        rows.iter().filter_map(|row| row.cells.get(column)).any(is_hundreds)
    };
    let doubt =
        |cell: &[u8]| format!("{}, whose mark may separate thousands or decimals", quoted(cell));
    let semicolons = delimiter == b';';
    if !semicolons && cells().all(|(_, cell)| !cell.contains(&b',')) {
        return Ok(false);
    }
    let only_point = find(b'.', true, false).or_else(|| find(b',', true, false));
    let only_comma = find(b',', false, true).or_else(|| find(b'.', false, true));
    match (only_point, only_comma) {
        (Some((_, point)), Some((_, comma))) if semicolons => {
            Err(format!("both {} and {}", quoted(comma), quoted(point)))
        }
        (Some(_), _) => Ok(false),
        (None, Some(_)) => Ok(true),
        (None, None) => match (find(b',', true, true), find(b'.', true, true)) {
            (Some((_, cell)), Some(_)) if semicolons => Err(doubt(cell)),
            (Some((column, cell)), None) if semicolons && has_hundreds(column) => Err(doubt(cell)),
            (Some(_), None) if semicolons => Ok(true),
            (Some((column, cell)), None) if !has_hundreds(column) => Err(doubt(cell)),
            (None, Some((column, cell))) if has_hundreds(column) => Err(doubt(cell)),
            _ => Ok(false),
        },
    }
}
