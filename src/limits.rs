//! The sizes past which input is refused. Each learner adds its own limit on features.

/// Learners in one sweep, or heads over all the settings of an ensemble.
pub const LEARNERS: usize = 1 << 24;
/// Combinations of structural settings in one sweep; each has its own kernel or order of rows.
pub const GROUPS: usize = 4096;
/// Features, not counting the intercept.
pub const FEATURES: usize = 16_384;
/// Columns in a file.
pub const COLUMNS: usize = 1 << 18;
/// Learners whose weights are traced.
pub const TRACES: usize = 256;
/// Classes of one target.
pub const CLASSES: usize = 256;
/// Levels of a one-hot column.
pub const LEVELS: usize = 1024;
/// Sums kept for an encoded column: for each value, one for each target or class and one more.
/// Past it the rarer values are forgotten, and nothing is refused.
pub const ENCODED_SUMS: usize = 1 << 21;
/// Series in one table.
pub const SERIES: usize = 1 << 20;
/// Targets of a sweep, or dimensions of a state and its reward.
pub const OUTPUTS: usize = 512;
/// Heads of one ensemble.
pub const HEADS: usize = 16_384;
/// Steps in a rollout.
pub const HORIZON: usize = 100_000;
/// Bytes of an `.npz` array, or of a piped binary file, which are unpacked to a temporary file.
pub const UNPACKED_BYTES: u64 = 64 << 30;
/// Rows in one stream: kernels count them in 32 bits.
pub const ROWS: u64 = u32::MAX as u64 - 1;
/// The longest lag.
pub const LAG: usize = 1 << 20;
/// Bytes in one line of text.
pub const LINE_BYTES: u64 = 16 << 20;
/// Bytes of rows kept for epochs, replay, late labels, a batch or an ensemble.
pub const KEPT_BYTES: usize = 4 << 30;
/// The size of a scaled value, and the prediction at which a learner counts as diverged.
/// Squares of it can be summed over a segment without leaving f32.
pub const MAGNITUDE: f64 = 1e15;
