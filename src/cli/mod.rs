//! The `manyfit` command: arguments in, text out. It is the only user of clap and the only printer.

mod commands;
mod demo;
mod listings;
mod signals;
mod spec_flags;
mod stored_run;
mod train;

use std::ffi::OsString;
use std::io::{BufWriter, ErrorKind, Write};

use clap::{CommandFactory, Parser};
use commands::Command;

use crate::error::{Error, Result};
use crate::option_spelling::{flag, for_command};
use crate::run::column_stats::column_stats;
use crate::source::Input;

/// The shell's code for a process that Ctrl-C stopped.
const INTERRUPTED: u8 = 130;

/// Runs the command, whose first word is the program's name, and returns its exit code.
pub fn main(words: Vec<OsString>) -> u8 {
    let command = match Command::try_parse_from(words) {
        Ok(command) => command,
        Err(error) => {
            // If the terminal has gone, there is nobody to tell.
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let out = &mut BufWriter::new(std::io::stdout().lock());
    match obey(command, out).and_then(|()| Ok(out.flush()?)) {
        Ok(()) => 0,
        Err(Error::Write(error)) if error.kind() == ErrorKind::BrokenPipe => 0,
        Err(error) => {
            let mut message = for_command(&format!("error: {error}"));
            if let Error::Saved { folder, .. } = &error {
                let resume = flag("resume", true, Some(&folder.to_string_lossy()));
                message += &format!("; go on with {resume}");
            }
            write_to_terminal(&message);
            if error.is_interruption() { INTERRUPTED } else { 1 }
        }
    }
}

fn obey(command: Command, out: &mut dyn Write) -> Result<()> {
    match command {
        Command::Sweep { spec, run } => train::train(spec.spec, spec.given, &run, out),
        Command::Ensemble { spec, run } => train::train(spec.spec, spec.given, &run, out),
        Command::Predict(flags) => stored_run::predict(&flags, out),
        Command::Export { run, learner, covariance, safetensors } => {
            stored_run::export(&run, learner, covariance, safetensors.as_deref(), out)
        }
        Command::Report { run, showing } => stored_run::report(&run, &showing, out),
        Command::Merge { shards, out: folder, overwrite, showing } => {
            stored_run::merge(&shards, &folder, overwrite, &showing, out)
        }
        Command::Demo { ensemble, backend, adapter } => {
            let demo = if ensemble { demo::ensemble } else { demo::sweep };
            demo(backend, adapter.adapter.unwrap_or_default(), out)
        }
        Command::Columns { input, json, reading } => {
            let stats = column_stats(&Input::from_arguments(&input)?, &reading.spec.text)?;
            listings::columns(&stats, json, out)
        }
        Command::Bench(flags) => listings::bench(&flags, out),
        Command::Devices { json } => listings::devices(json, out),
        Command::Learners { names } => listings::learners(&names, out),
        Command::Stream { stream, truth } => listings::stream(&stream, truth, out),
        Command::Wgsl(flags) => listings::wgsl(&flags, out),
        Command::Completions { shell } => {
            // The generator panics if a write fails.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "manyfit", &mut script);
            Ok(out.write_all(&script)?)
        }
    }
}

/// Writes a message to standard error, with its options as flags.
fn tell(message: &str) {
    write_to_terminal(&for_command(message));
}

/// A name or a path may hold characters that a terminal would obey, so those are escaped.
fn write_to_terminal(text: &str) {
    let shown = text.chars().map(|letter| match letter.is_control() && letter != '\n' {
        true => letter.escape_debug().to_string(),
        false => letter.to_string(),
    });
    // If standard error is closed, there is nobody to tell.
    let _ = writeln!(std::io::stderr(), "{}", shown.collect::<String>());
}
