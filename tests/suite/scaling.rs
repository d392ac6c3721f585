//! Scaling that survives odd starts: rows without a target, indicators, gaps, jitter and glitches.

use manyfit::*;

use crate::support::*;

/// Two features and a target far from 0, with noise of variance 0.01.
fn plane(rows: usize) -> Data {
    let x = noise(2 * rows, 1);
    let y =
        x.chunks(2).zip(noise(rows, 2)).map(|(x, e)| 1e5 + 3.0 * x[0] + x[1] + 0.1 * e).collect();
    Data { task: Task::regression(2), x, y }
}

#[test]
fn rows_without_a_target_or_a_weight_change_nothing_however_they_are_batched() {
    let mut data = plane(400);
    data.x[301] = f64::NAN;
    let mut mixed = Data { x: Vec::new(), y: Vec::new(), task: data.task.clone() };
    let mut weights = Vec::new();
    for row in 0..=400 {
        for idle in 0..if row % 200 == 0 { 150 } else { row % 3 } {
            mixed.x.extend([50.0 + idle as f64, f64::NAN]);
            mixed.y.push(if idle % 2 == 0 { f64::NAN } else { -7.0 });
            weights.push((1 - idle % 2) as f64);
        }
        let Rows { x, y, .. } = data.rows(row, row + 1);
        mixed.x.extend(x);
        mixed.y.extend(y);
        weights.resize(mixed.len(), 1.0);
    }
    for (scale, piece) in [(Scale::Auto, 7), (Scale::Auto, 5000), (Scale::Running, 7)] {
        (data.task.scale, mixed.task.scale) = (scale, scale);
        let [mut wanted, mut found] =
            [&data, &mixed].map(|own| own.start("sgd,rls,kalman", "lr=0.01", Backend::Reference));
        wanted.learn(data.rows(0, 400)).unwrap();
        for (weights, first) in weights.chunks(piece).zip((0..).step_by(piece)) {
            found
                .learn(Rows { weights: Some(weights), ..mixed.rows(first, first + piece) })
                .unwrap();
            found = Sweep::load(&found.snapshot().unwrap(), &Backend::Reference.into()).unwrap();
        }
        assert_eq!(all_bits(&found.finish().unwrap()), all_bits(&wanted.finish().unwrap()));
        assert_eq!(
            found.predict(0, &[1.0, f64::NAN]).unwrap(),
            wanted.predict(0, &[1.0, f64::NAN]).unwrap()
        );
    }
}

#[test]
fn a_long_wait_for_the_first_target_takes_no_memory() {
    let mut data = plane(200_000);
    data.y.fill(f64::NAN);
    let mut sweep = data.start("sgd", "lr=0.01", Backend::Cpu);
    sweep.learn(data.rows(0, data.len())).unwrap();
    assert!(sweep.rows() == 200_000 && sweep.snapshot().unwrap().as_bytes().len() < 5000);
}

#[test]
fn the_default_burn_in_is_a_fifth_of_the_rows_that_have_a_target() {
    let desk = Desk::new();
    let x = noise(5000, 1);
    let y: Vec<f64> = (0..5000)
        .map(|row| if row >= 1000 && row % 50 == 0 { 1e5 + x[row] } else { f64::NAN })
        .collect();
    desk.write("data.csv", table(&[("x", &x), ("y", &y)]));
    for (flags, burn_in, scored) in [("", 16, 64), ("--holdout 0.2", 4000, 20)] {
        let record =
            desk.record(&format!("manyfit sweep data.csv --target y --learner rls {flags}"));
        assert_eq!(
            [&record["task"]["burn_in"], record["window_ends"].as_array().unwrap().last().unwrap()],
            [burn_in, scored]
        );
        assert!(record["best"]["scores"]["mse"].as_f64().unwrap() < 1e-4);
    }
    desk.fails("sweep data.csv --target y --burn-in 80", &["none of the 80"]);
}

