//! A built-in system: a damped pendulum under random torques, whose mass changes midway.

use std::f64::consts::PI;
use std::str::FromStr;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, unknown};
use crate::math::angle::wrap;
use crate::settings::{Domain, parse_value};

const SECONDS_PER_STEP: f64 = 0.05;
const EPISODE_ROWS: u64 = 100;

/// It parses from `pendulum` and any fields: `pendulum,rows=5000,mass=2`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pendulum {
    /// Rows, in episodes of 100.
    pub rows: u64,
    /// The mass in the second half; it is 1 in the first.
    pub mass: f64,
    /// The standard deviation of the kick that the velocity gets at each step.
    pub noise: f64,
    /// Decides the starts, torques and kicks.
    pub seed: u64,
}

impl Default for Pendulum {
    fn default() -> Self {
        Self { rows: 8000, mass: 3.0, noise: 0.01, seed: 0 }
    }
}

impl Pendulum {
    /// What each row holds. The angle is from hanging straight down.
    pub const COLUMNS: [&str; 4] = ["episode", "angle", "velocity", "torque"];
    const FIELDS: [&str; 4] = ["rows", "mass", "noise", "seed"];

    /// Its rows.
    pub fn generate(&self) -> impl Iterator<Item = [f64; 4]> + use<> {
        let Self { rows, mass, noise, seed } = *self;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut angle = 0.0;
        let mut velocity = 0.0;
        (0..rows).map(move |row| {
            if row % EPISODE_ROWS == 0 {
                angle = random.random_range(-PI..PI);
                velocity = random.random_range(-2.0..2.0);
            }
            let torque = random.random_range(-4.0..4.0);
            let seen = [(row / EPISODE_ROWS) as f64, angle, velocity, torque];
            let mass = if row < rows / 2 { 1.0 } else { mass };
            let acceleration = (torque - 0.2 * velocity) / mass - 9.81 * f64::sin(angle);
            velocity +=
                acceleration * SECONDS_PER_STEP + noise * random.sample::<f64, _>(StandardNormal);
            angle = wrap(angle + velocity * SECONDS_PER_STEP);
            seen
        })
    }
}

impl FromStr for Pendulum {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut pendulum = Self::default();
        for part in text.split(',').skip(1) {
            let (name, text) = part.trim().split_once('=').unwrap_or((part, ""));
            let value = |domain| parse_value(name, domain, text);
            match name {
                "rows" => pendulum.rows = value(Domain::Count(2, 10_000_000, None))? as u64,
                "seed" => pendulum.seed = value(Domain::Count(0, u32::MAX, None))? as u64,
                "mass" => pendulum.mass = value(Domain::Number(0.01, 1e6))?,
                "noise" => pendulum.noise = value(Domain::Number(0.0, 1e3))?,
                _ => return Err(unknown("field of the pendulum", name, Self::FIELDS)),
            }
        }
        Ok(pendulum)
    }
}
