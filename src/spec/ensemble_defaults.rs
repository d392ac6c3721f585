//! How an ensemble is trained when no setting is given.

use super::Spec;
use crate::dynamics::Dynamics;
use crate::error::{Result, fail};
use crate::grid::Grid;
use crate::learners::ensemble_head::ONLINE_NETWORK;
use crate::learners::family;
use crate::model::pretrained::Pretrained;
use crate::tape::order_settings::EpochBudget;
use crate::task::Task;

/// The updates that an offline network gets, if its epochs allow.
const OFFLINE_UPDATES: u64 = 12_000;
/// As in MBPO, which keeps five heads of seven.
const ELITE_SHARE: f64 = 5.0 / 7.0;
/// Fewer training transitions than this have too few to spare for validation.
const FEWEST_TO_VALIDATE: u64 = 100;

impl Spec {
    /// As `grid`, but by default `rls` and `mlp` on a grid that suits transitions.
    pub(crate) fn ensemble_grid(&self, task: &Task) -> Result<Grid> {
        let mut spec = self.clone();
        if spec.learners.is_empty() && spec.settings.is_none() {
            spec.learners
                .extend((task.terms() <= family("rls")?.max_features).then(|| "rls".into()));
            spec.learners.push("mlp".into());
        }
        if self.has_default_heads("rls") && spec.learners.iter().any(|name| name == "rls") {
            spec.axes
                .push(if task.holdout { "forgetting=1" } else { "forgetting=0.99,0.999,1" }.into());
        }
        if self.has_default_heads("mlp") && task.holdout {
            let budget = EpochBudget::new(task.burn_in, None, OFFLINE_UPDATES);
            let network = ["hidden=64x64x64", "lr=0.01", "schedule=cosine", "weight_decay=0.05"];
            spec.axes.extend(network.map(String::from).into_iter().chain([
                format!("timescale={}", budget.updates()),
                format!("batch={}", budget.batch),
                format!("epochs={}", budget.epochs),
            ]));
        } else if self.has_default_heads("mlp") {
            spec.axes.extend(ONLINE_NETWORK.into_iter().chain(["lr=1e-3,3e-3"]).map(String::from));
        }
        spec.grid(task)
    }

    /// As [`grid`](Self::grid) for an [`Ensemble`](crate::Ensemble) in an agent's loop, where `mlp`
    /// with no setting is one network that learns from a replay buffer.
    pub fn agent_grid(&self, task: &Task) -> Result<Grid> {
        let mut spec = self.clone();
        if self.has_default_grid() && self.learners == ["mlp"] {
            if task.holdout {
                return self.ensemble_grid(task);
            }
            spec.axes.extend(ONLINE_NETWORK.into_iter().chain(["lr=3e-3"]).map(String::from));
        }
        spec.grid(task)
    }

    /// The learners that it asks for, of the shape of heads that were loaded.
    pub fn pretrained_grid(&self, pretrained: &Pretrained) -> Result<Grid> {
        if self.learners.len() > 1 {
            fail!(
                Invalid,
                "heads that were loaded go on as one `learner`, not {}",
                self.learners.len()
            );
        }
        let grid = pretrained.grid(self.learners.first().map(String::as_str), self.all_axes()?)?;
        Ok(self.rank_by.iter().fold(grid, |grid, score| grid.with_rank_by(score)))
    }

    /// `dynamics`, whose burn-in is settled, with early stopping and elites for the default network.
    pub(crate) fn with_default_validation(&self, dynamics: Dynamics) -> Dynamics {
        let is_offline = dynamics.holdout && dynamics.burn_in >= FEWEST_TO_VALIDATE;
        if !is_offline || !self.has_default_heads("mlp") {
            return dynamics;
        }
        // The rate falls over all the epochs, so only a long overfit is worth stopping.
        let patience = EpochBudget::new(dynamics.burn_in, None, OFFLINE_UPDATES).epochs / 2;
        let elites = (dynamics.heads as f64 * ELITE_SHARE).round() as usize;
        Dynamics {
            patience: dynamics.patience.or(Some(patience)),
            elites: dynamics.elites.or(Some(elites)),
            ..dynamics
        }
    }

    /// Whether it has heads of this family, and leaves their settings to this module.
    fn has_default_heads(&self, family: &str) -> bool {
        self.has_default_grid()
            && self.learners.iter().all(|name| name == "rls" || name == "mlp")
            && (self.learners.is_empty() || self.learners.iter().any(|name| name == family))
    }
}
