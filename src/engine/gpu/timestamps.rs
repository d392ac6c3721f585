//! How long the device itself spends on each submission, by timestamp queries.

use wgpu::BufferUsages as Usage;

use super::device::{OpenDevice, Readback};
use crate::error::Result;

/// Two timestamps of two words each.
const WORDS: usize = 4;

pub struct Timestamps {
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
}

impl Timestamps {
    /// `None` if the device has no timestamps.
    pub fn new(device: &OpenDevice) -> Result<Option<Self>> {
        if !device.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            return Ok(None);
        }
        let queries = device.device.create_query_set(&wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: 2,
        });
        let resolved = device.buffer(WORDS, Usage::QUERY_RESOLVE | Usage::COPY_SRC)?;
        Ok(Some(Self { queries, resolved }))
    }

    pub fn writes(&self) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        }
    }

    /// Asks for the timestamps of the compute pass that `encoder` has just ended.
    pub fn request(
        &self,
        device: &OpenDevice,
        encoder: &mut wgpu::CommandEncoder,
    ) -> Result<Readback> {
        let mut readback = Readback::new(device, WORDS)?;
        encoder.resolve_query_set(&self.queries, 0..2, &self.resolved, 0);
        readback.request(encoder, &self.resolved, Some(0..WORDS));
        Ok(readback)
    }

    /// The seconds between the timestamps of a submission that has finished.
    pub fn seconds(device: &OpenDevice, readback: Readback) -> Result<f64> {
        let [start, end]: [u64; 2] =
            readback.read(|words| bytemuck::pod_read_unaligned(bytemuck::cast_slice(words)))?;
        Ok(end.saturating_sub(start) as f64 * f64::from(device.queue.get_timestamp_period()) / 1e9)
    }
}
