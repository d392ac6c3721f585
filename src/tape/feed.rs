//! Turns rows into tapes of steps. Learners that use the same rows in the same order share a
//! feed, so batches, replay and epochs cost the kernels nothing.

use std::sync::Arc;

use super::plan::Plan;
use super::row_order::{Kept, Order, Use};
use super::variance_caps::VarianceCaps;
use super::{APPLY, CLOSE, LEARN, PROBE, Room, StepHeader, StepLayout, Tape, ends_block};

use serde::{Deserialize, Serialize};

use crate::error::{Result, fail};
use crate::features::rows::{Row, Rows};
use crate::features::scale::{Calibration, Scaler};
use crate::limits;
use crate::math::linear::product;
use crate::math::loss::Loss;
use crate::task::Task;

/// What tells one feed from another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeedKey {
    pub plan: Plan,
    pub exact: bool,
    pub whole_batches: bool,
    /// Whether its kernels take blocks, on a back end that has them.
    pub blocked: bool,
    pub layout: StepLayout,
}

/// Rows on offer to every feed.
pub struct Arrivals<'a> {
    pub rows: Rows<'a>,
    /// Each row's `SCORE` and `CLOSE`.
    pub scoring: &'a [u16],
    /// A copy of each row, if any feed keeps rows.
    pub copies: &'a [Arc<[f64]>],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feed {
    pub key: FeedKey,
    pub order: Order,
    scaler: Scaler,
    targets: Vec<(f64, f64)>,
    units: Vec<f64>,
    #[serde(rename = "ceilings")]
    variance_caps: VarianceCaps,
    /// How many of the rows on offer have been taken.
    taken: usize,
    /// The steps of a block that is not yet whole.
    open_block: Tape,
    ended: bool,
}

impl Feed {
    pub fn new(key: FeedKey, task: &Task, calibration: &Calibration) -> Self {
        let unit = calibration.unit();
        let mut units: Vec<f64> =
            calibration.targets.iter().map(|target| target.1 / unit).collect();
        units.resize(task.outputs(), 1.0);
        Self {
            order: Order::new(key.plan, key.whole_batches),
            scaler: Scaler::new(task, key.exact, key.plan.freeze_after, calibration),
            targets: calibration.targets.clone(),
            units,
            variance_caps: VarianceCaps::new(task),
            taken: 0,
            open_block: Tape::default(),
            ended: false,
            key,
        }
    }

    pub fn scaler(&self) -> &Scaler {
        &self.scaler
    }

    /// Steps that the engine has not been given yet. None of them closes a segment.
    pub fn open_block(&self) -> &Tape {
        &self.open_block
    }

    /// Call before offering other rows.
    pub fn rewind(&mut self) {
        self.taken = 0;
    }

    /// The stream is over.
    pub fn end(&mut self) {
        self.ended = true;
        self.order.end();
    }

    /// Writes as many steps as there is room for. An empty tape means that all is done.
    pub fn fill(
        &mut self,
        task: &Task,
        arrivals: &Arrivals,
        room: Room,
        tape: &mut Tape,
    ) -> Result<()> {
        tape.clear();
        self.open_block.move_last(self.open_block.headers.len(), tape);
        let (mut in_whole_batch, mut in_block) = (false, tape.headers.len());
        let blocked = self.key.blocked && room.blocks;
        while in_whole_batch
            || in_block > 0
            || tape.headers.len() < room.steps && tape.segments < room.segments
        {
            if let Some(next) = self.order.next() {
                in_whole_batch = self.key.whole_batches && next.actions & (LEARN | APPLY) == LEARN;
                self.write(task, arrivals, &next, tape)?;
                let ends = ends_block(in_block + 1, tape.headers[tape.headers.len() - 1]);
                in_block = if blocked && !ends { in_block + 1 } else { 0 };
            } else if self.taken == arrivals.scoring.len() {
                break;
            } else if !self.order.allow_epochs(u32::MAX) {
                self.take(task, arrivals);
            }
        }
        let over = self.ended && !self.order.has_epochs_left();
        tape.move_last(if blocked && !over { in_block } else { 0 }, &mut self.open_block);
        let row_bytes = (task.features + task.targets + 8) * size_of::<f64>();
        if self.order.kept_rows() > limits::KEPT_BYTES / row_bytes {
            let (rows, most) = (self.order.kept_rows(), limits::KEPT_BYTES >> 30);
            fail!(
                Data,
                "keeping {rows} rows for epochs, replay or a batch is past the limit of {most} GiB"
            );
        }
        Ok(())
    }

