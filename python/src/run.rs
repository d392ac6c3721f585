//! Whole runs.

use std::path::PathBuf;
use std::time::Duration;

use manyfit::report::{Cell, CsvWriter};
use manyfit::runs::{Lines, PackedRun, PredictionFile, Query, Resumption, RunFolder};
use manyfit::{Options, Spec};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::columns::Column;
use crate::data::Data;
use crate::live_run::LiveRun;
use crate::results::Results;
use crate::spec::Keywords;
use crate::{Shared, for_python, gpu, interruptible, raise};

/// Python's `Execution`: how a run is carried out.
#[derive(FromPyObject)]
struct Execution {
    out: Option<PathBuf>,
    overwrite: bool,
    adapter: Option<String>,
    second_pass: bool,
    save_every: f64,
    predictions: Option<PathBuf>,
}

impl Execution {
    fn new_folder(&self) -> PyResult<Option<RunFolder>> {
        self.out
            .as_ref()
            .map(|path| RunFolder::create(path, self.overwrite))
            .transpose()
            .map_err(raise)
    }

    /// Carries out a run without the GIL, and stops it if a signal's handler raises.
    fn carry_out(
        &self,
        py: Python,
        mut folder: Option<RunFolder>,
        inputs: &[PathBuf],
        work: impl FnOnce(Options) -> manyfit::Result<manyfit::Run> + Send,
    ) -> PyResult<Run> {
        let gpu = gpu(self.adapter.as_deref())?;
        let Ok(save_every) = Duration::try_from_secs_f64(self.save_every) else {
            return Err(PyValueError::new_err(format!(
                "save_every= takes seconds, not {}",
                self.save_every
            )));
        };
        let run = interruptible(py, |go_on| {
            let watch = &mut |_| go_on();
            let path = self.predictions.as_deref();
            let mut file =
                path.map(|path| PredictionFile::new(path, self.overwrite, inputs)).transpose()?;
            let mut csv = file.as_mut().map(|file| CsvWriter::new(file));
            let lines = &mut |cells: &[Cell]| csv.as_mut().map_or(Ok(()), |csv| csv.row(cells));
            let run = work(Options {
                predictions: path.map(|_| lines as Lines),
                folder: folder.as_mut(),
                watch: Some(watch),
                gpu,
                save_every,
                second_pass: self.second_pass,
                savable: true,
            })?;
            csv.map_or(Ok(()), CsvWriter::finish).map(|()| run)
        });
        Ok(Run(Shared::new(run?)))
    }
}

/// How many learners a run would have over all its shards.
#[pyfunction]
pub fn count_learners(py: Python, keywords: Keywords, data: Data) -> PyResult<usize> {
    let spec = Spec { input: data.input()?, ..keywords.spec()? };
    interruptible(py, |_| manyfit::runs::count_learners(&spec))
}

#[pyclass(frozen)]
pub struct Run(pub(crate) Shared<manyfit::Run>);

#[pymethods]
impl Run {
    #[staticmethod]
    fn start(py: Python, keywords: Keywords, data: Data, execution: Execution) -> PyResult<Self> {
        let spec = Spec { input: data.input()?, ..keywords.spec()? };
        execution.carry_out(py, execution.new_folder()?, spec.input.paths(), |options| {
            manyfit::run(&spec, options)
        })
    }

    /// `keywords` may hold the rows, the back end and more spellings of a missing cell.
    #[staticmethod]
    fn resume(
        py: Python,
        folder: PathBuf,
        data: Option<Data>,
        keywords: Keywords,
        execution: Execution,
    ) -> PyResult<Self> {
        let has_backend = keywords.has("backend");
        let Spec { rows, backend, text, .. } = keywords.spec()?;
        let input = data.map(Data::input).transpose()?;
        let backend = has_backend.then_some(backend);
        let resumption = Resumption { input, rows, backend, missing: text.missing, expected: None };
        let folder = RunFolder::reopen(&folder).map_err(raise)?;
        execution.carry_out(
            py,
            Some(folder),
            resumption.input.as_ref().map_or(&[], |input| input.paths()),
            |options| manyfit::runs::resume(&resumption, options),
        )
    }

    #[staticmethod]
    fn merge(
        py: Python,
        shards: Vec<PathBuf>,
        data: Option<Data>,
        execution: Execution,
    ) -> PyResult<Self> {
        let input = data.map(Data::input).transpose()?;
        execution.carry_out(py, execution.new_folder()?, &[], |options| {
            manyfit::runs::merge(&shards, input, options)
        })
    }

