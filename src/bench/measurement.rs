//! One kernel at one size on one device: checked, then timed.

use std::time::Instant;

use serde::Serialize;

use crate::engine::{Backend, Spent};
use crate::error::{Result, fail};
use crate::features::scaling::Scale;
use crate::grid::Grid;
use crate::input_arrays::Rows;
use crate::learners::Family;
use crate::source::{Generated, Stream, StreamKind};
use crate::sweep::Sweep;
use crate::task::Task;
use crate::trainer::Placement;

/// Rows on which a kernel is checked before it is timed.
const CHECKED_ROWS: usize = 64;
const STREAM_ROWS: usize = 4096;
const TOLERANCE: f64 = 1e-3;
/// The host is timed only after this many rows, as a stream's first windows are the shortest.
const CEILING_WARM_UP_ROWS: usize = 4 * STREAM_ROWS;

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
    /// For a GPU: the updates per second that the host could feed and drain if kernels took no time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_ceiling: Option<f64>,
    /// By a nominal count for each update: 4d for gradient learners, 3d² + 4d for exact ones, and
    /// 8 for each weight of a network.
    pub gigaflops: f64,
    /// Opening the device, compiling, and setting the learners up.
    pub startup_seconds: f64,
    /// Wall-clock time of the timed rows.
    pub seconds: f64,
    /// Where that went.
    pub spent: Spent,
    /// Setting the learners up and checking them.
    #[serde(skip)]
    preparation_seconds: f64,
}

/// A kernel at one size.
#[derive(Clone, Copy)]
pub struct Case {
    pub family: &'static Family,
    pub features: usize,
    pub learners: usize,
}

/// Some rows, and the time that learning them took.
struct Round {
    rows: usize,
    seconds: f64,
    spent: Spent,
}

impl Case {
    pub fn grid(self) -> Result<Grid> {
        let Self { family, features, learners } = self;
        let plain = if family.losses[0].classifies() {
            Task::classification(features, 2)
        } else {
            Task::regression(features)
        };
        let task = Task { scale: Scale::None, intercept: false, burn_in: 0, ..plain };
        let shape: &[&str] = if family.is_network() { &["hidden=32x32", "batch=32"] } else { &[] };
        let axis = format!("{}:{learners}", family.tame_range);
        Grid::parse(&task, &[family.name], &[shape, &[&axis]].concat())
    }

    /// Checks it, and times it for about `seconds`.
    pub fn measure(
        self,
        device: usize,
        placement: &Placement,
        seconds: f64,
    ) -> Result<Measurement> {
        let Self { family, features, learners } = self;
        let grid = self.grid()?;
        let classifies = grid.task().loss.classifies();
        let kind = if classifies { StreamKind::Classes } else { StreamKind::Stationary };
        let data = Stream { rows: STREAM_ROWS as u64, features, ..Stream::new(kind) }.generate();

        let began = Instant::now();
        let mut sweep = Sweep::new(grid, placement.clone())?;
        let startup_seconds = began.elapsed().as_secs_f64();
        self.check(&mut sweep, &data)?;
        let preparation_seconds = began.elapsed().as_secs_f64();
        let round = self.time(&mut sweep, &data, seconds)?;
        let flops = match &sweep.0.groups()[0].kernel.network {
            Some(shape) => {
                8 * shape.layers.iter().map(|layer| layer.inputs * layer.units).sum::<usize>()
            }
            None => 4 * features + usize::from(family.is_exact()) * 3 * features * features,
        };
        drop(sweep);
        let on_gpu = placement.backend == Backend::Gpu;
        let host_ceiling = on_gpu.then(|| self.host_ceiling(placement, &data, seconds / 2.0));
        let updates_per_second = self.rate(&round);
        Ok(Measurement {
            device,
            family: family.name,
            features,
            learners,
            updates_per_second,
            host_ceiling: host_ceiling.transpose()?,
            gigaflops: updates_per_second * flops as f64 / 1e9,
            startup_seconds,
            seconds: round.seconds,
            spent: round.spent,
            preparation_seconds,
        })
    }

