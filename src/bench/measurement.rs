//! One kernel at one size on one device: checked, then timed.

use std::time::Instant;

use serde::Serialize;

use super::case::{Case, STREAM_ROWS};
use crate::engine::{Backend, Spent};
use crate::error::{Result, fail};
use crate::features::row_chunk::RowChunk;
use crate::trainer::{Placement, Trainer};

/// Rows on which a kernel is checked before it is timed.
const CHECKED_ROWS: usize = 64;
const TOLERANCE: f64 = 1e-3;
/// The host is timed only after this many rows, as a stream's first windows are the shortest.
const CEILING_WARM_UP_ROWS: usize = 4 * STREAM_ROWS;

/// One measurement.
#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    /// Among [`Bench::devices`](super::Bench::devices).
    pub device: usize,
    /// The kernel's family, or `rls-heads` for one ensemble whose learners are its heads.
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
    /// By a nominal count for each update: 4 for each weight, 3d² more for exact learners, and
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

/// Some rows, and the time that learning them took.
struct Round {
    rows: usize,
    seconds: f64,
    spent: Spent,
}

impl Case {
    /// Checks it, and times it for about `seconds`.
    pub fn measure(
        self,
        device: usize,
        placement: &Placement,
        seconds: f64,
    ) -> Result<Measurement> {
        let Self { family, features, learners, .. } = self;
        let data = self.rows();
        let began = Instant::now();
        let mut trainer = self.trainer(placement)?;
        let startup_seconds = began.elapsed().as_secs_f64();
        self.check(&mut trainer, &data)?;
        let preparation_seconds = began.elapsed().as_secs_f64();
        let round = time(&mut trainer, &data, seconds)?;
        let kernel = &trainer.groups()[0].kernel;
        let flops = match &kernel.network {
            Some(shape) => {
                8 * shape.layers.iter().map(|layer| layer.inputs * layer.units).sum::<usize>()
            }
            None => features * (4 * kernel.outputs + usize::from(family.is_exact()) * 3 * features),
        };
        drop(trainer);
        let on_gpu = placement.backend == Backend::Gpu;
        let host_ceiling = on_gpu.then(|| self.host_ceiling(placement, &data, seconds / 2.0));
        let updates_per_second = self.rate(&round);
        Ok(Measurement {
            device,
            family: self.name(),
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

    /// Fails unless some of the learners, or of the heads, predict what the reference does.
    fn check(self, trainer: &mut Trainer, data: &RowChunk) -> Result<()> {
        let (checked, mut reference) = self.reference()?;
        learn(trainer, data, CHECKED_ROWS)?;
        learn(&mut reference, data, CHECKED_ROWS)?;
        let x = data.slice(CHECKED_ROWS..2 * CHECKED_ROWS).x;
        let heads: Vec<usize> = (0..reference.dynamics().map_or(1, |of| of.heads)).collect();
        for (place, learner) in checked.into_iter().enumerate() {
            let found = trainer.model_of_heads(learner, &heads)?.predict(&x)?.values;
            let wanted = reference.model(place)?.predict(&x)?.values;
            let distance: f64 = found.iter().zip(&wanted).map(|(a, b)| (a - b).powi(2)).sum();
            let error = (distance / wanted.iter().map(|value| value * value).sum::<f64>()).sqrt();
            if error.is_nan() || error > TOLERANCE {
                let name = trainer.grid().describe(learner);
                fail!(Device, "{name} is {error:.1e} away from the reference");
            }
        }
        Ok(())
    }

    /// The rate of the same sweep when every row is fed, uploaded and submitted, and every sum
    /// read back and totalled, but no kernel is dispatched.
    fn host_ceiling(self, placement: &Placement, data: &RowChunk, seconds: f64) -> Result<f64> {
        let mut placement = placement.clone();
        placement.gpu.hooks.skip_kernels = true;
        placement.gpu.hooks.timed = false;
        let mut trainer = self.trainer(&placement)?;
        learn(&mut trainer, data, CEILING_WARM_UP_ROWS)?;
        Ok(self.rate(&time(&mut trainer, data, seconds)?))
    }

    fn rate(self, round: &Round) -> f64 {
        self.learners as f64 * round.rows as f64 / round.seconds
    }
}

/// Each round is longer than the last, and only the last counts: the first rows of a stream
/// close a window each, and a GPU's submissions are still growing.
fn time(trainer: &mut Trainer, data: &RowChunk, seconds: f64) -> Result<Round> {
    let mut rows = CHECKED_ROWS;
    loop {
        let before = trainer.spent();
        let began = Instant::now();
        learn(trainer, data, rows)?;
        let took = began.elapsed().as_secs_f64();
        if took >= seconds / 2.0 {
            return Ok(Round { rows, seconds: took, spent: trainer.spent().since(before) });
        }
        rows = ((rows as f64 * (seconds / took).min(8.0)) as usize).next_multiple_of(32);
    }
}

/// Learns `rows` rows, going round `data` as often as that takes, and waits for the sums.
fn learn(trainer: &mut Trainer, data: &RowChunk, rows: usize) -> Result<()> {
    for done in (0..rows).step_by(STREAM_ROWS) {
        trainer.learn_in_pieces(&data.slice(0..rows - done), &mut || true)?;
    }
    trainer.wait()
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
