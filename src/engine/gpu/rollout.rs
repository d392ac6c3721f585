//! Predictions and rollouts of one ensemble on the device.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};
use wgpu::BufferUsages as Usage;

use super::adapter::{AdapterKind, Hooks};
use super::compile::compile;
use super::device::OpenDevice;
use super::tape_encoding::WORD;
use super::{cost, shader};
use crate::engine::rollout::{Propagation, RolloutBatch};
use crate::error::{Result, fail};
use crate::features::state_encoding::{Form, StateEncoding};
use crate::math::angle::wrap;
use crate::math::matrix::PAD;

/// The estimate for one submission. A watchdog allows a device that is far slower than estimated.
const SUBMISSION_SECONDS: f64 = 0.002;
/// Steps in one submission, however cheap: each waits for three or four dispatches.
const SUBMISSION_STEPS: usize = 256;
/// Words of records, or of paths, on the device at a time.
const CHUNK_WORDS: usize = 1 << 24;
/// The most trajectories in a tile. Each takes two registers of every thread.
const TILE_ROWS: usize = 16;
/// The words of the shader's `Job` before its `words`.
const JOB_HEADER: usize = 8;
/// In place of where some of the job's words begin, if it has none of them.
const ABSENT: usize = u32::MAX as usize;
/// The words of `records` before the first record.
const STEP_COUNTERS: usize = 2;

/// What is kept from call to call, since an agent's loop asks again and again.
#[derive(Default)]
pub struct RolloutKernels {
    /// For each shader so far.
    pipelines: HashMap<String, Vec<wgpu::ComputePipeline>>,
    last_model: Option<UploadedModel>,
}

/// The shader's `model`.
struct UploadedModel {
    /// The heads that it was made from. A model's other tables never change without them.
    weights: Arc<[f32]>,
    buffer: wgpu::Buffer,
    /// Where each table starts.
    tables: Value,
}

impl RolloutKernels {
    pub fn run(
        &mut self,
        device: &OpenDevice,
        hooks: &Hooks,
        rollouts: &RolloutBatch,
    ) -> Result<Vec<f64>> {
        let layout = RolloutLayout::new(device, rollouts);
        let job_words = rollouts.horizon
            * (rollouts.encoding.actions + rollouts.encoding.outputs() + 2 + layout.rows);
        let per_trajectory = layout.record_words.max(rollouts.path_len()).max(job_words);
        let room = room_for(device, per_trajectory)?;
        let weights = rollouts.head_weights.narrow();
        let model = match self.last_model.take().filter(|last| Arc::ptr_eq(&last.weights, weights))
        {
            Some(last) => last,
            None => upload_model(device, &layout)?,
        };
        let model = self.last_model.insert(model);
        let names = template_names(&layout, &model.tables);
        let key = names.to_string();
        if !self.pipelines.contains_key(&key) {
            let text = shader::render("drivers/rollout.wgsl", names)?;
            let entry_points: Vec<&str> = layout.phases().map(|phase| phase.name).collect();
            self.pipelines.insert(key.clone(), compile(device, hooks, &text, &entry_points));
        }

        let by_words = CHUNK_WORDS.min(room) / per_trajectory;
        let by_workgroups = device.workgroups / layout.record_threads().div_ceil(layout.threads);
        let together = by_words.min(layout.steps_per_submission).min(by_workgroups).max(1);
        let mut paths = Vec::with_capacity(rollouts.len() * rollouts.path_len());
        for first in (0..rollouts.len()).step_by(together) {
            let chunk = first..rollouts.len().min(first + together);
            layout.follow(device, &self.pipelines[&key], &model.buffer, chunk, &mut paths)?;
        }
        Ok(paths)
    }
}

/// The words that a buffer has room for, if that is at least `needed`.
fn room_for(device: &OpenDevice, needed: usize) -> Result<usize> {
    let room = device.buffer_words - JOB_HEADER;
    if needed > room {
        fail!(Device, "one ensemble's heads do not fit one buffer; use fewer, or `backend=cpu`");
    }
    Ok(room)
}

