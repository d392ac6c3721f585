//! The first stage: builds rows from a table's cells, with lags and one-hot levels. For an ensemble
//! the rows are transitions, and neither they nor their lags cross a reset.

mod checkpoint;

use std::collections::VecDeque;
use std::ops::Range;

use super::row_chunk::RowChunk;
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
    },
}

impl Origin {
    /// How many features it gives.
    pub fn features(&self) -> usize {
        match self {
            Self::Cells(cells) => cells.len(),
            Self::Lag { .. } => 1,
            Self::OneHot { levels, .. } => *levels,
        }
    }

    pub fn cells(&self) -> Range<usize> {
        match *self {
            Self::Cells(ref cells) => cells.clone(),
            Self::Lag { cell, .. } | Self::OneHot { cell, .. } => cell..cell + 1,
        }
    }
}

/// One feature, and the column that it comes from.
pub struct Feature {
    pub name: String,
    pub column: usize,
    pub lag: usize,
}

/// Where an ensemble's other cells are. Any range may be empty.
#[derive(Clone, Debug)]
pub struct EpisodeCells {
    pub next_state: Range<usize>,
    pub reward: Range<usize>,
    /// Cells that are not 0 in an episode's last row.
    pub ends: Range<usize>,
    pub episode: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Assembler {
    pub wanted: Vec<WantedColumn>,
    pub inputs: Vec<Origin>,
    /// How many of the first cells are the targets or, for an ensemble, the state.
    pub targets: usize,
    pub weight: Option<usize>,
    pub episodes: Option<EpisodeCells>,
    lagged_cells: Vec<usize>,
    longest_lag: usize,
    /// For each lagged cell, its latest values, newest first.
    history: Vec<VecDeque<f64>>,
    /// The latest row of an ensemble's input.
    previous: Vec<f64>,
    /// Rows since the last reset.
    depth: usize,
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
        let history = vec![VecDeque::new(); wanted.len()];
        let mut assembler = Self { wanted, targets, history, ..Self::default() };
        for origin in &inputs {
            if let Origin::Lag { cell, lag } = *origin {
                assembler.lagged_cells.push(cell);
                assembler.longest_lag = assembler.longest_lag.max(lag);
            }
        }
        assembler.lagged_cells.sort_unstable();
        assembler.lagged_cells.dedup();
        Self { inputs, ..assembler }
    }

