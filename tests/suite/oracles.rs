//! Each learner against an answer that shares no code with it: a batch solution, or the paper's
//! equations in their textbook form.

use manyfit::*;

use crate::support::*;

#[track_caller]
fn lands_on(data: &Data, family: &str, axes: &str, wanted: &[f64]) {
    for backend in BACKENDS {
        let tolerance = if backend == Backend::Reference { 1e-9 } else { 2e-4 };
        assert_near(data.run(family, axes, backend).weights(0), wanted, tolerance, (axes, backend));
    }
}

/// Applies `step(weight's index, its gradient, t)` to every weight after every row.
fn descend(data: &Data, l2: f64, mut step: impl FnMut(usize, f64, f64) -> f64) -> Vec<f64> {
    let mut w = vec![0.0; data.task.features];
    for ((x, y), t) in data.each().zip(1..) {
        let error = dot(&w, x) - y;
        for j in 0..w.len() {
            w[j] -= step(j, error * x[j] + l2 * w[j], f64::from(t));
        }
    }
    w
}

fn constant_input(y: Vec<f64>) -> Data {
    Data { x: vec![1.0; y.len()], y, ..Data::plain(&stationary(1, 1)) }
}

#[test]
fn sgd_at_one_over_t_is_the_running_mean() {
    let data = constant_input(stationary(1, 500).generate().y.iter().map(|y| y + 3.0).collect());
    lands_on(&data, "sgd", "lr=1 schedule=inverse", &[data.y.iter().sum::<f64>() / 500.0]);
}

#[test]
fn sgd_follows_each_schedule() {
    let data = Data::plain(&stationary(3, 90));
    type Factor = fn(f64) -> f64;
    let schedules: [(&str, Factor); 6] = [
        ("schedule=constant", |_| 1.0),
        ("schedule=inverse-sqrt", |t| t.powf(-0.5)),
        ("schedule=power timescale=20 power=0.6", |t| (1.0 + t / 20.0).powf(-0.6)),
        ("schedule=exponential timescale=30", |t| (-t / 30.0).exp()),
        ("schedule=cosine timescale=60", |t| {
            0.5 + 0.5 * ((t / 60.0).min(1.0) * std::f64::consts::PI).cos()
        }),
        ("warmup=40", |t| (t / 40.0).min(1.0)),
    ];
    for (axes, factor) in schedules {
        let wanted = descend(&data, 0.1, |_, g, t| 0.02 * factor(t) * g);
        lands_on(&data, "sgd", &format!("lr=0.02 l2=0.1 {axes}"), &wanted);
    }
}

#[test]
fn sgd_with_momentum_is_the_heavy_ball() {
    let (data, mut m) = (Data::plain(&stationary(3, 90)), [0.0; 3]);
    let wanted = descend(&data, 0.05, |j, g, _| {
        m[j] = 0.9 * m[j] + g;
        0.01 * m[j]
    });
    lands_on(&data, "sgd", "lr=0.01 momentum=0.9 l2=0.05", &wanted);
}

#[test]
fn adam_follows_its_paper() {
    let (data, mut m, mut v) = (Data::plain(&stationary(3, 90)), [0.0; 3], [0.0; 3]);
    let wanted = descend(&data, 0.05, |j, g, t| {
        (m[j], v[j]) = (0.9 * m[j] + 0.1 * g, 0.99 * v[j] + 0.01 * g * g);
        0.02 * m[j] / (1.0 - 0.9f64.powf(t)) / ((v[j] / (1.0 - 0.99f64.powf(t))).sqrt() + 0.01)
    });
    lands_on(&data, "adam", "lr=0.02 beta2=0.99 epsilon=0.01 l2=0.05", &wanted);
}

#[test]
fn adagrad_follows_its_paper() {
    let (data, mut sum) = (Data::plain(&stationary(3, 90)), [0.0; 3]);
    let wanted = descend(&data, 0.0, |j, g, _| {
        sum[j] += g * g;
        0.2 * g / (sum[j].sqrt() + 0.1)
    });
    lands_on(&data, "adagrad", "lr=0.2 epsilon=0.1", &wanted);
}

#[test]
fn nlms_at_rate_one_fits_its_last_row_exactly() {
    let data = Data::plain(&stationary(4, 31));
    for backend in BACKENDS {
        let results = data.run("nlms", "lr=1 epsilon=1e-12", backend);
        assert_near(&[dot(results.weights(0), data.rows(30, 31).x)], &data.y[30..], 1e-4, backend);
    }
}

