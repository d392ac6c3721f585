//! What gradient learners share: rates, schedules, the l2 penalty and batches.
//! Each of them adds only an [`Optimizer`].

use super::family::{Next, PlainStep, RowWeight, Rule};
use super::kernel_variant::Kernel;
use super::state_layout::{Extent, Field, State};
use crate::math::linear::{Factor, Shared, add_scaled};
use crate::math::real::Real;
use crate::math::schedule::{RobbinsMonro, Schedule, warm_up};
use crate::settings::{Setting, Settings};
use crate::tape::Step;
use crate::tape::order_settings::{self, Plan};

pub const fn rates(lr: f64) -> [Setting; 2] {
    [
        Setting::number("lr", lr, 0.0, 1e15).help("the learning rate"),
        Setting::number("intercept_lr", 0.0, 0.0, 1e15)
            .same_as("lr")
            .help("the intercept's learning rate"),
    ]
}

pub const STEPPING: [Setting; 6] = [
    Setting::choice("schedule", Schedule::NAMES).help("how the rates fall with the update t"),
    Setting::number("timescale", 1000.0, 1e-6, 1e15)
        .only("with schedule=power, exponential or cosine", |s| {
            s.is("schedule", &["power", "exponential", "cosine"])
        })
        .help("the schedule's τ, in updates"),
    Setting::number("power", 0.75, 0.0, 16.0)
        .only("with schedule=power", |s| s.is("schedule", &["power"]))
        .help("p in lr / (1 + t/τ)^p"),
    Setting::switch("warmup", 1e15).help("updates over which the rates ramp up from 0"),
    Setting::switch("l2", 1e6).help("the penalty on all weights but a linear learner's intercept"),
    order_settings::BATCH,
];

/// The shared fields, followed by the optimiser's.
pub fn fields(kernel: &Kernel, optimizer: impl IntoIterator<Item = Field>) -> Vec<Field> {
    let timed = ["power", "exponential", "cosine"].iter().any(|word| kernel.is("schedule", word));
    let linear_intercept = kernel.intercept && kernel.network.is_none();
    let warms_up = kernel.is_on("warmup");
    let shared = [
        Field::constant("lr", |s| s.of("lr")),
        Field::constant("intercept_lr", |s| s.of("intercept_lr")).only_if(linear_intercept),
        Field::constant("pace", |s| 1.0 / s.of("timescale")).only_if(timed),
        Field::constant("power", |s| s.of("power")).only_if(kernel.is("schedule", "power")),
        Field::constant("warmup_pace", |s| 1.0 / s.of("warmup").max(1.0)).only_if(warms_up),
        Field::constant("l2", |s| s.of("l2")).only_if(kernel.is_on("l2")),
        Field::zeros("gradient_sum", Extent::Weights).only_if(kernel.is_on("batched")),
    ];
    shared.into_iter().chain(optimizer).collect()
}

pub fn robbins_monro(settings: &Settings) -> Option<RobbinsMonro> {
    Some(Schedule::ALL[settings.of("schedule") as usize].robbins_monro(settings.of("power")))
}

/// The rows after which a constant rate has shrunk an error to 1/e, where the curvature is 1.
pub fn memory(settings: &Settings) -> Option<f64> {
    let rows = Plan::of(settings).rows_per_update()?;
    settings.is("schedule", &["constant"]).then(|| rows / settings.of("lr"))
}

/// The gradient for a run of weights: `scale * (along + decay * w)`.
/// In this form a penalised step costs two fused operations, and rounds into `w` only once.
pub struct Gradient<'a, V, F> {
    pub scale: V,
    pub along: &'a [F],
    decay: Option<V>,
}

impl<V: Real, F: Factor<V>> Gradient<'_, V, F> {
    /// The gradient of one weight, before `scale`.
    #[inline(always)]
    pub fn unscaled(&self, along: F, weight: V) -> V {
        match self.decay {
            Some(decay) => decay.mul_add(weight, along.widen(weight)),
            None => along.widen(weight),
        }
    }

    /// `sum + share · g²` for one weight.
    #[inline(always)]
    pub fn add_square(&self, sum: V, share: V, along: F, weight: V) -> V {
        let unscaled = self.unscaled(along, weight);
        if self.decay.is_some() {
            let gradient = self.scale * unscaled;
            (share * gradient).mul_add(gradient, sum)
        } else {
            // The first factor is the same for all weights, and a row's square for all of a tile.
            (share * self.scale * self.scale).mul_add(unscaled * unscaled, sum)
        }
    }

    /// The plain step, w −= rate · g.
    #[inline(always)]
    pub fn step_down(&self, weights: &mut [V], rate: V) {
        let step = -rate * self.scale;
        for (w, &along) in weights.iter_mut().zip(self.along) {
            *w = self.unscaled(along, *w).mul_add(step, *w);
        }
    }
}

/// Turns gradients into steps, one weight at a time.
pub trait Optimizer<'a, V: Real> {
    /// Whether `weigh` does anything.
    const WEIGHS: bool = false;

    fn bind(kernel: &Kernel, state: &mut State<'a, V>) -> Self;

    /// Rescales one row's slope, as `nlms` does by the row's squared length.
    #[inline(always)]
    fn weigh(&self, slope: V, _: &Step<V::Scalar>) -> V {
        slope
    }

    /// Called once before each update.
    #[inline(always)]
    fn tick(&mut self) {}

    /// Steps `weights`, which start at index `first` among all the learner's.
    fn descend(
        &mut self,
        first: usize,
        weights: &mut [V],
        rate: V,
        gradient: Gradient<V, impl Factor<V>>,
    );
}

