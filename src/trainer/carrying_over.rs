//! Changes learners' weights along with a column's scale, so that they predict as they did.

use crate::engine::learner_states::pieces;
use crate::engine::{Engine, Group};
use crate::error::Result;
use crate::features::growing_columns::Rescaling;
use crate::scoring::Scorer;

/// The group with this `index` must have played all that was written on the old scale.
pub fn carry_over(
    engine: &mut dyn Engine<Scorer>,
    index: usize,
    group: &Group,
    changes: &[Rescaling],
) -> Result<()> {
    let kernel = &group.kernel;
    // The sums that the features go into, and how far apart their weights are.
    let (sums, per_sum, per_feature) = match &kernel.network {
        Some(shape) => (shape.layers[0].units, 1, shape.layers[0].stride),
        None => (kernel.outputs, kernel.features, 1),
    };
    for piece in pieces(group) {
        let mut states = engine.read(index, &Vec::from_iter(piece.clone()))?;
        for (state, _) in states.members_mut() {
            let weights = &mut state[group.layout.slots_of("weights")];
            for first in (0..sums).map(|sum| sum * per_sum) {
                for &Rescaling { column, ratio, offset } in changes {
                    let place = first + column * per_feature;
                    // Without an intercept nothing is shifted, so this adds 0.
                    weights[first + (kernel.features - 1) * per_feature] += offset * weights[place];
                    weights[place] *= ratio;
                }
            }
        }
        engine.write(index, piece.start, &states)?;
    }
    Ok(())
}