#[test]
fn autostep_follows_its_paper() {
    let data = Data::plain(&stationary(3, 200));
    let (mut w, mut alpha, mut h, mut v) = ([0.0; 3], [0.1; 3], [0.0; 3], [0.0f64; 3]);
    for (x, y) in data.each() {
        let delta = y - dot(&w, x);
        for i in 0..3 {
            let size = (delta * x[i] * h[i]).abs();
            v[i] = size.max(v[i] + alpha[i] * x[i] * x[i] * (size - v[i]) / 100.0);
            if v[i] != 0.0 {
                alpha[i] *= (0.05 * delta * x[i] * h[i] / v[i]).exp();
            }
        }
        let most = (0..3).map(|i| alpha[i] * x[i] * x[i]).sum::<f64>().max(1.0);
        for i in 0..3 {
            alpha[i] /= most;
            w[i] += alpha[i] * delta * x[i];
            h[i] = h[i] * (1.0 - alpha[i] * x[i] * x[i]) + alpha[i] * delta * x[i];
        }
    }
    lands_on(&data, "autostep", "lr=0.1 meta_lr=0.05 meta_timescale=100", &w);
}

#[test]
fn rls_is_batch_ridge_with_old_rows_faded() {
    let data = Data::plain(&stationary(6, 150));
    lands_on(&data, "rls", "forgetting=1 prior_variance=0.05", &ridge(&data, 0.05, 1.0));
    lands_on(&data, "rls", "window=50 prior_variance=0.05", &ridge(&data, 0.05, 0.98));
}

#[test]
fn rls_tracks_again_after_a_long_idle_stretch() {
    let stream =
        Stream { noise: 0.1, ..Stream { kind: StreamKind::Abrupt, ..stationary(3, 40_000) } };
    let mut data = Data { task: Task::regression(3), ..Data::plain(&stream) };
    data.x[3 * 500..3 * 39_000].fill(0.0);
    data.y[500..39_000].fill(0.0);
    for backend in BACKENDS {
        let results = data.run("rls", "forgetting=0.9,0.99", backend);
        for learner in 0..2 {
            assert!(*results.curve(learner).last().unwrap() < 0.02, "{backend:?}");
        }
    }
}

#[test]
fn kalman_is_the_textbook_filter_with_its_variance() {
    let data = Data::plain(&Stream { kind: StreamKind::Drift, ..stationary(4, 120) });
    let (mut w, mut p) = (vec![0.0; 4], identity(4, 2.0));
    for (x, y) in data.each() {
        (0..4).for_each(|j| p[j][j] += 0.01);
        let (gain, error) = (times(&p, x), y - dot(&w, x));
        let variance = 0.3 + dot(x, &gain);
        w.iter_mut().zip(&gain).for_each(|(w, gain)| *w += gain * error / variance);
        add_outer(&mut p, -1.0 / variance, &gain);
    }
    let axes = "prior_variance=2 process_noise=0.01 noise_variance=0.3";
    lands_on(&data, "kalman", axes, &w);

    let x = [1.0, -2.0, 0.5, 3.0];
    let wanted = dot(&x, &times(&p, &x)) + 0.01 * dot(&x, &x) + 0.3;
    for backend in BACKENDS {
        let mut sweep = data.start("kalman", axes, backend);
        sweep.learn(data.rows(0, 120)).unwrap();
        assert_near(&sweep.predict(0, &x).unwrap().variances.unwrap(), &[wanted], 1e-4, backend);
    }
}

#[test]
fn laplace_finds_the_mode_and_its_hessian_even_for_a_separable_batch() {
    let mut data = Data::plain(&Stream { kind: StreamKind::Classes, ..stationary(3, 40) });
    for prior_variance in [2.0, 1e4] {
        for backend in BACKENDS {
            let axes = format!("prior_variance={prior_variance} batch=40");
            let results = data.run("laplace", &axes, backend);
            let w = results.weights(0);
            let mut hessian = identity(3, 1.0 / prior_variance);
            let mut gradient: Vec<f64> = w.iter().map(|w| w / prior_variance).collect();
            for (x, y) in data.each() {
                let p = 1.0 / (1.0 + (-dot(w, x)).exp());
                gradient.iter_mut().zip(x).for_each(|(g, x)| *g += (p - y) * x);
                add_outer(&mut hessian, p * (1.0 - p), x);
            }
            let covariance = inverse(hessian);
            let newton = times(&covariance, &gradient);
            assert!(dot(&newton, &newton) < 1e-6 * dot(w, w), "{backend:?}: {newton:?}");
            let sd: Vec<f64> = (0..3).map(|j| covariance[j][j].sqrt()).collect();
            assert_near(results.weights_sd(0).unwrap(), &sd, 5e-3, backend);
        }
        data.y = data.each().map(|(x, _)| f64::from(x[0] > x[1])).collect();
    }
}

