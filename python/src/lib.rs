//! `manyfit._core`: the library's types for Python. `_core.pyi` has their signatures.

mod columns;
mod data;
mod ensemble;
mod live_run;
mod results;
mod run;
mod spec;
mod sweep;

use std::ffi::OsString;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use manyfit::hardware::{GpuOptions, Placement};
use manyfit::option_spelling::respell;
use manyfit::{Backend, Error};
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// Taking the GIL more often, to look for Ctrl-C, would slow a run beside busy Python threads.
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// `message` with its options spelt as keywords.
fn for_python(message: &str) -> String {
    respell(message, |name, value| match (name, value) {
        ("resume", _) => "manyfit.resume".into(),
        ("param", _) => "settings' keywords".into(),
        (_, None) => format!("{name}="),
        (_, Some("true")) => format!("{name}=True"),
        (_, Some("false")) => format!("{name}=False"),
        (_, Some(value)) if value.parse::<f64>().is_ok() => format!("{name}={value}"),
        (_, Some(value)) => format!("{name}={value:?}"),
    })
}

/// The ordinary Python exception for an error, with its message.
fn raise(mut error: Error) -> PyErr {
    let mut message = for_python(&error.to_string());
    if let Error::Saved { cause, folder, .. } = error {
        message += &format!("; go on with manyfit.resume({folder:?})");
        error = *cause;
    }
    match error {
        Error::Io { source, .. } | Error::Write(source) => {
            std::io::Error::new(source.kind(), message).into()
        }
        Error::Device(_) => PyRuntimeError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// Works without the GIL. `work` is given a function that returns false once a signal's handler
/// has raised.
fn interruptible<R: Send>(
    py: Python,
    work: impl FnOnce(&mut dyn FnMut() -> bool) -> manyfit::Result<R> + Send,
) -> PyResult<R> {
    let mut signal = Ok(());
    let mut looked = Instant::now();
    let outcome = py.detach(|| {
        work(&mut || {
            if signal.is_ok() && looked.elapsed() > BETWEEN_LOOKS {
                signal = Python::attach(|py| py.check_signals());
                looked = Instant::now();
            }
            signal.is_ok()
        })
    });
    signal.and(outcome.map_err(raise))
}

/// An object that Python's threads share.
struct Shared<T>(Mutex<T>);

impl<T: Send> Shared<T> {
    fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    /// Works on it as `interruptible` does. The lock is taken without the GIL too, or two threads
    /// could each wait for what the other holds.
    fn with_signals<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut T, &mut dyn FnMut() -> bool) -> manyfit::Result<R> + Send,
    ) -> PyResult<R> {
        interruptible(py, |go_on| {
            work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), go_on)
        })
    }

    fn with<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut T) -> manyfit::Result<R> + Send,
    ) -> PyResult<R> {
        self.with_signals(py, |value, _| work(value))
    }
}

/// One of the variants of `T`, by its name. `option` is the keyword that it was given for.
fn variant<T: std::str::FromStr + strum::VariantNames>(option: &str, name: &str) -> PyResult<T> {
    let refusal = |_| {
        PyValueError::new_err(format!(
            "{option}= takes one of {}, not {name:?}",
            T::VARIANTS.join(", ")
        ))
    };
    name.parse().map_err(refusal)
}

fn gpu(adapter: Option<&str>) -> PyResult<GpuOptions> {
    Ok(adapter.map(GpuOptions::parse).transpose().map_err(raise)?.unwrap_or_default())
}

fn placement(backend: &str, adapter: Option<&str>) -> PyResult<Placement> {
    Ok(Placement { gpu: gpu(adapter)?, ..variant::<Backend>("backend", backend)?.into() })
}

/// The `manyfit` command.
#[pyfunction]
fn main(py: Python, words: Vec<OsString>) -> u8 {
    py.detach(|| manyfit::cli::main(words))
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{
        ensemble::Ensemble, live_run::LiveRun, main, results::Results, run::Run,
        run::count_learners, spec::option_help, spec::setting_help, spec::setting_names,
        sweep::Sweep,
    };
}
