//! How good a classifier's probabilities are: AUC, average precision, the Brier score and calibration.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::engine::{Group, Sink};
use crate::features::row_chunk::Row;
use crate::grid::Grid;
use crate::math::loss::Loss;
use crate::tape::{CLOSE, SCORE};

const CALIBRATION_BINS: usize = 10;
/// Logits are ranked by the first 17 bits of their f32, so within 0.4% they tie.
const RANK_BITS: u32 = 17;

/// Over the scored rows, each counted by its weight.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Quality {
    /// The area under the ROC curve; for more than two classes, the mean of each against the
    /// rest. Absent if only one class was scored.
    pub auc: Option<f64>,
    /// The rarest of the classes that were scored. Absent when `auc` is.
    #[serde(default)]
    pub rarest: Option<RarestClass>,
    /// The squared error of the positive class's probability, or the sum over more than two.
    pub brier: f64,
    /// The mean gap between probability and frequency over the bins below.
    pub calibration_error: f64,
    /// For each tenth of probability that was predicted: rows, mean probability, share that came
    /// true. With more than two classes, it is the likeliest class's.
    pub calibration: Vec<[f64; 3]>,
}

/// How well the rarest class is picked out, which AUC flatters.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RarestClass {
    /// Its number.
    pub class: usize,
    /// Its share of the rows, which is the average precision of guessing.
    pub share: f64,
    /// The mean, over its rows, of its share among the rows given at least that probability of it.
    pub average_precision: f64,
}

impl RarestClass {
    /// `ranks` have the weight of the other classes and then of this one, likeliest first.
    fn new(class: usize, ranks: impl Iterator<Item = [f64; 2]>) -> Self {
        let [mut all, mut own, mut precisions] = [0.0; 3];
        for [others, more] in ranks.filter(|weights| *weights != [0.0; 2]) {
            all += others + more;
            own += more;
            precisions += more * own / all;
        }
        Self { class, share: own / all, average_precision: precisions / own }
    }
}

#[derive(Clone, Debug)]
struct QualitySums {
    /// For each output and rank: the weight of the negatives, and of the positives.
    ranks: Vec<Vec<[f64; 2]>>,
    brier: f64,
    bins: [[f64; 3]; CALIBRATION_BINS],
}

impl QualitySums {
    pub fn new(outputs: usize) -> Self {
        let ranks = (0..outputs).map(|_| vec![[0.0; 2]; 1 << RANK_BITS]).collect();
        Self { ranks, brier: 0.0, bins: Default::default() }
    }

    /// `probabilities` has the positive class's alone, or every class's.
    pub fn take(&mut self, probabilities: &[f64], class: usize, weight: f64) {
        let is_true = |o: usize| class == o + usize::from(probabilities.len() == 1);
        let mut likeliest = 0;
        for (o, (&probability, ranks)) in probabilities.iter().zip(&mut self.ranks).enumerate() {
            let bits = ((probability / (1.0 - probability).max(0.0)).ln() as f32).to_bits();
            let ordered = if bits >> 31 == 1 { !bits } else { bits | 1 << 31 };
            ranks[(ordered >> (32 - RANK_BITS)) as usize][usize::from(is_true(o))] += weight;
            self.brier += weight * (probability - f64::from(is_true(o))).powi(2);
            likeliest = if probability > probabilities[likeliest] { o } else { likeliest };
        }
        let probability = probabilities[likeliest];
        let bin = &mut self.bins
            [((probability * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1)];
        let row = [1.0, probability, is_true(likeliest).into()];
        bin.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
    }

    pub fn quality(&self) -> Quality {
        let areas = self.ranks.iter().filter_map(|ranks| {
            let mut negatives = 0.0;
            let mut positives = 0.0;
            let mut pairs = 0.0;
            for &[more_negatives, more_positives] in ranks.iter().filter(|rank| **rank != [0.0; 2])
            {
                pairs += more_positives * (negatives + more_negatives / 2.0);
                negatives += more_negatives;
                positives += more_positives;
            }
            (negatives * positives > 0.0).then(|| pairs / (negatives * positives))
        });
        let areas: Vec<f64> = areas.collect();
        let is_binary = self.ranks.len() == 1;
        let later_classes = self.ranks.iter().enumerate().map(|(output, ranks)| {
            RarestClass::new(output + usize::from(is_binary), ranks.iter().rev().copied())
        });
        let swapped = self.ranks[0].iter().map(|&[own, others]| [others, own]);
        let classes = later_classes.chain(is_binary.then(|| RarestClass::new(0, swapped)));
        let scored = classes.filter(|class| class.share > 0.0 && !areas.is_empty());
        let rows: f64 = self.bins.iter().map(|bin| bin[0]).sum();
        let used = self.bins.iter().filter(|bin| bin[0] > 0.0);
        Quality {
            auc: (!areas.is_empty()).then(|| areas.iter().sum::<f64>() / areas.len() as f64),
            rarest: scored.min_by(|a, b| a.share.total_cmp(&b.share)),
            brier: self.brier / rows,
            calibration_error: used.clone().map(|bin| (bin[1] - bin[2]).abs()).sum::<f64>() / rows,
            calibration: used
                .map(|&[rows, predicted, seen]| [rows, predicted / rows, seen / rows])
                .collect(),
        }
    }
}

/// What one group has reported of the row that is open for it.
struct OpenRow {
    learners: Vec<usize>,
    logits: Vec<Vec<f64>>,
    /// The class and weight of this row, and of those after it.
    classes: VecDeque<(usize, f64)>,
}

/// Scores the probabilities of a few classifiers that report their logits for every row.
pub(crate) struct ProbabilityScores {
    loss: Loss,
    groups: Vec<OpenRow>,
    sums: Vec<QualitySums>,
}

impl ProbabilityScores {
    pub fn new(grid: &Grid, groups: &[Group]) -> Self {
        let outputs = grid.task().outputs();
        let groups = groups.iter().map(|group| OpenRow {
            learners: group.members.iter().map(|&member| member as usize).collect(),
            logits: vec![vec![0.0; outputs]; group.members.len()],
            classes: VecDeque::new(),
        });
        let sums = (0..grid.learners()).map(|_| QualitySums::new(outputs)).collect();
        Self { loss: grid.task().loss, groups: groups.collect(), sums }
    }

    pub fn mark(&mut self, row: Row) -> u16 {
        let class = (row.y[0] as usize, row.weight);
        self.groups.iter_mut().for_each(|group| group.classes.push_back(class));
        SCORE | CLOSE
    }

    pub fn qualities(&self) -> Vec<Quality> {
        self.sums.iter().map(QualitySums::quality).collect()
    }
}

impl Sink for ProbabilityScores {
    fn add<S: Copy + Into<f64> + Sync>(
        &mut self,
        group: usize,
        output: usize,
        first: usize,
        values: &[S],
    ) {
        for (logits, &value) in self.groups[group].logits.iter_mut().skip(first).zip(values) {
            if let Some(logit) = logits.get_mut(output) {
                *logit = value.into();
            }
        }
    }

    fn close_segment(&mut self, group: usize) {
        let row = &mut self.groups[group];
        let (class, weight) = row.classes.pop_front().unwrap_or_default();
        for (&learner, logits) in row.learners.iter().zip(&mut row.logits) {
            self.loss.to_probabilities(logits);
            self.sums[learner].take(logits, class, weight);
        }
    }
}
