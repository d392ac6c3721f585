//! What every learner in the registry must do on every back end.

use manyfit::*;

use crate::support::*;

fn has(family: &Family, axes: &str) -> bool {
    let settings = family.settings(family.losses[0]);
    let mut names = axes.split_whitespace().map(|axis| axis.split('=').next().unwrap());
    names.all(|name| settings.iter().any(|setting| setting.name == name))
}

/// `count` tame learners, with each of `extras` that the family has.
fn axes(family: &Family, count: usize, extras: &[&str]) -> String {
    let wanted = ["hidden=9x5"].iter().chain(extras).filter(|extra| has(family, extra));
    format!("{} {}:{count}", wanted.copied().collect::<Vec<_>>().join(" "), family.tame_range)
}

/// What a learner has learned: its weights or, since a network shows none, its predictions and
/// their variances for the first rows of `data`.
fn learned(sweep: &mut Sweep, learner: usize, data: &Data) -> Vec<f64> {
    let model = sweep.model(learner).unwrap();
    if !sweep.grid().family(learner).is_network() {
        return model.weights().to_vec();
    }
    let predictions = model.predict(data.rows(0, 20).x).unwrap();
    [predictions.values, predictions.variances.unwrap_or_default()].concat()
}

/// A sweep that has been given its last row.
struct Finished {
    results: Results,
    /// What each network has [`learned`]; the results hold a linear learner's weights.
    networks: Vec<Vec<f64>>,
}

impl Finished {
    fn new(sweep: &mut Sweep, data: &Data) -> Self {
        let results = sweep.finish().unwrap();
        let grid = &results.grid;
        let networks = (0..grid.learners()).filter(|&learner| grid.family(learner).is_network());
        Self { networks: networks.map(|learner| learned(sweep, learner, data)).collect(), results }
    }

    fn run(family: &Family, data: &Data, axes: &str, backend: Backend) -> Self {
        let mut sweep = data.start(family.name, axes, backend);
        sweep.learn(data.rows(0, data.len())).unwrap();
        Self::new(&mut sweep, data)
    }

    fn bits(&self, learner: usize) -> Vec<u64> {
        let network = self.networks.get(learner).into_iter().flatten().map(|value| value.to_bits());
        bits(&self.results, learner).into_iter().chain(network).collect()
    }

    fn all_bits(&self) -> Vec<Vec<u64>> {
        (0..self.results.grid.learners()).map(|learner| self.bits(learner)).collect()
    }
}

fn follows(family: &Family, data: &Data, axes: &str) {
    let reference = Finished::run(family, data, axes, Backend::Reference);
    for backend in FAST {
        let found = Finished::run(family, data, axes, backend);
        assert_follows(&found.results, &reference.results, (backend, &data.task));
        for (found, wanted) in found.networks.iter().zip(&reference.networks) {
            assert_near(found, wanted, 1e-3, (backend, axes, &data.task));
        }
    }
}

/// Over hundreds of rows rounding adds up, so `follows` is loose. One step leaves no such room.
#[test]
fn one_step_from_the_same_state_moves_every_weight_as_the_reference_does() {
    for family in FAMILIES {
        let data = Data::new(family.losses[0], 5, 61);
        let axes = axes(family, 3, &["l2=0.01"]);
        let mut start = data.start(family.name, &axes, Backend::Cpu);
        start.learn(data.rows(0, 60)).unwrap();
        let snapshot = start.snapshot().unwrap();
        let [reference, cpu, gpu] = BACKENDS.map(|backend| {
            let mut sweep = data.start(family.name, &axes, backend);
            sweep.restore(&snapshot).unwrap();
            sweep.learn(data.rows(60, 61)).unwrap();
            [0, 1, 2].map(|learner| learned(&mut sweep, learner, &data))
        });
        for (learner, wanted) in reference.iter().enumerate() {
            let before = learned(&mut start, learner, &data);
            let largest = |values: &[f64]| values.iter().fold(0.0, |most, v| v.abs().max(most));
            let step: Vec<f64> = wanted.iter().zip(before).map(|(new, old)| new - old).collect();
            let room = 1e-5 * largest(&step) + f64::from(f32::EPSILON) * largest(wanted);
            assert!(largest(&step) > 100.0 * room, "{} hardly moved: {step:?}", family.name);
            for found in [&cpu[learner], &gpu[learner]] {
                let close = found.iter().zip(wanted).all(|(a, b)| (a - b).abs() <= room);
                assert!(close, "{}: found {found:?}, wanted {wanted:?} ± {room}", family.name);
            }
        }
    }
}

