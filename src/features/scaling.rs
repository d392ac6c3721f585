//! Shifting and scaling, in f64, before anything is narrowed to f32.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::growing_columns::{GrowingColumns, Rescaling};
use super::meters::Meters;
use super::row_chunk::RowChunk;
use super::unscaled_indicators;
use crate::format::{Persist, persist, stored};

/// Values that differ by less than this share of their size are one value, rounded differently.
pub(crate) const ROUNDING: f64 = 1e-14;
/// A column that goes this many times further than ever before was at rest, and had only jitter.
const JUMP: f64 = 1e5;
/// For this many rows after a column first moves, a settling scale keeps it within so many spreads.
const SETTLING_ROWS: u32 = 50;
const SETTLING_SPREADS: f64 = 3.0;

/// How rows are scaled before the learners see them.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Scale {
    /// Not at all.
    None,
    /// Each feature by its mean and variance so far, that row included.
    Running,
    /// Features and target, in the way that suits each learner, starting from the burn-in.
    #[default]
    Auto,
}

/// Welford's running mean and population variance of each column.
#[derive(Clone, Debug)]
pub(crate) struct Moments {
    count: f64,
    means: Vec<f64>,
    squares: Vec<f64>,
}
persist!(Moments => Moments { count, means, squares });

impl Moments {
    pub fn new(columns: usize) -> Self {
        Self { count: 0.0, means: vec![0.0; columns], squares: vec![0.0; columns] }
    }

    /// As if `count` rows had had these means and deviations.
    pub fn of(count: f64, columns: impl Iterator<Item = (f64, f64)>) -> Self {
        let (means, squares) =
            columns.map(|(mean, spread)| (mean, count * spread * spread)).unzip();
        Self { count, means, squares }
    }

    /// Each column's mean and deviation; nothing before the first row.
    pub fn columns(&self) -> impl Iterator<Item = (f64, f64)> {
        let columns = self.means.iter().zip(&self.squares).filter(|_| self.count > 0.0);
        columns.map(|(&mean, squares)| (mean, (squares / self.count).sqrt()))
    }

    pub fn add(&mut self, row: &[f64]) {
        self.count += 1.0;
        let share = 1.0 / self.count;
        for ((mean, squares), &value) in self.means.iter_mut().zip(&mut self.squares).zip(row) {
            let before = value - *mean;
            *mean += before * share;
            *squares += before * (value - *mean);
        }
    }
}

/// A shift and a spread for each column. A column without a spread standardises to 0.
#[derive(Clone, Debug)]
pub(crate) struct Standardizer {
    pub shifts: Vec<f64>,
    pub spreads: Vec<f64>,
    /// One over each spread, or 0.
    pub factors: Vec<f64>,
    /// The greatest distance from each shift that `adopt_changes` has seen.
    reaches: Vec<f64>,
    /// The columns whose spread may still grow, and for how many rows.
    settling: Vec<(usize, u32)>,
}

impl Standardizer {
    pub fn identity(columns: usize) -> Self {
        Self {
            shifts: vec![0.0; columns],
            spreads: vec![1.0; columns],
            factors: vec![1.0; columns],
            reaches: vec![0.0; columns],
            settling: Vec::new(),
        }
    }

    /// Takes each column's mean and deviation or, unless `centred`, 0 and its root mean square.
    pub fn fit(&mut self, moments: &Moments, centred: bool) {
        let share = 1.0 / moments.count.max(1.0);
        let columns = self.shifts.iter_mut().zip(&mut self.spreads);
        for ((shift, spread), (&mean, squares)) in
            columns.zip(moments.means.iter().zip(&moments.squares))
        {
            *shift = if centred { mean } else { 0.0 };
            let found = (squares * share + (mean - *shift).powi(2)).sqrt();
            *spread = if found <= ROUNDING * shift.abs() { 0.0 } else { found };
        }
        self.update_factors();
    }

    /// Gives each column that has no spread the one that `spread(shift)` returns.
    pub fn fill_spreads(&mut self, spread: impl Fn(f64) -> f64) {
        for (own, &shift) in self.spreads.iter_mut().zip(&self.shifts) {
            if *own == 0.0 {
                *own = spread(shift);
            }
        }
        self.update_factors();
    }

