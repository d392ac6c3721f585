//! Arguments in, text out: the only user of clap and the only printer.

mod arguments;
mod demo;
mod listings;
mod sweep;

use std::io::{BufWriter, ErrorKind, Write};
use std::process::ExitCode;

use arguments::Command;
use clap::Parser;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Library(#[from] manyfit::Error),
    #[error("standard output: {0}")]
    Output(#[from] std::io::Error),
}

type Outcome = Result<(), Failure>;

pub fn main() -> ExitCode {
    let out = &mut BufWriter::new(std::io::stdout().lock());
    let outcome = match Command::parse() {
        Command::Sweep(flags) => sweep::sweep(&flags, out),
        Command::Demo(placing) => demo::demo(&placing, out),
        Command::Devices => listings::devices(out),
        Command::Learners { names } => listings::learners(&names, out),
        Command::Stream { stream, truth } => listings::stream(&stream, truth, out),
        Command::Wgsl(flags) => listings::wgsl(&flags, out),
    };
    match outcome.and_then(|()| Ok(out.flush()?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Output(error)) if error.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(failure) => {
            tell(format_args!("error: {failure}"));
            ExitCode::FAILURE
        }
    }
}

/// Writes a line to standard error. If that is closed, there is nobody to tell.
fn tell(line: std::fmt::Arguments) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
