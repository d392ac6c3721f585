//! The findings agree with the table, and their commands give their figures again.

use manyfit::*;
use serde_json::Value as Json;

use crate::support::*;

fn number(value: &Json) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// A desk whose `data.csv` has a skewed target, so that each score has a winner of its own.
fn skewed_desk() -> Desk {
    let desk = Desk::new();
    let x = noise(3000, 1);
    let y: Vec<f64> = x.iter().zip(noise(3000, 2)).map(|(x, e)| 2.0 * x + e.exp()).collect();
    let class: Vec<f64> = y.iter().map(|&y| f64::from(y > 2.0)).collect();
    desk.write("data.csv", table(&[("x", &x), ("y", &y), ("class", &class)]));
    desk
}

#[test]
fn every_finding_follows_the_ranking_score() {
    let desk = skewed_desk();
    let cases = [
        ("y --loss huber -p delta=0.05,9", "mse"),
        ("y --loss huber -p delta=0.05,9", "mae"),
        ("y --loss quantile -p quantile=0.9", "pinball"),
        ("class", "log_loss"),
        ("class", "accuracy"),
    ];
    let winners = cases.map(|(target, score)| {
        let record = desk.record(&format!(
            "manyfit sweep data.csv --features x --target {target} --learner sgd -p lr=log:1e-3:1:9 --rank-by {score} --out run --overwrite"
        ));
        let loss = |value: f64| if score == "accuracy" { 1.0 - value } else { value };
        let [scores, early, late] = [score, "early_loss", "late_loss"].map(|name| desk.numbers("run/summary.csv", name));
        let least = |values: &[f64]| (0..values.len()).min_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap();
        let losses: Vec<f64> = scores.iter().copied().map(loss).collect();
        let (winner, honest) = (least(&losses), &record["verdict"]["honest"]);
        assert_eq!([&record["best"]["learner"], &honest["choice"]], [winner, least(&early)], "{score}");
        let rows = ["early_rows", "late_rows"].map(|name| number(&honest[name]) / 2900.0);
        assert_near(&[dot(&rows, &[early[winner], late[winner]])], &[losses[winner]], 1e-5, score);
        for topic in ["Best", "Honest score", "Switching"] {
            assert!(finding(&record, topic, "text").contains(score), "{record}");
        }
        assert!(honest["beats_baseline"] == true && !record["baselines"].to_string().contains("null"));
        assert_eq!(desk.record(finding(&record, "Best", "command"))["best"]["scores"], record["best"]["scores"]);
        let to_freeze = least(&desk.numbers("run/summary.csv", "frozen_loss"));
        assert_eq!(desk.ok("predict run data.csv").0, desk.ok(&format!("predict run data.csv --learner {to_freeze}")).0);
        winner
    });
    assert_ne!(winners[0], winners[1]);
    desk.fails("sweep data.csv --target y --rank-by accuracy", &["--rank-by", "mse, mae"]);
}

#[test]
fn an_ensemble_is_ranked_by_any_of_its_scores() {
    let desk = Desk::new();
    let command =
        "ensemble stream:pendulum,rows=600 --heads 3 --learner rls -p forgetting=0.7,0.9,1";
    for score in ["nll", "rollout_mse"] {
        let record =
            desk.record(&format!("manyfit {command} --rank-by {score} --out run --overwrite"));
        let least =
            desk.numbers("run/summary.csv", score).into_iter().fold(f64::INFINITY, f64::min);
        assert_near(&[number(&record["best"]["scores"][score])], &[least], 1e-6, score);
    }
    desk.fails(&format!("{command} --rank-by mse"), &["--rank-by", "test_mse"]);
}

