//! The sizes past which input is refused. Each learner adds its own limit on features.

/// Learners in one sweep.
pub const LEARNERS: usize = 1 << 24;
/// Combinations of structural settings in one sweep; each has its own kernel or order of rows.
pub const GROUPS: usize = 4096;
/// Features, not counting the intercept.
pub const FEATURES: usize = 16_384;
/// Columns in a file.
pub const COLUMNS: usize = 1 << 18;
/// Learners whose weights are traced.
pub const TRACES: usize = 256;
/// Classes of one target, or targets of one sweep.
pub const OUTPUTS: usize = 256;
/// Rows in one stream: kernels count them in 32 bits.
pub const ROWS: u64 = u32::MAX as u64 - 1;
/// The longest lag.
pub const LAG: usize = 1 << 20;
/// Bytes in one line of text.
pub const LINE_BYTES: u64 = 16 << 20;
/// Bytes of rows kept for epochs, replay, late labels or a batch.
pub const KEPT_BYTES: usize = 4 << 30;
/// The size of a scaled value, and the prediction at which a learner counts as diverged.
/// Squares of it can be summed over a segment without leaving f32.
pub const MAGNITUDE: f64 = 1e15;
