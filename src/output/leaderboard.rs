//! The leaderboard: the winners, each family's best, the mixture, and the trivial baselines.

use super::terminal::{grouped, render, rounded};
use crate::scoring::results::Results;
use crate::settings::Value;

/// The most quantiles, besides the ranked one, whose best learner is shown.
const OTHER_QUANTILES: usize = 20;
/// Characters past which a learner's settings make the table too wide for a terminal.
const LONG_SETTINGS: usize = 100;

/// The ranks and numbers of the best `top` learners, the best of each other family, the most
/// accurate one, the one to freeze, and the best of each other quantile. The first of its seeds stands for a setting.
pub fn notable(results: &Results, top: usize) -> Vec<(usize, usize)> {
    let grid = &results.grid;
    let contenders = || (0..grid.learners()).filter(|&learner| results.is_contender(learner));
    let mut shown = results.leading(top);
    let mut bests: Vec<usize> = Vec::new();
    for learner in contenders() {
        match bests.iter_mut().rev().find(|best| grid.family(**best) == grid.family(learner)) {
            Some(best) if results.order(learner, *best).is_lt() => *best = learner,
            Some(_) => {}
            None => bests.push(learner),
        }
    }
    let accuracy = |learner: &usize| results.over_seeds(*learner, |seed| results.scores(seed)[1]);
    let classifiers = contenders().filter(|_| grid.task().loss.classifies());
    bests.extend(
        classifiers.min_by(|a, b| accuracy(b).total_cmp(&accuracy(a)).then(results.order(*a, *b))),
    );
    bests.extend(results.seeds(results.best_frozen()).next());
    bests.retain(|best| !shown.contains(best));
    bests.sort_by(|&a, &b| results.order(a, b));
    bests.dedup();
    let rank =
        |learner| contenders().filter(|&other| results.order(other, learner).is_lt()).count();
    let ranks: Vec<usize> = (0..shown.len()).chain(bests.iter().map(|&best| rank(best))).collect();
    shown.extend(bests);
    let others = results.best_of_other_quantiles().into_iter().take(OTHER_QUANTILES);
    ranks.into_iter().zip(shown).chain(others.map(|best| (0, best))).collect()
}

/// A long description leaves out the settings that the learner's whole family shares.
fn settings_cell(results: &Results, learner: usize) -> String {
    let (grid, whole) = (&results.grid, results.describe(learner));
    let family = (0..grid.learners()).filter(|&other| grid.family(other) == grid.family(learner));
    let is_shared = |word: &str| {
        word.split_once('=').is_some_and(|(name, _)| {
            let own = grid.settings(learner).get(name);
            own.is_some() && family.clone().all(|other| grid.settings(other).get(name) == own)
        })
    };
    if whole.len() <= LONG_SETTINGS || family.clone().nth(1).is_none() {
        return whole;
    }
    let kept = whole.split(' ').filter(|word| !is_shared(word)).collect::<Vec<_>>().join(" ");
    if kept == whole { whole } else { kept + " …" }
}

/// The best `top` learners, then the best of each other family or quantile and the most accurate
/// one. Scores are means over seeds, and the ranking score has their standard deviation.
pub fn leaderboard(results: &Results, top: usize) -> String {
    let shown = notable(results, top);
    let mut extras: Vec<(&str, Vec<Option<String>>)> =
        vec![("frozen", Vec::new()), ("memory", Vec::new()), ("Robbins-Monro", Vec::new())];
    for &(_, learner) in &shown {
        let met = results.robbins_monro(learner).map(|met| met.sum_infinite && met.squares_finite);
        extras[0]
            .1
            .push(results.frozen_loss(learner).map(|loss| rounded(results.as_score(loss), 5)));
        extras[1].1.push(results.memory(learner).map(|rows| rounded(rows, 2)));
        extras[2].1.push(met.map(|met| if met { "met" } else { "not met" }.into()));
    }
    // An ensemble's table is wide enough without them.
    extras.retain(|(_, cells)| results.score_names.len() <= 3 && cells.iter().any(Option::is_some));

    let header = ["rank", "learner", "settings"]
        .iter()
        .chain(&results.score_names)
        .chain(extras.iter().map(|extra| &extra.0));
    let mut rows = vec![header.map(|name| name.to_string()).collect::<Vec<_>>()];
    let score = |score: Option<f64>| {
        score.filter(|score| !score.is_nan()).map_or("-".into(), |score| rounded(score, 5))
    };
    for (place, &(rank, learner)) in shown.iter().enumerate() {
        let mut cells = vec![
            (rank + 1).to_string(),
            results.grid.number(learner).to_string(),
            settings_cell(results, learner),
        ];
        if let Some(row) = results.seeds(learner).filter_map(|seed| results.diverged_at(seed)).min()
        {
            cells[2] += &format!(" (diverged at row {row})");
        } else {
            let mut scores: Vec<String> =
                results.mean_scores(learner).into_iter().map(Some).map(score).collect();
            if let Some(spread) = results.spread(learner) {
                scores[results.ranked_by] += &format!(" ± {}", rounded(spread, 2));
            }
            cells.extend(scores);
            cells.extend(extras.iter().map(|extra| extra.1[place].clone().unwrap_or("-".into())));
        }
        rows.push(cells);
    }
    let mixture =
        results.mixture.iter().map(|own| (["", "mixture", "of the leaders so far"], &own.scores));
    let baselines = results.baselines.iter().map(|own| (["", "baseline", own.name], &own.scores));
    for (start, scores) in mixture.chain(baselines) {
        rows.push(
            start.map(String::from).into_iter().chain(scores.iter().copied().map(score)).collect(),
        );
    }

    let diverged = results.diverged.iter().flatten().count() as u64;
    let learners = results.grid.learners() as u64;
    let mut text = render(&rows, 2);
    text += &format!(
        "\nRanked by {} over {} scored rows.",
        results.score_names[results.ranked_by],
        grouped(results.scored())
    );
    if let Some(quantile) = results.quantile.filter(|_| !results.quantiles.is_empty()) {
        let quantile = Value::Number(quantile).brief();
        text +=
            &format!(" Each quantile is ranked by itself, and the baselines are of {quantile}.");
    }
    if diverged > 0 {
        text += &format!(" {} of {} learners diverged.", grouped(diverged), grouped(learners));
    }
    text + "\n"
}
