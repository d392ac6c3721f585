//! Builds rows of features from the wanted cells of a table.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::columns::selection::SelectedColumns;
use crate::features::rows::OwnedRows;
use crate::source::{Column, WantedColumn};
use crate::source::{Levels, Meaning, UnknownValue};

/// Where some features' values are, by place among the wanted cells.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Origin {
    Cells(Range<usize>),
    /// Which of the histories, and how far back.
    Past(usize, usize),
    /// A cell, and how many levels it has. A missing or unknown level sets none of them.
    Levels(usize, usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assembler {
    /// The targets come first.
    pub wanted: Vec<WantedColumn>,
    pub targets: usize,
    pub weight: Option<usize>,
    origins: Vec<Origin>,
    /// For each lagged column: its cell, and its latest values, newest first.
    pub histories: Vec<(usize, VecDeque<f64>)>,
    pub longest_lag: usize,
    /// Each feature's name, column and lag.
    pub features: Vec<(String, usize, usize)>,
    /// One-hot cells that set no level.
    pub levelless: u64,
}

impl Assembler {
    /// `levels` are for each of the chosen one-hot columns.
    pub fn new(
        chosen: &SelectedColumns,
        columns: &[Column],
        classes: Option<Levels>,
        levels: Vec<Levels>,
    ) -> Self {
        let mut own = Self {
            wanted: Vec::new(),
            targets: chosen.targets.len(),
            weight: None,
            origins: Vec::new(),
            histories: Vec::new(),
            longest_lag: chosen.history(),
            features: Vec::new(),
            levelless: 0,
        };
        let meaning = classes
            .clone()
            .map_or(Meaning::Number, |classes| Meaning::Level(classes, UnknownValue::Refuse));
        chosen.targets.iter().for_each(|&column| _ = own.want(column, meaning.clone()));
        own.weight = chosen.weight.map(|column| own.want(column, Meaning::Weight));
        for &(column, lag) in &chosen.features {
            let name = &columns[column].name;
            if lag > 0 {
                if own.histories.last().is_none_or(|history| own.wanted[history.0].column != column)
                {
                    // A target's own cell, so that a free run can put its predictions there.
                    let target = chosen.targets.iter().position(|&target| target == column);
                    let target = target.filter(|_| !matches!(classes, Some(Levels::Numbers(_))));
                    let cell = target.unwrap_or_else(|| own.want(column, Meaning::Number));
                    own.histories.push((cell, VecDeque::new()));
                }
                own.origins.push(Origin::Past(own.histories.len() - 1, lag - 1));
            } else {
                let cell = own.want(column, Meaning::Number);
                match own.origins.last_mut() {
                    Some(Origin::Cells(cells)) if cells.end == cell => cells.end += 1,
                    _ => own.origins.push(Origin::Cells(cell..cell + 1)),
                }
            }
            own.features.push((lagged_name(name, lag), column, lag));
        }
        for (&column, levels) in chosen.one_hot.iter().zip(levels) {
            let named = |level| (format!("{}={level}", columns[column].name), column, 0);
            own.features.extend(levels.names().into_iter().map(named));
            own.origins.push(Origin::Levels(own.wanted.len(), levels.len()));
            own.want(column, Meaning::Level(levels, UnknownValue::Missing));
        }
        own
    }

    fn want(&mut self, column: usize, meaning: Meaning) -> usize {
        self.wanted.push(WantedColumn { column, meaning });
        self.wanted.len() - 1
    }

    /// A copy with no history, for reading from the top.
    pub fn rewound(&self) -> Self {
        let histories = self.histories.iter().map(|history| (history.0, VecDeque::new())).collect();
        Self { histories, ..self.clone() }
    }

    /// The rows among these that have a full history.
    pub fn assemble(&mut self, cells: &[f64]) -> OwnedRows {
        let count = cells.len() / self.wanted.len();
        let mut rows =
            OwnedRows { x: Vec::with_capacity(count * self.features.len()), ..Default::default() };
        for cells in cells.chunks_exact(self.wanted.len()) {
            if self.add_features(cells, &mut rows.x) {
                rows.y.extend_from_slice(&cells[..self.targets]);
                rows.weights.push(self.weight.map_or(1.0, |cell| cells[cell]));
            }
            self.remember(cells);
        }
        rows
    }

    /// Appends a row's features, unless it lacks a full history.
    #[inline]
    pub fn add_features(&mut self, cells: &[f64], x: &mut Vec<f64>) -> bool {
        if self.histories.first().is_some_and(|history| history.1.len() < self.longest_lag) {
            return false;
        }
        for origin in &self.origins {
            match *origin {
                Origin::Cells(ref places) => x.extend_from_slice(&cells[places.clone()]),
                Origin::Past(history, back) => x.push(self.histories[history].1[back]),
                Origin::Levels(cell, count) => {
                    self.levelless += u64::from(cells[cell].is_nan());
                    x.extend((0..count).map(|level| f64::from(cells[cell] == level as f64)));
                }
            }
        }
        true
    }

    /// Makes a row the newest of the history.
    #[inline]
    pub fn remember(&mut self, cells: &[f64]) {
        for (cell, history) in &mut self.histories {
            history.truncate(self.longest_lag - 1);
            history.push_front(cells[*cell]);
        }
    }
}

/// The name of a column at a lag, which may be 0.
pub fn lagged_name(name: &str, lag: usize) -> String {
    if lag > 0 { format!("{name}[t-{lag}]") } else { name.into() }
}
