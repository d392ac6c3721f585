//! What a cell of a wanted column stands for. Every format turns its cells into numbers here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::listed;
use crate::limits;
use crate::settings::Value;
use crate::source::cell_syntax::{is_missing, is_missing_label, number, quoted};

/// The distinct values of a column, numbered. Letter case does not tell labels apart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Levels {
    /// Each label as it was first spelt; and the number for that spelling and for its lower case.
    Text(Vec<String>, BTreeMap<Vec<u8>, usize>),
    /// Ascending.
    Numbers(Vec<f64>),
}

impl Levels {
    pub fn none(text: bool) -> Self {
        if text { Self::Text(Vec::new(), BTreeMap::new()) } else { Self::Numbers(Vec::new()) }
    }

    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Text(names, _) => names.clone(),
            Self::Numbers(values) => {
                values.iter().map(|&value| Value::Number(value).to_string()).collect()
            }
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Text(names, _) => names.len(),
            Self::Numbers(values) => values.len(),
        }
    }

    /// The same, numbered in alphabetical order.
    pub fn sorted(self) -> Self {
        let Self::Text(names, spellings) = self else { return self };
        let mut spellings: Vec<_> =
            spellings.into_iter().map(|(own, number)| (fold(&own), number, own)).collect();
        spellings.sort_unstable();
        let (mut sorted, mut numbers) = (Vec::new(), BTreeMap::new());
        for label in spellings.chunk_by(|a, b| a.1 == b.1) {
            numbers.extend(label.iter().map(|(_, _, own)| (own.clone(), sorted.len())));
            sorted.push(names[label[0].1].clone());
        }
        Self::Text(sorted, numbers)
    }
}

/// Lower case where the bytes are UTF-8, and unchanged where they are not.
fn fold(cell: &[u8]) -> Vec<u8> {
    let parts = cell
        .utf8_chunks()
        .map(|part| [part.valid().to_lowercase().as_bytes(), part.invalid()].concat());
    parts.flatten().collect()
}

/// What to do with a value that is not among the levels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum UnknownValue {
    /// Add it, unless there are already more than this many.
    Add(usize),
    Refuse,
    Missing,
}

/// A missing cell is NaN under each of these, but for a weight.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Meaning {
    Number,
    Weight,
    /// Anything, as a number that is the same for the same cell.
    Identity,
    /// The number of its level.
    Level(Levels, UnknownValue),
}

/// Why a cell cannot be used.
pub type Cause = String;

impl Meaning {
    #[inline]
    pub fn of_text(&mut self, cell: &[u8], decimal_comma: bool) -> Result<f64, Cause> {
        match self {
            Self::Level(Levels::Text(..), _) => self.of_label(cell),
            _ => match number(cell, decimal_comma) {
                Some(value) => self.of_number(value),
                None => self.of_word(cell, decimal_comma),
            },
        }
    }

    #[inline]
    pub fn of_number(&mut self, value: f64) -> Result<f64, Cause> {
        match self {
            Self::Number | Self::Identity if !value.is_infinite() => Ok(value),
            _ => self.of_special(value),
        }
    }

    fn of_word(&mut self, cell: &[u8], decimal_comma: bool) -> Result<f64, Cause> {
        match self {
            _ if is_missing(cell) => self.of_number(f64::NAN),
            Self::Identity => {
                // FNV-1a, cut to the bits that f64 holds.
                let step =
                    |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
                Ok((fold(cell).iter().fold(0xcbf2_9ce4_8422_2325, step) % (1 << 53)) as f64)
            }
            _ if number(cell, !decimal_comma).is_some() => {
                Err(format!("{} has the other decimal mark; --decimal sets it", quoted(cell)))
            }
            _ => Err(format!("{} is not a number", quoted(cell))),
        }
    }

    fn of_special(&mut self, value: f64) -> Result<f64, Cause> {
        let shown = Value::Number(value);
        match self {
            Self::Weight if (0.0..=limits::MAGNITUDE).contains(&value) => Ok(value),
            Self::Weight => {
                Err(format!("a weight is from 0 to {:e}, not {shown}", limits::MAGNITUDE))
            }
            _ if value.is_nan() => Ok(value),
            Self::Level(Levels::Text(..), _) => self.of_label(shown.to_string().as_bytes()),
            Self::Level(Levels::Numbers(values), unknown) if value.is_finite() => {
                let place = values.partition_point(|&known| known < value);
                match *unknown {
                    _ if values.get(place) == Some(&value) => return Ok(place as f64),
                    UnknownValue::Add(most) if values.len() <= most => {
                        values.insert(place, value + 0.0)
                    }
                    _ => {}
                }
                self.of_unknown(shown.to_string().as_bytes())
            }
            _ => Err(format!("{shown} is not a finite number")),
        }
    }

    fn of_label(&mut self, cell: &[u8]) -> Result<f64, Cause> {
        if let Self::Level(Levels::Text(names, numbers), unknown) = self {
            if let Some(&number) = numbers.get(cell).or_else(|| numbers.get(&fold(cell))) {
                return Ok(number as f64);
            } else if is_missing_label(cell) {
                return Ok(f64::NAN);
            } else if matches!(*unknown, UnknownValue::Add(most) if names.len() <= most) {
                numbers.extend([cell.to_vec(), fold(cell)].map(|spelling| (spelling, names.len())));
                names.push(String::from_utf8_lossy(cell).into_owned());
            }
        }
        self.of_unknown(cell)
    }

    fn of_unknown(&self, cell: &[u8]) -> Result<f64, Cause> {
        match self {
            Self::Level(levels, UnknownValue::Refuse) => Err(format!(
                "{} is not one of the classes {}, which were settled when the run began. List them all \
                 with --classes, or give --loss squared if the target is a quantity",
                quoted(cell),
                listed(&levels.names())
            )),
            _ => Ok(f64::NAN),
        }
    }
}
