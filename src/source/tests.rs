//! What a source promises about pipes, half-written lines and empty rows.

mod series;
mod times;

use std::path::Path;

use super::*;

fn open(path: &Path, options: &OpenOptions) -> Table {
    Input::File(path.into()).open(options).unwrap()
}

fn open_text(text: &str, options: &OpenOptions) -> (Table, tempfile::NamedTempFile) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    (open(file.path(), options), file)
}

fn open_frame(frame: Frame) -> Table {
    Input::Frame(frame.into()).open(&OpenOptions::default()).unwrap()
}

fn read_into(table: &Table, wanted: &mut [WantedColumn], cells: &mut Vec<f64>) -> Result<()> {
    let mut reader = table.last_reader()?;
    while reader.read(wanted, 4096, cells)? > 0 {}
    Ok(())
}

fn read_column(table: &Table, column: usize, meaning: Meaning) -> Result<Vec<f64>> {
    let mut cells = Vec::new();
    read_into(table, &mut [WantedColumn { column, meaning }], &mut cells).map(|()| cells)
}

fn first_column() -> [WantedColumn; 1] {
    [WantedColumn { column: 0, meaning: Meaning::Number }]
}

#[test]
fn a_last_line_without_an_end_is_flagged_with_its_row() {
    for text in ["a,y\n1,2\n3,4\n5,6", "1 1:2\n3 1:4\n5 1:6"] {
        let (source, _file) = open_text(text, &OpenOptions::default());
        let mut reader = source.last_reader().unwrap();
        let mut cells = Vec::new();
        for is_last in [false, false, true] {
            assert_eq!(reader.read(&mut first_column(), 1, &mut cells).unwrap(), 1);
            assert_eq!(reader.last_row_is_unterminated(), is_last, "{text:?}");
        }
        assert_eq!(cells, [1.0, 3.0, 5.0]);
    }
    for text in
        ["a,y\n1,2\n3,4\n", "a,y\r\n1,2\r\n3,4\r", "a,y\n1,2\n3,4\n  ", "1 1:2\n3 1:4\n# end"]
    {
        let (source, _file) = open_text(text, &OpenOptions::default());
        let mut reader = source.last_reader().unwrap();
        assert_eq!(reader.read(&mut first_column(), 9, &mut Vec::new()).unwrap(), 2);
        assert!(!reader.last_row_is_unterminated(), "{text:?}");
    }
}

#[test]
fn a_half_written_line_fails_only_after_the_rows_before_it() {
    for text in ["a;y\n1,5;2\n3;4\n5.", "1.5 1:2\n3 1:4\n5 1"] {
        let (source, _file) = open_text(text, &OpenOptions::default());
        let mut reader = source.last_reader().unwrap();
        let mut wanted = [0, 1].map(|column| WantedColumn { column, meaning: Meaning::Number });
        let mut cells = Vec::new();
        assert!(reader.read(&mut wanted, 9, &mut cells).is_err());
        assert_eq!(cells[..4], [1.5, 2.0, 3.0, 4.0]);
        assert!(reader.last_row_is_unterminated());
    }
}

#[test]
fn empty_rows_are_kept_on_request() {
    let options = OpenOptions { keep_empty_rows: true, ..OpenOptions::default() };
    let cases = [
        ("a,b\n1,0\n,\n\n2,0\n\"\"\n", "[1.0, NaN, 2.0, NaN]"),
        ("a\n1\n\n\"\"\n2\n\n", "[1.0, NaN, NaN, 2.0]"),
        ("a\r\n1\r\n\r\n2\r\n3\r\n", "[1.0, NaN, 2.0, 3.0]"),
    ];
    for (text, wanted) in cases {
        let (source, _file) = open_text(text, &options);
        let cells = source.last_reader().unwrap().read_sample(&mut first_column(), 9);
        assert_eq!(format!("{cells:?}"), wanted, "{text:?}");
        assert_eq!(source.reader().unwrap().skip(9).unwrap(), 4);
    }
}

#[test]
fn a_reversed_source_knows_its_rows() {
    let text = "date,y\n2020-01-03,3\n2020-01-02,2\n2020-01-01,1\n";
    let (source, _file) = open_text(text, &OpenOptions::default());
    assert!(source.is_reversed && source.expected_rows == Some(3));
    let mut reader = source.last_reader().unwrap();
    reader.skip(1).unwrap();
    let mut wanted = [WantedColumn { column: 1, meaning: Meaning::Number }];
    assert_eq!(reader.read_sample(&mut wanted, 9), [2.0, 3.0]);
}

#[cfg(target_os = "linux")]
mod pipes {
    use std::io::{PipeWriter, Write};
    use std::os::fd::AsRawFd;

    use super::*;

    fn lines(rows: std::ops::Range<usize>) -> String {
        rows.map(|row| format!("{row},0.5\n")).collect()
    }

    /// A source on a pipe that has had 200 rows and half of another, and is still open.
    fn quiet_pipe(options: &OpenOptions) -> (Table, PipeWriter) {
        let (output, mut writer) = std::io::pipe().unwrap();
        write!(writer, "a,y\n{}20", lines(0..200)).unwrap();
        (open(format!("/dev/fd/{}", output.as_raw_fd()).as_ref(), options), writer)
    }

    #[test]
    fn a_quiet_pipe_is_looked_at_as_far_as_it_has_come_and_then_read_to_its_end() {
        let (source, mut writer) = quiet_pipe(&OpenOptions::default());
        assert_eq!(source.reader().unwrap().skip(500).unwrap(), 200);
        assert!(source.is_cut_short());
        write!(writer, "0,0.5\n{}", lines(201..300)).unwrap();
        drop(writer);
        assert_eq!(source.whole_reader().unwrap().skip(500).unwrap(), 300);
        assert!(!source.is_cut_short());
        let cells = source.last_reader().unwrap().read_sample(&mut first_column(), 500);
        assert!(cells.into_iter().eq((0..300).map(f64::from)));
    }

    #[test]
    fn rows_are_handed_over_as_they_arrive_and_none_is_lost_at_a_stop() {
        let options = OpenOptions::default();
        let (source, mut writer) = quiet_pipe(&options);
        let mut reader = source.last_reader().unwrap();
        let mut cells = Vec::new();
        assert_eq!(reader.read(&mut first_column(), 9999, &mut cells).unwrap(), 200);
        write!(writer, "0,0.5\n,\n").unwrap();
        assert_eq!(reader.read(&mut first_column(), 9999, &mut cells).unwrap(), 1);
        write!(writer, "{}30", lines(201..300)).unwrap();
        options.stop.raise();
        cells.extend(reader.read_sample(&mut first_column(), 9999));
        assert!(cells.into_iter().eq((0..300).map(f64::from)));
        assert!(!reader.last_row_is_unterminated());
    }

    #[test]
    fn a_stop_ends_the_wait_for_the_first_rows() {
        let (output, mut writer) = std::io::pipe().unwrap();
        write!(writer, "a,y\n{}", lines(0..5)).unwrap();
        let options = OpenOptions::default();
        let path = format!("/dev/fd/{}", output.as_raw_fd());
        let source = std::thread::scope(|scope| {
            let opening = scope.spawn(|| open(path.as_ref(), &options));
            std::thread::sleep(std::time::Duration::from_millis(500));
            options.stop.raise();
            opening.join().unwrap()
        });
        assert_eq!(source.last_reader().unwrap().skip(9).unwrap(), 5);
    }
}
