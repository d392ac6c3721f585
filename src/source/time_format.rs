//! How the cells of a column of times become numbers, and how such a number is shown.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::cell_conversion::Cause;
use super::cell_syntax::{CellSyntax, bare_number, quoted};
use super::dates::{
    DAY_SECONDS, DateParser, EPOCH, Moment, WrittenDate, compact_date, time_of_day,
};
use super::time_detection::Clues;
use super::typed_times::TimeOrigin;
use crate::format::stored_columns::{self as stored, TimeScale};
use crate::settings::Value;

/// It is not tied to one layout, so another input may spell the same times in another way.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "stored::TimeFormat", into = "stored::TimeFormat")]
pub struct TimeFormat {
    settled: stored::TimeFormat,
    /// It gives each cell's `Clues` instead of its time.
    is_probe: bool,
    parser: DateParser,
}

/// A cell that should hold a time, as its format gives it.
#[derive(Clone, Copy)]
pub(super) enum TimeCell<'a> {
    Text(&'a [u8]),
    Number(f64),
    Typed(f64, TimeOrigin),
}

impl TimeCell<'_> {
    /// Its number, if it is a finite one that does not stand for no value.
    pub fn number(self, syntax: &CellSyntax) -> Option<f64> {
        let number = match self {
            Self::Text(cell) => syntax.number(cell)?,
            Self::Number(number) => number,
            Self::Typed(..) => return None,
        };
        (number.is_finite() && !syntax.missing_numbers.contains(&number)).then_some(number)
    }

    /// Its seconds since midnight, if it is a time of day alone.
    pub fn time_of_day(self, syntax: &CellSyntax) -> Option<f64> {
        match self {
            Self::Text(cell) if bare_number(cell, false).is_none() && !syntax.is_missing(cell) => {
                time_of_day(cell)
            }
            Self::Typed(seconds, TimeOrigin::Midnight) if seconds.is_finite() => Some(seconds),
            _ => None,
        }
    }

    pub fn date(self, parser: &mut DateParser, syntax: &CellSyntax) -> WrittenDate {
        let moment = match self {
            Self::Typed(seconds, origin) => origin.moment(seconds).filter(|_| seconds.is_finite()),
            Self::Text(cell) if syntax.is_listed_as_missing(cell) => None,
            Self::Text(cell) if bare_number(cell, false).is_none() => return parser.read(cell),
            _ => self.number(syntax).and_then(compact_date),
        };
        moment.map_or(WrittenDate::Unreadable, WrittenDate::Plain)
    }

    /// Why it cannot be used where `expected` belongs.
    fn refusal(self, expected: &str, syntax: &CellSyntax) -> Cause {
        let is_missing = match self {
            Self::Text(cell) => syntax.is_missing(cell) || syntax.is_missing_label(cell),
            Self::Number(number) => number.is_nan() || syntax.missing_numbers.contains(&number),
            Self::Typed(seconds, _) => seconds.is_nan(),
        };
        match self {
            Self::Text(cell @ [_, ..]) if is_missing => {
                format!("{} stands for no value, and every row needs a time", quoted(cell))
            }
            _ if is_missing => "the time is missing, and every row needs one".into(),
            _ => format!("{} is not {expected}", self.shown()),
        }
    }

    fn shown(self) -> String {
        match self {
            Self::Text(cell) => quoted(cell),
            Self::Number(number) => Value::Number(number).to_string(),
            Self::Typed(seconds, origin) => {
                origin.moment(seconds).map_or_else(|| show_clock(seconds), show_moment)
            }
        }
    }

    /// The seconds since midnight, for a column beside a date. A number is hours.
    pub fn seconds_into_day(self, syntax: &CellSyntax) -> Result<f64, Cause> {
        let seconds = self.time_of_day(syntax).or_else(|| {
            let hours = self.number(syntax).filter(|hours| (0.0..=24.0).contains(hours))?;
            // Hours such as 0.1 are not exact, but the seconds that they mean are.
            Some((hours * 3.6e9).round() / 1e6)
        });
        seconds.ok_or_else(|| self.refusal("a time such as 13:05, or hours from 0 to 24", syntax))
    }
}

impl TimeFormat {
    pub(super) fn of_scale(scale: TimeScale) -> Self {
        stored::TimeFormat { scale, day_first: None, offset: None, has_times_of_day: false }.into()
    }

    pub(super) fn probe() -> Self {
        Self { is_probe: true, ..Self::of_scale(TimeScale::Calendar) }
    }