/// One of the shader's entry points.
struct Phase {
    name: &'static str,
    /// `None` if it has a workgroup for each tile and head.
    threads_per_trajectory: Option<usize>,
}

/// How a batch of rollouts is laid out on the device.
struct RolloutLayout<'a> {
    rollouts: &'a RolloutBatch<'a>,
    centres: Vec<f64>,
    record_words: usize,
    /// The units of the widest hidden layer.
    widest: usize,
    threads: usize,
    /// The trajectories in a tile, which all go through the same head.
    rows: usize,
    /// Summed over trajectories.
    steps_per_submission: usize,
}

impl<'a> RolloutLayout<'a> {
    fn new(device: &OpenDevice, rollouts: &'a RolloutBatch) -> Self {
        let RolloutBatch { head_weights, encoding, expander, .. } = *rollouts;
        let units = head_weights.shape.layers.iter().map(|layer| layer.units);
        let widest = units.clone().rev().skip(1).max().unwrap_or(1);
        let fitting = (device.hardware.workgroup_bytes / WORD / (2 * widest)).min(TILE_ROWS);
        let per_head = rollouts.len() * rollouts.heads_per_step() / head_weights.heads;
        let features = head_weights.shape.layers[0].inputs;
        let head_outputs = rollouts.heads_per_step() * 2 * encoding.outputs();
        let operations = rollouts.heads_per_step() * head_weights.shape.parameters
            + expander.terms() * encoding.inputs.len();
        // A software adapter has no watchdog to call for shorter submissions than these.
        let speed = cost::operations_per_second(device.kind.min(AdapterKind::Integrated));
        Self {
            steps_per_submission: (SUBMISSION_SECONDS * speed) as usize / operations,
            rollouts,
            centres: centres(encoding),
            record_words: 2 * encoding.held() + features + head_outputs,
            widest,
            threads: if units.max() > Some(64) { 256 } else { 64 },
            // A trajectory's sums are the same in a tile of any size.
            rows: if per_head >= TILE_ROWS / 2 { 1 << fitting.max(1).ilog2() } else { 1 },
        }
    }

    fn phases(&self) -> impl Iterator<Item = Phase> {
        let RolloutBatch { encoding, expander, .. } = *self.rollouts;
        let phase = |name, threads_per_trajectory| Phase { name, threads_per_trajectory };
        let phases = [
            phase("encode", Some(encoding.inputs.len())),
            phase("expand", Some(expander.terms())),
            phase("forward", None),
            phase("advance", Some(encoding.outputs() + encoding.carried.len())),
        ];
        phases.into_iter().filter(|phase| phase.threads_per_trajectory != Some(0))
    }

    /// The most threads that any phase gives one trajectory.
    fn record_threads(&self) -> usize {
        self.phases().filter_map(|phase| phase.threads_per_trajectory).max().unwrap_or(1)
    }

    /// A step's tiles, each its first head and then `rows` trajectories, counted from the chunk's
    /// first. A tile that is not full repeats its last trajectory.
    fn tiles(&self, chunk: &Range<usize>, step: usize) -> Vec<u32> {
        let head = |&at: &usize| self.rollouts.first_head(chunk.start + at, step);
        let mut order: Vec<usize> = (0..chunk.len()).collect();
        order.sort_by_cached_key(head);
        let mut words = Vec::new();
        for tile in order.chunk_by(|a, b| head(a) == head(b)).flat_map(|all| all.chunks(self.rows))
        {
            words.push(head(&tile[0]) as u32);
            words.extend((0..self.rows).map(|row| tile[row.min(tile.len() - 1)] as u32));
        }
        words
    }

