//! The command: its flags, its run folder and its messages.

use crate::support::*;

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("data.csv", desk.ok("stream drift,rows=600,features=3").0);
    desk
}

fn array(desk: &Desk, name: &str) -> (Vec<u64>, Vec<f64>) {
    let bytes = desk.bytes(name);
    let file = npyz::NpyFile::new(&bytes[..]).unwrap();
    (file.shape().to_vec(), file.into_vec::<f32>().unwrap().into_iter().map(f64::from).collect())
}

#[test]
fn the_run_folder_holds_a_row_a_curve_and_weights_for_each_learner() {
    let desk = desk();
    let axes = "-p lr=log:1e-3:0.1:3 -p schedule=constant,inverse -p forgetting=0.99";
    let (board, _) =
        desk.ok(&format!("sweep data.csv --target y --learner sgd,rls {axes} --out run"));
    assert!(board.contains("previous value") && board.contains("running mean"));
    assert_eq!(
        desk.column("run/summary.csv", "lr"),
        ["0.001", "0.001", "0.01", "0.01", "0.1", "0.1", ""]
    );
    assert_eq!(desk.column("run/summary.csv", "schedule")[..2], ["constant", "inverse"]);
    assert_eq!(array(&desk, "run/weights.npy").0, [7, 4]);

    let record = desk.json("run/run.json");
    assert_eq!(record["backend"], "cpu");
    let ends: Vec<f64> = serde_json::from_value(record["window_ends"].clone()).unwrap();
    let sizes: Vec<f64> = ends.iter().zip([0.0].iter().chain(&ends)).map(|(b, a)| b - a).collect();
    let curves = array(&desk, "run/curves.npy").1;
    let means: Vec<f64> =
        curves.chunks(ends.len()).map(|curve| dot(curve, &sizes) / 500.0).collect();
    assert_near(&means, &desk.numbers("run/summary.csv", "mse"), 1e-5, "curves average to scores");
}

#[test]
fn a_run_is_never_overwritten_unasked() {
    let desk = desk();
    desk.ok("sweep data.csv --target y --learner sgd -p lr=0.1 --out run");
    let before = desk.text("run/summary.csv");
    desk.fails("sweep data.csv --target y --out run", &["--overwrite"]);
    desk.fails("sweep data.csv --target nothing --out run --overwrite", &["nothing"]);
    assert_eq!(desk.text("run/summary.csv"), before);
    desk.ok("sweep data.csv --target y --learner rls --out run --overwrite");
    assert_ne!(desk.text("run/summary.csv"), before);
}

#[test]
fn lags_recover_a_difference_equation() {
    let (desk, mut table, mut y, mut before) = (Desk::new(), String::from("u,y\n"), 0.0, 0.0);
    for u in stationary(1, 200).generate().x {
        (y, before) = (0.6 * y + 2.0 * u - before, u);
        table += &format!("{u},{y}\n");
    }
    desk.write("log.csv", table);
    desk.ok("sweep log.csv --target y --lags y=1 --lags u=0-1 --scale none --no-intercept --learner rls -p forgetting=1 -p prior_variance=1e6 --out run");
    assert_near(&array(&desk, "run/weights.npy").1, &[0.6, 2.0, -1.0], 1e-3, "weights");
    assert_eq!(desk.json("run/run.json")["rows"], 199);
}

#[test]
fn mistakes_are_named_with_the_nearest_valid_name() {
    let desk = desk();
    let cases: [(&str, &[&str]); 10] = [
        ("--target x00", &["\"x00\"", "Did you mean \"x0\""]),
        ("--target y --learner kalmann", &["Did you mean \"kalman\""]),
        ("--target y --learner rls -p forgeting=1", &["Did you mean \"forgetting\""]),
        ("--target y --learner rls -p lr=1", &["lr is a setting of sgd"]),
        ("--target y -p forgetting=1.5", &["forgetting takes", "1.5"]),
        ("--target y -p lr=log:0:1:5", &["positive"]),
        ("--target y -p schedule=inverse-sqr", &["Did you mean \"inverse-sqrt\""]),
        ("--target y --learner laplace", &["laplace needs --loss logistic"]),
        ("--target y --lags y=0-2", &["lags from 1"]),
        ("--target y --burn-in 600", &["leaves none"]),
    ];
    for (flags, parts) in cases {
        desk.fails(&format!("sweep data.csv {flags}"), parts);
    }
    desk.fails("sweep absent.csv --target y", &["absent.csv"]);
}

#[test]
fn rows_of_a_summary_run_again_as_a_table_of_settings() {
    let desk = desk();
    desk.ok("sweep data.csv --target y --learner sgd,rls --random 4 --seed 3 --out drawn");
    desk.ok("sweep data.csv --target y --settings drawn/summary.csv --out again");
    assert_eq!(desk.column("drawn/summary.csv", "mse").len(), 8);
    assert_eq!(desk.column("again/summary.csv", "mse"), desk.column("drawn/summary.csv", "mse"));
}

#[test]
fn a_trace_runs_from_zero_to_the_final_weights() {
    let desk = desk();
    desk.ok("sweep data.csv --target y --learner sgd -p lr=0.1,0.01 --trace 1 --out run");
    let (traces, weights) = (array(&desk, "run/traces.npy").1, array(&desk, "run/weights.npy").1);
    assert_eq!(traces[..4], [0.0; 4]);
    assert_eq!(traces[traces.len() - 4..], weights[4..]);
}

#[test]
fn a_trace_keeps_every_early_row_of_the_burn_in() {
    let desk = Desk::new();
    desk.write("data.csv", desk.ok("stream drift,rows=3000,features=3").0);
    let sweep = "sweep data.csv --target y --learner rls -p forgetting=1";
    desk.ok(&format!("{sweep} --trace 0 --out traced"));
    desk.ok(&format!("{sweep} -p freeze_after=12 --out frozen"));
    let rows: Vec<u64> =
        serde_json::from_value(desk.json("traced/run.json")["trace_rows"].clone()).unwrap();
    assert_eq!(rows[..19], Vec::from_iter((0..=16).chain([18, 20])));
    let after_twelve = &array(&desk, "traced/traces.npy").1[12 * 4..][..4];
    assert_eq!(after_twelve, array(&desk, "frozen/weights.npy").1);
}

#[test]
fn the_other_commands_print_what_they_promise() {
    let desk = Desk::new();
    assert_eq!(desk.ok("demo").0.matches("tracks best").count(), 2);
    assert!(desk.ok("devices").0.contains("--backend auto picks"));
    assert!(desk.ok("learners rls").0.contains("forgetting"));
    assert!(desk.ok("wgsl --learner rls --features 4").0.contains("@compute"));
}
