//! The leaderboard: the winners, each family's best, and the trivial baselines.

use super::terminal::{grouped, render, rounded};
use crate::scoring::results::Results;

/// The ranks and numbers of the best `top` learners, the best of each other family and the most
/// accurate one.
pub fn notable(results: &Results, top: usize) -> Vec<(usize, usize)> {
    let grid = &results.grid;
    let mut shown = results.ranking(top);
    let mut bests: Vec<usize> = Vec::new();
    for learner in 0..grid.learners() {
        match bests.iter_mut().rev().find(|best| grid.family(**best) == grid.family(learner)) {
            Some(best) if results.order(learner, *best).is_lt() => *best = learner,
            Some(_) => {}
            None => bests.push(learner),
        }
    }
    let accuracy = |learner: &usize| results.scores(*learner)[1];
    let classifiers = (0..grid.learners()).filter(|_| grid.task().loss.classifies());
    bests.extend(
        classifiers.min_by(|a, b| accuracy(b).total_cmp(&accuracy(a)).then(results.order(*a, *b))),
    );
    bests.retain(|best| !shown.contains(best));
    bests.sort_by(|&a, &b| results.order(a, b));
    bests.dedup();
    let rank = |learner| {
        (0..grid.learners()).filter(|&other| results.order(other, learner).is_lt()).count()
    };
    let ranks: Vec<usize> = (0..shown.len()).chain(bests.iter().map(|&best| rank(best))).collect();
    shown.extend(bests);
    ranks.into_iter().zip(shown).collect()
}

/// The best `top` learners, then the best of each other family and the most accurate one.
pub fn leaderboard(results: &Results, top: usize) -> String {
    let shown = notable(results, top);
    let mut extras: Vec<(&str, Vec<Option<String>>)> =
        vec![("memory", Vec::new()), ("Robbins-Monro", Vec::new())];
    for &(_, learner) in &shown {
        let met = results.robbins_monro(learner).map(|met| met.sum_infinite && met.squares_finite);
        extras[0].1.push(results.memory(learner).map(|rows| rounded(rows, 2)));
        extras[1].1.push(met.map(|met| if met { "met" } else { "not met" }.into()));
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
            results.grid.describe(learner),
        ];
        if let Some(row) = results.diverged_at(learner) {
            cells[2] += &format!(" (diverged at row {row})");
        } else {
            cells.extend(results.scores(learner).iter().map(|&value| score(Some(value))));
            cells.extend(extras.iter().map(|extra| extra.1[place].clone().unwrap_or("-".into())));
        }
        rows.push(cells);
    }
    for baseline in &results.baselines {
        let start = [String::new(), "baseline".into(), baseline.name.into()];
        rows.push(start.into_iter().chain(baseline.scores.iter().copied().map(score)).collect());
    }

    let diverged = results.diverged.iter().flatten().count() as u64;
    let learners = results.grid.learners() as u64;
    let mut text = render(&rows, 2);
    text += &format!(
        "\nRanked by {} over {} scored rows.",
        results.score_names[results.ranked_by],
        grouped(results.scored())
    );
    if diverged > 0 {
        text += &format!(" {} of {} learners diverged.", grouped(diverged), grouped(learners));
    }
    text + "\n"
}
