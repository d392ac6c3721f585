//! Rows as the engine takes them.

use serde::{Deserialize, Serialize};

use crate::error::{Result, fail};
use crate::limits;
use crate::task::Task;

/// Consecutive rows of a stream, each array row after row.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    /// The features. A NaN is missing, and takes the mean of the earlier values.
    pub x: &'a [f64],
    /// The targets, or each row's class number. A row with a NaN is neither scored nor learned.
    pub y: &'a [f64],
    /// How much each row counts in learning; 1 if absent. Scores are never weighted.
    pub weights: Option<&'a [f64]>,
}

/// One row.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub x: &'a [f64],
    pub y: &'a [f64],
    pub weight: f64,
}

impl Row<'_> {
    pub fn is_labelled(&self) -> bool {
        !self.y.iter().any(|y| y.is_nan())
    }
}

impl<'a> Rows<'a> {
    /// Rows that all count the same.
    pub fn new(x: &'a [f64], y: &'a [f64]) -> Self {
        Self { x, y, weights: None }
    }

    /// How many rows of `task` there are.
    pub fn len(&self, task: &Task) -> usize {
        self.y.len() / task.targets
    }

    #[inline]
    pub(crate) fn row(&self, task: &Task, index: usize) -> Row<'a> {
        Row {
            x: &self.x[index * task.features..][..task.features],
            y: &self.y[index * task.targets..][..task.targets],
            weight: self.weights.map_or(1.0, |weights| weights[index]),
        }
    }

    /// Some of them.
    pub fn slice(&self, task: &Task, rows: std::ops::Range<usize>) -> Self {
        Self {
            x: &self.x[rows.start * task.features..rows.end * task.features],
            y: &self.y[rows.start * task.targets..rows.end * task.targets],
            weights: self.weights.map(|weights| &weights[rows]),
        }
    }

    /// Fails if `task` cannot learn from them. `first` is the number of the first row, for messages.
    pub fn check(&self, task: &Task, first: u64) -> Result<()> {
        let (rows, features, targets) = (self.len(task), task.features, task.targets);
        if self.y.len() != rows * targets || self.x.len() != rows * features {
            let (x, y) = (self.x.len(), self.y.len());
            fail!(
                Invalid,
                "{x} and {y} values are not rows of {features} features and {targets} targets"
            );
        }
        if let Some(weights) = self.weights.filter(|weights| weights.len() != rows) {
            fail!(Invalid, "there are {} weights for {rows} rows", weights.len());
        }
        if first + rows as u64 > limits::ROWS {
            fail!(Data, "the stream is past the limit of {} rows", limits::ROWS);
        }
        let place = |index: usize, width: usize| (first + (index / width) as u64, index % width);
        for (kind, values, width) in [("feature", self.x, features), ("target", self.y, targets)] {
            // The first search has no early exit, so it vectorises.
            if values.iter().fold(false, |any, value| any | value.is_infinite())
                && let Some(index) = values.iter().position(|value| value.is_infinite())
            {
                let (row, column) = place(index, width);
                fail!(Data, "row {row}, {kind} {column}: {} is not a finite number", values[index]);
            }
        }
        let is_class =
            |y: &f64| y.is_nan() || y.fract() == 0.0 && (0.0..task.classes as f64).contains(y);
        if task.loss.classifies()
            && let Some(index) = self.y.iter().position(|y| !is_class(y))
        {
            let (row, last) = (place(index, 1).0, task.classes - 1);
            fail!(Data, "row {row}: {} is not a class from 0 to {last}", self.y[index]);
        }
        let weights = self.weights.unwrap_or_default();
        if let Some(index) = weights.iter().position(|w| !(0.0..=limits::MAGNITUDE).contains(w)) {
            let (row, most) = (place(index, 1).0, limits::MAGNITUDE);
            fail!(Data, "row {row}: the weight {} is not from 0 to {most:e}", weights[index]);
        }
        Ok(())
    }
}

/// Rows that own their values.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OwnedRows {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    pub weights: Vec<f64>,
}

impl OwnedRows {
    pub fn len(&self) -> usize {
        self.weights.len()
    }

    pub fn append(&mut self, rows: Rows, task: &Task) {
        self.x.extend(rows.x);
        self.y.extend(rows.y);
        self.weights.extend((0..rows.len(task)).map(|index| rows.row(task, index).weight));
    }

    pub fn view(&self) -> Rows<'_> {
        Rows { x: &self.x, y: &self.y, weights: Some(&self.weights) }
    }
}
