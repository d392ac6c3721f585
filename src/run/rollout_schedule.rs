//! When an ensemble's rollouts are scored: on the holdout or, online, on the last fifth of the
//! transitions just before it is learned.

use super::run_in_progress::Job;
use crate::error::Result;
use crate::features::assembly::Assembler;
use crate::memory;
use crate::scoring::rollout_scores::RolloutPlaces;

/// For each transition that `cells` would make, the one that follows it in its episode.
pub fn find_successors(assembler: &Assembler, cells: &[f64]) -> Vec<Option<usize>> {
    let mut assembler = assembler.clone();
    let mut transition = assembler.empty_chunk();
    let mut successors = Vec::new();
    // The transition that each environment's last row made.
    let mut open = vec![None; assembler.episodes.as_ref().map_or(1, |cells| cells.environments)];
    for cells in cells.chunks(assembler.wanted.len()) {
        let is_reset = assembler.is_reset(cells);
        let open = &mut open[assembler.environment()];
        let made = assembler.take(cells, &mut transition).then_some(successors.len());
        if let Some(last) = std::mem::replace(open, made).filter(|_| !is_reset) {
            successors[last] = made;
        }
        successors.extend(made.map(|_| None));
        transition.x.to_mut().clear();
        transition.y.to_mut().clear();
    }
    successors
}

/// The transition from which rollouts start, for those from number `first` up to `end`.
pub fn first_rollout(job: &Job, first: u64, end: u64) -> Option<u64> {
    let dynamics = job.trainer.dynamics()?;
    Some(dynamics.burn_in.max(if dynamics.holdout { first } else { end - (end - first) / 5 }))
}

/// Fails if the rollouts that are due would not fit. `successors` are of the last transitions, which
/// end at number `end`.
pub fn check_rollouts(job: &Job, successors: &[Option<usize>], end: u64) -> Result<()> {
    let count = job.record.rollouts_at.map_or(0, |first| end.saturating_sub(first) as usize);
    let first = successors.len().saturating_sub(count);
    let last = successors[first..].iter().map(|next| next.map(|next| next - first));
    let places = places(job, last.collect());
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
    let places = places(job, find_successors(&assembler, cells));
    let needed =
        places.rows.iter().flat_map(|&first| places.path(first)).max().map_or(0, |last| last + 1);
    job.trainer.score_rollouts(&assembler.assemble(cells, needed)?.0, &places)
}

fn places(job: &Job, successors: Vec<Option<usize>>) -> RolloutPlaces {
    let modelling = job.record.spec.ensemble.clone().unwrap_or_default();
    RolloutPlaces::choose(successors, modelling.horizon, modelling.rollouts)
}
