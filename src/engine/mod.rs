//! The back ends. Each holds the learners' state and plays tapes of steps over it.

mod blocked;
pub mod choice;
mod driver;
pub mod gpu;
mod host;
mod precision;
pub mod states;

use std::ops::Range;

pub use precision::catch_up;
use serde::Serialize;
use states::States;

use crate::error::Result;
use crate::feed::tape::{Room, Tape};
use crate::learners::kernel::Kernel;
use crate::learners::state::Layout;

/// Where the learners run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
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
    /// Every back end.
    pub const ALL: [Self; 4] = [Self::Auto, Self::Gpu, Self::Cpu, Self::Reference];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
            Self::Reference => "reference",
        }
    }
}

/// What a sweep runs on.
#[derive(Clone, Debug, Serialize)]
pub struct Device {
    /// Never `Auto`.
    pub backend: Backend,
    /// The adapter, or the instruction set and the number of threads.
    pub name: String,
    /// Whether it is a GPU emulated on the CPU, whose speed says nothing about a real one.
    pub software: bool,
}

/// Learners that share a kernel and a feed.
#[derive(Clone, Debug)]
pub struct Group {
    pub kernel: Kernel,
    pub layout: Layout,
    /// Feeds are numbered in the order of their first groups.
    pub feed: usize,
    /// Each member's index in the grid, ascending.
    pub members: Vec<u32>,
}

impl Group {
    /// Slots of state over all its members.
    pub fn slots(&self) -> usize {
        self.members.len() * self.layout.slots
    }
}

/// Receives each segment's sums, in the order of the stream.
pub trait Sink {
    /// Adds one score of the members from `first` on. Sums past the last member are padding.
    fn add<S: Copy + Into<f64>>(&mut self, group: usize, score: usize, first: usize, sums: &[S]);
    fn close_segment(&mut self, group: usize);
}

/// Segments on one tape are limited so that their sums come to about this many learners' worth.
const REPORTED_LEARNERS: usize = 1 << 22;

fn segments_per_tape(groups: &[Group]) -> usize {
    let learners: usize = groups.iter().map(|group| group.members.len()).sum();
    (REPORTED_LEARNERS / learners).clamp(1, 32)
}

pub trait Engine<K: Sink>: Send {
    fn device(&self) -> Device;
    fn room(&self) -> Room;
    /// Plays each feed's tape to its groups. It may return before the work is done.
    fn play(&mut self, tapes: &[Tape], sink: &mut K) -> Result<()>;
    /// Returns once every sum has reached `sink`.
    fn wait(&mut self, sink: &mut K) -> Result<()>;
    fn read(&mut self, group: usize, members: Range<usize>) -> Result<States>;
    /// `first` is a multiple of `states::ALIGNMENT`, and so is the count unless it is the rest.
    fn write(&mut self, group: usize, first: usize, states: &States) -> Result<()>;
}
