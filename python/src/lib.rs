//! `manyfit._core`: the library's types for Python. `_core.pyi` has their signatures.

mod data;
mod ensemble;
mod results;
mod run;
mod sweep;

use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard, PoisonError};

use manyfit::{Backend, Error, FAMILIES, GpuOptions, Loss, Placement, Value};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Learners times values that are learned between two looks for Ctrl-C.
const UNINTERRUPTED_WORK: usize = 1 << 28;

/// The ordinary Python exception for an error, with its message.
fn raise(error: Error) -> PyErr {
    let (message, mut cause) = (error.to_string(), error);
    while let Error::Saved { cause: inner, .. } = cause {
        cause = *inner;
    }
    match cause {
        Error::Io { source, .. } | Error::Write(source) => {
            std::io::Error::new(source.kind(), message).into()
        }
        Error::Device(_) => PyRuntimeError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Works on something without the GIL. The lock is taken without it too, or two threads could
/// each wait for what the other holds.
fn detached<T: Send, R: Send>(
    py: Python,
    shared: &Mutex<T>,
    work: impl FnOnce(&mut T) -> manyfit::Result<R> + Send,
) -> PyResult<R> {
    py.detach(|| work(&mut lock(shared))).map_err(raise)
}

/// `plain`, with the fields of the JSON object `changes` replaced.
fn changed<T: Serialize + DeserializeOwned>(plain: T, changes: &str) -> PyResult<T> {
    let merged = serde_json::from_str::<serde_json::Map<_, _>>(changes).and_then(|changes| {
        let mut fields = serde_json::to_value(plain)?;
        changes.into_iter().for_each(|(name, value)| fields[name] = value);
        serde_json::from_value(fields)
    });
    merged.map_err(|error| PyValueError::new_err(error.to_string()))
}

fn named<T: DeserializeOwned>(word: &str) -> PyResult<T> {
    serde_json::from_value(word.into()).map_err(|error| PyValueError::new_err(error.to_string()))
}

fn gpu(adapter: Option<&str>) -> PyResult<GpuOptions> {
    Ok(adapter.map(GpuOptions::parse).transpose().map_err(raise)?.unwrap_or_default())
}

fn placement(backend: &str, adapter: Option<&str>) -> PyResult<Placement> {
    Ok(Placement { gpu: gpu(adapter)?, ..named::<Backend>(backend)?.into() })
}

fn words(owned: &[String]) -> Vec<&str> {
    owned.iter().map(|word| &**word).collect()
}

/// Every name that `-p` takes.
#[pyfunction]
fn setting_names() -> Vec<&'static str> {
    let settings = FAMILIES
        .iter()
        .flat_map(|family| Loss::ALL.into_iter().flat_map(|loss| family.settings(loss)));
    settings.flat_map(|setting| setting.names()).collect()
}

/// Numbers as `-p` takes them. Python would take a second over a million.
#[pyfunction]
fn join(values: PyReadonlyArray1<f64>) -> String {
    let mut text = String::new();
    for &value in values.as_array() {
        Value::Number(value).push_to(&mut text);
        text.push(',');
    }
    text.pop();
    text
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
        ensemble::Ensemble, join, main, results::Results, run::Run, setting_names, sweep::Sweep,
    };
}
