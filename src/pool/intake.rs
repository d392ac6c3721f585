//! The way in for rows: missing values, calibration, expansion, scoring marks, and every feed.

use std::sync::Arc;

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::{Engine, Group, Sink};
use crate::error::Result;
use crate::features::expand::Expander;
use crate::features::impute::Imputer;
use crate::features::rows::{OwnedRows, Rows};
use crate::features::scale::Calibration;
use crate::grid::Grid;
use crate::learners::ensemble_head::HeadConfig;
use crate::tape::Tape;
use crate::tape::{Arrivals, Feed, FeedKey};
use crate::task::Task;

/// Values below which filling the feeds on other threads costs more than it saves.
const SERIAL_VALUES: usize = 1 << 14;
/// Values over all tapes, so that many feeds do not multiply the memory.
const TAPE_VALUES: usize = 1 << 23;

/// What a pool makes of its learners' reports.
pub trait Scoring: Sink + Clone + Send + Serialize + DeserializeOwned + 'static {
    /// Names it in a checkpoint.
    const KIND: &str;

    fn new(grid: &Grid, head_config: HeadConfig, groups: &[Group]) -> Self;
    /// Takes in the targets of a row that has some. Returns its `SCORE` and `CLOSE`.
    fn mark(&mut self, y: &[f64], row: u64, scored: bool) -> u16;
    /// Takes over what a shard knows of its group `from`, whose members are at `places` in `group`.
    fn absorb(&mut self, group: usize, places: &[usize], shard: &Self, from: usize);
}

/// Everything about a pool that changes, apart from the learners' own state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intake<K> {
    pub imputer: Imputer,
    pub expander: Expander,
    pub calibration: Calibration,
    pub feeds: Vec<Feed>,
    /// The first rows, until there are enough to calibrate on.
    held: Option<OwnedRows>,
    /// The latest row that reached the feeds.
    last: OwnedRows,
    pub scoring: K,
    /// Rows that reached the feeds.
    pub fed: u64,
    /// Those of them that had no target.
    pub unlabelled: u64,
    /// Each target times its row's number, summed, to tell one stream from another.
    target_moment: f64,
    pub ended: bool,
}

/// Where the steps go.
pub struct Outlet<'a, K> {
    pub task: &'a Task,
    pub expanded: &'a Task,
    pub engine: &'a mut dyn Engine<K>,
    pub tapes: &'a mut [Tape],
}

impl<K: Scoring> Intake<K> {
    pub fn new(task: &Task, keys: Vec<FeedKey>, scoring: K) -> Self {
        let expanded = task.expanded();
        let calibration = Calibration::new(&expanded, Rows::new(&[], &[]));
        Self {
            imputer: Imputer::new(task),
            expander: Expander::new(&task.expansion, task.features),
            feeds: keys.into_iter().map(|key| Feed::new(key, &expanded, &calibration)).collect(),
            calibration,
            held: Some(OwnedRows::default()),
            last: OwnedRows::default(),
            scoring,
            fed: 0,
            unlabelled: 0,
            target_moment: 0.0,
            ended: false,
        }
    }

    /// Rows taken, whether fed or held.
    pub fn rows(&self) -> u64 {
        self.fed + self.held.as_ref().map_or(0, OwnedRows::len) as u64
    }

    /// Whether ending the stream would lead to more learning.
    pub fn has_work_left(&self) -> bool {
        self.rows() > self.fed || self.feeds.iter().any(|feed| feed.order.has_work_left())
    }

    /// Whether both have been given the same rows, as far as their sums can tell.
    pub fn saw_the_same<L>(&self, other: &Intake<L>) -> bool {
        (self.fed, self.target_moment, &self.imputer)
            == (other.fed, other.target_moment, &other.imputer)
    }

    pub fn take(&mut self, rows: Rows, outlet: &mut Outlet<K>) -> Result<()> {
        let (task, x) = (outlet.task, self.imputer.fill(rows.x));
        let mut rows = Rows { x: &x, ..rows };
        if let Some(held) = &mut self.held {
            let (needed, count) = (Calibration::rows(task) - held.len(), rows.len(task));
            held.append(rows.slice(task, 0..needed.min(count)), task);
            if count < needed {
                return Ok(());
            }
            rows = rows.slice(task, needed..count);
            self.release(outlet)?;
        }
        let terms = self.expand(rows, task);
        self.feed(Rows { x: terms.as_deref().unwrap_or(rows.x), ..rows }, outlet)
    }

