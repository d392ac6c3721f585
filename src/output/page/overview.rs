//! The report's data on the answer, the leaderboard, the curves and the second pass.

use serde_json::{Value, json};

use super::learner_list::LearnerList;
use crate::analysis::outcome::Outcome;
use crate::math::loss::Loss;
use crate::option_spelling::for_command;
use crate::output::findings::findings;
use crate::output::leaderboard::notable;
use crate::scoring::results::Results;

const TABLE_ROWS: usize = 200;
/// Learners from which the spread of the curves is taken.
const SPREAD_SAMPLE: usize = 4096;
const COMMAND_LETTERS: usize = 4000;

pub fn overview(run: &Outcome, list: &mut LearnerList) -> Value {
    let results = run.results;
    let command = run.rerun.command();
    let has_result = results.mean_loss(run.verdict.winner).is_finite();
    let baseline_scores =
        results.baselines.iter().filter_map(|baseline| baseline.scores[results.ranked_by]);
    json!({
        "targets": run.names.targets,
        "classes": run.names.classes,
        "learner_count": results.grid.learners(),
        "diverged_count": results.diverged.iter().flatten().count(),
        "rows": results.rows,
        "device": run.device,
        "command": (command.len() <= COMMAND_LETTERS).then_some(command),
        "notes": run.notes.iter().map(|note| for_command(note)).collect::<Value>(),
        "findings": findings(run, for_command),
        "winner": has_result.then(|| list.add(run.verdict.winner)),
        "to_freeze": (has_result && run.ensembles.is_none()).then(|| list.add(run.verdict.to_freeze)),
        "scores": results.score_names,
        "ranked_by": results.ranked_by,
        "loss_name": results.loss_name(),
        "baselines": results.baselines,
        "worst_baseline_loss": baseline_scores.map(|score| results.as_loss(score)).reduce(f64::max),
    })
}

pub fn leaderboard(run: &Outcome, list: &mut LearnerList) -> Value {
    let results = run.results;
    let highlights = notable(results, 1);
    let rows = notable(results, TABLE_ROWS).into_iter().map(|(rank, learner)| {
        let late_loss = results.over_seeds(learner, |seed| run.verdict.halves(results, seed)[1]);
        json!({
            "rank": rank + 1,
            "learner": list.add(learner),
            "spread": results.spread(learner),
            "late": results.as_score(late_loss),
            "tied": run.verdict.is_tied(learner),
            "is_notable": highlights.iter().any(|notable| notable.1 == learner),
            "competes": results.competes(learner),
        })
    });
    rows.collect()
}

pub fn curves(run: &Outcome, list: &mut LearnerList) -> Value {
    let results = run.results;
    let following = run.verdict.following.as_ref().filter(|_| results.leading(2).len() > 1);
    let following = following.map(|following| {
        let leaders: Value = following.leaders.iter().map(|&learner| list.add(learner)).collect();
        json!({ "curve": following.curve, "leaders": leaders })
    });
    let baselines = results.baselines.iter().filter_map(|baseline| {
        let curve = if results.has_loss_curves() { &baseline.loss_curve } else { &baseline.curve };
        (!curve.is_empty()).then(|| json!({ "name": baseline.name, "curve": curve }))
    });
    json!({
        "name": if results.has_loss_curves() { results.loss_name() } else { results.score_names[0] },
        "window_ends": results.window_ends,
        "early_rows": run.verdict.honest.as_ref().map(|honest| results.scored() - honest.late_rows),
        "baselines": baselines.collect::<Value>(),
        "spread": spread(results),
        "following": following,
    })
}

pub fn mixture(results: &Results, list: &mut LearnerList) -> Option<Value> {
    let mixture = results.mixture.as_ref()?;
    let shares = mixture.shares.iter().filter(|(_, share)| *share > 0.0);
    let shares =
        shares.map(|&(learner, share)| json!({ "learner": list.add(learner), "share": share }));
    let curve = if results.has_loss_curves() { &mixture.loss_curve } else { &mixture.curve };
    Some(json!({ "scores": mixture.scores, "curve": curve, "shares": shares.collect::<Value>() }))
}

/// Each window's lower and upper quartile over the learners that did not diverge.
fn spread(results: &Results) -> Vec<[f64; 2]> {
    let learners = results.grid.learners();
    let count = learners.min(SPREAD_SAMPLE);
    let kept: Vec<usize> = (0..count)
        .map(|index| index * learners / count)
        .filter(|&learner| results.loss(learner).is_finite() && results.competes(learner))
        .collect();
    let quartiles = (0..results.window_ends.len()).filter(|_| kept.len() >= 8).map(|window| {
        let mut means: Vec<f32> =
            kept.iter().map(|&learner| results.raw_loss_curve(learner)[window]).collect();
        [1, 3].map(|quarter| {
            f64::from(*means.select_nth_unstable_by(quarter * kept.len() / 4, f32::total_cmp).1)
                * results.loss_unit()
        })
    });
    quartiles.collect()
}

/// The leaders' probabilities and effects, and the winner's predictions.
pub fn second_pass(run: &Outcome, list: &mut LearnerList) -> Value {
    let leaders = run.leaders;
    let quality = leaders.learners.iter().zip(&leaders.quality);
    let quality: Value = quality
        .map(|(&learner, quality)| json!({ "learner": list.add(learner), "quality": quality }))
        .collect();
    let effects = leaders.effects.iter().map(|effects| {
        let features = effects.features.iter().map(|effect| {
            let name = &run.names.features[effect.feature];
            json!({ "name": name, "size": effect.size, "correlation": effect.correlation })
        });
        json!({ "learner": list.add(effects.learner), "features": features.collect::<Value>() })
    });
    json!({
        "probabilities": quality,
        "effects": effects.collect::<Value>(),
        "predictions": leaders.predictions,
        "is_binary": run.results.grid.task().loss == Loss::Logistic,
    })
}
