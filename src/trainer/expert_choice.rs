//! Which of a grid's learners the mixture takes as its experts.

use std::collections::HashSet;

use crate::grid::Grid;

/// The most learners that are mixed, once they have scores.
pub const EXPERTS: usize = 16;
/// The most before that. Their predictions wait for late targets, so these bound the outputs of one
/// row and of all the rows within a delay.
const FIRST_EXPERTS: usize = 2048;
const FIRST_OUTPUTS: usize = 8192;
const WAITING_OUTPUTS: usize = 1 << 22;
/// The ends of bands of short memories, in rows.
const MEMORY_BANDS: [f64; 4] = [4.0, 16.0, 64.0, 256.0];

/// Learners spread evenly over the grid; ascending.
pub fn first_experts(grid: &Grid) -> Vec<usize> {
    let outputs = FIRST_OUTPUTS.min(WAITING_OUTPUTS / grid.delays().end().max(&1));
    let most = match grid.task().table.has_series {
        // Each series has rows that wait, and there may be a million of those.
        true => EXPERTS,
        false => (outputs / grid.task().outputs()).clamp(EXPERTS, FIRST_EXPERTS),
    };
    let count = grid.learners().min(most);
    (0..count).map(|place| (2 * place + 1) * grid.learners() / (2 * count)).collect()
}

/// The best of each family and structure fill up to half the places, since learners that differ mix
/// best. The best of each band of memories is there in case the data change. The best of the others
/// fill the rest. The grid has more than `EXPERTS` learners, and the result is ascending.
pub fn leaders(grid: &Grid, losses: &[f64]) -> Vec<usize> {
    let mut ranked: Vec<usize> = (0..losses.len()).collect();
    ranked.sort_by(|&a, &b| losses[a].total_cmp(&losses[b]));
    let running = || ranked.iter().copied().take_while(|&learner| losses[learner].is_finite());

    let mut kinds = HashSet::new();
    let kind =
        |learner| (grid.family(learner).name, grid.structures().number(&grid.settings(learner)));
    let of_kinds = running().filter(|&learner| kinds.insert(kind(learner))).take(EXPERTS / 2);
    let mut bands = HashSet::new();
    let band = |learner| {
        let memory = grid.memory(learner)?;
        MEMORY_BANDS.iter().position(|&end| memory <= end)
    };
    let of_bands =
        running().filter(|&learner| band(learner).is_some_and(|band| bands.insert(band)));

    let mut seen = HashSet::new();
    let wanted = of_kinds.chain(of_bands.take(MEMORY_BANDS.len())).chain(ranked.iter().copied());
    let mut leaders: Vec<usize> =
        wanted.filter(|&learner| seen.insert(learner)).take(EXPERTS).collect();
    leaders.sort_unstable();
    leaders
}
