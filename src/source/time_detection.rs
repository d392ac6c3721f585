//! Works out from a column's first rows how its times are written.

use super::cell_syntax::CellSyntax;
use super::dates::{DAY_SECONDS, DateParser, WrittenDate};
use super::time_format::TimeCell;
use super::{Kind, Meaning, Table, TimeFormat, WantedColumn};
use crate::error::{Result, fail};
use crate::format::stored_columns::{self as stored, TimeScale};

/// The share of a column's numbers that must spell dates. A step count does so only now and then,
/// and one mistyped date must not turn the rest into plain numbers.
const COMPACT_SHARE: f64 = 0.95;

#[derive(Clone, Copy)]
enum Clue {
    Number,
    Clock,
    Date,
    /// A date that is not at midnight.
    TimeOfDay,
    OnlyDayFirst,
    OnlyMonthFirst,
    /// The two orders give different dates.
    Ambiguous,
    Offset,
}

/// What one cell could be. It travels as the cell's number, so that it stays with its row through
/// every kind of reader, such as one that reverses the table.
#[derive(Clone, Copy, Default)]
pub struct Clues {
    bits: u8,
    offset: i32,
}

impl Clues {
    pub(super) fn of(cell: TimeCell, parser: &mut DateParser, syntax: &CellSyntax) -> Self {
        let mut clues = Self::default();
        let date = cell.date(parser, syntax);
        let moment = match date {
            WrittenDate::Unreadable => None,
            WrittenDate::Plain(moment) => Some(moment),
            WrittenDate::ByOrder { day_first, month_first } => {
                let only_fit = day_first.xor(month_first).map(|_| day_first.is_some());
                let order = syntax.day_first.or(only_fit);
                clues.set(Clue::OnlyDayFirst, order == Some(true));
                clues.set(Clue::OnlyMonthFirst, order == Some(false));
                clues.set(Clue::Ambiguous, order.is_none() && day_first != month_first);
                day_first.or(month_first)
            }
        };
        if let Some(moment) = moment {
            clues.set(Clue::Date, true);
            clues.set(Clue::TimeOfDay, moment.seconds % DAY_SECONDS != 0.0);
            clues.set(Clue::Offset, moment.offset.is_some());
            clues.offset = moment.offset.unwrap_or(0);
        }
        // 13.05.20 is both a date and a time of day, which no plain date is.
        if !matches!(date, WrittenDate::Plain(_)) {
            clues.set(Clue::Clock, cell.time_of_day(syntax).is_some());
        }
        clues.set(Clue::Number, cell.number(syntax).is_some());
        clues
    }

    fn set(&mut self, clue: Clue, holds: bool) {
        self.bits |= u8::from(holds) << clue as u8;
    }

    fn has(self, clue: Clue) -> bool {
        self.bits & (1 << clue as u8) != 0
    }

    pub fn packed(self) -> f64 {
        f64::from(self.offset) * 256.0 + f64::from(self.bits)
    }

    fn unpacked(number: f64) -> Self {
        Self { bits: number as i64 as u8, offset: (number as i64 >> 8) as i32 }
    }
}

impl TimeFormat {
    /// The format of a column, judged by its first rows and by the `day_first` with which `table`
    /// was opened. A few unreadable cells are left for the run to report.
    pub fn detect(table: &Table, column: usize) -> Result<Self> {
        let (name, kind) = (&table.columns[column].name, &table.columns[column].kind);
        if let Kind::Unreadable(what) = kind
            && !kind.is_dates()
        {
            fail!(Data, "the column {name:?} must hold times, but it holds {what}");
        }
        let wanted = |format| [WantedColumn { column, meaning: Meaning::Time(format) }];
        let cells = table.reader()?.read_sample(&mut wanted(Self::probe()), table.rows_to_sample());
        let sample: Vec<Clues> = cells.into_iter().map(Clues::unpacked).collect();
        if let Some(format) = judge(&sample) {
            return Ok(format.into());
        }
        // Reading as a run would gives an error that shows the cell and its place.
        let mut wanted = wanted(Self::of_scale(TimeScale::Calendar));
        let mut reader = table.reader()?;
        let mut left = sample.len().max(1);
        while left > 0
            && let count @ 1.. = reader.read(&mut wanted, left, &mut Vec::new())?
        {
            left -= count;
        }
        fail!(Data, "{} has no times in the column {name:?}", table.name)
    }
}

/// `None` if no cell is a time, or if nothing tells days from months.
fn judge(sample: &[Clues]) -> Option<stored::TimeFormat> {
    let count = |clue| sample.iter().filter(|clues| clues.has(clue)).count();
    let [numbers, clocks, dates] = [Clue::Number, Clue::Clock, Clue::Date].map(count);
    let undated = |scale| stored::TimeFormat {
        scale,
        day_first: None,
        offset: None,
        has_times_of_day: false,
    };
    if clocks > dates.max(numbers) {
        return Some(undated(TimeScale::Clock));
    } else if (dates as f64) < COMPACT_SHARE * numbers as f64 {
        return Some(undated(TimeScale::Numbers));
    }
    let [days_first, months_first] = [Clue::OnlyDayFirst, Clue::OnlyMonthFirst].map(count);
    let day_first = (days_first + months_first > 0).then_some(days_first >= months_first);
    let is_settled = dates > 0 && (day_first.is_some() || count(Clue::Ambiguous) == 0);
    is_settled.then(|| stored::TimeFormat {
        scale: TimeScale::Calendar,
        day_first,
        offset: sample.iter().find(|clues| clues.has(Clue::Offset)).map(|clues| clues.offset),
        has_times_of_day: count(Clue::TimeOfDay) > 0,
    })
}
