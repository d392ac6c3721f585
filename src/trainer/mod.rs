//! A grid of learners on a back end, fed rows as they come. It trains sweeps and ensembles alike:
//! an ensemble has a transition stage, several heads for each setting, and its own scorer.

mod blueprint;
mod burn_in_steps;
mod carrying_over;
mod checkpoint;
mod ensemble_epochs;
mod ensemble_state;
mod expert_choice;
mod feeding;
mod first_states;
mod fitting;
mod following_drift;
mod forecasts;
mod free_runs;
mod frozen_epoch_scoring;
mod frozen_scoring;
mod interval_calibration;
mod kernel_groups;
mod merge;
mod mixing;
mod models;
mod panel;
mod placement;
mod purpose;
mod results;
mod rollouts;
mod sweep_results;
mod terminations;
mod test_sets;
mod warm_start;

use std::ops::Range;
use std::sync::Arc;

use blueprint::Blueprint;
use ensemble_epochs::OfflineTraining;
use ensemble_state::EnsembleState;
use feeding::Feeds;
pub use fitting::Fit;
pub use forecasts::{Forecast, Sampling};
use frozen_epoch_scoring::Rehearsal;
use kernel_groups::Partition;
pub use kernel_groups::{favours_gpu, wgsl};
use mixing::Mixing;
pub use panel::{Panel, SeriesModel};
pub use placement::Placement;
pub use purpose::Purpose;

use crate::dynamics::Dynamics;
use crate::engine::learner_states::States;
use crate::engine::{Backend, Device, Engine, Group, Spent, backend_choice, catch_up};
use crate::error::{Error, Result, fail};
use crate::features::assembly::Assembler;
use crate::features::pipeline::Pipeline;
use crate::features::row_chunk::RowChunk;
use crate::grid::{Grid, TERM_SETTINGS};
use crate::limits;
use crate::model::Model;
use crate::scoring::Scorer;
use crate::scoring::ensemble_scores::score_names;
use crate::scoring::frozen_weights::Stretches;
use crate::scoring::learner_to_freeze::FrozenScores;
use crate::scoring::sweep_scores;

