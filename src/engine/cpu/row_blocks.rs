//! A tape rearranged into blocks of rows, for the blocked time loop.

use crate::math::linear::product;
use crate::math::real::Scalar;
use crate::tape::{BLOCK, SCORE, StepHeader, StepLayout, Tape, ends_block};

/// A short block is filled with rows of zeros that have no actions and never arrived.
#[derive(Clone, Default)]
pub struct RowBlock<S> {
    pub headers: [StepHeader; BLOCK],
    /// The header of the last row that is not filling.
    pub last: StepHeader,
    pub all_scored: bool,
    /// Whether its rows have the weights of the block before.
    pub weighs_the_same: bool,
    pub targets: [S; BLOCK],
    /// 0 for a row that is not learned.
    pub weights: [S; BLOCK],
    /// What each row counts in the scores, learned or not.
    pub score_weights: [S; BLOCK],
    pub updates: [S; BLOCK],
    pub energies: [S; BLOCK],
    /// The rows' products with each other, without the intercept.
    pub gram: [[S; BLOCK]; BLOCK],
}

/// A whole tape as blocks.
#[derive(Clone, Default)]
pub struct RowBlocks<S> {
    pub blocks: Vec<RowBlock<S>>,
    /// For each block, each feature's value in each row.
    pub columns: Vec<[S; BLOCK]>,
}

impl<S: Scalar> RowBlocks<S> {
    pub fn arrange(&mut self, tape: &Tape, layout: StepLayout, intercept: bool) {
        self.blocks.clear();
        self.columns.clear();
        let features = layout.features - usize::from(intercept);
        let zeros = vec![0.0; features];
        let mut steps = tape.headers.iter().zip(tape.values.chunks_exact(layout.stride()));
        while steps.len() > 0 {
            let mut block = RowBlock::default();
            let mut rows = [&zeros[..]; BLOCK];
            for (t, (&header, values)) in steps.by_ref().enumerate() {
                let step = layout.step(header, values);
                (block.headers[t], block.last) = (header, header);
                rows[t] = &step.x[..features];
                block.targets[t] = S::narrow(step.targets[0]);
                block.weights[t] = S::narrow(if step.learns() { step.weight } else { 0.0 });
                block.score_weights[t] = S::narrow(step.weight);
                block.updates[t] = S::narrow(step.update);
                block.energies[t] = S::narrow(step.energy);
                for earlier in 0..t {
                    block.gram[t][earlier] = S::narrow(product(rows[t], rows[earlier]));
                }
                if ends_block(t + 1, BLOCK, header) {
                    break;
                }
            }
            self.columns.extend((0..features).map(|j| rows.map(|row| S::narrow(row[j]))));
            block.all_scored = block.headers.iter().all(|header| header.actions & SCORE != 0);
            block.weighs_the_same =
                self.blocks.last().is_some_and(|last| last.weights == block.weights);
            self.blocks.push(block);
        }
    }
}
