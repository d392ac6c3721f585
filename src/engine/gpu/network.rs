//! How a network's work is laid out on the device: fused into a workgroup, or as tiled products.

use serde::Serialize;
use serde_json::{Value, json};

use super::tape_encoding::WORD;
use super::thread_team::Hardware;
use crate::math::network::Shape;
use crate::tape::fixed_weight_passes::NetworkPass;

/// More workgroup memory would let too few workgroups run at once.
const FUSED_BYTES: usize = 40 << 10;
/// The most passes in a fused dispatch.
const FUSED_PASSES: usize = 16;
/// A bound on a learner's single numbers, apart from one for each output.
const SINGLE_NUMBERS: usize = 32;
/// The most rows in a pass of a tiled network, and in one workgroup's share of it.
const TILED_PASS_ROWS: usize = 256;
const TILED_ROWS: usize = 16;
/// A workgroup has a thread for each tile of its widest layer, and if it is fused for each tile of
/// weights, within these bounds.
const THREADS: [usize; 2] = [64, 256];
/// The side of a thread's tile: units in a block, and rows in a quad.
const SIDE: usize = 4;

/// Where one layer's things are.
#[derive(Clone, Debug, Serialize)]
struct LayerPlaces {
    /// Blocks of its units.
    blocks: usize,
    /// The first stored block of its inputs, and of its deltas.
    inputs: usize,
    deltas: usize,
    /// The number of its first tile of weights.
    first_tile: usize,
    /// The first vector of its weights' copy in workgroup memory.
    copy: usize,
}

/// Where all layers' things are, and how much there is of each.
#[derive(Clone, Debug, Default)]
struct Places {
    layers: Vec<LayerPlaces>,
    stored_blocks: usize,
    weight_tiles: usize,
    copied_vectors: usize,
    widest_blocks: usize,
}

impl Places {
    fn new(shape: &Shape) -> Self {
        let mut all = Self::default();
        for layer in &shape.layers {
            let [input_blocks, blocks] = [layer.inputs, layer.units].map(|n| n.div_ceil(SIDE));
            all.layers.push(LayerPlaces {
                blocks,
                inputs: all.stored_blocks,
                deltas: all.stored_blocks + input_blocks,
                first_tile: all.weight_tiles,
                copy: all.copied_vectors,
            });
            all.stored_blocks += input_blocks + blocks;
            all.weight_tiles += input_blocks * blocks;
            // An odd length spreads neighbouring blocks over the banks of workgroup memory.
            all.copied_vectors += input_blocks * (SIDE * blocks + 1);
            all.widest_blocks = all.widest_blocks.max(blocks);
        }
        all
    }

    /// The workgroup memory of a fused kernel whose passes have this many rows.
    fn fused_bytes(&self, rows: usize, outputs: usize) -> usize {
        let vectors = self.stored_blocks * (rows + 1) + self.copied_vectors + rows;
        (SIDE * vectors + THREADS[1] + SINGLE_NUMBERS + outputs) * WORD
    }
}

/// One of the kernel's entry points.
#[derive(Clone, Debug)]
struct Phase {
    name: &'static str,
    /// For one learner; none if the pass does not need it.
    workgroups: fn(&NetworkSchedule, &NetworkPass) -> usize,
}

const TRAIN: Phase = Phase { name: "train", workgroups: |_, _| 1 };
const TILED_PHASES: [Phase; 3] = [
    Phase {
        name: "through_layers",
        workgroups: |schedule, pass| pass.steps.len().div_ceil(schedule.workgroup_rows),
    },
    Phase { name: "tally", workgroups: |_, _| 1 },
    Phase {
        name: "gradients",
        workgroups: |schedule, pass| usize::from(pass.learns) * schedule.gradient_workgroups(),
    },
];
const CLIPPING_PHASES: [Phase; 2] = [
    Phase { name: "measure", workgroups: |_, pass| pass.applies.into() },
    Phase {
        name: "update",
        workgroups: |schedule, pass| usize::from(pass.applies) * schedule.gradient_workgroups(),
    },
];

#[derive(Clone, Debug)]
pub struct NetworkSchedule {
    fused: bool,
    /// The most rows in a pass; a power of two.
    pub rows: usize,
    /// The most that one workgroup takes through the layers.
    workgroup_rows: usize,
    threads: usize,
    outputs: usize,
    places: Places,
    phases: Vec<Phase>,
}

