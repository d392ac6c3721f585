//! The findings that only a run of ensembles has.

use super::terminal::{grouped, rounded};
use crate::analysis::outcome::Outcome;
use crate::error::counted;
use crate::scoring::test_scores::{TestPoint, TestSet};

/// A learner has forgotten a test set if its error there has risen to this many times its lowest.
const FORGOTTEN: f64 = 2.0;

/// What `rollout_mse` rests on.
pub fn rollouts(run: &Outcome) -> Option<String> {
    let scores = run.ensembles?.rollouts.get(run.verdict.winner)?;
    let asked = run.spec.ensemble.as_ref()?.horizon;
    let horizon = scores.no_change.len();
    let shortened = match horizon < asked {
        true => format!(" The episodes leave no room for the `horizon` of {asked}."),
        false => String::new(),
    };
    Some(format!(
        "rollout_mse is the error after {}, over {}: {} for the winner, and {} for no change.{shortened}",
        counted(horizon as u64, "step"),
        counted(scores.starts as u64, "start"),
        rounded(*scores.errors[0].last()?, 4),
        rounded(*scores.no_change.last()?, 4),
    ))
}

/// How the winner ends on each test set, and whether it once did far better.
pub fn tests(run: &Outcome) -> Option<String> {
    let tests = run.tests?;
    let points = &tests.points[run.verdict.winner];
    let last = points.last()?;
    let of_set = |(place, set): (usize, &TestSet)| {
        let [mse, _, nll, _, open_loop] = last.scores[place].map(|score| rounded(score, 4));
        let mut text =
            format!("On {}, the winner ends with test_mse {mse} and nll {nll}", set.name);
        if set.starts > 0 {
            text += &format!(
                ", and rollout_mse {open_loop} after {}",
                counted(set.horizon as u64, "step")
            );
        }
        let error = |point: &TestPoint| point.scores[place][0];
        let best = points.iter().min_by(|a, b| error(a).total_cmp(&error(b))).unwrap_or(last);
        if error(last) > FORGOTTEN * error(best) {
            text += &format!(
                ". It has forgotten: its test_mse was {} after {} transitions and {} updates",
                rounded(error(best), 4),
                grouped(best.transitions),
                grouped(best.updates)
            );
        }
        text + "."
    };
    Some(tests.sets.iter().enumerate().map(of_set).collect::<Vec<_>>().join(" "))
}
