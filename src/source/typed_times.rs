//! Dates and times that a format stores as counts of some unit. Its loader gives them in seconds.

use super::dates::Moment;

/// What a typed column's seconds are counted from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeOrigin {
    /// The start of 1970 on the wall clock.
    WallClock,
    /// The start of 1970 in UTC. The wall clock is `offset` seconds ahead.
    Utc { offset: i32 },
    #[cfg_attr(not(feature = "parquet"), expect(dead_code, reason = "only Parquet has such times"))]
    Midnight,
}

impl TimeOrigin {
    /// `None` for a time of day.
    pub fn moment(self, seconds: f64) -> Option<Moment> {
        let offset = match self {
            Self::WallClock => None,
            Self::Utc { offset } => Some(offset),
            Self::Midnight => return None,
        };
        Some(Moment { seconds: seconds + f64::from(offset.unwrap_or(0)), offset })
    }
}

/// Whole seconds are split off first, since f64 does not hold a count of nanoseconds exactly.
pub fn seconds_of_ticks(ticks: i64, per_second: i64) -> f64 {
    ticks.div_euclid(per_second) as f64 + ticks.rem_euclid(per_second) as f64 / per_second as f64
}
