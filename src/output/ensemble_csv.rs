//! `dimensions.csv` and `rollouts.csv`: each ensemble's errors, beside those of no change.

use std::io::Write;

use super::csv::{Cell, CsvWriter};
use crate::analysis::outcome::Outcome;
use crate::engine::rollout::Propagation;
use crate::error::Result;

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

/// The number and the item of each learner that has not diverged.
fn surviving<'a, T>(outcome: &'a Outcome, items: &'a [T]) -> impl Iterator<Item = (usize, &'a T)> {
    let items = items
        .iter()
        .enumerate()
        .filter(|(learner, _)| outcome.results.diverged_at(*learner).is_none());
    items.map(|(learner, item)| (outcome.results.grid.number(learner), item))
}