    /// Whether its numbers are seconds since 1970, as opposed to plain numbers or times of day.
    pub fn is_calendar(&self) -> bool {
        self.settled.scale == TimeScale::Calendar
    }

    pub(super) fn is_numeric(&self) -> bool {
        self.settled.scale == TimeScale::Numbers
    }

    /// A time in ISO 8601, or a plain number as it is. A column of dates alone shows a time of day
    /// only where `value` has one, unless it is `with_times` from another column.
    pub fn show(&self, value: f64, with_times: bool) -> String {
        let stored::TimeFormat { scale, offset, has_times_of_day, .. } = self.settled;
        let is_date = !has_times_of_day && !with_times && value % DAY_SECONDS == 0.0;
        match (scale, date_time(value)) {
            (TimeScale::Numbers, _) | (_, None) => Value::Number(value).to_string(),
            (TimeScale::Clock, _) => show_clock(value),
            (TimeScale::Calendar, Some(time)) if is_date => time.date().to_string(),
            (TimeScale::Calendar, _) => show_moment(Moment { seconds: value, offset }),
        }
    }

    pub(super) fn read(&mut self, cell: TimeCell, syntax: &CellSyntax) -> Result<f64, Cause> {
        match self.settled.scale {
            _ if self.is_probe => Ok(Clues::of(cell, &mut self.parser, syntax).packed()),
            TimeScale::Numbers => {
                cell.number(syntax).ok_or_else(|| cell.refusal("a number like other times", syntax))
            }
            TimeScale::Clock => {
                cell.time_of_day(syntax).ok_or_else(|| cell.refusal("a time of day", syntax))
            }
            TimeScale::Calendar => {
                let Moment { seconds, offset } = self.moment(cell, syntax)?;
                let shift = self.settled.offset.zip(offset).map_or(0, |(kept, own)| kept - own);
                Ok(seconds + f64::from(shift))
            }
        }
    }

    fn moment(&mut self, cell: TimeCell, syntax: &CellSyntax) -> Result<Moment, Cause> {
        let (day_first, month_first) = match cell.date(&mut self.parser, syntax) {
            WrittenDate::Plain(moment) => return Ok(moment),
            WrittenDate::ByOrder { day_first, month_first } => (day_first, month_first),
            WrittenDate::Unreadable => {
                return Err(cell.refusal("a date such as 2020-01-31 or 2020-01-31 17:05", syntax));
            }
        };
        let Some(is_day_first) = syntax.day_first.or(self.settled.day_first) else {
            let moment =
                day_first.xor(month_first).or(day_first.filter(|_| day_first == month_first));
            return moment.ok_or_else(|| {
                format!(
                    "{} may have its day or its month first; give `day_first=true` or \
                     `day_first=false`",
                    cell.shown()
                )
            });
        };
        let (moment, first) =
            if is_day_first { (day_first, "day") } else { (month_first, "month") };
        moment.ok_or_else(|| {
            format!(
                "{} is not a date with its {first} first; `day_first={}` reads every date the other way",
                cell.shown(),
                !is_day_first
            )
        })
    }
}

impl PartialEq for TimeFormat {
    fn eq(&self, other: &Self) -> bool {
        self.settled == other.settled
    }
}

impl From<stored::TimeFormat> for TimeFormat {
    fn from(settled: stored::TimeFormat) -> Self {
        Self { settled, is_probe: false, parser: DateParser::default() }
    }
}

impl From<TimeFormat> for stored::TimeFormat {
    fn from(format: TimeFormat) -> Self {
        format.settled
    }
}

/// To the microsecond, since f64 holds little more of a present-day time.
fn date_time(seconds: f64) -> Option<DateTime> {
    let whole = SignedDuration::try_from_secs_f64(seconds.floor()).ok()?;
    let fraction = SignedDuration::from_micros(((seconds - seconds.floor()) * 1e6).round() as i64);
    DateTime::from(EPOCH).checked_add(whole.checked_add(fraction)?).ok()
}

fn show_moment(Moment { seconds, offset }: Moment) -> String {
    let Some(time) = date_time(seconds) else { return Value::Number(seconds).to_string() };
    match offset {
        None => time.to_string(),
        Some(0) => format!("{time}Z"),
        Some(offset) => {
            let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.unsigned_abs() / 60);
            format!("{time}{sign}{:02}:{:02}", minutes / 60, minutes % 60)
        }
    }
}

fn show_clock(seconds: f64) -> String {
    date_time(seconds).map_or_else(|| seconds.to_string(), |time| time.time().to_string())
}
