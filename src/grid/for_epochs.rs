//! The same learners, set to go over a training set in epochs.

use super::Grid;
use crate::settings::SettingValues;
use crate::tape::order_settings::EpochBudget;
use crate::task::Task;

/// The updates that a fit may make, unless its epochs are given.
const UPDATES: u64 = 6000;

impl Grid {
    /// For `task`, whose burn-in is the training set. A learner keeps the `batch` and `epochs` that
    /// it was given, unless `epochs` are given here. None replays, waits for labels or freezes.
    pub(crate) fn for_epochs(&self, task: Task, epochs: Option<u32>) -> Self {
        let mut grid = self.clone();
        for block in &mut grid.blocks {
            let budgets: Vec<EpochBudget> = (0..block.len)
                .map(|row| {
                    let batch =
                        block.gives("batch").then(|| block.settings(row).of("batch") as u32);
                    EpochBudget::new(task.burn_in, batch, UPDATES)
                })
                .collect();
            let each = |of: &dyn Fn(&EpochBudget) -> u32| {
                SettingValues::Each(budgets.iter().map(|budget| of(budget).into()).collect())
            };
            for (setting, values) in block.declared.iter().zip(&mut block.columns) {
                let is_given = *values != SettingValues::Default;
                match setting.name {
                    "replay" | "replay_size" | "replay_ratio" | "replay_taper" | "label_delay"
                    | "freeze_after" => *values = SettingValues::Default,
                    "batch" if !is_given => *values = each(&|budget| budget.batch),
                    "epochs" if !is_given || epochs.is_some() => {
                        *values = each(&|budget| epochs.unwrap_or(budget.epochs))
                    }
                    _ => {}
                }
            }
        }
        Self { task, delays: 0..=0, ..grid }
    }
}
