//! One feed's way through the device: its tapes going up, and its parts' sums coming back.

use std::collections::BTreeMap;

use super::RING;
use super::device::Context;
use super::encoding::{self, WORD};
use super::learner_buffers::LearnerBuffers;
use crate::engine::Sink;
use crate::error::{Result, fail};
use crate::learners::kernel::Kernel;
use crate::tape::network_passes::{NetworkPass, network_passes};
use crate::tape::{StepLayout, Tape};

/// A tape on the device.
struct Slot {
    buffer: wgpu::Buffer,
    /// For each part.
    bindings: Vec<wgpu::BindGroup>,
    segments: usize,
    /// For each greatest length that some part takes.
    passes: BTreeMap<usize, Vec<NetworkPass>>,
}

pub struct FeedBuffers {
    /// In the order of their groups.
    pub parts: Vec<LearnerBuffers>,
    pub layout: StepLayout,
    /// How often the rule may go over one step.
    pub max_passes: u32,
    /// Steps uploaded so far, modulo 2^32.
    pub done: u32,
    scores: usize,
    slots: [Option<Slot>; RING],
}

impl FeedBuffers {
    pub fn new(kernel: &Kernel) -> Self {
        Self {
            parts: Vec::new(),
            layout: kernel.step_layout(),
            max_passes: kernel.family.reading.max_passes(),
            done: 0,
            scores: kernel.reported(),
            slots: Default::default(),
        }
    }

    /// `budget` is the most steps that one dispatch may take.
    pub fn upload(
        &mut self,
        context: &Context,
        slot: usize,
        tape: &Tape,
        budget: usize,
    ) -> Result<()> {
        let (steps, most) = (tape.headers.len(), context.buffer_bytes / WORD);
        let mut lists = BTreeMap::new();
        for rows in self.parts.iter().filter_map(LearnerBuffers::pass_rows) {
            let list: &mut Vec<NetworkPass> =
                lists.entry(rows).or_insert_with(|| network_passes(&tape.headers, rows).collect());
            // A learner counts as finished when it closes the last pass, so there must be one.
            list.resize(list.len().max(1), NetworkPass::default());
        }
        let words = encoding::encode_tape(tape, self.layout, &lists, self.done, budget as u32);
        let needed = words.len();
        if needed > most {
            fail!(
                Device,
                "a batch of about {steps} rows does not fit one buffer; use `backend=cpu`"
            );
        }
        self.slots[slot].take_if(|slot| (slot.buffer.size() as usize) < needed * WORD);
        let slot = self.slots[slot].get_or_insert_with(|| {
            let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_DST;
            let buffer = context.buffer(needed.next_power_of_two().min(most), usage);
            let bindings = self.parts.iter().map(|part| part.bind(context, &buffer)).collect();
            Slot { buffer, bindings, segments: 0, passes: BTreeMap::new() }
        });
        context.queue.write_buffer(&slot.buffer, 0, bytemuck::cast_slice(&words));
        (slot.segments, slot.passes) = (tape.segments, lists);
        self.done = self.done.wrapping_add(steps as u32);
        Ok(())
    }

    pub fn clear_counts(&self, encoder: &mut wgpu::CommandEncoder) {
        for part in &self.parts {
            encoder.clear_buffer(&part.report, 0, Some(WORD as u64));
        }
    }

    pub fn dispatch(&self, slot: usize, pass: &mut wgpu::ComputePass) {
        let Some(slot) = &self.slots[slot] else { return };
        for (part, binding) in self.parts.iter().zip(&slot.bindings) {
            pass.set_bind_group(0, binding, &[]);
            part.dispatch(pass, &slot.passes);
        }
    }

    pub fn copy_back(&self, slot: usize, encoder: &mut wgpu::CommandEncoder) {
        for part in &self.parts {
            let (readback, bytes) = (&part.readbacks[slot], self.report_bytes(slot, part));
            encoder.copy_buffer_to_buffer(&part.report, 0, readback, 0, bytes);
            encoder.map_buffer_on_submit(readback, wgpu::MapMode::Read, ..bytes, |_| {});
        }
    }

    /// Hands a finished dispatch's sums to `sink`. Returns false, and hands over nothing,
    /// if any learner did not reach the end of the tape.
    pub fn collect(&self, context: &Context, slot: usize, sink: &mut impl Sink) -> Result<bool> {
        let views = self.parts.iter().map(|part| {
            Ok((part, context.view(&part.readbacks[slot], self.report_bytes(slot, part))?))
        });
        let reports: Vec<_> = views.collect::<Result<_>>()?;
        let counted = |view: &[u8]| bytemuck::cast_slice::<u8, u32>(view)[0] as usize;
        let finished = reports.iter().all(|(part, view)| counted(view) == part.lanes);
        for group in reports.chunk_by(|a, b| a.0.group == b.0.group).filter(|_| finished) {
            for segment in 0..self.segments(slot) {
                for (part, view) in group {
                    let sums = bytemuck::cast_slice::<u8, f32>(&view[WORD..]).chunks(part.lanes);
                    for (score, sums) in
                        sums.skip(segment * self.scores).take(self.scores).enumerate()
                    {
                        sink.add(
                            part.group,
                            score,
                            part.members.start,
                            &sums[..part.members.len()],
                        );
                    }
                }
                sink.close_segment(group[0].0.group);
            }
        }
        drop(reports);
        self.parts.iter().for_each(|part| part.readbacks[slot].unmap());
        Ok(finished)
    }

    fn segments(&self, slot: usize) -> usize {
        self.slots[slot].as_ref().map_or(0, |slot| slot.segments)
    }

    fn report_bytes(&self, slot: usize, part: &LearnerBuffers) -> u64 {
        ((1 + self.segments(slot) * self.scores * part.lanes) * WORD) as u64
    }
}
