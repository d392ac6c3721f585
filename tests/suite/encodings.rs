//! Columns with many values, as statistics of each value's earlier targets.

use crate::support::*;

const ROWS: usize = 3000;
const SHOPS: usize = 150;
const RLS: &str = "--target y --encode shop --learner rls -p forgetting=1";

/// Each shop has its own effect, of variance 1, and the noise has a variance of 1/9.
fn targets() -> Vec<f64> {
    let (effects, errors) = (noise(SHOPS, 1), noise(ROWS, 2));
    let size = (dot(&effects, &effects) / SHOPS as f64).sqrt();
    let noise_size = 3.0 * (dot(&errors, &errors) / ROWS as f64).sqrt();
    (0..ROWS).map(|row| 1e4 + effects[shop(row)] / size + errors[row] / noise_size).collect()
}

fn shop(row: usize) -> usize {
    (row * row + 3 * row + row / 7) % SHOPS
}

fn shops(name: impl Fn(usize) -> String, targets: &[impl ToString]) -> String {
    let line = |(row, y): (usize, String)| format!("{},{y}\n", name(shop(row)));
    let lines: String = targets.iter().map(ToString::to_string).enumerate().map(line).collect();
    format!("shop,y\n{lines}")
}

fn word(shop: usize) -> String {
    format!("s{shop}")
}

#[test]
fn a_values_effect_is_learned_however_it_is_spelt_and_predict_keeps_it() {
    let desk = Desk::new();
    let y = targets();
    let long_code = |shop| format!("{}", 7_000_000_000_000_000_000 + shop);
    let runs = [&word as &dyn Fn(usize) -> String, &long_code].map(|name| {
        desk.write("data.csv", shops(name, &y));
        desk.ok(&format!("sweep data.csv {RLS} --out run --overwrite"));
        desk.ok("predict run data.csv").0
    });
    assert_eq!(runs[0], runs[1]);
    let predicted = column(&runs[0], "prediction");
    let errors = predicted.iter().zip(&y).map(|(found, y)| found.parse::<f64>().unwrap() - y);
    let mse = errors.map(|error| error * error).sum::<f64>() / ROWS as f64;
    assert!((0.09..0.12).contains(&mse), "{mse}");
    // The new rows' targets are not learned, and an unknown value is an average one.
    desk.write("new.csv", "shop,y\nnew,5\nnew,5\nother,\n");
    let unknown = column(&desk.ok("predict run new.csv").0, "prediction");
    assert!(unknown.iter().all(|value| *value == unknown[0]), "{unknown:?}");
    assert_near(
        &[unknown[0].parse().unwrap()],
        &[y.iter().sum::<f64>() / ROWS as f64],
        1e-5,
        "mean",
    );
}

#[test]
fn classes_have_a_feature_each_or_one_for_two() {
    let desk = Desk::new();
    for (classes, features) in
        [(2, &["y_by_shop"][..]), (3, &["c0_by_shop", "c1_by_shop", "c2_by_shop"])]
    {
        let labels: Vec<String> =
            (0..ROWS).map(|row| format!("c{}", shop(row) % classes)).collect();
        desk.write("data.csv", shops(word, &labels));
        let record =
            desk.record("manyfit sweep data.csv --target y --encode shop --learner sgd -p lr=0.1");
        assert_eq!(record["names"]["features"], serde_json::json!(features));
        assert!(record["best"]["scores"]["accuracy"].as_f64().unwrap() > 0.96);
    }
}

#[test]
fn a_target_reaches_the_encoding_only_once_it_is_known() {
    let desk = Desk::new();
    for (flags, delay) in
        [("", 0), ("--delay 200", 200), ("-p label_delay=9", 9), ("--horizon 5 --known shop", 4)]
    {
        let predictions = |y: &[f64]| {
            desk.write("data.csv", shops(|shop| word(shop % 2), y));
            column(
                &desk.ok(&format!("sweep data.csv {RLS} {flags} --predictions -")).0,
                "prediction",
            )
        };
        let mut y = targets();
        let before = predictions(&y);
        y[1000..].iter_mut().for_each(|y| *y += 3.0);
        let after = predictions(&y);
        assert_eq!(
            before.iter().zip(&after).position(|(a, b)| a != b),
            Some(1001 + delay),
            "{flags}"
        );
    }
}

#[test]
fn it_resumes_exactly_and_learns_no_holdout() {
    let desk = Desk::new();
    let mut y = targets();
    desk.write("data.csv", shops(word, &y));
    desk.ok(&format!("sweep data.csv {RLS} --delay 30 --out whole"));
    desk.ok(&format!("sweep data.csv {RLS} --delay 30 --rows 0:1234 --out parts"));
    desk.ok("sweep --resume parts --rows 1234:3000");
    assert_eq!(desk.text("whole/summary.csv"), desk.text("parts/summary.csv"));

    desk.write("old.csv", shops(word, &y));
    y[ROWS / 2..].iter_mut().for_each(|y| *y = -*y);
    desk.write("changed.csv", shops(word, &y));
    let [old, changed] = ["old", "changed"].map(|name| {
        desk.ok(&format!("sweep {name}.csv {RLS} --holdout 0.5 --out {name}"));
        column(&desk.ok(&format!("predict {name} data.csv")).0, "prediction")
    });
    assert_eq!(old, changed);
}

#[test]
fn messages_name_the_flag_that_fits() {
    let desk = Desk::new();
    let lines = (0..ROWS).map(|row| format!("s{row},k{},{},{}\n", row % 3, row % 7, row % 11));
    desk.write("data.csv", format!("shop,kind,x,y\n{}", lines.collect::<String>()));
    let notes = desk.ok("sweep data.csv --target y --learner sgd -p lr=0.01").1;
    for (name, flag) in [("\"shop\"", "--encode"), ("\"kind\"", "--one-hot")] {
        assert!(notes.lines().any(|note| note.contains(name) && note.contains(flag)), "{notes}");
    }
    desk.fails("sweep data.csv --target y --one-hot shop", &["--encode"]);
    desk.fails("sweep data.csv --target y --encode shop --series kind", &["--encode", "--series"]);
    desk.fails("sweep data.csv --target y --encode y", &["is the target"]);
}
