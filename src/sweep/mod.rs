//! The incremental interface to a sweep: many learners, each scored by itself.

mod coefficients;
mod gather;
mod model;
pub(crate) mod scores;

pub use model::{Model, Predictions};
use scores::Scores;

use crate::engine::Device;
use crate::error::Result;
use crate::features::rows::Rows;
use crate::grid::Grid;
use crate::learners::ensemble_head::HeadConfig;
use crate::pool::checkpoint::Snapshot;
use crate::pool::{Placement, Pool};
use crate::results::Results;

/// Many learners that all predict, are scored on, and then learn from the same rows.
///
/// How the rows are cut into calls changes no bit of any result.
pub struct Sweep {
    pub(crate) pool: Pool<Scores>,
}

impl Sweep {
    /// Starts every learner of `grid`; linear ones from zero weights.
    pub fn new(grid: Grid, placement: impl Into<Placement>) -> Result<Self> {
        Self::start(grid, &placement.into())
    }

    // Not generic, or every crate that calls `new` would compile all the kernels again.
    #[inline(never)]
    fn start(grid: Grid, placement: &Placement) -> Result<Self> {
        Ok(Self { pool: Pool::new(grid, HeadConfig::SINGLE, placement)? })
    }

    /// The sweep in a snapshot, or in a run folder's checkpoint.
    pub fn load(snapshot: &Snapshot, placement: &Placement) -> Result<Self> {
        Pool::load(snapshot, placement).map(|(pool, ())| Self { pool })
    }

    /// Its learners.
    pub fn grid(&self) -> &Grid {
        &self.pool.grid
    }

    /// What it runs on.
    pub fn device(&self) -> Device {
        self.pool.engine.device()
    }

    /// The rows that it has been given.
    pub fn rows(&self) -> u64 {
        self.pool.intake.rows()
    }

    /// Has every learner predict, be scored on, and learn from each row in turn.
    ///
    /// On a GPU this may return before the work is done. Under `Scale::Auto` the first rows of
    /// the burn-in wait until their scale is known. Malformed rows change nothing.
    pub fn learn(&mut self, rows: Rows) -> Result<()> {
        self.pool.learn(rows)?;
        self.pool.allow_epochs(u32::MAX).map(drop)
    }

    /// Ends the stream: learns late labels and a short last batch, and runs the other epochs.
    pub fn finish(&mut self) -> Result<Results> {
        self.pool.end()?;
        self.results()
    }

    /// Returns once the back end has done all that it was given.
    pub fn wait(&mut self) -> Result<()> {
        self.pool.wait()
    }

    /// Every learner's results so far. Scores are NaN until a row has been scored.
    pub fn results(&mut self) -> Result<Results> {
        self.wait()?;
        gather::results(&mut self.pool)
    }

    /// A copy of one learner as it stands, to predict with.
    pub fn model(&mut self, learner: usize) -> Result<Model> {
        Model::of(&mut self.pool, learner)
    }

    /// One learner's predictions for the rows of `x`; see [`Model::predict`].
    pub fn predict(&mut self, learner: usize, x: &[f64]) -> Result<Predictions> {
        self.model(learner)?.predict(x)
    }

    /// Copies everything that later rows depend on.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        let mut bytes = Vec::new();
        self.pool.save(&(), &(), &mut bytes)?;
        Ok(Snapshot(bytes))
    }

    /// Goes back to a snapshot of this sweep, or of another with an equal grid.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.pool.restore(snapshot)
    }
}
