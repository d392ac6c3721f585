//! The leaderboard: the winners, each family's best, and the trivial baselines.

use super::table::{grouped, render, rounded};
use crate::results::Results;

/// The best `top` learners, then the best of each other family and the most accurate one.
pub fn leaderboard(results: &Results, top: usize) -> String {
    let (grid, loss) = (&results.grid, results.grid.task().loss);
    let ranking = results.ranking(grid.learners());
    let accuracy = |&rank: &usize| results.scores(ranking[rank])[1];
    let most_accurate = (0..ranking.len()).rev().max_by(|a, b| accuracy(a).total_cmp(&accuracy(b)));
    let most_accurate = most_accurate.filter(|_| loss.classifies());

    let header =
        [&["rank", "learner", "settings"], loss.scores(), &["memory", "Robbins-Monro"]].concat();
    let mut rows = vec![header.into_iter().map(String::from).collect::<Vec<_>>()];
    let mut families = Vec::new();
    for (rank, &learner) in ranking.iter().enumerate() {
        let family = grid.family(learner);
        let first_of_family = !families.contains(&family);
        families.extend(first_of_family.then_some(family));
        if rank < top || first_of_family || Some(rank) == most_accurate {
            rows.push(row(results, rank, learner));
        }
    }
    for baseline in &results.baselines {
        let scores =
            baseline.scores.iter().map(|score| score.map_or("-".into(), |score| rounded(score, 5)));
        rows.push(
            [String::new(), "baseline".into(), baseline.name.into()]
                .into_iter()
                .chain(scores)
                .collect(),
        );
    }

    let diverged =
        ranking.iter().filter(|&&learner| results.diverged_at(learner).is_some()).count();
    let mut text = render(&rows, 2);
    text += &format!(
        "\nRanked by {} over {} scored rows.",
        loss.scores()[loss.ranking_score()],
        grouped(results.scored())
    );
    if diverged > 0 {
        text += &format!(
            " {} of {} learners diverged.",
            grouped(diverged as u64),
            grouped(ranking.len() as u64)
        );
    }
    text + "\n"
}

fn row(results: &Results, rank: usize, learner: usize) -> Vec<String> {
    let mut cells =
        vec![(rank + 1).to_string(), learner.to_string(), results.grid.describe(learner)];
    if let Some(row) = results.diverged_at(learner) {
        cells[2] += &format!(" (diverged at row {row})");
        return cells;
    }
    cells.extend(results.scores(learner).iter().map(|&score| rounded(score, 5)));
    cells.push(results.memory(learner).map_or("-".into(), |rows| rounded(rows, 2)));
    let met = results
        .robbins_monro(learner)
        .map(|verdict| verdict.sum_infinite && verdict.squares_finite);
    cells.push(met.map_or("-", |met| if met { "met" } else { "not met" }).into());
    cells
}
