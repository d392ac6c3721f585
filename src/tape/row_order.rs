//! The order in which rows are used: batches, late labels, freezing, replay and epochs.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::late_labels::LateLabels;
use super::order_settings::{Plan, Replay};
use super::{APPLY, LEARN};
use crate::error::{Error, Result};
use crate::features::row_chunk::Stamp;
use crate::format::{Persist, persist, stored};
use crate::table_shape::Lateness;

/// A row that is needed after its turn. Feeds share it, and the last to drop it frees it.
#[derive(Clone, Debug)]
pub struct KeptRow {
    /// Its place in the stream, from 0.
    pub index: u64,
    /// Features, targets and weight, unscaled.
    pub values: Arc<[f64]>,
}

/// One use of a row.
#[derive(Clone, Debug)]
pub struct RowUse {
    /// `None` is the row that arrived last.
    pub row: Option<KeptRow>,
    pub actions: u16,
    pub batch: u32,
    pub update: u64,
}

/// How long before their use the learned rows had arrived, in rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ages {
    pub uses: u64,
    pub sum: f64,
    pub most: u64,
}
persist!(Ages => Ages { uses, sum, most });

#[derive(Clone, Debug)]
pub struct RowOrder {
    plan: Plan,
    /// The rule goes over a batch several times, so its steps must come together.
    whole_batches: bool,
    random: Xoshiro256PlusPlus,
    queue: VecDeque<RowUse>,
    pub arrived: u64,
    pub ages: Ages,
    pub updates: u64,
    in_batch: u32,
    open_batch: Vec<KeptRow>,
    awaiting_label: VecDeque<Option<KeptRow>>,
    /// In its place, where a delay counts steps of time.
    late_labels: LateLabels,
    labelled: u64,
    buffer: Vec<KeptRow>,
    /// Replay updates so far, and draws still owed to the one under way.
    replayed: u64,
    draws_left: u32,
    training_set: Vec<KeptRow>,
    ending: Option<Ending>,
    /// The last epoch that may begin, so that a caller can save or validate between epochs.
    epoch_limit: u32,
}
persist!(RowOrder => OrderProgress { random, arrived, updates, in_batch, labelled, replayed, epoch_limit; ages });

/// Progress through the work that is left once no more rows will be learned.
#[derive(Clone, Copy, Debug)]
struct Ending {
    epoch: u32,
    next: usize,
}

impl RowOrder {
    pub fn new(plan: Plan, whole_batches: bool) -> Self {
        Self {
            plan,
            whole_batches,
            random: Xoshiro256PlusPlus::seed_from_u64(plan.seed),
            queue: VecDeque::new(),
            arrived: 0,
            ages: Ages::default(),
            updates: 0,
            in_batch: 0,
            open_batch: Vec::new(),
            awaiting_label: VecDeque::new(),
            late_labels: LateLabels::default(),
            labelled: 0,
            buffer: Vec::new(),
            replayed: 0,
            draws_left: 0,
            training_set: Vec::new(),
            ending: None,
            epoch_limit: 1,
        }
    }

    /// Whether `arrive` must be given its rows.
    pub fn keeps_rows(&self) -> bool {
        !self.is_frozen() && (self.plan.epochs > 1 || !self.learns_on_arrival())
    }

    pub fn kept_rows(&self) -> usize {
        self.awaiting_label.len()
            + self.late_labels.count()
            + self.open_batch.len()
            + self.buffer.len()
            + self.training_set.len()
    }

    pub fn kept(&self) -> impl Iterator<Item = &KeptRow> {
        let waiting = self.awaiting_label.iter().flatten().chain(&self.open_batch);
        waiting.chain(self.late_labels.rows()).chain(&self.buffer).chain(&self.training_set)
    }

    /// The rows that are kept for later epochs; in their order, until those begin.
    pub fn training_set(&self) -> &[KeptRow] {
        &self.training_set
    }

    /// With each kept row as its number.
    pub fn store_with_rows(&self) -> stored::RowOrder {
        let numbers =
            |rows: &[KeptRow]| rows.iter().map(|row| row.index).collect::<Vec<_>>().into();
        let late = self.late_labels.waiting.iter().flat_map(|(&clock, rows)| {
            rows.iter().flat_map(move |(step, row)| [clock.into(), *step, row.index])
        });
        stored::RowOrder {
            late_labels: late.collect::<Vec<_>>().into(),
            progress: self.store(),
            open_batch: numbers(&self.open_batch),
            awaiting_label: self
                .awaiting_label
                .iter()
                .map(|row| Some(row.as_ref()?.index))
                .collect(),
            buffer: numbers(&self.buffer),
            training_set: numbers(&self.training_set),
            ending: self.ending.map(|Ending { epoch, next }| stored::Ending { epoch, next }),
        }
    }

