//! What the text in one cell means.

use crate::limits;

/// Spellings of a missing value, in any letter case.
const MISSING: [&str; 7] = ["", "na", "n/a", "#n/a", "nan", "null", "?"];

pub fn is_missing(cell: &[u8]) -> bool {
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

/// The distinct labels of a text column. Letter case does not tell labels apart.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    /// Each spelling, and its label's number.
    spellings: Vec<(Vec<u8>, usize)>,
    /// Each label as it was first spelt.
    pub names: Vec<String>,
}

impl Labels {
    /// The label's number; a new label takes the next. `None` once there are too many.
    pub fn number(&mut self, cell: &[u8]) -> Option<usize> {
        if let Some((_, number)) = self.spellings.iter().find(|(known, _)| known == cell) {
            return Some(*number);
        }
        let number =
            self.spellings.iter().find(|(known, _)| fold(known) == fold(cell)).map(|known| known.1);
        let number = number.unwrap_or(self.names.len());
        if number == limits::OUTPUTS {
            return None;
        }
        if number == self.names.len() {
            self.names.push(String::from_utf8_lossy(cell).into_owned());
        }
        if self.spellings.len() < 8 * limits::OUTPUTS {
            self.spellings.push((cell.to_vec(), number));
        }
        Some(number)
    }

    /// The same labels, numbered in alphabetical order.
    pub fn sorted(mut self) -> Self {
        self.spellings.sort_by_cached_key(|(spelling, _)| fold(spelling));
        let mut sorted = Self::default();
        for (spelling, _) in &self.spellings {
            sorted.number(spelling);
        }
        sorted
    }
}

/// Lower case where the bytes are UTF-8, and unchanged where they are not.
fn fold(cell: &[u8]) -> Vec<u8> {
    let parts = cell
        .utf8_chunks()
        .map(|part| [part.valid().to_lowercase().as_bytes(), part.invalid()].concat());
    parts.flatten().collect()
}
