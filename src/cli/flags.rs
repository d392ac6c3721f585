//! The flags of `sweep` and `ensemble`, and the specification that they make.

use std::ops::Range;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::{
    Backend, GpuOptions, Input, Lags, Loss, Modelling, Scale, Selection, Shard, Spec, Terms,
    TextOptions,
};

#[derive(Args)]
pub struct SweepFlags {
    /// The column to predict; several for a numeric target
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    target: Vec<String>,
    /// The features [default: every other numeric column, or none if there are lags]
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    features: Vec<String>,
    /// Columns that are not features
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    drop: Vec<String>,
    /// Columns with a feature for each of their values
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    one_hot: Vec<String>,
    /// The target's classes, where they cannot all be read ahead
    #[arg(
        long,
        value_name = "LABELS",
        value_delimiter = ',',
        allow_hyphen_values = true,
        help_heading = "Columns"
    )]
    classes: Vec<String>,
    /// A column with each row's weight in learning
    #[arg(long, value_name = "COLUMN", help_heading = "Columns")]
    weight: Option<String>,
    /// How rows are scaled
    #[arg(long, default_value = "auto", value_parser = named(Scale::ALL, Scale::name), help_heading = "Rows")]
    scale: Scale,
    /// [default: logistic or softmax for a text or two-valued target, else squared]
    #[arg(long, value_parser = named(Loss::ALL, Loss::name), help_heading = "Learners")]
    loss: Option<Loss>,
    /// Leaves out the constant last feature
    #[arg(long, help_heading = "Learners")]
    no_intercept: bool,
    /// Records these learners' weights over time, in traces.npy
    #[arg(long, value_name = "LEARNERS", value_delimiter = ',', help_heading = "Output")]
    trace: Vec<usize>,
    #[command(flatten)]
    pub shared: SharedFlags,
}

#[derive(Args)]
pub struct EnsembleFlags {
    /// The state [default: observations]
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    state: Vec<String>,
    /// The action [default: actions, if there are any]
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    action: Vec<String>,
    /// The next state [default: next_observations, or else the next row's state]
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    next_state: Vec<String>,
    /// A reward to predict too [default: rewards, beside observations]
    #[arg(long, value_name = "COLUMN", help_heading = "Columns")]
    reward: Option<String>,
    /// A column that changes at each reset
    #[arg(long, value_name = "COLUMN", help_heading = "Columns")]
    episode: Option<String>,
    /// Columns that are true in an episode's last row [default: terminals and timeouts]
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    ends: Vec<String>,
    /// Parts of the state that are in radians, and go in as sine and cosine
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    angles: Vec<String>,
    /// Heads for each setting
    #[arg(long, value_name = "N", default_value_t = Modelling::default().heads, help_heading = "Ensembles")]
    heads: usize,
    /// Every head learns every transition once
    #[arg(long, help_heading = "Ensembles")]
    no_bootstrap: bool,
    /// Stops after this many epochs without progress, and keeps each head's best weights
    #[arg(long, value_name = "EPOCHS", num_args = 0..=1, default_missing_value = "5", help_heading = "Ensembles")]
    early_stop: Option<u32>,
    /// Predicts with only this many of the best heads
    #[arg(long, value_name = "N", help_heading = "Ensembles")]
    elites: Option<usize>,
    /// The share of the training set that judges --early-stop and --elites
    #[arg(long, value_name = "SHARE", default_value_t = Modelling::default().validation, help_heading = "Ensembles")]
    validation: f64,
    /// Steps in the rollouts that are scored
    #[arg(long, value_name = "N", default_value_t = Modelling::default().horizon, help_heading = "Ensembles")]
    horizon: usize,
    /// How many rollouts are scored
    #[arg(long, value_name = "N", default_value_t = Modelling::default().rollouts, help_heading = "Ensembles")]
    rollouts: usize,
    #[command(flatten)]
    pub shared: SharedFlags,
}

