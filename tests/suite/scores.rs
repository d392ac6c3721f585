//! Scores, curves and baselines against values worked out row by row.

use manyfit::*;

use crate::support::*;

/// The weighted mean of each window of `losses`, of which those of no weight are not scored.
fn window_means(losses: &[f64], weights: &[f64], ends: &[u64]) -> Vec<f64> {
    let rows: Vec<_> = losses.iter().zip(weights).filter(|row| *row.1 > 0.0).collect();
    let mean = |(&start, &end): (&u64, &u64)| {
        let rows = rows[start as usize..end as usize].iter();
        rows.clone().map(|row| row.0 * row.1).sum::<f64>() / rows.map(|row| row.1).sum::<f64>()
    };
    [0].iter().chain(ends).zip(ends).map(mean).collect()
}

fn mean(losses: &[f64], weights: &[f64]) -> f64 {
    dot(losses, weights) / weights.iter().sum::<f64>()
}

fn weighted_run(
    data: &Data,
    weights: &[f64],
    axes: &str,
    score: &str,
    backend: Backend,
) -> Results {
    let axes: Vec<&str> = axes.split(' ').collect();
    let grid = Grid::parse(&data.task, &["sgd"], &axes).unwrap().with_rank_by(score);
    let mut sweep = Sweep::new(grid, backend).unwrap();
    sweep.learn(Rows { weights: Some(weights), ..data.rows(0, data.len()) }).unwrap();
    sweep.finish().unwrap()
}

#[test]
fn scores_curves_and_baselines_are_weighted_means_from_the_labels_known() {
    let mut data = Data::plain(&stationary(2, 700));
    let weights: Vec<f64> = (0..700).map(|row| [1.0, 0.25, 0.0, 6.0, 2.0][row % 5]).collect();
    for delay in [0, 3] {
        data.task.delay = delay;
        let mut w = [0.0; 2];
        let mut errors = [const { Vec::new() }; 4];
        for (row, (x, y)) in data.each().enumerate() {
            let known = &data.y[..row.saturating_sub(delay)];
            let total: f64 = weights[..known.len()].iter().sum();
            let weight_up_to = |most: f64| -> f64 {
                known.iter().zip(&weights).filter(|row| *row.0 <= most).map(|row| row.1).sum()
            };
            let above_half = known.iter().copied().filter(|&y| weight_up_to(y) >= total / 2.0);
            let guesses = [
                dot(&w, x),
                known.iter().zip(&weights).rfind(|row| *row.1 > 0.0).map_or(0.0, |row| *row.0),
                dot(known, &weights) / total.max(1e-300),
                above_half.reduce(f64::min).unwrap_or(0.0),
            ];
            errors.iter_mut().zip(guesses).for_each(|(errors, guess)| errors.push(guess - y));
            if let Some(late) = row.checked_sub(delay) {
                let x = data.rows(late, late + 1).x;
                let step = 0.02 * weights[late] * (dot(&w, x) - data.y[late]);
                w = [w[0] - step * x[0], w[1] - step * x[1]];
            }
        }
        for backend in BACKENDS {
            let results = weighted_run(&data, &weights, "lr=0.02", "mae", backend);
            assert_eq!((results.scored(), results.baselines.len()), (560, 3));
            let learner = [results.scores(0).to_vec(), results.curve(0), results.loss_curve(0)];
            let baselines = results.baselines.iter().map(|own| {
                let scores = own.scores.iter().map(|score| score.unwrap()).collect();
                [scores, own.curve.clone(), own.loss_curve.clone()]
            });
            for (found, errors) in [learner].into_iter().chain(baselines).zip(&errors) {
                let losses = [2, 1]
                    .map(|power| errors.iter().map(|e| e.abs().powi(power)).collect::<Vec<_>>());
                let [squared, absolute] =
                    losses.each_ref().map(|own| window_means(own, &weights, &results.window_ends));
                let wanted =
                    [losses.iter().map(|own| mean(own, &weights)).collect(), squared, absolute];
                assert_near(&found.concat(), &wanted.concat(), 1e-5, (delay, backend));
            }
        }
    }
}

