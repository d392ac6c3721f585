//! Refuses work that would not fit in memory, since a failed allocation aborts the process.

use crate::error::{Result, fail};

const GIB: f64 = (1u64 << 30) as f64;
/// Less than this is not worth asking the system about.
pub const UNCHECKED_BYTES: usize = 1 << 28;

/// Fails unless `bytes` more can be had. `what` needs them, and `advice` says how to need fewer.
pub fn check(bytes: usize, what: &str, advice: &str) -> Result<()> {
    if bytes < UNCHECKED_BYTES {
        return Ok(());
    }
    let Ok(mut system) = sysinfo::System::new() else { return Ok(()) };
    system.refresh_memory();
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    let needed = format!("{what} need about {:.1} GiB", bytes as f64 / GIB);
    if bytes as u64 > total {
        fail!(Invalid, "{needed}, and this machine has {:.1}; {advice}", total as f64 / GIB);
    }
    // A cap on the address space shows only when it is tried.
    let mut trial = Vec::<u8>::new();
    if trial.try_reserve_exact(bytes).is_err() {
        fail!(Invalid, "{needed}, which this process may not have; {advice}");
    }
    std::hint::black_box(trial);
    Ok(())
}
