//! The incremental ensemble.

use manyfit::outcome::Forecast;
use manyfit::{Dynamics, Snapshot, Transitions};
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
    reward: bool,
    angles: Vec<usize>,
    holdout: bool,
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
        let System { states, actions, reward, angles, holdout } = system;
        let spec = keywords.spec()?;
        let placement = placement(backend, adapter)?;
        let ensemble = interruptible(py, |_| {
            let dynamics = spec.dynamics(Dynamics {
                reward,
                angles,
                holdout,
                ..Dynamics::new(states, actions)
            })?;
            let grid = spec.grid(&dynamics.task()?)?;
            manyfit::Ensemble::new(dynamics, grid, placement)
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

    fn learners(&self, py: Python) -> PyResult<usize> {
        self.0.with(py, |ensemble| Ok(ensemble.grid().learners()))
    }

    /// States, actions, next states and rewards.
    fn learn(&self, py: Python, arrays: [PyReadonlyArrayDyn<f64>; 4]) -> PyResult<()> {
        let [states, actions, next_states, rewards] =
            arrays.each_ref().map(|array| array.as_slice());
        let transitions = Transitions {
            states: states?,
            actions: actions?,
            next_states: next_states?,
            rewards: rewards?,
        };
        self.0.with_signals(py, |ensemble, go_on| ensemble.learn_while(transitions, go_on))
    }

    fn results(&self, py: Python, finish: bool) -> PyResult<Results> {
        self.0.with(py, |ensemble| {
            if finish { ensemble.finish() } else { ensemble.results() }.map(Results::judged)
        })
    }

    fn rollout<'py>(
        &self,
        py: Python<'py>,
        learner: usize,
        starts: PyReadonlyArrayDyn<f64>,
        actions: PyReadonlyArrayDyn<f64>,
        horizon: usize,
        propagation: &str,
    ) -> PyResult<[Bound<'py, PyArray1<f64>>; 4]> {
        let starts = starts.as_slice()?;
        let actions = actions.as_slice()?;
        let propagation: manyfit::Propagation = variant("propagation", propagation)?;
        let Forecast { next_states, rewards, disagreement, noise, .. } =
            self.0.with(py, |ensemble| {
                ensemble.rollout(learner, starts, actions, horizon, propagation)
            })?;
        Ok([next_states, rewards, disagreement, noise].map(|values| values.into_pyarray(py)))
    }

    fn safetensors(&self, py: Python, learner: usize) -> PyResult<Vec<u8>> {
        self.0.with(py, |ensemble| ensemble.safetensors(learner))
    }
}
