//! Reads every learner's scores, curve and weights into `Results`.

use super::Trainer;
use crate::engine::learner_states::{RUNNING, pieces};
use crate::error::Result;
use crate::model::posterior::Posterior;
use crate::scoring::Scorer;
use crate::scoring::baselines::Baseline;
use crate::scoring::ensemble_scores::{EnsembleScores, SCORE_NAMES};
use crate::scoring::probabilities::Quality;
use crate::scoring::results::Results;
use crate::scoring::step_errors::StepErrors;
use crate::scoring::sweep_scores::SweepScores;

impl Trainer {
    /// Every learner's results so far. Nothing is trained for them.
    pub fn results(&mut self) -> Result<Results> {
        self.wait()?;
        if self.dynamics().is_some() { self.ensemble_results() } else { self.sweep_results() }
    }

    /// Each learner's probabilities, if those are what it scores.
    pub fn qualities(&self) -> Vec<Quality> {
        if let Scorer::Probabilities(scores) = &self.scorer {
            scores.qualities()
        } else {
            Vec::new()
        }
    }

    /// # Panics
    /// Unless it trains ensembles.
    pub fn ensemble_scores(&mut self) -> &mut EnsembleScores {
        let Scorer::Ensemble(scores) = &mut self.scorer else {
            unreachable!("this is no ensemble")
        };
        scores
    }

    /// The scores of its ensembles, if it trains any, as far as the back end has reported them.
    pub fn reported_ensemble_scores(&self) -> Option<&EnsembleScores> {
        if let Scorer::Ensemble(scores) = &self.scorer { Some(scores) } else { None }
    }

    /// One ensemble's one-step errors.
    pub fn step_errors(&mut self, learner: usize) -> Result<&StepErrors> {
        self.locate(learner)?;
        self.wait()?;
        Ok(&self.ensemble_scores().errors[learner])
    }

    fn sweep_scores(&self) -> &SweepScores {
        let Scorer::Sweep(scores) = &self.scorer else { unreachable!("this is no sweep") };
        scores
    }

