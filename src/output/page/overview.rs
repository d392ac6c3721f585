//! The report's data on the answer, the curves, the schedules and the leaders' weights.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::sensitivity::{drawn_loss, drawn_name};
use crate::analysis::outcome::Outcome;
use crate::analysis::paired_tests::LossCurves;
use crate::analysis::weight_traces::TracePoint;
use crate::math::schedule::{Schedule, warm_up};
use crate::option_spelling::for_command;
use crate::output::findings::findings;
use crate::output::leaderboard::notable;
use crate::scoring::results::Results;
use crate::settings;

const TABLE_ROWS: usize = 200;
/// Learners from which the spread of the curves is taken.
const SPREAD_SAMPLE: usize = 4096;
const DRAWN_SCHEDULES: usize = 12;
/// Numbers of `--trace` that the page takes.
const TRACED_NUMBERS: usize = 1 << 16;

pub fn overview(run: &Outcome) -> Value {
    let results = run.results;
    let grid = &run.results.grid;
    let name = |learner: usize| format!("{}: {}", grid.number(learner), results.describe(learner));
    let rows = notable(results, TABLE_ROWS).into_iter().map(|(rank, learner)| {
        json!({
            "rank": rank + 1,
            "learner": grid.number(learner),
            "settings": results.describe(learner),
            "scores": results.mean_scores(learner),
            "late": results.over_seeds(learner, |seed| run.verdict.halves(results, seed)[1]),
            "frozen": results.frozen_loss(learner).map(|loss| results.as_score(loss)),
            "tied": run.verdict.is_tied(learner),
            "diverged": results.diverged_at(learner),
        })
    });
    let drawn = notable(results, 2)
        .into_iter()
        .map(|(_, learner)| learner)
        .filter(|&learner| results.mean_loss(learner).is_finite() && results.competes(learner));
    let losses = LossCurves::new(results);
    let curves = drawn.take(5).map(|learner| {
        let curve: Value = (0..losses.windows()).map(losses.curve(learner)).collect();
        json!({ "name": name(learner), "curve": curve })
    });
    let following = run.verdict.following.as_ref().filter(|_| results.leading(2).len() > 1);
    let traced: usize =
        run.traces.points.iter().flat_map(|point| &point.weights).map(Vec::len).sum();
    let leaders: Vec<String> = run.leaders.learners.iter().map(|&learner| name(learner)).collect();
    let traces = [
        (
            run.leaders
                .traces
                .learners
                .iter()
                .map(|&place| (run.leaders.learners[place], leaders[place].clone()))
                .collect::<Vec<_>>(),
            &run.leaders.traces,
        ),
        (
            run.traces
                .learners
                .iter()
                .filter(|_| traced <= TRACED_NUMBERS)
                .map(|&learner| (learner, name(learner)))
                .collect(),
            run.traces,
        ),
    ];
    let traces = traces.iter().flat_map(|(learners, traces)| {
        learners.iter().enumerate().map(|(place, (learner, name))| {
            let each = |of: fn(&TracePoint) -> &Vec<Vec<f64>>| -> Value {
                // Five digits draw the same line in a third of the bytes.
                let brief = |value: &f64| format!("{value:.4e}").parse::<f64>().ok();
                traces.points.iter().map(|point| of(point)[place].iter().map(brief).collect::<Value>()).collect()
            };
            json!({
                "name": name,
                "family": grid.family(*learner).name,
                "rows": traces.points.iter().map(|point| point.rows).collect::<Value>(),
                "weights": each(|point| &point.weights),
                "sd": each(|point| &point.weights_sd),
                "coefficients": traces.points.iter().map(|point| json!(point.coefficients[place])).collect::<Value>(),
            })
        })
    });
    json!({
        "names": run.names,
        "intercept": grid.task().intercept,
        "learners": grid.learners(),
        "rows": results.rows,
        "device": run.device,
        "command": run.rerun.command().chars().take(4000).collect::<String>(),
        "notes": run.notes.iter().map(|note| for_command(note)).collect::<Value>(),
        "findings": findings(run, for_command),
        "scores": results.score_names,
        "curve_name": if results.has_loss_curves() { results.loss_name() } else { results.score_names[0] },
        "has_loss_curves": results.has_loss_curves(),
        "sensitivity_name": drawn_name(results),
        "baseline_losses": results.baselines.iter().filter_map(|baseline| baseline.scores[results.ranked_by]).map(|score| drawn_loss(results, results.as_loss(score))).collect::<Value>(),
        "baselines": results.baselines,
        "table": rows.collect::<Value>(),
        "window_ends": results.window_ends,
        "early_rows": run.verdict.honest.as_ref().map(|honest| results.scored() - honest.late_rows),
        "curves": curves.collect::<Value>(),
        "spread": spread(results),
        "following": following.map(|following| json!({ "curve": following.curve, "leaders": following.leaders.iter().map(|&learner| name(learner)).collect::<Value>() })),
        "schedules": schedules(results),
        "leaders": leaders,
        "quality": run.leaders.quality,
        "traces": traces.collect::<Value>(),
        "sample": run.leaders.sample,
    })
}

