//! How a checkpoint holds the way that a column of times is read.

use serde::{Deserialize, Serialize};

/// What the numbers of a column of times count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum TimeScale {
    /// Whatever the column counts, such as steps or years.
    Numbers,
    /// Seconds since midnight.
    Clock,
    /// Seconds since 1970 began.
    Calendar,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimeFormat {
    pub scale: TimeScale,
    /// Whether 01/02/2020 is in February, if the column had such dates.
    pub day_first: Option<bool>,
    /// The seconds by which its wall clock is ahead of UTC, if the column said.
    pub offset: Option<i32>,
    /// Whether some date had a time other than midnight.
    pub has_times_of_day: bool,
}
