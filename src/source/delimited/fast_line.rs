//! The short way through a simple line: one with no quotes, no padding and no missing number.
//! Numbers are read where they lie, which is twice as fast as cutting the line into cells first.

use std::ops::Range;

use rayon::prelude::*;

use super::layout::Layout;
use crate::source::cell_conversion::append_row;
use crate::source::{Meaning, WantedColumn};

/// The text that one core takes at a time.
const PART_BYTES: usize = 1 << 16;

#[derive(Clone)]
pub struct FastLineParser<'a> {
    layout: &'a Layout,
    /// For each column: whether it is wanted, and only as a number.
    is_numeric: Vec<bool>,
    /// The wanted columns, if each one's number is used as it stands.
    verbatim_columns: Option<Vec<usize>>,
    /// For each column of the line: its number if it is numeric, or else where its text is.
    numbers: Vec<f64>,
    spans: Vec<Range<usize>>,
    /// It leaves the cells that name a series for its caller to fill in.
    skips_series: bool,
}

/// The simple lines that one core has read.
struct Part {
    span: Range<usize>,
    cells: Vec<f64>,
    series_cells: Vec<SeriesCell>,
}

/// A cell that names a series. Names are numbered as they are met, so these are read in order.
struct SeriesCell {
    /// Its place among the part's cells.
    place: usize,
    span: Range<usize>,
    line_start: usize,
}

impl<'a> FastLineParser<'a> {
    pub fn new(layout: &'a Layout, wanted: &[WantedColumn]) -> Self {
        let width = layout.columns.len();
        let mut is_numeric = vec![false; width];
        wanted.iter().for_each(|wanted| is_numeric[wanted.column] = true);
        for WantedColumn { column, meaning } in wanted {
            is_numeric[*column] &= !meaning.needs_spelling();
        }
        let verbatim = wanted.iter().map(|WantedColumn { column, meaning }| {
            (is_numeric[*column] && meaning.is_verbatim(&layout.syntax)).then_some(*column)
        });
        Self {
            verbatim_columns: verbatim.collect(),
            numbers: vec![0.0; width],
            spans: vec![0..0; width],
            skips_series: false,
            layout,
            is_numeric,
        }
    }

    /// Appends the wanted cells of the line that `text` starts with, and returns its length.
    /// If it is not simple, or has a fault, this appends nothing and returns `None`.
    #[inline]
    pub fn read(
        &mut self,
        text: &[u8],
        wanted: &mut [WantedColumn],
        cells: &mut Vec<f64>,
    ) -> Option<usize> {
        let length = self.split(text)?;
        if let Some(columns) = &self.verbatim_columns {
            cells.extend(columns.iter().map(|&column| self.numbers[column]));
            return Some(length);
        }
        let Layout { syntax, columns, .. } = self.layout;
        let appended = append_row(wanted, columns, cells, |_, WantedColumn { column, meaning }| {
            match self.is_numeric[*column] {
                true => meaning.of_number(self.numbers[*column], syntax),
                false if self.skips_series && matches!(meaning, Meaning::Series(_)) => Ok(f64::NAN),
                false => meaning.of_text(text[self.spans[*column].clone()].trim_ascii(), syntax),
            }
        });
        appended.ok().map(|()| length)
    }

    /// As `read`, on all cores, for all lines up to the first that is not simple.
    pub fn read_many(
        &self,
        text: &[u8],
        wanted: &mut [WantedColumn],
        cells: &mut impl Extend<f64>,
    ) -> usize {
        let line_after = |at: usize| {
            let rest = text.get(at..).unwrap_or_default();
            rest.iter().position(|&byte| byte == b'\n').map_or(text.len(), |end| at + end + 1)
        };
        let next = |&start: &usize| (start < text.len()).then(|| line_after(start + PART_BYTES));
        let cuts: Vec<usize> = std::iter::successors(Some(0), next).collect();
        let parts = cuts.par_windows(2).map_init(
            || (Self { skips_series: true, ..self.clone() }, wanted.to_vec()),
            |(parser, wanted), cuts| parser.read_part(text, cuts[0]..cuts[1], wanted),
        );
        // A part counts only if all before it were simple: a cut may lie within quotes.
        let mut length = 0;
        for mut part in parts.collect::<Vec<_>>() {
            if part.span.start == length {
                self.number_series(&mut part, text, wanted);
                length = part.span.end;
                cells.extend(part.cells);
            }
        }
        length
    }

    fn read_part(&mut self, text: &[u8], span: Range<usize>, wanted: &mut [WantedColumn]) -> Part {
        let is_series = |&place: &usize| matches!(wanted[place].meaning, Meaning::Series(_));
        let series_places: Vec<usize> = (0..wanted.len()).filter(is_series).collect();
        let mut at = span.start;
        let mut cells = Vec::with_capacity(PART_BYTES / 4);
        let mut series_cells = Vec::new();
        while at < span.end
            && let Some(length) = self.read(&text[at..], wanted, &mut cells)
        {
            for &place in &series_places {
                let Range { start, end } = self.spans[wanted[place].column];
                let place = cells.len() - wanted.len() + place;
                series_cells.push(SeriesCell { place, span: at + start..at + end, line_start: at });
            }
            at += length;
        }
        Part { span: span.start..at, cells, series_cells }
    }

    /// Fills in the series of `part`, which then ends before any line whose series has a fault.
    fn number_series(&self, part: &mut Part, text: &[u8], wanted: &mut [WantedColumn]) {
        for SeriesCell { place, span, line_start } in part.series_cells.drain(..) {
            let in_row = place % wanted.len();
            let meaning = &mut wanted[in_row].meaning;
            let Ok(number) = meaning.of_text(text[span].trim_ascii(), &self.layout.syntax) else {
                part.cells.truncate(place - in_row);
                part.span.end = line_start;
                return;
            };
            part.cells[place] = number;
        }
    }

    #[inline]
    fn split(&mut self, text: &[u8]) -> Option<usize> {
        let delimiter = self.layout.dialect.delimiter;
        let mut at = 0;
        // A line that starts blank may be blank throughout.
        text.first().filter(|&&first| first != delimiter && !first.is_ascii_whitespace())?;
        for (column, &is_numeric) in self.is_numeric.iter().enumerate() {
            if column > 0 {
                text.get(at).filter(|&&byte| byte == delimiter)?;
                at += 1;
            }
            if is_numeric {
                let (number, length) = fast_float2::parse_partial::<f64, _>(&text[at..]).ok()?;
                if number.is_infinite() {
                    return None;
                }
                self.numbers[column] = number;
                at += length;
            } else {
                let length = text[at..]
                    .iter()
                    .position(|&byte| byte == delimiter || b"\"\r\n".contains(&byte))?;
                if delimiter == b' ' && text[at..at + length].trim_ascii().is_empty() {
                    return None;
                }
                self.spans[column] = at..at + length;
                at += length;
            }
        }
        at += usize::from(text.get(at) == Some(&delimiter));
        at += usize::from(text.get(at) == Some(&b'\r'));
        (text.get(at) == Some(&b'\n')).then_some(at + 1)
    }
}
