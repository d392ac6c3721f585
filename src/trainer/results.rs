//! Reads every learner's scores, curve and weights into `Results`.

use super::Trainer;
use crate::error::Result;
use crate::grid::SeedSets;
use crate::scoring::Scorer;
use crate::scoring::baselines::Baseline;
use crate::scoring::ensemble_scores::{EnsembleScores, SCALED_MAE, SCORE_NAMES, score_names};
use crate::scoring::probabilities::Quality;
use crate::scoring::results::Results;
use crate::scoring::step_errors::StepErrors;
use crate::scoring::windows::{Curve, Windows};

impl Trainer {
    /// Every learner's results so far. Nothing is trained for them.
    pub fn results(&mut self) -> Result<Results> {
        self.wait()?;
        match (self.dynamics(), &self.panel) {
            (Some(_), _) => self.ensemble_results(),
            (_, Some(_)) => self.panel_results(),
            _ => self.sweep_results(),
        }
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

    /// Results in which every learner's scores and curve are infinite.
    pub(super) fn blank_results(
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
            mixture: None,
            score_names: score_names.to_vec(),
            ranked_by: 0,
            quantile: None,
            sorted_by_class: false,
            series: Vec::new(),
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

    fn ensemble_results(&mut self) -> Result<Results> {
        let scores = self.ensemble_scores().clone();
        let mut names = self.dynamics().map(score_names).unwrap_or_default();
        names.retain(|&name| name != "rollout_mse" || !scores.rollouts.is_empty());
        names.retain(|&name| name != SCALED_MAE || scores.no_change.scaled_curve.is_some());
        let is_shown = |name: &str| names.contains(&name);
        let scaled = names.iter().position(|&name| name == SCALED_MAE);
        // Until there have been rollouts, the one-step error ranks in their place.
        let ranked_by = self.grid.named_score(&names).ok().flatten().or(scaled).unwrap_or(0);
        let ranking_curve = |errors: &StepErrors| {
            let curve = errors.scaled_curve.as_ref().filter(|_| Some(ranked_by) == scaled);
            curve.map(Curve::means).unwrap_or_default()
        };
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
        let loss_curve =
            if ranked_by == 0 { curve.clone() } else { ranking_curve(&scores.no_change) };
        if Some(ranked_by) == scaled {
            results.ranking_curves = results.curves.clone();
        }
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
                let curve = results.ranking_curves.iter_mut().skip(learner * window_count);
                curve.zip(ranking_curve(errors)).for_each(|(to, mean)| *to = mean as f32);
            }
        }
        results.rank_by(ranked_by);
        Ok(results)
    }
}