    /// A copy that has seen no rows.
    pub fn rewound(&self) -> Self {
        let fresh = Self::new(self.wanted.clone(), self.inputs.clone(), self.targets);
        Self {
            weight: self.weight,
            episodes: self.episodes.clone(),
            carried: self.carried.and(Some(0)),
            ..fresh
        }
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
            for &WantedColumn { column, ref meaning } in &self.wanted[origin.cells()] {
                let name = &columns[column].name;
                match (origin, meaning) {
                    (&Origin::Lag { lag, .. }, _) => {
                        features.push(Feature { name: format!("{name}[t-{lag}]"), column, lag })
                    }
                    (_, Meaning::Level(levels, _)) => {
                        let names =
                            levels.names().into_iter().map(|level| format!("{name}={level}"));
                        features.extend(names.map(|name| Feature { name, column, lag: 0 }));
                    }
                    _ => features.push(Feature { name: name.clone(), column, lag: 0 }),
                }
            }
        }
        features
    }

    /// A chunk that `take` can add rows to.
    pub fn empty_chunk(&self) -> RowChunk<'static> {
        let widths = self.inputs.iter().map(Origin::features);
        let rewards = self.episodes.as_ref().map_or(0, |episodes| episodes.reward.len());
        RowChunk::empty(widths.sum(), self.targets + rewards)
    }

    /// Takes rows of `cells` until they make `most` rows. Returns those, and the cells that it took.
    pub fn assemble<'a>(
        &mut self,
        cells: &'a [f64],
        most: usize,
    ) -> (RowChunk<'static>, &'a [f64]) {
        let width = self.wanted.len();
        let mut rows = self.empty_chunk();
        rows.x.to_mut().reserve(most.min(cells.len() / width) * rows.features);
        let mut made = 0;
        let mut taken = 0;
        while made < most && taken < cells.len() {
            made += usize::from(self.take(&cells[taken..][..width], &mut rows));
            taken += width;
        }
        (rows, &cells[..taken])
    }

    /// Takes in one row of cells, and adds the row that it completes to `rows`, if there is one.
    #[inline]
    pub fn take(&mut self, cells: &[f64], rows: &mut RowChunk) -> bool {
        self.forget_at_reset(cells);
        let made = match self.episodes.clone() {
            Some(episodes) => self.add_transition(cells, episodes, rows),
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

    fn add_transition(
        &mut self,
        cells: &[f64],
        episodes: EpisodeCells,
        rows: &mut RowChunk,
    ) -> bool {
        let previous = std::mem::take(&mut self.previous);
        // Without next states, a row completes the transition that began in the row before.
        let (start, age, next_state) = match episodes.next_state.is_empty() {
            true => (&previous[..], 1, 0..self.targets),
            false => (cells, 0, episodes.next_state),
        };
        let (x, y) = (rows.x.to_mut(), rows.y.to_mut());
        let (x_length, y_length) = (x.len(), y.len());
        let mut made = self.add_inputs(start, age, x);
        if made {
            y.extend(cells[next_state].iter().chain(&start[episodes.reward]));
            if x[x_length..].iter().chain(&y[y_length..]).any(|value| value.is_nan()) {
                x.truncate(x_length);
                y.truncate(y_length);
                self.incomplete += 1;
                made = false;
            }
        }
        self.previous = previous;
        made
    }

    /// Appends the features of a row, unless it lacks a full history. `age` is 1 if the row has
    /// been remembered already, and otherwise 0.
    #[inline]
    pub fn add_inputs(&mut self, cells: &[f64], age: usize, x: &mut Vec<f64>) -> bool {
        if self.depth < self.longest_lag + age {
            return false;
        }
        for origin in &self.inputs {
            match *origin {
                Origin::Cells(ref places) => x.extend_from_slice(&cells[places.clone()]),
                Origin::Lag { cell, lag } => x.push(self.history[cell][lag + age - 1]),
                Origin::OneHot { cell, levels } => {
                    self.unset_levels += u64::from(cells[cell].is_nan());
                    x.extend((0..levels).map(|level| f64::from(cells[cell] == level as f64)));
                }
            }
        }
        true
    }

    /// Whether the row with these cells begins a new episode.
    pub fn is_reset(&self, cells: &[f64]) -> bool {
        let Some(episodes) = self.episodes.as_ref().filter(|_| self.depth > 0) else {
            return false;
        };
        let previous = &self.previous;
        let differ = |a: &[f64], b: &[f64]| a.iter().zip(b).any(|(a, b)| (a - b).abs() > 0.0);
        previous[episodes.ends.clone()].iter().any(|end| end.abs() > 0.0)
            || differ(&previous[episodes.episode.clone()], &cells[episodes.episode.clone()])
            || differ(&previous[episodes.next_state.clone()], cells)
    }

    #[inline]
    pub fn forget_at_reset(&mut self, cells: &[f64]) {
        if self.is_reset(cells) {
            self.depth = 0;
        }
    }

    /// Makes a row the newest of the history.
    #[inline]
    pub fn remember(&mut self, cells: &[f64]) {
        self.depth += 1;
        for &cell in &self.lagged_cells {
            let history = &mut self.history[cell];
            let mut value = cells[cell];
            if value.is_nan()
                && let Some(carried) = &mut self.carried
                && let Some(&last) = history.front()
            {
                *carried += u64::from(!last.is_nan());
                value = last;
            }
            history.truncate(self.longest_lag);
            history.push_front(value);
        }
        if self.episodes.is_some() {
            cells.clone_into(&mut self.previous);
        }
    }
}
