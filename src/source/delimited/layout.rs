//! Works out from a text file's first rows which are titles, names and units, and what each column
//! holds.

use super::decimal_mark;
use super::dialect::Dialect;
use super::records::Records;
use crate::error::{Error, Result, counted, fail};
use crate::limits;
use crate::source::byte_source::ByteSource;
use crate::source::cell_syntax::{CellSyntax, decoded, quoted};
use crate::source::dates::date_readings;
use crate::source::table::Pass;
use crate::source::{Column, Kind, OpenOptions};

/// Columns are typed from this many rows, or from this many cells' worth.
const SAMPLED_ROWS: usize = 1000;
const SAMPLED_CELLS: usize = 1 << 17;
/// How many rows of units or remarks may lie between the names and the data.
const UNITS_ROWS: usize = 3;

pub struct SampleRow {
    line: u64,
    pub cells: Vec<Vec<u8>>,
}

impl SampleRow {
    fn filled_cells(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// A separator at the end of a line adds no column.
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

pub struct Layout {
    pub dialect: Dialect,
    pub syntax: CellSyntax,
    /// Rows of names and units between the skipped lines and the data.
    pub heading_rows: usize,
    pub columns: Vec<Column>,
    pub bytes_per_row: f64,
    pub notes: Vec<String>,
}

impl Layout {
    pub fn infer(bytes: &ByteSource, opening: &OpenOptions) -> Result<Self> {
        let options = &opening.text;
        let name = bytes.name();
        let mut dialect = Dialect::sniff(bytes, options)?;
        let mut records = Records::open(bytes, &dialect, Pass::LookAhead)?;
        let mut sample = read_sample(&mut records)?;
        if sample.is_empty() {
            fail!(Data, "{name} has no rows");
        }
        if lacks_name_of_row_numbers(&sample) {
            sample[0].cells.insert(0, Vec::new());
        }
        let mut syntax = CellSyntax::of_text(options);
        if options.decimal_comma.is_none() {
            syntax.decimal_comma =
                decimal_mark::is_comma(&sample, dialect.delimiter).map_err(|doubt| {
                    Error::Data(format!("{name} has {doubt}; give the decimal mark with `decimal`"))
                })?;
        }

        let mut notes = Vec::new();
        let mut rows = &sample[..];
        if let (None, titles @ 1..) =
            (options.skip_lines, title_rows(rows, options.header, &syntax))
        {
            rows = &rows[titles..];
            dialect.skip_lines = rows[0].line as usize - 1;
        }
        let first_row_is_names = starts_with_names(rows, &syntax);
        let names_above = names_in_line_above(&dialect, rows, &syntax)
            .filter(|_| !first_row_is_names && options.header != Some(false));
        let has_header = names_above.is_none() && options.header.unwrap_or(first_row_is_names);
        let lines_above = dialect.skip_lines - usize::from(names_above.is_some());
        if options.skip_lines.is_none() && lines_above > 0 {
            let line = lines_above + 1;
            notes.push(format!("the table starts on line {line}; `skip_lines` sets this"));
        }
        let names = names_above.as_ref().or(has_header.then_some(&rows[0].cells));
        if names.is_none() && options.header.is_none() {
            if counts_from_zero(&rows[0]) {
                fail!(
                    Data,
                    "{name} starts with 0, 1, …, which may be names or data; give `header=true` or \
                     `header=false`"
                );
            }
            notes.push(
                "the first row is data, so columns are named 0, 1, 2…; `header=true` says otherwise"
                    .into(),
            );
        }

        let below_names = &rows[usize::from(has_header)..];
        let (units, data) =
            below_names.split_at(names.map_or(0, |_| units_rows(below_names, &syntax)));
        if let Some(first) = units.first() {
            let count = counted(units.len() as u64, "row");
            notes.push(format!("left out {count} of units or remarks from line {}", first.line));
        }
        if data.is_empty() && !opening.keep_empty_rows {
            fail!(Data, "{name} has a header but no rows");
        }
        let width = rows.iter().map(SampleRow::width).max().unwrap_or(0).min(rows[0].cells.len());
        let columns = (0..width).map(|column| {
            let given = names.and_then(|names| names.get(column)).filter(|name| !name.is_empty());
            Ok(Column {
                name: given
                    .map_or(Ok(column.to_string()), |name| decoded(name).map(String::from))?,
                kind: kind(data, column, &syntax),
                is_index: names.is_some() && given.is_none(),
            })
        });
        let columns: Vec<Column> = columns
            .collect::<std::result::Result<_, String>>()
            .map_err(|cause| Error::Data(format!("{name}: the column name {cause}")))?;
        notes.extend(percent_note(data, &columns));
        Ok(Self {
            heading_rows: usize::from(has_header) + units.len(),
            bytes_per_row: records.bytes_read as f64 / sample.len() as f64,
            dialect,
            syntax,
            columns,
            notes,
        })
    }
}

/// The first rows. A last one without a line end may be half written, so it decides nothing.
fn read_sample(records: &mut Records) -> Result<Vec<SampleRow>> {
    let mut rows = Vec::new();
    let mut cells = 0;
    while rows.len() < SAMPLED_ROWS
        && (cells < SAMPLED_CELLS || rows.len() < 3)
        && records.advance()?
        && !(records.is_unterminated && rows.len() >= 2)
    {
        if records.len() > limits::COLUMNS {
            let most = limits::COLUMNS;
            return Err(records.fault(format!("the row is past the limit of {most} cells")));
        }
        cells += records.len();
        let cells = records.cells().map(<[u8]>::to_vec).collect();
        rows.push(SampleRow { line: records.first_line, cells });
    }
    Ok(rows)
}

fn kind(rows: &[SampleRow], column: usize, syntax: &CellSyntax) -> Kind {
    syntax.kind_of(rows.iter().filter_map(|row| Some(&row.cells.get(column)?[..])))
}

/// How many of the first rows are titles. A spreadsheet pads them to the table's width, so the
/// sniffer takes them for rows.
fn title_rows(rows: &[SampleRow], header: Option<bool>, syntax: &CellSyntax) -> usize {
    let most_cells = rows.iter().map(SampleRow::filled_cells).max().unwrap_or(0);
    let is_title =
        |row: &&SampleRow| syntax.is_word(&row.cells[0]) && 2 * row.filled_cells() <= most_cells;
    let count = rows.iter().take_while(is_title).count();
    let rest = &rows[count..];
    // Unless a header follows, a sparse row could be the header, or data with a text column.
    let header_follows = rest[0].cells.iter().all(|cell| cell.is_empty() || syntax.is_word(cell));
    let numbers_follow = header != Some(true) && kind(rest, 0, syntax) == Kind::Number;
    if header_follows || numbers_follow { count } else { 0 }
}

/// Whether the first row is all words, or has a word where the other rows have numbers.
fn starts_with_names(rows: &[SampleRow], syntax: &CellSyntax) -> bool {
    let cells = &rows[0].cells;
    let is_word_over_numbers = |column: usize| {
        syntax.is_word(&cells[column]) && kind(&rows[1..], column, syntax) == Kind::Number
    };
    cells.iter().all(|cell| cell.is_empty() || syntax.is_word(cell))
        || (0..cells.len()).any(is_word_over_numbers)
}

/// R numbers the rows from 1, and leaves that column out of the header.
fn lacks_name_of_row_numbers(rows: &[SampleRow]) -> bool {
    let mut numbered = rows[1..].iter().zip(1..);
    rows[0].cells.len() > 1
        && rows.get(1).is_some_and(|first| rows[0].cells.len() + 1 == first.width())
        && numbered.all(|(row, number)| row.cells[0] == number.to_string().as_bytes())
}

/// pandas heads unnamed columns with their positions.
fn counts_from_zero(row: &SampleRow) -> bool {
    let cells = row.cells.iter().skip_while(|cell| cell.is_empty());
    cells.clone().count() > 1
        && cells.enumerate().all(|(place, cell)| *cell == place.to_string().as_bytes())
}

/// The names in a line that the sniffer took for a title: a comment as NumPy's `savetxt` writes it,
/// or a header without the separator that ends each row.
fn names_in_line_above(
    dialect: &Dialect,
    rows: &[SampleRow],
    syntax: &CellSyntax,
) -> Option<Vec<Vec<u8>>> {
    let comment = dialect.line_above.strip_prefix(b"#").map(<[u8]>::trim_ascii);
    let line = comment.unwrap_or(&dialect.line_above);
    // `savetxt` writes the header as it is given, whatever separates the numbers.
    let delimiters = [dialect.delimiter, b',', b' '];
    delimiters.into_iter().take(if comment.is_some() { 3 } else { 1 }).find_map(|delimiter| {
        let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(line);
        let mut names: Vec<Vec<u8>> =
            reader.byte_headers().ok()?.iter().map(|name| name.trim_ascii().to_vec()).collect();
        names.retain(|name| delimiter != b' ' || !name.is_empty());
        let are_words = names.iter().all(|name| name.is_empty() || syntax.is_word(name));
        (are_words && names.len() == rows[0].width()).then_some(names)
    })
}

/// How many of the rows under the names have words, and no measurement, where numbers belong.
fn units_rows(rows: &[SampleRow], syntax: &CellSyntax) -> usize {
    let is_units = |&place: &usize| {
        let below = &rows[(place + UNITS_ROWS).min(rows.len() - 1)..];
        let cells = &rows[place].cells;
        let is_numeric = |column: usize| kind(below, column, syntax) == Kind::Number;
        // The unit of a ratio is written as 1.
        let is_measurement = |cell: &Vec<u8>| cell != b"1" && syntax.number(cell).is_some();
        let is_date =
            |cell: &Vec<u8>| !date_readings(&[String::from_utf8_lossy(cell).into()]).is_empty();
        let ones = cells.iter().filter(|cell| *cell == b"1").count();
        let units =
            (0..cells.len()).filter(|&column| syntax.is_word(&cells[column]) && is_numeric(column));
        !cells.iter().any(is_measurement) && units.count() > ones && !cells.iter().any(is_date)
    };
    (0..rows.len().saturating_sub(1).min(UNITS_ROWS)).take_while(is_units).count()
}

fn percent_note(rows: &[SampleRow], columns: &[Column]) -> Option<String> {
    let mut cells = rows.iter().flat_map(|row| row.cells.iter().zip(columns));
    let (cell, Column { name, .. }) =
        cells.find(|(cell, column)| cell.ends_with(b"%") && column.kind == Kind::Number)?;
    Some(format!(
        "percentages such as {} in {name:?} are read as written, not divided by 100",
        quoted(cell)
    ))
}
