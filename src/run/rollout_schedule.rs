//! When an ensemble's rollouts are scored: on the holdout or, online, on the last fifth of the
//! transitions just before it is learned.

use super::run_in_progress::Job;
use crate::error::Result;
use crate::features::assembly::Assembler;
use crate::memory;
use crate::scoring::rollout_scores::RolloutPlaces;

/// For each transition that `cells` would make, whether the next does not follow from it.
pub fn find_resets(assembler: &Assembler, cells: &[f64]) -> Vec<bool> {
    let mut assembler = assembler.clone();
    let mut transition = assembler.empty_chunk();
    let mut resets: Vec<bool> = Vec::new();
    for cells in cells.chunks(assembler.wanted.len()) {
        let is_reset = assembler.is_reset(cells);
        let made = assembler.take(cells, &mut transition);
        if let Some(last) = resets.last_mut() {
            *last |= is_reset || !made;
        }
        resets.extend(made.then_some(false));
        transition.x.to_mut().clear();
        transition.y.to_mut().clear();
    }
    resets
}

/// The transition from which rollouts start, for those from number `first` up to `end`.
pub fn first_rollout(job: &Job, first: u64, end: u64) -> Option<u64> {
    let dynamics = job.trainer.dynamics()?;
    Some(dynamics.burn_in.max(if dynamics.holdout { first } else { end - (end - first) / 5 }))
}

/// Fails if the rollouts that are due would not fit. `resets` are of the last transitions, which
/// end at number `end`.
pub fn check_rollouts(job: &Job, resets: &[bool], end: u64) -> Result<()> {
    let count = job.record.rollouts_at.map_or(0, |first| end.saturating_sub(first) as usize);
    let places = places(job, &resets[resets.len().saturating_sub(count)..]);
    if !places.rows.is_empty() {
        let shape = job.trainer.pipeline().assembler.empty_chunk();
        let bytes = count * (shape.features + 2 * shape.targets) * size_of::<f64>();
        memory::check(
            bytes,
            "the transitions that rollouts are scored on",
            "use fewer `rows` or lags, or `rollouts=0`",
        )?;
    }
    job.trainer.check_rollouts(&places)
}

/// Scores rollouts on the transitions that `cells` are about to make.
pub fn score_rollouts(job: &mut Job, cells: &[f64]) -> Result<()> {
    let mut assembler = job.trainer.pipeline().assembler.clone();
    let places = places(job, &find_resets(&assembler, cells));
    let needed = places.rows.last().map_or(0, |last| last + places.horizon);
    job.trainer.score_rollouts(&assembler.assemble(cells, needed)?.0, &places)
}

fn places(job: &Job, resets: &[bool]) -> RolloutPlaces {
    let modelling = job.record.spec.ensemble.clone().unwrap_or_default();
    RolloutPlaces::choose(resets, modelling.horizon, modelling.rollouts)
}
