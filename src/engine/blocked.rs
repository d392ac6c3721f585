//! A time loop for the CPU that takes plain gradient steps a block of rows at a time.
//!
//! Such a step is w += decay · w + c · x, so a later row's prediction is its product with the
//! weights from before the block, corrected through the rows' products with each other. All
//! learners share those. The weights are then written once a block, and decayed once a block.

use std::marker::PhantomData;

use super::driver::{Divergence, Driver, Job, report};
use crate::feed::tape::{BLOCK, CLOSE, Head, LEARN, SCORE, Step, StepLayout, Tape, ends_block};
use crate::learners::family::{Learner, PlainStep, Rule};
use crate::limits;
use crate::math::linear::product;
use crate::math::loss::{Loss, MAX_SCORES};
use crate::math::real::{Real, Scalar};

/// A short block is filled with rows of zeros that have no actions and never arrived.
#[derive(Clone, Default)]
struct Block<S> {
    heads: [Head; BLOCK],
    /// The last real row's.
    last: Head,
    all_scored: bool,
    /// Whether its rows have the weights of the block before.
    weighs_the_same: bool,
    targets: [S; BLOCK],
    /// 0 for a row that is not learned.
    weights: [S; BLOCK],
    updates: [S; BLOCK],
    energies: [S; BLOCK],
    /// The rows' products with each other, without the intercept.
    gram: [[S; BLOCK]; BLOCK],
}

/// A tape, rearranged.
#[derive(Clone, Default)]
pub struct Blocks<S> {
    blocks: Vec<Block<S>>,
    /// For each block, each feature's value in each row.
    columns: Vec<[S; BLOCK]>,
}

impl<S: Scalar> Blocks<S> {
    pub fn arrange(&mut self, tape: &Tape, layout: StepLayout, intercept: bool) {
        self.blocks.clear();
        self.columns.clear();
        let (features, mut values) = (layout.features - usize::from(intercept), &tape.values[..]);
        let (zeros, mut first) = (vec![0.0; features], 0);
        while first < tape.heads.len() {
            let (mut block, mut rows) = (Block::default(), [&zeros[..]; BLOCK]);
            for (t, &head) in tape.heads[first..].iter().enumerate() {
                let step = layout.step(head, values);
                (first, values) = (first + 1, &values[layout.stride()..]);
                (block.heads[t], block.last, rows[t]) = (head, head, &step.x[..features]);
                block.targets[t] = S::narrow(step.targets[0]);
                block.weights[t] = S::narrow(if step.learns() { step.weight } else { 0.0 });
                block.updates[t] = S::narrow(step.update);
                block.energies[t] = S::narrow(step.energy);
                for earlier in 0..t {
                    block.gram[t][earlier] = S::narrow(product(rows[t], rows[earlier]));
                }
                if ends_block(t + 1, head) {
                    break;
                }
            }
            self.columns.extend((0..features).map(|j| rows.map(|row| S::narrow(row[j]))));
            block.all_scored = block.heads.iter().all(|head| head.actions & SCORE != 0);
            block.weighs_the_same =
                self.blocks.last().is_some_and(|last| last.weights == block.weights);
            self.blocks.push(block);
        }
    }
}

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

/// A block's rows once they have been predicted and scored in turn.
struct Outcome<V> {
    predictions: [V; BLOCK],
    /// How much of each row is in the weights after the block.
    shares: [V; BLOCK],
    intercept: Option<V>,
    scores: [V; MAX_SCORES],
}

impl<V: Real> Outcome<V> {
    /// `self.predictions[T]` comes in as the row's product with the weights before the block.
    #[inline(always)]
    fn take_row<const T: usize>(
        &mut self,
        block: &Block<V::Scalar>,
        steps: &Steps<V>,
        Case { loss, penalised, all_scored }: Case,
        shape: V,
    ) {
        let mut z = self.predictions[T];
        if penalised && T > 0 {
            z = steps.decay[T - 1].mul_add(z, z);
        }
        for earlier in 0..T {
            z = self.shares[earlier].mul_add(z.splat(block.gram[T][earlier]), z);
            if penalised {
                self.shares[earlier] = self.shares[earlier] * steps.keep[T];
            }
        }
        if let Some(intercept) = self.intercept {
            z = z + intercept;
        }
        let mut slope = [z];
        let scores = loss.assess(&[z], &[block.targets[T]], &[], shape, &mut slope);
        (self.predictions[T], self.shares[T]) = (z, slope[0] * steps.push[T]);
        if let Some(intercept) = &mut self.intercept {
            *intercept = slope[0].mul_add(steps.intercept_push[T], *intercept);
        }
        if all_scored || block.heads[T].actions & SCORE != 0 {
            for (sum, &score) in self.scores.iter_mut().zip(&scores[..loss.scores().len()]) {
                *sum = *sum + score;
            }
        }
    }

