//! Makes an ensemble's transitions from rows, so that none crosses a reset.

use std::ops::Range;

use super::Assembler;
use super::jumps::JumpRule;
use crate::features::row_chunk::RowChunk;
pub use crate::format::stored::Autoreset;

/// Where an ensemble's other cells are, and how its rows make episodes. Any range may be empty.
#[derive(Clone, Debug, Default)]
pub struct EpisodeCells {
    pub action: Range<usize>,
    pub next_state: Range<usize>,
    pub reward: Range<usize>,
    /// Cells that are not 0 in an episode's last row.
    pub ends: Range<usize>,
    /// Those of the ends that mark a termination, and those that mark a time limit.
    pub terminals: Vec<usize>,
    pub timeouts: Vec<usize>,
    pub episode: Range<usize>,
    /// How many environments take turns, a row each.
    pub environments: usize,
    pub autoreset: Autoreset,
    pub jumps: Option<JumpRule>,
}

impl EpisodeCells {
    pub(super) fn is_end(&self, row: &[f64]) -> bool {
        row[self.ends.clone()].iter().any(|end| end.abs() > 0.0)
    }

    /// Some libraries set `dones` at a time limit too.
    fn is_terminal(&self, row: &[f64]) -> bool {
        let any = |cells: &[usize]| cells.iter().any(|&cell| row[cell].abs() > 0.0);
        any(&self.terminals) && !any(&self.timeouts)
    }

    pub(super) fn is_other_episode(&self, before: &[f64], row: &[f64]) -> bool {
        differ(&before[self.episode.clone()], &row[self.episode.clone()])
    }

    /// Whether `row` starts from the next state of the row `before`, as far as that is known.
    pub(super) fn continues(&self, before: &[f64], row: &[f64]) -> bool {
        !differ(&before[self.next_state.clone()], row)
    }

    /// `next` begins with the state that followed `row`.
    fn is_jump(&self, row: &[f64], next: &[f64]) -> bool {
        self.jumps.as_ref().is_some_and(|rule| rule.is_jump(row, &row[self.action.clone()], next))
    }

    /// Whether a row that has its own next state goes from one episode to the next.
    fn crosses_reset(&self, before: Option<&[f64]>, row: &[f64]) -> bool {
        let is_autoreset = match self.autoreset {
            Autoreset::None => false,
            Autoreset::SameStep => self.is_end(row),
            Autoreset::NextStep => {
                before.is_some_and(|before| self.is_end(before) && self.continues(before, row))
            }
        };
        is_autoreset || self.is_jump(row, &row[self.next_state.clone()])
    }
}

fn differ(a: &[f64], b: &[f64]) -> bool {
    a.iter().zip(b).any(|(a, b)| (a - b).abs() > 0.0)
}

impl Assembler {
    /// The environment that the next row belongs to.
    pub fn environment(&self) -> usize {
        self.current
    }

    /// The last row of that environment.
    fn row_before(&self) -> Option<&[f64]> {
        self.previous.chunks(self.wanted.len()).nth(self.current)
    }

    /// Whether the row with these cells does not go on with its environment's episode.
    pub fn is_reset(&self, cells: &[f64]) -> bool {
        let Some(episodes) = &self.episodes else { return false };
        let Some(before) = self.row_before() else { return false };
        if episodes.next_state.is_empty() {
            self.has_ended(episodes, before, cells) || episodes.is_jump(before, cells)
        } else {
            self.has_ended(episodes, before, cells) || !episodes.continues(before, cells)
        }
    }

    /// Whether the marks say that the episode of the row `before` is over.
    fn has_ended(&self, episodes: &EpisodeCells, before: &[f64], cells: &[f64]) -> bool {
        // Without next states, the row after an end then holds the episode's final state.
        let is_late = episodes.next_state.is_empty() && episodes.autoreset == Autoreset::NextStep;
        let is_end = if is_late { self.after_end[self.current] } else { episodes.is_end(before) };
        is_end || episodes.is_other_episode(before, cells)
    }

    #[inline]
    pub fn forget_at_reset(&mut self, cells: &[f64]) {
        if self.is_reset(cells) {
            self.pasts[self.current].depth = 0;
        }
    }

    /// Adds the transition that a row completes, if there is one.
    pub(super) fn add_transition(
        &mut self,
        cells: &[f64],
        episodes: &EpisodeCells,
        rows: &mut RowChunk,
    ) -> bool {
        let before = self.row_before().map(<[f64]>::to_vec);
        // Without next states, a row completes the transition that began in the row before.
        let (start, age, next_state) = match &before {
            _ if !episodes.next_state.is_empty() => (cells, 0, episodes.next_state.clone()),
            Some(before) => (&before[..], 1, 0..self.targets),
            None => return false,
        };
        if age == 0 && episodes.crosses_reset(before.as_deref(), cells) {
            self.crossings += 1;
            return false;
        } else if age == 1 && self.depth() == 0 {
            self.crossings += u64::from(!self.has_ended(episodes, start, cells));
        }
        let (x, y) = (rows.x.to_mut(), rows.y.to_mut());
        let (x_length, y_length) = (x.len(), y.len());
        if !self.add_inputs(start, age, x) {
            return false;
        }
        y.extend(cells[next_state].iter().chain(&start[episodes.reward.clone()]));
        if x[x_length..].iter().chain(&y[y_length..]).any(|value| value.is_nan()) {
            x.truncate(x_length);
            y.truncate(y_length);
            self.incomplete += 1;
            return false;
        }
        self.terminated
            .extend((!episodes.terminals.is_empty()).then(|| episodes.is_terminal(start)));
        true
    }

    /// Keeps a row as its environment's last.
    pub(super) fn pass_to_next_environment(&mut self, cells: &[f64]) {
        let Some(episodes) = self.episodes.clone() else { return };
        let before = self.row_before();
        let is_after_end = before.is_some_and(|before| episodes.is_end(before));
        if !episodes.next_state.is_empty() && episodes.crosses_reset(before, cells) {
            self.pasts[self.current].depth = 0;
        }
        let first = self.current * cells.len();
        self.previous.resize(self.previous.len().max(first + cells.len()), 0.0);
        self.previous[first..][..cells.len()].copy_from_slice(cells);
        self.after_end.resize(episodes.environments, false);
        self.after_end[self.current] = is_after_end;
        self.current = (self.current + 1) % episodes.environments;
        if self.current == self.pasts.len() {
            self.pasts.push(self.blank_past());
        }
    }
}
