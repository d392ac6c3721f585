//! The report's data on the best ensemble.

use serde_json::{Value, json};

use crate::analysis::outcome::Outcome;
use crate::scoring::step_errors::LEVELS;

/// The most steps of a rollout, and dimensions of the state, that are drawn.
const STEPS: usize = 400;
const DIMENSIONS: usize = 36;

/// Nothing unless the run is of ensembles and has a winner.
pub fn best_ensemble(outcome: &Outcome) -> Option<Value> {
    let winner = outcome.verdict.winner;
    let scores = outcome.ensembles.filter(|_| outcome.results.loss(winner).is_finite())?;
    let rollouts = scores.rollouts.get(winner).map(|rollouts| {
        let horizon = rollouts.no_change.len();
        let states = rollouts.example.len() / horizon;
        let every = horizon.div_ceil(STEPS);
        let thinned = |all: &[f64], stride: usize| {
            all.iter().step_by(every * stride).copied().collect::<Value>()
        };
        let by_dimension = |all: &[f64]| {
            (0..states.min(DIMENSIONS))
                .map(|state| thinned(&all[state..], states))
                .collect::<Value>()
        };
        json!({
            "starts": rollouts.starts,
            "states": states,
            "steps": (1..=horizon).step_by(every).collect::<Value>(),
            "errors": rollouts.errors.iter().map(|errors| thinned(errors, 1)).collect::<Value>(),
            "no_change": thinned(&rollouts.no_change, 1),
            "example": by_dimension(&rollouts.example),
            "truth": by_dimension(&rollouts.truth),
        })
    });
    let errors = &scores.errors[winner];
    Some(json!({
        "heads": outcome.spec.ensemble.as_ref()?.heads,
        "by_dimension": errors.by_output(),
        "no_change": scores.no_change.by_output(),
        "levels": LEVELS,
        "coverage": errors.coverage(),
        "by_disagreement": errors.by_disagreement(),
        "rollouts": rollouts,
    }))
}
