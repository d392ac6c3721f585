//! Reads ahead for what would make a sweep's scores mislead: rows that are sorted by class, and
//! features that give the target away.

use std::ops::Range;

use super::reading::skip_to;
use crate::analysis::giveaways::giveaways;
use crate::error::Result;
use crate::features::assembly::{Assembler, Feature};
use crate::scoring::class_order::ClassOrder;
use crate::source::Table;
use crate::task::Task;

/// The most rows, and cells or features, that are searched for a feature that gives the target away.
const SAMPLED_ROWS: usize = 4096;
const SAMPLED_VALUES: usize = 1 << 18;

/// Whether each class of the target is one run of `rows`. A pipe is not searched.
pub fn is_sorted_by_class(
    source: &Table,
    rows: &Range<u64>,
    assembler: &Assembler,
) -> Result<bool> {
    if source.is_pipe() {
        return Ok(false);
    }
    let mut order = ClassOrder::default();
    let mut reader = skip_to(source.reader()?, rows.start)?;
    let mut target = [assembler.wanted[0].clone()];
    let mut left = rows.end - rows.start;
    while !order.is_mixed && left > 0 {
        let labels = reader.read_sample(&mut target, left.min(1000) as usize);
        labels.iter().filter(|label| !label.is_nan()).for_each(|&label| order.add(label as usize));
        left = if labels.is_empty() { 0 } else { left - labels.len() as u64 };
    }
    Ok(order.is_sorted())
}

/// The names of any features that settle the target in the first rows from `start`. Of a pipe, only
/// the burn-in is waited for.
pub fn giveaway_features(
    source: &Table,
    start: u64,
    assembler: &Assembler,
    features: &[Feature],
    task: &Task,
) -> Vec<String> {
    let most = if source.is_pipe() { task.burn_in as usize } else { usize::MAX };
    let width = features.len().max(assembler.wanted.len());
    let count = (SAMPLED_VALUES / width).min(SAMPLED_ROWS).min(most);
    let Ok(mut reader) = source.reader().and_then(|reader| skip_to(reader, start)) else {
        return Vec::new();
    };
    let cells = reader.read_sample(&mut assembler.wanted.clone(), count);
    let (rows, _) = assembler.rewound().assemble(&cells, count);
    // What was measured in an earlier row cannot come from this one's target.
    let unlagged: Vec<usize> = (0..features.len()).filter(|&at| features[at].lag == 0).collect();
    let found = giveaways(&rows, &unlagged, task);
    found.into_iter().map(|at| features[at].name.clone()).collect()
}
