//! One feed on the device: its tapes going up, and its learners' sums coming back.

use std::collections::BTreeMap;

use super::RING;
use super::cost::{self, StepCounts};
use super::device::OpenDevice;
use super::learner_buffers::LearnerBuffers;
use super::tape_encoding::{self, WORD};
use crate::engine::{Group, Sink};
use crate::error::{Result, fail};
use crate::tape::fixed_weight_passes::{NetworkPass, network_passes};
use crate::tape::{StepLayout, Tape};

/// A tape on the device.
struct UploadedTape {
    buffer: wgpu::Buffer,
    /// For each of the feed's parts.
    bindings: Vec<wgpu::BindGroup>,
    segments: usize,
    steps: usize,
}

/// The least work that can be submitted alone: one part's kernel over a tape, or over a few of
/// a network's passes.
pub struct Launch {
    pub feed: usize,
    part: usize,
    last_pass: NetworkPass,
    /// An estimate.
    pub seconds: f64,
}

pub struct FeedBuffers {
    feed: usize,
    /// In the order of their groups.
    pub parts: Vec<LearnerBuffers>,
    pub layout: StepLayout,
    /// How often the rule may go over one step, and how often it usually does.
    pub max_visits: usize,
    usual_visits: usize,
    /// Steps uploaded so far, modulo 2^32.
    pub done: u32,
    tapes: [Option<UploadedTape>; RING],
}

impl FeedBuffers {
    /// `group` is any that reads the feed.
    pub fn new(group: &Group) -> Self {
        Self {
            feed: group.feed,
            parts: Vec::new(),
            layout: group.kernel.step_layout(),
            max_visits: group.kernel.family.reading.max_passes() as usize,
            usual_visits: cost::usual_visits(group),
            done: 0,
            tapes: Default::default(),
        }
    }

    /// Whether its rule goes back over batches. One launch may then leave a tape unfinished.
    pub fn revisits(&self) -> bool {
        self.max_visits > 1
    }

    /// Puts a tape in a slot of the ring, and returns the launches that play it, in order.
    /// A launch of a rule that revisits takes at most `step_limit` steps.
    pub fn upload(
        &mut self,
        device: &OpenDevice,
        slot: usize,
        tape: &Tape,
        step_limit: usize,
    ) -> Result<Vec<Launch>> {
        let steps = tape.headers.len();
        let mut pass_lists = BTreeMap::new();
        for schedule in self.parts.iter().filter_map(|part| part.arrangement.network()) {
            let passes = || network_passes(&tape.headers, schedule.rows).collect();
            let list: &mut Vec<NetworkPass> =
                pass_lists.entry(schedule.rows).or_insert_with(passes);
            // A learner counts as finished when it closes the last pass, so there must be one.
            list.resize(list.len().max(1), NetworkPass::default());
        }
        let words =
            tape_encoding::encode_tape(tape, self.layout, &pass_lists, self.done, step_limit);
        if words.len() > device.buffer_words {
            fail!(
                Device,
                "a batch of about {steps} rows does not fit one buffer; use `backend=cpu`"
            );
        }
        let fits = |uploaded: &UploadedTape| uploaded.buffer.size() as usize >= words.len() * WORD;
        let uploaded = match self.tapes[slot].take().filter(fits) {
            Some(uploaded) => uploaded,
            None => {
                let size = words.len().next_power_of_two().min(device.buffer_words);
                let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_DST;
                let buffer = device.buffer(size, usage)?;
                let bindings = self.parts.iter().map(|part| part.bind(device, &buffer)).collect();
                UploadedTape { buffer, bindings, segments: 0, steps: 0 }
            }
        };
        device.queue.write_buffer(&uploaded.buffer, 0, bytemuck::cast_slice(&words));
        self.tapes[slot] = Some(UploadedTape { segments: tape.segments, steps, ..uploaded });
        self.done = self.done.wrapping_add(steps as u32);

        let counts = StepCounts::of(&tape.headers);
        let mut launches = Vec::new();
        for (index, part) in self.parts.iter().enumerate() {
            let mut launch = |last_pass, seconds| {
                launches.push(Launch { feed: self.feed, part: index, last_pass, seconds });
            };
            match part.arrangement.network() {
                Some(schedule) => {
                    for passes in schedule.cut(&pass_lists[&schedule.rows]) {
                        let last = &passes[passes.len() - 1];
                        let headers = &tape.headers[passes[0].steps.start..last.steps.end];
                        launch(last.clone(), part.seconds.total(StepCounts::of(headers)));
                    }
                }
                None => {
                    let limit = self.revisits().then(|| self.limited_seconds(part, step_limit));
                    let most = limit.unwrap_or(f64::INFINITY);
                    launch(NetworkPass::default(), part.seconds.total(counts).min(most));
                }
            }
        }
        Ok(launches)
    }

