//! Batches, epochs, replay, late labels, freezing and row weights.

use manyfit::*;

use crate::support::*;

const ANY: Backend = Backend::Reference;

fn first_rows(data: &Data, rows: usize) -> Data {
    let Rows { x, y, .. } = data.rows(0, rows);
    Data { x: x.to_vec(), y: y.to_vec(), task: data.task.clone() }
}

#[test]
fn a_batch_is_predicted_by_the_weights_before_it_and_averages_its_gradients() {
    let data = Data::plain(&stationary(2, 10));
    let (mut w, mut errors) = ([0.0; 2], Vec::new());
    for batch in data.each().collect::<Vec<_>>().chunks(4) {
        let before = w;
        for (x, y) in batch {
            let error = dot(&before, x) - y;
            errors.push(error * error);
            (0..2).for_each(|j| w[j] -= 0.3 * error * x[j] / batch.len() as f64);
        }
    }
    let results = data.run("sgd", "lr=0.3 batch=4", ANY);
    assert_near(results.weights(0), &w, 1e-12, "weights");
    assert_near(&results.curve(0), &errors, 1e-6, "curve");
}

#[test]
fn later_epochs_move_the_weights_but_no_score() {
    let results = Data::new(Loss::Squared, 3, 200).run("sgd", "lr=0.002 epochs=1,5", ANY);
    assert_eq!(results.scores(0), results.scores(1));
    assert_ne!(results.weights(0), results.weights(1));
}

#[test]
fn a_holdout_scores_the_later_epochs_and_is_never_learned() {
    let mut data = Data::plain(&Stream { noise: 0.05, ..stationary(3, 300) });
    let trained = first_rows(&data, 200).run("sgd", "lr=0.002 epochs=1,10", ANY);
    (data.task.burn_in, data.task.holdout) = (200, true);
    let results = data.run("sgd", "lr=0.002 epochs=1,10", ANY);
    assert!(results.loss(1) < results.loss(0) / 2.0);
    assert_eq!(results.weights(1), trained.weights(1));
}

#[test]
fn a_frozen_model_is_the_model_of_its_first_rows() {
    let data = Data::new(Loss::Squared, 3, 300);
    let frozen = data.run("sgd,rls", "freeze_after=120", ANY);
    let short = first_rows(&data, 120).run("sgd,rls", "freeze_after=never", ANY);
    (0..2).for_each(|learner| assert_eq!(frozen.weights(learner), short.weights(learner)));
    assert_eq!(frozen.scored(), 280);
}

#[test]
fn a_late_label_is_learned_after_its_delay() {
    let data = Data::plain(&stationary(3, 50));
    let late = data.run("rls", "label_delay=0,9", ANY);
    let known = first_rows(&data, 40).run("rls", "label_delay=0", ANY);
    let error = dot(known.weights(0), data.rows(49, 50).x) - data.y[49];
    assert_near(&late.curve(1)[49..], &[error * error], 1e-6, "the last score");
    assert_eq!(late.weights(1), late.weights(0));
    assert_eq!(late.ages(1).1, 9);
}

#[test]
fn replay_reports_the_ages_of_its_rows() {
    let axes = "replay=fifo,reservoir replay_size=100 replay_ratio=2 seed=0,1";
    let results = Data::plain(&stationary(2, 4000)).run("sgd", axes, ANY);
    assert_near(&[results.ages(0).0], &[49.0], 0.05, "half the buffer");
    assert_eq!(results.ages(0).1, 99);
    assert_near(&[results.ages(2).0], &[1000.0], 0.1, "a quarter of the stream");
    assert_ne!(results.weights(0), results.weights(1));
}

#[test]
fn a_fractional_ratio_makes_that_share_of_updates() {
    // Each update halves the distance to a constant target.
    let data = Data { x: vec![1.0; 30], y: vec![1.0; 30], ..Data::plain(&stationary(1, 1)) };
    let results = data.run("sgd", "lr=0.5 replay=fifo replay_ratio=0.1,0.25", ANY);
    assert_eq!(
        [results.weights(0)[0], results.weights(1)[0]],
        [3, 7].map(|n| 1.0 - 0.5f64.powi(n))
    );
}

#[test]
fn exact_learners_refuse_to_count_a_row_twice() {
    for family in FAMILIES.iter().filter(|family| family.is_exact()) {
        for axis in ["epochs=2", "replay=fifo"] {
            let task = Data::new(family.losses[0], 2, 1).task;
            let error = Grid::parse(&task, &[family.name], &[axis]).unwrap_err();
            assert!(error.to_string().contains("twice"), "{error}");
        }
    }
}

#[test]
fn a_row_of_weight_n_counts_n_times_for_rls() {
    let data = Data::plain(&stationary(3, 60));
    let weights: Vec<f64> = (0..60).map(|row| f64::from(row % 3)).collect();
    let repeated = || data.each().zip(&weights).flat_map(|(row, &n)| vec![row; n as usize]);
    let (x, y) = (
        repeated().flat_map(|row| row.0.to_vec()).collect(),
        repeated().map(|row| row.1).collect(),
    );
    let wanted = ridge(&Data { x, y, task: data.task.clone() }, 100.0, 1.0);
    for backend in BACKENDS {
        let mut sweep = data.start("rls", "forgetting=1", backend);
        sweep.learn(Rows { weights: Some(&weights), ..data.rows(0, 60) }).unwrap();
        assert_near(sweep.finish().unwrap().weights(0), &wanted, 1e-4, backend);
    }
}

#[test]
fn auto_scale_ignores_the_units_and_offsets_of_columns() {
    let data = Data::new(Loss::Squared, 3, 400);
    let mut moved = data.clone();
    moved.x.iter_mut().step_by(3).for_each(|x| *x = 1.7e9 + 60.0 * *x);
    moved.y.iter_mut().for_each(|y| *y = 5.0 + 1e-4 * *y);
    let [plain, moved] =
        [data, moved].map(|data| data.run("sgd,rls,kalman", "lr=0.01", Backend::Cpu));
    for learner in 0..3 {
        assert_near(&[moved.loss(learner) * 1e8], &[plain.loss(learner)], 1e-4, learner);
    }
}
