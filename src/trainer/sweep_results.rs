//! A sweep's results: its totals, with the sums that are still in its learners' state.

use super::Trainer;
use crate::engine::learner_states::{RUNNING, pieces};
use crate::error::Result;
use crate::features::scaling::Scaler;
use crate::math::loss::MAX_SCORES;
use crate::model::posterior::Posterior;
use crate::scoring::Scorer;
use crate::scoring::over_series::OverSeries;
use crate::scoring::results::Results;
use crate::scoring::sorted_by_class::ClassOrder;
use crate::scoring::sweep_scores::{SweepScores, score_names};
use crate::table_shape::FREE_RUN;

/// The best learners that get a free run, unless it ranks them all.
const FREE_RUNS: usize = 64;

/// For each group and member: its divergence mark, and its sums over the segment that is open.
pub type Standings = Vec<Vec<(u32, [f64; MAX_SCORES])>>;

impl Trainer {
    /// What takes each score from a sum over targets, in scaled units, to a mean in the user's.
    pub(super) fn score_units(&self, scaler: &Scaler) -> [f64; 3] {
        let unit = scaler.error_unit();
        [unit * unit, unit, unit].map(|unit| unit / self.grid.task().targets as f64)
    }

    /// One for each series if they share the learners, and otherwise just one.
    fn sweep_scores(&self) -> &[SweepScores] {
        match &self.scorer {
            Scorer::Sweep(scores) => std::slice::from_ref(scores),
            Scorer::Shared(scores) => &scores.series,
            _ => &[],
        }
    }

    /// Reads every learner, and writes any `weights` and their deviations too.
    pub(super) fn standings(
        &mut self,
        mut weights: Option<&mut [Vec<f64>; 2]>,
    ) -> Result<Standings> {
        let count = self.grid.weights() * self.grid.task().outputs();
        let mut all = Vec::new();
        for (index, group) in self.groups.clone().iter().enumerate() {
            let structure = self.feeds.feeds[group.feed].key.structure;
            let [weight_slots, sum_slots] =
                ["weights", "sums"].map(|name| group.layout.slots_of(name));
            let mut standings = Vec::with_capacity(group.members.len());
            for piece in pieces(group) {
                let mut states = self.read_states(index, piece.clone())?;
                for (&learner, (state, &mut mark)) in
                    group.members[piece].iter().zip(states.members_mut())
                {
                    let mut sums = [0.0; MAX_SCORES];
                    sums[..sum_slots.len()].copy_from_slice(&state[sum_slots.clone()]);
                    standings.push((mark, sums));
                    let Some([weights, deviations]) = &mut weights else { continue };
                    let own = learner as usize * count..(learner as usize + 1) * count;
                    if group.kernel.network.is_none() {
                        self.grid.spread_weights(
                            structure,
                            &state[weight_slots.clone()],
                            &mut weights[own.clone()],
                        );
                    }
                    if let Some(posterior) = Posterior::read(group, state) {
                        self.grid.spread_weights(
                            structure,
                            &posterior.deviations,
                            &mut deviations[own],
                        );
                    }
                }
            }
            all.push(standings);
        }
        Ok(all)
    }

