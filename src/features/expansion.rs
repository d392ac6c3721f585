//! Non-linear features for linear learners: products of features, or random Fourier features.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::row_chunk::RowChunk;
use super::scaling::{Moments, Standardizer};
use super::structure::Structure;
use crate::error::{Result, fail};
use crate::format::persist;
use crate::math::matrix::PAD;
use crate::math::real::{OverLanes, Real, Scalar};

/// Terms that follow a row's own features. Under [`Scale::Auto`](crate::Scale::Auto) they are
/// made from features standardised over the burn-in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Expansion {
    /// No terms.
    #[default]
    None,
    /// Every product of 2 to `degree` of the chosen features, repeats included.
    Polynomial {
        /// From 2 to 16.
        degree: usize,
        /// The features' numbers; all of them if empty.
        of: Vec<usize>,
    },
    /// Cosines at random frequencies, which approximate a Gaussian kernel (Rahimi and Recht, 2007).
    Fourier {
        /// How many.
        count: usize,
        /// The kernel's width; the square root of the number of features by default.
        length_scale: Option<f64>,
        /// Seeds the frequencies.
        seed: u64,
    },
}

impl Expansion {
    /// How many terms it adds to `features` features.
    pub fn terms(&self, features: usize) -> usize {
        match self {
            Self::None => 0,
            Self::Fourier { count, .. } => *count,
            Self::Polynomial { degree, of } => {
                let chosen = if of.is_empty() { features } else { of.len() } as f64;
                let all =
                    (1..=*degree.min(&64)).fold(1.0, |all, d| all * (chosen + d as f64) / d as f64);
                (all.round() - chosen - 1.0) as usize
            }
        }
    }

    pub(crate) fn check(&self, features: usize) -> Result<()> {
        match self {
            Self::Polynomial { degree, .. } if !(2..=16).contains(degree) => {
                fail!(Invalid, "a polynomial's degree is from 2 to 16, not {degree}")
            }
            Self::Polynomial { of, .. } if of.iter().any(|&feature| feature >= features) => {
                fail!(Invalid, "a polynomial of {of:?} needs more than these {features} features")
            }
            Self::Fourier { length_scale: Some(scale), .. } if !(1e-15..=1e15).contains(scale) => {
                fail!(Invalid, "the length scale is a number from 1e-15 to 1e15, not {scale}")
            }
            _ => Ok(()),
        }
    }

    /// Each product's features, by degree and then in dictionary order.
    pub(crate) fn products(&self, features: usize) -> Vec<Vec<usize>> {
        let Self::Polynomial { degree, of } = self else { return Vec::new() };
        let chosen: Vec<usize> = if of.is_empty() { (0..features).collect() } else { of.clone() };
        let mut level: Vec<Vec<usize>> = (0..chosen.len()).map(|at| vec![at]).collect();
        let mut all = Vec::new();
        for _ in 1..*degree {
            let longer = level.iter().flat_map(|product: &Vec<usize>| {
                (product[product.len() - 1]..chosen.len()).map(|at| [&product[..], &[at]].concat())
            });
            level = longer.collect();
            all.extend(level.iter().map(|product| product.iter().map(|&at| chosen[at]).collect()));
        }
        all
    }
}

/// The stage that picks a structure's features, and adds its terms.
#[derive(Clone, Debug)]
pub(crate) struct Expander {
    pub picked: Option<Vec<usize>>,
    /// Terms are made from the features as this standardises them.
    pub scale: Standardizer,
    pub products: Vec<Vec<usize>>,
    pub cosines: usize,
    /// In turns: the phases, then each feature's frequencies, in rows padded for SIMD.
    pub waves: Vec<f32>,
}
persist!(Expander => Expander { waves; scale });

