//! A grid of learners on a back end, fed rows as they come. It trains sweeps and ensembles alike:
//! an ensemble has a transition stage, several heads for each setting, and its own scorer.

mod carrying_over;
mod checkpoint;
mod ensemble_epochs;
mod feeding;
mod frozen_epoch_scoring;
mod frozen_scoring;
mod interval_calibration;
mod kernel_groups;
mod merge;
mod models;
mod results;
mod rollouts;

use std::ops::Range;
use std::sync::Arc;

use ensemble_epochs::OfflineTraining;
use feeding::Feeds;
use frozen_epoch_scoring::Rehearsal;
use kernel_groups::Partition;
pub use kernel_groups::{favours_gpu, wgsl};
use rayon::prelude::*;
pub use rollouts::Forecast;

use crate::dynamics::Dynamics;
use crate::engine::gpu::GpuOptions;
use crate::engine::learner_states::{States, pieces};
use crate::engine::{Backend, Device, Engine, Group, Spent, backend_choice, catch_up};
use crate::error::{Error, Result, fail};
use crate::features::assembly::Assembler;
use crate::features::pipeline::Pipeline;
use crate::features::row_chunk::RowChunk;
use crate::grid::Grid;
use crate::learners::ensemble_head::HeadConfig;
use crate::limits;
use crate::model::Model;
use crate::scoring::Scorer;
use crate::scoring::ensemble_scores::{EnsembleScores, score_names};
use crate::scoring::frozen_weights::Stretches;
use crate::scoring::learner_to_freeze::FrozenScores;
use crate::scoring::probabilities::ProbabilityScores;
use crate::scoring::sweep_scores::SweepScores;

/// The length that `Backend::Auto` assumes of a table that does not say how long it is.
const PIPE_ROWS: u64 = 1_000_000;

/// Where learners run.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    /// The back end.
    pub backend: Backend,
    /// Used if that turns out to be the GPU.
    pub gpu: GpuOptions,
    /// About how many rows are coming, for `Backend::Auto`. If not told, it assumes a caller who
    /// waits after every update, and so takes a GPU only for large batches.
    pub expected_rows: Option<u64>,
}

impl From<Backend> for Placement {
    fn from(backend: Backend) -> Self {
        Self { backend, ..Self::default() }
    }
}

/// What a trainer is for.
#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    Sweep,
    Ensemble(Dynamics),
    /// Scoring a few classifiers' probabilities. Such a trainer is never stored.
    Probabilities,
}

impl Purpose {
    fn head_config(&self) -> HeadConfig {
        match *self {
            Self::Ensemble(Dynamics { heads, bootstrap, .. }) => {
                HeadConfig { heads, bootstrap: bootstrap && heads > 1, emits: true }
            }
            _ => HeadConfig { emits: *self != Self::Sweep, ..HeadConfig::SINGLE },
        }
    }
}

/// How a trainer comes to be, which `Backend::Auto` goes by.
enum Start<'a> {
    OnArrays,
    OnTable,
    /// From learners that ran on this device.
    After(&'a Device),
}

pub(crate) struct Trainer {
    grid: Arc<Grid>,
    purpose: Purpose,
    heads: usize,
    groups: Arc<[Group]>,
    pipeline: Pipeline,
    feeds: Feeds,
    engine: Box<dyn Engine<Scorer>>,
    scorer: Scorer,
    placement: Placement,
    /// For a sweep.
    stretches: Option<Stretches>,
    /// Of those, once they have been asked for.
    frozen_scores: Option<Arc<FrozenScores>>,
    /// From the end of the stream until it is over.
    rehearsal: Option<Box<Rehearsal>>,
    /// For an ensemble with a holdout.
    offline: Option<OfflineTraining>,
    /// The learner that was last taken out, until more is learned.
    last_model: Option<(usize, Arc<Model>)>,
    /// Why it stopped partway through some rows, leaving learners at different places.
    failure: Option<String>,
}

