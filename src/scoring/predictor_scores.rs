//! The scores of a predictor that runs on the host: a baseline, or the mixture.

use super::windows::{Curve, Windows};
use crate::format::{Persist, stored};
use crate::math::loss::{Loss, MAX_SCORES};

#[derive(Clone, Debug)]
pub struct PredictorScores {
    /// Weighted. One that an earlier format did not keep is NaN.
    pub sums: [f64; MAX_SCORES],
    /// The first score by window; and the ranking score, unless that is the first.
    pub curve: Curve,
    pub ranking_curve: Option<Curve>,
    ranked_by: usize,
}

/// Adds one target's squared error, absolute error and pinball loss at this `quantile`.
#[inline]
pub fn add_error(scores: &mut [f64; MAX_SCORES], error: f64, quantile: f64) {
    scores[0] += error * error;
    scores[1] += error.abs();
    scores[2] += error.max(0.0) - quantile * error;
}

impl PredictorScores {
    pub fn new(windows: Windows, ranked_by: usize) -> Self {
        let curve = Curve::new(windows);
        let ranking_curve = (ranked_by > 0).then(|| curve.clone());
        Self { sums: [0.0; MAX_SCORES], curve, ranking_curve, ranked_by }
    }

    #[inline]
    pub fn add(&mut self, scores: [f64; MAX_SCORES], weight: f64) {
        self.sums.iter_mut().zip(scores).for_each(|(sum, score)| *sum += weight * score);
        self.curve.add(weight * scores[0]);
        if let Some(curve) = &mut self.ranking_curve {
            curve.add(weight * scores[self.ranked_by]);
        }
    }

    /// The mean of each score of `loss`, given the `weights` of the windows.
    pub fn means(&self, loss: Loss, weights: &[f64]) -> Vec<Option<f64>> {
        let total: f64 = weights.iter().sum();
        let sums = self.sums[..loss.scores().len()].iter();
        sums.map(|sum| (!sum.is_nan()).then(|| sum / total)).collect()
    }

    /// The first score's mean in each window, and the ranking score's; empty where not known.
    pub fn curves(&self, weights: &[f64]) -> [Vec<f64>; 2] {
        let first = Some(&self.curve);
        let ranking = if self.ranked_by > 0 { self.ranking_curve.as_ref() } else { first };
        [first, ranking].map(|curve| {
            let sums = curve.filter(|_| !self.sums[0].is_nan()).map(|curve| &curve.sums);
            sums.into_iter().flatten().zip(weights).map(|(sum, weight)| sum / weight).collect()
        })
    }
}

impl Persist for PredictorScores {
    type Stored = stored::PredictorScores;

    fn store(&self) -> Self::Stored {
        Self::Stored {
            sums: self.sums.to_vec(),
            curve: self.curve.store(),
            ranking_curve: self.ranking_curve.store(),
        }
    }

    fn restore(&mut self, stored: Self::Stored) {
        self.sums =
            std::array::from_fn(|score| stored.sums.get(score).copied().unwrap_or(f64::NAN));
        self.curve.restore(stored.curve);
        self.ranking_curve.take_if(|_| stored.ranking_curve.is_none());
        self.ranking_curve.restore(stored.ranking_curve);
    }
}
