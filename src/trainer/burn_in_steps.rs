//! Lets a caller watch the learners within the burn-in, whose rows are held and then learned together.

use super::Trainer;

impl Trainer {
    /// The rows that it has been given, less those that are still held.
    pub fn rows_learned(&self) -> u64 {
        self.rows() - self.pipeline.rows_held() as u64
    }

    /// From now on, a `train_step` learns no more than this many of the held rows.
    pub fn release_at_most(&mut self, rows: u64) {
        self.pipeline.most_released = rows.try_into().unwrap_or(usize::MAX);
    }
}
