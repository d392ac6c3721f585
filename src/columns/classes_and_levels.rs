//! Reads ahead for a target's classes and a one-hot column's levels.

use std::ops::Range;

use crate::error::{Error, Result, fail, listed};
use crate::limits;
use crate::math::loss::Loss;
use crate::source::{Kind, Levels, Meaning, Table, UnknownValue, WantedColumn};

/// How far into a pipe to look once it has shown two values, and how far for the second value.
const PIPE_ROWS: u64 = 1000;
const LONGEST_PIPE_ROWS: u64 = 100_000;
/// A numeric target with no more whole values than this, over `CODED_ROWS` rows, may be classes.
const CODED_CLASSES: usize = 12;
const CODED_ROWS: u64 = 2000;
/// More levels than this in the first `CODED_ROWS` rows are better encoded than made one-hot.
const FEW_LEVELS: usize = 64;
/// After this many faults with no good row between them, the rest is taken to be unreadable.
const FAULTS_IN_A_ROW: usize = 1000;

/// The search for one column's distinct values.
struct LevelSearch<'a> {
    source: &'a Table,
    column: usize,
    is_text: bool,
    /// The search ends once it has more levels than this.
    most: usize,
    /// The rows that the run uses. A pipe is searched only a little past their start.
    rows: &'a Range<u64>,
}

struct FoundLevels {
    levels: Levels,
    first_fault: Option<Error>,
    /// The search saw the end of the input.
    is_complete: bool,
}

impl<'a> LevelSearch<'a> {
    fn new(source: &'a Table, column: usize, most: usize, rows: &'a Range<u64>) -> Self {
        let is_text = matches!(source.columns[column].kind, Kind::Text(_));
        Self { source, column, is_text, most, rows }
    }

    /// Searches the whole table, so that the levels do not depend on which rows are used. A column
    /// that starts empty is text if a word comes before any second number.
    fn run(self) -> Result<FoundLevels> {
        let found = self.until(u64::MAX)?;
        let starts_empty = self.source.columns[self.column].kind == Kind::Empty;
        if starts_empty && found.first_fault.is_some() && found.levels.len() < 2 {
            return Self { is_text: true, most: self.most.max(limits::CLASSES), ..self }
                .until(u64::MAX);
        }
        Ok(found)
    }

    /// Searches the rows before `end`, going on past faults, which a run meets in their turn.
    fn until(&self, mut end: u64) -> Result<FoundLevels> {
        let meaning = Meaning::Level(Levels::none(self.is_text), UnknownValue::Add(self.most));
        let mut wanted = [WantedColumn { column: self.column, meaning }];
        let mut reader = self.source.reader()?;
        let mut found = FoundLevels {
            levels: Levels::none(self.is_text),
            first_fault: None,
            is_complete: false,
        };
        if self.source.is_pipe() {
            end = end.min(self.rows.start.saturating_add(LONGEST_PIPE_ROWS));
        }
        let mut row = 0;
        let mut faults = 0;
        let mut count = 0;
        while row < end && count <= self.most && faults < FAULTS_IN_A_ROW && !found.is_complete {
            let mut cells = Vec::new();
            let outcome = reader.read(&mut wanted, (end - row).min(1000) as usize, &mut cells);
            row += cells.len() as u64 + u64::from(outcome.is_err());
            faults = if cells.is_empty() { faults + 1 } else { 0 };
            match outcome {
                Ok(rows) => found.is_complete = rows == 0,
                Err(fault) => _ = found.first_fault.get_or_insert(fault),
            }
            let Meaning::Level(levels, _) = &wanted[0].meaning else { break };
            let has_grown = levels.len() > count;
            if has_grown && reader.last_row_is_unterminated() {
                let before = self.until(row - 1)?;
                if adds_a_cut_label(levels, &before.levels) {
                    return Ok(FoundLevels { is_complete: true, ..before });
                }
            }
            if self.source.is_pipe() && count < 2 && levels.len() >= 2 {
                // A second value that comes late may be the first of many.
                let usual_end = self.rows.start.saturating_add(PIPE_ROWS);
                end = end.min(if row > usual_end { row + PIPE_ROWS } else { usual_end });
            }
            count = levels.len();
        }
        found.is_complete &= !self.source.is_cut_short();
        if let [WantedColumn { meaning: Meaning::Level(levels, _), .. }] = wanted {
            found.levels = levels.sorted();
        }
        Ok(found)
    }
}

/// Whether the level that a half-written last line adds is only the start of an earlier one.
fn adds_a_cut_label(levels: &Levels, before: &Levels) -> bool {
    let earlier = before.names();
    let mut added = levels.names().into_iter().filter(|name| !earlier.contains(name));
    added.any(|name| earlier.iter().any(|whole| whole.starts_with(&name)))
}

fn merged_spellings_note(levels: &Levels, name: &str) -> Option<String> {
    let merged = levels.merged_spellings();
    let groups: Vec<String> = merged.iter().take(4).map(|spellings| listed(spellings)).collect();
    let more = if merged.len() > groups.len() { "; and others" } else { "" };
    let groups = groups.join("; ") + more;
    (!merged.is_empty())
        .then(|| format!("in {name:?}, spellings that differ only in case were merged: {groups}"))
}

