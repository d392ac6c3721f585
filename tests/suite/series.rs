//! Many series in one table: each with its own learners, or sharing them.

use crate::support::*;

const LAGS: &str = "--target y --time t --lags y=1 --lags x=0";
/// Each series' first step, length and size.
const SERIES: [(usize, usize, f64); 4] =
    [(0, 640, 1.0), (0, 90, 1e3), (200, 333, 1e-2), (30, 400, 7.0)];

/// Each row's series, step and line. Every series is the same system in other units, with some gaps.
fn rows() -> Vec<(usize, usize, String)> {
    let mut all = Vec::new();
    for (series, &(first, length, size)) in SERIES.iter().enumerate() {
        let (x, e) = (noise(length, 2 * series as u64), noise(length, 2 * series as u64 + 1));
        let mut level = 0.0;
        for age in 0..length {
            level = 0.6 * level + x[age] + 0.1 * e[age];
            let y =
                if age % 97 == 50 { String::new() } else { ((level + 20.0) * size).to_string() };
            all.extend((age % 89 != 40).then(|| {
                (series, first + age, format!("s{series},{},{},{y}\n", first + age, x[age] * size))
            }));
        }
    }
    all
}

fn desk() -> Desk {
    let desk = Desk::new();
    let write = |name: &str, rows: &[(usize, usize, String)]| {
        desk.write(
            name,
            "id,t,x,y\n".to_string() + &rows.iter().map(|row| &*row.2).collect::<String>(),
        );
    };
    let mut rows = rows();
    write("stacked.csv", &rows);
    rows.chunk_by(|a, b| a.0 == b.0).for_each(|own| write(&format!("s{}.csv", own[0].0), own));
    rows.sort_by_key(|row| row.1);
    write("interleaved.csv", &rows);
    desk
}

#[test]
fn a_series_with_its_own_learners_equals_that_series_alone() {
    let desk = desk();
    for (backend, flags) in [
        ("cpu", "--learner rls,kalman,sgd -p lr=0.01,0.1 --delay 2"),
        ("gpu", "--learner rls -p forgetting=1 --horizon 2 --known x"),
        ("reference", "--learner mlp -p hidden=4 -p replay=fifo -p poly=1,2"),
    ] {
        let common = format!("{LAGS} {flags} --backend {backend}");
        for file in ["stacked", "interleaved"] {
            desk.ok(&format!(
                "sweep {file}.csv {common} --series id -p sharing=each --out {file} --overwrite"
            ));
            let [names, learners] =
                ["series", "learner"].map(|name| desk.column(&format!("{file}/series.csv"), name));
            let errors = desk.numbers(&format!("{file}/series.csv"), "mse");
            assert_eq!(names.len(), SERIES.len());
            for ((name, learner), error) in names.iter().zip(learners).zip(errors) {
                let alone = desk.record(&format!("manyfit sweep {name}.csv {common}"));
                assert_eq!(alone["best"]["learner"].to_string(), learner);
                // Only the segments in which errors are summed differ.
                assert_near(
                    &[error],
                    &[alone["best"]["scores"]["mse"].as_f64().unwrap()],
                    1e-5,
                    (flags, file, name),
                );
            }
        }
    }
}

#[test]
fn a_large_series_does_not_decide_the_ranking() {
    // The large series needs a short memory, and three small ones a long one.
    let lines = (0..4u64).flat_map(|series| {
        let rows = noise(1000, series).into_iter().zip(noise(1000, series + 9)).enumerate();
        rows.map(move |(t, (x, e))| match series {
            0 => format!("0,{x},{}\n", 1e4 * (x * (1.0 + 0.2 * (t as f64 / 50.0).sin()) + 0.1 * e)),
            _ => format!("{series},{x},{}\n", x + e),
        })
    });
    let desk = Desk::new();
    desk.write("data.csv", "id,x,y\n".to_string() + &lines.collect::<String>());
    let sweep = "manyfit sweep data.csv --target y --series id --learner rls -p sharing=each -p window=10,1000";
    assert_eq!(desk.record(&format!("{sweep} --out run"))["best"]["learner"], 1);
    assert_eq!(desk.column("run/series.csv", "learner"), ["0", "1", "1", "1"]);
    assert_eq!(desk.record(&format!("{sweep} --rank-by mse"))["best"]["learner"], 0);
}

