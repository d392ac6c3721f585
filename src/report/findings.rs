//! A run's verdict in sentences, for the terminal, `run.json` and the report alike.

use std::collections::BTreeMap;

use serde::Serialize;

use super::table::{grouped, rounded};
use crate::grid::Shard;
use crate::run::Run;
use crate::run::spec::Spec;
use crate::settings::Value;

/// Families whose tied settings are spelt out.
const TIED_FAMILIES: usize = 3;

/// One thing that a run shows.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// A word or two.
    pub topic: &'static str,
    /// A sentence or two.
    pub text: String,
    /// What to run about it.
    pub command: Option<String>,
}

/// What the run shows, the answer first.
pub fn findings(run: &Run) -> Vec<Finding> {
    let (results, verdict, grid) = (&run.results, &run.verdict, &run.results.grid);
    let finding = |topic, text: String| Finding { topic, text, command: None };
    let (winner, score) = (verdict.winner, results.score_names[results.ranked_by]);
    if results.scored() == 0 {
        return vec![finding(
            "No result",
            "No row has been scored yet; go on with --resume.".into(),
        )];
    } else if !results.loss(winner).is_finite() {
        return vec![finding(
            "No result",
            "Every learner diverged. Try smaller rates, or --scale auto.".into(),
        )];
    }
    let name =
        |learner: usize| format!("learner {} ({})", grid.number(learner), grid.describe(learner));
    let (number, curves) = (|value| rounded(value, 4), results.score_names[0]);

    let seeds = if verdict.seeds > 1 {
        format!(" Its settings are the best on average over {} seeds.", verdict.seeds)
    } else {
        String::new()
    };
    let best = format!(
        "The lowest {score} is {}, by {}.{seeds}",
        number(results.loss(winner)),
        name(winner)
    );
    let mut all =
        vec![Finding { command: Some(around(run, &[]).command()), ..finding("Best", best) }];
    if verdict.baseline_wins {
        all.push(finding("Baseline", format!("No learner beats the trivial baseline on {score}.")));
    } else if let Some(accuracy) =
        grid.task().loss.classifies().then(|| results.baselines[0].scores[1]).flatten()
        && accuracy >= results.scores(winner)[1]
    {
        all.push(finding(
            "Baseline",
            format!("Repeating the previous label is at least as accurate: {}.", number(accuracy)),
        ));
    }
    if let Some(honest) = &verdict.honest {
        let (gap, margin) =
            (number((honest.baseline_loss - honest.late_loss).abs()), rounded(honest.margin, 2));
        let claim = match (honest.beats_baseline, honest.late_loss < honest.baseline_loss) {
            (true, _) => format!("a gain of {gap} ± {margin}"),
            (false, true) => format!("no clear gain ({gap} ± {margin})"),
            (false, false) => "no gain".into(),
        };
        let text = format!(
            "SelectedColumns on the first {} scored rows, {} has {curves} {} on the other {}, against {} for the baseline ({}): {claim}.",
            grouped(honest.early_rows),
            if honest.choice == winner { "the same learner".into() } else { name(honest.choice) },
            number(honest.late_loss),
            grouped(results.scored() - honest.early_rows),
            number(honest.baseline_loss),
            honest.baseline,
        );
        all.push(finding("Honest score", text));
    }
    all.extend(ties(run).map(|text| finding("Ties", text)));
    if !verdict.edges.is_empty() && !verdict.baseline_wins {
        let ends = verdict.edges.iter().map(|edge| {
            format!("{} {}", if edge.highest { "highest" } else { "lowest" }, edge.setting)
        });
        let text = format!(
            "The winner has the grid's {}, so a better one may lie outside.",
            ends.collect::<Vec<_>>().join(" and ")
        );
        let extensions: Vec<_> =
            verdict.edges.iter().map(|edge| (edge.setting, &*edge.extension)).collect();
        all.push(Finding {
            command: Some(around(run, &extensions).command()),
            ..finding("Edge", text)
        });
    }
    if let Some(own) = verdict.following.as_ref().filter(|_| grid.learners() > 1) {
        let changes = own.leaders.windows(2).filter(|pair| pair[0] != pair[1]).count();
        let text = format!(
            "Following the recent leader, with {changes} changes, gives {curves} {}: {} the best fixed learner's {} on the same rows.",
            number(own.loss),
            if own.loss < own.best_fixed_loss { "better than" } else { "no better than" },
            number(own.best_fixed_loss),
        );
        all.push(finding("Switching", text));
    }
    if let Some(own) = run.leaders.quality.first() {
        let (auc, gap) =
            (own.auc.map_or("undefined".into(), number), rounded(own.calibration_error, 2));
        all.push(finding(
            "Probabilities",
            format!(
                "The winner's AUC is {auc}, its Brier score {}, and its calibration error {gap}.",
                number(own.brier)
            ),
        ));
    }
    all
}

