//! Every ensemble's scores as `Results`.

use super::Ensemble;
use super::accuracy::Accuracy;
use crate::error::Result;
use crate::results::{Baseline, Results};

/// Every score that an ensemble can have.
pub(crate) fn score_names() -> impl Iterator<Item = &'static str> {
    Accuracy::SCORES.into_iter().chain(["rollout_mse", "epochs_run"])
}

impl Ensemble {
    /// Every learner's results so far. One diverged head makes its whole ensemble diverged.
    ///
    /// `test_mse` is the squared error of the heads' mean, `disagreement` their variance and
    /// `noise` the variance that they predict, each averaged over the state's dimensions. `nll` and
    /// `coverage_90` are of a Gaussian with both variances. `rollout_mse` is at the last step of
    /// the [`trial`](Self::trial), by the mean.
    pub fn results(&mut self) -> Result<Results> {
        self.pool.wait()?;
        let no_change = self.own.no_change.clone();
        let (with_reward, with_trials) = (self.own.dynamics.reward, self.trial(0).is_some());
        let stops = self.own.dynamics.patience.is_some();
        let shown = [true, true, true, true, true, with_reward, with_trials, stops];
        let names: Vec<&str> =
            score_names().zip(shown).filter_map(|(name, shown)| shown.then_some(name)).collect();
        let pick = |accuracy: &Accuracy, rest: [Option<f64>; 2]| -> Vec<f64> {
            let all =
                accuracy.scores().into_iter().chain(rest.map(|score| score.unwrap_or(f64::NAN)));
            all.zip(shown).filter_map(|(score, shown)| shown.then_some(score)).collect()
        };

        let ends = self.pool.intake.scoring.windows.ends(no_change.curve.rows);
        let (mut results, windows) = (Results::blank(&self.pool, &names, ends.clone()), ends.len());
        let still = pick(
            &no_change,
            [self.trial(0).and_then(|trial| trial.no_change.last().copied()), None],
        );
        let unit = if still[0].is_normal() { still[0] } else { 1.0 };
        let scores =
            still.iter().zip(&names).map(|(&score, name)| name.ends_with("mse").then_some(score));
        results.baselines = vec![Baseline {
            name: "no change",
            scores: scores.collect(),
            curve: no_change.curve.means(),
        }];
        (results.curve_unit, results.rows) = (unit, self.own.seen);
        for learner in 0..self.grid().learners() {
            results.diverged[learner] = self.read_heads(learner, &self.chosen_heads(learner))?.1;
            if results.diverged[learner].is_none() {
                let accuracy = &self.pool.intake.scoring.accuracy[learner];
                let rolled = self.trial(learner).and_then(|trial| trial.errors[0].last().copied());
                let scores = pick(accuracy, [rolled, Some(self.own.judged[learner].epochs.into())]);
                results.scores[learner * names.len()..][..names.len()].copy_from_slice(&scores);
                let curve =
                    results.curves[learner * windows..].iter_mut().zip(accuracy.curve.means());
                curve.for_each(|(to, mean)| *to = (mean / unit) as f32);
            }
        }
        Ok(results)
    }

    /// A learner's one-step mean squared error in each dimension of the state, then in the reward.
    pub fn errors_by_dimension(&mut self, learner: usize) -> Result<Vec<f64>> {
        Ok(self.accuracy(learner)?.by_output())
    }

    pub(crate) fn accuracy(&mut self, learner: usize) -> Result<&Accuracy> {
        self.pool.locate(learner)?;
        self.pool.wait()?;
        Ok(&self.pool.intake.scoring.accuracy[learner])
    }
}
