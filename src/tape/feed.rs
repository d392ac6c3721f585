//! Writes the tape of the learners that use the same rows in the same order and on the same scale.
//! So batches, replay and epochs cost the kernels nothing.

use std::collections::HashMap;
use std::sync::Arc;

use super::order_settings::Plan;
use super::row_order::{KeptRow, RowOrder, RowUse};
use super::variance_caps::VarianceCaps;
use super::{APPLY, CLOSE, LEARN, PROBE, Room, StepHeader, StepLayout, Tape, ends_block};
use crate::error::{Result, fail};
use crate::features::growing_columns::Rescaling;
use crate::features::row_chunk::{Row, RowChunk};
use crate::features::scaling::Scaler;
use crate::format::{Persist, stored};
use crate::limits;
use crate::math::linear::product;

/// What tells one feed from another.
#[derive(Clone, Debug, PartialEq)]
pub struct FeedKey {
    /// The number of its learners' structure in the grid.
    pub structure: usize,
    pub plan: Plan,
    /// Whether its learners fit exactly, so that their scale must not move.
    pub exact: bool,
    pub whole_batches: bool,
    /// The most steps that its kernels take together, on a back end that has blocks.
    pub block_steps: usize,
    pub layout: StepLayout,
}

/// Rows on offer to every feed of one structure.
pub struct Arrivals<'a> {
    pub rows: &'a RowChunk<'a>,
    /// Each row's `SCORE` and `CLOSE`. Rows without an entry are not on offer.
    pub scoring: &'a [u16],
    /// A copy of each row, if any feed keeps rows.
    pub copies: &'a [Arc<[f64]>],
}

#[derive(Clone, Debug)]
pub struct Feed {
    pub key: FeedKey,
    pub order: RowOrder,
    pub scaler: Scaler,
    /// Each target's spread, over the largest.
    units: Vec<f64>,
    variance_caps: VarianceCaps,
    /// How many of the rows on offer have been taken.
    taken: usize,
    /// Whether the scaler has seen the next of them.
    has_observed: bool,
    /// What the learners' weights must be carried over, after the last tape and before the next.
    pub rescalings: Vec<Rescaling>,
    /// The steps of a block that is not yet whole. None of them closes a segment.
    pub open_block: Tape,
}

impl Feed {
    pub fn new(key: FeedKey, scaler: &Scaler) -> Self {
        Self {
            order: RowOrder::new(key.plan, key.whole_batches),
            scaler: scaler.for_feed(key.exact),
            units: units(scaler, key.layout),
            variance_caps: VarianceCaps::new(key.layout.features, scaler.is_automatic()),
            taken: 0,
            has_observed: false,
            rescalings: Vec::new(),
            open_block: Tape::default(),
            key,
        }
    }

    pub fn store(&self) -> stored::Feed {
        stored::Feed {
            order: self.order.store_with_rows(),
            scaler: self.scaler.store(),
            variance_caps: self.variance_caps.store(),
            open_block: self.open_block.store(),
        }
    }

    /// `kept` has the kept rows by number.
    pub fn restore(&mut self, stored: stored::Feed, kept: &HashMap<u64, Arc<[f64]>>) -> Result<()> {
        self.scaler.restore(stored.scaler);
        self.units = units(&self.scaler, self.key.layout);
        self.variance_caps.restore(stored.variance_caps);
        self.open_block.restore(stored.open_block);
        self.order.restore_with_rows(stored.order, kept)
    }

    /// Goes on from where `other` is, for copies of its learners that have taken all its steps.
    pub fn follow(&mut self, other: &Self) {
        *self = Self { key: self.key.clone(), open_block: Tape::default(), ..other.clone() };
    }

    /// Call before offering other rows.
    pub fn rewind(&mut self) {
        self.taken = 0;
    }

    /// Writes as many steps as there is room for. Returns whether there may be more.
    /// Once the stream has `ended`, a last short block is written too.
    pub fn fill(
        &mut self,
        arrivals: &Arrivals,
        room: Room,
        ended: bool,
        tape: &mut Tape,
    ) -> Result<bool> {
        tape.clear();
        self.open_block.move_last(self.open_block.headers.len(), tape);
        let block = if room.blocks { self.key.block_steps } else { 1 };
        let mut in_whole_batch = false;
        let mut in_block = tape.headers.len();
        let mut has_more = true;
        while in_whole_batch
            || in_block > 0
            || tape.headers.len() < room.steps && tape.segments < room.segments
        {
            let next = if let Some(next) = self.order.next() {
                next
            } else if self.taken == arrivals.scoring.len() {
                has_more = false;
                break;
            } else if self.order.allow_epochs(u32::MAX)
                || self.order.label_before(arrivals.rows.stamps.get(self.taken))
            {
                continue;
            } else if self.changes_scale(arrivals) {
                return Ok(true);
            } else {
                self.take_row(arrivals)
            };
            in_whole_batch = self.key.whole_batches && next.actions & (LEARN | APPLY) == LEARN;
            self.write_use(arrivals.rows, &next, tape)?;
            let ends = ends_block(in_block + 1, block, tape.headers[tape.headers.len() - 1]);
            in_block = if ends { 0 } else { in_block + 1 };
        }
        let over = ended && !self.order.has_epochs_left();
        tape.move_last(if !over { in_block } else { 0 }, &mut self.open_block);
        Ok(has_more)
    }

