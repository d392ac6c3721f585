//! The features that a sweep is asked for or proposes, moved back to when they are known, and laid
//! out in one row for all its learners.

use std::collections::HashMap;

use super::timeline::Timeline;
use crate::columns::name_lookup::NameIndex;
use crate::columns::selection::{Lags, SelectedColumns, lagged_features};
use crate::error::{Result, fail};
use crate::features::assembly::clock::Cycle;
use crate::features::assembly::target_encoding::TargetEncoding;
use crate::features::assembly::{Assembler, Origin};
use crate::format::stored::EncodedTarget;
use crate::limits;
use crate::source::{Levels, Meaning, UnknownValue, WantedColumn};
use crate::table_shape::{FEATURE_SET, FeatureAxis, FeatureSet, TableShape, TargetLag};

/// The word for a set without lags.
const NO_LAGS: &str = "none";
/// A lag is proposed only if a usual series is this many times as long.
const LENGTH_PER_LAG: u64 = 3;

/// Where one feature comes from, or one for each level or part. They come in this order in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wish {
    Column { column: usize, lag: usize },
    OneHot { column: usize, lag: usize },
    Encoded { column: usize, lag: usize },
    Calendar(Cycle),
}

#[derive(Clone)]
pub struct WishedSet {
    word: String,
    wishes: Vec<Wish>,
    as_changes: bool,
}

#[derive(Clone, Default)]
pub struct Wishes {
    /// What every learner takes.
    fixed: Vec<Wish>,
    /// For each setting that chooses among sets: its name, and those.
    axes: Vec<(String, Vec<WishedSet>)>,
}

impl Wishes {
    /// `lag_axes` have each column's name, and its sets of lags as they are spelt.
    pub fn new(
        selected: &SelectedColumns,
        lag_axes: &[(String, Vec<String>)],
        index: &NameIndex,
    ) -> Result<Self> {
        let as_wish = |&(column, lag): &(usize, usize)| Wish::Column { column, lag };
        let one_hot = selected.one_hot.iter().map(|&column| Wish::OneHot { column, lag: 0 });
        let encoded = selected.encoded.iter().map(|&column| Wish::Encoded { column, lag: 0 });
        let mut found = Self {
            fixed: selected.features.iter().map(as_wish).chain(one_hot).chain(encoded).collect(),
            axes: Vec::new(),
        };
        for (column, words) in lag_axes {
            let set = |word: &String| {
                let lags =
                    if word == NO_LAGS { Some(Vec::new()) } else { Lags::list(column, word) };
                let Some(lags) = lags else {
                    fail!(
                        Invalid,
                        "lags:{column} takes sets such as 1, 1-3, 1-3+24 or {NO_LAGS}, not {word:?}"
                    );
                };
                let lags = lagged_features(&lags, index)?;
                if lags.iter().any(|&(column, lag)| lag == 0 && selected.targets.contains(&column))
                {
                    fail!(
                        Invalid,
                        "{column:?} is the target, so lags:{column} takes lags from 1, not {word:?}"
                    );
                }
                Ok(WishedSet {
                    word: word.clone(),
                    wishes: lags.iter().map(as_wish).collect(),
                    as_changes: false,
                })
            };
            found
                .axes
                .push((format!("lags:{column}"), words.iter().map(set).collect::<Result<_>>()?));
        }
        Ok(found)
    }

