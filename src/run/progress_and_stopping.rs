//! Watches over a run: reports progress, saves at intervals, and stops it when asked.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use super::folder::RunFolder;
use super::live_predictions::LivePredictions;
use super::predict::Lines;
use super::run_in_progress::Job;
use crate::engine::Backend;
use crate::engine::gpu::GpuOptions;
use crate::error::{Error, Result};
use crate::source::{Input, StopSignal, Table};
use crate::trainer::Placement;

/// How long to wait for another thread before asking whether to stop.
pub const POLL_TIME: Duration = Duration::from_millis(50);
/// How long a run that must stop goes on with the rows that a pipe has delivered.
const PIPE_GRACE: Duration = Duration::from_secs(2);

/// How far a run has got.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// Rows learned.
    pub rows: u64,
    /// An estimate of the total, if there is one.
    pub expected_rows: Option<u64>,
}

/// How a run is carried out. None of it changes a result.
pub struct Options<'a> {
    /// Where checkpoints and results go.
    pub folder: Option<&'a mut RunFolder>,
    /// The time between checkpoints. It is stretched so that saving takes no more than a tenth of
    /// the run, unless it is zero.
    pub save_every: Duration,
    /// Called several times a second as a rule. If it returns false, the run saves and stops.
    pub watch: Option<&'a mut dyn FnMut(Progress) -> bool>,
    /// Which GPUs to use, if any are.
    pub gpu: GpuOptions,
    /// Whether the leaders go over the input again, for AUC, calibration and weights over time.
    pub second_pass: bool,
    /// Whether to keep the checkpoint in memory, so that the run can be saved later.
    pub savable: bool,
    /// Takes a header, and then a line for each row of a sweep's input, with what a mixture of the
    /// leaders predicted before its target was learned.
    pub predictions: Option<Lines<'a>>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            folder: None,
            save_every: Duration::from_secs(60),
            watch: None,
            gpu: GpuOptions::default(),
            second_pass: true,
            savable: false,
            predictions: None,
        }
    }
}

pub struct Monitor<'a> {
    pub options: Options<'a>,
    pub progress: Progress,
    pub started: Instant,
    /// Seconds until the learners were ready.
    pub setup_seconds: f64,
    /// Raised once the run has been asked to stop.
    pub stop: StopSignal,
    /// When it must have stopped by, once it has been asked to.
    deadline: Option<Instant>,
    /// Whether it is reading rows that cannot be read again.
    pub reads_pipe: bool,
    predictions: Option<LivePredictions>,
    next_save: Instant,
    /// The rows in the last checkpoint of this process.
    saved_rows: Option<u64>,
}

impl<'a> Monitor<'a> {
    pub fn new(mut options: Options<'a>) -> Self {
        // Any longer could overflow an `Instant`.
        options.save_every = options.save_every.min(Duration::from_secs(1 << 30));
        Self {
            next_save: Instant::now() + options.save_every,
            options,
            progress: Progress::default(),
            started: Instant::now(),
            setup_seconds: 0.0,
            stop: StopSignal::default(),
            deadline: None,
            reads_pipe: false,
            predictions: None,
            saved_rows: None,
        }
    }

    pub fn placement(&self, backend: Backend) -> Placement {
        Placement {
            backend,
            gpu: self.options.gpu.clone(),
            expected_rows: self.progress.expected_rows,
        }
    }

    /// Fails if the run must stop.
    pub fn check(&mut self) -> Result<()> {
        if self.deadline.is_none()
            && self.options.watch.as_mut().is_some_and(|watch| !watch(self.progress))
        {
            self.stop.raise();
            self.deadline = Some(Instant::now() + PIPE_GRACE);
        }
        match self.deadline {
            Some(deadline) if !self.reads_pipe || Instant::now() >= deadline => {
                Err(Error::Interrupted)
            }
            _ => Ok(()),
        }
    }

    /// Opens and scans `input` on another thread, so that the run can be stopped meanwhile.
    pub fn while_reading<T: Send + 'static>(
        &mut self,
        input: &Input,
        work: impl FnOnce(StopSignal) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.reads_pipe = !input.is_lasting();
        let stop = self.stop.clone();
        let (sender, outcome) = channel();
        let worker = std::thread::spawn(move || _ = sender.send(work(stop)));
        loop {
            match outcome.recv_timeout(POLL_TIME) {
                // What is wrong with a pipe that was cut off is that it was cut off.
                Ok(Err(_)) if self.stop.is_raised() => return Err(Error::Interrupted),
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => self.check()?,
                Err(RecvTimeoutError::Disconnected) => {
                    std::panic::resume_unwind(worker.join().unwrap_err())
                }
            }
        }
    }

    /// Call it before the job learns from `source`.
    pub fn start_predicting(&mut self, job: &mut Job, source: &Table) -> Result<()> {
        let lines = self.options.predictions.as_mut();
        self.predictions =
            lines.map(|lines| LivePredictions::start(job, source, lines)).transpose()?;
        Ok(())
    }

    /// Gives any lines of predictions that are ready. The job has just `taken` some rows of cells.
    pub fn predict(&mut self, job: &mut Job, taken: &[f64]) -> Result<()> {
        let (Some(predictions), Some(lines)) =
            (&mut self.predictions, &mut self.options.predictions)
        else {
            return Ok(());
        };
        let first = job.record.last_span().rest().start - (taken.len() / job.width()) as u64;
        predictions.add_rows(job, taken, first);
        predictions.write(job, lines)
    }

    /// Call wherever the job could be resumed from. Fails, without saving, if the run must stop.
    pub fn pause(&mut self, job: &mut Job, taken: &[f64]) -> Result<()> {
        self.predict(job, taken)?;
        self.progress.rows = job.trainer.rows();
        self.check()?;
        if Instant::now() >= self.next_save && self.progress.rows > 0 {
            self.save(job.saved_rows(), &mut |out| job.save(out))?;
        }
        Ok(())
    }

    /// Writes a checkpoint of `rows` rows, if there is a folder.
    pub fn save(&mut self, rows: u64, write: super::folder::Fill) -> Result<()> {
        let Some(folder) = &mut self.options.folder else { return Ok(()) };
        let began = Instant::now();
        folder.save_checkpoint(write)?;
        let every = self.options.save_every;
        self.next_save =
            Instant::now() + if every.is_zero() { every } else { every.max(10 * began.elapsed()) };
        self.saved_rows = Some(rows);
        Ok(())
    }

    /// Adds to an error what can be resumed.
    pub fn explain(&self, cause: Error) -> Error {
        match (&self.options.folder, self.saved_rows) {
            (Some(folder), Some(rows)) => {
                Error::Saved { cause: Box::new(cause), rows, folder: folder.path().into() }
            }
            _ => cause,
        }
    }
}