    pub fn restore_with_rows(
        &mut self,
        stored: stored::RowOrder,
        kept: &HashMap<u64, Arc<[f64]>>,
    ) -> Result<()> {
        let row = |index: u64| match kept.get(&index) {
            Some(values) => Ok(KeptRow { index, values: values.clone() }),
            None => Err(Error::Data(format!("the checkpoint lacks row {index}"))),
        };
        let rows =
            |numbers: stored::Packed<u64>| numbers.0.into_iter().map(row).collect::<Result<_>>();
        let awaiting = stored.awaiting_label.into_iter().map(|number| number.map(row).transpose());
        *self = Self {
            open_batch: rows(stored.open_batch)?,
            awaiting_label: awaiting.collect::<Result<_>>()?,
            buffer: rows(stored.buffer)?,
            training_set: rows(stored.training_set)?,
            ending: stored.ending.map(|stored::Ending { epoch, next }| Ending { epoch, next }),
            ..Self::new(self.plan, self.whole_batches)
        };
        for &[clock, step, number] in stored.late_labels.0.as_chunks().0 {
            self.late_labels.add(clock as u32, step, row(number)?);
        }
        self.restore(stored.progress);
        Ok(())
    }

    /// Whether `end` would lead to more learning.
    pub fn has_work_left(&self) -> bool {
        self.in_batch > 0
            || self.late_labels.count() > 0
            || self.awaiting_label.len() + self.open_batch.len() + self.training_set.len() > 0
    }

