//! What a cell of a wanted column stands for. Every format turns its cells into numbers here.

use super::cell_syntax::{CellSyntax, decoded, number, quoted};
use super::series_names::INEXACT_FROM;
use super::time_format::TimeCell;
use super::typed_times::TimeOrigin;
use super::{Column, Levels, SeriesNames, TimeFormat, WantedColumn};
use crate::error::listed;
use crate::limits;
use crate::settings::Value;

/// What to do with a value that is not among the levels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UnknownValue {
    /// Add it, unless there are already more than this many.
    Add(usize),
    Refuse,
    Missing,
}

/// How a cell becomes a number. A missing cell becomes NaN, except that a weight, a time and a
/// series must be present.
#[derive(Clone, Debug)]
pub enum Meaning {
    Number,
    Weight,
    /// Anything, as a number that is the same for the same cell.
    Identity,
    /// The number of its level. While numeric levels are being added, their numbers shift.
    Level(Levels, UnknownValue),
    /// Seconds, or the number itself in a column of plain numbers.
    Time(TimeFormat),
    /// Seconds since midnight, from a column beside a date. A plain number is hours.
    TimeOfDay,
    /// The number of its name.
    Series(SeriesNames),
}

/// Why a cell cannot be used.
pub type Cause = String;

impl Meaning {
    /// The meaning that collects a column's labels, until there are more than `most`.
    pub fn collecting_labels(most: usize) -> Self {
        Self::Level(Levels::none(true), UnknownValue::Add(most))
    }

    /// The labels that its numbers stand for, if they are text.
    pub fn labels(&self) -> &[String] {
        if let Self::Level(Levels::Text(names, _), _) = self { names } else { &[] }
    }

    /// Whether it can be read from a column of typed dates.
    pub fn is_time(&self) -> bool {
        matches!(self, Self::Time(_) | Self::TimeOfDay)
    }

    /// Whether it needs a cell of a text file as it is spelt, even if that is a number.
    pub(super) fn needs_spelling(&self) -> bool {
        match self {
            Self::Number | Self::Weight | Self::Level(Levels::Numbers(_), _) => false,
            Self::Time(format) => !format.is_numeric(),
            Self::Identity | Self::Level(..) | Self::TimeOfDay | Self::Series(_) => true,
        }
    }

    #[inline]
    pub(super) fn of_text(&mut self, cell: &[u8], syntax: &CellSyntax) -> Result<f64, Cause> {
        match self {
            Self::Level(Levels::Text(..), _) => self.of_label(cell, syntax),
            Self::Time(format) => format.read(TimeCell::Text(cell), syntax),
            Self::TimeOfDay => TimeCell::Text(cell).seconds_into_day(syntax),
            Self::Series(names) => names.of_text(cell, syntax),
            _ => match syntax.number(cell) {
                // Neighbouring codes of many digits would be the same f64.
                Some(value) if matches!(self, Self::Identity) && value.abs() >= INEXACT_FROM => {
                    Ok(identity_of_word(cell))
                }
                Some(value) => self.of_number(value, syntax),
                None => self.of_word(cell, syntax),
            },
        }
    }

    /// Whether `of_number` gives back every number that is not infinite.
    pub(super) fn is_verbatim(&self, syntax: &CellSyntax) -> bool {
        matches!(self, Self::Number | Self::Identity) && syntax.missing_numbers.is_empty()
    }

    #[inline]
    pub(super) fn of_number(&mut self, value: f64, syntax: &CellSyntax) -> Result<f64, Cause> {
        let is_missing = syntax.missing_numbers.contains(&value);
        let value = if is_missing { f64::NAN } else { value };
        match self {
            Self::Number | Self::Identity if !value.is_infinite() => Ok(value),
            _ => self.of_checked_number(value, syntax),
        }
    }

    /// A cell of a column of typed dates or times.
    pub(super) fn of_typed_time(
        &mut self,
        seconds: f64,
        origin: TimeOrigin,
        syntax: &CellSyntax,
    ) -> Result<f64, Cause> {
        match self {
            Self::Time(format) => format.read(TimeCell::Typed(seconds, origin), syntax),
            Self::TimeOfDay => TimeCell::Typed(seconds, origin).seconds_into_day(syntax),
            _ => self.of_number(seconds, syntax),
        }
    }

