//! Whether a few rows or one episode make most of the winner's loss, and so decide the ranking.

use std::ops::Range;

use serde::Serialize;

use super::paired_tests::LossCurves;

/// A window is a spike if its loss is more than this many times the median window's.
const HEIGHT: f64 = 8.0;
/// The greatest share of the rows that counts as few.
const FEW: f64 = 0.25;
/// A good classifier's loss always comes from its few mistakes. So its spikes are windows of at
/// least this many rows, in which it does worse than the baseline does on average.
const CLASSIFIERS_WINDOW: u64 = 32;

/// The windows in which the winner did far worse than usual.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Spikes {
    /// Their scored rows, counted from 0, with neighbours joined.
    pub rows: Vec<Range<u64>>,
    /// Their share of its loss, which is over a half.
    pub share: f64,
    /// Its loss on the other rows.
    pub loss_elsewhere: f64,
    /// The best learner on those.
    pub best_elsewhere: usize,
    /// That learner's loss on them.
    pub best_loss_elsewhere: f64,
}

pub fn spikes(curves: &LossCurves, winner: usize, baseline_loss: f64) -> Option<Spikes> {
    let classifies = curves.results.grid.task().loss.classifies();
    if classifies && curves.results.window_ends[0] < CLASSIFIERS_WINDOW {
        return None;
    }
    let all = 0..curves.windows();
    let curve = curves.curve(winner);
    let mut losses: Vec<f64> = all.clone().map(curve).collect();
    let median = *losses.select_nth_unstable_by(all.end / 2, f64::total_cmp).1;
    let least = (HEIGHT * median).max(if classifies { baseline_loss } else { 0.0 });
    let (high, rest): (Vec<usize>, Vec<usize>) =
        all.clone().partition(|&window| curve(window) > least);
    let weight = curves.weight(high.iter().copied()) / curves.weight(all.clone());
    let share = weight * curves.loss(winner, high.iter().copied()) / curves.loss(winner, all);
    (weight <= FEW && share > 0.5).then(|| {
        let ends = &curves.results.window_ends;
        let start = |window: usize| window.checked_sub(1).map_or(0, |before| ends[before]);
        let runs = high.chunk_by(|a, b| a + 1 == *b);
        let rest = rest.iter().copied();
        let best_elsewhere = curves.best(rest.clone());
        Spikes {
            rows: runs.map(|run| start(run[0])..ends[run[run.len() - 1]]).collect(),
            share,
            loss_elsewhere: curves.loss(winner, rest.clone()),
            best_elsewhere,
            best_loss_elsewhere: curves.loss(best_elsewhere, rest),
        }
    })
}
