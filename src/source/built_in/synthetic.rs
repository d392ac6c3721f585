//! Seeded streams whose true weights are known.

use std::str::FromStr;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

use crate::error::{Error, Result, fail, unknown};
use crate::limits;
use crate::settings::{Domain, parse_value};

/// What happens in a built-in stream.
#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, EnumString, VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum StreamKind {
    /// The weights never change.
    Stationary,
    /// The weights are drawn afresh halfway.
    Abrupt,
    /// Each weight takes a random step of size `drift` at every row.
    Drift,
    /// As `Stationary`, but each feature has `correlation` with its value in the row before.
    Correlated,
    /// Two Gaussian classes of unit variance. The weights are those of the exact logit.
    Classes,
}

/// A stream of standard normal features, with `y = weights · x + noise`.
///
/// It parses from its kind and any fields: `drift,rows=5000,seed=3`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stream {
    /// What happens in it.
    pub kind: StreamKind,
    /// Its length.
    pub rows: u64,
    /// Features in a row.
    pub features: usize,
    /// The standard deviation of the noise.
    pub noise: f64,
    /// For `Drift`, the standard deviation of a weight's step.
    pub drift: f64,
    /// For `Correlated`, a feature's correlation with its value in the row before.
    pub correlation: f64,
    /// Decides everything in it.
    pub seed: u64,
}

/// Rows of a [`Stream`], each array row after row.
#[derive(Clone, Debug, Default)]
pub struct Generated {
    /// The features.
    pub x: Vec<f64>,
    /// The targets.
    pub y: Vec<f64>,
    /// The true weights at each row.
    pub weights: Vec<f64>,
}

impl Stream {
    /// The name of its target column.
    pub const TARGET: &str = "y";
    const FIELDS: [&str; 6] = ["rows", "features", "seed", "noise", "drift", "correlation"];

    /// 10,000 rows of 8 features, with noise 0.5, drift 0.01, correlation 0.95 and seed 0.
    pub fn new(kind: StreamKind) -> Self {
        Self {
            kind,
            rows: 10_000,
            features: 8,
            noise: 0.5,
            drift: 0.01,
            correlation: 0.95,
            seed: 0,
        }
    }

    /// All its rows.
    pub fn generate(&self) -> Generated {
        self.blocks(usize::MAX).next().unwrap_or_default()
    }

    /// Its rows, up to `rows` at a time.
    pub fn blocks(&self, rows: usize) -> impl Iterator<Item = Generated> + use<> {
        let mut generator = Generator::new(self);
        std::iter::repeat_with(move || generator.take(rows)).take_while(|block| !block.y.is_empty())
    }

    /// A function that appends its next row's features and target.
    pub(crate) fn cells(&self) -> impl FnMut(&mut Vec<f64>) + use<> {
        let mut generator = Generator::new(self);
        move |cells| {
            let y = generator.advance();
            cells.extend(generator.x.iter().chain([&y]));
        }
    }

    /// Its columns: `x0`, `x1`, … and `y`.
    pub fn names(&self) -> impl Iterator<Item = String> + use<> {
        (0..self.features).map(|j| format!("x{j}")).chain([Self::TARGET.to_string()])
    }
}

impl std::fmt::Display for Stream {
    /// As it parses, with the fields that differ from their defaults.
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let fields = |&Self { rows, features, seed, noise, drift, correlation, .. }: &Self| {
            [rows as f64, features as f64, seed as f64, noise, drift, correlation]
        };
        write!(out, "{}", self.kind)?;
        let changed = Self::FIELDS.into_iter().zip(fields(self)).zip(fields(&Self::new(self.kind)));
        changed
            .filter(|((_, value), default)| value != default)
            .try_for_each(|((name, value), _)| write!(out, ",{name}={value}"))
    }
}

impl FromStr for Stream {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split(',').map(str::trim);
        let name = parts.next().unwrap_or_default();
        let not_a_kind = |_| unknown("stream", name, StreamKind::VARIANTS.iter().copied());
        let mut stream = Self::new(name.parse().map_err(not_a_kind)?);
        for part in parts {
            let (name, text) = part.split_once('=').unwrap_or((part, ""));
            let count = |least, most| parse_value(name, Domain::Count(least, most, None), text);
            let number = |least, most| parse_value(name, Domain::Number(least, most), text);
            match name {
                "rows" => stream.rows = count(1, limits::ROWS as u32)? as u64,
                "features" => stream.features = count(1, limits::FEATURES as u32)? as usize,
                "seed" => stream.seed = count(0, u32::MAX)? as u64,
                "noise" => stream.noise = number(0.0, 1e6)?,
                "drift" if stream.kind == StreamKind::Drift => stream.drift = number(0.0, 1e3)?,
                "correlation" if stream.kind == StreamKind::Correlated => {
                    stream.correlation = number(-1.0, 1.0)?
                }
                "drift" | "correlation" => {
                    fail!(Invalid, "{name} has no effect on this kind of stream")
                }
                _ => return Err(unknown("field of a stream", name, Self::FIELDS)),
            }
        }
        Ok(stream)
    }
}

struct Generator {
    stream: Stream,
    random: Xoshiro256PlusPlus,
    row: u64,
    x: Vec<f64>,
    weights: Vec<f64>,
}

impl Generator {
    fn new(stream: &Stream) -> Self {
        let random = Xoshiro256PlusPlus::seed_from_u64(stream.seed);
        let zeros = vec![0.0; stream.features];
        Self { stream: stream.clone(), random, row: 0, x: zeros.clone(), weights: zeros }
    }

    fn take(&mut self, rows: usize) -> Generated {
        let mut block = Generated::default();
        for _ in 0..(self.stream.rows - self.row).min(rows as u64) {
            let y = self.advance();
            block.x.extend(&self.x);
            block.y.push(y);
            block.weights.extend(&self.weights);
        }
        block
    }

    /// Moves the weights and the features on by a row, and returns its target.
    fn advance(&mut self) -> f64 {
        let Stream { kind, rows, noise, drift, correlation, .. } = self.stream;
        let class = (kind == StreamKind::Classes).then(|| f64::from(self.random.random_bool(0.5)));
        let mut normal = || self.random.sample::<f64, _>(StandardNormal);
        let fresh = self.row == 0 || kind == StreamKind::Abrupt && self.row == rows / 2;
        let kept = if kind == StreamKind::Correlated && self.row > 0 { correlation } else { 0.0 };
        let mut line = 0.0;
        for (x, weight) in self.x.iter_mut().zip(&mut self.weights) {
            if fresh {
                *weight = normal();
            } else if kind == StreamKind::Drift {
                *weight += drift * normal();
            }
            let centre = class.map_or(0.0, |class| (class - 0.5) * *weight);
            *x = centre + kept * *x + (1.0 - kept * kept).sqrt() * normal();
            line += *weight * *x;
        }
        self.row += 1;
        class.unwrap_or_else(|| line + noise * normal())
    }
}
