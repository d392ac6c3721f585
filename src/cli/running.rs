//! `manyfit sweep` and `manyfit ensemble`.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::flags::{SharedFlags, Showing};
use super::{INTERRUPTED, tell};
use crate::error::{counted, fail};
use crate::report::{findings, leaderboard, rounded};
use crate::run::folder::REPORT;
use crate::{Options, Progress, Result, Resumption, Run, RunFolder, Spec};

/// A shorter run is over before a bar would help.
const QUIET: Duration = Duration::from_millis(500);

static STOP: AtomicBool = AtomicBool::new(false);

pub fn run(spec: &Spec, flags: &SharedFlags, out: &mut dyn Write) -> Result<()> {
    let spec = &Spec { input: crate::Input::from_arguments(&flags.input)?, ..spec.clone() };
    let mut folder = match (&flags.resume, &flags.out) {
        (Some(resumed), Some(other)) if resumed != other => {
            fail!(Invalid, "--resume continues a run in place, so it cannot go with another --out")
        }
        (Some(resumed), _) => Some(RunFolder::reopen(resumed)?),
        (None, Some(path)) => Some(RunFolder::create(path, flags.overwrite)?),
        (None, None) if !spec.trace.is_empty() => fail!(Invalid, "--trace needs --out"),
        (None, None) => None,
    };
    let Ok(save_every) = Duration::try_from_secs_f64(flags.save_every) else {
        fail!(Invalid, "--save-every takes seconds, not {}", flags.save_every);
    };
    if folder.is_some() {
        // Where the signal cannot be caught, the checkpoints at intervals remain.
        let _ = ctrlc::set_handler(|| match STOP.swap(true, Ordering::Relaxed) {
            false => tell(format_args!("Saving; press Ctrl-C again to stop at once.")),
            true => std::process::exit(INTERRUPTED.into()),
        });
    }
    let gpu = flags.placing.adapter.clone().unwrap_or_default();
    let options = Options {
        folder: folder.as_mut(),
        save_every,
        gpu,
        second_pass: !flags.no_second_pass,
        ..Options::default()
    };
    let run = aloud(options, &|options| match flags.resume {
        Some(_) => {
            let (input, rows, backend) = (
                (!flags.input.is_empty()).then(|| spec.input.clone()),
                spec.rows.clone(),
                flags.placing.backend,
            );
            crate::resume(
                &Resumption { input, rows, backend, expected: Some(spec.clone()) },
                options,
            )
        }
        None => crate::run(spec, options),
    })?;
    show(&run, folder.as_ref(), &flags.showing, out)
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
        for finding in findings(run) {
            writeln!(out, "{}: {}", finding.topic, finding.text)?;
            if let Some(command) = finding.command.filter(|_| finding.topic != "Best") {
                writeln!(out, "  {command}")?;
            }
        }
    }
    out.flush()?;
    if let Some(folder) = folder {
        tell(format_args!("\nWrote {}", folder.path().join(REPORT).display()));
    }
    Ok(())
}

/// Carries out a run, and says on standard error what happened.
pub fn aloud(options: Options, carry_out: &dyn Fn(Options) -> Result<Run>) -> Result<Run> {
    // indicatif draws nothing unless standard error is a terminal.
    let (bar, started) = (ProgressBar::no_length(), Instant::now());
    let mut watch = |Progress { rows, expected_rows }| {
        if started.elapsed() > QUIET && !bar.is_hidden() {
            let template = if expected_rows.is_some() {
                "{wide_bar} {human_pos} rows, {elapsed}"
            } else {
                "{spinner} {human_pos} rows, {elapsed}"
            };
            bar.set_style(
                ProgressStyle::with_template(template)
                    .unwrap_or_else(|_| ProgressStyle::default_bar()),
            );
            bar.set_length(expected_rows.unwrap_or(0).max(rows));
            bar.set_position(rows);
        }
        !STOP.load(Ordering::Relaxed)
    };
    let Options { folder, save_every, gpu, second_pass, savable, .. } = options;
    let run = carry_out(Options {
        watch: Some(&mut watch),
        folder,
        save_every,
        gpu,
        second_pass,
        savable,
    });
    bar.finish_and_clear();
    let run = run?;

    for note in &run.notes {
        tell(format_args!("note: {note}"));
    }
    if run.device.software {
        tell(format_args!(
            "note: this adapter is software, so its speed says nothing about a GPU; --backend cpu is faster"
        ));
    }
    let (names, task, count) =
        (&run.names, run.results.grid.task(), run.results.grid.learners() as u64);
    let target = match &names.classes[..] {
        [] => some(&names.targets),
        [_, positive] => format!("{:?} = {positive:?}", names.targets[0]),
        classes => format!("{:?} among {}", names.targets[0], some(classes)),
    };
    let (learners, rows) = match &run.spec.ensemble {
        Some(own) => (
            format!("{} of {}", counted(count, "ensemble"), counted(own.heads as u64, "head")),
            "transition",
        ),
        None => (counted(count, "learner"), "row"),
    };
    tell(format_args!(
        "{learners} predicted {target} from {} over {}, with the {} loss.\nThat took {} s on {} ({}).\n",
        some(&names.features),
        counted(run.results.rows, rows),
        task.loss.name(),
        rounded(started.elapsed().as_secs_f64(), 2),
        run.device.backend.name(),
        run.device.name,
    ));
    Ok(run)
}

/// Names, with the middle left out if there are many.
fn some(names: &[String]) -> String {
    match names {
        [first, .., last] if names.len() > 8 => {
            format!("{first:?} to {last:?} ({} in all)", names.len())
        }
        _ => crate::error::listed(names),
    }
}
