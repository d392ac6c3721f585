//! Takes what a group's tiles reported to the sink.

use rayon::prelude::*;

use crate::engine::sums_over_heads::{NUMBERS, over_heads};
use crate::engine::{Group, Sink};
use crate::learners::kernel_variant::Kernel;
use crate::math::real::Scalar;

/// Numbers below which waking another thread to sum them costs more than it saves.
const SERIAL_NUMBERS: usize = 1 << 16;

pub struct TileReports<'a, S> {
    pub group: &'a Group,
    /// The lanes in a tile.
    pub width: usize,
    pub segments: usize,
    /// Tile by tile, segment by segment, number by number, lane by lane.
    pub numbers: &'a [S],
}

impl<S: Scalar> TileReports<'_, S> {
    /// `index` is the group's.
    pub fn hand_over(&self, index: usize, sink: &mut impl Sink) {
        if self.group.kernel.heads > 1 {
            let places = self.group.kernel.sink_place(self.group.members.len());
            for segment in self.head_sums(places).chunks(NUMBERS * places) {
                for (number, sums) in segment.chunks(places).enumerate() {
                    sink.add(index, number, 0, sums);
                }
                sink.close_segment(index);
            }
            return;
        }
        for segment in 0..self.segments {
            for (first, numbers) in self.tiles(segment) {
                for (number, sums) in numbers.chunks(self.width).enumerate() {
                    sink.add(index, number, first, sums);
                }
            }
            sink.close_segment(index);
        }
    }

    /// Each tile's first member, and its numbers for one segment.
    fn tiles(&self, segment: usize) -> impl Iterator<Item = (usize, &[S])> {
        let length = self.group.kernel.reported() * self.width;
        let tiles = self.numbers.chunks(self.segments * length);
        (0..).step_by(self.width).zip(tiles.map(move |tile| &tile[segment * length..][..length]))
    }

    /// Segment by segment, number by number, place by place.
    fn head_sums(&self, places: usize) -> Vec<f64> {
        let kernel @ &Kernel { heads, outputs, .. } = &self.group.kernel;
        let lanes = self.group.members.len().next_multiple_of(self.width);
        let length = kernel.reported() * lanes;
        let mut all = vec![0.0; self.segments * NUMBERS * places];
        let segments = all.par_chunks_mut(NUMBERS * places).enumerate();
        segments.with_min_len(SERIAL_NUMBERS / length).for_each_init(
            || vec![S::default(); length],
            |by_number, (segment, sums)| {
                // Side by side, heads are summed in an order that no tile's width changes.
                for (first, numbers) in self.tiles(segment) {
                    for (number, values) in numbers.chunks(self.width).enumerate() {
                        by_number[number * lanes + first..][..self.width].copy_from_slice(values);
                    }
                }
                for place in 0..places {
                    let first = place % outputs * lanes + place / outputs * heads;
                    let predictions = &by_number[first..][..heads];
                    let noises = &by_number[first + outputs * lanes..][..heads];
                    for (number, sum) in over_heads(predictions, noises).into_iter().enumerate() {
                        sums[number * places + place] = sum;
                    }
                }
            },
        );
        all
    }
}
