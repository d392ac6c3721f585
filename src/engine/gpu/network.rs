//! How a network's work is laid out on the device: fused into a workgroup, or as tiled products.

use serde::Serialize;
use serde_json::{Value, json};

use super::tape_encoding::WORD;
use super::thread_team::Hardware;
use crate::math::network::{Layer, Shape};
use crate::tape::fixed_weight_passes::NetworkPass;

/// Past this, one workgroup would leave most of a GPU idle for too long.
const FUSED_PARAMETERS: usize = 1 << 14;
/// More workgroup memory would let too few workgroups run at once.
const FUSED_BYTES: usize = 24 << 10;
const FUSED_THREADS: usize = 64;
/// The most passes in a fused dispatch. It also ends with any pass that updates the weights.
const FUSED_PASSES: usize = 4;
/// A bound on a learner's single numbers, apart from one for each output.
const FUSED_NUMBERS: usize = 32;
const TILED_THREADS: usize = 256;
/// Rows and columns of a workgroup's tile: four by four for each thread.
const TILE: usize = 64;

/// Where things are in a learner's scratch memory, in words.
#[derive(Clone, Debug, Serialize)]
struct Scratch {
    layers: Vec<Value>,
    scores: usize,
    squares: usize,
    words: usize,
}

impl Scratch {
    fn new(shape: &Shape, rows: usize, fused: bool) -> Self {
        // An odd pitch spreads a column over the banks of workgroup memory.
        let pitch = |units: usize| units | usize::from(fused);
        let mut words = 0;
        let layers = shape.layers.iter().map(|layer| {
            let values = words;
            let deltas = values + if layer.first > 0 { rows * pitch(layer.inputs - 1) } else { 0 };
            words = deltas + rows * pitch(layer.units);
            json!({ "values": values, "deltas": deltas, "pitch": pitch(layer.units) })
        });
        let layers = layers.collect();
        Self { layers, scores: words, squares: words + 4 * rows, words: words + 4 * rows + 1 }
    }
}

/// One of the kernel's entry points.
#[derive(Clone, Debug)]
struct Phase {
    name: String,
    /// For one learner.
    workgroups: usize,
    needed: fn(&NetworkPass) -> bool,
}

#[derive(Clone, Debug)]
pub struct NetworkSchedule {
    fused: bool,
    /// The most rows in a pass; a power of two.
    pub rows: usize,
    layers: Vec<Layer>,
    scratch: Scratch,
    phases: Vec<Phase>,
}

fn tiles(rows: usize, columns: usize) -> usize {
    rows.div_ceil(TILE) * columns.div_ceil(TILE)
}

fn gradient_tiles(layer: &Layer) -> usize {
    tiles(layer.inputs, layer.units)
}

impl NetworkSchedule {
    pub fn new(shape: &Shape, clipped: bool, hardware: Hardware) -> Self {
        let other_words = FUSED_THREADS + FUSED_NUMBERS + shape.outputs;
        let room = FUSED_BYTES.min(hardware.workgroup_bytes) / WORD - other_words;
        let fitting =
            [32, 16, 8].into_iter().find(|&rows| Scratch::new(shape, rows, true).words <= room);
        let fitting = fitting.filter(|_| shape.parameters <= FUSED_PARAMETERS);
        let rows = fitting.unwrap_or(TILED_THREADS);

        let mut phases = Vec::new();
        let mut phase = |name: &str, workgroups, needed| {
            phases.push(Phase { name: name.into(), workgroups, needed });
        };
        let [always, has_rows, learns, applies]: [fn(&NetworkPass) -> bool; 4] =
            [|_| true, |pass| !pass.steps.is_empty(), |pass| pass.learns, |pass| pass.applies];
        if fitting.is_some() {
            phase("train", 1, always);
        } else {
            for (l, layer) in shape.layers.iter().enumerate() {
                phase(&format!("forward{l}"), tiles(rows, layer.units), has_rows);
            }
            phase("score", 1, has_rows);
            phase("tally", 1, has_rows);
            for (l, layer) in shape.layers.iter().enumerate().skip(1).rev() {
                phase(&format!("backward{l}"), tiles(rows, layer.inputs - 1), learns);
            }
            phase("gradients", shape.layers.iter().map(gradient_tiles).sum(), learns);
            if clipped {
                phase("measure", 1, applies);
                phase("update", shape.parameters.div_ceil(4 * TILED_THREADS), applies);
            }
            phase("close", 1, always);
        }
        let scratch = Scratch::new(shape, rows, fitting.is_some());
        Self { fused: fitting.is_some(), rows, layers: shape.layers.clone(), scratch, phases }
    }

    pub fn template(&self) -> &'static str {
        if self.fused { "drivers/fused.wgsl" } else { "drivers/tiled.wgsl" }
    }

    pub fn entry_points(&self) -> Vec<&str> {
        self.phases.iter().map(|phase| &*phase.name).collect()
    }

    /// Words of device memory for each learner.
    pub fn scratch_words(&self) -> usize {
        if self.fused { 0 } else { self.scratch.words }
    }

    /// The most passes that must go into one submission.
    pub fn passes_together(&self) -> usize {
        if self.fused { FUSED_PASSES } else { 1 }
    }

    /// Cuts a tape's passes where the kernel stops, and so where a submission may end.
    pub fn cut<'a>(&self, passes: &'a [NetworkPass]) -> impl Iterator<Item = &'a [NetworkPass]> {
        let batches = passes.split_inclusive(|pass| pass.applies);
        batches.flat_map(|batch| batch.chunks(self.passes_together()))
    }

    /// Dispatches the phases of one piece from `cut`, given its last pass.
    pub fn dispatch(
        &self,
        compute: &mut wgpu::ComputePass,
        pipelines: &[wgpu::ComputePipeline],
        pass: &NetworkPass,
        learners: usize,
    ) {
        for (phase, pipeline) in self.phases.iter().zip(pipelines) {
            if (phase.needed)(pass) {
                compute.set_pipeline(pipeline);
                compute.dispatch_workgroups(phase.workgroups as u32, learners as u32, 1);
            }
        }
    }

    /// Dispatches for a pass that learns. A fused one's barriers count for as much as two more.
    pub fn dispatches_per_batch(&self) -> usize {
        self.phases.len().max(3)
    }

    /// About how many threads share one learner's products.
    pub fn threads_per_learner(&self) -> usize {
        let widest = self.layers.iter().map(|layer| tiles(self.rows, layer.units)).max();
        if self.fused { FUSED_THREADS } else { TILED_THREADS * widest.unwrap_or(1) }
    }

    /// What the templates may name, beyond what every kernel has.
    pub fn context(&self) -> Value {
        let layers = 0..self.layers.len();
        let forward = layers.clone().map(|l| format!("forward{l}"));
        let backward = layers.clone().skip(1).rev().map(|l| format!("backward{l}"));
        let products = forward.chain(backward).chain(layers.map(|l| format!("gradient{l}")));
        json!({
            "fused": self.fused,
            "threads": if self.fused { FUSED_THREADS } else { TILED_THREADS },
            "tile": TILE,
            "scratch": self.scratch,
            "products": products.collect::<Value>(),
            "gradient_tiles": self.layers.iter().map(gradient_tiles).collect::<Value>(),
            "pass_list": self.rows.ilog2(),
            "passes_per_dispatch": FUSED_PASSES,
            "stage": null,
        })
    }
}
