//! The incremental ensemble.

use manyfit::outcome::Forecast;
use manyfit::{Dynamics, Experience, Pretrained, Snapshot, Transitions};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::results::Results;
use crate::spec::Keywords;
use crate::{Shared, interruptible, placement, variant};

/// Python's `System`: the part of the dynamics that a run would find in its input.
#[derive(FromPyObject)]
struct System {
    states: usize,
    actions: usize,
    choices: Vec<usize>,
    reward: bool,
    angles: Vec<usize>,
    holdout: bool,
}

impl From<System> for Dynamics {
    fn from(System { states, actions, choices, reward, angles, holdout }: System) -> Self {
        Self { choices, reward, angles, holdout, ..Self::new(states, actions) }
    }
}

/// Python's `Sampling`.
#[derive(FromPyObject)]
struct Sampling {
    propagation: String,
    noise: bool,
    disagreement: bool,
    stop: bool,
    seed: Option<u64>,
}

/// Python's `Fit`.
#[derive(FromPyObject)]
struct Fit {
    epochs: Option<u32>,
    early_stop: Option<u32>,
    elites: Option<usize>,
    validation: Option<f64>,
    keep_normalisers: bool,
}

/// States, actions, next states and rewards; then the flags of termination and truncation.
#[derive(FromPyObject)]
struct Arrays<'py>([PyReadonlyArrayDyn<'py, f64>; 4], [PyReadonlyArrayDyn<'py, bool>; 2]);

impl Arrays<'_> {
    fn experience(&self) -> PyResult<Experience<'_>> {
        let [states, actions, next_states, rewards] =
            self.0.each_ref().map(|array| array.as_slice());
        let transitions = Transitions {
            states: states?,
            actions: actions?,
            next_states: next_states?,
            rewards: rewards?,
        };
        Ok(Experience {
            transitions,
            terminated: self.1[0].as_slice()?,
            truncated: self.1[1].as_slice()?,
        })
    }
}

/// A forecast's fields, in their order.
type ForecastArrays<'py> = ([Bound<'py, PyArray1<f64>>; 5], Bound<'py, PyArray1<bool>>);

fn arrays(py: Python, forecast: Forecast) -> ForecastArrays {
    let Forecast { next_states, rewards, disagreement, noise, termination, terminated, .. } =
        forecast;
    let numbers = [next_states, rewards, disagreement, noise, termination];
    (numbers.map(|values| values.into_pyarray(py)), terminated.into_pyarray(py))
}

#[pyclass(frozen)]
pub struct Ensemble(Shared<manyfit::Ensemble>);

#[pymethods]
impl Ensemble {
    #[new]
    fn new(
        py: Python,
        system: System,
        keywords: Keywords,
        backend: &str,
        adapter: Option<&str>,
    ) -> PyResult<Self> {
        let spec = keywords.spec()?;
        let placement = placement(backend, adapter)?;
        let ensemble = interruptible(py, |_| {
            let dynamics = spec.dynamics(system.into())?;
            let grid = spec.agent_grid(&dynamics.task()?)?;
            manyfit::Ensemble::new(dynamics, grid, placement)
        });
        Ok(Self(Shared::new(ensemble?)))
    }

    /// From a safetensors file. One that manyfit did not write needs its `system`.
    #[staticmethod]
    fn pretrained(
        py: Python,
        file: &[u8],
        system: Option<System>,
        activation: Option<&str>,
        keywords: Keywords,
        backend: &str,
        adapter: Option<&str>,
    ) -> PyResult<Self> {
        let spec = keywords.spec()?;
        let placement = placement(backend, adapter)?;
        let ensemble = interruptible(py, |_| {
            let pretrained = match system {
                Some(system) => Pretrained::read_foreign(file, system.into(), activation)?,
                None => Pretrained::read(file)?,
            };
            let pretrained = pretrained.with_seed(spec.seed);
            manyfit::Ensemble::from_pretrained(
                &pretrained,
                spec.pretrained_grid(&pretrained)?,
                placement,
            )
        });
        Ok(Self(Shared::new(ensemble?)))
    }

