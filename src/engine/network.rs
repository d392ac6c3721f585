//! The time loop for one network on the CPU. Its twin is `shaders/drivers/network.wgsl`.

use super::driver::Job;
use super::states::RUNNING;
use crate::feed::runs::runs;
use crate::feed::tape::{CLOSE, SCORE, Step};
use crate::learners::Trainer;
use crate::learners::family::{Rule, Worth};
use crate::learners::head::Head;
use crate::limits;
use crate::math::loss::Loss;
use crate::math::network::Pass;
use crate::math::real::{OverLanes, Real, Scalar};

pub fn play<S: Scalar + Real<Scalar = S>>(job: &mut Job<S>) {
    let Job { group, heads, values, state, marks, report, .. } = job;
    let (kernel, layout) = (&group.kernel, group.kernel.step_layout());
    let Some(shape) = kernel.network.as_ref().filter(|_| marks[0] == RUNNING) else { return };
    let step = |at: usize| layout.step(heads[at], &values[at * layout.stride()..]);
    let mut fields = group.layout.split(state);
    let (weights, sums) = (fields.take("weights"), fields.take("sums"));
    let (loss_shape, mut head) = (fields.constant("loss_shape"), Head::bind(&mut fields));
    let mut trainer = Trainer::bind(kernel, &mut fields);
    let (mut pass, mut x, mut picked) = (Pass::new(shape), Vec::new(), Vec::new());
    let (zero, limit) = (S::default(), S::narrow(limits::MAGNITUDE));
    let mut slopes = vec![zero; kernel.outputs];

    for run in runs(heads, usize::MAX) {
        picked.clear();
        for at in run.steps.clone() {
            // A row that a bootstrap leaves out adds nothing, so it is not even predicted.
            let weight = step(at).weight * S::narrow(head.count(heads[at].row).into());
            picked.push((at, weight));
            picked.truncate(
                picked.len() - usize::from(run.learns & (!step(at).learns() | (weight == zero))),
            );
        }
        if run.learns {
            pass.turn(weights);
        }
        for rows in picked.chunks(Pass::<S>::ROWS) {
            x.clear();
            rows.iter().for_each(|&(at, _)| x.extend_from_slice(step(at).x));
            pass.forward(weights, &x);
            if shape.gaussian && !run.learns && kernel.emits {
                pass.finish_gaussian(false);
            }
            for (row, &(at, _)) in rows.iter().enumerate() {
                let (step, outputs) = (step(at), pass.outputs(row));
                if !outputs.iter().fold(true, |all, z| all & (S::bits(z.abs().less(limit)) == 1)) {
                    marks[0] = heads[at].arrived;
                    return;
                }
                let predictions = &mut outputs[..kernel.outputs];
                if run.learns && kernel.loss == Loss::Squared {
                    predictions.iter_mut().zip(step.targets).for_each(|(z, &y)| *z = *z - y);
                    head.track_noise(predictions);
                    continue;
                }
                let scores = kernel.loss.assess(
                    predictions,
                    step.targets,
                    step.units,
                    loss_shape,
                    &mut slopes,
                );
                if run.learns {
                    head.track_noise(&slopes);
                    predictions.copy_from_slice(&slopes);
                } else if step.actions & SCORE != 0 {
                    sums.iter_mut().zip(scores).for_each(|(sum, score)| *sum = *sum + score);
                }
                if step.actions & CLOSE != 0 {
                    let report = &mut report[usize::from(heads[at].segment) * kernel.reported()..];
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
                for (row, &(_, weight)) in rows.iter().enumerate() {
                    pass.outputs(row).iter_mut().for_each(|slope| *slope = *slope * weight);
                }
                pass.backward(&x, trainer.gradient_sum());
            }
        }
        if run.applies {
            S::over_lanes(Update { trainer: &mut trainer, step: step(run.steps.end - 1), weights });
        }
    }
}

/// The optimiser's plain loops over parameters, which the compiler vectorises by itself.
struct Update<'a, 'b, S> {
    trainer: &'a mut Trainer<'b, S>,
    step: Step<'a, S>,
    weights: &'a mut [S],
}

impl<S: Scalar + Real<Scalar = S>> OverLanes<S> for Update<'_, '_, S> {
    #[inline(always)]
    fn run<V: Real<Scalar = S>>(self, _: V) {
        let worth = Worth::shared(S::default(), &self.step, 1);
        self.trainer.learn(&self.step, worth, self.weights, &[]);
    }
}
