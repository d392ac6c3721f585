//! Reads the transitions that an ensemble is tested on during its training.

use super::ensemble_plan::{assembler, reset_search, select, with_built_in_columns};
use super::reading::{join, read_ahead};
use super::rollout_schedule::find_successors;
use super::run_in_progress::Job;
use crate::error::{Error, Result, fail, listed};
use crate::scoring::rollout_scores::RolloutPlaces;
use crate::scoring::test_scores::TestSet;
use crate::source::Input;
use crate::spec::Modelling;

/// Gives the trainer the test sets of the job's specification.
pub fn add_tests(job: &mut Job) -> Result<()> {
    let spec = &job.record.spec;
    let Some(modelling) = &spec.ensemble else { return Ok(()) };
    // A test's episodes are found from its own rows.
    let modelling =
        Modelling { environments: None, ..with_built_in_columns(&spec.input, modelling) };
    for name in &modelling.tests {
        let added = read(job, &modelling, name).and_then(|set| job.trainer.add_test(set));
        added.map_err(|error| match error {
            Error::Data(cause) | Error::Invalid(cause) => {
                Error::Data(format!("the `test` {name}: {cause}"))
            }
            other => other,
        })?;
    }
    Ok(())
}

fn read(job: &Job, modelling: &Modelling, name: &str) -> Result<TestSet> {
    let dynamics = job.trainer.dynamics().expect("only ensembles have tests");
    let source = name.parse::<Input>()?.open(&(&job.record.spec.text).into())?;
    let mut selected = select(modelling, &source)?;
    // The reward is not scored, so any column can stand in for it.
    selected.reward = selected.state[..usize::from(dynamics.reward)].to_vec();
    if (selected.state.len(), selected.action.len()) != (dynamics.states, dynamics.actions) {
        fail!(
            Data,
            "its state has {} columns and its action {}, but the run's have {} and {}. It has: {}",
            selected.state.len(),
            selected.action.len(),
            dynamics.states,
            dynamics.actions,
            listed(&source.column_names())
        );
    }
    let mut assembler = assembler(&selected, &dynamics.history, &source.columns);
    let block = join(read_ahead(source.last_reader()?, assembler.wanted.clone(), u64::MAX))?;
    block.fault.map_or(Ok(()), Err)?;
    assembler.find_resets(&block.cells, reset_search(modelling, &source))?;
    let successors = find_successors(&assembler, &block.cells);
    if successors.is_empty() {
        fail!(Data, "it has no whole transition within an episode");
    }
    let places = RolloutPlaces::choose(successors.clone(), modelling.horizon, modelling.rollouts);
    let transitions = assembler.assemble(&block.cells, usize::MAX)?.0;
    Ok(TestSet {
        name: name.into(),
        transitions,
        successors,
        horizon: places.horizon,
        starts: places.rows.len(),
    })
}
