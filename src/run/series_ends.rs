//! Where each series of an input ends, and the rows that a forecast adds after that.

use crate::features::assembly::Assembler;
use crate::output::prediction_table::RowLabel;

/// Where one series stands at the end of an input.
#[derive(Clone, Copy, Default)]
struct SeriesEnd {
    time: f64,
    step: u64,
    /// The step of its last row that has a target.
    known_step: Option<u64>,
}

/// The ends of an input's series, by their numbers.
#[derive(Default)]
pub struct SeriesEnds(Vec<Option<SeriesEnd>>);

impl SeriesEnds {
    pub fn take(&mut self, assembler: &Assembler, cells: &[f64]) {
        let RowLabel { series, time, .. } = RowLabel::of(assembler, cells, 0.0);
        let series = series.unwrap_or(0) as usize;
        self.0.resize(self.0.len().max(series + 1), None);
        let end = self.0[series].get_or_insert_default();
        end.step = assembler.clock.zip(time).map_or(end.step + 1, |(clock, time)| clock.step(time));
        end.time = time.unwrap_or(0.0);
        if !cells[..assembler.targets].iter().any(|target| target.is_nan()) {
            end.known_step = Some(end.step);
        }
    }

    /// Rows without values, for the steps that follow each series, up to `horizon` after its last target.
    pub fn future_rows(&self, assembler: &Assembler, horizon: u64) -> Vec<Vec<f64>> {
        let mut rows = Vec::new();
        for (series, end) in self.0.iter().enumerate() {
            let Some(SeriesEnd { time, step, known_step: Some(known) }) = *end else { continue };
            for ahead in 1..=(known + horizon).saturating_sub(step) as usize {
                let mut cells = vec![f64::NAN; assembler.wanted.len()];
                assembler.series.inspect(|&cell| cells[cell] = series as f64);
                if let Some(clock) = assembler.clock {
                    cells[clock.cell] = clock.after(time, ahead);
                    clock.time_of_day.inspect(|&cell| cells[cell] = 0.0);
                }
                rows.push(cells);
            }
        }
        rows
    }
}
