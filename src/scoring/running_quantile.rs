//! A weighted quantile of all the values so far, in bounded memory.

use crate::format::persist;

/// The quantile is exact up to this many values, and then that of a random sample of no more.
const SAMPLE: usize = 4096;

#[derive(Clone, Debug, Default)]
pub(crate) struct RunningQuantile {
    /// 0 until there is a value.
    pub estimate: f64,
    seen: u64,
    /// How often the sample has been halved.
    halvings: u32,
    /// Each value, ascending, with its weight and the halvings that it survives.
    sample: Vec<(f64, f64, u32)>,
}
persist!(RunningQuantile => RunningQuantile { estimate, seen, halvings, sample });

impl RunningQuantile {
    /// Takes in a value, and finds the quantile at `level` again.
    pub fn add(&mut self, value: f64, weight: f64, level: f64) {
        self.seen += 1;
        // Multiples of the golden ratio are spread evenly, whatever period the values have.
        let survives = self.seen.wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros();
        if survives < self.halvings {
            return;
        }
        let place = self.sample.partition_point(|kept| kept.0 < value);
        self.sample.insert(place, (value, weight, survives));
        if self.sample.len() > SAMPLE {
            self.halvings += 1;
            self.sample.retain(|kept| kept.2 >= self.halvings);
        }
        // By then one more value hardly moves it.
        if self.halvings > 0 && !self.sample.len().is_multiple_of(32) {
            return;
        }
        let mut below = level * self.sample.iter().map(|kept| kept.1).sum::<f64>();
        let reached = self.sample.iter().find(|kept| {
            below -= kept.1;
            below <= 0.0
        });
        self.estimate = reached.map_or(self.estimate, |kept| kept.0);
    }
}
