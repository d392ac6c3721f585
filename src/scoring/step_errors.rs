//! How well one ensemble's one-step predictions did, and whether it knew.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::sync::LazyLock;

use super::windows::{Curve, Windows};
use crate::format::{Persist, stored};
use crate::math::quantiles::normal_half_width;

/// The central intervals whose coverage is counted.
pub const LEVELS: [f64; 5] = [0.5, 0.8, 0.9, 0.95, 0.99];
static HALF_WIDTHS: LazyLock<[f64; 5]> = LazyLock::new(|| LEVELS.map(normal_half_width));

/// What an ensemble made of one output of one transition.
#[derive(Clone, Copy)]
pub struct OutputError {
    pub error: f64,
    /// The variance across heads.
    pub disagreement: f64,
    /// The variance that the heads predict.
    pub noise: f64,
    /// The output's usual change, which makes its error free of units.
    pub scale: f64,
}

/// Sums over the scored transitions, in the user's units.
#[derive(Clone, Debug)]
pub struct StepErrors {
    states: usize,
    /// The squared error, averaged over the state's dimensions.
    pub curve: Curve,
    /// The absolute error over its scale, averaged likewise. A run from before format 5 has none.
    pub scaled_curve: Option<Curve>,
    /// For each dimension, and then the reward.
    pub squares: Vec<f64>,
    disagreement: f64,
    noise: f64,
    /// Predictions of one dimension that had any variance.
    uncertain: f64,
    /// The negative log-likelihood of the uncertain predictions.
    surprise: f64,
    covered: [f64; LEVELS.len()],
    /// By the binary exponent of a row's disagreement: rows, their disagreement, their error.
    bins: BTreeMap<i16, [f64; 3]>,
}

impl Persist for StepErrors {
    type Stored = stored::StepErrors;

    fn store(&self) -> Self::Stored {
        let Self { disagreement, noise, uncertain, surprise, covered, .. } = *self;
        Self::Stored {
            squares: self.squares.clone().into(),
            disagreement,
            noise,
            uncertain,
            surprise,
            covered,
            bins: self.bins.clone(),
            curve: self.curve.store(),
            scaled_curve: self.scaled_curve.store(),
        }
    }

    fn restore(&mut self, stored: Self::Stored) {
        let Self::Stored { disagreement, noise, uncertain, surprise, covered, bins, .. } = stored;
        let mut curve = self.curve.clone();
        curve.restore(stored.curve);
        let mut scaled_curve = stored.scaled_curve.is_some().then(|| curve.clone());
        scaled_curve.restore(stored.scaled_curve);
        let (states, squares) = (self.states, stored.squares.into());
        *self = Self {
            states,
            curve,
            scaled_curve,
            squares,
            disagreement,
            noise,
            uncertain,
            surprise,
            covered,
            bins,
        };
    }
}

impl StepErrors {
    pub fn new(states: usize, outputs: usize, windows: Windows) -> Self {
        Self {
            states,
            curve: Curve::new(windows),
            scaled_curve: Some(Curve::new(windows)),
            squares: vec![0.0; outputs],
            disagreement: 0.0,
            noise: 0.0,
            uncertain: 0.0,
            surprise: 0.0,
            covered: [0.0; LEVELS.len()],
            bins: BTreeMap::new(),
        }
    }

    /// Takes in one transition.
    pub fn add(&mut self, outputs: impl Iterator<Item = OutputError>) {
        let share = 1.0 / self.states as f64;
        let mut square = 0.0;
        let mut scaled = 0.0;
        let mut spread = 0.0;
        for (o, OutputError { error, disagreement, noise, scale }) in outputs.enumerate() {
            self.squares[o] += error * error;
            if o == self.states {
                break;
            }
            square += share * error * error;
            scaled += if scale > 0.0 { share * error.abs() / scale } else { 0.0 };
            spread += share * disagreement;
            self.noise += share * noise;
            let variance = disagreement + noise;
            if variance > 0.0 {
                let ratio = error * error / variance;
                self.uncertain += 1.0;
                self.surprise += 0.5 * (ratio + (TAU * variance).ln());
                for (covered, width) in self.covered.iter_mut().zip(*HALF_WIDTHS) {
                    *covered += f64::from(ratio <= width * width);
                }
            }
        }
        self.curve.add(square);
        self.scaled_curve.iter_mut().for_each(|curve| curve.add(scaled));
        self.disagreement += spread;
        if spread.is_normal() {
            let bin = self.bins.entry(spread.log2().floor() as i16).or_default();
            *bin = [bin[0] + 1.0, bin[1] + spread, bin[2] + square];
        }
    }

    /// The first seven of `SCORE_NAMES`.
    pub fn scores(&self) -> [f64; 7] {
        let rows = self.curve.rows as f64;
        [
            self.squares[..self.states].iter().sum::<f64>() / self.states as f64 / rows,
            self.disagreement / rows,
            self.noise / rows,
            self.surprise / self.uncertain,
            self.coverage()[2],
            self.scaled_curve
                .as_ref()
                .map_or(f64::NAN, |curve| curve.sums.iter().sum::<f64>() / rows),
            self.squares.get(self.states).map_or(f64::NAN, |sum| sum / rows),
        ]
    }

    /// The mean squared error of each dimension, and then of the reward.
    pub fn by_output(&self) -> Vec<f64> {
        self.squares.iter().map(|sum| sum / self.curve.rows as f64).collect()
    }

    /// The share of outcomes within each of `LEVELS`.
    pub fn coverage(&self) -> [f64; LEVELS.len()] {
        self.covered.map(|covered| covered / self.uncertain)
    }

    /// For rows of like disagreement: how many, their mean disagreement, and their mean error.
    #[cfg(feature = "report")]
    pub fn by_disagreement(&self) -> Vec<[f64; 3]> {
        self.bins
            .values()
            .map(|&[rows, spread, error]| [rows, spread / rows, error / rows])
            .collect()
    }
}
