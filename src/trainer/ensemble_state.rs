//! What a trainer holds only if it trains ensembles.

use super::Trainer;
use super::terminations::Terminations;
use crate::experience::FinalStates;
use crate::features::drift::Drift;
use crate::format::persist;
use crate::scoring::test_scores::Tests;

#[derive(Clone, Debug)]
pub struct EnsembleState {
    /// The forecasts that drew random numbers without a seed of their own.
    pub random_calls: u64,
    /// What the last fit found: each learner's elites, and the best learner.
    pub elites: Vec<Vec<usize>>,
    pub best_fitted: usize,
    /// The transitions that there had been when the learners were last ranked, and the best then.
    pub last_best: Option<(u64, usize)>,
    pub drift: Drift,
    pub terminations: Terminations,
    pub final_states: FinalStates,
    pub tests: Tests,
}
persist!(EnsembleState => EnsembleState { random_calls, elites, best_fitted; drift, terminations, final_states, tests });

impl EnsembleState {
    pub fn new(drift: Drift) -> Self {
        Self {
            random_calls: 0,
            elites: Vec::new(),
            best_fitted: 0,
            last_best: None,
            drift,
            terminations: Terminations::default(),
            final_states: FinalStates::default(),
            tests: Tests::default(),
        }
    }
}

impl Trainer {
    /// # Panics
    /// Unless it trains ensembles.
    pub fn ensemble_state(&mut self) -> &mut EnsembleState {
        self.ensemble.as_mut().expect("only ensembles have this state")
    }
}
