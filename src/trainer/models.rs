//! Takes one learner out of the back end as a `Model`.

use std::sync::Arc;

use super::Trainer;
use super::following_drift::fold_scaler;
use crate::engine::Backend;
use crate::engine::learner_states::{RUNNING, piece_size};
use crate::engine::rollout::HeadWeights;
use crate::error::{Result, fail};
use crate::features::scaling::Scale;
use crate::learners::kernel_variant::Kernel;
use crate::math::activation::Activation;
use crate::math::network::Shape;
use crate::model::Model;
use crate::model::posterior::Posterior;
use crate::settings::Value;

impl Trainer {
    /// A learner as it stands, with its elites if it has any. Nothing is trained for it.
    pub fn model(&mut self, learner: usize) -> Result<Arc<Model>> {
        if let Some((_, model)) = self.last_model.as_ref().filter(|(known, _)| *known == learner) {
            return Ok(model.clone());
        }
        let (group, _) = self.locate(learner)?;
        let mut model = self.model_of_heads(learner, &self.chosen_heads(learner))?;
        if let Some((posterior, prior)) = model.posterior.as_ref().zip(self.unasked_prior(learner))
        {
            let weights = posterior.without_prior(&model.linear_weights, prior);
            model.heads.weights.clear();
            append_weights(&mut model.heads, &self.groups[group].kernel, &weights);
        }
        if let Some(encoding) = &mut model.stages.transition {
            encoding.noise_factors.clone_from(&self.ensemble_scores().noise_factors[learner]);
        }
        let model = Arc::new(model);
        self.last_model = Some((learner, model.clone()));
        Ok(model)
    }

    /// Whether a learner has made any update.
    pub fn has_learned(&self, learner: usize) -> Result<bool> {
        if let Some(panel) = &self.panel {
            return Ok(panel.rows > panel.unlabelled);
        }
        let group = &self.groups[self.locate(learner)?.0];
        Ok(self.feeds.feeds[group.feed].order.updates > 0)
    }

    /// One ensemble as a safetensors file.
    pub fn safetensors(&mut self, learner: usize) -> Result<Vec<u8>> {
        let model = self.model(learner)?;
        let termination = if self.ensemble.is_some() { self.termination_model()? } else { None };
        let (Some(encoding), Some(dynamics)) = (&model.stages.transition, self.dynamics()) else {
            fail!(Invalid, "only an ensemble is exported as safetensors, and this run is a sweep");
        };
        model.safetensors(encoding, dynamics, termination.as_ref(), &self.grid.describe(learner))
    }

    /// The prior variance of a learner that stands for least squares, and has a prior only to start.
    fn unasked_prior(&self, learner: usize) -> Option<f64> {
        let settings = self.grid.settings(learner);
        let is_least_squares = settings.get("forgetting") == Some(Value::Number(1.0))
            && self.grid.task().scale == Scale::Auto
            && settings.given().all(|(name, _)| name != "prior_variance");
        is_least_squares.then(|| settings.of("prior_variance"))
    }

    /// With the weights as they are held. `heads` are ascending.
    pub fn model_of_heads(&mut self, learner: usize, heads: &[usize]) -> Result<Model> {
        let (index, members) = self.locate(learner)?;
        let group = &self.groups.clone()[index];
        let kernel = &group.kernel;
        let is_ensemble = self.dynamics().is_some();
        let mut model = Model {
            task: self.grid.task().clone(),
            stages: self.pipeline.stages(self.feeds.feeds[group.feed].key.structure),
            scaler: self.feeds.feeds[group.feed].scaler.clone(),
            heads: HeadWeights { heads: heads.len(), ..head_weights(kernel, &[]) },
            linear_weights: Vec::new(),
            posterior: None,
            narrow: false,
            diverged_at: None,
        };
        let size = piece_size(group);
        for heads in heads.chunk_by(|a, b| a / size == b / size) {
            let first = members.start + heads[0];
            let mut states =
                self.read_states(index, first..members.start + heads[heads.len() - 1] + 1)?;
            for place in heads.iter().map(|head| head - heads[0]) {
                let state = &mut states.values[place * states.slots..][..states.slots];
                let weights = &state[group.layout.slots_of("weights")];
                append_weights(&mut model.heads, kernel, weights);
                match kernel.tracks_noise() {
                    true => model.heads.noise.extend(&state[group.layout.slots_of("noise_mean")]),
                    false => model.heads.noise.extend(vec![0.0; kernel.outputs]),
                }
                if !is_ensemble && kernel.network.is_none() {
                    model.linear_weights = weights.to_vec();
                    model.posterior = Posterior::read(group, state);
                }
                let diverged_at = (states.marks[place] != RUNNING).then(|| states.marks[place] - 1);
                model.diverged_at = model.diverged_at.into_iter().chain(diverged_at).min();
            }
        }
        fold_scaler(&mut model);
        model.narrow = is_ensemble && self.device().backend != Backend::Reference;
        Ok(model)
    }
}

/// One head of `kernel` with these `weights`, as the kernel holds them; or with none yet.
pub(super) fn head_weights(kernel: &Kernel, weights: &[f64]) -> HeadWeights {
    let linear = || Shape::new(kernel.features, &[], kernel.outputs, Activation::Relu, false);
    let shape = kernel.network.clone().unwrap_or_else(linear);
    let mut heads = HeadWeights {
        heads: 1,
        weights: Vec::new(),
        narrowed: Default::default(),
        noise: Vec::new(),
        shape,
    };
    if !weights.is_empty() {
        append_weights(&mut heads, kernel, weights);
        heads.noise.resize(kernel.outputs, 0.0);
    }
    heads
}

/// A linear learner holds its weights output after output, and a layer input after input.
pub(super) fn append_weights(heads: &mut HeadWeights, kernel: &Kernel, weights: &[f64]) {
    if kernel.network.is_some() {
        return heads.weights.extend(weights);
    }
    for feature in 0..kernel.features {
        let end = heads.weights.len() + heads.shape.last().stride;
        heads.weights.extend(weights[feature..].iter().step_by(kernel.features));
        heads.weights.resize(end, 0.0);
    }
}