#[test]
fn laplace_row_by_row_finds_each_rows_mode_and_hands_on_to_any_back_end() {
    let data = Data::plain(&Stream { kind: StreamKind::Classes, ..stationary(3, 80) });
    let sigmoid = |z: f64| 1.0 / (1.0 + (-z).exp());
    // The wide prior makes the first Newton steps overshoot.
    for prior_variance in [2.0, 300.0] {
        let mut w = vec![0.0; 3];
        let mut p = identity(3, prior_variance);
        for (x, y) in data.each() {
            let gain = times(&p, x);
            let variance = dot(x, &gain);
            // The mode is w + share · gain, where share = y − the probability there.
            let chance = |share: f64| sigmoid(dot(&w, x) + share * variance);
            let share = (0..50).fold(0.0, |share, halving| {
                share + 0.5f64.powi(halving + 1).copysign(y - chance(share) - share)
            });
            let curvature = chance(share) * (1.0 - chance(share));
            add_outer(&mut p, -curvature / (1.0 + curvature * variance), &gain);
            w.iter_mut().zip(&gain).for_each(|(w, gain)| *w += share * gain);
        }
        let axes = format!("prior_variance={prior_variance}");
        let mut first = data.start("laplace", &axes, Backend::Cpu);
        first.learn(data.rows(0, 40)).unwrap();
        for backend in BACKENDS {
            let mut second = data.start("laplace", &axes, backend);
            second.restore(&first.snapshot().unwrap()).unwrap();
            second.learn(data.rows(40, 80)).unwrap();
            // The search stops within 0.01 of each logit, and takes the curvature there.
            assert_near(second.finish().unwrap().weights(0), &w, 5e-3, (prior_variance, backend));
        }
    }
}

#[test]
fn robust_losses_find_their_own_centres() {
    let mut data = constant_input((0..100).map(|i| f64::from(i % 10).powi(2)).collect());
    let axes = "batch=all epochs=3000 schedule=inverse-sqrt";
    data.task.loss = Loss::Quantile;
    let found = data.run("sgd", &format!("{axes} lr=10 quantile=0.75"), Backend::Cpu);
    assert_near(found.weights(0), &[49.0], 5e-3, "the eighth of ten values");
    data.task.loss = Loss::Huber;
    let found = data.run("sgd", &format!("{axes} lr=1 delta=10"), Backend::Cpu);
    assert_near(found.weights(0), &[20.5], 1e-3, "midway between the two that are not clipped");
}

#[test]
fn softmax_over_two_classes_is_logistic_at_twice_the_rate() {
    let mut data = Data::new(Loss::Logistic, 3, 200);
    let logistic = data.run("sgd", "lr=0.2", Backend::Reference);
    data.task.loss = Loss::Softmax;
    assert_near(
        data.run("sgd", "lr=0.1", Backend::Reference).scores(0),
        logistic.scores(0),
        1e-9,
        (),
    );
}