    /// Writes one step that only predicts `row`, to find learners that the last update broke.
    pub fn probe(&mut self, task: &Task, row: Row, tape: &mut Tape) -> Result<()> {
        tape.clear();
        self.write_row(task, row, &Use { row: None, actions: PROBE, batch: 0, update: 0 }, tape)
    }

    fn take(&mut self, task: &Task, arrivals: &Arrivals) {
        let row = arrivals.rows.row(task, self.taken);
        self.scaler.observe(row.x);
        let index = self.order.arrived;
        let copy = arrivals.copies.get(self.taken).filter(|_| self.order.keeps_rows());
        let kept = copy.map(|values| Kept { index, values: values.clone() });
        self.order.arrive(
            arrivals.scoring[self.taken],
            row.weight > 0.0 && row.is_labelled(),
            kept,
        );
        self.taken += 1;
    }

    fn write(
        &mut self,
        task: &Task,
        arrivals: &Arrivals,
        next: &Use,
        tape: &mut Tape,
    ) -> Result<()> {
        let row = match &next.row {
            Some(kept) => {
                let (x, rest) = kept.values.split_at(task.features);
                Row { x, y: &rest[..task.targets], weight: rest[task.targets] }
            }
            // With nothing on offer this ends a short batch, and the row plays no part.
            None => arrivals.rows.row(task, self.taken.saturating_sub(1)),
        };
        self.write_row(task, row, next, tape)
    }

    fn write_row(&mut self, task: &Task, row: Row, next: &Use, tape: &mut Tape) -> Result<()> {
        let (actions, arrived) = (next.actions, self.order.arrived as u32);
        tape.headers.push(StepHeader {
            actions,
            arrived,
            batch: next.batch,
            segment: tape.segments as u16,
            row: next.row.as_ref().map_or(arrived - 1, |kept| kept.index as u32),
        });
        tape.segments += usize::from(actions & CLOSE != 0);

        let (layout, first) = (self.key.layout, tape.values.len());
        tape.values.resize(first + layout.stride(), 0.0);
        let (leading, rest) = tape.values[first..].split_at_mut(StepLayout::LEADING);
        let (x, rest) = rest.split_at_mut(layout.features);
        let (targets, rest) = rest.split_at_mut(layout.outputs);
        let (units, variance_caps) = rest.split_at_mut(layout.outputs);
        x[layout.features - 1] = 1.0;
        x.iter_mut().zip(self.scaler.scaled(row.x)).for_each(|(to, value)| *to = value);
        let energy = product(x, x);
        leading.copy_from_slice(&[
            row.weight,
            1.0 / row.weight.max(1e-20),
            next.update as f64,
            energy,
        ]);
        let mut fits = energy < limits::MAGNITUDE * limits::MAGNITUDE;
        match task.loss {
            _ if !row.is_labelled() => {}
            Loss::Softmax => targets[row.y[0] as usize] = 1.0,
            _ => {
                for ((to, y), (shift, spread)) in targets.iter_mut().zip(row.y).zip(&self.targets) {
                    *to = (y - shift) / spread;
                    fits &= to.abs() < limits::MAGNITUDE;
                }
            }
        }
        if !fits {
            let largest =
                x.iter().chain(&*targets).fold(0.0, |most: f64, value| most.max(value.abs()));
            fail!(
                Data,
                "row {} reaches {largest:.1e} after scaling, which is too large for 32-bit floats; \
                 use --scale auto with a burn-in that shows each column's usual size",
                self.order.arrived - 1
            );
        }
        // One target has no other to be weighed against.
        if layout.outputs > 1 {
            units.copy_from_slice(&self.units);
        }
        if layout.variance_caps {
            if actions & LEARN != 0 {
                self.variance_caps.take(x);
            }
            variance_caps
                .iter_mut()
                .zip(self.variance_caps.each())
                .for_each(|(to, variance_cap)| *to = variance_cap);
        }
        Ok(())
    }
}
