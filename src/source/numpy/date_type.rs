//! NumPy's `datetime64` as seconds.

use jiff::civil::Date;
use npyz::TimeUnits;

use crate::source::dates::{DAY_SECONDS, midnight};
use crate::source::typed_times::seconds_of_ticks;

/// A count of some unit of time since 1970.
#[derive(Clone, Copy)]
pub struct DateType {
    pub unit: TimeUnits,
    pub is_big_endian: bool,
}

impl DateType {
    /// The seconds since 1970 that an item holds, or NaN.
    pub fn seconds(self, item: &[u8]) -> f64 {
        let decode = if self.is_big_endian { i64::from_be_bytes } else { i64::from_le_bytes };
        // The least count stands for "not a time".
        let Some(count) = item.try_into().map(decode).ok().filter(|&count| count != i64::MIN)
        else {
            return f64::NAN;
        };
        match self.unit {
            TimeUnits::Year => start_of_month(count.saturating_mul(12)).unwrap_or(f64::NAN),
            TimeUnits::Month => start_of_month(count).unwrap_or(f64::NAN),
            TimeUnits::Week => count as f64 * 7.0 * DAY_SECONDS,
            TimeUnits::Day => count as f64 * DAY_SECONDS,
            TimeUnits::Hour => count as f64 * 3600.0,
            TimeUnits::Minute => count as f64 * 60.0,
            TimeUnits::Second => count as f64,
            TimeUnits::Millisecond => seconds_of_ticks(count, 10_i64.pow(3)),
            TimeUnits::Microsecond => seconds_of_ticks(count, 10_i64.pow(6)),
            TimeUnits::Nanosecond => seconds_of_ticks(count, 10_i64.pow(9)),
            TimeUnits::Picosecond => seconds_of_ticks(count, 10_i64.pow(12)),
            TimeUnits::Femtosecond => seconds_of_ticks(count, 10_i64.pow(15)),
            TimeUnits::Attosecond => seconds_of_ticks(count, 10_i64.pow(18)),
            _ => f64::NAN,
        }
    }
}

fn start_of_month(months: i64) -> Option<f64> {
    let year = (1970 + months.div_euclid(12)).try_into().ok()?;
    Date::new(year, months.rem_euclid(12) as i8 + 1, 1).ok().map(midnight)
}
