//! Checkpoints, failures and shards.

use std::process::{Child, Stdio};
use std::time::Duration;

use manyfit::*;

use crate::support::*;

/// Every kind of state: lags, batches, late labels, replay, epochs, and each family.
const SWEEPS: [&str; 2] = [
    "drift.csv --target y --lags y=1-3 --lags x0=0-1 --poly 2 --poly-of y=1-2 --burn-in 40 \
     --learner sgd,adam,adagrad,nlms,autostep,rls,kalman,mlp -p lr=0.003,0.01 -p batch=1,7 -p hidden=5 \
     -p process_noise=1e-4 -p label_delay=0,5 -p replay=none,reservoir -p replay_size=30 -p epochs=2",
    "classes.csv --target y --burn-in 40 --learner laplace,sgd -p batch=1,9 -p prior_variance=1,2",
];
const ENSEMBLE: &str = "pendulum.csv --state angle,velocity --action torque --episode episode --lags torque=1-2 \
     --heads 3 --learner rls,mlp -p hidden=6 -p batch=8 -p replay=none,fifo -p forgetting=0.9,1";
const LONG: &str =
    "sweep stream:drift,rows=1500000 --learner sgd,rls -p lr=log:1e-3:0.1:300 --no-second-pass";

fn desk() -> Desk {
    let desk = Desk::new();
    for (name, fields) in [("drift", ",features=2"), ("classes", ",features=3"), ("pendulum", "")] {
        desk.write(&format!("{name}.csv"), desk.ok(&format!("stream {name},rows=260{fields}")).0);
    }
    desk
}

#[track_caller]
fn assert_same(desk: &Desk, a: &str, b: &str, what: impl std::fmt::Debug) {
    for name in [
        "summary.csv",
        "curves.npy",
        "weights.npy",
        "weights_sd.npy",
        "dimensions.csv",
        "model.safetensors",
    ] {
        let [a, b] = [a, b].map(|folder| std::fs::read(desk.path(folder).join(name)).ok());
        assert!(a == b && (a.is_some() || name != "summary.csv"), "{name} differs: {what:?}");
    }
}

#[test]
fn a_run_split_at_any_row_equals_the_unbroken_run() {
    let desk = desk();
    let ensemble = format!("ensemble {ENSEMBLE} --burn-in 40 --rollouts 0");
    for command in SWEEPS.map(|flags| format!("sweep {flags}")).into_iter().chain([ensemble]) {
        let verb = command.split(' ').next().unwrap();
        // Each start on a GPU compiles every kernel again, so it is split at fewer rows.
        for (backend, splits) in
            [("cpu", &[7, 8, 39, 43, 44, 100, 101, 258][..]), ("gpu", &[22, 131])]
        {
            desk.ok(&format!("{command} --backend {backend} --out whole --overwrite"));
            desk.ok(&format!(
                "{command} --backend {backend} --rows 0:{} --out split --overwrite",
                splits[0]
            ));
            for pair in splits.windows(2) {
                desk.ok(&format!("{verb} --resume split --rows {}:{}", pair[0], pair[1]));
            }
            desk.ok(&format!("{verb} --resume split"));
            assert_eq!(desk.json("split/run.json")["backend"], backend);
            assert_same(&desk, "whole", "split", (backend, &command));
        }
    }
}

