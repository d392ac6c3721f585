//! From curves to a decision that allows for having tried thousands of settings.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use rayon::prelude::*;
use serde::Serialize;

use super::grid_edges::{Edge, edges};
use crate::math::quantiles::student_half_width;
use crate::scoring::results::Results;

/// Windows are pooled into this many stretches for a test, since neighbours are not independent.
const STRETCHES: usize = 16;
/// The half-width of a 95% interval from each number of stretches.
static STUDENT: LazyLock<[f64; STRETCHES + 1]> =
    LazyLock::new(|| std::array::from_fn(|count| student_half_width(0.95, count)));
/// The share of a learner's record that survives each window, when following the leader.
const RECENCY: f64 = 0.6;

/// What the curves say. Learners that differ only in `seed` are averaged, and the first of them
/// stands for all. Losses here are the curves': the mean squared error or the log loss.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The best learner over all scored rows.
    pub winner: usize,
    /// The most seeds that any setting has.
    pub seeds: usize,
    /// Whether no learner has a better score than the best trivial baseline.
    pub baseline_wins: bool,
    /// The settings in which the winner lies on the edge of its grid.
    pub edges: Vec<Edge>,
    /// The score without hindsight. Absent with fewer than four windows, or if every learner diverged.
    pub honest: Option<Honest>,
    /// Absent when `honest` is.
    pub following: Option<Following>,
    /// For each learner, whether a paired test cannot tell it from the winner. Empty when `honest`
    /// is absent.
    #[serde(skip)]
    pub tied: Vec<bool>,
}

/// A choice made on the earlier half of the windows, and how it did on the later half.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Honest {
    /// The scored rows in the earlier half.
    pub early_rows: u64,
    /// The best learner on those.
    pub choice: usize,
    /// Its loss on them, which flatters it.
    pub early_loss: f64,
    /// Its loss on the later rows.
    pub late_loss: f64,
    /// The better baseline on the later rows.
    pub baseline: &'static str,
    /// That baseline's loss on them.
    pub baseline_loss: f64,
    /// Half the width of a 95% interval for the difference between those two.
    pub margin: f64,
    /// Whether the choice is ahead by more than that.
    pub beats_baseline: bool,
}

/// Switching, at each window, to the learner that did best in the windows just before it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Following {
    /// The learner that takes each window from the second on.
    pub leaders: Vec<usize>,
    /// The loss in each of those windows.
    pub curve: Vec<f64>,
    /// The mean over their rows.
    pub loss: f64,
    /// The best that any one learner did on the same rows.
    pub best_fixed_loss: f64,
}

impl Verdict {
    /// Judges `results`.
    pub fn new(results: &Results) -> Self {
        let means = SeedMeans::new(results);
        let windows = means.sizes.len();
        let count = results.grid.learners();
        let winner = match means.seeds {
            1 => results.best(),
            _ => means.least(|learner| means.score(learner)),
        };
        let baselines =
            results.baselines.iter().filter_map(|baseline| baseline.scores[results.ranked_by]);
        let mut verdict = Self {
            winner,
            seeds: means.seeds,
            baseline_wins: baselines.fold(f64::INFINITY, f64::min) <= means.score(winner)
                && means.score(winner).is_finite(),
            edges: if results.loss(winner).is_finite() {
                edges(&results.grid, winner)
            } else {
                Vec::new()
            },
            honest: None,
            following: None,
            tied: Vec::new(),
        };
        if windows >= 4 && results.loss(winner).is_finite() {
            // A learner is not tied merely because its own errors are wild.
            let winners_margin =
                means.paired(0..windows, |window| means.curve(winner)[window].into()).1;
            let is_tied = |learner| {
                let curve = means.curve(learner);
                let best = means.curve(winner);
                let (gap, margin) =
                    means.paired(0..windows, |window| f64::from(curve[window] - best[window]));
                gap.abs() <= margin.min(winners_margin) && results.diverged_at(learner).is_none()
            };
            verdict.tied = (0..count).into_par_iter().with_min_len(4096).map(is_tied).collect();
            (verdict.honest, verdict.following) = (means.honest(), Some(means.following()));
        }
        verdict
    }