    #[staticmethod]
    fn open(py: Python, folder: PathBuf) -> PyResult<Self> {
        Ok(Self(Shared::new(interruptible(py, |_| manyfit::Run::open_savable(&folder))?)))
    }

    /// Fails unless a new run could take this folder.
    #[staticmethod]
    fn check_folder(execution: Execution) -> PyResult<()> {
        execution.new_folder().map(drop)
    }

    fn save(&self, py: Python, folder: PathBuf, overwrite: bool) -> PyResult<()> {
        self.0.with(py, |run| run.save(&mut RunFolder::create(&folder, overwrite)?))
    }

    fn pack(&self, py: Python) -> PyResult<(Vec<u8>, Option<Vec<u8>>, String)> {
        let PackedRun { checkpoint, finished, record } = self.0.with(py, |run| run.pack())?;
        Ok((checkpoint, finished, record))
    }

    #[staticmethod]
    fn unpack(
        py: Python,
        checkpoint: &[u8],
        finished: Option<&[u8]>,
        record: String,
    ) -> PyResult<Self> {
        let packed =
            PackedRun { checkpoint: checkpoint.into(), finished: finished.map(Vec::from), record };
        Ok(Self(Shared::new(interruptible(py, |_| manyfit::Run::unpack(packed))?)))
    }

    fn safetensors(&self, py: Python, learner: Option<usize>) -> PyResult<Vec<u8>> {
        self.0.with(py, |run| run.safetensors(learner))
    }

    fn tests<'py>(&self, py: Python<'py>) -> PyResult<Vec<Column<'py>>> {
        self.0.table(py, |run, lines| run.tests(lines))
    }

    fn go_on(&self, py: Python) -> PyResult<LiveRun> {
        Ok(LiveRun(Shared::new(self.0.with(py, |run| run.go_on())?)))
    }

    fn results(&self, py: Python) -> PyResult<Results> {
        self.0.with(py, |run| Ok(Results::new(run.results.clone(), run.verdict.clone())))
    }

    /// Its findings and notes, a line each.
    fn remarks(&self, py: Python) -> PyResult<Vec<String>> {
        self.0.with(py, |run| {
            let findings = run
                .findings(for_python)
                .into_iter()
                .map(|finding| format!("{}: {}", finding.topic, finding.text));
            Ok(findings
                .chain(
                    run.notes
                        .iter()
                        .chain(&run.device.note)
                        .map(|note| format!("note: {}", for_python(note))),
                )
                .collect())
        })
    }

    fn warnings(&self, py: Python) -> PyResult<Vec<String>> {
        self.0
            .with(py, |run| Ok(run.warnings().iter().map(|warning| for_python(warning)).collect()))
    }

    fn record(&self, py: Python) -> PyResult<String> {
        self.0.with(py, |run| Ok(run.record().to_string()))
    }

    fn report(&self, py: Python) -> PyResult<String> {
        let mut page = Vec::new();
        self.0.with(py, |run| run.write_page(&mut page))?;
        Ok(String::from_utf8(page)?)
    }

    /// `keywords` may hold the rows and how to read them.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        data: Data,
        learner: Option<usize>,
        level: f64,
        free_run: Option<usize>,
        keywords: Keywords,
    ) -> PyResult<Vec<Column<'py>>> {
        let Spec { text, rows, .. } = keywords.spec()?;
        let query = Query { input: data.input()?, text, rows, learner, level, free_run };
        self.0.table(py, |run, lines| run.predict(&query, lines).map(drop))
    }

    fn coefficients<'py>(
        &self,
        py: Python<'py>,
        learner: Option<usize>,
    ) -> PyResult<Vec<Column<'py>>> {
        self.0.table(py, |run, lines| run.coefficients(learner, lines))
    }

    fn covariance<'py>(
        &self,
        py: Python<'py>,
        learner: Option<usize>,
    ) -> PyResult<Vec<Column<'py>>> {
        self.0.table(py, |run, lines| run.covariance(learner, lines))
    }

    fn series<'py>(&self, py: Python<'py>) -> PyResult<Vec<Column<'py>>> {
        self.0.table(py, |run, lines| run.series(lines))
    }
}
