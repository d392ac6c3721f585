//! A run's verdict in sentences, for the terminal, `run.json` and the report alike.

use std::collections::BTreeMap;

use serde::Serialize;

use super::terminal::{grouped, rounded};
use crate::analysis::outcome::Outcome;
use crate::grid::Shard;
use crate::settings::Value;
use crate::spec::Spec;

/// Families whose tied settings are spelt out.
const TIED_FAMILIES: usize = 3;

/// One thing that a run shows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// A word or two.
    pub topic: &'static str,
    /// A sentence or two.
    pub text: String,
    /// What to run about it.
    pub command: Option<String>,
}

/// What to say of a run that stopped after `rows` rows.
pub fn unfinished(rows: u64) -> String {
    format!(
        "this run is unfinished: it stopped after {} rows; `resume` goes on with it",
        grouped(rows)
    )
}

/// What the run shows, the answer first, with options as `spell` spells them.
pub fn findings(run: &Outcome, spell: fn(&str) -> String) -> Vec<Finding> {
    let text = format!("These are not final results, since {}.", unfinished(run.results.rows));
    let unfinished =
        (!run.finished).then_some(Finding { topic: "Unfinished", text, command: None });
    let all = unfinished.into_iter().chain(of_results(run));
    all.map(|finding| Finding { text: spell(&finding.text), ..finding }).collect()
}

fn of_results(run: &Outcome) -> Vec<Finding> {
    let Outcome { results, verdict, .. } = *run;
    let grid = &results.grid;
    let finding = |topic, text: String| Finding { topic, text, command: None };
    let winner = verdict.winner;
    let score = results.score_names[results.ranked_by];
    if results.scored() == 0 {
        return vec![finding(
            "No result",
            "No row has been scored yet; go on with `resume`.".into(),
        )];
    } else if !results.loss(winner).is_finite() {
        return vec![finding(
            "No result",
            "Every learner diverged. Try smaller rates, or `scale=auto`.".into(),
        )];
    }
    let name =
        |learner: usize| format!("learner {} ({})", grid.number(learner), grid.describe(learner));
    let number = |value| rounded(value, 4);
    let curves = results.score_names[0];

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
        let gap = number((honest.baseline_loss - honest.late_loss).abs());
        let margin = rounded(honest.margin, 2);
        let claim = match (honest.beats_baseline, honest.late_loss < honest.baseline_loss) {
            (true, _) => format!("a gain of {gap} ± {margin}"),
            (false, true) => format!("no clear gain ({gap} ± {margin})"),
            (false, false) => "no gain".into(),
        };
        let text = format!(
            "Chosen on the first {} scored rows, {} has {curves} {} on the other {}, against {} for the baseline ({}): {claim}.",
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
    if let Some(following) = verdict.following.as_ref().filter(|_| grid.learners() > 1) {
        let changes = following.leaders.windows(2).filter(|pair| pair[0] != pair[1]).count();
        let text = format!(
            "Following the recent leader, with {changes} changes, gives {curves} {}: {} the best fixed learner's {} on the same rows.",
            number(following.loss),
            if following.loss < following.best_fixed_loss {
                "better than"
            } else {
                "no better than"
            },
            number(following.best_fixed_loss),
        );
        all.push(finding("Switching", text));
    }
    if let Some(quality) = run.leaders.quality.first() {
        let auc = quality.auc.map_or("undefined".into(), number);
        let gap = rounded(quality.calibration_error, 2);
        all.push(finding(
            "Probabilities",
            format!(
                "The winner's AUC is {auc}, its Brier score {}, and its calibration error {gap}.",
                number(quality.brier)
            ),
        ));
    }
    all
}

/// The run of the winner alone, but with some of its settings given these axes.
fn around(run: &Outcome, axes: &[(&str, &str)]) -> Spec {
    let grid = &run.results.grid;
    let winner = run.verdict.winner;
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
        built_axes: Vec::new(),
        random: None,
        settings: None,
        shard: Shard::WHOLE,
        trace: Vec::new(),
        ..run.spec.clone()
    }
}

fn ties(run: &Outcome) -> Option<String> {
    let grid = &run.results.grid;
    let tied = &run.verdict.tied;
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