    /// Writes one step that only predicts `row`, to find learners that the last update broke.
    pub fn probe(&mut self, row: Row, tape: &mut Tape) -> Result<()> {
        tape.clear();
        self.write_step(row, &RowUse { row: None, actions: PROBE, batch: 0, update: 0 }, tape)
    }

    /// Shows the next row to the scaler, and returns whether the tape must end before that row.
    fn changes_scale(&mut self, arrivals: &Arrivals) -> bool {
        let row = arrivals.rows.row(self.taken);
        let is_new = !std::mem::replace(&mut self.has_observed, true);
        if is_new && row.is_learned() && self.order.arrived < self.key.plan.freeze_after {
            match self.scaler.meters.subtract_from_row(row) {
                Some(measured) => self.scaler.observe(&measured.x, &mut self.rescalings),
                None => self.scaler.observe(row.x, &mut self.rescalings),
            }
        }
        !self.rescalings.is_empty()
    }

    fn take_row(&mut self, arrivals: &Arrivals) -> RowUse {
        let index = self.order.arrived;
        let counts = arrivals.rows.row(self.taken).is_learned();
        self.has_observed = false;
        let copy = arrivals.copies.get(self.taken).filter(|_| self.order.keeps_rows());
        let kept = copy.map(|values| KeptRow { index, values: values.clone() });
        let scoring = arrivals.scoring[self.taken];
        self.taken += 1;
        self.order.arrive(scoring, counts, kept, arrivals.rows.stamps.get(self.taken - 1))
    }

    fn write_use(&mut self, rows: &RowChunk, next: &RowUse, tape: &mut Tape) -> Result<()> {
        let row = match &next.row {
            Some(kept) => {
                let (x, rest) = kept.values.split_at(rows.features);
                Row { x, y: &rest[..rows.targets], weight: rest[rows.targets] }
            }
            // With nothing on offer this ends a short batch, and the row plays no part.
            None => rows.row(self.taken.saturating_sub(1)),
        };
        self.write_step(row, next, tape)
    }

    fn write_step(&mut self, row: Row, next: &RowUse, tape: &mut Tape) -> Result<()> {
        let measured = self.scaler.meters.subtract_from_row(row);
        let row =
            measured.as_ref().map_or(row, |measured| Row { x: &measured.x, y: &measured.y, ..row });
        let arrived = self.order.arrived as u32;
        tape.headers.push(StepHeader {
            actions: next.actions,
            arrived,
            batch: next.batch,
            segment: tape.segments as u16,
            row: next.row.as_ref().map_or(arrived - 1, |kept| kept.index as u32),
        });
        tape.segments += usize::from(next.actions & CLOSE != 0);

        let layout = self.key.layout;
        let first = tape.values.len();
        tape.values.resize(first + layout.stride(), 0.0);
        // Such a row only keeps its place. Its values must not make a learner diverge.
        if next.actions == 0 && !row.is_learned() {
            return Ok(());
        }
        let (leading, rest) = tape.values[first..].split_at_mut(StepLayout::LEADING);
        let (x, rest) = rest.split_at_mut(layout.features);
        let (targets, rest) = rest.split_at_mut(layout.outputs);
        let (units, caps) = rest.split_at_mut(layout.outputs);

        // Without an intercept, the last feature takes the place of this 1.
        x[layout.features - 1] = 1.0;
        x.iter_mut().zip(self.scaler.features.apply(row.x)).for_each(|(to, value)| *to = value);
        let energy = product(x, x);
        let inverse_weight = 1.0 / row.weight.max(1e-20);
        leading.copy_from_slice(&[row.weight, inverse_weight, next.update as f64, energy]);
        let mut fits = energy < limits::MAGNITUDE * limits::MAGNITUDE;
        if row.is_labelled() && layout.outputs > row.y.len() {
            // One target with several outputs is a class under softmax.
            targets[row.y[0] as usize] = 1.0;
        } else if row.is_labelled() {
            for (to, value) in targets.iter_mut().zip(self.scaler.targets.apply(row.y)) {
                *to = value;
                fits &= value.abs() < limits::MAGNITUDE;
            }
        }
        if !fits {
            let largest =
                x.iter().chain(&*targets).fold(0.0, |most: f64, value| most.max(value.abs()));
            fail!(
                Data,
                "row {} reaches {largest:.1e} after scaling, which is too large for 32-bit floats; \
                 use `scale=auto` with a burn-in that shows each column's usual size",
                arrived - 1
            );
        }
        // One target has no other to be weighed against.
        if layout.outputs > 1 {
            units.copy_from_slice(&self.units);
        }
        if layout.variance_caps {
            if next.actions & LEARN != 0 {
                self.variance_caps.take(x);
            }
            caps.iter_mut().zip(self.variance_caps.each()).for_each(|(to, cap)| *to = cap);
        }
        Ok(())
    }
}

fn units(scaler: &Scaler, layout: StepLayout) -> Vec<f64> {
    let largest = scaler.error_unit();
    let mut units: Vec<f64> =
        scaler.targets.spreads.iter().map(|spread| spread / largest).collect();
    units.resize(layout.outputs, 1.0);
    units
}
