//! What `bench` times: a kernel at one size, with its learners and its rows.

use crate::dynamics::Dynamics;
use crate::engine::Backend;
use crate::error::Result;
use crate::features::assembly::Assembler;
use crate::features::row_chunk::RowChunk;
use crate::features::scaling::Scale;
use crate::grid::Grid;
use crate::learners::{Family, family};
use crate::source::{Stream, StreamKind};
use crate::task::Task;
use crate::trainer::{Placement, Purpose, Trainer};

/// The name of the ensemble among the kernels. Its heads learn online.
pub const ENSEMBLE: &str = "rls-heads";
pub const STREAM_ROWS: usize = 4096;
/// The ensemble's heads that are checked, from the first on.
const CHECKED_HEADS: usize = 3;

#[derive(Clone, Copy)]
pub struct Case {
    pub family: &'static Family,
    /// For the ensemble, the state and the action.
    pub features: usize,
    /// For the ensemble, its heads.
    pub learners: usize,
    is_ensemble: bool,
}

impl Case {
    /// It has no learners yet.
    pub fn named(name: &str, features: usize) -> Result<Self> {
        let is_ensemble = name == ENSEMBLE;
        let family = family(if is_ensemble { "rls" } else { name })?;
        Ok(Self { family, features, learners: 0, is_ensemble })
    }

    pub fn name(self) -> &'static str {
        if self.is_ensemble { ENSEMBLE } else { self.family.name }
    }

    pub fn with_learners(self, learners: usize) -> Self {
        Self { learners, ..self }
    }

    /// With 14 features, it has the sizes of the Hopper task: 11 states, 3 actions and a reward.
    fn dynamics(self) -> Dynamics {
        let actions = self.features / 4;
        let plain = Dynamics::new(self.features - actions, actions);
        Dynamics { reward: true, heads: self.learners, burn_in: 32, ..plain }
    }

    pub fn purpose(self) -> Purpose {
        if self.is_ensemble { Purpose::Ensemble(self.dynamics()) } else { Purpose::Sweep }
    }

    fn classifies(self) -> bool {
        self.family.losses[0].classifies()
    }

    pub fn grid(self) -> Result<Grid> {
        let Self { family, features, learners, .. } = self;
        if self.is_ensemble {
            let axes = ["forgetting=0.999", "prior_variance=1"];
            return Grid::parse(&self.dynamics().task()?, &[family.name], &axes);
        }
        let plain = match self.classifies() {
            true => Task::classification(features, 2),
            false => Task::regression(features),
        };
        let task = Task { scale: Scale::None, intercept: false, burn_in: 0, ..plain };
        let shape: &[&str] = if family.is_network() { &["hidden=32x32", "batch=32"] } else { &[] };
        let axis = format!("{}:{learners}", family.tame_range);
        Grid::parse(&task, &[family.name], &[shape, &[&axis]].concat())
    }

    pub fn trainer(self, placement: &Placement) -> Result<Trainer> {
        Trainer::new(self.grid()?, self.purpose(), Assembler::default(), placement)
    }

    /// Some of the learners, and the same on the reference back end.
    pub fn reference(self) -> Result<(Vec<usize>, Trainer)> {
        let placement = Backend::Reference.into();
        if self.is_ensemble {
            let few = self.with_learners(self.learners.min(CHECKED_HEADS));
            return Ok((vec![0], few.trainer(&placement)?));
        }
        let checked = vec![0, self.learners / 2, self.learners - 1];
        let grid = self.grid()?.pick(&checked);
        Ok((checked, Trainer::new(grid, Purpose::Sweep, Assembler::default(), &placement)?))
    }

    pub fn rows(self) -> RowChunk<'static> {
        let features = self.features;
        let kind = if self.classifies() { StreamKind::Classes } else { StreamKind::Stationary };
        let data = Stream { rows: STREAM_ROWS as u64, features, ..Stream::new(kind) }.generate();
        let mut rows = RowChunk::empty(features, 1);
        if self.is_ensemble {
            // Each state moves by a share of the feature before it, and of the stream's target.
            let states = self.dynamics().states;
            rows.targets += states;
            for (x, &y) in data.x.chunks(features).zip(&data.y) {
                let next = |j: usize| x[j] + 0.1 * (x[(j + features - 1) % features] + y);
                rows.y.to_mut().extend((0..states).map(next).chain([y]));
            }
        } else {
            rows.y = data.y.into();
        }
        RowChunk { x: data.x.into(), ..rows }
    }
}
