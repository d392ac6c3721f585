//! What would have to be run to give a job's figures again, however it was resumed or stopped.

use super::input_span::InputSpan;
use super::plan::before_holdout;
use super::run_in_progress::Job;
use crate::dynamics::Dynamics;
use crate::spec::Rerun;
use crate::task::Task;

impl Job {
    pub fn rerun(&self) -> Rerun {
        let spans = &self.record.spans;
        let rows_read = |place: usize| {
            let span = &spans[place];
            let is_as_asked = place + 1 == spans.len() && self.record.complete;
            span.start..if is_as_asked { span.end } else { span.rest().start }
        };
        // A span that gave no rows has none to name.
        let later = (1..spans.len()).filter(|&place| spans[place].rows > 0);
        let later = later.map(|place| (spans[place].input.clone(), rows_read(place))).collect();
        let mut spec = self.record.spec.clone();
        // The path as it was typed is kept if it still leads to what was read.
        let typed = InputSpan::new(&spec.input, None).map(|span| span.input);
        if !spec.input.paths().is_empty() && !typed.is_ok_and(|input| input == spans[0].input) {
            spec.input = spans[0].input.clone();
        }

        // The default grid brings these, and a command with the winner's settings must keep them.
        if let Some((modelling, dynamics)) = spec.ensemble.as_mut().zip(self.trainer.dynamics()) {
            (modelling.patience, modelling.elites) = (dynamics.patience, dynamics.elites);
        }

        let grid = self.trainer.grid();
        let (burn_in, usual_burn_in) = match self.trainer.dynamics() {
            Some(dynamics) => (dynamics.burn_in, Dynamics::new(0, 0).burn_in),
            None => (grid.task().burn_in, Task::BURN_IN + *grid.delays().end() as u64),
        };
        let rows = Some(rows_read(0)).filter(|rows| *rows != (0..u64::MAX));
        let usable = spans.get(1).map_or(self.trainer.rows(), |second| second.learned_before);
        match spec.holdout {
            Some(share) if usable > burn_in && before_holdout(usable, share) != burn_in => {
                spec.holdout = Some((usable - burn_in) as f64 / usable as f64);
            }
            None if rows != spec.rows && burn_in != usual_burn_in => spec.burn_in = Some(burn_in),
            _ => {}
        }
        spec.rows = rows;
        Rerun { spec, later }
    }
}
