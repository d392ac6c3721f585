//! Finding the machine's GPUs, and choosing among them.

use std::sync::mpsc::Sender;
use std::sync::{Arc, LazyLock, Mutex};

use super::device::OpenDevice;
use crate::engine::{Backend, Device};
use crate::error::{Error, Result, fail};

/// Which GPUs to use.
#[derive(Clone, Debug, Default)]
pub struct GpuOptions {
    /// Indices into [`adapters`], to share the learners among; the first adapter if empty.
    pub adapters: Vec<usize>,
    pub(crate) hooks: Hooks,
}

/// Departures from ordinary use of a device, for `bench` and the tests.
#[derive(Clone, Debug, Default)]
pub struct Hooks {
    /// Times each submission by timestamp queries, if the adapter has them.
    pub timed: bool,
    /// Does all of the host's work and dispatches no kernel, so nothing is learned.
    pub skip_kernels: bool,
    /// Asks the device for buffers no larger than this.
    pub max_buffer_bytes: Option<u64>,
    /// Asks the device for dispatches of no more workgroups than this.
    pub max_workgroups: Option<u32>,
    /// Takes the device to have this much memory.
    pub memory_bytes: Option<u64>,
    /// Leaves subgroup operations unused, as on an adapter without them.
    pub without_subgroups: bool,
    /// Holds each submission's estimated seconds to this, whatever the device's speed.
    pub submission_seconds: Option<f64>,
    /// Destroys the device after this many submissions, to rehearse losing it.
    pub lose_after: Option<u64>,
    /// Lets `auto` take any adapter for a discrete card.
    pub as_if_discrete: bool,
    /// Receives the text of each shader that is compiled.
    pub shader_log: Option<Sender<String>>,
    /// Receives the estimated seconds of each submission of training.
    pub submission_log: Option<Sender<f64>>,
}

impl GpuOptions {
    /// The default options, with the hooks that `set` sets.
    #[cfg(feature = "test-hooks")]
    pub fn with_hooks(set: impl FnOnce(&mut Hooks)) -> Self {
        let mut options = Self::default();
        set(&mut options.hooks);
        options
    }

    /// The options for a list such as `0,2`, or for `all`: every adapter of the best one's kind.
    pub fn parse(text: &str) -> Result<Self> {
        let adapters = if text == "all" {
            let found = adapters();
            let like_best = |adapter: &&Adapter| adapter.kind() == found[0].kind();
            (0..found.iter().take_while(like_best).count()).collect()
        } else {
            let numbers =
                text.split(',').map(|number| number.trim().parse().ok()).collect::<Option<_>>();
            numbers.ok_or_else(|| {
                Error::Invalid(format!("{text:?} is not adapters' numbers, as in 0,1, or all"))
            })?
        };
        Ok(Self { adapters, ..Self::default() })
    }
}

/// The kinds of adapter, the fastest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AdapterKind {
    Discrete,
    Integrated,
    Software,
}

/// A GPU, or a program that stands in for one.
#[derive(Clone, Debug)]
pub struct Adapter {
    pub(super) handle: wgpu::Adapter,
    /// The process's one device on it, once something has used it.
    pub(super) shared_device: Arc<Mutex<Option<Arc<OpenDevice>>>>,
}

impl Adapter {
    /// Its name, interface and driver.
    pub fn name(&self) -> String {
        let info = self.handle.get_info();
        let driver = format!("{} {}", info.driver, info.driver_info);
        format!("{} ({:?}, {})", info.name, info.backend, driver.trim())
    }

    /// Whether it is emulated on the CPU.
    pub fn is_software(&self) -> bool {
        self.kind() == AdapterKind::Software
    }

    /// Whether it is a card with its own memory.
    pub fn is_discrete(&self) -> bool {
        self.kind() == AdapterKind::Discrete
    }

    pub(crate) fn device(&self) -> Device {
        let software = self.is_software();
        Device { backend: Backend::Gpu, name: self.name(), software, ..Device::default() }
    }

