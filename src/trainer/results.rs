//! Reads every learner's scores, curve and weights into `Results`.

use super::Trainer;
use crate::engine::learner_states::{RUNNING, pieces};
use crate::error::Result;
use crate::features::scaling::Scaler;
use crate::grid::SeedSets;
use crate::model::posterior::Posterior;
use crate::scoring::Scorer;
use crate::scoring::baselines::Baseline;
use crate::scoring::ensemble_scores::{EnsembleScores, SCORE_NAMES, score_names};
use crate::scoring::probabilities::Quality;
use crate::scoring::results::Results;
use crate::scoring::sorted_by_class::ClassOrder;
use crate::scoring::step_errors::StepErrors;
use crate::scoring::sweep_scores::SweepScores;
use crate::scoring::windows::Windows;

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
    fn blank_results(
        &self,
        score_names: &[&'static str],
        windows: Windows,
        scored: u64,
    ) -> Results {
        let window_ends = windows.ends(scored);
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
            quantile: None,
            sorted_by_class: false,
            quantiles: Vec::new(),
            seed_sets: SeedSets::new(&self.grid),
            scores: vec![f64::INFINITY; learners * score_names.len()],
            curves: vec![f32::INFINITY; learners * window_ends.len()],
            mean_losses: Vec::new(),
            frozen: Default::default(),
            curve_unit: 1.0,
            ranking_curves: Vec::new(),
            ranking_unit: 1.0,
            weights: Vec::new(),
            weights_sd: Vec::new(),
            diverged: vec![None; learners],
            feeds,
            ages: self.feeds.feeds.iter().map(|feed| feed.order.ages).collect(),
            window_ends,
            window_weights: windows.sizes(scored),
        }
    }

    /// What takes each score from a sum over targets, in scaled units, to a mean in the user's.
    pub(super) fn score_units(&self, scaler: &Scaler) -> [f64; 3] {
        let unit = scaler.error_unit();
        [unit * unit, unit, unit].map(|unit| unit / self.grid.task().targets as f64)
    }

    fn sweep_results(&mut self) -> Result<Results> {
        let task = self.grid.task().clone();
        let groups = self.groups.clone();
        let sweep = self.sweep_scores();
        let scored = sweep.scored;
        let mut results = self.blank_results(task.loss.scores(), sweep.windows, scored);
        results.window_weights = sweep.weights.sums.clone();
        let total_weight: f64 = results.window_weights.iter().sum();
        let mean_weights = sweep.weights.means();
        let ranked_by = self.grid.ranking_score();
        let score_count = results.score_names.len();
        let window_count = results.window_ends.len();
        let weight_count = task.weights() * task.outputs();

        let units = self.score_units(&self.feeds.feeds[0].scaler);
        let room = |needed: bool| {
            vec![f64::NAN; if needed { self.grid.learners() * weight_count } else { 0 }]
        };
        results.weights = room(groups.iter().any(|group| group.kernel.network.is_none()));
        results.weights_sd = room(groups.iter().any(|group| group.kernel.family.is_exact()));
        results.curve_unit = units[0];
        if !sweep.ranking_totals.is_empty() {
            results.ranking_curves = results.curves.clone();
            results.ranking_unit = units[ranked_by];
        }
        results.baselines = sweep.baselines.results(&task, &results.window_weights);
        results.sorted_by_class = sweep.class_order.as_ref().is_some_and(ClassOrder::is_sorted);
        let arrived_by_window = sweep.arrivals.sums.iter().scan(0.0, |total, rows| {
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
                let ranking_totals = self.sweep_scores().ranking_totals.get(index);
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
                                / total_weight;
                        }
                    } else {
                        results.diverged[learner] = Some(mark - 1);
                        whole_windows = arrived_by_window.partition_point(|&rows| rows < mark);
                        if task.loss.classifies() {
                            scores[1] = 0.0;
                        }
                    }
                    let curves = [
                        (&mut results.curves, Some(totals), 0),
                        (&mut results.ranking_curves, ranking_totals, ranked_by),
                    ];
                    for (curves, totals, score) in curves {
                        let Some(totals) = totals else { continue };
                        let means = totals.curve(member, scored, unreported[score]);
                        let curve = &mut curves[learner * window_count..][..whole_windows];
                        for ((to, mean), weight) in curve.iter_mut().zip(means).zip(&mean_weights) {
                            *to = (f64::from(mean) / weight) as f32;
                        }
                    }
                }
            }
        }
        results.frozen = self.frozen_scores()?;
        results.rank_by(ranked_by);
        Ok(results)
    }

    fn ensemble_results(&mut self) -> Result<Results> {
        let scores = self.ensemble_scores().clone();
        let mut names = self.dynamics().map(score_names).unwrap_or_default();
        names.retain(|&name| name != "rollout_mse" || !scores.rollouts.is_empty());
        let is_shown = |name: &str| names.contains(&name);
        // Until there have been rollouts, the one-step error ranks in their place.
        let ranked_by = self.grid.named_score(&names).ok().flatten().unwrap_or(0);
        let shown_scores =
            |errors: &StepErrors, rollout: Option<&Vec<f64>>, epochs: u32| -> Vec<f64> {
                let last_step =
                    rollout.and_then(|errors| errors.last().copied()).unwrap_or(f64::NAN);
                let all =
                    errors.scores().into_iter().chain([last_step, epochs.into()]).zip(SCORE_NAMES);
                all.filter(|(_, name)| is_shown(name)).map(|(score, _)| score).collect()
            };

        let mut results = self.blank_results(&names, scores.windows, scores.no_change.curve.rows);
        let window_count = results.window_ends.len();
        let no_change = shown_scores(
            &scores.no_change,
            scores.rollouts.first().map(|first| &first.no_change),
            0,
        );
        results.curve_unit = if no_change[0].is_normal() { no_change[0] } else { 1.0 };
        let known = no_change.iter().zip(&names);
        let known =
            known.map(|(&score, &name)| (name != "epochs_run" && !score.is_nan()).then_some(score));
        let curve = scores.no_change.curve.means();
        let loss_curve = if ranked_by == 0 { curve.clone() } else { Vec::new() };
        results.baselines =
            vec![Baseline { name: "no change", scores: known.collect(), curve, loss_curve }];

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
        results.rank_by(ranked_by);
        Ok(results)
    }
}
