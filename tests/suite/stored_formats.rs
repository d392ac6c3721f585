//! What earlier releases stored must open, predict and resume. The fixtures are never written again.

use std::path::{Path, PathBuf};

use crate::support::*;

fn fixtures(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/format-{format}"))
}

fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        std::fs::create_dir_all(to).unwrap();
        for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
            copy(&entry.path(), &to.join(entry.file_name()));
        }
    } else {
        std::fs::copy(from, to).unwrap();
    }
}

/// Every column of the stored table is in the one that was found, with the same words and numbers.
#[track_caller]
fn assert_same_table(found: &str, stored: &str) {
    for name in stored.lines().next().unwrap().split(',') {
        let [found, stored] = [found, stored].map(|table| column(table, name));
        assert_eq!(found.len(), stored.len(), "{name}");
        for (found, stored) in found.iter().zip(&stored) {
            match (found.parse::<f64>(), stored.parse::<f64>()) {
                (Ok(a), Ok(b)) if b.is_finite() => assert_near(&[a], &[b], 1e-3, name),
                _ => assert_eq!(found, stored, "{name}"),
            }
        }
    }
}

#[test]
fn checkpoints_of_format_one_resume() {
    let desk = Desk::new();
    copy(&fixtures(1), &desk.path(""));
    for (verb, score) in [("sweep", "mse"), ("ensemble", "test_mse")] {
        std::fs::create_dir(desk.path(verb)).unwrap();
        desk.write(&format!("{verb}/checkpoint.bin"), desk.bytes(&format!("{verb}.bin")));
        desk.ok(&format!("{verb} {verb}-rest.csv --resume {verb}"));
        let [found, wanted] =
            ["/", "-"].map(|joint| desk.numbers(&format!("{verb}{joint}summary.csv"), score));
        assert_eq!(found.len(), wanted.len());
        found
            .iter()
            .zip(wanted)
            .for_each(|(&found, wanted)| assert_near(&[found], &[wanted], 1e-3, verb));
    }
}

#[test]
fn whole_folders_of_every_format_open_predict_resume_and_are_overwritten() {
    let earlier = [("sweep", "classifier", "labels.csv"), ("ensemble", "offline", "swings.csv")];
    for (format, runs) in [
        (1, &earlier[..]),
        (2, &earlier),
        (3, &[("sweep", "meter", "meter.csv")]),
        (4, &[("sweep", "shops", "shops.csv")]),
        (5, &[("sweep", "mixed", "shops.csv"), ("ensemble", "drifting", "swings.csv")]),
    ] {
        let desk = Desk::new();
        copy(&fixtures(1), &desk.path(""));
        copy(&fixtures(3), &desk.path(""));
        copy(&fixtures(4), &desk.path(""));
        copy(&fixtures(5), &desk.path(""));
        for (verb, folder, input) in runs {
            copy(&fixtures(format).join(folder), &desk.path("run"));
            let version = || u32::from(desk.bytes("run/checkpoint.bin")[8]);
            assert_eq!(version(), format);
            let record = desk.json("run/run.json");
            let shown: serde_json::Value =
                serde_json::from_str(&desk.ok("report run --json").0).unwrap();
            assert!(shown["finished"] == true);
            for part in ["names", "rows", "window_ends", "trace_rows"] {
                assert_eq!(shown[part], record[part], "{part}");
            }
            let predictions = desk.ok(&format!("predict run {input} --rows 100:110")).0;
            assert_same_table(&predictions, &desk.text(&format!("{folder}-predictions.csv")));

            copy(&desk.path("run"), &desk.path("replaced"));
            desk.ok(&format!("{verb} {input} --resume run"));
            assert_eq!(version(), 5);
            assert_same_table(
                &desk.text("run/summary.csv"),
                &desk.text(&format!("{folder}-summary.csv")),
            );
            desk.ok("sweep stream:drift,rows=200 --learner mlp --out replaced --overwrite");
            let left = std::fs::read_dir(desk.path("replaced"))
                .unwrap()
                .map(|entry| entry.unwrap().file_name());
            let mut left: Vec<_> = left.collect();
            left.sort();
            assert_eq!(
                left,
                [".lock", "checkpoint.bin", "curves.npy", "report.html", "run.json", "summary.csv"]
            );
            ["run", "replaced"]
                .iter()
                .for_each(|name| std::fs::remove_dir_all(desk.path(name)).unwrap());
        }
    }
}
