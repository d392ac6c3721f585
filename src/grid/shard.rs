//! One part of a grid, to run by itself.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Grid;
use crate::error::{Error, Result, fail};

/// Every `count`th learner from the `index`th on, so that cheap and costly ones are shared evenly.
/// It parses from `INDEX/COUNT`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// From 0.
    pub index: usize,
    /// How many shards there are.
    pub count: usize,
}

impl Shard {
    /// The whole grid.
    pub const WHOLE: Self = Self { index: 0, count: 1 };
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (index, count) = text.split_once('/').unwrap_or_default();
        match (index.trim().parse(), count.trim().parse()) {
            (Ok(index), Ok(count)) if index < count => Ok(Self { index, count }),
            _ => fail!(Invalid, "{text:?} is not I/N with I from 0 to N - 1, as in 0/4"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}

impl Grid {
    /// One shard's learners, numbered from 0 again. They run on the kernels of the whole grid.
    pub fn shard(self, shard: Shard) -> Result<Self> {
        if shard.index >= shard.count || shard.count > self.whole_learners() {
            fail!(Invalid, "{} learners have no shard {shard}", self.whole_learners());
        }
        Ok(Self { shard, ..self })
    }

    /// A learner's number in the whole grid, which differs only in a shard.
    pub fn number(&self, learner: usize) -> usize {
        learner * self.shard.count + self.shard.index
    }

    /// The learner here that has this number in the whole grid.
    pub fn numbered(&self, number: usize) -> Option<usize> {
        let here = number < self.whole_learners() && number % self.shard.count == self.shard.index;
        here.then_some(number / self.shard.count)
    }

    pub(crate) fn whole_learners(&self) -> usize {
        self.starts[self.blocks.len()]
    }

    pub(crate) fn whole(&self) -> Self {
        Self { shard: Shard::WHOLE, ..self.clone() }
    }

    pub(crate) fn is_shard_of_same(&self, other: &Self) -> bool {
        (&self.task, &self.blocks, &self.rank_by, self.shard.count)
            == (&other.task, &other.blocks, &other.rank_by, other.shard.count)
    }
}
