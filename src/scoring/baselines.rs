//! What predicting with no model at all would have scored on the same rows, from the same labels.

use std::collections::VecDeque;

use serde::Serialize;

use super::predictor_scores::{PredictorScores, add_error};
use super::running_quantile::RunningQuantile;
use super::windows::Windows;
use crate::features::row_chunk::Row;
use crate::format::{Persist, stored};
use crate::grid::Grid;
use crate::math::loss::MAX_SCORES;
use crate::table_shape::Lateness;
use crate::task::Task;

pub const PREVIOUS_VALUE: &str = "previous value";

/// A trivial predictor's scores.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Baseline {
    /// What it predicts.
    pub name: &'static str,
    /// In the order of [`Results::score_names`](crate::Results::score_names); `None` where it has no such score.
    pub scores: Vec<Option<f64>>,
    /// As [`Results::curve`](crate::Results::curve); empty if it has no such score.
    pub curve: Vec<f64>,
    /// As [`Results::loss_curve`](crate::Results::loss_curve); empty if it has none.
    pub loss_curve: Vec<f64>,
}

/// The previous target, the running mean or majority and, where absolute errors rank the learners,
/// the running quantile that minimises them. Where there is a season, the same time of the last known one.
#[derive(Clone, Debug)]
pub(crate) struct Baselines {
    classifies: bool,
    /// The quantile of the pinball loss, and the one that `quantiles` follow.
    pinball_level: f64,
    followed_level: f64,
    /// The shortest of any learner, so that none is credited for having a label sooner.
    delay: u64,
    /// Whether even without a delay, a target is unknown to the other rows of its step.
    waits_for_next_step: bool,
    /// The steps back to the seasonal value; and the targets since then, with their steps.
    seasonal_lag: Option<u64>,
    season_steps: VecDeque<u64>,
    season_targets: VecDeque<f64>,
    /// Rows whose targets are not yet known: step, weight, the label guessed, and targets.
    waiting: VecDeque<(u64, f64, f64, Vec<f64>)>,
    /// The weight of the known rows, and how many they are.
    seen: f64,
    seen_rows: f64,
    previous: Vec<f64>,
    /// The weight of the known rows whose label was the previous one.
    repeats: f64,
    /// Each target's mean, or each class's weight.
    summary: Vec<f64>,
    majority: usize,
    quantiles: Vec<RunningQuantile>,
    predictors: Vec<PredictorScores>,
}

impl Baselines {
    pub fn new(grid: &Grid, windows: Windows) -> Self {
        let task = grid.task();
        let classifies = task.loss.classifies();
        let ranked_by = grid.ranking_score();
        let follows_quantile = !classifies && ranked_by > 0;
        let delay = *grid.delays().start() as u64;
        let season = task.table.season.filter(|_| !classifies);
        let predictors = 2 + usize::from(follows_quantile) + usize::from(season.is_some());
        let pinball_level = grid.ranked_quantile();
        Self {
            classifies,
            pinball_level,
            followed_level: if task.loss.scores()[ranked_by] == "mae" {
                0.5
            } else {
                pinball_level
            },
            delay,
            waits_for_next_step: task.table.lateness == Lateness::SharedSteps,
            seasonal_lag: season.map(|steps| (delay + 1).next_multiple_of(steps as u64)),
            season_steps: VecDeque::new(),
            season_targets: VecDeque::new(),
            waiting: VecDeque::new(),
            seen: 0.0,
            seen_rows: 0.0,
            previous: vec![0.0; task.targets],
            repeats: 0.0,
            summary: vec![0.0; if classifies { task.classes } else { task.targets }],
            majority: 0,
            quantiles: vec![Default::default(); if follows_quantile { task.targets } else { 0 }],
            predictors: vec![PredictorScores::new(windows, ranked_by); predictors],
        }
    }

    /// Predicts the labelled row at this `step`, and learns it when its delay is over.
    #[inline]
    pub fn take(&mut self, row: Row, step: u64, scored: bool) {
        while self.waiting.front().is_some_and(|late| step.saturating_sub(late.0) > self.delay)
            && let Some((_, weight, guess, y)) = self.waiting.pop_front()
        {
            self.learn(&y, weight, guess);
        }
        let has_season = self.seasonal_lag.is_some_and(|lag| self.move_season(row.y, step, lag));
        if scored {
            self.score(row, has_season);
        }
        match self.delay > 0 || self.waits_for_next_step {
            false => self.learn(row.y, row.weight, self.previous[0]),
            true => self.waiting.push_back((step, row.weight, self.previous[0], row.y.to_vec())),
        }
    }

    /// Adds a row, and keeps those from the last that is `lag` steps old. Returns whether there is one.
    fn move_season(&mut self, y: &[f64], step: u64, lag: u64) -> bool {
        self.season_steps.push_back(step);
        self.season_targets.extend(y);
        while self.season_steps.get(1).is_some_and(|&next| next + lag <= step) {
            self.season_steps.pop_front();
            self.season_targets.drain(..y.len());
        }
        self.season_steps[0] + lag <= step
    }

