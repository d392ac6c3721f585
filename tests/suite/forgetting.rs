//! An ensemble's test sets, which show what it forgets.

use crate::support::*;

const RUN: &str = "ensemble log.csv --state x --action u --heads 2 --test old.csv --rollouts 8";

/// The system's gain turns over after `old` rows.
fn log(rows: usize, old: usize, seed: u64) -> String {
    let draws = noise(2 * rows, seed);
    let (actions, shocks) = draws.split_at(rows);
    let mut states = vec![0.0];
    for row in 0..rows - 1 {
        let gain = if row < old { 1.0 } else { -1.0 };
        states.push(0.5 * states[row] + gain * actions[row] + 0.1 * shocks[row]);
    }
    table(&[("x", &states), ("u", actions)])
}

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("log.csv", log(601, 300, 1));
    desk.write("old.csv", log(200, 200, 2));
    desk
}

#[test]
fn a_small_buffer_is_seen_to_forget_and_testing_changes_no_learning() {
    let desk = desk();
    let learner =
        "--burn-in 50 --learner sgd -p lr=0.05 -p replay=fifo -p replay_size=50 -p replay_ratio=2";
    let record = desk.record(&format!("manyfit {RUN} {learner} --out run"));
    assert!(finding(&record, "Tests", "text").contains("forgotten"));
    let [transitions, updates, errors, open_loop] =
        ["transitions", "updates", "test_mse", "rollout_mse"]
            .map(|name| desk.numbers("run/tests.csv", name));
    assert_eq!([transitions[0], transitions[transitions.len() - 1]], [50.0, 600.0]);
    assert!(transitions.iter().zip(&updates).all(|(rows, updates)| 2.0 * rows == *updates));
    let before = transitions.iter().position(|&rows| rows == 288.0).unwrap();
    assert!(errors[before] < 0.015 && open_loop[before] < 0.05, "{errors:?} {open_loop:?}");
    // With the gain turned over, the error is twice the action.
    assert_near(&errors[errors.len() - 1..], &[4.0], 0.25, "test_mse");

    let untested = desk.record(&format!("manyfit {} {learner}", RUN.replace("--test old.csv", "")));
    assert_eq!(untested["best"], record["best"]);
}

#[test]
fn tests_are_the_same_when_resumed_or_sharded_online_and_offline() {
    let desk = desk();
    let online = format!("{RUN} --burn-in 50 --learner rls -p window=20,200");
    desk.ok(&format!("{online} --out whole"));
    desk.ok(&format!("{online} --rows :333 --out parts"));
    desk.ok("ensemble --resume parts");
    assert_eq!(desk.text("parts/tests.csv"), desk.text("whole/tests.csv"));

    let offline =
        format!("{RUN} --test log.csv --holdout 0.5 --learner sgd -p batch=100 -p epochs=3,5");
    desk.ok(&format!("{offline} --out whole --overwrite"));
    let updates = desk.numbers("whole/tests.csv", "updates");
    assert_eq!(updates[..11], [3.0, 6.0, 9.0, 3.0, 6.0, 9.0, 3.0, 6.0, 9.0, 12.0, 15.0]);
    for shard in 0..2 {
        desk.ok(&format!("{offline} --shard {shard}/2 --out shard{shard}"));
    }
    desk.ok("merge shard0 shard1 --out merged");
    assert_eq!(desk.text("merged/tests.csv"), desk.text("whole/tests.csv"));
    desk.fails(&format!("{RUN} --test stream:drift"), &["--test", "stream:drift", "\"x\""]);
}
