//! Sequential Bayesian logistic regression. Each batch's posterior is taken as the Gaussian at
//! its mode, and is the next prior.
//!
//! One pass over the batch does two things at a trial point `base + reach · direction`. It takes
//! a Newton step, as a Kalman filter from the prior over the rows linearised there. And it finds
//! whether the objective was still falling there; if not, the step is dropped and `reach` halves.
//!
//! A batch of one row moves the weights only along P·x, so there the same search is over one number.

use super::covariance_fields::{self, Spread};
use super::family::{Family, Learner, Next, Reading, RowWeight, Rule};
use super::kernel_variant::Kernel;
use super::state_layout::{Extent, Field, State};
use crate::math::factored::{Factored, variance_along};
use crate::math::linear::{Shared, add_scaled, dot};
use crate::math::loss::{Logistic, Loss};
use crate::math::real::Real;
use crate::settings::Setting;
use crate::tape::Step;
use crate::tape::order_settings;

pub struct Laplace;

const MAX_PASSES: u32 = 200;
/// A full step that moves no logit by more than this leaves an error of about half its square.
const SETTLED: f64 = 0.01;

impl Learner for Laplace {
    const FAMILY: Family = Family {
        name: "laplace",
        about: "Bayesian logistic regression, with each batch's posterior as the next prior",
        losses: &[Loss::Logistic],
        max_features: 128,
        quick_features: 32,
        default_grid: &[&["covariance=full,diagonal", "prior_variance=log:0.01:100:16"]],
        tame_range: "prior_variance=log:0.1:10",
        own_settings: &[&[
            covariance_fields::PRIOR_VARIANCE,
            Setting::choice("covariance", &["full", "diagonal"])
                .help("whether the whole covariance is carried forward, or only its diagonal"),
            order_settings::BATCH,
        ]],
        fields: |_| {
            let prior = [
                Field::zeros("prior_upper", Extent::Triangle),
                Field::new("prior_diagonal", Extent::Features, |s| s.of("prior_variance")),
            ];
            let vectors = ["newton", "base", "direction", "base_pull", "full_pull"];
            let numbers = ["reach", "descent", "swing", "passes"];
            let vectors = vectors.map(|name| Field::zeros(name, Extent::Features));
            let numbers = numbers.map(|name| Field::zeros(name, Extent::Number));
            [&covariance_fields::FIELDS[..], &prior, &vectors, &numbers].concat()
        },
        shader: include_str!("../../shaders/learners/laplace.wgsl"),
        reading: Reading::Batches(MAX_PASSES),
        posterior: Some(|_, _| Spread { scale: 1.0, noise: 0.0, drift: 0.0 }),
        memory: |_, _| None,
        robbins_monro: |_| None,
    };
    type Rule<'a, V: Real + 'a> = ModeSearch<'a, V>;
}

pub struct ModeSearch<'a, V> {
    batched: bool,
    diagonal_only: bool,
    covariance: Factored<'a, V>,
    prior_upper: &'a mut [V],
    prior_diagonal: &'a mut [V],
    /// Where the Newton step from the trial point lands, once the pass is over.
    newton: &'a mut [V],
    base: &'a mut [V],
    direction: &'a mut [V],
    /// The prior's gradient at `base`, and at `base + direction`. Newton's equation gives the
    /// second as a sum over rows, so the prior is never inverted.
    base_pull: &'a mut [V],
    full_pull: &'a mut [V],
    reach: &'a mut V,
    /// The likelihood's slope along `direction` at the trial point.
    descent: &'a mut V,
    /// The most that `direction` moves any row's logit.
    swing: &'a mut V,
    passes: &'a mut V,
}

