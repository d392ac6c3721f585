//! The incremental interface to a sweep: many learners, each scored by itself.

use std::sync::Arc;

use crate::engine::Device;
use crate::error::{Result, fail};
use crate::features::assembly::Assembler;
use crate::format::Snapshot;
use crate::grid::Grid;
use crate::input_arrays::Rows;
use crate::model::{Model, Predictions};
use crate::scoring::results::Results;
use crate::trainer::{Placement, Purpose, Trainer};

/// Many learners that all predict, are scored on, and then learn from the same rows.
///
/// How the rows are cut into calls changes no bit of any result.
#[derive(bytemuck::TransparentWrapper)]
#[repr(transparent)]
pub struct Sweep(pub(crate) Trainer);

impl Sweep {
    /// Starts every learner of `grid`; linear ones from zero weights.
    pub fn new(grid: Grid, placement: impl Into<Placement>) -> Result<Self> {
        Trainer::new(grid, Purpose::Sweep, Assembler::default(), &placement.into()).map(Self)
    }

    /// The sweep in a snapshot, or in a run folder's checkpoint.
    pub fn load(snapshot: &Snapshot, placement: &Placement) -> Result<Self> {
        let (checkpoint, states) = snapshot.read()?;
        if checkpoint.dynamics.is_some() {
            fail!(Invalid, "the snapshot is of an ensemble, not of a sweep");
        }
        Trainer::load(checkpoint, states, placement).map(Self)
    }

    /// Its learners.
    pub fn grid(&self) -> &Grid {
        self.0.grid()
    }

    /// What it runs on.
    pub fn device(&self) -> Device {
        self.0.device()
    }

    /// The rows that it has been given.
    pub fn rows(&self) -> u64 {
        self.0.rows()
    }

    /// Has every learner predict, be scored on, and learn from each row in turn.
    ///
    /// On a GPU this may return before the work is done. Under `Scale::Auto` the first rows of
    /// the burn-in wait until their scale is known. Malformed rows change nothing.
    pub fn learn(&mut self, rows: Rows) -> Result<()> {
        self.learn_while(rows, || true)
    }

    /// As [`learn`](Self::learn), but asks `go_on` several times a second. If that returns false,
    /// the rows that [`rows`](Self::rows) does not count are left unlearned.
    pub fn learn_while(&mut self, rows: Rows, go_on: impl FnMut() -> bool) -> Result<()> {
        let rows = rows.checked(self.grid().task(), self.rows())?;
        self.0.learn_in_pieces(&rows, &mut { go_on })
    }

    /// Ends the stream: learns late labels and a short last batch, and runs the other epochs.
    pub fn finish(&mut self) -> Result<Results> {
        self.0.finish()?;
        self.results()
    }

    /// Returns once the back end has done all that it was given.
    pub fn wait(&mut self) -> Result<()> {
        self.0.wait()
    }

    /// Every learner's results so far. Scores are NaN until a row has been scored.
    pub fn results(&mut self) -> Result<Results> {
        self.0.results()
    }

    /// A copy of one learner as it stands, to predict with.
    pub fn model(&mut self, learner: usize) -> Result<Model> {
        self.0.model(learner).map(Arc::unwrap_or_clone)
    }

    /// One learner's predictions for the rows of `x`; see [`Model::predict`].
    pub fn predict(&mut self, learner: usize, x: &[f64]) -> Result<Predictions> {
        self.0.model(learner)?.predict(x)
    }

    /// What a mixture of the leaders predicts for the rows of `x`, laid out as [`Predictions::values`].
    ///
    /// The first call starts the mixture, so that a sweep which never asks pays nothing for it.
    /// Until it has learned from 32 rows, the best learner so far stands in.
    pub fn predict_by_mixture(&mut self, x: &[f64]) -> Result<Vec<f64>> {
        if let Some(mixed) = self.0.predict_by_mixture(x)? {
            return Ok(mixed.values);
        }
        let best = if self.grid().learners() == 1 { 0 } else { self.results()?.best() };
        Ok(self.predict(best, x)?.values)
    }

    /// Copies everything that later rows depend on.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        self.0.snapshot()
    }

    /// Goes back to a snapshot of this sweep, or of another with an equal grid.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.0.restore(snapshot)
    }
}
