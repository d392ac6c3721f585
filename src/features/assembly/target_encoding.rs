//! Turns a column with many values into features: how the targets known so far for a row's value
//! differ from all targets. A value with few rows is shrunk towards no difference.

use std::collections::{HashMap, VecDeque};

use crate::format::stored;
use crate::format::stored::{EncodedTarget, PendingTarget, TargetMoments};
use crate::limits;

/// The share of a target's variance that is taken to lie between the values, and for how many rows
/// that guess counts.
const FIRST_SHARE: f64 = 0.1;
const FIRST_SHARE_ROWS: f64 = 50.0;
const SHARES: [f64; 2] = [1e-3, 0.9];

#[derive(Clone, Debug)]
pub struct TargetEncoding {
    target: EncodedTarget,
    /// The steps after a row's own at which its target is known.
    pub wait: u64,
    /// How many more rows it learns from.
    pub rows_to_learn: u64,
    pending: VecDeque<PendingTarget>,
    rows: f64,
    weight: f64,
    /// For each outcome, which is a numeric target or whether the row is of one class.
    moments: Vec<TargetMoments>,
    /// By a value's bits: its rows' weight, and then the weighted sum of each outcome.
    sums: HashMap<u64, Box<[f64]>>,
}

impl TargetEncoding {
    pub fn new(target: EncodedTarget) -> Self {
        let (EncodedTarget::Numbers(outcomes) | EncodedTarget::Classes(outcomes)) = target;
        Self {
            target,
            wait: 0,
            rows_to_learn: u64::MAX,
            pending: VecDeque::new(),
            rows: 0.0,
            weight: 0.0,
            moments: vec![TargetMoments::default(); outcomes],
            sums: HashMap::new(),
        }
    }

    /// One that has seen no rows.
    pub fn rewound(&self) -> Self {
        let taken = self.rows as u64 + self.pending.len() as u64;
        let rows_to_learn = self.rows_to_learn.saturating_add(taken);
        Self { wait: self.wait, rows_to_learn, ..Self::new(self.target) }
    }

    /// A copy that knows every target so far, and learns no more.
    pub fn frozen(&self) -> Self {
        let mut frozen = Self { rows_to_learn: 0, ..self.clone() };
        frozen.learn_known(u64::MAX);
        frozen
    }

    pub fn features(&self) -> usize {
        if self.target == EncodedTarget::Classes(2) { 1 } else { self.moments.len() }
    }

    /// Appends the features of a row with this `value`, and keeps its targets until they are known.
    pub fn take(&mut self, value: f64, step: u64, targets: &[f64], weight: f64, x: &mut Vec<f64>) {
        // Missing cells are one more value, and adding 0 turns -0 into 0.
        let value = if value.is_nan() { f64::NAN } else { value + 0.0 }.to_bits();
        self.learn_known(step);
        match self.sums.get(&value) {
            Some(sums) => self.add_features(sums, x),
            None => x.resize(x.len() + self.features(), 0.0),
        }
        let is_labelled = weight > 0.0 && targets.iter().all(|target| target.is_finite());
        if is_labelled && self.rows_to_learn > 0 {
            self.rows_to_learn -= 1;
            let known_at = step.saturating_add(self.wait);
            self.pending.push_back(PendingTarget {
                known_at,
                value,
                weight,
                targets: targets.into(),
            });
        }
    }

    /// Numbers give a difference in standard deviations, and classes a log ratio of chances.
    fn add_features(&self, sums: &[f64], x: &mut Vec<f64>) {
        let differences = self.moments.iter().zip(&sums[1..]).map(|(moments, sum)| {
            let variance = moments.squares / self.weight;
            if variance == 0.0 {
                return 0.0;
            }
            let difference =
                (sum - sums[0] * moments.mean) / (sums[0] + self.prior_weight(moments, variance));
            match self.target {
                EncodedTarget::Numbers(_) => difference / variance.sqrt(),
                EncodedTarget::Classes(_) => (difference / moments.mean).ln_1p(),
            }
        });
        match self.target {
            EncodedTarget::Classes(2) => {
                x.extend(differences.reduce(|first, second| second - first))
            }
            _ => x.extend(differences),
        }
    }