    /// Gives a column a new spread when it first moves, and tells `changed` the column and its old
    /// spread. If it never changed before, that is its change: it was 0 on any scale, so nothing that
    /// was learned is disturbed. If it had jitter, that is its change over `jump`.
    #[inline]
    pub fn adopt_changes(
        &mut self,
        row: &[f64],
        jump: impl Fn() -> f64,
        mut changed: impl FnMut(usize, f64),
    ) {
        let distances = row.iter().zip(&self.shifts).map(|(value, shift)| (value - shift).abs());
        // This runs for every row, and a fold with no early exit is vectorised.
        if !distances
            .clone()
            .zip(&self.reaches)
            .fold(false, |any, (far, &reach)| any | (far > reach))
        {
            return;
        }
        for (column, (distance, reach)) in distances.zip(&mut self.reaches).enumerate() {
            let spread = self.spreads[column];
            let least = if spread == 0.0 {
                ROUNDING * self.shifts[column].abs()
            } else {
                JUMP * reach.max(spread)
            };
            if distance > least {
                self.spreads[column] = if spread == 0.0 { distance } else { distance / jump() };
                self.factors[column] = 1.0 / self.spreads[column];
                changed(column, spread);
            }
            *reach = reach.max(distance);
        }
    }

    /// As `adopt_changes`, but a new spread grows for a few rows, since a first change may be slight
    /// and a network cannot take values far beyond its scale.
    #[inline]
    pub fn settle_on_changes(&mut self, row: &[f64], mut changed: impl FnMut(usize, f64)) {
        let mut settling = std::mem::take(&mut self.settling);
        settling.retain_mut(|&mut (column, ref mut rows_left)| {
            let spread = (row[column] - self.shifts[column]).abs() / SETTLING_SPREADS;
            if spread > self.spreads[column] {
                changed(column, std::mem::replace(&mut self.spreads[column], spread));
                self.factors[column] = 1.0 / spread;
            }
            *rows_left -= 1;
            *rows_left > 0
        });
        let begin = |column, old| {
            settling.push((column, SETTLING_ROWS));
            changed(column, old);
        };
        self.adopt_changes(row, || 1.0, begin);
        self.settling = settling;
    }

    pub fn set(&mut self, column: usize, shift: f64, spread: f64) {
        (self.shifts[column], self.spreads[column]) = (shift, spread);
        self.factors[column] = if spread > 0.0 { 1.0 / spread } else { 0.0 };
    }

    pub fn apply(&self, row: &[f64]) -> impl Iterator<Item = f64> {
        let columns = self.shifts.iter().zip(&self.factors);
        row.iter().zip(columns).map(|(value, (shift, factor))| (value - shift) * factor)
    }

    /// Takes a standardised row back to its own units. Any further numbers are variances of each
    /// column in turn.
    pub fn undo(&self, values: &mut [f64]) {
        let (row, variances) = values.split_at_mut(self.shifts.len());
        for ((value, spread), shift) in row.iter_mut().zip(&self.spreads).zip(&self.shifts) {
            *value = *value * spread + shift;
        }
        for (variance, spread) in variances.iter_mut().zip(self.spreads.iter().cycle()) {
            *variance *= spread * spread;
        }
    }

    fn update_factors(&mut self) {
        for (factor, &spread) in self.factors.iter_mut().zip(&self.spreads) {
            *factor = if spread > 0.0 { 1.0 / spread } else { 0.0 };
        }
    }
}

impl Persist for Standardizer {
    type Stored = stored::Standardizer;

    fn store(&self) -> Self::Stored {
        Self::Stored {
            shifts: self.shifts.clone().into(),
            spreads: self.spreads.clone().into(),
            reaches: Some(self.reaches.clone().into()),
            settling: self.settling.clone(),
        }
    }

    fn restore(&mut self, stored: Self::Stored) {
        self.shifts = stored.shifts.into();
        self.spreads = stored.spreads.into();
        self.settling = stored.settling;
        // How far a column had gone is not known from before format 3.
        let unknown =
            self.spreads.iter().map(|&spread| if spread > 0.0 { f64::INFINITY } else { 0.0 });
        self.reaches = stored.reaches.map_or_else(|| unknown.collect(), Vec::from);
        self.update_factors();
    }
}

