//! Learners scored frozen, the one that `predict` uses, and its intervals.

use manyfit::*;

use crate::support::*;

const NUMERIC_FAMILIES: &str = "sgd,adam,adagrad,nlms,autostep,rls,kalman,mlp";

#[test]
fn a_frozen_loss_is_that_of_models_copied_at_the_start_of_the_last_five_stretches() {
    let data = Data::new(Loss::Squared, 3, 800);
    let starts = [256, 320, 384, 448, 512, 640].map(|scored| scored + data.task.burn_in as usize);
    for backend in BACKENDS {
        let mut sweep =
            data.start("sgd,rls,kalman,mlp", "lr=0.01 forgetting=0.9 process_noise=1e-3", backend);
        sweep.learn(data.rows(0, starts[0])).unwrap();
        let mut wanted = [0.0; 4];
        for stretch in starts.windows(2) {
            let rows = data.rows(stretch[0], stretch[1]);
            for (learner, wanted) in wanted.iter_mut().enumerate() {
                let found = sweep.predict(learner, rows.x).unwrap().values;
                let squares: f64 = found.iter().zip(rows.y).map(|(a, b)| (a - b).powi(2)).sum();
                *wanted += squares / found.len() as f64 / 5.0;
            }
            sweep.learn(rows).unwrap();
        }
        let results = sweep.finish().unwrap();
        for (learner, wanted) in wanted.into_iter().enumerate() {
            assert_near(
                &[results.frozen_loss(learner).unwrap()],
                &[wanted],
                1e-4,
                (backend, learner),
            );
        }
    }
}

/// Each value keeps `kept` of the one before, and adds noise of this size.
fn wandering(rows: usize, kept: f64, size: f64, seed: u64) -> Vec<f64> {
    let next = |value: &mut f64, noise: f64| {
        *value = kept * *value + size * noise;
        Some(*value)
    };
    noise(rows, seed).into_iter().scan(0.0, next).collect()
}

/// Writes the first `old` rows to old.csv, and the rest to new.csv.
fn split(desk: &Desk, columns: &[(&str, &[f64])], old: usize) {
    for (name, rows) in [("old.csv", 0..old), ("new.csv", old..columns[0].1.len())] {
        let part: Vec<_> = columns.iter().map(|(name, all)| (*name, &all[rows.clone()])).collect();
        desk.write(name, table(&part));
    }
}

fn predicted(desk: &Desk, flags: &str) -> [Vec<f64>; 3] {
    let text = desk.ok(&format!("predict run new.csv {flags}")).0;
    ["prediction", "lower", "upper"]
        .map(|name| column(&text, name).iter().map(|cell| cell.parse().unwrap()).collect())
}

fn mse(desk: &Desk, flags: &str) -> f64 {
    let ([found, ..], y) = (predicted(desk, flags), desk.numbers("new.csv", "y"));
    found.iter().zip(&y).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / y.len() as f64
}

fn coverage(desk: &Desk, flags: &str) -> f64 {
    let ([_, lower, upper], y) = (predicted(desk, flags), desk.numbers("new.csv", "y"));
    (0..y.len()).filter(|&row| (lower[row]..=upper[row]).contains(&y[row])).count() as f64
        / y.len() as f64
}

#[test]
fn a_winner_that_only_follows_the_level_gives_way_to_the_exact_fit() {
    let desk = Desk::new();
    let y = wandering(5000, 0.98, 1.0, 1);
    let x: Vec<f64> = y.iter().zip(noise(5000, 2)).map(|(y, noise)| y + 2.0 * noise).collect();
    split(&desk, &[("x", &x), ("y", &y)], 4000);
    desk.ok("sweep old.csv --target y --out run");
    let record = desk.json("run/run.json");
    assert_eq!(record["to_freeze"]["settings"]["forgetting"], 1.0);
    assert!(finding(&record, "To freeze", "text").contains("rls forgetting=1"));
    assert!(mse(&desk, "") < 0.5 * mse(&desk, &format!("--learner {}", record["best"]["learner"])));
    let named = format!("export run --learner {}", record["to_freeze"]["learner"]);
    assert_eq!(desk.ok("export run").0, desk.ok(&named).0);
}

