//! Turns rows into tapes of steps, which are all that a kernel knows of the stream.

mod feed;
pub mod fixed_weight_passes;
mod late_labels;
pub mod order_settings;
mod row_order;
mod variance_caps;

pub use feed::{Arrivals, Feed, FeedKey};
pub use row_order::{Ages, KeptRow};

use crate::format::{Persist, stored};

/// Add the prediction's scores to the open segment.
pub const SCORE: u16 = 1;
/// Report the segment's sums and open the next.
pub const CLOSE: u16 = 2;
/// Learn from this row.
pub const LEARN: u16 = 4;
/// The batch ends here: update the weights.
pub const APPLY: u16 = 8;
/// Predict, though nothing is scored or learned.
pub const PROBE: u16 = 16;

/// The most steps that a blocked kernel takes together.
pub const BLOCK: usize = 4;
/// The most steps that a Kalman filter takes together on the CPU.
pub const KALMAN_BLOCK: usize = 128;

/// Whether a block ends with its `steps`th step. That never depends on how rows were chunked.
pub fn ends_block(steps: usize, most: usize, last: StepHeader) -> bool {
    steps >= most || last.actions & CLOSE != 0
}

/// The integers of a step.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct StepHeader {
    pub actions: u16,
    /// Segments closed earlier on this tape.
    pub segment: u16,
    /// Rows that have arrived; a learner that diverges here is marked with it.
    pub arrived: u32,
    /// Rows in the batch so far.
    pub batch: u32,
    /// The row's place in the stream, which keys its bootstrap counts.
    pub row: u32,
}

/// Where a step's numbers are: four leading ones, then x, targets, units and variance caps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StepLayout {
    pub features: usize,
    pub outputs: usize,
    pub variance_caps: bool,
}

impl StepLayout {
    pub const LEADING: usize = 4;

    pub fn stride(&self) -> usize {
        Self::LEADING + self.features * (1 + usize::from(self.variance_caps)) + 2 * self.outputs
    }

    #[inline(always)]
    pub fn step<'a, S: Copy>(&self, header: StepHeader, values: &'a [S]) -> Step<'a, S> {
        let (leading, values) = values.split_at(Self::LEADING);
        let (x, values) = values.split_at(self.features);
        let (targets, values) = values.split_at(self.outputs);
        let (units, variance_caps) = values.split_at(self.outputs);
        Step {
            actions: header.actions,
            batch: header.batch,
            weight: leading[0],
            inverse_weight: leading[1],
            update: leading[2],
            energy: leading[3],
            x,
            targets,
            units,
            variance_caps,
        }
    }
}

/// One row, and what to do with it. All that learners share is worked out here, once.
#[derive(Default)]
pub struct Step<'a, S> {
    pub actions: u16,
    pub batch: u32,
    pub weight: S,
    /// One over the weight.
    pub inverse_weight: S,
    /// The number of the update, from 1.
    pub update: S,
    /// x · x.
    pub energy: S,
    pub x: &'a [S],
    /// 0 or 1 for each class.
    pub targets: &'a [S],
    /// Each target's spread, over the largest.
    pub units: &'a [S],
    /// See `VarianceCaps`.
    pub variance_caps: &'a [S],
}

impl<S> Step<'_, S> {
    #[inline(always)]
    pub fn learns(&self) -> bool {
        self.actions & LEARN != 0
    }

    #[inline(always)]
    pub fn applies(&self) -> bool {
        self.actions & APPLY != 0
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tape {
    pub headers: Vec<StepHeader>,
    pub values: Vec<f64>,
    pub segments: usize,
}

impl Tape {
    pub fn clear(&mut self) {
        self.headers.clear();
        self.values.clear();
        self.segments = 0;
    }

    /// Moves the last `steps` steps, which close no segment, to the end of `other`.
    pub fn move_last(&mut self, steps: usize, other: &mut Self) {
        let kept = self.headers.len() - steps;
        let stride = self.values.len() / self.headers.len().max(1);
        other.headers.extend(self.headers.drain(kept..));
        other.values.extend(self.values.drain(kept * stride..));
    }
}

impl Persist for Tape {
    type Stored = stored::Tape;

    fn store(&self) -> Self::Stored {
        let headers =
            self.headers.iter().map(|&StepHeader { actions, segment, arrived, batch, row }| {
                stored::StepHeader { actions, segment, arrived, batch, row }
            });
        Self::Stored { headers: headers.collect(), values: self.values.clone().into() }
    }

    fn restore(&mut self, stored: Self::Stored) {
        let headers = stored.headers.into_iter().map(
            |stored::StepHeader { actions, segment, arrived, batch, row }| StepHeader {
                actions,
                segment,
                arrived,
                batch,
                row,
            },
        );
        *self = Self { headers: headers.collect(), values: stored.values.into(), segments: 0 };
    }
}

/// The most that a back end takes on one tape.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub steps: usize,
    pub segments: usize,
    /// Whether blocked kernels need whole blocks.
    pub blocks: bool,
    /// Whether to fill the next tape while it takes this one. The CPU's cores have better to do.
    pub overlaps: bool,
}
