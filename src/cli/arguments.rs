//! The commands, and the flags of those that run no grid.

use std::ops::Range;
use std::path::PathBuf;

use clap::{Args, Parser};

use super::flags::{EnsembleFlags, ModelFlags, Placing, Showing, SweepFlags, TextFlags, rows};
use super::listings::settings_help;
use crate::Input;

const SWEEP_EXAMPLES: &str = "Examples:
  manyfit sweep data.csv --target y
  manyfit sweep data.csv --target y --learner sgd -p lr=log:1e-4:1:256 -p schedule=constant,inverse
  manyfit sweep log.csv --target y --lags y=1-4 --lags u=0-3 --learner rls -p forgetting=0.95,0.99,1 --out run
  manyfit sweep more.csv --resume run
  manyfit sweep stream:drift,rows=50000 --learner rls,kalman";

const ENSEMBLE_EXAMPLES: &str = "Examples:
  manyfit ensemble hopper.npz --heads 256 --learner mlp -p hidden=64x64 -p batch=64 -p epochs=20 --holdout 0.2 --out run
  manyfit ensemble log.csv --state angle,speed --action torque --angles angle --learner rls --poly 2
  manyfit ensemble stream:pendulum --learner mlp -p batch=32 -p replay=fifo -p replay_ratio=0.1,1";

const PREDICT_EXAMPLES: &str = "Examples:
  manyfit predict run new.csv > predictions.csv
  manyfit predict run log.csv --rows 5000: --free-run --warm-up 50";

/// Runs thousands to millions of online learners at once over one data stream.
#[derive(Parser)]
#[command(name = "manyfit", version)]
pub enum Command {
    /// Streams a table through a grid of learners and ranks them
    #[command(after_help = settings_help(SWEEP_EXAMPLES))]
    Sweep(Box<SweepFlags>),
    /// Trains ensembles that predict the next state from state and action
    #[command(after_help = settings_help(ENSEMBLE_EXAMPLES))]
    Ensemble(Box<EnsembleFlags>),
    /// Applies a run's best or chosen learner to a file, a line of CSV for each row
    #[command(after_help = PREDICT_EXAMPLES)]
    Predict(PredictFlags),
    /// Prints a linear learner's coefficients in the input's own units, or saves an ensemble
    Export {
        /// A run folder
        run: PathBuf,
        /// Its number in summary.csv [default: the winner]
        #[arg(long, value_name = "N")]
        learner: Option<usize>,
        /// Writes an ensemble's weights and normalisers to this new file
        #[arg(long, value_name = "FILE")]
        safetensors: Option<PathBuf>,
    },
    /// Rebuilds a run's report.html, and prints its leaderboard
    Report {
        /// A run folder
        run: PathBuf,
        #[command(flatten)]
        showing: Showing,
    },
    /// Joins the folders of a run's shards
    Merge {
        /// The folder of each shard
        #[arg(required = true)]
        shards: Vec<PathBuf>,
        /// The folder of the whole run
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// Lets --out replace an earlier run
        #[arg(long)]
        overwrite: bool,
        #[command(flatten)]
        showing: Showing,
    },
    /// Reads a whole file as a run would, and shows what each column holds
    Columns {
        /// As for sweep
        input: Input,
        /// Prints JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        text: TextFlags,
    },
    /// Sweeps a drifting stream, to show which rate and forgetting factor track it best
    Demo {
        /// Train ensembles on a pendulum whose mass changes instead
        #[arg(long)]
        ensemble: bool,
        #[command(flatten)]
        placing: Placing,
    },
    /// Times the kernels on the CPU and on every GPU
    Bench(BenchFlags),
    /// Lists the adapters, and says which one `--backend auto` would pick
    Devices {
        /// Prints JSON
        #[arg(long)]
        json: bool,
    },
    /// Lists the learners, their settings and their default grids
    Learners {
        /// Only these
        names: Vec<String>,
    },
    /// Prints a built-in stream as CSV
    Stream {
        /// stationary, abrupt, drift, correlated or classes, then any of rows, features, noise,
        /// drift, correlation and seed: drift,rows=5000,seed=3. Or pendulum, then any of rows,
        /// mass, noise and seed
        #[arg(value_parser = |text: &str| format!("stream:{text}").parse::<Input>())]
        stream: Input,
        /// Add the true weights as columns w0, w1, …
        #[arg(long)]
        truth: bool,
    },
    /// Prints the assembled WGSL of a kernel
    Wgsl(KernelFlags),
    /// Prints a script that completes commands and flags
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct PredictFlags {
    /// A run folder
    pub run: PathBuf,
    /// Rows with the run's columns, by name. The target may be absent unless it has lags
    pub input: Input,
    /// Its number in summary.csv [default: the winner]
    #[arg(long, value_name = "N")]
    pub learner: Option<usize>,
    /// Data rows from A up to but not including B, counted from 0
    #[arg(long, value_name = "A:B", value_parser = rows)]
    pub rows: Option<Range<u64>>,
    /// The share that intervals cover: 0.5, 0.8, 0.9, 0.95 or 0.99
    #[arg(long, default_value_t = 0.95)]
    pub level: f64,
    /// Simulates: the target's lags are the model's own predictions
    #[arg(long)]
    pub free_run: bool,
    /// Measured rows that start a free run [default: the longest lag]
    #[arg(long, value_name = "N", requires = "free_run")]
    pub warm_up: Option<usize>,
    /// Prints a JSON object for each row
    #[arg(long)]
    pub json: bool,
    #[command(flatten, next_help_heading = "Text files, where the guess is wrong")]
    pub text: TextFlags,
}

#[derive(Args)]
pub struct BenchFlags {
    /// Families to time [default: sgd, adam, rls and mlp]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub learner: Vec<String>,
    /// Numbers of features [default: some that suit each family]
    #[arg(long, value_name = "COUNTS", value_delimiter = ',')]
    pub features: Vec<usize>,
    /// Numbers of learners [default: 16 to 1,048,576]
    #[arg(long, value_name = "COUNTS", value_delimiter = ',')]
    pub learners: Vec<usize>,
    /// About how long to take [default: 45]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pub seconds: Option<u32>,
    /// Prints JSON in place of the table
    #[arg(long)]
    pub json: bool,
    /// Writes bench.json and the chart bench.html here
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct KernelFlags {
    #[command(flatten)]
    pub model: ModelFlags,
    /// [default: the learner's first]
    #[arg(long, value_parser = super::flags::named(crate::Loss::ALL, crate::Loss::name))]
    pub loss: Option<crate::Loss>,
    /// Leaves out the constant last feature
    #[arg(long)]
    pub no_intercept: bool,
    /// Features, not counting the intercept
    #[arg(long, value_name = "N")]
    pub features: usize,
    /// Targets, or classes under softmax [default: 1, or 3 classes]
    #[arg(long, value_name = "N")]
    pub outputs: Option<usize>,
    /// More than 1 gives an ensemble's kernel
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub heads: usize,
    /// The adapter's smallest subgroup; 1 if it has no subgroup operations
    #[arg(long, value_name = "THREADS", default_value_t = 32)]
    pub subgroup: usize,
}