#[test]
fn follows_the_reference_under_every_loss() {
    for family in FAMILIES {
        for &loss in family.losses {
            follows(family, &Data::new(loss, 5, 300), &axes(family, 5, &[]));
        }
    }
}

#[test]
fn follows_the_reference_with_every_kind_of_setting() {
    let variants = [
        "l2=0.01 intercept_lr=0.002",
        "l2=0.05 beta1=0.5",
        "schedule=inverse warmup=30 batch=4",
        "momentum=0.8 l2=0.001",
        "covariance=diagonal batch=10",
        "label_delay=7 freeze_after=250",
        "replay=reservoir replay_size=40 replay_ratio=1.5 epochs=2",
        "optimizer=sgd activation=tanh output=point momentum=0.5 clip=0.5",
        "optimizer=adagrad activation=relu weight_decay=0.1 batch=40",
    ];
    for variant in variants {
        let families: Vec<_> = FAMILIES.iter().filter(|family| has(family, variant)).collect();
        assert!(!families.is_empty(), "no family has all of {variant}");
        // A network has momentum only under this optimiser.
        let extras: &[&str] =
            if variant.starts_with("momentum") { &["optimizer=sgd", variant] } else { &[variant] };
        for family in families {
            follows(family, &Data::new(family.losses[0], 4, 300), &axes(family, 3, extras));
        }
    }
}

#[test]
fn follows_the_reference_with_several_targets() {
    let mut data = Data::new(Loss::Squared, 4, 300);
    data.y = data.each().flat_map(|(x, y)| [y, 50.0 * (x[0] - y), x[1] * x[2]]).collect();
    data.task.targets = 3;
    for family in FAMILIES.iter().filter(|family| family.losses.contains(&Loss::Squared)) {
        follows(family, &data, &axes(family, 3, &[]));
    }
}

#[test]
fn is_the_same_alone_as_beside_tame_and_wild_neighbours() {
    for family in FAMILIES {
        let data = Data::new(family.losses[0], 3, 200);
        let name = family.tame_range.split('=').next().unwrap();
        let accepted = |value: &&str| {
            Grid::parse(&data.task, &[family.name], &[&format!("{name}={value}")]).is_ok()
        };
        let wild = ["1e15", "0.001"].into_iter().find(accepted).unwrap();
        let tame = data.start(family.name, &axes(family, 3, &[]), Backend::Cpu);
        let value = |learner| tame.grid().settings(learner).number(name).unwrap();
        let shape = if has(family, "hidden") { "hidden=9x5" } else { "" };
        for backend in BACKENDS {
            let run = |values: &str| {
                Finished::run(family, &data, &format!("{shape} {name}={values}"), backend)
            };
            let alone = run(&value(1).to_string());
            let among = run(&format!("{},{wild},{},{wild},{}", value(0), value(1), value(2)));
            assert_eq!(alone.bits(0), among.bits(2), "{} on {backend:?}", family.name);
        }
    }
}