#[test]
fn indicators_are_left_as_they_are_until_they_take_another_value() {
    // One level is common, one is first set after the burn-in, and one turns out to be a count.
    let levels = |row: i32| [row % 3 == 0, row > 150 && row % 7 == 0, row % 5 == 0].map(f64::from);
    let mut data = Data {
        task: Task::regression(3),
        x: (0..400).flat_map(levels).collect(),
        y: noise(400, 1),
    };
    data.x[3 * 40] = f64::NAN;
    data.x[3 * 200 + 2] = 2.0;
    let mut sweep = data.start("adagrad,rls", "lr=0.1", Backend::Cpu);
    sweep.learn(data.rows(0, 400)).unwrap();
    for (learner, unscaled) in [[true, true, false], [true; 3]].into_iter().enumerate() {
        let model = sweep.model(learner).unwrap();
        let coefficients = model.coefficients().unwrap();
        let ratios = [0, 1, 2].map(|feature| coefficients[feature] / model.weights()[feature]);
        let mean = data.y[..100].iter().sum::<f64>() / 100.0;
        let spread = (dot(&data.y[..100], &data.y[..100]) / 100.0 - mean * mean).sqrt();
        assert_eq!(ratios.map(|ratio| (ratio - spread).abs() < 1e-9), unscaled, "{ratios:?}");
    }
}

#[test]
fn a_missing_lag_is_the_last_known_value() {
    let desk = Desk::new();
    let t: Vec<f64> = (0..300).map(f64::from).collect();
    let mut u = noise(300, 1);
    [50, 120, 121, 122].iter().for_each(|&row| u[row] = u[row - 1]);
    let y: Vec<f64> = (0..300usize)
        .map(|row| 2.0 * u[row.saturating_sub(1)] - u[row.saturating_sub(2)])
        .collect();
    [50, 120, 121, 122].iter().for_each(|&row| u[row] = f64::NAN);
    desk.write("data.csv", table(&[("t", &t), ("u", &u), ("y", &y)]));
    desk.ok("sweep data.csv --target y --lags u=1-2 --learner rls -p forgetting=1 --rows 0:121 --burn-in 20 --out run");
    assert!(desk.ok("sweep --resume run").1.contains("last known value: 4"));
    assert!(desk.numbers("run/summary.csv", "mse")[0] < 1e-5);
    let predicted = column(&desk.ok("predict run data.csv").0, "prediction");
    let predicted: Vec<f64> = predicted[2..].iter().map(|cell| cell.parse().unwrap()).collect();
    assert_near(&predicted, &y[2..], 1e-3, "predictions");
}

#[test]
fn jitter_in_a_resting_column_is_not_its_scale() {
    let jitter = noise(300, 3);
    for (rest, size) in [(0.3, 4e-17), (0.0, 5e-17), (0.3, 3e-8), (0.0, 1e-9)] {
        let mut data = plane(3000);
        for (row, jitter) in jitter.iter().enumerate() {
            data.y[row] += rest - std::mem::replace(&mut data.x[2 * row + 1], rest + size * jitter);
        }
        let results =
            data.run("sgd,rls,kalman", "lr=0.02 forgetting=1 process_noise=0", Backend::Cpu);
        for learner in 0..3 {
            assert!(
                results.loss(learner) < [0.05, 0.013, 0.013][learner],
                "{size} {learner}: {}",
                results.loss(learner)
            );
        }
    }
}

#[test]
fn one_glitch_costs_one_row_wherever_it_is() {
    for (row, glitch) in [(0, 4294967295.0), (3, -3.4e38), (99, 65535.0), (100, 1e9), (700, 3.4e38)]
    {
        let mut data = plane(1000);
        data.x[2 * 50] = f64::NAN;
        let mut without = data.clone();
        without.y[row] = f64::NAN;
        data.x[2 * row] = glitch;
        let [found, wanted] =
            [data, without].map(|own| own.run("sgd,rls", "lr=0.02 forgetting=1", Backend::Cpu));
        assert_eq!(found.scored(), 899);
        (0..2).for_each(|learner| {
            assert_near(found.scores(learner), wanted.scores(learner), 0.05, row)
        });
    }
}

