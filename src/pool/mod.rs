//! A grid of learners on a back end, fed rows as they come. Sweeps and ensembles are both pools,
//! and differ in how they score.

pub mod checkpoint;
mod intake;
mod merge;
mod partition;

use std::ops::Range;
use std::sync::Arc;

use intake::Outlet;
pub use intake::{Intake, Scoring};
use partition::Partition;
use rayon::prelude::*;

use crate::engine::gpu::{self, GpuOptions};
use crate::engine::states::{States, pieces};
use crate::engine::{Backend, Engine, Group, backend_choice, catch_up};
use crate::error::{Result, fail};
use crate::features::rows::Rows;
use crate::grid::Grid;
use crate::learners::ensemble_head::HeadConfig;
use crate::tape::Tape;
use crate::tape::plan::Plan;
use crate::task::Task;

/// Values that are marked and copied at a time, however many one call brings.
const CHUNK_VALUES: usize = 1 << 20;

/// Where learners run.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    /// The back end.
    pub backend: Backend,
    /// Used if that turns out to be the GPU.
    pub gpu: GpuOptions,
    /// About how many rows are coming, for `Backend::Auto`. It assumes a million if not told.
    pub expected_rows: Option<u64>,
}

impl From<Backend> for Placement {
    fn from(backend: Backend) -> Self {
        Self { backend, ..Self::default() }
    }
}

pub struct Pool<K> {
    pub grid: Arc<Grid>,
    pub head_config: HeadConfig,
    pub groups: Arc<[Group]>,
    pub engine: Box<dyn Engine<K>>,
    pub intake: Intake<K>,
    /// The grid's task once its expansion has been applied.
    expanded: Task,
    tapes: Vec<Tape>,
    /// Why it stopped partway through some rows, leaving learners at different places.
    failure: Option<String>,
}

impl<K: Scoring> Pool<K> {
    /// Starts every learner afresh.
    pub fn new(grid: Grid, head_config: HeadConfig, placement: &Placement) -> Result<Self> {
        let mut pool = Self::blank(grid, head_config, placement)?;
        for (index, group) in pool.groups.iter().enumerate() {
            for piece in pieces(group) {
                let mut states = States::zeros(group.layout.slots, piece.len());
                let each =
                    states.values.par_chunks_mut(states.slots).zip(&group.members[piece.clone()]);
                let start = |(state, &member)| start(&pool.grid, head_config, group, member, state);
                each.with_min_len((1 << 14) / states.slots).for_each(start);
                pool.engine.write(index, piece.start, &states)?;
            }
        }
        Ok(pool)
    }

    /// A pool whose learners' state is still to be written.
    fn blank(grid: Grid, head_config: HeadConfig, placement: &Placement) -> Result<Self> {
        let partition = Partition::new(&grid, head_config)?;
        partition.check_memory(&grid, placement.backend.number_bytes())?;
        let work = partition.work(placement.expected_rows.unwrap_or(1_000_000) as f64);
        let groups: Arc<[Group]> = partition.groups.into();
        Ok(Self {
            engine: backend_choice::open(placement.backend, &placement.gpu, &groups, work)?,
            tapes: vec![Tape::default(); partition.feeds.len()],
            intake: Intake::new(grid.task(), partition.feeds, K::new(&grid, head_config, &groups)),
            expanded: grid.task().expanded(),
            grid: Arc::new(grid),
            head_config,
            groups,
            failure: None,
        })
    }

    /// If learning stops with these rows, their later epochs wait for `allow_epochs` or more rows.
    pub fn learn(&mut self, rows: Rows) -> Result<()> {
        if self.intake.ended {
            fail!(Invalid, "the stream is finished; restore a snapshot to go on learning");
        }
        rows.check(self.grid.task(), self.intake.rows())?;
        self.advance(|intake, outlet| {
            let (task, count) = (outlet.task, rows.len(outlet.task));
            let together = (CHUNK_VALUES / outlet.expanded.weights()).min(1 << 16);
            let mut chunks =
                (0..count).step_by(together).map(|first| first..count.min(first + together));
            chunks.try_for_each(|chunk| intake.take(rows.slice(task, chunk), outlet))
        })
    }

    /// Runs up to `more` of the epochs that are waiting. Returns whether any was.
    pub fn allow_epochs(&mut self, more: u32) -> Result<bool> {
        let waiting = self.intake.feeds.iter_mut().map(|feed| feed.order.allow_epochs(more));
        let any = waiting.filter(|&waiting| waiting).count() > 0;
        if any {
            self.advance(Intake::play_rest)?;
        }
        Ok(any)
    }

