//! Fixed transitions that an ensemble never learns, and its scores on them as training goes on.

use crate::features::row_chunk::RowChunk;
use crate::format::{Persist, stored};

/// What is scored, in the order of `TestPoint::scores`. The last is open-loop, by the heads' mean.
pub const TEST_SCORES: [&str; 5] = ["test_mse", "scaled_mae", "nll", "coverage_90", "rollout_mse"];

/// One learner after some `transitions` and `updates`, with its `scores` on each set.
pub type TestPoint = stored::TestPoint;

#[derive(Clone, Debug)]
pub struct TestSet {
    pub name: String,
    pub transitions: RowChunk<'static>,
    /// What its `RolloutPlaces` are chosen from, and then have.
    pub successors: Vec<Option<usize>>,
    pub horizon: usize,
    pub starts: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Tests {
    pub sets: Vec<TestSet>,
    /// For each learner.
    pub points: Vec<Vec<TestPoint>>,
    /// Offline epochs that have ended.
    pub epochs: u64,
}

impl Tests {
    /// The first count after `count` at which the sets are scored. There are eight for each
    /// doubling, so they do not depend on how long the run will be.
    pub fn next_point(count: u64) -> u64 {
        let spacing = ((count + 1).next_power_of_two() / 16).max(1);
        (count + 1).next_multiple_of(spacing)
    }

    pub fn is_point(count: u64) -> bool {
        count > 0 && Self::next_point(count - 1) == count
    }
}

impl Persist for Tests {
    type Stored = stored::Tests;

    fn store(&self) -> Self::Stored {
        let sets = self.sets.iter().map(|set| {
            let TestSet { name, transitions, successors, horizon, starts } = set.clone();
            stored::TestSet { name, transitions: transitions.store(), successors, horizon, starts }
        });
        Self::Stored { sets: sets.collect(), points: self.points.clone(), epochs: self.epochs }
    }

    fn restore(&mut self, Self::Stored { sets, points, epochs }: Self::Stored) {
        let sets = sets.into_iter().map(
            |stored::TestSet { name, transitions: stored, successors, horizon, starts }| {
                let width = |values: &stored::Packed<f64>| values.0.len() / successors.len().max(1);
                let mut transitions = RowChunk::empty(width(&stored.x), width(&stored.y));
                transitions.restore(stored);
                TestSet { name, transitions, successors, horizon, starts }
            },
        );
        *self = Self { sets: sets.collect(), points, epochs };
    }
}
