//! A time loop for the CPU that takes plain gradient steps a block of rows at a time.
//!
//! Such a step is w += decay · w + c · x, so a later row's prediction is its product with the
//! weights from before the block, corrected through the rows' products with each other. All
//! learners share those. The weights are then written once a block, and decayed once a block.

use std::marker::PhantomData;

use super::row_blocks::{RowBlock, RowBlocks};
use super::row_loop::{Divergence, Driver, TileJob, report};
use crate::learners::family::{Learner, PlainStep, Rule};
use crate::learners::kernel_variant::Kernel;
use crate::limits;
use crate::math::loss::{Loss, MAX_SCORES};
use crate::math::real::Real;
use crate::tape::{BLOCK, CLOSE, LEARN, SCORE, Step};

/// What the rule would do with each row of a block, per unit of slope.
struct BlockPlan<V> {
    push: [V; BLOCK],
    intercept_push: [V; BLOCK],
    /// The share of the weights that each row keeps.
    keep: [V; BLOCK],
    /// The product of those up to and including each row, less 1, so that it keeps its digits.
    decay: [V; BLOCK],
}

impl<V: Real> BlockPlan<V> {
    #[inline(always)]
    fn fill<'a>(&mut self, rule: &impl Rule<'a, V>, block: &RowBlock<V::Scalar>) {
        let zero = self.push[0].zero();
        let mut so_far = zero;
        for (t, header) in block.headers.iter().enumerate() {
            let PlainStep { push, intercept_push, decay } = match header.actions & LEARN {
                0 => PlainStep { push: zero, intercept_push: zero, decay: zero },
                _ => rule.plain_step(&Step {
                    weight: block.weights[t],
                    update: block.updates[t],
                    energy: block.energies[t],
                    ..Step::default()
                }),
            };
            self.keep[t] = zero.one() + decay;
            so_far = so_far.mul_add(self.keep[t], decay);
            self.decay[t] = so_far;
            (self.push[t], self.intercept_push[t]) = (push, intercept_push);
        }
    }
}

/// What the blocks of a stretch have in common.
#[derive(Clone, Copy)]
struct Case {
    loss: Loss,
    penalised: bool,
    intercept: bool,
    all_scored: bool,
}

/// A tile's state, and the blocks to play to it.
struct Tile<'a, V: Real> {
    tape: &'a RowBlocks<V::Scalar>,
    plan: BlockPlan<V>,
    /// Whether one plan serves all blocks that weigh the same.
    steady: bool,
    weights: &'a mut [V],
    /// Empty if the task has no intercept.
    intercept: &'a mut [V],
    sums: &'a mut [V],
    shape: V,
    live: u64,
}

impl<V: Real> Tile<'_, V> {
    /// Plays blocks from `at` for as long as the plan and the case hold and no segment closes.
    /// Returns the last one.
    #[inline(always)]
    fn take_stretch(&mut self, at: usize, case: Case) -> Result<usize, Divergence> {
        let mut end = Ok(at);
        // The usual cases are constants in their own copies of the code, which have no branches.
        macro_rules! as_case {
            ($($field:ident: $value:expr),*) => {
                self.shape.out_of_line(
                    #[inline(always)]
                    || end = self.take_blocks(at, Case { $($field: $value,)* ..case }),
                )
            };
        }
        macro_rules! scored {
            ($loss:ident, $penalised:expr, $intercept:expr) => {
                as_case!(loss: Loss::$loss, penalised: $penalised, intercept: $intercept, all_scored: true)
            };
        }
        #[expect(clippy::needless_update)]
        match (case.loss, case.penalised, case.intercept, case.all_scored) {
            (Loss::Squared, true, true, true) => scored!(Squared, true, true),
            (Loss::Squared, true, false, true) => scored!(Squared, true, false),
            (Loss::Squared, false, true, true) => scored!(Squared, false, true),
            (Loss::Squared, false, false, true) => scored!(Squared, false, false),
            (Loss::Logistic, true, true, true) => scored!(Logistic, true, true),
            (Loss::Logistic, false, true, true) => scored!(Logistic, false, true),
            (Loss::Logistic, ..) => as_case!(loss: Loss::Logistic),
            (Loss::Quantile, ..) => as_case!(loss: Loss::Quantile),
            (Loss::Huber, ..) => as_case!(loss: Loss::Huber),
            _ => as_case!(loss: Loss::Squared),
        }
        end
    }

    #[inline(always)]
    fn take_blocks(&mut self, mut at: usize, case: Case) -> Result<usize, Divergence> {
        let zero = self.shape.zero();
        let features = self.weights.len();
        let sums = &mut self.sums[..case.loss.scores().len()];
        loop {
            let block = &self.tape.blocks[at];
            let columns = &self.tape.columns[at * features..][..features];
            let mut predictions = products(zero, self.weights, columns);
            let mut rows = Progress {
                shares: [zero; BLOCK],
                size: zero,
                intercept: if case.intercept { self.intercept[0] } else { zero },
                scores: [zero; MAX_SCORES],
            };
            const { assert!(BLOCK == 4) };
            rows.take::<0>(&mut predictions[0], block, &self.plan, case, self.shape);
            rows.take::<1>(&mut predictions[1], block, &self.plan, case, self.shape);
            rows.take::<2>(&mut predictions[2], block, &self.plan, case, self.shape);
            rows.take::<3>(&mut predictions[3], block, &self.plan, case, self.shape);

            // Added first and undone if need be, or the compiler would put off scoring and spill.
            for (sum, score) in sums.iter_mut().zip(&mut rows.scores) {
                *score = std::mem::replace(sum, *sum + *score);
            }
            let limit = zero.constant(limits::MAGNITUDE);
            if self.live & !V::bits(rows.size.less(limit)) != 0 {
                std::hint::cold_path();
                for (z, header) in predictions.into_iter().zip(&block.headers) {
                    let lanes = self.live & !V::bits(z.abs().less(limit));
                    if lanes != 0 && header.arrived > 0 {
                        sums.iter_mut().zip(rows.scores).for_each(|(sum, before)| *sum = before);
                        return Err(Divergence { at, arrived: header.arrived, lanes });
                    }
                }
            }
            if case.intercept {
                self.intercept[0] = rows.intercept;
            }
            let decay = self.plan.decay[BLOCK - 1];
            match case.penalised {
                true => add_rows(self.weights, columns, rows.shares, Some(decay)),
                false => add_rows(self.weights, columns, rows.shares, None),
            }

            let alike =
                |next: &RowBlock<_>| next.weighs_the_same && next.all_scored == case.all_scored;
            let open = block.last.actions & CLOSE == 0;
            if !(self.steady && open && self.tape.blocks.get(at + 1).is_some_and(alike)) {
                return Ok(at);
            }
            at += 1;
        }
    }
}

