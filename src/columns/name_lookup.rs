//! Finds columns by name, in a time that does not grow with their number.

use std::collections::{HashMap, HashSet};

use crate::error::{Result, fail, unknown};
use crate::source::Column;

#[derive(Default)]
pub(crate) struct NameIndex<'a> {
    columns: &'a [Column],
    exact: HashMap<&'a str, Vec<usize>>,
    lower_case: HashMap<String, Vec<usize>>,
    /// For each `key`, the columns named `key.0`, `key.1`…
    arrays: HashMap<&'a str, Vec<usize>>,
}

impl<'a> NameIndex<'a> {
    pub fn new(columns: &'a [Column]) -> Self {
        let mut index = Self { columns, ..Self::default() };
        for (place, Column { name, .. }) in columns.iter().enumerate() {
            index.exact.entry(name).or_default().push(place);
            index.lower_case.entry(name.to_ascii_lowercase()).or_default().push(place);
            if let Some(key) = array_key(name) {
                index.arrays.entry(key).or_default().push(place);
            }
        }
        index
    }

    /// The columns of this name. Letter case counts only where some column has exactly this name.
    pub fn matches(&self, name: &str) -> &[usize] {
        let exact = self.exact.get(name).or_else(|| self.exact.get(name.trim()));
        let found = exact.or_else(|| self.lower_case.get(&name.trim().to_ascii_lowercase()));
        found.map_or(&[], Vec::as_slice)
    }

    /// The one column of this name.
    pub fn find(&self, name: &str) -> Result<usize> {
        match *self.matches(name) {
            [column] => Ok(column),
            [one, other, ..] => {
                fail!(Data, "columns {one} and {other} are both named {name:?}; rename one")
            }
            [] => Err(unknown("column", name, self.columns.iter().map(|column| &*column.name))),
        }
    }

    /// The column of this name, or else those named `name.0`, `name.1`…
    pub fn find_array(&self, name: &str) -> Result<Vec<usize>> {
        let is_a_column = self.matches(name).len() == 1 || self.exact.contains_key(name.trim());
        match self.arrays.get(name.trim()) {
            Some(parts) if !is_a_column => Ok(parts.clone()),
            _ => Ok(vec![self.find(name)?]),
        }
    }

    /// The columns of a list. An entry that is not itself a name is split at its commas.
    pub fn find_all(&self, entries: &[String]) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        for entry in entries {
            let is_one_name = self.exact.contains_key(&**entry);
            for name in entry.split(|letter| letter == ',' && !is_one_name) {
                for column in self.find_array(name)? {
                    if !seen.insert(column) {
                        fail!(Invalid, "the column {name:?} is listed twice");
                    }
                    found.push(column);
                }
            }
        }
        Ok(found)
    }
}

/// The key of the array that a column such as `key.3` is part of.
pub fn array_key(name: &str) -> Option<&str> {
    name.rsplit_once('.').filter(|(_, place)| place.parse::<usize>().is_ok()).map(|(key, _)| key)
}