impl NetworkSchedule {
    pub fn new(shape: &Shape, clipped: bool, hardware: Hardware) -> Self {
        let places = Places::new(shape);
        let room = FUSED_BYTES.min(hardware.workgroup_bytes);
        let fitting =
            [32, 16, 8].into_iter().find(|&rows| places.fused_bytes(rows, shape.outputs) <= room);
        // In the tiled kernel a thread holds its tile while the inputs are replaced, so it has only one.
        let tiled_rows = (SIDE << (THREADS[1] / places.widest_blocks).ilog2()).min(TILED_ROWS);
        let workgroup_rows = fitting.unwrap_or(tiled_rows);
        let layer_tiles = places.widest_blocks * workgroup_rows / SIDE;
        let tiles =
            if fitting.is_some() { layer_tiles.max(places.weight_tiles) } else { layer_tiles };
        let clipping = CLIPPING_PHASES.into_iter().filter(|_| clipped);
        Self {
            fused: fitting.is_some(),
            rows: fitting.unwrap_or(TILED_PASS_ROWS),
            workgroup_rows,
            threads: tiles.next_multiple_of(32).clamp(THREADS[0], THREADS[1]),
            outputs: shape.outputs,
            places,
            phases: match fitting {
                Some(_) => vec![TRAIN],
                None => TILED_PHASES.into_iter().chain(clipping).collect(),
            },
        }
    }

    fn gradient_workgroups(&self) -> usize {
        self.places.weight_tiles.div_ceil(self.threads)
    }

    pub fn template(&self) -> &'static str {
        if self.fused { "drivers/fused.wgsl" } else { "drivers/tiled.wgsl" }
    }

    pub fn entry_points(&self) -> Vec<&str> {
        self.phases.iter().map(|phase| phase.name).collect()
    }

    /// Words of device memory for each learner.
    pub fn scratch_words(&self) -> usize {
        // Each row's values and scores, the gradient's squares, and a copy of the single numbers.
        let vectors = (self.places.stored_blocks + 1) * self.rows + 1;
        let numbers = (SINGLE_NUMBERS + self.outputs).next_multiple_of(SIDE);
        if self.fused { 0 } else { SIDE * vectors + numbers }
    }

    /// The most passes that must go into one submission.
    pub fn passes_together(&self) -> usize {
        if self.fused { FUSED_PASSES } else { 1 }
    }

    /// Cuts a tape's passes where the kernel stops, and so where a submission may end.
    pub fn cut<'a>(&self, passes: &'a [NetworkPass]) -> impl Iterator<Item = &'a [NetworkPass]> {
        passes.chunks(self.passes_together())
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
            let workgroups = (phase.workgroups)(self, pass);
            if workgroups > 0 {
                compute.set_pipeline(pipeline);
                compute.dispatch_workgroups(workgroups as u32, learners as u32, 1);
            }
        }
    }

    /// Dispatches for a pass that learns. A fused one's barriers count for as much as two more.
    pub fn dispatches_per_batch(&self) -> usize {
        self.phases.len().max(3)
    }

    /// About how many threads share one learner's products.
    pub fn threads_per_learner(&self) -> usize {
        self.threads * self.rows / self.workgroup_rows
    }

    /// What the templates may name, beyond what every kernel has.
    pub fn context(&self) -> Value {
        let Places { layers, stored_blocks, weight_tiles, copied_vectors, widest_blocks } =
            &self.places;
        json!({
            "fused": self.fused,
            "threads": self.threads,
            "pass_rows": self.rows,
            "workgroup_rows": self.workgroup_rows,
            "layers": layers,
            "stored_blocks": stored_blocks,
            "weight_tiles": weight_tiles,
            "copied_vectors": copied_vectors,
            "widest_blocks": widest_blocks,
            "scratch_vectors": self.scratch_words() / SIDE,
            // The tiled kernel reads from device memory, so it keeps several loads in flight.
            "unroll": if self.fused { 1 } else { 4 },
            "gradient_unroll": if self.fused { 1 } else { 2 },
            "pass_list": self.rows.ilog2(),
            "passes_per_dispatch": self.passes_together(),
            "stage": null,
        })
    }
}
