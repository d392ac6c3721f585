//! The `manyfit` command: arguments in, text out. It is the only user of clap and the only printer.

mod arguments;
mod demo;
mod flags;
mod listings;
mod running;
mod stored;

use std::ffi::OsString;
use std::io::{BufWriter, ErrorKind, Write};

use arguments::Command;
use clap::{CommandFactory, Parser};

use crate::{Error, Result, Spec};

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
            tell(format_args!("error: {error}"));
            if error.is_interruption() { INTERRUPTED } else { 1 }
        }
    }
}

/// The specification that the words of `sweep …` or `ensemble …` stand for.
pub fn parse_spec(words: &[String]) -> Result<Spec> {
    let program = ["manyfit".to_string()];
    match Command::try_parse_from(program.iter().chain(words)) {
        Ok(Command::Sweep(flags)) => Ok(flags.spec()),
        Ok(Command::Ensemble(flags)) => Ok(flags.spec()),
        Ok(_) => Err(Error::Invalid("only sweep and ensemble have a specification".into())),
        Err(error) => {
            let message = error.to_string();
            let cause =
                message.split("\n\nUsage").next().and_then(|own| own.split("\n\nFor more").next());
            Err(Error::Invalid(cause.unwrap_or_default().trim_start_matches("error: ").into()))
        }
    }
}

fn obey(command: Command, out: &mut dyn Write) -> Result<()> {
    match command {
        Command::Sweep(flags) => running::run(&flags.spec(), &flags.shared, out),
        Command::Ensemble(flags) => running::run(&flags.spec(), &flags.shared, out),
        Command::Predict(flags) => stored::predict(&flags, out),
        Command::Export { run, learner, safetensors } => {
            stored::export(&run, learner, safetensors.as_deref(), out)
        }
        Command::Report { run, showing } => stored::report(&run, &showing, out),
        Command::Merge { shards, out: folder, overwrite, showing } => {
            stored::merge(&shards, &folder, overwrite, &showing, out)
        }
        Command::Demo { ensemble: false, placing } => demo::sweep(&placing, out),
        Command::Demo { ensemble: true, placing } => demo::ensemble(&placing, out),
        Command::Columns { input, json, text } => {
            listings::columns(&crate::survey(&input, &text.options())?, json, out)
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

/// Writes a line to standard error. If that is closed, there is nobody to tell.
fn tell(line: std::fmt::Arguments) {
    let line = crate::spelling::respell(&line.to_string(), |name, value| {
        let flag = name.replace('_', "-");
        let command = Command::command();
        let mut known = command.get_subcommands().flat_map(|command| command.get_arguments());
        known.any(|argument| argument.get_long() == Some(&flag)).then(|| match value {
            Some("false") => format!("--no-{flag}"),
            None | Some("true") => format!("--{flag}"),
            Some(value) if value.starts_with('-') => format!("--{flag}={value}"),
            Some(value) => format!("--{flag} {value}"),
        })
    });
    let _ = writeln!(std::io::stderr(), "{line}");
}
