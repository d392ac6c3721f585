//! The run folder: who may write it, and how each write leaves it whole.

use std::fs::{self, File, TryLockError};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::error::{AtPath, Result, fail};
use crate::pool::checkpoint::Snapshot;

pub const CHECKPOINT: &str = "checkpoint.bin";
/// The learners after the end of the stream, where that differs from the checkpoint.
pub const FINISHED: &str = "finished.bin";
pub const RECORD: &str = "run.json";
pub const REPORT: &str = "report.html";
/// `run.json` is last into place and first out, so a folder that has it has all of them.
const RESULTS: [&str; 11] = [
    FINISHED,
    "summary.csv",
    "curves.npy",
    "weights.npy",
    "weights_sd.npy",
    "traces.npy",
    "dimensions.csv",
    "rollouts.csv",
    "model.safetensors",
    REPORT,
    RECORD,
];
const LOCK: &str = ".lock";
const ASIDE: &str = ".writing";

/// What fills a file.
pub type Fill<'a> = &'a mut dyn FnMut(&mut dyn Write) -> Result<()>;

/// A run's folder, held against other processes until it is dropped.
#[derive(Debug)]
pub struct RunFolder {
    path: PathBuf,
    /// Whether the results in it are another run's.
    foreign: bool,
    /// Whether it did not exist before.
    made: bool,
    _lock: File,
}

impl RunFolder {
    /// Takes a folder for a new run. It must hold no run, unless `overwrite` allows it; one that it
    /// holds stays until the new run first saves.
    pub fn create(path: &Path, overwrite: bool) -> Result<Self> {
        let check = || match RESULTS
            .iter()
            .chain(&[CHECKPOINT])
            .find(|name| !overwrite && path.join(name).exists())
        {
            Some(name) => fail!(
                Invalid,
                "{} already holds {name}; choose another --out, add --overwrite, or use --resume",
                path.display()
            ),
            None => Ok(()),
        };
        let made = !path.exists();
        check()?;
        fs::create_dir_all(path).at(path)?;
        let folder = Self { _lock: lock(path)?, path: path.to_owned(), foreign: true, made };
        check().map(|()| folder)
    }

    /// Takes the folder of an earlier run.
    pub fn reopen(path: &Path) -> Result<Self> {
        check_has_checkpoint(path)?;
        Ok(Self { _lock: lock(path)?, path: path.to_owned(), foreign: false, made: false })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn save_checkpoint(&mut self, fill: Fill) -> Result<()> {
        self.write_aside(CHECKPOINT, fill)?;
        self.remove(if self.foreign { &RESULTS } else { &[FINISHED] })?;
        self.foreign = false;
        self.move_in(CHECKPOINT)
    }

    /// Writes a file where nothing reads it.
    pub(super) fn write_aside(&self, name: &str, fill: Fill) -> Result<()> {
        let (aside, shown) = (self.path.join(ASIDE), self.path.join(name));
        fs::create_dir_all(&aside).at(&self.path)?;
        let mut out = BufWriter::new(File::create(aside.join(name)).at(&shown)?);
        fill(&mut out).map_err(|error| error.in_file(&shown))?;
        out.flush().at(&shown)?;
        // Every other file can be made again from the checkpoint.
        if name == CHECKPOINT { out.get_ref().sync_data().at(&shown) } else { Ok(()) }
    }

    /// Replaces all results by those that were written aside.
    pub(super) fn publish(&self) -> Result<()> {
        self.remove(&RESULTS)?;
        let mut written = RESULTS.iter().filter(|name| self.path.join(ASIDE).join(name).exists());
        written.try_for_each(|name| self.move_in(name))
    }

    pub(super) fn move_in(&self, name: &str) -> Result<()> {
        fs::rename(self.path.join(ASIDE).join(name), self.path.join(name)).at(&self.path.join(name))
    }

    fn remove(&self, names: &[&str]) -> Result<()> {
        let mut present =
            names.iter().rev().map(|name| self.path.join(name)).filter(|path| path.exists());
        present.try_for_each(|path| fs::remove_file(&path).at(&path))
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        // Tidying only: whatever stays is cleared by the next writer.
        let _ = fs::remove_dir_all(self.path.join(ASIDE));
        if !self.path.join(CHECKPOINT).exists() {
            let _ = fs::remove_file(self.path.join(LOCK));
            let _ = self.made.then(|| fs::remove_dir(&self.path));
        }
    }
}

fn lock(path: &Path) -> Result<File> {
    let file = File::options().create(true).append(true).open(path.join(LOCK)).at(path)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            fail!(Invalid, "another process is writing {}", path.display())
        }
        Err(TryLockError::Error(error)) => return Err(error).at(path),
    }
    // Left by a process that was killed.
    let _ = fs::remove_dir_all(path.join(ASIDE));
    Ok(file)
}

fn check_has_checkpoint(folder: &Path) -> Result<()> {
    if !folder.join(CHECKPOINT).is_file() {
        fail!(Data, "{} is not a run folder: it has no {CHECKPOINT}", folder.display());
    }
    Ok(())
}

pub fn read_snapshot(folder: &Path, name: &str) -> Result<Snapshot> {
    check_has_checkpoint(folder)?;
    let path = folder.join(name);
    Snapshot::from_bytes(fs::read(&path).at(&path)?).map_err(|error| error.in_file(&path))
}
