//! A Kalman filter whose state is the weights, as a random walk. Before every row,
//! P += process_noise · I; then the measurement update.

use super::covariance_fields::{self, Spread};
use super::family::{Family, Learner, Next, Reading, RowWeight, Rule};
use super::kernel_variant::Kernel;
use super::state_layout::{Field, State};
use crate::math::factored::Factored;
use crate::math::loss::Loss;
use crate::math::real::Real;
use crate::settings::Setting;
use crate::tape::Step;

pub struct Kalman;

impl Learner for Kalman {
    const FAMILY: Family = Family {
        name: "kalman",
        about: "a Kalman filter on weights that drift as a random walk",
        losses: &[Loss::Squared],
        max_features: 128,
        quick_features: 32,
        default_grid: &[&["noise_variance=0.01,1", "process_noise=log:1e-10:0.1:32"]],
        tame_range: "process_noise=log:1e-6:1e-2",
        own_settings: &[&[
            Setting::switch("process_noise", 1e15)
                .help("the variance of each weight's drift per row"),
            Setting::number("noise_variance", 1.0, 1e-20, 1e15)
                .help("the variance of the target around the true line"),
            covariance_fields::PRIOR_VARIANCE,
        ]],
        fields: |_| {
            let fields = [
                Field::constant("process_noise", |s| s.of("process_noise")),
                Field::constant("noise_variance", |s| s.of("noise_variance")),
            ];
            fields.into_iter().chain(covariance_fields::FIELDS).collect()
        },
        shader: include_str!("../../shaders/learners/kalman.wgsl"),
        reading: Reading::FilteredRows,
        posterior: Some(|state, _| Spread {
            scale: 1.0,
            noise: state.constant("noise_variance"),
            drift: state.constant("process_noise"),
        }),
        memory: |s, _| Some((s.of("noise_variance") / s.of("process_noise")).sqrt()),
        robbins_monro: |_| None,
    };
    type Rule<'a, V: Real + 'a> = Filter<'a, V>;
}

pub struct Filter<'a, V> {
    process_noise: Option<V>,
    noise_variance: V,
    covariance: Factored<'a, V>,
}

impl<'a, V: Real> Rule<'a, V> for Filter<'a, V> {
    #[inline(always)]
    fn bind(kernel: &Kernel, state: &mut State<'a, V>) -> Self {
        Self {
            process_noise: kernel.is_on("process_noise").then_some(state.constant("process_noise")),
            noise_variance: state.constant("noise_variance"),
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
        if let Some(variance) = self.process_noise {
            self.covariance.diffuse(variance);
        }
        let noise = self.noise_variance * row_weight.inverse_weight;
        let inverse = self.covariance.measure(step.x, noise);
        self.covariance.correct(weights, errors, inverse);
        Next::Onward
    }
}
