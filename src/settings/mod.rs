//! How a setting is declared, and the values that one learner has for its settings.

mod axis;
mod value;

use std::fmt;

pub use axis::Axis;
pub(crate) use axis::parse_value;
pub use value::{Layers, Value};

/// One thing that can be swept.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// Its name in an axis, and in `summary.csv`.
    pub name: &'static str,
    /// What it does, in a line.
    pub help: &'static str,
    pub(crate) role: Role,
    pub(crate) domain: Domain,
    pub(crate) fallback: Fallback,
    pub(crate) condition: Option<Condition>,
    pub(crate) alias: Option<Alias>,
}

/// What a change of value costs the engine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// Data of each learner.
    Data,
    /// Data of each learner, whose arithmetic is left out of the kernel where it is 0.
    Switch,
    /// Each value has its own kernel.
    Kernel,
    /// Each value has its own order of rows.
    Order,
    /// Each value has its own features.
    Structure,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Domain {
    /// A number in a range, both ends included.
    Number(f64, f64),
    /// A whole number in a range, or a word that stands for no end.
    Count(u32, u32, Option<&'static str>),
    /// Held as the index of the word.
    Choice(&'static [&'static str]),
    /// Held as the code of a `Layers`.
    Layers,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fallback {
    Value(f64),
    SameAs(&'static str),
}

/// When a setting has any effect.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Condition {
    pub text: &'static str,
    pub holds: fn(&Settings) -> bool,
}

/// Another way to give a setting.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alias {
    pub name: &'static str,
    pub help: &'static str,
    pub domain: Domain,
    pub convert: fn(f64) -> f64,
}

impl Setting {
    const fn new(name: &'static str, role: Role, domain: Domain, default: f64) -> Self {
        let fallback = Fallback::Value(default);
        Self { name, help: "", role, domain, fallback, condition: None, alias: None }
    }

    pub(crate) const fn number(name: &'static str, default: f64, least: f64, most: f64) -> Self {
        Self::new(name, Role::Data, Domain::Number(least, most), default)
    }

    /// A number that is off, at 0, by default.
    pub(crate) const fn switch(name: &'static str, most: f64) -> Self {
        Self::new(name, Role::Switch, Domain::Number(0.0, most), 0.0)
    }

    /// The first word is the default.
    pub(crate) const fn choice(name: &'static str, words: &'static [&'static str]) -> Self {
        Self::new(name, Role::Kernel, Domain::Choice(words), 0.0)
    }

    pub(crate) const fn layers(name: &'static str, default: &[usize]) -> Self {
        Self::new(name, Role::Kernel, Domain::Layers, Layers::new(default).0 as f64)
    }

    pub(crate) const fn order(name: &'static str, default: f64, domain: Domain) -> Self {
        Self::new(name, Role::Order, domain, default)
    }

    pub(crate) const fn structure(name: &'static str, default: f64, domain: Domain) -> Self {
        Self::new(name, Role::Structure, domain, default)
    }

    pub(crate) const fn help(self, help: &'static str) -> Self {
        Self { help, ..self }
    }

    pub(crate) const fn same_as(self, other: &'static str) -> Self {
        Self { fallback: Fallback::SameAs(other), ..self }
    }

    pub(crate) const fn only(self, text: &'static str, holds: fn(&Settings) -> bool) -> Self {
        Self { condition: Some(Condition { text, holds }), ..self }
    }

    pub(crate) const fn or(self, alias: Alias) -> Self {
        Self { alias: Some(alias), ..self }
    }

    /// Its name, and that of the other way to give it if there is one.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.name].into_iter().chain(self.alias.map(|alias| alias.name))
    }

    /// Its values, its default and when it applies, for help.
    pub fn describe(&self) -> String {
        let default = match self.fallback {
            Fallback::Value(value) => self.show(value).to_string(),
            Fallback::SameAs(other) => other.to_string(),
        };
        let mut text = format!("{}; default {default}", self.domain);
        if let Some(condition) = self.condition {
            text += &format!("; only {}", condition.text);
        }
        if let Some(alias) = self.alias {
            text += &format!("; or give {}, {}", alias.name, alias.help);
        }
        text
    }

    pub(crate) fn show(&self, value: f64) -> Value {
        match self.domain {
            Domain::Choice(words) => Value::Word(words[value as usize]),
            Domain::Layers => Value::Layers(Layers(value as u64)),
            Domain::Count(_, _, Some(word)) if value.is_infinite() => Value::Word(word),
            _ => Value::Number(value),
        }
    }
}

impl PartialEq for Setting {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Number(least, most) => {
                write!(out, "a number from {} to {}", Value::Number(least), Value::Number(most))
            }
            Self::Count(least, most, word) => {
                write!(out, "a whole number from {least} to {most}")?;
                word.map_or(Ok(()), |word| write!(out, ", or {word}"))
            }
            Self::Choice(words) => write!(out, "one of {}", words.join(", ")),
            Self::Layers => {
                let (most, widest) = (Layers::MOST, Layers::WIDEST);
                write!(out, "up to {most} sizes from 1 to {widest}, as in 64x64")
            }
        }
    }
}

/// One setting's values down a table of learners.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SettingValues {
    Default,
    Each(Vec<f64>),
}

/// One learner's settings.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub(crate) declared: &'a [Setting],
    pub(crate) columns: &'a [SettingValues],
    pub(crate) row: usize,
}

impl<'a> Settings<'a> {
    /// The value of a setting, if this learner has it and it has an effect.
    pub fn get(&self, name: &str) -> Option<Value> {
        let index = self.index(name).filter(|&index| self.applies(index))?;
        Some(self.declared[index].show(self.at(index)))
    }

    /// The value of a numeric setting.
    pub fn number(&self, name: &str) -> Option<f64> {
        match self.get(name)? {
            Value::Number(number) => Some(number),
            _ => None,
        }
    }

    /// The settings that have an effect and that the grid gave, as opposed to defaults.
    pub fn given(self) -> impl Iterator<Item = (&'static str, Value)> + 'a {
        (0..self.declared.len())
            .filter(move |&i| matches!(self.columns[i], SettingValues::Each(_)) && self.applies(i))
            .map(move |i| (self.declared[i].name, self.declared[i].show(self.at(i))))
    }

    pub(crate) fn index(&self, name: &str) -> Option<usize> {
        self.declared.iter().position(|setting| setting.name == name)
    }

    pub(crate) fn applies(&self, index: usize) -> bool {
        self.declared[index].condition.is_none_or(|condition| (condition.holds)(self))
    }

    pub(crate) fn at(&self, index: usize) -> f64 {
        match (&self.columns[index], self.declared[index].fallback) {
            (SettingValues::Each(values), _) => values[self.row],
            (SettingValues::Default, Fallback::Value(value)) => value,
            (SettingValues::Default, Fallback::SameAs(other)) => self.of(other),
        }
    }

    /// The value as it is held, of a setting that the learner is known to declare.
    pub(crate) fn of(&self, name: &str) -> f64 {
        self.at(self.index(name).expect("learners ask only for settings that they declare"))
    }

    pub(crate) fn is(&self, name: &str, words: &[&str]) -> bool {
        matches!(self.get(name), Some(Value::Word(word)) if words.contains(&word))
    }
}
