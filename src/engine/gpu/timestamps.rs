//! How long the device itself spends on each submission, by timestamp queries.

use wgpu::BufferUsages as Usage;

use super::RING;
use super::device::Context;
use crate::error::Result;

/// Two timestamps of two words each.
const WORDS: usize = 4;

pub struct Timestamps {
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    /// For each slot of the ring.
    readbacks: [wgpu::Buffer; RING],
}

impl Timestamps {
    /// `None` unless the device was opened with timestamps.
    pub fn new(context: &Context) -> Option<Self> {
        context.device.features().contains(wgpu::Features::TIMESTAMP_QUERY).then(|| Self {
            queries: context.device.create_query_set(&wgpu::QuerySetDescriptor {
                label: None,
                ty: wgpu::QueryType::Timestamp,
                count: 2,
            }),
            resolved: context.buffer(WORDS, Usage::QUERY_RESOLVE | Usage::COPY_SRC),
            readbacks: std::array::from_fn(|_| {
                context.buffer(WORDS, Usage::MAP_READ | Usage::COPY_DST)
            }),
        })
    }

    pub fn writes(&self) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        }
    }

    pub fn copy_back(&self, slot: usize, encoder: &mut wgpu::CommandEncoder) {
        encoder.resolve_query_set(&self.queries, 0..2, &self.resolved, 0);
        encoder.copy_buffer_to_buffer(
            &self.resolved,
            0,
            &self.readbacks[slot],
            0,
            self.resolved.size(),
        );
        encoder.map_buffer_on_submit(&self.readbacks[slot], wgpu::MapMode::Read, .., |_| {});
    }

    /// The seconds of a submission that has finished.
    pub fn read(&self, context: &Context, slot: usize) -> Result<f64> {
        let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(
            &context.view(&self.readbacks[slot], self.resolved.size())?,
        );
        self.readbacks[slot].unmap();
        Ok(end.saturating_sub(start) as f64 * f64::from(context.queue.get_timestamp_period()) / 1e9)
    }
}
