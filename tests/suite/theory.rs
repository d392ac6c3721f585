//! What theory predicts, averaged over many seeded streams.

use approx::assert_relative_eq;
use manyfit::*;

use crate::support::*;

/// For each learner, the mean over seeds of `measure(its weights, the true ones)`.
fn mean_over_seeds(
    stream: Stream,
    seeds: u64,
    (family, axes): (&str, &str),
    measure: impl Fn(&[f64], &[f64]) -> f64,
) -> Vec<f64> {
    let mut means = Vec::new();
    for seed in 0..seeds {
        let stream = Stream { seed, ..stream.clone() };
        let truth = stream.generate().weights;
        let results = Data::plain(&stream).run(family, axes, Backend::Cpu);
        means.resize(results.grid.learners(), 0.0);
        for (learner, mean) in means.iter_mut().enumerate() {
            let found = measure(results.weights(learner), &truth[truth.len() - stream.features..]);
            *mean += found / seeds as f64;
        }
    }
    means
}

fn squared_error(weights: &[f64], truth: &[f64]) -> f64 {
    weights.iter().zip(truth).map(|(w, t)| (w - t).powi(2)).sum::<f64>() / truth.len() as f64
}

#[test]
fn the_mean_error_of_scalar_sgd_decays_geometrically() {
    for rows in [5, 20, 40] {
        let stream = Stream { noise: 0.0, ..stationary(1, rows) };
        let left = mean_over_seeds(stream, 2000, ("sgd", "lr=0.02,0.05"), |w, t| 1.0 - w[0] / t[0]);
        for (left, lr) in left.into_iter().zip([0.02f64, 0.05]) {
            assert_relative_eq!(left, (1.0 - lr).powi(rows as i32), max_relative = 0.04);
        }
    }
}

#[test]
fn its_stationary_variance_is_proportional_to_a_small_rate() {
    let learners = ("sgd", "lr=0.01,0.02,0.04");
    let variances = mean_over_seeds(stationary(1, 800), 2000, learners, squared_error);
    for (variance, lr) in variances.into_iter().zip([0.01, 0.02, 0.04]) {
        assert_relative_eq!(variance, lr * 0.25 / (2.0 - 3.0 * lr), max_relative = 0.1);
    }
}

#[test]
fn one_over_t_converges_but_a_constant_rate_recovers_first() {
    let error = |kind, rows, axes| {
        mean_over_seeds(Stream { kind, ..stationary(1, rows) }, 300, ("sgd", axes), squared_error)
            [0]
    };
    let (falling, constant) = ("lr=1 schedule=inverse", "lr=0.05");
    let gain =
        |axes| error(StreamKind::Stationary, 400, axes) / error(StreamKind::Stationary, 6400, axes);
    assert!(gain(falling) > 8.0);
    assert!((0.7..1.4).contains(&gain(constant)));
    assert!(
        error(StreamKind::Abrupt, 400, constant) < error(StreamKind::Abrupt, 400, falling) / 20.0
    );
}

#[test]
fn rls_remembers_one_over_one_minus_lambda_rows() {
    // That many rows after the weight steps from 0 to 1, a share 1/e of the step is left.
    for window in [50, 200] {
        let left = (0..200).map(|seed| {
            let mut data = Data::plain(&Stream { seed, ..stationary(1, 11 * window as u64) });
            data.y = data.x.clone();
            data.y[..10 * window].fill(0.0);
            let results = data.run("rls", &format!("window={window}"), Backend::Cpu);
            assert_relative_eq!(results.memory(0).unwrap(), window as f64, max_relative = 1e-9);
            1.0 - results.weights(0)[0]
        });
        assert_relative_eq!(left.sum::<f64>() / 200.0, (-1f64).exp(), max_relative = 0.04);
    }
}

#[test]
fn kalman_without_process_noise_is_rls_without_forgetting() {
    for backend in BACKENDS {
        let axes = "forgetting=1 process_noise=0";
        let results = Data::new(Loss::Squared, 6, 500).run("rls,kalman", axes, backend);
        assert_near(results.weights(1), results.weights(0), 1e-5, backend);
        assert_near(&results.curve(1), &results.curve(0), 1e-5, backend);
    }
}

#[test]
fn full_batch_descent_reaches_least_squares() {
    let data = Data::plain(&stationary(5, 120));
    for backend in BACKENDS {
        let results = data.run("sgd", "lr=0.5 batch=all epochs=100", backend);
        assert_near(results.weights(0), &ridge(&data, f64::INFINITY, 1.0), 1e-5, backend);
    }
}

#[test]
fn schedules_get_their_robbins_monro_verdicts() {
    let axes = "schedule=constant,inverse,inverse-sqrt,power,exponential,cosine power=0.5,0.75,2";
    let results = Data::new(Loss::Squared, 1, 30).run("sgd", axes, Backend::Cpu);
    let verdicts = (0..8).map(|learner| results.robbins_monro(learner).unwrap());
    let (infinite, finite): (Vec<_>, Vec<_>) =
        verdicts.map(|v| (v.sum_infinite, v.squares_finite)).unzip();
    assert_eq!(infinite, [true, true, true, true, true, false, false, false]);
    assert_eq!(finite, [false, true, false, false, true, true, true, true]);
}