    /// Adds the sets that a sweep tries by itself. The `lagged` targets are known from `first_lag` on.
    pub fn propose(
        &mut self,
        lagged: &[usize],
        first_lag: usize,
        timeline: &Timeline,
        is_numeric: bool,
    ) {
        let fits = |lag: usize| {
            lag <= limits::LAG
                && timeline.length.is_none_or(|rows| LENGTH_PER_LAG * lag as u64 <= rows)
        };
        let of_targets = |lags: &[usize]| -> Vec<Wish> {
            lagged
                .iter()
                .flat_map(|&column| lags.iter().map(move |&lag| Wish::Column { column, lag }))
                .collect()
        };
        let latest =
            |count| (first_lag..first_lag + count).filter(|&lag| lag == first_lag || fits(lag));
        let recent: Vec<usize> = latest(3).collect();
        let mut longer = recent.clone();
        for &season in &timeline.seasons {
            let same = first_lag.next_multiple_of(season);
            // The same time of earlier seasons, and what the latest values were a season ago.
            let before = if season == timeline.seasons[0] { same + season } else { same };
            let lags =
                [same - 1, same, same + 1, before, first_lag + season, first_lag + season + 1];
            longer.extend(lags.into_iter().filter(|&lag| lag >= first_lag && fits(lag)));
        }
        let is_seasonal = longer.len() > recent.len();
        longer.extend(latest(if is_seasonal { 0 } else { 12 }));
        longer.sort_unstable();
        longer.dedup();
        let calendar = timeline.cycles().into_iter().map(Wish::Calendar);
        let all: Vec<Wish> = of_targets(&longer).into_iter().chain(calendar).collect();
        let mut sets: Vec<WishedSet> = Vec::new();
        for (word, wishes, as_changes) in [
            ("recent", of_targets(&recent), false),
            (if is_seasonal { "seasonal" } else { "longer" }, of_targets(&longer), false),
            ("calendar", all.clone(), false),
            ("changes", all, is_numeric),
        ] {
            if sets.last().is_none_or(|last| last.wishes != wishes || as_changes) {
                sets.push(WishedSet { word: word.into(), wishes, as_changes });
            }
        }
        self.axes.push((FEATURE_SET.into(), sets));
    }

    fn all(&self) -> impl Iterator<Item = Wish> {
        let sets = self.axes.iter().flat_map(|(_, sets)| sets);
        self.fixed.iter().chain(sets.flat_map(|set| &set.wishes)).copied()
    }

    /// The longest lag that `unknown_for` moves, if it moves any.
    pub fn longest_moved(&self, unknown_for: impl Fn(usize) -> Option<usize>) -> Option<usize> {
        self.all().filter(|&wish| wish.moved(&unknown_for) != wish).map(Wish::lag).max()
    }

    /// The same, with each wish `moved`.
    pub fn moved(mut self, unknown_for: impl Fn(usize) -> Option<usize>) -> Self {
        let sets = self.axes.iter_mut().flat_map(|(_, sets)| sets);
        for wish in self.fixed.iter_mut().chain(sets.flat_map(|set| &mut set.wishes)) {
            *wish = wish.moved(&unknown_for);
        }
        self
    }
}

impl Wish {
    fn lag(self) -> usize {
        match self {
            Self::Column { lag, .. } | Self::OneHot { lag, .. } | Self::Encoded { lag, .. } => lag,
            Self::Calendar(_) => 0,
        }
    }

    /// `unknown_for` gives the longest lag at which a column is still unknown. A lag up to that one
    /// moves back by as much, so that lags 0 and 1 become the latest that is known.
    pub fn moved(mut self, unknown_for: impl Fn(usize) -> Option<usize>) -> Self {
        if let Self::Column { column, lag }
        | Self::OneHot { column, lag }
        | Self::Encoded { column, lag } = &mut self
            && let Some(longest) = unknown_for(*column).filter(|longest| *lag <= *longest)
        {
            *lag = (*lag).max(1).saturating_add(longest);
        }
        self
    }
}

/// What the columns of a sweep stand for.
pub struct Meanings<'a> {
    pub selected: &'a SelectedColumns,
    pub classes: &'a Option<Levels>,
    /// For each of the selected one-hot columns.
    pub levels: &'a [Levels],
    pub timeline: &'a Timeline,
}

/// One row with every feature that is wished for.
pub struct RowLayout {
    pub assembler: Assembler,
    /// In the row's order, each with its first feature and how many it has.
    pub places: Vec<(Wish, usize, usize)>,
    pub table: TableShape,
}

