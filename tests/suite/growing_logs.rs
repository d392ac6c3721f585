//! Resuming on a log that has grown, was repaired or has changed, and on a pipe that was stopped.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use crate::support::*;

const ENSEMBLE: &str =
    "--state angle,velocity --action torque --episode episode --learner rls -p forgetting=0.99,1";

fn first_lines(text: &str, count: usize) -> String {
    text.split_inclusive('\n').take(count).collect()
}

fn with_line(text: &str, number: usize, line: &str) -> String {
    let mut lines: Vec<&str> = text.lines().collect();
    lines[number] = line;
    lines.join("\n") + "\n"
}

/// Runs `command` on `before`, which may fail, and resumes it on `after`. Returns what that said.
#[track_caller]
fn assert_resumes(desk: &Desk, command: &str, before: &str, after: &str) -> String {
    let _ = std::fs::remove_dir_all(desk.path("parts"));
    desk.write("log.csv", before);
    desk.command(&format!("{command} --out parts")).output().unwrap();
    desk.write("log.csv", after);
    let said = desk.ok(&format!("{} --resume parts", command.split(' ').next().unwrap())).1;
    desk.ok(&format!("{command} --out whole --overwrite"));
    assert_eq!(desk.text("parts/summary.csv"), desk.text("whole/summary.csv"), "{command}");
    said
}

#[test]
fn a_last_line_cut_at_any_byte_is_read_again_whole() {
    let desk = Desk::new();
    let line = |t: usize| {
        format!(
            "{:.2},{:.1},{}\n",
            (t as f64).sin(),
            100.0 + 10.0 * (t as f64).sin(),
            ["cat", "cattle"][t % 3 % 2]
        )
    };
    let table = "x,y,kind\n".to_string() + &(0..900).map(line).collect::<String>();
    let whole_lines = first_lines(&table, 602).len();
    for cut in 0..line(601).len() {
        for flags in
            ["--target y --features x --lags y=1 --learner rls", "--target kind --learner sgd"]
        {
            assert_resumes(
                &desk,
                &format!("sweep log.csv {flags}"),
                &table[..whole_lines + cut],
                &table,
            );
        }
    }
    let table = desk.ok("stream pendulum,rows=900").0;
    let cut = first_lines(&table, 350).len() - 12;
    assert_resumes(
        &desk,
        &format!("ensemble log.csv {ENSEMBLE} --burn-in 50"),
        &table[..cut],
        &table,
    );

    // Unless the log grows, a last line without a line end is a row like any other.
    assert_resumes(
        &desk,
        &format!("ensemble log.csv {ENSEMBLE}"),
        table.trim_end(),
        table.trim_end(),
    );
    let unterminated = desk.text("whole/summary.csv");
    assert_resumes(&desk, &format!("ensemble log.csv {ENSEMBLE}"), &table, &table);
    assert_eq!(desk.text("whole/summary.csv"), unterminated);
}

#[test]
fn classes_and_levels_that_a_fault_or_the_end_had_hidden_are_learned() {
    let desk = Desk::new();
    let kind = |t: usize| if t == 1500 { 3 } else { t % if t < 1700 { 2 } else { 3 } };
    let line = |t: usize| {
        format!(
            "{},{},{}\n",
            (t as f64).sin(),
            ["a", "b", "c", "d"][kind(t)],
            (t as f64).sin() + kind(t) as f64
        )
    };
    let table = "x,k,y\n".to_string() + &(0..2000).map(line).collect::<String>();
    for flags in ["--target y --one-hot k --learner rls", "--target k --learner sgd"] {
        let command = format!("sweep log.csv {flags}");
        assert!(
            !assert_resumes(&desk, &command, &with_line(&table, 1200, "1"), &table)
                .contains("started again")
        );
        assert!(
            assert_resumes(&desk, &command, &with_line(&table, 1501, "1"), &table)
                .contains("started again")
        );
        assert_resumes(&desk, &command, &first_lines(&table, 1300), &table);
        assert_resumes(&desk, &command, &first_lines(&table, 200), &first_lines(&table, 900));
    }
}

#[test]
fn an_ensemble_saves_at_a_bad_cell() {
    let desk = Desk::new();
    let table = desk.ok("stream pendulum,rows=1500").0;
    for (flags, line) in [
        ("--burn-in 100", 700),
        ("--burn-in 100", 1450),
        ("--lags torque=1", 700),
        ("--holdout 0.3", 1200),
    ] {
        let command = format!("ensemble log.csv {ENSEMBLE} {flags}");
        desk.write("log.csv", with_line(&table, line, "1,oops,3,4"));
        desk.fails(&format!("{command} --out run --overwrite"), &["oops", "are saved"]);
        assert_resumes(&desk, &command, &with_line(&table, line, "1,oops,3,4"), &table);
    }
}

