//! Opens the back end that was asked for, or the one that `auto` expects to be faster.

use std::sync::Arc;

use super::cpu::Host;
use super::cpu::dispatch::{Precision, native_lanes};
use super::gpu::{self, Adapter, Gpu, GpuOptions, MultiGpu};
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
    /// The same, less what the CPU saves by taking rows in blocks.
    pub cpu_slots: f64,
}

impl Work {
    /// Whether `auto` would take this adapter over the CPU.
    pub fn favours(self, adapter: &Adapter) -> bool {
        let speed = if adapter.is_discrete() {
            DISCRETE_SLOTS_PER_SECOND
        } else {
            INTEGRATED_SLOTS_PER_SECOND
        };
        !adapter.is_software() && self.favours_gpu(speed)
    }

    fn favours_gpu(self, slots_per_second: f64) -> bool {
        let lanes = (native_lanes() * rayon::current_num_threads()) as f64;
        let on_gpu = (self.steps * GPU_STEP_SECONDS).max(self.slots / slots_per_second);
        GPU_START_SECONDS + on_gpu < self.cpu_slots / (CPU_SLOTS_PER_SECOND * lanes)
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
        Backend::Gpu => on_gpus(&gpu::pick(options)?, options, groups),
        Backend::Auto => {
            // Small jobs are over before a driver would have loaded.
            let large = work.favours_gpu(DISCRETE_SLOTS_PER_SECOND);
            let mut adapters = if large { gpu::pick(options)? } else { Vec::new() };
            adapters.retain(|adapter| work.favours(adapter));
            // A job that does not fit the GPU still runs on the CPU.
            on_gpus(&adapters, options, groups)
                .or_else(|_| open(Backend::Cpu, options, groups, work))
        }
    }
}

fn on_gpus<K: Sink>(
    adapters: &[Adapter],
    options: &GpuOptions,
    groups: &Arc<[Group]>,
) -> Result<Box<dyn Engine<K>>> {
    match adapters {
        [] => fail!(
            Device,
            "no Vulkan, Metal or DirectX 12 adapter was found. Install your GPU's driver, or a \
             software one (Debian: mesa-vulkan-drivers and libvulkan1), or use `backend=cpu`"
        ),
        [adapter] => Ok(Box::new(Gpu::new(adapter, options, groups.clone())?)),
        several => Ok(Box::new(MultiGpu::new(several, options, groups)?)),
    }
}
