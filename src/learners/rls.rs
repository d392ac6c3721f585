//! Recursive least squares: P ← (P − P x xᵀP / (λ + xᵀP x)) / λ; w −= P x e.
//!
//! Forgetting inflates P without end along directions that the data never excites. So each Dⱼ
//! is held to a bound, times the row's variance cap for that feature.

use super::covariance_fields::{self, Spread};
use super::family::{Family, Learner, Next, Reading, RowWeight, Rule};
use super::kernel_variant::Kernel;
use super::state_layout::{Extent, Field, State};
use crate::math::factored::Factored;
use crate::math::loss::Loss;
use crate::math::real::Real;
use crate::settings::{Alias, Domain, Setting};
use crate::tape::Step;

pub struct Rls;

/// Well-excited weights have variances far below this, so a tight prior does not cap them.
const LEAST_BOUND: f64 = 100.0;

const WINDOW: Alias = Alias {
    name: "window",
    help: "the memory in rows, for forgetting = 1 − 1/window",
    domain: Domain::Number(1.01, f64::INFINITY),
    convert: |window| 1.0 - 1.0 / window,
};

impl Learner for Rls {
    const FAMILY: Family = Family {
        name: "rls",
        about: "recursive least squares: the exact fit, with old rows fading",
        losses: &[Loss::Squared],
        max_features: 256,
        quick_features: 128,
        default_grid: &[&["window=log:3:1e5:63"], &["forgetting=1"]],
        tame_range: "forgetting=lin:0.99:1",
        own_settings: &[&[
            Setting::number("forgetting", 0.999, 0.001, 1.0)
                .or(WINDOW)
                .help("λ, the share of the past that each row keeps"),
            covariance_fields::PRIOR_VARIANCE,
        ]],
        fields: |_| {
            let fields = [
                Field::constant("forgetting", |s| s.of("forgetting")),
                Field::constant("growth", |s| 1.0 / s.of("forgetting") - 1.0),
                // Without forgetting nothing winds up, and the fit is exactly ridge's.
                Field::constant("bound", |s| match s.of("forgetting") {
                    1.0 => 1e20,
                    _ => s.of("prior_variance").max(LEAST_BOUND),
                }),
                Field::zeros("mass", Extent::Number),
                Field::zeros("residual", Extent::Outputs),
            ];
            fields.into_iter().chain(covariance_fields::FIELDS).collect()
        },
        shader: include_str!("../../shaders/learners/rls.wgsl"),
        reading: Reading::RowsWithVarianceCaps,
        // P is in units of the noise variance, which the residuals estimate.
        posterior: Some(|state, output| {
            let noise = state.take("residual")[output];
            Spread { scale: noise, noise, drift: 0.0 }
        }),
        memory: |s, _| Some(1.0 / (1.0 - s.of("forgetting"))),
        robbins_monro: |_| None,
    };
    type Rule<'a, V: Real + 'a> = Forgetful<'a, V>;
}

pub struct Forgetful<'a, V> {
    forgetting: V,
    /// 1/λ − 1, which keeps its digits where λ is near 1.
    growth: V,
    bound: V,
    /// The rows seen, each faded by λ.
    mass: &'a mut V,
    /// The faded mean of each output's squared residual.
    residual: &'a mut [V],
    covariance: Factored<'a, V>,
}

impl<'a, V: Real> Rule<'a, V> for Forgetful<'a, V> {
    #[inline(always)]
    fn bind(_: &Kernel, state: &mut State<'a, V>) -> Self {
        Self {
            forgetting: state.constant("forgetting"),
            growth: state.constant("growth"),
            bound: state.constant("bound"),
            mass: state.number("mass"),
            residual: state.take("residual"),
            covariance: covariance_fields::bind(state),
        }
    }

    #[inline(always)]
    fn learn(
        &mut self,
        step: &Step<V::Scalar>,
        row_weight: RowWeight<V>,
        weights: &mut [V],
        errors: &[V],
    ) -> Next {
        let like = self.growth;
        let inverse = self.covariance.measure(step.x, self.forgetting * row_weight.inverse_weight);
        self.covariance.correct(weights, errors, inverse);
        for (d, &variance_cap) in self.covariance.diagonal.iter_mut().zip(step.variance_caps) {
            *d = d.mul_add(self.growth, *d).min(self.bound * like.splat(variance_cap));
        }

        *self.mass = self.mass.mul_add(self.forgetting, like.one());
        let share = like.one() / *self.mass;
        for (residual, &error) in self.residual.iter_mut().zip(errors) {
            let square = error * error * (self.forgetting * inverse);
            *residual = share.mul_add(square - *residual, *residual);
        }
        Next::Onward
    }
}
