//! `dimensions.csv`, `rollouts.csv` and `tests.csv`: each ensemble's errors in detail.

use std::io::Write;

use super::csv::{Cell, CsvWriter};
use crate::analysis::outcome::Outcome;
use crate::engine::rollout::Propagation;
use crate::error::{Result, fail};
use crate::scoring::test_scores::TEST_SCORES;

pub fn write_dimensions(outcome: &Outcome, out: &mut dyn Write) -> Result<()> {
    let Some(scores) = outcome.ensembles else { return Ok(()) };
    let mut csv = CsvWriter::new(out);
    csv.row(&["learner", "dimension", "mse", "no_change_mse"].map(Cell::Text))?;
    let no_change = scores.no_change.by_output();
    for (number, errors) in surviving(outcome, &scores.errors) {
        for ((name, error), &no_change) in
            outcome.names.targets.iter().zip(errors.by_output()).zip(&no_change)
        {
            csv.row(&[
                number.into(),
                Cell::Text(name),
                Cell::Number(error),
                Cell::Number(no_change),
            ])?;
        }
    }
    csv.finish()
}

pub fn write_rollouts(outcome: &Outcome, out: &mut dyn Write) -> Result<()> {
    let Some(scores) = outcome.ensembles else { return Ok(()) };
    let mut csv = CsvWriter::new(out);
    csv.row(&["learner", "propagation", "step", "mse", "no_change_mse", "starts"].map(Cell::Text))?;
    for (number, rollouts) in surviving(outcome, &scores.rollouts) {
        for (propagation, errors) in Propagation::ALL.iter().zip(&rollouts.errors) {
            for (step, (&error, &no_change)) in (1..).zip(errors.iter().zip(&rollouts.no_change)) {
                csv.row(&[
                    number.into(),
                    Cell::Text(propagation.into()),
                    step.into(),
                    Cell::Number(error),
                    Cell::Number(no_change),
                    rollouts.starts.into(),
                ])?;
            }
        }
    }
    csv.finish()
}

/// Gives `lines` the header of `tests.csv`, and then its rows.
pub fn test_lines(outcome: &Outcome, lines: &mut dyn FnMut(&[Cell]) -> Result<()>) -> Result<()> {
    let Some(tests) = outcome.tests else { fail!(Invalid, "the run was given no `test`") };
    let names = ["learner", "test", "transitions", "updates"].into_iter().chain(TEST_SCORES);
    lines(&names.chain(["horizon", "starts"]).map(Cell::Text).collect::<Vec<_>>())?;
    for (number, points) in surviving(outcome, &tests.points) {
        for (place, set) in tests.sets.iter().enumerate() {
            for point in points {
                let mut cells = vec![number.into(), Cell::Text(&set.name)];
                cells.extend(
                    [point.transitions, point.updates].map(|count| Cell::Number(count as f64)),
                );
                cells.extend(point.scores[place].map(Cell::Number));
                cells.extend([set.horizon, set.starts].map(Cell::from));
                lines(&cells)?;
            }
        }
    }
    Ok(())
}

/// The number and the item of each learner that has not diverged.
fn surviving<'a, T>(outcome: &'a Outcome, items: &'a [T]) -> impl Iterator<Item = (usize, &'a T)> {
    let items = items
        .iter()
        .enumerate()
        .filter(|(learner, _)| outcome.results.diverged_at(*learner).is_none());
    items.map(|(learner, item)| (outcome.results.grid.number(learner), item))
}
