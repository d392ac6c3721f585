//! Columns of times, in text and in typed formats.

use super::*;
use crate::error::Error;

/// 2020-01-31T00:00.
const JAN_31: f64 = 1_580_428_800.0;
const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;

/// A table whose first column has `cells`, which are separated by bars.
fn column(cells: &str, day_first: Option<bool>) -> (Table, tempfile::NamedTempFile) {
    let rows: String = cells.split('|').map(|cell| format!("{cell}\t1\n")).collect();
    let text = TextOptions {
        day_first,
        delimiter: Some('\t'),
        header: Some(true),
        ..TextOptions::default()
    };
    open_text(&format!("t\ty\n{rows}"), &(&text).into())
}

fn times(table: &Table, column: usize) -> Result<(TimeFormat, Vec<f64>)> {
    let format = TimeFormat::detect(table, column)?;
    Ok((format.clone(), read_column(table, column, Meaning::Time(format))?))
}

fn detect(cells: &str) -> Result<(TimeFormat, Vec<f64>)> {
    times(&column(cells, None).0, 0)
}

fn read_as(format: &TimeFormat, cells: &str, day_first: Option<bool>) -> Result<Vec<f64>> {
    read_column(&column(cells, day_first).0, 0, Meaning::Time(format.clone()))
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(outcome: Result<T>, parts: &[&str]) {
    let Err(Error::Data(message)) = outcome else { panic!("{outcome:?}") };
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

fn dates_frame(values: &[f64], offset: Option<i32>) -> Table {
    let dates = [(0, offset)].into();
    open_frame(Frame {
        names: vec!["t".into()],
        values: values.into(),
        labels: vec![vec![]],
        dates,
    })
}

#[test]
fn every_spelling_of_two_days_gives_the_same_seconds() {
    for cells in [
        "2020-01-31|2020-02-01",
        "2020-01-31 00:00:00|2020-02-01T00:00",
        "2020/1/31|2020/2/1",
        "31/01/2020|01/02/2020",
        "1/31/20|2/1/20",
        "31.01.2020|1.2.2020",
        "31-Jan-20|1-Feb-20",
        "January 31, 2020|February 1, 2020",
        "20200131|20200201",
        "20200131.0|20200201.0",
        "202001310000|202002010000",
        "2020-02-01|2020-01-31",
    ] {
        let (format, seconds) = detect(cells).unwrap();
        assert_eq!(seconds, [JAN_31, JAN_31 + DAY], "{cells}");
        assert!(format.is_calendar());
        assert_eq!(format.show(JAN_31, false), "2020-01-31");
        assert_eq!(format.show(JAN_31 + HOUR, false), "2020-01-31T01:00:00");
    }
}

#[test]
fn times_are_shown_in_iso_8601() {
    let cases = [
        (
            "1/31/2020|1/31/2020 1:05 AM|1/31/2020 1:05:09 PM",
            "2020-01-31T00:00:00 2020-01-31T01:05:00 2020-01-31T13:05:09",
        ),
        (
            "1969-12-31 23:59:59.9|2020-01-31 00:00:00.001",
            "1969-12-31T23:59:59.9 2020-01-31T00:00:00.001",
        ),
        ("2011-03|2011-04", "2011-03-01 2011-04-01"),
        ("201112|201201", "2011-12-01 2012-01-01"),
        ("Dec-11|Jan-12", "2011-12-01 2012-01-01"),
        ("2020Q3|2020Q4|2021Q1", "2020-07-01 2020-10-01 2021-01-01"),
        ("10.03.2004 18.00.00|13.03.2004 19.00.00", "2004-03-10T18:00:00 2004-03-13T19:00:00"),
    ];
    for (cells, shown) in cases {
        let (format, seconds) = detect(cells).unwrap();
        let seconds: Vec<String> = seconds.iter().map(|&value| format.show(value, false)).collect();
        assert_eq!(seconds.join(" "), shown);
    }
}

#[test]
fn numbers_and_times_of_day_are_not_a_calendar() {
    let cases = [
        ("0|1|2.5", [0.0, 1.0, 2.5], "2.5"),
        ("2019|2020|2021", [2019.0, 2020.0, 2021.0], "2021"),
        ("1580428800|1580428860|1580428920", [JAN_31, JAN_31 + 60.0, JAN_31 + 120.0], "1580428920"),
        ("200011|200012|200013", [200_011.0, 200_012.0, 200_013.0], "200013"),
        ("0:00|12:30:05|1:05 PM", [0.0, 45_005.0, 47_100.0], "13:05:00"),
        ("00.00.00|10.10.10|13.05.00", [0.0, 36_610.0, 47_100.0], "13:05:00"),
    ];
    for (cells, values, last) in cases {
        let (format, read) = detect(cells).unwrap();
        assert_eq!(read, values);
        assert!(!format.is_calendar(), "{cells}");
        assert_eq!(format.show(values[2], false), last);
    }
}

#[test]
fn a_change_of_offset_makes_no_jump() {
    let cells = ["2022-03-27T01:00:00+01:00", "2022-03-27T03:00:00+02:00", "2022-03-27 02:00Z"];
    let (format, seconds) = detect(&cells.join("|")).unwrap();
    assert_eq!([seconds[1] - seconds[0], seconds[2] - seconds[1]], [HOUR; 2]);
    assert_eq!(format.show(seconds[1], false), "2022-03-27T02:00:00+01:00");
    assert_eq!(read_as(&format, "2022-03-27 01:00", None).unwrap(), seconds[..1]);
    // The first row is the oldest, wherever the file has it.
    assert_eq!(detect(&[cells[1], cells[0]].join("|")).unwrap(), (format, seconds[..2].into()));
}

#[test]
fn day_and_month_are_never_guessed() {
    let months: Vec<String> = (1..=12).map(|month| format!("01/{month:02}/2020")).collect();
    let cells = months.join("|") + "|01/01/2021";
    assert_says(
        detect(&cells),
        &["line 3", "\"01/02/2020\"", "`day_first=true`", "`day_first=false`"],
    );
    for (day_first, second) in [(true, "2020-02-01"), (false, "2020-01-02")] {
        let (format, seconds) = times(&column(&cells, Some(day_first)).0, 0).unwrap();
        assert_eq!(format.show(seconds[1], false), second);
        assert_eq!(read_as(&format, &cells, None).unwrap(), seconds);
    }
    // The order is never changed for one cell.
    assert_says(detect("13/01/2020|14/01/2020|01/15/2020"), &["line 4", "its day first"]);
    assert_says(times(&column("13/01/2020", Some(false)).0, 0), &["its month first"]);
    let (unsettled, _) = detect("01/01/2020 10:00|01/01/2020 11:00").unwrap();
    assert_says(read_as(&unsettled, "02/01/2020", None), &["`day_first=true`"]);
}

#[test]
fn a_missing_or_unreadable_time_is_an_error_with_its_place() {
    assert_says(detect("2020-01-30||2020-02-01"), &["line 3", "column \"t\"", "is missing"]);
    assert_says(detect("1|NA|3"), &["line 3", "\"NA\" stands for no value"]);
    assert_says(detect("1|inf|3"), &["line 3", "\"inf\" is not a number"]);
    assert_says(detect("2020-02-28|2020-02-30"), &["line 3", "\"2020-02-30\" is not a date"]);
    assert_says(detect("red|blue"), &["line 2", "\"red\" is not a date"]);
    assert_says(detect("10:00|10:61"), &["line 3", "\"10:61\" is not a time of day"]);
    assert_says(times(&dates_frame(&[0.0, f64::NAN], None), 0), &["row 1", "is missing"]);
    let days: Vec<String> = (20_200_101..=20_200_132).map(|day| day.to_string()).collect();
    assert_says(detect(&days.join("|")), &["\"20200132\" is not a date"]);
}

#[test]
fn a_stored_format_reads_other_spellings_and_formats() {
    let seconds = [JAN_31, JAN_31 + DAY];
    let typed = dates_frame(&seconds, None);
    let compact = open_frame(Frame {
        names: vec!["t".into()],
        values: vec![20_200_131.0, 20_200_201.0],
        labels: vec![vec![]],
        ..Frame::default()
    });
    let (text, _file) = column("31/01/2020|01/02/2020", None);
    for trained_on in [&typed, &compact, &text] {
        let format = TimeFormat::detect(trained_on, 0).unwrap();
        let stored: TimeFormat = serde_json::from_value(serde_json::json!(format)).unwrap();
        assert_eq!(stored, format);
        for table in [&typed, &compact] {
            assert_eq!(read_column(table, 0, Meaning::Time(stored.clone())).unwrap(), seconds);
        }
        assert_eq!(read_as(&stored, "2020-01-31|2020-02-01", None).unwrap(), seconds);
        assert_eq!(read_as(&stored, "1/31/2020|2/1/2020", Some(false)).unwrap(), seconds);
        assert_says(read_as(&stored, "17", None), &["\"17\" is not a date"]);
    }
    let (zoned, seconds) = times(&dates_frame(&[JAN_31], Some(-18_000)), 0).unwrap();
    assert_eq!(zoned.show(seconds[0], false), "2020-01-30T19:00:00-05:00");
    assert_eq!(read_as(&zoned, "2020-01-31T01:00+01:00", None).unwrap(), seconds);
    let steps = Meaning::Time(detect("1|2").unwrap().0);
    assert_says(read_column(&typed, 0, steps), &["2020-01-31T00:00:00 is not a number"]);
}

#[test]
fn a_time_of_day_is_a_clock_or_hours() {
    let read = |cells| read_column(&column(cells, None).0, 0, Meaning::TimeOfDay);
    assert_eq!(
        read("13:05|13:05:09|13.05.00|1:05 PM|1.05 p.m.|12 AM|24:00|0|0.1|13|24").unwrap(),
        [47_100.0, 47_109.0, 47_100.0, 47_100.0, 47_100.0, 0.0, DAY, 0.0, 360.0, 46_800.0, DAY]
    );
    for cell in ["25", "-1", "1305", "25:00", "noon", "2020-01-31", ""] {
        assert_says(read(cell), &["line 2", cell]);
    }
}

#[test]
fn numpy_s_dates_are_read_in_any_unit() {
    let cases = [
        ("<M8[Y]", 50, "2020-01-01"),
        ("<M8[M]", -1, "1969-12-01"),
        ("<M8[W]", 2613, "2020-01-30"),
        (">M8[D]", 18_292, "2020-01-31"),
        ("<M8[h]", 18_292 * 24 + 5, "2020-01-31T05:00:00"),
        ("<M8[ms]", 1_580_428_800_123, "2020-01-31T00:00:00.123"),
        ("<M8[ns]", 1_580_428_800_123_000_000_i64, "2020-01-31T00:00:00.123"),
    ];
    for (descr, count, iso) in cases {
        let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': (1,), }}");
        let item = if descr.starts_with('>') { count.to_be_bytes() } else { count.to_le_bytes() };
        let header = format!("{header:117}\n");
        let file = tempfile::NamedTempFile::new().unwrap();
        let bytes = [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), &item].concat();
        std::fs::write(&file, bytes).unwrap();
        let table = open(file.path(), &OpenOptions::default());
        assert!(table.columns[0].kind.is_dates());
        assert_eq!(times(&table, 0).unwrap(), detect(iso).unwrap(), "{descr}");
    }
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_s_dates_and_times_give_what_their_text_gives() {
    use ::parquet::column::writer::ColumnWriter;
    use ::parquet::file::writer::SerializedFileWriter;
    use ::parquet::schema::parser::parse_message_type;

    let cases = [
        ("INT32 t (DATE)", 18_292, "2020-01-31"),
        ("INT32 t", 20_200_131, "2020-01-31"),
        ("INT64 t (TIMESTAMP(MILLIS,false))", -100, "1969-12-31 23:59:59.9"),
        ("INT64 t (TIMESTAMP(MICROS,true))", 1_580_428_801_000_000, "2020-01-31 00:00:01Z"),
        ("INT64 t (TIMESTAMP(NANOS,false))", 1_580_428_800_123_000_000, "2020-01-31 00:00:00.123"),
        ("INT32 t (TIME(MILLIS,false))", 47_100_000, "13:05"),
        ("INT64 t (TIME(NANOS,false))", 47_100_000_000_000, "13:05"),
    ];
    for (field, count, text) in cases {
        let schema = parse_message_type(&format!("message m {{ REQUIRED {field}; }}")).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer =
            SerializedFileWriter::new(file.as_file(), schema.into(), Default::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        match column.untyped() {
            ColumnWriter::Int32ColumnWriter(out) => out.write_batch(&[count as i32], None, None),
            ColumnWriter::Int64ColumnWriter(out) => out.write_batch(&[count], None, None),
            _ => unreachable!(),
        }
        .unwrap();
        column.close().unwrap();
        group.close().unwrap();
        writer.close().unwrap();
        let table = open(file.path(), &OpenOptions::default());
        assert_eq!(table.columns[0].kind.is_dates(), field.contains('('));
        assert_eq!(times(&table, 0).unwrap(), detect(text).unwrap(), "{field}");
        let as_time_of_day = read_column(&table, 0, Meaning::TimeOfDay).ok();
        assert_eq!(as_time_of_day, field.contains("TIME(").then(|| vec![47_100.0]));
    }
}
