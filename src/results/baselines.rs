//! What predicting with no model at all would have scored on the same rows.

use serde::Serialize;

use crate::task::Task;

/// A trivial predictor's scores.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Baseline {
    /// What it predicts.
    pub name: &'static str,
    /// In the order of [`Loss::scores`](crate::Loss::scores); `None` where it has no such score.
    pub scores: Vec<Option<f64>>,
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
}

impl Baselines {
    pub fn new(task: &Task) -> Self {
        let classifies = task.loss.classifies();
        let summary = vec![0.0; if classifies { task.classes } else { task.targets }];
        Self {
            classifies,
            seen: 0.0,
            previous: vec![0.0; task.targets],
            summary,
            majority: 0,
            sums: [[0.0; 2]; 2],
        }
    }

    pub fn take(&mut self, y: &[f64], scored: bool) {
        let counted = f64::from(scored);
        if self.classifies {
            let class = y[0] as usize;
            // Laplace's rule of succession, so that a new class is not infinitely surprising.
            let share = (self.summary[class] + 1.0) / (self.seen + self.summary.len() as f64);
            self.sums[0][1] += counted * f64::from(y[0] == self.previous[0]);
            self.sums[1][0] -= counted * share.ln();
            self.sums[1][1] += counted * f64::from(class == self.majority);
            self.summary[class] += 1.0;
            if self.summary[class] > self.summary[self.majority] {
                self.majority = class;
            }
        } else {
            for ((&y, &previous), mean) in y.iter().zip(&self.previous).zip(&mut self.summary) {
                for (sums, error) in self.sums.iter_mut().zip([previous - y, *mean - y]) {
                    sums[0] += counted * error * error;
                    sums[1] += counted * error.abs();
                }
                *mean += (y - *mean) / (self.seen + 1.0);
            }
        }
        self.seen += 1.0;
        self.previous.copy_from_slice(y);
    }

    pub fn results(&self, task: &Task, scored: u64) -> Vec<Baseline> {
        let names = if self.classifies {
            ["previous label", "running majority"]
        } else {
            ["previous value", "running mean"]
        };
        let baselines = names.into_iter().zip(self.sums).map(|(name, sums)| {
            let mut scores =
                sums.map(|sum| Some(sum / (scored as f64 * task.targets as f64))).to_vec();
            scores.resize(task.loss.scores().len(), None);
            Baseline { name, scores }
        });
        let mut baselines: Vec<Baseline> = baselines.collect();
        // A bare label has no probability to take the logarithm of.
        baselines[0].scores[0].take_if(|_| self.classifies);
        baselines
    }
}
