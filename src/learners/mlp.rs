//! A multilayer perceptron. The drivers run its passes and sum its gradient; this is its update.

use super::adagrad::{Adagrad, Squares};
use super::adam::{self, Adam, Moments};
use super::family::{Family, Learner, Next, Reading, RowWeight, Rule};
use super::gradient::{self, Descent, Gradient, Optimizer};
use super::kernel_variant::Kernel;
use super::sgd::{self, Momentum, Sgd};
use super::state_layout::{Field, State};
use crate::math::activation::Activation;
use crate::math::linear::Factor;
use crate::math::loss::Loss;
use crate::math::real::Real;
use crate::settings::{Setting, Settings};
use crate::tape::Step;

pub struct Mlp;

fn uses_adam(settings: &Settings) -> bool {
    settings.is("optimizer", &["adam"])
}

/// A product of the default grid: these axes, and those that all its networks have.
macro_rules! replaying {
    ($($axis:literal),*) => {
        &[$($axis,)* "batch=16", "replay=fifo", "replay_taper=1000", "weight_decay=0.1", "output=point"]
    };
}

impl Learner for Mlp {
    const FAMILY: Family = Family {
        name: "mlp",
        about: "a neural network with fully connected layers",
        losses: &Loss::ALL,
        max_features: 4096,
        quick_features: 256,
        default_grid: &[
            replaying![
                "hidden=32x32",
                "activation=relu",
                "replay_size=10000",
                "replay_ratio=2",
                "lr=log:1e-3:0.01:3"
            ],
            replaying![
                "hidden=64,64x64",
                "activation=relu",
                "replay_size=10000",
                "replay_ratio=2",
                "lr=2e-3"
            ],
            replaying![
                "hidden=32x32",
                "activation=tanh",
                "replay_size=500",
                "replay_ratio=1",
                "lr=3e-3"
            ],
        ],
        tame_range: "lr=log:2e-4:5e-3",
        own_settings: &[
            &[
                Setting::layers("hidden", &[64, 64]).help("the units in each hidden layer"),
                Setting::choice("activation", Activation::NAMES).help("of the hidden units"),
                Setting::choice("output", &["gaussian", "point"])
                    .help("whether it also predicts a variance; only the squared loss can"),
                Setting::choice("optimizer", &["adam", "sgd", "adagrad"])
                    .help("how gradients become steps"),
                gradient::rates(1e-3)[0],
            ],
            &gradient::STEPPING,
            &[
                Setting::switch("weight_decay", 1e6)
                    .help("each update shrinks every parameter by this times the rate"),
                Setting::switch("clip", 1e15).help("the gradient's greatest length; 0 for any"),
                adam::BETA1.only("with optimizer=adam", uses_adam),
                adam::BETA2.only("with optimizer=adam", uses_adam),
                adam::EPSILON
                    .only("with optimizer=adam or adagrad", |s| !s.is("optimizer", &["sgd"])),
                sgd::MOMENTUM.only("with optimizer=sgd", |s| s.is("optimizer", &["sgd"])),
            ],
        ],
        fields: |kernel| {
            let optimizers = [Adam::FAMILY, Sgd::FAMILY, Adagrad::FAMILY];
            let chosen = optimizers.iter().filter(|family| kernel.is("optimizer", family.name));
            let limits = [
                Field::constant("weight_decay", |s| s.of("weight_decay")),
                Field::constant("clip", |s| s.of("clip")),
            ];
            let limits = limits.map(|field| field.only_if(kernel.is_on(field.name)));
            chosen.flat_map(|family| (family.fields)(kernel)).chain(limits).collect()
        },
        shader: include_str!("../../shaders/learners/mlp.wgsl"),
        reading: Reading::Network,
        posterior: None,
        memory: |_, _| None,
        robbins_monro: gradient::robbins_monro,
    };
    type Rule<'a, V: Real + 'a> = NetworkUpdate<'a, V>;
}

pub struct NetworkUpdate<'a, V> {
    descent: Descent<'a, V, AnyOptimizer<'a, V>>,
    weight_decay: Option<V>,
    clip: Option<V>,
}

impl<V> NetworkUpdate<'_, V> {
    pub fn gradient_sum(&mut self) -> &mut [V] {
        self.descent.gradient_sum
    }
}

impl<'a, V: Real> Rule<'a, V> for NetworkUpdate<'a, V> {
    fn bind(kernel: &Kernel, state: &mut State<'a, V>) -> Self {
        Self {
            descent: Descent::bind(kernel, state),
            weight_decay: state.optional("weight_decay"),
            clip: state.optional("clip"),
        }
    }

    #[inline(always)]
    fn learn(
        &mut self,
        step: &Step<V::Scalar>,
        _: RowWeight<V>,
        weights: &mut [V],
        _: &[V],
    ) -> Next {
        let rate = self.descent.rate(step);
        let zero = rate.zero();
        let mut scale = zero.constant(1.0 / f64::from(step.batch));
        if let Some(clip) = self.clip {
            let mut squares = [zero; 16];
            for run in self.gradient_sum().as_chunks::<16>().0 {
                for (square, &slope) in squares.iter_mut().zip(run) {
                    *square = slope.mul_add(slope, *square);
                }
            }
            let length = squares.into_iter().fold(zero, |sum, square| sum + square).sqrt();
            scale = scale.min(clip / length.max(zero.constant(1e-20)));
        }
        if let Some(decay) = self.weight_decay {
            for weight in &mut *weights {
                *weight = weight.mul_add(-rate * decay, *weight);
            }
        }
        self.descent.apply_sum(step, weights, weights.len(), scale);
        Next::Onward
    }
}

enum AnyOptimizer<'a, V> {
    Adam(Moments<'a, V>),
    Sgd(Momentum<'a, V>),
    Adagrad(Squares<'a, V>),
}

impl<'a, V: Real> Optimizer<'a, V> for AnyOptimizer<'a, V> {
    fn bind(kernel: &Kernel, state: &mut State<'a, V>) -> Self {
        if kernel.is("optimizer", "adam") {
            Self::Adam(Moments::bind(kernel, state))
        } else if kernel.is("optimizer", "sgd") {
            Self::Sgd(Momentum::bind(kernel, state))
        } else {
            Self::Adagrad(Squares::bind(kernel, state))
        }
    }

    #[inline(always)]
    fn tick(&mut self) {
        if let Self::Adam(moments) = self {
            moments.tick();
        }
    }

    #[inline(always)]
    fn descend(&mut self, first: usize, w: &mut [V], rate: V, g: Gradient<V, impl Factor<V>>) {
        match self {
            Self::Adam(adam) => adam.descend(first, w, rate, g),
            Self::Sgd(sgd) => sgd.descend(first, w, rate, g),
            Self::Adagrad(adagrad) => adagrad.descend(first, w, rate, g),
        }
    }
}
