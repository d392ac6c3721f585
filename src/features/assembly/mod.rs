//! The first stage: builds rows from a table's cells, with lags, one-hot levels, encodings and the
//! calendar. Lags go by time, and stay within a series. For an ensemble the rows are transitions, and neither
//! they nor their lags cross a reset.

mod checkpoint;
pub mod clock;
mod episodes;
mod jumps;
mod past;
mod reset_finder;
pub mod target_encoding;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use clock::{Clock, Cycle};
pub use episodes::{Autoreset, EpisodeCells};
use past::Past;
pub use reset_finder::ResetSearch;
use target_encoding::TargetEncoding;

use super::row_chunk::{RowChunk, Stamp};
use crate::error::{Result, fail};
use crate::source::{Column, Meaning, WantedColumn};

/// Where some features come from. A cell is a place among the wanted columns.
#[derive(Clone, Debug)]
pub enum Origin {
    Cells(Range<usize>),
    Lag {
        cell: usize,
        lag: usize,
    },
    /// A missing or unknown value sets none of the levels.
    OneHot {
        cell: usize,
        levels: usize,
        lag: usize,
    },
    Encoded {
        cell: usize,
        lag: usize,
        encoding: Box<TargetEncoding>,
    },
    Calendar(Cycle),
    /// Features that a model does not take, which are 0.
    Unused(usize),
}

impl Origin {
    /// How many features it gives.
    pub fn features(&self) -> usize {
        match self {
            Self::Cells(cells) => cells.len(),
            Self::Lag { .. } => 1,
            Self::OneHot { levels, .. } | Self::Unused(levels) => *levels,
            Self::Encoded { encoding, .. } => encoding.features(),
            Self::Calendar(cycle) => cycle.parts(),
        }
    }

    pub fn cells(&self) -> Range<usize> {
        match *self {
            Self::Cells(ref cells) => cells.clone(),
            Self::Lag { cell, .. } | Self::OneHot { cell, .. } | Self::Encoded { cell, .. } => {
                cell..cell + 1
            }
            Self::Calendar(_) | Self::Unused(_) => 0..0,
        }
    }

    pub fn lag(&self) -> usize {
        match *self {
            Self::Lag { lag, .. } | Self::OneHot { lag, .. } | Self::Encoded { lag, .. } => lag,
            _ => 0,
        }
    }

    /// A copy in which any encoding is changed by `change`.
    fn with_encoding(&self, change: fn(&TargetEncoding) -> TargetEncoding) -> Self {
        match *self {
            Self::Encoded { cell, lag, ref encoding } => {
                Self::Encoded { cell, lag, encoding: change(encoding).into() }
            }
            _ => self.clone(),
        }
    }
}

/// One feature, and the column that it comes from.
pub struct Feature {
    pub name: String,
    pub column: usize,
    pub lag: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Assembler {
    pub wanted: Vec<WantedColumn>,
    pub inputs: Vec<Origin>,
    /// How many of the first cells are the targets or, for an ensemble, the state.
    pub targets: usize,
    pub weight: Option<usize>,
    pub episodes: Option<Arc<EpisodeCells>>,
    pub clock: Option<Clock>,
    /// The cell with the number of the row's series.
    pub series: Option<usize>,
    lagged_cells: Vec<usize>,
    longest_lag: usize,
    /// One for each series or environment, and which of them the row at hand is in.
    pasts: Vec<Past>,
    current: usize,
    /// Whether that row has the same step as the one before it in its series.
    repeats_step: bool,
    /// The rows that it has been given, if they have times or series.
    rows: u64,
    /// Steps of time that had no row.
    pub skipped_steps: u64,
    /// The latest row of each environment in an ensemble's input, and whether it came after an end.
    previous: Vec<f64>,
    after_end: Vec<bool>,
    /// Whether each transition that `assemble` last made was terminal, if any cell tells.
    pub terminated: Vec<bool>,
    /// Transitions that were left out because they cross a reset that no end accounts for.
    pub crossings: u64,
    /// One-hot cells that set no level.
    pub unset_levels: u64,
    /// Transitions that were left out for a missing value.
    pub incomplete: u64,
    /// Missing cells that took the last known value, for the lags. `None` if they stay missing, as
    /// in an ensemble or a run from before format 3.
    pub carried: Option<u64>,
}

impl Assembler {
    pub fn new(wanted: Vec<WantedColumn>, inputs: Vec<Origin>, targets: usize) -> Self {
        let mut assembler = Self { wanted, targets, ..Self::default() };
        for origin in inputs.iter().filter(|origin| origin.lag() > 0) {
            assembler.lagged_cells.extend(origin.cells());
            assembler.longest_lag = assembler.longest_lag.max(origin.lag());
        }
        assembler.pasts.push(assembler.blank_past());
        assembler.lagged_cells.sort_unstable();
        assembler.lagged_cells.dedup();
        Self { inputs, ..assembler }
    }

