//! Splits a grid into groups that share a kernel, and feeds that share an order of rows.

use std::collections::HashMap;

use super::feeding::Feeds;
use super::{Placement, Purpose};
use crate::engine::backend_choice::Workload;
use crate::engine::{Device, Group, gpu};
use crate::error::{Result, fail};
use crate::features::pipeline::PipelineSpec;
use crate::grid::Grid;
use crate::learners::ensemble_head::HeadConfig;
use crate::learners::kernel_variant::Kernel;
use crate::scoring::frozen_weights;
use crate::scoring::windows::Windows;
use crate::settings::{Role, SettingValues};
use crate::tape::order_settings::Plan;
use crate::tape::{FeedKey, KeptRow};
use crate::{limits, memory};

#[derive(Clone, Default)]
pub struct Partition {
    pub groups: Vec<Group>,
    pub feeds: Vec<FeedKey>,
}

impl Partition {
    pub fn new(grid: &Grid, head_config: HeadConfig) -> Result<Self> {
        let heads = head_config.heads;
        let learners = grid.whole_learners();
        if !(1..=limits::LEARNERS).contains(&learners.saturating_mul(heads)) {
            fail!(
                Invalid,
                "{learners} settings of {heads} heads are not from 1 to {} learners",
                limits::LEARNERS
            );
        }
        let mut partition = Self::default();
        for (first, block) in grid.blocks() {
            let given = |&index: &usize| matches!(block.columns[index], SettingValues::Each(_));
            let structural =
                (0..block.declared.len()).filter(|&i| block.declared[i].role != Role::Data);
            let structural: Vec<usize> = structural.filter(given).collect();
            let mut known = HashMap::<Vec<u64>, usize>::new();
            let mut key = Vec::new();
            for row in 0..block.len {
                let settings = block.settings(row);
                key.clear();
                key.extend(structural.iter().map(|&index| match block.declared[index].role {
                    Role::Switch => u64::from(settings.at(index) != 0.0),
                    _ => settings.at(index).to_bits(),
                }));
                let group = match known.get(&key) {
                    Some(&group) => group,
                    None => {
                        let structure = grid.structures().number(&settings);
                        let kernel = Kernel::new(
                            block.family,
                            grid.task(),
                            grid.weights_of(structure),
                            head_config,
                            &settings,
                        );
                        let group = partition.group_for(kernel, structure, grid.plan(&settings))?;
                        *known.entry(key.clone()).or_insert(group)
                    }
                };
                let group = &mut partition.groups[group];
                group.population += heads;
                if let Some(learner) = grid.numbered(first + row) {
                    group.members.extend((learner * heads) as u32..((learner + 1) * heads) as u32);
                }
            }
        }
        partition.drop_empty();
        Ok(partition)
    }

    /// A shard may have none of a group's members.
    fn drop_empty(&mut self) {
        self.groups.retain(|group| !group.members.is_empty());
        let all = std::mem::take(&mut self.feeds);
        let mut places = HashMap::new();
        for group in &mut self.groups {
            group.feed = *places.entry(group.feed).or_insert_with(|| {
                self.feeds.push(all[group.feed].clone());
                self.feeds.len() - 1
            });
        }
    }

    fn group_for(&mut self, kernel: Kernel, structure: usize, plan: Plan) -> Result<usize> {
        let key = FeedKey {
            structure,
            plan,
            exact: kernel.family.is_exact(),
            whole_batches: kernel.family.reading.takes_whole_batches(),
            block_steps: kernel.block_steps(),
            layout: kernel.step_layout(),
        };
        let feed = self.feeds.iter().position(|known| *known == key).unwrap_or(self.feeds.len());
        if feed == self.feeds.len() {
            self.feeds.push(key);
        }
        if let Some(group) =
            self.groups.iter().position(|group| group.feed == feed && group.kernel == kernel)
        {
            return Ok(group);
        }
        if self.groups.len() == limits::GROUPS {
            fail!(
                Invalid,
                "the grid has more than {} combinations of family, features, hidden, schedule, batch, epochs, replay, \
                 seed, label_delay and freeze_after; give fewer values of these",
                limits::GROUPS
            );
        }
        self.groups.push(Group {
            layout: kernel.layout(),
            kernel,
            feed,
            members: Vec::new(),
            population: 0,
            closes_every_row: false,
        });
        Ok(self.groups.len() - 1)
    }

