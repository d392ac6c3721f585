//! Splits a grid into groups that share a kernel, and feeds that share an order of rows.

use std::collections::HashMap;

use crate::engine::Group;
use crate::engine::backend_choice::Work;
use crate::error::{Result, fail};
use crate::grid::Grid;
use crate::learners::ensemble_head::HeadConfig;
use crate::learners::kernel::Kernel;
use crate::limits;
use crate::results::windows::Windows;
use crate::settings::{Role, SettingValues, Settings};
use crate::tape::FeedKey;
use crate::tape::plan::Plan;
use crate::task::Task;

#[derive(Default)]
pub struct Partition {
    pub groups: Vec<Group>,
    pub feeds: Vec<FeedKey>,
}

impl Partition {
    pub fn new(grid: &Grid, head_config: HeadConfig) -> Result<Self> {
        let (heads, learners) = (head_config.heads, grid.whole_learners());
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
            let (mut known, mut key) = (HashMap::<Vec<u64>, usize>::new(), Vec::new());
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
                        let kernel = Kernel::new(block.family, grid.task(), head_config, &settings);
                        *known.entry(key.clone()).or_insert(partition.group_for(
                            kernel,
                            grid.task(),
                            &settings,
                        )?)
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
        let (all, mut places) = (std::mem::take(&mut self.feeds), HashMap::new());
        for group in &mut self.groups {
            group.feed = *places.entry(group.feed).or_insert_with(|| {
                self.feeds.push(all[group.feed].clone());
                self.feeds.len() - 1
            });
        }
    }

    fn group_for(&mut self, kernel: Kernel, task: &Task, settings: &Settings) -> Result<usize> {
        let mut plan = Plan::of(settings);
        if task.holdout {
            plan.freeze_after = plan.freeze_after.min(task.burn_in);
        }
        let key = FeedKey {
            plan,
            exact: kernel.family.is_exact(),
            whole_batches: kernel.family.reading.takes_whole_batches(),
            blocked: kernel.is_blocked(),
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
                "the grid has more than {} combinations of family, hidden, schedule, batch, epochs, replay, \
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
        });
        Ok(self.groups.len() - 1)
    }

    pub fn work(&self, rows: f64) -> Work {
        let steps = |group: &Group| rows * self.feeds[group.feed].plan.steps_per_row();
        // A network's batch shares one update, so a row costs about a pass over its weights.
        let cost = |group: &Group| match &group.kernel.network {
            Some(shape) => (group.members.len() * shape.parameters) as f64,
            None => group.slots() as f64,
        };
        // As `manyfit bench` measures it.
        let gain = |group: &Group| if group.kernel.is_blocked() { 3.0 } else { 1.0 };
        Work {
            cpu_slots: self
                .groups
                .iter()
                .map(|group| steps(group) * cost(group) / gain(group))
                .sum(),
            steps: self.groups.iter().map(steps).fold(0.0, f64::max),
            slots: self.groups.iter().map(|group| steps(group) * cost(group)).sum(),
        }
    }

    /// Fails if the state, at `precision` bytes a number, and the results would not fit in memory.
    pub fn check_memory(&self, grid: &Grid, precision: usize) -> Result<()> {
        const GIB: f64 = (1u64 << 30) as f64;
        let (task, learners) = (grid.task(), grid.learners());
        let state: usize = self.groups.iter().map(|group| group.slots() * precision).sum();
        let arrays =
            1 + usize::from(self.groups.iter().any(|group| group.kernel.family.is_exact()));
        let results = 8
            * (Windows::for_learners(learners).most
                + arrays * task.weights() * task.outputs()
                + 16);
        let needed = (state + results * learners) as f64 / GIB;
        let members: usize = self.groups.iter().map(|group| group.members.len()).sum();
        if needed < 0.25 {
            return Ok(());
        }
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        let present =
            system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
                as f64
                / GIB;
        if needed > present {
            fail!(
                Invalid,
                "{members} learners or heads on {} features need about {needed:.1} GiB, and this machine has \
                 {present:.1}; use fewer of them, fewer features or smaller layers",
                task.terms()
            );
        }
        // An address-space cap shows only when it is tried.
        if Vec::<u8>::new().try_reserve_exact((needed * GIB) as usize).is_err() {
            fail!(
                Invalid,
                "{members} learners or heads need about {needed:.1} GiB, which this process may not have; use fewer"
            );
        }
        Ok(())
    }
}
