//! One kernel at one size on one device: checked, then timed.

use std::time::Instant;

use serde::Serialize;

use crate::engine::{Backend, Device, Spent};
use crate::error::{Result, fail};
use crate::features::scaling::Scale;
use crate::grid::Grid;
use crate::learners::Family;
use crate::rows::Rows;
use crate::source::{Stream, StreamKind};
use crate::sweep::Sweep;
use crate::task::Task;
use crate::trainer::Placement;

/// Rows on which a kernel is checked before it is timed.
const CHECKED_ROWS: usize = 64;
const STREAM_ROWS: usize = 4096;
const TOLERANCE: f64 = 1e-3;

/// One measurement.
#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    /// Among [`Bench::devices`](super::Bench::devices).
    pub device: usize,
    /// The kernel's family.
    pub family: &'static str,
    /// Its features.
    pub features: usize,
    /// How many learners ran.
    pub learners: usize,
    /// Learners times rows, over `seconds`.
    pub updates_per_second: f64,
    /// By a nominal count for each update: 4d for gradient learners, 3d² + 4d for exact ones, and
    /// 8 for each weight of a network.
    pub gigaflops: f64,
    /// Opening the device, compiling, and setting the learners up.
    pub startup_seconds: f64,
    /// Wall-clock time of the timed rows.
    pub seconds: f64,
    /// Where that went.
    pub spent: Spent,
    /// All the time before the timed rows.
    #[serde(skip)]
    overhead: f64,
}

pub fn grid(family: &'static Family, features: usize, learners: usize) -> Result<Grid> {
    let plain = if family.losses[0].classifies() {
        Task::classification(features, 2)
    } else {
        Task::regression(features)
    };
    let task = Task { scale: Scale::None, intercept: false, burn_in: 0, ..plain };
    let shape: &[&str] = if family.is_network() { &["hidden=32x32", "batch=32"] } else { &[] };
    Grid::parse(
        &task,
        &[family.name],
        &[shape, &[&format!("{}:{learners}", family.tame_range)]].concat(),
    )
}

impl Measurement {
    /// Times it for about `seconds`.
    pub(super) fn measure(
        family: &'static Family,
        features: usize,
        learners: usize,
        device: usize,
        placement: &Placement,
        seconds: f64,
    ) -> Result<(Self, Device)> {
        let grid = grid(family, features, learners)?;
        let kind = if grid.task().loss.classifies() {
            StreamKind::Classes
        } else {
            StreamKind::Stationary
        };
        let data = Stream { rows: STREAM_ROWS as u64, features, ..Stream::new(kind) }.generate();
        let rows = |count: usize| Rows::new(&data.x[..count * features], &data.y[..count]);
        let checked = [0, learners / 2, learners - 1];
        let mut reference = Sweep::new(grid.pick(&checked), Backend::Reference)?;

        let began = Instant::now();
        let mut sweep = Sweep::new(grid, placement.clone())?;
        let startup_seconds = began.elapsed().as_secs_f64();
        sweep.learn(rows(CHECKED_ROWS))?;
        reference.learn(rows(CHECKED_ROWS))?;
        for (place, learner) in checked.into_iter().enumerate() {
            let x = &data.x[CHECKED_ROWS * features..][..CHECKED_ROWS * features];
            let (found, wanted) =
                (sweep.predict(learner, x)?.values, reference.predict(place, x)?.values);
            let distance: f64 = found.iter().zip(&wanted).map(|(a, b)| (a - b).powi(2)).sum();
            let error = (distance / wanted.iter().map(|value| value * value).sum::<f64>()).sqrt();
            if error.is_nan() || error > TOLERANCE {
                let (name, on) = (sweep.grid().describe(learner), sweep.device().name);
                fail!(
                    Device,
                    "{name} on {features} features is {error:.1e} away from the reference on {on}"
                );
            }
        }
        let overhead = began.elapsed().as_secs_f64();

        // Each round is longer than the last, and only the last counts: the first rows of a
        // stream close a window each, and a GPU's submissions are still growing.
        let (mut count, mut timed) = (CHECKED_ROWS, None);
        while timed.is_none_or(|(took, _)| took < seconds / 2.0) {
            count = timed
                .map_or(count, |(took, _): (f64, Spent)| {
                    (count as f64 * (seconds / took).min(8.0)) as usize
                })
                .next_multiple_of(32);
            let (before, round) = (sweep.0.spent(), Instant::now());
            (0..count)
                .step_by(STREAM_ROWS)
                .try_for_each(|done| sweep.learn(rows((count - done).min(STREAM_ROWS))))?;
            sweep.wait()?;
            timed = Some((round.elapsed().as_secs_f64(), sweep.0.spent().since(before)));
        }
        let (seconds, spent) = timed.unwrap_or_default();
        let flops = match &sweep.0.groups()[0].kernel.network {
            Some(shape) => {
                8 * shape.layers.iter().map(|layer| layer.inputs * layer.units).sum::<usize>()
            }
            None => 4 * features + usize::from(family.is_exact()) * 3 * features * features,
        };
        let updates_per_second = (learners * count) as f64 / seconds;
        let gigaflops = updates_per_second * flops as f64 / 1e9;
        let measurement = Self {
            device,
            family: family.name,
            features,
            learners,
            updates_per_second,
            gigaflops,
            startup_seconds,
            seconds,
            spent,
            overhead,
        };
        Ok((measurement, sweep.device()))
    }

    /// The whole time of a job at this speed.
    pub(super) fn job_seconds(&self, learners: usize, rows: u64) -> f64 {
        self.startup_seconds + learners as f64 * rows as f64 / self.updates_per_second
    }

    /// About the least that a larger size would take to check and time.
    pub(super) fn least_seconds(&self, learners: usize) -> f64 {
        let learning = (2 * CHECKED_ROWS * learners) as f64 / self.updates_per_second;
        // Setting learners up costs as much as a few hundred rows on the CPU.
        self.overhead + learning * if self.device == 0 { 4.0 } else { 1.5 }
    }
}