#[test]
fn pooled_series_keep_their_own_scales() {
    let desk = desk();
    let record = desk.record(&format!("manyfit sweep interleaved.csv {LAGS} --series id --learner rls -p forgetting=1 --out run --predictions live.csv"));
    assert_eq!(
        record["best"]["settings"]["sharing"],
        serde_json::Value::Null,
        "pooled is the default"
    );
    assert!(desk.numbers("run/series.csv", "relative_loss").iter().all(|&share| share < 0.1));
    let number = |cell: &String| cell.parse().unwrap_or(f64::NAN);
    let y: Vec<f64> = desk.column("interleaved.csv", "y").iter().map(number).collect();
    let errors = desk
        .column("live.csv", "prediction")
        .iter()
        .map(number)
        .zip(&y)
        .map(|(a, b)| (a - b).powi(2))
        .collect::<Vec<_>>();
    let scored: Vec<f64> = errors.into_iter().filter(|error| !error.is_nan()).collect();
    assert_near(
        &[scored.iter().sum::<f64>() / scored.len() as f64],
        &[record["best"]["scores"]["mse"].as_f64().unwrap()],
        1e-4,
        "mse",
    );

    let frozen = desk.ok("predict run s2.csv").0;
    let wanted: Vec<f64> = desk.column("s2.csv", "y")[60..88].iter().map(number).collect();
    assert_near(
        &column(&frozen, "prediction")[60..88].iter().map(number).collect::<Vec<_>>(),
        &wanted,
        0.02,
        "frozen",
    );
    desk.write("new.csv", desk.text("s2.csv").replace("s2", "s9"));
    let (out, said) = desk.ok("predict run new.csv");
    assert!(column(&out, "prediction").iter().all(String::is_empty) && said.contains("\"s9\""));
}

#[test]
fn joined_series_are_one_least_squares_fit_whose_lags_never_cross() {
    let mut lines = String::new();
    for run in 0..40 {
        let mut y = 20.0 * noise(1, run)[0];
        for (u, e) in noise(30, 100 + run).into_iter().zip(noise(30, 200 + run)) {
            lines += &format!("{run},{u},{y}\n");
            y = 0.9 * y + 0.5 * u + 0.01 * e;
        }
    }
    let desk = Desk::new();
    desk.write("data.csv", "run,u,y\n".to_string() + &lines);
    let record = desk
        .record("manyfit sweep data.csv --target y --lags y=1 --lags u=1 --series run --out run");
    assert_eq!(record["best"]["settings"]["sharing"], "joined");
    let found: Vec<f64> = column(&desk.ok("export run").0, "coefficient")
        .iter()
        .map(|cell| cell.parse().unwrap())
        .collect();
    assert_near(&found, &[0.9, 0.5, 0.0], 2e-3, "coefficients");
}

#[test]
fn series_resume_and_merge_bit_for_bit() {
    let desk = desk();
    let sweep = format!(
        "sweep interleaved.csv {LAGS} --series id --horizon 2 --known x --learner rls,sgd -p sharing=pooled,each,joined -p batch=1,3"
    );
    let whole = desk.ok(&format!("{sweep} --out whole --predictions -")).0;
    let first = desk.ok(&format!("{sweep} --rows 0:501 --out parts --predictions -")).0;
    let second = desk.ok("sweep --resume parts --predictions -").0;
    assert!(first + second.split_once('\n').unwrap().1 == whole);
    (0..4).for_each(|shard| _ = desk.ok(&format!("{sweep} --shard {shard}/4 --out shard{shard}")));
    desk.ok("merge shard0 shard1 shard2 shard3 --out merged");
    for (folder, file) in ["parts", "merged"]
        .into_iter()
        .flat_map(|folder| ["summary.csv", "series.csv", "curves.npy"].map(|file| (folder, file)))
    {
        assert!(
            desk.bytes(&format!("{folder}/{file}")) == desk.bytes(&format!("whole/{file}")),
            "{folder}/{file}"
        );
    }
    assert_eq!(desk.ok("predict merged stacked.csv").0, desk.ok("predict whole stacked.csv").0);
}

#[test]
fn no_series_sees_another_ones_future() {
    let desk = desk();
    let sweep = format!("{LAGS} --series id --horizon 3 --known x --learner rls -p forgetting=1");
    let changed = desk.text("interleaved.csv").replace("\ns0,300,", "\ns0,300,1");
    let changed = changed.replace("\ns0,300,1-", "\ns0,300,1");
    desk.write("changed.csv", changed);
    let [a, b] = ["interleaved", "changed"]
        .map(|file| desk.ok(&format!("sweep {file}.csv {sweep} --predictions -")).0);
    let differing = a.lines().zip(b.lines()).filter(|(a, b)| a != b && !a.contains("s0"));
    assert_eq!(differing.map(|(line, _)| line.split(',').nth(2).unwrap()).next(), Some("303"));
    desk.fails(&format!("sweep stacked.csv {sweep}"), &["sort the rows by time", "sharing=each"]);
    desk.fails(&format!("sweep stacked.csv {sweep} --holdout 0.2"), &["--series", "--holdout"]);
    let record = desk.record(
        "manyfit sweep stacked.csv --target y --time t --series id --horizon 3 --learner rls",
    );
    assert_eq!(record["best"]["settings"]["sharing"], "each");
}

#[test]
fn a_column_with_a_new_value_in_every_row_leaves_nothing_to_score() {
    let sweep = "sweep s0.csv --target y --series t --drop id --learner rls";
    desk().fails(sweep, &["no series has a row to score", "the longest has 1"]);
}
