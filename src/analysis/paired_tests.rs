//! Means and paired tests over the windows of the ranking score, with seeds averaged.

use std::ops::Range;
use std::sync::LazyLock;

use rayon::prelude::*;

use crate::math::quantiles::student_half_width;
use crate::scoring::results::Results;

/// Windows are pooled into this many stretches for a test, since neighbours are not independent.
const STRETCHES: usize = 16;
/// The half-width of a 95% interval from each number of stretches.
static STUDENT: LazyLock<[f64; STRETCHES + 1]> =
    LazyLock::new(|| std::array::from_fn(|count| student_half_width(0.95, count)));

pub struct LossCurves<'a> {
    pub results: &'a Results,
    /// The mean curve of each set of seeds.
    by_set: Vec<Vec<f32>>,
}

impl<'a> LossCurves<'a> {
    pub fn new(results: &'a Results) -> Self {
        let mean_curve = |set: &Vec<usize>| {
            let mean = |window: usize| {
                results.over_seeds(set[0], |seed| results.raw_loss_curve(seed)[window].into())
                    as f32
            };
            (0..results.window_ends.len()).map(mean).collect()
        };
        Self { results, by_set: results.seed_sets.sets.iter().map(mean_curve).collect() }
    }

    pub fn windows(&self) -> usize {
        self.results.window_ends.len()
    }

    /// A learner's loss, by window.
    pub fn curve(&self, learner: usize) -> impl Fn(usize) -> f64 + Copy {
        let means = match self.results.seed_sets.places.get(learner) {
            Some(&set) => &self.by_set[set],
            None => self.results.raw_loss_curve(learner),
        };
        let unit = self.results.loss_unit();
        move |window| f64::from(means[window]) * unit
    }

    /// The learners that could win.
    pub fn contenders(&self) -> impl ParallelIterator<Item = usize> {
        let learners = (0..self.results.grid.learners()).into_par_iter().with_min_len(4096);
        learners.filter(|&learner| self.results.is_contender(learner))
    }

    /// The first contender with the least loss in some windows.
    pub fn best(&self, windows: impl Iterator<Item = usize> + Clone + Sync) -> usize {
        let losses =
            self.contenders().map(|learner| (self.loss(learner, windows.clone()), learner));
        losses.reduce_with(lesser).map_or(0, |least| least.1)
    }

    pub fn weight(&self, windows: impl Iterator<Item = usize>) -> f64 {
        windows.map(|window| self.results.window_weights[window]).sum()
    }

    /// The mean over the rows of some windows.
    pub fn mean(
        &self,
        windows: impl Iterator<Item = usize> + Clone,
        of: impl Fn(usize) -> f64,
    ) -> f64 {
        let weighted =
            windows.clone().map(|window| of(window) * self.results.window_weights[window]);
        weighted.sum::<f64>() / self.weight(windows)
    }

    pub fn loss(&self, learner: usize, windows: impl Iterator<Item = usize> + Clone) -> f64 {
        self.mean(windows, self.curve(learner))
    }

    /// The mean of a difference, and half the width of its 95% interval.
    pub fn paired(
        &self,
        windows: Range<usize>,
        difference: impl Fn(usize) -> f64 + Copy,
    ) -> (f64, f64) {
        let mean = self.mean(windows.clone(), difference);
        let count = windows.len().min(STRETCHES);
        let usual_weight = self.weight(windows.clone()) / count as f64;
        let edge = |stretch: usize| windows.start + stretch * windows.len() / count;
        let squares = (0..count).map(|stretch| {
            let stretch = edge(stretch)..edge(stretch + 1);
            let share = self.weight(stretch.clone()) / usual_weight;
            (share * (self.mean(stretch, difference) - mean)).powi(2)
        });
        (mean, STUDENT[count] * (squares.sum::<f64>() / (count * (count - 1)) as f64).sqrt())
    }
}

/// The lower value, or the earlier learner. The second loses if its value is NaN.
pub fn lesser(a: (f64, usize), b: (f64, usize)) -> (f64, usize) {
    if b < a || a.0.is_nan() { b } else { a }
}
