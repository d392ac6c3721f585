//! Ensembles of dynamics models.

use manyfit::*;

use crate::support::*;

/// The built-in pendulum at one mass, as transitions.
#[derive(Default)]
struct Log {
    states: Vec<f64>,
    actions: Vec<f64>,
    next_states: Vec<f64>,
    rewards: Vec<f64>,
}

impl Log {
    fn new(rows: u64) -> Self {
        let rows: Vec<_> = Pendulum { rows, mass: 1.0, ..Pendulum::default() }.generate().collect();
        let mut log = Self::default();
        for pair in rows.windows(2).filter(|pair| pair[0][0] == pair[1][0]) {
            log.states.extend(&pair[0][1..3]);
            log.actions.push(pair[0][3]);
            log.next_states.extend(&pair[1][1..3]);
            log.rewards.push(pair[0][1].cos());
        }
        log
    }

    fn rows(&self, from: usize, to: usize) -> Transitions<'_> {
        let to = to.min(self.actions.len());
        Transitions {
            states: &self.states[2 * from..2 * to],
            actions: &self.actions[from..to],
            next_states: &self.next_states[2 * from..2 * to],
            rewards: &self.rewards[from..to],
        }
    }
}

fn pendulum(burn_in: u64) -> Dynamics {
    Dynamics { angles: vec![0], reward: true, heads: 3, burn_in, ..Dynamics::new(2, 1) }
}

fn trained(dynamics: &Dynamics, family: &str, axes: &str, log: &Log, backend: Backend) -> Ensemble {
    let axes: Vec<&str> = axes.split_whitespace().collect();
    let grid = Grid::parse(&dynamics.task().unwrap(), &[family], &axes).unwrap();
    let mut ensemble = Ensemble::new(dynamics.clone(), grid, backend).unwrap();
    ensemble.learn(log.rows(0, usize::MAX)).unwrap();
    ensemble
}

#[test]
fn every_kind_of_head_learns_and_rolls_out_as_the_reference_does() {
    let log = Log::new(400);
    let fourier = Expansion::Fourier { count: 21, length_scale: None, seed: 1 };
    let cases = [
        (
            "rls",
            "forgetting=0.99,1 prior_variance=1",
            Expansion::Polynomial { degree: 3, of: vec![0, 2] },
        ),
        ("kalman", "process_noise=1e-4", Expansion::None),
        ("sgd", "lr=0.01,0.03 replay=fifo replay_ratio=2", fourier),
        ("mlp", "hidden=17x8 lr=3e-3 batch=40", Expansion::None),
        ("mlp", "hidden=12 output=point lr=3e-3 batch=5 clip=1", Expansion::None),
        // Too large to fuse, so it takes the tiled kernel.
        ("mlp", "hidden=130x129 lr=1e-3 batch=300 clip=0.1 epochs=2", Expansion::None),
    ];
    for (family, axes, expansion) in cases {
        let dynamics = Dynamics { expansion, ..pendulum(100) };
        let [reference, cpu, gpu] = BACKENDS.map(|backend| {
            let mut ensemble = trained(&dynamics, family, axes, &log, backend);
            let mut found = vec![ensemble.finish().unwrap().scores(0)[..3].to_vec()];
            let drawn = Propagation::ALL.map(|how| Sampling { noise: true, ..how.into() });
            let alone = Sampling { disagreement: false, ..Sampling::default() };
            for how in Propagation::ALL.map(Sampling::from).into_iter().chain(drawn).chain([alone])
            {
                let path =
                    ensemble.rollout(0, &log.states[..10], &log.actions[..20], 4, how).unwrap();
                found.extend([path.next_states, path.rewards, path.disagreement, path.noise]);
            }
            found
        });
        for (part, wanted) in reference.iter().enumerate() {
            assert_near(&cpu[part], wanted, 2e-3, (axes, "cpu", part));
            assert_near(&gpu[part], wanted, 2e-3, (axes, "gpu", part));
        }
    }
}

#[test]
fn online_scores_are_those_of_predicting_just_before_learning() {
    let log = Log::new(130);
    for (family, axes) in [("rls", "forgetting=1"), ("mlp", "hidden=8 lr=0.01")] {
        let mut ensemble = trained(&pendulum(99), family, axes, &Log::new(100), Backend::Cpu);
        let mut sums = [0.0; 3];
        for row in 99..128 {
            let own = log.rows(row, row + 1);
            let found = ensemble.predict(0, own.states, own.actions).unwrap();
            let errors = [0, 1].map(|o| found.next_states[o] - own.next_states[o]);
            let angle = errors[0].sin().atan2(errors[0].cos());
            let each = [
                angle * angle + errors[1] * errors[1],
                found.disagreement.iter().sum(),
                found.noise.iter().sum(),
            ];
            sums.iter_mut().zip(each).for_each(|(sum, value)| *sum += value / 58.0);
            ensemble.learn(own).unwrap();
        }
        let results = ensemble.results().unwrap();
        (0..3).for_each(|score| {
            assert_near(&[results.scores(0)[score]], &[sums[score]], 1e-3, family)
        });
    }
}

