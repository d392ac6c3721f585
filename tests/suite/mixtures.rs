//! The mixture of a sweep's leaders, and the default grid that it draws on.

use manyfit::data::Generated;
use manyfit::{Backend, Loss, Stream, StreamKind};
use serde_json::Value;

use crate::support::*;

const RATES: &str = "--learner sgd -p lr=log:1e-4:3:64 --mixture";

/// The mixture's first score, as a multiple of the best learner's in hindsight.
fn against_the_best(record: &Value) -> f64 {
    let best = &record["best"]["scores"][record["scores"][0].as_str().unwrap()];
    record["mixture"]["scores"][0].as_f64().unwrap() / best.as_f64().unwrap()
}

#[test]
fn it_is_within_2_percent_of_the_best_learner_on_every_kind_of_stream() {
    let desk = Desk::new();
    for kind in ["stationary", "abrupt", "drift", "correlated", "classes"] {
        for seed in 0..2 {
            let record = desk.record(&format!("manyfit sweep stream:{kind},rows=5000,seed={seed}"));
            let ratio = against_the_best(&record);
            assert!(ratio < 1.02, "{kind} {seed}: {ratio}");
            assert!(finding(&record, "Switching", "text").is_empty());
        }
    }
}

#[test]
fn it_beats_the_best_learner_when_the_drift_changes_midway() {
    let desk = Desk::new();
    let rows = 8000;
    for (seed, steps) in [(0, [0.0005, 0.05]), (10, [0.05, 0.0005])] {
        let [x, errors, walk] = [1, 2, 3].map(|part| noise(rows, seed + part));
        let weights = walk.iter().enumerate().scan(1.0, |weight, (row, step)| {
            *weight += step * steps[2 * row / rows];
            Some(*weight)
        });
        let y: Vec<f64> =
            weights.zip(&x).zip(&errors).map(|((w, x), error)| w * x + 0.3 * error).collect();
        desk.write("data.csv", table(&[("x", &x), ("y", &y)]));
        let ratio =
            against_the_best(&desk.record(&format!("manyfit sweep data.csv --target y {RATES}")));
        assert!(ratio < 0.99, "{steps:?}: {ratio}");
    }
}

#[test]
fn its_scores_are_those_of_its_predictions_and_survive_a_resume() {
    let desk = Desk::new();
    desk.write("data.csv", desk.ok("stream drift,rows=1500,features=3").0);
    let sweep = format!("sweep data.csv --target y {RATES} --delay 3 --rank-by mae");
    let (board, _) = desk.ok(&format!("{sweep} --out whole --predictions out.csv"));
    let y = desk.numbers("data.csv", "y");
    let predicted = desk.column("out.csv", "prediction");
    let errors = predicted.iter().zip(&y).filter_map(|(own, y)| Some(own.parse::<f64>().ok()? - y));
    let sizes: Vec<f64> = errors.map(f64::abs).collect();
    let mixture = &desk.json("whole/run.json")["mixture"];
    let scores = [0, 1].map(|score| mixture["scores"][score].as_f64().unwrap());
    let wanted = [dot(&sizes, &sizes), sizes.iter().sum()].map(|sum| sum / sizes.len() as f64);
    assert_near(&scores, &wanted, 1e-6, "scores");
    assert!(board.lines().any(|line| line.trim_start().starts_with("mixture")), "{board}");

    desk.ok(&format!("{sweep} --rows 0:777 --out parts"));
    desk.ok("sweep --resume parts");
    assert_eq!(&desk.json("parts/run.json")["mixture"], mixture);
}

#[test]
fn it_is_refused_by_name_where_it_cannot_be_scored() {
    let desk = Desk::new();
    for (flags, name) in [("--shard 0/2", "--shard"), ("--holdout 0.2", "--holdout")] {
        desk.fails(&format!("sweep stream:drift,rows=600 {RATES} {flags}"), &["--mixture", name]);
    }
    let record = desk.record("manyfit sweep stream:drift,rows=600 --learner rls --no-mixture");
    assert!(record["mixture"].is_null());
}

#[test]
fn the_default_grid_learns_what_no_line_can() {
    let desk = Desk::new();
    let Generated { x, .. } =
        Stream { rows: 2000, features: 2, ..Stream::new(StreamKind::Stationary) }.generate();
    let [a, b] = [0, 1].map(|first| x[first..].iter().step_by(2).copied().collect::<Vec<_>>());
    let y: Vec<f64> = a.iter().zip(&b).map(|(a, b)| f64::from(a * b > 0.0)).collect();
    desk.write("data.csv", table(&[("a", &a), ("b", &b), ("y", &y)]));
    let record = desk.record("manyfit sweep data.csv --target y --out run");
    let (coefficients, note) = desk.ok("export run");
    assert!(coefficients.lines().count() == 4 && note.contains("laplace"), "{note}");
    assert_eq!(record["to_freeze"]["family"], "mlp");
    assert!(
        record["mixture"]["scores"][1].as_f64().unwrap() > 0.97,
        "{}",
        record["mixture"]["scores"]
    );
}

#[test]
fn an_incremental_sweep_predicts_as_the_mixture_that_is_scored() {
    let data = Data::new(Loss::Squared, 3, 600);
    for backend in BACKENDS {
        let mut sweep = data.start("rls", "window=log:3:3000:40 label_delay=2", backend);
        let mut squares = 0.0;
        let mut earlier = 0.0;
        for (row, (x, y)) in data.each().enumerate() {
            if row == 520 {
                let results = sweep.results().unwrap();
                earlier =
                    results.mixture.as_ref().unwrap().scores[0].unwrap() * results.scored() as f64;
                squares = 0.0;
            }
            // The leaders stay the same from row 512 to row 640.
            if row == 0 || row >= 520 {
                squares += (sweep.predict_by_mixture(x).unwrap()[0] - y).powi(2);
            }
            sweep.learn(data.rows(row, row + 1)).unwrap();
        }
        let results = sweep.results().unwrap();
        let all = results.mixture.as_ref().unwrap().scores[0].unwrap() * results.scored() as f64;
        assert_near(&[squares], &[all - earlier], 1e-3, backend);
    }
}

#[test]
fn tapered_replay_makes_the_updates_of_its_formula() {
    // With one row, a rate and a constant feature, the weight counts the updates.
    let task = Data::plain(&stationary(1, 1)).task;
    for (rows, updates) in
        [(100, 200.0), (400, 200.0 * (1.0 + 4f64.ln())), (2000, 200.0 * (1.0 + 8f64.ln()) + 300.0)]
    {
        let data = Data { task: task.clone(), x: vec![1.0; rows], y: vec![1.0; rows] };
        let axes = "lr=1e-3 batch=4 replay=fifo replay_ratio=2 replay_taper=100";
        let weight = data.run("sgd", axes, Backend::Reference).weights(0)[0];
        assert_near(&[(1.0 - weight).ln() / 0.999f64.ln()], &[f64::floor(updates)], 1e-6, rows);
    }
}
