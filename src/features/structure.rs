//! Which of a row's features a learner takes, and which terms it adds to them.

use super::expansion::Expansion;
use super::meters::Meters;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Structure {
    /// Ascending places in the row; `None` for all of it.
    pub picked: Option<Vec<usize>>,
    /// Of the picked features.
    pub expansion: Expansion,
    /// The picked features and the targets that are learned as changes from another feature.
    /// `None` leaves that to the burn-in.
    pub changes: Option<Meters>,
}

impl Structure {
    /// How many of a row's `features` it takes.
    pub fn features(&self, features: usize) -> usize {
        self.picked.as_ref().map_or(features, Vec::len)
    }

    /// Those, and the expansion's terms.
    pub fn terms(&self, features: usize) -> usize {
        let own = self.features(features);
        own.saturating_add(self.expansion.terms(own))
    }

    /// The place in the row of one of its own features.
    pub fn place(&self, feature: usize) -> usize {
        self.picked.as_ref().map_or(feature, |picked| picked[feature])
    }
}