/// The last stage of a pipeline. Each feed has its own, since it scales a row again whenever the
/// row is used, and since learners differ in whether their coordinates may move.
#[derive(Clone, Debug)]
pub(crate) struct Scaler {
    scale: Scale,
    centred: bool,
    /// Whether it follows the rows after those that it was fitted to.
    follows: bool,
    seen: f64,
    moments: Moments,
    /// The features that are left as they are.
    indicators: Vec<usize>,
    growing: GrowingColumns,
    /// To be subtracted from a row before anything else here is given it.
    pub meters: Meters,
    pub features: Standardizer,
    pub targets: Standardizer,
}
persist!(Scaler => Scaler { seen, indicators; moments, growing, meters, features, targets });

impl Scaler {
    /// Starts from the burn-in, which is empty unless the scale is `Auto`, and from the targets of
    /// its first `known` rows.
    pub fn new(
        scale: Scale,
        intercept: bool,
        burn_in: &RowChunk,
        known: usize,
        meters: Meters,
    ) -> Self {
        let burn_in = &meters.subtract(burn_in.slice(0..burn_in.len()));
        let mut features = Moments::new(burn_in.features);
        let mut targets = Moments::new(burn_in.targets);
        burn_in.iter().for_each(|row| features.add(row.x));
        burn_in.iter().take(known).for_each(|row| targets.add(row.y));
        let mut scaler = Self {
            scale,
            // Without an intercept, a shift would put one back.
            centred: intercept || scale == Scale::Running,
            follows: true,
            indicators: unscaled_indicators::find(burn_in),
            growing: GrowingColumns::default(),
            meters,
            seen: 0.0,
            features: Standardizer::identity(features.means.len()),
            targets: Standardizer::identity(targets.means.len()),
            moments: features,
        };
        if scale != Scale::None {
            scaler.fit_features();
        }
        scaler.targets.fit(&targets, intercept);
        scaler.targets.fill_spreads(|shift| if shift == 0.0 { 1.0 } else { shift.abs() });
        scaler
    }

    /// The same, but a column that outgrows the burn-in is rescaled in steps, with its weights.
    pub fn carrying_over(self) -> Self {
        Self { growing: GrowingColumns::new(&self.features), ..self }
    }

    /// A copy for one feed. An `exact` learner's fit would be spoiled by coordinates that move.
    pub fn for_feed(&self, exact: bool) -> Self {
        Self { follows: !exact || self.scale == Scale::Running, ..self.clone() }
    }

    /// Takes in the features of a row that has just arrived, and is to be learned. Adds to
    /// `changes` those that the learners' weights must be carried over.
    pub fn observe(&mut self, x: &[f64], changes: &mut Vec<Rescaling>) {
        self.seen += 1.0;
        let is_new = self.seen > self.moments.count;
        if self.scale == Scale::None || !is_new {
            return;
        }
        if self.follows || self.moments.count == 0.0 {
            unscaled_indicators::check(&mut self.indicators, x, &self.features);
            if self.scale == Scale::Auto && self.moments.count > 0.0 {
                // Its long rest would make a column that starts to move seem large for a long time.
                let Moments { count, means, squares } = &mut self.moments;
                let moved = |column: usize, _| {
                    let distance = (x[column] - means[column]).abs();
                    squares[column] = *count * distance * distance;
                    self.growing.restart(column, distance);
                };
                self.features.adopt_changes(x, || 1.0, moved);
                self.growing.find(x, &self.features);
            }
            self.moments.add(x);
            self.fit_features();
            self.growing.hold(x, &mut self.features, changes);
        } else {
            // At that size, all that was learned from the jitter weighs as much as one new row.
            self.features.adopt_changes(x, || self.seen.sqrt(), |_, _| {});
        }
    }

    fn fit_features(&mut self) {
        self.features.fit(&self.moments, self.centred);
        unscaled_indicators::leave_unscaled(&self.indicators, &mut self.features);
    }

    pub fn is_automatic(&self) -> bool {
        self.scale == Scale::Auto
    }

    /// The unit in which errors are summed: the largest of the targets' spreads.
    pub fn error_unit(&self) -> f64 {
        self.targets.spreads.iter().copied().fold(0.0, f64::max)
    }
}