    fn blank_past(&self) -> Past {
        let cells = self.lagged_cells.iter().max().map_or(0, |last| last + 1);
        Past { history: vec![VecDeque::new(); cells], ..Past::default() }
    }

    /// A copy that has seen no rows.
    pub fn rewound(&self) -> Self {
        self.with_inputs(
            self.inputs.iter().map(|origin| origin.with_encoding(TargetEncoding::rewound)),
        )
    }

    /// A copy for new rows, whose encodings learn no more. A model that takes only the `picked`
    /// features needs no others' past.
    pub fn for_predicting(&self, picked: Option<&[usize]>) -> Self {
        let mut first = 0;
        let inputs = self.inputs.iter().map(|origin| {
            let places = first..first + origin.features();
            first = places.end;
            let is_used =
                picked.is_none_or(|picked| picked.iter().any(|place| places.contains(place)));
            if is_used {
                origin.with_encoding(TargetEncoding::frozen)
            } else {
                Origin::Unused(places.len())
            }
        });
        self.with_inputs(inputs)
    }

    fn with_inputs(&self, inputs: impl Iterator<Item = Origin>) -> Self {
        Self {
            weight: self.weight,
            episodes: self.episodes.clone(),
            clock: self.clock,
            series: self.series,
            carried: self.carried.and(Some(0)),
            ..Self::new(self.wanted.clone(), inputs.collect(), self.targets)
        }
    }

    pub fn encodings(&mut self) -> impl Iterator<Item = &mut TargetEncoding> {
        self.inputs.iter_mut().filter_map(|origin| match origin {
            Origin::Encoded { encoding, .. } => Some(&mut **encoding),
            _ => None,
        })
    }

    /// The name of the series with this number.
    pub fn series_name(&self, series: u32) -> Option<String> {
        let Meaning::Series(names) = &self.wanted[self.series?].meaning else { return None };
        Some(names.name(series as usize))
    }

    /// A time as it is printed.
    pub fn show_time(&self, time: f64) -> Option<String> {
        let clock = self.clock?;
        let Meaning::Time(format) = &self.wanted[clock.cell].meaning else { return None };
        Some(format.show(time, clock.time_of_day.is_some()))
    }

    /// The steps that the series at hand has had.
    pub fn depth(&self) -> usize {
        self.pasts[self.current].depth
    }

    /// The rows of a sweep's table that it has been given.
    pub fn rows_taken(&self) -> u64 {
        if self.series.is_some() || self.clock.is_some() { self.rows } else { self.depth() as u64 }
    }

    pub fn longest_lag(&self) -> usize {
        self.longest_lag
    }

    pub fn is_lagged(&self, cell: usize) -> bool {
        self.lagged_cells.binary_search(&cell).is_ok()
    }

