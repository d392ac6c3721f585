//! Ensembles of dynamics models: heads that learn the next state from the state and the action,
//! and whose disagreement is their uncertainty.

pub(crate) mod accuracy;
pub(crate) mod dynamics;
mod export;
mod forecast;
mod gather;
mod selection;
pub(crate) mod trials;
mod votes;

use accuracy::Accuracy;
use dynamics::Log;
pub use dynamics::{Dynamics, History, Transitions};
pub use forecast::Forecast;
pub(crate) use gather::score_names;
use selection::Judged;
use serde::{Deserialize, Serialize};
use trials::Trial;
use votes::Votes;

use crate::engine::Device;
use crate::engine::rollout::HeadWeights;
use crate::error::{Result, fail};
use crate::features::rows::Rows;
use crate::features::scale::Moments;
use crate::features::state_encoding::{Standard, StateEncoding};
use crate::grid::Grid;
use crate::learners::ensemble_head::HeadConfig;
use crate::pool::checkpoint::Snapshot;
use crate::pool::{Placement, Pool};
use crate::results::Results;

/// Everything about an ensemble that changes, apart from its pool.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Own {
    pub dynamics: Dynamics,
    #[serde(rename = "coding")]
    pub encoding: StateEncoding,
    /// The burn-in, until it is whole.
    held: Option<Log>,
    validation: Log,
    seen: u64,
    /// Whether offline training is over.
    settled: bool,
    /// For each learner.
    judged: Vec<Judged>,
    pub trials: Vec<Option<Trial>>,
    /// Of predicting no change, and the mean reward.
    pub no_change: Accuracy,
}

/// An ensemble for each learner of a grid, all fed the same transitions.
///
/// ```
/// use manyfit::{Backend, Dynamics, Ensemble, Grid, Transitions};
///
/// let dynamics = Dynamics { burn_in: 20, ..Dynamics::new(1, 1) };
/// let grid = Grid::parse(&dynamics.task()?, &["rls"], &["forgetting=0.99"])?;
/// let mut ensemble = Ensemble::new(dynamics, grid, Backend::Cpu)?;
/// let mut state = 0.0;
/// for step in 0..200 {
///     let action = f64::from(step * step).sin();
///     let next = 0.9 * state + action;
///     let (states, actions, next_states) = (&[state], &[action], &[next]);
///     ensemble.learn(Transitions { states, actions, next_states, rewards: &[] })?;
///     state = next;
/// }
/// let forecast = ensemble.predict(0, &[1.0], &[0.5])?;
/// assert!((forecast.next_states[0] - 1.4).abs() < 1e-3);
/// # Ok::<(), manyfit::Error>(())
/// ```
pub struct Ensemble {
    pub(crate) pool: Pool<Votes>,
    pub(crate) own: Own,
    /// The heads that last predicted, until more is learned.
    head_weights: Option<(usize, HeadWeights)>,
}

impl Ensemble {
    /// `grid` is for `dynamics.task()`.
    pub fn new(dynamics: Dynamics, grid: Grid, placement: impl Into<Placement>) -> Result<Self> {
        Self::start(dynamics, grid, &placement.into())
    }

    #[inline(never)]
    fn start(dynamics: Dynamics, grid: Grid, placement: &Placement) -> Result<Self> {
        if *grid.task() != dynamics.task()? {
            fail!(Invalid, "the grid was not made for these dynamics' task");
        }
        let (Dynamics { heads, seed, bootstrap, .. }, learners) =
            (dynamics.clone(), grid.learners());
        let head_config =
            HeadConfig { heads, seed, bootstrap: bootstrap && heads > 1, emits: true };
        let (mut pool, encoding) =
            (Pool::<Votes>::new(grid, head_config, placement)?, dynamics.encoding());
        let no_change =
            Accuracy::new(encoding.states(), encoding.outputs(), pool.intake.scoring.windows);
        pool.intake.scoring.accuracy = vec![no_change.clone(); learners];
        let own = Own {
            dynamics,
            encoding,
            held: Some(Log::default()),
            validation: Log::default(),
            seen: 0,
            settled: false,
            judged: vec![Judged::default(); learners],
            trials: vec![None; learners],
            no_change,
        };
        Ok(Self { pool, own, head_weights: None })
    }

    /// The ensembles in a snapshot, or in a run folder's checkpoint.
    pub fn load(snapshot: &Snapshot, placement: &Placement) -> Result<Self> {
        Pool::load(snapshot, placement).map(|(pool, own)| Self { pool, own, head_weights: None })
    }