/// Evenly spaced learners, no more than `most`.
fn sample(results: &Results, most: usize) -> impl Iterator<Item = usize> + Clone + use<> {
    let learners = results.grid.learners();
    (0..learners.min(most)).map(move |index| index * learners / learners.min(most))
}

/// Each window's quartiles over the learners that did not diverge.
fn spread(results: &Results) -> Vec<[f64; 3]> {
    let kept: Vec<usize> = sample(results, SPREAD_SAMPLE)
        .filter(|&learner| results.loss(learner).is_finite() && results.competes(learner))
        .collect();
    let quartiles = (0..results.window_ends.len()).filter(|_| kept.len() >= 8).map(|window| {
        let mut means: Vec<f32> =
            kept.iter().map(|&learner| results.raw_loss_curve(learner)[window]).collect();
        [1, 2, 3].map(|quarter| {
            f64::from(*means.select_nth_unstable_by(quarter * kept.len() / 4, f32::total_cmp).1)
                * results.loss_unit()
        })
    });
    quartiles.collect()
}

/// The distinct schedules, as what multiplies the rate at updates spaced evenly on a log scale.
fn schedules(results: &Results) -> Value {
    let updates: Vec<f64> =
        (0..=80).map(|step| (results.rows.max(10) as f64).powf(f64::from(step) / 80.0)).collect();
    let mut distinct = BTreeMap::new();
    for learner in results.ranking(1).into_iter().chain(sample(results, SPREAD_SAMPLE - 3)) {
        let (settings, Some(verdict)) =
            (results.grid.settings(learner), results.robbins_monro(learner))
        else {
            continue;
        };
        let shown = ["timescale", "power", "warmup"]
            .into_iter()
            .filter_map(|name| Some((name, settings.number(name).filter(|&value| value > 0.0)?)));
        let schedule = settings.of("schedule") as usize;
        let name = Schedule::NAMES[schedule].to_string()
            + &shown
                .map(|(name, value)| format!(" {name}={}", settings::Value::Number(value).brief()))
                .collect::<String>();
        distinct.entry(name).or_insert((settings, schedule, verdict));
    }
    let step = distinct.len().div_ceil(DRAWN_SCHEDULES).max(1);
    let drawn = distinct.into_iter().step_by(step).map(|(name, (settings, schedule, verdict))| {
        let pace = 1.0 / settings.of("timescale");
let ramp = 1.0 / settings.of("warmup").max(1.0);
        let factors = updates.iter().map(|&t| Schedule::ALL[schedule].factor(t, pace, settings.of("power")) * warm_up(t, ramp));
        json!({ "name": name, "factors": factors.collect::<Value>(), "sum_infinite": verdict.sum_infinite, "squares_finite": verdict.squares_finite })
    });
    json!({ "drawn": drawn.collect::<Value>(), "updates": updates })
}
