//! A grid as a checkpoint holds it: by name, and with every value, so that it outlives the default
//! grids and random draws that made it.

use super::{FamilyGrid, Grid};
use crate::error::{Result, fail};
use crate::format::{Document, stored};
use crate::learners::family;
use crate::settings::SettingValues;
use crate::task::Task;

impl Grid {
    pub(crate) fn store(&self) -> stored::Grid {
        let families = self.blocks.iter().map(|block| {
            let settings = block.declared.iter().zip(&block.columns);
            let given = settings.filter_map(|(setting, values)| match values {
                SettingValues::Each(values) => Some((setting.name.into(), values.clone().into())),
                SettingValues::Default => None,
            });
            let family = block.family.name.into();
            stored::FamilyGrid { family, learners: block.len, settings: given.collect() }
        });
        stored::Grid {
            task: Document::of(&self.task),
            families: families.collect(),
            shard: Document::of(&self.shard),
            seed: self.seed,
            rank_by: self.rank_by.clone(),
        }
    }

    pub(crate) fn load(stored: &stored::Grid) -> Result<Self> {
        let task: Task = stored.task.read()?;
        let mut blocks = Vec::new();
        for stored in &stored.families {
            let mut block = FamilyGrid::new(family(&stored.family)?, &task);
            block.len = stored.learners;
            for (name, values) in &stored.settings {
                match block.destination(name) {
                    Some(to) if values.0.len() == block.len => block.set(to, values.0.clone())?,
                    _ => fail!(
                        Data,
                        "the checkpoint's values of {name} do not fit {}",
                        stored.family
                    ),
                }
            }
            blocks.push(block);
        }
        Ok(Self {
            shard: stored.shard.read()?,
            rank_by: stored.rank_by.clone(),
            ..Self::of_blocks(task, blocks)?.with_seed(stored.seed)
        })
    }
}