impl RowLayout {
    pub fn new(
        wishes: &Wishes,
        Meanings { selected, classes, levels, timeline }: &Meanings,
    ) -> Result<Self> {
        let mut seen = std::collections::HashSet::new();
        let mut order: Vec<Wish> = wishes.all().filter(|&wish| seen.insert(wish)).collect();
        if order.iter().any(|wish| wish.lag() > limits::LAG) {
            fail!(
                Invalid,
                "the `delay` or the `horizon` takes the `lags` past the limit of {}",
                limits::LAG
            );
        }
        order.sort_by_key(|wish| match wish {
            Wish::Column { .. } => 0,
            Wish::OneHot { .. } => 1,
            Wish::Encoded { .. } => 2,
            Wish::Calendar(_) => 3,
        });

        let mut wanted = Vec::new();
        let mut want = |column: usize, meaning: Meaning| {
            wanted.push(WantedColumn { column, meaning });
            wanted.len() - 1
        };
        let target_meaning = (*classes)
            .clone()
            .map_or(Meaning::Number, |classes| Meaning::Level(classes, UnknownValue::Refuse));
        let mut cells: HashMap<usize, usize> = selected
            .targets
            .iter()
            .map(|&column| (column, want(column, target_meaning.clone())))
            .collect();
        // A target's lags come from its own cell, so that a free run can put predictions there.
        cells.retain(|_, _| !matches!(classes, Some(Levels::Numbers(_))));
        let weight = selected.weight.map(|column| want(column, Meaning::Weight));

        let mut table = TableShape::default();
        let (mut inputs, mut places) = (Vec::new(), Vec::new());
        let mut first = 0;
        for wish in order {
            let origin = match wish {
                Wish::Column { column, lag } => {
                    let cell =
                        *cells.entry(column).or_insert_with(|| want(column, Meaning::Number));
                    if cell < selected.targets.len() && classes.is_none() {
                        table.target_lags.push(TargetLag { feature: first, target: cell, lag });
                    }
                    if lag > 0 { Origin::Lag { cell, lag } } else { Origin::Cells(cell..cell + 1) }
                }
                Wish::OneHot { column, lag } => {
                    let own = selected.one_hot.iter().zip(*levels).find(|own| *own.0 == column);
                    let levels = own.expect("only selected columns are one-hot").1;
                    let cell = want(column, Meaning::Level(levels.clone(), UnknownValue::Missing));
                    Origin::OneHot { cell, levels: levels.len(), lag }
                }
                Wish::Encoded { column, lag } => {
                    let target = match classes {
                        Some(classes) => EncodedTarget::Classes(classes.len()),
                        None => EncodedTarget::Numbers(selected.targets.len()),
                    };
                    let encoding = TargetEncoding::new(target).into();
                    Origin::Encoded { cell: want(column, Meaning::Identity), lag, encoding }
                }
                Wish::Calendar(cycle) => Origin::Calendar(cycle),
            };
            places.push((wish, first, origin.features()));
            first += origin.features();
            match (inputs.last_mut(), origin) {
                (Some(Origin::Cells(cells)), Origin::Cells(more)) if cells.end == more.start => {
                    cells.end = more.end
                }
                (_, origin) => inputs.push(origin),
            }
        }
        let first_cell = wanted.len();
        wanted.extend(timeline.wanted.iter().cloned());
        let last_cell = wanted.len() - 1;
        let mut assembler = Assembler::new(wanted, inputs, selected.targets.len());
        assembler.weight = weight;
        assembler.carried = Some(0);
        assembler.series = selected.series.map(|_| last_cell);
        assembler.clock = timeline.clock;
        if let Some(clock) = &mut assembler.clock {
            clock.cell += first_cell;
            clock.time_of_day = clock.time_of_day.map(|cell| cell + first_cell);
        }

        let ranges: HashMap<Wish, _> =
            places.iter().map(|&(wish, first, count)| (wish, first..first + count)).collect();
        let features =
            |wishes: &[Wish]| wishes.iter().flat_map(|wish| ranges[wish].clone()).collect();
        for (name, sets) in &wishes.axes {
            let sets = sets.iter().map(|set| FeatureSet {
                word: set.word.clone(),
                features: features(&set.wishes),
                longest_lag: set.wishes.iter().map(|wish| wish.lag()).max().unwrap_or(0),
                as_changes: set.as_changes,
            });
            table.feature_axes.push(FeatureAxis { name: name.clone(), sets: sets.collect() });
            table.fixed_features = features(&wishes.fixed);
        }
        Ok(Self { assembler, places, table })
    }

    /// The places here of the features that are at `of` in the row that was `asked` for.
    pub fn places_of(
        &self,
        of: &[usize],
        asked: &Self,
        unknown_for: impl Fn(usize) -> Option<usize>,
    ) -> Vec<usize> {
        let firsts: HashMap<Wish, usize> =
            self.places.iter().map(|&(wish, first, _)| (wish, first)).collect();
        let moved = of.iter().map(|&feature| {
            let (wish, first, _) =
                asked.places[asked.places.partition_point(|place| place.1 <= feature) - 1];
            firsts[&wish.moved(&unknown_for)] + feature - first
        });
        let mut moved: Vec<usize> = moved.collect();
        moved.sort_unstable();
        moved.dedup();
        moved
    }
}
