//! Sizes submissions from how long earlier ones took, to stay far below a watchdog's two seconds.

use std::time::{Duration, Instant};

const TARGET: Duration = Duration::from_millis(50);
/// Slots times steps that even a software adapter gets through within the target.
const FIRST_WORK: f64 = 4e6;
/// Loading and storing the state would outweigh fewer steps than this.
const MIN_STEPS: usize = 8;

pub struct SubmissionBudget {
    /// Slots of state over all learners.
    slots: f64,
    /// Slots times steps for one submission.
    work: f64,
    /// When the device was last seen to finish something.
    idle_since: Instant,
}

impl SubmissionBudget {
    pub fn new(slots: usize) -> Self {
        Self { slots: slots as f64, work: FIRST_WORK, idle_since: Instant::now() }
    }

    pub fn steps(&self) -> usize {
        ((self.work / self.slots) as usize).max(MIN_STEPS)
    }

    /// Takes note of a submission that has just been found finished, after a wait of `waited`.
    pub fn record(&mut self, work: f64, submitted: Instant, waited: Duration) {
        let now = Instant::now();
        let at_most = now - submitted.max(self.idle_since);
        self.idle_since = now;
        // If the host hardly waited, the device may have been idle for most of that time,
        // and its speed is only known to be at least this.
        let fitting = work * TARGET.as_secs_f64() / at_most.as_secs_f64().max(1e-6);
        if waited > TARGET / 2 {
            self.work = fitting;
        } else if fitting > self.work {
            self.work = fitting.min(4.0 * work).max(self.work);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(budget: &mut SubmissionBudget, took: Duration, waited: Duration) -> usize {
        budget.idle_since = Instant::now() - took;
        budget.record(budget.work, budget.idle_since, waited);
        budget.steps()
    }

    #[test]
    fn shrinks_for_a_slow_device_but_not_for_a_slow_host() {
        let (mut budget, second) = (SubmissionBudget::new(1000), Duration::from_secs(1));
        assert_eq!(after(&mut budget, second, Duration::ZERO), 4000);
        assert!(after(&mut budget, second, second) <= 200);
    }
}
