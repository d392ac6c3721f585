//! Times, horizons, the features that a sweep proposes, and the predictions that it makes as it goes.

use crate::support::*;

const RLS: &str = "--target y --learner rls -p forgetting=1";

/// The time of an hour in 2021, up to the end of February.
fn hour(number: usize) -> String {
    let (month, day) = if number / 24 < 31 { (1, number / 24 + 1) } else { (2, number / 24 - 30) };
    format!("2021-{month:02}-{day:02} {:02}:00", number % 24)
}

/// These `hours` of a daily cycle with an input and noise. From the hour `changed` on, all values differ.
fn load(hours: impl Iterator<Item = usize>, changed: usize) -> String {
    let (u, e) = (noise(1400, 1), noise(1400, 2));
    let line = |t: usize| {
        let shift = f64::from(t >= changed);
        let y = 100.0 + 10.0 * ((t % 24 * 7 % 24) as f64) + u[t] + e[t] + 30.0 * shift;
        format!(
            "{},{},{},{y}\n",
            hour(t),
            u[t] + shift,
            ["a", "b"][(t + usize::from(t >= changed)) % 2]
        )
    };
    "time,u,kind,y\n".to_string() + &hours.map(line).collect::<String>()
}

fn numbers(table: &str, name: &str) -> Vec<f64> {
    column(table, name).iter().map(|cell| cell.parse().unwrap_or(f64::NAN)).collect()
}

#[test]
fn lags_go_by_time_over_gaps() {
    // The target is the input of a day before, or the last one known by then.
    let u = noise(1400, 1);
    let is_there = |t: &usize| t % 13 != 5 && !(600..630).contains(t);
    let earlier = |t: usize| (0..=t.saturating_sub(24)).rfind(is_there).unwrap();
    let lines = (0..1400)
        .filter(is_there)
        .map(|t| format!("{},{},{}\n", hour(t), u[t], 2.0 * u[earlier(t)]));
    let desk = Desk::new();
    desk.write("data.csv", "time,u,y\n".to_string() + &lines.collect::<String>());
    let error = |flags| {
        desk.record(&format!("manyfit sweep data.csv {RLS} --lags u=24 {flags}"))["best"]["scores"]
            ["mse"]
            .as_f64()
            .unwrap()
    };
    assert!(error("--time time") < 1e-6 && error("") > 1.0);
}

#[test]
fn nothing_unknown_at_the_time_reaches_a_forecast() {
    let desk = Desk::new();
    let hours = || (0..1000).filter(|t| t % 17 != 3);
    desk.write("a.csv", load(hours(), usize::MAX));
    desk.write("b.csv", load(hours(), 800));
    let grids = [
        "",
        "--lags y=1-2 --lags u=0-1 --learner rls,sgd,kalman -p lr=log:1e-3:0.1:20",
        "--learner nlms -p batch=1,3 -p label_delay=0,2",
    ];
    for (horizon, grid) in [1, 5, 24].into_iter().zip(grids) {
        let [a, b] = ["a", "b"].map(|name| {
            let sweep = format!(
                "sweep {name}.csv --target y --time time --horizon {horizon} --one-hot kind {grid}"
            );
            desk.ok(&format!("{sweep} --predictions -")).0
        });
        let first_difference = a.lines().zip(b.lines()).find(|(a, b)| a != b).unwrap().0;
        assert!(
            first_difference.contains(&hour(800 + horizon).replace(' ', "T")),
            "{horizon} {grid}: {first_difference}"
        );
    }
}

