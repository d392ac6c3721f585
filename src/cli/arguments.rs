//! The commands and their flags.

use std::ops::Range;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser};
use manyfit::{Backend, Input, Lags, Loss, Scale, Selection, Spec, Stream, TextOptions};

const EXAMPLES: &str = "Examples:
  manyfit sweep data.csv --target y
  manyfit sweep data.csv --target y --learner sgd -p lr=log:1e-4:1:256 -p schedule=constant,inverse
  manyfit sweep log.csv --target y --lags y=1-4 --lags u=0-3 --learner rls -p forgetting=0.95,0.99,1 --out run
  manyfit sweep stream:drift,rows=50000 --learner rls,kalman

`manyfit learners` lists every learner's settings.";

/// Runs thousands to millions of online learners at once over one data stream.
#[derive(Parser)]
#[command(name = "manyfit", version)]
pub enum Command {
    /// Streams a table through a grid of learners and ranks them
    #[command(after_help = EXAMPLES)]
    Sweep(Box<SweepFlags>),
    /// Sweeps a drifting stream, to show which rate and forgetting factor track it best
    Demo(Placing),
    /// Lists the adapters, and says which one `--backend auto` would pick
    Devices,
    /// Lists the learners, their settings and their default grids
    Learners {
        /// Only these
        names: Vec<String>,
    },
    /// Prints a built-in stream as CSV
    Stream {
        /// stationary, abrupt, drift, correlated or classes, then any of rows, features, noise,
        /// drift, correlation and seed: drift,rows=5000,seed=3
        stream: Stream,
        /// Add the true weights as columns w0, w1, …
        #[arg(long)]
        truth: bool,
    },
    /// Prints the assembled WGSL of a kernel
    Wgsl(KernelFlags),
}

#[derive(Args)]
pub struct SweepFlags {
    /// Delimited text (gzipped or not), a .npy array, or stream:KIND (see `manyfit stream`)
    input: Input,

    /// The column to predict; several for a numeric target
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    target: Vec<String>,
    /// The features [default: every other numeric column, or none if there are lags]
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    features: Vec<String>,
    /// Columns that are not features
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    drop: Vec<String>,
    /// Adds a column at lags A to B as features
    #[arg(long, value_name = "COLUMN=A-B", help_heading = "Columns")]
    lags: Vec<Lags>,
    /// A column with each row's weight in learning
    #[arg(long, value_name = "COLUMN", help_heading = "Columns")]
    weight: Option<String>,

    /// Data rows from A up to but not including B, counted from 0
    #[arg(long, value_name = "A:B", value_parser = rows, help_heading = "Rows")]
    rows: Option<Range<u64>>,
    /// Rows learned from but not scored [default: 100, or a fifth of fewer than 500]
    #[arg(long, value_name = "N", help_heading = "Rows")]
    burn_in: Option<u64>,
    /// Scores only this last share of the rows, and never learns from it
    #[arg(long, value_name = "SHARE", help_heading = "Rows")]
    holdout: Option<f64>,
    /// How rows are scaled
    #[arg(long, default_value = "auto", value_parser = named(Scale::ALL, Scale::name), help_heading = "Rows")]
    scale: Scale,

    #[command(flatten, next_help_heading = "Learners")]
    model: ModelFlags,
    /// Draws N learners of each family from the -p ranges, in place of their grid
    #[arg(long, value_name = "N")]
    random: Option<usize>,
    /// Seeds --random
    #[arg(long, default_value_t = 0, requires = "random")]
    seed: u64,
    /// A table with a learner in each row and a setting in each column
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,

    /// Writes the run folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub out: Option<PathBuf>,
    /// Lets --out replace an earlier run
    #[arg(long, requires = "out", help_heading = "Output")]
    pub overwrite: bool,
    /// Records these learners' weights over time, in traces.npy
    #[arg(
        long,
        value_name = "LEARNERS",
        value_delimiter = ',',
        requires = "out",
        help_heading = "Output"
    )]
    trace: Vec<usize>,
    /// Places on the leaderboard
    #[arg(long, value_name = "N", default_value_t = 10, help_heading = "Output")]
    pub top: usize,

    #[command(flatten, next_help_heading = "Hardware")]
    placing: Placing,
    #[command(flatten, next_help_heading = "Text files, where the guess is wrong")]
    text: TextFlags,
}

#[derive(Args)]
pub struct ModelFlags {
    /// Families of learners [default: every suitable one]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub learner: Vec<String>,
    /// A setting's values: a,b,c or lin:A:B:N or log:A:B:N. Several form a grid
    #[arg(short = 'p', long = "param", value_name = "NAME=VALUES")]
    pub axes: Vec<String>,
    /// [default: logistic or softmax for a text or two-valued target, else squared]
    #[arg(long, value_parser = named(Loss::ALL, Loss::name))]
    pub loss: Option<Loss>,
    /// Leaves out the constant last feature
    #[arg(long)]
    pub no_intercept: bool,
}

#[derive(Args)]
pub struct Placing {
    /// Where the learners run
    #[arg(long, default_value = "auto", value_parser = named(Backend::ALL, Backend::name))]
    pub backend: Backend,
    /// Which GPU, by its number in `manyfit devices`
    #[arg(long, value_name = "N")]
    pub adapter: Option<usize>,
}

#[derive(Args)]
struct TextFlags {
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
}

#[derive(Args)]
pub struct KernelFlags {
    #[command(flatten)]
    pub model: ModelFlags,
    /// Features, not counting the intercept
    #[arg(long, value_name = "N")]
    pub features: usize,
    /// Targets, or classes under softmax [default: 1, or 3 classes]
    #[arg(long, value_name = "N")]
    pub outputs: Option<usize>,
    /// The adapter's smallest subgroup; 1 if it has no subgroup operations
    #[arg(long, value_name = "THREADS", default_value_t = 32)]
    pub subgroup: usize,
}

impl SweepFlags {
    pub fn spec(&self) -> Spec {
        let mut targets = self.target.clone();
        if targets.is_empty() && matches!(self.input, Input::Stream(_)) {
            targets.push(Stream::TARGET.into());
        }
        Spec {
            input: self.input.clone(),
            text: TextOptions {
                delimiter: self.text.delimiter,
                header: (self.text.header || self.text.no_header).then_some(self.text.header),
                skip_lines: self.text.skip_lines,
                decimal_comma: self.text.decimal.as_ref().map(|mark| mark == ","),
            },
            columns: Selection {
                targets,
                features: self.features.clone(),
                drop: self.drop.clone(),
                lags: self.lags.clone(),
                weight: self.weight.clone(),
            },
            rows: self.rows.clone(),
            burn_in: self.burn_in,
            holdout: self.holdout,
            loss: self.model.loss,
            scale: self.scale,
            intercept: !self.model.no_intercept,
            learners: self.model.learner.clone(),
            axes: self.model.axes.clone(),
            random: self.random,
            seed: self.seed,
            settings: self.settings.clone(),
            trace: self.trace.clone(),
            backend: self.placing.backend,
            adapter: self.placing.adapter,
        }
    }
}

/// Parses one of `all` by its name.
fn named<T: Copy + Send + Sync + 'static, const N: usize>(
    all: [T; N],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.map(name))
        .try_map(move |word| all.into_iter().find(|&one| name(one) == word).ok_or("no such value"))
}

fn rows(text: &str) -> Result<Range<u64>, String> {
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