    /// Appends the paths of a chunk of the trajectories to `paths`.
    fn follow(
        &self,
        device: &OpenDevice,
        pipelines: &[wgpu::ComputePipeline],
        model: &wgpu::Buffer,
        chunk: Range<usize>,
        paths: &mut Vec<f64>,
    ) -> Result<()> {
        let Self { rollouts, ref centres, record_words, .. } = *self;
        let RolloutBatch { encoding, horizon, .. } = *rollouts;
        let count = chunk.len();
        let held = encoding.held();
        let starts = rollouts.starts.chunks(held).skip(chunk.start).take(count);
        let mut records = vec![0f32; STEP_COUNTERS + count * record_words];
        for (record, start) in records[STEP_COUNTERS..].chunks_mut(record_words).zip(starts.clone())
        {
            for (slot, (value, centre)) in start.iter().zip(centres).enumerate() {
                record[slot] = reduced(encoding, slot, value - centre) as f32;
            }
        }

        let is_regrouped = rollouts.propagation == Propagation::Step && !rollouts.asks_all_heads;
        let lists = if is_regrouped { horizon } else { 1 };
        let tiles: Vec<Vec<u32>> = (0..lists).map(|step| self.tiles(&chunk, step)).collect();
        let list_words = tiles.iter().map(Vec::len).max().unwrap_or(0);
        let action_words = horizon * encoding.actions;
        let actions = &rollouts.actions[chunk.start * action_words..chunk.end * action_words];
        let heads = rollouts.heads_per_step();
        let stride = if lists > 1 { list_words } else { 0 };
        let steps =
            chunk.clone().flat_map(|trajectory| (0..horizon).map(move |step| (trajectory, step)));
        let picks: Vec<usize> = match rollouts.picks_among_heads() {
            true => {
                steps.filter_map(|(trajectory, step)| rollouts.head(trajectory, step)).collect()
            }
            false => Vec::new(),
        };
        let draw_words = horizon * encoding.outputs();
        let draws = rollouts
            .draws
            .get(chunk.start * draw_words..chunk.end * draw_words)
            .unwrap_or_default();
        let header: [usize; JOB_HEADER] = [
            count,
            horizon,
            heads,
            record_words,
            if picks.is_empty() { ABSENT } else { actions.len() },
            if draws.is_empty() { ABSENT } else { actions.len() + picks.len() },
            actions.len() + picks.len() + draws.len(),
            stride,
        ];
        let mut job = header.map(|word| word as u32).to_vec();
        let centred = actions.iter().zip(centres[held..].iter().cycle());
        job.extend(centred.map(|(action, centre)| ((action - centre) as f32).to_bits()));
        job.extend(picks.iter().map(|&head| head as u32));
        job.extend(draws.iter().map(|&draw| (draw as f32).to_bits()));
        for list in &tiles {
            job.extend(list.iter().copied().chain(std::iter::repeat(0)).take(list_words));
        }

        let job = device.upload(&job)?;
        let records = device.upload(bytemuck::cast_slice(&records))?;
        let found = device.buffer(count * rollouts.path_len(), Usage::STORAGE | Usage::COPY_SRC)?;
        let binding = device.bind([&job, &records, &found, model]);
        let padded = list_words / (1 + self.rows) * self.rows;
        let together = (self.steps_per_submission / padded).clamp(1, SUBMISSION_STEPS);
        for done in (0..horizon).step_by(together) {
            let mut encoder = device.encoder();
            let mut compute = encoder.begin_compute_pass(&Default::default());
            compute.set_bind_group(0, &binding, &[]);
            for step in done..horizon.min(done + together) {
                for (phase, pipeline) in self.phases().zip(pipelines) {
                    let [across, down] = match phase.threads_per_trajectory {
                        Some(threads) => [(count * threads).div_ceil(self.threads), 1],
                        None => [tiles[step % lists].len() / (1 + self.rows), heads],
                    };
                    compute.set_pipeline(pipeline);
                    compute.dispatch_workgroups(across as u32, down as u32, 1);
                }
            }
            drop(compute);
            device.submit(encoder)?;
        }

        let whole = 0..count * rollouts.path_len();
        let words = device.download(&found, std::slice::from_ref(&whole))?;
        let outputs = encoding.outputs();
        for (path, start) in words.chunks(rollouts.path_len()).zip(starts) {
            paths.extend(path.iter().enumerate().map(|(at, &word)| {
                let value = f64::from(f32::from_bits(word));
                let o = at % outputs;
                match at / outputs % 3 {
                    0 if o < encoding.states() => {
                        value + (start[o] - reduced(encoding, o, start[o] - centres[o]))
                    }
                    0 => value,
                    _ => value * encoding.output_scale.spreads[o].powi(2),
                }
            }));
        }
        Ok(())
    }
}

