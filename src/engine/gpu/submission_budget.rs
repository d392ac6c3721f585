//! Sizes submissions from how long earlier ones took, to stay far below a watchdog's two seconds.

use std::time::{Duration, Instant};

const TARGET: Duration = Duration::from_millis(50);
/// The first submission is safe even on a device a hundred times slower than its estimate.
const FIRST_SECONDS: f64 = 0.005;
/// However fast the device has seemed, as it does while its learners have all diverged.
const MOST_SECONDS: f64 = 0.25;

#[derive(Clone)]
pub struct SubmissionBudget {
    /// The work that one submission may hold, in the estimated seconds of `cost`.
    pub seconds: f64,
    adapts: bool,
    /// When the device was last seen to finish something.
    idle_since: Instant,
}

impl SubmissionBudget {
    /// It follows the device's speed, unless it is `fixed`.
    pub fn new(fixed: Option<f64>) -> Self {
        let seconds = fixed.unwrap_or(FIRST_SECONDS);
        Self { seconds, adapts: fixed.is_none(), idle_since: Instant::now() }
    }

    /// How many of these estimates, from the first on, go into one submission: at least one.
    pub fn fitting(&self, estimates: impl Iterator<Item = f64>) -> usize {
        let totals = estimates.scan(0.0, |total, estimate| {
            *total += estimate;
            Some(*total)
        });
        totals.take_while(|&total| total <= self.seconds).count().max(1)
    }

    /// Takes note of a submission that has just been found finished, after a wait of `waited`.
    pub fn record(&mut self, estimate: f64, submitted: Instant, waited: Duration) {
        let now = Instant::now();
        let at_most = now - submitted.max(self.idle_since);
        self.idle_since = now;
        // If the host hardly waited, the device may have been idle for most of that time,
        // and its speed is only known to be at least this.
        let fitting = estimate * TARGET.as_secs_f64() / at_most.as_secs_f64().max(1e-6);
        let least = if waited > TARGET / 2 { 0.0 } else { self.seconds };
        if self.adapts {
            self.seconds = fitting.min(4.0 * estimate).max(least).min(MOST_SECONDS);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn after(budget: &mut SubmissionBudget, estimate: f64, took: Duration, waited: Duration) {
        budget.idle_since = Instant::now() - took;
        budget.record(estimate, budget.idle_since, waited);
    }

    #[test]
    fn shrinks_for_a_slow_device_but_not_for_a_slow_host() {
        let mut budget = SubmissionBudget::new(None);
        after(&mut budget, FIRST_SECONDS, SECOND, Duration::ZERO);
        assert_eq!(budget.seconds, FIRST_SECONDS);
        after(&mut budget, FIRST_SECONDS, SECOND, SECOND);
        assert!(budget.seconds <= FIRST_SECONDS / 20.0);
    }

    #[test]
    fn cheap_submissions_do_not_vouch_for_dear_ones() {
        let mut budget = SubmissionBudget::new(None);
        (0..9).for_each(|_| after(&mut budget, 1e-4, Duration::ZERO, Duration::ZERO));
        assert_eq!(budget.seconds, FIRST_SECONDS);
        (0..9).for_each(|_| after(&mut budget, 1.0, Duration::ZERO, Duration::ZERO));
        assert!(budget.seconds <= MOST_SECONDS);
    }
}
