//! The values that options take, and how each type of field is read from them.

use std::fmt;
use std::ops::Range;

use strum::VariantNames;

use crate::columns::selection::Lags;
use crate::engine::Backend;
use crate::features::scaling::Scale;
use crate::grid::Shard;
use crate::math::loss::Loss;
use crate::settings::{Axis, Value};

/// One value of an option. Text stands for any other kind, as the command spells it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Argument {
    /// On or off.
    Switch(bool),
    /// A count or a share.
    Number(f64),
    /// A name or a word.
    Text(String),
    /// A column at several lags.
    Lags(Lags),
    /// A range of rows; an open end is `u64::MAX`.
    Rows(Range<u64>),
    /// A setting's values.
    Axis(Axis),
}

impl fmt::Display for Argument {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Switch(on) => on.fmt(out),
            Self::Number(number) => Value::Number(*number).fmt(out),
            Self::Text(text) => text.fmt(out),
            Self::Lags(Lags { column, first, last }) => write!(out, "{column}={first}-{last}"),
            Self::Rows(Range { start, end: u64::MAX }) => write!(out, "{start}:"),
            Self::Rows(Range { start, end }) => write!(out, "{start}:{end}"),
            Self::Axis(axis) => axis.fmt(out),
        }
    }
}

/// A type that one argument stands for.
pub(super) trait Item: Sized {
    /// What it takes, for a message.
    const EXPECTED: &str;
    const CHOICES: &[&str] = &[];

    fn read(argument: &Argument) -> Option<Self>;
    fn write(&self) -> Argument;
}

macro_rules! whole_numbers {
    ($($type:ty),*) => {$(
        impl Item for $type {
            const EXPECTED: &str = "a whole number from 0";

            fn read(argument: &Argument) -> Option<Self> {
                f64::read(argument).filter(|&number| number as Self as f64 == number).map(|number| number as Self)
            }

            fn write(&self) -> Argument {
                Argument::Number(*self as f64)
            }
        }
    )*};
}
whole_numbers!(u32, u64, usize);

macro_rules! words {
    ($($type:ty: $expected:literal, $choices:expr;)*) => {$(
        impl Item for $type {
            const EXPECTED: &str = $expected;
            const CHOICES: &[&str] = $choices;

            fn read(argument: &Argument) -> Option<Self> {
                argument.to_string().parse().ok().filter(|_| !matches!(argument, Argument::Switch(_)))
            }

            fn write(&self) -> Argument {
                Argument::Text(self.to_string())
            }
        }
    )*};
}
words! {
    String: "text", &[];
    Shard: "I/N with I from 0 to N - 1, as in 0/4", &[];
    Loss: "one of", Loss::VARIANTS;
    Scale: "one of", Scale::VARIANTS;
    Backend: "one of", Backend::VARIANTS;
}

/// For types that have their own kind of argument, and that `$parse` reads from text.
macro_rules! typed {
    ($($type:ty: $expected:literal, $kind:ident, $parse:expr;)*) => {$(
        impl Item for $type {
            const EXPECTED: &str = $expected;

            fn read(argument: &Argument) -> Option<Self> {
                match argument {
                    Argument::$kind(value) => Some(Clone::clone(value)),
                    Argument::Text(text) => $parse(text.as_str()),
                    _ => None,
                }
            }

            fn write(&self) -> Argument {
                Argument::$kind(Clone::clone(self))
            }
        }
    )*};
}
typed! {
    bool: "true or false", Switch, |_| None;
    f64: "a number", Number, |text: &str| text.trim().parse().ok();
    Lags: "COLUMN=A-B, as in y=1-4", Lags, |text: &str| text.parse().ok();
    Range<u64>: "whole numbers, as in 0:1000, 500: or :1000", Rows, parse_rows;
}

/// `A:B`, where either end may be left open.
pub(crate) fn parse_rows(text: &str) -> Option<Range<u64>> {
    let end =
        |text: &str, absent| if text.is_empty() { Some(absent) } else { text.trim().parse().ok() };
    let (from, to) = text.split_once(':')?;
    Some(end(from, 0)?..end(to, u64::MAX)?)
}

impl Item for char {
    const EXPECTED: &str = "one character, tab or space";

    fn read(argument: &Argument) -> Option<Self> {
        match &*argument.to_string() {
            "tab" | "\\t" => Some('\t'),
            "space" => Some(' '),
            text => text.parse().ok(),
        }
    }

    fn write(&self) -> Argument {
        Argument::Text(if *self == '\t' { "tab".into() } else { self.to_string() })
    }
}

/// A field of a specification: one item, perhaps one, or any number.
pub(super) trait Field {
    fn get(&self) -> Vec<Argument>;
    /// Returns what was expected if `argument` is not that.
    fn put(&mut self, argument: &Argument) -> Result<(), String>;

    fn is_list(&self) -> bool {
        false
    }

    fn choices(&self) -> &'static [&'static str];
}

fn read<T: Item>(argument: &Argument) -> Result<T, String> {
    T::read(argument)
        .ok_or_else(|| format!("{} {}", T::EXPECTED, T::CHOICES.join(", ")).trim_end().into())
}

impl<T: Item> Field for T {
    fn get(&self) -> Vec<Argument> {
        vec![self.write()]
    }

    fn put(&mut self, argument: &Argument) -> Result<(), String> {
        read(argument).map(|item| *self = item)
    }

    fn choices(&self) -> &'static [&'static str] {
        T::CHOICES
    }
}

impl<T: Item> Field for Option<T> {
    fn get(&self) -> Vec<Argument> {
        self.iter().map(T::write).collect()
    }

    fn put(&mut self, argument: &Argument) -> Result<(), String> {
        read(argument).map(|item| *self = Some(item))
    }

    fn choices(&self) -> &'static [&'static str] {
        T::CHOICES
    }
}

impl<T: Item> Field for Vec<T> {
    fn get(&self) -> Vec<Argument> {
        self.iter().map(T::write).collect()
    }

    fn put(&mut self, argument: &Argument) -> Result<(), String> {
        read(argument).map(|item| self.push(item))
    }

    fn is_list(&self) -> bool {
        true
    }

    fn choices(&self) -> &'static [&'static str] {
        T::CHOICES
    }
}

/// Whether numbers have a decimal comma, which is given as the mark itself.
#[derive(bytemuck::TransparentWrapper)]
#[repr(transparent)]
pub(super) struct DecimalMark(Option<bool>);

impl Field for DecimalMark {
    fn get(&self) -> Vec<Argument> {
        let mark = self.0.map(|comma| self.choices()[usize::from(comma)]);
        mark.into_iter().map(|mark| Argument::Text(mark.into())).collect()
    }

    fn put(&mut self, argument: &Argument) -> Result<(), String> {
        let place = self.choices().iter().position(|&mark| argument.to_string() == mark);
        place.map(|place| self.0 = Some(place == 1)).ok_or("a point or a comma".into())
    }

    fn choices(&self) -> &'static [&'static str] {
        &[".", ","]
    }
}
