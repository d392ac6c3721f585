//! The time loop for one tile of learners on the CPU. Its twin is `shaders/drivers/sweep.wgsl`.

use std::marker::PhantomData;

use super::row_blocks::RowBlocks;
use crate::engine::Group;
use crate::engine::learner_states::RUNNING;
use crate::learners::ensemble_head::Head;
use crate::learners::family::{Learner, Next, RowWeight, Rule};
use crate::limits;
use crate::math::linear::dot;
use crate::math::loss::{Loss, MAX_SCORES};
use crate::math::real::{MAX_LANES, Real, Scalar};
use crate::tape::{APPLY, CLOSE, LEARN, SCORE, StepHeader, StepLayout};

/// One tile, and the tape to play to it.
pub struct TileJob<'a, S> {
    pub group: &'a Group,
    pub headers: &'a [StepHeader],
    pub values: &'a [S],
    /// The same steps, for a blocked kernel.
    pub blocks: &'a RowBlocks<S>,
    pub state: &'a mut [S],
    pub marks: &'a mut [u32],
    /// Segment by segment, score by score, lane by lane.
    pub report: &'a mut [S],
}

/// Lanes whose predictions left the allowed range at a step.
pub struct Divergence {
    /// Where the others go on from.
    pub at: usize,
    /// The rows that had arrived, with which the lanes are marked.
    pub arrived: u32,
    pub lanes: u64,
}

/// A time loop: one way of playing a tape to a tile.
pub trait Driver {
    /// Goes on from `from`, until the tape ends or a live lane diverges.
    fn advance<V: Real>(
        job: &mut TileJob<V::Scalar>,
        state: &mut [V],
        from: usize,
        live: u64,
    ) -> Option<Divergence>;
}

/// Takes one step at a time.
pub struct Stepwise<L>(PhantomData<L>);

impl<L: Learner> Driver for Stepwise<L> {
    #[inline(always)]
    fn advance<V: Real>(
        job: &mut TileJob<V::Scalar>,
        state: &mut [V],
        from: usize,
        live: u64,
    ) -> Option<Divergence> {
        let like = state[0];
        let kernel = &job.group.kernel;
        // A learner with one loss gets it as a constant, and the others' code is dropped.
        let loss = if let [only] = L::FAMILY.losses { *only } else { kernel.loss };
        if const { matches!(L::FAMILY.losses, [Loss::Logistic]) } || kernel.outputs == 1 {
            advance::<V, L>(job, state, from, live, loss, &mut [like], &mut [like])
        } else {
            let each_output = || vec![like; kernel.outputs];
            advance::<V, L>(job, state, from, live, loss, &mut each_output(), &mut each_output())
        }
    }
}

/// A bit for each lane whose learner has not diverged.
pub fn running_lanes(marks: &[u32]) -> u64 {
    let running = marks.iter().enumerate().filter(|(_, mark)| **mark == RUNNING);
    running.fold(0, |bits, (lane, _)| bits | 1 << lane)
}

/// Plays the tape on a copy of the tile's state. A lane that diverges is saved as it stands and
/// never again, which freezes it without a mask in any rule.
#[inline(always)]
pub fn play<V: Real, D: Driver>(like: V, job: &mut TileJob<V::Scalar>) {
    let mut live = running_lanes(job.marks);
    if live == 0 {
        return;
    }
    let mut state = Vec::with_capacity(job.group.layout.slots);
    for slot in job.state.chunks_exact(V::LANES) {
        state.push(like.load(slot));
    }

    let mut from = 0;
    while live != 0 {
        let stop = D::advance(job, &mut state, from, live);
        let lanes = stop.as_ref().map_or(live, |divergence| divergence.lanes);
        save(&state, job.state, lanes);
        live &= !lanes;
        if let Some(Divergence { at, arrived, lanes }) = stop {
            for lane in (0..V::LANES).filter(|lane| lanes >> lane & 1 == 1) {
                job.marks[lane] = arrived;
            }
            from = at;
        }
    }
}

#[inline(always)]
fn save<V: Real>(state: &[V], saved: &mut [V::Scalar], lanes: u64) {
    let chosen: [_; MAX_LANES] =
        std::array::from_fn(|lane| Scalar::narrow((lanes >> lane & 1) as f64));
    let mask = state[0].zero().less(state[0].load(&chosen));
    for (&slot, saved) in state.iter().zip(saved.chunks_exact_mut(V::LANES)) {
        V::select(mask, slot, slot.load(saved)).store(saved);
    }
}

/// Moves `sums` to the report of the segment that `header` closes.
#[inline(always)]
pub fn report<V: Real>(sums: &mut [V], header: StepHeader, report: &mut [V::Scalar]) {
    let first = header.segment as usize * sums.len() * V::LANES;
    for (sum, out) in sums.iter_mut().zip(report[first..].chunks_exact_mut(V::LANES)) {
        std::mem::replace(sum, sum.zero()).store(out);
    }
}

#[inline(always)]
fn advance<V: Real, L: Learner>(
    job: &mut TileJob<V::Scalar>,
    state: &mut [V],
    from: usize,
    live: u64,
    loss: Loss,
    predictions: &mut [V],
    slopes: &mut [V],
) -> Option<Divergence> {
    let zero = state[0].zero();
    let kernel = &job.group.kernel;
    let mut fields = job.group.layout.split(state);
    let [weights, sums] = ["weights", "sums"].map(|name| fields.take(name));
    let shape = fields.constant("loss_shape");
    let mut head = Head::bind(&mut fields);
    let mut rule = L::Rule::<'_, V>::bind(kernel, &mut fields);
    let limit = zero.constant(limits::MAGNITUDE);
    let layout @ StepLayout { features, .. } = kernel.step_layout();
    let stride = layout.stride();

    let mut at = from;
    let mut divergence = None;
    while let Some(&header) = job.headers.get(at) {
        let step = layout.step(header, &job.values[at * stride..][..stride]);
        let mut within = u64::MAX;
        for (o, prediction) in predictions.iter_mut().enumerate() {
            *prediction = dot(zero, &weights[o * features..][..features], step.x);
            within &= V::bits(prediction.abs().less(limit));
        }
        if live & !within != 0 {
            divergence = Some(Divergence { at, arrived: header.arrived, lanes: live & !within });
            break;
        }

        let scores = loss.assess(predictions, step.targets, step.units, shape, slopes);
        if header.actions & SCORE != 0 {
            let weight = zero.splat(step.weight);
            sums[0] = scores[0].mul_add(weight, sums[0]);
            sums[1] = scores[1].mul_add(weight, sums[1]);
            if loss == Loss::Quantile {
                sums[MAX_SCORES - 1] = scores[MAX_SCORES - 1].mul_add(weight, sums[MAX_SCORES - 1]);
            }
        }
        if header.actions & CLOSE != 0 {
            if kernel.emits {
                let first = usize::from(header.segment) * kernel.reported() * V::LANES;
                let outs = job.report[first..].chunks_exact_mut(V::LANES);
                for (value, out) in predictions.iter().chain(&*head.noise_mean).zip(outs) {
                    value.store(out);
                }
            } else {
                report(sums, header, job.report);
            }
        }
        at += 1;
        if header.actions & LEARN != 0 {
            head.track_noise(slopes);
        }
        if header.actions & (LEARN | APPLY) != 0 {
            let row_weight = head.row_weight(header.row, RowWeight::shared(zero, &step, live));
            if rule.learn(&step, row_weight, weights, slopes) == Next::Again {
                at -= header.batch as usize;
            }
        }
    }
    rule.complete_state(weights);
    divergence
}
