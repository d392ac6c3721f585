//! Finds features that settle the target so exactly that they were probably made from it.

use crate::features::row_chunk::{Row, RowChunk};
use crate::math::linear::product;
use crate::task::Task;

/// With fewer rows, an exact fit may be chance.
const FEWEST_ROWS: usize = 30;
/// Likewise for each of two classes.
const FEWEST_OF_A_CLASS: usize = 12;
/// The share of a target's variance that may be left by one feature, by two and by three. A copy
/// may have been rounded, but a sum must be exact, or it is only a good model.
const UNEXPLAINED: [f64; 3] = [1e-3, 1e-9, 1e-9];
/// The share of the previous value's squared error that may be left, so that no trend is blamed.
const OF_PREVIOUS_VALUE: f64 = 0.1;

/// Those of the features `candidates` that give a target away in `rows`, ascending.
pub fn giveaways(rows: &RowChunk, candidates: &[usize], task: &Task) -> Vec<usize> {
    let rows: Vec<Row> = rows.iter().filter(Row::is_labelled).collect();
    if rows.len() < FEWEST_ROWS {
        return Vec::new();
    }
    let mut found: Vec<usize> = if task.loss.classifies() {
        candidates
            .iter()
            .copied()
            .filter(|&feature| separates(&rows, feature, task.classes))
            .collect()
    } else {
        (0..task.targets).flat_map(|target| exact_terms(&rows, candidates, target)).collect()
    };
    found.sort_unstable();
    found.dedup();
    found
}

/// Whether no two classes overlap in a feature. To be missing counts as its lowest value.
fn separates(rows: &[Row], feature: usize, classes: usize) -> bool {
    let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY, 0); classes];
    for row in rows {
        let value = row.x[feature].max(f64::NEG_INFINITY);
        let (low, high, count) = &mut ranges[row.y[0] as usize];
        (*low, *high, *count) = (low.min(value), high.max(value), *count + 1);
    }
    ranges.retain(|range| range.2 > 0);
    ranges.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranges.iter().filter(|range| range.2 >= FEWEST_OF_A_CLASS).count() >= 2
        && ranges.windows(2).all(|pair| pair[0].1 < pair[1].0)
}

/// The few features of which a target is a weighted sum, by forward selection; or none.
fn exact_terms(rows: &[Row], candidates: &[usize], target: usize) -> Vec<usize> {
    let mut left = centred(rows.iter().map(|row| row.y[target]));
    let variance = product(&left, &left);
    let of_previous: f64 = left.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
    let column = |&feature: &usize| (feature, centred(rows.iter().map(|row| row.x[feature])));
    let mut columns: Vec<(usize, Vec<f64>)> = candidates.iter().map(column).collect();
    let mut chosen = Vec::new();
    for unexplained in UNEXPLAINED {
        let gain = |(_, x): &(usize, Vec<f64>)| product(x, &left).powi(2) / product(x, x);
        let gains = columns.iter().map(gain).enumerate().filter(|(_, gain)| gain.is_normal());
        let Some((best, _)) = gains.min_by(|a, b| b.1.total_cmp(&a.1)) else { break };
        let (feature, x) = columns.remove(best);
        chosen.push(feature);
        let length = product(&x, &x);
        for other in columns.iter_mut().map(|column| &mut column.1).chain([&mut left]) {
            let slope = product(&x, other) / length;
            other.iter_mut().zip(&x).for_each(|(other, x)| *other -= slope * x);
        }
        if product(&left, &left) <= (unexplained * variance).min(OF_PREVIOUS_VALUE * of_previous) {
            return chosen;
        }
    }
    Vec::new()
}

/// The values less their mean, with 0 for those that are missing.
fn centred(values: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let present = values.clone().filter(|value| !value.is_nan());
    let mean = present.clone().sum::<f64>() / present.count() as f64;
    values.map(|value| if value.is_nan() { 0.0 } else { value - mean }).collect()
}
