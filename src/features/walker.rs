//! Turns a table's rows into transitions, so that none of them and no lag crosses a reset.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::ensemble::History;
use crate::ensemble::dynamics::Log;
use crate::source::WantedColumn;

/// Transitions, and for each whether the next does not follow from it.
#[derive(Default)]
pub struct Episodes {
    pub log: Log,
    pub resets: Vec<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Walker {
    /// The state and the action come first; the ranges below place the rest, and may be empty.
    pub wanted: Vec<WantedColumn>,
    pub states: usize,
    pub actions: usize,
    pub next_states: Range<usize>,
    pub reward: Range<usize>,
    /// Cells that are not 0 in an episode's last row.
    pub ends: Range<usize>,
    pub episode: Range<usize>,
    pub history: Vec<History>,
    /// The latest rows of this episode, newest first.
    pub rows: VecDeque<Vec<f64>>,
    /// Transitions left out for a missing value.
    pub incomplete: u64,
}

impl Walker {
    /// Takes in a row. Returns whether it goes on from the one before.
    pub fn arrive(&mut self, cells: &[f64]) -> bool {
        let goes_on = self.rows.front().is_some_and(|before| {
            let differ = |a: &[f64], b: &[f64]| a.iter().zip(b).any(|(a, b)| (a - b).abs() > 0.0);
            !before[self.ends.clone()].iter().any(|end| end.abs() > 0.0)
                && !differ(&before[self.episode.clone()], &cells[self.episode.clone()])
                && !differ(&before[self.next_states.clone()], cells)
        });
        let longest = self.history.iter().map(|own| own.last).max().unwrap_or(0);
        self.rows.truncate(if goes_on { longest + 1 } else { 0 });
        self.rows.push_front(cells.to_vec());
        goes_on
    }

    /// The state and history of the row `back` rows ago, if it has a full history.
    pub fn held(&self, back: usize) -> Option<Vec<f64>> {
        let state = self.rows.get(back)?[..self.states].iter().copied().map(Some);
        let past = self.history.iter().flat_map(|own| {
            (1..=own.last).map(move |lag| Some(self.rows.get(back + lag)?[own.column]))
        });
        state.chain(past).collect()
    }

    pub fn take(&mut self, cells: &[f64], episodes: &mut Episodes) {
        let goes_on = self.arrive(cells);
        // Without next states, a row completes the transition of the row before.
        let (back, next) = if self.next_states.is_empty() {
            (1, 0..self.states)
        } else {
            (0, self.next_states.clone())
        };
        let found = self.held(back).map(|held| {
            let row = &self.rows[back];
            [
                held,
                row[self.states..][..self.actions].to_vec(),
                cells[next].to_vec(),
                row[self.reward.clone()].to_vec(),
            ]
        });
        let missing = found.iter().flatten().flatten().any(|value| value.is_nan());
        self.incomplete += u64::from(missing);
        if let Some(last) = episodes.resets.last_mut() {
            *last |= missing || !goes_on;
        }
        if let Some([states, actions, next_states, rewards]) = found.filter(|_| !missing) {
            episodes.log.append(Log { states, actions, next_states, rewards }.view());
            episodes.resets.push(false);
        }
    }
}
