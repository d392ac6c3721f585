//! How many threads share one learner, and which slots of its state each of them holds.

use serde::Serialize;

use crate::engine::Group;
use crate::error::{Result, fail};
use crate::learners::kernel_variant::Kernel;
use crate::learners::state_layout::Extent;

/// Threads in a workgroup of teams that need no barrier: whole subgroups on every vendor.
const WORKGROUP: usize = 64;
/// The same where the threads fill the device. More of them then share each step that is fetched.
const BUSY_WORKGROUP: usize = 128;
/// The largest workgroup that every adapter allows.
const MAX_TEAM: usize = 256;
/// Of a thread's 255 registers; the rest is for addresses and temporaries.
const REGISTERS: usize = 216;
/// Past this a thread's unrolled code takes too long to compile.
const MAX_REGISTERS: usize = 1024;
/// Threads that keep a large GPU busy.
const FULL_DEVICE: usize = 1 << 15;
/// With less than this to work on, a thread would mostly wait for its team.
const WORTH_SPLITTING: usize = 64;

/// What an adapter offers to a team.
#[derive(Clone, Copy, Debug)]
pub struct Hardware {
    /// The smallest subgroup; 1 without subgroup operations.
    pub subgroup: usize,
    pub workgroup_bytes: usize,
}

impl Hardware {
    /// What NVIDIA's, AMD's and Apple's GPUs all offer.
    pub const USUAL: Self = Self { subgroup: 32, workgroup_bytes: 32 << 10 };
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Team {
    pub size: usize,
    /// Threads in a row that exchange values by shuffles.
    pub shuffled: usize,
    pub workgroup: usize,
}

/// One register of every thread in a team.
#[derive(Serialize)]
pub struct Cell {
    /// The first thread's slot.
    slot: usize,
    /// How many threads have a slot of their own here; 0 if all hold the same value.
    owners: usize,
}

impl Team {
    fn new(size: usize, hardware: Hardware) -> Self {
        let shuffled = size.min(hardware.subgroup);
        // A team that needs barriers has the workgroup to itself, so that it may stop alone.
        Self { size, shuffled, workgroup: if size > shuffled { size } else { WORKGROUP.max(size) } }
    }

    /// The smallest team that keeps the state in registers, or a larger one if learners are few.
    pub fn choose(group: &Group, hardware: Hardware) -> Result<Self> {
        let mut team = Self::new(1, hardware);
        while team.size < MAX_TEAM.min(group.kernel.features) {
            let larger = Self::new(team.size * 2, hardware);
            let registers = team.registers(group);
            let idle = group.population * team.size < FULL_DEVICE
                && registers > WORTH_SPLITTING
                && larger.size <= hardware.subgroup;
            if !(idle || registers > REGISTERS) || larger.bytes(group) > hardware.workgroup_bytes {
                break;
            }
            team = larger;
        }
        if team.registers(group) > MAX_REGISTERS {
            let name = group.kernel.family.name;
            let slots = group.layout.slots;
            fail!(
                Device,
                "one {name} learner's {slots} numbers do not fit a workgroup; use `backend=cpu`"
            );
        }
        if team.size == team.shuffled && group.population * team.size >= FULL_DEVICE {
            team.workgroup = team.workgroup.max(BUSY_WORKGROUP);
        }
        Ok(team)
    }

    /// The features that each thread owns.
    pub fn share(&self, features: usize) -> usize {
        features.div_ceil(self.size)
    }

    fn registers(&self, group: &Group) -> usize {
        let kernel = &group.kernel;
        let fields = group.layout.fields.iter();
        let state: usize = fields.map(|(field, _)| self.cell_count(field.extent, group)).sum();
        // The row, and for a covariance also the gain and Uᵀx.
        let vectors = if kernel.family.is_exact() { 3 } else { 1 };
        state + vectors * self.share(kernel.features) + 2 * kernel.outputs
    }

    /// The workgroup memory that `shaders/math/thread_team.wgsl` declares.
    pub fn bytes(&self, group: &Group) -> usize {
        let parts = self.size / self.shuffled;
        let owned = self.share(group.kernel.features) * self.size;
        let boards = if group.kernel.family.is_exact() { owned * (parts + 2) } else { 0 };
        if parts > 1 { (parts + boards) * size_of::<f32>() + 48 } else { 0 }
    }

    fn cell_count(&self, extent: Extent, group: &Group) -> usize {
        self.cells(extent, 0, group).len()
    }

    /// The registers that hold a field which starts at slot `first`.
    pub fn cells(&self, extent: Extent, first: usize, group: &Group) -> Vec<Cell> {
        let Kernel { features, outputs, .. } = group.kernel;
        let shared = |count| (first..first + count).map(|slot| Cell { slot, owners: 0 }).collect();
        let spread = |first: usize, length: usize| {
            let starts = (0..length).step_by(self.size);
            starts.map(move |at| Cell { slot: first + at, owners: self.size.min(length - at) })
        };
        match extent {
            Extent::Constant | Extent::Number => shared(1),
            Extent::Numbers(count) => shared(count),
            Extent::Outputs => shared(outputs),
            Extent::Features => spread(first, features).collect(),
            Extent::Weights => {
                (0..outputs).flat_map(|o| spread(first + o * features, features)).collect()
            }
            Extent::Triangle => {
                (1..features).flat_map(|j| spread(first + j * (j - 1) / 2, j)).collect()
            }
        }
    }
}