    pub(crate) fn kind(&self) -> AdapterKind {
        match self.handle.get_info().device_type {
            wgpu::DeviceType::DiscreteGpu => AdapterKind::Discrete,
            wgpu::DeviceType::Cpu => AdapterKind::Software,
            _ => AdapterKind::Integrated,
        }
    }

    /// The size of its largest heap of device memory, which only Vulkan tells.
    pub(super) fn memory_bytes(&self) -> Option<u64> {
        #[cfg(any(windows, target_os = "linux"))]
        {
            /// `VK_MEMORY_HEAP_DEVICE_LOCAL_BIT`.
            const DEVICE_LOCAL: u32 = 1;
            // SAFETY: this only reads a property, through handles that `self` keeps alive.
            let memory = unsafe {
                let vulkan = self.handle.as_hal::<wgpu::hal::api::Vulkan>()?;
                let instance = vulkan.shared_instance().raw_instance();
                instance.get_physical_device_memory_properties(vulkan.raw_physical_device())
            };
            let heaps = memory.memory_heaps_as_slice().iter();
            heaps.filter(|heap| heap.flags.as_raw() & DEVICE_LOCAL != 0).map(|heap| heap.size).max()
        }
        #[cfg(not(any(windows, target_os = "linux")))]
        None
    }
}

/// The fewest threads in a subgroup.
pub(super) fn smallest_subgroup(info: &wgpu::AdapterInfo) -> usize {
    // wgpu reports 4 for every Metal device. Apple's own GPUs have 32, and AMD's 32 or 64.
    let wide = ["Apple M", "Apple A", "AMD "].iter().any(|maker| info.name.starts_with(maker));
    if info.backend == wgpu::Backend::Metal && wide { 32 } else { info.subgroup_min_size as usize }
}

/// Every adapter: discrete GPUs first, software ones last.
pub fn adapters() -> Vec<Adapter> {
    // One instance for the process, which its adapters keep alive:
    // loading and unloading drivers on several threads is unsafe.
    static FOUND: LazyLock<Vec<Adapter>> = LazyLock::new(|| {
        let plain = wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        };
        let instance = wgpu::Instance::new(plain.with_env());
        let handles = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
        let adapter = |handle| Adapter { handle, shared_device: Arc::default() };
        let mut found: Vec<Adapter> = handles.into_iter().map(adapter).collect();
        found.sort_by_key(Adapter::kind);
        found
    });
    FOUND.clone()
}

/// The adapters that `options` name, or the best one if there is any.
pub fn pick(options: &GpuOptions) -> Result<Vec<Adapter>> {
    let found = adapters();
    if options.adapters.is_empty() {
        return Ok(found.into_iter().take(1).collect());
    }
    let named = options.adapters.iter().map(|&index| match found.get(index) {
        Some(adapter) => Ok(adapter.clone()),
        None => {
            fail!(Invalid, "there is no adapter {index}; `manyfit devices` lists {}", found.len())
        }
    });
    named.collect()
}

#[cfg(test)]
mod tests {
    use wgpu::Backend::{Metal, Vulkan};

    use super::*;

    #[test]
    fn metal_gets_the_true_subgroup_size_where_it_is_known() {
        let subgroup = |name: &str, backend| {
            let plain = wgpu::AdapterInfo::new(wgpu::DeviceType::IntegratedGpu, backend);
            smallest_subgroup(&wgpu::AdapterInfo {
                name: name.into(),
                subgroup_min_size: 4,
                ..plain
            })
        };
        assert_eq!(subgroup("Apple M3 Max", Metal), 32);
        assert_eq!(subgroup("Intel(R) UHD Graphics 630", Metal), 4);
        assert_eq!(subgroup("AMD Radeon Graphics", Vulkan), 4);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn vulkan_tells_the_size_of_the_memory() {
        assert!(adapters()[0].memory_bytes() >= Some(1 << 26));
    }
}