    /// Whether a learner is tied with the winner, if there were windows enough to tell.
    pub fn is_tied(&self, learner: usize) -> Option<bool> {
        self.tied.get(learner).copied()
    }

    /// A learner's own loss on the earlier and the later half; NaN if there are no halves.
    pub(crate) fn halves(&self, results: &Results, learner: usize) -> [f64; 2] {
        let ends = &results.window_ends;
        let curve = results.raw_curve(learner);
        let (mut sums, mut start) = ([0.0; 2], 0);
        for (window, (&end, &mean)) in ends.iter().zip(curve).enumerate() {
            sums[usize::from(window >= ends.len() / 2)] += f64::from(mean) * (end - start) as f64;
            start = end;
        }
        let early = self.honest.as_ref().map_or(f64::NAN, |honest| honest.early_rows as f64);
        [sums[0] / early, sums[1] / (start as f64 - early)].map(|mean| mean * results.curve_unit)
    }
}

/// The curves, with each learner's replaced by the mean over its seeds.
struct SeedMeans<'a> {
    results: &'a Results,
    sizes: Vec<f64>,
    seeds: usize,
    /// Each learner's class, in which learners differ only in their seed. Empty without seeds.
    classes: Vec<usize>,
    by_class: Vec<MeanResult>,
}

struct MeanResult {
    curve: Vec<f32>,
    score: f64,
}

impl<'a> SeedMeans<'a> {
    fn new(results: &'a Results) -> Self {
        let grid = &results.grid;
        let ends = &results.window_ends;
        let sizes =
            ends.iter().zip([0].iter().chain(ends)).map(|(end, start)| (end - start) as f64);
        let mut means = Self {
            results,
            sizes: sizes.collect(),
            seeds: 1,
            classes: Vec::new(),
            by_class: Vec::new(),
        };
        if !grid.blocks().any(|(_, block)| block.gives("seed")) {
            return means;
        }
        let mut known = HashMap::new();
        let mut members = Vec::<Vec<usize>>::new();
        for learner in 0..grid.learners() {
            let settings = grid.settings(learner);
            let others = (0..settings.declared.len())
                .filter(|&index| settings.declared[index].name != "seed");
            let key = (
                grid.family(learner).name,
                others.map(|index| settings.at(index).to_bits()).collect::<Vec<_>>(),
            );
            let class = *known.entry(key).or_insert(members.len());
            members.resize(members.len().max(class + 1), Vec::new());
            members[class].push(learner);
            means.classes.push(class);
        }
        for learners in members {
            let mean = |of: &dyn Fn(usize) -> f64| {
                learners.iter().map(|&learner| of(learner)).sum::<f64>() / learners.len() as f64
            };
            let curve = (0..ends.len())
                .map(|window| mean(&|learner| results.raw_curve(learner)[window].into()) as f32);
            means.by_class.push(MeanResult {
                curve: curve.collect(),
                score: mean(&|learner| results.loss(learner)),
            });
            means.seeds = means.seeds.max(learners.len());
        }
        means
    }

    fn curve(&self, learner: usize) -> &[f32] {
        self.classes
            .get(learner)
            .map_or_else(|| self.results.raw_curve(learner), |&class| &self.by_class[class].curve)
    }

    fn score(&self, learner: usize) -> f64 {
        self.classes
            .get(learner)
            .map_or_else(|| self.results.loss(learner), |&class| self.by_class[class].score)
    }

