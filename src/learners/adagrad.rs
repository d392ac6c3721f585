//! AdaGrad (Duchi, Hazan and Singer, 2011): w −= ηₜ · g / (√Σg² + epsilon).

use super::family::{Family, Learner, Reading};
use super::gradient::{self, Descent, Gradient, Optimizer};
use super::kernel_variant::Kernel;
use super::state_layout::{Extent, Field, State};
use crate::limits;
use crate::math::linear::Factor;
use crate::math::loss::Loss;
use crate::math::real::Real;
use crate::settings::Setting;

pub struct Adagrad;

impl Learner for Adagrad {
    const FAMILY: Family = Family {
        name: "adagrad",
        about: "a rate for each weight, which falls as its gradients add up",
        losses: &Loss::ALL,
        max_features: limits::FEATURES,
        quick_features: limits::FEATURES,
        default_grid: &[&["lr=log:1e-3:100:32"]],
        tame_range: "lr=log:0.01:0.3",
        own_settings: &[
            &gradient::rates(0.1),
            &gradient::STEPPING,
            &[Setting::number("epsilon", 1e-10, 1e-30, 1e15).help("added to the root")],
        ],
        fields: |kernel| {
            let fields = [
                Field::constant("epsilon", |s| s.of("epsilon")),
                Field::zeros("square_sum", Extent::Weights),
            ];
            gradient::fields(kernel, fields)
        },
        shader: include_str!("../../shaders/learners/adagrad.wgsl"),
        reading: Reading::Rows,
        posterior: None,
        memory: |_, _| None,
        robbins_monro: gradient::robbins_monro,
    };
    type Rule<'a, V: Real + 'a> = Descent<'a, V, Squares<'a, V>>;
}

pub struct Squares<'a, V> {
    epsilon: V,
    square_sum: &'a mut [V],
}

impl<'a, V: Real> Optimizer<'a, V> for Squares<'a, V> {
    #[inline(always)]
    fn bind(_: &Kernel, state: &mut State<'a, V>) -> Self {
        Self { epsilon: state.constant("epsilon"), square_sum: state.take("square_sum") }
    }

    #[inline(always)]
    fn descend(
        &mut self,
        first: usize,
        weights: &mut [V],
        rate: V,
        g: Gradient<V, impl Factor<V>>,
    ) {
        // Both are doubled, as the root is.
        let step = -(rate + rate);
        let floor = self.epsilon + self.epsilon;
        for ((w, &along), sum) in weights.iter_mut().zip(g.along).zip(&mut self.square_sum[first..])
        {
            let gradient = g.scale * g.unscaled(along, *w);
            *sum = gradient.mul_add(gradient, *sum);
            *w = (gradient / sum.twice_sqrt_plus(floor)).mul_add(step, *w);
        }
    }
}
