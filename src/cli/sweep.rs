//! `manyfit sweep`.

use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use manyfit::report::{grouped, leaderboard, rounded};
use manyfit::{Run, RunFolder, Spec};

use super::arguments::SweepFlags;
use super::{Outcome, tell};

/// A shorter run is over before a bar would help.
const QUIET: Duration = Duration::from_millis(500);

pub fn sweep(flags: &SweepFlags, out: &mut impl Write) -> Outcome {
    let folder =
        flags.out.as_ref().map(|path| RunFolder::reserve(path, flags.overwrite)).transpose()?;
    let run = run_aloud(&flags.spec())?;
    // Each is attempted even if the other fails, so that the results are not lost.
    let written = folder.map(|folder| folder.write(&run)).transpose();
    let printed =
        write!(out, "{}", leaderboard(&run.results, flags.top)).and_then(|()| out.flush());
    written?;
    if let Some(path) = &flags.out {
        tell(format_args!("Wrote {}", path.display()));
    }
    Ok(printed?)
}

/// Runs `spec`, and says on standard error what happened.
pub fn run_aloud(spec: &Spec) -> manyfit::Result<Run> {
    // indicatif draws nothing unless standard error is a terminal.
    let style = ProgressStyle::with_template("{wide_bar} {human_pos} rows, about {eta} left");
    let bar =
        ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let started = Instant::now();
    let run = manyfit::run(spec, |progress| {
        if started.elapsed() > QUIET {
            bar.set_length(progress.expected_rows.max(progress.rows));
            bar.set_position(progress.rows);
        }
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
    let (results, task) = (&run.results, run.results.grid.task());
    let target = match &run.names.classes[..] {
        [] => format!("{:?}", run.names.targets.join(", ")),
        [_, positive] => format!("{:?} = {positive:?}", run.names.targets[0]),
        classes => format!("the {} classes of {:?}", classes.len(), run.names.targets[0]),
    };
    let learners = results.grid.learners() as u64;
    tell(format_args!(
        "{} learners predicted {target} from {} features over {} rows, with the {} loss.\n\
         That took {} s on {} ({}): {} updates per second.\n",
        grouped(learners),
        task.features,
        grouped(results.rows),
        task.loss.name(),
        rounded(started.elapsed().as_secs_f64(), 2),
        run.device.backend.name(),
        run.device.name,
        rounded(learners as f64 * results.rows as f64 / run.timings.learning, 2),
    ));
    Ok(run)
}