#[test]
fn scores_are_the_means_of_their_formulas_over_the_predictions_made() {
    for loss in Loss::ALL {
        let mut data = Data::new(loss, 3, 90);
        // A running scaler would take each row in before it is scored.
        data.task.scale = Scale::None;
        let axes = if loss == Loss::Quantile { "lr=0.05 quantile=0.8" } else { "lr=0.05" };
        let mut sweep = data.start("sgd", axes, Backend::Reference);
        sweep.learn(data.rows(0, 20)).unwrap();
        let mut wanted = std::collections::BTreeMap::new();
        for (row, (x, y)) in data.each().enumerate().skip(20) {
            let mut predicted = sweep.predict(0, x).unwrap().values;
            if loss == Loss::Logistic {
                predicted.insert(0, 1.0 - predicted[0]);
            }
            for &name in loss.scores() {
                let score = match name {
                    "mse" => (predicted[0] - y).powi(2),
                    "mae" => (predicted[0] - y).abs(),
                    "pinball" => f64::max(0.8 * (y - predicted[0]), 0.2 * (predicted[0] - y)),
                    "log_loss" => -predicted[y as usize].ln(),
                    "accuracy" => predicted.iter().all(|&p| p <= predicted[y as usize]).into(),
                    _ => panic!("{name} has no formula here"),
                };
                *wanted.entry(name).or_insert(0.0) += score / 70.0;
            }
            sweep.learn(data.rows(row, row + 1)).unwrap();
        }
        for backend in BACKENDS {
            let results = data.run("sgd", axes, backend);
            for (name, &wanted) in &wanted {
                let score = results.score_names.iter().position(|other| other == name).unwrap();
                assert_near(&[results.scores(0)[score]], &[wanted], 1e-5, (loss, name, backend));
            }
        }
    }
}

#[test]
fn fourier_features_approach_their_gaussian_kernel() {
    let centre = [0.3, -0.5, 1.0];
    for (length_scale, width) in [(Some(0.7), 0.7), (None, 3f64.sqrt())] {
        let mut data = Data { x: centre.to_vec(), y: vec![1.0], ..Data::plain(&stationary(3, 1)) };
        data.task.expansion = Expansion::Fourier { count: 16_000, length_scale, seed: 3 };
        // This one step sets the weights to the centre's features and terms.
        let mut sweep = data.start("sgd", "lr=1", Backend::Reference);
        sweep.learn(data.rows(0, 1)).unwrap();
        for widths in [0.0, 0.5, 1.0, 2.0, 4.0] {
            let distance = widths * width;
            let x = [centre[0] + 0.6 * distance, centre[1], centre[2] - 0.8 * distance];
            let found = sweep.predict(0, &x).unwrap().values[0] - dot(&centre, &x);
            // A mean of 16,000 terms, whose standard error is at most 0.008.
            let wanted = (-0.5 * widths * widths).exp();
            assert!((found - wanted).abs() < 0.03, "at {widths} widths: {found}, not {wanted}");
        }
    }
}

/// Long enough for the CPU to play blocks, on the covariance itself where that keeps its digits.
#[test]
fn kalman_in_blocks_follows_the_reference_and_changes_no_bit() {
    let mut data = Data::plain(&Stream { kind: StreamKind::Drift, ..stationary(5, 2500) });
    data.task.burn_in = 150;
    // A feature that wakes late, at a size that cancels all of a wide prior's digits in f64.
    for (row, x) in data.x.iter_mut().step_by(5).enumerate() {
        *x *= if row < 1300 { 0.0 } else { 1e4 };
    }
    let weights: Vec<f64> = (0..2500).map(|row| f64::from(row % 4)).collect();
    let learn = |sweep: &mut Sweep, from: usize, to: usize| {
        sweep.learn(Rows { weights: Some(&weights[from..to]), ..data.rows(from, to) }).unwrap();
    };
    let run = |axes: &str, backend| {
        let mut sweep = data.start("kalman", axes, backend);
        learn(&mut sweep, 0, 2500);
        sweep.finish().unwrap()
    };
    let axes = "label_delay=0,3 prior_variance=1e-3,1e12 process_noise=log:1e-12:1e-2:9";
    let whole = run(axes, Backend::Cpu);
    assert_follows(&whole, &run(axes, Backend::Reference), "blocks");
    let alone = run("prior_variance=1e-3 process_noise=1e-12", Backend::Cpu);
    assert_eq!(bits(&alone, 0), bits(&whole, 0));

    let [mut first, mut second] = [(); 2].map(|_| data.start("kalman", axes, Backend::Cpu));
    (0..1111).step_by(11).for_each(|from| learn(&mut first, from, from + 11));
    let mut reference = data.start("kalman", axes, Backend::Reference);
    learn(&mut reference, 0, 1111);
    assert_follows(&first.results().unwrap(), &reference.results().unwrap(), "within a block");
    second.restore(&first.snapshot().unwrap()).unwrap();
    learn(&mut second, 1111, 2500);
    assert!(all_bits(&second.finish().unwrap()) == all_bits(&whole));
}
