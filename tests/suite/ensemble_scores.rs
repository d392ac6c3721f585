//! How ensembles are ranked and calibrated, and what their rollouts rest on.

use crate::support::*;

/// A table of `x`, `y`, `u` and `episode`, in which `y` is in `unit`s. The noise has heavy tails.
fn log(rows: usize, unit: f64, episode_of: impl Fn(usize) -> usize) -> String {
    let draws = noise(3 * rows, 5);
    let [mut xs, mut ys, mut us, mut episodes] = [const { Vec::new() }; 4];
    let (mut x, mut y) = (0.0, 0.0);
    for (row, draws) in draws.chunks(3).enumerate() {
        xs.push(x);
        ys.push(y * unit);
        us.push(draws[0]);
        episodes.push(episode_of(row) as f64);
        x = 0.5 * x + draws[0] + 0.02 * draws[1].powi(5);
        y = 0.3 * y - draws[0] + 0.02 * draws[2].powi(5);
    }
    table(&[("x", &xs), ("y", &ys), ("u", &us), ("episode", &episodes)])
}

const RUN: &str = "manyfit ensemble log.csv --state x,y --action u --episode episode --heads 3";

#[test]
fn the_ranking_score_is_free_of_units() {
    let desk = Desk::new();
    for mode in ["", "--holdout 0.3"] {
        let [plain, scaled] = [1.0, 1e4].map(|unit| {
            desk.write("log.csv", log(600, unit, |_| 0));
            let record = desk.record(&format!("{RUN} --learner rls -p forgetting=0.8,1 {mode}"));
            assert_eq!(record["ranked_by"], "scaled_mae");
            assert!(finding(&record, "Honest score", "text").contains("scaled_mae"));
            record["best"]["scores"]["scaled_mae"].as_f64().unwrap()
        });
        assert_near(&[scaled], &[plain], 1e-4, mode);
    }
}

#[test]
fn intervals_cover_their_level_under_heavy_tails() {
    let desk = Desk::new();
    desk.write("log.csv", log(8000, 1.0, |_| 0));
    for mode in ["", "--holdout 0.3", "--holdout 0.3 --elites 2 --validation 0.3"] {
        let record = desk.record(&format!("{RUN} --learner rls -p forgetting=1 {mode}"));
        let coverage = record["best"]["scores"]["coverage_90"].as_f64().unwrap();
        assert!((coverage - 0.9).abs() < 0.02, "{mode}: {coverage}");
    }
}

#[test]
fn rollouts_are_shortened_to_rest_on_several_starts_and_say_so() {
    let desk = Desk::new();
    // Episodes have three transitions, but for the last, which alone has room for 20 steps.
    desk.write("log.csv", log(421, 1.0, |row| row.min(400) / 4));
    let record = desk.record(&format!("{RUN} --learner rls -p forgetting=1 --holdout 0.3"));
    assert_eq!(record["rollouts"], serde_json::json!({ "horizon": 11, "starts": 10 }));
    let text = finding(&record, "Rollouts", "text");
    assert!(text.contains("11 steps, over 10 starts") && text.contains("--horizon"), "{text}");
}

#[test]
fn the_default_offline_network_is_validated_and_its_printed_command_repeats_it() {
    let desk = Desk::new();
    let record = desk
        .record("manyfit ensemble stream:pendulum,rows=150 --heads 3 --holdout 0.2 --learner mlp");
    let command = finding(&record, "Best", "command");
    assert!(command.contains("--elites 2"), "{command}");
    assert_eq!(desk.record(command)["best"], record["best"]);
}