    #[inline(always)]
    fn take_rows(&mut self, block: &Block<V::Scalar>, steps: &Steps<V>, case: Case, shape: V) {
        const { assert!(BLOCK == 4) };
        self.take_row::<0>(block, steps, case, shape);
        self.take_row::<1>(block, steps, case, shape);
        self.take_row::<2>(block, steps, case, shape);
        self.take_row::<3>(block, steps, case, shape);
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
        let (shape, limit) = (fields.constant("loss_shape"), zero.constant(limits::MAGNITUDE));
        let rule = L::Rule::<'_, V>::bind(kernel, &mut fields);
        let (penalised, steady) = (kernel.is_on("l2"), rule.is_steady());
        let zeros = [zero; BLOCK];
        let mut steps = Steps { push: zeros, intercept_push: zeros, keep: zeros, decay: zeros };

        for (at, block) in tape.blocks.iter().enumerate().skip(from) {
            if !steady || at == from || !block.weighs_the_same {
                steps.plan(&rule, block);
            }
            let columns = &tape.columns[at * weights.len()..][..weights.len()];
            let mut outcome = Outcome {
                predictions: products(zero, weights, columns),
                shares: zeros,
                intercept: intercept.first().copied(),
                scores: [zero; MAX_SCORES],
            };
            // The usual cases are constants in their own copies of the code, which have no branches.
            let usual = |loss, penalised| Case { loss, penalised, all_scored: true };
            match (kernel.loss, penalised, block.all_scored) {
                (Loss::Squared, true, true) => {
                    outcome.take_rows(block, &steps, usual(Loss::Squared, true), shape)
                }
                (Loss::Squared, false, true) => {
                    outcome.take_rows(block, &steps, usual(Loss::Squared, false), shape)
                }
                (Loss::Logistic, _, true) => {
                    outcome.take_rows(block, &steps, usual(Loss::Logistic, penalised), shape)
                }
                (Loss::Softmax, ..) => unreachable!("a blocked kernel has one output"),
                (loss, _, all_scored) => {
                    outcome.take_rows(block, &steps, Case { loss, penalised, all_scored }, shape)
                }
            }
            for (prediction, head) in outcome.predictions.iter().zip(&block.heads) {
                let lanes = live & !V::bits(prediction.abs().less(limit));
                if lanes != 0 && head.arrived > 0 {
                    return Some(Divergence { at, arrived: head.arrived, lanes });
                }
            }

            update(weights, columns, &outcome.shares, penalised.then_some(steps.decay[BLOCK - 1]));
            if let (Some(held), Some(stepped)) = (intercept.first_mut(), outcome.intercept) {
                *held = stepped;
            }
            for (sum, score) in sums.iter_mut().zip(outcome.scores) {
                *sum = *sum + score;
            }
            if block.last.actions & CLOSE != 0 {
                report(sums, block.last, job.report);
            }
        }
        None
    }
}

#[inline(always)]
fn products<V: Real>(zero: V, weights: &[V], columns: &[[V::Scalar; BLOCK]]) -> [V; BLOCK] {
    let mut sums = [zero; BLOCK];
    for (w, column) in weights.iter().zip(columns) {
        for t in 0..BLOCK {
            sums[t] = w.mul_add(zero.splat(column[t]), sums[t]);
        }
    }
    sums
}

#[inline(always)]
fn update<V: Real>(
    weights: &mut [V],
    columns: &[[V::Scalar; BLOCK]],
    shares: &[V; BLOCK],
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
