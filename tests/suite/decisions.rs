//! Honest selection, and using the winner.

use manyfit::*;

use crate::support::*;

#[test]
fn a_gain_is_claimed_on_pure_noise_in_at_most_one_run_in_twenty() {
    let kinds = [
        (Loss::Squared, "mse"),
        (Loss::Squared, "mae"),
        (Loss::Quantile, "pinball"),
        (Loss::Logistic, "log_loss"),
        (Loss::Logistic, "accuracy"),
    ];
    for (loss, score) in kinds {
        let claims = (0..100).filter(|&seed| {
            let rows = [150, 600, 2500][seed as usize % 3];
            let mut data = Data::new(loss, 3, rows);
            // A skewed target, whose mean is a poor guess at its median.
            let target = |y: f64| if loss.classifies() { f64::from(y > 0.5) } else { y.exp() };
            data.y = noise(rows as usize, 100 + seed).into_iter().map(target).collect();
            let axes = ["lr=log:1e-3:1:16", "schedule=constant,inverse-sqrt", "quantile=0.8"];
            let axes = &axes[..2 + usize::from(loss == Loss::Quantile)];
            let grid = Grid::parse(&data.task, &["sgd", "adagrad"], axes).unwrap();
            let mut sweep = Sweep::new(grid.with_rank_by(score), Backend::Cpu).unwrap();
            sweep.learn(data.rows(0, data.len())).unwrap();
            Verdict::new(&sweep.finish().unwrap()).honest.unwrap().beats_baseline
        });
        let claims = claims.count();
        assert!(claims <= 5, "{score}: {claims} of 100");
    }
}

#[test]
fn pure_noise_shows_no_gain_over_the_baseline() {
    for seed in 0..10 {
        let mut data = Data::plain(&Stream { seed, ..stationary(5, 2000) });
        data.y = Stream { seed: seed + 100, ..stationary(1, 2000) }.generate().x;
        data.task = Task::regression(5);
        let honest = Verdict::new(&data.run("sgd,adam,rls", "", Backend::Cpu)).honest.unwrap();
        assert!(!honest.beats_baseline, "seed {seed}: {honest:?}");
    }
}

#[test]
fn the_choice_looks_only_at_the_earlier_half() {
    let mut data = Data::new(Loss::Squared, 4, 4116);
    let judge = |data: &Data| {
        Verdict::new(&data.run("sgd", "lr=log:1e-4:0.2:40", Backend::Cpu)).honest.unwrap()
    };
    let before = judge(&data);
    assert!(before.beats_baseline && before.early_rows == 2048);
    data.y[2068..]
        .iter_mut()
        .zip(stationary(1, 2048).generate().x)
        .for_each(|(y, noise)| *y += 9.0 * noise);
    let after = judge(&data);
    assert_eq!((after.choice, after.early_loss), (before.choice, before.early_loss));
    assert!(after.late_loss > 50.0);
}

#[test]
fn following_the_leader_beats_every_fixed_learner_across_a_change_of_regime() {
    let [mut data, fast] = [(0.0, 1.0), (0.05, 0.1)].map(|(drift, noise)| {
        Data::plain(&Stream { kind: StreamKind::Drift, drift, noise, ..stationary(6, 10_000) })
    });
    data.x.extend(fast.x);
    data.y.extend(fast.y);
    let results = data.run("sgd", "lr=log:1e-3:0.2:50", Backend::Cpu);
    let own = Verdict::new(&results).following.unwrap();
    assert!(own.loss < 0.9 * own.best_fixed_loss, "{} and {}", own.loss, own.best_fixed_loss);
    assert!(own.leaders[20] + 15 < own.leaders[own.leaders.len() - 1]);
}

#[test]
fn near_settings_are_tied_and_seeds_are_averaged() {
    let data = Data::new(Loss::Squared, 4, 5000);
    let verdict = Verdict::new(&data.run("sgd", "lr=1e-4,0.019,0.02,0.021,0.3,9", Backend::Cpu));
    assert!(verdict.tied[1..4].iter().filter(|&&tied| tied).count() >= 2);
    assert_eq!([verdict.tied[0], verdict.tied[4], verdict.tied[5]], [false; 3]);

    let results =
        data.run("sgd", "lr=0.001,0.02 replay=fifo replay_size=10 seed=0,1,2", Backend::Cpu);
    let verdict = Verdict::new(&results);
    assert_eq!((verdict.winner, verdict.seeds), (3, 3));
    assert_eq!(verdict.tied, [false, false, false, true, true, true]);
}

