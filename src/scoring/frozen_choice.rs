//! Which learner to freeze. The one that wins while it keeps learning may only be following the
//! latest targets, and the best on any one stretch of rows is partly lucky.

use std::collections::BTreeMap;

use super::results::Results;

/// A stretch of fewer rows says too little to unseat the exact fit.
const FEWEST_ROWS: usize = 16;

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

    /// The learner to predict with once learning has stopped: the exact fit with the longest
    /// memory, unless others beat it on every stretch. Then, or without an exact fit, it is the one
    /// with the lowest [`frozen_loss`](Self::frozen_loss). Without frozen scores it is the
    /// [`best`](Self::best).
    pub fn best_frozen(&self) -> usize {
        let usable = self
            .frozen
            .scores
            .keys()
            .copied()
            .filter(|&learner| self.competes(learner) && self.mean_loss(learner).is_finite());
        let rivals: Vec<(usize, Vec<f64>)> =
            usable.filter_map(|learner| Some((learner, self.frozen_losses(learner)?))).collect();
        if let Ok(p) = std::env::var("T_FROZEN") {
            std::fs::write(p, serde_json::json!(rivals).to_string()).ok();
        } // TEMP
        let by_loss = |a: &&(usize, Vec<f64>), b: &&(usize, Vec<f64>)| {
            mean(&a.1).total_cmp(&mean(&b.1)).then_with(|| self.order(a.0, b.0))
        };
        let memory = |learner: usize| self.memory(learner).unwrap_or(f64::INFINITY);
        let exact = rivals.iter().filter(|rival| self.grid.family(rival.0).is_exact());
        let exact =
            exact.min_by(|a, b| memory(b.0).total_cmp(&memory(a.0)).then_with(|| by_loss(a, b)));
        let can_unseat = self.frozen.fewest_rows >= FEWEST_ROWS && !self.sorted_by_class;
        let challengers = rivals.iter().filter(|(_, losses)| {
            exact.is_none_or(|(_, held)| can_unseat && losses.iter().zip(held).all(|(a, b)| a < b))
        });
        challengers.min_by(by_loss).or(exact).map_or_else(|| self.best(), |rival| rival.0)
    }
}
