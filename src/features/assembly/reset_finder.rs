//! Works out from an ensemble's whole input how its rows make episodes: how many environments take
//! turns, what the rows around an end hold, and whether some resets have no mark.

use std::sync::Arc;

use super::jumps::{JumpRule, Step, quantile, spread_over};
use super::{Assembler, Autoreset, EpisodeCells};
use crate::error::{Result, fail};

/// The most environments that are found unasked.
const MOST_ENVIRONMENTS: usize = 1024;
/// The rows from which each number of environments is tried.
const TRIED_ROWS: usize = 256;
/// One way of pairing the rows is clearly right if its error is under this share of the other's.
const CLEARLY_LESS: f64 = 0.5;
/// Consecutive rows whose error is under this many deviations do follow from each other.
const FOLLOWING_ERROR: f64 = 0.1;
/// The steps at one place in the episodes are resets if their median surprise is over this.
const TYPICAL_SURPRISE: f64 = 1.5;

/// What the user has said.
#[derive(Clone, Copy, Debug)]
pub struct ResetSearch {
    pub environments: Option<usize>,
    pub looks_for_jumps: bool,
}

struct Log<'a> {
    rows: Vec<&'a [f64]>,
    states: usize,
    cells: &'a EpisodeCells,
}

impl Assembler {
    /// Settles the rules of its episodes from all the `cells` that it is about to take.
    pub fn find_resets(&mut self, cells: &[f64], search: ResetSearch) -> Result<()> {
        let Some(episodes) = &self.episodes else { return Ok(()) };
        let log = Log {
            rows: cells.chunks(self.wanted.len()).collect(),
            states: self.targets,
            cells: episodes,
        };
        let environments = match search.environments {
            Some(count) => log.check_environments(count).map(|()| count)?,
            None => log.count_environments(),
        };
        let inner = log.inner_steps(environments);
        let rule = JumpRule::fit(&inner);
        let autoreset = log.autoreset(environments, rule.as_ref());
        let jumps = rule
            .filter(|_| search.looks_for_jumps)
            .and_then(|rule| rule.confirmed_by(&inner, environments));
        self.episodes =
            Some(Arc::new(EpisodeCells { environments, autoreset, jumps, ..(**episodes).clone() }));
        Ok(())
    }
}

