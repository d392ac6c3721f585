//! What one learner predicted for the last rows of a run, each before it was learned.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::features::assembly::Assembler;
use crate::math::loss::Loss;
use crate::trainer::Trainer;

/// The most rows, and numeric targets, that are kept.
const ROWS: u64 = 1000;
const TARGETS: usize = 4;
/// Rows that are predicted before those, since intervals come from earlier errors.
const LEAD_IN: u64 = 512;

/// Predictions beside what happened, row by row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LatestPredictions {
    /// Each row's number in its input.
    pub rows: Vec<u64>,
    /// Each row's time; empty if the run has none.
    pub times: Vec<String>,
    /// For the first four targets.
    pub targets: Vec<PredictedTarget>,
}

/// One target's part of [`LatestPredictions`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PredictedTarget {
    /// The target, or the number of its class.
    pub actual: Vec<Option<f64>>,
    /// The target; the later class's probability; or under softmax, the actual class's.
    pub predicted: Vec<Option<f64>>,
    /// Of the 95% intervals of a numeric target.
    pub half_widths: Vec<Option<f64>>,
}

/// Follows the cells that a trainer of one learner is given.
pub(crate) struct PredictionRecorder {
    /// The table's rows that have been given, and the first that is predicted and that is kept.
    given: u64,
    first_predicted: u64,
    first_kept: u64,
    kept: Vec<KeptRow>,
}

struct KeptRow {
    number: u64,
    time: Option<String>,
    targets: Vec<f64>,
}

impl PredictionRecorder {
    /// For a table of this many `rows`, whose targets come `delay` rows late.
    pub fn new(rows: u64, delay: usize) -> Self {
        let first_kept = rows.saturating_sub(ROWS);
        let first_predicted = first_kept.saturating_sub(LEAD_IN + delay as u64);
        Self { given: 0, first_predicted, first_kept, kept: Vec::new() }
    }

    /// Notes rows of cells that have these `numbers` in their input. Returns how many of the
    /// cells are to be learned before the trainer starts to predict.
    pub fn add(
        &mut self,
        assembler: &Assembler,
        cells: &[f64],
        numbers: impl Iterator<Item = u64>,
    ) -> usize {
        let width = assembler.wanted.len();
        let before = |row: u64| row.saturating_sub(self.given) as usize;
        let unpredicted = before(self.first_predicted).saturating_mul(width).min(cells.len());
        let rows = numbers.zip(cells.chunks(width)).skip(before(self.first_kept));
        self.kept.extend(rows.map(|(number, cells)| KeptRow {
            number,
            time: assembler.clock.and_then(|clock| assembler.show_time(clock.time(cells))),
            targets: cells[..assembler.targets.min(TARGETS)].to_vec(),
        }));
        self.given += (cells.len() / width) as u64;
        unpredicted
    }

    /// Call it once the trainer's stream has ended.
    pub fn finish(self, trainer: &mut Trainer) -> Result<LatestPredictions> {
        trainer.wait()?;
        let predictions = trainer.take_predictions().unwrap_or_default();
        let task = trainer.grid().task();
        let targets = vec![PredictedTarget::default(); task.targets.min(TARGETS)];
        let mut found = LatestPredictions { targets, ..LatestPredictions::default() };
        for prediction in predictions {
            let Some(place) = prediction.row.checked_sub(self.first_kept) else { continue };
            let row = &self.kept[place as usize];
            found.rows.push(row.number);
            found.times.extend(row.time.clone());
            for (index, target) in found.targets.iter_mut().enumerate() {
                let actual = finite(row.targets.get(index));
                let output = match task.loss {
                    Loss::Softmax => actual.map(|class| class as usize),
                    _ => Some(index),
                };
                target.actual.push(actual);
                target.predicted.push(output.and_then(|at| finite(prediction.values.get(at))));
                if !task.loss.classifies() {
                    target.half_widths.push(finite(prediction.half_widths.get(index)));
                }
            }
        }
        Ok(found)
    }
}

fn finite(value: Option<&f64>) -> Option<f64> {
    value.copied().filter(|value| value.is_finite())
}
