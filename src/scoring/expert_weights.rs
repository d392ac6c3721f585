//! Weighs a few learners by how they have done against their mixture, by Bernstein online
//! aggregation (Wintenberger, 2017) with each one's rate set from its own record.

use std::collections::BTreeMap;

use crate::format::stored::ExpertRecord;

/// The root of the log of 16, the usual number of experts.
const RATE: f64 = 1.665;
/// A row counts as its place in the stream to this power, so that a late change can still move the weights.
const RECENCY: f64 = 2.0;
/// Added to that place, so that the first rows do not erase each other.
const HEAD_START: f64 = 10.0;
/// What is left of the records after each row that shows them to be out of date.
const KEPT_AT_SURPRISE: f64 = 0.5;

/// By learner, for those that have had a say.
#[derive(Default)]
pub struct ExpertWeights(pub BTreeMap<usize, ExpertRecord>);

impl ExpertWeights {
    /// Shares that sum to 1, or all 0 if none of the `experts` has a record.
    pub fn shares(&self, experts: &[usize]) -> Vec<f64> {
        let rate_and_exponent = |expert| {
            let record = self.0.get(expert).filter(|record| record.squares > 0.0)?;
            let rate = RATE / record.squares.sqrt();
            Some((rate, rate * record.regret))
        };
        let all: Vec<Option<(f64, f64)>> = experts.iter().map(rate_and_exponent).collect();
        let top = all.iter().flatten().fold(f64::MIN, |top, own| top.max(own.1));
        let weight = |(rate, exponent): (f64, f64)| rate * (exponent - top).exp();
        let mut shares: Vec<f64> = all.iter().map(|own| own.map_or(0.0, weight)).collect();
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total.max(f64::MIN_POSITIVE));
        shares
    }

    /// Takes in by how much each expert beat the mixture on a row, after `earlier` other rows.
    pub fn add(
        &mut self,
        regrets: impl Iterator<Item = (usize, f64)>,
        earlier: u64,
        is_surprise: bool,
    ) {
        let kept = 1.0 - RECENCY / (earlier as f64 + HEAD_START + RECENCY);
        let kept = kept * if is_surprise { KEPT_AT_SURPRISE } else { 1.0 };
        for (expert, regret) in regrets.filter(|(_, regret)| (regret * regret).is_finite()) {
            let record = self.0.entry(expert).or_default();
            record.regret = kept * record.regret + regret;
            record.squares = kept * record.squares + regret * regret;
        }
    }
}
