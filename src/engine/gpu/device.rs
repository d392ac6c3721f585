//! Finding an adapter, opening it, and turning wgpu's failures into errors.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use wgpu::BufferUsages as Usage;

use super::encoding::WORD;
use super::team::Hardware;
use crate::error::{Error, Result, fail};

/// Which GPUs to use, and how much of each.
#[derive(Clone, Debug, Default)]
pub struct GpuOptions {
    /// Indices into [`adapters`], to share the learners among; the first adapter if empty.
    pub adapters: Vec<usize>,
    pub(crate) hooks: Hooks,
}

/// Departures from ordinary use of a device, for `bench` and the tests.
#[derive(Clone, Debug, Default)]
pub struct Hooks {
    /// Asks the device for buffers no larger than this.
    pub max_buffer_bytes: Option<u64>,
    /// Asks the device for dispatches of no more workgroups than this.
    pub max_workgroups: Option<u32>,
    /// Leaves subgroup operations unused, as on an adapter without them.
    pub without_subgroups: bool,
    /// Times each submission by timestamp queries, if the adapter has them.
    pub timed: bool,
    /// Destroys the device after this many submissions, to rehearse losing it.
    pub lose_after: Option<u64>,
}

impl GpuOptions {
    /// The default options, with the hooks that `set` sets.
    #[cfg(feature = "test-hooks")]
    pub fn with_hooks(set: impl FnOnce(&mut Hooks)) -> Self {
        let mut options = Self::default();
        set(&mut options.hooks);
        options
    }