    /// The features that it makes from a table with these `columns`.
    pub fn features(&self, columns: &[Column]) -> Vec<Feature> {
        let mut features = Vec::new();
        for origin in &self.inputs {
            let lag = origin.lag();
            if let (Origin::Calendar(cycle), Some(clock)) = (origin, self.clock) {
                let column = self.wanted[clock.cell].column;
                features.extend((0..cycle.parts()).map(|part| Feature {
                    name: cycle.name(part),
                    column,
                    lag,
                }));
            }
            for &WantedColumn { column, ref meaning } in &self.wanted[origin.cells()] {
                let name = &columns[column].name;
                let name = if lag > 0 { format!("{name}[t-{lag}]") } else { name.clone() };
                match (origin, meaning) {
                    (Origin::OneHot { .. }, Meaning::Level(levels, _)) => {
                        let names =
                            levels.names().into_iter().map(|level| format!("{name}={level}"));
                        features.extend(names.map(|name| Feature { name, column, lag }));
                    }
                    (Origin::Encoded { encoding, .. }, _) => {
                        let outputs = self.output_names(columns, encoding.features());
                        let names = outputs.into_iter().map(|output| format!("{output}_by_{name}"));
                        features.extend(names.map(|name| Feature { name, column, lag }));
                    }
                    _ => features.push(Feature { name, column, lag }),
                }
            }
        }
        features
    }

    /// Each of a sweep's `outputs` is a target, or one of more than two classes.
    fn output_names(&self, columns: &[Column], outputs: usize) -> Vec<String> {
        let targets = &self.wanted[..self.targets];
        match &targets[0].meaning {
            Meaning::Level(classes, _) if outputs > 1 => classes.names(),
            _ => targets.iter().map(|target| columns[target.column].name.clone()).collect(),
        }
    }

    /// A chunk that `take` can add rows to.
    pub fn empty_chunk(&self) -> RowChunk<'static> {
        let widths = self.inputs.iter().map(Origin::features);
        let rewards = self.episodes.as_ref().map_or(0, |episodes| episodes.reward.len());
        RowChunk::empty(widths.sum(), self.targets + rewards)
    }

