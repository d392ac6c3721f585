//! The way in for rows: calibration, scoring marks, baselines, and every feed.

use std::sync::Arc;

use rayon::prelude::*;

use crate::engine::Engine;
use crate::error::Result;
use crate::features::scale::Calibration;
use crate::feed::tape::{CLOSE, SCORE, Tape};
use crate::feed::{Arrivals, Feed, FeedKey};
use crate::results::baselines::Baselines;
use crate::results::tally::Tally;
use crate::results::windows::Windows;
use crate::rows::{OwnedRows, Rows};
use crate::task::Task;

/// Values below which filling the feeds on other threads costs more than it saves.
const SERIAL_VALUES: usize = 1 << 14;
/// Values over all tapes, so that many feeds do not multiply the memory.
const TAPE_VALUES: usize = 1 << 23;

/// Everything about a sweep that changes, apart from the learners' own state.
#[derive(Clone, Debug)]
pub struct Intake {
    keys: Vec<FeedKey>,
    pub feeds: Vec<Feed>,
    pub calibration: Calibration,
    /// The first rows, until there are enough to calibrate on.
    held: Option<OwnedRows>,
    /// The latest row that reached the feeds.
    last: OwnedRows,
    pub windows: Windows,
    pub tallies: Vec<Tally>,
    pub baselines: Baselines,
    /// Rows that reached the feeds.
    pub fed: u64,
    pub ended: bool,
}

/// Where the steps go.
pub struct Outlet<'a> {
    pub task: &'a Task,
    pub engine: &'a mut dyn Engine<Vec<Tally>>,
    pub tapes: &'a mut [Tape],
}

impl Intake {
    pub fn new(task: &Task, keys: Vec<FeedKey>, windows: Windows, tallies: Vec<Tally>) -> Self {
        let calibration = Calibration::new(task, Rows::new(&[], &[]));
        Self {
            feeds: feeds(&keys, task, &calibration),
            keys,
            calibration,
            held: Some(OwnedRows::default()),
            last: OwnedRows::default(),
            windows,
            tallies,
            baselines: Baselines::new(task),
            fed: 0,
            ended: false,
        }
    }

    /// Rows taken, whether fed or held.
    pub fn rows(&self) -> u64 {
        self.fed + self.held.as_ref().map_or(0, OwnedRows::len) as u64
    }

    pub fn take(&mut self, mut rows: Rows, outlet: &mut Outlet) -> Result<()> {
        let task = outlet.task;
        if let Some(held) = &mut self.held {
            let (needed, count) = (Calibration::rows(task) - held.len(), rows.len(task));
            held.append(rows.slice(task, 0..needed.min(count)), task);
            if count < needed {
                return Ok(());
            }
            rows = rows.slice(task, needed..count);
            self.release(outlet)?;
        }
        self.feed(rows, outlet)
    }

    /// Learns what is still waiting for more rows, and checks the final weights.
    pub fn end(&mut self, outlet: &mut Outlet) -> Result<()> {
        self.release(outlet)?;
        self.ended = true;
        if self.fed == 0 {
            return Ok(());
        }
        self.feeds.iter_mut().for_each(Feed::end);
        let last = self.last.clone();
        self.play(&Arrivals { rows: last.view(), scoring: &[], copies: &[] }, outlet)?;
        for (feed, tape) in self.feeds.iter_mut().zip(&mut *outlet.tapes) {
            feed.probe(outlet.task, last.view().row(outlet.task, 0), tape)?;
        }
        outlet.engine.play(outlet.tapes, &mut self.tallies)
    }

    fn release(&mut self, outlet: &mut Outlet) -> Result<()> {
        let Some(held) = self.held.take() else { return Ok(()) };
        self.calibration = Calibration::new(outlet.task, held.view());
        self.feeds = feeds(&self.keys, outlet.task, &self.calibration);
        self.feed(held.view(), outlet)
    }

    fn feed(&mut self, rows: Rows, outlet: &mut Outlet) -> Result<()> {
        let (task, count) = (outlet.task, rows.len(outlet.task));
        if count == 0 {
            return Ok(());
        }
        let each = || (0..count).map(|index| rows.row(task, index));
        let mut segment_end = 0;
        let scoring = each().zip(self.fed..).map(|(row, number)| {
            self.baselines.take(row.y, number >= task.burn_in);
            let Some(scored) = number.checked_sub(task.burn_in) else { return 0 };
            if scored >= segment_end {
                segment_end = self.windows.segment_end(scored);
            }
            if scored + 1 == segment_end { SCORE | CLOSE } else { SCORE }
        });
        let scoring: Vec<u32> = scoring.collect();
        let copies: Vec<Arc<[f64]>> = match self.feeds.iter().any(Feed::keeps_rows) {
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

    fn play(&mut self, arrivals: &Arrivals, outlet: &mut Outlet) -> Result<()> {
        self.feeds.iter_mut().for_each(Feed::rewind);
        let strides: usize = self.keys.iter().map(|key| key.layout.stride()).sum();
        let serial = self.feeds.len() == 1
            || arrivals.scoring.len() * strides < SERIAL_VALUES && !self.ended;
        loop {
            let mut room = outlet.engine.room();
            room.steps = room.steps.min((TAPE_VALUES / strides).max(16));
            let fill =
                |(feed, tape): (&mut Feed, &mut Tape)| feed.fill(outlet.task, arrivals, room, tape);
            if serial {
                self.feeds.iter_mut().zip(&mut *outlet.tapes).try_for_each(fill)?;
            } else {
                self.feeds.par_iter_mut().zip(&mut *outlet.tapes).try_for_each(fill)?;
            }
            if outlet.tapes.iter().all(|tape| tape.heads.is_empty()) {
                return Ok(());
            }
            outlet.engine.play(outlet.tapes, &mut self.tallies)?;
        }
    }
}

fn feeds(keys: &[FeedKey], task: &Task, calibration: &Calibration) -> Vec<Feed> {
    keys.iter().map(|key| Feed::new(key.clone(), task, calibration)).collect()
}
