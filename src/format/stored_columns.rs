//! How a checkpoint holds the way that a column of times is read and counted, and an encoded column.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::stored::{Numbers, Packed, records};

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

/// How times become steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// The cell with the time, and any with seconds to add to it.
    pub cell: usize,
    pub time_of_day: Option<usize>,
    /// The first time, and the usual distance between two.
    pub origin: f64,
    pub spacing: f64,
    /// Whether times are seconds since 1970 began.
    pub is_calendar: bool,
}

/// A cycle of the calendar, which has a feature for each of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cycle {
    Hour,
    /// The hour on Saturdays and Sundays, and none on other days.
    WeekendHour,
    Weekday,
    Month,
}

/// What an encoded column keeps statistics of: this many numeric targets, or this many classes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum EncodedTarget {
    Numbers(usize),
    Classes(usize),
}

// `products` are of a row's deviation from the mean with that of its value's earlier rows.
records! {
    TargetEncoding {
        target: EncodedTarget,
        wait: u64,
        rows_to_learn: u64,
        pending: VecDeque<PendingTarget>,
        rows: f64,
        weight: f64,
        moments: Vec<TargetMoments>,
        values: Packed<u64>,
        sums: Numbers,
    }
    #[derive(Debug)]
    PendingTarget { known_at: u64, value: u64, weight: f64, targets: Vec<f64> }
    #[derive(Debug, Default)]
    TargetMoments { mean: f64, squares: f64, products: f64, products_weight: f64 }
}
