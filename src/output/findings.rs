//! A run's verdict in sentences, for the terminal, `run.json` and the report alike.

use std::collections::BTreeMap;

use serde::Serialize;

use super::ensemble_findings;
use super::suggested_commands::{around, with_proposed_features};
use super::terminal::{grouped, rounded};
use crate::analysis::outcome::Outcome;
use crate::analysis::verdict::Verdict;
use crate::error::listed;
use crate::scoring::baselines::PREVIOUS_VALUE;
use crate::scoring::results::Results;
use crate::settings::Value;

/// Families whose tied settings are spelt out.
const TIED_FAMILIES: usize = 3;
/// Quantiles or stretches of rows that are spelt out.
const LISTED: usize = 8;
/// A class is rare if it has less than this much of an equal share of the rows.
const RARE: f64 = 0.4;
const SORTED: &str = "The rows are sorted by class, so these scores only show how fast a learner follows the last label, \
                      and its model will favour the last class. Shuffle them.";

const LAGS: &str = "The previous value does about as well as any learner, so the target's own past matters. This \
                    sweep proposes lags by itself; add `time` if a column has dates, for seasons and the calendar.";
/// The previous value does about as well as the winner if its loss is within this factor.
const ABOUT_AS_WELL: f64 = 1.05;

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
    let finding = |topic, text: String| Finding { topic, text, command: None };
    if results.scored() == 0 {
        return vec![finding(
            "No result",
            "No row has been scored yet; go on with `resume`.".into(),
        )];
    } else if !results.mean_loss(verdict.winner).is_finite() {
        let text = match results.diverged.iter().flatten().count() {
            0 => format!("No learner has a finite {}.", results.ranking_name()),
            count if count < results.grid.learners() => {
                "Every setting diverged with some seed, or at the ranked quantile. Try smaller rates.".into()
            }
            _ => "Every learner diverged. Try smaller rates, or `scale=auto`.".into(),
        };
        return vec![finding("No result", text)];
    }
    let extensions: Vec<_> =
        verdict.edges.iter().map(|edge| (edge.setting, &*edge.extension)).collect();
    let all = [
        ("Best", Some(best(run))),
        ("Mixture", mixture(run)),
        ("Rollouts", ensemble_findings::rollouts(run)),
        ("Tests", ensemble_findings::tests(run)),
        ("To freeze", to_freeze(run)),
        ("Quantiles", other_quantiles(results)),
        ("Leak", giveaways(run.giveaways)),
        ("Order", results.sorted_by_class.then(|| SORTED.into())),
        ("Baseline", baseline(run)),
        ("Lags", previous_value_wins(run).then(|| LAGS.into())),
        ("Honest score", honest(run)),
        ("Ties", ties(run)),
        ("Spikes", spikes(run)),
        ("Edge", edges(run)),
        ("Switching", switching(run)),
        ("Probabilities", probabilities(run)),
    ];
    let with_command = |(topic, text): (&'static str, Option<String>)| {
        let text = text?;
        let command = match topic {
            "Best" => Some(around(run, &[])),
            "Edge" => Some(around(run, &extensions)),
            "Lags" => Some(with_proposed_features(run)),
            _ => None,
        };
        Some(Finding { topic, text, command })
    };
    all.into_iter().filter_map(with_command).collect()
}

fn name(results: &Results, learner: usize) -> String {
    format!("learner {} ({})", results.grid.number(learner), results.describe(learner))
}

fn number(value: f64) -> String {
    rounded(value, 4)
}

/// A loss from the curves, as the ranking score.
fn score(results: &Results, loss: f64) -> String {
    number(results.as_score(loss))
}

fn percent(share: f64) -> String {
    format!("{}%", rounded(100.0 * share, 2))
}

/// The first `LISTED` of some `items`, and how many more there are.
fn first_few(items: impl ExactSizeIterator<Item = String>, between: &str) -> String {
    let more = items.len().saturating_sub(LISTED);
    let more = (more > 0).then(|| format!("and {} more", grouped(more as u64)));
    items.take(LISTED).chain(more).collect::<Vec<_>>().join(between)
}

fn best(run: &Outcome) -> String {
    let (results, winner) = (run.results, run.verdict.winner);
    let extreme = match results.ranking_name() {
        "accuracy" => "highest",
        "coverage_90" => "best",
        _ => "lowest",
    };
    let spread = results.spread(winner).map(|spread| {
        format!(
            " That is the mean over its seeds, with a standard deviation of {}.",
            rounded(spread, 2)
        )
    });
    format!(
        "The {extreme} {} is {}, by {}.{}",
        results.ranking_name(),
        number(results.mean_scores(winner)[results.ranked_by]),
        name(results, winner),
        spread.unwrap_or_default()
    )
}