    #[staticmethod]
    fn load(py: Python, snapshot: &[u8], backend: &str, adapter: Option<&str>) -> PyResult<Self> {
        let placement = placement(backend, adapter)?;
        let load = || manyfit::Ensemble::load(&Snapshot::from_bytes(snapshot.into())?, &placement);
        Ok(Self(Shared::new(interruptible(py, |_| load())?)))
    }

    fn snapshot(&self, py: Python) -> PyResult<Vec<u8>> {
        self.0.with(py, |ensemble| Ok(ensemble.snapshot()?.as_bytes().into()))
    }

    fn transitions(&self, py: Python) -> PyResult<u64> {
        self.0.with(py, |ensemble| Ok(ensemble.transitions()))
    }

    /// The numbers in a state, in its history, and in an action.
    fn widths(&self, py: Python) -> PyResult<(usize, usize, usize)> {
        self.0.with(py, |ensemble| {
            let Dynamics { states, actions, history, .. } = ensemble.dynamics();
            Ok((*states, history.iter().map(|lags| lags.last).sum(), *actions))
        })
    }

    fn describe(&self, py: Python) -> PyResult<String> {
        self.0.with(py, |ensemble| {
            let (grid, heads) = (ensemble.grid(), ensemble.dynamics().heads);
            Ok(match grid.learners() {
                1 => format!("{heads} heads of {}", grid.family(0).name),
                learners => format!("{heads} heads for each of {learners} settings"),
            })
        })
    }

    fn learn(&self, py: Python, arrays: Arrays) -> PyResult<()> {
        let experience = arrays.experience()?;
        self.0.with_signals(py, |ensemble, go_on| ensemble.learn_while(experience, go_on))
    }

    fn fit(&self, py: Python, arrays: Arrays, fit: Fit) -> PyResult<Results> {
        let experience = arrays.experience()?;
        let Fit { epochs, early_stop: patience, elites, validation, keep_normalisers } = fit;
        let fit = manyfit::Fit { epochs, patience, elites, validation, keep_normalisers };
        self.0.with_signals(py, |ensemble, go_on| {
            ensemble.fit_while(experience, fit, go_on).map(Results::judged)
        })
    }

    fn results(&self, py: Python, finish: bool) -> PyResult<Results> {
        self.0.with(py, |ensemble| {
            if finish { ensemble.finish() } else { ensemble.results() }.map(Results::judged)
        })
    }

    fn rollout<'py>(
        &self,
        py: Python<'py>,
        learner: Option<usize>,
        starts: PyReadonlyArrayDyn<f64>,
        actions: PyReadonlyArrayDyn<f64>,
        horizon: usize,
        sampling: Sampling,
    ) -> PyResult<ForecastArrays<'py>> {
        let (starts, actions) = (starts.as_slice()?, actions.as_slice()?);
        let Sampling { propagation, noise, disagreement, stop, seed } = sampling;
        let propagation = variant("propagation", &propagation)?;
        let sampling = manyfit::Sampling { propagation, noise, disagreement, stop, seed };
        let forecast = self.with_learner(py, learner, |ensemble, learner| {
            ensemble.rollout(learner, starts, actions, horizon, sampling)
        });
        Ok(arrays(py, forecast?))
    }

    fn predict_by_head<'py>(
        &self,
        py: Python<'py>,
        learner: Option<usize>,
        states: PyReadonlyArrayDyn<f64>,
        actions: PyReadonlyArrayDyn<f64>,
    ) -> PyResult<ForecastArrays<'py>> {
        let (states, actions) = (states.as_slice()?, actions.as_slice()?);
        let forecast = self.with_learner(py, learner, |ensemble, learner| {
            ensemble.predict_by_head(learner, states, actions)
        });
        Ok(arrays(py, forecast?))
    }

    fn safetensors(&self, py: Python, learner: Option<usize>) -> PyResult<Vec<u8>> {
        self.with_learner(py, learner, |ensemble, learner| ensemble.safetensors(learner))
    }
}

impl Ensemble {
    /// Works with this learner, or with the best.
    fn with_learner<R: Send>(
        &self,
        py: Python,
        learner: Option<usize>,
        work: impl FnOnce(&mut manyfit::Ensemble, usize) -> manyfit::Result<R> + Send,
    ) -> PyResult<R> {
        self.0.with(py, |ensemble| {
            let learner = learner.map_or_else(|| ensemble.best(), Ok)?;
            work(ensemble, learner)
        })
    }
}
