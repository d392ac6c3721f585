//! Stochastic gradient descent: m = momentum · m + g; w −= ηₜ · m.

use super::family::{Family, Learner, Reading};
use super::gradient::{self, Descent, Gradient, Optimizer};
use super::kernel_variant::Kernel;
use super::state_layout::{Extent, Field, State};
use crate::limits;
use crate::math::linear::Factor;
use crate::math::loss::Loss;
use crate::math::real::Real;
use crate::settings::Setting;

pub struct Sgd;

pub const MOMENTUM: Setting =
    Setting::switch("momentum", 0.999_999).help("the share of the last step that is kept");

impl Learner for Sgd {
    const FAMILY: Family = Family {
        name: "sgd",
        about: "stochastic gradient descent, with momentum if asked",
        losses: &Loss::ALL,
        max_features: limits::FEATURES,
        quick_features: limits::FEATURES,
        default_grid: &[
            &["l2=0,1e-3", "lr=log:1e-5:3:24", "intercept_lr=log:1e-4:10:16"],
            &["schedule=inverse,inverse-sqrt", "lr=log:1e-4:100:32"],
            &["momentum=0.5,0.9", "lr=log:1e-6:0.3:16"],
        ],
        tame_range: "lr=log:2e-4:5e-3",
        own_settings: &[&gradient::rates(0.01), &gradient::STEPPING, &[MOMENTUM]],
        fields: |kernel| {
            let heavy = [
                Field::constant("momentum", |s| s.of("momentum")),
                Field::zeros("velocity", Extent::Weights),
            ];
            gradient::fields(kernel, heavy.map(|field| field.only_if(kernel.is_on("momentum"))))
        },
        shader: include_str!("../../shaders/learners/sgd.wgsl"),
        reading: Reading::PlainRows,
        posterior: None,
        memory: |s, _| Some(gradient::memory(s)? * (1.0 - s.of("momentum"))),
        robbins_monro: gradient::robbins_monro,
    };
    type Rule<'a, V: Real + 'a> = Descent<'a, V, Momentum<'a, V>>;
}

pub struct Momentum<'a, V> {
    momentum: Option<V>,
    velocity: &'a mut [V],
}

impl<'a, V: Real> Optimizer<'a, V> for Momentum<'a, V> {
    #[inline(always)]
    fn bind(_: &Kernel, state: &mut State<'a, V>) -> Self {
        Self { momentum: state.optional("momentum"), velocity: state.take("velocity") }
    }

    #[inline(always)]
    fn descend(
        &mut self,
        first: usize,
        weights: &mut [V],
        rate: V,
        g: Gradient<V, impl Factor<V>>,
    ) {
        if let Some(momentum) = self.momentum {
            for ((w, &along), m) in weights.iter_mut().zip(g.along).zip(&mut self.velocity[first..])
            {
                *m = momentum.mul_add(*m, g.scale * g.unscaled(along, *w));
                *w = m.mul_add(-rate, *w);
            }
        } else {
            g.step_down(weights, rate);
        }
    }
}
