//! Which columns are targets, features, lags and weights.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, fail, listed, unknown};
use crate::limits;
use crate::source::{Column, Kind, Source};

/// A column at several lags, parsed from `COL=A-B` or `COL=A`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lags {
    /// The column's name.
    pub column: String,
    /// The shortest lag; 0 is the row itself.
    pub first: usize,
    /// The longest lag.
    pub last: usize,
}

impl FromStr for Lags {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = text.rsplit_once('=').and_then(|(column, lags)| {
            let (first, last) = lags.split_once('-').unwrap_or((lags, lags));
            Some(Self {
                column: column.into(),
                first: first.trim().parse().ok()?,
                last: last.trim().parse().ok()?,
            })
        });
        parsed.ok_or_else(|| Error::Invalid(format!("{text:?} is not COLUMN=A-B, as in y=1-4")))
    }
}

/// Columns by name. An entry that is not itself a name is split at its commas, and an array's key
/// stands for all its columns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// What to predict.
    pub targets: Vec<String>,
    /// If empty, every other numeric column, or none if there are lags.
    pub features: Vec<String>,
    /// Columns that are not to be features.
    pub drop: Vec<String>,
    /// Lagged features, which follow the others.
    pub lags: Vec<Lags>,
    /// Columns with a feature for each of their values, which come last.
    pub one_hot: Vec<String>,
    /// The classes, where they cannot be read ahead.
    pub classes: Vec<String>,
    /// How much each row counts in learning.
    pub weight: Option<String>,
}

/// A selection, by position in a table.
#[derive(Clone, Debug)]
pub(crate) struct SelectedColumns {
    pub targets: Vec<usize>,
    /// Each feature's column and lag.
    pub features: Vec<(usize, usize)>,
    pub one_hot: Vec<usize>,
    pub weight: Option<usize>,
    pub notes: Vec<String>,
}

impl SelectedColumns {
    pub fn new(selection: &Selection, source: &dyn Source) -> Result<Self> {
        let columns = source.columns();
        let targets = match (source.target(), &selection.targets[..]) {
            (Some(own), []) => vec![own],
            // LIBSVM's label is its first field.
            (Some(0), [name]) if name == "0" => vec![0],
            _ => find_all(&selection.targets, columns)?,
        };
        if targets.is_empty() {
            let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
            fail!(
                Invalid,
                "name the column to predict with --target. There are: {}",
                listed(&names)
            );
        }
        let dropped = find_all(&selection.drop, columns)?;
        let one_hot = find_all(&selection.one_hot, columns)?;
        let weight = selection.weight.as_ref().map(|name| find(name, columns)).transpose()?;
        let (mut plain, mut notes) = (find_all(&selection.features, columns)?, Vec::new());
        if plain.is_empty() && selection.lags.is_empty() {
            let others = (0..columns.len()).filter(|c| {
                !targets.contains(c)
                    && !dropped.contains(c)
                    && !one_hot.contains(c)
                    && Some(*c) != weight
            });
            for column in others {
                match unfit(&columns[column])
                    .or(columns[column].unnamed.then(|| "it has no name".into()))
                {
                    Some(reason) => notes
                        .push(format!("left out the column {:?}: {reason}", columns[column].name)),
                    None => plain.push(column),
                }
            }
        }
        let mut features: Vec<_> = plain
            .into_iter()
            .filter(|c| !dropped.contains(c) && !one_hot.contains(c))
            .map(|c| (c, 0))
            .collect();
        for Lags { column: name, first, last } in &selection.lags {
            if first > last || *last > limits::LAG || last - first >= limits::FEATURES {
                let (longest, most) = (limits::LAG, limits::FEATURES);
                fail!(
                    Invalid,
                    "--lags {name}={first}-{last}: lags must rise, end by {longest}, and number at most {most}"
                );
            }
            let column = find(name, columns)?;
            features.extend((*first..=*last).map(|lag| (column, lag)));
        }

        for (column, lag) in
            features.iter().copied().chain(one_hot.iter().map(|&column| (column, 0)))
        {
            let name = &columns[column].name;
            if lag == 0 && targets.contains(&column) {
                fail!(
                    Invalid,
                    "{name:?} is the target, so it can be a feature only at lags from 1: --lags {name}=1-4"
                );
            }
        }
        let numeric =
            features.iter().map(|feature| feature.0).filter(|column| !targets.contains(column));
        numeric.chain(weight).try_for_each(|column| check_numeric(&columns[column]))?;
        targets.iter().chain(&one_hot).try_for_each(|&column| check_readable(&columns[column]))?;
        if features.is_empty() && one_hot.is_empty() {
            let name = &columns[targets[0]].name;
            let why = notes.iter().take(3).map(|note| format!(" ({note})")).collect::<String>();
            fail!(
                Data,
                "no numeric column is left as a feature{why}; to use the target's past, add --lags {:?}",
                format!("{name}=1-4")
            );
        }
        Ok(Self { targets, features, one_hot, weight, notes })
    }

