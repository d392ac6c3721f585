//! The incremental sweep.

use manyfit::{Rows, Snapshot, Task};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::results::Results;
use crate::spec::Keywords;
use crate::{Shared, interruptible, placement};

type Array<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(frozen)]
pub struct Sweep(Shared<manyfit::Sweep>);

#[pymethods]
impl Sweep {
    #[new]
    fn new(
        py: Python,
        features: usize,
        targets: usize,
        classes: Option<usize>,
        keywords: Keywords,
        backend: &str,
        adapter: Option<&str>,
    ) -> PyResult<Self> {
        let spec = keywords.spec()?;
        let placement = placement(backend, adapter)?;
        let shape = classes
            .map_or(Task::regression(features), |classes| Task::classification(features, classes));
        let start =
            || manyfit::Sweep::new(spec.grid(&spec.task(Task { targets, ..shape })?)?, placement);
        Ok(Self(Shared::new(interruptible(py, |_| start())?)))
    }

    #[staticmethod]
    fn load(py: Python, snapshot: &[u8], backend: &str, adapter: Option<&str>) -> PyResult<Self> {
        let placement = placement(backend, adapter)?;
        let load = || manyfit::Sweep::load(&Snapshot::from_bytes(snapshot.into())?, &placement);
        Ok(Self(Shared::new(interruptible(py, |_| load())?)))
    }

    fn snapshot(&self, py: Python) -> PyResult<Vec<u8>> {
        self.0.with(py, |sweep| Ok(sweep.snapshot()?.as_bytes().into()))
    }

    fn backend(&self, py: Python) -> PyResult<String> {
        self.0.with(py, |sweep| Ok(sweep.device().backend.to_string()))
    }

    fn rows(&self, py: Python) -> PyResult<u64> {
        self.0.with(py, |sweep| Ok(sweep.rows()))
    }

    fn learn(
        &self,
        py: Python,
        x: PyReadonlyArrayDyn<f64>,
        y: PyReadonlyArrayDyn<f64>,
        weights: Option<PyReadonlyArrayDyn<f64>>,
    ) -> PyResult<()> {
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let rows = Rows { x: x.as_slice()?, y: y.as_slice()?, weights };
        self.0.with_signals(py, |sweep, go_on| sweep.learn_while(rows, go_on))
    }

    fn results(&self, py: Python, finish: bool) -> PyResult<Results> {
        self.0.with(py, |sweep| {
            if finish { sweep.finish() } else { sweep.results() }.map(Results::judged)
        })
    }

    fn predict_by_mixture<'py>(
        &self,
        py: Python<'py>,
        x: PyReadonlyArrayDyn<f64>,
    ) -> PyResult<Array<'py>> {
        let x = x.as_slice()?;
        Ok(self.0.with(py, |sweep| sweep.predict_by_mixture(x))?.into_pyarray(py))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        learner: usize,
        x: PyReadonlyArrayDyn<f64>,
    ) -> PyResult<(Array<'py>, Option<Array<'py>>)> {
        let x = x.as_slice()?;
        let found = self.0.with(py, |sweep| sweep.predict(learner, x))?;
        Ok((
            found.values.into_pyarray(py),
            found.variances.map(|variances| variances.into_pyarray(py)),
        ))
    }
}
