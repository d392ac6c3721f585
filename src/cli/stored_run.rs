//! The commands that start from a run folder: predict, export, report and merge.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::commands::{PredictFlags, Showing};
use super::train::show;
use super::{signals, tell};
use crate::error::{AtPath, Result};
use crate::output::csv::{Cell, CsvWriter};
use crate::output::terminal::rounded;
use crate::run::Run;
use crate::run::folder::RunFolder;
use crate::run::predict::Query;
use crate::run::progress_and_stopping::Options;
use crate::source::Input;

/// The run in a folder, with a word on standard error if it is not the final one.
fn open(folder: &Path) -> Result<Run> {
    let run = Run::open(folder)?;
    run.warnings().iter().for_each(|warning| tell(&format!("note: {warning}")));
    Ok(run)
}

pub fn predict(flags: &PredictFlags, out: &mut dyn Write) -> Result<()> {
    let query = Query {
        input: Input::from_arguments(&flags.input)?,
        text: flags.reading.spec.text.clone(),
        rows: flags.rows.clone(),
        learner: flags.learner,
        level: flags.level,
        free_run: flags.free_run.then_some(flags.warm_up.unwrap_or(0)),
    };
    let mut run = open(&flags.run)?;
    // Whoever writes to a pipe may be waiting for each line.
    let flushes = !query.input.is_lasting();
    let predicted = if flags.json {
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
            writeln!(out, "{}", names.iter().zip(values).collect::<serde_json::Value>())?;
            if flushes { Ok(out.flush()?) } else { Ok(()) }
        })?
    } else {
        let mut csv = CsvWriter::new(out).flushing_rows(flushes);
        let predicted = run.predict(&query, &mut |cells| csv.row(cells));
        csv.finish().and(predicted)?
    };
    predicted.notes.iter().for_each(|note| tell(&format!("note: {note}")));
    if let Some(error) = predicted.free_run_error {
        tell(&format!("The free run's root mean squared error is {}.", rounded(error, 5)));
    }
    Ok(())
}

pub fn export(
    folder: &Path,
    number: Option<usize>,
    covariance: bool,
    safetensors: Option<&Path>,
    out: &mut dyn Write,
) -> Result<()> {
    let mut run = open(folder)?;
    let Some(path) = safetensors else {
        let (results, linear) = (&run.results, run.results.best_linear_frozen());
        if number.is_none() && linear != run.verdict.to_freeze {
            let (number, settings) = (results.grid.number(linear), results.describe(linear));
            tell(&format!(
                "The learner to freeze is a network, so this is the best linear one: learner {number} ({settings})."
            ));
        }
        let mut csv = CsvWriter::new(out);
        let table = if covariance { Run::covariance } else { Run::coefficients };
        table(&mut run, number, &mut |cells| csv.row(cells))?;
        return csv.finish();
    };
    let bytes = run.safetensors(number)?;
    // A signal now waits for the write, so that no part of a file stays.
    signals::catch(folder);
    let mut file = File::create_new(path).at(path)?;
    file.write_all(&bytes)
        .and_then(|()| file.sync_data())
        .inspect_err(|_| _ = std::fs::remove_file(path))
        .at(path)
}

pub fn report(path: &Path, showing: &Showing, out: &mut dyn Write) -> Result<()> {
    let folder = RunFolder::reopen(path)?;
    let run = open(path)?;
    signals::catch(path);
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
    signals::catch(path);
    let mut folder = RunFolder::create(path, overwrite)?;
    let watch = &mut |_| !signals::was_caught();
    let options = Options { folder: Some(&mut folder), watch: Some(watch), ..Options::default() };
    let run = crate::run::merge(shards, None, options)?;
    show(&run, Some(&folder), showing, out)
}