    pub fn has_epochs_left(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.epoch < self.plan.epochs)
    }

    /// Lets up to `more` further epochs begin. Returns whether any was waiting.
    pub fn allow_epochs(&mut self, more: u32) -> bool {
        let waiting = self.has_epochs_left();
        if waiting {
            self.epoch_limit = self.epoch_limit.saturating_add(more);
        }
        waiting
    }

    pub fn skip_epochs(&mut self) {
        self.ending = Some(Ending { epoch: self.plan.epochs, next: 0 });
        self.training_set = Vec::new();
    }

    fn is_frozen(&self) -> bool {
        self.arrived >= self.plan.freeze_after
    }

    fn learns_on_arrival(&self) -> bool {
        let is_late = self.plan.label_delay > 0 || self.plan.lateness != Lateness::Rows;
        !is_late && self.plan.replay.is_none() && !self.whole_batches
    }

    fn clock(&self, stamp: Stamp) -> u32 {
        if self.plan.lateness == Lateness::SharedSteps { 0 } else { stamp.series }
    }

    /// Labels one row whose target is known by the time of the next, and returns whether there was one.
    #[inline]
    pub fn label_before(&mut self, next: Option<&Stamp>) -> bool {
        let Some(&next) = next.filter(|_| self.late_labels.count() > 0) else { return false };
        let step = next.step.saturating_sub(self.plan.label_delay as u64);
        self.late_labels.take_before(self.clock(next), step).map(|row| self.label(row)).is_some()
    }

    /// Takes the next row, and returns its first use, which predicts it with `scoring`.
    /// Call it once `next` runs dry.
    #[inline]
    pub fn arrive(
        &mut self,
        scoring: u16,
        counts: bool,
        kept: Option<KeptRow>,
        stamp: Option<&Stamp>,
    ) -> RowUse {
        let frozen = self.is_frozen();
        self.arrived += 1;
        let kept = kept.filter(|_| counts);
        let mut first = RowUse { row: None, actions: scoring, batch: 0, update: 0 };
        if !frozen && let Some(&stamp) = stamp.filter(|_| self.plan.lateness != Lateness::Rows) {
            if let Some(row) = kept {
                self.late_labels.add(self.clock(stamp), stamp.step, row);
            }
        } else if !frozen && !self.learns_on_arrival() {
            self.awaiting_label.push_back(kept);
            if self.awaiting_label.len() > self.plan.label_delay {
                self.label_oldest();
            }
        } else if !frozen && counts {
            self.training_set.extend(kept.filter(|_| self.plan.epochs > 1));
            first = self.learning_use(None, scoring, self.plan.batch);
        }
        if !frozen && self.is_frozen() {
            self.awaiting_label.clear();
            self.late_labels = LateLabels::default();
            self.end();
        }
        first
    }

    /// No more rows will be learned.
    pub fn end(&mut self) {
        self.ending.get_or_insert(Ending { epoch: 1, next: self.training_set.len() });
    }

    /// The next use, or `None` when another row must arrive first.
    #[inline]
    pub fn next(&mut self) -> Option<RowUse> {
        let may_have_more = self.plan.replay.is_some() || self.ending.is_some();
        while may_have_more && self.queue.is_empty() && (self.draw() || self.wind_down()) {}
        self.queue.pop_front()
    }

    fn label_oldest(&mut self) {
        if let Some(Some(row)) = self.awaiting_label.pop_front() {
            self.label(row);
        }
    }

    fn label(&mut self, row: KeptRow) {
        if self.plan.epochs > 1 {
            self.training_set.push(row.clone());
            if let Some(ending) = &mut self.ending {
                ending.next += 1;
            }
        }
        match self.plan.replay {
            Some(replay) => self.add_to_buffer(row, replay),
            None if self.whole_batches => {
                self.open_batch.push(row);
                if self.open_batch.len() == self.plan.batch as usize {
                    self.close_batch();
                }
            }
            None => self.queue_learning(row, self.plan.batch),
        }
    }

    fn add_to_buffer(&mut self, row: KeptRow, replay: Replay) {
        let place = match self.labelled {
            seen if replay.reservoir && seen >= replay.size as u64 => {
                self.random.random_range(0..=seen)
            }
            seen => seen % replay.size as u64,
        } as usize;
        self.labelled += 1;
        if self.buffer.len() < replay.size {
            self.buffer.push(row);
        } else if place < replay.size {
            self.buffer[place] = row;
        }
    }

    /// Draws one row for a replay update, if any is due.
    fn draw(&mut self) -> bool {
        let Some(replay) = self.plan.replay else { return false };
        let whole = self.plan.batch == Plan::WHOLE_STREAM;
        let batch = if whole { self.buffer.len() as u32 } else { self.plan.batch };
        if self.draws_left == 0 {
            if self.replayed >= replay.updates_due(self.labelled, self.plan.batch) {
                return false;
            }
            self.replayed += 1;
            self.draws_left = batch;
        }
        self.draws_left -= 1;
        let place = match whole {
            true => self.draws_left,
            false => self.random.random_range(0..self.buffer.len() as u32),
        };
        self.queue_learning(self.buffer[place as usize].clone(), batch);
        true
    }

    /// Does one piece of the work after `end`: late labels, the last batch, the other epochs.
    fn wind_down(&mut self) -> bool {
        let Some(Ending { epoch, next }) = self.ending else { return false };
        if !self.awaiting_label.is_empty() {
            self.label_oldest();
        } else if let Some(row) = self.late_labels.take_any() {
            self.label(row);
        } else if let Some(row) = self.training_set.get(next) {
            self.queue_learning(row.clone(), self.plan.batch);
            self.ending = Some(Ending { epoch, next: next + 1 });
        } else if self.in_batch > 0 || !self.open_batch.is_empty() {
            self.close_batch();
        } else if epoch < self.plan.epochs {
            if epoch >= self.epoch_limit {
                return false;
            }
            self.training_set.shuffle(&mut self.random);
            self.ending = Some(Ending { epoch: epoch + 1, next: 0 });
        } else {
            self.training_set = Vec::new();
            return false;
        }
        true
    }

    /// Ends the batch, however short it is.
    fn close_batch(&mut self) {
        let rows = std::mem::take(&mut self.open_batch);
        let size = rows.len() as u32;
        for row in rows {
            self.queue_learning(row, size);
        }
        if self.in_batch > 0 {
            let last = self.next_in_batch(None, APPLY);
            self.queue.push_back(last);
        }
    }

    fn queue_learning(&mut self, row: KeptRow, batch: u32) {
        let next = self.learning_use(Some(row), 0, batch);
        self.queue.push_back(next);
    }

    #[inline]
    fn learning_use(&mut self, row: Option<KeptRow>, scoring: u16, batch: u32) -> RowUse {
        let age = row.as_ref().map_or(0, |row| self.arrived - 1 - row.index);
        self.ages.uses += 1;
        self.ages.sum += age as f64;
        self.ages.most = self.ages.most.max(age);
        self.in_batch += 1;
        self.next_in_batch(row, scoring | LEARN | if self.in_batch == batch { APPLY } else { 0 })
    }

    #[inline]
    fn next_in_batch(&mut self, row: Option<KeptRow>, actions: u16) -> RowUse {
        let next = RowUse { row, actions, batch: self.in_batch, update: self.updates + 1 };
        if actions & APPLY != 0 {
            self.updates += 1;
            self.in_batch = 0;
        }
        next
    }
}
