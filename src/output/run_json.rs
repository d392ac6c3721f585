//! `run.json`: the specification, the winner and the findings.

use serde_json::{Map, Value, json};

use super::findings::findings;
use crate::analysis::outcome::Outcome;
use crate::format::FORMAT_VERSION;
use crate::option_spelling::for_command;

/// `files` are the results that stand beside it.
pub fn run_json(outcome: &Outcome, files: &[&str]) -> Value {
    let Outcome { results, verdict, .. } = *outcome;
    let grid = &results.grid;
    let describe = |learner: usize| {
        let settings: Map<_, _> = grid
            .settings(learner)
            .given()
            .map(|(name, value)| (name.into(), json!(value)))
            .collect();
        let scores = results.score_names.iter().zip(results.mean_scores(learner));
        let scores: Map<_, _> = scores.map(|(&name, score)| (name.into(), json!(score))).collect();
        json!({ "learner": grid.number(learner), "family": grid.family(learner).name, "settings": settings, "scores": scores,
            "seeds": results.seeds(learner).len(), "spread": results.spread(learner), "frozen_loss": results.frozen_loss(learner) })
    };
    let rollouts = outcome.ensembles.and_then(|scores| scores.rollouts.first());
    json!({
        "format_version": FORMAT_VERSION,
        "manyfit": env!("CARGO_PKG_VERSION"),
        "finished": outcome.finished,
        "files": files,
        "backend": outcome.device.backend,
        "device": outcome.device,
        "seed": outcome.spec.seed,
        "specification": outcome.spec,
        "task": grid.task(),
        "names": outcome.names,
        "notes": outcome.notes.iter().map(|note| for_command(note)).collect::<Value>(),
        "learners": grid.learners(),
        "rows": results.rows,
        "scores": results.score_names,
        "ranked_by": results.ranking_name(),
        "rollouts": rollouts.map(|scores| json!({ "horizon": scores.no_change.len(), "starts": scores.starts })),
        "giveaways": outcome.giveaways,
        "best": describe(verdict.winner),
        "to_freeze": describe(verdict.to_freeze),
        "top": results.leading(10).into_iter().map(describe).collect::<Value>(),
        "findings": findings(outcome, for_command),
        "verdict": verdict,
        "tied": verdict.tied.iter().filter(|&&tied| tied).count(),
        "mixture": results.mixture,
        "baselines": results.baselines,
        "window_ends": results.window_ends,
        "window_weights": results.window_weights,
        "trace_rows": outcome.traces.points.iter().map(|point| point.rows).collect::<Value>(),
        "timings": outcome.timings,
        "leaders": outcome.leaders,
    })
}
