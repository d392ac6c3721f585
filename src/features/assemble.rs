//! Builds rows of features from blocks of a table.

use std::collections::{HashMap, VecDeque};

use super::classes::Classes;
use super::select::Chosen;
use crate::error::Result;
use crate::rows::OwnedRows;
use crate::source::{Reader, Wanted};

/// Numbers in one block: enough to be worth handing to another thread, yet within a cache.
const BLOCK_VALUES: usize = 1 << 17;

/// Where a feature's value is.
enum Origin {
    Cell(usize),
    /// Which of the histories, and how far back.
    Past(usize, usize),
}

pub struct Assembler {
    reader: Box<dyn Reader>,
    rows_left: u64,
    wanted: Vec<Wanted>,
    /// Places among `wanted`, where the targets come first.
    targets: usize,
    weight: Option<usize>,
    features: Vec<Origin>,
    /// For each lagged column: its place, and its latest values, newest first.
    histories: Vec<(usize, VecDeque<f64>)>,
    longest_lag: usize,
    numeric_classes: Option<Vec<f64>>,
    cells: Vec<f64>,
}

impl Assembler {
    /// Takes the next `rows` rows of `reader`.
    pub fn new(
        reader: Box<dyn Reader>,
        rows: u64,
        chosen: &Chosen,
        classes: Option<&Classes>,
    ) -> Self {
        let (mut wanted, mut places) = (Vec::new(), HashMap::new());
        let mut place = |column: usize| {
            *places.entry(column).or_insert_with(|| {
                wanted.push(Wanted { column, labels: None });
                wanted.len() - 1
            })
        };
        let targets = chosen.targets.iter().map(|&column| place(column)).collect::<Vec<_>>().len();
        let weight = chosen.weight.map(&mut place);
        let mut histories: Vec<(usize, VecDeque<f64>)> = Vec::new();
        let features = chosen.features.iter().map(|&(column, lag)| {
            let cell = place(column);
            if lag == 0 {
                return Origin::Cell(cell);
            }
            if histories.last().is_none_or(|history| history.0 != cell) {
                histories.push((cell, VecDeque::new()));
            }
            Origin::Past(histories.len() - 1, lag - 1)
        });
        let features = features.collect();
        let mut numeric_classes = None;
        match classes.cloned() {
            Some(Classes::Text(labels)) => wanted[0].labels = Some(labels),
            Some(Classes::Numbers(values)) => numeric_classes = Some(values),
            None => {}
        }
        let longest_lag = chosen.history();
        Self {
            reader,
            rows_left: rows,
            wanted,
            targets,
            weight,
            features,
            histories,
            longest_lag,
            numeric_classes,
            cells: Vec::new(),
        }
    }

    /// The next block, which is empty while the lags fill. `None` at the end.
    pub fn next(&mut self) -> Result<Option<OwnedRows>> {
        let width = self.wanted.len();
        let most =
            (BLOCK_VALUES / width.max(self.features.len())).max(64).min(self.rows_left as usize);
        self.cells.clear();
        let count = self.reader.read(&mut self.wanted, most, &mut self.cells)?;
        self.rows_left -= count as u64;
        let mut rows =
            OwnedRows { x: Vec::with_capacity(count * self.features.len()), ..Default::default() };
        for cells in self.cells.chunks(width) {
            if self.histories.first().is_none_or(|history| history.1.len() == self.longest_lag) {
                rows.x.extend(self.features.iter().map(|origin| match *origin {
                    Origin::Cell(cell) => cells[cell],
                    Origin::Past(history, back) => self.histories[history].1[back],
                }));
                match &self.numeric_classes {
                    Some(classes) => {
                        rows.y.push(classes.partition_point(|&class| class < cells[0]) as f64)
                    }
                    None => rows.y.extend(&cells[..self.targets]),
                }
                rows.weights.push(self.weight.map_or(1.0, |cell| cells[cell]));
            }
            for (cell, history) in &mut self.histories {
                history.truncate(self.longest_lag - 1);
                history.push_front(cells[*cell]);
            }
        }
        Ok((count > 0).then_some(rows))
    }
}
