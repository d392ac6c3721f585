//! The report's data on the best ensemble.

use serde_json::{Value, json};

use crate::ensemble::accuracy::LEVELS;
use crate::error::Result;
use crate::run::Run;

/// Steps of a rollout that are drawn.
const STEPS: usize = 400;
const DIMENSIONS: usize = 12;

/// Null unless the run is of ensembles and has a winner.
pub fn dynamics(run: &mut Run) -> Result<Value> {
    let (Ok(winner), Some(ensemble)) = (run.choose(None), run.ensemble()) else {
        return Ok(Value::Null);
    };
    let (accuracy, states) = (ensemble.accuracy(winner)?.clone(), ensemble.dynamics().states);
    let trial = ensemble.trial(winner).map(|trial| {
        let every = trial.no_change.len().div_ceil(STEPS);
        let thinned = |all: &[f64], stride: usize| {
            all.iter().step_by(every * stride).copied().collect::<Vec<_>>()
        };
        let by_dimension = |all: &[f64]| {
            (0..states.min(DIMENSIONS))
                .map(|state| thinned(&all[state..], states))
                .collect::<Vec<_>>()
        };
        json!({
            "starts": trial.starts,
            "steps": (1..=trial.no_change.len()).step_by(every).collect::<Value>(),
            "errors": trial.errors.iter().map(|errors| thinned(errors, 1)).collect::<Value>(),
            "no_change": thinned(&trial.no_change, 1),
            "example": by_dimension(&trial.example),
            "truth": by_dimension(&trial.truth),
        })
    });
    Ok(json!({
        "heads": ensemble.dynamics().heads,
        "by_dimension": accuracy.by_output(),
        "no_change": ensemble.own.no_change.by_output(),
        "levels": LEVELS.map(|level| level.0),
        "coverage": accuracy.coverage(),
        "by_disagreement": accuracy.by_disagreement(),
        "trial": trial,
    }))
}
