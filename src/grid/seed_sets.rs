//! Learners that differ only in `seed`, and so are repeats of one experiment.

use std::collections::HashMap;

use super::Grid;

#[derive(Clone, Debug, Default)]
pub(crate) struct SeedSets {
    /// Each learner's set. Empty if the grid gives no seeds.
    pub places: Vec<usize>,
    /// Each set's learners, ascending.
    pub sets: Vec<Vec<usize>>,
}

impl SeedSets {
    pub fn new(grid: &Grid) -> Self {
        let mut found = Self::default();
        if !grid.blocks().any(|(_, block)| block.gives("seed")) {
            return found;
        }
        let mut known = HashMap::new();
        for learner in 0..grid.learners() {
            let settings = grid.settings(learner);
            let others = (0..settings.declared.len())
                .filter(|&index| settings.declared[index].name != "seed");
            let values: Vec<u64> = others.map(|index| settings.at(index).to_bits()).collect();
            let place =
                *known.entry((grid.family(learner).name, values)).or_insert(found.sets.len());
            found.sets.resize(found.sets.len().max(place + 1), Vec::new());
            found.sets[place].push(learner);
            found.places.push(place);
        }
        found
    }

    /// The set that a learner is in, if the grid gives seeds.
    pub fn of(&self, learner: usize) -> Option<&[usize]> {
        self.places.get(learner).map(|&place| &self.sets[place][..])
    }
}
