//! The back ends. Each holds the learners' state and plays tapes of steps over it.

pub mod backend_choice;
mod cpu;
pub mod gpu;
pub mod learner_states;
pub mod rollout;
mod several_devices;
pub mod sums_over_heads;

use std::time::Instant;

pub use cpu::simd_dispatch::catch_up;
use learner_states::States;
use rollout::RolloutBatch;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::learners::kernel_variant::Kernel;
use crate::learners::state_layout::Layout;
use crate::tape::{Room, Tape};

/// Where the learners run.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// The faster of a hardware GPU and `Cpu` for the job; never a software adapter.
    #[default]
    Auto,
    /// WGSL compute shaders, on a software adapter if there is no other.
    Gpu,
    /// SIMD on all cores, one learner a lane.
    Cpu,
    /// Scalar f64, for checking the other two.
    Reference,
}

impl Backend {
    /// The size of the numbers that it holds.
    pub(crate) fn number_bytes(self) -> usize {
        if self == Self::Reference { size_of::<f64>() } else { size_of::<f32>() }
    }

    /// The back end on the host that has the same precision.
    pub(crate) fn on_host(self) -> Self {
        if self == Self::Reference { self } else { Self::Cpu }
    }
}

/// What a sweep runs on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Device {
    /// Never `Auto`. It is `Gpu` if any learner ran on one.
    pub backend: Backend,
    /// The adapter, or the instruction set and the number of threads.
    pub name: String,
    /// Whether it is a GPU emulated on the CPU, whose speed says nothing about a real one.
    pub software: bool,
    /// For the user: why the CPU took over, if `Auto` chose a GPU and it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// What `Auto` placed each group by, if it put any on a GPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) auto_basis: Option<backend_choice::AutoBasis>,
}

/// Seconds that a back end has spent.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Spent {
    /// Narrowing rows and handing them to the kernels.
    pub upload: f64,
    /// In the kernels; on a GPU, by its own timestamps where it was asked for them and has them.
    pub compute: f64,
    /// Taking the scores back.
    pub readback: f64,
}

impl Spent {
    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            upload: self.upload - earlier.upload,
            compute: self.compute - earlier.compute,
            readback: self.readback - earlier.readback,
        }
    }
}

/// Adds the time since `mark` to `seconds`, and moves the mark on.
fn lap(mark: &mut Instant, seconds: &mut f64) {
    let earlier = std::mem::replace(mark, Instant::now());
    *seconds += (*mark - earlier).as_secs_f64();
}

/// Learners that share a kernel and a feed.
#[derive(Clone, Debug)]
pub struct Group {
    pub kernel: Kernel,
    pub layout: Layout,
    /// Feeds are numbered in the order of their first groups.
    pub feed: usize,
    /// Each member's index in the grid, times the number of heads, plus its head; ascending.
    pub members: Vec<u32>,
    /// Its members over all shards and devices, from which its kernel is chosen.
    pub population: usize,
    /// Whether each scored row is a segment of its own.
    pub closes_every_row: bool,
}

impl Group {
    /// A multiple of every engine's tile for it, and a power of two.
    pub fn alignment(&self) -> usize {
        if self.kernel.network.is_some() { 1 } else { 64 }
    }

    /// Slots of state over all its members.
    pub fn slots(&self) -> usize {
        self.members.len() * self.layout.slots
    }
}

/// Receives each segment's sums, in the order of the stream.
pub trait Sink {
    /// Adds one reported number of the members from `first` on. Sums past the last member are padding.
    /// Ensembles of several heads report `sums_over_heads` instead, by `Kernel::sink_place`.
    fn add<S: Copy + Into<f64> + Sync>(
        &mut self,
        group: usize,
        score: usize,
        first: usize,
        sums: &[S],
    );
    fn close_segment(&mut self, group: usize);
}

/// Segments on one tape are limited so that the learners write about this many numbers.
const REPORTED_NUMBERS: usize = 1 << 23;

/// A number that is summed over heads counts as `1 / discount` of one.
fn segments_per_tape(groups: &[Group], discount: usize) -> usize {
    let numbers = groups.iter().map(|group| {
        group.members.len() * group.kernel.reported() / group.kernel.heads.min(discount)
    });
    let most = if groups.iter().any(|group| group.kernel.emits || group.closes_every_row) {
        1024 * discount
    } else {
        32
    };
    (REPORTED_NUMBERS / numbers.sum::<usize>().max(1)).clamp(1, most)
}

pub trait Engine<K: Sink>: Send {
    fn device(&self) -> Device;
    fn spent(&self) -> Spent;
    fn room(&self) -> Room;
    /// Plays each feed's tape to its groups. It may return before the work is done.
    fn play(&mut self, tapes: &[Tape], sink: &mut K) -> Result<()>;
    /// Returns once every sum has reached `sink`.
    fn wait(&mut self, sink: &mut K) -> Result<()>;
    /// Frees the memory that only playing needs.
    fn rest(&mut self) {}
    /// Each trip's path; see `RolloutBatch::path_len`.
    fn roll_out(&mut self, rollouts: &RolloutBatch) -> Result<Vec<f64>>;
    /// `members` are ascending places in the group.
    fn read(&mut self, group: usize, members: &[usize]) -> Result<States>;
    /// `first` is a multiple of `Group::alignment`, and so is the count unless it is the rest.
    fn write(&mut self, group: usize, first: usize, states: &States) -> Result<()>;
}
