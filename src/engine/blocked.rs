//! A time loop for the CPU that takes plain gradient steps a block of rows at a time.
//!
//! Such a step is w += decay · w + c · x, so a later row's prediction is its product with the
//! weights from before the block, corrected through the rows' products with each other. All
//! learners share those. The weights are then written once a block, and decayed once a block.

use std::marker::PhantomData;

use super::blocks::Block;
use super::driver::{Divergence, Driver, Job, report};
use crate::feed::tape::{BLOCK, CLOSE, LEARN, SCORE, Step};
use crate::learners::family::{Learner, PlainStep, Rule};
use crate::limits;
use crate::math::loss::{Loss, MAX_SCORES};
use crate::math::real::Real;

/// What the rule would do with each row of a block, per unit of slope.
struct Steps<V> {
    push: [V; BLOCK],
    intercept_push: [V; BLOCK],
    /// The share of the weights that each row keeps.
    keep: [V; BLOCK],
    /// The product of those up to and including each row, less 1, so that it keeps its digits.
    decay: [V; BLOCK],
}

impl<V: Real> Steps<V> {
    #[inline(always)]
    fn plan<'a>(&mut self, rule: &impl Rule<'a, V>, block: &Block<V::Scalar>) {
        let zero = self.push[0].zero();
        let mut so_far = zero;
        for (t, head) in block.heads.iter().enumerate() {
            let PlainStep { push, intercept_push, decay } = match head.actions & LEARN {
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
            (self.push[t], self.intercept_push[t], self.decay[t]) = (push, intercept_push, so_far);
        }
    }
}

#[derive(Clone, Copy)]
struct Case {
    loss: Loss,
    penalised: bool,
    all_scored: bool,
}

/// The parts of a tile's state that change from row to row within a block.
struct Own<'a, V> {
    /// Empty without one.
    intercept: &'a mut [V],
    sums: &'a mut [V],
    shape: &'a V,
}

/// What passes from one phase of a block to the next.
struct Outcome<V> {
    /// Each row's product with the weights before the block.
    predictions: [V; BLOCK],
    /// How much of each row is in the weights after the block.
    shares: [V; BLOCK],
}

impl<V: Real> Outcome<V> {
    /// Predicts and scores the rows. If lanes diverge, it returns when and which, and changes nothing.
    #[inline(always)]
    fn take_block(
        &mut self,
        block: &Block<V::Scalar>,
        steps: &Steps<V>,
        case: Case,
        own: &mut Own<V>,
        live: u64,
    ) -> Option<(u32, u64)> {
        let (mut stop, like) = (None, *own.shape);
        // The usual cases are constants in their own copies of the code, which have no branches.
        macro_rules! as_case {
            ($case:expr) => {
                like.apart(
                    #[inline(always)]
                    || stop = self.take_rows(block, steps, $case, own, live),
                )
            };
        }
        match (case.loss, case.penalised, case.all_scored) {
            (Loss::Squared, true, true) => {
                as_case!(Case { loss: Loss::Squared, penalised: true, all_scored: true })
            }
            (Loss::Squared, false, true) => {
                as_case!(Case { loss: Loss::Squared, penalised: false, all_scored: true })
            }
            (Loss::Logistic, ..) => as_case!(Case { loss: Loss::Logistic, ..case }),
            (Loss::Quantile, ..) => as_case!(Case { loss: Loss::Quantile, ..case }),
            (Loss::Huber, ..) => as_case!(Case { loss: Loss::Huber, ..case }),
            _ => as_case!(Case { loss: Loss::Squared, ..case }),
        }
        stop
    }

    #[inline(always)]
    fn take_rows(
        &mut self,
        block: &Block<V::Scalar>,
        steps: &Steps<V>,
        case: Case,
        own: &mut Own<V>,
        live: u64,
    ) -> Option<(u32, u64)> {
        let zero = own.shape.zero();
        let mut rows = Rows {
            shares: [zero; BLOCK],
            within: [0; BLOCK],
            intercept: own.intercept.first().copied(),
            scores: [zero; MAX_SCORES],
        };
        const { assert!(BLOCK == 4) };
        rows.take::<0>(self.predictions[0], block, steps, case, *own.shape);
        rows.take::<1>(self.predictions[1], block, steps, case, *own.shape);
        rows.take::<2>(self.predictions[2], block, steps, case, *own.shape);
        rows.take::<3>(self.predictions[3], block, steps, case, *own.shape);
        self.shares = rows.shares;
        for (within, head) in rows.within.into_iter().zip(&block.heads) {
            if live & !within != 0 && head.arrived > 0 {
                return Some((head.arrived, live & !within));
            }
        }
        if let Some(stepped) = rows.intercept {
            own.intercept[0] = stepped;
        }
        for (sum, score) in own.sums[..case.loss.scores().len()].iter_mut().zip(rows.scores) {
            *sum = *sum + score;
        }
        None
    }
}

