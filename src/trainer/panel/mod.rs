//! A sweep over many series. Each series has a trainer of its own for `sharing=each`, so it learns
//! just as it would alone, and one more trainer serves each way of sharing learners.

mod checkpoint;
mod models;
mod results;

use std::collections::HashMap;
use std::time::{Duration, Instant};

pub use models::SeriesModel;
use rayon::prelude::*;

use super::mixing::RowPrediction;
use super::{Placement, Purpose, Trainer};
use crate::engine::{Backend, Device};
use crate::error::{Result, fail};
use crate::features::assembly::Assembler;
use crate::features::imputation::Imputer;
use crate::features::meters::Meters;
use crate::features::pipeline::{Pipeline, PipelineSpec};
use crate::features::row_chunk::RowChunk;
use crate::features::series_scale::SeriesScale;
use crate::features::structure::Structure;
use crate::grid::Grid;
use crate::memory;
use crate::table_shape::{Lateness, Sharing};

/// The values that wait until their series are trained. A series' state is loaded once for all its
/// rows among them, so interleaved series need many.
const WAITING_VALUES: usize = 1 << 24;
/// About how long to train series before the caller may save or stop.
const PIECE_TIME: Duration = Duration::from_millis(200);
/// About the bytes of a series beside its learners' state and scores.
const SERIES_BYTES: usize = 8 << 10;

/// What shared learners need of one series: its rows cleaned as its own learners get them.
struct Preparation {
    pipeline: Pipeline,
    scale: SeriesScale,
    /// Its rows that have come out, and have a target.
    learned: u64,
}

#[derive(Default)]
struct Series {
    own: Option<Trainer>,
    /// The rows that its own learners have yet to take: the waiting chunk, and the place in it.
    waiting: Vec<(u32, u32)>,
    is_open: bool,
    preparation: Option<Preparation>,
}

/// Learners of the panel's grid that several series share.
struct Shared {
    sharing: Sharing,
    learners: Vec<usize>,
    trainer: Trainer,
}

pub struct Panel {
    grid: Grid,
    /// The learners that each series has for itself, and where those run.
    own_learners: Vec<usize>,
    own_placement: Placement,
    /// For each length of burn-in, a trainer of those that has seen no rows.
    templates: HashMap<u64, Trainer>,
    shared: Vec<Shared>,
    /// By the number of the series.
    series: Vec<Series>,
    /// Likewise, how many rows shorter than the grid's each one's burn-in is.
    pub shorter_burn_ins: Vec<u64>,
    pub rows: u64,
    pub unlabelled: u64,
    /// The latest step of any row.
    latest_step: u64,
    /// Rows stay as they came until a series is trained, which copies them once and in parallel.
    waiting: Vec<RowChunk<'static>>,
    waiting_values: usize,
    /// The series that is next to be trained, once enough rows are waiting.
    next_to_train: Option<usize>,
    is_predicting: bool,
    /// So many series are known to fit in memory.
    checked_series: usize,
}

impl Panel {
    pub fn new(grid: &Grid, placement: &Placement) -> Result<Self> {
        let learners = |sharing| {
            (0..grid.learners())
                .filter(|&learner| grid.sharing(learner) == Some(sharing))
                .collect::<Vec<_>>()
        };
        let mut shared = Vec::new();
        for sharing in [Sharing::Pooled, Sharing::Joined] {
            if let learners @ [_, ..] = &learners(sharing)[..] {
                let trainer = Trainer::new(
                    grid.part(learners),
                    Purpose::SharedBySeries,
                    Assembler::default(),
                    placement,
                )?;
                shared.push(Shared { sharing, learners: learners.into(), trainer });
            }
        }
        // One series' learners are too few to fill a GPU.
        let backend =
            if placement.backend == Backend::Auto { Backend::Cpu } else { placement.backend };
        let mut panel = Self {
            grid: grid.clone(),
            own_learners: learners(Sharing::Each),
            own_placement: Placement { backend, expected_rows: None, ..placement.clone() },
            templates: HashMap::new(),
            shared,
            series: Vec::new(),
            shorter_burn_ins: Vec::new(),
            rows: 0,
            unlabelled: 0,
            latest_step: 0,
            waiting: Vec::new(),
            waiting_values: 0,
            next_to_train: None,
            is_predicting: false,
            checked_series: 0,
        };
        panel.add_template(grid.task().burn_in)?;
        Ok(panel)
    }

    fn burn_in(&self, series: usize) -> u64 {
        self.grid.task().burn_in - self.shorter_burn_ins.get(series).unwrap_or(&0)
    }

    fn add_template(&mut self, burn_in: u64) -> Result<()> {
        if !self.own_learners.is_empty() && !self.templates.contains_key(&burn_in) {
            let grid = self.grid.part(&self.own_learners).with_burn_in(burn_in);
            let trainer =
                Trainer::new(grid, Purpose::OneSeries, Assembler::default(), &self.own_placement)?;
            self.templates.insert(burn_in, trainer);
        }
        Ok(())
    }

