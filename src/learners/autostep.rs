//! Autostep (Mahmood, Sutton, Degris and Pilarski, 2012): a rate α for each weight, which grows
//! while that weight's steps agree with their trace h, and is cut back before it can overshoot.
//!
//! The paper has the squared loss. For the others, x² is multiplied by the loss's curvature.

use super::family::{Family, Learner, Next, Reading, RowWeight, Rule};
use super::kernel_variant::Kernel;
use super::state_layout::{Extent, Field, State};
use crate::limits;
use crate::math::loss::Loss;
use crate::math::real::Real;
use crate::settings::Setting;
use crate::tape::Step;

pub struct Autostep;

impl Learner for Autostep {
    const FAMILY: Family = Family {
        name: "autostep",
        about: "gradient descent that tunes a rate for each weight by itself",
        losses: &Loss::ALL,
        max_features: limits::FEATURES,
        quick_features: limits::FEATURES,
        default_grid: &[&["meta_lr=log:1e-3:0.3:8", "lr=log:1e-3:3:8"]],
        tame_range: "lr=log:2e-4:5e-3",
        own_settings: &[&[
            Setting::number("lr", 0.1, 1e-15, 1e15).help("every weight's first rate"),
            Setting::number("meta_lr", 0.01, 0.0, 10.0)
                .help("the most that a rate's logarithm moves in one update"),
            Setting::number("meta_timescale", 1e4, 1.0, 1e15)
                .help("how slowly the normaliser of those moves decays"),
        ]],
        fields: |_| {
            vec![
                Field::constant("meta_lr", |s| s.of("meta_lr")),
                Field::constant("pace", |s| 1.0 / s.of("meta_timescale")),
                Field::new("rates", Extent::Weights, |s| s.of("lr")),
                Field::zeros("traces", Extent::Weights),
                Field::zeros("norms", Extent::Weights),
            ]
        },
        shader: include_str!("../../shaders/learners/autostep.wgsl"),
        reading: Reading::Rows,
        posterior: None,
        memory: |_, _| None,
        robbins_monro: |_| None,
    };
    type Rule<'a, V: Real + 'a> = Tuner<'a, V>;
}

pub struct Tuner<'a, V> {
    curvature: f64,
    meta_lr: V,
    pace: V,
    rates: &'a mut [V],
    traces: &'a mut [V],
    norms: &'a mut [V],
}

impl<'a, V: Real> Rule<'a, V> for Tuner<'a, V> {
    #[inline(always)]
    fn bind(kernel: &Kernel, state: &mut State<'a, V>) -> Self {
        Self {
            curvature: kernel.loss.curvature(),
            meta_lr: state.constant("meta_lr"),
            pace: state.constant("pace"),
            rates: state.take("rates"),
            traces: state.take("traces"),
            norms: state.take("norms"),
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
        let like = self.pace;
        let features = step.x.len();
        let least = like.constant(1e-30);
        let curvature = row_weight.weight * like.constant(self.curvature);
        let fading = self.pace * curvature;
        for (o, &slope) in slopes.iter().enumerate() {
            let weights = &mut weights[o * features..][..features];
            let rates = &mut self.rates[o * features..][..features];
            let traces = &mut self.traces[o * features..][..features];
            let norms = &mut self.norms[o * features..][..features];
            let delta = -slope * row_weight.weight;

            let mut reach = like.zero();
            for j in 0..features {
                let x = like.splat(step.x[j]);
                let agreement = delta * x * traces[j];
                let size = agreement.abs();
                norms[j] =
                    size.max((fading * (x * x) * rates[j]).mul_add(size - norms[j], norms[j]));
                let change = (self.meta_lr * agreement / norms[j].max(least)).exp();
                // A rate that underflowed to 0 could never grow again.
                rates[j] = (rates[j] * change).max(least);
                reach = rates[j].mul_add(x * x, reach);
            }
            let reach = reach * curvature;
            if V::bits(like.one().less(reach)) != 0 {
                let cut = like.one() / reach.max(like.one());
                for rate in &mut *rates {
                    *rate = *rate * cut;
                }
            }
            for j in 0..features {
                let x = like.splat(step.x[j]);
                let stride = rates[j] * x;
                weights[j] = stride.mul_add(delta, weights[j]);
                traces[j] = stride.mul_add(traces[j].mul_add(-curvature * x, delta), traces[j]);
            }
        }
        Next::Onward
    }
}