/// What the rows so far have done.
struct Rows<V> {
    shares: [V; BLOCK],
    /// For each row, the lanes whose prediction was within the limit.
    within: [u64; BLOCK],
    intercept: Option<V>,
    scores: [V; MAX_SCORES],
}

impl<V: Real> Rows<V> {
    #[inline(always)]
    fn take<const T: usize>(
        &mut self,
        mut z: V,
        block: &Block<V::Scalar>,
        steps: &Steps<V>,
        case: Case,
        shape: V,
    ) {
        if case.penalised && T > 0 {
            z = steps.decay[T - 1].mul_add(z, z);
        }
        if let Some(intercept) = self.intercept {
            z = z + intercept;
        }
        for earlier in 0..T {
            z = self.shares[earlier].mul_add(z.splat(block.gram[T][earlier]), z);
            if case.penalised {
                self.shares[earlier] = self.shares[earlier] * steps.keep[T];
            }
        }
        let mut slope = [z];
        let scores = case.loss.assess(&[z], &[block.targets[T]], &[], shape, &mut slope);
        self.shares[T] = slope[0] * steps.push[T];
        self.within[T] = V::bits(z.abs().less(z.constant(limits::MAGNITUDE)));
        if let Some(intercept) = &mut self.intercept {
            *intercept = slope[0].mul_add(steps.intercept_push[T], *intercept);
        }
        if case.all_scored || block.heads[T].actions & SCORE != 0 {
            for (sum, score) in self.scores.iter_mut().zip(scores) {
                *sum = if T == 0 { score } else { *sum + score };
            }
        }
    }
}

pub struct Blocked<L>(PhantomData<L>);

impl<L: Learner> Driver for Blocked<L> {
    #[inline(always)]
    fn advance<V: Real>(
        job: &mut Job<V::Scalar>,
        state: &mut [V],
        from: usize,
        live: u64,
    ) -> Option<Divergence> {
        let (zero, kernel, tape) = (state[0].zero(), &job.group.kernel, job.blocks);
        let mut fields = job.group.layout.split(state);
        let (weights, sums) = (fields.take("weights"), fields.take("sums"));
        let (weights, intercept) =
            weights.split_at_mut(kernel.features - usize::from(kernel.intercept));
        let shape = &*fields.number("loss_shape");
        let rule = L::Rule::<'_, V>::bind(kernel, &mut fields);
        let (penalised, steady) = (kernel.is_on("l2"), rule.is_steady());
        let zeros = [zero; BLOCK];
        let mut steps = Steps { push: zeros, intercept_push: zeros, keep: zeros, decay: zeros };
        let mut outcome = Outcome { predictions: zeros, shares: zeros };

        for (at, block) in tape.blocks.iter().enumerate().skip(from) {
            if !steady || at == from || !block.weighs_the_same {
                steps.plan(&rule, block);
            }
            let columns = &tape.columns[at * weights.len()..][..weights.len()];
            products(&mut outcome.predictions, weights, columns);
            let (case, mut own) = (
                Case { loss: kernel.loss, penalised, all_scored: block.all_scored },
                Own { intercept, sums, shape },
            );
            if let Some((arrived, lanes)) = outcome.take_block(block, &steps, case, &mut own, live)
            {
                return Some(Divergence { at, arrived, lanes });
            }
            update(weights, columns, &outcome.shares, penalised.then_some(&steps.decay[BLOCK - 1]));
            if block.last.actions & CLOSE != 0 {
                report(sums, block.last, job.report);
            }
        }
        None
    }
}

// Each phase is compiled apart: together, their vectors would not stay in registers.

#[inline(always)]
fn products<V: Real>(out: &mut [V; BLOCK], weights: &[V], columns: &[[V::Scalar; BLOCK]]) {
    out[0].apart(
        #[inline(always)]
        || {
            let mut sums = [out[0].zero(); BLOCK];
            for (w, column) in weights.iter().zip(columns) {
                for t in 0..BLOCK {
                    sums[t] = w.mul_add(w.splat(column[t]), sums[t]);
                }
            }
            *out = sums;
        },
    );
}

#[inline(always)]
fn update<V: Real>(
    weights: &mut [V],
    columns: &[[V::Scalar; BLOCK]],
    shares: &[V; BLOCK],
    decay: Option<&V>,
) {
    shares[0].apart(
        #[inline(always)]
        || match decay {
            Some(&decay) => add_rows(weights, columns, *shares, Some(decay)),
            None => add_rows(weights, columns, *shares, None),
        },
    );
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
