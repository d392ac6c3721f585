//! A whole run: the one place where source, features, learners and results are joined.

mod command;
mod files;
pub(crate) mod folder;
pub(crate) mod job;
pub(crate) mod leaders;
mod merge;
mod modelling;
mod passage;
pub(crate) mod predict;
pub(crate) mod spec;
pub(crate) mod survey;
mod sweeping;
mod terms;
pub(crate) mod warden;

use std::ops::Range;
use std::path::Path;

use folder::{CHECKPOINT, FINISHED, RECORD, read_snapshot};
use job::{Job, Learners, Names};
use leaders::{Leaders, second_pass};
pub use merge::merge;
use passage::{go_on, rebind};
use serde::{Deserialize, Serialize};
use spec::Spec;
use warden::{Options, Warden};

use crate::engine::{Backend, Device};
use crate::ensemble::Ensemble;
use crate::error::{Result, fail, listed};
use crate::pool::Placement;
use crate::pool::checkpoint::Snapshot;
use crate::results::Results;
use crate::results::traces::Traces;
use crate::results::verdict::Verdict;
use crate::source::Input;
use crate::sweep::Sweep;

/// Wall-clock seconds of the process that finished the run.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Timings {
    /// Looking at the input, opening the back end and compiling.
    pub setup: f64,
    /// Streaming the rows through the learners.
    pub learning: f64,
    /// Saving, ending the stream, and reading the results back.
    pub gathering: f64,
}

/// A finished run.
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
    /// What to make of that.
    pub verdict: Verdict,
    /// More about the best few.
    pub leaders: Leaders,
    /// The weights of `spec.trace` over time.
    pub traces: Traces,
    /// How long it took.
    pub timings: Timings,
    pub(crate) job: Job,
    /// Whether ending the stream taught the learners more than the checkpoint holds.
    went_further: bool,
    /// From before the end of the stream, if it is to be saved later.
    checkpoint: Option<Snapshot>,
}

/// How a stored run goes on.
#[derive(Clone, Debug, Default)]
pub struct Resumption {
    /// The last input by default. One that begins as an earlier input did is read from where that
    /// was left, and any other from its first row.
    pub input: Option<Input>,
    /// Exactly which of its rows to read.
    pub rows: Option<Range<u64>>,
    /// What it last ran on, by default.
    pub backend: Option<Backend>,
    /// Settings that the caller expects it to have. Any that differs is an error.
    pub expected: Option<Spec>,
}

/// Runs `spec`, reading on one thread while the learners compute.
pub fn run(spec: &Spec, options: Options) -> Result<Run> {
    let mut warden = Warden::new(options);
    let job = match &spec.ensemble {
        Some(modelling) => modelling::start(spec, modelling, &mut warden),
        None => sweeping::start(spec, &mut warden),
    };
    job.and_then(|job| conclude(job, &mut warden)).map_err(|error| warden.explain(error))
}

/// Continues the run in `options.folder`, in place.
pub fn resume(resumption: &Resumption, options: Options) -> Result<Run> {
    let mut warden = Warden::new(options);
    let job = take_up(resumption, &mut warden);
    job.and_then(|job| conclude(job, &mut warden)).map_err(|error| warden.explain(error))
}

fn take_up(resumption: &Resumption, warden: &mut Warden) -> Result<Job> {
    let Some(folder) = warden.options.folder.as_ref().map(|folder| folder.path()) else {
        fail!(Invalid, "a run is resumed from its folder, and none was given");
    };
    let place = |ran| Placement {
        backend: resumption.backend.unwrap_or(ran),
        gpu: warden.options.gpu.clone(),
        expected_rows: None,
    };
    let loaded = Job::load(&read_snapshot(folder, CHECKPOINT)?, &place);
    let (mut job, _) = loaded.map_err(|error| error.in_file(&folder.join(CHECKPOINT)))?;
    let record = &job.record;
    if let Some(expected) = &resumption.expected {
        let (stored, command) = (record.spec.flags(), record.spec.command());
        if expected.ensemble.is_some() != record.spec.ensemble.is_some() {
            fail!(Invalid, "{} holds another kind of run: {command}", folder.display());
        }
        if let Some((flag, _)) = expected.flags().into_iter().find(|flag| !stored.contains(flag)) {
            fail!(
                Invalid,
                "--resume keeps the stored settings, and {flag} differs from them: {command}"
            );
        }
    }
    let last = record.passages.last().map_or(&record.spec.input, |passage| &passage.input);
    let input = resumption.input.as_ref().unwrap_or(last).clone();
    let source = input.open(&crate::source::OpenOptions {
        known_columns: record.columns.clone(),
        ..(&record.spec.text).into()
    })?;
    let (wanted, rows) = (rebind(job.wanted(), &record.columns, source.columns())?, job.rows());

    let was_complete = std::mem::replace(&mut job.record.complete, false);
    let passages = &mut job.record.passages;
    if let Learners::Ensemble(_, walk) = &mut job.learners {
        if was_complete {
            go_on(passages, &input, resumption.rows.clone(), &*source, &wanted)?;
            // What is new becomes a passage of its own, which can be read again from its start.
            if let Some(rest) = passages.last().filter(|last| last.rows > 0).map(|last| last.rest())
            {
                passages.push(passage::Passage::new(&input, Some(rest))?);
            }
            (walk.before, walk.given) = (walk.after.clone(), rows);
        } else if let Some(last) = passages.pop() {
            if !last.is_in(&*source, &wanted)? || resumption.rows.is_some() {
                fail!(
                    Invalid,
                    "the run was stopped partway through its last input; resume it on that, without --rows"
                );
            }
            passages.push(passage::Passage::new(&input, Some(last.start..last.rest().start))?);
        }
        walk.after = walk.before.clone();
        let last = passages.len() - 1;
        let episodes = modelling::load(&*source, wanted, &mut passages[last], &mut walk.after)?;
        modelling::teach(&mut job, &episodes, warden)?;
    } else {
        go_on(passages, &input, resumption.rows.clone(), &*source, &wanted)?;
        let rest = passages[passages.len() - 1].rest();
        let blocks = sweeping::read(&*source, wanted, rest, job.grid(), rows, warden)?;
        sweeping::stream(&mut job, &blocks, warden)?;
    }
    Ok(job)
}