    /// Takes rows of `cells` until they make `most` rows, or until one is out of time order. Returns
    /// the rows, and the cells that it took. It fails only at the first row.
    pub fn assemble<'a>(
        &mut self,
        cells: &'a [f64],
        most: usize,
    ) -> Result<(RowChunk<'static>, &'a [f64])> {
        let width = self.wanted.len();
        let mut rows = self.empty_chunk();
        rows.x.to_mut().reserve(most.min(cells.len() / width) * rows.features);
        self.terminated.clear();
        let mut made = 0;
        let mut taken = 0;
        while made < most && taken < cells.len() {
            let cells = &cells[taken..][..width];
            let stamp = match self.move_to(cells) {
                Ok(stamp) => stamp,
                Err(fault) if taken == 0 => return Err(fault),
                Err(_) => break,
            };
            if self.take(cells, &mut rows) {
                made += 1;
                rows.stamps.to_mut().extend(stamp);
            }
            taken += width;
        }
        Ok((rows, &cells[..taken]))
    }

    /// Turns to a row's series and moves that on to the row's time. Call it before anything else is
    /// done with a row that has either.
    #[inline]
    pub fn move_to(&mut self, cells: &[f64]) -> Result<Option<Stamp>> {
        if self.series.is_none() && self.clock.is_none() {
            return Ok(None);
        }
        self.current = self.series.map_or(0, |cell| cells[cell] as usize);
        if self.current >= self.pasts.len() {
            self.pasts.resize(self.current + 1, self.blank_past());
        }
        let &Past { depth, step: last_step, time: last_time, .. } = &self.pasts[self.current];
        let (mut step, mut time) = (depth as u64, 0.0);
        if let Some(clock) = self.clock {
            time = clock.time(cells);
            if depth > 0 && time < last_time && !clock.is_clock_change(last_time, time) {
                return self.refuse_earlier_time(last_time, time);
            }
            // An hour that is repeated counts as the last step before it.
            step = clock.step(time).max(last_step);
            self.repeats_step = depth > 0 && step == last_step;
            if depth > 0 && step > last_step + 1 {
                self.skipped_steps += step - last_step - 1;
                self.pasts[self.current].carry(step - last_step - 1, self.longest_lag);
            }
        }
        let past = &mut self.pasts[self.current];
        (past.step, past.time) = (step, time);
        self.rows += 1;
        Ok(Some(Stamp { row: self.rows - 1, series: self.current as u32, step, in_burn_in: false }))
    }

    #[cold]
    fn refuse_earlier_time<T>(&self, last: f64, time: f64) -> Result<T> {
        let [last, time] = [last, time].map(|time| self.show_time(time).unwrap_or_default());
        match self.series_name(self.current as u32) {
            Some(name) => fail!(
                Data,
                "in the series {name:?}, time goes back from {last} to {time}; sort its rows by time"
            ),
            None => fail!(
                Data,
                "time goes back from {last} to {time}; sort the rows by time, or give `series` if they are of several series"
            ),
        }
    }

    /// Takes in one row of cells, and adds the row that it completes to `rows`, if there is one.
    #[inline]
    pub fn take(&mut self, cells: &[f64], rows: &mut RowChunk) -> bool {
        self.forget_at_reset(cells);
        let made = match self.episodes.clone() {
            Some(episodes) => self.add_transition(cells, &episodes, rows),
            None => self.add_row(cells, rows),
        };
        self.remember(cells);
        made
    }

    #[inline]
    fn add_row(&mut self, cells: &[f64], rows: &mut RowChunk) -> bool {
        let made = self.add_inputs(cells, 0, rows.x.to_mut());
        if made {
            rows.y.to_mut().extend_from_slice(&cells[..self.targets]);
            rows.weights.to_mut().extend(self.weight.map(|cell| cells[cell]));
        }
        made
    }

    /// Appends the features of a row, unless it lacks a full history. `age` is 1 if the row has
    /// been remembered already, and otherwise 0.
    #[inline]
    pub fn add_inputs(&mut self, cells: &[f64], age: usize, x: &mut Vec<f64>) -> bool {
        let past = &self.pasts[self.current];
        let age = age + usize::from(self.repeats_step);
        if past.depth < self.longest_lag + age {
            return false;
        }
        let earlier = |cell: usize, lag: usize| match lag {
            0 => cells[cell],
            _ => past.history[cell][lag + age - 1],
        };
        for origin in &mut self.inputs {
            match *origin {
                Origin::Cells(ref places) => x.extend_from_slice(&cells[places.clone()]),
                Origin::Lag { cell, lag } => x.push(earlier(cell, lag)),
                Origin::OneHot { cell, levels, lag } => {
                    let value = earlier(cell, lag);
                    self.unset_levels += u64::from(value.is_nan());
                    x.extend((0..levels).map(|level| f64::from(value == level as f64)));
                }
                Origin::Encoded { cell, lag, ref mut encoding } => {
                    let step = if self.clock.is_some() { past.step } else { past.depth as u64 };
                    let weight = self.weight.map_or(1.0, |cell| cells[cell]);
                    encoding.take(earlier(cell, lag), step, &cells[..self.targets], weight, x);
                }
                Origin::Calendar(cycle) => {
                    let set = cycle.part(past.time);
                    x.extend((0..cycle.parts()).map(|part| f64::from(Some(part) == set)));
                }
                Origin::Unused(count) => x.resize(x.len() + count, 0.0),
            }
        }
        true
    }

    /// Makes a row the newest of the history.
    #[inline]
    pub fn remember(&mut self, cells: &[f64]) {
        let past = &mut self.pasts[self.current];
        past.depth += usize::from(!self.repeats_step);
        for &cell in &self.lagged_cells {
            let history = &mut past.history[cell];
            let mut value = cells[cell];
            if value.is_nan()
                && let Some(carried) = &mut self.carried
                && let Some(&last) = history.front()
            {
                *carried += u64::from(!last.is_nan());
                value = last;
            }
            history.pop_front_if(|_| self.repeats_step);
            history.truncate(self.longest_lag);
            history.push_front(value);
        }
        if self.episodes.is_some() {
            self.pass_to_next_environment(cells);
        }
    }
}
