//! What one series has shown so far, step by step.

use std::collections::VecDeque;

#[derive(Clone, Debug, Default)]
pub struct Past {
    /// For each cell, its latest values, newest first. Empty unless it has lags.
    pub history: Vec<VecDeque<f64>>,
    /// Steps since it began, or since the last reset.
    pub depth: usize,
    /// The step of its latest row, and that row's time.
    pub step: u64,
    pub time: f64,
}

impl Past {
    /// Repeats the latest values for `steps` that had no row, and keeps `most` and one more.
    pub fn carry(&mut self, steps: u64, most: usize) {
        self.depth = self.depth.saturating_add(steps as usize);
        for history in &mut self.history {
            if let Some(&last) = history.front() {
                (0..steps.min(most as u64 + 1)).for_each(|_| history.push_front(last));
                history.truncate(most + 1);
            }
        }
    }
}