#[test]
fn the_printed_commands_extend_the_grid_and_reproduce_the_winner() {
    let desk = Desk::new();
    desk.write(
        "my data's.csv",
        desk.ok("stream drift,rows=3000,features=2").0.replace("x0", "$(a b)"),
    );
    for learner in ["sgd -p lr=log:1e-4:2e-3:5", "rls -p forgetting=0.999,0.9999"] {
        let first = desk.record(&format!(
            "manyfit sweep \"my data's.csv\" --target y --features '$(a b),x1' --learner {learner}"
        ));
        let follow = |topic: &str| {
            desk.record(finding(&first, topic, "command"))["best"]["scores"]["mse"]
                .as_f64()
                .unwrap()
        };
        assert!(first["findings"].to_string().contains("Chosen on the first "));
        assert_eq!(follow("Best"), first["best"]["scores"]["mse"]);
        assert!(follow("Edge") < 0.95 * follow("Best"));
    }
    assert!(
        desk.ok("sweep stream:correlated --learner sgd -p lr=1e-9,1e-8")
            .0
            .contains("No learner beats")
    );
}

#[test]
fn auc_and_brier_are_those_of_the_predictions() {
    let desk = Desk::new();
    desk.write("data.csv", desk.ok("stream classes,rows=3000,features=2").0);
    desk.ok("sweep data.csv --target y --holdout 0.5 --learner sgd -p lr=0.01 --out run");
    desk.write("predicted.csv", desk.ok("predict run data.csv --rows 1500:").0);
    let rows: Vec<(f64, f64)> = desk
        .numbers("predicted.csv", "p_1")
        .into_iter()
        .zip(desk.numbers("data.csv", "y").split_off(1500))
        .collect();
    let of = |class: f64| rows.iter().filter(move |row| row.1 == class).map(|row| row.0);
    let pairs: Vec<bool> = of(1.0).flat_map(|high| of(0.0).map(move |low| high > low)).collect();
    let wanted = [
        pairs.iter().filter(|&&right| right).count() as f64 / pairs.len() as f64,
        rows.iter().map(|(p, y)| (p - y).powi(2)).sum::<f64>() / 1500.0,
    ];
    let quality = &desk.json("run/run.json")["leaders"]["quality"][0];
    assert_near(
        &["auc", "brier"].map(|name| quality[name].as_f64().unwrap()),
        &wanted,
        1e-4,
        "quality",
    );
    let gap = |tenth: usize| {
        rows.iter()
            .filter(|row| (row.0 * 10.0) as usize == tenth)
            .map(|(p, y)| p - y)
            .sum::<f64>()
            .abs()
    };
    assert_near(
        &[quality["calibration_error"].as_f64().unwrap()],
        &[(0..10).map(gap).sum::<f64>() / 1500.0],
        1e-3,
        "calibration",
    );
}

#[test]
fn predict_and_the_coefficients_reproduce_the_engines_predictions() {
    let desk = Desk::new();
    let data = Data::new(Loss::Squared, 2, 1000);
    let line = |(x, y): (&[f64], f64)| {
        format!("{},{},{}\n", 500.0 + 20.0 * x[0], x[1] / 100.0, 7.0 + 3.0 * y + x[0] * x[1])
    };
    desk.write("data.csv", "a,b,y\n".to_string() + &data.each().map(line).collect::<String>());
    desk.ok("sweep data.csv --target y --features a,b --lags y=1 --poly 2 --poly-of a,b --holdout 0.2 --learner sgd,adam,rls,kalman,mlp -p lr=0.003 -p epochs=2 --out run");
    let [a, b, y] = ["a", "b", "y"].map(|name| desk.numbers("data.csv", name));
    for (learner, mse) in desk.numbers("run/summary.csv", "mse").into_iter().enumerate() {
        let predicted =
            column(&desk.ok(&format!("predict run data.csv --learner {learner}")).0, "prediction");
        assert_eq!((predicted.len(), &*predicted[0]), (1000, ""));
        let predicted: Vec<f64> =
            predicted[800..].iter().map(|cell| cell.parse().unwrap()).collect();
        let squares = predicted.iter().zip(&y[800..]).map(|(found, y)| (found - y).powi(2));
        assert_near(&[squares.sum::<f64>() / 200.0], &[mse], 1e-5, learner);
        if learner < 4 {
            desk.write("coefficients.csv", desk.ok(&format!("export run --learner {learner}")).0);
            assert_eq!(
                desk.column("coefficients.csv", "feature"),
                ["a", "b", "y[t-1]", "a*a", "a*b", "b*b", "intercept"]
            );
            let coefficients = desk.numbers("coefficients.csv", "coefficient");
            let by_hand = (800..1000).map(|t| {
                dot(
                    &coefficients,
                    &[a[t], b[t], y[t - 1], a[t] * a[t], a[t] * b[t], b[t] * b[t], 1.0],
                )
            });
            assert_near(&by_hand.collect::<Vec<_>>(), &predicted, 1e-9, learner);
        }
    }
}

