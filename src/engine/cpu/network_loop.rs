//! The time loop for one network on the CPU. Its twin is `shaders/drivers/network.wgsl`.

use super::row_loop::TileJob;
use crate::engine::learner_states::RUNNING;
use crate::learners::NetworkUpdate;
use crate::learners::ensemble_head::Head;
use crate::learners::family::{RowWeight, Rule};
use crate::limits;
use crate::math::loss::Loss;
use crate::math::network::Pass;
use crate::math::real::{OverLanes, Real, Scalar};
use crate::tape::fixed_weight_passes::network_passes;
use crate::tape::{self, CLOSE, SCORE, Step, StepLayout};

pub fn play<S: Scalar + Real<Scalar = S>>(job: &mut TileJob<S>) {
    let TileJob { group, headers, values, state, marks, report, .. } = job;
    let kernel = &group.kernel;
    let Some(shape) = kernel.network.as_ref().filter(|_| marks[0] == RUNNING) else { return };
    let steps = Steps { layout: kernel.step_layout(), headers, values };
    let mut fields = group.layout.split(state);
    let [weights, sums] = ["weights", "sums"].map(|name| fields.take(name));
    let loss_shape = fields.constant("loss_shape");
    let mut head = Head::bind(&mut fields);
    let mut update = NetworkUpdate::bind(kernel, &mut fields);
    let mut pass = Pass::new(shape);
    let zero = S::default();
    let mut slopes = vec![zero; kernel.outputs];
    let mut x = Vec::new();
    let mut picked = Vec::new();

    let mut row_weights = head.counts(&headers.iter().map(|header| header.row).collect::<Vec<_>>());
    for (at, row_weight) in row_weights.iter_mut().enumerate() {
        let step = steps.at(at);
        *row_weight = if step.learns() { *row_weight * step.weight } else { zero };
    }

    for run in network_passes(headers, usize::MAX) {
        let mut count = 0;
        picked.resize(run.steps.len(), 0);
        for at in run.steps.clone() {
            // A row that a bootstrap leaves out adds nothing, so it is not even predicted.
            picked[count] = at;
            count += usize::from(!run.learns | (row_weights[at] != zero));
        }
        if run.learns {
            pass.transpose(weights);
        }
        for rows in picked[..count].chunks(Pass::<S>::ROWS) {
            x.clear();
            rows.iter().for_each(|&at| x.extend_from_slice(steps.at(at).x));
            pass.forward(weights, &x);
            if shape.gaussian && !run.learns && kernel.emits {
                pass.finish_gaussian(false);
            }
            let within = pass.rows_within(S::narrow(limits::MAGNITUDE));
            for (row, &at) in rows.iter().enumerate() {
                let Step { targets, units, actions, weight, .. } = steps.at(at);
                let outputs = pass.outputs(row);
                if row == within {
                    marks[0] = headers[at].arrived;
                    return;
                }
                let predictions = &mut outputs[..kernel.outputs];
                if run.learns && kernel.loss == Loss::Squared {
                    predictions.iter_mut().zip(targets).for_each(|(z, &y)| *z = *z - y);
                    head.track_noise(predictions);
                    continue;
                }
                let scores =
                    kernel.loss.assess(predictions, targets, units, loss_shape, &mut slopes);
                if run.learns {
                    head.track_noise(&slopes);
                    predictions.copy_from_slice(&slopes);
                } else if actions & SCORE != 0 {
                    for (sum, score) in sums.iter_mut().zip(scores) {
                        *sum = *sum + score * weight;
                    }
                }
                if actions & CLOSE != 0 {
                    let report =
                        &mut report[usize::from(headers[at].segment) * kernel.reported()..];
                    let reported = if kernel.emits { &*outputs } else { &*sums };
                    let all = reported.iter().chain(&*head.noise_mean);
                    report.iter_mut().zip(all).for_each(|(to, &value)| *to = value);
                    sums.fill(zero);
                }
            }
            if run.learns {
                if shape.gaussian {
                    pass.finish_gaussian(true);
                }
                pass.weigh(rows.iter().map(|&at| row_weights[at]));
                pass.backward(&x, update.gradient_sum());
            }
        }
        if run.applies {
            let step = steps.at(run.steps.end - 1);
            S::over_lanes(Apply { update: &mut update, step, weights });
        }
    }
}

/// A tape's steps by number. A closure for this would not be inlined.
struct Steps<'a, S> {
    layout: StepLayout,
    headers: &'a [tape::StepHeader],
    values: &'a [S],
}

impl<'a, S: Copy> Steps<'a, S> {
    #[inline(always)]
    fn at(&self, at: usize) -> Step<'a, S> {
        self.layout.step(self.headers[at], &self.values[at * self.layout.stride()..])
    }
}

/// The optimiser's plain loops over parameters, which the compiler vectorises by itself.
struct Apply<'a, 'b, S> {
    update: &'a mut NetworkUpdate<'b, S>,
    step: Step<'a, S>,
    weights: &'a mut [S],
}

impl<S: Scalar + Real<Scalar = S>> OverLanes<S> for Apply<'_, '_, S> {
    #[inline(always)]
    fn run<V: Real<Scalar = S>>(self, _: V) {
        let row_weight = RowWeight::shared(S::default(), &self.step, 1);
        self.update.learn(&self.step, row_weight, self.weights, &[]);
    }
}