/// Saves the job as the stream leaves it, then ends the stream and writes the results.
fn conclude(mut job: Job, warden: &mut Warden) -> Result<Run> {
    if let Learners::Sweep(sweep, _) = &mut job.learners {
        sweep.wait()?;
        if (1..=sweep.pool.intake.unlabelled).contains(&sweep.pool.intake.rows()) {
            fail!(Data, "no row has a value for {}", listed(&job.record.names.targets));
        }
    }
    let learned = warden.started.elapsed().as_secs_f64();
    job.record.complete = true;
    warden.save(&mut job)?;
    let mut checkpoint = (warden.options.savable && warden.options.folder.is_none()).then(Vec::new);
    checkpoint.iter_mut().try_for_each(|bytes| job.save(bytes))?;

    let (went_further, device) = (job.has_work_left(), job.device());
    let mut run = Run::finish(job, device, went_further, &mut || warden.ask())?;
    let gathering = warden.started.elapsed().as_secs_f64() - learned;
    run.timings = Timings { setup: warden.setup, learning: learned - warden.setup, gathering };
    run.checkpoint = checkpoint.map(Snapshot);
    run.complete(warden)?;
    Ok(run)
}

impl Run {
    /// The run in a folder. One that was interrupted is taken as far as it got.
    pub fn open(folder: &Path) -> Result<Self> {
        let ended = folder.join(FINISHED).exists();
        let (job, device) = Job::read(folder, if ended { FINISHED } else { CHECKPOINT })?;
        let went_further = ended || job.has_work_left();
        let mut run = Self::finish(job, device, went_further, &mut || Ok(()))?;

        #[derive(Deserialize)]
        struct Written {
            rows: u64,
            device: Device,
            timings: Timings,
            leaders: Leaders,
        }
        // An interrupted run has none, or that of an earlier finish.
        let written = std::fs::read(folder.join(RECORD))
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Written>(&bytes).ok());
        if let Some(written) = written.filter(|written| written.rows == run.results.rows) {
            (run.device, run.timings, run.leaders) =
                (written.device, written.timings, written.leaders);
        }
        Ok(run)
    }

    fn finish(
        mut job: Job,
        device: Device,
        went_further: bool,
        between_epochs: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Self> {
        let (results, mut traces) = (job.finish(between_epochs)?, job.record.traces.clone());
        if let Learners::Sweep(sweep, _) = &mut job.learners {
            sweeping::trace(&mut sweep.pool, &mut traces)?;
        }
        Ok(Self {
            spec: job.record.spec.clone(),
            names: job.record.names.clone(),
            notes: job.notes(),
            verdict: Verdict::new(&results),
            leaders: Leaders::default(),
            timings: Timings::default(),
            checkpoint: None,
            device,
            results,
            traces,
            job,
            went_further,
        })
    }

    /// Makes the second pass, and writes the results if there is a folder.
    fn complete(&mut self, warden: &mut Warden) -> Result<()> {
        if warden.options.second_pass {
            match second_pass(&self.job, &self.results, &self.verdict, warden)? {
                Some(leaders) => self.leaders = leaders,
                None if self.names.classes.is_empty() => {}
                None => self.notes.push("AUC, the Brier score and calibration need a second pass, and the input cannot be read again".into()),
            }
        }
        warden.options.folder.as_ref().map_or(Ok(()), |folder| self.write_results(folder))
    }

    /// Its learners, if it is a sweep.
    pub fn sweep(&mut self) -> Option<&mut Sweep> {
        if let Learners::Sweep(sweep, _) = &mut self.job.learners { Some(sweep) } else { None }
    }

    /// Its ensembles, if it is not.
    pub fn ensemble(&mut self) -> Option<&mut Ensemble> {
        if let Learners::Ensemble(ensemble, _) = &mut self.job.learners {
            Some(ensemble)
        } else {
            None
        }
    }

    /// The learner that has this number in `summary.csv`, or the winner. It has not diverged.
    pub fn choose(&self, number: Option<usize>) -> Result<usize> {
        let grid = &self.results.grid;
        let learner = match number.map(|number| (number, grid.numbered(number))) {
            Some((number, None)) => {
                fail!(Invalid, "the run has no learner {number}; see its summary.csv")
            }
            Some((_, Some(learner))) => learner,
            None => self.verdict.winner,
        };
        if let Some(row) = self.results.diverged_at(learner) {
            fail!(
                Invalid,
                "learner {} diverged at row {row}, so it cannot be used",
                grid.number(learner)
            );
        }
        Ok(learner)
    }
}
