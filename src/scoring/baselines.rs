//! What predicting with no model at all would have scored on the same rows.

use serde::Serialize;

use super::windows::{Curve, Windows};
use crate::format::persist;
use crate::task::Task;

/// A trivial predictor's scores.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Baseline {
    /// What it predicts.
    pub name: &'static str,
    /// In the order of [`Results::score_names`](crate::Results::score_names); `None` where it has no such score.
    pub scores: Vec<Option<f64>>,
    /// As a learner's; empty for the previous label, which has no log loss.
    pub curve: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Baselines {
    classifies: bool,
    seen: f64,
    previous: Vec<f64>,
    /// Each target's mean, or each class's count.
    summary: Vec<f64>,
    majority: usize,
    /// Both scores of the previous value, then of the summary.
    sums: [[f64; 2]; 2],
    curves: Vec<Curve>,
}
persist!(Baselines => Baselines { seen, previous, summary, majority, sums; curves });

impl Baselines {
    pub fn new(task: &Task, windows: Windows) -> Self {
        let classifies = task.loss.classifies();
        let summary = vec![0.0; if classifies { task.classes } else { task.targets }];
        Self {
            classifies,
            seen: 0.0,
            previous: vec![0.0; task.targets],
            summary,
            majority: 0,
            sums: [[0.0; 2]; 2],
            curves: vec![Curve::new(windows); 2],
        }
    }

    pub fn take(&mut self, y: &[f64], scored: bool) {
        let mut row = [[0.0; 2]; 2];
        if self.classifies {
            let class = y[0] as usize;
            // Laplace's rule of succession, so that a new class is not infinitely surprising.
            let share = (self.summary[class] + 1.0) / (self.seen + self.summary.len() as f64);
            row[0][1] = f64::from(y[0] == self.previous[0]);
            row[1][0] = -share.ln();
            row[1][1] = f64::from(class == self.majority);
            self.summary[class] += 1.0;
            if self.summary[class] > self.summary[self.majority] {
                self.majority = class;
            }
        } else {
            for ((&y, &previous), mean) in y.iter().zip(&self.previous).zip(&mut self.summary) {
                for (sums, error) in row.iter_mut().zip([previous - y, *mean - y]) {
                    sums[0] += error * error / self.previous.len() as f64;
                    sums[1] += error.abs() / self.previous.len() as f64;
                }
                *mean += (y - *mean) / (self.seen + 1.0);
            }
        }
        for ((sums, curve), row) in
            self.sums.iter_mut().zip(&mut self.curves).zip(row).filter(|_| scored)
        {
            *sums = [sums[0] + row[0], sums[1] + row[1]];
            curve.add(row[0]);
        }
        self.seen += 1.0;
        self.previous.copy_from_slice(y);
    }

    pub fn results(&self, task: &Task) -> Vec<Baseline> {
        let names = if self.classifies {
            ["previous label", "running majority"]
        } else {
            ["previous value", "running mean"]
        };
        let baselines =
            names.into_iter().zip(self.sums).zip(&self.curves).map(|((name, sums), curve)| {
                let mut scores = sums.map(|sum| Some(sum / curve.rows as f64)).to_vec();
                scores.resize(task.loss.scores().len(), None);
                Baseline { name, scores, curve: curve.means() }
            });
        let mut baselines: Vec<Baseline> = baselines.collect();
        // A bare label has no probability to take the logarithm of.
        if self.classifies {
            baselines[0].scores[0] = None;
            baselines[0].curve.clear();
        }
        baselines
    }
}
