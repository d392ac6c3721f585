//! Reads ahead for a target's classes and a one-hot column's levels.

use std::ops::Range;

use crate::error::{Error, Result, fail, listed};
use crate::limits;
use crate::math::loss::Loss;
use crate::source::{Kind, Source, WantedColumn};
use crate::source::{Levels, Meaning, UnknownValue};

/// How far into a pipe to look.
const PIPE_ROWS: u64 = 1000;

/// A column's distinct values, or more than `most` of them, and the fault that ended the search.
/// The whole table is searched, so that they do not depend on which rows are used.
fn search(
    source: &dyn Source,
    column: usize,
    most: usize,
    rows: &Range<u64>,
) -> (Levels, Option<Error>) {
    let levels = Levels::none(matches!(source.columns()[column].kind, Kind::Text(_)));
    let mut wanted =
        [WantedColumn { column, meaning: Meaning::Level(levels, UnknownValue::Add(most)) }];
    let end = if source.is_pipe() { rows.start.saturating_add(PIPE_ROWS) } else { u64::MAX };
    let mut over = |rows: Range<u64>| {
        let mut reader = source.reader()?;
        let mut left = rows.end - reader.skip(rows.start)?;
        while left > 0
            && matches!(&wanted[0].meaning, Meaning::Level(levels, _) if levels.len() <= most)
        {
            let count = reader.read(&mut wanted, left.min(1024) as usize, &mut Vec::new())?;
            left = if count == 0 { 0 } else { left - count as u64 };
        }
        Ok(())
    };
    let fault = over(rows.start..end).err();
    let _: Result<()> = over(0..rows.start);
    let [WantedColumn { meaning: Meaning::Level(levels, _), .. }] = wanted else {
        unreachable!("a reader keeps its meanings")
    };
    (levels.sorted(), fault)
}

pub fn one_hot(source: &dyn Source, column: usize, rows: &Range<u64>) -> Result<Levels> {
    let (levels, name) =
        (search(source, column, limits::LEVELS, rows).0, &source.columns()[column].name);
    if levels.len() > limits::LEVELS {
        fail!(
            Data,
            "the column {name:?} is past the limit of {} levels for --one-hot",
            limits::LEVELS
        );
    }
    Ok(levels)
}

/// `None` if the target is a quantity. `given` are the classes that the user gave.
pub fn classes(
    source: &dyn Source,
    targets: &[usize],
    loss: Option<Loss>,
    given: &[String],
    rows: &Range<u64>,
) -> Result<Option<Levels>> {
    let (column, quantity) = (
        &source.columns()[targets[0]],
        targets.len() > 1 || loss.is_some_and(|loss| !loss.classifies()),
    );
    if quantity {
        for column in targets.iter().map(|&target| &source.columns()[target]) {
            if let (Kind::Text(cell), name) = (&column.kind, &column.name) {
                fail!(
                    Data,
                    "the target {name:?} holds text such as {cell}, so it must be alone, with --loss logistic or softmax"
                );
            }
        }
        if !given.is_empty() {
            fail!(Invalid, "--classes needs one target, and --loss logistic or softmax if any");
        }
        return Ok(None);
    }
    let (name, text) = (&column.name, matches!(column.kind, Kind::Text(_)));
    let sure = text || loss.is_some() || !given.is_empty();
    let (classes, fault) = match given {
        [] => search(source, targets[0], if sure { limits::CLASSES } else { 2 }, rows),
        _ => (from_list(given, text), None),
    };
    // A fault further on is left for the run to meet, once it has work to save.
    if let Some(fault) = fault.filter(|_| classes.len() < 2) {
        return Err(fault);
    }
    let advice = match classes.len() {
        count if !sure && count != 2 => return Ok(None),
        count if count > limits::CLASSES => {
            fail!(Data, "the target {name:?} is past the limit of {} classes", limits::CLASSES)
        }
        0 | 1 => "classifying needs at least two; list any that come later with --classes",
        3.. if loss == Some(Loss::Logistic) => "use --loss softmax for more than two",
        _ => return Ok(Some(classes)),
    };
    fail!(Data, "the target {name:?} has the classes {}; {advice}", listed(&classes.names()))
}

fn from_list(names: &[String], text: bool) -> Levels {
    let mut meaning = Meaning::Level(Levels::none(text), UnknownValue::Add(limits::CLASSES));
    let fits = names.iter().all(|name| meaning.of_text(name.trim().as_bytes(), false).is_ok());
    match meaning {
        Meaning::Level(levels, _) if fits => levels.sorted(),
        _ => from_list(names, true),
    }
}
