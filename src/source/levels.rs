//! The distinct values of a column: a target's classes, or the levels of a one-hot column.

use std::collections::BTreeMap;

use super::cell_syntax::bare_number;
use crate::settings::Value;

/// The distinct values of a column, numbered.
#[derive(Clone, Debug)]
pub enum Levels {
    /// Each label as it was first spelt, and the number of every spelling that was met.
    Text(Vec<String>, BTreeMap<Vec<u8>, usize>),
    /// In ascending order.
    Numbers(Vec<f64>),
}

impl Levels {
    pub fn none(is_text: bool) -> Self {
        if is_text { Self::Text(Vec::new(), BTreeMap::new()) } else { Self::Numbers(Vec::new()) }
    }

    /// The levels that a user lists. They are numbers if all can be, unless the column `is_text`.
    pub fn from_list(names: &[String], is_text: bool) -> Self {
        let names = names.iter().map(|name| name.trim()).filter(|name| !name.is_empty());
        let numbers = names.clone().map(|name| {
            bare_number(name.as_bytes(), false).filter(|value| value.is_finite() && !is_text)
        });
        if let Some(mut values) = numbers.collect::<Option<Vec<f64>>>() {
            values.sort_by(f64::total_cmp);
            values.dedup();
            return Self::Numbers(values);
        }
        let mut names: Vec<String> = names.map(String::from).collect();
        names.sort_by_cached_key(|name| alphabetical(name));
        names.dedup();
        let spellings = names.iter().map(|name| name.clone().into_bytes()).zip(0..).collect();
        Self::Text(names, spellings)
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

    /// The same levels, numbered in alphabetical order.
    pub fn sorted(self) -> Self {
        let Self::Text(names, mut spellings) = self else { return self };
        let mut sorted = names.clone();
        sorted.sort_by_cached_key(|name| alphabetical(name));
        let places: BTreeMap<&String, usize> = sorted.iter().zip(0..).collect();
        spellings.values_mut().for_each(|number| *number = places[&names[*number]]);
        Self::Text(sorted, spellings)
    }

    /// The spellings of each label that has several.
    pub fn merged_spellings(&self) -> Vec<Vec<String>> {
        let Self::Text(names, spellings) = self else { return Vec::new() };
        let mut by_label = vec![Vec::new(); names.len()];
        for (spelling, &number) in spellings {
            by_label[number].push(String::from_utf8_lossy(spelling).into_owned());
        }
        by_label.retain(|spellings| spellings.len() > 1);
        by_label
    }
}

/// A key that sorts by letters first, and only then by their case.
fn alphabetical(name: &str) -> [String; 2] {
    [name.to_lowercase(), name.into()]
}