#[test]
fn a_tracker_is_frozen_where_the_weights_keep_moving() {
    let desk = Desk::new();
    let (x, noise) = (noise(5500, 1), noise(5500, 2));
    let y: Vec<f64> =
        (0..5500).map(|row| row as f64 / 1000.0 * x[row] + 0.3 * noise[row]).collect();
    split(&desk, &[("x", &x), ("y", &y)], 5000);
    desk.ok("sweep old.csv --target y --learner rls --out run");
    assert!(mse(&desk, "") < 0.3, "the exact fit would have 7");
}

#[test]
fn epochs_are_judged_by_a_copy_that_never_saw_the_last_rows() {
    let data = Data::new(Loss::Squared, 3, 1500);
    for backend in FAST {
        let results = data.run("sgd", "lr=2e-4 epochs=1,30", backend);
        assert_eq!((results.best(), results.best_frozen(), results.frozen_stretches()), (0, 1, 1));
    }
    // A network that has learned noise by heart does worse on new rows.
    let noise_only = Data { y: noise(300, 1), ..Data::new(Loss::Squared, 8, 300) };
    let results = noise_only.run("mlp", "hidden=64 batch=8 lr=3e-3 epochs=200,2", Backend::Cpu);
    assert_eq!(results.best_frozen(), 1);
}

#[test]
fn a_large_grid_freezes_the_same_sample_of_its_learners_on_every_back_end() {
    let data = Data::new(Loss::Squared, 2, 300);
    let small = GpuOptions::with_hooks(|hooks| hooks.max_buffer_bytes = Some(1 << 20));
    let split = GpuOptions::parse("0,0").unwrap();
    let on_gpu = [small, split].map(|gpu| Placement { gpu, ..Backend::Gpu.into() });
    let frozen = |placement: Placement| {
        let results = data.run("sgd", "lr=log:1e-4:0.1:20000", placement);
        (0..20_000).filter_map(|learner| results.frozen_loss(learner)).collect::<Vec<f64>>()
    };
    let wanted = frozen(Backend::Cpu.into());
    assert!((3000..5500).contains(&wanted.len()), "{}", wanted.len());
    for placement in on_gpu {
        assert_near(&frozen(placement), &wanted, 1e-4, "gpu");
    }
}

#[test]
fn every_familys_intervals_cover_95_percent_on_stationary_and_drifting_streams() {
    const SEEDS: u64 = 50;
    for drift in [0.0, 0.01] {
        let mut shares = [0.0; 8];
        for seed in (0..SEEDS).map(|seed| 10 * seed) {
            let desk = Desk::new();
            let [a, b, error] = [0, 1, 2].map(|offset| noise(3500, seed + offset));
            let slopes = wandering(3500, 1.0, drift, seed + 3);
            // Cubed noise has far heavier tails than any learner assumes.
            let y = (0..3500)
                .map(|row| (1.0 + slopes[row]) * a[row] - b[row] + 0.3 * error[row].powi(3));
            split(&desk, &[("a", &a), ("b", &b), ("y", &y.collect::<Vec<_>>())], 3000);
            let settings = "-p lr=0.01 -p window=200 -p process_noise=1e-6 -p noise_variance=0.01";
            desk.ok(&format!("sweep old.csv --target y --learner {NUMERIC_FAMILIES} {settings} --no-second-pass --out run"));
            for (learner, share) in shares.iter_mut().enumerate() {
                *share += coverage(&desk, &format!("--learner {learner}")) / SEEDS as f64;
            }
        }
        for (family, share) in NUMERIC_FAMILIES.split(',').zip(shares) {
            assert!(
                (0.93..=0.97).contains(&share),
                "{family} covers {share} at a drift of {drift}"
            );
        }
    }
}

#[test]
fn intervals_cover_95_percent_both_soon_and_long_after_a_drifting_run() {
    const SEEDS: u64 = 20;
    let families = "sgd,rls,kalman";
    // A twentieth and a fifth as many rows as the run had.
    let horizons = [60, 240];
    let mut shares = [[0.0; 2]; 3];
    for seed in 0..SEEDS {
        let desk = Desk::new();
        let stream = format!("stream drift,rows=1440,features=6,drift=0.04,seed={seed}");
        desk.write("all.csv", desk.ok(&stream).0);
        let y = desk.numbers("all.csv", "y");
        let settings = "-p lr=0.05 -p window=20 -p process_noise=1e-3 -p noise_variance=0.1";
        desk.ok(&format!("sweep all.csv --rows 0:1200 --target y --learner {families} {settings} --no-second-pass --out run"));
        for (learner, shares) in shares.iter_mut().enumerate() {
            let text = desk.ok(&format!("predict run all.csv --rows 1200: --learner {learner}")).0;
            let [lower, upper] = ["lower", "upper"].map(|name| column(&text, name));
            let is_covered = |&row: &usize| {
                (lower[row].parse::<f64>().unwrap()..=upper[row].parse().unwrap())
                    .contains(&y[1200 + row])
            };
            for (share, rows) in shares.iter_mut().zip(horizons) {
                *share += (0..rows).filter(is_covered).count() as f64 / rows as f64 / SEEDS as f64;
            }
        }
    }
    for (family, shares) in families.split(',').zip(shares) {
        assert!(
            shares.iter().all(|share| (0.93..=0.97).contains(share)),
            "{family} covers {shares:?}"
        );
    }
}