#[test]
fn one_learners_predictions_are_those_that_were_scored() {
    let desk = Desk::new();
    let data = load(0..900, usize::MAX);
    desk.write("data.csv", &data);
    for (backend, flags) in [
        ("cpu", "--learner sgd -p lr=0.01 --lags y=1,24"),
        ("gpu", "--learner rls -p window=200 --time time --horizon 3 --known u"),
        ("reference", "--learner mlp -p batch=4 --delay 2"),
    ] {
        let record = desk.record(&format!("manyfit sweep data.csv --target y {flags} --backend {backend} --predictions out.csv --overwrite"));
        let errors = numbers(&desk.text("out.csv"), "prediction")
            .into_iter()
            .zip(numbers(&data, "y"))
            .map(|(a, b)| (a - b).powi(2));
        let errors: Vec<f64> = errors.filter(|error| !error.is_nan()).collect();
        assert_eq!(errors.len(), *record["window_ends"].as_array().unwrap().last().unwrap());
        assert_near(
            &[errors.iter().sum::<f64>() / errors.len() as f64],
            &[record["best"]["scores"]["mse"].as_f64().unwrap()],
            1e-3,
            flags,
        );
    }
    desk.fails(
        "sweep data.csv --target y --predictions out.csv",
        &["out.csv exists", "--overwrite"],
    );
    desk.fails(
        "sweep data.csv --target y --predictions data.csv --overwrite",
        &["would replace the input"],
    );
    desk.fails(
        "sweep data.csv --target y --predictions - --shard 0/2",
        &["--predictions", "--shard"],
    );
}

#[test]
fn the_default_forecast_finds_the_season_and_resumes_bit_for_bit() {
    let desk = Desk::new();
    let data = load(0..1400, usize::MAX);
    desk.write("data.csv", &data);
    let sweep = "sweep data.csv --target y --time time --horizon 6 --known u";
    let whole = desk.ok(&format!("{sweep} --out whole --predictions -")).0;
    let record = desk.json("whole/run.json");
    let seasonal = record["baselines"]
        .as_array()
        .unwrap()
        .iter()
        .find(|own| own["name"] == "seasonal naive")
        .unwrap();
    assert_near(
        &[seasonal["scores"][0].as_f64().unwrap()],
        &[4.0],
        0.1,
        "twice the variance of the input and the noise",
    );
    let [predicted, lower, upper, y] =
        [(&whole, "prediction"), (&whole, "lower"), (&whole, "upper"), (&data, "y")]
            .map(|(table, name)| numbers(table, name));
    let mean = |of: &dyn Fn(usize) -> f64| (900..1400).map(of).sum::<f64>() / 500.0;
    assert!(mean(&|row| (predicted[row] - y[row]).powi(2)) < 1.4, "the noise is 1");
    assert!((0.92..0.98).contains(&mean(&|row| (lower[row]..upper[row]).contains(&y[row]).into())));
    assert_eq!(
        desk.record(finding(&record, "Best", "command"))["best"]["scores"],
        record["best"]["scores"]
    );

    let first = desk.ok(&format!("{sweep} --rows 0:777 --out parts --predictions -")).0;
    let second = desk.ok("sweep --resume parts --predictions -").0;
    assert!(first + second.split_once('\n').unwrap().1 == whole);
    assert!(desk.bytes("parts/summary.csv") == desk.bytes("whole/summary.csv"));
}

#[test]
fn predict_goes_past_the_end_with_times_and_intervals() {
    let desk = Desk::new();
    let ends = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let e = noise(400, 1);
    let level = |month: usize| 10.0 * (month % 12) as f64 + 0.5 * month as f64;
    let lines = (0..360).map(|month| {
        let (year, leap) = (1990 + month / 12, usize::from(month % 48 == 25));
        format!(
            "{}/{}/{year},{}\n",
            ends[month % 12] + leap,
            month % 12 + 1,
            level(month) + 0.1 * e[month]
        )
    });
    desk.write("data.csv", "month,y\n".to_string() + &lines.collect::<String>());
    desk.ok("sweep data.csv --target y --time month --horizon 3 --learner rls --out run");
    let out = desk.ok("predict run data.csv").0;
    assert_eq!(column(&out, "time")[360..], ["2020-01-31", "2020-02-29", "2020-03-31"]);
    assert_near(
        &numbers(&out, "prediction")[360..],
        &[360, 361, 362].map(level),
        0.003,
        "forecasts",
    );
    let widths = numbers(&out, "upper").into_iter().zip(numbers(&out, "lower")).map(|(a, b)| a - b);
    assert!(widths.skip(360).all(|width| (0.3..1.5).contains(&width)));
}