#[test]
fn each_quantile_is_ranked_by_itself() {
    let desk = skewed_desk();
    let command = "sweep data.csv --features x --target y --loss quantile --learner sgd -p quantile=0.01,0.6,0.9 -p lr=1e-4,0.01";
    let record = desk.record(&format!("manyfit {command} --out run"));
    let pinball = desk.numbers("run/summary.csv", "pinball");
    assert!(pinball[1] < pinball[3] && record["best"]["learner"] == 3);
    assert_eq!(desk.column("run/summary.csv", "tied_with_best"), ["", "", "no", "yes", "", ""]);
    let others = finding(&record, "Quantiles", "text");
    assert!(others.contains("learner 1 ") && others.contains("learner 5 "), "{others}");
    assert!(!finding(&record, "Edge", "text").contains("quantile"));
    (0..2).for_each(|shard| _ = desk.ok(&format!("{command} --shard {shard}/2 --out {shard}")));
    let merged = desk.record("manyfit merge 0 1 --out merged");
    assert_eq!(
        [&merged["verdict"], &merged["baselines"]],
        [&record["verdict"], &record["baselines"]]
    );
}

#[test]
fn seeds_have_one_winner_with_their_mean_and_spread() {
    let desk = skewed_desk();
    let command = "sweep data.csv --features x --target y --learner sgd -p lr=0.002,0.2 -p replay=fifo -p seed=0,1,2";
    let record = desk.record(&format!("manyfit {command} --out run"));
    let mse = &desk.numbers("run/summary.csv", "mse")[..3];
    let mean = mse.iter().sum::<f64>() / 3.0;
    let spread = (mse.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / 2.0).sqrt();
    let best = &record["best"];
    assert_near(&[number(&best["scores"]["mse"])], &[mean], 1e-6, "mean");
    assert_near(&[number(&best["spread"])], &[spread], 1e-3, "spread");
    assert_eq!(record["top"].as_array().unwrap().len(), 2);
    assert_eq!(
        desk.ok(command)
            .0
            .lines()
            .filter(|line| line.contains(" ± ") && line.contains("3 seeds "))
            .count(),
        2
    );
    assert_eq!(desk.record(finding(&record, "Best", "command"))["best"]["scores"], best["scores"]);
}

#[test]
fn a_sure_difference_too_small_to_matter_is_a_tie() {
    // Each step takes every learner nearer the target, so the faster one wins in every window.
    let data = Data { x: vec![1.0; 2000], y: vec![100.0; 2000], ..Data::plain(&stationary(1, 1)) };
    assert_eq!(Verdict::new(&data.run("sgd", "lr=1e-9,2e-9", Backend::Reference)).tied, [true; 2]);
    assert_eq!(
        Verdict::new(&data.run("sgd", "lr=1e-9,1e-4", Backend::Reference)).tied,
        [false, true]
    );
}

#[test]
fn a_few_rows_or_one_episode_that_make_most_of_the_loss_are_found() {
    let calm = Data::plain(&stationary(2, 4000));
    let spikes = |data: &Data| Verdict::new(&data.run("sgd", "lr=0.005,0.01", Backend::Cpu)).spikes;
    let calm = Data { task: Task { burn_in: 500, ..calm.task.clone() }, ..calm };
    assert!(spikes(&calm).is_none());
    for rows in [2000..2001, 2000..2300] {
        let mut data = calm.clone();
        let size = 200.0 / (rows.len() as f64).sqrt();
        rows.clone().for_each(|row| data.y[row] += if row % 2 == 0 { size } else { -size });
        let found = spikes(&data).unwrap();
        assert!(found.share > 0.8 && found.rows[0].contains(&1500), "{found:?}");
        assert!(found.rows.last().unwrap().end < rows.end as u64 - 300, "{found:?}");
    }
}

#[test]
fn a_classifiers_scattered_mistakes_are_no_spikes_but_an_episode_of_them_is() {
    for (rows, wrong, found) in [(200, 0..0, false), (5000, 0..0, false), (5000, 3000..3200, true)]
    {
        let sides: Vec<f64> = noise(rows, 1).into_iter().map(f64::signum).collect();
        let x = sides.iter().zip(noise(rows, 2)).map(|(side, e)| side + 0.4 * e).collect();
        let y =
            (0..rows).map(|row| f64::from((sides[row] > 0.0) != wrong.contains(&row))).collect();
        let data = Data { task: Task::classification(1, 2), x, y };
        for score in ["accuracy", "log_loss"] {
            let grid = Grid::parse(&data.task, &["sgd"], &["lr=0.05"]).unwrap().with_rank_by(score);
            let mut sweep = Sweep::new(grid, Backend::Cpu).unwrap();
            sweep.learn(data.rows(0, rows)).unwrap();
            let spikes = Verdict::new(&sweep.finish().unwrap()).spikes;
            assert_eq!(spikes.is_some(), found, "{rows} {score}: {spikes:?}");
        }
    }
}

