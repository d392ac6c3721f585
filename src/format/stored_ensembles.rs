//! The part of a checkpoint that only ensembles have. See `stored` for the rules of a change.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::stored::{Moments, Numbers, RowChunk, Standardizer, records};

records! {
    EnsembleState {
        random_calls: u64,
        elites: Vec<Vec<usize>>,
        best_fitted: usize,
        drift: Drift,
        terminations: Terminations,
        final_states: FinalStates,
        tests: Tests,
    }
    Terminations { samples: Vec<StateSample>, model: Option<TerminationModel>, is_stale: bool, is_loaded: bool }
    StateSample { states: Numbers, seen: u64, halvings: u32, due: usize }
    TerminationModel { scale: Standardizer, weights: Numbers }
    FinalStates { waiting: Vec<u64> }
    Tests { sets: Vec<TestSet>, points: Vec<Vec<TestPoint>>, epochs: u64 }
    TestSet { name: String, transitions: RowChunk, successors: Vec<Option<usize>>, horizon: usize, starts: usize }
    #[derive(Debug)]
    TestPoint { transitions: u64, updates: u64, scores: Vec<[f64; 5]> }
    Drift { from_row: u64, earlier_rows: u64, moments: Moments, scale: Standardizer }
    #[derive(Default)]
    ResetRules {
        action: Range<usize>,
        terminals: Vec<usize>,
        timeouts: Vec<usize>,
        environments: usize,
        autoreset: Autoreset,
        jumps: Option<JumpRule>,
        environment: usize,
        after_end: Vec<bool>,
        crossings: u64,
    }
    #[derive(Debug)]
    JumpRule {
        centres: Vec<f64>,
        deviations: Vec<f64>,
        weights: Vec<f64>,
        usual_changes: Vec<f64>,
        usual_errors: Vec<f64>,
        takes_all_surprises: bool,
    }
}

/// Where a vectorised environment's log has the step from a final state to the next episode's first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Autoreset {
    #[default]
    None,
    /// In the row after an end, as in Gymnasium since 1.0.
    NextStep,
    /// In place of the step that ends the episode, as in Stable-Baselines3.
    SameStep,
}
