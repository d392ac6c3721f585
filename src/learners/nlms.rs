//! Normalised least mean squares: w −= ηₜ · e · x / (epsilon + x · x).

use super::family::{Family, Learner, Reading};
use super::gradient::{self, Descent, Gradient, Optimizer};
use super::kernel_variant::Kernel;
use super::state_layout::{Field, State};
use crate::limits;
use crate::math::linear::Factor;
use crate::math::loss::Loss;
use crate::math::real::Real;
use crate::settings::Setting;
use crate::tape::Step;

pub struct Nlms;

impl Learner for Nlms {
    const FAMILY: Family = Family {
        name: "nlms",
        about: "gradient descent with each row's step divided by its squared length",
        losses: &Loss::ALL,
        max_features: limits::FEATURES,
        quick_features: limits::FEATURES,
        default_grid: &[&["epsilon=1e-3,1", "lr=log:1e-4:10:32"]],
        tame_range: "lr=log:0.01:0.3",
        own_settings: &[
            &gradient::rates(0.1),
            &gradient::STEPPING,
            &[Setting::number("epsilon", 1e-3, 1e-20, 1e15).help("added to the squared length")],
        ],
        fields: |kernel| {
            gradient::fields(kernel, [Field::constant("epsilon", |s| s.of("epsilon"))])
        },
        shader: include_str!("../../shaders/learners/nlms.wgsl"),
        reading: Reading::PlainRows,
        posterior: None,
        // A standardised row's squared length is about the number of features.
        memory: |s, features| Some(gradient::memory(s)? * (s.of("epsilon") + features as f64)),
        robbins_monro: gradient::robbins_monro,
    };
    type Rule<'a, V: Real + 'a> = Descent<'a, V, Normalised<V>>;
}

pub struct Normalised<V> {
    epsilon: V,
}

impl<'a, V: Real> Optimizer<'a, V> for Normalised<V> {
    const WEIGHS: bool = true;

    #[inline(always)]
    fn bind(_: &Kernel, state: &mut State<'a, V>) -> Self {
        Self { epsilon: state.constant("epsilon") }
    }

    #[inline(always)]
    fn weigh(&self, slope: V, step: &Step<V::Scalar>) -> V {
        slope / (self.epsilon + slope.splat(step.energy))
    }

    #[inline(always)]
    fn descend(&mut self, _: usize, weights: &mut [V], rate: V, g: Gradient<V, impl Factor<V>>) {
        g.step_down(weights, rate);
    }
}
