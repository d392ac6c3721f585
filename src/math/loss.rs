//! Losses: the slope that a learner descends, and the scores that it is judged by.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};

use super::real::Real;

/// What the learners minimise.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Loss {
    /// Half the squared error.
    Squared,
    /// Log loss over two classes, the later of which is positive.
    Logistic,
    /// Log loss over any number of classes.
    Softmax,
    /// Squared up to the setting `delta`, linear past it.
    Huber,
    /// The pinball loss at the setting `quantile`.
    Quantile,
}

/// The most scores that any loss keeps.
pub const MAX_SCORES: usize = 3;

impl Loss {
    /// Every loss.
    pub const ALL: [Self; 5] =
        [Self::Squared, Self::Logistic, Self::Softmax, Self::Huber, Self::Quantile];

    /// Its name as the value of the option `loss`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the target is a class.
    pub fn classifies(self) -> bool {
        matches!(self, Self::Logistic | Self::Softmax)
    }

    /// The names of its scores. Curves show the first.
    #[inline(always)]
    pub fn scores(self) -> &'static [&'static str] {
        match self {
            Self::Logistic | Self::Softmax => &["log_loss", "accuracy"],
            Self::Squared | Self::Huber => &["mse", "mae"],
            Self::Quantile => &["mse", "mae", "pinball"],
        }
    }

    /// Which of [`scores`](Self::scores) ranks the learners, unless another is named.
    pub fn ranking_score(self) -> usize {
        match self {
            Self::Huber => 1,
            Self::Quantile => 2,
            _ => 0,
        }
    }

    /// The largest second derivative in the prediction; 1 for the quantile loss, which has none.
    pub(crate) fn curvature(self) -> f64 {
        match self {
            Self::Logistic => 0.25,
            Self::Softmax => 0.5,
            _ => 1.0,
        }
    }

    /// Turns a classifier's logits into the positive class's probability, or every class's.
    pub(crate) fn to_probabilities(self, logits: &mut [f64]) {
        // Against no label, the slope is the probability.
        let labels = vec![0.0; logits.len()];
        let inputs = logits.to_vec();
        self.assess(&inputs, &labels, &labels, 0.0, logits);
    }

    /// Writes the loss's derivative in each prediction, and returns the row's scores.
    ///
    /// Targets are 0 or 1 for classes. `units` weigh the errors of several targets,
    /// and `shape` is Huber's delta or the quantile.
    #[inline(always)]
    pub(crate) fn assess<V: Real>(
        self,
        predictions: &[V],
        targets: &[V::Scalar],
        units: &[V::Scalar],
        shape: V,
        slopes: &mut [V],
    ) -> [V; MAX_SCORES] {
        let (zero, one) = (shape.zero(), shape.one());
        match self {
            Self::Logistic => {
                let y = one.splat(targets[0]);
                let fit = Logistic::at(predictions[0], y);
                slopes[0] = fit.slope;
                [fit.loss(), V::select(zero.less(predictions[0]), y, one - y), zero]
            }
            Self::Softmax => softmax(predictions, targets, slopes),
            Self::Squared | Self::Huber | Self::Quantile => {
                let mut scores = [zero; MAX_SCORES];
                for (o, (&z, slope)) in predictions.iter().zip(slopes).enumerate() {
                    let error = z - z.splat(targets[o]);
                    let shown =
                        if predictions.len() > 1 { error * z.splat(units[o]) } else { error };
                    *slope = match self {
                        Self::Huber => error.max(-shape).min(shape),
                        Self::Quantile => V::select(zero.less(error), one - shape, -shape),
                        _ => error,
                    };
                    let row = [shown * shown, shown.abs(), *slope * shown];
                    for (score, part) in scores.iter_mut().zip(row) {
                        *score = if o == 0 { part } else { *score + part };
                    }
                }
                scores
            }
        }
    }
}

/// The logistic loss at one prediction, in forms that stay exact far from the boundary.
pub struct Logistic<V> {
    /// Probability minus label.
    pub slope: V,
    margin: V,
    /// The odds of the less likely class.
    odds: V,
    /// The probability of the more likely class.
    likely: V,
}

impl<V: Real> Logistic<V> {
    #[inline(always)]
    pub fn at(z: V, y: V) -> Self {
        let sign = y + y - y.one();
        let margin = sign * z;
        let odds = (-z.abs()).exp();
        let likely = z.one() / (z.one() + odds);
        let wrong = V::select(margin.less(z.zero()), likely, odds * likely);
        Self { slope: -sign * wrong, margin, odds, likely }
    }

    #[inline(always)]
    pub fn loss(&self) -> V {
        self.odds.ln_1p() - self.margin.min(self.margin.zero())
    }

    #[inline(always)]
    pub fn curvature(&self) -> V {
        self.odds * self.likely * self.likely
    }
}

#[inline(always)]
fn softmax<V: Real>(predictions: &[V], targets: &[V::Scalar], slopes: &mut [V]) -> [V; MAX_SCORES] {
    let zero = predictions[0].zero();
    let mut top = predictions[0];
    let mut hit = zero.splat(targets[0]);
    let mut true_logit = zero;
    for (&z, &y) in predictions.iter().zip(targets) {
        hit = V::select(top.less(z), z.splat(y), hit);
        top = top.max(z);
        true_logit = z.mul_add(z.splat(y), true_logit);
    }
    let mut total = zero;
    for (&z, slope) in predictions.iter().zip(&mut *slopes) {
        *slope = (z - top).exp();
        total = total + *slope;
    }
    let share = zero.one() / total;
    for (slope, &y) in slopes.iter_mut().zip(targets) {
        *slope = slope.mul_add(share, -share.splat(y));
    }
    [total.ln() + (top - true_logit), hit, zero]
}

/// The class with the greatest chance; the first of any that tie.
pub fn likeliest(chances: &[f64]) -> Option<usize> {
    (0..chances.len()).rev().max_by(|&a, &b| chances[a].total_cmp(&chances[b]))
}