    /// The weight of rows at which a value's own mean counts for half, by empirical Bayes.
    fn prior_weight(&self, moments: &TargetMoments, variance: f64) -> f64 {
        let row_weight = self.weight / self.rows;
        let guess_weight = FIRST_SHARE_ROWS * row_weight;
        let share = (moments.products / variance + FIRST_SHARE * guess_weight)
            / (moments.products_weight + guess_weight);
        row_weight * (1.0 / share.clamp(SHARES[0], SHARES[1]) - 1.0)
    }

    fn learn_known(&mut self, step: u64) {
        while let Some(known) = self.pending.pop_front_if(|row| row.known_at <= step) {
            self.learn(&known);
        }
    }

    fn learn(&mut self, &PendingTarget { value, weight, ref targets, .. }: &PendingTarget) {
        let width = self.moments.len() + 1;
        if !self.sums.contains_key(&value) && self.sums.len() >= limits::ENCODED_SUMS / width {
            self.forget_rarer_half();
        }
        let sums = self.sums.entry(value).or_insert_with(|| vec![0.0; width].into());
        self.rows += 1.0;
        self.weight += weight;
        for (place, moments) in self.moments.iter_mut().enumerate() {
            let outcome = match self.target {
                EncodedTarget::Numbers(_) => targets[place],
                EncodedTarget::Classes(_) => f64::from(targets[0] == place as f64),
            };
            let deviation = outcome - moments.mean;
            // On average, this product is the variance between the values.
            if sums[0] > 0.0 {
                moments.products += weight * deviation * (sums[1 + place] / sums[0] - moments.mean);
                moments.products_weight += weight;
            }
            moments.mean += weight / self.weight * deviation;
            moments.squares += weight * deviation * (outcome - moments.mean);
            sums[1 + place] += weight * outcome;
        }
        sums[0] += weight;
    }

    fn forget_rarer_half(&mut self) {
        let mut all: Vec<_> = self.sums.drain().collect();
        let half = all.len() / 2;
        all.select_nth_unstable_by(half, |a, b| b.1[0].total_cmp(&a.1[0]).then(a.0.cmp(&b.0)));
        all.truncate(half);
        self.sums.extend(all);
    }

    pub fn store(&self) -> stored::TargetEncoding {
        let mut values: Vec<u64> = self.sums.keys().copied().collect();
        values.sort_unstable();
        let sums: Vec<f64> = values.iter().flat_map(|value| &self.sums[value]).copied().collect();
        let Self { target, wait, rows_to_learn, rows, weight, .. } = *self;
        stored::TargetEncoding {
            target,
            wait,
            rows_to_learn,
            rows,
            weight,
            pending: self.pending.clone(),
            moments: self.moments.clone(),
            values: values.into(),
            sums: sums.into(),
        }
    }

    pub fn load(stored: stored::TargetEncoding) -> Self {
        let stored::TargetEncoding { target, wait, rows_to_learn, rows, weight, .. } = stored;
        let sums = stored.sums.0.chunks(stored.moments.len() + 1).map(Box::from);
        let sums = stored.values.0.into_iter().zip(sums).collect();
        let (pending, moments) = (stored.pending, stored.moments);
        Self { target, wait, rows_to_learn, pending, rows, weight, moments, sums }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_common_values_within_its_memory() {
        let classes = limits::CLASSES;
        let mut encoding = TargetEncoding::new(EncodedTarget::Classes(classes));
        let most = limits::ENCODED_SUMS / (classes + 1);
        let mut x = Vec::new();
        for row in 0..4 * most {
            let (value, class) = if row % 2 == 0 { (0.5, 0.0) } else { (row as f64, 1.0) };
            x.clear();
            encoding.take(value, row as u64, &[class], 1.0, &mut x);
            assert!(encoding.sums.len() <= most);
        }
        assert_eq!(encoding.sums[&0.5_f64.to_bits()][0], 2.0 * most as f64);
    }
}