    /// Results in which every learner's scores and curve are infinite.
    fn blank_results(&self, score_names: &[&'static str], window_ends: Vec<u64>) -> Results {
        let learners = self.grid.learners();
        let mut feeds = vec![0; learners];
        for group in &*self.groups {
            for &member in group.members.iter().step_by(self.heads) {
                feeds[member as usize / self.heads] = group.feed as u16;
            }
        }
        Results {
            grid: self.grid.clone(),
            rows: self.rows(),
            baselines: Vec::new(),
            score_names: score_names.to_vec(),
            ranked_by: 0,
            frozen: None,
            scores: vec![f64::INFINITY; learners * score_names.len()],
            curves: vec![f32::INFINITY; learners * window_ends.len()],
            curve_unit: 1.0,
            weights: Vec::new(),
            weights_sd: Vec::new(),
            diverged: vec![None; learners],
            feeds,
            ages: self.feeds.feeds.iter().map(|feed| feed.order.ages).collect(),
            window_ends,
        }
    }

    fn sweep_results(&mut self) -> Result<Results> {
        let task = self.grid.task().clone();
        let groups = self.groups.clone();
        let SweepScores { windows, scored, ref baselines, ref arrivals, .. } = *self.sweep_scores();
        let mut results = self.blank_results(task.loss.scores(), windows.ends(scored));
        let score_count = results.score_names.len();
        let window_count = results.window_ends.len();
        let weight_count = task.weights() * task.outputs();

        // From a sum over rows and targets, in scaled units, to a mean in the user's.
        let unit = self.feeds.feeds[0].scaler.error_unit();
        let units = [unit * unit, unit, unit].map(|unit| unit / task.targets as f64);
        let room = |needed: bool| {
            vec![f64::NAN; if needed { self.grid.learners() * weight_count } else { 0 }]
        };
        results.weights = room(groups.iter().any(|group| group.kernel.network.is_none()));
        results.weights_sd = room(groups.iter().any(|group| group.kernel.family.is_exact()));
        results.curve_unit = units[0];
        results.ranked_by = task.ranking_score();
        results.baselines = baselines.results(&task);
        let arrived_by_window = arrivals.sums.iter().scan(0.0, |total, rows| {
            *total += rows;
            Some(*total as u32)
        });
        let arrived_by_window: Vec<u32> = arrived_by_window.collect();

        for (index, group) in groups.iter().enumerate() {
            let weight_slots = group.layout.slots_of("weights");
            let sum_slots = group.layout.slots_of("sums");
            for piece in pieces(group) {
                let mut states = self.read_states(index, piece.clone())?;
                let totals = &self.sweep_scores().totals[index];
                for (member, (state, &mut mark)) in piece.zip(states.members_mut()) {
                    let learner = group.members[member] as usize;
                    let weights = learner * weight_count..(learner + 1) * weight_count;
                    if group.kernel.network.is_none() {
                        results.weights[weights.clone()]
                            .copy_from_slice(&state[weight_slots.clone()]);
                    }
                    if let Some(posterior) = Posterior::read(group, state) {
                        results.weights_sd[weights].copy_from_slice(&posterior.deviations);
                    }
                    let unreported = &state[sum_slots.clone()];
                    let scores = &mut results.scores[learner * score_count..][..score_count];
                    let mut whole_windows = window_count;
                    if mark == RUNNING {
                        for (score, mean) in scores.iter_mut().enumerate() {
                            *mean = totals.total(member, score, unreported[score]) * units[score]
                                / scored as f64;
                        }
                    } else {
                        results.diverged[learner] = Some(mark - 1);
                        whole_windows = arrived_by_window.partition_point(|&rows| rows < mark);
                        if task.loss.classifies() {
                            scores[1] = 0.0;
                        }
                    }
                    let curve = &mut results.curves[learner * window_count..][..whole_windows];
                    curve
                        .iter_mut()
                        .zip(totals.curve(member, scored, unreported[0]))
                        .for_each(|(to, mean)| *to = mean);
                }
            }
        }
        Ok(results)
    }

    fn ensemble_results(&mut self) -> Result<Results> {
        let has_reward = self.dynamics().is_some_and(|dynamics| dynamics.reward);
        let stops_early = self.dynamics().is_some_and(|dynamics| dynamics.patience.is_some());
        let scores = self.ensemble_scores().clone();
        let is_shown = |name: &str| match name {
            "reward_mse" => has_reward,
            "rollout_mse" => !scores.rollouts.is_empty(),
            "epochs_run" => stops_early,
            _ => true,
        };
        let names: Vec<&str> = SCORE_NAMES.into_iter().filter(|name| is_shown(name)).collect();
        let shown_scores =
            |errors: &StepErrors, rollout: Option<&Vec<f64>>, epochs: u32| -> Vec<f64> {
                let last_step =
                    rollout.and_then(|errors| errors.last().copied()).unwrap_or(f64::NAN);
                let all =
                    errors.scores().into_iter().chain([last_step, epochs.into()]).zip(SCORE_NAMES);
                all.filter(|(_, name)| is_shown(name)).map(|(score, _)| score).collect()
            };

        let mut results =
            self.blank_results(&names, scores.windows.ends(scores.no_change.curve.rows));
        let window_count = results.window_ends.len();
        let no_change = shown_scores(
            &scores.no_change,
            scores.rollouts.first().map(|first| &first.no_change),
            0,
        );
        results.curve_unit = if no_change[0].is_normal() { no_change[0] } else { 1.0 };
        let errors = no_change
            .iter()
            .zip(&names)
            .map(|(&score, name)| name.ends_with("mse").then_some(score));
        let curve = scores.no_change.curve.means();
        results.baselines = vec![Baseline { name: "no change", scores: errors.collect(), curve }];

        for (learner, errors) in scores.errors.iter().enumerate() {
            results.diverged[learner] = self.model(learner)?.diverged_at;
            if results.diverged[learner].is_none() {
                let rollout = scores.rollouts.get(learner).map(|rollouts| &rollouts.errors[0]);
                let epochs =
                    self.offline.as_ref().map_or(0, |offline| offline.progress[learner].epochs);
                results.scores[learner * names.len()..][..names.len()]
                    .copy_from_slice(&shown_scores(errors, rollout, epochs));
                let curve =
                    results.curves[learner * window_count..].iter_mut().zip(errors.curve.means());
                curve.for_each(|(to, mean)| *to = (mean / results.curve_unit) as f32);
            }
        }
        Ok(results)
    }
}
