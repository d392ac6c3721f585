//! Rows of features and targets, as they pass from stage to stage.

use std::borrow::Cow;
use std::ops::Range;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use crate::format::{Persist, stored};

/// One row.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub x: &'a [f64],
    pub y: &'a [f64],
    pub weight: f64,
}

impl Row<'_> {
    pub fn is_labelled(&self) -> bool {
        !self.y.iter().any(|y| y.is_nan())
    }

    /// Any other row is neither scored nor learned, and changes no stage of the pipeline.
    #[inline]
    pub fn is_learned(&self) -> bool {
        self.weight > 0.0 && self.is_labelled()
    }
}

/// Where a row stands in a table that has times or series.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp {
    /// How many of the table's rows came before it.
    pub row: u64,
    pub series: u32,
    /// Its step of time or, without times, its number within its series.
    pub step: u64,
    /// Whether it is in its own series' burn-in, where several series share the learners.
    pub in_burn_in: bool,
}

/// Consecutive rows, borrowed or owned. Each array holds row after row.
#[derive(Clone, Debug)]
pub struct RowChunk<'a> {
    pub features: usize,
    pub targets: usize,
    pub x: Cow<'a, [f64]>,
    pub y: Cow<'a, [f64]>,
    /// Empty if every row has a weight of 1.
    pub weights: Cow<'a, [f64]>,
    /// Empty without times and series.
    pub stamps: Cow<'a, [Stamp]>,
}

impl RowChunk<'_> {
    pub fn empty(features: usize, targets: usize) -> Self {
        let [x, y, weights] = Default::default();
        Self { features, targets, x, y, weights, stamps: Cow::default() }
    }

    pub fn len(&self) -> usize {
        self.y.len() / self.targets
    }

    #[inline]
    pub fn row(&self, index: usize) -> Row<'_> {
        Row {
            x: &self.x[index * self.features..][..self.features],
            y: &self.y[index * self.targets..][..self.targets],
            weight: self.weights.get(index).copied().unwrap_or(1.0),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.len()).map(|index| self.row(index))
    }

    /// Whether every row [is learned](Row::is_learned).
    pub fn is_all_learned(&self) -> bool {
        // Folds with no early exit are vectorised.
        self.y.iter().fold(true, |all, y| all & !y.is_nan())
            && self.weights.iter().fold(true, |all, &weight| all & (weight > 0.0))
    }

    /// Those of `rows` that it has.
    pub fn slice(&self, rows: Range<usize>) -> RowChunk<'_> {
        let end = rows.end.min(self.len());
        let start = rows.start.min(end);
        RowChunk {
            x: self.x[start * self.features..end * self.features].into(),
            y: self.y[start * self.targets..end * self.targets].into(),
            weights: self.weights.get(start..end).unwrap_or_default().into(),
            stamps: self.stamps.get(start..end).unwrap_or_default().into(),
            ..*self
        }
    }

    pub fn append(&mut self, more: &RowChunk) {
        if !self.weights.is_empty() || !more.weights.is_empty() {
            let rows = self.len();
            self.weights.to_mut().resize(rows, 1.0);
            self.weights.to_mut().extend(more.iter().map(|row| row.weight));
        }
        self.x.to_mut().extend_from_slice(&more.x);
        self.y.to_mut().extend_from_slice(&more.y);
        self.stamps.to_mut().extend_from_slice(&more.stamps);
    }

    /// The rows at these places: each a chunk's number, and a row's in it.
    pub fn gathered(chunks: &[RowChunk], places: &[(u32, u32)]) -> RowChunk<'static> {
        let RowChunk { features, targets, .. } = chunks[0];
        let [mut x, mut y] =
            [features, targets].map(|width| Vec::with_capacity(width * places.len()));
        let (mut weights, mut stamps) = (Vec::new(), Vec::with_capacity(places.len()));
        for &(chunk, place) in places {
            let (chunk, place) = (&chunks[chunk as usize], place as usize);
            x.extend_from_slice(chunk.row(place).x);
            y.extend(chunk.row(place).y.iter().copied());
            weights.extend(chunk.weights.get(place));
            stamps.extend(chunk.stamps.get(place));
        }
        RowChunk {
            features,
            targets,
            x: x.into(),
            y: y.into(),
            weights: weights.into(),
            stamps: stamps.into(),
        }
    }

    /// The rows with these numbers.
    pub fn picked(&self, rows: impl IntoIterator<Item = usize>) -> RowChunk<'static> {
        let places: Vec<(u32, u32)> = rows.into_iter().map(|row| (0, row as u32)).collect();
        Self::gathered(std::slice::from_ref(self), &places)
    }

    pub fn shuffled(&self, seed: u64) -> RowChunk<'static> {
        let mut order = Vec::from_iter(0..self.len());
        order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        self.picked(order)
    }

    /// As `to_owned`, but it copies only what is borrowed.
    pub fn into_owned(self) -> RowChunk<'static> {
        let Self { features, targets, x, y, weights, stamps } = self;
        let [x, y, weights] = [x, y, weights].map(|values| values.into_owned().into());
        RowChunk { features, targets, x, y, weights, stamps: stamps.into_owned().into() }
    }

    pub fn to_owned(&self) -> RowChunk<'static> {
        let mut copy = RowChunk::empty(self.features, self.targets);
        copy.append(self);
        copy
    }
}

impl Persist for RowChunk<'_> {
    type Stored = stored::RowChunk;

    fn store(&self) -> Self::Stored {
        let [x, y, weights] =
            [&self.x, &self.y, &self.weights].map(|values| values.to_vec().into());
        let stamps = self.stamps.iter().flat_map(|stamp| {
            [stamp.row, stamp.series.into(), stamp.step, stamp.in_burn_in.into()]
        });
        Self::Stored { x, y, weights, stamps: stamps.collect::<Vec<_>>().into() }
    }

    fn restore(&mut self, Self::Stored { x, y, weights, stamps }: Self::Stored) {
        [self.x, self.y, self.weights] = [x, y, weights].map(|values| values.0.into());
        let stamp = |&[row, series, step, in_burn_in]: &[u64; 4]| Stamp {
            row,
            series: series as u32,
            step,
            in_burn_in: in_burn_in != 0,
        };
        self.stamps = stamps.0.as_chunks().0.iter().map(stamp).collect();
    }
}
