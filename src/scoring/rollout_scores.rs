//! Open-loop rollouts under logged actions, scored against what really happened.

use crate::error::Result;
use crate::features::row_chunk::RowChunk;
use crate::features::state_encoding::StateEncoding;
use crate::format::persist;
use crate::memory;

/// One learner's rollouts. Errors are mean squares over the state's dimensions, step by step.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RolloutScores {
    /// How many rollouts there were.
    pub starts: usize,
    /// For each of [`Propagation::ALL`](crate::Propagation::ALL).
    pub errors: Vec<Vec<f64>>,
    /// The error of staying at the start.
    pub no_change: Vec<f64>,
    /// One rollout's states by the mean, step after step.
    pub example: Vec<f64>,
    /// The true states beside the example.
    pub truth: Vec<f64>,
}
persist!(RolloutScores => RolloutScores { starts, errors, no_change, example, truth });

/// Rollouts are shortened until there is room for this many, since a few say little.
const FEWEST_STARTS: usize = 10;

/// Where rollouts start among some transitions, and how far they go.
#[derive(Clone, Debug, Default)]
pub(crate) struct RolloutPlaces {
    pub horizon: usize,
    pub rows: Vec<usize>,
    successors: Vec<Option<usize>>,
}

impl RolloutPlaces {
    /// Up to `starts` evenly spaced places, for `horizon` steps or as many as enough of them have
    /// room for. `successors` has the later transition that follows each in its episode.
    pub fn choose(successors: Vec<Option<usize>>, horizon: usize, starts: usize) -> Self {
        let mut steps_left = vec![0; successors.len()];
        for (row, next) in successors.iter().enumerate().rev() {
            steps_left[row] = 1 + next.map_or(0, |next| steps_left[next]);
        }
        let mut longest = steps_left.clone();
        longest.sort_unstable_by(|a, b| b.cmp(a));
        longest.truncate(starts.min(FEWEST_STARTS));
        let horizon = horizon.min(longest.last().copied().unwrap_or(0));
        let possible: Vec<usize> =
            (0..successors.len()).filter(|&row| steps_left[row] >= horizon).collect();
        let starts = if horizon == 0 { 0 } else { starts.min(possible.len()) };
        let rows = (0..starts).map(|start| possible[start * possible.len() / starts]).collect();
        Self { horizon, rows, successors }
    }

    /// The transitions of the rollout that starts at `first`.
    pub fn path(&self, first: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(first), |&row| self.successors[row]).take(self.horizon)
    }

    /// Fails if following them with `learners` learners would not fit in memory.
    pub fn check_memory(&self, encoding: &StateEncoding, learners: usize) -> Result<()> {
        // The truth, the actions, a path of three numbers an output, and the forecast made of it.
        let per_step = encoding.actions + 8 * encoding.outputs();
        let per_learner = 4 + 2 * encoding.states();
        let numbers = self.horizon * (self.rows.len() * per_step + 2 * learners * per_learner);
        let what = format!("{} rollouts of {} steps", self.rows.len(), self.horizon);
        memory::check(
            numbers * size_of::<f64>(),
            &what,
            "use fewer `rollouts` or a shorter `horizon`",
        )
    }
}

/// What some rollouts are given and should find, each array trajectory after trajectory.
pub(crate) struct RolloutTest<'a> {
    encoding: &'a StateEncoding,
    pub horizon: usize,
    pub starts: Vec<f64>,
    pub actions: Vec<f64>,
    truth: Vec<f64>,
    no_change: Vec<f64>,
}

impl<'a> RolloutTest<'a> {
    pub fn new(
        encoding: &'a StateEncoding,
        transitions: &RowChunk,
        places: &RolloutPlaces,
    ) -> Self {
        let horizon = places.horizon;
        let [mut starts, mut actions, mut truth, mut unmoved] = [const { Vec::new() }; 4];
        for &first in &places.rows {
            let start = transitions.row(first).x;
            starts.extend(&start[..encoding.held()]);
            for row in places.path(first).map(|row| transitions.row(row)) {
                actions.extend(&row.x[encoding.held()..]);
                truth.extend(&row.y[..encoding.states()]);
                unmoved.extend(&start[..encoding.states()]);
            }
        }
        let test = Self { encoding, horizon, starts, actions, truth, no_change: Vec::new() };
        Self { no_change: test.errors_by_step(&unmoved), ..test }
    }

    pub fn errors_by_step(&self, states: &[f64]) -> Vec<f64> {
        let dimensions = self.encoding.states();
        let share = self.horizon as f64 / self.truth.len() as f64;
        let mut errors = vec![0.0; self.horizon];
        for (at, (&found, &truth)) in states.iter().zip(&self.truth).enumerate() {
            let square = self.encoding.difference(at % dimensions, found, truth).powi(2);
            errors[at / dimensions % self.horizon] +=
                if square.is_nan() { f64::INFINITY } else { square * share };
        }
        errors
    }

    /// The scores of the states that were found by the mean of the heads.
    pub fn scores(&self, states: &[f64]) -> RolloutScores {
        let dimensions = self.encoding.states();
        let length = self.horizon * dimensions;
        let starts = states.len() / length;
        let example = &states[starts / 2 * length..][..length];
        let beside = self.truth[starts / 2 * length..].iter().zip(example).enumerate();
        // An angle is shown on the same turn as its prediction.
        let truth =
            beside.map(|(at, (&truth, &shown))| match self.encoding.angles[at % dimensions] {
                true => shown + self.encoding.difference(at % dimensions, truth, shown),
                false => truth,
            });
        RolloutScores {
            starts,
            errors: vec![self.errors_by_step(states)],
            no_change: self.no_change.clone(),
            example: example.to_vec(),
            truth: truth.collect(),
        }
    }
}
