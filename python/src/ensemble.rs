//! The incremental ensemble.

use std::sync::Mutex;

use manyfit::{Dynamics, Forecast, Grid, Snapshot, Transitions};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::results::Results;
use crate::{changed, detached, named, placement, raise, words};

/// Transitions that are learned between two looks for Ctrl-C.
const TOGETHER: usize = 512;

#[pyclass(frozen)]
pub struct Ensemble(Mutex<manyfit::Ensemble>);

#[pymethods]
impl Ensemble {
    #[new]
    fn new(
        py: Python,
        dynamics: &str,
        learners: Vec<String>,
        axes: Vec<String>,
        backend: &str,
        adapter: Option<&str>,
    ) -> PyResult<Self> {
        let (dynamics, placement) =
            (changed(Dynamics::new(0, 0), dynamics)?, placement(backend, adapter)?);
        let start = || {
            let grid = Grid::parse(&dynamics.task()?, &words(&learners), &words(&axes))?;
            manyfit::Ensemble::new(dynamics, grid, placement)
        };
        Ok(Self(Mutex::new(py.detach(start).map_err(raise)?)))
    }

    #[staticmethod]
    fn load(py: Python, snapshot: &[u8], backend: &str, adapter: Option<&str>) -> PyResult<Self> {
        let placement = placement(backend, adapter)?;
        let load = || manyfit::Ensemble::load(&Snapshot::from_bytes(snapshot.into())?, &placement);
        Ok(Self(Mutex::new(py.detach(load).map_err(raise)?)))
    }

    fn snapshot(&self, py: Python) -> PyResult<Vec<u8>> {
        detached(py, &self.0, |ensemble| Ok(ensemble.snapshot()?.as_bytes().into()))
    }

    /// Its back end, the transitions that it has been given, and its learners.
    fn status(&self, py: Python) -> PyResult<(&'static str, u64, usize)> {
        detached(py, &self.0, |own| {
            Ok((own.device().backend.name(), own.transitions(), own.grid().learners()))
        })
    }

    /// States, actions, next states and rewards, with a row for each transition.
    fn learn(&self, py: Python, arrays: [PyReadonlyArray2<f64>; 4]) -> PyResult<()> {
        let [states, actions, next_states, rewards] =
            arrays.each_ref().map(|array| array.as_slice());
        let all = Transitions {
            states: states?,
            actions: actions?,
            next_states: next_states?,
            rewards: rewards?,
        };
        detached(py, &self.0, |ensemble| ensemble.check(all))?;
        let count = arrays[2].as_array().nrows();
        for first in (0..count).step_by(TOGETHER) {
            let [states, actions, next_states, rewards] =
                [all.states, all.actions, all.next_states, all.rewards].map(|all| {
                    &all[first * all.len() / count..count.min(first + TOGETHER) * all.len() / count]
                });
            detached(py, &self.0, |ensemble| {
                ensemble.learn(Transitions { states, actions, next_states, rewards })
            })?;
            while {
                py.check_signals()?;
                detached(py, &self.0, manyfit::Ensemble::train_epoch)?
            } {}
        }
        Ok(())
    }

    fn results(&self, py: Python, finish: bool) -> PyResult<Results> {
        detached(py, &self.0, |own| {
            Ok(Results::judged(if finish { own.finish()? } else { own.results()? }))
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
        let (starts, actions, propagation) =
            (starts.as_slice()?, actions.as_slice()?, named(propagation)?);
        let Forecast { next_states, rewards, disagreement, noise } =
            detached(py, &self.0, |ensemble| {
                ensemble.rollout(learner, starts, actions, horizon, propagation)
            })?;
        Ok([next_states, rewards, disagreement, noise].map(|values| values.into_pyarray(py)))
    }

    fn safetensors(&self, py: Python, learner: usize) -> PyResult<Vec<u8>> {
        detached(py, &self.0, |ensemble| ensemble.safetensors(learner))
    }
}
