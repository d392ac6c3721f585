//! Files as loggers, spreadsheets and web sites export them: each gives the clean file's result, or
//! an error that names the cause.

use crate::files::{gzip, parquet, piped};
use crate::support::*;

const FLAGS: &str = "--target y --learner rls -p forgetting=1";

/// Rows of a feature and a target in the thousands, in quarters.
fn rows(count: u64) -> Vec<[f64; 2]> {
    let quarters = |value: f64| (4.0 * value).round() / 4.0;
    let data = Data::plain(&stationary(1, count));
    data.each().map(|(x, y)| [quarters(20.0 + 3.0 * x[0]), quarters(5000.0 + 700.0 * y)]).collect()
}

fn table(header: &str, count: u64, line: impl Fn(usize, [f64; 2]) -> String) -> String {
    let lines = rows(count).into_iter().enumerate().map(|(row, cells)| line(row, cells) + "\n");
    format!("{header}\n{}", lines.collect::<String>())
}

fn clean(count: u64) -> String {
    table("a,y", count, |_, [a, y]| format!("{a},{y}"))
}

struct Outcome {
    summary: String,
    notes: String,
}

#[track_caller]
fn sweep(desk: &Desk, content: impl AsRef<[u8]>, flags: &str) -> Outcome {
    desk.write("data", content);
    let (_, notes) = desk.ok(&format!("sweep data {flags} --out run --overwrite"));
    Outcome { summary: desk.text("run/summary.csv"), notes }
}

/// `content` gives what `clean` does, with `note` among its notes.
#[track_caller]
fn assert_reads_as(content: impl AsRef<[u8]>, flags: &str, clean: &str, note: &str) {
    let desk = Desk::new();
    let found = sweep(&desk, content, flags);
    assert_eq!(found.summary, sweep(&desk, clean, flags).summary, "{}", found.notes);
    assert!(found.notes.contains(note), "{note:?} is not in {}", found.notes);
}

fn piped_error(content: &str, flags: &str) -> String {
    let done = piped(&Desk::new(), content.as_bytes(), &format!("sweep - {flags}"));
    assert_eq!(done.status.code(), Some(1), "{done:?}");
    String::from_utf8(done.stderr).unwrap()
}

#[test]
fn rows_of_units_are_left_out() {
    assert_reads_as(
        table("a,y\nm/s,kPa", 300, |_, [a, y]| format!("{a},{y}")),
        FLAGS,
        &clean(300),
        "units",
    );
    let heading = "\"TOA5\",\"site\",\"CR1000\",\"1\"\n\"TIMESTAMP\",\"RECORD\",\"a\",\"y\"\n\
                   \"TS\",\"RN\",\"C\",\"%\"\n\"\",\"\",\"Avg\",\"Smp\"";
    let logger = table(heading, 300, |row, [a, y]| {
        format!("\"2020-01-01 {:02}:{:02}:00\",{},{a},{y}", row / 60, row % 60, row + 4711)
    });
    assert_reads_as(logger, FLAGS, &clean(300), "2 rows of units");
    let desk = Desk::new();
    desk.write("data", clean(300).replacen('\n', "\n20,oops\n", 1));
    desk.fails(&format!("sweep data {FLAGS}"), &["line 2", "oops"]);
}

#[test]
fn a_last_row_of_totals_is_left_out() {
    for count in [300, 60_000] {
        let [a, y] = [0, 1].map(|column| rows(count).iter().map(|row| row[column]).sum::<f64>());
        let mean = format!("{:.2},{:.2}", a / count as f64, y / count as f64);
        let named = table("name,a,y", count, |row, [a, y]| format!("r{row},{a},{y}"));
        let endings = [
            format!("Total,{a},{y}\n"),
            format!(",,\nSUM:,,{y}\nMean,{mean}"),
            format!(",{mean}\n"),
            format!("2020,{a},{y}\n"),
            format!(",{a},{y}\n,{mean}\nSource: a survey,,\n"),
        ];
        for ending in endings {
            assert_reads_as(named.clone() + &ending, FLAGS, &clean(count), "of totals");
        }
        assert_reads_as(clean(count) + &format!("Total,{y}\n"), FLAGS, &clean(count), "of totals");
        assert!(
            piped_error(&format!("{named}Total,{a},{y}\n"), FLAGS).contains("total of the rows")
        );
    }
}