impl Expander {
    /// For rows of `features` values.
    pub fn new(structure: &Structure, features: usize) -> Self {
        let (expansion, features) = (&structure.expansion, structure.features(features));
        let mut cosines = 0;
        let mut waves = Vec::new();
        if let Expansion::Fourier { count, length_scale, seed } = *expansion {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
            let stride = count.next_multiple_of(PAD);
            let period = std::f64::consts::TAU * length_scale.unwrap_or((features as f64).sqrt());
            waves.extend((0..stride).map(|_| random.random::<f32>()));
            let normal = |_| (random.sample::<f64, _>(StandardNormal) / period) as f32;
            waves.extend((0..features * stride).map(normal));
            cosines = count;
        }
        let products = expansion.products(features);
        Self {
            picked: structure.picked.clone(),
            scale: Standardizer::identity(features),
            products,
            cosines,
            waves,
        }
    }

    pub fn fit(&mut self, rows: &RowChunk, centred: bool) {
        let mut moments = Moments::new(self.scale.shifts.len());
        let mut picked = Vec::new();
        rows.iter().for_each(|row| moments.add(self.pick(row.x, &mut picked)));
        self.scale.fit(&moments, centred);
        self.scale.fill_spreads(|_| 1.0);
    }

    pub fn terms(&self) -> usize {
        self.products.len() + self.cosines
    }

    /// The length of an expanded row.
    pub fn width(&self) -> usize {
        self.scale.shifts.len() + self.terms()
    }

    pub fn expand_rows<'a>(&self, rows: RowChunk<'a>) -> RowChunk<'a> {
        if self.terms() == 0 && self.picked.is_none() {
            return rows;
        }
        let mut x = Vec::with_capacity(rows.len() * self.width());
        let mut picked = Vec::new();
        rows.iter().for_each(|row| self.expand(self.pick(row.x, &mut picked), &mut x));
        RowChunk { features: self.width(), x: x.into(), ..rows }
    }

    pub fn amplitude(&self) -> f64 {
        (2.0 / self.cosines.max(1) as f64).sqrt()
    }

    /// Its own features of the row `x`. `room` is any vector.
    pub fn pick<'a>(&self, x: &'a [f64], room: &'a mut Vec<f64>) -> &'a [f64] {
        let Some(picked) = &self.picked else { return x };
        room.clear();
        room.extend(picked.iter().map(|&place| x[place]));
        room
    }

    /// Appends the picked features `x` and their terms to `out`.
    pub fn expand<S: Scalar>(&self, x: &[f64], out: &mut Vec<S>) {
        out.extend(x.iter().map(|&value| S::narrow(value)));
        let product = |of: &Vec<usize>| of.iter().map(|&j| self.standard(x, j)).product();
        out.extend(self.products.iter().map(product).map(S::narrow));
        if self.cosines > 0 {
            f32::over_lanes(Cosines { expander: self, x, out });
        }
    }

    #[inline(always)]
    fn standard(&self, x: &[f64], j: usize) -> f64 {
        (x[j] - self.scale.shifts[j]) * self.scale.factors[j]
    }
}

struct Cosines<'a, S> {
    expander: &'a Expander,
    x: &'a [f64],
    out: &'a mut Vec<S>,
}

impl<S: Scalar> OverLanes<f32> for Cosines<'_, S> {
    #[inline(always)]
    fn run<V: Real<Scalar = f32>>(self, like: V) {
        let expander = self.expander;
        let end = self.out.len() + expander.cosines;
        let stride = expander.cosines.next_multiple_of(PAD);
        let amplitude = like.constant(expander.amplitude());
        // Adding 1.5 * 2^23 rounds to a whole number.
        let rounder = like.constant(12_582_912.0);
        let mut lanes = [0.0; PAD];
        for first in (0..expander.cosines).step_by(V::LANES) {
            let mut turns = like.load(&expander.waves[first..]);
            for j in 0..self.x.len() {
                let frequency = like.load(&expander.waves[(j + 1) * stride + first..]);
                turns = frequency.mul_add(like.constant(expander.standard(self.x, j)), turns);
            }
            let part = (turns - (turns + rounder - rounder)).abs();
            let half = (part + part).min(like.one()).quarter_cos();
            ((half + half).mul_add(half, -like.one()) * amplitude).store(&mut lanes);
            self.out.extend(lanes[..V::LANES].iter().map(|&lane| S::narrow(lane.into())));
        }
        self.out.truncate(end);
    }
}