#[test]
fn heads_are_summed_alike_however_buffers_and_devices_divide_them() {
    let log = Log::new(120);
    let dynamics = Dynamics { heads: 150, ..pendulum(40) };
    let grid =
        Grid::parse(&dynamics.task().unwrap(), &["rls"], &["forgetting=0.9,0.99,1"]).unwrap();
    let scores = |placement: Placement| {
        let mut ensemble = Ensemble::new(dynamics.clone(), grid.clone(), placement).unwrap();
        ensemble.learn(log.rows(0, usize::MAX)).unwrap();
        let results = ensemble.finish().unwrap();
        (0..3).flat_map(|learner| results.scores(learner)[..3].to_vec()).collect::<Vec<_>>()
    };
    let on_gpu = |gpu| scores(Placement { gpu, ..Backend::Gpu.into() });
    let whole = on_gpu(GpuOptions::default());
    for (found, wanted) in whole.iter().zip(scores(Backend::Reference.into())) {
        assert_near(&[*found], &[wanted], 1e-3, "gpu");
    }
    assert_eq!(on_gpu(GpuOptions::with_hooks(|hooks| hooks.max_workgroups = Some(1))), whole);
    assert_eq!(on_gpu(GpuOptions::parse("0,0").unwrap()), whole);
}

#[test]
fn a_heads_bootstrap_stays_with_its_rows_under_replay() {
    // Full batches, whether replayed or in epochs, then reach the same weighted least squares.
    let (log, dynamics) = (Log::new(100), Dynamics { heads: 5, ..pendulum(99) });
    let ways = [
        ("rls", "forgetting=1 prior_variance=1e9"),
        ("sgd", "lr=0.3 batch=all epochs=500"),
        ("sgd", "lr=0.3 batch=all replay=fifo replay_ratio=400 warmup=30000"),
    ];
    let [exact, rest @ ..] = ways.map(|(family, axes)| {
        let mut ensemble = trained(&dynamics, family, axes, &log, Backend::Reference);
        ensemble.finish().unwrap();
        ensemble.predict(0, &[1.0, 2.0], &[3.0]).unwrap().disagreement
    });
    assert!(exact[1] > 1e-7);
    rest.iter().for_each(|found| assert_near(found, &exact, 1e-3, "disagreement"));
}

#[test]
fn heads_disagree_more_away_from_their_data_and_their_intervals_cover() {
    let (log, dynamics) = (Log::new(4000), Dynamics { heads: 5, holdout: true, ..pendulum(3000) });
    let axes = "hidden=32x32 batch=32 lr=5e-3 epochs=40 schedule=cosine timescale=3800";
    let mut ensemble = trained(&dynamics, "mlp", axes, &log, Backend::Cpu);
    let mut spread = |velocity, torque| {
        ensemble.predict(0, &[0.5, velocity], &[torque]).unwrap().disagreement[1]
    };
    assert!(spread(40.0, 25.0) > 100.0 * spread(1.0, 1.0));
    let results = ensemble.finish().unwrap();
    let mse = results.scores(0)[0];
    assert!(mse < 2.0 * 0.01f64.powi(2) / 2.0, "within twice the noise: {mse}");
    assert!((0.86..0.94).contains(&results.scores(0)[4]), "coverage {}", results.scores(0)[4]);
}

#[test]
fn a_constant_dimension_is_harmless_and_one_that_wakes_is_learned() {
    let mut log = Log::new(600);
    let dynamics = Dynamics { angles: vec![], ..pendulum(100) };
    [&mut log.states, &mut log.next_states]
        .into_iter()
        .for_each(|own| own.iter_mut().step_by(2).for_each(|angle| *angle = 1e6));
    log.rewards = log
        .actions
        .iter()
        .enumerate()
        .map(|(row, action)| if row < 150 { 0.0 } else { 50.0 * action })
        .collect();
    for (family, axes) in [("rls", "forgetting=0.95"), ("mlp", "hidden=16 lr=0.01 output=point")] {
        let mut ensemble = trained(&dynamics, family, axes, &log, Backend::Cpu);
        assert_eq!(ensemble.errors_by_dimension(0).unwrap()[0], 0.0);
        assert_near(
            &ensemble.predict(0, &[1e6, 0.0], &[2.0]).unwrap().rewards,
            &[100.0],
            0.2,
            family,
        );
    }
}

