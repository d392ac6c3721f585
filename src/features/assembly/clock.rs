//! From a row's time to its step, and to its place in the calendar.

pub use crate::format::stored::{Clock, Cycle};

pub const HOUR: f64 = 3600.0;
pub const DAY: f64 = 24.0 * HOUR;
/// The mean Gregorian month. Real ones begin within three days of its multiples.
pub const MONTH: f64 = 30.436_875 * DAY;
/// The step of the first time, so that earlier series have steps too.
const FIRST_STEP: f64 = (1u64 << 50) as f64;

impl Clock {
    pub fn time(&self, cells: &[f64]) -> f64 {
        cells[self.cell] + self.time_of_day.map_or(0.0, |cell| cells[cell])
    }

    pub fn step(&self, time: f64) -> u64 {
        (((time - self.origin) / self.spacing).round() + FIRST_STEP) as u64
    }

    /// Whether going from the time `last` back to `time` is the hour by which clocks go back at night.
    pub fn is_clock_change(&self, last: f64, time: f64) -> bool {
        let is_night = !(4.0..23.0).contains(&(time.rem_euclid(DAY) / HOUR));
        // A row or two around the change may be missing.
        let least = HOUR - 3.0 * self.spacing.max(60.0);
        self.is_calendar && is_night && (least..=HOUR).contains(&(last - time))
    }

    /// The time that is some `steps` after `time`. Months keep their day, or stay at their end.
    pub fn after(&self, time: f64, steps: usize) -> f64 {
        let months = self.spacing / MONTH;
        let by_months = || {
            let today = date(time)?;
            let later = today
                .checked_add(
                    jiff::Span::new().try_months(months.round() as i64 * steps as i64).ok()?,
                )
                .ok()?;
            let later = if today == today.last_of_month() { later.last_of_month() } else { later };
            Some(time + today.duration_until(later).as_secs_f64())
        };
        let is_monthly = self.is_calendar && (months - months.round().max(1.0)).abs() < 1e-9;
        is_monthly.then(by_months).flatten().unwrap_or(time + steps as f64 * self.spacing)
    }
}

fn date(time: f64) -> Option<jiff::civil::Date> {
    let days = jiff::Span::new().try_days((time / DAY).floor() as i64).ok()?;
    jiff::civil::date(1970, 1, 1).checked_add(days).ok()
}

impl Cycle {
    pub fn parts(self) -> usize {
        match self {
            Self::Hour | Self::WeekendHour => 24,
            Self::Weekday => 7,
            Self::Month => 12,
        }
    }

    pub fn part(self, time: f64) -> Option<usize> {
        let hour = (time.rem_euclid(DAY) / HOUR) as usize;
        // 1970 began on a Thursday.
        let weekday = ((time / DAY).floor() + 3.0).rem_euclid(7.0) as usize;
        match self {
            Self::Hour => Some(hour),
            Self::WeekendHour => (weekday >= 5).then_some(hour),
            Self::Weekday => Some(weekday),
            Self::Month => Some(date(time)?.month() as usize - 1),
        }
    }

    pub fn name(self, part: usize) -> String {
        match self {
            Self::Hour => format!("hour={part}"),
            Self::WeekendHour => format!("weekend_hour={part}"),
            Self::Weekday => {
                format!("weekday={}", ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"][part])
            }
            Self::Month => format!("month={}", part + 1),
        }
    }
}
