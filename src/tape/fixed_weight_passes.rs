//! Cuts a tape into runs of steps that a network can take together, as its weights stay the same.

use std::ops::Range;

use super::{APPLY, LEARN, PROBE, SCORE, StepHeader};

#[derive(Clone, Debug, Default)]
pub struct NetworkPass {
    pub steps: Range<usize>,
    /// Whether these are rows of a batch, as opposed to rows to score.
    pub learns: bool,
    /// Whether the batch ends with them.
    pub applies: bool,
}

/// Runs of up to `most` steps. Steps that neither score nor learn are in none.
pub fn network_passes(headers: &[StepHeader], most: usize) -> impl Iterator<Item = NetworkPass> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let has = |at: usize, actions| {
            headers.get(at).is_some_and(|header| header.actions & actions != 0)
        };
        let start = (end..headers.len()).find(|&at| headers[at].actions != 0)?;
        let learns = has(start, LEARN | APPLY);
        let alike = if learns { LEARN | APPLY } else { SCORE | PROBE };
        end = start + 1;
        while end - start < most && !has(end - 1, APPLY) && has(end, alike) {
            end += 1;
        }
        Some(NetworkPass { steps: start..end, learns, applies: has(end - 1, APPLY) })
    })
}
