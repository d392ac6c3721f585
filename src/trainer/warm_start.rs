//! Starts an ensemble's trainer from heads that have learned before.

use super::Trainer;
use super::models::head_weights;
use super::terminations::Terminations;
use crate::engine::learner_states::{RUNNING, pieces};
use crate::error::{Result, fail};
use crate::features::state_encoding::StateEncoding;
use crate::learners::ensemble_head::NOISE_ROWS;
use crate::learners::state_layout::Extent;
use crate::model::pretrained::Pretrained;

/// Loaded normalisers count as fitted to at least this many transitions, so that a few new ones
/// do not move them.
const LOADED_ROWS: u64 = 10_000;

impl Trainer {
    /// Takes these normalisers, which were fitted to `rows` transitions. It must have had none.
    pub(super) fn adopt_normalisers(&mut self, encoding: &StateEncoding, rows: u64) {
        self.pipeline.adopt(encoding);
        let drift = &mut self.ensemble_state().drift;
        (drift.from_row, drift.earlier_rows) = (0, rows);
    }

    /// Gives every learner the same loaded heads. It must have had no transitions.
    pub fn start_from(&mut self, pretrained: &Pretrained) -> Result<()> {
        let Pretrained { encoding, heads, termination, .. } = pretrained;
        for (index, group) in self.groups.clone().iter().enumerate() {
            let kernel = &group.kernel;
            if head_weights(kernel, &[]).shape != heads.shape {
                let name = kernel.family.name;
                fail!(Invalid, "heads of {name} do not have the shape of those that were loaded");
            }
            for piece in pieces(group) {
                let mut states = self.engine.read(index, &Vec::from_iter(piece.clone()))?;
                for ((state, _), member) in states.members_mut().zip(piece.clone()) {
                    let head = member % heads.heads;
                    let loaded = &heads.weights[head * heads.shape.parameters..];
                    for (place, weight) in
                        state[group.layout.slots_of("weights")].iter_mut().enumerate()
                    {
                        // A linear learner holds its weights output after output.
                        let linear = place % kernel.features * heads.shape.last().stride
                            + place / kernel.features;
                        *weight = loaded[if kernel.network.is_some() { place } else { linear }];
                    }
                    let noise = state[group.layout.slots_of("noise_mean")].iter_mut();
                    noise
                        .zip(&heads.noise[head * kernel.outputs..])
                        .for_each(|(own, &loaded)| *own = loaded);
                    let is_known = heads.noise.iter().any(|&noise| noise > 0.0);
                    state[group.layout.slots_of("noise_rows")].fill(if is_known {
                        NOISE_ROWS
                    } else {
                        0.0
                    });
                }
                self.engine.write(index, piece.start, &states)?;
            }
        }
        self.adopt_normalisers(encoding, pretrained.rows.max(LOADED_ROWS));
        self.ensemble_scores().noise_factors.fill(encoding.noise_factors.clone());
        self.ensemble_state().terminations = Terminations::loaded(termination.clone());
        Ok(())
    }

    /// Gives a learner's heads all that they learned in `other`, whose settings may differ in when
    /// and how often rows are learned. `revives` leaves a head that diverged as it is here.
    pub(super) fn copy_heads(
        &mut self,
        other: &mut Self,
        learner: usize,
        revives: bool,
    ) -> Result<()> {
        let (index, members) = self.locate(learner)?;
        let (other_index, other_members) = other.locate(learner)?;
        let learned = other.read_states(other_index, other_members)?;
        let (group, other_layout) = (&self.groups[index], &other.groups[other_index].layout);
        let is_learned = |name, extent| extent != Extent::Constant && name != "gradient_sum";
        // An engine writes whole tiles.
        for piece in
            pieces(group).filter(|piece| piece.start < members.end && members.start < piece.end)
        {
            let mut states = self.engine.read(index, &Vec::from_iter(piece.clone()))?;
            let own = states
                .members_mut()
                .zip(piece.clone())
                .filter(|(_, member)| members.contains(member));
            let heads = learned.members().skip(piece.start.saturating_sub(members.start));
            for (((state, mark), _), (values, other_mark)) in own.zip(heads) {
                if revives && other_mark != RUNNING {
                    continue;
                }
                *mark = other_mark;
                for (field, slots) in group
                    .layout
                    .fields
                    .iter()
                    .filter(|(field, _)| is_learned(field.name, field.extent))
                {
                    state[slots.clone()]
                        .copy_from_slice(&values[other_layout.slots_of(field.name)]);
                }
            }
            self.engine.write(index, piece.start, &states)?;
        }
        Ok(())
    }
}
