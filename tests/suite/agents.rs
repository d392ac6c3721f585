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

#[test]
fn fit_refits_the_normalisers_picks_elites_and_can_be_repeated() {
    let [gentle, all, test] = [(100, 0.3, 1), (600, 6.0, 2), (500, 6.0, 3)]
        .map(|(n, size, seed)| Log::new(n, size, seed));
    let mut ensemble =
        start(Dynamics { heads: 3, ..Dynamics::new(1, 1) }, "mlp", "hidden=16x16 lr=0.01");
    let fit = Fit { elites: Some(2), epochs: Some(60), ..Fit::default() };
    ensemble.fit(gentle.all(), fit).unwrap();
    let before = test.error(&mut ensemble);
    assert!(ensemble.fit_while(all.all(), fit, || false).is_err());
    assert_eq!(test.error(&mut ensemble), before);
    assert_eq!(ensemble.fit(all.all(), fit).unwrap().scored(), 60);
    let after = test.error(&mut ensemble);
    assert!(after < 0.1 && before > 10.0 * after, "{before} {after}");
    let each = ensemble.predict_by_head(0, &[1.0], &[2.0]).unwrap().next_states;
    let wanted = ensemble.predict(0, &[1.0], &[2.0]).unwrap().next_states;
    assert_near(&[(each[0] + each[1]) / 2.0], &wanted, 1e-9, "elites");
    assert_eq!(each.len(), 2);

    // It goes on from its weights, so one more epoch is enough.
    let mut copy = Ensemble::load(&ensemble.snapshot().unwrap(), &Backend::Cpu.into()).unwrap();
    assert_eq!(test.error(&mut copy), after);
    copy.fit(all.all(), Fit { epochs: Some(1), ..fit }).unwrap();
    assert!(test.error(&mut copy) < 0.2);
}

#[test]
fn fitting_an_exact_learner_again_counts_no_transition_twice() {
    let log = Log::new(200, 1.0, 1);
    for backend in FAST {
        let dynamics = Dynamics::new(1, 1);
        let grid =
            Grid::parse(&dynamics.task().unwrap(), &["rls"], &["prior_variance=1e-6,100"]).unwrap();
        let mut ensemble = Ensemble::new(dynamics, grid, backend).unwrap();
        let [first, second] = [0, 1].map(|_| {
            ensemble.fit(log.all(), Fit::default()).unwrap();
            ensemble.predict(1, &[1.0], &[1.0]).unwrap()
        });
        assert_eq!(first, second);
        assert_eq!(ensemble.best().unwrap(), 1);
        assert_near(&first.next_states, &[truth(1.0, 1.0)], 0.03, backend);
    }
}

#[test]
fn terminations_are_learned_and_stop_a_rollout_also_once_loaded() {
    let log = Log::new(400, 1.0, 1);
    let terminated: Vec<bool> = log.next_states.iter().map(|&state| state > 2.0).collect();
    let transitions = Transitions { rewards: &log.actions, ..log.all() };
    let mut ensemble =
        start(Dynamics { reward: true, heads: 2, ..Dynamics::new(1, 1) }, "rls", "forgetting=1");
    ensemble.learn(Experience { transitions, terminated: &terminated, truncated: &[] }).unwrap();
    // From 0 the states are about 1, 1.3, 4 and then 2.
    let actions = [1.0, 0.5, 3.0, -1.0, -1.0];
    let path = ensemble.rollout(0, &[0.0], &actions, 5, Propagation::Mean).unwrap();
    assert_eq!(path.terminated, [false, false, true, true, true]);
    assert!(path.termination[1] < 0.01 && path.termination[2] > 0.99, "{:?}", path.termination);
    assert_eq!(path.next_states[3..], [path.next_states[2]; 2]);
    assert_near(&path.rewards, &[1.0, 0.5, 3.0, 0.0, 0.0], 1e-3, "rewards");

    let pretrained = Pretrained::read(&ensemble.safetensors(0).unwrap()).unwrap();
    let grid = pretrained.grid(None, Vec::new()).unwrap();
    let mut loaded = Ensemble::from_pretrained(&pretrained, grid, Backend::Cpu).unwrap();
    let found = loaded.rollout(0, &[0.0], &actions, 5, Propagation::Mean).unwrap();
    for (found, wanted) in [
        (found.next_states, path.next_states),
        (found.noise, path.noise),
        (found.termination, path.termination),
    ] {
        assert_near(&found, &wanted, 1e-6, "loaded");
    }
}

#[test]
fn a_loaded_network_predicts_as_it_did_and_goes_on_with_other_settings() {
    let mut ensemble = small();
    let wanted = ensemble.predict(0, &[1.0], &[2.0]).unwrap();
    let pretrained = Pretrained::read(&ensemble.safetensors(0).unwrap()).unwrap();
    let axes = |text: &str| vec![text.parse().unwrap()];
    let refusal = pretrained.grid(None, axes("hidden=9")).unwrap_err().to_string();
    assert!(refusal.contains("hidden=8"), "{refusal}");
    let test = Log::new(300, 1.0, 2);
    for backend in FAST {
        let grid = pretrained.grid(None, axes("lr=2e-3,0")).unwrap();
        let mut loaded = Ensemble::from_pretrained(&pretrained, grid, backend).unwrap();
        let before = test.error(&mut loaded);
        loaded.learn(Log::new(500, 1.0, 3).all()).unwrap();
        assert!(test.error(&mut loaded) < 0.7 * before);
        let found = loaded.predict(1, &[1.0], &[2.0]).unwrap();
        assert_near(&found.next_states, &wanted.next_states, 1e-5, backend);
        assert_near(&found.disagreement, &wanted.disagreement, 1e-3, backend);
    }
}
