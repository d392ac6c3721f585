//! The names of the series in a table, numbered as they are first met.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::cell_conversion::Cause;
use super::cell_syntax::{CellSyntax, decoded, quoted};
use crate::limits;

/// From here on, neighbouring integers become the same f64.
pub(super) const INEXACT_FROM: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// A handle on a list of names that all its clones share. Each handle remembers the cells that it
/// has met, so that it takes the lock only for a new one. A clone starts without that memory.
#[derive(Default)]
pub struct SeriesNames {
    list: Arc<Mutex<List>>,
    known_texts: HashMap<Box<[u8]>, u32>,
    /// By their bits.
    known_numbers: HashMap<u64, u32>,
}

#[derive(Default)]
struct List {
    names: Vec<Arc<str>>,
    numbers: HashMap<Arc<str>, u32>,
}

impl SeriesNames {
    pub fn from_names(names: Vec<String>) -> Self {
        let names: Vec<Arc<str>> = names.into_iter().map(Arc::from).collect();
        let numbers = names.iter().cloned().zip(0..).collect();
        Self { list: Arc::new(List { names, numbers }.into()), ..Self::default() }
    }

    /// A reader parses ahead, so the last of these may be from rows that it has yet to give.
    pub fn names(&self) -> Vec<String> {
        self.list().names.iter().map(|name| name.to_string()).collect()
    }

    /// The name that a cell's `number` stands for.
    pub fn name(&self, number: usize) -> String {
        self.list().names[number].to_string()
    }

    fn list(&self) -> MutexGuard<'_, List> {
        self.list.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn of_text(&mut self, cell: &[u8], syntax: &CellSyntax) -> Result<f64, Cause> {
        if let Some(&number) = self.known_texts.get(cell) {
            return Ok(number.into());
        } else if cell.is_empty() {
            return Err(missing());
        } else if syntax.is_missing_label(cell) {
            return Err(format!(
                "{} stands for no value, and every row needs a series",
                quoted(cell)
            ));
        }
        let number = self.number_of(&plain_spelling(decoded(cell)?, syntax.decimal_comma))?;
        self.known_texts.insert(cell.into(), number);
        Ok(number.into())
    }

    pub(super) fn of_number(&mut self, value: f64) -> Result<f64, Cause> {
        if let Some(&number) = self.known_numbers.get(&value.to_bits()) {
            return Ok(number.into());
        } else if value.is_nan() {
            return Err(missing());
        } else if value.abs() >= INEXACT_FROM {
            return Err(format!(
                "{value:e} is too large a number to tell series apart; convert the column to strings"
            ));
        }
        // Adding 0 turns -0 into 0.
        let number = self.number_of(&(value + 0.0).to_string())?;
        self.known_numbers.insert(value.to_bits(), number);
        Ok(number.into())
    }

    fn number_of(&self, name: &str) -> Result<u32, Cause> {
        let mut list = self.list();
        if let Some(&number) = list.numbers.get(name) {
            return Ok(number);
        } else if list.names.len() >= limits::SERIES {
            let name = quoted(name.as_bytes());
            return Err(format!("{name} is past the limit of {} series", limits::SERIES));
        }
        let (name, number) = (Arc::<str>::from(name), list.names.len() as u32);
        list.names.push(name.clone());
        list.numbers.insert(name, number);
        Ok(number)
    }
}

impl Clone for SeriesNames {
    fn clone(&self) -> Self {
        Self { list: self.list.clone(), ..Self::default() }
    }
}

impl fmt::Debug for SeriesNames {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "SeriesNames({} names)", self.list().names.len())
    }
}

fn missing() -> Cause {
    "the series is missing, and every row needs one".into()
}

/// Spells 7.0 and 7,5 as a typed column would. Other zeros stay, since 007 and 1.10 may be codes.
fn plain_spelling(text: &str, decimal_comma: bool) -> String {
    let are_digits =
        |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_integer = |part: &str| {
        let digits = part.strip_prefix('-').unwrap_or(part);
        are_digits(digits) && (digits == "0" || !digits.starts_with('0'))
    };
    match text.split_once(if decimal_comma { ',' } else { '.' }) {
        Some((whole, fraction)) if is_integer(whole) && are_digits(fraction) => {
            match fraction.bytes().all(|digit| digit == b'0') {
                true => whole.into(),
                false => format!("{whole}.{fraction}"),
            }
        }
        _ => text.into(),
    }
}