impl Trainer {
    /// Starts every learner afresh. `assembler` makes rows of a table's cells, if they come as such.
    pub fn new(
        grid: Grid,
        purpose: Purpose,
        assembler: Assembler,
        placement: &Placement,
    ) -> Result<Self> {
        let start = if assembler.wanted.is_empty() { Start::OnArrays } else { Start::OnTable };
        let mut trainer = Self::blank(grid, purpose, placement, start)?;
        trainer.pipeline.assembler = assembler;
        for (index, group) in trainer.groups.iter().enumerate() {
            for piece in pieces(group) {
                let mut states = States::zeros(group.layout.slots, piece.len());
                let members =
                    states.values.par_chunks_mut(states.slots).zip(&group.members[piece.clone()]);
                members.with_min_len((1 << 14) / states.slots).for_each(|(state, &member)| {
                    write_first_state(&trainer.grid, trainer.heads, group, member as usize, state)
                });
                trainer.engine.write(index, piece.start, &states)?;
            }
        }
        Ok(trainer)
    }

    /// A trainer whose learners' state is still to be written.
    fn blank(
        mut grid: Grid,
        purpose: Purpose,
        placement: &Placement,
        start: Start,
    ) -> Result<Self> {
        let head_config = purpose.head_config();
        let mut pipeline = grid.pipeline();
        let mut offline = None;
        if let Purpose::Ensemble(dynamics) = &purpose {
            grid.named_score(&score_names(dynamics))?;
            grid = grid.with_seed(dynamics.seed);
            pipeline = dynamics.pipeline(pipeline);
            offline = dynamics.holdout.then(|| OfflineTraining::new(dynamics, &grid, &pipeline));
        } else {
            grid.named_score(grid.task().loss.scores())?;
        }
        let partition = Partition::new(&grid, head_config)?;
        partition.check_memory(&grid, &purpose, &pipeline, placement)?;
        let workload = match start {
            Start::OnArrays => partition.workload(placement.expected_rows, None),
            Start::OnTable => partition.workload(placement.expected_rows.or(Some(PIPE_ROWS)), None),
            Start::After(device) => partition.workload(placement.expected_rows, Some(device)),
        };
        let groups = workload.groups.clone();
        let scorer = match (&pipeline.transition, &purpose) {
            (Some(encoding), _) => {
                Scorer::Ensemble(EnsembleScores::new(&grid, head_config.heads, &groups, encoding))
            }
            (None, Purpose::Probabilities) => {
                Scorer::Probabilities(ProbabilityScores::new(&grid, &groups))
            }
            (None, _) => Scorer::Sweep(SweepScores::new(&grid, &groups)),
        };
        let pipeline = Pipeline::new(pipeline);
        Ok(Self {
            engine: backend_choice::open(placement.backend, &placement.gpu, &workload)?,
            feeds: Feeds::new(partition.feeds, &pipeline.first_scaler()),
            placement: placement.clone(),
            stretches: (purpose == Purpose::Sweep).then(|| Stretches::new(&grid, &groups)),
            frozen_scores: None,
            rehearsal: None,
            grid: Arc::new(grid),
            purpose,
            heads: head_config.heads,
            groups,
            pipeline,
            scorer,
            offline,
            last_model: None,
            failure: None,
        })
    }

    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// What it models, if it trains ensembles.
    pub fn dynamics(&self) -> Option<&Dynamics> {
        if let Purpose::Ensemble(dynamics) = &self.purpose { Some(dynamics) } else { None }
    }

    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    pub fn device(&self) -> Device {
        self.engine.device()
    }

    pub fn spent(&self) -> Spent {
        self.engine.spent()
    }

    /// The rows that it has been given.
    pub fn rows(&self) -> u64 {
        let held_out = self.offline.as_ref().map_or(0, |offline| offline.held_out);
        self.pipeline.rows_passed() + self.pipeline.rows_held() as u64 + held_out
    }

    /// Takes in rows. Those that were held for the burn-in, and later epochs, wait for `train_step`.
    fn learn(&mut self, rows: RowChunk) -> Result<()> {
        if self.feeds.ended {
            fail!(Invalid, "the stream is finished; restore a snapshot to go on learning");
        }
        if self.rows() + rows.len() as u64 > limits::ROWS {
            fail!(Data, "the stream is past the limit of {} rows", limits::ROWS);
        }
        let rows_to_train = match self.offline {
            Some(_) => self.grid.task().burn_in.saturating_sub(self.rows()) as usize,
            None => rows.len(),
        };
        self.admit(rows.slice(0..rows_to_train))?;
        self.hold_out(rows.slice(rows_to_train..rows.len()))
    }

