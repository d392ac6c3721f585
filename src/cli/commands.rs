//! The commands, and their flags apart from those of a specification.

use std::ops::Range;
use std::path::PathBuf;

use clap::{Args, Parser};

use super::listings::settings_help;
use super::spec_flags::{OfEnsemble, OfReader, OfSweep, SpecFlags};
use crate::engine::Backend;
use crate::engine::gpu::GpuOptions;
use crate::math::loss::Loss;
use crate::source::Input;
use crate::spec::parse_rows;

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
    Sweep {
        #[command(flatten)]
        spec: SpecFlags<OfSweep>,
        #[command(flatten)]
        run: RunFlags,
    },
    /// Trains ensembles that predict the next state from state and action
    #[command(after_help = settings_help(ENSEMBLE_EXAMPLES))]
    Ensemble {
        #[command(flatten)]
        spec: SpecFlags<OfEnsemble>,
        #[command(flatten)]
        run: RunFlags,
    },
    /// Applies a run's best or chosen learner to a file, a line of CSV for each row
    #[command(after_help = PREDICT_EXAMPLES)]
    Predict(PredictFlags),
    /// Prints a linear learner's coefficients in the input's own units, or saves an ensemble
    Export {
        /// A run folder
        run: PathBuf,
        /// Its number in summary.csv [default: the learner to freeze]
        #[arg(long, value_name = "N")]
        learner: Option<usize>,
        /// Prints the matrix P of rls, kalman or laplace for the coefficients, in place of those
        #[arg(long, conflicts_with = "safetensors")]
        covariance: bool,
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
        #[arg(required = true)]
        input: Vec<PathBuf>,
        /// Prints JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        reading: SpecFlags<OfReader>,
    },
    /// Sweeps a drifting stream, to show which rate and forgetting factor track it best
    Demo {
        /// Train ensembles on a pendulum whose mass changes instead
        #[arg(long)]
        ensemble: bool,
        /// Where the learners run
        #[arg(long, default_value_t)]
        backend: Backend,
        #[command(flatten)]
        adapter: AdapterFlag,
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

/// How a sweep or an ensemble is carried out.
#[derive(Args)]
pub struct RunFlags {
    /// Delimited or LIBSVM text (gzipped or not), .npy, .npz, Parquet, - for standard input,
    /// or stream:KIND (see `manyfit stream`). Several files are read in order
    #[arg(required_unless_present = "resume")]
    pub input: Vec<PathBuf>,
    /// Writes the run folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub out: Option<PathBuf>,
    /// Lets --out replace an earlier run, once this one has finished, and --predictions a file
    #[arg(long, help_heading = "Output")]
    pub overwrite: bool,
    /// Continues the run in this folder, on the rest of its input or on a new one
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub resume: Option<PathBuf>,
    /// Writes what a mixture of the leaders predicted for each row of a sweep before learning it, as CSV; - is standard output
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub predictions: Option<PathBuf>,
    /// Seconds between checkpoints
    #[arg(long, value_name = "SECONDS", default_value_t = 60.0, help_heading = "Output")]
    pub save_every: f64,
    /// Skips the leaders' second pass, for AUC, calibration and weights over time
    #[arg(long, help_heading = "Output")]
    pub no_second_pass: bool,
    #[command(flatten, next_help_heading = "Output")]
    pub showing: Showing,
    #[command(flatten, next_help_heading = "Hardware")]
    pub adapter: AdapterFlag,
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
pub struct AdapterFlag {
    /// Which GPUs share the learners: numbers from `manyfit devices`, or all
    #[arg(long, value_name = "NUMBERS", value_parser = GpuOptions::parse)]
    pub adapter: Option<GpuOptions>,
}

#[derive(Args)]
pub struct PredictFlags {
    /// A run folder
    pub run: PathBuf,
    /// Rows with the run's columns, by name. The target may be absent unless it has lags
    #[arg(required = true)]
    pub input: Vec<PathBuf>,
    /// Its number in summary.csv [default: the learner to freeze]
    #[arg(long, value_name = "N")]
    pub learner: Option<usize>,
    /// Data rows from A up to but not including B, counted from 0
    #[arg(long, value_name = "A:B", value_parser = |text: &str| parse_rows(text).ok_or("expected whole numbers, as in 0:1000, 500: or :1000"))]
    pub rows: Option<Range<u64>>,
    /// The share that intervals cover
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
    #[command(flatten)]
    pub reading: SpecFlags<OfReader>,
}

#[derive(Args)]
pub struct BenchFlags {
    /// Families to time [default: sgd, adam, rls, mlp and the ensemble rls-heads]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub learner: Vec<String>,
    /// Numbers of features [default: some that suit each family]
    #[arg(long, value_name = "COUNTS", value_delimiter = ',')]
    pub features: Vec<usize>,
    /// Numbers of learners [default: 64 to 1,048,576]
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
    /// The family
    #[arg(long, value_name = "NAME")]
    pub learner: String,
    /// A setting's value
    #[arg(short = 'p', long = "param", value_name = "NAME=VALUE")]
    pub axes: Vec<String>,
    /// [default: the learner's first]
    #[arg(long)]
    pub loss: Option<Loss>,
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