    #[inline]
    fn score(&mut self, Row { y, weight, .. }: Row, has_season: bool) {
        let mut scores = [[0.0; MAX_SCORES]; 4];
        if self.classifies {
            // Laplace's rule of succession, so that a new class is not infinitely surprising.
            let classes = self.summary.len() as f64;
            let one_row = if self.seen > 0.0 { self.seen / self.seen_rows } else { 1.0 };
            let chance = |weight: f64| (weight + one_row) / (self.seen + classes * one_row);
            let is_repeat = y[0] == self.previous[0];
            let each_other = (self.seen - self.repeats) / (classes - 1.0);
            let by_previous = chance(if is_repeat { self.repeats } else { each_other });
            let class = y[0] as usize;
            scores[0] = [-by_previous.ln(), is_repeat.into(), 0.0];
            scores[1] = [-chance(self.summary[class]).ln(), (class == self.majority).into(), 0.0];
        } else {
            for (target, &value) in y.iter().enumerate() {
                let seasonal =
                    if has_season { self.season_targets[target] } else { self.previous[target] };
                let third = self.quantiles.get(target).map_or(seasonal, |known| known.estimate);
                let guesses = [self.previous[target], self.summary[target], third, seasonal];
                for (scores, guess) in scores.iter_mut().zip(guesses).take(self.predictors.len()) {
                    add_error(scores, guess - value, self.pinball_level);
                }
            }
        }
        for (predictor, scores) in self.predictors.iter_mut().zip(scores) {
            predictor.add(scores, weight / y.len() as f64);
        }
    }

    /// `guess` is the previous label as it was when the row was predicted.
    #[inline]
    fn learn(&mut self, y: &[f64], weight: f64, guess: f64) {
        self.previous.copy_from_slice(y);
        self.seen += weight;
        self.seen_rows += 1.0;
        if self.classifies {
            let class = y[0] as usize;
            self.repeats += weight * f64::from(y[0] == guess);
            self.summary[class] += weight;
            if self.summary[class] > self.summary[self.majority] {
                self.majority = class;
            }
        } else {
            let share = weight / self.seen;
            for (mean, y) in self.summary.iter_mut().zip(y) {
                *mean += share * (y - *mean);
            }
            for (quantile, &y) in self.quantiles.iter_mut().zip(y) {
                quantile.add(y, weight, self.followed_level);
            }
        }
    }

    /// `weights` are those of each window. Each `loss_curve` still holds the ranking score itself.
    pub fn results(&self, task: &Task, weights: &[f64]) -> Vec<Baseline> {
        let previous =
            if task.table.horizon.is_some() { "last known value" } else { PREVIOUS_VALUE };
        let quantile =
            if self.followed_level == 0.5 { "running median" } else { "running quantile" };
        let names = match self.classifies {
            true => ["previous label", "running majority", "", ""],
            false if self.quantiles.is_empty() => [previous, "running mean", "seasonal naive", ""],
            false => [previous, "running mean", quantile, "seasonal naive"],
        };
        let baseline = |(predictor, name): (&PredictorScores, _)| {
            let [curve, loss_curve] = predictor.curves(weights);
            Baseline { name, scores: predictor.means(task.loss, weights), curve, loss_curve }
        };
        self.predictors.iter().zip(names).map(baseline).collect()
    }
}

impl Persist for Baselines {
    type Stored = stored::Baselines;

    fn store(&self) -> Self::Stored {
        let predictors = self.predictors.store();
        Self::Stored {
            waiting: self.waiting.clone().into(),
            season: (
                Vec::from(self.season_steps.clone()).into(),
                Vec::from(self.season_targets.clone()).into(),
            ),
            seen: self.seen,
            seen_rows: Some(self.seen_rows),
            previous: self.previous.clone().into(),
            repeats: self.repeats,
            summary: self.summary.clone().into(),
            majority: self.majority,
            quantiles: self.quantiles.store(),
            sums: predictors.iter().map(|own| own.sums.clone()).collect(),
            curves: predictors.iter().map(|own| own.curve.clone()).collect(),
            ranking_curves: predictors.into_iter().filter_map(|own| own.ranking_curve).collect(),
        }
    }

    /// What an earlier format did not sum stays unknown: a NaN, or a list that is cut short.
    fn restore(&mut self, stored: Self::Stored) {
        self.waiting = stored.waiting.into();
        (self.season_steps, self.season_targets) =
            (stored.season.0.0.into(), stored.season.1.0.into());
        self.seen = stored.seen;
        self.seen_rows = stored.seen_rows.unwrap_or(stored.seen);
        self.previous = stored.previous.into();
        self.repeats = stored.repeats;
        self.summary = stored.summary.into();
        self.majority = stored.majority;
        self.predictors.truncate(stored.sums.len());
        let mut ranking_curves = stored.ranking_curves.into_iter();
        for ((own, sums), curve) in self.predictors.iter_mut().zip(stored.sums).zip(stored.curves) {
            own.restore(stored::PredictorScores {
                sums,
                curve,
                ranking_curve: ranking_curves.next(),
            });
        }
        if self.classifies && stored.seen_rows.is_none() {
            self.predictors[0].sums[0] = f64::NAN;
        }
        self.quantiles.truncate(stored.quantiles.len());
        self.quantiles.restore(stored.quantiles);
    }
}
