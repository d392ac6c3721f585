//! Opening a device, moving words to and from it, and turning wgpu's failures into errors.

use std::collections::HashMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use wgpu::BufferUsages as Usage;

use super::adapter::{Adapter, AdapterKind, Hooks, smallest_subgroup};
use super::tape_encoding::WORD;
use super::thread_team::Hardware;
use crate::error::{Error, Result, fail};

const OUT_OF_MEMORY: &str = "out of memory; use fewer learners, or `backend=cpu`";

/// A device, with its queue and its limits.
#[derive(Debug)]
pub struct OpenDevice {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub kind: AdapterKind,
    pub hardware: Hardware,
    /// The largest buffer that a kernel can bind.
    pub buffer_words: usize,
    /// The most workgroups along one axis of a dispatch.
    pub workgroups: usize,
    /// Every kernel has the same four bindings, of which the first is read-only.
    pub pipeline_layout: wgpu::PipelineLayout,
    pub opening_seconds: f64,
    /// The latest kernels' pipelines, by their text.
    pub kept_pipelines: Mutex<HashMap<String, Vec<wgpu::ComputePipeline>>>,
    bindings: wgpu::BindGroupLayout,
    submissions_left: AtomicU64,
    failure: Arc<OnceLock<String>>,
}

impl OpenDevice {
    /// The process's device on `adapter`. Opening one can take a second, and opening many at once
    /// is reported to crash NVIDIA's driver. Only one that has failed is replaced.
    pub fn get(adapter: &Adapter, hooks: &Hooks) -> Result<Arc<Self>> {
        let mut shared = adapter.shared_device.lock().unwrap_or_else(PoisonError::into_inner);
        let limited = hooks.max_buffer_bytes.is_some() || hooks.max_workgroups.is_some();
        if limited || hooks.lose_after.is_some() {
            return Self::open(adapter, hooks).map(Arc::new);
        }
        match &*shared {
            Some(device) if device.check().is_ok() => Ok(device.clone()),
            _ => Ok(shared.insert(Arc::new(Self::open(adapter, &Hooks::default())?)).clone()),
        }
    }

    fn open(adapter: &Adapter, hooks: &Hooks) -> Result<Self> {
        let began = Instant::now();
        let info = adapter.handle.get_info();
        let mut limits = adapter.handle.limits();
        // Under 2^31 bytes, so that no index in a shader overflows.
        let bytes = hooks.max_buffer_bytes.unwrap_or(1 << 30);
        let bytes = bytes.min(limits.max_storage_buffer_binding_size).min(limits.max_buffer_size);
        limits.max_storage_buffer_binding_size = bytes;
        limits.max_buffer_size = bytes;
        let workgroups = hooks.max_workgroups.unwrap_or(u32::MAX);
        let workgroups = workgroups.min(limits.max_compute_workgroups_per_dimension);
        limits.max_compute_workgroups_per_dimension = workgroups;
        let features = wgpu::Features::SUBGROUP | wgpu::Features::TIMESTAMP_QUERY;
        let features = features & adapter.handle.features();
        let has_subgroups = features.contains(wgpu::Features::SUBGROUP);
        let hardware = Hardware {
            subgroup: if has_subgroups { smallest_subgroup(&info) } else { 1 },
            workgroup_bytes: limits.max_compute_workgroup_storage_size as usize,
        };

        let wanted = wgpu::DeviceDescriptor {
            required_features: features,
            required_limits: limits,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.handle.request_device(&wanted))
            .map_err(|error| Error::Device(format!("{} would not open: {error}", info.name)))?;
        let failure = Arc::new(OnceLock::new());
        let on_error = failure.clone();
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.get_or_init(|| match error {
                wgpu::Error::OutOfMemory { .. } => OUT_OF_MEMORY.to_string(),
                other => other.to_string(),
            });
        }));
        let on_loss = failure.clone();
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
            kept_pipelines: Mutex::default(),
            bindings,
            submissions_left: hooks.lose_after.unwrap_or(u64::MAX).into(),
            device,
            queue,
            kind: adapter.kind(),
            hardware,
            buffer_words: bytes as usize / WORD,
            workgroups: workgroups as usize,
            opening_seconds: began.elapsed().as_secs_f64(),
            failure,
        })
    }

    /// Fails if anything has gone wrong on the device.
    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |failure| Err(Error::Device(failure.clone())))
    }

    /// Running out of memory here fails the caller, and not the device's other users.
    pub fn buffer(&self, words: usize, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let buffer = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: (words * WORD) as u64,
            usage,
            mapped_at_creation: false,
        });
        match pollster::block_on(scope.pop()) {
            Some(_) => fail!(Device, "{OUT_OF_MEMORY}"),
            None => Ok(buffer),
        }
    }

    pub fn upload(&self, words: &[u32]) -> Result<wgpu::Buffer> {
        let buffer = self.buffer(words.len(), Usage::STORAGE | Usage::COPY_DST)?;
        self.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(words));
        Ok(buffer)
    }

    /// These `parts` of a buffer's words, end to end, once all earlier work is done.
    pub fn download(&self, buffer: &wgpu::Buffer, parts: &[Range<usize>]) -> Result<Vec<u32>> {
        let mut readback = Readback::new(self, parts.iter().map(Range::len).sum())?;
        let mut encoder = self.encoder();
        readback.request(&mut encoder, buffer, parts.iter().cloned());
        self.wait(self.submit(encoder)?)?;
        readback.read(<[u32]>::to_vec)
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

    pub fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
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
}

