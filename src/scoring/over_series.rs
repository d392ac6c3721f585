//! Results over many series. Scores are means over all rows, but the learners are ranked by their
//! loss relative to each series' own baseline, so that a large series counts no more than a small one.

use serde::Serialize;

use super::baselines::Baseline;
use super::results::Results;

/// The mean over series of a learner's loss, as a share of the series' best baseline's.
pub const RELATIVE: &str = "relative_loss";
/// Each window has this share of every series' scored rows.
pub const WINDOWS: usize = 16;

/// What one series alone shows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SeriesResult {
    /// As in the input.
    pub name: String,
    /// Its scored rows.
    pub rows: u64,
    /// Its best learner, unless it has no scored row.
    pub best: Option<usize>,
    /// That learner's scores on it, as [`Results::scores`].
    pub scores: Vec<f64>,
    /// The best baseline's loss on it, which `relative_loss` is a share of.
    pub baseline_loss: f64,
}

/// Some learners' results on one series.
pub struct SeriesPart<'a> {
    pub results: Results,
    /// Their numbers in the panel's grid.
    pub learners: &'a [usize],
    /// What an error of 1 in them is in the user's units.
    pub unit: f64,
}

impl SeriesPart<'_> {
    /// What takes a score to the user's units: the first is a square, unless it has no unit at all.
    fn factor(&self, score: usize) -> f64 {
        self.unit.powi(if score == 0 { 2 } else { 1 })
    }

    fn baseline_loss(&self) -> f64 {
        let Results { baselines, ranked_by, .. } = &self.results;
        let scores = baselines.iter().filter_map(|baseline| baseline.scores[*ranked_by]);
        scores.map(|score| self.results.as_loss(score)).fold(f64::NAN, f64::min)
    }

    /// For each of the panel's windows: the series' own windows in it, with the share that each has.
    fn overlaps(&self) -> Vec<(usize, usize, f64)> {
        let rows = self.results.scored() as f64;
        let mut start = 0.0_f64;
        let mut all = Vec::new();
        for (own, &end) in self.results.window_ends.iter().enumerate() {
            let end = end as f64 / rows * WINDOWS as f64;
            for window in start as usize..(end.ceil() as usize).min(WINDOWS) {
                all.push((window, own, end.min(window as f64 + 1.0) - start.max(window as f64)));
            }
            start = end;
        }
        all
    }
}

/// One learner's or baseline's sums over series.
#[derive(Clone, Default)]
struct Sums {
    scores: Vec<f64>,
    curve: [f64; WINDOWS],
    loss_curve: [f64; WINDOWS],
    relative: f64,
    /// The weight of the rows, and the series that have a relative loss.
    weight: f64,
    series: f64,
}

pub struct OverSeries {
    /// Every score is infinite, and there is room for the curves.
    results: Results,
    learners: Vec<Sums>,
    baselines: Vec<(&'static str, Sums)>,
    is_ranked_by_relative: bool,
}

impl OverSeries {
    /// `blank` has `RELATIVE` as its last score, and `ranked_by` is a place among those.
    pub fn new(blank: Results, ranked_by: usize) -> Self {
        let sums = Sums { scores: vec![0.0; blank.score_names.len() - 1], ..Sums::default() };
        Self {
            is_ranked_by_relative: blank.score_names[ranked_by] == RELATIVE,
            learners: vec![sums; blank.grid.learners()],
            baselines: Vec::new(),
            results: Results { ranked_by, ..blank },
        }
    }

