//! What is being predicted, and from how many features: the part that all learners share.

use serde::{Deserialize, Serialize};

use crate::error::{Result, fail};
use crate::features::expansion::Expansion;
use crate::features::scaling::Scale;
use crate::limits;
use crate::math::loss::Loss;
use crate::table_shape::TableShape;

/// The shape of a stream, and how it is scaled and scored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// Features in a row, not counting the intercept.
    pub features: usize,
    /// Targets in a row; 1 for classes.
    pub targets: usize,
    /// Classes, numbered from 0; unused unless the loss classifies.
    pub classes: usize,
    /// What the learners minimise.
    pub loss: Loss,
    /// Whether a constant 1 is added as the last feature.
    pub intercept: bool,
    /// How rows are scaled.
    pub scale: Scale,
    /// Rows that are learned from but not scored; without a `holdout`, only those with a target and
    /// a weight count. Targets are scaled by those known when it ends, so it should outlast the delay.
    pub burn_in: u64,
    /// Whether learning stops with the burn-in, so that every scored row is held out.
    pub holdout: bool,
    /// Rows that are predicted before a row's target is known. Each learner's `label_delay` is added.
    #[serde(default)]
    pub delay: usize,
    /// Terms that are added to the features.
    pub expansion: Expansion,
    /// What a run has found of its input; the default otherwise.
    #[serde(default)]
    pub table: TableShape,
}

impl Task {
    /// The burn-in unless one is given.
    pub const BURN_IN: u64 = 100;

    /// One numeric target under the squared loss, with an intercept and automatic scaling.
    pub fn regression(features: usize) -> Self {
        Self {
            features,
            targets: 1,
            classes: 0,
            loss: Loss::Squared,
            intercept: true,
            scale: Scale::Auto,
            burn_in: Self::BURN_IN,
            holdout: false,
            delay: 0,
            expansion: Expansion::None,
            table: TableShape::default(),
        }
    }

    /// A class from 0 to `classes - 1`, under the logistic loss for two and softmax for more.
    pub fn classification(features: usize, classes: usize) -> Self {
        let loss = if classes == 2 { Loss::Logistic } else { Loss::Softmax };
        Self { classes, loss, ..Self::regression(features) }
    }

    /// Weights for each output: the features, the expansion's terms, then the intercept.
    pub fn weights(&self) -> usize {
        self.terms() + usize::from(self.intercept)
    }

    /// The features and the expansion's terms.
    pub fn terms(&self) -> usize {
        self.features.saturating_add(self.expansion.terms(self.features))
    }

    /// Numbers in one prediction.
    pub fn outputs(&self) -> usize {
        if self.loss == Loss::Softmax { self.classes } else { self.targets }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let loss = self.loss.name();
        self.expansion.check(self.features)?;
        // Where settings pick the features, the grid counts each learner's terms.
        let terms = if self.table.feature_axes.is_empty() { self.terms() } else { self.features };
        if terms > limits::FEATURES {
            fail!(Invalid, "{terms} features are past the limit of {}", limits::FEATURES);
        }
        if self.weights() == 0 {
            fail!(Invalid, "there is nothing to learn from: no features and no intercept");
        }
        if self.loss.classifies() && self.targets != 1 {
            fail!(Invalid, "the {loss} loss takes one target, not {}", self.targets);
        }
        if self.loss.classifies() && self.classes < 2 {
            fail!(Invalid, "the {loss} loss needs two classes, but there are {}", self.classes);
        }
        if self.loss == Loss::Logistic && self.classes > 2 {
            fail!(
                Invalid,
                "the logistic loss takes two classes, not {}; use `loss=softmax`",
                self.classes
            );
        }
        if !(1..=limits::OUTPUTS).contains(&self.outputs()) {
            let most = limits::OUTPUTS;
            fail!(
                Invalid,
                "a sweep takes from 1 to {most} targets or classes, not {}",
                self.outputs()
            );
        }
        Ok(())
    }
}