/// A buffer through which the host reads words of the device's.
pub struct Readback {
    buffer: wgpu::Buffer,
    bytes: u64,
    /// Hears when the words are mapped. Another thread's wait on the device may be what maps them.
    mapped: Option<Receiver<()>>,
}

impl Readback {
    pub fn new(device: &OpenDevice, words: usize) -> Result<Self> {
        let buffer = device.buffer(words, Usage::MAP_READ | Usage::COPY_DST)?;
        Ok(Self { buffer, bytes: 0, mapped: None })
    }

    /// Asks for these `parts` of the words of `source`.
    pub fn request(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        source: &wgpu::Buffer,
        parts: impl IntoIterator<Item = Range<usize>>,
    ) {
        let (sender, mapped) = channel();
        self.mapped = Some(mapped);
        self.bytes = 0;
        for part in parts {
            let [start, bytes] = [part.start, part.len()].map(|words| (words * WORD) as u64);
            encoder.copy_buffer_to_buffer(source, start, &self.buffer, self.bytes, bytes);
            self.bytes += bytes;
        }
        encoder.map_buffer_on_submit(&self.buffer, wgpu::MapMode::Read, ..self.bytes, move |_| {
            sender.send(()).ok();
        });
    }

    /// The words that were asked for. Call it after waiting for their submission.
    pub fn view(&mut self) -> Result<wgpu::BufferView> {
        self.mapped.take().and_then(|mapped| mapped.recv().ok());
        let view = self.buffer.get_mapped_range(..self.bytes);
        view.map_err(|error| Error::Device(format!("results could not be read: {error}")))
    }

    /// Makes it ready for another request, once every view is dropped.
    pub fn release(&self) {
        self.buffer.unmap();
    }

    pub fn read<T>(mut self, take: impl FnOnce(&[u32]) -> T) -> Result<T> {
        Ok(take(bytemuck::cast_slice(&self.view()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::super::adapters;
    use super::*;

    #[test]
    fn a_process_shares_one_device_until_it_fails() {
        let adapter = Adapter { shared_device: Arc::default(), ..adapters()[0].clone() };
        let get = || OpenDevice::get(&adapter, &Hooks::default()).unwrap();
        let first = get();
        assert!(Arc::ptr_eq(&first, &get()));
        first.failure.set("lost".into()).unwrap();
        assert!(!Arc::ptr_eq(&first, &get()) && get().check().is_ok());
    }
}
