//! How far lags that were carried over a gap may be from the values that are missing.

use std::collections::VecDeque;

use crate::features::assembly::{Assembler, Origin};

/// A column that has lags, which is taken to wander at the pace that it has shown so far.
#[derive(Clone, Default)]
struct LaggedColumn {
    last_value: Option<f64>,
    /// For the latest rows, the newest first: how old the last known value was.
    ages: VecDeque<u32>,
    steps: f64,
    squared_steps: f64,
}

pub struct StaleLags {
    /// Each lag's feature, its column here, and how many rows back it is.
    lags: Vec<(usize, usize, usize)>,
    /// With its cell.
    columns: Vec<(usize, LaggedColumn)>,
    longest_lag: usize,
}

impl StaleLags {
    pub fn new(assembler: &Assembler) -> Self {
        let cells = (0..assembler.wanted.len())
            .filter(|&cell| assembler.is_lagged(cell) && assembler.series.is_none());
        let columns: Vec<_> = cells.map(|cell| (cell, LaggedColumn::default())).collect();
        let mut lags = Vec::new();
        let mut feature = 0;
        for origin in
            assembler.inputs.iter().filter(|_| assembler.carried.is_some() && !columns.is_empty())
        {
            if let Origin::Lag { cell, lag } = *origin {
                lags.push((feature, columns.partition_point(|column| column.0 < cell), lag));
            }
            feature += origin.features();
        }
        Self { lags, columns, longest_lag: assembler.longest_lag() }
    }

    /// Passes over `steps` that had no row.
    pub fn skip(&mut self, steps: u64) {
        if steps > 0
            && let Some((last, _)) = self.columns.last()
        {
            let missing = vec![f64::NAN; last + 1];
            (0..steps.min(2 * self.longest_lag as u64)).for_each(|_| self.remember(&missing));
        }
    }

    /// Makes a row the newest of the history.
    pub fn remember(&mut self, cells: &[f64]) {
        for (cell, column) in &mut self.columns {
            let value = cells[*cell];
            let age = column.ages.front().map_or(1, |age| age.saturating_add(1));
            if !value.is_nan()
                && let Some(last) = column.last_value.replace(value)
            {
                column.steps += 1.0;
                column.squared_steps += (value - last).powi(2) / f64::from(age);
            }
            column.ages.truncate(self.longest_lag);
            column.ages.push_front(if value.is_nan() { age } else { 0 });
        }
    }

    /// Each stale feature of the next row, with the deviation of its true value. That is NaN
    /// until the column has shown its pace.
    pub fn deviations(&self) -> impl Iterator<Item = (usize, f64)> {
        self.lags.iter().filter_map(|&(feature, column, lag)| {
            let column = &self.columns[column].1;
            let age = column.ages.get(lag - 1).filter(|&&age| age > 0)?;
            Some((feature, (f64::from(*age) * column.squared_steps / column.steps).sqrt()))
        })
    }
}
