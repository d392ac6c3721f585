//! Whole runs, from the command's own words.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use manyfit::report::Cell;
use manyfit::{Options, Query, Resumption, RunFolder};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::data::Data;
use crate::results::Results;
use crate::{detached, gpu, named, raise};

/// Taking the GIL more often would slow a run beside busy Python threads.
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// A column's name, its numbers, and the texts that those index if it has any.
type Column<'py> = (String, Bound<'py, PyArray1<f64>>, Vec<String>);

/// Carries out a run without the GIL, and stops it if a signal's handler raises.
fn watched(
    py: Python,
    mut folder: Option<RunFolder>,
    adapter: Option<&str>,
    second_pass: bool,
    carry_out: impl FnOnce(Options) -> manyfit::Result<manyfit::Run> + Send,
) -> PyResult<Run> {
    let (gpu, mut signal, mut looked) = (gpu(adapter)?, Ok(()), Instant::now());
    let run = py.detach(|| {
        let mut watch = |_| {
            if looked.elapsed() > BETWEEN_LOOKS {
                (signal, looked) = (Python::attach(|py| py.check_signals()), Instant::now());
            }
            signal.is_ok()
        };
        carry_out(Options {
            folder: folder.as_mut(),
            watch: Some(&mut watch),
            gpu,
            second_pass,
            savable: true,
            ..Options::default()
        })
    });
    signal?;
    Ok(Run(Mutex::new(run.map_err(raise)?)))
}

fn create(out: Option<PathBuf>, overwrite: bool) -> PyResult<Option<RunFolder>> {
    out.map(|path| RunFolder::create(&path, overwrite)).transpose().map_err(raise)
}

#[pyclass(frozen)]
pub struct Run(Mutex<manyfit::Run>);

impl Run {
    fn table<'py>(
        &self,
        py: Python<'py>,
        fill: impl FnOnce(&mut manyfit::Run, manyfit::Lines) -> manyfit::Result<()> + Send,
    ) -> PyResult<Vec<Column<'py>>> {
        let mut columns: Vec<(String, Vec<f64>, HashMap<String, usize>)> = Vec::new();
        detached(py, &self.0, |run| {
            fill(run, &mut |cells| {
                for (index, cell) in cells.iter().enumerate() {
                    match (columns.get_mut(index), *cell) {
                        (None, Cell::Text(name)) => {
                            columns.push((name.into(), Vec::new(), HashMap::new()))
                        }
                        (Some((_, numbers, texts)), Cell::Text(text)) => {
                            let next = texts.len();
                            numbers.push(*texts.entry(text.into()).or_insert(next) as f64);
                        }
                        (column, Cell::Number(number)) => {
                            column.into_iter().for_each(|own| own.1.push(number))
                        }
                    }
                }
                Ok(())
            })
        })?;
        let columns = columns.into_iter().map(|(name, numbers, texts)| {
            let mut texts: Vec<_> = texts.into_iter().collect();
            texts.sort_by_key(|text| text.1);
            (name, numbers.into_pyarray(py), texts.into_iter().map(|text| text.0).collect())
        });
        Ok(columns.collect())
    }
}

#[pymethods]
impl Run {
    #[staticmethod]
    fn start(
        py: Python,
        words: Vec<String>,
        data: Data,
        out: Option<PathBuf>,
        overwrite: bool,
        adapter: Option<&str>,
        second_pass: bool,
    ) -> PyResult<Self> {
        let spec = manyfit::Spec {
            input: data.input()?,
            ..manyfit::cli::parse_spec(&words).map_err(raise)?
        };
        watched(py, create(out, overwrite)?, adapter, second_pass, |options| {
            manyfit::run(&spec, options)
        })
    }

    #[staticmethod]
    fn resume(
        py: Python,
        folder: PathBuf,
        data: Option<Data>,
        rows: Option<(u64, u64)>,
        backend: Option<&str>,
        adapter: Option<&str>,
    ) -> PyResult<Self> {
        let resumption = Resumption {
            input: data.map(Data::input).transpose()?,
            rows: rows.map(|(start, end)| start..end),
            backend: backend.map(named).transpose()?,
            expected: None,
        };
        let folder = RunFolder::reopen(&folder).map_err(raise)?;
        watched(py, Some(folder), adapter, true, |options| manyfit::resume(&resumption, options))
    }

    #[staticmethod]
    fn merge(
        py: Python,
        shards: Vec<PathBuf>,
        out: Option<PathBuf>,
        overwrite: bool,
    ) -> PyResult<Self> {
        watched(py, create(out, overwrite)?, None, true, |options| manyfit::merge(&shards, options))
    }

    #[staticmethod]
    fn open(py: Python, folder: PathBuf) -> PyResult<Self> {
        Ok(Self(Mutex::new(py.detach(|| manyfit::Run::open_savable(&folder)).map_err(raise)?)))
    }

    fn save(&self, py: Python, folder: PathBuf, overwrite: bool) -> PyResult<()> {
        detached(py, &self.0, |run| run.save(&mut RunFolder::create(&folder, overwrite)?))
    }

    fn results(&self, py: Python) -> PyResult<Results> {
        detached(py, &self.0, |run| Ok(Results::new(run.results.clone(), run.verdict.clone())))
    }

    fn record(&self, py: Python) -> PyResult<String> {
        detached(py, &self.0, |run| Ok(run.record().to_string()))
    }

    fn report(&self, py: Python) -> PyResult<String> {
        let mut page = Vec::new();
        detached(py, &self.0, |run| manyfit::report::write_page(run, &mut page))?;
        Ok(String::from_utf8(page)?)
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        data: Data,
        learner: Option<usize>,
        level: f64,
        free_run: Option<usize>,
    ) -> PyResult<Vec<Column<'py>>> {
        let query = Query { learner, level, free_run, ..Query::new(data.input()?) };
        self.table(py, |run, lines| run.predict(&query, lines).map(drop))
    }

    fn coefficients<'py>(
        &self,
        py: Python<'py>,
        learner: Option<usize>,
    ) -> PyResult<Vec<Column<'py>>> {
        self.table(py, |run, lines| run.coefficients(learner, lines))
    }
}
