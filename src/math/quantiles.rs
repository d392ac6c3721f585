//! Half-widths of central intervals, in standard deviations.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// `level` is the share that the interval covers, between 0 and 1.
pub fn normal_half_width(level: f64) -> f64 {
    Normal::standard().inverse_cdf(0.5 + level / 2.0)
}

/// For a mean of `samples` values, at least two, whose deviation is estimated from them.
pub fn student_half_width(level: f64, samples: usize) -> f64 {
    let student = StudentsT::new(0.0, 1.0, samples as f64 - 1.0);
    student.map_or(f64::NAN, |student| student.inverse_cdf(0.5 + level / 2.0))
}