#[test]
fn intervals_cover_95_percent_long_after_a_run_in_which_one_weight_walks() {
    const SEEDS: u64 = 150;
    let share = |seed: u64| {
        let desk = Desk::new();
        let [a, b, error] = [0, 1, 2].map(|offset| noise(2400, seed + offset));
        let slopes = wandering(2400, 1.0, 0.1, seed + 3);
        let y = (0..2400).map(|row| slopes[row] * a[row] - b[row] + 0.5 * error[row]);
        split(&desk, &[("a", &a), ("b", &b), ("y", &y.collect::<Vec<_>>())], 1600);
        desk.ok("sweep old.csv --target y --learner sgd -p lr=0.1 --no-second-pass --out run");
        coverage(&desk, "")
    };
    let share = (0..SEEDS).map(|seed| share(10 * seed)).sum::<f64>() / SEEDS as f64;
    assert!((0.93..=0.97).contains(&share), "{share}");
}

#[test]
fn neither_a_converging_learner_nor_growing_noise_is_taken_for_drift() {
    let [x, error] = [0, 1].map(|seed| noise(2500, seed));
    for (lr, rise) in [(5e-4, 0.0), (0.01, 1e-3)] {
        let desk = Desk::new();
        let y = (0..2500).map(|row| 5.0 * x[row] + (1.0 + rise * row as f64) * error[row]);
        split(&desk, &[("x", &x), ("y", &y.collect::<Vec<_>>())], 2000);
        desk.ok(&format!("sweep old.csv --target y --learner sgd -p lr={lr} --out run"));
        let [_, lower, upper] = predicted(&desk, "");
        assert_near(&[upper[499] - lower[499]], &[upper[0] - lower[0]], 1e-4, lr);
        assert!(coverage(&desk, "") > 0.9, "at a rate of {lr}");
    }
}

#[test]
fn an_interval_widens_by_what_a_missing_feature_would_have_told() {
    let desk = Desk::new();
    let [a, b, error] = [0, 1, 2].map(|seed| noise(3000, seed));
    let y: Vec<f64> = (0..3000).map(|row| a[row] + 10.0 * b[row] + 0.1 * error[row]).collect();
    desk.write("old.csv", table(&[("a", &a), ("b", &b), ("y", &y)]));
    desk.ok("sweep old.csv --target y --learner rls -p forgetting=1 --out run");
    desk.write("new.csv", "a,b\n0,0\n,0\n0,\n");
    let [_, lower, upper] = predicted(&desk, "");
    for (row, deviation) in [0.1, 1.0, 10.0].into_iter().enumerate() {
        assert_near(&[upper[row] - lower[row]], &[2.0 * 1.96 * deviation], 0.12, row);
    }
}

#[test]
fn an_interval_widens_with_the_age_of_a_lag_that_is_carried_over_a_gap() {
    let desk = Desk::new();
    let y = wandering(4000, 1.0, 1.0, 1);
    split(&desk, &[("y", &y)], 3000);
    desk.ok("sweep old.csv --target y --lags y=1 --learner rls -p forgetting=1 --out run");
    desk.write("new.csv", desk.text("new.csv") + "NA\nNA\nNA\n1\n2\n");
    let text = desk.ok("predict run new.csv").0;
    let [lower, upper] = ["lower", "upper"].map(|name| column(&text, name));
    // A random walk's variance is its number of steps since the last known value.
    for (row, steps) in (1000..).zip([1.0, 2.0, 3.0, 4.0, 1.0f64]) {
        let width = upper[row].parse::<f64>().unwrap() - lower[row].parse::<f64>().unwrap();
        assert_near(&[width], &[2.0 * 1.96 * steps.sqrt()], 0.1, row);
    }
}
