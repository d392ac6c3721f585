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
    let own = ["hidden=9x5"].iter().chain(extras).filter(|extra| has(family, extra));
    format!("{} {}:{count}", own.copied().collect::<Vec<_>>().join(" "), family.tame_range)
}

fn follows(family: &Family, data: &Data, axes: &str) {
    let reference = data.run(family.name, axes, Backend::Reference);
    for backend in FAST {
        assert_follows(&data.run(family.name, axes, backend), &reference, (backend, &data.task));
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
        "l2=0.05 optimizer=adam beta1=0.5",
        "schedule=inverse warmup=30 batch=4",
        "momentum=0.8 l2=0.001",
        "covariance=diagonal batch=10",
        "label_delay=7 freeze_after=250",
        "replay=reservoir replay_size=40 replay_ratio=1.5 epochs=2",
        "optimizer=sgd activation=tanh output=point momentum=0.5 clip=0.5",
        "optimizer=adagrad activation=relu weight_decay=0.1 batch=40",
    ];
    for family in FAMILIES {
        let accepts = |variant: &&&str| {
            Grid::parse(
                &Data::new(family.losses[0], 4, 1).task,
                &[family.name],
                &variant.split(' ').collect::<Vec<_>>(),
            )
            .is_ok()
        };
        for variant in variants.iter().filter(accepts) {
            follows(family, &Data::new(family.losses[0], 4, 300), &axes(family, 3, &[variant]));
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
            let run =
                |values: &str| data.run(family.name, &format!("{shape} {name}={values}"), backend);
            let alone = run(&value(1).to_string());
            let among = run(&format!("{},{wild},{},{wild},{}", value(0), value(1), value(2)));
            assert_eq!(bits(&alone, 0), bits(&among, 2), "{} on {backend:?}", family.name);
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
            let whole = all_bits(&sweep.finish().unwrap());

            for (chunk, threads) in [(1, 1), (13, 3)] {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
                let chunked = pool.install(|| {
                    let mut other = data.start(family.name, &axes, backend);
                    for from in (0..333).step_by(chunk) {
                        other.learn(data.rows(from, (from + chunk).min(333))).unwrap();
                    }
                    sweep.restore(&other.snapshot().unwrap()).unwrap();
                    sweep.learn(data.rows(333, 700)).unwrap();
                    all_bits(&sweep.finish().unwrap())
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
