//! Files as people save them, dirty data, and limits.

use std::io::Write;
use std::process::Stdio;

use flate2::write::GzEncoder;

use crate::support::*;

const LEARNERS: &str = "--learner sgd,rls -p lr=0.05 --loss squared";

/// Three features and a target, in quarters so that every format holds them exactly.
fn rows() -> Vec<Vec<f64>> {
    let data = Data::plain(&stationary(3, 1500));
    data.each()
        .map(|(x, y)| x.iter().chain([&y]).map(|value| (4.0 * value).round() / 4.0 + 0.0).collect())
        .collect()
}

fn lines(between: &str, end: &str) -> String {
    rows()
        .iter()
        .map(|row| row.iter().map(f64::to_string).collect::<Vec<_>>().join(between) + end)
        .collect()
}

fn clean() -> String {
    format!("a,b,c,y\n{}", lines(",", "\n"))
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn summary(desk: &Desk, content: impl AsRef<[u8]>, flags: &str) -> String {
    desk.write("data", content);
    desk.ok(&format!("sweep data {flags} --out run --overwrite"));
    desk.text("run/summary.csv")
}

pub fn piped(desk: &Desk, content: &[u8], words: &str) -> std::process::Output {
    let mut child = desk
        .command(words)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // The command may stop reading at a fault.
    let _ = child.stdin.take().unwrap().write_all(content);
    child.wait_with_output().unwrap()
}

#[test]
fn every_way_of_saving_gives_the_clean_result() {
    let (desk, flat) = (Desk::new(), rows().concat());
    let wanted = summary(&desk, clean(), &format!("--target y {LEARNERS}"));
    let sparse = rows().into_iter().map(|row| {
        let pairs = (0..3).filter(|&j| row[j] != 0.0).map(|j| format!(" {}:{}", j + 1, row[j]));
        format!("{}{} # note\n", row[3], pairs.collect::<String>())
    });
    let (x, y): (Vec<Vec<f64>>, Vec<f64>) =
        rows().into_iter().map(|row| (row[..3].to_vec(), row[3])).unzip();
    let utf16 = format!("\u{feff}{}", clean().replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let saved: [(&str, Vec<u8>, &str); 17] = [
        ("decimal commas", format!("a;b;c;y\n{}", lines(";", "\n").replace('.', ",")).into(), "y"),
        (
            "a byte-order mark and CRLF",
            format!("\u{feff}{}", clean().replace('\n', "\r\n")).into(),
            "y",
        ),
        ("UTF-16", utf16, "y"),
        ("quoted names", format!("\"a\",\"b, too\",\"c\",\"y\"\n{}", lines(",", "\n")).into(), "y"),
        ("spaces around cells", clean().replace(',', " , ").into(), "y"),
        ("trailing separators", clean().replace('\n', ",\n").into(), "y"),
        ("empty rows", format!("a,b,c,y\n\n{}\n", lines(",", "\n,,,\n")).into(), "y"),
        ("a title", format!("Monthly export\n\n{}", clean()).into(), "y"),
        ("a spreadsheet's title", format!("Export,,,\n,,,\nMonth,May,,\n{}", clean()).into(), "y"),
        ("a title and no header", format!("Export,,,\n{}", lines(",", "\n")).into(), "3"),
        ("capitals", format!("A,B,C,Y\n{}", lines(",", "\n")).into(), "y"),
        ("padded columns", lines("   ", "\n").into(), "3"),
        ("gzip", gzip(&clean()), "y"),
        ("npy", npy(&[1500, 4], &flat), "3"),
        ("npz", npz(&[("x", npy(&[1500, 3], &x.concat())), ("y", npy(&[1500], &y))]), "y"),
        ("LIBSVM", sparse.collect::<String>().into(), "label"),
        ("Parquet", parquet(&["a", "b", "c", "y"], &rows()), "y"),
    ];
    for (name, content, target) in saved {
        let flags = format!("--target {target} {LEARNERS}");
        assert!(summary(&desk, &content, &flags) == wanted, "{name}");
        let done = piped(&desk, &content, &format!("sweep - {flags} --out piped --overwrite"));
        assert!(
            done.status.success() && desk.text("piped/summary.csv") == wanted,
            "{name}, piped: {done:?}"
        );
    }
}

/// A pipe is parsed a line at a time, and a large file on all cores.
#[test]
fn a_large_file_reads_as_it_does_through_a_pipe() {
    let (desk, flags) = (Desk::new(), format!("--target y {LEARNERS}"));
    let plain = lines(",", ",word\r\n").repeat(20);
    let rows_in_a_cell = format!("1,2,3,4,\"{}\"\n", lines(",", ",word\n").repeat(8));
    let stretches = [&plain, &rows_in_a_cell, &plain, "\n1,,3,4,word\n", &plain].concat();
    let content = format!("a,b,c,y,remark\n{}{}", plain.repeat(4), stretches.repeat(2));
    let wanted = summary(&desk, &content, &flags);
    piped(&desk, content.as_bytes(), &format!("sweep - {flags} --out piped"));
    assert!(desk.text("piped/summary.csv") == wanted);
    assert_eq!(desk.json("run/run.json")["rows"], 10 * 30_000 + 4);

    let line = format!("line {}:", content.lines().count() + 1);
    desk.write("data", content + "1,oops,3,4,word\n" + &plain);
    desk.fails(&format!("sweep data {flags}"), &[&line, "oops"]);
}

pub fn parquet(names: &[&str], rows: &[Vec<f64>]) -> Vec<u8> {
    let fields: String = names.iter().map(|name| format!("required double {name};")).collect();
    let schema =
        parquet::schema::parser::parse_message_type(&format!("message table {{ {fields} }}"))
            .unwrap();
    let mut file = parquet::file::writer::SerializedFileWriter::new(
        Vec::new(),
        schema.into(),
        Default::default(),
    )
    .unwrap();
    for rows in rows.chunks(400) {
        let mut group = file.next_row_group().unwrap();
        for column in 0..names.len() {
            let (mut writer, values) =
                (group.next_column().unwrap().unwrap(), rows.iter().map(|row| row[column]));
            writer
                .typed::<parquet::data_type::DoubleType>()
                .write_batch(&values.collect::<Vec<_>>(), None, None)
                .unwrap();
            writer.close().unwrap();
        }
        group.close().unwrap();
    }
    file.into_inner().unwrap()
}

#[test]
fn letter_case_does_not_tell_labels_or_booleans_apart() {
    let (desk, flags) = (Desk::new(), "--target y --learner sgd -p lr=0.1");
    let table = |spellings: [[&str; 2]; 4]| -> String {
        let line = |(at, row): (usize, &Vec<f64>)| {
            let (flag, label) = (
                spellings[at % 2][usize::from(row[1] > 0.0)],
                spellings[2 + at % 2][usize::from(row[3] > 0.0)],
            );
            format!("{},{flag},{label}\n", row[0])
        };
        "a,b,y\n".to_string() + &rows().iter().enumerate().map(line).collect::<String>()
    };
    let wanted =
        summary(&desk, table([["0", "1"], ["0", "1"], ["no", "yes"], ["no", "yes"]]), flags);
    assert_eq!(
        summary(
            &desk,
            table([["False", "TRUE"], ["false", "true"], ["no", "YES"], ["No", "Yes"]]),
            flags
        ),
        wanted
    );
}

#[test]
fn an_ambiguous_file_names_the_flag_that_settles_it() {
    let desk = Desk::new();
    desk.write("thousands.tsv", "a\ty\n1,234\t1\n2,345\t2\n3,456\t3\n");
    desk.fails("sweep thousands.tsv --target y", &["1,234", "--decimal"]);
    desk.write("numbered.csv", format!("0,1,2,3\n{}", lines(",", "\n")));
    desk.fails("sweep numbered.csv --target 3", &["--header"]);
}

#[test]
fn a_missing_feature_takes_the_mean_of_the_earlier_values() {
    let (desk, flags) = (Desk::new(), format!("--target y --scale none --burn-in 0 {LEARNERS}"));
    let table = |gap: &str| format!("a,y\n1,2\n5,9\n{gap},7\n2,3\n9,1\n");
    let wanted = summary(&desk, table("3"), &flags);
    for gap in ["", "NA", "n/a", "NaN", "null", "?", "#N/A", "None", "-"] {
        assert_eq!(summary(&desk, table(gap), &flags), wanted, "{gap:?}");
        assert!(desk.text("run/run.json").contains("the earlier ones: 1\""));
    }
}

#[test]
fn a_column_that_starts_missing_causes_no_jump() {
    let (desk, flags) = (Desk::new(), "--target y --learner sgd,rls -p lr=0.02");
    let errors = [0.0, 1e7].map(|offset| {
        let line = |(at, row): (usize, &Vec<f64>)| {
            format!("{},{},{}\n", row[0], if at < 300 { f64::NAN } else { row[1] + offset }, row[3])
        };
        summary(
            &desk,
            "a,b,y\n".to_string() + &rows().iter().enumerate().map(line).collect::<String>(),
            flags,
        );
        desk.numbers("run/summary.csv", "mse")
    });
    assert_near(&errors[1], &errors[0], 1e-6, "with an offset");
}

#[test]
fn a_row_without_a_target_is_neither_scored_nor_learned() {
    let (desk, flags) = (Desk::new(), format!("--target y --scale none --burn-in 0 {LEARNERS}"));
    summary(&desk, clean(), &flags);
    let wanted = desk.numbers("run/summary.csv", "mse");
    summary(&desk, format!("a,b,c,y\n{}", lines(",", "\n9,9,9,\n")), &flags);
    assert_near(&desk.numbers("run/summary.csv", "mse"), &wanted, 1e-6, "mse");
    assert!(desk.text("run/run.json").contains("neither scored nor learned: 1500"));
    let survey: serde_json::Value =
        serde_json::from_str(&desk.ok("columns data --json").0).unwrap();
    assert_eq!([&survey["rows"], &survey["columns"][3]["missing"]], [3000, 1500]);
    desk.write("data", format!("a,b,c,d,y\n{}", lines(",", ",\n")));
    desk.fails("sweep data --target y", &["no row has a value", "\"y\""]);
}

#[test]
fn text_is_left_out_aloud_unless_it_is_one_hot() {
    let desk = Desk::new();
    let line = |(at, row): (usize, &Vec<f64>)| {
        format!(
            "{},{},{}\n",
            row[0],
            ["red", "green", "Blue"][at % 3],
            row[0] + (at % 3).pow(2) as f64
        )
    };
    desk.write(
        "data.csv",
        "a,colour,y\n".to_string() + &rows().iter().enumerate().map(line).collect::<String>(),
    );
    assert!(
        desk.ok("sweep data.csv --target y --learner rls")
            .1
            .contains("left out the column \"colour\"")
    );
    desk.ok("sweep data.csv --target y --one-hot colour --learner rls -p forgetting=1 --out run");
    assert!(desk.numbers("run/summary.csv", "mse")[0] < 1e-6);
    assert_eq!(
        desk.json("run/run.json")["names"]["features"],
        serde_json::json!(["a", "colour=Blue", "colour=green", "colour=red"])
    );
}

#[test]
fn a_file_sorted_by_its_label_works_and_a_pipe_asks_for_the_classes() {
    let desk = Desk::new();
    let line =
        |(at, row): (usize, &Vec<f64>)| format!("{},{}\n", row[0], ["ant", "bee", "cat"][at / 600]);
    let (table, flags) = (
        "a,y\n".to_string() + &rows().iter().enumerate().map(line).collect::<String>(),
        "--target y --learner sgd -p lr=0.1",
    );
    let wanted = summary(&desk, &table, flags);
    let message =
        String::from_utf8(piped(&desk, table.as_bytes(), &format!("sweep - {flags}")).stderr)
            .unwrap();
    assert!(
        ["line 1202", "\"cat\"", "--classes"].iter().all(|part| message.contains(part)),
        "{message}"
    );
    assert!(
        piped(
            &desk,
            table.as_bytes(),
            &format!("sweep - {flags} --classes cat,ant,bee --out piped")
        )
        .status
        .success()
    );
    assert_eq!(desk.text("piped/summary.csv"), wanted);
}

#[test]
fn a_fault_is_placed_and_the_work_before_it_is_resumed() {
    let (desk, flags) = (Desk::new(), format!("--target y {LEARNERS}"));
    let long = clean() + &lines(",", "\n").repeat(40);
    let wanted = summary(&desk, &long, &flags);
    let with_line = |line: &str| {
        let mut all: Vec<&str> = long.lines().collect();
        all[1300] = line;
        all.join("\n").into_bytes()
    };
    let faults: [(Vec<u8>, &[&str]); 4] = [
        (
            with_line("1,oops,3,4"),
            &["line 1301", "column \"b\"", "oops", "first 1299 rows are saved"],
        ),
        (with_line("1,2"), &["line 1301", "column \"c\"", "first 1299 rows are saved"]),
        (with_line("1,2,inf,4"), &["line 1301", "column \"c\"", "finite"]),
        (
            gzip(&long)[..gzip(&long).len() * 9 / 10].to_vec(),
            &["data, line ", "cut short", "--resume"],
        ),
    ];
    for (content, parts) in faults {
        desk.write("data", content);
        desk.fails(&format!("sweep data {flags} --out broken --overwrite"), parts);
        desk.write("data", &long);
        desk.ok("sweep --resume broken");
        assert!(desk.text("broken/summary.csv") == wanted, "{parts:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn input_past_a_limit_is_refused_within_a_gibibyte_and_a_second_of_processor_time() {
    let desk = Desk::new();
    desk.write("data.csv", clean());
    desk.write("huge.npy", npy(&[1 << 40, 4], &[0.0; 8]));
    desk.write("sparse.txt", "1 1:2\n0 99999999999:1\n");
    let cases = [
        (
            "$M sweep data.csv --target y -p lr=lin:0:1:1000000 -p l2=lin:0:1:1000000",
            "16777216 learners",
        ),
        ("$M sweep data.csv --target y --lags a=1-1000 --poly 9", "past the limit"),
        ("$M sweep huge.npy --target 0", "cut short"),
        ("$M sweep sparse.txt", "line 2"),
        ("yes 1, | tr -d '\\n' | $M sweep - --target 0", "past the limit"),
        ("yes 1 | tr -d '\\n' | $M sweep - --target 0", "past the limit"),
        ("$M sweep /dev/zero --target 0", "not UTF-8"),
    ];
    for (line, part) in cases {
        let done = desk.shell(&format!("ulimit -v 1048576; ulimit -t 1; {line}")).output().unwrap();
        let message = String::from_utf8_lossy(&done.stderr);
        assert!(
            done.status.code() == Some(1) && message.contains(part),
            "{line}: {:?} {message}",
            done.status
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn peak_memory_does_not_grow_with_the_rows() {
    let peak = |rows: u64| {
        let words =
            format!("sweep stream:drift,features=2,rows={rows} --learner sgd,rls -p lr=0.01");
        let mut child = Desk::new()
            .command(&words)
            .current_dir("/")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut kibibytes = 0;
        while child.try_wait().unwrap().is_none() {
            let status =
                std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            let line = status.lines().find_map(|line| {
                line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok()
            });
            kibibytes = line.unwrap_or(kibibytes);
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        kibibytes
    };
    let (short, long): (u64, u64) = (peak(1_000_000), peak(10_000_000));
    // Ten million rows of one byte each would be more than the margin.
    assert!(short > 0 && long < short + 8192, "{short} and {long} KiB");
}