#[test]
fn chunks_threads_and_snapshots_change_no_bit() {
    for family in FAMILIES {
        let data = Data::new(family.losses[0], 3, 700);
        let axes = axes(family, 70, &["batch=1,6", "label_delay=0,3"]);
        for backend in BACKENDS {
            let what = (family.name, backend);
            let mut sweep = data.start(family.name, &axes, backend);
            let fresh = sweep.snapshot().unwrap();
            sweep.learn(data.rows(0, 700)).unwrap();
            let whole = Finished::new(&mut sweep, &data).all_bits();

            for (chunk, threads) in [(1, 1), (13, 3)] {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
                let chunked = pool.install(|| {
                    let mut other = data.start(family.name, &axes, backend);
                    for from in (0..333).step_by(chunk) {
                        other.learn(data.rows(from, (from + chunk).min(333))).unwrap();
                    }
                    sweep.restore(&other.snapshot().unwrap()).unwrap();
                    sweep.learn(data.rows(333, 700)).unwrap();
                    Finished::new(&mut sweep, &data).all_bits()
                });
                assert!(chunked == whole, "{what:?} in chunks of {chunk}");
            }
            sweep.restore(&fresh).unwrap();
            assert_eq!(sweep.rows(), 0);
        }
    }
}

#[test]
fn takes_counts_around_a_tile_with_odd_features_and_a_short_last_batch() {
    for family in FAMILIES {
        for (features, counts) in [(1, &[1, 15, 17][..]), (7, &[63, 65, 129]), (19, &[33])] {
            let data = Data::new(family.losses[0], features, 103);
            for &count in counts {
                follows(family, &data, &axes(family, count, &["batch=1,10"]));
            }
        }
    }
}

#[test]
fn a_later_row_changes_no_earlier_score() {
    for family in FAMILIES {
        let data = Data::new(family.losses[0], 3, 120);
        let mut changed = data.clone();
        changed.x[3 * 80..].iter_mut().for_each(|x| *x = 5.0 - 3.0 * *x);
        changed.y[80..].iter_mut().for_each(|y| *y = 1.0 - *y);
        let axes = axes(family, 2, &["batch=1,7"]);
        for backend in BACKENDS {
            let [plain, other] =
                [&data, &changed].map(|data| data.run(family.name, &axes, backend));
            assert_eq!(plain.window_ends.len(), 100, "a window for each scored row");
            for learner in 0..plain.grid.learners() {
                assert_eq!(plain.curve(learner)[..60], other.curve(learner)[..60]);
                assert_ne!(plain.curve(learner)[60], other.curve(learner)[60]);
            }
        }
    }
}

#[test]
fn a_row_is_scored_by_the_model_from_before_it() {
    for family in FAMILIES {
        let mut data = Data::new(family.losses[0], 3, 62);
        // A running scaler would take the row in first.
        data.task.scale = Scale::None;
        for backend in BACKENDS {
            let mut sweep = data.start(family.name, &axes(family, 1, &[]), backend);
            sweep.learn(data.rows(0, 61)).unwrap();
            let (last, y) = (data.rows(61, 62), data.y[61]);
            let value = sweep.predict(0, last.x).unwrap().values[0];
            let wanted = match data.task.loss {
                Loss::Logistic => -(1.0 - (value - y).abs()).ln(),
                _ => (value - y).powi(2),
            };
            sweep.learn(last).unwrap();
            let curve = sweep.finish().unwrap().curve(0);
            assert_near(&curve[41..], &[wanted], 1e-3, (family.name, backend));
        }
    }
}

#[test]
fn a_diverged_learner_is_frozen_marked_and_ranked_last() {
    let data = Data::plain(&stationary(4, 400));
    let rows = BACKENDS.map(|backend| {
        let results = data.run("sgd", "lr=30,0.01,3", backend);
        assert_eq!(results.ranking(3), [1, 2, 0]);
        assert_eq!(results.loss(0), f64::INFINITY);
        assert!(results.weights(0).iter().all(|weight| weight.is_finite()));
        [0, 1, 2].map(|learner| results.diverged_at(learner))
    });
    assert!(rows[0][0].is_some() && rows[0][1].is_none());
    assert_eq!(rows, [rows[0]; 3]);
}
