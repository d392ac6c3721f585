//! What a sweep found: scores, curves and weights, and what to make of them.

pub(crate) mod arrays;
pub(crate) mod baselines;
pub(crate) mod edges;
pub(crate) mod probabilities;
pub(crate) mod summary;
pub(crate) mod tally;
pub(crate) mod traces;
pub(crate) mod verdict;
pub(crate) mod windows;

use std::sync::Arc;

pub use baselines::Baseline;

use crate::grid::Grid;
use crate::math::schedule::RobbinsMonro;
use crate::pool::{Pool, Scoring};
use crate::tape::Ages;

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
    /// The trivial predictors, scored on the same rows.
    pub baselines: Vec<Baseline>,
    /// What [`scores`](Self::scores) holds.
    pub score_names: Vec<&'static str>,
    /// Which of those ranks the learners, lowest first.
    pub ranked_by: usize,
    pub(crate) scores: Vec<f64>,
    /// In units of `curve_unit`, which keeps them within f32.
    pub(crate) curves: Vec<f32>,
    pub(crate) curve_unit: f64,
    pub(crate) weights: Vec<f64>,
    /// Empty unless some learner has a posterior.
    pub(crate) weights_sd: Vec<f64>,
    pub(crate) diverged: Vec<Option<u32>>,
    pub(crate) feeds: Vec<u16>,
    pub(crate) ages: Vec<Ages>,
}

impl Results {
    /// Results in which every learner's scores and curve are infinite.
    pub(crate) fn blank<K: Scoring>(
        pool: &Pool<K>,
        score_names: &[&'static str],
        window_ends: Vec<u64>,
    ) -> Self {
        let learners = pool.grid.learners();
        let mut feeds = vec![0; learners];
        for group in &*pool.groups {
            for &member in group.members.iter().step_by(pool.head_config.heads) {
                feeds[member as usize / pool.head_config.heads] = group.feed as u16;
            }
        }
        Self {
            grid: pool.grid.clone(),
            rows: pool.intake.rows(),
            baselines: Vec::new(),
            score_names: score_names.to_vec(),
            ranked_by: 0,
            scores: vec![f64::INFINITY; learners * score_names.len()],
            curves: vec![f32::INFINITY; learners * window_ends.len()],
            curve_unit: 1.0,
            weights: Vec::new(),
            weights_sd: Vec::new(),
            diverged: vec![None; learners],
            feeds,
            ages: pool.intake.feeds.iter().map(|feed| feed.order.ages).collect(),
            window_ends,
        }
    }

    /// Rows scored.
    pub fn scored(&self) -> u64 {
        self.window_ends.last().copied().unwrap_or(0)
    }

    /// Means over the scored rows, in the user's units.
    /// A diverged learner has infinite losses and an accuracy of 0.
    pub fn scores(&self, learner: usize) -> &[f64] {
        &self.scores[learner * self.score_names.len()..][..self.score_names.len()]
    }

    /// The score that ranks the learners, lowest first.
    pub fn loss(&self, learner: usize) -> f64 {
        self.scores(learner)[self.ranked_by]
    }

    /// The mean squared error or log loss in each window; infinite from a divergence on.
    pub fn curve(&self, learner: usize) -> Vec<f64> {
        self.raw_curve(learner).iter().map(|&mean| f64::from(mean) * self.curve_unit).collect()
    }

    pub(crate) fn raw_curve(&self, learner: usize) -> &[f32] {
        &self.curves[learner * self.window_ends.len()..][..self.window_ends.len()]
    }

    /// The weights as the learner holds them, so for scaled features: for each output in turn,
    /// the features, the expansion's terms and then the intercept. Empty for a network or an ensemble.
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
        (self.grid.family(learner).memory)(&self.grid.settings(learner), self.grid.task().weights())
    }

    /// Which Robbins–Monro conditions the learner's schedule meets, if it has one.
    pub fn robbins_monro(&self, learner: usize) -> Option<RobbinsMonro> {
        (self.grid.family(learner).robbins_monro)(&self.grid.settings(learner))
    }

    /// The mean and the greatest number of rows between a row's arrival and its use in learning.
    pub fn ages(&self, learner: usize) -> (f64, u64) {
        let ages = self.ages[usize::from(self.feeds[learner])];
        (ages.sum / ages.uses.max(1) as f64, ages.most)
    }

    /// The best `count` learners, best first. Those that diverged come last, the earliest last of all.
    pub fn ranking(&self, count: usize) -> Vec<usize> {
        let order = |&a: &usize, &b: &usize| self.order(a, b);
        let mut learners: Vec<usize> = (0..self.grid.learners()).collect();
        if count < learners.len() {
            learners.select_nth_unstable_by(count, order);
            learners.truncate(count);
        }
        learners.sort_unstable_by(order);
        learners
    }

    /// Whether learner `a` ranks before `b`.
    pub(crate) fn order(&self, a: usize, b: usize) -> std::cmp::Ordering {
        let survived = || self.diverged[b].cmp(&self.diverged[a]);
        // Without its sign, a NaN sorts last.
        self.loss(a).abs().total_cmp(&self.loss(b).abs()).then_with(survived).then(a.cmp(&b))
    }

    /// The best learner.
    pub fn best(&self) -> usize {
        self.ranking(1)[0]
    }

    fn part<'a, T>(&self, all: &'a [T], learner: usize) -> &'a [T] {
        let size = all.len() / self.grid.learners();
        &all[learner * size..][..size]
    }
}