/// The length that `Backend::Auto` assumes of a table that does not say how long it is.
const PIPE_ROWS: u64 = 1_000_000;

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
    /// For an ensemble.
    ensemble: Option<Box<EnsembleState>>,
    /// For an ensemble with a holdout.
    offline: Option<OfflineTraining>,
    /// For a sweep over many series. It has all the learners, so there are no groups here.
    panel: Option<Box<Panel>>,
    /// If rows are predicted as they come.
    mixing: Option<Box<Mixing>>,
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
        trainer.write_first_states()?;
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
            let is_swept = |name: &&str| grid.blocks().any(|(_, block)| block.gives(name));
            if let Some(name) = TERM_SETTINGS.into_iter().find(is_swept) {
                fail!(Invalid, "an ensemble takes one value of `{name}`, and cannot sweep it");
            }
            grid = grid.with_seed(dynamics.seed);
            pipeline = dynamics.pipeline(pipeline);
            offline = dynamics.holdout.then(|| OfflineTraining::new(dynamics, &grid, &pipeline));
        } else {
            grid.named_score(&sweep_scores::score_names(grid.task()))?;
        }
        let is_panel = purpose == Purpose::Sweep && grid.task().table.has_series;
        let mut partition =
            if is_panel { Partition::default() } else { Partition::new(&grid, head_config)? };
        if purpose == Purpose::SharedBySeries {
            pipeline.is_clean = true;
            partition.groups.iter_mut().for_each(|group| group.closes_every_row = true);
        }
        partition.check_memory(&grid, &purpose, &pipeline, placement)?;
        let workload = match start {
            Start::OnArrays => partition.workload(placement.expected_rows, None),
            Start::OnTable => partition.workload(placement.expected_rows.or(Some(PIPE_ROWS)), None),
            Start::After(device) => partition.workload(placement.expected_rows, Some(device)),
        };
        let backend = if is_panel { Backend::Cpu } else { placement.backend };
        let engine = backend_choice::open(backend, &placement.gpu, &workload)?;
        let panel = is_panel.then(|| Panel::new(&grid, placement).map(Box::new)).transpose()?;
        let has_stretches = purpose == Purpose::Sweep && !is_panel;
        let stretches =
            has_stretches.then(|| Stretches::new(&grid, &workload.groups)).transpose()?;
        let blueprint = Blueprint {
            grid: Arc::new(grid),
            purpose,
            groups: workload.groups,
            feeds: partition.feeds,
            pipeline: Pipeline::new(pipeline),
            placement: placement.clone(),
        };
        Ok(Self { panel, stretches, offline, ..blueprint.build(engine) })
    }

    /// What it takes to start more like it. It must have seen no rows.
    fn blueprint(&self) -> Blueprint {
        Blueprint {
            grid: self.grid.clone(),
            purpose: self.purpose.clone(),
            groups: self.groups.clone(),
            feeds: self.feeds.feeds.iter().map(|feed| feed.key.clone()).collect(),
            pipeline: self.pipeline.clone(),
            placement: self.placement.clone(),
        }
    }

    /// Its series, if it has many.
    pub fn panel(&mut self) -> Option<&mut Panel> {
        self.panel.as_deref_mut()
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

    /// Whether every learner is at the same row, so that it can be saved.
    pub fn is_sound(&self) -> bool {
        self.failure.is_none()
    }

    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    pub fn device(&self) -> Device {
        self.panel.as_ref().map_or_else(|| self.engine.device(), |panel| panel.device())
    }

    pub fn spent(&self) -> Spent {
        self.engine.spent()
    }

    /// The rows that it has been given.
    pub fn rows(&self) -> u64 {
        let held_out = self.offline.as_ref().map_or(0, |offline| offline.held_out);
        let in_series = self.panel.as_ref().map_or(0, |panel| panel.rows);
        self.pipeline.rows_passed() + self.pipeline.rows_held() as u64 + held_out + in_series
    }

    /// Takes in rows. Those that were held for the burn-in, and later epochs, wait for `train_step`.
    fn learn(&mut self, rows: RowChunk) -> Result<()> {
        if self.feeds.ended {
            fail!(Invalid, "the stream is finished; restore a snapshot to go on learning");
        }
        if self.rows() + rows.len() as u64 > limits::ROWS {
            fail!(Data, "the stream is past the limit of {} rows", limits::ROWS);
        }
        if self.panel.is_some() {
            return self.in_panel(|panel| panel.learn(rows));
        }
        if let Some(encoding) = &self.pipeline.transition {
            encoding.check_choices(rows.iter().map(|row| row.x))?;
        }
        let rows_to_train = match self.offline {
            Some(_) => self.grid.task().burn_in.saturating_sub(self.rows()) as usize,
            None => rows.len(),
        };
        self.keep_for_calibration(&rows.slice(0..rows_to_train));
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
        let (rows, taken) = self.assemble(cells, most.min(self.rows_until_pause()))?;
        let terminated = std::mem::take(&mut self.pipeline.assembler.terminated);
        self.note_terminations(&rows, self.rows(), &terminated);
        self.learn(rows).map(|()| taken)
    }

    /// The rows that `cells` make, up to `most`, and the cells taken. Only the lags move on.
    pub fn assemble<'a>(
        &mut self,
        cells: &'a [f64],
        most: u64,
    ) -> Result<(RowChunk<'static>, &'a [f64])> {
        self.pipeline.assembler.assemble(cells, most as usize)
    }

    /// Does a fraction of a second of the learning that needs no more rows: the held rows, then the
    /// epochs. Returns whether there was any.
    pub fn train_step(&mut self) -> Result<bool> {
        if self.panel.is_some() {
            self.in_panel(Panel::train_step)
        } else if self.release_rows()? || self.rehearse()? {
            Ok(true)
        } else if self.feeds.mid_epoch {
            self.continue_epoch().map(|()| true)
        } else if self.offline.is_some() {
            self.between_offline_epochs()
        } else {
            self.test_online()?;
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
        let in_series = self.panel.as_ref().is_some_and(|panel| panel.has_work_left());
        self.pipeline.rows_held() > 0 || unsettled || in_series || self.feeds.has_work_left()
    }

    /// Ends the stream, does all the learning that is left, and checks the final weights.
    pub fn finish(&mut self) -> Result<()> {
        self.end_stream()?;
        self.train()?;
        self.in_panel(Panel::finish)?;
        self.probe()?;
        self.test_now()?;
        self.wait()
    }

    /// Returns once the back end has done all that it was given.
    pub fn wait(&mut self) -> Result<()> {
        self.in_panel(Panel::wait)?;
        self.guarded(|Self { feeds, engine, scorer, .. }| {
            feeds.flush(&mut **engine, scorer)?;
            engine.wait(scorer)
        })
    }

    /// As `wait`, and frees the memory that only learning needs.
    fn rest(&mut self) -> Result<()> {
        self.wait()?;
        self.feeds.rest();
        self.engine.rest();
        self.mixing.iter_mut().try_for_each(|mixing| mixing.rest())
    }

    /// Lets rows that wait for more of their series be learned by `train_step`.
    pub fn catch_up(&mut self) {
        self.panel.iter_mut().for_each(|panel| panel.catch_up());
    }

    fn in_panel<T: Default>(&mut self, work: impl FnOnce(&mut Panel) -> Result<T>) -> Result<T> {
        self.guarded(|trainer| trainer.panel().map_or_else(|| Ok(T::default()), work))
    }

    /// The group that holds a learner's heads, and where they are in it.
    fn locate(&self, learner: usize) -> Result<(usize, Range<usize>)> {
        if learner >= self.grid.learners() {
            let last = self.grid.learners() - 1;
            fail!(Invalid, "there is no learner {learner}; they run from 0 to {last}");
        }
        if self.panel.is_some() {
            fail!(
                Invalid,
                "a run with `series` has a model for each of them; use its `predict` or `export`"
            );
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
