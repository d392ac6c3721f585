//! A few of a run's rows, as a model takes them.

use std::f64::consts::GOLDEN_RATIO;

use crate::error::Result;
use crate::features::assembly::Assembler;

/// Rows that are kept from all over the run, and from its start.
const SCATTERED_ROWS: u64 = 512;
const FIRST_ROWS: usize = 1000;

pub(crate) struct RowSample {
    assembler: Assembler,
    seen: u64,
    /// The rows that are still to be kept; descending.
    wanted: Vec<u64>,
    /// The features of rows from all over the run.
    pub scattered: Vec<f64>,
    /// With two features: those and the first target of the first complete rows.
    pub first: Vec<[f64; 3]>,
}

impl RowSample {
    /// For a run of this many `rows`, which `assembler` makes.
    pub fn new(assembler: Assembler, rows: u64) -> Self {
        // Even steps could fall in with a season, and so find a feature constant.
        let scattered = |index: u64| ((index as f64 * GOLDEN_RATIO).fract() * rows as f64) as u64;
        let mut wanted: Vec<u64> = match rows <= SCATTERED_ROWS {
            true => (0..rows).collect(),
            false => (0..SCATTERED_ROWS).map(scattered).collect(),
        };
        wanted.sort_unstable_by(|a, b| b.cmp(a));
        wanted.dedup();
        Self { assembler, seen: 0, wanted, scattered: Vec::new(), first: Vec::new() }
    }

    pub fn add(&mut self, cells: &[f64]) -> Result<()> {
        let (rows, _) = self.assembler.assemble(cells, usize::MAX)?;
        let end = self.seen + rows.len() as u64;
        while let Some(row) = self.wanted.pop_if(|row| *row < end) {
            self.scattered.extend(rows.row((row - self.seen) as usize).x);
        }
        self.seen = end;
        if rows.features == 2 {
            let points = rows.iter().map(|row| [row.x[0], row.x[1], row.y[0]]);
            let complete = points.filter(|point| !point.iter().any(|value| value.is_nan()));
            self.first.extend(complete.take(FIRST_ROWS - self.first.len()));
        }
        Ok(())
    }
}
