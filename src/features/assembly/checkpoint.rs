//! An assembler as a checkpoint holds it. Its layout is stored too, since that came from the input.

use super::{Assembler, EpisodeCells, Origin};
use crate::format::{Persist, stored};
use crate::source::{Levels, Meaning, UnknownValue, WantedColumn};

impl Persist for Assembler {
    type Stored = stored::Assembler;

    fn store(&self) -> Self::Stored {
        let inputs = self.inputs.iter().map(|origin| match origin.clone() {
            Origin::Cells(cells) => stored::Origin::Cells(cells),
            Origin::Lag { cell, lag } => stored::Origin::Lag { cell, lag },
            Origin::OneHot { cell, levels } => stored::Origin::OneHot { cell, levels },
        });
        let episodes =
            self.episodes.clone().map(|EpisodeCells { next_state, reward, ends, episode }| {
                stored::EpisodeCells { next_state, reward, ends, episode }
            });
        Self::Stored {
            wanted: self.wanted.iter().map(store_column).collect(),
            inputs: inputs.collect(),
            targets: self.targets,
            weight: self.weight,
            episodes,
            history: self.history.iter().map(|values| Vec::from(values.clone()).into()).collect(),
            previous: self.previous.clone().into(),
            depth: self.depth,
            unset_levels: self.unset_levels,
            incomplete: self.incomplete,
            carried: self.carried,
        }
    }

    fn restore(&mut self, stored: Self::Stored) {
        let inputs = stored.inputs.into_iter().map(|origin| match origin {
            stored::Origin::Cells(cells) => Origin::Cells(cells),
            stored::Origin::Lag { cell, lag } => Origin::Lag { cell, lag },
            stored::Origin::OneHot { cell, levels } => Origin::OneHot { cell, levels },
        });
        let episodes =
            stored.episodes.map(|stored::EpisodeCells { next_state, reward, ends, episode }| {
                EpisodeCells { next_state, reward, ends, episode }
            });
        let wanted = stored.wanted.into_iter().map(restore_column).collect();
        *self = Self {
            weight: stored.weight,
            episodes,
            history: stored.history.into_iter().map(|values| values.0.into()).collect(),
            previous: stored.previous.into(),
            depth: stored.depth,
            unset_levels: stored.unset_levels,
            incomplete: stored.incomplete,
            carried: stored.carried,
            ..Self::new(wanted, inputs.collect(), stored.targets)
        };
    }
}

fn store_column(wanted: &WantedColumn) -> stored::WantedColumn {
    let meaning = match wanted.meaning.clone() {
        Meaning::Number => stored::Meaning::Number,
        Meaning::Weight => stored::Meaning::Weight,
        Meaning::Identity => stored::Meaning::Identity,
        Meaning::Time(_) | Meaning::TimeOfDay | Meaning::Series(_) => {
            unreachable!("no run wants times or series")
        }
        Meaning::Level(levels, unknown) => stored::Meaning::Level(
            match levels {
                Levels::Text(names, numbers) => stored::Levels::Text(names, numbers),
                Levels::Numbers(values) => stored::Levels::Numbers(values),
            },
            match unknown {
                UnknownValue::Refuse => stored::UnknownValue::Refuse,
                _ => stored::UnknownValue::Missing,
            },
        ),
    };
    stored::WantedColumn { column: wanted.column, meaning }
}

fn restore_column(stored: stored::WantedColumn) -> WantedColumn {
    let meaning = match stored.meaning {
        stored::Meaning::Number => Meaning::Number,
        stored::Meaning::Weight => Meaning::Weight,
        stored::Meaning::Identity => Meaning::Identity,
        stored::Meaning::Level(levels, unknown) => Meaning::Level(
            match levels {
                stored::Levels::Text(names, numbers) => Levels::Text(names, numbers),
                stored::Levels::Numbers(values) => Levels::Numbers(values),
            },
            match unknown {
                stored::UnknownValue::Refuse => UnknownValue::Refuse,
                stored::UnknownValue::Missing => UnknownValue::Missing,
            },
        ),
    };
    WantedColumn { column: stored.column, meaning }
}
