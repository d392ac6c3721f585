//! Shifting and scaling, in f64, before anything is narrowed to f32.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::format::{Persist, persist, stored};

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
}

impl Standardizer {
    pub fn identity(columns: usize) -> Self {
        Self {
            shifts: vec![0.0; columns],
            spreads: vec![1.0; columns],
            factors: vec![1.0; columns],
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
            *spread = (squares * share + (mean - *shift).powi(2)).sqrt();
        }
        self.update_factors();
    }

    /// Gives each column that has no spread the one that `spread(column, shift)` returns.
    pub fn fill_spreads(&mut self, spread: impl Fn(usize, f64) -> f64) {
        // This runs for every row, and a fold with no early exit is vectorised.
        if self.spreads.iter().fold(false, |any, &spread| any | (spread == 0.0)) {
            for column in 0..self.spreads.len() {
                if self.spreads[column] == 0.0 {
                    self.spreads[column] = spread(column, self.shifts[column]);
                }
            }
            self.update_factors();
        }
    }

    /// A column that has never changed takes its first change as its spread. Until then it was 0
    /// on any scale, so nothing that was learned is disturbed.
    pub fn adopt_first_changes(&mut self, row: &[f64]) {
        self.fill_spreads(|column, shift| (row[column] - shift).abs());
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
        Self::Stored { shifts: self.shifts.clone().into(), spreads: self.spreads.clone().into() }
    }

    fn restore(&mut self, stored: Self::Stored) {
        self.shifts = stored.shifts.into();
        self.spreads = stored.spreads.into();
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
    frozen_after: f64,
    seen: f64,
    moments: Moments,
    pub features: Standardizer,
    pub targets: Standardizer,
}
persist!(Scaler => Scaler { seen; moments, features, targets });

impl Scaler {
    /// Starts from the moments of the burn-in, which are empty unless the scale is `Auto`.
    pub fn new(scale: Scale, intercept: bool, features: Moments, targets: &Moments) -> Self {
        let mut scaler = Self {
            scale,
            // Without an intercept, a shift would put one back.
            centred: intercept || scale == Scale::Running,
            follows: true,
            frozen_after: f64::INFINITY,
            seen: 0.0,
            features: Standardizer::identity(features.means.len()),
            targets: Standardizer::identity(targets.means.len()),
            moments: features,
        };
        if scale != Scale::None {
            scaler.features.fit(&scaler.moments, scaler.centred);
        }
        scaler.targets.fit(targets, intercept);
        scaler.targets.fill_spreads(|_, shift| if shift == 0.0 { 1.0 } else { shift.abs() });
        scaler
    }

    /// A copy for one feed. An `exact` learner's fit would be spoiled by coordinates that move.
    pub fn for_feed(&self, exact: bool, frozen_after: u64) -> Self {
        let follows = !exact || self.scale == Scale::Running;
        Self { follows, frozen_after: frozen_after as f64, ..self.clone() }
    }

    /// Takes in the features of a row that has just arrived.
    pub fn observe(&mut self, x: &[f64]) {
        self.seen += 1.0;
        let is_new = self.seen > self.moments.count;
        if self.scale == Scale::None || !is_new || self.seen > self.frozen_after {
            return;
        }
        if self.follows || self.moments.count == 0.0 {
            self.moments.add(x);
            self.features.fit(&self.moments, self.centred);
        } else {
            self.features.adopt_first_changes(x);
        }
    }

    pub fn is_automatic(&self) -> bool {
        self.scale == Scale::Auto
    }

    /// The unit in which errors are summed: the largest of the targets' spreads.
    pub fn error_unit(&self) -> f64 {
        self.targets.spreads.iter().copied().fold(0.0, f64::max)
    }
}
