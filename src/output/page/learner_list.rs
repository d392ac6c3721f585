//! The learners that the page can name and draw: all of them, or as many as it has room for.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::packed_numbers::{NUMBER_BYTES, pack};
use crate::analysis::paired_tests::LossCurves;
use crate::scoring::results::Results;

/// The list's share of a page of under 10 MB, with the cells of the heat maps.
const BYTES: usize = 3_300_000;
/// What a learner takes apart from its curves, settings and scores, its cell included.
const OTHER_BYTES: usize = 70;
const SCORE_BYTES: usize = 20;
/// The seeds of one setting that can be found by their numbers.
const SEEDS: usize = 64;

/// The rest of the page's data refers to learners by the numbers that `add` returns.
pub struct LearnerList<'a> {
    results: &'a Results,
    /// Each is the first of its seeds.
    learners: BTreeSet<usize>,
    room: usize,
}

impl<'a> LearnerList<'a> {
    pub fn new(results: &'a Results) -> Self {
        let learners = results.grid.learners();
        let bytes = |learner: usize| {
            let seeds = results.seeds(learner).len();
            let curves = if seeds > 1 { 3 } else { 1 };
            curves * results.window_ends.len() * NUMBER_BYTES
                + 8 * (seeds.min(SEEDS) - 1)
                + results.describe(learner).len()
                + results.score_names.len() * SCORE_BYTES
                + OTHER_BYTES
        };
        let largest = (0..learners).step_by(learners.div_ceil(256) | 1).map(bytes).max();
        Self { results, learners: BTreeSet::new(), room: BYTES / largest.unwrap_or(1) }
    }

    /// How many more learners it has room for.
    pub fn room_left(&self) -> usize {
        self.room.saturating_sub(self.learners.len())
    }

    /// Lists a learner, and returns its number in `summary.csv`.
    pub fn add(&mut self, learner: usize) -> usize {
        self.learners.extend(self.results.seeds(learner).next());
        self.results.grid.number(learner)
    }

    /// A column for each fact, once the best of the other learners have filled the room.
    pub fn into_columns(mut self) -> Value {
        let results = self.results;
        let seeds = results.seeds(results.best()).len();
        for learner in results.ranking(self.room * seeds) {
            if self.room_left() > 0 {
                self.add(learner);
            }
        }
        let number = |learner| results.grid.number(learner);
        let column = |of: &dyn Fn(usize) -> Value| -> Value {
            self.learners.iter().map(|&learner| of(learner)).collect()
        };
        let windows = || 0..results.window_ends.len();
        let means = LossCurves::new(results);
        let mean_curve = |learner| windows().map(means.curve(learner));
        let seed_band = |learner| {
            let edge = |further: fn(f32, f32) -> f32| {
                pack(windows().map(|window| {
                    let seeds = results.seeds(learner);
                    let losses = seeds.map(|seed| results.raw_loss_curve(seed)[window]);
                    losses.reduce(further).map_or(f64::NAN, f64::from)
                }))
            };
            let numbers: Vec<usize> = results.seeds(learner).take(SEEDS).map(number).collect();
            json!({ "numbers": numbers, "lowest": edge(f32::min), "highest": edge(f32::max) })
        };
        let unit = results.loss_unit();
        json!({
            "numbers": column(&|learner| json!(number(learner))),
            "settings": column(&|learner| json!(results.describe(learner))),
            "scores": column(&|learner| json!(results.mean_scores(learner))),
            "losses": column(&|learner| json!(results.mean_loss(learner))),
            "frozen": column(&|learner| json!(results.frozen_loss(learner).map(|loss| results.as_score(loss)))),
            "diverged_at": column(&|learner| json!(results.seeds(learner).filter_map(|seed| results.diverged_at(seed)).min())),
            "curves": column(&|learner| json!(pack(mean_curve(learner).map(|loss| loss / unit)))),
            "seeds": column(&|learner| json!((results.seeds(learner).len() > 1).then(|| seed_band(learner)))),
            "curve_unit": unit,
        })
    }
}
