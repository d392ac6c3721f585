//! Offline training epoch by epoch: early stopping and elites, judged on the validation set.

use serde::{Deserialize, Serialize};

use super::Ensemble;
use crate::engine::rollout::Propagation;
use crate::engine::states::{RUNNING, pieces};
use crate::error::Result;

/// A head must lower its error by this share for an epoch to count as progress.
const PROGRESS: f64 = 0.001;

/// What validation has found of one learner.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Judged {
    /// Each head's lowest error, and its state then if training may go past it.
    best: Vec<(f64, Vec<f64>)>,
    pub epochs: u32,
    idle_epochs: u32,
    stopped: bool,
}

impl Ensemble {
    /// Runs one more epoch, if any is waiting. Whatever needs the trained heads runs the rest.
    pub fn train_epoch(&mut self) -> Result<bool> {
        let dynamics = &self.own.dynamics;
        if !dynamics.holdout {
            return self.pool.allow_epochs(1);
        }
        if self.own.settled || self.own.held.is_some() {
            return Ok(false);
        }
        let judging = !self.own.validation.next_states.is_empty();
        let stopping = judging && dynamics.patience.is_some();
        if stopping {
            self.judge()?;
        }
        if self.pool.allow_epochs(1)? {
            return Ok(true);
        }
        if stopping {
            self.restore_best()?;
        } else if judging {
            self.judge()?;
        }
        (self.own.settled, self.own.validation) = (true, Default::default());
        Ok(false)
    }

    pub(super) fn settle(&mut self) -> Result<()> {
        while self.train_epoch()? {}
        Ok(())
    }

    /// The elites if there are any, and otherwise every head; ascending.
    pub(super) fn chosen_heads(&self, learner: usize) -> Vec<usize> {
        let (dynamics, best) = (&self.own.dynamics, &self.own.judged[learner].best);
        let mut heads: Vec<usize> = (0..dynamics.heads).collect();
        if let Some(elites) = dynamics.elites.filter(|_| self.own.settled && !best.is_empty()) {
            heads.sort_by(|&a, &b| best[a].0.total_cmp(&best[b].0));
            heads.truncate(elites);
            heads.sort_unstable();
        }
        heads
    }

    fn judge(&mut self) -> Result<()> {
        let (heads, patience) = (self.own.dynamics.heads, self.own.dynamics.patience);
        for learner in 0..self.grid().learners() {
            let mut judged = std::mem::take(&mut self.own.judged[learner]);
            let (group, members) = self.pool.locate(learner)?;
            if !judged.stopped {
                judged.best.resize(heads, (f64::INFINITY, Vec::new()));
                (judged.epochs, judged.idle_epochs) = (judged.epochs + 1, judged.idle_epochs + 1);
                for ((head, member), best) in members.enumerate().zip(&mut judged.best) {
                    let error = self.validation_error(learner, head)?;
                    if error < best.0 * (1.0 - PROGRESS) {
                        judged.idle_epochs = 0;
                    }
                    if error < best.0 {
                        let state = patience
                            .map(|_| self.pool.read(group, member..member + 1))
                            .transpose()?;
                        *best = (error, state.map(|state| state.values).unwrap_or_default());
                    }
                }
                let order = &self.pool.intake.feeds[self.pool.groups[group].feed].order;
                judged.stopped = Some(judged.idle_epochs) == patience || !order.has_epochs_left();
            }
            self.own.judged[learner] = judged;
        }
        for (index, feed) in self.pool.intake.feeds.iter_mut().enumerate() {
            let mut members = self
                .pool
                .groups
                .iter()
                .filter(|group| group.feed == index)
                .flat_map(|group| &group.members);
            if members.all(|&member| self.own.judged[member as usize / heads].stopped) {
                feed.order.skip_epochs();
            }
        }
        Ok(())
    }

    /// One head's mean squared error in normalised units.
    fn validation_error(&mut self, learner: usize, head: usize) -> Result<f64> {
        let (head_weights, diverged) = self.read_heads(learner, &[head])?;
        let log = std::mem::take(&mut self.own.validation);
        let paths = self.follow(&head_weights, &log.states, &log.actions, 1, Propagation::Mean);
        self.own.validation = log;
        let (encoding, log) = (&self.own.encoding, self.own.validation.view());
        let mut sum = 0.0;
        for (row, path) in paths?.chunks(3 * encoding.outputs()).enumerate() {
            for (o, outcome) in log.outcome(encoding, row).enumerate() {
                sum += (encoding.difference(o, path[o], outcome)
                    * encoding.output_standards[o].factor())
                .powi(2);
            }
        }
        Ok(if diverged.is_some() { f64::INFINITY } else { sum / log.len(encoding) as f64 })
    }

    fn restore_best(&mut self) -> Result<()> {
        let heads = self.own.dynamics.heads;
        for (index, group) in self.pool.groups.clone().iter().enumerate() {
            for piece in pieces(group) {
                let mut states = self.pool.read(index, piece.clone())?;
                for ((values, mark), &member) in
                    states.members_mut().zip(&group.members[piece.clone()])
                {
                    let best =
                        &mut self.own.judged[member as usize / heads].best[member as usize % heads];
                    if !best.1.is_empty() {
                        values.copy_from_slice(&std::mem::take(&mut best.1));
                        *mark = RUNNING;
                    }
                }
                self.pool.engine.write(index, piece.start, &states)?;
            }
        }
        Ok(())
    }
}
