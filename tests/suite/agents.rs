//! An ensemble inside an agent's loop.

use manyfit::*;

use crate::support::*;

/// Transitions of one state under one action.
#[derive(Default)]
struct Log {
    states: Vec<f64>,
    actions: Vec<f64>,
    next_states: Vec<f64>,
}

impl Log {
    /// States and actions are normal with a deviation of `size`, and the noise has one of 0.1.
    fn new(count: usize, size: f64, seed: u64) -> Self {
        let mut log = Self::default();
        for draws in noise(3 * count, seed).chunks(3) {
            let (state, action) = (size * draws[0], size * draws[1]);
            log.states.push(state);
            log.actions.push(action);
            log.next_states.push(truth(state, action) + 0.1 * draws[2]);
        }
        log
    }

    fn all(&self) -> Transitions<'_> {
        let Self { states, actions, next_states } = self;
        Transitions { states, actions, next_states, rewards: &[] }
    }

    /// The squared error of an ensemble's mean.
    fn error(&self, ensemble: &mut Ensemble) -> f64 {
        let found = ensemble.predict(0, &self.states, &self.actions).unwrap().next_states;
        mean(found.iter().zip(&self.next_states).map(|(a, b)| (a - b).powi(2)))
    }
}

fn truth(state: f64, action: f64) -> f64 {
    0.5 * state + action + (0.3 * state).sin()
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn start(dynamics: Dynamics, family: &str, axes: &str) -> Ensemble {
    let axes: Vec<&str> = axes.split(' ').collect();
    let grid = Grid::parse(&dynamics.task().unwrap(), &[family], &axes).unwrap();
    Ensemble::new(dynamics, grid, Backend::Cpu).unwrap()
}

fn small() -> Ensemble {
    let dynamics = Dynamics { heads: 4, burn_in: 50, ..Dynamics::new(1, 1) };
    let mut ensemble = start(dynamics, "mlp", "hidden=8 lr=0.02");
    ensemble.learn(Log::new(100, 1.0, 0).all()).unwrap();
    ensemble
}

#[test]
fn disagreement_is_across_all_heads_whichever_takes_the_step() {
    let mut ensemble = small();
    let wanted = ensemble.predict(0, &[2.0; 4], &[1.0; 4]).unwrap().disagreement;
    for propagation in [Propagation::Trajectory, Propagation::Step] {
        let found = ensemble.rollout(0, &[2.0; 4], &[1.0; 4], 1, propagation).unwrap();
        assert_near(&found.disagreement, &wanted, 1e-9, propagation);
    }
    let alone = Sampling { disagreement: false, ..Propagation::Trajectory.into() };
    let each = ensemble.rollout(0, &[2.0; 4], &[1.0; 4], 1, alone).unwrap();
    let centre = mean(each.next_states.iter().copied());
    let variance = mean(each.next_states.iter().map(|state| (state - centre).powi(2)));
    assert!(variance > 0.0 && each.disagreement.is_empty());
    assert_near(&[variance], &wanted[..1], 1e-6, "variance");
    let asked = ensemble.rollout(0, &[2.0; 4], &[1.0; 4], 1, Propagation::Trajectory).unwrap();
    assert_eq!((asked.next_states, asked.noise), (each.next_states, each.noise));
}

#[test]
fn draws_advance_unless_seeded_and_go_on_from_a_snapshot() {
    let mut ensemble = small();
    let draw = |ensemble: &mut Ensemble, seed| {
        let sampling = Sampling { seed, ..Propagation::Step.into() };
        ensemble.rollout(0, &[2.0; 40], &[1.0; 40], 1, sampling).unwrap().next_states
    };
    assert_ne!(draw(&mut ensemble, None), draw(&mut ensemble, None));
    assert_eq!(draw(&mut ensemble, Some(1)), draw(&mut ensemble, Some(1)));
    assert_ne!(draw(&mut ensemble, Some(1)), draw(&mut ensemble, Some(2)));
    let mut copy = Ensemble::load(&ensemble.snapshot().unwrap(), &Backend::Cpu.into()).unwrap();
    assert_eq!(draw(&mut copy, None), draw(&mut ensemble, None));
}

#[test]
fn sampled_steps_have_the_mean_and_both_variances_that_are_predicted() {
    let mut ensemble = small();
    let wanted = ensemble.predict(0, &[3.0], &[-2.0]).unwrap();
    let variance = wanted.disagreement[0] + wanted.noise[0];
    for propagation in Propagation::ALL {
        let sampling = Sampling { propagation, ..Sampling::default() };
        let found = ensemble.rollout(0, &vec![3.0; 20_000], &vec![-2.0; 20_000], 1, sampling);
        let errors = found.unwrap().next_states.into_iter().map(|x| x - wanted.next_states[0]);
        assert!(mean(errors.clone()).abs() < 0.03 * variance.sqrt(), "{propagation}");
        assert_near(&[mean(errors.map(|error| error * error))], &[variance], 0.05, propagation);
    }
}

#[test]
fn normalisers_follow_steps_that_outgrow_the_burn_in() {
    let [gentle, vigorous, test] = [(300, 0.3, 1), (1500, 6.0, 2), (500, 6.0, 3)]
        .map(|(n, size, seed)| Log::new(n, size, seed));
    let dynamics = Dynamics { heads: 2, burn_in: 300, ..Dynamics::new(1, 1) };
    let axes = "hidden=24x24 lr=3e-3 batch=16 replay=fifo replay_size=9999";
    let mut ensemble = start(dynamics, "mlp", axes);
    ensemble.learn(gentle.all()).unwrap();
    let mut in_pieces =
        Ensemble::load(&ensemble.snapshot().unwrap(), &Backend::Cpu.into()).unwrap();
    ensemble.learn(vigorous.all()).unwrap();
    let error = test.error(&mut ensemble);
    assert!(error < 0.1, "{error}");

    // Each is scored in the units that the heads had when they predicted it.
    let mut squares = Vec::new();
    for row in 0..1500 {
        let one = |values: &[f64]| vec![values[row]];
        let Log { states, actions, next_states } = &vigorous;
        let log = Log { states: one(states), actions: one(actions), next_states: one(next_states) };
        squares.push(log.error(&mut in_pieces));
        in_pieces.learn(log.all()).unwrap();
        if row == 40 {
            in_pieces =
                Ensemble::load(&in_pieces.snapshot().unwrap(), &Backend::Cpu.into()).unwrap();
        }
    }
    let results = ensemble.results().unwrap();
    assert_eq!(all_bits(&in_pieces.results().unwrap()), all_bits(&results));
    assert_near(&results.scores(0)[..1], &[mean(squares.into_iter())], 1e-4, "test_mse");
}