#[test]
fn a_log_that_changed_anywhere_in_the_part_already_read_is_refused() {
    let desk = Desk::new();
    for (command, stream) in [
        ("sweep log.csv --target y --learner rls".into(), "drift,features=3"),
        (format!("ensemble log.csv {ENSEMBLE}"), "pendulum"),
    ] {
        let table = desk.ok(&format!("stream {stream},rows=4000")).0;
        let resume = format!("{} --resume run", command.split(' ').next().unwrap());
        desk.write("log.csv", first_lines(&table, 3001));
        desk.ok(&format!("{command} --rows 0:2000 --out run --overwrite"));
        desk.ok(&format!("{resume} --rows 2000:3000"));
        let checkpoint = desk.bytes("run/checkpoint.bin");
        for changed in [
            with_line(&table, 1500, "1,2,3,4"),
            with_line(&table, 3000, "1,2,3,4"),
            first_lines(&table, 2500),
        ] {
            desk.write("log.csv", &changed);
            desk.write("other.csv", &changed);
            desk.fails(&resume, &["differs within its first 3000 rows", "--rows 3000:"]);
            desk.fails(&format!("{resume} other.csv"), &["differs within"]);
        }
        assert!(desk.bytes("run/checkpoint.bin") == checkpoint);
    }
}

#[test]
fn a_holdout_says_that_it_learns_no_more() {
    let desk = Desk::new();
    let table = desk.ok("stream drift,rows=900").0;
    desk.write("log.csv", first_lines(&table, 601));
    desk.ok("sweep log.csv --target y --learner rls --holdout 0.2 --out run");
    assert!(!desk.ok("sweep --resume run").1.contains("not learned"));
    desk.write("log.csv", table);
    assert!(desk.ok("sweep --resume run").1.contains("were scored but not learned"));
    assert_eq!(desk.json("run/run.json")["window_ends"].as_array().unwrap().last().unwrap(), 420);
}

#[test]
#[cfg(unix)]
fn every_row_that_a_quiet_pipe_delivered_is_saved_at_a_signal() {
    let desk = Desk::new();
    let cases = [
        ("sweep", "--target y --learner rls".to_string(), "drift", 3000),
        ("sweep", "--target y --learner rls".to_string(), "drift", 40),
        ("ensemble", format!("{ENSEMBLE} --burn-in 50 --rollouts 0"), "pendulum", 700),
    ];
    for (verb, flags, stream, rows) in cases {
        let table = desk.ok(&format!("stream {stream},rows=4000")).0;
        let _ = std::fs::remove_dir_all(desk.path("run"));
        let mut command = desk.command(&format!("{verb} - {flags} --out run"));
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let delivered = first_lines(&table, rows + 1);
        pipe.write_all(delivered.as_bytes()).unwrap();
        while !desk.path("run/.lock").exists() {
            std::thread::sleep(Duration::from_millis(1));
        }
        desk.shell(&format!("kill -TERM {}", child.id())).status().unwrap();
        let done = child.wait_with_output().unwrap();
        assert_eq!(done.status.code(), Some(130), "{done:?}");
        assert!(!desk.path("run/.writing").exists());

        desk.write("rest.csv", first_lines(&table, 1) + &table[delivered.len()..]);
        desk.write("all.csv", &table);
        desk.ok(&format!("{verb} rest.csv --resume run"));
        desk.ok(&format!("{verb} all.csv {flags} --out whole --overwrite"));
        assert_eq!(
            desk.text("run/summary.csv"),
            desk.text("whole/summary.csv"),
            "{verb} after {rows} rows"
        );
    }
}

#[test]
#[cfg(unix)]
fn a_signal_stops_a_run_that_is_still_counting_its_rows_or_is_within_an_epoch() {
    let desk = Desk::new();
    let endless = [
        ("sweep stream:drift,rows=4000000000 --holdout 0.2", "run/.lock"),
        (
            "sweep stream:drift,rows=2000 --learner sgd -p lr=log:1e-4:0.1:4000 -p epochs=1000000",
            "run/checkpoint.bin",
        ),
    ];
    for (command, sign) in endless {
        let mut child =
            desk.command(&format!("{command} --out run")).stderr(Stdio::null()).spawn().unwrap();
        while !desk.path(sign).exists() {
            std::thread::sleep(Duration::from_millis(1));
        }
        desk.shell(&format!("kill -INT {}", child.id())).status().unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert_eq!(desk.path("run").exists(), sign.ends_with(".bin"));
    }
    assert!(desk.ok("export run").1.contains("unfinished"));
}

#[test]
fn a_run_that_stopped_at_a_sentinel_goes_on_once_it_is_named() {
    let desk = Desk::new();
    let line = |t: usize| format!("{},{}\n", t * 7 % 11, t * 7 % 11 * 2 + t % 3);
    let log = "x,y\n".to_owned() + &(0..3000).map(line).collect::<String>();
    let command = "sweep log.csv --target y --learner rls -p forgetting=0.99,1 --burn-in 50";
    desk.write("log.csv", first_lines(&log, 2001));
    desk.ok(&format!("{command} --out parts"));
    desk.write("log.csv", with_line(&log, 2500, "-999,4"));
    desk.fails("sweep --resume parts", &["-999", "--missing"]);
    desk.ok("sweep --resume parts --missing -999");
    desk.ok(&format!("{command} --missing -999 --out whole"));
    assert_eq!(desk.text("parts/summary.csv"), desk.text("whole/summary.csv"));
}