#[test]
fn a_level_that_is_spelt_like_a_total_is_data() {
    let desk = Desk::new();
    sweep(
        &desk,
        table("sex,a,y", 300, |row, [a, y]| format!("{},{a},{y}", ["F", "M", "Total"][row % 3])),
        FLAGS,
    );
    assert_eq!(desk.json("run/run.json")["rows"], 300);
}

#[test]
fn a_row_counter_is_a_feature_only_on_request_or_alone() {
    let counted = table("n,a,y", 300, |row, [a, y]| format!("{},{a},{y}", row + 1));
    assert_reads_as(&counted, FLAGS, &clean(300), "\"n\": it only counts");
    let filtered =
        table("rownames,a,y", 300, |row, [a, y]| format!("{},{a},{y}", 40 + row * 3 / 2));
    assert_reads_as(filtered, FLAGS, &clean(300), "\"rownames\": it only counts");
    let desk = Desk::new();
    let features = |content: &str, flags: &str| {
        sweep(&desk, content, &format!("{FLAGS} {flags}"));
        desk.json("run/run.json")["names"]["features"].to_string()
    };
    assert_eq!(features(&counted, "--features n,a"), r#"["n","a"]"#);
    assert_eq!(features(&counted, "--drop a"), r#"["n"]"#);
    let minutes =
        table("minute,year,y", 3000, |row, [_, y]| format!("{},{},{y}", row % 1440, row + 1700));
    assert_eq!(features(&minutes, ""), r#"["minute","year"]"#);
}

#[test]
fn thousands_and_percent_signs_are_read() {
    let grouped = |y: f64, mark: &str| format!("{}{mark}{:06.2}", (y / 1000.0).floor(), y % 1000.0);
    let english = table("a,y", 300, |_, [a, y]| format!("{a}%,\"${}\"", grouped(y, ",")));
    assert_reads_as(english, FLAGS, &clean(300), "read as written");
    for mark in ["#", "\u{a0}"] {
        let european = table("a;y", 300, |_, [a, y]| format!("{a};{}", grouped(y, mark)));
        assert_reads_as(european.replace('.', ",").replace('#', "."), FLAGS, &clean(300), "");
    }
}

#[test]
fn a_sentinel_is_refused_until_it_is_declared() {
    let desk = Desk::new();
    let with_gaps = |gap: &str| {
        table("a,y", 3000, |row, [a, y]| {
            if row > 2000 && row % 50 == 0 { format!("{gap},{y}") } else { format!("{a},{y}") }
        })
    };
    desk.write("data", with_gaps("-999.0"));
    desk.fails(&format!("sweep data {FLAGS}"), &["row 2050", "\"a\"", "--missing=-999"]);
    desk.ok(&format!("sweep data {FLAGS} --missing NA"));
    let flags = format!("{FLAGS} --missing -999,ERR");
    let cells = rows(3000).into_iter().enumerate();
    let cells: Vec<Vec<f64>> = cells
        .map(|(row, [a, y])| vec![if row > 2000 && row % 50 == 0 { -999.0 } else { a }, y])
        .collect();
    for content in [
        with_gaps("-999.0").into_bytes(),
        with_gaps("err").into_bytes(),
        parquet(&["a", "y"], &cells),
    ] {
        assert_reads_as(content, &flags, &with_gaps(""), "");
    }
    sweep(
        &desk,
        table("a,y", 3000, |row, [_, y]| format!("{},{y}", row as i64 % 2500 - 1500)),
        FLAGS,
    );
}

#[test]
fn the_newest_row_first_is_read_in_time_order() {
    let flags = format!("{FLAGS} --lags y=1-2 --lags a=1");
    let upside_down = |text: String| {
        let mut lines: Vec<&str> = text.lines().collect();
        lines[1..].reverse();
        lines.join("\n")
    };
    let spellings: [fn(usize, usize) -> String; 4] = [
        |month, day| format!("2021-{month:02}-{day:02}T09:30:00Z"),
        |month, day| format!("{day}/{month}/2021"),
        |month, day| format!("{month:02}/{day:02}/21"),
        |month, day| format!("2021{month:02}{day:02}"),
    ];
    for spell in spellings {
        let dated = table("date,a,y", 300, |row, [a, y]| {
            format!("{},{a},{y}", spell(row / 28 + 1, row % 28 + 1))
        });
        assert_reads_as(&dated, &flags, &clean(300), "");
        let newest_first = upside_down(dated);
        assert_reads_as(&newest_first, &flags, &clean(300), "newest row first");
        assert_reads_as(
            &newest_first,
            &format!("{flags} --keep-order"),
            &upside_down(clean(300)),
            "",
        );
        assert!(piped_error(&newest_first, &flags).contains("--keep-order"));
    }
    let shuffled =
        table("date,a,y", 300, |row, [a, y]| format!("2021-01-0{},{a},{y}", 3 - row % 3));
    assert_reads_as(shuffled, &flags, &clean(300), "");
}

#[test]
fn labels_are_merged_aloud_unless_they_are_listed() {
    let desk = Desk::new();
    let labelled =
        |labels: [&str; 3]| table("a,y", 300, |row, [a, _]| format!("{a},{}", labels[row % 3]));
    let classes = || desk.json("run/run.json")["names"]["classes"].to_string();
    let flags = "--target y --learner sgd -p lr=0.1";
    assert!(
        sweep(&desk, labelled(["MW", "mw", "kW"]), flags).notes.contains(r#"merged: "MW", "mw""#)
    );
    assert_eq!(classes(), r#"["kW","MW"]"#);
    sweep(&desk, labelled(["MW", "mW", "NA"]), &format!("{flags} --classes mW,MW,NA"));
    assert_eq!(classes(), r#"["MW","mW","NA"]"#);
    sweep(
        &desk,
        table("a,y", 1500, |row, [a, _]| format!("{a},{}", if row > 1200 { '+' } else { '-' })),
        flags,
    );
    assert_eq!(classes(), r#"["+","-"]"#);
    assert!(sweep(&desk, labelled(["0", "1", "2"]), flags).notes.contains("--loss softmax"));
    assert!(!sweep(&desk, clean(300), flags).notes.contains("softmax"));
}

#[test]
fn a_pipe_does_not_turn_a_rare_class_into_a_regression() {
    let desk = Desk::new();
    let flags = "--target y --learner sgd -p lr=0.1";
    let rare = |count, first| {
        table("a,y", count, |row, [a, _]| format!("{a},{}", u8::from(row >= first && row % 9 == 0)))
    };
    assert!(
        piped(&desk, rare(5000, 3000).as_bytes(), &format!("sweep - {flags} --out run"))
            .status
            .success()
    );
    assert_eq!(desk.json("run/run.json")["names"]["classes"].to_string(), r#"["0","1"]"#);
    assert!(piped_error(&rare(120_000, 110_000), flags).contains("--classes"));
}

#[test]
fn a_fault_hides_no_later_class() {
    let desk = Desk::new();
    let flags = "--target y --learner sgd -p lr=0.1";
    let good = table("a,y", 3000, |row, [a, _]| {
        format!("{a},{}", ["ant", "bee", "cat"][row % (2 + row / 2500)])
    });
    let wanted = sweep(&desk, &good, flags).summary;
    let mut lines: Vec<&str> = good.lines().collect();
    lines[2000] = "1";
    desk.write("data", lines.join("\n") + "\n1,ca");
    desk.fails(&format!("sweep data {flags} --out broken"), &["line 2001"]);
    desk.write("data", &good);
    desk.ok("sweep --resume broken");
    assert_eq!(desk.text("broken/summary.csv"), wanted);
}

#[test]
fn nothing_is_left_out_in_silence() {
    let desk = Desk::new();
    assert!(
        sweep(&desk, clean(300), &format!("{FLAGS} --lags y=1"))
            .notes
            .contains("left out the columns \"a\"")
    );
    assert_reads_as(clean(3000) + ",\n", FLAGS, &clean(3000), "cells are all empty");
}

#[test]
fn an_ensemble_pairs_its_actions_or_is_refused() {
    let desk = Desk::new();
    let actions: Vec<f64> = rows(500).iter().map(|row| row[0]).collect();
    let mut states = vec![0.0];
    actions.iter().for_each(|action| states.push(0.5 * states[states.len() - 1] + action));
    let write = |key: &str, count: usize| {
        desk.write(
            "data",
            npz(&[
                ("observations", npy(&[501], &states)),
                (key, npy(&[count as u64], &actions[..count])),
            ]),
        );
    };
    let command = "ensemble data --learner rls -p forgetting=1 --holdout 0.2 --out run --overwrite";
    write("actions", 500);
    desk.ok(command);
    assert!(desk.numbers("run/summary.csv", "test_mse")[0] < 1e-6);
    write("actions", 490);
    desk.fails(command, &["\"actions\"", "490 rows"]);
    write("act", 500);
    desk.fails(command, &["\"act\"", "--action"]);
}

#[test]
fn ordinary_text_files_are_read() {
    let numbers = |between: &str| clean(300).split_once('\n').unwrap().1.replace(',', between);
    let numbered = table("a y", 300, |row, [a, y]| format!("{} {a} {y}", row + 1));
    let contents: [Vec<u8>; 6] = [
        format!("# a,y\n{}", numbers(",")).into(),
        format!("# run 7\n# a y\n{}", numbers(" ")).into(),
        format!("# a,y\n{}", numbers(" ")).into(),
        format!("a,y\n{}", numbers(",").replace('\n', ",\n")).into(),
        numbered.into(),
        [gzip("a,y\n"), gzip(&numbers(",")), vec![0; 512]].concat(),
    ];
    contents.iter().for_each(|content| assert_reads_as(content, FLAGS, &clean(300), ""));

    let desk = Desk::new();
    let sparse =
        table("", 300, |row, [a, y]| if row < 50 { y.to_string() } else { format!("{y} 1:{a}") });
    let dense =
        table("a,label", 300, |row, [a, y]| format!("{},{y}", if row < 50 { 0.0 } else { a }));
    assert_reads_as(sparse, "--target label --learner rls", &dense, "");
    let windows = [b"\xb0", clean(300).as_bytes()].concat();
    assert_reads_as(&windows, &format!("{FLAGS} --encoding cp1252"), &clean(300), "\"°a\"");
    desk.write("data", windows);
    desk.fails(&format!("sweep data {FLAGS}"), &["not UTF-8", "--encoding"]);
}

#[test]
fn several_files_are_one_table() {
    let desk = Desk::new();
    let wanted = sweep(&desk, clean(900), FLAGS).summary;
    let rows = rows(900);
    desk.write("1.csv", clean(300));
    desk.write(
        "2.csv",
        rows[300..600]
            .iter()
            .fold("y;a\n".to_string(), |text, [a, y]| text + &format!("{y};{a}\n")),
    );
    desk.write(
        "3",
        parquet(&["a", "y"], &rows[600..].iter().map(|row| row.to_vec()).collect::<Vec<_>>()),
    );
    desk.ok(&format!("sweep 1.csv 2.csv 3 {FLAGS} --out joined"));
    assert_eq!(desk.text("joined/summary.csv"), wanted);
    desk.write("2.csv", "b,y\n1,2\n");
    desk.fails(&format!("sweep 1.csv 2.csv {FLAGS}"), &["2.csv", "\"b\"", "1.csv"]);
}

#[test]
fn a_format_that_is_not_read_is_named() {
    let desk = Desk::new();
    let cases = [
        ("% iris\n@RELATION r\n@attribute y numeric\n@data\n1\n2\n", "ARFF"),
        ("{\"a\": 1, \"y\": 2}\n{\"a\": 2, \"y\": 3}\n", "JSON"),
        ("1 | price:.23 sqft:.25\n0 | price:.18 sqft:.15\n", "Vowpal Wabbit"),
        ("1 2 'tag |words the cat\n-1 |words a dog\n", "Vowpal Wabbit"),
        ("1 1:0.5\n0,2 1:0.1 3:1\n", "multilabel LIBSVM"),
    ];
    for (content, name) in cases {
        desk.write("data", content);
        desk.fails(&format!("sweep data {FLAGS}"), &[name]);
    }
}
