//! The report's data on the error of each structure, and on each series.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::learner_list::LearnerList;
use crate::scoring::over_series::SeriesResult;
use crate::scoring::results::Results;
use crate::settings::Role;
use crate::table_shape::SHARING;

const STRUCTURES: usize = 96;
const SERIES: usize = 1000;

/// The best learner of each set of features and way of sharing, best first. Nothing if there is
/// only one.
pub fn by_structure(results: &Results, list: &mut LearnerList) -> Option<Value> {
    let grid = &results.grid;
    let mut bests = BTreeMap::new();
    for learner in (0..grid.learners()).filter(|&learner| results.is_contender(learner)) {
        let structure = grid.structures().number(&grid.settings(learner));
        let sharing = grid.sharing(learner).map(|sharing| sharing as usize);
        let best = bests.entry((structure, sharing)).or_insert(learner);
        *best = std::cmp::min_by(*best, learner, |&a, &b| results.order(a, b));
    }
    let mut bests: Vec<usize> = bests.into_values().collect();
    bests.sort_by(|&a, &b| results.order(a, b));
    let drawn = bests.iter().take(STRUCTURES).map(|&learner| {
        let settings = grid.settings(learner);
        let is_structural = |name: &str| {
            let role = settings.index(name).map(|index| settings.declared[index].role);
            name == SHARING || role == Some(Role::Structure)
        };
        let given = settings.given().filter(|(name, _)| is_structural(name));
        let words: Vec<_> =
            given.map(|(name, value)| format!("{name}={}", value.brief())).collect();
        json!({ "name": words.join(" "), "learner": list.add(learner) })
    });
    (bests.len() > 1).then(|| json!({ "drawn": drawn.collect::<Value>(), "count": bests.len() }))
}

/// The series that were scored, from the worst relative loss to the best. Of many, it takes a
/// sample that is even in that order, and has both ends.
pub fn by_series(results: &Results) -> Option<Value> {
    let relative = |series: &SeriesResult| series.scores.last().copied().unwrap_or(f64::NAN);
    let mut scored: Vec<_> = results.series.iter().filter(|series| series.best.is_some()).collect();
    let key = |series| Some(relative(series)).filter(|loss| loss.is_finite()).unwrap_or(-1.0);
    scored.sort_by(|a, b| key(b).total_cmp(&key(a)));
    let last = scored.len().checked_sub(1)?;
    let steps = last.min(SERIES - 1);
    let drawn = (0..=steps).map(|step| {
        let series = scored[step * last / steps.max(1)];
        json!({
            "name": series.name,
            "rows": series.rows,
            "best": series.best.map(|best| results.grid.number(best)),
            "scores": series.scores,
            "baseline_loss": series.baseline_loss,
        })
    });
    Some(json!({ "drawn": drawn.collect::<Value>(), "count": scored.len() }))
}
