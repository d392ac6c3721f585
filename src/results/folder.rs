//! The run folder.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};
use serde_json::json;

use super::{arrays, summary};
use crate::engine::Backend;
use crate::error::{AtPath, Result, fail};
use crate::run::Run;

/// The `format_version` in `run.json`.
const FORMAT_VERSION: u32 = 1;
/// `run.json` is moved into place last, so a folder that has it is whole.
const FILES: [&str; 6] =
    ["summary.csv", "curves.npy", "weights.npy", "weights_sd.npy", "traces.npy", "run.json"];

/// The names behind a task's numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Names {
    /// In the order of the weights, without the intercept.
    pub features: Vec<String>,
    /// The target columns.
    pub targets: Vec<String>,
    /// In sorted order; empty unless the target is a class.
    pub classes: Vec<String>,
}

/// A place for a run's files. Reserve it before the run, so that a bad path costs nothing.
#[derive(Debug)]
pub struct RunFolder {
    path: PathBuf,
    overwrite: bool,
}

impl RunFolder {
    /// Checks that the folder can be written, and holds no run unless `overwrite` allows it.
    pub fn reserve(path: &Path, overwrite: bool) -> Result<Self> {
        let folder = Self { path: path.to_owned(), overwrite };
        folder.check_free()?;
        let nearest = path.ancestors().find(|place| place.exists()).unwrap_or(Path::new("."));
        tempfile::tempfile_in(nearest).at(nearest)?;
        Ok(folder)
    }

    fn check_free(&self) -> Result<()> {
        if let Some(name) =
            FILES.iter().find(|name| !self.overwrite && self.path.join(name).exists())
        {
            fail!(
                Invalid,
                "{} already holds {name}; choose another --out, or add --overwrite",
                self.path.display()
            );
        }
        Ok(())
    }

    /// Writes every file aside first, so that a failure leaves an earlier run as it was.
    pub fn write(&self, run: &Run) -> Result<()> {
        std::fs::create_dir_all(&self.path).at(&self.path)?;
        let aside =
            tempfile::Builder::new().prefix(".writing-").tempdir_in(&self.path).at(&self.path)?;
        write_files(aside.path(), &self.path, run)?;
        self.check_free()?;
        for name in FILES.iter().rev().map(|name| self.path.join(name)).filter(|old| old.exists()) {
            std::fs::remove_file(&name).at(&name)?;
        }
        for name in FILES.iter().filter(|name| aside.path().join(name).exists()) {
            std::fs::rename(aside.path().join(name), self.path.join(name)).at(&self.path)?;
        }
        Ok(())
    }
}

fn write_files(aside: &Path, shown: &Path, run: &Run) -> Result<()> {
    let file = |name: &str, fill: &dyn Fn(&mut dyn Write) -> std::io::Result<()>| {
        let mut out =
            BufWriter::new(std::fs::File::create(aside.join(name)).at(&shown.join(name))?);
        fill(&mut out).and_then(|()| out.flush()).at(&shown.join(name))
    };
    let (results, traces, task) = (&run.results, &run.traces, run.results.grid.task());
    let (learners, exact) = (results.grid.learners(), run.device.backend == Backend::Reference);
    let weights = if task.outputs() > 1 {
        vec![task.outputs(), task.weights()]
    } else {
        vec![task.weights()]
    };
    let per_learner = [&[learners], &weights[..]].concat();

    file("summary.csv", &|out| summary::write(out, results))?;
    let curves = results.curves.iter().map(|&mean| f64::from(mean) * results.curve_unit);
    file("curves.npy", &|out| {
        arrays::write(out, &[learners, results.window_ends.len()], curves.clone(), false)
    })?;
    for (name, values) in
        [("weights.npy", &results.weights), ("weights_sd.npy", &results.weights_sd)]
    {
        if !values.is_empty() {
            file(name, &|out| arrays::write(out, &per_learner, values.iter().copied(), exact))?;
        }
    }
    if !traces.learners.is_empty() {
        let (size, shape) = (
            results.weights(0).len(),
            [&[traces.learners.len(), traces.rows.len()], &weights[..]].concat(),
        );
        let of = |learner: usize| {
            traces.weights.iter().flat_map(move |point| &point[learner * size..][..size])
        };
        file("traces.npy", &|out| {
            arrays::write(out, &shape, (0..traces.learners.len()).flat_map(of).copied(), exact)
        })?;
    }
    let record = json!({
        "format_version": FORMAT_VERSION,
        "manyfit": env!("CARGO_PKG_VERSION"),
        "backend": run.device.backend,
        "device": run.device,
        "seed": run.spec.seed,
        "specification": run.spec,
        "task": task,
        "names": run.names,
        "notes": run.notes,
        "learners": learners,
        "rows": results.rows,
        "scores": task.loss.scores(),
        "best": results.best(),
        "baselines": results.baselines,
        "window_ends": results.window_ends,
        "trace_rows": traces.rows,
        "timings": run.timings,
    });
    file("run.json", &|out| writeln!(out, "{record:#}"))
}

pub(crate) fn lossy_path<S: Serializer>(
    path: &Path,
    out: S,
) -> std::result::Result<S::Ok, S::Error> {
    path.to_string_lossy().serialize(out)
}

pub(crate) fn lossy_optional_path<S: Serializer>(
    path: &Option<PathBuf>,
    out: S,
) -> std::result::Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(out)
}
