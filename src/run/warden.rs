//! Watches over a run: reports progress, saves at intervals, and saves when it must stop.

use std::time::{Duration, Instant};

use super::folder::RunFolder;
use super::job::Job;
use crate::engine::gpu::GpuOptions;
use crate::error::{Error, Result};

/// How far a run has got.
#[derive(Clone, Copy, Debug, Default)]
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
    /// Without a folder: whether to keep a checkpoint in memory, so that the run can be saved later.
    pub savable: bool,
}

impl Default for Options<'_> {
    fn default() -> Self {
        let (save_every, gpu) = (Duration::from_secs(60), GpuOptions::default());
        Self { folder: None, save_every, watch: None, gpu, second_pass: true, savable: false }
    }
}

pub struct Warden<'a> {
    pub options: Options<'a>,
    pub progress: Progress,
    pub started: Instant,
    /// Seconds until the learners were ready.
    pub setup: f64,
    next_save: Instant,
    /// The rows in the last checkpoint of this process.
    saved_rows: Option<u64>,
}

impl<'a> Warden<'a> {
    pub fn new(mut options: Options<'a>) -> Self {
        // Any longer could overflow an `Instant`.
        options.save_every = options.save_every.min(Duration::from_secs(1 << 30));
        let started = Instant::now();
        let next_save = started + options.save_every;
        Self {
            options,
            progress: Progress::default(),
            started,
            setup: 0.0,
            next_save,
            saved_rows: None,
        }
    }

    /// Fails if the watcher wants the run to stop.
    pub fn ask(&mut self) -> Result<()> {
        let go_on = self.options.watch.as_mut().is_none_or(|watch| watch(self.progress));
        if go_on { Ok(()) } else { Err(Error::Interrupted) }
    }

    /// Call wherever the job could be resumed from.
    pub fn pause(&mut self, job: &mut Job) -> Result<()> {
        self.progress.rows = job.rows();
        if let Err(stop) = self.ask() {
            return Err(self.stop(job, stop));
        }
        if Instant::now() >= self.next_save { self.save(job) } else { Ok(()) }
    }

    /// Saves a job that cannot go on, unless it has done nothing, and returns the reason.
    pub fn stop(&mut self, job: &mut Job, cause: Error) -> Error {
        if job.rows() == 0 { cause } else { self.save(job).err().unwrap_or(cause) }
    }

    pub fn save(&mut self, job: &mut Job) -> Result<()> {
        let (Some(folder), began) = (&mut self.options.folder, Instant::now()) else {
            return Ok(());
        };
        folder.save_checkpoint(&mut |out| job.save(out))?;
        let every = self.options.save_every;
        self.next_save =
            Instant::now() + if every.is_zero() { every } else { every.max(10 * began.elapsed()) };
        self.saved_rows = Some(job.rows());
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
