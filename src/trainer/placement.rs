//! Where a trainer's learners run.

use crate::engine::Backend;
use crate::engine::gpu::GpuOptions;

/// Where learners run.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    /// The back end.
    pub backend: Backend,
    /// Used if that turns out to be the GPU.
    pub gpu: GpuOptions,
    /// About how many rows are coming, for `Backend::Auto`. If not told, it assumes a caller who
    /// waits after every update, and so takes a GPU only for large batches.
    pub expected_rows: Option<u64>,
}

impl From<Backend> for Placement {
    fn from(backend: Backend) -> Self {
        Self { backend, ..Self::default() }
    }
}