#[derive(Args)]
pub struct SharedFlags {
    /// Delimited or LIBSVM text (gzipped or not), .npy, .npz, Parquet, - for standard input,
    /// or stream:KIND (see `manyfit stream`). Several files are read in order
    #[arg(required_unless_present = "resume")]
    pub input: Vec<PathBuf>,

    /// Adds a column at lags A to B as features
    #[arg(long, value_name = "COLUMN=A-B", help_heading = "Columns")]
    lags: Vec<Lags>,
    /// Adds all products of features up to this degree
    #[arg(long, value_name = "DEGREE", help_heading = "Columns")]
    poly: Option<usize>,
    /// Products of only these columns, or of COLUMN=A-B for some of its lags
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    poly_of: Vec<String>,
    /// Adds this many random Fourier features
    #[arg(long, value_name = "N", help_heading = "Columns")]
    fourier: Option<usize>,
    /// Their length scale, in standard deviations [default: the root of the number of features]
    #[arg(long, help_heading = "Columns")]
    length_scale: Option<f64>,

    /// Data rows from A up to but not including B, counted from 0
    #[arg(long, value_name = "A:B", value_parser = rows, help_heading = "Rows")]
    rows: Option<Range<u64>>,
    /// Rows learned from but not scored [default: 100 for a sweep, 1,000 for an ensemble, or a fifth]
    #[arg(long, value_name = "N", help_heading = "Rows")]
    burn_in: Option<u64>,
    /// Scores only this last share of the rows, and never learns from it
    #[arg(long, value_name = "SHARE", help_heading = "Rows")]
    holdout: Option<f64>,

    #[command(flatten, next_help_heading = "Learners")]
    model: ModelFlags,
    /// Draws N learners of each family from the -p ranges, in place of their grid
    #[arg(long, value_name = "N")]
    random: Option<usize>,
    /// Seeds --random, --fourier and an ensemble's heads
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// A table with a learner in each row and a setting in each column
    #[arg(long, value_name = "FILE")]
    settings: Option<String>,
    /// Runs part I of N of the grid, counted from 0, for `manyfit merge`
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,

    /// Writes the run folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub out: Option<PathBuf>,
    /// Lets --out replace an earlier run
    #[arg(long, requires = "out", conflicts_with = "resume", help_heading = "Output")]
    pub overwrite: bool,
    /// Continues the run in this folder, on the rest of its input or on a new one
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub resume: Option<PathBuf>,
    /// Seconds between checkpoints
    #[arg(long, value_name = "SECONDS", default_value_t = 60.0, help_heading = "Output")]
    pub save_every: f64,
    /// Skips the leaders' second pass, for AUC, calibration and weights over time
    #[arg(long, help_heading = "Output")]
    pub no_second_pass: bool,
    #[command(flatten, next_help_heading = "Output")]
    pub showing: Showing,

    #[command(flatten, next_help_heading = "Hardware")]
    pub placing: Placing,
    #[command(flatten, next_help_heading = "Text files, where the guess is wrong")]
    text: TextFlags,
}

#[derive(Args)]
pub struct ModelFlags {
    /// Families of learners [default: every suitable one; for an ensemble, rls and mlp]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub learner: Vec<String>,
    /// A setting's values: a,b,c or lin:A:B:N or log:A:B:N. Several form a grid
    #[arg(short = 'p', long = "param", value_name = "NAME=VALUES")]
    pub axes: Vec<String>,
}

