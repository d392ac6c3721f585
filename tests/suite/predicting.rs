//! The lines and columns that `predict` and `export` print.

use crate::support::*;

/// `header` names two features, then a target of 1·a + 2·b and one of a − b.
fn trained(header: &str, flags: &str) -> Desk {
    let desk = Desk::new();
    let x = stationary(2, 600).generate().x;
    let rows =
        x.chunks(2).map(|x| format!("{},{},{},{}\n", x[0], x[1], x[0] + 2.0 * x[1], x[0] - x[1]));
    desk.write("data.csv", format!("{header}\n{}", rows.collect::<String>()));
    desk.ok(&format!("sweep data.csv {flags} --learner rls -p forgetting=1 --out run"));
    desk
}

fn predictions(desk: &Desk, words: &str) -> Vec<f64> {
    let cells = column(&desk.ok(words).0, "prediction");
    cells.iter().map(|cell| if cell.is_empty() { -1.0 } else { cell.parse().unwrap() }).collect()
}

#[test]
fn a_row_whose_cells_are_all_missing_has_its_line() {
    let desk = trained("a,b,y,z", "--target y --drop z");
    desk.write("new.csv", "a,b\n1,0\n,\n0,1\n\"\",\"\"\n");
    let mean = desk.numbers("data.csv", "y").iter().sum::<f64>() / 600.0;
    assert_near(
        &predictions(&desk, "predict run new.csv"),
        &[1.0, mean, 2.0, mean],
        1e-3,
        "aligned",
    );
}

#[test]
fn a_file_with_its_newest_row_first_is_predicted_from_the_past_and_keeps_its_order() {
    let desk = trained("a,b,y,z", "--target y --lags a=0-1 --lags b=0");
    let rows = (1..=28).rev().map(|day| format!("2024-02-{day:02},{day},0\n"));
    desk.write("new.csv", format!("date,a,b\n{}", rows.collect::<String>()));
    let wanted: Vec<f64> = (2..=28).rev().map(f64::from).chain([-1.0]).collect();
    assert_near(&predictions(&desk, "predict run new.csv"), &wanted, 1e-3, "newest first");
    assert_eq!(column(&desk.ok("predict run new.csv").0, "row")[..2], ["0", "1"]);
}

#[test]
fn its_own_names_give_way_to_the_users() {
    let header = |text: String| text.lines().next().unwrap().to_string();
    let desk = trained("intercept,b,row,row_lower", "--target row,row_lower");
    assert_eq!(
        header(desk.ok("predict run data.csv").0),
        "row_,row,row_lower_,row_upper,row_lower,row_lower_lower,row_lower_upper"
    );
    assert_eq!(column(&desk.ok("export run").0, "feature"), ["intercept", "b", "intercept_"]);
    desk.ok(
        "ensemble data.csv --state b --action intercept --reward row --learner rls --out model",
    );
    assert_eq!(
        header(desk.ok("predict model data.csv").0),
        "row_,next_b,next_b_lower,next_b_upper,row,disagreement"
    );
}

#[test]
fn signs_as_labels_come_back_unchanged() {
    let desk = Desk::new();
    let x = stationary(1, 500).generate().x;
    desk.write(
        "data.csv",
        "x,y\n".to_string()
            + &x.iter()
                .map(|&x| format!("{x},{}\n", if x > 0.0 { "+" } else { "-" }))
                .collect::<String>(),
    );
    desk.ok("sweep data.csv --target y --learner sgd --out run");
    desk.write("new.csv", "x\n3\n-3\n");
    assert_eq!(column(&desk.ok("predict run new.csv").0, "prediction"), ["+", "-"]);
}

#[test]
fn an_interval_has_any_level() {
    let desk = trained("a,b,y,z", "--target y --features a");
    let width = |level: f64| {
        desk.write(
            "out.csv",
            desk.ok(&format!("predict run data.csv --rows 0:1 --level {level}")).0,
        );
        desk.numbers("out.csv", "upper")[0] - desk.numbers("out.csv", "lower")[0]
    };
    // The feature that was left out adds normal noise with a deviation of 2.
    for (level, deviations) in [(0.6826894921, 1.0), (0.9544997361, 2.0), (0.9999994267, 5.0)] {
        assert_near(&[width(level)], &[4.0 * deviations], 0.12, level);
    }
    desk.fails("predict run data.csv --level 1", &["--level", "between 0 and 1"]);
}

#[test]
fn an_array_of_the_wrong_width_is_refused() {
    let desk = Desk::new();
    let array = |width: u64| npy(&[300, width], &stationary(width as usize, 300).generate().x);
    desk.write(
        "data.npz",
        npz(&[("x", array(3)), ("y", npy(&[300], &stationary(1, 300).generate().y))]),
    );
    desk.write("wide.npz", npz(&[("x", array(4))]));
    desk.ok("sweep data.npz --target y --learner rls --out run");
    desk.fails("predict run wide.npz", &["\"x\" of 3 columns", "has 4"]);
}

#[test]
fn a_row_on_a_pipe_is_answered_while_the_pipe_stays_open() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    let desk = Desk::new();
    let rows = desk.ok("stream drift,rows=1100,features=1").0;
    desk.write("data.csv", &rows);
    desk.ok("sweep data.csv --target y --learner rls -p forgetting=1 --out run");
    let sweep = "sweep - --target y --learner rls --predictions -";
    for (words, first, lines) in [
        ("predict run -", "x0,y\n", 1),
        ("predict run - --json", "x0,y\n", 0),
        (sweep, &rows, 1101),
    ] {
        let mut command = desk.command(words);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let (sender, answers) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(output).lines().for_each(|line| _ = sender.send(line))
        });
        let answer =
            || answers.recv_timeout(std::time::Duration::from_secs(60)).expect(words).unwrap();
        input.write_all(first.as_bytes()).unwrap();
        for skipped in [lines, 0, 0] {
            input.write_all(b"0.5,\n").unwrap();
            (0..skipped).for_each(|_| drop(answer()));
            assert!(answer().contains('.'), "{words}");
        }
        drop(input);
        assert!(child.wait().unwrap().success());
    }
}