pub fn one_hot(
    source: &Table,
    column: usize,
    rows: &Range<u64>,
    notes: &mut Vec<String>,
) -> Result<Levels> {
    let name = &source.columns[column].name;
    let levels = LevelSearch::new(source, column, limits::LEVELS, rows).run()?.levels;
    if levels.len() > limits::LEVELS {
        fail!(
            Data,
            "the column {name:?} is past the limit of {} levels for `one_hot`; `encode` takes any number",
            limits::LEVELS
        );
    }
    notes.extend(merged_spellings_note(&levels, name));
    Ok(levels)
}

/// Whether a column suits `encode`. Little of a pipe is waited for, since this only words a note.
pub fn has_many_levels(source: &Table, column: usize) -> bool {
    let rows = if source.is_pipe() { 2 * FEW_LEVELS as u64 } else { CODED_ROWS };
    let found = LevelSearch::new(source, column, FEW_LEVELS, &(0..rows)).until(rows);
    found.is_ok_and(|found| found.levels.len() > FEW_LEVELS)
}

/// The target's classes, or `None` if it is a quantity. `given` are those that the user listed.
pub fn classes(
    source: &Table,
    targets: &[usize],
    loss: Option<Loss>,
    given: &[String],
    rows: &Range<u64>,
    notes: &mut Vec<String>,
) -> Result<Option<Levels>> {
    if targets.len() > 1 || loss.is_some_and(|loss| !loss.classifies()) {
        return check_quantities(source, targets, given).map(|()| None);
    }
    let name = &source.columns[targets[0]].name;
    let mut search = LevelSearch::new(source, targets[0], limits::CLASSES, rows);
    let is_asked_for = loss.is_some() || !given.is_empty();
    if !is_asked_for && !search.is_text {
        search.most = 2;
    }
    let FoundLevels { levels, first_fault, is_complete } = match given {
        [] => search.run()?,
        _ => FoundLevels {
            levels: Levels::from_list(given, search.is_text),
            first_fault: None,
            is_complete: true,
        },
    };
    // With two classes a run can start, and save its work when it meets the fault.
    if let Some(fault) = first_fault.filter(|_| levels.len() < 2) {
        return Err(fault);
    }
    let may_be_quantity = !is_asked_for && matches!(levels, Levels::Numbers(_));
    let advice = match levels.len() {
        0 | 1 if may_be_quantity && !is_complete => fail!(
            Data,
            "the target {name:?} does not vary in the first rows of the pipe, so it may be classes \
             or a quantity. List its `classes`, or give `loss=squared`"
        ),
        count if may_be_quantity && count != 2 => {
            notes.extend(coded_classes_note(source, targets[0], rows)?);
            return Ok(None);
        }
        count if count > limits::CLASSES => fail!(
            Data,
            "the target {name:?} is past the limit of {} classes. If it is a quantity, it must be \
             stored as numbers",
            limits::CLASSES
        ),
        0 | 1 => "classifying needs at least two; list any that come later with `classes`",
        3.. if loss == Some(Loss::Logistic) => "use `loss=softmax` for more than two",
        _ => {
            let remedy = "; list them in `classes` to keep them apart";
            notes.extend(merged_spellings_note(&levels, name).map(|note| note + remedy));
            return Ok(Some(levels));
        }
    };
    fail!(Data, "the target {name:?} has the classes {}; {advice}", listed(&levels.names()))
}

fn check_quantities(source: &Table, targets: &[usize], given: &[String]) -> Result<()> {
    for column in targets.iter().map(|&target| &source.columns[target]) {
        if let Kind::Text(cell) = &column.kind {
            fail!(
                Data,
                "the target {:?} holds text such as {cell}, so it must be alone, with \
                 `loss=logistic` or `loss=softmax`",
                column.name
            );
        }
    }
    if !given.is_empty() {
        fail!(Invalid, "`classes` needs one target, and `loss=logistic` or `loss=softmax` if any");
    }
    Ok(())
}

/// A pointer to softmax, if a numeric target has only a few whole values, each many times.
fn coded_classes_note(source: &Table, column: usize, rows: &Range<u64>) -> Result<Option<String>> {
    let search = LevelSearch::new(source, column, CODED_CLASSES, rows);
    let are_codes = |found: FoundLevels| match found.levels {
        Levels::Numbers(values) if values.iter().all(|value| value.fract() == 0.0) => {
            Some(values.len())
        }
        _ => None,
    };
    let mut count = are_codes(search.until(CODED_ROWS)?);
    // A file that is sorted by class shows the others later.
    if count.is_some_and(|count| count < 3) {
        count = are_codes(search.until(u64::MAX)?);
    }
    let is_repeated =
        |count: &usize| source.expected_rows.is_none_or(|rows| rows >= 3 * *count as u64);
    let name = &source.columns[column].name;
    Ok(count.filter(|count| (3..=CODED_CLASSES).contains(count)).filter(is_repeated).map(|_| {
        format!(
            "the target {name:?} has only a few whole values, and is predicted as a quantity; if \
             they are classes, give `loss=softmax`"
        )
    }))
}
