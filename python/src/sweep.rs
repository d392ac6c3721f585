//! The incremental sweep.

use std::sync::Mutex;

use manyfit::{Grid, Rows, Snapshot, Task};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::results::Results;
use crate::{UNINTERRUPTED_WORK, changed, detached, placement, raise, words};

type Array<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(frozen)]
pub struct Sweep {
    sweep: Mutex<manyfit::Sweep>,
    task: Task,
    learners: usize,
}

impl From<manyfit::Sweep> for Sweep {
    fn from(sweep: manyfit::Sweep) -> Self {
        Self {
            task: sweep.grid().task().clone(),
            learners: sweep.grid().learners(),
            sweep: Mutex::new(sweep),
        }
    }
}

#[pymethods]
impl Sweep {
    #[new]
    fn new(
        py: Python,
        classes: Option<usize>,
        task: &str,
        learners: Vec<String>,
        axes: Vec<String>,
        backend: &str,
        adapter: Option<&str>,
    ) -> PyResult<Self> {
        let task = changed(
            classes.map_or(Task::regression(0), |classes| Task::classification(0, classes)),
            task,
        )?;
        let placement = placement(backend, adapter)?;
        let start = || {
            manyfit::Sweep::new(Grid::parse(&task, &words(&learners), &words(&axes))?, placement)
        };
        Ok(py.detach(start).map_err(raise)?.into())
    }

    #[staticmethod]
    fn load(py: Python, snapshot: &[u8], backend: &str, adapter: Option<&str>) -> PyResult<Self> {
        let placement = placement(backend, adapter)?;
        Ok(py
            .detach(|| manyfit::Sweep::load(&Snapshot::from_bytes(snapshot.into())?, &placement))
            .map_err(raise)?
            .into())
    }

    fn snapshot(&self, py: Python) -> PyResult<Vec<u8>> {
        detached(py, &self.sweep, |sweep| Ok(sweep.snapshot()?.as_bytes().into()))
    }

    /// Its back end, and the rows that it has been given.
    fn status(&self, py: Python) -> PyResult<(&'static str, u64)> {
        detached(py, &self.sweep, |sweep| Ok((sweep.device().backend.name(), sweep.rows())))
    }

    fn learn(
        &self,
        py: Python,
        x: PyReadonlyArrayDyn<f64>,
        y: PyReadonlyArrayDyn<f64>,
        weights: Option<PyReadonlyArrayDyn<f64>>,
    ) -> PyResult<()> {
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let (rows, task) = (Rows { x: x.as_slice()?, y: y.as_slice()?, weights }, &self.task);
        // All the rows are checked first, so that a bad one changes nothing.
        rows.check(task, 0).map_err(raise)?;
        let (count, together) =
            (rows.len(task), (UNINTERRUPTED_WORK / (self.learners * task.weights())).max(64));
        for first in (0..count).step_by(together) {
            detached(py, &self.sweep, |sweep| {
                sweep.learn(rows.slice(task, first..count.min(first + together)))
            })?;
            py.check_signals()?;
        }
        Ok(())
    }

    fn results(&self, py: Python, finish: bool) -> PyResult<Results> {
        detached(py, &self.sweep, |sweep| {
            Ok(Results::judged(if finish { sweep.finish()? } else { sweep.results()? }))
        })
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        learner: usize,
        x: PyReadonlyArrayDyn<f64>,
    ) -> PyResult<(Array<'py>, Option<Array<'py>>)> {
        let x = x.as_slice()?;
        let found = detached(py, &self.sweep, |sweep| sweep.predict(learner, x))?;
        Ok((
            found.values.into_pyarray(py),
            found.variances.map(|variances| variances.into_pyarray(py)),
        ))
    }
}
