//! Reads ahead for what would make a sweep's scores mislead: rows without a target, rows that are
//! sorted by class, and features that give the target away.

use std::ops::Range;

use super::reading::skip_to;
use crate::analysis::giveaways::giveaways;
use crate::error::Result;
use crate::features::assembly::{Assembler, Feature};
use crate::features::row_chunk::Row;
use crate::scoring::sorted_by_class::ClassOrder;
use crate::source::Table;
use crate::task::Task;

/// The most rows, and cells or features, that are searched for a feature that gives the target away.
const SAMPLED_ROWS: usize = 4096;
const SAMPLED_VALUES: usize = 1 << 18;

/// The most rows of a file, and of a pipe, that are searched for those without a target.
const SEARCHED_ROWS: [u64; 2] = [1 << 20, 1 << 16];

/// The numbers of the rows from `start` that have no target or no weight, until `wanted` others.
pub fn unlearned_rows(source: &Table, start: u64, assembler: &Assembler, wanted: u64) -> Vec<u64> {
    let mut found = Vec::new();
    let Ok(mut reader) = source.reader().and_then(|reader| skip_to(reader, start)) else {
        return found;
    };
    let cells = (0..assembler.targets).chain(assembler.weight);
    let mut columns: Vec<_> = cells.map(|cell| assembler.wanted[cell].clone()).collect();
    let most = SEARCHED_ROWS[usize::from(source.is_pipe())];
    let mut row = 0;
    loop {
        let count = (wanted.saturating_add(found.len() as u64).min(most) - row).min(4096) as usize;
        let cells = reader.read_sample(&mut columns, count);
        for cells in cells.chunks_exact(columns.len()) {
            let (y, weight) = cells.split_at(assembler.targets);
            let is_learned =
                Row { x: &[], y, weight: weight.first().copied().unwrap_or(1.0) }.is_learned();
            found.extend((!is_learned).then_some(start + row));
            row += 1;
        }
        if count == 0 || cells.len() < count * columns.len() {
            return found;
        }
    }
}

/// Whether each class of the target is one run of `rows`. A long or slow pipe is not searched to its
/// end, and so is not known to be.
pub fn is_sorted_by_class(
    source: &Table,
    rows: &Range<u64>,
    assembler: &Assembler,
) -> Result<bool> {
    let mut order = ClassOrder::default();
    let mut reader = skip_to(source.reader()?, rows.start)?;
    let mut target = [assembler.wanted[0].clone()];
    let mut left = rows.end - rows.start;
    while !order.is_mixed && left > 0 {
        let count = left.min(1000) as usize;
        let labels = reader.read_sample(&mut target, count);
        labels.iter().filter(|label| !label.is_nan()).for_each(|&label| order.add(label as usize));
        left = if labels.len() < count { 0 } else { left - count as u64 };
        if source.is_pipe() && (left > 0 || source.is_cut_short()) {
            return Ok(false);
        }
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
    let Ok((rows, _)) = assembler.rewound().assemble(&cells, count) else { return Vec::new() };
    // What was measured in an earlier row cannot come from this one's target.
    let unlagged: Vec<usize> = (0..features.len()).filter(|&at| features[at].lag == 0).collect();
    let found = giveaways(&rows, &unlagged, task);
    found.into_iter().map(|at| features[at].name.clone()).collect()
}