    /// Learns `rows` and all that can follow from them, unless `go_on` returns false between two pieces.
    pub fn learn_in_pieces(
        &mut self,
        rows: &RowChunk,
        go_on: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        let mut first = 0;
        loop {
            if !self.train_step()? {
                if first >= rows.len() {
                    return Ok(());
                }
                let end = first + self.rows_until_pause() as usize;
                self.learn(rows.slice(first..end))?;
                first = end;
            }
            if !go_on() {
                return Err(Error::Interrupted);
            }
        }
    }

    /// Learns rows of `cells` until they make `most` rows, or until it is a good time to save or
    /// stop. Returns the cells that it took.
    pub fn learn_cells<'a>(&mut self, cells: &'a [f64], most: u64) -> Result<&'a [f64]> {
        let (rows, taken) = self.assemble(cells, most.min(self.rows_until_pause()));
        self.learn(rows).map(|()| taken)
    }

    /// The rows that `cells` make, up to `most`, and the cells taken. Only the lags move on.
    pub fn assemble<'a>(&mut self, cells: &'a [f64], most: u64) -> (RowChunk<'static>, &'a [f64]) {
        self.pipeline.assembler.assemble(cells, most as usize)
    }

    /// Does a fraction of a second of the learning that needs no more rows: the held rows, then the
    /// epochs. Returns whether there was any.
    pub fn train_step(&mut self) -> Result<bool> {
        if self.release_rows()? || self.rehearse()? {
            Ok(true)
        } else if self.feeds.mid_epoch {
            self.continue_epoch().map(|()| true)
        } else if self.offline.is_some() {
            self.between_offline_epochs()
        } else {
            Ok(self.feeds.begin_epoch())
        }
    }

    /// Does all the learning that needs no more rows.
    pub fn train(&mut self) -> Result<()> {
        while self.train_step()? {}
        Ok(())
    }

    /// Whether ending the stream would lead to more learning.
    pub fn has_work_left(&self) -> bool {
        let unsettled = self.offline.as_ref().is_some_and(|offline| !offline.settled);
        self.pipeline.rows_held() > 0 || unsettled || self.feeds.has_work_left()
    }

    /// Ends the stream, does all the learning that is left, and checks the final weights.
    pub fn finish(&mut self) -> Result<()> {
        self.end_stream()?;
        self.train()?;
        self.probe()?;
        self.wait()
    }

    /// Returns once the back end has done all that it was given.
    pub fn wait(&mut self) -> Result<()> {
        self.guarded(|Self { feeds, engine, scorer, .. }| {
            feeds.flush(&mut **engine, scorer)?;
            engine.wait(scorer)
        })
    }

    /// The group that holds a learner's heads, and where they are in it.
    fn locate(&self, learner: usize) -> Result<(usize, Range<usize>)> {
        if learner >= self.grid.learners() {
            let last = self.grid.learners() - 1;
            fail!(Invalid, "there is no learner {learner}; they run from 0 to {last}");
        }
        let first_head = (learner * self.heads) as u32;
        let found = self.groups.iter().enumerate().find_map(|(index, group)| {
            let first = group.members.binary_search(&first_head).ok()?;
            Some((index, first..first + self.heads))
        });
        Ok(found.expect("every learner is in a group"))
    }

    /// Members of a group as they stand after every row that has been fed.
    fn read_states(
        &mut self,
        index: usize,
        members: impl IntoIterator<Item = usize>,
    ) -> Result<States> {
        self.wait()?;
        let mut states = self.engine.read(index, &Vec::from_iter(members))?;
        let group = &self.groups[index];
        catch_up(group, &self.feeds.feeds[group.feed].open_block, &mut states);
        Ok(states)
    }

    /// Does work whose failure would leave the learners at different rows, and remembers any.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if let Some(failure) = &self.failure {
            fail!(Invalid, "the learners cannot go on after this error: {failure}");
        }
        work(self).inspect_err(|error| self.failure = Some(error.to_string()))
    }
}

/// Writes the state of a member that has seen nothing.
fn write_first_state(grid: &Grid, heads: usize, group: &Group, member: usize, state: &mut [f64]) {
    let settings = grid.settings(member / heads);
    group.layout.start(&settings, state);
    if group.kernel.bootstrap || group.kernel.network.is_some() {
        let identity = HeadConfig::identity(member % heads, grid.plan(&settings).seed as u32);
        if group.kernel.bootstrap {
            state[group.layout.slots_of("identity")].fill(identity.into());
        }
        if let Some(shape) = &group.kernel.network {
            shape.start(identity, state);
        }
    }
}