    /// Rows at the start that lack a full history.
    pub fn history(&self) -> usize {
        self.features.iter().map(|feature| feature.1).max().unwrap_or(0)
    }
}

pub(crate) fn check_numeric(column: &Column) -> Result<()> {
    if let Kind::Text(cell) = &column.kind {
        fail!(
            Data,
            "the column {:?} must hold numbers, but it holds text such as {cell}",
            column.name
        );
    }
    check_readable(column)
}

pub(crate) fn check_readable(column: &Column) -> Result<()> {
    if let Kind::Unreadable(what) = &column.kind {
        fail!(Data, "the column {:?} holds {what}; convert it to numbers or strings", column.name);
    }
    Ok(())
}

fn unfit(column: &Column) -> Option<String> {
    match &column.kind {
        Kind::Number => None,
        Kind::Text(cell) => Some(format!("it holds text such as {cell}; --one-hot would use it")),
        Kind::Unreadable(what) => Some(format!("it holds {what}")),
        Kind::Empty => Some("its first rows are empty; --features would use it".into()),
    }
}

/// Letter case counts only where some column has exactly this name.
pub(crate) fn find(name: &str, columns: &[Column]) -> Result<usize> {
    let exact = columns.iter().any(|column| column.name == name.trim());
    let is_it =
        |own: &str| if exact { own == name.trim() } else { own.eq_ignore_ascii_case(name.trim()) };
    let mut matches = (0..columns.len()).filter(|&column| is_it(&columns[column].name));
    match (matches.next(), matches.next()) {
        (Some(column), None) => Ok(column),
        (Some(a), Some(b)) => {
            fail!(Data, "columns {a} and {b} are both named {name:?}; rename one")
        }
        _ => Err(unknown("column", name, columns.iter().map(|column| column.name.as_str()))),
    }
}

/// The column of this name, or else those named `name.0`, `name.1`…
pub(crate) fn find_array(name: &str, columns: &[Column]) -> Result<Vec<usize>> {
    find(name, columns).map(|column| vec![column]).or_else(|error| {
        let is_part = |own: &str| {
            own.rsplit_once('.')
                .is_some_and(|(key, at)| key == name.trim() && at.parse::<usize>().is_ok())
        };
        let parts: Vec<usize> =
            (0..columns.len()).filter(|&column| is_part(&columns[column].name)).collect();
        if parts.is_empty() || columns.iter().any(|own| own.name == name.trim()) {
            Err(error)
        } else {
            Ok(parts)
        }
    })
}

pub(crate) fn find_all(entries: &[String], columns: &[Column]) -> Result<Vec<usize>> {
    let (mut found, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for entry in entries {
        let whole = columns.iter().any(|column| column.name == *entry);
        for name in entry.split(|letter| letter == ',' && !whole) {
            for column in find_array(name, columns)? {
                if !seen.insert(column) {
                    fail!(Invalid, "the column {name:?} is listed twice");
                }
                found.push(column);
            }
        }
    }
    Ok(found)
}
