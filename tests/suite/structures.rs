//! Lags and terms as settings, free runs as a score, and the covariance that is exported.

use crate::support::*;

const SWEEP: &str = "sweep data.csv --target y";

/// A second-order system whose input acts two rows late, seen through `sensor_noise`.
fn system(rows: usize, sensor_noise: f64) -> Desk {
    let (u, e) = (noise(rows, 1), noise(rows, 2));
    let mut y = vec![0.0; rows];
    for t in 2..rows {
        y[t] = 1.2 * y[t - 1] - 0.5 * y[t - 2] + u[t - 2] + 0.1 * e[t];
    }
    let y: Vec<f64> =
        y.iter().zip(noise(rows, 3)).map(|(y, e)| 50.0 + y + sensor_noise * e).collect();
    let desk = Desk::new();
    desk.write("data.csv", table(&[("u", &u), ("y", &y)]));
    desk
}

#[test]
fn a_learner_among_structures_equals_the_same_learner_alone() {
    let desk = system(700, 0.0);
    let learners = "--learner rls,adam,mlp -p lr=0.01 -p hidden=8 -p label_delay=0 -p replay=fifo";
    for backend in ["reference", "cpu", "gpu"] {
        let common = format!("{SWEEP} {learners} --backend {backend} --overwrite");
        desk.ok(&format!("{common} -p lags:y=1,1-2+5 -p lags:u=none,2 -p poly=1,2 --out all"));
        let [of_y, of_u, degrees, errors] =
            ["lags:y", "lags:u", "poly", "mse"].map(|name| desk.column("all/summary.csv", name));
        for (lags, poly, flags) in [
            (["1", "2"], "2", "--lags y=1 --lags u=2 --poly 2 --rows 3:"),
            (["1-2+5", "none"], "1", "--lags y=1-2,5"),
        ] {
            desk.ok(&format!("{common} {flags} --out one"));
            let same = (0..errors.len())
                .filter(|&row| [&of_y[row], &of_u[row]] == lags && degrees[row] == poly);
            let found: Vec<&String> = same.map(|row| &errors[row]).collect();
            assert_eq!(
                found,
                desk.column("one/summary.csv", "mse").iter().collect::<Vec<_>>(),
                "{backend} {flags}"
            );
        }
    }
}

#[test]
fn the_right_orders_win_and_predict_needs_only_their_history() {
    let desk = system(3000, 0.0);
    let axes = "--learner rls -p forgetting=1 -p lags:y=1,1-2,1-2+40 -p lags:u=0-1,2,3-4";
    let record = desk.record(&format!("manyfit {SWEEP} {axes} --out run"));
    assert_eq!(record["best"]["settings"]["lags:y"], "1-2");
    assert_eq!(record["best"]["settings"]["lags:u"], "2");
    let again = desk.record(finding(&record, "Best", "command"));
    assert_eq!(again["best"]["scores"]["mse"], record["best"]["scores"]["mse"]);

    let exported = desk.ok("export run").0;
    assert_eq!(column(&exported, "feature"), ["y[t-1]", "y[t-2]", "u[t-2]", "intercept"]);
    let found: Vec<f64> =
        column(&exported, "coefficient").iter().map(|cell| cell.parse().unwrap()).collect();
    assert_near(&found[..3], &[1.2, -0.5, 1.0], 0.01, "coefficients");
    let predictions = column(&desk.ok("predict run data.csv").0, "prediction");
    assert_eq!(predictions.iter().position(|cell| !cell.is_empty()), Some(2));
    // A summary's rows can be run again.
    desk.ok(&format!("{SWEEP} --settings run/summary.csv --out again"));
    assert_eq!(desk.column("again/summary.csv", "mse"), desk.column("run/summary.csv", "mse"));
}

#[test]
fn structures_resume_and_merge_bit_for_bit() {
    let desk = system(900, 0.0);
    let sweep = format!(
        "{SWEEP} --learner rls,sgd -p lags:y=1,1-2 --lags u=2 -p fourier=0,8 -p length_scale=1,3 -p epochs=1,2 --delay 2"
    );
    desk.ok(&format!("{sweep} --out whole"));
    desk.ok(&format!("{sweep} --rows 0:555 --out parts"));
    desk.ok("sweep --resume parts");
    (0..5).for_each(|shard| _ = desk.ok(&format!("{sweep} --shard {shard}/5 --out shard{shard}")));
    desk.ok("merge shard0 shard1 shard2 shard3 shard4 --out merged");
    assert_eq!(desk.column("whole/summary.csv", "mse").len(), 18);
    for (folder, file) in ["parts", "merged"]
        .into_iter()
        .flat_map(|folder| ["summary.csv", "weights.npy"].map(|file| (folder, file)))
    {
        assert!(
            desk.bytes(&format!("{folder}/{file}")) == desk.bytes(&format!("whole/{file}")),
            "{folder}/{file}"
        );
    }
}

