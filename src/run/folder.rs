//! The run folder: who may write it, which of its files are a run's, and how each write leaves it whole.

use std::fs::{self, File, TryLockError};
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use crate::error::{AtPath, Result, fail};
use crate::format::{MAGIC, Snapshot, version_1};

pub const CHECKPOINT: &str = "checkpoint.bin";
/// The learners after the end of the stream, where that differs from the checkpoint.
pub const FINISHED: &str = "finished.bin";
/// The checkpoint of a run that takes the place of the folder's run once it has finished.
pub const REPLACEMENT: &str = "replacement.bin";
pub const RECORD: &str = "run.json";
pub const REPORT: &str = "report.html";
/// What any run can write beside its checkpoint. `run.json` is last into place and first out, so a
/// folder that has it has all of them.
const RESULTS: [&str; 14] = [
    FINISHED,
    "summary.csv",
    "curves.npy",
    "weights.npy",
    "weights_sd.npy",
    "traces.npy",
    "series.csv",
    "dimensions.csv",
    "rollouts.csv",
    "updates.npy",
    "tests.csv",
    "model.safetensors",
    REPORT,
    RECORD,
];
const LOCK: &str = ".lock";
/// The subfolder in which files are written before they are moved into place.
const STAGING: &str = ".writing";

/// What fills a file.
pub type Fill<'a> = &'a mut dyn FnMut(&mut dyn Write) -> Result<()>;

/// A run's folder, held against other processes until it is dropped.
#[derive(Debug)]
pub struct RunFolder {
    path: PathBuf,
    /// Whether the run that is being written will take the place of another.
    replacing: bool,
    /// Whether it did not exist before.
    made: bool,
    _lock: File,
}

impl RunFolder {
    /// Takes a folder for a new run. It must hold no run, unless `overwrite` allows it; one that it
    /// holds stays whole until the new run has finished.
    pub fn create(path: &Path, overwrite: bool) -> Result<Self> {
        let check = || match !files_of_run(path).is_empty() {
            true if !overwrite => fail!(
                Invalid,
                "{} already holds a run; choose another `out`, add `overwrite=true`, or use `resume`",
                path.display()
            ),
            holds_run => Ok(holds_run),
        };
        let made = !path.exists();
        check()?;
        fs::create_dir_all(path).at(path)?;
        let mut folder = Self { _lock: lock(path)?, path: path.to_owned(), replacing: false, made };
        folder.replacing = check()?;
        Ok(folder)
    }

    /// Takes the folder of an earlier run.
    pub fn reopen(path: &Path) -> Result<Self> {
        if !is_snapshot(&path.join(REPLACEMENT)) {
            check_has_checkpoint(path)?;
        }
        let _lock = lock(path)?;
        let replacing = is_snapshot(&path.join(REPLACEMENT));
        Ok(Self { _lock, path: path.to_owned(), replacing, made: false })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes what a process that is about to exit has half written in the folder at `path`.
    pub fn tidy(path: &Path) {
        // Whatever stays is cleared by the next writer.
        for name in RESULTS.iter().chain(&[CHECKPOINT, REPLACEMENT]) {
            let _ = fs::remove_file(path.join(STAGING).join(name));
        }
        let _ = fs::remove_dir(path.join(STAGING));
    }

    /// The checkpoint of the run that is being written.
    pub(super) fn checkpoint_name(&self) -> &'static str {
        if self.replacing { REPLACEMENT } else { CHECKPOINT }
    }

    /// From now on, what is written is a new run.
    pub(super) fn begin_replacement(&mut self) {
        self.replacing = true;
    }

