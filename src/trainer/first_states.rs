//! The state that each learner starts from.

use rayon::prelude::*;

use super::Trainer;
use crate::engine::Group;
use crate::engine::learner_states::{States, pieces};
use crate::error::Result;
use crate::grid::Grid;
use crate::learners::ensemble_head::HeadConfig;

impl Trainer {
    pub(super) fn write_first_states(&mut self) -> Result<()> {
        let Self { grid, groups, heads, engine, .. } = self;
        for (index, group) in groups.iter().enumerate() {
            for piece in pieces(group) {
                let mut states = States::zeros(group.layout.slots, piece.len());
                let members =
                    states.values.par_chunks_mut(states.slots).zip(&group.members[piece.clone()]);
                members.with_min_len((1 << 14) / states.slots).for_each(|(state, &member)| {
                    write_first_state(grid, *heads, group, member as usize, state)
                });
                engine.write(index, piece.start, &states)?;
            }
        }
        Ok(())
    }
}

/// Writes the state of a member that has seen nothing.
pub fn write_first_state(
    grid: &Grid,
    heads: usize,
    group: &Group,
    member: usize,
    state: &mut [f64],
) {
    let settings = grid.settings(member / heads);
    group.layout.start(&settings, state);
    if group.kernel.bootstrap || group.kernel.network.is_some() {
        let identity = HeadConfig::identity(member % heads, grid.plan(&settings).seed as u32);
        if group.kernel.bootstrap {
            state[group.layout.slots_of("identity")].fill(identity.into());
        }
        if let Some(shape) = &group.kernel.network {
            shape.start(identity, state);
        }
    }
}
