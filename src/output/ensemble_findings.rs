//! The findings that only a run of ensembles has.

use super::terminal::rounded;
use crate::analysis::outcome::Outcome;
use crate::error::counted;

/// What `rollout_mse` rests on.
pub fn rollouts(run: &Outcome) -> Option<String> {
    let scores = run.ensembles?.rollouts.get(run.verdict.winner)?;
    let asked = run.spec.ensemble.as_ref()?.horizon;
    let horizon = scores.no_change.len();
    let shortened = match horizon < asked {
        true => format!(" The episodes leave no room for the `horizon` of {asked}."),
        false => String::new(),
    };
    Some(format!(
        "rollout_mse is the error after {}, over {}: {} for the winner, and {} for no change.{shortened}",
        counted(horizon as u64, "step"),
        counted(scores.starts as u64, "start"),
        rounded(*scores.errors[0].last()?, 4),
        rounded(*scores.no_change.last()?, 4),
    ))
}