    fn of_word(&mut self, cell: &[u8], syntax: &CellSyntax) -> Result<f64, Cause> {
        match self {
            Self::Identity if syntax.is_typed && !syntax.is_missing_label(cell) => {
                Ok(identity_of_word(cell))
            }
            _ if syntax.is_missing(cell) => self.of_number(f64::NAN, syntax),
            Self::Identity => Ok(identity_of_word(cell)),
            _ if number(cell, !syntax.decimal_comma).is_some() => {
                Err(format!("{} has the other decimal mark; `decimal` sets it", quoted(cell)))
            }
            _ => Err(format!(
                "{} is not a number; if it stands for no value, list it in `missing`",
                quoted(cell)
            )),
        }
    }

    /// A number that is infinite, or that is not used as it stands.
    fn of_checked_number(&mut self, value: f64, syntax: &CellSyntax) -> Result<f64, Cause> {
        let shown = Value::Number(value);
        match self {
            Self::Weight if (0.0..=limits::MAGNITUDE).contains(&value) => Ok(value),
            Self::Weight => {
                Err(format!("a weight is from 0 to {:e}, not {shown}", limits::MAGNITUDE))
            }
            Self::Time(format) => format.read(TimeCell::Number(value), syntax),
            Self::TimeOfDay => TimeCell::Number(value).seconds_into_day(syntax),
            Self::Series(names) => names.of_number(value),
            _ if value.is_nan() => Ok(value),
            Self::Level(Levels::Text(..), _) => self.of_label(shown.to_string().as_bytes(), syntax),
            Self::Level(Levels::Numbers(values), unknown) if value.is_finite() => {
                let place = values.partition_point(|&known| known < value);
                match *unknown {
                    _ if values.get(place) == Some(&value) => {}
                    // Adding 0 turns -0 into 0.
                    UnknownValue::Add(most) if values.len() <= most => {
                        values.insert(place, value + 0.0)
                    }
                    _ => return self.of_unknown(shown.to_string().as_bytes()),
                }
                Ok(place as f64)
            }
            _ => Err(format!("{shown} is not a finite number")),
        }
    }

    /// In a text file, letter case does not tell labels apart, unless both spellings are levels.
    fn of_label(&mut self, cell: &[u8], syntax: &CellSyntax) -> Result<f64, Cause> {
        let Self::Level(Levels::Text(names, spellings), unknown) = self else {
            return self.of_unknown(cell);
        };
        if let Some(&number) = spellings.get(cell) {
            return Ok(number as f64);
        } else if syntax.is_missing_label(cell) {
            return Ok(f64::NAN);
        }
        let label = decoded(cell)?;
        let mut number = match syntax.is_typed {
            true => None,
            false => names.iter().position(|name| is_same_but_for_case(name, label)),
        };
        if let UnknownValue::Add(most) = *unknown {
            if number.is_none() && names.len() <= most {
                number = Some(names.len());
                names.push(label.into());
            }
            // A few other spellings are enough to show in a note.
            let has_room = spellings.len() < names.len() + limits::LEVELS;
            spellings.extend(number.filter(|_| has_room).map(|number| (cell.to_vec(), number)));
        }
        number.map_or_else(|| self.of_unknown(cell), |number| Ok(number as f64))
    }

    fn of_unknown(&self, cell: &[u8]) -> Result<f64, Cause> {
        match self {
            Self::Level(levels, UnknownValue::Refuse) => Err(format!(
                "{} is not one of the classes {}, which were settled when the run began. List them \
                 all with `classes`, or give `loss=squared` if the target is a quantity",
                quoted(cell),
                listed(&levels.names())
            )),
            _ => Ok(f64::NAN),
        }
    }
}

/// Appends a whole row or none of it. `value_of` is told each cell's place among the `wanted` ones.
#[inline]
pub fn append_row(
    wanted: &mut [WantedColumn],
    columns: &[Column],
    cells: &mut Vec<f64>,
    mut value_of: impl FnMut(usize, &mut WantedColumn) -> Result<f64, Cause>,
) -> Result<(), Cause> {
    for (place, wanted) in wanted.iter_mut().enumerate() {
        match value_of(place, wanted) {
            Ok(value) => cells.push(value),
            Err(cause) => {
                cells.truncate(cells.len() - place);
                return Err(format!("column {:?}: {cause}", columns[wanted.column].name));
            }
        }
    }
    Ok(())
}

fn is_same_but_for_case(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other)
        || !other.is_ascii() && one.to_lowercase() == other.to_lowercase()
}

/// FNV-1a of the word in lower case, cut to the bits that f64 holds.
pub fn identity_of_word(word: &[u8]) -> f64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let start = 0xcbf2_9ce4_8422_2325;
    let hash = match str::from_utf8(word) {
        Ok(text) if !text.is_ascii() => text.to_lowercase().bytes().fold(start, step),
        _ => word.iter().map(u8::to_ascii_lowercase).fold(start, step),
    };
    (hash % (1 << 53)) as f64
}