/// The run of the winner alone, but with some of its settings given these axes.
fn around(run: &Run, axes: &[(&str, &str)]) -> Spec {
    let (grid, winner) = (&run.results.grid, run.verdict.winner);
    let settings = grid.settings(winner);
    // With no axis at all, the default grid would run.
    let first = settings.declared[0];
    let given = settings
        .given()
        .chain((settings.given().count() == 0).then(|| (first.name, first.show(settings.at(0)))));
    let axis = |(name, value): (&str, Value)| {
        axes.iter()
            .find(|axis| axis.0 == name)
            .map_or(format!("{name}={value}"), |axis| axis.1.into())
    };
    Spec {
        learners: vec![grid.family(winner).name.into()],
        axes: given.map(axis).collect(),
        random: None,
        settings: None,
        shard: Shard::WHOLE,
        trace: Vec::new(),
        ..run.spec.clone()
    }
}

fn ties(run: &Run) -> Option<String> {
    let (grid, tied) = (&run.results.grid, &run.verdict.tied);
    let tied = || (0..tied.len()).filter(|&learner| tied[learner]);
    let others = tied()
        .count()
        .checked_sub(run.verdict.seeds)
        .filter(|_| grid.learners() > run.verdict.seeds)?;
    if others == 0 {
        return Some(
            "Every other setting is clearly worse, by paired differences over windows.".into(),
        );
    }
    // For each family: how many are tied, and each numeric setting's least and greatest value.
    let mut families: BTreeMap<&str, (usize, BTreeMap<&str, [f64; 2]>)> = BTreeMap::new();
    for learner in tied() {
        let (count, ranges) = families.entry(grid.family(learner).name).or_default();
        *count += 1;
        for (name, value) in grid.settings(learner).given() {
            if let Value::Number(value) = value {
                let range = ranges.entry(name).or_insert([value; 2]);
                *range = [range[0].min(value), range[1].max(value)];
            }
        }
    }
    let mut families: Vec<_> = families.into_iter().collect();
    families.sort_by_key(|(name, (count, _))| {
        (*name != grid.family(run.verdict.winner).name, usize::MAX - count)
    });
    let described = families.iter().take(TIED_FAMILIES).map(|(family, (_, ranges))| {
        let ranges =
            ranges.iter().map(|(name, range)| match range.map(|end| Value::Number(end).brief()) {
                [least, most] if least == most => format!(" {name}={least}"),
                [least, most] => format!(" {name}={least}…{most}"),
            });
        family.to_string() + &ranges.collect::<String>()
    });
    let more = if families.len() > TIED_FAMILIES { "; and other families" } else { "" };
    let (learners, are) = if others == 1 { ("learner", "is") } else { ("learners", "are") };
    Some(format!(
        "{} other {learners} {are} statistically tied with it, within {}{more}.",
        grouped(others as u64),
        described.collect::<Vec<_>>().join("; ")
    ))
}