    pub fn workload<'a>(
        &self,
        expected_rows: Option<u64>,
        earlier: Option<&'a Device>,
    ) -> Workload<'a> {
        let plans = self.feeds.iter().map(|feed| feed.plan).collect();
        Workload { groups: self.groups[..].into(), plans, expected_rows, earlier }
    }

    /// Fails unless everything that grows with the learners or the rows would fit in memory.
    pub fn check_memory(
        &self,
        grid: &Grid,
        purpose: &Purpose,
        pipeline: &PipelineSpec,
        placement: &Placement,
    ) -> Result<()> {
        let task = grid.task();
        let slots: usize = self.groups.iter().map(Group::slots).sum();
        let members: usize = self.groups.iter().map(|group| group.members.len()).sum();
        let weight_arrays =
            1 + usize::from(self.groups.iter().any(|group| group.kernel.family.is_exact()));
        let windows = Windows::for_learners(grid.learners()).most;
        let mut numbers =
            grid.learners() * (windows + weight_arrays * grid.weights() * task.outputs() + 16);
        if let Purpose::Ensemble(dynamics) = purpose {
            // Scores by dimension and by disagreement, a model that has been taken out, and the
            // best states for early stopping, each with its copy for a checkpoint.
            let largest = self.groups.iter().map(|group| group.layout.slots).max().unwrap_or(0);
            numbers +=
                2 * grid.learners() * (windows + task.targets + 256) + 2 * dynamics.heads * largest;
            numbers += 2 * slots * usize::from(dynamics.patience.is_some());
        }
        let frozen = self.groups.iter().filter(|_| *purpose == Purpose::Sweep);
        let frozen: usize = frozen.map(frozen_weights::kept_bytes).sum();
        let state = slots * placement.backend.number_bytes() + numbers * size_of::<f64>() + frozen;
        let what = format!("{members} learners or heads on {} features", grid.widest());
        memory::check(state, &what, "use fewer of them, fewer features or smaller layers")?;

        let rows = placement.expected_rows.unwrap_or(0);
        let counts =
            self.feeds.iter().map(|feed| feed.plan.kept_rows(rows, feed.whole_batches) as usize);
        let kept = counts.clone().max().unwrap_or(0);
        let held = pipeline.fitted_rows.min(rows as usize);
        // A list may have twice the room that it needs, and a checkpoint copies the values.
        let bytes = 2
            * kept
            * Feeds::kept_row_bytes(grid.widest() + task.targets)
            * grid.structures().all.len()
            + 2 * counts.sum::<usize>() * size_of::<KeptRow>()
            + 3 * held * (pipeline.features + pipeline.targets) * size_of::<f64>();
        let what =
            format!("{members} learners or heads and the {} rows that they keep", kept.max(held));
        memory::check(
            state + bytes,
            &what,
            "use fewer rows or lags, or fewer values of seed, epochs and replay",
        )
    }
}

/// The WGSL of each distinct kernel of `grid`, with a learner that runs it, for an adapter whose
/// subgroups have at least `subgroup` threads (1 if it has no subgroup operations).
/// With more than one head, the kernels are an ensemble's.
pub fn wgsl(grid: &Grid, heads: usize, subgroup: usize) -> Result<Vec<(usize, String)>> {
    if !subgroup.is_power_of_two() || subgroup > 128 {
        fail!(Invalid, "a subgroup has a power of two of threads, up to 128, not {subgroup}");
    }
    let head_config = HeadConfig { heads, bootstrap: heads > 1, emits: heads > 1 };
    let mut kernels: Vec<(usize, String)> = Vec::new();
    for group in Partition::new(grid, head_config)?.groups {
        let text = gpu::wgsl(&group, subgroup)?;
        if kernels.iter().all(|(_, known)| *known != text) {
            kernels.push((group.members[0] as usize / heads, text));
        }
    }
    Ok(kernels)
}

/// Whether `Backend::Auto` takes this adapter for `rows` rows of `grid`.
pub fn favours_gpu(
    grid: &Grid,
    purpose: &Purpose,
    rows: u64,
    adapter: &gpu::Adapter,
) -> Result<bool> {
    Ok(Partition::new(grid, purpose.head_config())?.workload(Some(rows), None).favours(adapter))
}
