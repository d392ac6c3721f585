//! Columns that name series, and tables that hold several.

use super::*;
use crate::limits;

fn read_names(table: &Table, names: &SeriesNames) -> Result<Vec<f64>> {
    read_column(table, 0, Meaning::Series(names.clone()))
}

fn frame(values: &[f64], labels: &[&str]) -> Table {
    let labels = vec![labels.iter().map(|label| label.to_string()).collect()];
    open_frame(Frame {
        names: vec!["id".into()],
        values: values.into(),
        labels,
        ..Frame::default()
    })
}

fn text(cells: &str) -> (Table, tempfile::NamedTempFile) {
    let rows: String = cells.split('|').map(|cell| format!("{cell},1\n")).collect();
    let options = TextOptions { header: Some(true), skip_lines: Some(0), ..TextOptions::default() };
    open_text(&format!("id,y\n{rows}"), &(&options).into())
}

#[test]
fn a_series_has_one_number_in_every_format() {
    let names = SeriesNames::from_names(vec!["a".into()]);
    let (table, _file) = text("7|7.0|007|A|a|9007199254740993|9007199254740992|1.5|1.50|\"7\"");
    let numbers = [1.0, 1.0, 2.0, 3.0, 0.0, 4.0, 5.0, 6.0, 7.0, 1.0];
    assert_eq!(read_names(&table, &names).unwrap(), numbers);
    assert_eq!(
        read_names(&frame(&[1.5, 7.0, -0.0, 0.0], &[]), &names).unwrap(),
        [6.0, 1.0, 8.0, 8.0]
    );
    let categories = frame(&[2.0, 0.0, 1.0], &["007", "NA", "7"]);
    assert_eq!(read_names(&categories, &names).unwrap(), [1.0, 2.0, 9.0]);
    assert_eq!(
        names.names().join(" "),
        "a 7 007 A 9007199254740993 9007199254740992 1.5 1.50 0 NA"
    );
    assert_eq!(names.name(2), "007");
}

#[test]
fn a_missing_or_inexact_name_is_an_error_with_its_place() {
    let cases = [
        (text("a||b"), "line 3: column \"id\": the series is missing"),
        (text("a|NA"), "line 3: column \"id\": \"NA\" stands for no value"),
    ];
    let message =
        |table: &Table| read_names(table, &SeriesNames::default()).unwrap_err().to_string();
    for ((table, _file), wanted) in cases {
        assert!(message(&table).contains(wanted), "{}", message(&table));
    }
    assert!(message(&frame(&[1.0, f64::NAN], &[])).contains("row 1, column \"id\": the series is"));
    assert!(message(&frame(&[0.0, f64::NAN], &["a"])).contains("row 1"));
    assert!(message(&frame(&[1e16], &[])).contains("convert the column to strings"));
}

#[test]
fn names_past_the_limit_are_refused() {
    let names = SeriesNames::from_names((1..limits::SERIES).map(|id| id.to_string()).collect());
    let error = read_names(&frame(&[0.0, 1.0, -1.0], &[]), &names).unwrap_err().to_string();
    assert!(error.contains("row 2") && error.contains("limit of 1048576 series"), "{error}");
}

#[test]
fn text_that_is_parsed_on_all_cores_numbers_its_names_in_order() {
    let id = |row: usize| row / 3 - row % 2 * (row / 6);
    let line = |row| match row {
        50_000 => "1,NA,2020-01-31\n".into(),
        _ => format!("{row},store {},2020-01-31\n", id(row)),
    };
    let lines: String = (0..60_000).map(line).collect();
    let (table, _file) = open_text(&format!("y,id,t\n{lines}"), &OpenOptions::default());
    let names = SeriesNames::default();
    let time = Meaning::Time(TimeFormat::detect(&table, 2).unwrap());
    let mut wanted = wanted([Meaning::Number, Meaning::Series(names.clone()), time]);
    let mut cells = Vec::new();
    let error = read_into(&table, &mut wanted, &mut cells).unwrap_err().to_string();
    assert!(error.contains("line 50002"), "{error}");
    let expected = (0..50_000).flat_map(|row| [row as f64, id(row) as f64, 1_580_428_800.0]);
    assert!(cells.into_iter().eq(expected));
    assert!(names.names().into_iter().eq((0..=id(49_998)).map(|id| format!("store {id}"))));
}

#[test]
fn a_typed_block_keeps_the_rows_before_a_fault() {
    let table = open_frame(Frame {
        names: ["y", "id", "t"].map(String::from).into(),
        values: vec![0.5, 9.0, 60.0, f64::NAN, 4.0, 60.0, 2.5, 9.0, f64::NAN],
        labels: vec![vec![]; 3],
        dates: [(2, None)].into(),
    });
    let time = Meaning::Time(TimeFormat::detect(&table, 2).unwrap());
    let mut wanted = wanted([Meaning::Number, Meaning::Series(SeriesNames::default()), time]);
    let bulk = table.reader().unwrap().read_sample(&mut wanted, 2);
    let mut by_row = Vec::new();
    assert!(read_into(&table, &mut wanted, &mut by_row).is_err());
    for cells in [bulk, by_row] {
        assert_eq!(format!("{cells:?}"), "[0.5, 0.0, 60.0, NaN, 1.0, 60.0]");
    }
}

#[test]
fn stacked_and_interleaved_series_are_left_as_they_stand() {
    for (series, days) in [(2, 28), (40, 2), (40, 3), (300, 12)] {
        for (is_stacked, starts_earlier) in [(true, false), (true, true), (false, false)] {
            let rows = (0..series * days).map(|row| match is_stacked {
                true => (row / days, row % days + 1),
                false => (row % series, row / series + 1),
            });
            // The last series has a name that would otherwise mark a row of totals.
            let name = |id| if id + 1 == series { "Total".into() } else { format!("s{id}") };
            let year = |id| if starts_earlier { 2020 - id } else { 2020 };
            let y = |id| if id + 1 == series { series - 1 } else { 1 };
            let lines = rows
                .clone()
                .map(|(id, day)| format!("{},{}-01-{day:02},{}\n", name(id), year(id), y(id)));
            let text = format!("id,date,y\n{}", lines.collect::<String>());
            let (text, _file) = open_text(&text, &OpenOptions::default());
            let seconds = |id, day| ((year(id) - 1970) * 365 + day) as f64 * 86_400.0;
            let typed = open_frame(Frame {
                names: ["id", "date", "y"].map(String::from).into(),
                values: rows
                    .flat_map(|(id, day)| [id as f64, seconds(id, day), y(id) as f64])
                    .collect(),
                labels: vec![(0..series).map(name).collect(), vec![], vec![]],
                dates: [(1, None)].into(),
            });
            for table in [text, typed] {
                assert_eq!(table.notes(), [""; 0], "{series} {days} {is_stacked}");
                assert!(!table.is_reversed);
                assert_eq!(table.reader().unwrap().skip(u64::MAX).unwrap(), (series * days) as u64);
            }
        }
    }
}

fn wanted(meanings: [Meaning; 3]) -> Vec<WantedColumn> {
    meanings
        .into_iter()
        .zip(0..)
        .map(|(meaning, column)| WantedColumn { column, meaning })
        .collect()
}
