//! A time loop for the CPU that plays Kalman filters a block of steps at a time, at d² a row.
//!
//! Each block starts from the stored factors, runs on their product in f64, and factors it again.
//! A lane that would lose too many digits that way, or that diverges, plays the block row by row.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::row_loop::{TileJob, running_lanes};
use super::simd_dispatch::Precision;
use crate::engine::learner_states::{PADDING, RUNNING};
use crate::learners::visit;
use crate::limits;
use crate::math::dense_covariance::{Covariance, Doubles};
use crate::math::real::Scalar;
use crate::tape::{CLOSE, KALMAN_BLOCK, LEARN, SCORE, StepHeader};

/// A block's numbers in f64.
struct Buffers<S: Simd> {
    state: Vec<Doubles<S>>,
    values: Vec<f64>,
    covariance: Covariance<S>,
}

/// The tile has no more lanes than one native vector of f32.
pub fn play<T: Precision>(job: &mut TileJob<T>) {
    dispatch!(Level::new(), simd => play_blocks(simd, job));
}

#[inline(always)]
fn play_blocks<S: Simd, T: Precision>(simd: S, job: &mut TileJob<T>) {
    let TileJob { group, headers, values, blocks, state, marks, report } = job;
    let stride = group.kernel.step_layout().stride();
    let width = marks.len();
    // Fewer steps do not repay multiplying the factors out and factoring again.
    let least_steps = (64 / group.kernel.features).clamp(2, 16);
    let zero = Doubles::load(simd, &[0.0]);
    let mut buffers = None;
    let segments = headers.split_inclusive(|header| header.actions & CLOSE != 0);
    for headers in segments.flat_map(|segment| segment.chunks(KALMAN_BLOCK)) {
        let values = values.split_off(..headers.len() * stride).expect("each step has values");
        let mut block = TileJob { group, headers, values, blocks, state, marks, report: &mut [] };
        let mut left = running_lanes(block.marks);
        if left != 0 && headers.len() >= least_steps {
            let buffers = buffers.get_or_insert_with(|| Buffers {
                state: vec![zero; group.layout.slots],
                values: Vec::new(),
                covariance: Covariance::zeros(zero, group.kernel.features),
            });
            left &= !play_multiplied_out(simd, &mut block, buffers);
        }
        if left != 0 {
            play_row_by_row(&mut block, left);
        }
        let last = headers[headers.len() - 1];
        if last.actions & CLOSE != 0 {
            let slots = group.layout.slots_of("sums");
            let sums = &mut state[slots.start * width..slots.end * width];
            report[usize::from(last.segment) * sums.len()..][..sums.len()].copy_from_slice(sums);
            sums.fill(T::default());
        }
    }
}

/// Plays a block to some lanes by the learner's rule, and leaves their sums in the state.
#[inline(never)]
fn play_row_by_row<T: Precision>(block: &mut TileJob<T>, lanes: u64) {
    let chosen = |lane: &usize| lanes >> lane & 1 == 1;
    let mut marks = vec![PADDING; block.marks.len()];
    (0..marks.len()).filter(chosen).for_each(|lane| marks[lane] = RUNNING);
    let open = |&header: &StepHeader| StepHeader { actions: header.actions & !CLOSE, ..header };
    let headers = &block.headers.iter().map(open).collect::<Vec<_>>();
    let mut job =
        TileJob { headers, state: block.state, marks: &mut marks, report: &mut [], ..*block };
    visit(job.group.kernel.family, &mut job);
    (0..marks.len()).filter(chosen).for_each(|lane| block.marks[lane] = marks[lane]);
}

/// Plays a block on the covariance itself. Returns the lanes in which that held up, and changes no other.
#[inline(always)]
fn play_multiplied_out<S: Simd, T: Scalar>(
    simd: S,
    block: &mut TileJob<T>,
    buffers: &mut Buffers<S>,
) -> u64 {
    let Buffers { state, values, covariance } = buffers;
    let width = block.marks.len();
    for (slot, saved) in state.iter_mut().zip(block.state.chunks_exact(width)) {
        *slot = Doubles::load(simd, saved);
    }
    let mut fields = block.group.layout.split(state);
    let [weights, sums] = ["weights", "sums"].map(|name| fields.take(name));
    let [upper, diagonal] = ["upper", "diagonal"].map(|name| fields.take(name));
    let [drift, noise] = ["process_noise", "noise_variance"].map(|name| fields.constant(name));

    covariance.multiply_out(upper, diagonal);
    let mut held_up = running_lanes(block.marks);
    let layout = block.group.kernel.step_layout();
    values.clear();
    values.extend(block.values.iter().map(|&value| value.into()));
    for (&header, values) in block.headers.iter().zip(values.chunks_exact(layout.stride())) {
        let step = layout.step(header, values);
        let mut prediction = noise.splat(0.0);
        for (weight, &x) in weights.iter().zip(step.x) {
            prediction = weight.mul_add(noise.splat(x), prediction);
        }
        held_up &= prediction.abs().less(noise.splat(limits::MAGNITUDE));
        let error = prediction + noise.splat(-step.targets[0]);
        if header.actions & SCORE != 0 {
            let weighted = error * noise.splat(step.weight);
            sums[0] = weighted.mul_add(error, sums[0]);
            sums[1] = sums[1] + weighted.abs();
        }
        if header.actions & LEARN != 0 {
            let noise = noise * noise.splat(step.inverse_weight);
            let share = -error * covariance.measure(drift, step.x, noise);
            for (weight, gain) in weights.iter_mut().zip(&covariance.gain) {
                *weight = gain.mul_add(share, *weight);
            }
        }
    }
    held_up &= covariance.factor(upper, diagonal);

    for (slot, saved) in state.iter().zip(block.state.chunks_exact_mut(width)) {
        slot.store(held_up, saved);
    }
    held_up
}
