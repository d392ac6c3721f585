//! The `manyfit` command.

fn main() -> std::process::ExitCode {
    manyfit::cli::main(std::env::args_os().collect()).into()
}
