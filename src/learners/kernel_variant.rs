//! Everything about a group of learners that is fixed when its code is chosen.

use std::collections::BTreeMap;

use super::ensemble_head::{self, HeadConfig};
use super::family::{Family, Reading, loss_setting};
use super::state_layout::{Extent, Field, Layout};
use crate::math::activation::Activation;
use crate::math::loss::Loss;
use crate::math::network::Shape;
use crate::settings::Value;
use crate::settings::{Role, Settings};
use crate::tape::order_settings::Plan;
use crate::tape::{BLOCK, KALMAN_BLOCK, StepLayout};
use crate::task::Task;

/// The settings that shape a kernel.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Choice {
    On(bool),
    Word(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    pub family: &'static Family,
    pub loss: Loss,
    /// Counting the intercept, which is the last.
    pub features: usize,
    pub intercept: bool,
    pub outputs: usize,
    pub options: BTreeMap<&'static str, Choice>,
    pub network: Option<Shape>,
    /// Whether each learner counts each row a Poisson(1) number of times.
    pub bootstrap: bool,
    /// Whether learners report each scored row's predictions, in place of sums of scores.
    pub emits: bool,
    /// Consecutive learners that make one ensemble. An engine sums what several of them emit.
    pub heads: usize,
}

impl Kernel {
    /// The kernel of the learner with these settings, whose `features` count the intercept.
    pub fn new(
        family: &'static Family,
        task: &Task,
        features: usize,
        head_config: HeadConfig,
        settings: &Settings,
    ) -> Self {
        let batched = Plan::of(settings).batch > 1 || family.is_network();
        let mut options = BTreeMap::from([("batched", Choice::On(batched))]);
        for (index, setting) in settings.declared.iter().enumerate() {
            match (setting.role, setting.show(settings.at(index))) {
                (Role::Switch, value) => options.insert(
                    setting.name,
                    Choice::On(value != Value::Number(0.0) && settings.applies(index)),
                ),
                (Role::Kernel, Value::Word(word)) => {
                    options.insert(setting.name, Choice::Word(word))
                }
                _ => None,
            };
        }
        let outputs = task.outputs();
        let network = match settings.get("hidden") {
            Some(Value::Layers(hidden)) => {
                let activation = Activation::ALL[settings.of("activation") as usize];
                let gaussian = task.loss == Loss::Squared && settings.is("output", &["gaussian"]);
                Some(Shape::new(features, &hidden.sizes(), outputs, activation, gaussian))
            }
            _ => None,
        };
        let Task { loss, intercept, .. } = *task;
        let HeadConfig { bootstrap, emits, heads } = head_config;
        Self {
            family,
            loss,
            features,
            intercept,
            outputs,
            options,
            network,
            bootstrap,
            emits,
            heads,
        }
    }

    pub fn is_on(&self, option: &str) -> bool {
        self.options.get(option) == Some(&Choice::On(true))
    }

    pub fn is(&self, option: &str, word: &'static str) -> bool {
        self.options.get(option) == Some(&Choice::Word(word))
    }

    /// Whether each row takes one plain gradient step, so that rows can go a block at a time.
    pub fn is_blocked(&self) -> bool {
        let plain = self.family.reading == Reading::PlainRows && !self.bootstrap && !self.emits;
        plain && self.outputs == 1 && !self.is_on("batched") && !self.is_on("momentum")
    }

    /// Whether it is a Kalman filter whose process noise the CPU can take a block at a time.
    pub fn is_blocked_kalman(&self) -> bool {
        self.is_on("process_noise") && self.outputs == 1 && !self.bootstrap && !self.emits
    }

    /// The most steps that its feed gives as one block, on a back end that has blocks.
    ///
    /// Kalman filters with and without process noise get the same, so that they share a feed.
    pub fn block_steps(&self) -> usize {
        if self.is_blocked() {
            BLOCK
        } else if self.family.reading == Reading::FilteredRows && self.outputs == 1 {
            KALMAN_BLOCK
        } else {
            1
        }
    }

    pub fn scores(&self) -> usize {
        self.loss.scores().len()
    }

    /// The numbers that a learner reports when a segment closes.
    pub fn reported(&self) -> usize {
        if self.emits { 2 * self.outputs } else { self.scores() }
    }

    /// Where a member's numbers start among those that a `Sink` gets. With several heads, there is
    /// a place for each output of each ensemble.
    pub fn sink_place(&self, member: usize) -> usize {
        if self.heads > 1 { member / self.heads * self.outputs } else { member }
    }

    /// Whether it must report variances that it does not predict.
    pub fn tracks_noise(&self) -> bool {
        self.emits && !self.network.as_ref().is_some_and(|shape| shape.gaussian)
    }

    /// The learners' state: the weights first, then the driver's fields and the rule's.
    pub fn layout(&self) -> Layout {
        let mut fields = vec![
            Field::zeros("weights", Extent::Weights),
            Field::zeros("sums", Extent::Numbers(self.scores())),
            Field::constant("loss_shape", |settings| {
                let shape = Loss::ALL.into_iter().filter_map(loss_setting);
                shape.filter_map(|setting| settings.number(setting.name)).sum()
            }),
        ];
        fields.extend(ensemble_head::fields(self).into_iter().chain((self.family.fields)(self)));
        if self.network.is_some() {
            // A network's arrays are whole vectors long, so side by side they all stay aligned.
            fields.sort_by_key(|field| field.extent != Extent::Weights);
        }
        let weights =
            self.network.as_ref().map_or(self.features * self.outputs, |shape| shape.parameters);
        Layout::new(fields, self.features, self.outputs, weights)
    }

    pub fn step_layout(&self) -> StepLayout {
        let variance_caps = self.family.reading == Reading::RowsWithVarianceCaps;
        StepLayout { features: self.features, outputs: self.outputs, variance_caps }
    }
}