/// What the rows of a block have done so far.
struct Progress<V> {
    /// How much of each row is in the weights.
    shares: [V; BLOCK],
    /// The sum of the predictions' sizes, so that one comparison clears them all.
    size: V,
    intercept: V,
    scores: [V; MAX_SCORES],
}

impl<V: Real> Progress<V> {
    /// `prediction` comes as the row's product with the weights from before the block.
    #[inline(always)]
    fn take<const T: usize>(
        &mut self,
        prediction: &mut V,
        block: &RowBlock<V::Scalar>,
        plan: &BlockPlan<V>,
        case: Case,
        shape: V,
    ) {
        let mut z = *prediction;
        if case.penalised && T > 0 {
            z = plan.decay[T - 1].mul_add(z, z);
        }
        if case.intercept {
            z = z + self.intercept;
        }
        for earlier in 0..T {
            z = self.shares[earlier].mul_add(z.splat(block.gram[T][earlier]), z);
            if case.penalised {
                self.shares[earlier] = self.shares[earlier] * plan.keep[T];
            }
        }
        let mut slope = [z];
        let scores = case.loss.assess(&[z], &[block.targets[T]], &[], shape, &mut slope);
        self.shares[T] = slope[0] * plan.push[T];
        self.size = if T == 0 { z.abs() } else { self.size + z.abs() };
        *prediction = z;
        if case.intercept {
            self.intercept = slope[0].mul_add(plan.intercept_push[T], self.intercept);
        }
        if case.all_scored || block.headers[T].actions & SCORE != 0 {
            let weight = z.splat(block.score_weights[T]);
            for (sum, score) in self.scores.iter_mut().zip(scores) {
                *sum = if T == 0 { score * weight } else { score.mul_add(weight, *sum) };
            }
        }
    }
}

pub struct Blocked<L>(PhantomData<L>);

impl<L: Learner> Driver for Blocked<L> {
    #[inline(always)]
    fn advance<V: Real>(
        job: &mut TileJob<V::Scalar>,
        state: &mut [V],
        from: usize,
        live: u64,
    ) -> Option<Divergence> {
        let zeros = [state[0].zero(); BLOCK];
        let kernel @ &Kernel { loss, intercept, .. } = &job.group.kernel;
        let tape = job.blocks;
        let mut fields = job.group.layout.split(state);
        let [weights, sums] = ["weights", "sums"].map(|name| fields.take(name));
        let (weights, last) = weights.split_at_mut(kernel.features - usize::from(intercept));
        let shape = fields.constant("loss_shape");
        let rule = L::Rule::<'_, V>::bind(kernel, &mut fields);
        let penalised = kernel.is_on("l2");
        let steady = rule.is_steady();
        let plan = BlockPlan { push: zeros, intercept_push: zeros, keep: zeros, decay: zeros };
        let mut tile = Tile { tape, plan, steady, weights, intercept: last, sums, shape, live };

        let mut at = from;
        while let Some(block) = tape.blocks.get(at) {
            if !steady || at == from || !block.weighs_the_same {
                tile.plan.fill(&rule, block);
            }
            let case = Case { loss, penalised, intercept, all_scored: block.all_scored };
            at = match tile.take_stretch(at, case) {
                Ok(last) => last,
                Err(divergence) => return Some(divergence),
            };
            if tape.blocks[at].last.actions & CLOSE != 0 {
                report(tile.sums, tape.blocks[at].last, job.report);
            }
            at += 1;
        }
        None
    }
}

#[inline(always)]
fn products<V: Real>(zero: V, weights: &[V], columns: &[[V::Scalar; BLOCK]]) -> [V; BLOCK] {
    let mut sums = [zero; BLOCK];
    for (w, column) in weights.iter().zip(columns) {
        for t in 0..BLOCK {
            sums[t] = w.mul_add(w.splat(column[t]), sums[t]);
        }
    }
    sums
}

#[inline(always)]
fn add_rows<V: Real>(
    weights: &mut [V],
    columns: &[[V::Scalar; BLOCK]],
    shares: [V; BLOCK],
    decay: Option<V>,
) {
    for (w, column) in weights.iter_mut().zip(columns) {
        let mut change = shares[0] * w.splat(column[0]);
        for t in 1..BLOCK {
            change = shares[t].mul_add(w.splat(column[t]), change);
        }
        if let Some(decay) = decay {
            change = decay.mul_add(*w, change);
        }
        *w = *w + change;
    }
}
