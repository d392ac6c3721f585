//! What makes a learner one head of an ensemble: its bootstrap, and its estimate of the noise.

use super::family::RowWeight;
use super::kernel_variant::Kernel;
use super::state_layout::{Extent, Field, State};
use crate::math::random::{bootstrap_count, mix};
use crate::math::real::{MAX_LANES, OverLanes, Real, Scalar};

/// The noise is a mean in which later rows weigh more, over no more than about this many.
pub const NOISE_ROWS: f64 = 1000.0;

/// How a network head learns online, when no setting is given.
pub const ONLINE_NETWORK: [&str; 4] =
    ["batch=32", "replay=fifo", "replay_size=100000", "replay_ratio=0.25"];

/// How many learners each setting of a grid has, and how they differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HeadConfig {
    pub heads: usize,
    pub bootstrap: bool,
    /// Whether they report each scored row's predictions and variances, in place of sums of scores.
    pub emits: bool,
}

impl HeadConfig {
    pub const SINGLE: Self = Self { heads: 1, bootstrap: false, emits: false };

    /// Keys a head's random draws. It has 24 bits, which f32 holds exactly.
    pub fn identity(head: usize, seed: u32) -> u32 {
        mix(mix(seed)).wrapping_add(head as u32) & 0xff_ffff
    }
}

pub fn fields(kernel: &Kernel) -> [Field; 3] {
    [
        Field::constant("identity", |_| 0.0).only_if(kernel.bootstrap),
        Field::zeros("noise_mean", Extent::Outputs).only_if(kernel.tracks_noise()),
        Field::zeros("noise_rows", Extent::Number).only_if(kernel.tracks_noise()),
    ]
}

pub struct Head<'a, V> {
    identities: Option<Vec<u32>>,
    /// Each output's mean squared error on the rows that it was about to learn.
    pub noise_mean: &'a mut [V],
    noise_rows: &'a mut [V],
}

impl<'a, V: Real> Head<'a, V> {
    #[inline(always)]
    pub fn bind(state: &mut State<'a, V>) -> Self {
        let mut identities = None;
        if let Some(identity) = state.optional("identity") {
            let mut lanes = vec![V::Scalar::default(); V::LANES];
            identity.store(&mut lanes);
            identities = Some(lanes.into_iter().map(|lane| lane.into() as u32).collect());
        }
        let noise_mean = state.take("noise_mean");
        Self { identities, noise_mean, noise_rows: state.take("noise_rows") }
    }

    /// How often the rows at these places in the stream are in the first lane's sample.
    pub fn counts(&self, rows: &[u32]) -> Vec<V::Scalar> {
        let mut counts = vec![V::Scalar::narrow(1.0); rows.len()];
        if let Some(&[identity, ..]) = self.identities.as_deref() {
            let draws = rows.iter().map(move |&row| (identity, row));
            V::Scalar::over_lanes(Counts { draws, counts: &mut counts });
        }
        counts
    }

    /// What the row at this place in the stream counts for in each lane.
    #[inline(always)]
    pub fn row_weight(&self, row: u32, shared: RowWeight<V>) -> RowWeight<V> {
        let Some(identities) = &self.identities else { return shared };
        let like = shared.weight;
        let mut counts = [V::Scalar::default(); MAX_LANES];
        V::Scalar::over_lanes(Counts { draws: of_row(identities, row), counts: &mut counts });
        let weight = shared.weight * like.load(&counts);
        let inverse_weight = like.one() / weight.max(like.constant(1e-20));
        RowWeight { weight, inverse_weight, ..shared }
    }

    #[inline(always)]
    pub fn track_noise(&mut self, errors: &[V]) {
        let Some(rows) = self.noise_rows.first_mut() else { return };
        *rows = (*rows + rows.one()).min(rows.constant(2.0 * NOISE_ROWS));
        let share = rows.constant(2.0) / (*rows + rows.one());
        for (mean, &error) in self.noise_mean.iter_mut().zip(errors) {
            *mean = share.mul_add(error.mul_add(error, -*mean), *mean);
        }
    }
}

/// One type for all kernels, so that `Counts` is compiled once for them.
fn of_row(identities: &[u32], row: u32) -> impl Iterator<Item = (u32, u32)> {
    identities.iter().map(move |&identity| (identity, row))
}

struct Counts<'a, S, I> {
    /// Each count's head and row.
    draws: I,
    counts: &'a mut [S],
}

impl<S: Scalar, I: Iterator<Item = (u32, u32)>> OverLanes<S> for Counts<'_, S, I> {
    #[inline(always)]
    fn run<V: Real<Scalar = S>>(self, _: V) {
        for (count, (identity, row)) in self.counts.iter_mut().zip(self.draws) {
            *count = S::narrow(f64::from(bootstrap_count(identity, row) as i32));
        }
    }
}