    pub fn close(&mut self, outlet: &mut Outlet<K>) -> Result<()> {
        self.release(outlet)?;
        self.ended = true;
        self.feeds.iter_mut().for_each(Feed::end);
        self.play_rest(outlet)
    }

    /// Plays what the feeds can do without more rows.
    pub fn play_rest(&mut self, outlet: &mut Outlet<K>) -> Result<()> {
        let last = self.last.clone();
        self.play(&Arrivals { rows: last.view(), scoring: &[], copies: &[] }, outlet)
    }

    /// Finds the learners that the last update broke.
    pub fn probe(&mut self, outlet: &mut Outlet<K>) -> Result<()> {
        if self.fed == 0 {
            return Ok(());
        }
        for (feed, tape) in self.feeds.iter_mut().zip(&mut *outlet.tapes) {
            feed.probe(outlet.expanded, self.last.view().row(outlet.expanded, 0), tape)?;
        }
        outlet.engine.play(outlet.tapes, &mut self.scoring)
    }

    fn release(&mut self, outlet: &mut Outlet<K>) -> Result<()> {
        let Some(held) = self.held.take() else { return Ok(()) };
        self.expander.standards = Calibration::new(outlet.task, held.view()).standards(outlet.task);
        let terms = self.expand(held.view(), outlet.task);
        let rows = Rows { x: terms.as_deref().unwrap_or(&held.x), ..held.view() };
        self.calibration = Calibration::new(outlet.expanded, rows);
        for feed in &mut self.feeds {
            *feed = Feed::new(feed.key.clone(), outlet.expanded, &self.calibration);
        }
        self.feed(rows, outlet)
    }

    /// The features with their terms, if there are any.
    fn expand(&self, rows: Rows, task: &Task) -> Option<Vec<f64>> {
        (self.expander.terms() > 0).then(|| {
            let mut terms = Vec::new();
            (0..rows.len(task))
                .for_each(|row| self.expander.expand(rows.row(task, row).x, &mut terms));
            terms
        })
    }

    fn feed(&mut self, rows: Rows, outlet: &mut Outlet<K>) -> Result<()> {
        let (task, count) = (outlet.expanded, rows.len(outlet.expanded));
        if count == 0 {
            return Ok(());
        }
        let each = || (0..count).map(|index| rows.row(task, index));
        let scoring = each().zip(self.fed..).map(|(row, number)| {
            if !row.is_labelled() {
                self.unlabelled += 1;
                return 0;
            }
            self.target_moment += row.y.iter().sum::<f64>() * (number + 1) as f64;
            self.scoring.mark(row.y, number, number >= task.burn_in)
        });
        let scoring: Vec<u16> = scoring.collect();
        let copies: Vec<Arc<[f64]>> = match self.feeds.iter().any(|feed| feed.order.keeps_rows()) {
            true => each()
                .map(|row| row.x.iter().chain(row.y).copied().chain([row.weight]).collect())
                .collect(),
            false => Vec::new(),
        };
        self.fed += count as u64;
        self.last = OwnedRows::default();
        self.last.append(rows.slice(task, count - 1..count), task);
        self.play(&Arrivals { rows, scoring: &scoring, copies: &copies }, outlet)
    }

    fn play(&mut self, arrivals: &Arrivals, outlet: &mut Outlet<K>) -> Result<()> {
        self.feeds.iter_mut().for_each(Feed::rewind);
        let strides: usize = self.feeds.iter().map(|feed| feed.key.layout.stride()).sum();
        let serial = self.feeds.len() == 1
            || (1..SERIAL_VALUES).contains(&(arrivals.scoring.len() * strides));
        let task = outlet.expanded;
        loop {
            let mut room = outlet.engine.room();
            room.steps = room.steps.min((TAPE_VALUES / strides).max(16));
            let fill = |(feed, tape): (&mut Feed, &mut Tape)| feed.fill(task, arrivals, room, tape);
            if serial {
                self.feeds.iter_mut().zip(&mut *outlet.tapes).try_for_each(fill)?;
            } else {
                self.feeds.par_iter_mut().zip(&mut *outlet.tapes).try_for_each(fill)?;
            }
            if outlet.tapes.iter().all(|tape| tape.headers.is_empty()) {
                return Ok(());
            }
            outlet.engine.play(outlet.tapes, &mut self.scoring)?;
        }
    }
}