    /// What it runs on; a GPU if any learner is on one.
    pub fn device(&self) -> Device {
        let trainers =
            self.shared.iter().map(|shared| &shared.trainer).chain(self.templates.values().take(1));
        trainers
            .map(Trainer::device)
            .max_by_key(|device| device.backend == Backend::Gpu)
            .unwrap_or_default()
    }

    fn trainers(&mut self) -> impl ParallelIterator<Item = &mut Trainer> {
        let own = self.series.par_iter_mut().filter_map(|series| series.own.as_mut());
        own.chain(self.shared.par_iter_mut().map(|shared| &mut shared.trainer))
    }

    /// Fails unless this many series would fit in memory.
    pub fn check_memory(&mut self, count: usize) -> Result<()> {
        if count > self.checked_series {
            let groups = self.templates.values().take(1).flat_map(Trainer::groups);
            let state: usize = groups
                .map(|group| group.members.len().next_multiple_of(16) * group.layout.slots)
                .sum();
            // Scores and curves; and a checkpoint copies all of it.
            let bytes = SERIES_BYTES
                + state * self.own_placement.backend.number_bytes()
                + 160 * self.grid.learners();
            let what = format!("{count} series of {} learners", self.grid.learners());
            memory::check(
                2 * (count - self.series.len().min(count)) * bytes,
                &what,
                "use fewer settings or features, or `shard`",
            )?;
            self.checked_series = count;
        }
        Ok(())
    }

    /// Makes room for a series, if it is new.
    fn open_series(&mut self, number: usize) -> Result<()> {
        if number >= self.checked_series {
            self.check_memory(number + number / 4 + 1)?;
        }
        if number >= self.series.len() {
            self.series.resize_with(number + 1, Series::default);
        }
        self.series[number].is_open = true;
        let burn_in = self.burn_in(number);
        self.add_template(burn_in)?;
        let task = self.grid.task();
        if !self.shared.is_empty() && self.series[number].preparation.is_none() {
            let structure = Structure { changes: Some(Meters::default()), ..Structure::default() };
            let spec =
                PipelineSpec { structures: [structure].into(), ..self.grid.pipeline_with(burn_in) };
            let mut pipeline = Pipeline::new(spec);
            // A shift of its own would part a series from those that it is joined with.
            pipeline.imputer = Some(Imputer::new(task.features, false));
            let scale = SeriesScale::identity(task.features, task.targets);
            self.series[number].preparation = Some(Preparation { pipeline, scale, learned: 0 });
        }
        Ok(())
    }

    pub fn learn(&mut self, rows: RowChunk) -> Result<()> {
        // Series are trained in order, so none may get more rows halfway.
        while self.train_step()? {}
        let mut prepared = vec![RowChunk::empty(rows.features, rows.targets); self.shared.len()];
        let chunk = self.waiting.len() as u32;
        let mut first = 0;
        for run in rows.stamps.chunk_by(|a, b| a.series == b.series) {
            let (number, places) = (run[0].series as usize, first..first + run.len());
            first = places.end;
            if !self.series.get(number).is_some_and(|series| series.is_open) {
                self.open_series(number)?;
            }
            if !self.shared.is_empty() {
                let own = rows.slice(places.clone());
                self.check_order(&own)?;
                self.prepare(number, Some(&own), &mut prepared);
            }
            if !self.own_learners.is_empty() {
                self.series[number].waiting.extend(places.map(|place| (chunk, place as u32)));
            }
        }
        self.rows += rows.len() as u64;
        self.unlabelled += rows.iter().filter(|row| !row.is_learned()).count() as u64;
        if !self.own_learners.is_empty() && rows.len() > 0 {
            self.waiting_values += rows.x.len() + rows.y.len() + 4 * rows.len();
            self.waiting.push(rows.into_owned());
        }
        if self.waiting_values >= WAITING_VALUES {
            self.catch_up();
        }
        self.share(&prepared)
    }

    fn check_order(&mut self, rows: &RowChunk) -> Result<()> {
        let is_shared_clock = self.grid.task().table.lateness == Lateness::SharedSteps;
        // Only a run of interleaved rows can begin before the latest step.
        if is_shared_clock && rows.stamps[0].step < self.latest_step {
            fail!(
                Data,
                "the time goes back after {} rows, so learners that series share would forecast from the future; sort the rows by time, or use only the setting sharing=each",
                rows.stamps[0].row
            );
        }
        self.latest_step = rows.stamps[rows.len() - 1].step;
        Ok(())
    }

