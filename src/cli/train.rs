//! `manyfit sweep` and `manyfit ensemble`.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::commands::{RunFlags, Showing};
use super::{signals, tell};
use crate::error::{Result, counted, fail, listed};
use crate::option_spelling::for_command;
use crate::output::csv::{Cell, CsvWriter};
use crate::output::leaderboard::leaderboard;
use crate::output::terminal::rounded;
use crate::run::folder::{REPORT, RunFolder};
use crate::run::predict::Lines;
use crate::run::prediction_file::PredictionFile;
use crate::run::progress_and_stopping::{Options, Progress};
use crate::run::{Resumption, Run};
use crate::source::Input;
use crate::spec::Spec;

/// A shorter run is over before a bar would help.
const QUIET: Duration = Duration::from_millis(500);

/// `given` are the names of the options that the user gave for `spec`.
pub fn train(
    mut spec: Spec,
    given: Vec<&'static str>,
    flags: &RunFlags,
    out: &mut dyn Write,
) -> Result<()> {
    let input =
        (!flags.input.is_empty()).then(|| Input::from_arguments(&flags.input)).transpose()?;
    let Ok(save_every) = Duration::try_from_secs_f64(flags.save_every) else {
        fail!(Invalid, "`save_every` takes seconds, not {}", flags.save_every);
    };
    flags.resume.iter().chain(&flags.out).take(1).for_each(|path| signals::catch(path));
    let mut folder = match (&flags.resume, &flags.out) {
        (Some(resumed), Some(other)) if resumed != other => {
            fail!(Invalid, "`resume` continues a run in place, so it cannot go with another `out`")
        }
        (Some(resumed), _) => Some(RunFolder::reopen(resumed)?),
        (None, Some(path)) => Some(RunFolder::create(path, flags.overwrite)?),
        (None, None) if !spec.trace.is_empty() => fail!(Invalid, "`trace` needs `out`"),
        (None, None) => None,
    };
    if flags.overwrite && flags.out.is_none() && flags.predictions.is_none() {
        fail!(Invalid, "`overwrite` needs `out` or `predictions`");
    } else if flags.overwrite && flags.resume.is_some() && flags.predictions.is_none() {
        fail!(Invalid, "`resume` continues a run in place, so it cannot go with `overwrite`");
    }
    let to_output = flags.predictions.as_deref() == Some(Path::new("-"));
    let inputs = input.as_ref().map_or(&[][..], Input::paths);
    let path = flags.predictions.as_deref().filter(|_| !to_output);
    let mut file =
        path.map(|path| PredictionFile::new(path, flags.overwrite, inputs)).transpose()?;
    // Whoever writes to a pipe may be waiting for each line. A resumed run may be reading one.
    let flushes = input.as_ref().is_none_or(|input| !input.is_lasting());
    let mut csv = CsvWriter::new(if let Some(file) = &mut file { file } else { &mut *out })
        .flushing_rows(flushes);
    let lines = &mut |cells: &[Cell]| csv.row(cells);
    let options = Options {
        predictions: flags.predictions.is_some().then_some(lines),
        folder: folder.as_mut(),
        save_every,
        gpu: flags.adapter.adapter.clone().unwrap_or_default(),
        second_pass: !flags.no_second_pass,
        ..Options::default()
    };
    let run = if flags.resume.is_some() {
        let backend = given.contains(&"backend").then_some(spec.backend);
        let resumption = Resumption {
            input,
            rows: spec.rows.clone(),
            backend,
            missing: spec.text.missing.clone(),
            expected: Some((spec, given)),
        };
        with_progress(options, |options| crate::run::resume(&resumption, options))?
    } else {
        spec.input = input.unwrap_or(spec.input);
        with_progress(options, |options| crate::run::run(&spec, options))?
    };
    csv.finish()?;
    match to_output {
        true => show(&run, folder.as_ref(), &flags.showing, &mut std::io::stderr()),
        false => show(&run, folder.as_ref(), &flags.showing, out),
    }
}

/// Prints a run, and says where its report is if it has a folder.
pub fn show(
    run: &Run,
    folder: Option<&RunFolder>,
    showing: &Showing,
    out: &mut dyn Write,
) -> Result<()> {
    if showing.json {
        writeln!(out, "{:#}", run.record())?;
    } else {
        writeln!(out, "{}", leaderboard(&run.results, showing.top))?;
        for finding in run.findings(for_command) {
            writeln!(out, "{}: {}", finding.topic, finding.text)?;
            if let Some(command) = finding.command.filter(|_| finding.topic != "Best") {
                writeln!(out, "  {command}")?;
            }
        }
    }
    out.flush()?;
    if let Some(folder) = folder {
        tell(&format!("\nWrote {}", folder.path().join(REPORT).display()));
    }
    Ok(())
}

/// Carries out a run behind a progress bar, and then says on standard error what happened.
pub fn with_progress(
    options: Options,
    carry_out: impl FnOnce(Options) -> Result<Run>,
) -> Result<Run> {
    // indicatif draws nothing unless standard error is a terminal.
    let bar = ProgressBar::no_length();
    let started = Instant::now();
    let mut watch = |Progress { rows, expected_rows }| {
        if started.elapsed() > QUIET && !bar.is_hidden() {
            let gauge = if expected_rows.is_some() { "{wide_bar}" } else { "{spinner}" };
            let style =
                ProgressStyle::with_template(&format!("{gauge} {{human_pos}} rows, {{elapsed}}"));
            bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            bar.set_length(expected_rows.unwrap_or(0).max(rows));
            bar.set_position(rows);
        }
        !signals::was_caught()
    };
    let Options { folder, save_every, gpu, second_pass, savable, predictions, .. } = options;
    let run = carry_out(Options {
        watch: Some(&mut watch),
        folder,
        save_every,
        gpu,
        second_pass,
        savable,
        predictions: predictions.map(|lines| lines as Lines),
    });
    bar.finish_and_clear();
    run.inspect(|run| describe(run, started.elapsed()))
}

fn describe(run: &Run, took: Duration) {
    run.notes.iter().chain(&run.device.note).for_each(|note| tell(&format!("note: {note}")));
    if run.device.software {
        tell(
            "note: this adapter is software, so its speed says nothing about a GPU; `backend=cpu` is faster",
        );
    }
    let names = &run.names;
    let count = run.results.grid.learners() as u64;
    let target = match &names.classes[..] {
        [] => abridged(&names.targets),
        [_, positive] => format!("{:?} = {positive:?}", names.targets[0]),
        classes => format!("{:?} among {}", names.targets[0], abridged(classes)),
    };
    let learners = match &run.spec.ensemble {
        Some(modelling) => {
            format!("{} of {}", counted(count, "ensemble"), counted(modelling.heads as u64, "head"))
        }
        None => counted(count, "learner"),
    };
    tell(&format!(
        "{learners} predicted {target} from {} over {}, with the {} loss.\nThat took {} s on {} ({}).\n",
        abridged(&names.features),
        counted(run.results.rows, if run.spec.ensemble.is_some() { "transition" } else { "row" }),
        run.results.grid.task().loss,
        rounded(took.as_secs_f64(), 2),
        run.device.backend,
        run.device.name,
    ));
}

/// Names, with the middle left out if there are many.
fn abridged(names: &[String]) -> String {
    match names {
        [first, .., last] if names.len() > 8 => {
            format!("{first:?} to {last:?} ({} in all)", names.len())
        }
        _ => listed(names),
    }
}
