//! Which learner ranks before which: by the ranking score, averaged over seeds, within a quantile.

use std::cmp::Ordering;

use super::over_series::RELATIVE;
use super::results::Results;
use crate::grid::nearer_median;
use crate::math::loss::Loss;

/// What `coverage_90` should be.
const NOMINAL_COVERAGE: f64 = 0.9;

impl Results {
    /// Ranks the learners by the score at this place, once all scores and curves are filled in.
    pub(crate) fn rank_by(&mut self, score: usize) {
        self.order_by(score);
        if self.ranking_name() == "accuracy" {
            for mean in self.ranking_curves.iter_mut().filter(|mean| mean.is_finite()) {
                *mean = (1.0 - *mean).max(0.0);
            }
            let means = self.baselines.iter_mut().flat_map(|baseline| &mut baseline.loss_curve);
            let mixed = self.mixture.iter_mut().flat_map(|mixture| &mut mixture.loss_curve);
            means.chain(mixed).for_each(|mean| *mean = 1.0 - *mean);
        }
    }

    /// The same, where the ranking curves are losses already.
    pub(crate) fn order_by(&mut self, score: usize) {
        self.ranked_by = score;
        self.mean_losses =
            (0..self.grid.learners()).map(|learner| self.loss_over_seeds(learner)).collect();
        let grid = &self.grid;
        let is_of_own_loss = ["pinball", RELATIVE].contains(&self.ranking_name());
        if is_of_own_loss && grid.task().loss == Loss::Quantile {
            let ranked = grid.ranked_quantile();
            let quantile = |learner| grid.settings(learner).of("quantile");
            let quantiles: Vec<f64> = (0..grid.learners()).map(quantile).collect();
            self.quantile = quantiles.iter().copied().min_by(nearer_median);
            // A shard may have no learner of the quantile that the baselines were scored at.
            for baseline in self.baselines.iter_mut().filter(|_| self.quantile != Some(ranked)) {
                baseline.scores[score] = None;
                baseline.loss_curve.clear();
            }
            if quantiles.iter().any(|&other| Some(other) != self.quantile) {
                self.quantiles = quantiles;
            }
        }
    }

