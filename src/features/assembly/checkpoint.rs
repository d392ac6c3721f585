//! An assembler as a checkpoint holds it. Its layout is stored too, since that came from the input.

use std::sync::Arc;

use super::past::Past;
use super::target_encoding::TargetEncoding;
use super::{Assembler, EpisodeCells, Origin};
use crate::format::{Persist, stored};
use crate::source::{Levels, Meaning, SeriesNames, UnknownValue, WantedColumn};

impl Persist for Assembler {
    type Stored = stored::Assembler;

    fn store(&self) -> Self::Stored {
        let inputs = self.inputs.iter().map(|origin| match origin.clone() {
            Origin::Cells(cells) => stored::Origin::Cells(cells),
            Origin::Lag { cell, lag } => stored::Origin::Lag { cell, lag },
            Origin::OneHot { cell, levels, lag } => stored::Origin::OneHot { cell, levels, lag },
            Origin::Encoded { cell, lag, encoding } => {
                stored::Origin::Encoded { cell, lag, encoding: encoding.store() }
            }
            Origin::Calendar(cycle) => stored::Origin::Calendar(cycle),
            Origin::Unused(_) => unreachable!("only a copy for predicting leaves features out"),
        });
        let episodes = self.episodes.as_deref().cloned().map(|cells| {
            let EpisodeCells {
                action, terminals, timeouts, environments, autoreset, jumps, ..
            } = cells;
            let rules = stored::ResetRules {
                action,
                terminals,
                timeouts,
                environments,
                autoreset,
                jumps,
                environment: self.current,
                after_end: self.after_end.clone(),
                crossings: self.crossings,
            };
            let EpisodeCells { next_state, reward, ends, episode, .. } = cells;
            stored::EpisodeCells { next_state, reward, ends, episode, rules }
        });
        let pasts = self.pasts.iter().map(|&Past { ref history, depth, step, time }| {
            let history = history.iter().map(|values| Vec::from(values.clone()).into()).collect();
            stored::Past { history, depth, step, time }
        });
        let Self { clock, series, rows, skipped_steps, .. } = *self;
        Self::Stored {
            timeline: Some(stored::Timeline {
                clock,
                series,
                pasts: pasts.collect(),
                rows,
                skipped_steps,
            }),
            wanted: self.wanted.iter().map(store_column).collect(),
            inputs: inputs.collect(),
            targets: self.targets,
            weight: self.weight,
            episodes,
            history: Vec::new(),
            previous: self.previous.clone().into(),
            depth: 0,
            unset_levels: self.unset_levels,
            incomplete: self.incomplete,
            carried: self.carried,
        }
    }

    fn restore(&mut self, stored: Self::Stored) {
        let inputs = stored.inputs.into_iter().map(|origin| match origin {
            stored::Origin::Cells(cells) => Origin::Cells(cells),
            stored::Origin::Lag { cell, lag } => Origin::Lag { cell, lag },
            stored::Origin::OneHot { cell, levels, lag } => Origin::OneHot { cell, levels, lag },
            stored::Origin::Encoded { cell, lag, encoding } => {
                Origin::Encoded { cell, lag, encoding: TargetEncoding::load(encoding).into() }
            }
            stored::Origin::Calendar(cycle) => Origin::Calendar(cycle),
        });
        let rules = stored.episodes.as_ref().map(|cells| cells.rules.clone()).unwrap_or_default();
        let episodes = stored.episodes.map(
            |stored::EpisodeCells { next_state, reward, ends, episode, rules }| {
                let stored::ResetRules {
                    action,
                    terminals,
                    timeouts,
                    environments,
                    autoreset,
                    jumps,
                    ..
                } = rules;
                let environments = environments.max(1);
                Arc::new(EpisodeCells {
                    action,
                    next_state,
                    reward,
                    ends,
                    terminals,
                    timeouts,
                    episode,
                    environments,
                    autoreset,
                    jumps,
                })
            },
        );
        let wanted = stored.wanted.into_iter().map(restore_column).collect();
        // Before format 4 there was one past, which had no times.
        let stored::Timeline { clock, series, pasts, rows, skipped_steps } =
            stored.timeline.unwrap_or_else(|| {
                let past = stored::Past {
                    history: stored.history,
                    depth: stored.depth,
                    step: 0,
                    time: 0.0,
                };
                stored::Timeline { pasts: vec![past], ..Default::default() }
            });
        let pasts = pasts.into_iter().map(|stored::Past { history, depth, step, time }| Past {
            history: history.into_iter().map(|values| values.0.into()).collect(),
            depth,
            step,
            time,
        });
        *self = Self {
            clock,
            series,
            pasts: pasts.collect(),
            rows,
            skipped_steps,
            weight: stored.weight,
            episodes,
            previous: stored.previous.into(),
            current: rules.environment,
            after_end: rules.after_end,
            crossings: rules.crossings,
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
        Meaning::Time(format) => stored::Meaning::Time(format.into()),
        Meaning::TimeOfDay => stored::Meaning::TimeOfDay,
        Meaning::Series(names) => stored::Meaning::Series(names.names()),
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
        stored::Meaning::Time(format) => Meaning::Time(format.into()),
        stored::Meaning::TimeOfDay => Meaning::TimeOfDay,
        stored::Meaning::Series(names) => Meaning::Series(SeriesNames::from_names(names)),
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
