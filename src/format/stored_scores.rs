//! The part of a checkpoint that holds scores. See `stored` for the rules of a change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::stored::{Numbers, Packed, RowChunk, Scaler, records};

#[derive(Clone, Serialize, Deserialize)]
pub enum Scores {
    Sweep(SweepScores),
    Ensemble(EnsembleScores),
    Shared(Vec<SweepScores>),
}

// The scores so far, and an ensemble's validation.
records! {
    SweepScores {
        scored: u64,
        arrived: u64,
        totals: Vec<GroupTotals>,
        baselines: Baselines,
        arrivals: Curve,
        #[serde(default)]
        ranking_totals: Vec<GroupTotals>,
        #[serde(default)]
        class_order: Option<ClassOrder>,
        #[serde(default)]
        weights: Option<Curve>,
    }
    Stretch { arrived: u64, groups: Vec<FrozenGroup>, sample: RowChunk, #[serde(default)] opening: RowChunk }
    FrozenGroup { scaler: Scaler, weights: Packed<f32> }
    ClassOrder { runs: Vec<(usize, u64)>, is_mixed: bool }
    GroupTotals { scored: u64, sums: Vec<Numbers>, closed_total: Numbers, curve: Vec<Packed<f32>> }
    Baselines {
        seen: f64,
        previous: Numbers,
        summary: Numbers,
        majority: usize,
        sums: Vec<Vec<f64>>,
        curves: Vec<Curve>,
        #[serde(default)]
        ranking_curves: Vec<Curve>,
        #[serde(default)]
        waiting: Vec<(u64, f64, f64, Vec<f64>)>,
        #[serde(default)]
        seen_rows: Option<f64>,
        #[serde(default)]
        repeats: f64,
        #[serde(default)]
        quantiles: Vec<RunningQuantile>,
        #[serde(default)]
        season: (Packed<u64>, Numbers),
    }
    RunningQuantile { estimate: f64, seen: u64, halvings: u32, sample: Vec<(f64, f64, u32)> }
    Curve { rows: u64, open_until: u64, sums: Numbers }
    EnsembleScores {
        errors: Vec<StepErrors>,
        no_change: StepErrors,
        rollouts: Vec<RolloutScores>,
        #[serde(default)]
        noise_factors: Vec<Vec<f64>>,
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
        #[serde(default)]
        scaled_curve: Option<Curve>,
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