/// Stands in for a smaller slope, so that `l2` can be divided by it.
const LEAST_SCALE: f64 = 1e-15;

struct Stepper<V, O> {
    optimizer: O,
    lr: V,
    intercept_lr: Option<V>,
    l2: Option<V>,
}

impl<'a, V: Real, O: Optimizer<'a, V>> Stepper<V, O> {
    /// Steps one output's weights down `scale * along` and the penalty.
    #[inline(always)]
    fn step(
        &mut self,
        first: usize,
        weights: &mut [V],
        factor: V,
        scale: V,
        along: &[impl Factor<V>],
    ) {
        let plain = weights.len() - usize::from(self.intercept_lr.is_some());
        let (weights, intercept) = weights.split_at_mut(plain);
        let rate = self.lr * factor;
        if let Some(l2) = self.l2 {
            let least = scale.constant(LEAST_SCALE);
            let scale = V::select(scale.abs().less(least), least, scale);
            let gradient = Gradient { scale, along, decay: Some(l2 / scale) };
            self.optimizer.descend(first, weights, rate, gradient);
        } else {
            self.optimizer.descend(first, weights, rate, Gradient { scale, along, decay: None });
        }
        if let Some(lr) = self.intercept_lr {
            let gradient = Gradient { scale, along: &along[plain..][..1], decay: None };
            self.optimizer.descend(first + plain, intercept, lr * factor, gradient);
        }
    }
}

/// The rule of every gradient learner: an optimiser under a schedule, a row or a batch at a time.
pub struct Descent<'a, V, O> {
    stepper: Stepper<V, O>,
    schedule: Schedule,
    pace: V,
    power: V,
    warmup_pace: Option<V>,
    pub gradient_sum: &'a mut [V],
}

impl<'a, V: Real, O: Optimizer<'a, V>> Descent<'a, V, O> {
    #[inline(always)]
    pub fn rate(&self, step: &Step<V::Scalar>) -> V {
        self.stepper.lr * self.factor(step)
    }

    /// Steps down `scale` times the summed gradient, `run` weights at a time, and clears the sum.
    #[inline(always)]
    pub fn apply_sum(&mut self, step: &Step<V::Scalar>, weights: &mut [V], run: usize, scale: V) {
        let factor = self.factor(step);
        self.stepper.optimizer.tick();
        for first in (0..weights.len()).step_by(run) {
            let sum = &mut self.gradient_sum[first..][..run];
            self.stepper.step(first, &mut weights[first..][..run], factor, scale, sum);
            sum.fill(scale.zero());
        }
    }

    /// What multiplies the rates at this step.
    #[inline(always)]
    fn factor(&self, step: &Step<V::Scalar>) -> V {
        let t = self.pace.splat(step.update);
        let factor = self.schedule.factor(t, self.pace, self.power);
        match self.warmup_pace {
            Some(pace) => factor * warm_up(t, pace),
            None => factor,
        }
    }
}

impl<'a, V: Real, O: Optimizer<'a, V>> Rule<'a, V> for Descent<'a, V, O> {
    #[inline(always)]
    fn bind(kernel: &Kernel, state: &mut State<'a, V>) -> Self {
        let lr = state.constant("lr");
        let schedule = Schedule::NAMES.iter().position(|word| kernel.is("schedule", word));
        Self {
            stepper: Stepper {
                optimizer: O::bind(kernel, state),
                lr,
                intercept_lr: state.optional("intercept_lr"),
                l2: state.optional("l2"),
            },
            schedule: Schedule::ALL[schedule.unwrap_or_default()],
            pace: state.optional("pace").unwrap_or(lr.zero()),
            power: state.optional("power").unwrap_or(lr.zero()),
            warmup_pace: state.optional("warmup_pace"),
            gradient_sum: state.take("gradient_sum"),
        }
    }

    #[inline(always)]
    fn learn(
        &mut self,
        step: &Step<V::Scalar>,
        row_weight: RowWeight<V>,
        weights: &mut [V],
        slopes: &[V],
    ) -> Next {
        let x = Shared::slice(step.x);
        let features = x.len();
        let batched = !self.gradient_sum.is_empty();
        if batched && step.learns() {
            for (o, &slope) in slopes.iter().enumerate() {
                let scale = self.stepper.optimizer.weigh(slope * row_weight.weight, step);
                add_scaled(&mut self.gradient_sum[o * features..][..features], scale, x);
            }
        }
        if !batched {
            let factor = self.factor(step);
            self.stepper.optimizer.tick();
            for (o, &slope) in slopes.iter().enumerate() {
                let scale = self.stepper.optimizer.weigh(slope * row_weight.weight, step);
                let weights = &mut weights[o * features..][..features];
                self.stepper.step(o * features, weights, factor, scale, x);
            }
        } else if step.applies() {
            let share = self.pace.constant(1.0 / f64::from(step.batch));
            self.apply_sum(step, weights, features, share);
        }
        Next::Onward
    }

    #[inline(always)]
    fn plain_step(&self, step: &Step<V::Scalar>) -> PlainStep<V> {
        let Stepper { optimizer, lr, intercept_lr, l2 } = &self.stepper;
        let zero = lr.zero();
        let factor = -self.factor(step);
        let push = factor * optimizer.weigh(zero.splat(step.weight), step);
        PlainStep {
            push: push * *lr,
            intercept_push: push * intercept_lr.unwrap_or(zero),
            decay: factor * *lr * l2.unwrap_or(zero),
        }
    }

    #[inline(always)]
    fn is_steady(&self) -> bool {
        self.schedule == Schedule::Constant && self.warmup_pace.is_none() && !O::WEIGHS
    }
}
