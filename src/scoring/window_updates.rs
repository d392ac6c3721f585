//! An online ensemble's curves against its updates, in place of its transitions.

use super::ensemble_scores::SCORE_NAMES;
use super::results::Results;

impl Results {
    /// The updates that a learner of an online ensemble had made by the end of each window; for a
    /// gradient learner, its gradient steps. Nothing for a sweep or a holdout.
    pub fn window_updates(&self, learner: usize) -> Option<Vec<u64>> {
        let is_online_ensemble = self.score_names[0] == SCORE_NAMES[0] && !self.grid.task().holdout;
        let plan = self.grid.plan(&self.grid.settings(learner));
        let unscored = self.rows - self.scored();
        is_online_ensemble.then(|| {
            self.window_ends.iter().map(|end| plan.updates_after(unscored + end)).collect()
        })
    }
}