    /// Adds a series' `rows` to those of each shared trainer, unless they wait for the rest of its
    /// burn-in. Without rows, its stream has ended.
    fn prepare(&mut self, number: usize, rows: Option<&RowChunk>, prepared: &mut [RowChunk]) {
        let burn_in = self.burn_in(number);
        let Some(Preparation { pipeline, scale, learned }) = &mut self.series[number].preparation
        else {
            return;
        };
        let mut clean = rows.and_then(|rows| pipeline.admit(rows.slice(0..rows.len())));
        if let Some(scalers) = pipeline.fit_if_due(rows.is_none()) {
            let lags = self.grid.task().table.target_lags.iter();
            *scale = SeriesScale::new(&scalers[0], lags.map(|lag| (lag.feature, lag.target)));
            clean = pipeline.release(usize::MAX);
        }
        let Some(mut clean) = clean else { return };
        for index in 0..clean.len() {
            clean.stamps.to_mut()[index].in_burn_in = *learned < burn_in;
            *learned += u64::from(clean.row(index).is_learned());
        }
        for (shared, prepared) in self.shared.iter().zip(prepared) {
            if shared.sharing == Sharing::Pooled {
                scale.append(prepared, &clean)
            } else {
                prepared.append(&clean)
            }
        }
    }

    fn share(&mut self, prepared: &[RowChunk]) -> Result<()> {
        let mut each = self.shared.iter_mut().zip(prepared);
        each.try_for_each(|(shared, rows)| shared.trainer.learn_in_pieces(rows, &mut || true))
    }

    /// Trains some of the series whose rows are due, and returns whether there were any.
    pub fn train_step(&mut self) -> Result<bool> {
        let Some(mut next) = self.next_to_train else { return Ok(false) };
        let began = Instant::now();
        let blueprints: HashMap<u64, _> = self
            .templates
            .iter()
            .map(|(&burn_in, template)| (burn_in, template.blueprint()))
            .collect();
        let mut count = 2 * rayon::current_num_threads();
        while next < self.series.len() && began.elapsed() < PIECE_TIME {
            let numbers = next..self.series.len().min(next + count);
            let burn_ins: Vec<u64> = numbers.clone().map(|number| self.burn_in(number)).collect();
            let lot = self.series[numbers.clone()].par_iter_mut().zip(burn_ins);
            lot.filter(|(series, _)| !series.waiting.is_empty()).try_for_each(
                |(series, burn_in)| {
                    let trainer = match &mut series.own {
                        Some(trainer) => trainer,
                        none => none.insert(blueprints[&burn_in].start()?),
                    };
                    if self.is_predicting {
                        trainer.start_predicting();
                    }
                    let places = std::mem::take(&mut series.waiting);
                    trainer.learn_in_pieces(
                        &RowChunk::gathered(&self.waiting, &places),
                        &mut || true,
                    )?;
                    trainer.rest()
                },
            )?;
            next = numbers.end;
            count *= if began.elapsed() < PIECE_TIME / 4 { 2 } else { 1 };
        }
        self.next_to_train = (next < self.series.len()).then_some(next);
        if self.next_to_train.is_none() {
            (self.waiting, self.waiting_values) = (Vec::new(), 0);
        }
        Ok(true)
    }

    /// Makes every waiting row due.
    pub fn catch_up(&mut self) {
        if self.waiting_values > 0 {
            self.next_to_train.get_or_insert(0);
        }
    }

    pub fn wait(&mut self) -> Result<()> {
        self.catch_up();
        while self.train_step()? {}
        self.shared.iter_mut().try_for_each(|shared| shared.trainer.wait())
    }

    pub fn has_work_left(&self) -> bool {
        let is_held = |series: &Series| {
            series.preparation.as_ref().is_some_and(|own| own.pipeline.rows_held() > 0)
        };
        let own = self.series.iter().filter_map(|series| series.own.as_ref());
        let mut trainers = own.chain(self.shared.iter().map(|shared| &shared.trainer));
        self.waiting_values > 0
            || self.series.iter().any(is_held)
            || trainers.any(Trainer::has_work_left)
    }

    pub fn finish(&mut self) -> Result<()> {
        self.wait()?;
        let task = self.grid.task();
        let mut prepared = vec![RowChunk::empty(task.features, task.targets); self.shared.len()];
        (0..self.series.len()).for_each(|number| self.prepare(number, None, &mut prepared));
        self.share(&prepared)?;
        self.trainers().try_for_each(|trainer| trainer.finish().and_then(|()| trainer.rest()))
    }

    /// A series' own learners predict its rows if it has any, and otherwise the first shared ones.
    pub fn start_predicting(&mut self) {
        self.is_predicting = true;
        if self.own_learners.is_empty() {
            self.shared[0].trainer.start_predicting();
        }
    }

    pub fn take_predictions(&mut self) -> Option<Vec<RowPrediction>> {
        let mut all = Vec::new();
        if self.own_learners.is_empty() {
            all = self.shared[0].trainer.take_predictions()?;
            for prediction in all.iter_mut().filter(|_| self.shared[0].sharing == Sharing::Pooled) {
                let scale = &self.series[prediction.series as usize].preparation.as_ref()?.scale;
                scale.undo(&mut prediction.values);
                prediction.half_widths.iter_mut().for_each(|width| *width *= scale.unit());
            }
        } else if self.waiting_values == 0 {
            let own =
                self.series.iter_mut().filter_map(|series| series.own.as_mut()?.take_predictions());
            all.extend(own.flatten());
        } else {
            return None;
        }
        all.sort_unstable_by_key(|prediction| prediction.row);
        Some(all)
    }
}
