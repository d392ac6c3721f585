//! Estimates of what a group's steps cost. They size submissions, and `auto` places groups by them.
//! The times are read off machine code and data sheets, and are not measurements.

use super::adapter::AdapterKind;
use super::shader::Arrangement;
use crate::engine::Group;
use crate::tape::{APPLY, LEARN, StepHeader};

/// How often a rule that goes back over a batch usually takes each of its rows.
const USUAL_VISITS: usize = 4;
/// One multiply-add of a thread that has its core almost to itself, with its share of the loads.
const OPERATION_SECONDS: f64 = 2e-9;
/// A shuffle or a division that the next one waits for.
const CHAIN_LINK_SECONDS: f64 = 3e-8;
/// A dispatch that waits for the one before it.
const DISPATCH_SECONDS: f64 = 4e-6;

/// Steps by what they do.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepCounts {
    pub steps: f64,
    /// Those of the steps that learn.
    pub learned: f64,
    /// Those that end a batch.
    pub updates: f64,
}

impl StepCounts {
    pub fn of(headers: &[StepHeader]) -> Self {
        let with = |action| headers.iter().filter(|header| header.actions & action != 0).count();
        let steps = headers.len() as f64;
        Self { steps, learned: with(LEARN) as f64, updates: with(APPLY) as f64 }
    }
}

/// Multiply-adds or seconds: for any step, more for one that learns, and more for an update.
#[derive(Clone, Copy, Debug)]
pub struct StepCosts {
    predict: f64,
    learn: f64,
    update: f64,
}

impl StepCosts {
    pub fn total(&self, counts: StepCounts) -> f64 {
        self.predict * counts.steps + self.learn * counts.learned + self.update * counts.updates
    }

    pub fn learning_step(&self) -> f64 {
        self.predict + self.learn
    }

    fn plus_scaled(self, other: Self, factor: f64) -> Self {
        Self {
            predict: self.predict + other.predict * factor,
            learn: self.learn + other.learn * factor,
            update: self.update + other.update * factor,
        }
    }
}

/// How many times a group's kernel usually takes each step that it learns from.
pub fn usual_visits(group: &Group) -> usize {
    USUAL_VISITS.min(group.kernel.family.reading.max_passes() as usize)
}

/// One learner's multiply-adds.
pub fn operations(group: &Group) -> StepCosts {
    let kernel = &group.kernel;
    let slots = group.layout.slots as f64;
    if let Some(shape) = &kernel.network {
        let parameters = shape.parameters as f64;
        return StepCosts { predict: parameters, learn: 2.0 * parameters, update: 4.0 * slots };
    }
    let features = kernel.features as f64;
    let weights = features * kernel.outputs as f64;
    let predict = weights + 8.0 * kernel.outputs as f64;
    let learn = if kernel.family.is_exact() {
        let diffusion = if kernel.is_on("process_noise") { features / 3.0 + 4.0 } else { 0.0 };
        weights + features * (8.0 + features * (1.5 + diffusion))
    } else {
        // A number that an optimiser keeps beside a weight takes some three operations to update.
        3.0 * slots - 2.0 * weights
    };
    let visits = usual_visits(group) as f64;
    StepCosts { predict, learn: visits * (predict + learn) - predict, update: 0.0 }
}

/// What a fast adapter of this kind does when it is full.
pub fn operations_per_second(kind: AdapterKind) -> f64 {
    match kind {
        AdapterKind::Discrete => 2e13,
        AdapterKind::Integrated => 5e11,
        AdapterKind::Software => 4e9,
    }
}

/// The seconds of `learners` of a group: one learner's serial chain, plus the arithmetic of all.
pub fn gpu_seconds(
    group: &Group,
    arrangement: &Arrangement,
    learners: usize,
    kind: AdapterKind,
) -> StepCosts {
    let threads = match arrangement {
        Arrangement::Linear(team) => team.size,
        Arrangement::Network(schedule) => schedule.threads_per_learner(),
    };
    let per_operation =
        OPERATION_SECONDS / threads as f64 + learners as f64 / operations_per_second(kind);
    waiting_seconds(group, arrangement).plus_scaled(operations(group), per_operation)
}

/// The seconds for which one learner waits on shuffles, divisions, barriers and dispatches.
fn waiting_seconds(group: &Group, arrangement: &Arrangement) -> StepCosts {
    match arrangement {
        Arrangement::Linear(team) => {
            let kernel = &group.kernel;
            // A factored update takes its columns one after another, and diffusion for each axis.
            let columns = if kernel.family.is_exact() { kernel.features } else { 0 };
            let diffusion = if kernel.is_on("process_noise") { columns * columns } else { 0 };
            // A barrier takes about as long as two shuffles.
            let link = CHAIN_LINK_SECONDS * if team.size > team.shuffled { 2.0 } else { 1.0 };
            let predict = link * f64::from(2 + team.size.ilog2());
            let learn = link * (usual_visits(group) * (columns + diffusion)) as f64;
            StepCosts { predict, learn, update: 0.0 }
        }
        Arrangement::Network(schedule) => {
            let update = DISPATCH_SECONDS * schedule.dispatches_per_batch() as f64;
            StepCosts { predict: 0.0, learn: 0.0, update }
        }
    }
}