#[test]
fn early_stopping_keeps_the_best_epoch_and_elites_the_best_heads() {
    let (mut log, plain) =
        (Log::new(300), Dynamics { holdout: true, heads: 4, validation: 0.3, ..pendulum(120) });
    // Pure noise, so that every epoch past the first few overfits.
    let noise = stationary(2, 297).generate().x;
    log.next_states =
        log.states.iter().zip(noise).map(|(state, noise)| state + 0.1 * noise).collect();
    let run = |dynamics: &Dynamics| {
        let mut ensemble = trained(
            dynamics,
            "mlp",
            "hidden=64x64 output=point batch=8 lr=0.01 epochs=150",
            &log,
            Backend::Cpu,
        );
        (ensemble.finish().unwrap(), ensemble.safetensors(0).unwrap())
    };
    let ((whole, _), (stopped, file)) =
        (run(&plain), run(&Dynamics { patience: Some(3), elites: Some(2), ..plain.clone() }));
    let errors = [&stopped, &whole].map(|results| results.scores(0)[0]);
    assert!(errors[0] < 0.85 * errors[1], "{errors:?}");
    assert!((4.0..40.0).contains(stopped.scores(0).last().unwrap()));
    let tensors = safetensors::SafeTensors::deserialize(&file).unwrap();
    assert_eq!(tensors.tensor("layers.1.weight").unwrap().shape(), [2, 64, 64]);
}

/// Episodes of x' = 0.5x + 0.3·(the x before) + u, each from a far-off start.
fn episodes() -> Vec<[f64; 4]> {
    let (mut rows, mut now, mut before) = (Vec::new(), 0.0, 0.0);
    for (row, u) in stationary(1, 600).generate().x.into_iter().enumerate() {
        if row % 12 == 0 {
            (now, before) = (30.0 * u, -7.0);
        }
        rows.push([(row / 12) as f64, now, u, f64::from(row % 12 == 11)]);
        (now, before) = (0.5 * now + 0.3 * before + u, now);
    }
    rows
}

#[test]
fn no_target_lag_or_rollout_crosses_a_reset() {
    let (desk, rows) = (Desk::new(), episodes());
    let table: String =
        rows.iter().map(|[episode, x, u, _]| format!("run-{episode},{x},{u}\n")).collect();
    desk.write("log.csv", format!("name,x,u\n{table}"));
    let column = |of: &dyn Fn(&[f64; 4]) -> f64| rows.iter().map(of).collect::<Vec<_>>();
    let arrays = [
        ("observations", column(&|row| row[1])),
        ("actions", column(&|row| row[2])),
        ("terminals", column(&|row| row[3] * (row[0] % 2.0))),
        ("timeouts", column(&|row| row[3] * (1.0 - row[0] % 2.0))),
    ];
    desk.write("log.npz", npz(&arrays.map(|(key, values)| (key, npy(&[600], &values)))));
    let learner = "--learner rls -p prior_variance=1e6 -p forgetting=1 --holdout 0.3 --horizon 50";
    for input in
        ["log.csv --state x --action u --episode name --lags x=1", "log.npz --lags observations=1"]
    {
        for backend in ["cpu", "gpu"] {
            desk.ok(&format!(
                "ensemble {input} {learner} --backend {backend} --out run --overwrite"
            ));
            assert_eq!(desk.json("run/run.json")["rows"], 50 * 10);
            assert!(desk.numbers("run/summary.csv", "test_mse")[0] < 1e-8);
            let errors = desk.numbers("run/rollouts.csv", "mse");
            assert!(
                errors.len() == 3 * 10 && errors.iter().all(|&error| error < 1e-7),
                "{errors:?}"
            );
        }
    }
    let predicted = desk.ok("predict run log.npz --rows 0:14").0;
    let found = crate::support::column(&predicted, "next_observations");
    assert_eq!([&*found[0], &*found[12]], ["", ""]);
    assert_near(&[found[5].parse().unwrap()], &[rows[6][1]], 1e-3, "predict");
}

#[test]
fn what_cannot_fit_or_makes_no_sense_is_refused() {
    let desk = Desk::new();
    desk.fails(
        "ensemble stream:pendulum --heads 16000 --learner mlp -p hidden=1024x1024x1024x1024",
        &["GiB", "smaller layers"],
    );
    desk.fails("ensemble stream:pendulum --early-stop 3", &["--holdout"]);
    desk.fails("ensemble stream:pendulum -p hidden=64x0", &["hidden takes"]);
    desk.fails("ensemble stream:drift", &["--state"]);
    assert!(desk.ok("demo --ensemble").0.contains("no change"));
}