#[derive(Args)]
pub struct Showing {
    /// Places on the leaderboard
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub top: usize,
    /// Prints what run.json holds, in place of the leaderboard
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Placing {
    /// Where the learners run [default: auto, or what a resumed run was on]
    #[arg(long, value_parser = named(Backend::ALL, Backend::name))]
    pub backend: Option<Backend>,
    /// Which GPUs share the learners: numbers from `manyfit devices`, or all
    #[arg(long, value_name = "NUMBERS", value_parser = GpuOptions::parse)]
    pub adapter: Option<GpuOptions>,
}

#[derive(Args)]
pub struct TextFlags {
    /// The character between cells, or `tab` or `space`
    #[arg(long, value_parser = delimiter)]
    delimiter: Option<char>,
    /// The decimal mark
    #[arg(long, value_name = "MARK", value_parser = [".", ","])]
    decimal: Option<String>,
    /// Lines above the table
    #[arg(long, value_name = "N")]
    skip_lines: Option<usize>,
    /// The first row holds names
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The first row is data
    #[arg(long)]
    no_header: bool,
    /// More spellings of a missing cell, such as -999
    #[arg(long, value_name = "VALUES", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Vec<String>,
    /// The text's encoding, such as windows-1252 [default: UTF-8, or UTF-16 if it is marked]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Reads the rows as they stand, even if their dates show the newest first
    #[arg(long)]
    keep_order: bool,
}

impl TextFlags {
    pub fn options(&self) -> TextOptions {
        TextOptions {
            delimiter: self.delimiter,
            header: (self.header || self.no_header).then_some(self.header),
            skip_lines: self.skip_lines,
            decimal_comma: self.decimal.as_ref().map(|mark| mark == ","),
            missing: self.missing.clone(),
            encoding: self.encoding.clone(),
            keep_order: self.keep_order,
        }
    }
}

impl SharedFlags {
    fn spec(&self) -> Spec {
        Spec {
            text: self.text.options(),
            columns: Selection { lags: self.lags.clone(), ..Selection::default() },
            terms: Terms {
                degree: self.poly,
                of: self.poly_of.clone(),
                fourier: self.fourier,
                length_scale: self.length_scale,
            },
            rows: self.rows.clone(),
            burn_in: self.burn_in,
            holdout: self.holdout,
            learners: self.model.learner.clone(),
            axes: self.model.axes.clone(),
            random: self.random,
            seed: self.seed,
            settings: self.settings.clone(),
            shard: self.shard.unwrap_or(Shard::WHOLE),
            backend: self.placing.backend.unwrap_or_default(),
            // Only a resumed run has no input, and it has its own.
            ..Spec::ensemble(Input::Frame(Default::default()))
        }
    }
}

impl SweepFlags {
    pub fn spec(&self) -> Spec {
        let shared = self.shared.spec();
        Spec {
            columns: Selection {
                targets: self.target.clone(),
                features: self.features.clone(),
                drop: self.drop.clone(),
                one_hot: self.one_hot.clone(),
                classes: self.classes.clone(),
                weight: self.weight.clone(),
                ..shared.columns
            },
            ensemble: None,
            loss: self.loss,
            scale: self.scale,
            intercept: !self.no_intercept,
            trace: self.trace.clone(),
            ..shared
        }
    }
}

impl EnsembleFlags {
    pub fn spec(&self) -> Spec {
        let modelling = Modelling {
            state: self.state.clone(),
            action: self.action.clone(),
            next_state: self.next_state.clone(),
            reward: self.reward.clone(),
            episode: self.episode.clone(),
            ends: self.ends.clone(),
            angles: self.angles.clone(),
            heads: self.heads,
            bootstrap: !self.no_bootstrap,
            patience: self.early_stop,
            elites: self.elites,
            validation: self.validation,
            horizon: self.horizon,
            rollouts: self.rollouts,
        };
        Spec { ensemble: Some(modelling), ..self.shared.spec() }
    }
}

/// Parses one of `all` by its name.
pub fn named<T: Copy + Send + Sync + 'static, const N: usize>(
    all: [T; N],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.map(name))
        .try_map(move |word| all.into_iter().find(|&one| name(one) == word).ok_or("no such value"))
}

pub fn rows(text: &str) -> Result<Range<u64>, String> {
    let end =
        |text: &str, absent| if text.is_empty() { Some(absent) } else { text.trim().parse().ok() };
    let range = text.split_once(':').and_then(|(from, to)| Some(end(from, 0)?..end(to, u64::MAX)?));
    range.ok_or("expected whole numbers, as in 0:1000, 500: or :1000".into())
}

fn delimiter(text: &str) -> Result<char, String> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        _ => text.parse().map_err(|_| "expected one character, tab or space".into()),
    }
}
