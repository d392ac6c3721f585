//! What a trainer holds only if it trains ensembles.

use super::Trainer;
use crate::features::drift::Drift;
use crate::format::persist;

#[derive(Clone, Debug)]
pub struct EnsembleState {
    /// The forecasts that drew random numbers without a seed of their own.
    pub random_calls: u64,
    pub drift: Drift,
}
persist!(EnsembleState => EnsembleState { random_calls; drift });

impl EnsembleState {
    pub fn new(drift: Drift) -> Self {
        Self { random_calls: 0, drift }
    }
}

impl Trainer {
    /// # Panics
    /// Unless it trains ensembles.
    pub fn ensemble_state(&mut self) -> &mut EnsembleState {
        self.ensemble.as_mut().expect("only ensembles have this state")
    }
}
