//! The report's data on ensembles' scores on their test sets, as training goes on.

use serde_json::{Value, json};

use super::packed_numbers::pack;
use crate::analysis::outcome::Outcome;
use crate::scoring::test_scores::TEST_SCORES;

/// The most ensembles and test sets that are drawn.
const ENSEMBLES: usize = 8;
const SETS: usize = 12;

/// Of the best ensembles, set by set and score by score. Nothing unless the run has test sets.
pub fn test_curves(run: &Outcome) -> Option<Value> {
    let tests = run.tests?;
    let sets = &tests.sets[..tests.sets.len().min(SETS)];
    let mut learners = run.results.ranking(ENSEMBLES);
    learners.retain(|&learner| run.results.diverged_at(learner).is_none());
    let drawn = learners.into_iter().map(|learner| {
        let points = &tests.points[learner];
        let curve = |set: usize, score: usize| pack(points.iter().map(|point| point.scores[set][score]));
        let curves = |set| (0..TEST_SCORES.len()).map(|score| curve(set, score)).collect::<Value>();
        json!({
            "name": format!("{}: {}", run.results.grid.number(learner), run.results.grid.describe(learner)),
            "transitions": points.iter().map(|point| point.transitions).collect::<Value>(),
            "updates": points.iter().map(|point| point.updates).collect::<Value>(),
            "scores": (0..sets.len()).map(curves).collect::<Value>(),
        })
    });
    Some(json!({
        "drawn": drawn.collect::<Value>(),
        "sets": sets.iter().map(|set| &*set.name).collect::<Value>(),
        "set_count": tests.sets.len(),
        "scores": TEST_SCORES,
    }))
}