#[test]
fn a_second_wild_value_is_real_and_the_first_is_named() {
    let desk = Desk::new();
    let mut x: Vec<f64> = noise(2000, 1).iter().map(|x| 1e-4 * x).collect();
    x.iter_mut().skip(300).step_by(300).for_each(|dose| *dose += 1.0);
    let y: Vec<f64> = x.iter().zip(noise(2000, 2)).map(|(x, e)| 5.0 * x + 1e-4 * e).collect();
    desk.write("data.csv", table(&[("dose", &x), ("y", &y)]));
    let notes = desk.ok("sweep data.csv --target y --learner rls -p forgetting=1 --out run").1;
    assert!(notes.contains("glitches in \"dose\"") && notes.contains("nor learned: 1"), "{notes}");
    let slope: f64 = column(&desk.ok("export run").0, "coefficient")[0].parse().unwrap();
    assert_near(&[slope], &[5.0], 1e-3, "the slope");
}

#[test]
fn an_ensembles_resting_state_is_scaled_when_it_moves_however_it_is_batched() {
    let [mut pushes, jitter] = [1, 2].map(|seed| noise(1500, seed));
    // The first push is far smaller than the rest.
    pushes[300] = 0.01;
    let mut states = vec![0.0];
    for (step, push) in pushes.iter().enumerate() {
        states.push(if step < 300 { 1e-9 * jitter[step] } else { 0.9 * states[step] + 0.1 * push });
    }
    let desk = Desk::new();
    desk.write("data.csv", table(&[("c", &states[..1500]), ("u", &pushes)]));
    let command = "ensemble data.csv --state c --action u --burn-in 100 --heads 2 --learner rls,mlp -p window=30 -p hidden=8 -p lr=0.01 -p batch=4";
    desk.ok(&format!("{command} --out whole"));
    desk.ok(&format!("{command} --rows 0:303 --out parts"));
    desk.ok("ensemble --resume parts");
    let [whole, parts] =
        ["whole", "parts"].map(|run| desk.numbers(&format!("{run}/summary.csv"), "test_mse"));
    assert!(whole == parts && whole[0] < 3e-4 && whole[1] < 5e-3, "{whole:?} {parts:?}");
}

/// Sweeps data.csv with `rls` and no forgetting, and returns what `export` gives.
fn exported(desk: &Desk, flags: &str) -> Vec<f64> {
    desk.ok(&format!(
        "sweep data.csv --target y --learner rls -p forgetting=1 {flags} --out run --overwrite"
    ));
    column(&desk.ok("export run").0, "coefficient")
        .iter()
        .map(|cell| cell.parse().unwrap())
        .collect()
}

#[test]
fn rls_without_forgetting_is_least_squares_on_nearly_collinear_features_whatever_the_burn_in() {
    let desk = Desk::new();
    let a: Vec<f64> = noise(25, 1).iter().map(|value| 2000.0 + value).collect();
    let b: Vec<f64> = a.iter().zip(noise(25, 2)).map(|(a, noise)| a + 0.02 * noise).collect();
    let y: Vec<f64> = a.iter().zip(&b).map(|(a, b)| 30.0 * a - 29.0 * b - 1000.0).collect();
    desk.write("data.csv", table(&[("a", &a), ("b", &b), ("y", &y)]));
    for flags in ["", "--burn-in 0", "--burn-in 20"] {
        assert_near(&exported(&desk, flags)[..2], &[30.0, -29.0], 2e-3, flags);
    }
    let ridge = exported(&desk, "-p prior_variance=100");
    assert!(ridge[0] < 25.0, "a prior that is asked for stays: {ridge:?}");
}

