//! Which columns are targets, features, lags and weights.

use std::collections::HashSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::classes_and_levels::has_many_levels;
use super::name_lookup::NameIndex;
use super::row_counters;
use crate::error::{Error, Result, fail, listed};
use crate::limits;
use crate::source::{Column, Kind, Table};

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

impl Lags {
    /// The lags `A-B` or `A` of a column.
    fn of(column: &str, lags: &str) -> Option<Self> {
        let (first, last) = lags.split_once('-').unwrap_or((lags, lags));
        Some(Self {
            column: column.into(),
            first: first.trim().parse().ok()?,
            last: last.trim().parse().ok()?,
        })
    }

    /// Several of those, between commas or plus signs.
    pub(crate) fn list(column: &str, lags: &str) -> Option<Vec<Self>> {
        lags.split([',', '+']).map(|part| Self::of(column, part)).collect()
    }
}

impl FromStr for Lags {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = text.rsplit_once('=').and_then(|(column, lags)| Self::of(column, lags));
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
    /// Columns with a feature for each of their values, which follow the lags.
    pub one_hot: Vec<String>,
    /// Columns with many values, which become statistics of each value's earlier targets.
    #[serde(default)]
    pub encode: Vec<String>,
    /// The classes, where they cannot be read ahead.
    pub classes: Vec<String>,
    /// How much each row counts in learning and in the scores.
    pub weight: Option<String>,
    /// The column of times that order the rows, and any other with their times of day.
    #[serde(default)]
    pub time: Vec<String>,
    /// Features that are known ahead, and so are not moved back by a horizon.
    #[serde(default)]
    pub known: Vec<String>,
    /// The column that names each row's series.
    #[serde(default)]
    pub series: Option<String>,
}

/// A selection, by position in a table.
#[derive(Clone, Debug)]
pub(crate) struct SelectedColumns {
    pub targets: Vec<usize>,
    /// Each feature's column and lag.
    pub features: Vec<(usize, usize)>,
    pub one_hot: Vec<usize>,
    pub encoded: Vec<usize>,
    pub weight: Option<usize>,
    pub time: Vec<usize>,
    pub known: Vec<usize>,
    pub series: Option<usize>,
    pub notes: Vec<String>,
}

impl SelectedColumns {
    /// `swept` are the columns whose lags are a setting.
    pub fn new<'a>(
        selection: &Selection,
        swept: impl Iterator<Item = &'a String>,
        source: &Table,
    ) -> Result<Self> {
        let columns = &source.columns;
        let index = NameIndex::new(columns);
        let targets = find_targets(&selection.targets, source, &index)?;
        let one_hot = index.find_all(&selection.one_hot)?;
        let encoded = index.find_all(&selection.encode)?;
        let weight = selection.weight.as_ref().map(|name| index.find(name)).transpose()?;
        let lagged = lagged_features(&selection.lags, &index)?;
        let mut excluded: HashSet<usize> = index.find_all(&selection.drop)?.into_iter().collect();
        let swept: Vec<usize> = swept.map(|name| index.find(name)).collect::<Result<_>>()?;
        swept
            .iter()
            .filter(|column| !targets.contains(column))
            .try_for_each(|&column| check_numeric(&columns[column]))?;
        let time = index.find_all(&selection.time)?;
        let known = index.find_all(&selection.known)?;
        let series = selection.series.as_ref().map(|name| index.find(name)).transpose()?;
        if series.is_some() && !encoded.is_empty() {
            fail!(
                Invalid,
                "`encode` would carry targets from one series to another, so it cannot go with `series`"
            );
        } else if time.len() > 2 {
            fail!(Invalid, "`time` takes one column, or one of dates and one of times of day");
        } else if let Some(&column) =
            time.iter().chain(&known).chain(&series).find(|column| targets.contains(column))
        {
            fail!(
                Invalid,
                "{:?} is the target, so it cannot be in `time`, `series` or `known`",
                columns[column].name
            );
        }
        let ordering = time.iter().chain(&series).map(|&column| &columns[column]);
        ordering.filter(|column| !column.kind.is_dates()).try_for_each(check_readable)?;
        excluded.extend(one_hot.iter().chain(&encoded));
        let has_lags = !lagged.is_empty() || !swept.is_empty();

        let mut notes = Vec::new();
        let mut plain = index.find_all(&selection.features)?;
        if plain.is_empty() {
            let lagged_columns = lagged.iter().map(|&(column, _)| column).chain(swept);
            let named = time.iter().chain(&series).chain(&known).copied();
            let used: HashSet<usize> =
                targets.iter().copied().chain(weight).chain(lagged_columns).chain(named).collect();
            let others = (0..columns.len())
                .filter(|column| !used.contains(column) && !excluded.contains(column));
            if !has_lags {
                let has_others =
                    [&one_hot, &encoded, &time, &known].iter().any(|named| !named.is_empty());
                plain = default_features(source, others, has_others, &mut notes)?;
            } else if let names @ [_, ..] =
                &others.map(|column| &columns[column].name).collect::<Vec<_>>()[..]
            {
                notes.push(format!(
                    "left out the columns {}: with `lags`, only those that `features` names are used",
                    listed(names)
                ));
            }
        }
        plain.extend(&known);
        plain.retain(|column| !excluded.contains(column));
        let features = plain.into_iter().map(|column| (column, 0)).chain(lagged).collect();
        let selected =
            Self { targets, features, one_hot, encoded, weight, time, known, series, notes };
        selected.check(columns)?;
        Ok(selected)
    }

    fn check(&self, columns: &[Column]) -> Result<()> {
        let targets: HashSet<usize> = self.targets.iter().copied().collect();
        let unlagged = self.features.iter().filter(|&&(_, lag)| lag == 0).map(|(column, _)| column);
        let categorical = self.one_hot.iter().chain(&self.encoded);
        if let Some(&column) =
            unlagged.chain(categorical.clone()).find(|column| targets.contains(column))
        {
            let name = &columns[column].name;
            fail!(
                Invalid,
                "{name:?} is the target, so it can be a feature only at `lags` from 1, such as {:?}",
                format!("{name}=1-4")
            );
        }
        let features = self.features.iter().map(|&(column, _)| column);
        for column in features.filter(|column| !targets.contains(column)).chain(self.weight) {
            check_numeric(&columns[column])?;
        }
        for &column in self.targets.iter().chain(categorical) {
            check_readable(&columns[column])?;
        }
        Ok(())
    }

    /// Fails unless there is some feature.
    pub fn check_features(&self, columns: &[Column]) -> Result<()> {
        if self.features.is_empty() && self.one_hot.is_empty() && self.encoded.is_empty() {
            let reasons: String =
                self.notes.iter().take(3).map(|note| format!(" ({note})")).collect();
            fail!(
                Data,
                "no numeric column is left as a feature{reasons}; to use the target's past, add `lags` {:?}",
                format!("{}=1-4", columns[self.targets[0]].name)
            );
        }
        Ok(())
    }
}

