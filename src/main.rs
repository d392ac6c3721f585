//! The `manyfit` command.

fn main() -> std::process::ExitCode {
    // Mesa's layer for choosing a device prints errors where there is no display, and adapters are
    // chosen here. SAFETY: no other thread has started.
    unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    manyfit::cli::main(std::env::args_os().collect()).into()
}
