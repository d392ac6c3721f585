//! What a learner declares about itself, and the rule that it implements.

use super::covariance_fields::Spread;
use super::kernel_variant::Kernel;
use super::state_layout::{Field, State};
use crate::math::loss::Loss;
use crate::math::real::Real;
use crate::math::schedule::RobbinsMonro;
use crate::settings::{Setting, Settings};
use crate::tape::Step;
use crate::tape::order_settings;

/// A kind of learner. Help, validation, shaders, tests and benchmarks all read this.
#[derive(Debug)]
pub struct Family {
    /// Its name as a value of the option `learner`.
    pub name: &'static str,
    /// What it is, in a line.
    pub about: &'static str,
    /// The losses that it can minimise.
    pub losses: &'static [Loss],
    /// The most features that it takes, not counting the intercept.
    pub max_features: usize,
    /// The most features at which a sweep includes it unasked.
    pub quick_features: usize,
    /// Its default grid: the union of these products of `NAME=VALUES`.
    pub default_grid: &'static [&'static [&'static str]],
    /// `NAME=RANGE` without a count, in which it does not diverge on a few hundred features.
    pub tame_range: &'static str,
    pub(crate) own_settings: &'static [&'static [Setting]],
    /// Its state, apart from the weights.
    pub(crate) fields: fn(&Kernel) -> Vec<Field>,
    pub(crate) shader: &'static str,
    pub(crate) reading: Reading,
    /// For learners that hold a factored covariance, in the fields `upper` and `diagonal`.
    /// These count each row once, and need coordinates that stay put.
    pub(crate) posterior: Option<fn(&mut State<f64>, usize) -> Spread>,
    /// About how many rows it remembers, where that is fixed, given the number of features.
    pub(crate) memory: fn(&Settings, usize) -> Option<f64>,
    pub(crate) robbins_monro: fn(&Settings) -> Option<RobbinsMonro>,
}

/// What a rule needs of its steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reading {
    Rows,
    /// Rows, with a `Rule::plain_step` unless there is momentum.
    PlainRows,
    /// Rows, which the CPU's Kalman loop may take a block at a time.
    FilteredRows,
    /// Rows, each with a cap on every weight's variance.
    RowsWithVarianceCaps,
    /// Whole batches, which it may go over up to this many times.
    Batches(u32),
    /// Whole batches, which a driver turns into one gradient for a network.
    Network,
}

impl Reading {
    pub fn takes_whole_batches(self) -> bool {
        matches!(self, Self::Batches(_) | Self::Network)
    }

    pub fn max_passes(self) -> u32 {
        if let Self::Batches(most) = self { most } else { 1 }
    }
}

const DELTA: Setting = Setting::number("delta", 1.0, 1e-15, 1e15)
    .help("the error at which Huber's loss turns linear, in the scaled target's units");
const QUANTILE: Setting =
    Setting::number("quantile", 0.5, 1e-6, 1.0 - 1e-6).help("the quantile to predict");

/// The setting that shapes a loss, if it has one.
pub(crate) fn loss_setting(loss: Loss) -> Option<Setting> {
    match loss {
        Loss::Huber => Some(DELTA),
        Loss::Quantile => Some(QUANTILE),
        _ => None,
    }
}

impl Family {
    /// Every setting that it has under `loss`.
    pub fn settings(&self, loss: Loss) -> Vec<Setting> {
        let reuse = if self.is_exact() { &[][..] } else { &order_settings::REUSE };
        let shared = loss_setting(loss).into_iter().chain(order_settings::TIMING);
        self.own_settings.concat().into_iter().chain(shared).chain(reuse.to_vec()).collect()
    }

    /// Whether it is a network, and so has no linear weights.
    pub const fn is_network(&self) -> bool {
        matches!(self.reading, Reading::Network)
    }

    /// Whether it holds a posterior, and so gives variances and refuses epochs and replay.
    pub fn is_exact(&self) -> bool {
        self.posterior.is_some()
    }
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// A registry entry.
pub(crate) trait Learner {
    const FAMILY: Family;
    type Rule<'a, V: Real + 'a>: Rule<'a, V>;
}

/// How a learner changes its weights. Prediction, scoring and divergence are the driver's.
pub(crate) trait Rule<'a, V: Real> {
    fn bind(kernel: &Kernel, state: &mut State<'a, V>) -> Self;

    /// `weights` holds one output's after another, and `slopes` the loss's derivative in each.
    fn learn(
        &mut self,
        step: &Step<V::Scalar>,
        row_weight: RowWeight<V>,
        weights: &mut [V],
        slopes: &[V],
    ) -> Next;

    /// Brings up to date any state that `learn` leaves stale. The driver calls it before saving.
    #[inline(always)]
    fn complete_state(&mut self, _weights: &[V]) {}

    /// What `learn` would do with a row, which `step` describes without its features.
    fn plain_step(&self, _step: &Step<V::Scalar>) -> PlainStep<V> {
        unreachable!("only kernels that read plain rows are blocked")
    }

    /// Whether `plain_step` depends on nothing but the row's weight.
    fn is_steady(&self) -> bool {
        false
    }
}

/// How much a row counts in each lane.
#[derive(Clone, Copy)]
pub(crate) struct RowWeight<V> {
    pub weight: V,
    /// One over the weight.
    pub inverse_weight: V,
    /// Lanes outside these have diverged and may hold anything.
    pub live: u64,
}

impl<V: Real> RowWeight<V> {
    /// The row's own weight, in every lane.
    #[inline(always)]
    pub fn shared(like: V, step: &Step<V::Scalar>, live: u64) -> Self {
        let inverse_weight = like.splat(step.inverse_weight);
        Self { weight: like.splat(step.weight), inverse_weight, live }
    }
}

/// w += decay · w + slope · push · x, and the intercept += slope · intercept_push.
pub(crate) struct PlainStep<V> {
    pub push: V,
    pub intercept_push: V,
    pub decay: V,
}

/// Where the driver goes after a step.
#[derive(PartialEq)]
pub(crate) enum Next {
    Onward,
    /// Back to the first row of the batch.
    Again,
}