    /// Ranked, with the loss's scores filled in and any later `names` infinite.
    fn scored(
        &self,
        sweep: &SweepScores,
        standings: &Standings,
        names: &[&'static str],
    ) -> Results {
        let task = self.grid.task();
        let mut results = self.blank_results(names, sweep.windows, sweep.scored);
        results.window_weights = sweep.weights.sums.clone();
        let total_weight: f64 = results.window_weights.iter().sum();
        let mean_weights = sweep.weights.means();
        let ranked_by = self.grid.ranking_score();
        let window_count = results.window_ends.len();

        let units = self.score_units(&self.feeds.feeds[0].scaler);
        results.curve_unit = units[0];
        if !sweep.ranking_totals.is_empty() {
            results.ranking_curves = results.curves.clone();
            results.ranking_unit = units[ranked_by];
        }
        results.baselines = sweep.baselines.results(task, &results.window_weights);
        results.baselines.iter_mut().for_each(|baseline| baseline.scores.resize(names.len(), None));
        let mixing =
            self.mixing.as_ref().filter(|_| self.grid.learners() > 1 && !task.table.has_series);
        results.mixture =
            mixing.and_then(|mixing| mixing.result(sweep.scored, &results.window_weights));
        results.mixture.iter_mut().for_each(|mixture| mixture.scores.resize(names.len(), None));
        results.sorted_by_class = sweep.class_order.as_ref().is_some_and(ClassOrder::is_sorted);
        let arrived_by_window = sweep.arrivals.sums.iter().scan(0.0, |total, rows| {
            *total += rows;
            Some(*total as u32)
        });
        let arrived_by_window: Vec<u32> = arrived_by_window.collect();

        for (index, (group, standings)) in self.groups.iter().zip(standings).enumerate() {
            let own_units = self.score_units(&self.feeds.feeds[group.feed].scaler);
            let totals = &sweep.totals[index];
            for (member, &(mark, unreported)) in standings.iter().enumerate() {
                let learner = group.members[member] as usize;
                let scores = &mut results.scores[learner * names.len()..][..group.kernel.scores()];
                let mut whole_windows = window_count;
                if mark == RUNNING {
                    for (score, mean) in scores.iter_mut().enumerate() {
                        *mean = totals.total(member, score, unreported[score]) * own_units[score]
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
                    (&mut results.ranking_curves, sweep.ranking_totals.get(index), ranked_by),
                ];
                for (curves, totals, score) in curves {
                    let Some(totals) = totals else { continue };
                    let means = totals.curve(member, sweep.scored, unreported[score]);
                    let curve = &mut curves[learner * window_count..][..whole_windows];
                    let unit = own_units[score] / units[score];
                    for ((to, mean), weight) in curve.iter_mut().zip(means).zip(&mean_weights) {
                        *to = (f64::from(mean) / weight * unit) as f32;
                    }
                }
            }
        }
        results.rank_by(ranked_by);
        results
    }

    pub(super) fn sweep_results(&mut self) -> Result<Results> {
        let count = self.grid.learners() * self.grid.weights() * self.grid.task().outputs();
        let is_linear = self.groups.iter().any(|group| group.kernel.network.is_none());
        let is_exact = self.groups.iter().any(|group| group.kernel.family.is_exact());
        let mut weights =
            [is_linear, is_exact].map(|needed| vec![f64::NAN; usize::from(needed) * count]);
        let standings = self.standings(Some(&mut weights))?;
        let mut results =
            self.scored(&self.sweep_scores()[0], &standings, &score_names(self.grid.task()));
        [results.weights, results.weights_sd] = weights;
        if !self.add_free_runs(&mut results)? {
            results.frozen = self.frozen_scores()?;
        }
        Ok(results)
    }

    /// Fills in the free runs, if the sweep has that score. Returns whether it now ranks by them.
    fn add_free_runs(&self, results: &mut Results) -> Result<bool> {
        let names = results.score_names.clone();
        let Some(score) = names.iter().position(|&name| name == FREE_RUN) else { return Ok(false) };
        let ranks = self.grid.named_score(&names)? == Some(score);
        let running = |&learner: &usize| results.diverged[learner].is_none();
        let all: Vec<usize> = (0..self.grid.learners()).filter(running).collect();
        let is_all = ranks || all.len() <= FREE_RUNS;
        let learners = if is_all { all.clone() } else { results.ranking(FREE_RUNS) };
        all.iter().for_each(|learner| results.scores[learner * names.len() + score] = f64::NAN);
        for (learner, error) in learners.iter().zip(self.free_run_errors(&learners)) {
            results.scores[learner * names.len() + score] = error;
        }
        if ranks {
            results.ranking_curves.clear();
            results.mixture.iter_mut().for_each(|mixture| mixture.loss_curve.clear());
            results.rank_by(score);
        }
        Ok(ranks)
    }

    /// One series' own learners' results, without their weights.
    pub(super) fn scores_alone(&mut self) -> Result<Results> {
        let standings = self.standings(None)?;
        Ok(self.scored(&self.sweep_scores()[0], &standings, self.grid.task().loss.scores()))
    }

    /// The same for shared learners on one series, if they have had any of its rows.
    pub(super) fn scores_on_series(&self, series: usize, standings: &Standings) -> Option<Results> {
        Some(self.scored(
            self.sweep_scores().get(series)?,
            standings,
            self.grid.task().loss.scores(),
        ))
    }

    pub(super) fn panel_results(&mut self) -> Result<Results> {
        let names = score_names(self.grid.task());
        let ranked_by = self.grid.named_score(&names)?.unwrap_or(names.len() - 1);
        let mut all = OverSeries::new(
            self.blank_results(&names, self.sweep_scores()[0].windows, 0),
            ranked_by,
        );
        let Self { panel, pipeline, .. } = self;
        let name =
            |number: usize| pipeline.assembler.series_name(number as u32).unwrap_or_default();
        panel.iter_mut().try_for_each(|panel| {
            panel.each_series(|number, parts| all.add(name(number), parts))
        })?;
        Ok(all.finish())
    }

    /// A learner's mean squared error and its scored rows, in one `series` or over all that it has.
    pub(super) fn series_errors(
        &mut self,
        learner: usize,
        series: Option<usize>,
    ) -> Result<(f64, u64)> {
        let (index, members) = self.locate(learner)?;
        let state = self.read_states(index, members.clone())?.values;
        let group = &self.groups[index];
        let all = self.sweep_scores();
        let chosen = series.and_then(|series| all.get(series..=series)).unwrap_or(all);
        let squares: f64 =
            chosen.iter().map(|scores| scores.totals[index].total(members.start, 0, 0.0)).sum();
        let weight: f64 = chosen.iter().flat_map(|scores| &scores.weights.sums).sum();
        let unreported = state[group.layout.slots_of("sums").start];
        let unit = self.score_units(&self.feeds.feeds[group.feed].scaler)[0];
        Ok((
            (squares + unreported) * unit / weight,
            chosen.iter().map(|scores| scores.scored).sum(),
        ))
    }

    /// Each learner's ranking loss summed over the rows so far, once some have been scored.
    pub(super) fn summed_losses(&mut self) -> Result<Option<Vec<f64>>> {
        if self.sweep_scores().iter().all(|scores| scores.scored == 0) {
            return Ok(None);
        }
        let standings = self.standings(None)?;
        let score = self.grid.ranking_score();
        let sign = if self.grid.task().loss.scores()[score] == "accuracy" { -1.0 } else { 1.0 };
        let mut losses = vec![f64::INFINITY; self.grid.learners()];
        for (index, (group, standings)) in self.groups.iter().zip(standings).enumerate() {
            let unit = sign * self.score_units(&self.feeds.feeds[group.feed].scaler)[score];
            for (member, (mark, unreported)) in standings.into_iter().enumerate() {
                let totals = self
                    .sweep_scores()
                    .iter()
                    .map(|scores| scores.totals[index].total(member, score, 0.0));
                if mark == RUNNING {
                    losses[group.members[member] as usize] =
                        unit * (totals.sum::<f64>() + unreported[score]);
                }
            }
        }
        Ok(Some(losses))
    }
}