#[test]
fn edge_advice_covers_every_kind_of_setting_and_runs() {
    let desk = skewed_desk();
    let cases = [
        ("sgd -p lr=1e-4 -p batch=8,16", "batch=8,4,2"),
        ("sgd -p lr=1e-4 -p epochs=1,2 --holdout 0.2", "epochs=2,4,8"),
        ("sgd -p lr=1e-4 -p replay=fifo -p replay_ratio=1,2", "replay_ratio=2,4,8"),
        ("sgd -p lr=1e-4 -p momentum=0.6,0.8", "momentum=0.8,"),
        ("sgd -p lr=0.01 -p l2=1,2", "l2=log:1:"),
        ("mlp -p lr=1e-3 -p hidden=1,16", "hidden=16,32,64"),
    ];
    for (learner, axis) in cases {
        let record = desk
            .record(&format!("manyfit sweep data.csv --features x --target y --learner {learner}"));
        let command = finding(&record, "Edge", "command");
        assert!(command.contains(axis), "{learner}: {}", record["findings"]);
        let [before, after] =
            [&record, &desk.record(command)].map(|own| number(&own["best"]["scores"]["mse"]));
        assert!(after <= before * (1.0 + 1e-6), "{command}");
    }
}

#[test]
fn the_best_command_gives_its_figure_after_a_resume_too() {
    let desk = Desk::new();
    desk.write("a.csv", desk.ok("stream drift,rows=900,features=2").0);
    desk.write("b.csv", desk.ok("stream drift,rows=400,features=2,seed=1").0);
    let cases: [(&str, &[&str]); 7] = [
        ("--rows 0:300", &[""]),
        ("--rows 50:150 --delay 4", &["a.csv --rows 150:700"]),
        ("--rows 0:300", &["a.csv --rows 500:"]),
        ("", &["b.csv", "a.csv --rows 0:70"]),
        ("--rows 0:400 --holdout 0.25", &[""]),
        ("--holdout 0.25", &["b.csv"]),
        ("-p label_delay=0,6", &[]),
    ];
    for (flags, resumes) in cases {
        let mut record = desk.record(&format!(
            "manyfit sweep a.csv --target y --features x0,x1 --lags y=1 --learner rls -p window=30,300 {flags} --out run --overwrite"
        ));
        for input in resumes {
            record = desk.record(&format!("manyfit sweep {input} --resume run"));
        }
        let command = finding(&record, "Best", "command");
        assert_eq!(desk.record(command)["best"]["scores"], record["best"]["scores"], "{command}");
    }
}

#[test]
fn a_file_sorted_by_class_is_refused_or_shows_no_gain() {
    let desk = Desk::new();
    let x = noise(900, 1);
    for classes in [2, 3] {
        let y: Vec<f64> = (0..900).map(|row| (row * classes / 900) as f64).collect();
        desk.write("data.csv", table(&[("x", &x), ("y", &y)]));
        let flags = "--target y --loss softmax";
        desk.fails(&format!("sweep data.csv {flags}"), &["sorted", "--keep-order"]);
        let piped = desk.shell(&format!("$M sweep - {flags} < data.csv")).output().unwrap();
        assert!(String::from_utf8_lossy(&piped.stderr).contains("--keep-order"));
        for own in ["--keep-order --learner sgd", "--learner sgd -p lr=0.1,3"] {
            let record = desk.record(&format!("manyfit sweep data.csv {flags} {own}"));
            assert_eq!(record["verdict"]["honest"]["beats_baseline"], false);
            assert!(finding(&record, "Order", "text").contains("sorted"));
        }
    }
    // Long runs of a class that comes back are a time series.
    let y: Vec<f64> = (0..900).map(|row| f64::from(row / 300 == 1)).collect();
    desk.write("data.csv", table(&[("x", &x), ("y", &y)]));
    assert_eq!(
        finding(&desk.record("manyfit sweep data.csv --target y --learner sgd"), "Order", "text"),
        ""
    );
}