fn mixture(run: &Outcome) -> Option<String> {
    let results = run.results;
    let mixture = results.mixture.as_ref().filter(|_| !results.sorted_by_class)?;
    let (heaviest, share) = mixture.shares[0];
    Some(format!(
        "Weighing the leaders by earlier rows alone, with no hindsight, gives {} {}. `predictions` writes \
         what it predicts. At the end its largest share, {}, is with {}.",
        results.ranking_name(),
        number(mixture.scores[results.ranked_by]?),
        percent(share),
        name(results, heaviest),
    ))
}

fn to_freeze(run: &Outcome) -> Option<String> {
    let (results, Verdict { winner, to_freeze, .. }) = (run.results, run.verdict);
    let users = match results.grid.family(*to_freeze).is_network() {
        true => "Predicting learns nothing, and uses",
        false => "Predicting and exporting learn nothing, and use",
    };
    if !results.series.is_empty() && winner != to_freeze {
        return Some(format!(
            "The winner is best while it keeps learning. {} {}, \
             the best that forgets nothing, with {} {}.",
            users,
            name(results, *to_freeze),
            results.ranking_name(),
            score(results, results.mean_loss(*to_freeze))
        ));
    }
    let loss = results.frozen_loss(*to_freeze)?;
    let is_same = winner == to_freeze;
    let which = if is_same { "the same learner".into() } else { name(results, *to_freeze) };
    let winners_loss = results.frozen_loss(*winner).filter(|_| !is_same);
    let rival = winners_loss.map(|loss| format!(", and the winner {}", score(results, loss)));
    let mut others = results.frozen.scores.keys().filter(|&&other| results.competes(other));
    let is_beaten = others.any(|&other| results.frozen_loss(other).is_some_and(|own| own < loss));
    Some(format!(
        "The winner is best while it keeps learning. {users} \
         {which}. Frozen and scored on the rows that followed, it had {} {}{}.{}",
        results.ranking_name(),
        score(results, loss),
        rival.unwrap_or_default(),
        if is_beaten { " No other learner's lead over it was clear." } else { "" },
    ))
}

fn other_quantiles(results: &Results) -> Option<String> {
    let bests = results.best_of_other_quantiles();
    let each = bests
        .iter()
        .map(|&best| format!("{} by {}", number(results.mean_loss(best)), name(results, best)));
    let quantile = Value::Number(results.quantile.filter(|_| !bests.is_empty())?).brief();
    Some(format!(
        "Each quantile is ranked by itself, and these findings are of {quantile}. At the others the lowest pinball is {}.",
        first_few(each, "; ")
    ))
}

fn giveaways(features: &[String]) -> Option<String> {
    let (settle, they_are, they_give, them) = match features.len() {
        0 => return None,
        1 => ("settles", "it is", "it gives", "it"),
        _ => ("settle", "they are", "they give", "them"),
    };
    Some(format!(
        "In the first rows, {} {settle} the target almost exactly. Unless {they_are} known before the target is, \
         {they_give} the target away and no score here will hold: leave {them} out with `drop`.",
        listed(features)
    ))
}

fn baseline(run: &Outcome) -> Option<String> {
    let results = run.results;
    if run.verdict.baseline_wins {
        return Some(format!(
            "No learner beats the trivial baseline on {}.",
            results.ranking_name()
        ));
    }
    let accuracy =
        results.grid.task().loss.classifies().then(|| results.baselines[0].scores[1])??;
    (accuracy >= results.mean_scores(run.verdict.winner)[1]).then(|| {
        format!("Repeating the previous label is at least as accurate: {}.", number(accuracy))
    })
}

/// Whether it does in a sweep that has no lags, and that could not have proposed any.
fn previous_value_wins(run: &Outcome) -> bool {
    let (results, task) = (run.results, run.results.grid.task());
    let previous = results.baselines.iter().find(|baseline| baseline.name == PREVIOUS_VALUE);
    let score = previous.and_then(|baseline| baseline.scores[results.ranked_by]);
    let is_plain = run.spec.columns.lags.is_empty() && task.table.feature_axes.is_empty();
    is_plain
        && score.is_some_and(|score| score <= ABOUT_AS_WELL * results.mean_loss(run.verdict.winner))
}

