//! Adam (Kingma and Ba, 2015): w −= ηₜ · m̂ / (√v̂ + epsilon), with m̂ and v̂ the bias-corrected
//! running means of the gradient and of its square.

use super::family::{Family, Learner, Reading};
use super::gradient::{self, Descent, Gradient, Optimizer};
use super::kernel_variant::Kernel;
use super::state_layout::{Extent, Field, State};
use crate::limits;
use crate::math::linear::Factor;
use crate::math::loss::Loss;
use crate::math::real::Real;
use crate::settings::Setting;

pub struct Adam;

pub const BETA1: Setting =
    Setting::number("beta1", 0.9, 0.0, 0.999_999).help("the decay of the gradient's mean");
pub const BETA2: Setting =
    Setting::number("beta2", 0.999, 0.0, 0.999_999).help("the decay of its mean square");
pub const EPSILON: Setting =
    Setting::number("epsilon", 1e-8, 1e-30, 1e15).help("added to the root");

impl Learner for Adam {
    const FAMILY: Family = Family {
        name: "adam",
        about: "steps by the gradient's running mean over its running size",
        losses: &Loss::ALL,
        max_features: limits::FEATURES,
        quick_features: limits::FEATURES,
        default_grid: &[&["beta1=0,0.9", "beta2=0.99,0.999", "lr=log:1e-5:3:16"]],
        tame_range: "lr=log:2e-4:5e-3",
        own_settings: &[&gradient::rates(1e-3), &gradient::STEPPING, &[BETA1, BETA2, EPSILON]],
        fields: |kernel| {
            let fields = [
                Field::constant("share1", |s| 1.0 - s.of("beta1")),
                Field::constant("share2", |s| 1.0 - s.of("beta2")),
                Field::constant("epsilon", |s| s.of("epsilon")),
                Field::zeros("mass1", Extent::Number),
                Field::zeros("mass2", Extent::Number),
                Field::zeros("mean", Extent::Weights),
                Field::zeros("mean_square", Extent::Weights),
            ];
            gradient::fields(kernel, fields)
        },
        shader: include_str!("../../shaders/learners/adam.wgsl"),
        reading: Reading::Rows,
        posterior: None,
        memory: |s, _| gradient::memory(s),
        robbins_monro: gradient::robbins_monro,
    };
    type Rule<'a, V: Real + 'a> = Descent<'a, V, Moments<'a, V>>;
}

pub struct Moments<'a, V> {
    share1: V,
    share2: V,
    epsilon: V,
    /// 1 − βᵗ, kept as a running mean of ones, which has no cancellation.
    mass1: &'a mut V,
    mass2: &'a mut V,
    mean: &'a mut [V],
    mean_square: &'a mut [V],
    /// The bias corrections, moved from each weight to the rate and epsilon, and doubled as its root is.
    boost: V,
    floor: V,
}

impl<'a, V: Real> Optimizer<'a, V> for Moments<'a, V> {
    #[inline(always)]
    fn bind(_: &Kernel, state: &mut State<'a, V>) -> Self {
        let epsilon = state.constant("epsilon");
        Self {
            share1: state.constant("share1"),
            share2: state.constant("share2"),
            epsilon,
            mass1: state.number("mass1"),
            mass2: state.number("mass2"),
            mean: state.take("mean"),
            mean_square: state.take("mean_square"),
            boost: epsilon.zero(),
            floor: epsilon.zero(),
        }
    }

    #[inline(always)]
    fn tick(&mut self) {
        let one = self.epsilon.one();
        *self.mass1 = self.share1.mul_add(one - *self.mass1, *self.mass1);
        *self.mass2 = self.share2.mul_add(one - *self.mass2, *self.mass2);
        let root = self.mass2.twice_sqrt_plus(one.zero());
        self.boost = root / *self.mass1;
        self.floor = self.epsilon * root;
    }

    #[inline(always)]
    fn descend(
        &mut self,
        first: usize,
        weights: &mut [V],
        rate: V,
        g: Gradient<V, impl Factor<V>>,
    ) {
        let step = -rate * self.boost;
        let moments = self.mean[first..].iter_mut().zip(&mut self.mean_square[first..]);
        for ((w, &along), (m, v)) in weights.iter_mut().zip(g.along).zip(moments) {
            *m = self.share1.mul_add(g.scale.mul_add(g.unscaled(along, *w), -*m), *m);
            // Decayed apart: subtracting a large v from a small square would lose the square.
            *v = g.add_square(v.mul_add(-self.share2, *v), self.share2, along, *w);
            *w = (*m / v.twice_sqrt_plus(self.floor)).mul_add(step, *w);
        }
    }
}
