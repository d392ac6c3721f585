//! How good a classifier's probabilities are: AUC, the Brier score and calibration.

use serde::{Deserialize, Serialize};

const CALIBRATION_BINS: usize = 10;
/// Logits are ranked by the first 17 bits of their f32, so within 0.4% they tie.
const RANK_BITS: u32 = 17;

/// Over the scored rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Quality {
    /// The area under the ROC curve; for more than two classes, the mean of each against the
    /// rest. Absent if only one class was scored.
    pub auc: Option<f64>,
    /// The squared error of the positive class's probability, or the sum over more than two.
    pub brier: f64,
    /// The mean gap between probability and frequency over the bins below.
    pub calibration_error: f64,
    /// For each tenth of probability that was predicted: rows, mean probability, share that came
    /// true. With more than two classes, it is the likeliest class's.
    pub calibration: Vec<[f64; 3]>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct QualityTally {
    /// For each output and rank: the negatives, and the positives.
    ranks: Vec<Vec<[u32; 2]>>,
    brier: f64,
    bins: [[f64; 3]; CALIBRATION_BINS],
}

impl QualityTally {
    pub fn new(outputs: usize) -> Self {
        let ranks = (0..outputs).map(|_| vec![[0; 2]; 1 << RANK_BITS]).collect();
        Self { ranks, brier: 0.0, bins: Default::default() }
    }

    /// `probabilities` has the positive class's alone, or every class's.
    pub fn take(&mut self, probabilities: &[f64], class: usize) {
        let is_true = |o: usize| class == o + usize::from(probabilities.len() == 1);
        let mut likeliest = 0;
        for (o, (&probability, ranks)) in probabilities.iter().zip(&mut self.ranks).enumerate() {
            let bits = ((probability / (1.0 - probability).max(0.0)).ln() as f32).to_bits();
            let ordered = if bits >> 31 == 1 { !bits } else { bits | 1 << 31 };
            ranks[(ordered >> (32 - RANK_BITS)) as usize][usize::from(is_true(o))] += 1;
            self.brier += (probability - f64::from(is_true(o))).powi(2);
            likeliest = if probability > probabilities[likeliest] { o } else { likeliest };
        }
        let probability = probabilities[likeliest];
        let bin = &mut self.bins
            [((probability * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1)];
        *bin = [bin[0] + 1.0, bin[1] + probability, bin[2] + f64::from(is_true(likeliest))];
    }

    pub fn quality(&self) -> Quality {
        let areas = self.ranks.iter().filter_map(|ranks| {
            let (mut negatives, mut positives, mut pairs) = (0.0, 0.0, 0.0);
            for counts in ranks.iter().filter(|counts| **counts != [0; 2]) {
                let [more_negatives, more_positives] = counts.map(f64::from);
                pairs += more_positives * (negatives + more_negatives / 2.0);
                (negatives, positives) = (negatives + more_negatives, positives + more_positives);
            }
            (negatives * positives > 0.0).then(|| pairs / (negatives * positives))
        });
        let (areas, rows) =
            (areas.collect::<Vec<f64>>(), self.bins.iter().map(|bin| bin[0]).sum::<f64>());
        let used = self.bins.iter().filter(|bin| bin[0] > 0.0);
        Quality {
            auc: (!areas.is_empty()).then(|| areas.iter().sum::<f64>() / areas.len() as f64),
            brier: self.brier / rows,
            calibration_error: used.clone().map(|bin| (bin[1] - bin[2]).abs()).sum::<f64>() / rows,
            calibration: used
                .map(|&[rows, predicted, seen]| [rows, predicted / rows, seen / rows])
                .collect(),
        }
    }
}