    /// The estimate for a launch that is stopped by `step_limit`.
    fn limited_seconds(&self, part: &LearnerBuffers, step_limit: usize) -> f64 {
        part.seconds.learning_step() * step_limit as f64 / self.usual_visits as f64
    }

    /// The steps that a launch may take in the time of `rows` rows that are learned.
    pub fn visits(&self, rows: usize) -> usize {
        rows * self.usual_visits
    }

    /// Launches that take an unfinished tape up to `step_limit` steps further.
    pub fn go_on(&self, device: &OpenDevice, slot: usize, step_limit: usize) -> Vec<Launch> {
        let limit = (step_limit as u32).to_le_bytes();
        let offset = (tape_encoding::STEP_LIMIT * WORD) as u64;
        device.queue.write_buffer(&self.tape(slot).buffer, offset, &limit);
        let launch = |(index, part)| Launch {
            feed: self.feed,
            part: index,
            last_pass: NetworkPass::default(),
            seconds: self.limited_seconds(part, step_limit),
        };
        self.parts.iter().enumerate().map(launch).collect()
    }

    /// The most steps that a learner can need for the tape in `slot`.
    pub fn most_visits(&self, slot: usize) -> usize {
        self.tape(slot).steps * self.max_visits
    }

    pub fn clear_counts(&self, encoder: &mut wgpu::CommandEncoder) {
        for part in &self.parts {
            encoder.clear_buffer(&part.reports.written, 0, Some(WORD as u64));
        }
    }

    pub fn dispatch(&self, slot: usize, launch: &Launch, compute: &mut wgpu::ComputePass) {
        compute.set_bind_group(0, &self.tape(slot).bindings[launch.part], &[]);
        self.parts[launch.part].dispatch(compute, &launch.last_pass);
    }

    pub fn sum_heads(&self, slot: usize, compute: &mut wgpu::ComputePass) {
        let segments = self.tape(slot).segments;
        self.parts.iter().for_each(|part| part.reports.sum_heads(segments, compute));
    }

    pub fn request_reports(&mut self, slot: usize, encoder: &mut wgpu::CommandEncoder) {
        let segments = self.tape(slot).segments;
        self.parts.iter_mut().for_each(|part| part.reports.request(slot, segments, encoder));
    }

    /// Hands a tape's sums to `sink`. Returns false, and hands over nothing, if any learner did
    /// not reach the end of the tape and that is not `excused`.
    pub fn collect(&mut self, slot: usize, excused: bool, sink: &mut impl Sink) -> Result<bool> {
        let views = self.parts.iter_mut().map(|part| part.reports.readbacks[slot].view());
        let views: Vec<wgpu::BufferView> = views.collect::<Result<_>>()?;
        let words = views.iter().map(|view| bytemuck::cast_slice::<u8, u32>(view));
        let reports: Vec<_> = self.parts.iter().zip(words).collect();
        let finished =
            excused || reports.iter().all(|(part, words)| words[0] as usize == part.lanes);
        for group in reports.chunk_by(|a, b| a.0.group == b.0.group).filter(|_| finished) {
            for segment in 0..self.tape(slot).segments {
                for (part, words) in group {
                    part.reports.hand_over(words, segment, part.group, sink);
                }
                sink.close_segment(group[0].0.group);
            }
        }
        drop(views);
        self.parts.iter().for_each(|part| part.reports.readbacks[slot].release());
        Ok(finished)
    }

    fn tape(&self, slot: usize) -> &UploadedTape {
        self.tapes[slot].as_ref().expect("a slot is used only after an upload to it")
    }
}
