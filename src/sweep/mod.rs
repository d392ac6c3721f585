//! The incremental interface: a grid of learners on a back end, fed rows as they come.

mod gather;
mod groups;
mod intake;
mod model;

use std::ops::Range;
use std::sync::Arc;

use groups::Partition;
use intake::{Intake, Outlet};
use model::Held;
pub use model::{Model, Predictions};
use rayon::prelude::*;

use crate::engine::gpu::{self, GpuOptions};
use crate::engine::states::{States, pieces};
use crate::engine::{Backend, Device, Engine, Group, catch_up, choice};
use crate::error::{Result, fail};
use crate::feed::tape::Tape;
use crate::grid::Grid;
use crate::results::Results;
use crate::results::tally::Tally;
use crate::results::windows::Windows;
use crate::rows::Rows;

/// Rows that are marked and copied at a time, however many one call brings.
const CHUNK_ROWS: usize = 1 << 16;

/// Where a sweep runs.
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

/// A whole sweep at one moment, to go back to or to carry to another back end.
#[derive(Clone, Debug)]
pub struct Snapshot {
    grid: Arc<Grid>,
    intake: Intake,
    /// For each group, piece by piece.
    states: Vec<Vec<States>>,
}

/// Many learners that all predict, are scored on, and then learn from the same rows.
///
/// How the rows are cut into calls changes no bit of any result.
pub struct Sweep {
    grid: Arc<Grid>,
    groups: Arc<[Group]>,
    engine: Box<dyn Engine<Vec<Tally>>>,
    intake: Intake,
    tapes: Vec<Tape>,
    /// Why it stopped partway through some rows, leaving learners at different places.
    failure: Option<String>,
}

impl Sweep {
    /// Starts every learner of `grid` from zero weights.
    pub fn new(grid: Grid, placement: impl Into<Placement>) -> Result<Self> {
        Self::open(grid, placement.into())
    }

    // Not generic, or every crate that calls `new` would compile all the kernels again.
    fn open(grid: Grid, placement: Placement) -> Result<Self> {
        let partition = Partition::new(&grid)?;
        let precision = if placement.backend == Backend::Reference {
            size_of::<f64>()
        } else {
            size_of::<f32>()
        };
        partition.check_memory(&grid, precision)?;
        let work = partition.work(placement.expected_rows.unwrap_or(1_000_000) as f64);
        let groups: Arc<[Group]> = partition.groups.into();
        let mut engine = choice::open(placement.backend, &placement.gpu, &groups, work)?;
        for (index, group) in groups.iter().enumerate() {
            for piece in pieces(group.members.len(), group.layout.slots) {
                let mut states = States::zeros(group.layout.slots, piece.len());
                let each = states
                    .values
                    .par_chunks_mut(group.layout.slots)
                    .zip(&group.members[piece.clone()]);
                each.with_min_len(1024).for_each(|(state, &learner)| {
                    group.layout.start(&grid.settings(learner as usize), state)
                });
                engine.write(index, piece.start, &states)?;
            }
        }

        let windows = Windows::for_learners(grid.learners());
        let tallies = groups
            .iter()
            .map(|group| Tally::new(windows, group.kernel.scores(), group.members.len()));
        let tapes = vec![Tape::default(); partition.feeds.len()];
        let intake = Intake::new(grid.task(), partition.feeds, windows, tallies.collect());
        Ok(Self { grid: Arc::new(grid), groups, engine, intake, tapes, failure: None })
    }

    /// Its learners.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// What it runs on.
    pub fn device(&self) -> Device {
        self.engine.device()
    }

    /// The rows that it has been given.
    pub fn rows(&self) -> u64 {
        self.intake.rows()
    }

    /// Has every learner predict, be scored on, and learn from each row in turn.
    ///
    /// On a GPU this may return before the work is done. Under `Scale::Auto` the first rows of
    /// the burn-in wait until their scale is known. Malformed rows change nothing.
    pub fn learn(&mut self, rows: Rows) -> Result<()> {
        if self.intake.ended {
            fail!(Invalid, "the sweep is finished; restore a snapshot to go on learning");
        }
        rows.check(self.grid.task(), self.rows())?;
        self.advance(|intake, outlet| {
            let (task, count) = (outlet.task, rows.len(outlet.task));
            let mut chunks =
                (0..count).step_by(CHUNK_ROWS).map(|first| first..count.min(first + CHUNK_ROWS));
            chunks.try_for_each(|chunk| intake.take(rows.slice(task, chunk), outlet))
        })
    }

