//! From curves to a decision that allows for having tried thousands of settings.

use rayon::prelude::*;
use serde::Serialize;

use super::grid_edges::{Edge, edges};
use super::loss_spikes::{Spikes, spikes};
use super::paired_tests::{LossCurves, lesser};
use crate::scoring::results::Results;

/// Losses that differ by less than this share of them are the same for any purpose.
const NEGLIGIBLE: f64 = 1e-3;
/// Errors under this share of the baseline's are the rounding of f32.
const ROUNDING: f64 = 1e-5;
/// The share of a learner's record that survives each window, when following the leader.
const RECENCY: f64 = 0.6;

/// What the curves say. Learners that differ only in `seed` are averaged, and the first of them
/// stands for all. Every loss here is the ranking score, as [`Results::loss`] gives it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The best learner over all scored rows.
    pub winner: usize,
    /// The learner to predict with once learning has stopped; see [`Results::best_frozen`].
    pub to_freeze: usize,
    /// How many seeds the winner has.
    pub seeds: usize,
    /// Whether no learner has a better score than the best trivial baseline.
    pub baseline_wins: bool,
    /// The settings in which the winner lies on the edge of its grid.
    pub edges: Vec<Edge>,
    /// The score without hindsight. Absent with fewer than four windows, if every learner diverged,
    /// if the delay outlasts half the rows, or if the ranking score has no curves.
    pub honest: Option<Honest>,
    /// Absent for the same reasons, and where the run has a [mixture](Results::mixture).
    pub following: Option<Following>,
    /// Present if a few windows make most of the winner's loss.
    pub spikes: Option<Spikes>,
    /// For each learner, whether it differs from the winner too little to matter, or for a paired
    /// test to tell. Empty if there are no windows to test.
    #[serde(skip)]
    pub tied: Vec<bool>,
}

/// A choice made on the earlier half of the windows, and how it did on the later half.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Honest {
    /// The scored rows in the earlier half, less any whose labels came too late for the choice.
    pub early_rows: u64,
    /// The scored rows in the later half.
    pub late_rows: u64,
    /// The best learner on the earlier rows.
    pub choice: usize,
    /// Its loss on them, which flatters it.
    pub early_loss: f64,
    /// Its loss on the later rows.
    pub late_loss: f64,
    /// The best baseline on the later rows.
    pub baseline: &'static str,
    /// That baseline's loss on them.
    pub baseline_loss: f64,
    /// Half the width of a 95% interval for the difference between those two.
    pub margin: f64,
    /// Whether the choice is ahead by more than that, and by enough to matter. Never if the rows
    /// were sorted by class.
    pub beats_baseline: bool,
}

/// Switching, at each window, to the learner that did best in the windows just before it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Following {
    /// The learner that takes each of the last windows: all those before which some scores were known.
    pub leaders: Vec<usize>,
    /// The loss in each of those windows.
    pub curve: Vec<f64>,
    /// The mean over their rows.
    pub loss: f64,
    /// The best that any one learner did on the same rows.
    pub best_fixed_loss: f64,
    /// Whether switching is ahead of that by enough to matter.
    pub is_better: bool,
}

impl Verdict {
    /// Judges `results`.
    pub fn new(results: &Results) -> Self {
        let winner = results.best();
        let loss = results.mean_loss(winner);
        let mut verdict = Self {
            winner,
            to_freeze: results.best_frozen(),
            seeds: results.seeds(winner).len(),
            baseline_wins: loss.is_finite()
                && baseline_loss(results).is_some_and(|best| best <= loss),
            edges: if loss.is_finite() { edges(&results.grid, winner) } else { Vec::new() },
            honest: None,
            following: None,
            spikes: None,
            tied: Vec::new(),
        };
        if results.window_ends.len() >= 4 && loss.is_finite() && results.has_loss_curves() {
            let curves = LossCurves::new(results);
            // The windows that pass before a window's labels are all known.
            let wait = (results.grid.delays().end() * results.series.len().max(1))
                .div_ceil(results.window_ends[0] as usize);
            verdict.tied = ties(&curves, winner);
            verdict.honest = honest(&curves, wait);
            verdict.following =
                results.mixture.is_none().then(|| following(&curves, wait)).flatten();
            verdict.spikes = spikes(&curves, winner, baseline_loss(results).unwrap_or(0.0))
                // A window of many series is no run of rows.
                .filter(|_| results.series.is_empty());
        }
        verdict
    }

    /// Whether a learner is tied with the winner, if there were windows enough to tell.
    pub fn is_tied(&self, learner: usize) -> Option<bool> {
        self.tied.get(learner).copied()
    }