    /// Fails if writing the results `names` would destroy a file that no run wrote, or one of `inputs`.
    pub(super) fn claim(&self, names: &[&'static str], inputs: &[PathBuf]) -> Result<()> {
        let owned = files_of_run(&self.path);
        let inputs: Vec<PathBuf> =
            inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
        let always = [self.checkpoint_name(), CHECKPOINT, FINISHED, RECORD];
        for name in names.iter().chain(&always).chain(&owned) {
            let path = self.path.join(name);
            let fault = if path.canonicalize().is_ok_and(|path| inputs.contains(&path)) {
                "is the input, and the run would replace it;"
            } else if path.symlink_metadata().is_ok() && !owned.contains(name) {
                "was not written by a run, and this run would replace it; move it, or"
            } else {
                continue;
            };
            fail!(Invalid, "{} {fault} choose another `out`", path.display());
        }
        Ok(())
    }

    pub(super) fn save_checkpoint(&mut self, fill: Fill) -> Result<()> {
        self.stage(self.checkpoint_name(), fill)?;
        if !self.replacing {
            self.remove(FINISHED)?;
        }
        self.move_in(self.checkpoint_name())
    }

    /// Writes a file where nothing reads it.
    pub(super) fn stage(&self, name: &str, fill: Fill) -> Result<()> {
        let shown = self.path.join(name);
        fs::create_dir_all(self.path.join(STAGING)).at(&self.path)?;
        let mut out = BufWriter::new(File::create(self.path.join(STAGING).join(name)).at(&shown)?);
        fill(&mut out).map_err(|error| error.in_file(&shown))?;
        out.flush().at(&shown)?;
        // Every other file can be made again from the checkpoint.
        if name == self.checkpoint_name() { out.get_ref().sync_data().at(&shown) } else { Ok(()) }
    }

    /// Replaces the folder's results by the staged ones, which are `names`.
    pub(super) fn publish(&mut self, names: &[&'static str]) -> Result<()> {
        self.claim(names, &[])?;
        let owned = files_of_run(&self.path);
        for name in RESULTS.iter().rev().filter(|name| owned.contains(name)) {
            self.remove(name)?;
        }
        if std::mem::take(&mut self.replacing) {
            fs::rename(self.path.join(REPLACEMENT), self.path.join(CHECKPOINT)).at(&self.path)?;
        }
        RESULTS.iter().filter(|name| names.contains(name)).try_for_each(|name| self.move_in(name))
    }

    pub(super) fn move_in(&self, name: &str) -> Result<()> {
        fs::rename(self.path.join(STAGING).join(name), self.path.join(name))
            .at(&self.path.join(name))
    }

    fn remove(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        if path.exists() { fs::remove_file(&path).at(&path) } else { Ok(()) }
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        Self::tidy(&self.path);
        if files_of_run(&self.path).is_empty()
            && self._lock.metadata().is_ok_and(|lock| lock.len() == 0)
        {
            let _ = fs::remove_file(self.path.join(LOCK));
            let _ = self.made.then(|| fs::remove_dir(&self.path));
        }
    }
}

/// The names in the folder at `path` that belong to a run, whether or not each file is there.
fn files_of_run(path: &Path) -> Vec<&'static str> {
    let mut names: Vec<&str> = [CHECKPOINT, FINISHED, REPLACEMENT]
        .into_iter()
        .filter(|name| is_snapshot(&path.join(name)))
        .collect();
    // An unfinished run has a report once one has been asked for, but no record.
    names.extend(names.contains(&CHECKPOINT).then_some(REPORT));
    // A process that was killed while it moved its results in has left its record staged.
    for record in [path.join(RECORD), path.join(STAGING).join(RECORD)] {
        #[derive(serde::Deserialize)]
        struct Record {
            #[serde(rename = "manyfit")]
            _version: String,
            files: Option<Vec<String>>,
        }
        let Ok(text) = fs::read(record) else { continue };
        match serde_json::from_slice(&text) {
            Ok(Record { files: Some(files), .. }) => {
                names.extend(RESULTS.iter().filter(|name| files.iter().any(|file| file == *name)))
            }
            Ok(Record { files: None, .. }) => names.extend(version_1::files_written(&text)),
            Err(_) => continue,
        }
        names.extend([CHECKPOINT, RECORD]);
    }
    names
}

fn is_snapshot(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *MAGIC
}

fn lock(path: &Path) -> Result<File> {
    let file = File::options().create(true).append(true).open(path.join(LOCK)).at(path)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            fail!(Invalid, "another process is writing {}", path.display())
        }
        Err(TryLockError::Error(error)) => Err(error).at(path),
    }
}

fn check_has_checkpoint(folder: &Path) -> Result<()> {
    if !folder.join(CHECKPOINT).is_file() {
        fail!(Data, "{} is not a run folder: it has no {CHECKPOINT}", folder.display());
    }
    Ok(())
}

pub fn read_snapshot(folder: &Path, name: &str) -> Result<Snapshot> {
    let path = folder.join(name);
    if !path.exists() {
        check_has_checkpoint(folder)?;
    }
    Snapshot::from_bytes(fs::read(&path).at(&path)?).map_err(|error| error.in_file(&path))
}
