//! What a checkpoint of the current format holds. Each type stands for the working struct of the
//! same name, which explains the fields. A change here needs a new version, and either a
//! migration or a default for each new field. Formats 2 to 4 lack some that have defaults.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::Document;
pub use super::packed_arrays::Packed;
pub use super::stored_columns::{
    Clock, Cycle, EncodedTarget, PendingTarget, TargetEncoding, TargetMoments,
};
pub use super::stored_ensembles::*;
pub use super::stored_scores::*;
pub use super::stored_series::*;

pub(super) type Numbers = Packed<f64>;

/// Declares structs whose fields are all public and stored by name.
macro_rules! records {
    ($($(#[$attribute:meta])? $name:ident { $($(#[$field_attribute:meta])? $field:ident: $type:ty),* $(,)? })*) => {
        $(#[derive(Clone, Serialize, Deserialize)] $(#[$attribute])?
        pub struct $name { $($(#[$field_attribute])? pub $field: $type),* })*
    };
}
pub(super) use records;

// The whole, and which learners it has.
records! {
    Checkpoint {
        device: Document,
        dynamics: Option<Document>,
        grid: Grid,
        layouts: Vec<GroupLayout>,
        pipeline: Pipeline,
        feeds: Feeds,
        scores: Scores,
        offline: Option<OfflineTraining>,
        job: Option<Job>,
        #[serde(default)]
        stretches: Vec<Stretch>,
        #[serde(default)]
        panel: Option<Panel>,
        #[serde(default)]
        mixing: Option<Box<Mixing>>,
        #[serde(default)]
        ensemble: Option<EnsembleState>,
    }
    Grid {
        task: Document,
        families: Vec<FamilyGrid>,
        shard: Document,
        seed: u32,
        #[serde(default)]
        rank_by: Option<String>,
    }
    FamilyGrid { family: String, learners: usize, settings: BTreeMap<String, Numbers> }
    #[derive(PartialEq)]
    GroupLayout { members: usize, fields: Vec<(String, usize)> }
}

// From cells to features.
records! {
    Pipeline {
        fitted: bool,
        passed: u64,
        assembler: Assembler,
        stages: Stages,
        held: RowChunk,
        #[serde(default)]
        held_repeats: Vec<u64>,
        #[serde(default)]
        glitches: GlitchFilter,
        #[serde(default)]
        later_expanders: Vec<Expander>,
    }
    #[derive(Default)]
    GlitchFilter { centres: Numbers, reaches: Numbers, glitched: Vec<usize> }
    #[derive(Default)]
    Assembler {
        wanted: Vec<WantedColumn>,
        inputs: Vec<Origin>,
        targets: usize,
        weight: Option<usize>,
        episodes: Option<EpisodeCells>,
        history: Vec<Numbers>,
        previous: Numbers,
        depth: usize,
        unset_levels: u64,
        incomplete: u64,
        #[serde(default)]
        carried: Option<u64>,
        #[serde(default)]
        timeline: Option<Timeline>,
    }
    #[derive(Default)]
    Timeline { clock: Option<Clock>, series: Option<usize>, pasts: Vec<Past>, rows: u64, skipped_steps: u64 }
    Past { history: Vec<Numbers>, depth: usize, step: u64, time: f64 }
    WantedColumn { column: usize, meaning: Meaning }
    EpisodeCells {
        next_state: Range<usize>,
        reward: Range<usize>,
        ends: Range<usize>,
        episode: Range<usize>,
        #[serde(default)]
        rules: ResetRules,
    }
    Stages { imputer: Option<Imputer>, transition: Option<StateEncoding>, expander: Expander }
    Imputer { rows: f64, sums: Numbers, missing: Numbers, origins: Numbers }
    StateEncoding { input_scale: Standardizer, output_scale: Standardizer }
    Expander { waves: Packed<f32>, scale: Standardizer }
    Standardizer {
        shifts: Numbers,
        spreads: Numbers,
        #[serde(default)]
        reaches: Option<Numbers>,
        #[serde(default)]
        settling: Vec<(usize, u32)>,
    }
    #[derive(Default)]
    RowChunk {
        x: Numbers,
        y: Numbers,
        weights: Numbers,
        #[serde(default)]
        stamps: Packed<u64>,
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Origin {
    Cells(Range<usize>),
    Lag {
        cell: usize,
        lag: usize,
    },
    OneHot {
        cell: usize,
        levels: usize,
        #[serde(default)]
        lag: usize,
    },
    Encoded {
        cell: usize,
        lag: usize,
        encoding: TargetEncoding,
    },
    Calendar(Cycle),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Meaning {
    Number,
    Weight,
    Identity,
    Level(Levels, UnknownValue),
    Time(super::stored_columns::TimeFormat),
    TimeOfDay,
    Series(Vec<String>),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Levels {
    Text(Vec<String>, BTreeMap<Vec<u8>, usize>),
    Numbers(Vec<f64>),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum UnknownValue {
    Refuse,
    Missing,
}

// From features to steps. Feeds refer to their structure's kept rows by number, and a late label is
// its clock, its step and that number.
records! {
    Feeds {
        feeds: Vec<Feed>,
        kept_numbers: Packed<u64>,
        kept_values: Numbers,
        last_row: RowChunk,
        unlabelled: u64,
        ended: bool,
        mid_epoch: bool,
        #[serde(default)]
        later_kept: Vec<(Packed<u64>, Numbers)>,
    }
    Feed { order: RowOrder, scaler: Scaler, variance_caps: VarianceCaps, open_block: Tape }
    Scaler {
        seen: f64,
        moments: Moments,
        features: Standardizer,
        targets: Standardizer,
        #[serde(default)]
        indicators: Vec<usize>,
        #[serde(default)]
        meters: Meters,
        #[serde(default)]
        growing: GrowingColumns,
    }
    #[derive(Default)]
    GrowingColumns { bounds: Numbers, grown: Vec<GrownColumn> }
    GrownColumn { column: usize, shift: f64, spread: f64, recent_square: f64, reach: f64, steps: u32 }
    #[derive(Default)]
    Meters { features: Vec<(usize, usize)>, targets: Vec<(usize, usize)> }
    Moments { count: f64, means: Numbers, squares: Numbers }
    VarianceCaps { rows: f64, square_sums: Numbers }
    Tape { headers: Vec<StepHeader>, values: Numbers }
    StepHeader { actions: u16, segment: u16, arrived: u32, batch: u32, row: u32 }
    RowOrder {
        progress: OrderProgress,
        open_batch: Packed<u64>,
        awaiting_label: Vec<Option<u64>>,
        buffer: Packed<u64>,
        training_set: Packed<u64>,
        ending: Option<Ending>,
        #[serde(default)]
        late_labels: Packed<u64>,
    }
    OrderProgress {
        random: Xoshiro256PlusPlus,
        arrived: u64,
        updates: u64,
        in_batch: u32,
        labelled: u64,
        replayed: u64,
        epoch_limit: u32,
        ages: Ages,
    }
    Ending { epoch: u32, next: usize }
    Ages { uses: u64, sum: f64, most: u64 }
}

// A run over an input.
records! {
    Job {
        spec: Document,
        names: Document,
        notes: Vec<String>,
        #[serde(default)]
        giveaways: Vec<String>,
        columns: Vec<String>,
        spans: Vec<InputSpan>,
        traces: Document,
        unlearned: Numbers,
        already_learned: u64,
        rollouts_at: Option<u64>,
        complete: bool,
    }
    InputSpan {
        input: Document,
        start: u64,
        rows: u64,
        end: u64,
        learned_before: u64,
        fingerprint: u64,
        fingerprint_rows: u64,
        checksum: Option<u32>,
    }
}
