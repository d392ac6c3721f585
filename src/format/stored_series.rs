//! What a checkpoint holds of a sweep over many series, and of a mixture. `stored.rs` says how these
//! types may change.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::stored::{Curve, Feeds, Numbers, Packed, Pipeline, Scores, Standardizer, records};

records! {
    Panel {
        series: Vec<Series>,
        shared: Vec<Part>,
        shorter_burn_ins: Packed<u64>,
        rows: u64,
        unlabelled: u64,
        latest_step: u64,
    }
    Series { own: Option<Part>, preparation: Option<Preparation> }
    Preparation { pipeline: Pipeline, scale: SeriesScale, learned: u64 }
    SeriesScale { features: Standardizer, targets: Standardizer }
}

// A trainer within another, with its learners' state as at the end of a checkpoint.
records! {
    Part { pipeline: Pipeline, feeds: Feeds, scores: Option<Scores>, mixing: Option<Box<Mixing>>, states: Packed<u8> }
}

records! {
    Mixing {
        mixture: Mixture,
        experts: Vec<usize>,
        copies: Option<Part>,
        chosen: VecDeque<(u64, Vec<usize>)>,
        last_step: u64,
        #[serde(default)]
        forgotten: Numbers,
    }
    Mixture {
        records: BTreeMap<usize, ExpertRecord>,
        waiting: BTreeMap<u32, VecDeque<UnjudgedRow>>,
        errors: Vec<Numbers>,
        judged: u64,
        half_widths: Numbers,
        #[serde(default)]
        median_errors: Numbers,
        #[serde(default)]
        mean_losses: [f64; 3],
        #[serde(default)]
        scores: Option<PredictorScores>,
    }
    PredictorScores { sums: Vec<f64>, curve: Curve, ranking_curve: Option<Curve> }
    #[derive(Default)]
    ExpertRecord { regret: f64, squares: f64 }
    #[derive(Default)]
    UnjudgedRow {
        step: u64,
        weight: f64,
        targets: Numbers,
        experts: Vec<usize>,
        predictions: Numbers,
        mixed: Numbers,
        #[serde(default)]
        medians: Numbers,
    }
}
