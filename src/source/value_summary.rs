//! The count, sum and range of a column's values.

#[derive(Clone, Copy)]
pub struct ValueSummary {
    pub count: u64,
    pub sum: f64,
    pub low: f64,
    pub high: f64,
}

impl ValueSummary {
    pub const EMPTY: Self =
        Self { count: 0, sum: 0.0, low: f64::INFINITY, high: f64::NEG_INFINITY };

    /// The summary of each column of `block`. A missing value makes its sum NaN.
    pub fn of_columns(block: &[f64], width: usize) -> Vec<Self> {
        // Separate arrays, and comparisons in place of `min` and `max`, let this be vectorised.
        let mut sums = vec![0.0; width];
        let mut lows = vec![f64::INFINITY; width];
        let mut highs = vec![f64::NEG_INFINITY; width];
        for row in block.chunks_exact(width) {
            let columns = row.iter().zip(&mut sums).zip(&mut lows).zip(&mut highs);
            for (((&value, sum), low), high) in columns {
                *sum += value;
                *low = if *low < value { *low } else { value };
                *high = if *high > value { *high } else { value };
            }
        }
        let count = (block.len() / width) as u64;
        (0..width).map(|at| Self { count, sum: sums[at], low: lows[at], high: highs[at] }).collect()
    }

    pub fn of_value(value: f64) -> Self {
        Self { count: 1, sum: value, low: value, high: value }
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.low = self.low.min(other.low);
        self.high = self.high.max(other.high);
    }

    /// Adds each value of `row` that is not missing to the summary of its column.
    pub fn add_row(columns: &mut [Self], row: &[f64]) {
        let present = columns.iter_mut().zip(row).filter(|(_, value)| !value.is_nan());
        present.for_each(|(column, &value)| column.add(Self::of_value(value)));
    }

    pub fn mean(&self) -> f64 {
        self.sum / self.count as f64
    }

    /// The greatest size of any value; 0 if there is none.
    pub fn largest(&self) -> f64 {
        self.high.max(-self.low).max(0.0)
    }
}
