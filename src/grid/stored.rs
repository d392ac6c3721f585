//! A grid as a checkpoint holds it: by name, and with every value, so that it outlives the default
//! grids and random draws that made it.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{FamilyGrid, Grid, Shard};
use crate::error::{Result, fail};
use crate::learners::family;
use crate::packed::Packed;
use crate::settings::SettingValues;
use crate::task::Task;

#[derive(Serialize, Deserialize)]
struct Stored {
    task: Task,
    blocks: Vec<StoredBlock>,
    shard: Shard,
}

#[derive(Serialize, Deserialize)]
struct StoredBlock {
    family: String,
    learners: usize,
    settings: BTreeMap<String, Packed<f64>>,
}

impl Serialize for Grid {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        let blocks = self.blocks.iter().map(|block| {
            let given =
                block.declared.iter().zip(&block.columns).filter_map(|(setting, column)| {
                    match column {
                        SettingValues::Each(values) => {
                            Some((setting.name.into(), Packed(values.clone())))
                        }
                        SettingValues::Default => None,
                    }
                });
            StoredBlock {
                family: block.family.name.into(),
                learners: block.len,
                settings: given.collect(),
            }
        });
        Stored { task: self.task.clone(), blocks: blocks.collect(), shard: self.shard }
            .serialize(out)
    }
}

impl<'de> Deserialize<'de> for Grid {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        let Stored { task, blocks, shard } = Stored::deserialize(from)?;
        let blocks = blocks.into_iter().map(|stored| {
            let mut block = FamilyGrid {
                len: stored.learners,
                ..FamilyGrid::new(family(&stored.family)?, task.loss)
            };
            for (name, values) in stored.settings {
                match block.destination(&name) {
                    Some(to) if values.len() == block.len => block.set(to, values.0)?,
                    _ => fail!(Data, "{} has no such values of {name}", stored.family),
                }
            }
            Ok(block)
        });
        let blocks = blocks.collect::<Result<_>>().map_err(D::Error::custom)?;
        Ok(Self { shard, ..Self::of_blocks(task, blocks) })
    }
}
