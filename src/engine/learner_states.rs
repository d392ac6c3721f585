//! Learners' state outside an engine, and the tiled order in which engines hold it.

use std::ops::Range;

use super::Group;

/// The divergence mark of a learner that is still running. Otherwise the mark is how many rows
/// had arrived when it diverged.
pub const RUNNING: u32 = 0;
/// The mark of a lane with no learner in it.
pub const PADDING: u32 = u32::MAX;

/// Consecutive members of a group, one after another.
#[derive(Clone, Debug, PartialEq)]
pub struct States {
    pub slots: usize,
    pub values: Vec<f64>,
    pub marks: Vec<u32>,
}

impl States {
    pub fn zeros(slots: usize, members: usize) -> Self {
        Self { slots, values: vec![0.0; slots * members], marks: vec![RUNNING; members] }
    }

    pub fn members(&self) -> impl Iterator<Item = (&[f64], u32)> {
        self.values.chunks(self.slots).zip(self.marks.iter().copied())
    }

    pub fn members_mut(&mut self) -> impl Iterator<Item = (&mut [f64], &mut u32)> {
        self.values.chunks_mut(self.slots).zip(&mut self.marks)
    }
}

/// Members whose states are small enough to stay in cache, if they can.
pub fn piece_size(group: &Group) -> usize {
    ((1 << 20) / group.layout.slots).max(1).next_multiple_of(group.alignment())
}

/// Cuts a group into aligned ranges of that size.
pub fn pieces(group: &Group) -> impl Iterator<Item = Range<usize>> + use<> {
    let size = piece_size(group);
    let members = group.members.len();
    (0..members).step_by(size).map(move |first| first..members.min(first + size))
}

/// State in tiles: slot after slot, and in each slot the tile's learners side by side.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    pub width: usize,
    pub slots: usize,
}

impl Tiling {
    pub fn tile_len(&self) -> usize {
        self.width * self.slots
    }

    /// Where each of a member's slots is.
    pub fn places(&self, member: usize) -> impl Iterator<Item = usize> + use<> {
        let (first, width) =
            (member / self.width * self.tile_len() + member % self.width, self.width);
        (0..self.slots).map(move |slot| first + slot * width)
    }
}