#[test]
fn predict_matches_columns_by_name_and_gives_intervals_that_cover() {
    let desk = Desk::new();
    desk.write("data.csv", desk.ok("stream stationary,rows=3000,features=2").0);
    desk.ok("sweep data.csv --target y --rows 0:1000 --learner rls -p forgetting=1 --out run");
    let [x0, x1] = ["x0", "x1"].map(|name| desk.column("data.csv", name));
    desk.write(
        "new.csv",
        "x1;extra;x0\n".to_string()
            + &x0.iter().zip(&x1).map(|(x0, x1)| format!("{x1};text;{x0}\n")).collect::<String>(),
    );
    desk.write("predicted.csv", desk.ok("predict run new.csv --level 0.9").0);
    assert_eq!(desk.text("predicted.csv"), desk.ok("predict run data.csv --level 0.9").0);
    let [lower, upper] = ["lower", "upper"].map(|name| desk.numbers("predicted.csv", name));
    let covered = desk
        .numbers("data.csv", "y")
        .iter()
        .zip(lower.iter().zip(upper))
        .filter(|&(y, (low, high))| low < y && *y < high)
        .count();
    assert!((2620..2780).contains(&covered), "{covered}");
    desk.write("short.csv", "x0\n1\n2\n");
    desk.fails("predict run short.csv", &["\"x1\""]);
    desk.fails("predict run new.csv --learner 1", &["no learner 1"]);
}

#[test]
fn a_free_run_sees_no_target_after_its_warm_up() {
    let (desk, mut y, mut rows) = (Desk::new(), 0.0, Vec::new());
    for u in stationary(1, 400).generate().x {
        y = 0.8 * y - 0.02 * y * y * y + 0.5 * u;
        rows.push((u, y));
    }
    let table = |known: usize| {
        "u,y\n".to_string()
            + &rows
                .iter()
                .enumerate()
                .map(|(t, (u, y))| format!("{u},{}\n", if t < known { *y } else { 99.0 }))
                .collect::<String>()
    };
    desk.write("log.csv", table(400));
    desk.write("hidden.csv", table(5));
    desk.ok("sweep log.csv --target y --lags y=1 --lags u=0 --poly 3 --poly-of y=1 --learner rls -p forgetting=1 --out run");
    let (simulated, said) = desk.ok("predict run hidden.csv --free-run --warm-up 5");
    assert!(said.contains("root mean squared error is 9"), "{said}");
    let simulated: Vec<f64> =
        column(&simulated, "prediction")[5..].iter().map(|cell| cell.parse().unwrap()).collect();
    assert_near(&simulated, &desk.numbers("log.csv", "y")[5..], 1e-3, "the simulation");
}

#[test]
fn no_name_or_label_becomes_a_formula() {
    let desk = Desk::new();
    let text = desk.ok("stream classes,rows=300,features=1").0;
    desk.write(
        "data.csv",
        text.replace("x0", "@SUM(A1)").replace(",0\n", ",=1+1\n").replace(",1\n", ",-cmd\n"),
    );
    desk.ok("sweep data.csv --target y --learner sgd -p lr=0.1 --out run");
    assert!(
        column(&desk.ok("predict run data.csv").0, "prediction")
            .iter()
            .all(|label| label == "'=1+1" || label == "'-cmd")
    );
    assert_eq!(column(&desk.ok("export run").0, "feature")[0], "'@SUM(A1)");
}

#[test]
#[cfg(unix)]
fn the_command_keeps_a_shells_habits() {
    let desk = Desk::new();
    let done =
        desk.shell("($M stream drift,rows=9000000; echo $? >&2) | head -1").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&done.stderr), "0\n", "a closed pipe is no error");
    assert!(desk.ok("completions bash").0.contains("--burn-in"));
    assert!(desk.ok("sweep --help").0.contains("process_noise"));
    let (out, err) = desk.ok("sweep stream:classes --learner sgd --json --out run");
    assert!(
        serde_json::from_str::<serde_json::Value>(&out).unwrap() == desk.json("run/run.json")
            && !err.contains('\x1b')
    );
    let page = desk.bytes("run/report.html");
    std::fs::remove_file(desk.path("run/report.html")).unwrap();
    desk.ok("report run");
    assert!(desk.bytes("run/report.html") == page);
}

#[test]
fn bench_checks_and_times_each_device() {
    let desk = Desk::new();
    let table =
        desk.ok("bench --learner rls,mlp --features 3 --learners 8,70 --seconds 1 --out bench").0;
    let found = desk.json("bench/bench.json");
    for (index, device) in found["devices"].as_array().unwrap().iter().enumerate() {
        let rung =
            found["rungs"].as_array().unwrap().iter().find(|rung| rung["device"] == index).unwrap();
        assert!(
            rung["updates_per_second"].as_f64().unwrap() > 0.0
                && rung["spent"]["compute"].as_f64().unwrap() > 0.0
        );
        assert!(device["software"] == false || table.contains("software gpu"));
    }
    assert!(
        found["devices"].as_array().unwrap().len() >= 3
            && desk.text("bench/bench.html").contains("Plotly")
    );
}
