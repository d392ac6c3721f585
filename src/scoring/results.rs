//! Every learner's scores, curve and weights.

use std::sync::Arc;

use super::baselines::Baseline;
use super::ensemble_scores::SCORE_NAMES;
use super::learner_to_freeze::FrozenScores;
use super::mixture::MixtureResult;
use super::over_series::{RELATIVE, SeriesResult};
use crate::grid::{Grid, SeedSets};
use crate::math::loss::Loss;
use crate::math::schedule::RobbinsMonro;
use crate::table_shape::FREE_RUN;
use crate::tape::Ages;

/// The columns of a summary that come before its scores, and after them.
pub(crate) const STATUS_COLUMNS: [&str; 2] = ["status", "diverged_at"];
pub(crate) const DERIVED_COLUMNS: [&str; 9] = [
    "early_loss",
    "late_loss",
    "tied_with_best",
    "memory",
    "rates_sum_infinite",
    "squares_sum_finite",
    "mean_age",
    "max_age",
    "frozen_loss",
];

/// Whether a column of a summary is a result, as opposed to a family or a setting.
pub(crate) fn is_result_column(name: &str) -> bool {
    let fixed =
        [&["learner"][..], &STATUS_COLUMNS, &DERIVED_COLUMNS, &SCORE_NAMES, &[FREE_RUN, RELATIVE]];
    fixed.into_iter().chain(Loss::ALL.map(Loss::scores)).any(|names| names.contains(&name))
}

/// Every learner's results so far, by its number in the grid.
///
/// Methods that take a learner panic if there is no such learner.
#[derive(Clone, Debug)]
pub struct Results {
    /// The learners.
    pub grid: Arc<Grid>,
    /// Rows seen, the burn-in included.
    pub rows: u64,
    /// The rows scored by the end of each of the curves' windows.
    pub window_ends: Vec<u64>,
    /// The weight of the rows in each window.
    pub window_weights: Vec<f64>,
    /// The trivial predictors, scored on the same rows.
    pub baselines: Vec<Baseline>,
    /// The mixture of the leaders, if it predicted every scored row.
    pub mixture: Option<MixtureResult>,
    /// What [`scores`](Self::scores) holds.
    pub score_names: Vec<&'static str>,
    /// Which of those ranks the learners.
    pub ranked_by: usize,
    /// Under the pinball loss, the quantile of the best learner and of the baselines.
    pub quantile: Option<f64>,
    /// Whether each class was one run of rows, so that the scores say nothing of the features.
    pub sorted_by_class: bool,
    /// What each series shows, if there are series.
    pub series: Vec<SeriesResult>,
    /// Each learner's quantile, if there are several to rank apart.
    pub(crate) quantiles: Vec<f64>,
    pub(crate) seed_sets: SeedSets,
    pub(crate) scores: Vec<f64>,
    /// What each learner is ranked by.
    pub(crate) mean_losses: Vec<f64>,
    pub(crate) frozen: Arc<FrozenScores>,
    /// In units of `curve_unit`, which keeps them within f32.
    pub(crate) curves: Vec<f32>,
    pub(crate) curve_unit: f64,
    /// Likewise for the loss. Empty if the first score ranks, or if the loss has no curves.
    pub(crate) ranking_curves: Vec<f32>,
    pub(crate) ranking_unit: f64,
    pub(crate) weights: Vec<f64>,
    /// Empty unless some learner has a posterior.
    pub(crate) weights_sd: Vec<f64>,
    pub(crate) diverged: Vec<Option<u32>>,
    pub(crate) feeds: Vec<u16>,
    pub(crate) ages: Vec<Ages>,
}

impl Results {
    /// Rows scored.
    pub fn scored(&self) -> u64 {
        self.window_ends.last().copied().unwrap_or(0)
    }

    /// Weighted means over the scored rows, in the user's units.
    /// A diverged learner has infinite losses and an accuracy of 0.
    pub fn scores(&self, learner: usize) -> &[f64] {
        &self.scores[learner * self.score_names.len()..][..self.score_names.len()]
    }

    /// The mean squared error or log loss in each window; infinite from a divergence on.
    pub fn curve(&self, learner: usize) -> Vec<f64> {
        self.raw_curve(learner).iter().map(|&mean| f64::from(mean) * self.curve_unit).collect()
    }

    pub(crate) fn raw_curve(&self, learner: usize) -> &[f32] {
        &self.curves[learner * self.window_ends.len()..][..self.window_ends.len()]
    }

    /// Whether the ranking score was kept window by window. An ensemble keeps only `test_mse` and
    /// `scaled_mae` so, and a run from before format 3 only its first score.
    pub fn has_loss_curves(&self) -> bool {
        self.ranked_by == 0 || !self.ranking_curves.is_empty()
    }

    /// The [`loss`](Self::loss) in each window; or the [`curve`](Self::curve), unless it
    /// [`has_loss_curves`](Self::has_loss_curves).
    pub fn loss_curve(&self, learner: usize) -> Vec<f64> {
        let means = self.raw_loss_curve(learner).iter();
        means.map(|&mean| f64::from(mean) * self.loss_unit()).collect()
    }

    /// In units of `loss_unit`.
    pub(crate) fn raw_loss_curve(&self, learner: usize) -> &[f32] {
        let all = if self.ranking_curves.is_empty() { &self.curves } else { &self.ranking_curves };
        self.part(all, learner)
    }

    pub(crate) fn loss_unit(&self) -> f64 {
        if self.ranking_curves.is_empty() { self.curve_unit } else { self.ranking_unit }
    }

    /// The weights as the learner holds them, so for scaled features: for each output in turn,
    /// the features, the expansion's terms and then the intercept, as [`Grid::weights`] counts them.
    /// Empty for a network, an ensemble or many series.
    pub fn weights(&self, learner: usize) -> &[f64] {
        if self.grid.family(learner).is_network() { &[] } else { self.part(&self.weights, learner) }
    }

    /// The weights' posterior standard deviations, if the learner has a posterior.
    pub fn weights_sd(&self, learner: usize) -> Option<&[f64]> {
        self.grid.family(learner).is_exact().then(|| self.part(&self.weights_sd, learner))
    }

    /// The row, counted from 0 with the burn-in, at which the learner diverged and was frozen.
    pub fn diverged_at(&self, learner: usize) -> Option<u64> {
        self.diverged[learner].map(u64::from)
    }

    /// About how many rows the learner remembers, if its rate or forgetting factor is constant.
    pub fn memory(&self, learner: usize) -> Option<f64> {
        self.grid.memory(learner)
    }

    /// Which Robbins–Monro conditions the learner's schedule meets, if it has one.
    pub fn robbins_monro(&self, learner: usize) -> Option<RobbinsMonro> {
        (self.grid.family(learner).robbins_monro)(&self.grid.settings(learner))
    }

    /// The mean and the greatest number of rows between a row's arrival and its use in learning.
    pub fn ages(&self, learner: usize) -> (f64, u64) {
        let ages = self.ages.get(usize::from(self.feeds[learner])).copied().unwrap_or_default();
        (ages.sum / ages.uses.max(1) as f64, ages.most)
    }

    fn part<'a, T>(&self, all: &'a [T], learner: usize) -> &'a [T] {
        let size = all.len() / self.grid.learners();
        &all[learner * size..][..size]
    }
}
