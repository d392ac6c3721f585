//! The commands that start from a run folder: predict, export, report and merge.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::arguments::PredictFlags;
use super::flags::Showing;
use super::running::show;
use super::tell;
use crate::error::{AtPath, fail};
use crate::report::{Cell, Sheet, rounded};
use crate::{Options, Query, Result, Run, RunFolder};

pub fn predict(flags: &PredictFlags, out: &mut dyn Write) -> Result<()> {
    let query = Query {
        input: flags.input.clone(),
        text: flags.text.options(),
        rows: flags.rows.clone(),
        learner: flags.learner,
        level: flags.level,
        free_run: flags.free_run.then_some(flags.warm_up.unwrap_or(0)),
    };
    let mut run = Run::open(&flags.run)?;
    let error = if flags.json {
        let mut names: Vec<String> = Vec::new();
        run.predict(&query, &mut |cells| {
            let values = cells.iter().map(|cell| match *cell {
                Cell::Number(value) if value.fract() == 0.0 && value.abs() < 1e15 => {
                    json!(value as i64)
                }
                Cell::Number(value) => json!(value),
                Cell::Text(text) => json!(text),
            });
            if names.is_empty() {
                names.extend(values.filter_map(|name| name.as_str().map(String::from)));
                return Ok(());
            }
            Ok(writeln!(out, "{}", names.iter().zip(values).collect::<serde_json::Value>())?)
        })?
    } else {
        let mut sheet = Sheet::new(out);
        let error = run.predict(&query, &mut |cells| sheet.row(cells));
        sheet.finish().and(error)?
    };
    error.inspect(|error| {
        tell(format_args!("The free run's root mean squared error is {}.", rounded(*error, 5)))
    });
    Ok(())
}

pub fn export(
    folder: &Path,
    number: Option<usize>,
    safetensors: Option<&Path>,
    out: &mut dyn Write,
) -> Result<()> {
    let mut run = Run::open(folder)?;
    let Some(path) = safetensors else {
        let mut sheet = Sheet::new(out);
        run.coefficients(number, &mut |cells| sheet.row(cells))?;
        return sheet.finish();
    };
    let learner = run.choose(number)?;
    let Some(ensemble) = run.ensemble() else {
        fail!(Invalid, "--safetensors is for ensembles, and this run is a sweep")
    };
    let bytes = ensemble.safetensors(learner)?;
    std::fs::File::create_new(path).and_then(|mut file| file.write_all(&bytes)).at(path)
}

pub fn report(path: &Path, showing: &Showing, out: &mut dyn Write) -> Result<()> {
    let (folder, mut run) = (RunFolder::reopen(path)?, Run::open(path)?);
    run.write_report(&folder)?;
    show(&run, Some(&folder), showing, out)
}

pub fn merge(
    shards: &[PathBuf],
    path: &Path,
    overwrite: bool,
    showing: &Showing,
    out: &mut dyn Write,
) -> Result<()> {
    let mut folder = RunFolder::create(path, overwrite)?;
    let run = crate::merge(shards, Options { folder: Some(&mut folder), ..Options::default() })?;
    show(&run, Some(&folder), showing, out)
}
