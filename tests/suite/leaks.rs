//! No score comes from what was not yet known, and features that give the target away are named.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::support::*;

/// Few enough that each window of a curve is one row.
const ROWS: usize = 120;

/// Each learner's and each baseline's loss on each scored row.
fn losses(x: &[f64], y: &[f64], flags: &str) -> Vec<Vec<f64>> {
    let desk = Desk::new();
    let weights: Vec<f64> = (0..ROWS).map(|row| 1.0 + (row % 3) as f64).collect();
    desk.write("data.csv", table(&[("x", x), ("y", y), ("w", &weights)]));
    desk.ok(&format!("sweep data.csv --target y --features x --backend cpu --out run {flags}"));
    let results = manyfit::Run::open(&desk.path("run")).unwrap().results;
    let learners = (0..results.grid.learners()).map(|learner| results.curve(learner));
    learners.chain(results.baselines.iter().map(|baseline| baseline.curve.clone())).collect()
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn changing_what_was_not_yet_known_changes_no_earlier_loss(
        seed in 0..1000u64,
        delay in select(vec![0, 1, 2, 7]),
        label_delay in select(vec![0, 3]),
        learners in select(vec!["sgd,rls,kalman,mlp", "adam,nlms -p batch=4", "sgd -p replay=fifo", "sgd --rank-by mae", "sgd --loss quantile"]),
        classifies: bool,
        lags in select(vec!["", "--lags y=1", "--lags y=1-4 --lags x=1-2", "--lags y=2 --lags y=9"]),
        terms in select(vec!["", "--poly 2", "--fourier 3", "--no-intercept", "--weight w"]),
        scale in select(vec!["auto", "running", "none"]),
        scoring in select(vec!["", "--burn-in 12", "--burn-in 2", "--holdout 0.6"]),
        scored_before in prop_oneof![Just(0), 0..30usize],
    ) {
        let learners = if classifies { "sgd,laplace" } else { learners };
        let flags = format!("--learner {learners} -p lr=0.001 -p label_delay={label_delay} --delay {delay} {lags} {terms} --scale {scale} {scoring}");
        let target = |y: &f64| if classifies { f64::from(*y > 0.0) } else { *y };
        let mut x = noise(ROWS, seed);
        x.iter_mut().skip(5).step_by(11).for_each(|x| *x = f64::NAN);
        let mut y: Vec<f64> = noise(ROWS, seed + 1000).iter().map(target).collect();
        let before = losses(&x, &y, &flags);

        // A row's own target counts in its loss, so that stays; all else that it may not see changes.
        let row = ROWS - before[0].len() + scored_before;
        let first_unknown = row.saturating_sub(delay + label_delay);
        x[row + 1..].iter_mut().for_each(|x| *x = 2.0 - *x);
        for other in (first_unknown..ROWS).filter(|&other| other != row) {
            y[other] = 1.0 - y[other];
        }
        for (before, after) in before.iter().zip(losses(&x, &y, &flags)) {
            let same = (0..=scored_before).filter(|&back| back == 0 || back > delay + label_delay);
            for window in same.map(|back| scored_before - back) {
                prop_assert_eq!(before[window], after[window], "{}", flags);
            }
        }
    }
}

#[test]
fn a_delay_moves_the_targets_lags_and_the_burn_in_and_equals_a_label_delay() {
    let desk = Desk::new();
    desk.write("data.csv", desk.ok("stream drift,rows=900,features=1").0);
    let run = |flags: &str| {
        desk.record(&format!("manyfit sweep data.csv --target y --lags y=1-2 --lags y=24 --lags x0=0-1 --learner rls -p forgetting=1 {flags}"))
    };
    let [late, swept] = ["--delay 5", "-p label_delay=5"].map(run);
    assert_eq!(
        late["names"]["features"],
        serde_json::json!(["y[t-6]", "y[t-7]", "y[t-24]", "x0", "x0[t-1]"])
    );
    assert_eq!(late["task"]["burn_in"], 105);
    assert_eq!(
        [&late["best"]["scores"], &late["baselines"]],
        [&swept["best"]["scores"], &swept["baselines"]]
    );
    desk.fails("sweep data.csv --target y --delay 900", &["delay"]);
}

#[test]
fn features_that_give_the_target_away_are_named_and_good_ones_are_not() {
    let desk = Desk::new();
    let [a, b, c] = [1, 2, 3].map(|seed| noise(500, seed));
    let column = |of: &dyn Fn(usize) -> f64| (0..500).map(of).collect::<Vec<_>>();
    let cases: [(Vec<f64>, &[&str]); 6] = [
        (column(&|t| (1.8 * b[t] * 100.0).round() / 100.0 + 32.0), &["b"]),
        (column(&|t| a[t] + c[t]), &["a", "c"]),
        (column(&|t| f64::from(c[t] > 0.3)), &["c"]),
        (column(&|t| a[t] + 0.1 * b[t] * c[t]), &[]),
        (column(&|t| f64::from(c[t] + 0.2 * a[t] > 0.0)), &[]),
        (column(&|t| a[t] + b[t] + 0.01 * c[t].powi(2)), &[]),
    ];
    for (y, wanted) in cases {
        desk.write("data.csv", table(&[("a", &a), ("b", &b), ("c", &c), ("y", &y)]));
        let record = desk.record("manyfit sweep data.csv --target y --learner sgd -p lr=0.1");
        assert_eq!(record["giveaways"], serde_json::json!(wanted));
        let text = finding(&record, "Leak", "text");
        assert!(
            text.is_empty() == wanted.is_empty()
                && wanted.iter().all(|name| text.contains(&format!("{name:?}")))
        );
    }
}
