//! Which code plays a tile on the host: scalar f64, or SIMD of the width that suits the kernel.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::gradient_block_loop::Blocked;
use super::row_blocks::RowBlocks;
use super::row_loop::{Driver, Stepwise, TileJob, play};
use super::{kalman_loop, network_loop};
use crate::engine::learner_states::States;
use crate::engine::rollout::HeadWeights;
use crate::engine::{Backend, Device, Group};
use crate::learners::family::{Learner, Reading};
use crate::learners::{Visitor, visit};
use crate::math::lanes::Lanes;
use crate::math::real::{Real, Scalar};
use crate::tape::Tape;

/// A wide tile's state must fit this much of a 32 KiB first-level cache.
const WIDE_BYTES: usize = 24 << 10;

/// A back end's number format, and how it plays a tile.
pub trait Precision: Scalar + Real<Scalar = Self> {
    /// Whether it uses the blocked time loops where it can.
    const BLOCKS: bool;

    fn device() -> Device;
    fn weights(head_weights: &HeadWeights) -> &[Self];
    fn tile_width(group: &Group) -> usize;
    fn play<L: Learner>(job: &mut TileJob<Self>);
}

/// Plays a tile's tape. With `blocks`, the tape must start where a block does.
pub fn play_tile<S: Precision>(job: &mut TileJob<S>, blocks: bool) {
    if blocks && job.group.kernel.is_blocked_kalman() {
        kalman_loop::play(job);
    } else {
        visit(job.group.kernel.family, job);
    }
}

impl<S: Precision> Visitor for &mut TileJob<'_, S> {
    fn visit<L: Learner>(self) {
        if const { L::FAMILY.is_network() } { network_loop::play(self) } else { S::play::<L>(self) }
    }
}

impl Precision for f64 {
    const BLOCKS: bool = false;

    fn device() -> Device {
        let name = format!("scalar f64, {} threads", rayon::current_num_threads());
        Device { backend: Backend::Reference, name, ..Device::default() }
    }

    fn weights(head_weights: &HeadWeights) -> &[f64] {
        &head_weights.weights
    }

    fn tile_width(_: &Group) -> usize {
        1
    }

    fn play<L: Learner>(job: &mut TileJob<f64>) {
        play::<f64, Stepwise<L>>(0.0, job);
    }
}

/// Plays a few steps, which close no segment, to copies of learners that have yet to take them.
pub fn catch_up(group: &Group, tape: &Tape, states: &mut States) {
    let Tape { headers, values, .. } = tape;
    let blocks = &RowBlocks::default();
    for (state, mark) in states.members_mut().filter(|_| !headers.is_empty()) {
        let marks = std::slice::from_mut(mark);
        let mut job = TileJob { group, headers, values, blocks, state, marks, report: &mut [] };
        play_tile(&mut job, true);
    }
}

fn lanes_of<S: Simd>(_: S) -> usize {
    S::f32s::LEN
}

/// The f32 lanes in one of this processor's vectors.
pub fn native_lanes() -> usize {
    dispatch!(Level::new(), simd => lanes_of(simd))
}

/// The vectors in a wide tile, given the lanes in one.
const fn wide_vectors(lanes: usize, blocked: bool) -> usize {
    match lanes {
        // x86 without AVX2 is too rare to be worth a third of the compile time.
        4 if cfg!(target_arch = "x86_64") => 1,
        // AVX2 has 16 registers, and a block's sums take four for each vector.
        8 if blocked => 2,
        _ => 4,
    }
}

/// The slots that every row reads. Row by row, `laplace` leaves all but its posterior alone.
fn busy_slots(group: &Group) -> usize {
    match group.kernel.family.is_exact() && !group.kernel.is_on("batched") {
        true => group.layout.slots_of("diagonal").end,
        false => group.layout.slots,
    }
}

impl Precision for f32 {
    const BLOCKS: bool = true;

    fn device() -> Device {
        let threads = rayon::current_num_threads();
        let name = format!("{}-bit SIMD, {threads} threads", native_lanes() * 32);
        Device { backend: Backend::Cpu, name, ..Device::default() }
    }

    fn weights(head_weights: &HeadWeights) -> &[f32] {
        head_weights.narrow()
    }

    // A lane's arithmetic is the same at either width, so this choice changes no bit.
    fn tile_width(group: &Group) -> usize {
        if group.kernel.network.is_some() {
            return 1;
        }
        if group.kernel.is_blocked_kalman() {
            return native_lanes();
        }
        let blocked = group.kernel.is_blocked();
        let wide = wide_vectors(native_lanes(), blocked) * native_lanes();
        // A blocked kernel reads its state so seldom that the slower caches keep up.
        let fits = blocked || busy_slots(group) * wide * size_of::<f32>() <= WIDE_BYTES;
        let per_thread = group.members.len().div_ceil(rayon::current_num_threads());
        // A lane of a wide tile costs about three quarters as much, but more of them are padding.
        let pays =
            3 * per_thread.next_multiple_of(wide) < 4 * per_thread.next_multiple_of(native_lanes());
        if fits && pays { wide } else { native_lanes() }
    }

    fn play<L: Learner>(job: &mut TileJob<f32>) {
        if const { matches!(L::FAMILY.reading, Reading::PlainRows) }
            && job.group.kernel.is_blocked()
        {
            L::play_lanes::<Blocked<L>, true>(job);
        } else {
            L::play_lanes::<Stepwise<L>, false>(job);
        }
    }
}

/// As a method, each learner's code gets a codegen unit of its own, and they compile in parallel.
trait Vectorised {
    fn play_lanes<D: Driver, const BLOCKED: bool>(job: &mut TileJob<f32>);
}

impl<L: Learner> Vectorised for L {
    #[inline(never)]
    fn play_lanes<D: Driver, const BLOCKED: bool>(job: &mut TileJob<f32>) {
        if job.marks.len() == native_lanes() {
            dispatch!(Level::new(), simd => play::<_, D>(Lanes::<_, 1>::new(simd), job));
        } else {
            dispatch!(Level::new(), simd => play_wide::<_, D, BLOCKED>(simd, job));
        }
    }
}

#[inline(always)]
fn play_wide<S: Simd, D: Driver, const BLOCKED: bool>(simd: S, job: &mut TileJob<f32>) {
    if const { wide_vectors(S::f32s::LEN, BLOCKED) == 4 } {
        play::<_, D>(Lanes::<_, 4>::new(simd), job);
    } else if const { wide_vectors(S::f32s::LEN, BLOCKED) == 2 } {
        play::<_, D>(Lanes::<_, 2>::new(simd), job);
    }
}