#[test]
fn time_goes_back_only_when_clocks_do() {
    let desk = Desk::new();
    let quarters = |back_at: usize| {
        let e = noise(600, 1);
        let line = |row: usize| {
            let step = if row < back_at { row } else { row - 4 };
            format!(
                "2021-10-{:02} {:02}:{:02},{}\n",
                25 + step / 96,
                step / 4 % 24,
                step % 4 * 15,
                e[row]
            )
        };
        "time,y\n".to_string() + &(0..600).map(line).collect::<String>()
    };
    let sweep = format!("sweep data.csv {RLS} --time time --lags y=1");
    desk.write("data.csv", quarters(3 * 96 + 12));
    assert_eq!(desk.record(&format!("manyfit {sweep}"))["rows"], 599);
    desk.write("data.csv", quarters(3 * 96 + 48));
    desk.fails(
        &format!("{sweep} --out run"),
        &["row 336", "goes back from 2021-10-28T11:45:00 to 2021-10-28T11:00:00", "--series"],
    );
    assert!(desk.path("run/checkpoint.bin").exists());

    desk.write("data.csv", load((0..900).map(|row| row / 3), usize::MAX));
    desk.fails(&sweep, &["same time", "--series"]);
    desk.write("data.csv", "time,y\n01/02/2020,1\n02/02/2020,2\n03/02/2020,4\n04/02/2020,3\n");
    desk.fails(&sweep, &["--day-first"]);
    assert_eq!(desk.record(&format!("manyfit {sweep} --day-first"))["rows"], 3);
    desk.fails("sweep data.csv --target y --known time", &["--known", "--horizon"]);
}

#[test]
fn where_the_previous_value_wins_a_finding_gives_the_sweep_with_lags() {
    let walk = noise(1500, 1).into_iter().scan([0.0; 2], |[level, pace], step| {
        *pace = 0.9 * *pace + step;
        *level += *pace;
        Some(*level)
    });
    let desk = Desk::new();
    desk.write("data.csv", table(&[("x", &noise(1500, 2)), ("y", &walk.collect::<Vec<_>>())]));
    let plain = desk.record("manyfit sweep data.csv --target y --learner rls");
    let lagged = desk.record(finding(&plain, "Lags", "command"));
    assert!(lagged["best"]["scores"]["mse"].as_f64().unwrap() < 1.15, "the noise is 1");
    assert_eq!(finding(&lagged, "Lags", "text"), "");
}

#[test]
fn every_row_of_a_stretch_without_targets_has_its_own_prediction() {
    // One stretch is in the burn-in, and one follows it in the same block of rows.
    let x = noise(600, 1);
    let line = |t: usize| match t {
        10..14 | 200..204 => format!("{t},{},\n", x[t]),
        _ => format!("{t},{},{}\n", x[t], 3.0 * x[t] + 1.0),
    };
    let desk = Desk::new();
    desk.write("data.csv", "t,x,y\n".to_string() + &(0..600).map(line).collect::<String>());
    let expected: Vec<f64> = x[150..].iter().map(|x| 3.0 * x + 1.0).collect();
    for flags in ["--drop t", "--time t", "--time t --holdout 0.75"] {
        let lines = desk.ok(&format!("sweep data.csv {RLS} {flags} --predictions -")).0;
        assert_near(&numbers(&lines, "prediction")[160..], &expected[10..], 1e-2, flags);
    }
}

#[test]
fn predict_says_how_much_history_it_lacks() {
    let desk = Desk::new();
    desk.write("data.csv", load(0..400, usize::MAX));
    desk.write("recent.csv", load(390..400, usize::MAX));
    desk.ok(&format!("sweep data.csv {RLS} --time time --lags y=1,24 --out run"));
    assert!(desk.ok("predict run recent.csv").1.contains("need 24 earlier steps"));
}