    /// The first learner with the least of something.
    fn least(&self, of: impl Fn(usize) -> f64 + Sync) -> usize {
        let learners = (0..self.results.grid.learners()).into_par_iter().with_min_len(4096);
        learners
            .map(|learner| (of(learner), learner))
            .reduce(|| (f64::INFINITY, usize::MAX), lesser)
            .1
            .min(self.results.grid.learners() - 1)
    }

    /// The mean over the rows of some windows.
    fn mean(&self, windows: Range<usize>, of: impl Fn(usize) -> f64) -> f64 {
        let rows: f64 = self.sizes[windows.clone()].iter().sum();
        windows.map(|window| of(window) * self.sizes[window]).sum::<f64>() / rows
    }

    fn loss(&self, learner: usize, windows: Range<usize>) -> f64 {
        let curve = self.curve(learner);
        self.mean(windows, |window| curve[window].into()) * self.results.curve_unit
    }

    /// The mean of a difference, and half the width of its 95% interval.
    fn paired(
        &self,
        windows: Range<usize>,
        difference: impl Fn(usize) -> f64 + Copy,
    ) -> (f64, f64) {
        let mean = self.mean(windows.clone(), difference);
        let count = windows.len().min(STRETCHES);
        let edge = |stretch: usize| windows.start + stretch * windows.len() / count;
        let squares = (0..count).map(|stretch| {
            (self.mean(edge(stretch)..edge(stretch + 1), difference) - mean).powi(2)
        });
        (mean, STUDENT[count] * (squares.sum::<f64>() / (count * (count - 1)) as f64).sqrt())
    }

    fn honest(&self) -> Option<Honest> {
        let half = self.sizes.len() / 2;
        let unit = self.results.curve_unit;
        let early = 0..half;
        let late = half..self.sizes.len();
        let choice = self.least(|learner| self.loss(learner, early.clone()));
        let baselines = self.results.baselines.iter().filter(|baseline| !baseline.curve.is_empty());
        let baselines = baselines
            .map(|baseline| (self.mean(late.clone(), |window| baseline.curve[window]), baseline));
        let (baseline_loss, baseline) = baselines.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let curve = self.curve(choice);
        let (gain, margin) = self.paired(late.clone(), |window| {
            baseline.curve[window] - f64::from(curve[window]) * unit
        });
        Some(Honest {
            early_rows: self.results.window_ends[half - 1],
            choice,
            early_loss: self.loss(choice, early),
            late_loss: self.loss(choice, late),
            baseline: baseline.name,
            baseline_loss,
            margin,
            beats_baseline: gain > margin,
        })
    }

    fn following(&self) -> Following {
        let windows = self.sizes.len();
        let nobody = || vec![(f64::INFINITY, usize::MAX); windows - 1];
        let learners = (0..self.results.grid.learners()).into_par_iter().with_min_len(4096);
        let leaders = learners.fold(nobody, |mut leaders, learner| {
            let mut record = 0.0;
            for (leader, &mean) in leaders.iter_mut().zip(self.curve(learner)) {
                record = RECENCY * record + f64::from(mean);
                *leader = lesser(*leader, (record, learner));
            }
            leaders
        });
        let leaders = leaders
            .reduce(nobody, |a, b| a.into_iter().zip(b).map(|(a, b)| lesser(a, b)).collect());
        let leaders: Vec<usize> = leaders.into_iter().map(|leader| leader.1).collect();
        let curve: Vec<f64> = leaders
            .iter()
            .zip(1..)
            .map(|(&leader, window)| self.loss(leader, window..window + 1))
            .collect();
        Following {
            loss: self.mean(1..windows, |window| curve[window - 1]),
            best_fixed_loss: self
                .loss(self.least(|learner| self.loss(learner, 1..windows)), 1..windows),
            leaders,
            curve,
        }
    }
}

/// The lower value, or the earlier learner. The second loses if its value is NaN.
fn lesser(a: (f64, usize), b: (f64, usize)) -> (f64, usize) {
    if b < a || a.0.is_nan() { b } else { a }
}