    /// The options for a list such as `0,2`, or for `all`: every adapter of the best one's kind
    /// and interface, so that no card counts twice.
    pub fn parse(text: &str) -> Result<Self> {
        let adapters = if text == "all" {
            let kinds: Vec<_> = adapters()
                .iter()
                .map(|adapter| adapter.0.get_info())
                .map(|info| (info.device_type, info.backend))
                .collect();
            (0..kinds.len()).filter(|&index| kinds[index] == kinds[0]).collect()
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

/// A GPU, or a program that stands in for one.
#[derive(Clone, Debug)]
pub struct Adapter(wgpu::Adapter);

impl Adapter {
    /// Its name, interface and driver.
    pub fn name(&self) -> String {
        let info = self.0.get_info();
        let driver = format!("{} {}", info.driver, info.driver_info);
        format!("{} ({:?}, {})", info.name, info.backend, driver.trim())
    }

    /// Whether it is emulated on the CPU.
    pub fn is_software(&self) -> bool {
        self.0.get_info().device_type == wgpu::DeviceType::Cpu
    }

    /// Whether it is a card with its own memory.
    pub fn is_discrete(&self) -> bool {
        self.0.get_info().device_type == wgpu::DeviceType::DiscreteGpu
    }
}

/// Every adapter: discrete GPUs first, software ones last.
pub fn adapters() -> Vec<Adapter> {
    // One instance for the process: loading and unloading drivers on several threads is unsafe.
    static INSTANCE: OnceLock<wgpu::Instance> = OnceLock::new();
    let instance = INSTANCE.get_or_init(|| {
        let flags = wgpu::InstanceFlags::empty();
        let plain = wgpu::InstanceDescriptor {
            flags,
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        };
        wgpu::Instance::new(plain.with_env())
    });
    let found = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    let mut found: Vec<Adapter> = found.into_iter().map(Adapter).collect();
    found.sort_by_key(|adapter| (adapter.is_software(), !adapter.is_discrete()));
    found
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

/// An open device.
pub struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub hardware: Hardware,
    /// The largest buffer that a kernel can bind.
    pub buffer_bytes: usize,
    pub workgroups: usize,
    /// Every kernel has the same four bindings, of which the first is read-only.
    pub pipeline_layout: wgpu::PipelineLayout,
    bindings: wgpu::BindGroupLayout,
    submissions_left: AtomicU64,
    failure: Arc<OnceLock<String>>,
}

impl Context {
    pub fn open(adapter: &Adapter, options: &GpuOptions) -> Result<Self> {
        let (mut limits, info) = (adapter.0.limits(), adapter.0.get_info());
        // Under 2^31 bytes, so that no index in a shader overflows.
        let bytes = options.hooks.max_buffer_bytes.unwrap_or(1 << 30);
        let bytes = bytes.min(limits.max_storage_buffer_binding_size).min(limits.max_buffer_size);
        (limits.max_storage_buffer_binding_size, limits.max_buffer_size) = (bytes, bytes);
        let workgroups = options.hooks.max_workgroups.unwrap_or(u32::MAX);
        let workgroups = workgroups.min(limits.max_compute_workgroups_per_dimension);
        limits.max_compute_workgroups_per_dimension = workgroups;
        let mut required_features = adapter.0.features() & wgpu::Features::SUBGROUP;
        if options.hooks.without_subgroups {
            required_features = wgpu::Features::empty();
        }
        let hardware = Hardware {
            subgroup: if required_features.is_empty() {
                1
            } else {
                info.subgroup_min_size as usize
            },
            workgroup_bytes: limits.max_compute_workgroup_storage_size as usize,
            software: adapter.is_software(),
        };

        if options.hooks.timed {
            required_features |= adapter.0.features() & wgpu::Features::TIMESTAMP_QUERY;
        }

        let wanted = wgpu::DeviceDescriptor {
            required_features,
            required_limits: limits,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.0.request_device(&wanted))
            .map_err(|error| Error::Device(format!("{} would not open: {error}", info.name)))?;
        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.get_or_init(|| match error {
                wgpu::Error::OutOfMemory { .. } => "out of memory; use fewer learners".to_string(),
                other => other.to_string(),
            });
        }));
        device.set_device_lost_callback(move |_, reason| {
            on_loss.get_or_init(|| format!("the device was lost. {reason}"));
        });
        let entries = [0, 1, 2, 3].map(|binding| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only: binding == 0 },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        });
        let bindings = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries,
        });
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(&bindings)],
            ..Default::default()
        });
        Ok(Self {
            pipeline_layout,
            bindings,
            submissions_left: options.hooks.lose_after.unwrap_or(u64::MAX).into(),
            device,
            queue,
            hardware,
            buffer_bytes: bytes as usize,
            workgroups: workgroups as usize,
            failure,
        })
    }

    /// Fails if anything has gone wrong on the device.
    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |failure| Err(Error::Device(failure.clone())))
    }

    pub fn buffer(&self, words: usize, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        let size = (words * WORD) as u64;
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    pub fn filled(&self, words: &[u32]) -> wgpu::Buffer {
        let buffer = self.buffer(words.len(), Usage::STORAGE | Usage::COPY_DST);
        self.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(words));
        buffer
    }

    /// `count` words from the `first` on, once all earlier work is done.
    pub fn download(&self, buffer: &wgpu::Buffer, first: usize, count: usize) -> Result<Vec<u32>> {
        let copy = self.buffer(count, Usage::MAP_READ | Usage::COPY_DST);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, (first * WORD) as u64, &copy, 0, copy.size());
        encoder.map_buffer_on_submit(&copy, wgpu::MapMode::Read, .., |_| {});
        self.wait(self.submit(encoder)?)?;
        Ok(bytemuck::cast_slice(&self.view(&copy, copy.size())?).to_vec())
    }

    pub fn bind(&self, buffers: [&wgpu::Buffer; 4]) -> wgpu::BindGroup {
        let entries = [0, 1, 2, 3].map(|binding| wgpu::BindGroupEntry {
            binding,
            resource: buffers[binding as usize].as_entire_binding(),
        });
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.bindings,
            entries: &entries,
        })
    }

    pub fn submit(&self, encoder: wgpu::CommandEncoder) -> Result<wgpu::SubmissionIndex> {
        if self.submissions_left.fetch_sub(1, Ordering::Relaxed) == 0 {
            self.device.destroy();
        }
        let index = self.queue.submit([encoder.finish()]);
        self.check()?;
        index.ok_or_else(|| Error::Device("the device was lost".into()))
    }

    /// Waits for a submission, and runs the callbacks that are due.
    pub fn wait(&self, submission: wgpu::SubmissionIndex) -> Result<()> {
        let wait = wgpu::PollType::Wait { submission_index: Some(submission), timeout: None };
        // wgpu panics here when the device is lost.
        let polled = catch_unwind(AssertUnwindSafe(|| self.device.poll(wait)));
        self.check()?;
        match polled {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(error)) => fail!(Device, "{error}"),
            Err(_) => fail!(Device, "the device was lost"),
        }
    }

    /// The first `bytes` of a buffer that a finished submission mapped.
    pub fn view(&self, buffer: &wgpu::Buffer, bytes: u64) -> Result<wgpu::BufferView> {
        let view = buffer.get_mapped_range(..bytes);
        view.map_err(|error| Error::Device(format!("results could not be read: {error}")))
    }
}
