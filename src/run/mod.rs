//! A whole run: the one place where an input, a trainer and the output meet.

pub(crate) mod column_stats;
mod discrete_actions;
mod ensemble_plan;
mod export;
mod feature_sets;
pub(crate) mod folder;
mod how_to_reproduce;
mod input_span;
mod live_predictions;
pub(crate) mod live_run;
mod merge;
mod misleading_input;
pub(crate) mod packing;
mod plan;
pub(crate) mod predict;
pub(crate) mod prediction_file;
mod predictor;
pub(crate) mod progress_and_stopping;
mod reading;
mod result_files;
mod resume;
mod rollout_schedule;
mod run_in_progress;
mod second_pass;
mod series_ends;
mod stale_lags;
mod sweep_plan;
mod test_inputs;
mod timeline;
mod training;

use std::path::Path;

use bytemuck::TransparentWrapper;
use folder::{CHECKPOINT, FINISHED, RECORD, REPLACEMENT, read_snapshot};
pub use merge::merge;
pub use plan::count_learners;
use progress_and_stopping::{Monitor, Options};
pub use resume::Resumption;
use run_in_progress::Job;
use serde::Deserialize;

use crate::analysis::outcome::{Leaders, Names, Outcome, Timings};
use crate::analysis::verdict::Verdict;
use crate::analysis::weight_traces::Traces;
use crate::engine::Device;
use crate::ensemble::Ensemble;
use crate::error::{Result, fail, listed};
use crate::format::Snapshot;
use crate::output::findings::{Finding, findings, unfinished};
use crate::output::run_json::run_json;
use crate::scoring::results::Results;
use crate::spec::Spec;
use crate::sweep::Sweep;

const BEING_REPLACED: &str = "a later run, which is to replace this one, is unfinished; `resume` goes on with that, and deleting replacement.bin gives it up";

/// A run that has finished, or one that was stopped and has been opened as it stood.
#[non_exhaustive]
pub struct Run {
    /// What was asked for.
    pub spec: Spec,
    /// The names of the features, targets and classes.
    pub names: Names,
    /// What the user should know: columns left out, values filled in, and the like.
    pub notes: Vec<String>,
    /// What it ran on.
    pub device: Device,
    /// What it found.
    pub results: Results,
    /// What to make of the results.
    pub verdict: Verdict,
    /// More about the best few learners.
    pub leaders: Leaders,
    /// The weights of `spec.trace` over time.
    pub traces: Traces,
    /// How long it took.
    pub timings: Timings,
    /// Whether it learned all that it was asked to.
    pub finished: bool,
    job: Job,
    /// Whether ending the stream taught the learners more than the checkpoint holds.
    went_further: bool,
    /// From before the end of the stream, if the run is to be saved later.
    checkpoint: Option<Snapshot>,
}

/// Runs `spec`, reading on one thread while the learners compute.
pub fn run(spec: &Spec, options: Options) -> Result<Run> {
    let mut monitor = Monitor::new(options);
    let job = plan::start(spec, &mut monitor);
    job.and_then(|job| conclude(job, &mut monitor)).map_err(|error| monitor.explain(error))
}

/// Continues the run in `options.folder`, in place.
pub fn resume(resumption: &Resumption, options: Options) -> Result<Run> {
    let mut monitor = Monitor::new(options);
    let job = resume::take_up(resumption, &mut monitor);
    job.and_then(|job| conclude(job, &mut monitor)).map_err(|error| monitor.explain(error))
}

/// Saves the job as the stream leaves it, then ends the stream and writes the results.
fn conclude(mut job: Job, monitor: &mut Monitor) -> Result<Run> {
    job.trainer.wait()?;
    if job.trainer.rows() > 0 && job.trainer.unlabelled_rows() == job.trainer.rows() {
        let weight =
            if job.record.spec.columns.weight.is_some() { " and a weight above 0" } else { "" };
        fail!(Data, "no row has a value for {}{weight}", listed(&job.record.names.targets));
    }
    let learned = monitor.started.elapsed().as_secs_f64();
    monitor.reads_pipe = false;
    job.record.complete = true;
    let checkpoint =
        monitor.options.savable.then(|| Snapshot::take(|out| job.save(out))).transpose()?;
    monitor.save(job.saved_rows(), &mut |out| match &checkpoint {
        Some(checkpoint) => Ok(out.write_all(checkpoint.as_bytes())?),
        None => job.save(out),
    })?;

    let went_further = job.has_work_left();
    job.finish(monitor)?;
    let device = job.trainer.device();
    let mut run = Run { checkpoint, ..Run::new(job, device, went_further)? };
    run.timings = Timings {
        setup: monitor.setup_seconds,
        learning: learned - monitor.setup_seconds,
        gathering: monitor.started.elapsed().as_secs_f64() - learned,
    };
    run.make_second_pass(monitor)?;
    monitor.options.folder.iter_mut().try_for_each(|folder| run.write_results(folder))?;
    Ok(run)
}

impl Run {
    /// The run in a folder. Nothing is trained, so one that was stopped is as it stood.
    pub fn open(folder: &Path) -> Result<Self> {
        let went_further = folder.join(FINISHED).exists();
        let (job, device) =
            Job::read_on_host(folder, if went_further { FINISHED } else { CHECKPOINT })?;
        let record = std::fs::read(folder.join(RECORD)).unwrap_or_default();
        let mut run = Self::of_stored(job, device, went_further, &record)?;
        if folder.join(REPLACEMENT).exists() {
            run.notes.push(BEING_REPLACED.into());
        }
        Ok(run)
    }

