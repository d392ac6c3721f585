//! Rows as callers give them to a sweep.

use crate::error::{Result, fail};
use crate::features::row_chunk::RowChunk;
use crate::limits;
use crate::task::Task;

/// Consecutive rows of a stream, each array row after row.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    /// The features. A NaN is missing, and takes the mean of the earlier values.
    pub x: &'a [f64],
    /// The targets, or each row's class number. A row with a NaN is neither scored nor learned.
    pub y: &'a [f64],
    /// How much each row counts in learning and in the scores; 1 if absent. A row of weight 0 is
    /// neither scored nor learned.
    pub weights: Option<&'a [f64]>,
}

impl<'a> Rows<'a> {
    /// Rows that all count the same.
    pub fn new(x: &'a [f64], y: &'a [f64]) -> Self {
        Self { x, y, weights: None }
    }

    /// The same rows, if `task` can learn from them. `first` is the first row's number, for messages.
    pub(crate) fn checked(self, task: &Task, first: u64) -> Result<RowChunk<'a>> {
        let Task { features, targets, .. } = *task;
        let rows = self.y.len() / targets;
        if self.y.len() != rows * targets || self.x.len() != rows * features {
            fail!(
                Invalid,
                "{} and {} values are not rows of {features} features and {targets} targets",
                self.x.len(),
                self.y.len()
            );
        }
        if let Some(weights) = self.weights.filter(|weights| weights.len() != rows) {
            fail!(Invalid, "there are {} weights for {rows} rows", weights.len());
        }
        check_not_infinite("feature", self.x, features, first)?;
        check_not_infinite("target", self.y, targets, first)?;
        let is_class =
            |y: f64| y.is_nan() || y.fract() == 0.0 && (0.0..task.classes as f64).contains(&y);
        if task.loss.classifies()
            && let Some((y, row)) = self.y.iter().zip(first..).find(|(y, _)| !is_class(**y))
        {
            fail!(Data, "row {row}: {y} is not a class from 0 to {}", task.classes - 1);
        }
        let weights = self.weights.unwrap_or_default();
        let allowed = 0.0..=limits::MAGNITUDE;
        if let Some((weight, row)) = weights.iter().zip(first..).find(|(w, _)| !allowed.contains(w))
        {
            fail!(Data, "row {row}: the weight {weight} is not from 0 to {:e}", allowed.end());
        }
        Ok(RowChunk {
            stamps: Default::default(),
            features,
            targets,
            x: self.x.into(),
            y: self.y.into(),
            weights: weights.into(),
        })
    }
}

/// `values` has rows of `width`, the first of which is row number `first`.
pub(crate) fn check_not_infinite(
    kind: &str,
    values: &[f64],
    width: usize,
    first: u64,
) -> Result<()> {
    // The first search has no early exit, so it vectorises.
    if values.iter().fold(false, |any, value| any | value.is_infinite())
        && let Some(index) = values.iter().position(|value| value.is_infinite())
    {
        let row = first + (index / width) as u64;
        fail!(
            Data,
            "row {row}, {kind} {}: {} is not a finite number",
            index % width,
            values[index]
        );
    }
    Ok(())
}