/// The slot that a slot of history was first in.
fn origin(encoding: &StateEncoding, mut slot: usize) -> usize {
    while (encoding.states()..encoding.held()).contains(&slot) {
        slot = encoding.carried[slot - encoding.states()];
    }
    slot
}

/// An angle without its whole turns, and any other value as it is.
fn reduced(encoding: &StateEncoding, slot: usize, value: f64) -> f64 {
    if encoding.angles.get(origin(encoding, slot)) == Some(&true) { wrap(value) } else { value }
}

/// What is taken off each slot before it is narrowed.
fn centres(encoding: &StateEncoding) -> Vec<f64> {
    let mut centres = vec![0.0; encoding.held() + encoding.actions];
    for (&(slot, form), &shift) in encoding.inputs.iter().zip(&encoding.input_scale.shifts) {
        if form == Form::Plain {
            centres[origin(encoding, slot)] = shift;
        }
    }
    (0..centres.len()).map(|slot| centres[origin(encoding, slot)]).collect()
}

/// An input's form as the shader reads it.
fn form_code(form: Form) -> f64 {
    match form {
        Form::Plain => 0.0,
        Form::Sine => 1.0,
        Form::Cosine => 2.0,
        Form::Choice(choice) => 3.0 + choice as f64,
    }
}

fn upload_model(device: &OpenDevice, layout: &RolloutLayout) -> Result<UploadedModel> {
    let RolloutLayout { rollouts, centres, .. } = layout;
    let RolloutBatch { head_weights, encoding, expander, .. } = **rollouts;
    let mut model: Vec<f32> = Vec::new();
    let mut table = |values: &mut dyn Iterator<Item = f64>| {
        let first = model.len();
        model.extend(values.map(|value| value as f32));
        first
    };
    let StateEncoding { input_scale, output_scale, noise_factors, .. } = encoding;
    let inputs = encoding.inputs.iter().enumerate();
    let degree = expander.products.last().map_or(0, Vec::len);
    let factors = expander
        .products
        .iter()
        .flat_map(|of| (0..degree).map(|at| of.get(at).map_or(-1.0, |&j| j as f64)));
    let heads = head_weights
        .weights
        .chunks(head_weights.shape.parameters)
        .zip(head_weights.noise.chunks(encoding.outputs()));
    let tables = json!({
        "inputs": table(&mut inputs.flat_map(|(input, &(slot, form))| {
            [slot as f64, form_code(form), input_scale.shifts[input] - centres[slot], input_scale.factors[input]]
        })),
        "outputs": table(&mut (0..encoding.outputs()).flat_map(|output| {
            [output_scale.shifts[output], output_scale.spreads[output], noise_factors[output]]
        })),
        "carried": table(&mut encoding.carried.iter().map(|&slot| slot as f64)),
        "terms": table(&mut factors.chain(expander.waves.iter().map(|&wave| wave.into()))),
        "heads": table(&mut heads.flat_map(|(weights, noise)| weights.iter().chain(noise).copied())),
    });
    room_for(device, model.len())?;
    let buffer = device.upload(bytemuck::cast_slice(&model))?;
    Ok(UploadedModel { weights: head_weights.narrow().clone(), buffer, tables })
}

/// Everything that the shader's template may name.
fn template_names(layout: &RolloutLayout, tables: &Value) -> Value {
    let RolloutBatch { head_weights, encoding, expander, .. } = *layout.rollouts;
    json!({
        "threads": layout.threads,
        "rows": layout.rows,
        "network": head_weights.shape,
        "widest": layout.widest,
        "states": encoding.states(),
        "held": encoding.held(),
        "actions": encoding.actions,
        "inputs": encoding.inputs.len(),
        "degree": expander.products.last().map_or(0, Vec::len),
        "cosines": expander.cosines.next_multiple_of(PAD),
        "amplitude": expander.amplitude(),
        "tables": tables,
    })
}
