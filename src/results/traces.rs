//! Chosen learners' weights over time.

use super::windows::Windows;

/// Weights at evenly spaced rows. The spacing doubles whenever there would be too many.
#[derive(Clone, Debug, Default)]
pub struct Traces {
    /// The learners, by number.
    pub learners: Vec<usize>,
    /// How many rows had been learned at each point.
    pub rows: Vec<u64>,
    /// For each point, each learner's weights in turn.
    pub weights: Vec<Vec<f64>>,
}

impl Traces {
    const SPACING: Windows = Windows::new(1, 256);

    /// The row count at the first point after `rows`.
    pub(crate) fn next_point(rows: u64) -> u64 {
        (rows + 1).next_multiple_of(Self::SPACING.size(rows))
    }

    pub(crate) fn record(&mut self, rows: u64, weights: Vec<f64>) {
        let spacing = Self::SPACING.size(rows);
        let mut kept =
            self.rows.iter().map(|&earlier| earlier < rows && earlier.is_multiple_of(spacing));
        self.weights.retain(|_| kept.next() == Some(true));
        self.rows.retain(|&earlier| earlier < rows && earlier.is_multiple_of(spacing));
        self.rows.push(rows);
        self.weights.push(weights);
    }
}
