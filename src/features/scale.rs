//! Shifting and scaling, in f64, before anything is narrowed to f32.

use serde::{Deserialize, Serialize};

use crate::features::rows::Rows;
use crate::task::Task;

/// How rows are scaled before the learners see them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scale {
    /// Not at all.
    None,
    /// Each feature by its mean and variance so far, that row included.
    Running,
    /// Features and target, in the way that suits each learner, starting from the burn-in.
    #[default]
    Auto,
}

impl Scale {
    /// Every way.
    pub const ALL: [Self; 3] = [Self::None, Self::Running, Self::Auto];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Running => "running",
            Self::Auto => "auto",
        }
    }
}

/// Welford's running mean and population variance of each column.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Moments {
    pub count: f64,
    pub means: Vec<f64>,
    pub squares: Vec<f64>,
}

impl Moments {
    pub fn new(columns: usize) -> Self {
        Self { count: 0.0, means: vec![0.0; columns], squares: vec![0.0; columns] }
    }

    pub fn take(&mut self, row: &[f64]) {
        self.count += 1.0;
        let share = 1.0 / self.count;
        for ((mean, squares), &value) in self.means.iter_mut().zip(&mut self.squares).zip(row) {
            let before = value - *mean;
            *mean += before * share;
            *squares += before * (value - *mean);
        }
    }

    /// Each column's shift and spread: its mean and deviation, or 0 and its root mean square.
    pub fn standards(&self, centred: bool) -> impl Iterator<Item = (f64, f64)> {
        let share = 1.0 / self.count.max(1.0);
        self.means.iter().zip(&self.squares).map(move |(&mean, &squares)| {
            let (shift, offset) = if centred { (mean, 0.0) } else { (0.0, mean) };
            (shift, (squares * share + offset * offset).sqrt())
        })
    }
}

/// What `Scale::Auto` learns from the start of the burn-in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Calibration {
    features: Moments,
    /// Each target's shift and spread.
    pub targets: Vec<(f64, f64)>,
}

impl Calibration {
    /// The most values that are held back to calibrate on.
    const HELD_VALUES: u64 = 1 << 22;

    /// How many of the first rows it needs.
    pub fn rows(task: &Task) -> usize {
        let most = (Self::HELD_VALUES / task.weights() as u64).min(4096);
        if task.scale == Scale::Auto { task.burn_in.min(most) as usize } else { 0 }
    }

    pub fn new(task: &Task, rows: Rows) -> Self {
        let (mut features, mut targets) = (Moments::new(task.features), Moments::new(task.targets));
        for row in (0..rows.len(task)).map(|index| rows.row(task, index)) {
            features.take(row.x);
            if !task.loss.classifies() && row.is_labelled() {
                targets.take(row.y);
            }
        }
        // Without an intercept, a shift would put one back.
        let targets = targets.standards(task.intercept).map(|(shift, spread)| {
            (shift, [spread, shift.abs()].into_iter().find(|&size| size > 0.0).unwrap_or(1.0))
        });
        Self { targets: targets.collect(), features }
    }

    /// Each feature's shift and factor for an expansion; 1 where it has no spread yet.
    pub fn standards(&self, task: &Task) -> Vec<(f64, f64)> {
        let standards = self.features.standards(task.intercept);
        standards
            .map(|(shift, spread)| (shift, if spread > 0.0 { 1.0 / spread } else { 1.0 }))
            .collect()
    }

    /// The unit in which errors are summed: the largest of the targets' spreads.
    pub fn unit(&self) -> f64 {
        self.targets.iter().map(|target| target.1).fold(0.0, f64::max)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Motion {
    /// Follows the moments, once past the rows that they already hold.
    Running,
    /// Stays put, but takes the spread of a column that had none from its first change.
    /// Until then that column is 0 on any scale, so nothing learned is disturbed.
    Fixed,
    Never,
}

/// Scales features for the learners of one feed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scaler {
    motion: Motion,
    centred: bool,
    seen: f64,
    frozen_after: f64,
    moments: Moments,
    shifts: Vec<f64>,
    /// One over the spread; 0 for a column without any.
    factors: Vec<f64>,
}

impl Scaler {
    /// An `exact` learner's fit would be spoiled by coordinates that move under it.
    pub fn new(task: &Task, exact: bool, frozen_after: u64, calibration: &Calibration) -> Self {
        let motion = match task.scale {
            Scale::None => Motion::Never,
            Scale::Auto if exact => Motion::Fixed,
            Scale::Auto | Scale::Running => Motion::Running,
        };
        let mut scaler = Self {
            motion,
            centred: task.intercept || task.scale == Scale::Running,
            seen: 0.0,
            frozen_after: frozen_after as f64,
            moments: calibration.features.clone(),
            shifts: vec![0.0; task.features],
            factors: vec![1.0; task.features],
        };
        if motion != Motion::Never {
            scaler.follow_moments();
        }
        scaler
    }

    /// Takes in the features of a row that has just arrived.
    pub fn observe(&mut self, x: &[f64]) {
        self.seen += 1.0;
        match self.motion {
            Motion::Never => {}
            _ if self.seen <= self.moments.count || self.seen > self.frozen_after => {}
            Motion::Fixed if self.moments.count > 0.0 => {
                for ((factor, shift), value) in self.factors.iter_mut().zip(&self.shifts).zip(x) {
                    if *factor == 0.0 {
                        *factor = reciprocal((value - shift).abs());
                    }
                }
            }
            Motion::Fixed | Motion::Running => {
                self.moments.take(x);
                self.follow_moments();
            }
        }
    }

    pub fn scaled(&self, x: &[f64]) -> impl Iterator<Item = f64> {
        let standards = self.shifts.iter().zip(&self.factors);
        x.iter().zip(standards).map(|(value, (shift, factor))| (value - shift) * factor)
    }

    /// Each feature's shift and factor as they stand.
    pub fn standards(&self) -> impl Iterator<Item = (f64, f64)> {
        self.shifts.iter().copied().zip(self.factors.iter().copied())
    }

    fn follow_moments(&mut self) {
        let held = self.shifts.iter_mut().zip(&mut self.factors);
        for ((shift, factor), (mean, spread)) in held.zip(self.moments.standards(self.centred)) {
            (*shift, *factor) = (mean, reciprocal(spread));
        }
    }
}

fn reciprocal(spread: f64) -> f64 {
    if spread > 0.0 { 1.0 / spread } else { 0.0 }
}