fn find_targets(names: &[String], source: &Table, index: &NameIndex) -> Result<Vec<usize>> {
    match (source.target, names) {
        (Some(marked), []) => Ok(vec![marked]),
        // LIBSVM's label is its first field.
        (Some(0), [name]) if name == "0" => Ok(vec![0]),
        (None, []) => {
            let names = listed(&source.column_names());
            fail!(Invalid, "name the column to predict with `target`. There are: {names}")
        }
        _ => index.find_all(names),
    }
}

/// Each lagged feature's column and lag.
pub(crate) fn lagged_features(all_lags: &[Lags], index: &NameIndex) -> Result<Vec<(usize, usize)>> {
    let mut features = Vec::new();
    for Lags { column: name, first, last } in all_lags {
        if first > last || *last > limits::LAG || last - first >= limits::FEATURES {
            fail!(
                Invalid,
                "the `lags` of {name:?} go from {first} to {last}, but lags must rise, end by {}, \
                 and number at most {}",
                limits::LAG,
                limits::FEATURES
            );
        }
        let column = index.find(name)?;
        features.extend((*first..=*last).map(|lag| (column, lag)));
    }
    Ok(features)
}

/// Those of `candidates` that hold measurements, with a note for each of the others.
fn default_features(
    source: &Table,
    candidates: impl Iterator<Item = usize>,
    has_other_features: bool,
    notes: &mut Vec<String>,
) -> Result<Vec<usize>> {
    let columns = &source.columns;
    let mut leave_out = |column: usize, reason: &str| {
        notes.push(format!("left out the column {:?}: {reason}", columns[column].name));
    };
    let mut features = Vec::new();
    for column in candidates {
        match why_not_a_feature(source, column) {
            Some(reason) => leave_out(column, &reason),
            None => features.push(column),
        }
    }
    let counters = row_counters::find(source, &features)?;
    // With nothing else to learn from, a count is what the user means to fit.
    if counters.len() < features.len() || has_other_features {
        for &column in &counters {
            leave_out(column, "it only counts the rows; `features` would use it");
        }
        features.retain(|column| counters.binary_search(column).is_err());
    }
    Ok(features)
}

fn why_not_a_feature(source: &Table, place: usize) -> Option<String> {
    let column = &source.columns[place];
    // pandas gives this name to an index that it wrote and then read back as a column.
    let is_index = column.is_index || column.name.starts_with("Unnamed: 0");
    Some(match &column.kind {
        Kind::Unreadable(what) => format!("it holds {what}"),
        Kind::Text(cell) => {
            let option = if has_many_levels(source, place) { "encode" } else { "one_hot" };
            format!("it holds text such as {cell}; `{option}` would use it")
        }
        Kind::Empty => "its first rows are empty; `features` would use it".into(),
        Kind::Number if is_index => "it is an index or has no name; `features` would use it".into(),
        Kind::Number => return None,
    })
}

pub(crate) fn check_numeric(column: &Column) -> Result<()> {
    if let Kind::Text(cell) = &column.kind {
        let name = &column.name;
        fail!(Data, "the column {name:?} must hold numbers, but it holds text such as {cell}");
    }
    check_readable(column)
}

pub(crate) fn check_readable(column: &Column) -> Result<()> {
    if let Kind::Unreadable(what) = &column.kind {
        fail!(Data, "the column {:?} holds {what}; convert it to numbers or strings", column.name);
    }
    Ok(())
}