    /// No more rows will come: learns late labels and a short last batch.
    pub fn close(&mut self) -> Result<()> {
        self.advance(Intake::close)
    }

    /// Closes the stream, runs every epoch that is left, and checks the final weights.
    pub fn end(&mut self) -> Result<()> {
        self.close()?;
        self.allow_epochs(u32::MAX)?;
        self.advance(Intake::probe)?;
        self.wait()
    }

    pub fn wait(&mut self) -> Result<()> {
        self.advance(|intake, outlet| outlet.engine.wait(&mut intake.scoring))
    }

    /// The group that holds a setting's heads, and where they are in it.
    pub fn locate(&self, learner: usize) -> Result<(usize, Range<usize>)> {
        let heads = self.head_config.heads;
        let place = |(index, group): (usize, &Group)| {
            let first = group
                .members
                .binary_search(&u32::try_from(learner.checked_mul(heads)?).ok()?)
                .ok()?;
            Some((index, first..first + heads))
        };
        match self.groups.iter().enumerate().find_map(place) {
            Some(place) => Ok(place),
            None => {
                let last = self.grid.learners() - 1;
                fail!(Invalid, "there is no learner {learner}; they run from 0 to {last}")
            }
        }
    }

    /// Members of a group as they stand after every row that has been fed.
    pub fn read(&mut self, index: usize, members: Range<usize>) -> Result<States> {
        self.wait()?;
        let (mut states, group) = (self.engine.read(index, members)?, &self.groups[index]);
        catch_up(group, self.intake.feeds[group.feed].open_block(), &mut states);
        Ok(states)
    }

    fn advance(
        &mut self,
        step: impl FnOnce(&mut Intake<K>, &mut Outlet<K>) -> Result<()>,
    ) -> Result<()> {
        if let Some(failure) = &self.failure {
            fail!(Invalid, "the learners cannot go on after this error: {failure}");
        }
        let (task, expanded) = (self.grid.task(), &self.expanded);
        let mut outlet =
            Outlet { task, expanded, engine: &mut *self.engine, tapes: &mut self.tapes };
        step(&mut self.intake, &mut outlet)
            .inspect_err(|error| self.failure = Some(error.to_string()))
    }
}

/// Writes the state of a member that has seen nothing.
fn start(grid: &Grid, head_config: HeadConfig, group: &Group, member: u32, state: &mut [f64]) {
    let (learner, head) =
        (member as usize / head_config.heads, member as usize % head_config.heads);
    let settings = grid.settings(learner);
    group.layout.start(&settings, state);
    if head_config.bootstrap || group.kernel.network.is_some() {
        let identity = head_config.identity(head, Plan::of(&settings).seed as u32);
        state[group.layout.slots_of("identity")].fill(identity.into());
        if let Some(shape) = &group.kernel.network {
            shape.start(identity, state);
        }
    }
}

/// The WGSL of each distinct kernel of `grid`, with a learner that runs it, for an adapter whose
/// subgroups have at least `subgroup` threads (1 if it has no subgroup operations).
/// With more than one head, the kernels are an ensemble's.
pub fn wgsl(grid: &Grid, heads: usize, subgroup: usize) -> Result<Vec<(usize, String)>> {
    if !subgroup.is_power_of_two() || subgroup > 128 {
        fail!(Invalid, "a subgroup has a power of two of threads, up to 128, not {subgroup}");
    }
    let head_config = HeadConfig { heads, seed: 0, bootstrap: heads > 1, emits: heads > 1 };
    let mut kernels: Vec<(usize, String)> = Vec::new();
    for group in Partition::new(grid, head_config)?.groups {
        let text = gpu::wgsl(&group, subgroup)?;
        if kernels.iter().all(|(_, known)| *known != text) {
            kernels.push((group.members[0] as usize / heads, text));
        }
    }
    Ok(kernels)
}

/// The back end that `Backend::Auto` takes for `rows` rows of `grid`, given this adapter.
pub fn auto_choice(grid: &Grid, rows: u64, adapter: &gpu::Adapter) -> Result<Backend> {
    let work = Partition::new(grid, HeadConfig::SINGLE)?.work(rows as f64);
    Ok(if work.favours(adapter) { Backend::Gpu } else { Backend::Cpu })
}
