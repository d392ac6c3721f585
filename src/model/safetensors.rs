//! One ensemble's weights and normalisers as safetensors. `docs/ensembles.md` lists the tensors.

use std::collections::HashMap;
use std::ops::Range;

use safetensors::tensor::{Dtype, TensorView};
use serde_json::json;

use super::Model;
use super::termination::TerminationModel;
use crate::dynamics::Dynamics;
use crate::engine::rollout::HeadWeights;
use crate::error::{Error, Result};
use crate::features::state_encoding::StateEncoding;
use crate::math::gaussian_output::LOG_VARIANCE;
use crate::math::matrix::PAD;

struct Tensor {
    name: String,
    kind: Dtype,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

impl Tensor {
    fn narrow(name: &str, shape: &[usize], values: impl Iterator<Item = f64>) -> Self {
        let mut bytes = Vec::with_capacity(shape.iter().product::<usize>() * size_of::<f32>());
        values.for_each(|value| bytes.extend((value as f32).to_le_bytes()));
        Self { name: name.into(), kind: Dtype::F32, shape: shape.into(), bytes }
    }

    /// In f64, since a shift may be large beside its spread.
    fn exact(name: &str, values: &[f64]) -> Self {
        let bytes = bytemuck::cast_slice(values).into();
        Self { name: name.into(), kind: Dtype::F64, shape: vec![values.len()], bytes }
    }
}

/// The weight and the bias of each layer, with the heads stacked.
fn layers(prefix: &str, heads: &HeadWeights) -> Vec<Tensor> {
    let mut tensors = Vec::new();
    for (index, layer) in heads.shape.layers.iter().enumerate() {
        let rows = |name: &str, rows: Range<usize>| {
            let values = heads.weights.chunks(heads.shape.parameters).flat_map(|head| {
                rows.clone()
                    .flat_map(|row| &head[layer.first + row * layer.stride..][..layer.units])
            });
            let shape = [heads.heads, rows.len(), layer.units];
            Tensor::narrow(&format!("{prefix}layers.{index}.{name}"), &shape, values.copied())
        };
        tensors.extend([
            rows("weight", 0..layer.inputs - 1),
            rows("bias", layer.inputs - 1..layer.inputs),
        ]);
    }
    tensors
}

impl Model {
    /// # Panics
    /// Unless it is an ensemble.
    pub(crate) fn encoding(&self) -> &StateEncoding {
        self.stages.transition.as_ref().expect("an ensemble has a transition stage")
    }

    /// The file of an ensemble of these `dynamics`, whose settings are `description`.
    pub(crate) fn safetensors(
        &self,
        encoding: &StateEncoding,
        dynamics: &Dynamics,
        termination: Option<&TerminationModel>,
        description: &str,
    ) -> Result<Vec<u8>> {
        let shape = &self.heads.shape;
        let heads = self.heads.heads;
        let mut tensors = vec![
            Tensor::exact("input_shift", &encoding.input_scale.shifts),
            Tensor::exact("input_factor", &encoding.input_scale.factors),
            Tensor::exact("output_shift", &encoding.output_scale.shifts),
            Tensor::exact("output_spread", &encoding.output_scale.spreads),
            Tensor::exact("noise_factor", &encoding.noise_factors),
        ];
        tensors.extend(layers("", &self.heads));
        if let Some(TerminationModel { scale, network }) = termination {
            tensors.push(Tensor::exact("termination.input_shift", &scale.shifts));
            tensors.push(Tensor::exact("termination.input_factor", &scale.factors));
            tensors.extend(layers("termination.", network));
        }
        if !shape.gaussian {
            tensors.push(Tensor::narrow(
                "noise",
                &[heads, 1, shape.outputs],
                self.heads.noise.iter().copied(),
            ));
        }
        let expander = &self.stages.expander;
        if let cosines @ 1.. = expander.cosines {
            let turns = expander
                .waves
                .chunks(cosines.next_multiple_of(PAD))
                .flat_map(|row| &row[..cosines]);
            let mut radians = turns.map(|&turns| f64::from(turns) * std::f64::consts::TAU);
            tensors.push(Tensor::narrow(
                "fourier_phase",
                &[cosines],
                radians.by_ref().take(cosines),
            ));
            tensors.push(Tensor::narrow(
                "fourier_frequency",
                &[encoding.inputs.len(), cosines],
                radians,
            ));
        }

        let about = json!({
            "learner": description,
            "activation": (shape.layers.len() > 1).then_some(shape.activation),
            "log_variance_bounds": shape.gaussian.then_some(LOG_VARIANCE),
            "inputs": encoding.inputs,
            "products": expander.products,
            "dynamics": dynamics,
        });
        let metadata = HashMap::from([("manyfit".to_string(), about.to_string())]);
        let views = tensors.iter().map(|tensor| {
            Ok((&tensor.name, TensorView::new(tensor.kind, tensor.shape.clone(), &tensor.bytes)?))
        });
        let views = views.collect::<std::result::Result<Vec<_>, _>>();
        let file = views.and_then(|views| safetensors::serialize(views, Some(metadata)));
        file.map_err(|error| Error::Invalid(format!("the weights cannot be written: {error}")))
    }
}