fn honest(run: &Outcome) -> Option<String> {
    let results = run.results;
    let honest = run.verdict.honest.as_ref()?;
    let gap = number((honest.baseline_loss - honest.late_loss).abs());
    let margin = rounded(honest.margin, 2);
    let claim = match (honest.beats_baseline, honest.late_loss < honest.baseline_loss) {
        (true, _) => format!("a gain of {gap} ± {margin}"),
        (false, true) if results.sorted_by_class => "sorted rows can show no gain".into(),
        (false, true) => format!("no clear gain ({gap} ± {margin})"),
        (false, false) => "no gain".into(),
    };
    Some(format!(
        "Chosen on the first {} scored rows, {} has {} {} on the last {}, against {} for the baseline ({}): {claim}.",
        grouped(honest.early_rows),
        if honest.choice == run.verdict.winner {
            "the same learner".into()
        } else {
            name(results, honest.choice)
        },
        results.ranking_name(),
        score(results, honest.late_loss),
        grouped(honest.late_rows),
        score(results, honest.baseline_loss),
        honest.baseline,
    ))
}

fn spikes(run: &Outcome) -> Option<String> {
    let results = run.results;
    let spikes = run.verdict.spikes.as_ref()?;
    let count: u64 = spikes.rows.iter().map(|rows| rows.end - rows.start).sum();
    let places = spikes.rows.iter().map(|rows| format!("{}:{}", rows.start, rows.end));
    let rival = match spikes.best_elsewhere {
        best if best == run.verdict.winner => "it is still the best".into(),
        best => {
            format!("{} has {}", name(results, best), score(results, spikes.best_loss_elsewhere))
        }
    };
    Some(format!(
        "{} of the winner's {} comes from {} of the scored rows ({}). Without them it has {} {}, and {rival}.",
        percent(spikes.share),
        results.loss_name(),
        percent(count as f64 / results.scored() as f64),
        first_few(places, ", "),
        results.ranking_name(),
        score(results, spikes.loss_elsewhere),
    ))
}

fn edges(run: &Outcome) -> Option<String> {
    let ends = run.verdict.edges.iter().map(|edge| {
        format!("{} {}", if edge.highest { "highest" } else { "lowest" }, edge.setting)
    });
    let ends = ends.collect::<Vec<_>>().join(" and ");
    (!ends.is_empty() && !run.verdict.baseline_wins)
        .then(|| format!("The winner has the grid's {ends}, so a better one may lie outside."))
}

fn switching(run: &Outcome) -> Option<String> {
    let results = run.results;
    let following = run.verdict.following.as_ref().filter(|_| results.leading(2).len() > 1)?;
    let changes = following.leaders.windows(2).filter(|pair| pair[0] != pair[1]).count();
    Some(format!(
        "Following the recent leader, with {changes} changes, gives {} {}: {} the best fixed learner's {} on the same rows.",
        results.ranking_name(),
        score(results, following.loss),
        if following.is_better { "better than" } else { "no better than" },
        score(results, following.best_fixed_loss),
    ))
}

fn probabilities(run: &Outcome) -> Option<String> {
    let quality = run.leaders.quality.first()?;
    let rare = quality
        .rarest
        .as_ref()
        .filter(|rarest| rarest.share < RARE / run.names.classes.len() as f64);
    let rare = rare.map(|rare| {
        format!(
            " For the rare class {:?}, its average precision is {}, where guessing would give {}.",
            run.names.classes[rare.class],
            number(rare.average_precision),
            rounded(rare.share, 2)
        )
    });
    Some(format!(
        "The winner's AUC is {}, its Brier score {}, and its calibration error {}.{}",
        quality.auc.map_or("undefined".into(), number),
        number(quality.brier),
        rounded(quality.calibration_error, 2),
        rare.unwrap_or_default()
    ))
}

fn ties(run: &Outcome) -> Option<String> {
    let results = run.results;
    let grid = &results.grid;
    let tied = &run.verdict.tied;
    let tied =
        || (0..tied.len()).filter(|&learner| tied[learner] && results.is_first_seed(learner));
    let others = tied().count().checked_sub(1).filter(|_| results.leading(2).len() > 1)?;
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
            if let Value::Number(value) = value
                && name != "seed"
            {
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
    let (settings, are) = if others == 1 { ("setting", "is") } else { ("settings", "are") };
    Some(format!(
        "{} other {settings} {are} tied with it, within {}{more}.",
        grouped(others as u64),
        described.collect::<Vec<_>>().join("; ")
    ))
}