#[test]
fn a_classifiers_baselines_have_every_score() {
    let task = Task { scale: Scale::None, burn_in: 1, ..Task::classification(1, 2) };
    let data = Data { task, x: vec![0.0; 5], y: vec![0.0, 0.0, 1.0, 1.0, 0.0] };
    let results = weighted_run(&data, &[1.0; 5], "lr=0", "accuracy", Backend::Cpu);
    // Laplace's rule, on how often a label was repeated and on how often each class came.
    let chances = [
        [2.0 / 3.0, 1.0 / 4.0, 3.0 / 5.0, 2.0 / 6.0],
        [2.0 / 3.0, 1.0 / 4.0, 2.0 / 5.0, 3.0 / 6.0],
    ];
    for (baseline, chances) in results.baselines.iter().zip(chances) {
        let log_loss = -chances.map(f64::ln).iter().sum::<f64>() / 4.0;
        let found: Vec<f64> = baseline.scores.iter().flatten().copied().collect();
        assert_near(&found, &[log_loss, 0.5], 1e-12, baseline.name);
    }
}

#[test]
fn weights_of_any_size_give_the_same_means() {
    let data = Data::new(Loss::Logistic, 2, 300);
    let [plain, scaled] = [1.0, 1e9].map(|size| {
        let weights: Vec<f64> = data.y.iter().map(|y| size * (20.0 - 19.0 * y)).collect();
        let axis = format!("lr={}", 0.01 / size);
        let results = weighted_run(&data, &weights, &axis, "log_loss", Backend::Cpu);
        let baselines = results.baselines.iter().flat_map(|own| own.scores.iter().flatten());
        results.scores(0).iter().chain(baselines).copied().collect::<Vec<_>>()
    });
    assert_near(&scaled, &plain, 1e-5, "scores");
}

#[test]
fn auc_brier_and_average_precision_count_each_row_by_its_weight() {
    let desk = Desk::new();
    let x = noise(3000, 1);
    let y: Vec<f64> = x.iter().zip(noise(3000, 2)).map(|(x, e)| f64::from(x + e > 1.5)).collect();
    let w: Vec<f64> = y.iter().map(|y| 3.0 - 2.0 * y).collect();
    desk.write("data.csv", table(&[("x", &x), ("y", &y), ("w", &w)]));
    let record = desk.record("manyfit sweep data.csv --target y --weight w --holdout 0.5 -p lr=0.01 --learner sgd --out run");
    desk.write("predicted.csv", desk.ok("predict run data.csv --rows 1500:").0);
    let (p, y, w) = (desk.numbers("predicted.csv", "p_1"), &y[1500..], &w[1500..]);
    let share = |of: &dyn Fn(usize) -> bool, among: &dyn Fn(usize) -> bool| {
        let rows = (0..1500).filter(|&row| among(row));
        rows.clone().filter(|&row| of(row)).map(|row| w[row]).sum::<f64>()
            / rows.map(|row| w[row]).sum::<f64>()
    };
    let over_positives =
        |of: &dyn Fn(f64) -> f64| mean(&p.iter().map(|&p| of(p)).collect::<Vec<_>>(), y);
    let wanted = [
        over_positives(&|own| share(&|row| p[row] < own, &|row| y[row] == 0.0)),
        mean(&p.iter().zip(y).map(|(p, y)| (p - y).powi(2)).collect::<Vec<_>>(), w),
        over_positives(&|own| share(&|row| y[row] == 1.0, &|row| p[row] >= own)),
    ];
    let quality = &record["leaders"]["quality"][0];
    let found = [&quality["auc"], &quality["brier"], &quality["rarest"]["average_precision"]];
    for (found, wanted) in found.into_iter().zip(wanted) {
        assert_near(&[found.as_f64().unwrap()], &[wanted], 5e-3, quality);
    }
    assert!(finding(&record, "Probabilities", "text").contains("rare class \"1\""));
}
