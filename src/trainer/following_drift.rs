//! Gives an online ensemble's gradient learners the scale that follows its transitions.

use super::Trainer;
use crate::features::expansion::Expansion;
use crate::features::row_chunk::RowChunk;
use crate::features::scaling::Standardizer;
use crate::model::Model;

impl Trainer {
    /// How many of the next `rows` can be fed before the scale moves.
    pub(super) fn rows_with_same_scale(&mut self, rows: &RowChunk) -> usize {
        match (&mut self.ensemble, &self.pipeline.transition, &self.offline) {
            (Some(state), Some(encoding), None) => {
                state.drift.observe(rows, self.pipeline.rows_passed(), encoding)
            }
            _ => rows.len(),
        }
    }

    /// Call it once those rows have been fed.
    pub(super) fn follow_drift(&mut self) {
        let (Some(state), Some(encoding)) = (&mut self.ensemble, &self.pipeline.transition) else {
            return;
        };
        if !state.drift.follow(self.pipeline.rows_passed(), encoding) {
            return;
        }
        let Standardizer { shifts, spreads, .. } = &state.drift.scale;
        let inputs = encoding.inputs.len();
        // Rows are kept for replay with their terms, which were made from the inputs as they were.
        let first = if self.grid.task().expansion == Expansion::None { 0 } else { inputs };
        let feeds = self.feeds.feeds.iter_mut().filter(|feed| !feed.key.exact);
        for feed in feeds.filter(|feed| feed.order.arrived < feed.key.plan.freeze_after) {
            for column in first..shifts.len() {
                match column.checked_sub(inputs) {
                    Some(output) => {
                        feed.scaler.targets.set(output, shifts[column], spreads[column])
                    }
                    None => feed.scaler.features.set(column, shifts[column], spreads[column]),
                }
            }
        }
        self.share_output_scales();
    }

    /// Tells the scorer in which units each group's heads predict.
    pub(super) fn share_output_scales(&mut self) {
        let scales = self.groups.iter().map(|group| &self.feeds.feeds[group.feed].scaler.targets);
        let scales = scales.cloned().collect();
        self.ensemble_scores().output_scales = scales;
    }
}

/// Makes an ensemble's encoding do the work of its scaler too, since rollouts use only that.
pub(super) fn fold_scaler(model: &mut Model) {
    let Some(encoding) = &mut model.stages.transition else { return };
    for (first, second) in [
        (&mut encoding.input_scale, &mut model.scaler.features),
        (&mut encoding.output_scale, &mut model.scaler.targets),
    ] {
        for column in 0..first.shifts.len() {
            let (shift, spread) = (first.shifts[column], first.spreads[column]);
            first.set(
                column,
                shift + spread * second.shifts[column],
                spread * second.spreads[column],
            );
            second.set(column, 0.0, 1.0);
        }
    }
}
