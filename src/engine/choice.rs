//! Opens the back end that was asked for, or the one that `auto` expects to be faster.

use std::sync::Arc;

use super::gpu::{self, Gpu, GpuOptions};
use super::host::Host;
use super::precision::{Precision, native_lanes};
use super::{Backend, Device, Engine, Group, Sink};
use crate::error::{Result, fail};

/// Slots of state that one lane of one core steps through in a second.
const CPU_SLOTS_PER_SECOND: f64 = 1e9;
// The figures for a GPU are cautious assumptions, not measurements.
const GPU_START_SECONDS: f64 = 1.0;
const GPU_STEP_SECONDS: f64 = 3e-7;
const DISCRETE_SLOTS_PER_SECOND: f64 = 1e12;
const INTEGRATED_SLOTS_PER_SECOND: f64 = 1e11;

/// The size of a job.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// Steps of the group that takes most.
    pub steps: f64,
    /// Steps times slots of state, summed over learners.
    pub slots: f64,
}

impl Work {
    fn favours_gpu(self, slots_per_second: f64) -> bool {
        let lanes = (native_lanes() * rayon::current_num_threads()) as f64;
        let on_gpu = (self.steps * GPU_STEP_SECONDS).max(self.slots / slots_per_second);
        GPU_START_SECONDS + on_gpu < self.slots / (CPU_SLOTS_PER_SECOND * lanes)
    }
}

/// What the `cpu` back end runs on here.
pub fn cpu_device() -> Device {
    f32::device()
}

pub fn open<K: Sink>(
    backend: Backend,
    options: &GpuOptions,
    groups: &Arc<[Group]>,
    work: Work,
) -> Result<Box<dyn Engine<K>>> {
    match backend {
        Backend::Cpu => Ok(Box::new(Host::<f32>::new(groups.clone()))),
        Backend::Reference => Ok(Box::new(Host::<f64>::new(groups.clone()))),
        Backend::Gpu => match gpu::pick(options)? {
            Some(adapter) => Ok(Box::new(Gpu::new(&adapter, options, groups.clone())?)),
            None => fail!(
                Device,
                "no Vulkan, Metal or DirectX 12 adapter was found. Install your GPU's driver, or a \
                 software one (Debian: mesa-vulkan-drivers and libvulkan1), or use --backend cpu"
            ),
        },
        Backend::Auto => {
            // Small jobs are over before a driver would have loaded.
            let adapter = if work.favours_gpu(DISCRETE_SLOTS_PER_SECOND) {
                gpu::pick(options)?
            } else {
                None
            };
            let faster = adapter.filter(|adapter| {
                adapter.is_discrete()
                    || !adapter.is_software() && work.favours_gpu(INTEGRATED_SLOTS_PER_SECOND)
            });
            // A job that does not fit the GPU still runs on the CPU.
            match faster.map(|adapter| Gpu::new(&adapter, options, groups.clone())) {
                Some(Ok(gpu)) => Ok(Box::new(gpu)),
                _ => open(Backend::Cpu, options, groups, work),
            }
        }
    }
}