impl<'a, V: Real> Rule<'a, V> for ModeSearch<'a, V> {
    #[inline(always)]
    fn bind(kernel: &Kernel, state: &mut State<'a, V>) -> Self {
        Self {
            batched: kernel.is_on("batched"),
            diagonal_only: kernel.is("covariance", "diagonal"),
            covariance: covariance_fields::bind(state),
            prior_upper: state.take("prior_upper"),
            prior_diagonal: state.take("prior_diagonal"),
            newton: state.take("newton"),
            base: state.take("base"),
            direction: state.take("direction"),
            base_pull: state.take("base_pull"),
            full_pull: state.take("full_pull"),
            reach: state.number("reach"),
            descent: state.number("descent"),
            swing: state.number("swing"),
            passes: state.number("passes"),
        }
    }

    #[inline(always)]
    fn learn(
        &mut self,
        step: &Step<V::Scalar>,
        row_weight: RowWeight<V>,
        weights: &mut [V],
        _: &[V],
    ) -> Next {
        if !self.batched {
            self.learn_one_row(step, row_weight, weights);
            return Next::Onward;
        }
        self.take_row(step, row_weight.weight);
        if !step.applies() {
            return Next::Onward;
        }

        let (zero, one) = (self.reach.zero(), self.reach.one());
        *self.passes = *self.passes + one;
        // A lane that has settled repeats its last pass, bit for bit, until the others have too.
        let settled = is_settled(*self.reach, *self.swing);
        let more_allowed = V::bits(self.passes.less(one.constant(MAX_PASSES.into())));
        let next = if row_weight.live & !V::bits(settled) & more_allowed == 0 {
            self.adopt(weights, settled);
            Next::Onward
        } else {
            self.move_trial(settled);
            self.covariance.upper.copy_from_slice(self.prior_upper);
            self.covariance.diagonal.copy_from_slice(self.prior_diagonal);
            Next::Again
        };
        self.newton.copy_from_slice(weights);
        self.full_pull.fill(zero);
        (*self.descent, *self.swing) = (zero, zero);
        next
    }

    #[inline(always)]
    fn complete_state(&mut self, weights: &[V]) {
        if !self.batched {
            self.base.copy_from_slice(weights);
            self.newton.copy_from_slice(weights);
            self.keep_as_prior();
        }
    }
}

