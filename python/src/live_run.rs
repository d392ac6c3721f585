//! A run that goes on in memory.

use pyo3::prelude::*;

use crate::Shared;
use crate::columns::Column;
use crate::data::Data;
use crate::run::Run;

#[pyclass(frozen)]
pub struct LiveRun(pub(crate) Shared<manyfit::runs::LiveRun>);

#[pymethods]
impl LiveRun {
    fn learn(&self, py: Python, data: Data) -> PyResult<()> {
        let input = data.input()?;
        self.0.with(py, |live| live.learn(&input))
    }

    fn predict<'py>(&self, py: Python<'py>, data: Data) -> PyResult<Vec<Column<'py>>> {
        let input = data.input()?;
        self.0.table(py, |live, lines| live.predict(&input, lines))
    }

    fn run(&self, py: Python) -> PyResult<Run> {
        Ok(Run(Shared::new(self.0.with(py, |live| live.run())?)))
    }
}
