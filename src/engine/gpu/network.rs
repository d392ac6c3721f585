//! How a network's work is laid out on the device: fused into a workgroup, or as tiled products.

use serde::Serialize;
use serde_json::{Value, json};

use super::LAVAPIPE_LOOP_PASSES;
use super::encoding::WORD;
use super::team::Hardware;
use crate::math::network::Shape;
use crate::tape::network_passes::NetworkPass;

/// Past this, one workgroup would leave most of a GPU idle for too long.
const FUSED_PARAMETERS: usize = 1 << 14;
/// More workgroup memory would let too few workgroups pass at once.
const FUSED_BYTES: usize = 24 << 10;
const FUSED_THREADS: usize = 64;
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
    fn new(shape: &Shape, rows: usize) -> Self {
        let mut words = 0;
        let layers = shape.layers.iter().map(|layer| {
            let values = words;
            let deltas = values + if layer.first > 0 { rows * (layer.inputs - 1) } else { 0 };
            words = deltas + rows * layer.units;
            json!({ "values": values, "deltas": deltas })
        });
        let layers = layers.collect();
        Self { layers, scores: words, squares: words + 4 * rows, words: words + 4 * rows + 1 }
    }
}

/// One of the tiled kernel's entry points, or a product inside the fused one.
#[derive(Clone, Debug)]
struct Phase {
    name: String,
    /// For one learner.
    workgroups: usize,
    needed: fn(&NetworkPass) -> bool,
    is_product: bool,
}

#[derive(Clone, Debug)]
pub struct NetworkSchedule {
    fused: bool,
    /// The most rows in a pass; a power of two.
    pub rows: usize,
    scratch: Scratch,
    phases: Vec<Phase>,
    passes_per_dispatch: usize,
}

impl NetworkSchedule {
    pub fn new(shape: &Shape, clipped: bool, hardware: Hardware) -> Self {
        let room = FUSED_BYTES.min(hardware.workgroup_bytes) / WORD - FUSED_THREADS;
        let fitting = [32, 16, 8].into_iter().find(|&rows| Scratch::new(shape, rows).words <= room);
        let fitting = fitting.filter(|_| shape.parameters <= FUSED_PARAMETERS);
        let rows = fitting.unwrap_or(TILED_THREADS);

        let (mut phases, mut loop_passes) =
            (Vec::new(), rows + FUSED_THREADS + shape.parameters / 32 + 64);
        let mut phase = |name: String, [m, n, depth]: [usize; 3], needed| {
            loop_passes += (m.div_ceil(4) * n.div_ceil(4)).div_ceil(FUSED_THREADS) * (depth + 2);
            let workgroups = m.div_ceil(TILE) * n.div_ceil(TILE);
            phases.push(Phase { name, workgroups, needed, is_product: depth > 0 });
        };
        let [any, learns, applies]: [fn(&NetworkPass) -> bool; 3] =
            [|pass| !pass.steps.is_empty(), |pass| pass.learns, |pass| pass.applies];
        for (l, layer) in shape.layers.iter().enumerate() {
            phase(format!("forward{l}"), [rows, layer.units, layer.inputs], any);
        }
        phase("score".into(), [1, 1, 0], any);
        for (l, layer) in shape.layers.iter().enumerate().rev() {
            phase(format!("gradient{l}"), [layer.inputs, layer.units, rows], learns);
            if l > 0 {
                phase(format!("backward{l}"), [rows, layer.inputs - 1, layer.units], learns);
            }
        }
        if clipped {
            phase("measure".into(), [1, 1, 0], applies);
        }
        phase("update".into(), [shape.parameters.div_ceil(16), 1, 0], applies);
        phase("close".into(), [1, 1, 0], |_| true);
        let passes_per_dispatch =
            if hardware.software { LAVAPIPE_LOOP_PASSES / loop_passes } else { 1024 };
        let (fused, scratch) = (fitting.is_some(), Scratch::new(shape, rows));
        Self { fused, rows, scratch, phases, passes_per_dispatch: passes_per_dispatch.max(1) }
    }

    pub fn template(&self) -> &'static str {
        if self.fused { "drivers/fused.wgsl" } else { "drivers/tiled.wgsl" }
    }

    pub fn entry_points(&self) -> Vec<&str> {
        if self.fused {
            vec!["train"]
        } else {
            self.phases.iter().map(|phase| &*phase.name).collect()
        }
    }

    /// Words of device memory for each learner.
    pub fn scratch_words(&self) -> usize {
        if self.fused { 0 } else { self.scratch.words }
    }

    /// The entry points to dispatch in turn, each with its workgroups for one learner.
    pub fn dispatches(&self, passes: &[NetworkPass]) -> Vec<(usize, usize)> {
        if self.fused {
            return vec![(0, 1); passes.len().div_ceil(self.passes_per_dispatch)];
        }
        let phases =
            |pass| self.phases.iter().enumerate().filter(move |(_, phase)| (phase.needed)(pass));
        passes.iter().flat_map(phases).map(|(entry, phase)| (entry, phase.workgroups)).collect()
    }

    /// What the templates may name, beyond what every kernel has.
    pub fn context(&self) -> Value {
        let products = self.phases.iter().filter(|phase| phase.is_product);
        json!({
            "fused": self.fused,
            "threads": if self.fused { FUSED_THREADS } else { TILED_THREADS },
            "tile": TILE,
            "scratch": self.scratch,
            "products": products.map(|phase| &phase.name).collect::<Vec<_>>(),
            "pass_list": self.rows.ilog2(),
            "passes_per_dispatch": self.passes_per_dispatch,
            "stage": null,
        })
    }
}
