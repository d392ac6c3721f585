//! What a run may delete in its folder, and how an unfinished run is shown.

use crate::support::*;

const SWEEP: &str = "sweep good.csv --target y --learner sgd,rls -p lr=0.01";

/// `bad.csv` has a word in place of a number in row 698.
fn desk() -> Desk {
    let desk = Desk::new();
    let table = desk.ok("stream drift,rows=2000,features=2").0;
    let mut lines: Vec<&str> = table.lines().collect();
    lines[699] = "1,oops,3";
    desk.write("bad.csv", lines.join("\n") + "\n");
    desk.write("good.csv", table);
    desk
}

fn contents(desk: &Desk, folder: &str) -> std::collections::BTreeMap<String, Vec<u8>> {
    let names = std::fs::read_dir(desk.path(folder))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.map(|name| (name.clone(), desk.bytes(&format!("{folder}/{name}")))).collect()
}

#[test]
fn overwriting_and_resuming_delete_only_what_a_run_wrote() {
    let desk = desk();
    desk.ok(&format!("{SWEEP} --trace 0 --out run"));
    let mine = ["model.safetensors", "rollouts.csv", "notes.txt"].map(|name| format!("run/{name}"));
    mine.iter().for_each(|name| desk.write(name, "mine"));
    desk.ok("sweep --resume run");
    desk.ok("sweep good.csv --target y --learner sgd -p lr=0.1 --out run --overwrite");
    assert!(mine.iter().all(|name| desk.text(name) == "mine"));
    assert!(!desk.path("run/traces.npy").exists() && !desk.path("run/weights_sd.npy").exists());

    let before = contents(&desk, "run");
    desk.fails(
        "ensemble stream:pendulum --learner rls --out run --overwrite",
        &["rollouts.csv", "not written by a run"],
    );
    desk.fails(
        "sweep run/curves.npy --target 0 --out run --overwrite",
        &["curves.npy is the input"],
    );
    assert!(contents(&desk, "run") == before);

    for name in ["summary.csv", "checkpoint.bin", "run.json", "report.html"] {
        std::fs::create_dir(desk.path(name)).unwrap();
        desk.write(&format!("{name}/{name}"), "{}");
        desk.fails(&format!("{SWEEP} --out {name} --overwrite"), &["not written by a run"]);
        assert_eq!(contents(&desk, name), [(name.to_string(), b"{}".to_vec())].into());
    }
}

#[test]
fn the_old_run_stays_whole_until_the_new_one_has_finished() {
    let desk = desk();
    desk.ok("sweep good.csv --target x0 --learner adam --out run");
    let before = contents(&desk, "run");
    let predictions = desk.ok("predict run good.csv").0;
    desk.fails(
        &format!("{} --out run --overwrite", SWEEP.replace("good", "bad")),
        &["698 rows are saved"],
    );
    let mut after = contents(&desk, "run");
    assert!(after.remove("replacement.bin").is_some() && after == before);
    let (again, said) = desk.ok("predict run good.csv");
    assert!(again == predictions && said.contains("is to replace this one"), "{said}");

    desk.write("bad.csv", desk.bytes("good.csv"));
    desk.ok("sweep --resume run");
    desk.ok(&format!("{SWEEP} --out whole"));
    assert_eq!(desk.text("run/summary.csv"), desk.text("whole/summary.csv"));
    assert!(contents(&desk, "run").keys().eq(contents(&desk, "whole").keys()));
}

#[test]
#[cfg(unix)]
fn a_failed_export_leaves_no_file() {
    let desk = Desk::new();
    desk.ok("ensemble stream:pendulum,rows=300 --learner mlp -p hidden=64x64 --out run");
    let done = desk
        .shell("trap '' XFSZ; ulimit -f 8; $M export run --safetensors model")
        .output()
        .unwrap();
    assert!(done.status.code() == Some(1) && !desk.path("model").exists(), "{done:?}");
    desk.ok("export run --safetensors model");
    assert!(desk.bytes("model") == desk.bytes("run/model.safetensors"));
}

#[test]
fn an_unfinished_run_is_marked_wherever_it_is_shown_and_is_not_trained() {
    let desk = desk();
    let flags = "--target y --learner sgd -p lr=0.01 -p batch=1,all -p epochs=1,50";
    desk.fails(&format!("sweep bad.csv {flags} --out run"), &["oops"]);
    for command in ["predict run good.csv", "export run", "report run"] {
        assert!(desk.ok(command).1.contains("unfinished: it stopped after 698 rows"), "{command}");
    }
    assert!(
        desk.ok("report run").0.contains("Unfinished:")
            && desk.text("run/report.html").contains("not final results")
    );
    assert!(desk.ok("report run --json").0.contains("\"finished\": false"));

    // The epochs that wait for the end of the stream have not been run, and neither has the one batch.
    assert_eq!(desk.ok("export run --learner 1").0, desk.ok("export run --learner 0").0);
    desk.fails("predict run good.csv --learner 2", &["learned nothing", "--resume"]);
    desk.ok("sweep good.csv --target y --learner sgd -p freeze_after=0 --out frozen");
    desk.fails("predict frozen good.csv", &["learned nothing"]);

    desk.write("bad.csv", desk.bytes("good.csv"));
    desk.ok("sweep --resume run");
    assert!(
        desk.json("run/run.json")["finished"] == true
            && desk.ok("predict run good.csv --learner 2").1.is_empty()
    );
}

#[test]
#[cfg(unix)]
fn printed_commands_and_hints_keep_text_as_text() {
    let desk = desk();
    let name = "\u{1b}[31m'y\\ $(z)";
    desk.write("-odd.csv", desk.text("good.csv").replacen('y', name, 1));
    let sweep = |more: &[&str]| {
        desk.command("sweep --learner sgd -p lr=1e-5,1e-4")
            .args(["--target", name])
            .args(more)
            .output()
            .unwrap()
    };
    let first: serde_json::Value =
        serde_json::from_slice(&sweep(&["--json", "--", "-odd.csv"]).stdout).unwrap();
    let command = first["findings"][0]["command"].as_str().unwrap();
    assert!(!command.contains(char::is_control), "{command:?}");
    let again =
        desk.shell(&format!("{} --json", command.replacen("manyfit", "$M", 1))).output().unwrap();
    let again: serde_json::Value = serde_json::from_slice(&again.stdout).unwrap();
    assert_eq!(
        [&again["names"], &again["best"]["scores"]],
        [&first["names"], &first["best"]["scores"]]
    );

    desk.write("\u{7}.csv", desk.text("bad.csv").replacen('y', name, 1));
    let said = String::from_utf8(sweep(&["\u{7}.csv", "--out", "my run; date"]).stderr).unwrap();
    assert!(
        said.contains("--resume 'my run; date'") && !said.contains(['\u{7}', '\u{1b}']),
        "{said:?}"
    );
}
