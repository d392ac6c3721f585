//! The field's data: no transition is learned across a reset, however the log shows it.

use std::path::Path;

use crate::support::*;

const RUN: &str = "--heads 2 --learner rls -p forgetting=1 --holdout 0.2";
/// Only the second dimension has noise, with a variance of 1e-4.
const NOISE: f64 = 5e-5;

/// A state, an action, the next state, and whether the episode ends.
type Step = [f64; 6];

/// Twenty episodes of 30 steps of a damped spring.
fn episodes(seed: u64) -> Vec<Step> {
    let (mut x, mut v) = (0.0, 0.0);
    let step = |(row, draws): (usize, &[f64])| {
        if row % 30 == 0 {
            (x, v) = (3.0 * draws[2], 3.0 * draws[3]);
        }
        let before = [x, v];
        (x, v) = (x + 0.1 * v, 0.9 * v - 0.1 * x + 0.2 * draws[0] + 0.01 * draws[1]);
        [before[0], before[1], draws[0], x, v, f64::from(row % 30 == 29)]
    };
    noise(4 * 600, seed).chunks(4).enumerate().map(step).collect()
}

/// With Gymnasium's row from each final state to the next first one.
fn with_autoreset(steps: &[Step]) -> Vec<Step> {
    let rows = steps.windows(2).flat_map(|pair| {
        let reset = [pair[0][3], pair[0][4], 0.5, pair[1][0], pair[1][1], 0.0];
        [pair[0]].into_iter().chain((pair[0][5] > 0.0).then_some(reset))
    });
    rows.collect()
}

fn interleaved(logs: [Vec<Step>; 3]) -> Vec<Step> {
    (0..logs[0].len()).flat_map(|row| logs.each_ref().map(|log| log[row])).collect()
}

/// `kept` has a letter for each part beside the state and the action: `n`ext state, `e`nds.
fn csv(steps: &[Step], kept: &str) -> String {
    let names = [
        "observations.0",
        "observations.1",
        "actions",
        "next_observations.0",
        "next_observations.1",
        "dones",
    ];
    let columns =
        (0..6).map(|at| steps.iter().map(|step| step[at]).collect::<Vec<_>>()).collect::<Vec<_>>();
    let is_kept = |&at: &usize| at < 3 || kept.contains(if at < 5 { 'n' } else { 'e' });
    table(&(0..6).filter(is_kept).map(|at| (names[at], &columns[at][..])).collect::<Vec<_>>())
}

#[test]
fn every_layout_of_a_log_gives_its_true_transitions_and_no_others() {
    let desk = Desk::new();
    let plain = episodes(0);
    let mut same_step = plain.clone();
    for row in (29..599).step_by(30) {
        same_step[row][3..5].copy_from_slice(&plain[row + 1][..2]);
    }
    let vector = interleaved([1, 2, 3].map(|seed| with_autoreset(&episodes(seed))));
    let cases = [
        ("plain", &plain, "ne", 600),
        ("unmarked", &plain, "", 580),
        ("autoreset", &with_autoreset(&plain), "ne", 599),
        ("autoreset", &with_autoreset(&plain), "n", 599),
        ("autoreset", &with_autoreset(&plain), "e", 598),
        ("same step", &same_step, "ne", 580),
        ("vector", &vector, "ne", 3 * 599),
        ("vector", &vector, "e", 3 * 598),
        ("vector", &vector, "", 3 * 598),
    ];
    for (name, steps, kept, transitions) in cases {
        desk.write("log.csv", csv(steps, kept));
        let record = desk.record(&format!("manyfit ensemble log.csv {RUN}"));
        let scores = &record["best"]["scores"];
        assert_eq!(record["rows"], transitions, "{name} {kept}");
        assert_eq!(record["rollouts"]["horizon"], 20, "{name} {kept}");
        assert_near(&[scores["test_mse"].as_f64().unwrap()], &[NOISE], 0.4, (name, kept));
        assert!(scores["rollout_mse"].as_f64().unwrap() < 40.0 * NOISE, "{name} {kept}: {scores}");
    }
    desk.write("log.csv", csv(&plain, ""));
    assert_eq!(desk.record(&format!("manyfit ensemble log.csv {RUN} --keep-jumps"))["rows"], 599);
    desk.fails(&format!("ensemble log.csv {RUN} --envs 7"), &["7 environments"]);
}