    /// Copies everything that later transitions depend on.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        let mut bytes = Vec::new();
        self.pool.save(&(), &self.own, &mut bytes)?;
        Ok(Snapshot(bytes))
    }

    /// `shards` are all the shards of one grid, in order.
    pub(crate) fn merge(mut shards: Vec<Self>) -> Result<Self> {
        let pool =
            Pool::merge(&mut shards.iter_mut().map(|shard| &mut shard.pool).collect::<Vec<_>>())?;
        let mut own = shards[0].own.clone();
        if shards
            .iter()
            .any(|shard| (&shard.own.dynamics, shard.own.seen) != (&own.dynamics, own.seen))
        {
            fail!(Invalid, "the shards have different settings or saw different transitions");
        }
        let each = (0..pool.grid.learners()).map(|learner| {
            let (shard, place) = (&shards[learner % shards.len()].own, learner / shards.len());
            (shard.judged[place].clone(), shard.trials[place].clone())
        });
        (own.judged, own.trials) = each.unzip();
        Ok(Self { pool, own, head_weights: None })
    }

    /// Its learners: one for each ensemble.
    pub fn grid(&self) -> &Grid {
        &self.pool.grid
    }

    /// What it models.
    pub fn dynamics(&self) -> &Dynamics {
        &self.own.dynamics
    }

    /// What it runs on.
    pub fn device(&self) -> Device {
        self.pool.engine.device()
    }

    /// The transitions that it has been given.
    pub fn transitions(&self) -> u64 {
        self.own.seen
    }

    /// Fails if `learn` would refuse these transitions.
    pub fn check(&self, transitions: Transitions) -> Result<()> {
        transitions.check(&self.own.encoding)
    }

    /// Has every ensemble predict, be scored on, and learn from each transition in turn. The
    /// burn-in is learned once it is whole; past it, a holdout is only scored.
    pub fn learn(&mut self, mut transitions: Transitions) -> Result<()> {
        self.check(transitions)?;
        self.head_weights = None;
        let Own { dynamics, encoding, held, seen, .. } = &mut self.own;
        let count = transitions.len(encoding);
        if let Some(held) = held {
            let taken = (dynamics.burn_in - *seen).min(count as u64) as usize;
            held.append(transitions.slice(encoding, 0..taken));
            (*seen, transitions) =
                (*seen + taken as u64, transitions.slice(encoding, taken..count));
            if *seen < dynamics.burn_in {
                return Ok(());
            }
            self.release()?;
        }
        let count = transitions.len(&self.own.encoding);
        if !self.own.dynamics.holdout {
            self.teach(transitions)?;
        } else if count > 0 {
            self.test(transitions)?;
        }
        let Own { encoding, no_change, seen, .. } = &mut self.own;
        for row in 0..count {
            let before = &transitions.states[row * encoding.held()..][..encoding.states()];
            let guesses =
                before.iter().copied().chain(encoding.output_standards.last().map(|own| own.shift));
            let outcomes = guesses.zip(transitions.outcome(encoding, row)).enumerate();
            no_change.take(
                outcomes.map(|(o, (guess, outcome))| {
                    [encoding.difference(o, guess, outcome), 0.0, 0.0]
                }),
            );
        }
        *seen += count as u64;
        Ok(())
    }

    /// Ends the stream: learns what is still waiting, and runs the other epochs.
    pub fn finish(&mut self) -> Result<Results> {
        self.close()?;
        self.settle()?;
        self.pool.end()?;
        self.results()
    }

    pub(crate) fn close(&mut self) -> Result<()> {
        self.release()?;
        self.head_weights = None;
        self.pool.close()
    }

    pub(crate) fn has_work_left(&self) -> bool {
        self.own.held.is_some() || self.pool.intake.has_work_left()
    }

    /// Sets the normalisers from the burn-in, and learns it.
    fn release(&mut self) -> Result<()> {
        let Some(held) = self.own.held.take() else { return Ok(()) };
        let (encoding, held) = (&mut self.own.encoding, held.view());
        let (count, most) = (held.len(encoding), self.pool.grid.task().burn_in as usize);
        let training = held.slice(encoding, 0..count.min(most));
        self.own.validation.append(held.slice(encoding, count.min(most)..count));
        let (mut inputs, mut outputs) =
            (Moments::new(encoding.inputs.len()), Moments::new(encoding.outputs()));
        for row in 0..count.min(most) {
            let (x, y) = raw(encoding, training, row);
            inputs.take(&x);
            outputs.take(&y);
        }
        let standards = |of: Moments| {
            of.standards(true).map(|(shift, spread)| Standard { shift, spread }).collect()
        };
        (encoding.input_standards, encoding.output_standards) =
            (standards(inputs), standards(outputs));
        self.teach(training)
    }

    fn teach(&mut self, transitions: Transitions) -> Result<()> {
        let (encoding, first) = (&mut self.own.encoding, self.pool.intake.rows());
        let (votes, mut x, mut y) = (&mut self.pool.intake.scoring, Vec::new(), Vec::new());
        for row in 0..transitions.len(encoding) {
            let (inputs, outputs) = raw(encoding, transitions, row);
            x.extend(
                inputs
                    .into_iter()
                    .zip(&mut encoding.input_standards)
                    .map(|(value, own)| own.take(value)),
            );
            y.extend(
                outputs
                    .into_iter()
                    .zip(&mut encoding.output_standards)
                    .map(|(value, own)| own.take(value)),
            );
            for (until, standard) in votes.constant_until.iter_mut().zip(&encoding.output_standards)
            {
                if standard.spread > 0.0 {
                    *until = (first + row as u64).min(*until);
                }
            }
        }
        votes.encoding = Some(encoding.clone());
        self.pool.learn(Rows::new(&x, &y))
    }
}

/// One transition's inputs and outputs, before they are standardised.
fn raw(encoding: &StateEncoding, transitions: Transitions, row: usize) -> (Vec<f64>, Vec<f64>) {
    let own = transitions.slice(encoding, row..row + 1);
    let before = own.states[..encoding.states()].iter().chain(&[0.0]);
    let changes = own.outcome(encoding, 0).zip(before).enumerate();
    (
        encoding.raw_inputs(&[own.states, own.actions].concat()).collect(),
        changes.map(|(o, (after, &before))| encoding.difference(o, after, before)).collect(),
    )
}
