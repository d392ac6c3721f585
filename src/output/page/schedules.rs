//! The report's data on the schedules of the learning rate.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::learner_list::LearnerList;
use super::packed_numbers::pack;
use crate::math::schedule::{Schedule, warm_up};
use crate::scoring::results::Results;
use crate::settings;

/// The settings that shape a schedule.
const SHAPE: [&str; 4] = ["schedule", "timescale", "power", "warmup"];
const MOST: usize = 96;
const POINTS: u32 = 80;

/// The distinct schedules, best first, as what multiplies the rate at updates spaced evenly on a
/// log scale. Nothing if the grid gives none.
pub fn schedules(results: &Results, list: &mut LearnerList) -> Option<Value> {
    let grid = &results.grid;
    grid.blocks().find(|(_, block)| SHAPE.iter().any(|name| block.gives(name)))?;
    let mut bests = BTreeMap::new();
    for learner in (0..grid.learners()).filter(|&learner| results.is_contender(learner)) {
        let settings = grid.settings(learner);
        if settings.get("schedule").is_some() {
            let shape = SHAPE.map(|name| settings.get(name).map(|_| settings.of(name).to_bits()));
            let best = bests.entry(shape).or_insert(learner);
            *best = std::cmp::min_by(*best, learner, |&a, &b| results.order(a, b));
        }
    }
    let mut bests: Vec<usize> = bests.into_values().collect();
    bests.sort_by(|&a, &b| results.order(a, b));

    let last = results.rows.max(10) as f64;
    let updates: Vec<f64> =
        (0..=POINTS).map(|point| last.powf(f64::from(point) / f64::from(POINTS))).collect();
    let drawn = bests.iter().take(MOST).filter_map(|&learner| {
        let settings = grid.settings(learner);
        let conditions = results.robbins_monro(learner)?;
        let schedule = settings.of("schedule") as usize;
        let parameters = SHAPE[1..].iter().filter_map(|name| {
            let value = settings.number(name).filter(|&value| value > 0.0)?;
            Some(format!(" {name}={}", settings::Value::Number(value).brief()))
        });
        let pace = 1.0 / settings.of("timescale");
        let ramp = 1.0 / settings.of("warmup").max(1.0);
        let factor = |&t: &f64| {
            Schedule::ALL[schedule].factor(t, pace, settings.of("power")) * warm_up(t, ramp)
        };
        Some(json!({
            "name": Schedule::NAMES[schedule].to_string() + &parameters.collect::<String>(),
            "learner": list.add(learner),
            "factors": pack(updates.iter().map(factor)),
            "sum_infinite": conditions.sum_infinite,
            "squares_finite": conditions.squares_finite,
        }))
    });
    Some(json!({ "drawn": drawn.collect::<Value>(), "count": bests.len(), "updates": updates }))
}