#[test]
fn a_vectorised_log_resumes_as_if_unbroken() {
    let desk = Desk::new();
    desk.write(
        "log.csv",
        csv(&interleaved([1, 2, 3].map(|seed| with_autoreset(&episodes(seed)))), "e"),
    );
    let run = "ensemble log.csv --heads 2 --learner rls -p window=50 --rollouts 4 --burn-in 50 --lags actions=1";
    desk.ok(&format!("{run} --out whole"));
    // That stops between the environments, just after their ends.
    desk.ok(&format!("{run} --rows :{} --out parts", 3 * 31 * 10 - 2));
    desk.ok("ensemble --resume parts");
    assert_eq!(desk.text("parts/summary.csv"), desk.text("whole/summary.csv"));
}

#[test]
fn impacts_and_shocks_are_not_taken_for_resets() {
    let desk = Desk::new();
    let draws = noise(3 * 3000, 4);
    let (mut height, mut speed, mut level) = (1.5, 0.0, 0.0);
    let [mut heights, mut speeds, mut levels, mut pushes] = [const { Vec::new() }; 4];
    for draws in draws.chunks(3) {
        heights.push(height);
        speeds.push(speed);
        levels.push(level);
        pushes.push(draws[0]);
        speed += 0.02 * (draws[0] - 9.8);
        height += 0.02 * speed;
        if height < 0.0 {
            (height, speed) = (-height, -speed);
        }
        level = 0.95 * level + 0.3 * draws[0] + 0.02 * draws[1].powi(5);
    }
    desk.write(
        "log.csv",
        table(&[("h", &heights), ("v", &speeds), ("y", &levels), ("u", &pushes)]),
    );
    for state in ["h,v", "y"] {
        let record =
            desk.record(&format!("manyfit ensemble log.csv --state {state} --action u {RUN}"));
        assert_eq!(record["rows"], 2999, "{state}");
    }
}

#[test]
fn arrays_of_steps_by_environments_are_read_with_one_more_observation() {
    let desk = Desk::new();
    let steps = interleaved([1, 2, 3].map(|seed| with_autoreset(&episodes(seed))));
    let part = |steps: &[Step], at: std::ops::Range<usize>| -> Vec<f64> {
        steps.iter().flat_map(|step| step[at.clone()].to_vec()).collect()
    };
    let count = steps.len() as u64 / 3;
    let states = [part(&steps, 0..2), part(&steps[steps.len() - 3..], 3..5)].concat();
    let arrays = [
        ("observations", npy(&[count + 1, 3, 2], &states)),
        ("actions", npy(&[count, 3], &part(&steps, 2..3))),
        ("truncations", npy(&[count, 3], &part(&steps, 5..6))),
    ];
    desk.write("log.npz", npz(&arrays));
    desk.write("log.csv", csv(&steps, "ne"));
    let [found, wanted] =
        ["npz", "csv"].map(|kind| desk.record(&format!("manyfit ensemble log.{kind} {RUN}")));
    assert_eq!(found["best"], wanted["best"]);
}

#[test]
fn minari_and_d4rl_files_give_what_the_same_npz_gives() {
    let desk = Desk::new();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/hdf5");
    let best = |name: &str| {
        desk.record(&format!("manyfit ensemble {} {RUN}", fixtures.join(name).display()))["best"]
            .clone()
    };
    let wanted = best("cartpole.npz");
    assert!(wanted["scores"]["test_mse"].as_f64().unwrap() < 1e-4);
    for name in ["d4rl.hdf5", "minari", "minari/data/main_data.hdf5"] {
        assert_eq!(best(name), wanted, "{name}");
    }
    desk.write("cut.hdf5", &std::fs::read(fixtures.join("d4rl.hdf5")).unwrap()[..9000]);
    desk.fails("ensemble cut.hdf5", &["cut.hdf5", "HDF5"]);
}

#[test]
fn discrete_actions_go_in_one_hot_on_every_back_end() {
    let desk = Desk::new();
    let actions: Vec<f64> =
        noise(300, 1).iter().map(|draw| (draw * 100.0).abs().floor() % 4.0).collect();
    let mut states = vec![0.0];
    for &action in &actions[..299] {
        states.push(0.5 * states[states.len() - 1] + [0.0, 3.0, -1.0, 1.0][action as usize]);
    }
    desk.write("log.csv", table(&[("observations", &states), ("actions", &actions)]));
    for flags in ["", "--action actions --discrete actions --backend gpu"] {
        let record =
            desk.record(&format!("manyfit ensemble log.csv {RUN} {flags} --out run --overwrite"));
        assert_eq!(record["names"]["features"][4], "actions=3");
        assert!(record["best"]["scores"]["rollout_mse"].as_f64().unwrap() < 1e-6, "{flags}");
    }
    desk.write("new.csv", "observations,actions\n0,1\n0,4\n");
    desk.fails("predict run new.csv", &["4 is not one of the choices"]);
    desk.fails(
        "ensemble log.csv --state actions --action observations --discrete observations",
        &["whole numbers"],
    );
}