impl<V: Real> ModeSearch<'_, V> {
    /// Tries the points that passes over the row would, each held as a multiple of P·x.
    #[inline(always)]
    fn learn_one_row(&mut self, step: &Step<V::Scalar>, row: RowWeight<V>, weights: &mut [V]) {
        let (zero, one) = (row.weight.zero(), row.weight.one());
        let y = zero.splat(step.targets[0]);
        let logit = dot(zero, weights, step.x);
        let variance = variance_along(self.covariance.upper, self.covariance.diagonal, step.x);
        let [mut base, mut direction, mut reach] = [zero; 3];
        for pass in 1.. {
            let trial = reach.mul_add(direction, base);
            let fit = Logistic::at(trial.mul_add(variance, logit), y);
            let slope = row.weight * fit.slope;
            let curvature = row.weight * fit.curvature();
            let stiffness = curvature * variance;
            let newton = stiffness.mul_add(trial, -slope) / (stiffness + one);

            let shift = direction * variance;
            let swing = swing(base.mul_add(variance, logit), shift).max(zero);
            let settled = is_settled(reach, swing);
            if row.live & !V::bits(settled) == 0 || pass == MAX_PASSES {
                self.covariance.measure(step.x, noise(curvature));
                add_scaled(weights, V::select(settled, newton, base), &self.covariance.gain);
                break;
            }
            let stay;
            (stay, reach) = judge_trial(settled, (slope + trial) * shift, reach, swing);
            base = V::select(stay, base, trial);
            direction = V::select(stay, direction, newton - trial);
        }
        self.drop_correlations();
    }

    #[inline(always)]
    fn take_row(&mut self, step: &Step<V::Scalar>, weight: V) {
        let zero = self.reach.zero();
        let y = zero.splat(step.targets[0]);
        let from = dot(zero, self.base, step.x);
        let shift = dot(zero, self.direction, step.x);
        let z = self.reach.mul_add(shift, from);
        let (at_base, fit) = (Logistic::at(from, y), Logistic::at(z, y));

        let pull = -weight * at_base.curvature().mul_add(shift, at_base.slope);
        add_scaled(self.full_pull, pull, Shared::slice(step.x));
        *self.descent = (weight * fit.slope).mul_add(shift, *self.descent);
        *self.swing = self.swing.max(swing(from, shift));

        let curvature = weight * fit.curvature();
        let slope = curvature.mul_add(dot(-z, self.newton, step.x), weight * fit.slope);
        let noise = noise(curvature);
        let inverse = self.covariance.measure(step.x, noise);
        add_scaled(self.newton, -slope * (noise * inverse), &self.covariance.gain);
    }

    #[inline(always)]
    fn move_trial(&mut self, settled: V::Mask) {
        let reach = *self.reach;
        let one = reach.one();
        let mut slope = *self.descent;
        for j in 0..self.base.len() {
            self.full_pull[j] = reach.mul_add(self.full_pull[j], (one - reach) * self.base_pull[j]);
            slope = self.full_pull[j].mul_add(self.direction[j], slope);
        }
        let stay;
        (stay, *self.reach) = judge_trial(settled, slope, reach, *self.swing);
        for j in 0..self.base.len() {
            let trial = reach.mul_add(self.direction[j], self.base[j]);
            self.base[j] = V::select(stay, self.base[j], trial);
            self.direction[j] = V::select(stay, self.direction[j], self.newton[j] - trial);
            self.base_pull[j] = V::select(stay, self.base_pull[j], self.full_pull[j]);
        }
    }

    /// Makes the posterior the next prior.
    #[inline(always)]
    fn adopt(&mut self, weights: &mut [V], settled: V::Mask) {
        let zero = self.reach.zero();
        for (j, w) in weights.iter_mut().enumerate() {
            // Out of passes, the best point so far is safer than an untried step.
            *w = V::select(settled, self.newton[j], self.base[j]);
            (self.base[j], self.direction[j], self.base_pull[j]) = (*w, zero, zero);
        }
        self.drop_correlations();
        self.keep_as_prior();
        (*self.reach, *self.passes) = (zero, zero);
    }

    /// Under `covariance=diagonal`, keeps only the marginal variances.
    #[inline(always)]
    fn drop_correlations(&mut self) {
        if self.diagonal_only {
            self.covariance.marginals();
            self.covariance.diagonal.copy_from_slice(&self.covariance.gain);
            self.covariance.upper.fill(self.reach.zero());
        }
    }

    #[inline(always)]
    fn keep_as_prior(&mut self) {
        self.prior_upper.copy_from_slice(self.covariance.upper);
        self.prior_diagonal.copy_from_slice(self.covariance.diagonal);
    }
}

/// The variance of the measurement that stands for a row of this curvature.
#[inline(always)]
fn noise<V: Real>(curvature: V) -> V {
    curvature.one() / curvature.max(curvature.constant(1e-30))
}

/// The size of a logit's shift, less what rounding alone does to a large logit.
#[inline(always)]
fn swing<V: Real>(logit: V, shift: V) -> V {
    logit.abs().mul_add(logit.constant(-1e-4), shift.abs())
}

#[inline(always)]
fn is_settled<V: Real>(reach: V, swing: V) -> V::Mask {
    V::select(reach.less(reach.one()), reach.one(), swing).less(reach.constant(SETTLED))
}

/// Whether to stay at the base, given the objective's slope at the trial point, and the next reach.
/// The search steps on from a point that lowered the objective, and backs off from any other.
#[inline(always)]
fn judge_trial<V: Real>(settled: V::Mask, slope: V, reach: V, swing: V) -> (V::Mask, V) {
    let one = reach.one();
    // A Newton step that moves no logit by more than 1 always descends.
    let overshoot = slope.min(reach.mul_add(swing, -one));
    let stay = one.zero().less(V::select(settled, one, overshoot));
    (stay, V::select(settled, reach, V::select(stay, reach * one.constant(0.5), one)))
}