    pub fn add(&mut self, name: String, parts: &[SeriesPart]) {
        let scores = vec![f64::NAN; self.results.score_names.len()];
        let mut found = SeriesResult { name, rows: 0, best: None, scores, baseline_loss: f64::NAN };
        let mut lowest = f64::INFINITY;
        for (place, part) in parts.iter().filter(|part| part.results.scored() > 0).enumerate() {
            let own = &part.results;
            let (overlaps, baseline) = (part.overlaps(), part.baseline_loss());
            let weight: f64 = own.window_weights.iter().sum();
            let loss_factor = if self.is_ranked_by_relative {
                1.0 / baseline
            } else {
                weight * part.factor(own.ranked_by)
            };
            // A series that a baseline gets exactly right says nothing of the learners.
            let counts = baseline > 0.0;
            let add = |sums: &mut Sums, scores: &[f64], curves: [&dyn Fn(usize) -> f64; 2]| {
                sums.weight += weight;
                for (score, (sum, mean)) in sums.scores.iter_mut().zip(scores).enumerate() {
                    *sum += weight * mean * part.factor(score);
                }
                if counts {
                    sums.series += 1.0;
                    sums.relative += own.as_loss(scores[own.ranked_by]) / baseline;
                }
                for &(window, from, share) in &overlaps {
                    sums.curve[window] += share * curves[0](from) * weight * part.factor(0);
                    sums.loss_curve[window] += if loss_factor.is_finite() {
                        share * curves[1](from) * loss_factor
                    } else {
                        0.0
                    };
                }
            };
            for (local, &learner) in part.learners.iter().enumerate() {
                let (curve, losses) = (own.raw_curve(local), own.raw_loss_curve(local));
                let curves: [&dyn Fn(usize) -> f64; 2] =
                    [&|at| f64::from(curve[at]) * own.curve_unit, &|at| {
                        f64::from(losses[at]) * own.loss_unit()
                    }];
                add(&mut self.learners[learner], own.scores(local), curves);
                let diverged = &mut self.results.diverged[learner];
                *diverged = diverged.or(own.diverged[local]);
                let loss = own.loss(local) * part.factor(own.ranked_by);
                if loss < lowest || loss == lowest && Some(learner) < found.best {
                    (lowest, found.best) = (loss, Some(learner));
                    let scores = own
                        .scores(local)
                        .iter()
                        .enumerate()
                        .map(|(score, mean)| mean * part.factor(score));
                    found.scores = scores.chain([own.loss(local) / baseline]).collect();
                }
            }
            if place == 0 {
                (found.rows, found.baseline_loss) =
                    (own.scored(), baseline * part.factor(own.ranked_by));
                for (number, Baseline { name, scores, curve, loss_curve }) in
                    own.baselines.iter().enumerate()
                {
                    if number == self.baselines.len() {
                        self.baselines.push((
                            name,
                            Sums { scores: vec![0.0; scores.len()], ..Sums::default() },
                        ));
                    }
                    let scores: Vec<f64> =
                        scores.iter().map(|score| score.unwrap_or(f64::NAN)).collect();
                    let at = |curve: &[f64], at: usize| curve.get(at).copied().unwrap_or(f64::NAN);
                    add(
                        &mut self.baselines[number].1,
                        &scores,
                        [&|window| at(curve, window), &|window| at(loss_curve, window)],
                    );
                }
            }
        }
        self.results.series.push(found);
    }

    pub fn finish(self) -> Results {
        let Self { mut results, learners, baselines, is_ranked_by_relative } = self;
        let means = |sums: &Sums| {
            let scores: Vec<f64> = sums
                .scores
                .iter()
                .map(|sum| sum / sums.weight)
                .chain([sums.relative / sums.series])
                .collect();
            let total = if is_ranked_by_relative { sums.series } else { sums.weight };
            (
                scores,
                sums.curve.map(|sum| sum / sums.weight),
                sums.loss_curve.map(|sum| sum / total),
            )
        };
        let scored: u64 = results.series.iter().map(|series| series.rows).sum();
        let windows = if scored == 0 { 0 } else { WINDOWS };
        results.window_ends =
            (1..=windows as u64).map(|window| (scored * window).div_ceil(WINDOWS as u64)).collect();
        results.window_weights = vec![learners[0].weight / WINDOWS as f64; windows];
        for (name, sums) in &baselines {
            let (scores, curve, loss_curve) = means(sums);
            let scores =
                scores.into_iter().map(|score| (!score.is_nan()).then_some(score)).collect();
            results.baselines.push(Baseline {
                name,
                scores,
                curve: curve.into(),
                loss_curve: loss_curve.into(),
            });
        }
        // Curves are in units of the first baseline's scores, which keeps them within f32.
        let unit = |score: usize| {
            results
                .baselines
                .first()
                .and_then(|first| first.scores[score])
                .filter(|unit| unit.is_normal())
        };
        (results.curve_unit, results.ranking_unit) =
            (unit(0).unwrap_or(1.0), unit(results.ranked_by).unwrap_or(1.0));
        results.scores.clear();
        results.curves.clear();
        for sums in &learners {
            let (scores, curve, loss_curve) = means(sums);
            results.scores.extend(scores);
            results
                .curves
                .extend(curve[..windows].iter().map(|mean| (mean / results.curve_unit) as f32));
            results.ranking_curves.extend(
                loss_curve[..windows].iter().map(|mean| (mean / results.ranking_unit) as f32),
            );
        }
        results.order_by(results.ranked_by);
        results
    }
}
