//! Predictions and rollouts of one ensemble on the device.

use std::collections::HashMap;

use serde_json::{Value, json};
use wgpu::BufferUsages as Usage;

use super::device::Context;
use super::encoding::WORD;
use super::{compile, shader};
use crate::engine::rollout::{Propagation, RolloutBatch};
use crate::error::{Result, fail};
use crate::features::state_encoding::{Form, StateEncoding};
use crate::math::angle::wrap;
use crate::math::matrix::PAD;

/// Multiplications in one submission, which even an integrated GPU does well within a watchdog.
const SUBMISSION_WORK: usize = 1 << 29;
/// Words of records, or of paths, on the device at a time.
const CHUNK_WORDS: usize = 1 << 24;
const ENTRY_POINTS: [&str; 3] = ["encode", "forward", "advance"];

/// The pipelines of each shader so far, since an agent's loop asks again and again.
#[derive(Default)]
pub struct RolloutKernels(HashMap<String, Vec<wgpu::ComputePipeline>>);

impl RolloutKernels {
    pub fn run(&mut self, context: &Context, rollouts: &RolloutBatch) -> Result<Vec<f64>> {
        let RolloutBatch { head_weights, encoding, horizon, .. } = *rollouts;
        let (centres, (held, outputs)) = (centres(encoding), (encoding.held(), encoding.outputs()));
        let (model, names) = model(rollouts, &centres);
        let (heads_per_step, features) =
            (rollouts.heads_per_step(), head_weights.shape.layers[0].inputs);
        let record = 1 + centres.len() + features + heads_per_step * 2 * outputs;
        let (per_trajectory, most) = (
            record.max(rollouts.path_len()).max(horizon * encoding.actions + 8),
            context.buffer_bytes / WORD,
        );
        if model.len().max(per_trajectory) > most {
            fail!(
                Device,
                "one ensemble's heads do not fit one buffer; use fewer, or `backend=cpu`"
            );
        }
        let pipelines = &*match self.0.entry(names.to_string()) {
            std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::hash_map::Entry::Vacant(new) => {
                let text = shader::render("drivers/rollout.wgsl", names)?;
                new.insert(compile::pipelines(context, &text, &ENTRY_POINTS))
            }
        };
        let model = context.filled(bytemuck::cast_slice(&model));
        let step_work = heads_per_step * head_weights.shape.parameters;
        let together = (CHUNK_WORDS.min(most) / per_trajectory).min(SUBMISSION_WORK / step_work);
        let together = together.clamp(1, context.workgroups);

        let mut paths = Vec::with_capacity(rollouts.len() * rollouts.path_len());
        for (chunk, starts) in rollouts.starts.chunks(together * held).enumerate() {
            let (first, count) = (chunk * together, starts.len() / held);
            let drawn = usize::from(rollouts.propagation == Propagation::Step);
            let header = [
                first,
                horizon,
                head_weights.heads,
                heads_per_step,
                drawn,
                rollouts.seed as usize,
                record,
                0,
            ];
            let actions = &rollouts.actions[first * horizon * encoding.actions..]
                [..count * horizon * encoding.actions];
            let actions = actions
                .iter()
                .zip(centres[held..].iter().cycle())
                .map(|(a, c)| ((a - c) as f32).to_bits());
            let job: Vec<u32> =
                header.map(|word| word as u32).into_iter().chain(actions).chain([0]).collect();
            let mut records = vec![0f32; count * record];
            for (record, start) in records.chunks_mut(record).zip(starts.chunks(held)) {
                for (slot, (value, centre)) in start.iter().zip(&centres).enumerate() {
                    record[1 + slot] = reduced(encoding, slot, value - centre) as f32;
                }
            }
            let (job, records) =
                (context.filled(&job), context.filled(bytemuck::cast_slice(&records)));
            let found =
                context.buffer(count * rollouts.path_len(), Usage::STORAGE | Usage::COPY_SRC);
            let binding = context.bind([&job, &records, &found, &model]);
            let steps_together = (SUBMISSION_WORK / (count * step_work)).clamp(1, 256);
            for done in (0..horizon).step_by(steps_together) {
                let mut encoder = context.device.create_command_encoder(&Default::default());
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_bind_group(0, &binding, &[]);
                for _ in done..horizon.min(done + steps_together) {
                    for (pipeline, deep) in pipelines.iter().zip([1, heads_per_step, 1]) {
                        pass.set_pipeline(pipeline);
                        pass.dispatch_workgroups(count as u32, deep as u32, 1);
                    }
                }
                drop(pass);
                context.submit(encoder)?;
            }
            let words = context.download(&found, 0, count * rollouts.path_len())?;
            for (path, start) in words.chunks(rollouts.path_len()).zip(starts.chunks(held)) {
                paths.extend(path.iter().enumerate().map(|(at, &word)| {
                    let (value, o) = (f64::from(f32::from_bits(word)), at % outputs);
                    match at / outputs % 3 {
                        0 if o < encoding.states() => {
                            value + (start[o] - reduced(encoding, o, start[o] - centres[o]))
                        }
                        0 => value,
                        _ => value * encoding.output_scale.spreads[o].powi(2),
                    }
                }));
            }
        }
        Ok(paths)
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

/// The shader's `model`, and everything that its template may name.
fn model(rollouts: &RolloutBatch, centres: &[f64]) -> (Vec<f32>, Value) {
    let RolloutBatch { head_weights, encoding, expander, .. } = *rollouts;
    let mut model: Vec<f32> = Vec::new();
    let mut table = |values: &mut dyn Iterator<Item = f64>| {
        let first = model.len();
        model.extend(values.map(|value| value as f32));
        first
    };
    let StateEncoding { input_scale, output_scale, .. } = encoding;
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
            [slot as f64, f64::from(form as u8), input_scale.shifts[input] - centres[slot], input_scale.factors[input]]
        })),
        "outputs": table(&mut output_scale.shifts.iter().zip(&output_scale.spreads).flat_map(|(&shift, &spread)| [shift, spread])),
        "carried": table(&mut encoding.carried.iter().map(|&slot| slot as f64)),
        "terms": table(&mut factors.chain(expander.waves.iter().map(|&wave| wave.into()))),
        "heads": table(&mut heads.flat_map(|(weights, noise)| weights.iter().chain(noise).copied())),
    });
    let widest = head_weights.shape.layers.iter().map(|layer| layer.units).max().unwrap_or(1);
    let names = json!({
        "threads": if widest.max(expander.terms() / 4) > 64 { 256 } else { 64 },
        "network": head_weights.shape,
        "widest": widest,
        "states": encoding.states(),
        "held": encoding.held(),
        "actions": encoding.actions,
        "inputs": encoding.inputs.len(),
        "degree": degree,
        "cosines": expander.cosines.next_multiple_of(PAD),
        "amplitude": expander.amplitude(),
        "tables": tables,
    });
    (model, names)
}
