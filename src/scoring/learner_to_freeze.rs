//! Which learner to freeze. The one that wins while it keeps learning may only be following the
//! latest targets, and the best on any one stretch of rows is partly lucky.

use std::collections::BTreeMap;

use super::results::Results;

/// A stretch of fewer rows says too little to unseat the exact fit.
const FEWEST_ROWS: usize = 16;
/// A challenger's loss must be under this share of the exact fit's, on average over the stretches.
const CLEAR_RATIO: f64 = 0.9;

/// The ranking score of learners that were frozen at the start of each of a few stretches of rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct FrozenScores {
    /// Of the shortest stretch's sample.
    pub fewest_rows: usize,
    /// By learner, stretch after stretch. Infinite where it had diverged.
    pub scores: BTreeMap<usize, Vec<f64>>,
}

fn mean(losses: &[f64]) -> f64 {
    losses.iter().sum::<f64>() / losses.len() as f64
}

struct Rival {
    learner: usize,
    /// On each stretch.
    losses: Vec<f64>,
}

impl Rival {
    /// One of thousands may be ahead on average by luck, so it must also be ahead on every stretch.
    /// The winner need not be, since it was not picked for these scores.
    fn is_ahead_of(&self, other: &Self, is_winner: bool) -> bool {
        let pairs = self.losses.iter().zip(&other.losses);
        let ratios: Vec<f64> = pairs.map(|(a, b)| if a == b { 1.0 } else { a / b }).collect();
        mean(&ratios) < CLEAR_RATIO && (is_winner || ratios.iter().all(|&ratio| ratio < 1.0))
    }
}

impl Results {
    /// On how many stretches of rows the learners were scored frozen.
    pub fn frozen_stretches(&self) -> usize {
        self.frozen.scores.values().next().map_or(0, Vec::len)
    }

    /// The learner's [`loss`](Self::loss) when it was frozen and scored on the rows that followed,
    /// as a mean over stretches and seeds. `None` for an ensemble, under a holdout, with very few
    /// rows, and for most learners of a very large grid.
    pub fn frozen_loss(&self, learner: usize) -> Option<f64> {
        self.frozen_losses(learner).map(|losses| mean(&losses))
    }

    fn frozen_losses(&self, learner: usize) -> Option<Vec<f64>> {
        self.frozen.scores.get(&learner)?;
        let seeds = self.seeds(learner).filter_map(|seed| self.frozen.scores.get(&seed));
        let loss = |stretch: usize| {
            let score = mean(&seeds.clone().map(|scores| scores[stretch]).collect::<Vec<_>>());
            if score.is_finite() { self.as_loss(score) } else { f64::INFINITY }
        };
        Some((0..self.frozen_stretches()).map(loss).collect())
    }

    /// The learner to predict with once learning has stopped. That is the exact fit with the longest
    /// memory, unless others are clearly ahead of it when frozen. Of those, or without an exact fit,
    /// it is the one with the lowest [`frozen_loss`](Self::frozen_loss). Without frozen scores it is
    /// the [`best`](Self::best).
    pub fn best_frozen(&self) -> usize {
        self.best_frozen_among(|_| true).unwrap_or_else(|| self.best())
    }

    /// The learner whose coefficients are exported: the one to freeze, or if that is a network,
    /// the one that would be without the networks.
    pub fn best_linear_frozen(&self) -> usize {
        let is_linear = |learner| !self.grid.family(learner).is_network();
        let is_usable = |&learner: &usize| is_linear(learner) && self.is_usable(learner);
        let best = self.best_frozen();
        if is_linear(best) {
            return best;
        }
        let leader =
            || (0..self.grid.learners()).filter(is_usable).min_by(|&a, &b| self.order(a, b));
        self.best_frozen_among(is_linear).or_else(leader).unwrap_or(best)
    }

    fn is_usable(&self, learner: usize) -> bool {
        self.competes(learner) && self.mean_loss(learner).is_finite()
    }

    fn best_frozen_among(&self, admits: impl Fn(usize) -> bool) -> Option<usize> {
        let winner = self.best();
        let is_usable = |&learner: &usize| admits(learner) && self.is_usable(learner);
        if !self.series.is_empty() {
            // Series have no frozen scores, so it is the best of those that cannot be just following.
            let lasts = |&learner: &usize| {
                let family = self.grid.family(learner);
                let remembers =
                    family.is_exact() && self.memory(learner).is_none_or(f64::is_infinite);
                remembers || family.is_network()
            };
            let lasting = (0..self.grid.learners()).filter(lasts).filter(is_usable);
            return lasting.min_by(|&a, &b| self.order(a, b));
        }
        let usable = self.frozen.scores.keys().copied().filter(is_usable);
        let rival = |learner| Some(Rival { learner, losses: self.frozen_losses(learner)? });
        let rivals: Vec<Rival> = usable.filter_map(rival).collect();
        let by_loss = |a: &&Rival, b: &&Rival| {
            mean(&a.losses)
                .total_cmp(&mean(&b.losses))
                .then_with(|| self.order(a.learner, b.learner))
        };
        let memory = |rival: &Rival| self.memory(rival.learner).unwrap_or(f64::INFINITY);
        let exact = rivals.iter().filter(|rival| self.grid.family(rival.learner).is_exact());
        let by_memory = |a: &&Rival, b: &&Rival| memory(b).total_cmp(&memory(a));
        // All the rows tell structures apart better than a few stretches do.
        let structure =
            |rival: &Rival| self.grid.structures().number(&self.grid.settings(rival.learner));
        let leading = exact
            .clone()
            .min_by(|a, b| by_memory(a, b).then_with(|| self.order(a.learner, b.learner)));
        let exact = exact.filter(|rival| Some(structure(rival)) == leading.map(structure));
        let exact = exact.min_by(|a, b| by_memory(a, b).then_with(|| by_loss(a, b)));
        let can_unseat = self.frozen.fewest_rows >= FEWEST_ROWS && !self.sorted_by_class;
        let challengers = rivals.iter().filter(|rival| {
            exact
                .is_none_or(|exact| can_unseat && rival.is_ahead_of(exact, rival.learner == winner))
        });
        challengers.min_by(by_loss).or(exact).map(|rival| rival.learner)
    }
}