#[test]
fn the_free_run_score_is_what_predict_simulates() {
    let desk = system(2100, 0.5);
    let sweep = format!(
        "{SWEEP} --learner rls -p forgetting=1 -p prior_variance=100 --lags y=1-2 --lags u=2 --burn-in 0 --scale none"
    );
    desk.ok(&format!("{sweep} --out whole"));
    // The last five whole stretches, in scored rows, which begin after two of history.
    let starts = [896, 1024, 1280, 1536, 1792, 2048];
    let mut squares = 0.0;
    for ends in starts.windows(2) {
        desk.ok(&format!("{sweep} --rows 0:{} --out part --overwrite", ends[0] + 2));
        let (_, said) = desk.ok(&format!(
            "predict part data.csv --free-run --rows {}:{}",
            ends[0],
            ends[1] + 2
        ));
        let error: f64 =
            said.trim().trim_end_matches('.').rsplit(' ').next().unwrap().parse().unwrap();
        squares += error * error * (ends[1] - ends[0]) as f64;
    }
    assert_near(
        &desk.numbers("whole/summary.csv", "free_run_mse"),
        &[squares / (2048.0 - 896.0)],
        1e-3,
        "free run",
    );
}

#[test]
fn the_free_run_can_choose_another_winner_than_one_step_does() {
    // The noise is smooth, so the last value predicts one step best, and simulates badly.
    let u = noise(6000, 1);
    let drift = noise(6000, 2).into_iter().scan(0.0, |level, step| {
        *level = 0.98 * *level + 0.5 * step;
        Some(*level)
    });
    let y: Vec<f64> = u.iter().zip(drift).map(|(u, drift)| 2.0 * u + drift).collect();
    let desk = Desk::new();
    desk.write("data.csv", table(&[("u", &u), ("y", &y)]));
    let sweep =
        format!("manyfit {SWEEP} --learner rls -p forgetting=1 --lags u=0 -p lags:y=none,1");
    assert_eq!(desk.record(&sweep)["best"]["settings"]["lags:y"], "1");
    let simulated = desk.record(&format!("{sweep} --rank-by free_run_mse"));
    assert_eq!(
        [&simulated["best"]["settings"]["lags:y"], &simulated["to_freeze"]["settings"]["lags:y"]],
        ["none"; 2]
    );
}

#[test]
fn the_covariance_is_that_of_least_squares_in_the_inputs_units() {
    let x: Vec<f64> = noise(800, 1).iter().map(|x| 20.0 + 5.0 * x).collect();
    let y: Vec<f64> = x.iter().zip(noise(800, 2)).map(|(x, e)| 300.0 * x + 40.0 * e).collect();
    let desk = Desk::new();
    desk.write("data.csv", table(&[("x", &x), ("y", &y)]));
    desk.ok(&format!("{SWEEP} --learner rls,sgd -p forgetting=1 --poly 2 --out run"));
    let mut gram = identity(3, 0.0);
    x.iter().for_each(|x| add_outer(&mut gram, 1.0, &[*x, x * x, 1.0]));
    let exported = desk.ok("export run --covariance --learner 0").0;
    for (name, wanted) in ["x", "x*x", "intercept"].into_iter().zip(inverse(gram)) {
        let found: Vec<f64> =
            column(&exported, name).iter().map(|cell| cell.parse().unwrap()).collect();
        assert_near(&found, &wanted, 1e-3, name);
    }
    desk.fails("export run --covariance --learner 1", &["only rls, kalman and laplace"]);
}

#[test]
fn what_cannot_be_swept_is_refused_by_name() {
    let desk = system(300, 0.0);
    for (flags, parts) in [
        ("-p lags:y=0-1", &["lags:y", "from 1"][..]),
        ("-p lags:y=a", &["lags:y", "1-3+24"]),
        ("-p lags:z=1", &["\"z\""]),
        ("-p lags:y=lin:1:3:3", &["lags:y", "list"]),
        ("--poly 2 -p poly=2,3", &["--poly", "twice"]),
        ("-p poly=2 -p fourier=4", &["--poly", "--fourier"]),
        ("-p length_scale=1,2", &["length_scale", "with fourier"]),
        ("-p sharing=each", &["sharing", "--series"]),
        ("-p feature_set=recent", &["feature_set", "--horizon"]),
        ("--rank-by free_run_mse", &["--rank-by", "lags of a numeric target"]),
    ] {
        desk.fails(&format!("{SWEEP} {flags}"), parts);
    }
    desk.fails("ensemble stream:pendulum,rows=300 -p poly=1,2", &["--poly", "ensemble"]);
}