    /// Ends the stream: learns late labels and a short last batch, and runs the other epochs.
    pub fn finish(&mut self) -> Result<Results> {
        self.end()?;
        self.results()
    }

    pub(crate) fn end(&mut self) -> Result<()> {
        if !self.intake.ended {
            self.advance(Intake::end)?;
        }
        self.wait()
    }

    /// Whether some rows are waiting for their scale, and so have not been learned.
    pub(crate) fn is_calibrating(&self) -> bool {
        self.intake.fed < self.rows()
    }

    /// Returns once the back end has done all that it was given.
    pub fn wait(&mut self) -> Result<()> {
        self.advance(|intake, outlet| outlet.engine.wait(&mut intake.tallies))
    }

    /// Every learner's results so far. Scores are NaN until a row has been scored.
    pub fn results(&mut self) -> Result<Results> {
        self.wait()?;
        gather::results(self)
    }

    /// A copy of one learner as it stands, to predict with.
    pub fn model(&mut self, learner: usize) -> Result<Model> {
        let place = |(index, group): (usize, &Group)| {
            Some((index, group.members.binary_search(&u32::try_from(learner).ok()?).ok()?))
        };
        let Some((index, member)) = self.groups.iter().enumerate().find_map(place) else {
            fail!(
                Invalid,
                "there is no learner {learner}; they run from 0 to {}",
                self.grid.learners() - 1
            );
        };
        self.wait()?;
        let (mut states, group) = (self.read(index, member..member + 1)?, &self.groups[index]);
        Ok(Model {
            task: self.grid.task().clone(),
            learner: Held::new(group, &mut states.values),
            scaler: self.intake.feeds[group.feed].scaler().clone(),
            targets: self.intake.calibration.targets.clone(),
        })
    }

    /// One learner's predictions for the rows of `x`; see [`Model::predict`].
    pub fn predict(&mut self, learner: usize, x: &[f64]) -> Result<Predictions> {
        self.model(learner)?.predict(x)
    }

    /// Copies everything that later rows depend on.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        self.wait()?;
        let states = self.groups.iter().enumerate().map(|(index, group)| {
            pieces(group.members.len(), group.layout.slots)
                .map(|piece| self.engine.read(index, piece))
                .collect()
        });
        let states = states.collect::<Result<_>>()?;
        Ok(Snapshot { grid: self.grid.clone(), intake: self.intake.clone(), states })
    }

    /// Goes back to a snapshot of this sweep, or of another with an equal grid.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        if snapshot.grid != self.grid {
            fail!(Invalid, "the snapshot is of a sweep with another task or other learners");
        }
        self.failure = None;
        self.wait()?;
        self.advance(|intake, outlet| {
            intake.clone_from(&snapshot.intake);
            for (index, pieces) in snapshot.states.iter().enumerate() {
                let mut first = 0;
                for states in pieces {
                    outlet.engine.write(index, first, states)?;
                    first += states.marks.len();
                }
            }
            Ok(())
        })
    }

    /// Members of a group as they stand after every row that has been fed.
    fn read(&mut self, index: usize, members: Range<usize>) -> Result<States> {
        let (mut states, group) = (self.engine.read(index, members)?, &self.groups[index]);
        catch_up(group, self.intake.feeds[group.feed].open_block(), &mut states);
        Ok(states)
    }

    fn advance(&mut self, step: impl FnOnce(&mut Intake, &mut Outlet) -> Result<()>) -> Result<()> {
        if let Some(failure) = &self.failure {
            fail!(Invalid, "the sweep cannot go on after this error: {failure}");
        }
        let mut outlet =
            Outlet { task: self.grid.task(), engine: &mut *self.engine, tapes: &mut self.tapes };
        step(&mut self.intake, &mut outlet)
            .inspect_err(|error| self.failure = Some(error.to_string()))
    }
}

/// The WGSL of each distinct kernel of `grid`, with a learner that runs it, for an adapter whose
/// subgroups have at least `subgroup` threads (1 if it has no subgroup operations).
pub fn wgsl(grid: &Grid, subgroup: usize) -> Result<Vec<(usize, String)>> {
    if !subgroup.is_power_of_two() || subgroup > 128 {
        fail!(Invalid, "a subgroup has a power of two of threads, up to 128, not {subgroup}");
    }
    let mut kernels: Vec<(usize, String)> = Vec::new();
    for group in Partition::new(grid)?.groups {
        let text = gpu::wgsl(&group, subgroup)?;
        if kernels.iter().all(|(_, known)| *known != text) {
            kernels.push((group.members[0] as usize, text));
        }
    }
    Ok(kernels)
}