    /// `record` is the text of its `run.json`.
    fn of_stored(mut job: Job, device: Device, went_further: bool, record: &[u8]) -> Result<Self> {
        if job.record.complete && !job.has_work_left() {
            job.trainer.finish()?;
        }
        let run = Self::new(job, device, went_further)?;

        #[derive(Deserialize)]
        struct Written {
            rows: u64,
            device: Device,
            timings: Timings,
            leaders: Leaders,
        }
        // A run that was stopped has no record, or that of an earlier finish.
        Ok(match serde_json::from_slice(record).ok() {
            Some(Written { rows, device, timings, leaders })
                if run.finished && rows == run.results.rows =>
            {
                Self { device, timings, leaders, ..run }
            }
            _ => run,
        })
    }

    /// As [`open`](Self::open), and it can be [`save`](Self::save)d elsewhere.
    pub fn open_savable(folder: &Path) -> Result<Self> {
        Ok(Self { checkpoint: Some(read_snapshot(folder, CHECKPOINT)?), ..Self::open(folder)? })
    }

    fn new(mut job: Job, device: Device, went_further: bool) -> Result<Self> {
        let results = job.trainer.results()?;
        let mut traces = job.record.traces.clone();
        traces.record(&mut job.trainer)?;
        Ok(Self {
            spec: job.record.spec.clone(),
            names: job.record.names.clone(),
            notes: job.notes(),
            verdict: Verdict::new(&results),
            leaders: Leaders::default(),
            timings: Timings::default(),
            finished: job.trainer.has_ended(),
            checkpoint: None,
            device,
            results,
            traces,
            job,
            went_further,
        })
    }

    fn make_second_pass(&mut self, monitor: &mut Monitor) -> Result<()> {
        if monitor.options.second_pass {
            match second_pass::second_pass(self, monitor)? {
                Some(leaders) => self.leaders = leaders,
                None if self.names.classes.is_empty() => {}
                None => self.notes.push("AUC, the Brier score and calibration need a second pass, and the input cannot be read again".into()),
            }
        }
        Ok(())
    }

    fn outcome(&self) -> Outcome<'_> {
        Outcome {
            spec: &self.spec,
            rerun: self.job.rerun(),
            giveaways: &self.job.record.giveaways,
            names: &self.names,
            notes: &self.notes,
            device: &self.device,
            results: &self.results,
            verdict: &self.verdict,
            leaders: &self.leaders,
            traces: &self.traces,
            timings: &self.timings,
            finished: self.finished,
            tests: self.job.trainer.tests(),
            ensembles: self.job.trainer.reported_ensemble_scores(),
        }
    }

    /// What it shows, the answer first. `spell` is from [`option_spelling`](crate::option_spelling).
    pub fn findings(&self, spell: fn(&str) -> String) -> Vec<Finding> {
        findings(&self.outcome(), spell)
    }

    /// What whoever uses its models should be told: that it is unfinished, or is being replaced.
    pub fn warnings(&self) -> Vec<String> {
        let replaced = self.notes.iter().filter(|note| *note == BEING_REPLACED).cloned();
        (!self.finished)
            .then(|| unfinished(self.results.rows))
            .into_iter()
            .chain(replaced)
            .collect()
    }

    /// What `run.json` holds.
    pub fn record(&self) -> serde_json::Value {
        run_json(&self.outcome(), &self.file_names())
    }

    /// Writes what `report.html` holds.
    #[cfg(feature = "report")]
    pub fn write_page(&self, out: &mut dyn std::io::Write) -> Result<()> {
        crate::output::page::write_report(&self.outcome(), out)
    }

    /// Its learners, if it is a sweep.
    pub fn sweep(&mut self) -> Option<&mut Sweep> {
        self.spec.ensemble.is_none().then(|| Sweep::wrap_mut(&mut self.job.trainer))
    }

    /// Its ensembles, if it is a run of those.
    pub fn ensemble(&mut self) -> Option<&mut Ensemble> {
        self.spec.ensemble.is_some().then(|| Ensemble::wrap_mut(&mut self.job.trainer))
    }

    /// The learner that has this number in `summary.csv`, or the one to freeze. It has learned something,
    /// and has not diverged.
    pub fn choose(&self, number: Option<usize>) -> Result<usize> {
        let grid = &self.results.grid;
        let learner = match number.map(|number| (number, grid.numbered(number))) {
            Some((number, None)) => {
                fail!(Invalid, "the run has no learner {number}; see its summary.csv")
            }
            Some((_, Some(learner))) => learner,
            None => self.verdict.to_freeze,
        };
        let number = grid.number(learner);
        if let Some(row) = self.results.diverged_at(learner) {
            fail!(Invalid, "learner {number} diverged at row {row}, so it cannot be used");
        } else if !self.job.trainer.has_learned(learner)? {
            let advice = if self.finished {
                ""
            } else {
                "; the run is unfinished, and `resume` goes on with it"
            };
            fail!(Invalid, "learner {number} has learned nothing, so it cannot be used{advice}");
        }
        Ok(learner)
    }

    /// Gives the lines of `tests.csv`.
    pub fn tests(&self, lines: predict::Lines) -> Result<()> {
        crate::output::ensemble_csv::test_lines(&self.outcome(), lines)
    }

    /// The ensemble that has this number in `summary.csv`, or the winner, as a safetensors file.
    pub fn safetensors(&mut self, number: Option<usize>) -> Result<Vec<u8>> {
        let learner = self.choose(number)?;
        self.job.trainer.safetensors(learner)
    }
}
