//! The part of a checkpoint that holds scores. See `stored` for the rules of a change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::stored::{Numbers, Packed, RowChunk, records};

#[derive(Clone, Serialize, Deserialize)]
pub enum Scores {
    Sweep(SweepScores),
    Ensemble(EnsembleScores),
}

// The scores so far, and an ensemble's validation.
records! {
    SweepScores {
        scored: u64,
        arrived: u64,
        totals: Vec<GroupTotals>,
        baselines: Baselines,
        arrivals: Curve,
    }
    GroupTotals { scored: u64, sums: Vec<Numbers>, closed_total: Numbers, curve: Vec<Packed<f32>> }
    Baselines {
        seen: f64,
        previous: Numbers,
        summary: Numbers,
        majority: usize,
        sums: [[f64; 2]; 2],
        curves: Vec<Curve>,
    }
    Curve { rows: u64, open_until: u64, sums: Numbers }
    EnsembleScores {
        errors: Vec<StepErrors>,
        no_change: StepErrors,
        rollouts: Vec<RolloutScores>,
    }
    StepErrors {
        squares: Numbers,
        disagreement: f64,
        noise: f64,
        uncertain: f64,
        surprise: f64,
        covered: [f64; 5],
        bins: BTreeMap<i16, [f64; 3]>,
        curve: Curve,
    }
    RolloutScores { starts: usize, errors: Vec<Vec<f64>>, no_change: Numbers, example: Numbers, truth: Numbers }
    OfflineTraining { held_out: u64, settled: bool, validation: RowChunk, progress: Vec<ValidationProgress> }
    ValidationProgress {
        best_errors: Numbers,
        best_states: Numbers,
        epochs: u32,
        idle_epochs: u32,
        stopped: bool,
    }
}