    /// The name of the score that ranks the learners.
    pub fn ranking_name(&self) -> &'static str {
        self.score_names[self.ranked_by]
    }

    /// The learner's ranking score in the form whose lowest is best: the score itself, the error
    /// rate for `accuracy`, or the distance from 0.9 for `coverage_90`. Infinite if it diverged.
    pub fn loss(&self, learner: usize) -> f64 {
        match self.diverged[learner] {
            Some(_) => f64::INFINITY,
            None => self.as_loss(self.scores(learner)[self.ranked_by]),
        }
    }

    /// What [`loss`](Self::loss) is called.
    pub(crate) fn loss_name(&self) -> &'static str {
        match self.ranking_name() {
            "accuracy" => "error rate",
            "coverage_90" => "gap in coverage_90",
            name => name,
        }
    }

    /// A value of the ranking score as a loss.
    pub(crate) fn as_loss(&self, score: f64) -> f64 {
        match self.ranking_name() {
            "accuracy" => 1.0 - score,
            "coverage_90" => (score - NOMINAL_COVERAGE).abs(),
            _ => score,
        }
    }

    /// A value of a loss curve as the ranking score.
    pub(crate) fn as_score(&self, loss: f64) -> f64 {
        if self.ranking_name() == "accuracy" { 1.0 - loss } else { loss }
    }

    /// The learners that differ from this one at most in `seed`, ascending.
    pub fn seeds(&self, learner: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
        let members = self.seed_sets.of(learner);
        let member = move |place: usize| members.map_or(learner, |members| members[place]);
        (0..members.map_or(1, <[usize]>::len)).map(member)
    }

    /// The mean of something over the learner's seeds.
    pub(crate) fn over_seeds(&self, learner: usize, of: impl Fn(usize) -> f64) -> f64 {
        let seeds = self.seeds(learner);
        let count = seeds.len() as f64;
        seeds.map(of).sum::<f64>() / count
    }

    /// Each score's mean over the learner's [`seeds`](Self::seeds).
    pub fn mean_scores(&self, learner: usize) -> Vec<f64> {
        let mean = |score| self.over_seeds(learner, |seed| self.scores(seed)[score]);
        (0..self.score_names.len()).map(mean).collect()
    }

    /// The standard deviation of the ranking score over the learner's seeds, if it has several.
    pub fn spread(&self, learner: usize) -> Option<f64> {
        let count = self.seeds(learner).len() as f64;
        let mean = self.mean_scores(learner)[self.ranked_by];
        let square = |seed| (self.scores(seed)[self.ranked_by] - mean).powi(2);
        (count > 1.0).then(|| (self.over_seeds(learner, square) * count / (count - 1.0)).sqrt())
    }

    /// The loss of the mean score over its seeds, which is what it is ranked by.
    pub(crate) fn mean_loss(&self, learner: usize) -> f64 {
        self.mean_losses[learner]
    }

    fn loss_over_seeds(&self, learner: usize) -> f64 {
        match self.seed_sets.of(learner) {
            None => self.loss(learner),
            Some(seeds) if seeds.iter().any(|&seed| self.diverged[seed].is_some()) => f64::INFINITY,
            Some(_) => {
                self.as_loss(self.over_seeds(learner, |seed| self.scores(seed)[self.ranked_by]))
            }
        }
    }

    /// A learner's family and given settings, with the number of its seeds in place of its own.
    pub(crate) fn describe(&self, learner: usize) -> String {
        let described = self.grid.describe(learner);
        let words: Vec<_> =
            described.split(' ').filter(|word| !word.starts_with("seed=")).collect();
        match self.seeds(learner).len() {
            1 => described,
            seeds => format!("{}, {seeds} seeds", words.join(" ")),
        }
    }

    /// Whether two learners can be ranked against each other: not so for different quantiles.
    pub(crate) fn are_rivals(&self, a: usize, b: usize) -> bool {
        self.quantiles.get(a) == self.quantiles.get(b)
    }

    /// Whether it is a rival of the best learner.
    pub(crate) fn competes(&self, learner: usize) -> bool {
        self.quantiles.get(learner).is_none_or(|&quantile| Some(quantile) == self.quantile)
    }

    /// Whether it stands for its settings, as the first of their seeds.
    pub(crate) fn is_first_seed(&self, learner: usize) -> bool {
        self.seeds(learner).next() == Some(learner)
    }

    /// Whether it competes, and stands for its settings.
    pub(crate) fn is_contender(&self, learner: usize) -> bool {
        self.competes(learner) && self.is_first_seed(learner)
    }

    /// The best `count` learners, best first. Seeds of the same settings share their mean score.
    /// Those that diverged come last, the earliest last of all. Under the pinball loss each quantile
    /// is ranked apart, starting with the one nearest the median.
    pub fn ranking(&self, count: usize) -> Vec<usize> {
        self.first_of((0..self.grid.learners()).collect(), count)
    }

    /// The best `count` contenders.
    pub(crate) fn leading(&self, count: usize) -> Vec<usize> {
        let contenders = (0..self.grid.learners()).filter(|&learner| self.is_contender(learner));
        self.first_of(contenders.collect(), count)
    }

    /// The best learner of each quantile but the one that is ranked, by ascending quantile.
    pub(crate) fn best_of_other_quantiles(&self) -> Vec<usize> {
        let others = (0..self.quantiles.len()).filter(|&learner| !self.competes(learner));
        let mut bests = self.first_of(others.collect(), usize::MAX);
        bests.dedup_by(|a, b| self.are_rivals(*a, *b));
        bests.sort_by(|&a, &b| self.quantiles[a].total_cmp(&self.quantiles[b]));
        bests
    }

    fn first_of(&self, mut learners: Vec<usize>, count: usize) -> Vec<usize> {
        let order = |&a: &usize, &b: &usize| self.order(a, b);
        if count < learners.len() {
            learners.select_nth_unstable_by(count, order);
            learners.truncate(count);
        }
        learners.sort_unstable_by(order);
        learners
    }

    /// Whether learner `a` ranks before `b`.
    pub(crate) fn order(&self, a: usize, b: usize) -> Ordering {
        if !self.are_rivals(a, b) {
            return nearer_median(&self.quantiles[a], &self.quantiles[b]);
        }
        // Without its sign, a NaN sorts last.
        let loss = |learner| {
            let loss = self.mean_loss(learner);
            if loss.is_nan() { loss.abs() } else { loss }
        };
        let survived = || self.diverged[b].cmp(&self.diverged[a]);
        loss(a).total_cmp(&loss(b)).then_with(survived).then(a.cmp(&b))
    }

    /// The best learner; with seeds, the first of the settings that are best on average.
    pub fn best(&self) -> usize {
        self.leading(1)[0]
    }
}