    /// A learner's own loss on the earlier and the later half; NaN if there are no halves.
    pub(crate) fn halves(&self, results: &Results, learner: usize) -> [f64; 2] {
        if self.tied.is_empty() {
            return [f64::NAN; 2];
        }
        let curve = results.raw_loss_curve(learner);
        let mut halves = [[0.0; 2]; 2];
        for (window, (&mean, weight)) in curve.iter().zip(&results.window_weights).enumerate() {
            let [sum, total] = &mut halves[usize::from(window >= curve.len() / 2)];
            *sum += f64::from(mean) * weight;
            *total += weight;
        }
        halves.map(|[sum, total]| sum / total * results.loss_unit())
    }
}

fn baseline_loss(results: &Results) -> Option<f64> {
    let scores = results.baselines.iter().filter_map(|baseline| baseline.scores[results.ranked_by]);
    scores.map(|score| results.as_loss(score)).reduce(f64::min)
}

/// The difference from `loss` that is too small to matter, however sure it is.
fn negligible(results: &Results, loss: f64) -> f64 {
    let rounding =
        if results.ranking_name().ends_with("mse") { ROUNDING.powi(2) } else { ROUNDING };
    (NEGLIGIBLE * loss).max(rounding * baseline_loss(results).unwrap_or(0.0))
}

fn ties(curves: &LossCurves, winner: usize) -> Vec<bool> {
    let results = curves.results;
    let all = 0..curves.windows();
    let best = curves.curve(winner);
    // A learner is not tied merely because its own errors are wild.
    let (loss, winners_margin) = curves.paired(all.clone(), best);
    let negligible = negligible(results, loss);
    let is_tied = |learner| {
        let curve = curves.curve(learner);
        let (gap, margin) = curves.paired(all.clone(), |window| curve(window) - best(window));
        gap.abs() <= margin.min(winners_margin).max(negligible)
            && results.diverged_at(learner).is_none()
            && results.competes(learner)
    };
    (0..results.grid.learners()).into_par_iter().with_min_len(4096).map(is_tied).collect()
}

fn honest(curves: &LossCurves, wait: usize) -> Option<Honest> {
    let results = curves.results;
    let half = curves.windows() / 2;
    let last_early = half.checked_sub(wait + 1)?;
    let early = 0..last_early + 1;
    let late = half..curves.windows();
    let choice = curves.best(early.clone());
    let baselines = results.baselines.iter().filter(|baseline| !baseline.loss_curve.is_empty());
    let baselines = baselines.map(|baseline| {
        (curves.mean(late.clone(), |window| baseline.loss_curve[window]), baseline)
    });
    let (baseline_loss, baseline) = baselines.min_by(|a, b| a.0.total_cmp(&b.0))?;
    let curve = curves.curve(choice);
    let (gain, margin) =
        curves.paired(late.clone(), |window| baseline.loss_curve[window] - curve(window));
    Some(Honest {
        early_rows: results.window_ends[last_early],
        late_rows: results.scored() - results.window_ends[half - 1],
        choice,
        early_loss: curves.loss(choice, early),
        late_loss: curves.loss(choice, late),
        baseline: baseline.name,
        baseline_loss,
        margin,
        beats_baseline: gain > margin.max(negligible(results, baseline_loss))
            && !results.sorted_by_class,
    })
}

fn following(curves: &LossCurves, wait: usize) -> Option<Following> {
    let followed = Some(wait + 1..curves.windows()).filter(|windows| !windows.is_empty())?;
    let nobody = || vec![(f64::INFINITY, usize::MAX); followed.len()];
    let leaders = curves.contenders().fold(nobody, |mut leaders, learner| {
        let curve = curves.curve(learner);
        let mut record = 0.0;
        for (window, leader) in leaders.iter_mut().enumerate() {
            record = RECENCY * record + curve(window) * curves.results.window_weights[window];
            *leader = lesser(*leader, (record, learner));
        }
        leaders
    });
    let leaders =
        leaders.reduce(nobody, |a, b| a.into_iter().zip(b).map(|(a, b)| lesser(a, b)).collect());
    let leaders: Vec<usize> = leaders.into_iter().map(|leader| leader.1).collect();
    let curve =
        leaders.iter().zip(followed.clone()).map(|(&leader, window)| curves.curve(leader)(window));
    let curve: Vec<f64> = curve.collect();
    let loss = curves.mean(followed.clone(), |window| curve[window - followed.start]);
    let best_fixed_loss = curves.loss(curves.best(followed.clone()), followed);
    let is_better = best_fixed_loss - loss > negligible(curves.results, best_fixed_loss);
    Some(Following { leaders, curve, loss, best_fixed_loss, is_better })
}