#[test]
fn least_squares_shares_a_weight_evenly_between_copies_of_a_feature() {
    let desk = Desk::new();
    let a = noise(20_000, 1);
    let b: Vec<f64> = a.iter().map(|a| 3.0 * a).collect();
    let y: Vec<f64> = a.iter().zip(noise(20_000, 2)).map(|(a, noise)| 6.0 * a + noise).collect();
    desk.write("data.csv", table(&[("a", &a), ("b", &b), ("y", &y)]));
    assert_near(&exported(&desk, "")[..2], &[3.0, 1.0], 0.05, "copies");
}

#[test]
fn a_meter_keeps_its_digits_in_scores_predictions_and_coefficients() {
    let desk = Desk::new();
    let (mut level, mut rate) = (0.0, 0.0);
    let reading = |noise: &f64| {
        rate = 0.5 * rate + noise;
        level += 1e4 + rate;
        level
    };
    let y: Vec<f64> = noise(20_000, 1).iter().map(reading).collect();
    desk.write("data.csv", table(&[("y", &y)]));
    let coefficients = exported(&desk, "--lags y=1-2");
    assert_near(&coefficients[..2], &[1.5, -0.5], 0.02, "coefficients");
    assert_near(&desk.numbers("run/summary.csv", "mse"), &[1.0], 0.05, "mse");
    let lines = desk.ok("predict run data.csv --rows 19990:19993").0;
    let predicted: f64 = column(&lines, "prediction")[2].parse().unwrap();
    assert!((predicted - dot(&coefficients, &[y[19_991], y[19_990], 1.0])).abs() < 1e-3);
    assert!((predicted - y[19_992]).abs() < 5.0);
}

#[test]
fn a_row_that_is_not_learned_makes_no_learner_diverge_and_moves_no_baseline() {
    let mut data = plane(400);
    let mut weights = vec![1.0; 400];
    let results = |data: &Data, weights: &[f64], backend| {
        let mut sweep = data.start("sgd,rls,kalman,mlp", "lr=0.01 process_noise=1e-4", backend);
        sweep.learn(data.rows(0, 200)).unwrap();
        sweep.learn(Rows { weights: Some(&weights[200..]), ..data.rows(200, 400) }).unwrap();
        sweep.finish().unwrap()
    };
    weights[300] = 0.0;
    let wanted = FAST.map(|backend| results(&data, &weights, backend));
    (data.x[600], data.y[300]) = (1e30, 1e6);
    for (backend, wanted) in FAST.into_iter().zip(wanted) {
        let found = results(&data, &weights, backend);
        assert!(all_bits(&found) == all_bits(&wanted) && found.diverged_at(0).is_none());
        assert_eq!(found.baselines, wanted.baselines);
    }
}

#[test]
fn what_was_learned_of_a_column_is_carried_over_when_it_grows() {
    let sizes: [fn(usize) -> f64; 3] = [
        |row| if row < 1500 { 1.0 } else { 300.0 },
        |row| 300f64.powf(row as f64 / 3000.0),
        |row| if row == 1000 { 100.0 } else { 1.0 },
    ];
    for size in sizes {
        let mut data = plane(3000);
        for (row, (x, y)) in data.x.chunks_mut(2).zip(&mut data.y).enumerate() {
            *y += 3.0 * x[0] * (size(row) - 1.0);
            x[0] *= size(row);
        }
        let axes = "lr=0.01,0.03 batch=1,2";
        let reference = data.run("sgd,nlms", axes, Backend::Reference);
        assert!(
            reference.scores(reference.best())[0] < 0.1,
            "it is over 5 if the weights stay as they are"
        );
        for backend in FAST {
            let whole = data.run("sgd,nlms", axes, backend);
            assert_near(whole.weights(0), reference.weights(0), 1e-3, backend);
            let mut sweep = data.start("sgd,nlms", axes, backend);
            for first in (0..3000).step_by(751) {
                sweep.learn(data.rows(first, first + 751)).unwrap();
                sweep = Sweep::load(&sweep.snapshot().unwrap(), &backend.into()).unwrap();
            }
            assert_eq!(all_bits(&sweep.finish().unwrap()), all_bits(&whole));
        }
    }
}
