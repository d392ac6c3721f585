//! Scores learners by simulation: frozen at the start of a stretch, and then given their own
//! predictions in place of the target's lags.

use rayon::prelude::*;

use super::Trainer;
use super::models::head_weights;
use crate::features::expansion::Expander;
use crate::features::row_chunk::RowChunk;
use crate::features::scaling::Scaler;
use crate::learners::kernel_variant::Kernel;
use crate::math::linear::product;
use crate::math::network::Pass;
use crate::scoring::frozen_weights::Stretch;
use crate::task::Task;

/// One frozen learner.
struct Simulator<'a> {
    task: &'a Task,
    /// What each feature is measured from.
    origins: &'a [f64],
    expander: &'a Expander,
    scaler: &'a Scaler,
    kernel: &'a Kernel,
    weights: Vec<f64>,
}

impl Simulator<'_> {
    /// The weighted sum of its squared errors over consecutive `rows`, and the sum of the weights.
    fn run(&self, rows: &RowChunk) -> [f64; 2] {
        let &Self { task, scaler, kernel, .. } = self;
        let heads = head_weights(kernel, &self.weights);
        let mut pass = Pass::new(&heads.shape);
        let [mut x, mut picked, mut terms, mut scaled, mut outputs] = [const { Vec::new() }; 5];
        // Each earlier row's step, and its predictions.
        let mut steps: Vec<u64> = Vec::new();
        let mut predictions: Vec<f64> = Vec::new();
        let mut sums = [0.0; 2];
        for (index, row) in rows.iter().enumerate() {
            let step = rows.stamps.get(index).map_or(index as u64, |stamp| stamp.step);
            row.x.clone_into(&mut x);
            for lag in &task.table.target_lags {
                let known = steps.partition_point(|&earlier| earlier + lag.lag as u64 <= step);
                if let Some(latest) = known.checked_sub(1) {
                    x[lag.feature] =
                        predictions[latest * task.targets + lag.target] - self.origins[lag.feature];
                }
            }
            terms.clear();
            self.expander.expand(self.expander.pick(&x, &mut picked), &mut terms);
            scaler.meters.subtract_from_features(&mut terms);
            scaled.clear();
            scaled.extend(scaler.features.apply(&terms).chain(task.intercept.then_some(1.0)));
            if kernel.network.is_some() {
                heads.predict(&heads.weights, 0..1, &scaled, &mut pass, &mut outputs);
                outputs.truncate(task.targets);
            } else {
                outputs.clear();
                outputs.extend(self.weights.chunks(scaled.len()).map(|own| product(own, &scaled)));
            }
            scaler.targets.undo(&mut outputs);
            scaler
                .meters
                .targets
                .iter()
                .for_each(|&(target, meter)| outputs[target] += terms[meter]);
            if !outputs.iter().all(|output| output.is_finite()) {
                return [f64::INFINITY, 1.0];
            } else if row.is_learned() {
                let squares: f64 = outputs.iter().zip(row.y).map(|(a, b)| (a - b).powi(2)).sum();
                sums = [sums[0] + row.weight * squares / task.targets as f64, sums[1] + row.weight];
            }
            steps.push(step);
            predictions.extend(&outputs);
        }
        sums
    }
}

impl Trainer {
    /// Each of these learners' mean squared error in a free run over the opening of each whole
    /// stretch. NaN if there is none yet, or if the learner was not frozen.
    pub(super) fn free_run_errors(&self, learners: &[usize]) -> Vec<f64> {
        let (Some(stretches), Some(imputer)) = (&self.stretches, &self.pipeline.imputer) else {
            return Vec::new();
        };
        let skipped = self.unrehearsed_stretches(stretches.whole().len());
        let (task, groups, expanders) = (self.grid.task(), &self.groups, &self.pipeline.expanders);
        let located = learners.iter().map(|&learner| {
            let (index, members) = self.locate(learner).ok()?;
            let structure = self.feeds.feeds[groups[index].feed].key.structure;
            Some((
                index,
                structure,
                stretches.candidates[index].binary_search(&members.start).ok()?,
            ))
        });
        let error = |(index, structure, place): (usize, usize, usize)| {
            let length = groups[index].layout.slots_of("weights").len();
            let run = |stretch: &Stretch| {
                let frozen = &stretch.groups[index];
                let weights =
                    frozen.weights[place * length..][..length].iter().map(|&weight| weight.into());
                let simulator = Simulator {
                    task,
                    origins: &imputer.origins,
                    expander: &expanders[structure],
                    scaler: &frozen.scaler,
                    kernel: &groups[index].kernel,
                    weights: weights.collect(),
                };
                simulator.run(&stretch.opening)
            };
            let runs = stretches.whole().skip(skipped).map(run);
            let [squares, weight] = runs.fold([0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
            squares / weight
        };
        located
            .collect::<Vec<_>>()
            .into_par_iter()
            .map(|found| found.map_or(f64::NAN, error))
            .collect()
    }
}
