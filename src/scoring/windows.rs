//! Where a curve's windows end. That depends only on how many rows have been scored, never on
//! how they were chunked or on how many are still to come.

use crate::format::persist;

/// The most rows whose scores are summed in a back end's own precision.
const SEGMENT: u64 = 4096;

/// Windows start at `first` rows. Each time there are `most`, pairs merge and the size doubles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Windows {
    first: u64,
    pub most: usize,
}

impl Windows {
    /// Both are powers of two.
    pub const fn new(first: u64, most: usize) -> Self {
        Self { first, most }
    }

    /// Coarser for very many learners, where the curves would outweigh the learning.
    pub fn for_learners(learners: usize) -> Self {
        let scale = learners.next_power_of_two();
        Self::new((scale as u64 >> 12).clamp(1, 64), ((1 << 24) / scale).clamp(32, 128))
    }

    /// The size of the window that opens, or is open, after `scored` rows.
    pub fn size(&self, scored: u64) -> u64 {
        self.first * ((scored >> (self.first.ilog2() + self.most.ilog2())) + 1).next_power_of_two()
    }

    /// The rows scored by the end of the segment that is open after `scored` rows.
    pub fn segment_end(&self, scored: u64) -> u64 {
        (scored | (self.size(scored).min(SEGMENT) - 1)) + 1
    }

    /// The rows scored by the end of each window. The last may be short.
    pub fn ends(&self, scored: u64) -> Vec<u64> {
        let size = self.size(scored);
        (1..=scored.div_ceil(size)).map(|window| scored.min(window * size)).collect()
    }

    /// The rows in each window.
    pub fn sizes(&self, scored: u64) -> Vec<f64> {
        let size = self.size(scored);
        (0..scored.div_ceil(size)).map(|window| size.min(scored - window * size) as f64).collect()
    }
}

/// One series, summed in windows as its rows come.
#[derive(Clone, Debug)]
pub struct Curve {
    windows: Windows,
    pub rows: u64,
    /// The row count at which the last window is full.
    open_until: u64,
    pub sums: Vec<f64>,
}
persist!(Curve => Curve { rows, open_until, sums });

impl Curve {
    pub fn new(windows: Windows) -> Self {
        Self { windows, rows: 0, open_until: 0, sums: Vec::new() }
    }

    #[inline]
    pub fn add(&mut self, value: f64) {
        if self.rows == self.open_until {
            self.open_until += self.windows.size(self.rows);
            self.sums.push(0.0);
        }
        let open = self.sums.len() - 1;
        self.sums[open] += value;
        self.rows += 1;
        if self.rows == self.open_until && self.sums.len() == self.windows.most {
            self.sums = self.sums.chunks(2).map(|pair| pair.iter().sum()).collect();
        }
    }

    pub fn means(&self) -> Vec<f64> {
        self.sums.iter().zip(self.of_ones().sums).map(|(sum, rows)| sum / rows).collect()
    }

    /// The curve of the same rows, had each been 1.
    pub fn of_ones(&self) -> Self {
        Self { sums: self.windows.sizes(self.rows), ..*self }
    }
}