#[test]
fn a_run_goes_on_in_a_grown_file_or_a_new_one_and_learns_no_row_twice() {
    let (desk, flags) = (
        desk(),
        "--target y --burn-in 20 --lags y=1-2 --features x0,x1 --learner sgd,rls -p lr=0.01",
    );
    let text = desk.text("drift.csv");
    let lines: Vec<&str> = text.lines().collect();
    desk.ok(&format!("sweep drift.csv {flags} --out whole"));
    desk.write("log.csv", lines[..81].join("\n"));
    desk.ok(&format!("sweep log.csv {flags} --out parts"));
    desk.write("log.csv", lines[..171].join("\n"));
    desk.ok("sweep --resume parts");
    desk.ok(&format!("sweep log.csv {flags} --resume parts"));
    let reversed = [&lines[..1], &lines[171..]]
        .concat()
        .into_iter()
        .map(|line| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n");
    desk.write("next.csv", reversed.collect::<String>());
    desk.ok("sweep next.csv --resume parts");
    assert_same(&desk, "whole", "parts", ());
}

#[test]
fn a_bad_checkpoint_or_input_is_refused_and_changes_nothing() {
    let desk = desk();
    desk.ok("sweep drift.csv --target y --rows 0:200 --learner rls --out run");
    let (good, summary) = (desk.bytes("run/checkpoint.bin"), desk.bytes("run/summary.csv"));
    desk.fails("sweep classes.csv --resume run", &["was on the columns", "x2"]);
    desk.fails("sweep --resume run --learner sgd", &["--learner differs"]);
    desk.fails("ensemble --resume run", &["another kind of run"]);
    desk.fails("sweep --resume nowhere", &["not a run folder"]);
    desk.write("drift.csv", desk.ok("stream drift,features=2,seed=5").0);
    desk.fails("sweep --resume run", &["no longer begins", "--rows 200:"]);
    assert!(desk.bytes("run/checkpoint.bin") == good);

    let with = |place: usize, byte: u8| [&good[..place], &[byte], &good[place + 1..]].concat();
    let damaged = [
        (with(999, !good[999]), "damaged"),
        (good[..500].to_vec(), "cut short"),
        (with(8, 99), "upgrade"),
        (vec![], "not a manyfit"),
    ];
    for (bytes, part) in damaged {
        desk.write("run/checkpoint.bin", &bytes);
        desk.fails("sweep --resume run", &["checkpoint.bin", part]);
        assert!(
            desk.bytes("run/checkpoint.bin") == bytes && desk.bytes("run/summary.csv") == summary
        );
    }
}

/// Starts a run, and returns once `path` exists.
fn start_until(desk: &Desk, words: &str, path: &str) -> Child {
    let mut child =
        desk.command(words).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    while !desk.path(path).exists() {
        assert!(child.try_wait().unwrap().is_none(), "it ended before {path} was seen");
        std::thread::sleep(Duration::from_micros(100));
    }
    child
}

#[test]
#[cfg(unix)]
fn a_killed_or_interrupted_run_leaves_a_whole_checkpoint() {
    let desk = Desk::new();
    desk.ok(&format!("{LONG} --out whole"));
    let signal = |child: &Child, name: &str| {
        assert!(desk.shell(&format!("kill -{name} {}", child.id())).status().unwrap().success())
    };

    let mut child =
        start_until(&desk, &format!("{LONG} --save-every 0 --out run"), "run/checkpoint.bin");
    desk.fails("sweep --resume run", &["another process"]);
    // Held still until it is caught with a checkpoint half written.
    while {
        signal(&child, "STOP");
        !desk.path("run/.writing/checkpoint.bin").exists()
    } {
        signal(&child, "CONT");
        assert!(child.try_wait().unwrap().is_none());
    }
    child.kill().and(child.wait()).unwrap();
    assert!(Run::open(&desk.path("run")).unwrap().results.rows < 1_500_000);

    std::fs::remove_dir_all(desk.path("run/.writing")).unwrap();
    let mut child = start_until(&desk, "sweep --resume run --save-every 0.02", "run/.writing");
    child.kill().and(child.wait()).unwrap();

    std::fs::remove_dir_all(desk.path("run/.writing")).unwrap();
    let child = start_until(&desk, "sweep --resume run --save-every 0.02", "run/.writing");
    signal(&child, "INT");
    let done = child.wait_with_output().unwrap();
    assert!(
        done.status.code() == Some(130)
            && String::from_utf8_lossy(&done.stderr).contains("--resume run"),
        "{done:?}"
    );
    desk.ok("sweep --resume run");
    assert_same(&desk, "whole", "run", ());
}

#[test]
#[cfg(unix)]
fn a_failed_write_ends_with_an_error_and_leaves_the_last_checkpoint() {
    let (desk, command) = (desk(), "sweep drift.csv --target y --learner rls");
    desk.ok(&format!("{command} --burn-in 50 --out whole"));
    desk.ok(&format!("{command} --burn-in 50 --rows 0:150 --out run"));
    // The first limit stops the checkpoint, and the second only the report.
    for (blocks, name) in [(8, "checkpoint.bin"), (2000, "report.html")] {
        let before = desk.bytes("run/summary.csv");
        let done = desk
            .shell(&format!("trap '' XFSZ; ulimit -f {blocks}; $M sweep --resume run"))
            .output()
            .unwrap();
        assert!(
            done.status.code() == Some(1) && String::from_utf8_lossy(&done.stderr).contains(name),
            "{done:?}"
        );
        assert!(desk.bytes("run/summary.csv") == before);
    }
    desk.ok("sweep --resume run");
    assert_same(&desk, "whole", "run", ());
}

/// The specification of a command in which every flag has a value.
fn spec_of(command: &str) -> Spec {
    let words: Vec<&str> = command.split_whitespace().collect();
    let input = words[1].parse().unwrap();
    let mut spec =
        if words[0] == "sweep" { Spec { input, ..Spec::default() } } else { Spec::ensemble(input) };
    for pair in words[2..].chunks(2) {
        let name = if pair[0] == "-p" { "param".into() } else { pair[0][2..].replace('-', "_") };
        spec.set(&name, &[options::Argument::Text(pair[1].into())], &[]).unwrap();
    }
    spec
}

fn in_folder(desk: &Desk, name: &str, words: &str, options: Options) -> Result<Run> {
    let spec = spec_of(words);
    let Options { gpu, watch, .. } = options;
    let mut watch = watch;
    let mut ask = |progress| watch.as_mut().is_none_or(|watch| watch(progress));
    let folder = &mut RunFolder::create(&desk.path(name), true).unwrap();
    run(
        &spec,
        Options {
            folder: Some(folder),
            save_every: Duration::ZERO,
            gpu,
            watch: Some(&mut ask),
            ..Options::default()
        },
    )
}

#[test]
fn a_lost_device_ends_with_an_error_and_leaves_the_last_checkpoint() {
    let (desk, words) =
        (Desk::new(), "sweep stream:drift,rows=900000 --learner sgd -p lr=0.1,0.01 --backend gpu");
    desk.ok(&format!("{words} --out whole"));
    let gpu = GpuOptions::with_hooks(|hooks| hooks.lose_after = Some(100));
    let Err(Error::Saved { cause, rows, .. }) =
        in_folder(&desk, "run", words, Options { gpu, ..Options::default() })
    else {
        panic!("no checkpoint")
    };
    assert!(
        matches!(*cause, Error::Device(_)) && (1..900_000).contains(&rows),
        "{cause} after {rows}"
    );
    desk.ok("sweep --resume run");
    assert_same(&desk, "whole", "run", ());
}

#[test]
fn training_stopped_between_epochs_goes_on_to_the_same_bits() {
    let desk = Desk::new();
    let commands = [
        "ensemble stream:pendulum,rows=500 --holdout 0.2 --heads 3 --learner mlp -p hidden=8 -p batch=16 -p lr=0.03 -p epochs=30 --early-stop 4 --elites 2",
        "sweep stream:drift,rows=503 --holdout 0.2 --learner sgd -p lr=0.001,0.002 -p epochs=9",
    ];
    for words in commands {
        desk.ok(&format!("{words} --out whole --overwrite"));
        let mut pauses = 0..3;
        let stopped = in_folder(
            &desk,
            "run",
            words,
            Options { watch: Some(&mut |_| pauses.next().is_some()), ..Options::default() },
        );
        assert!(stopped.is_err_and(|error| error.is_interruption()));
        desk.ok(&format!("{} --resume run", words.split(' ').next().unwrap()));
        assert_same(&desk, "whole", "run", words);
    }
}

#[test]
fn merged_shards_and_two_devices_equal_the_whole_run() {
    let desk = desk();
    // Enough learners that a shard alone would choose other teams and windows.
    let many = "sweep stream:drift,rows=150,features=9 --learner rls -p window=log:9:999:33000";
    let offline = format!("ensemble {ENSEMBLE} -p epochs=4 --holdout 0.3 --elites 2");
    let commands = [
        (format!("sweep {}", SWEEPS[0]), "cpu"),
        (format!("sweep {}", SWEEPS[1]), "gpu"),
        (many.into(), "gpu"),
        (offline, "cpu"),
        (format!("ensemble {ENSEMBLE}"), "gpu"),
    ];
    for (command, backend) in commands {
        let command = format!("{command} --backend {backend} --overwrite");
        desk.ok(&format!("{command} --out whole"));
        (0..3).for_each(|index| {
            _ = desk.ok(&format!("{command} --shard {index}/3 --out part{index}"))
        });
        desk.ok("merge part2 part0 part1 --out merged --overwrite");
        assert_same(&desk, "whole", "merged", &command);
        assert_eq!(desk.column("part1/summary.csv", "learner")[0], "1");
        if backend == "gpu" {
            desk.ok(&format!("{command} --adapter 0,0 --out split"));
            assert_same(&desk, "whole", "split", &command);
        }
    }
}

#[test]
fn a_merged_run_resumes_and_bad_sets_of_shards_are_refused() {
    let (desk, command) =
        (desk(), "sweep drift.csv --target y --burn-in 30 --learner sgd -p batch=1,8");
    desk.ok(&format!("{command} -p lr=0.1,0.01 --out whole"));
    for (flags, name) in [
        ("0/2 --rows 0:99", "a"),
        ("1/2 --rows 0:99", "b"),
        ("1/2 --rows 1:100", "shifted"),
        ("1/3", "third"),
    ] {
        desk.ok(&format!("{command} -p lr=0.1,0.01 --shard {flags} --out {name}"));
    }
    desk.ok(&format!("{command} -p lr=0.1,0.02 --shard 1/2 --rows 0:99 --out other"));
    for (shards, part) in [
        ("a", "1/2 is missing"),
        ("b", "0/2 is missing"),
        ("a a b", "twice"),
        ("a shifted", "different rows"),
        ("a third", "one of 2"),
        ("a other", "different settings"),
    ] {
        desk.fails(&format!("merge {shards} --out merged"), &[part]);
        assert!(!desk.path("merged").exists());
    }
    desk.ok("merge a b --out merged");
    desk.ok("sweep --resume merged");
    assert_same(&desk, "whole", "merged", ());
}