impl<'a> Log<'a> {
    /// The step that begins in a row, if environments take turns and nothing is missing.
    fn step(&self, row: usize, environments: usize) -> Option<Step<'a>> {
        let cells = self.rows[row];
        let next = match self.cells.next_state.is_empty() {
            true => &self.rows.get(row + environments)?[..self.states],
            false => &cells[self.cells.next_state.clone()],
        };
        let step =
            Step { state: &cells[..self.states], action: &cells[self.cells.action.clone()], next };
        [step.state, step.action, next]
            .into_iter()
            .flatten()
            .all(|value| !value.is_nan())
            .then_some(step)
    }

    fn is_after_end(&self, row: usize, environments: usize) -> bool {
        row >= environments && self.cells.is_end(self.rows[row - environments])
    }

    /// The steps that no mark puts beside a reset.
    fn inner_steps(&self, environments: usize) -> Vec<Step<'a>> {
        let is_inner = |&row: &usize| {
            let later = self.rows.get(row + environments);
            !self.cells.is_end(self.rows[row])
                && !self.is_after_end(row, environments)
                && later.is_none_or(|later| !self.cells.is_other_episode(self.rows[row], later))
        };
        (0..self.rows.len())
            .filter(is_inner)
            .filter_map(|row| self.step(row, environments))
            .collect()
    }

    /// How badly rows this far apart follow from each other; from 0 to about 1, or infinite.
    fn error(&self, environments: usize) -> f64 {
        if !self.cells.next_state.is_empty() {
            let rows: Vec<usize> = (0..self.rows.len().saturating_sub(environments)).collect();
            return self.share_of_breaks(&spread_over(&rows, TRIED_ROWS), environments);
        }
        let steps = self.inner_steps(environments);
        JumpRule::fit(&steps).map_or(f64::INFINITY, |rule| rule.typical_error(&steps))
    }

    fn share_of_breaks(&self, rows: &[usize], apart: usize) -> f64 {
        let breaks = rows
            .iter()
            .filter(|&&row| !self.cells.continues(self.rows[row], self.rows[row + apart]));
        breaks.count() as f64 / rows.len() as f64
    }

    fn check_environments(&self, count: usize) -> Result<()> {
        if !(1..self.rows.len().max(2)).contains(&count) {
            fail!(
                Invalid,
                "`envs` takes from 1 to fewer than the {} rows, not {count}",
                self.rows.len()
            );
        } else if count > 1
            && let error = self.error(count)
            && error.is_finite()
            && self.error(1) < CLEARLY_LESS * error
        {
            fail!(
                Data,
                "each row follows from the one before, so {count} environments do not take turns; \
                 arrays of three dimensions must be steps × environments × values"
            );
        }
        Ok(())
    }

    fn count_environments(&self) -> usize {
        let most = MOST_ENVIRONMENTS.min(self.rows.len() / 4);
        let rows = spread_over(&Vec::from_iter(0..self.rows.len() - most), TRIED_ROWS);
        if !self.cells.next_state.is_empty() {
            return (1..=most).find(|&apart| self.share_of_breaks(&rows, apart) < 0.5).unwrap_or(1);
        }
        let distances = self.distances(&rows, most);
        let nearest = (1..=most).min_by(|a, b| distances[a - 1].total_cmp(&distances[b - 1]));
        let Some(nearest @ 2..) = nearest else { return 1 };
        // A seasonal system also comes back to where it was, but it moves away step by step.
        let furthest = distances[..nearest].iter().copied().fold(0.0, f64::max);
        let error = self.error(1);
        let takes_turns = distances[0] > 0.7 * furthest
            && error > FOLLOWING_ERROR
            && self.error(nearest) < CLEARLY_LESS * error.min(1.0);
        if takes_turns { nearest } else { 1 }
    }

    /// How far the states of `rows` are from those 1 to `most` rows later, every dimension alike.
    fn distances(&self, rows: &[usize], most: usize) -> Vec<f64> {
        let mut distances = vec![0.0; most];
        for at in 0..self.states.min(32) {
            let of = |apart: usize| {
                let gaps =
                    rows.iter().map(|&row| (self.rows[row + apart][at] - self.rows[row][at]).abs());
                gaps.filter(|gap| !gap.is_nan()).sum()
            };
            let own: Vec<f64> = (1..=most).map(of).collect();
            let largest = own.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
            distances.iter_mut().zip(own).for_each(|(sum, distance)| *sum += distance / largest);
        }
        distances
    }

    /// Whether the reset is in the step that ends an episode, or in the one after it.
    fn autoreset(&self, environments: usize, rule: Option<&JumpRule>) -> Autoreset {
        let after_ends = (0..self.rows.len()).filter(|&row| self.is_after_end(row, environments));
        let joined: Vec<usize> = after_ends
            .filter(|&row| self.cells.continues(self.rows[row - environments], self.rows[row]))
            .collect();
        let [ending, following] = [environments, 0].map(|back| {
            let steps = joined.iter().filter_map(|row| self.step(row - back, environments));
            let surprises: Vec<f64> = steps.filter_map(|step| Some(rule?.surprise(step))).collect();
            if surprises.is_empty() { 1.0 } else { quantile(surprises, 0.5) }
        });
        let ends = self.rows.iter().filter(|row| self.cells.is_end(row)).count();
        match self.cells.next_state.is_empty() {
            true if following > TYPICAL_SURPRISE.max(ending) => Autoreset::NextStep,
            true => Autoreset::None,
            false if 2 * joined.len() > ends && ending > TYPICAL_SURPRISE.max(following) => {
                Autoreset::SameStep
            }
            // Leaving out a sound row at each end costs little, and learning a reset costs much.
            false => Autoreset::NextStep,
        }
    }
}