    /// Fails unless the first, middle and last learners predict what the reference does.
    fn check(self, sweep: &mut Sweep, data: &Generated) -> Result<()> {
        let checked = [0, self.learners / 2, self.learners - 1];
        let mut reference = Sweep::new(sweep.grid().pick(&checked), Backend::Reference)?;
        self.learn(sweep, data, CHECKED_ROWS)?;
        self.learn(&mut reference, data, CHECKED_ROWS)?;
        let x = &data.x[CHECKED_ROWS * self.features..][..CHECKED_ROWS * self.features];
        for (place, learner) in checked.into_iter().enumerate() {
            let found = sweep.predict(learner, x)?.values;
            let wanted = reference.predict(place, x)?.values;
            let distance: f64 = found.iter().zip(&wanted).map(|(a, b)| (a - b).powi(2)).sum();
            let error = (distance / wanted.iter().map(|value| value * value).sum::<f64>()).sqrt();
            if error.is_nan() || error > TOLERANCE {
                let name = sweep.grid().describe(learner);
                fail!(Device, "{name} is {error:.1e} away from the reference");
            }
        }
        Ok(())
    }

    /// The rate of the same sweep when every row is fed, uploaded and submitted, and every sum
    /// read back and totalled, but no kernel is dispatched.
    fn host_ceiling(self, placement: &Placement, data: &Generated, seconds: f64) -> Result<f64> {
        let mut placement = placement.clone();
        placement.gpu.hooks.skip_kernels = true;
        placement.gpu.hooks.timed = false;
        let mut sweep = Sweep::new(self.grid()?, placement)?;
        self.learn(&mut sweep, data, CEILING_WARM_UP_ROWS)?;
        Ok(self.rate(&self.time(&mut sweep, data, seconds)?))
    }

    /// Each round is longer than the last, and only the last counts: the first rows of a stream
    /// close a window each, and a GPU's submissions are still growing.
    fn time(self, sweep: &mut Sweep, data: &Generated, seconds: f64) -> Result<Round> {
        let mut rows = CHECKED_ROWS;
        loop {
            let before = sweep.0.spent();
            let began = Instant::now();
            self.learn(sweep, data, rows)?;
            let took = began.elapsed().as_secs_f64();
            if took >= seconds / 2.0 {
                let spent = sweep.0.spent().since(before);
                return Ok(Round { rows, seconds: took, spent });
            }
            rows = ((rows as f64 * (seconds / took).min(8.0)) as usize).next_multiple_of(32);
        }
    }

    /// Learns `rows` rows, going round `data` as often as that takes, and waits for the sums.
    fn learn(self, sweep: &mut Sweep, data: &Generated, rows: usize) -> Result<()> {
        for done in (0..rows).step_by(STREAM_ROWS) {
            let count = (rows - done).min(STREAM_ROWS);
            sweep.learn(Rows::new(&data.x[..count * self.features], &data.y[..count]))?;
        }
        sweep.wait()
    }

    fn rate(self, round: &Round) -> f64 {
        self.learners as f64 * round.rows as f64 / round.seconds
    }
}

impl Measurement {
    /// The whole time of a job at this speed.
    pub(super) fn job_seconds(&self, learners: usize, rows: u64) -> f64 {
        self.startup_seconds + learners as f64 * rows as f64 / self.updates_per_second
    }

    /// About the least that more learners would take to check and time.
    pub(super) fn least_seconds(&self, learners: usize) -> f64 {
        let learning = (2 * CHECKED_ROWS * learners) as f64 / self.updates_per_second;
        // Setting learners up costs as much as a few hundred rows on the CPU.
        self.preparation_seconds + learning * if self.host_ceiling.is_none() { 4.0 } else { 1.5 }
    }
}
