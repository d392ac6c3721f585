//! One ensemble's weights and normalisers as safetensors. `docs/ensembles.md` lists the tensors.

use std::collections::HashMap;

use safetensors::tensor::{Dtype, TensorView};
use serde_json::json;

use super::Ensemble;
use crate::error::{Error, Result};
use crate::features::state_encoding::Standard;
use crate::math::gaussian_output::LOG_VARIANCE;
use crate::math::matrix::PAD;

#[derive(Default)]
struct Tensors(Vec<(String, Dtype, Vec<usize>, Vec<u8>)>);

impl Tensors {
    fn add(&mut self, name: &str, shape: &[usize], values: impl Iterator<Item = f64>) {
        let mut bytes = Vec::with_capacity(shape.iter().product::<usize>() * size_of::<f32>());
        values.for_each(|value| bytes.extend((value as f32).to_le_bytes()));
        self.0.push((name.into(), Dtype::F32, shape.to_vec(), bytes));
    }

    /// In f64, since a shift may be large beside its spread.
    fn add_exact(&mut self, name: &str, standards: &[Standard], of: fn(&Standard) -> f64) {
        let bytes = standards.iter().map(of).flat_map(f64::to_le_bytes).collect();
        self.0.push((name.into(), Dtype::F64, vec![standards.len()], bytes));
    }
}

impl Ensemble {
    /// The heads that a learner predicts with, and its normalisers, as a safetensors file.
    pub fn safetensors(&mut self, learner: usize) -> Result<Vec<u8>> {
        let (head_weights, mut tensors) = (self.take_bank(learner)?, Tensors::default());
        let (encoding, expander) = (&self.own.encoding, &self.pool.intake.expander);
        for (l, layer) in head_weights.shape.layers.iter().enumerate() {
            let rows = |rows: std::ops::Range<usize>| {
                head_weights.weights.chunks(head_weights.shape.parameters).flat_map(move |head| {
                    let row =
                        move |row: usize| &head[layer.first + row * layer.stride..][..layer.units];
                    rows.clone().flat_map(row).copied()
                })
            };
            let inputs = layer.inputs - 1;
            tensors.add(
                &format!("layers.{l}.weight"),
                &[head_weights.heads, inputs, layer.units],
                rows(0..inputs),
            );
            tensors.add(
                &format!("layers.{l}.bias"),
                &[head_weights.heads, 1, layer.units],
                rows(inputs..inputs + 1),
            );
        }
        if !head_weights.shape.gaussian {
            tensors.add(
                "noise",
                &[head_weights.heads, 1, encoding.outputs()],
                head_weights.noise.iter().copied(),
            );
        }
        tensors.add_exact("input_shift", &encoding.input_standards, |own| own.shift);
        tensors.add_exact("input_factor", &encoding.input_standards, Standard::factor);
        tensors.add_exact("output_shift", &encoding.output_standards, |own| own.shift);
        tensors.add_exact("output_spread", &encoding.output_standards, |own| own.spread);
        if expander.cosines > 0 {
            let rows = expander.waves.chunks(expander.cosines.next_multiple_of(PAD));
            let mut radians = rows
                .flat_map(|row| &row[..expander.cosines])
                .map(|&turns| f64::from(turns) * std::f64::consts::TAU);
            tensors.add(
                "fourier_phase",
                &[expander.cosines],
                radians.by_ref().take(expander.cosines),
            );
            tensors.add("fourier_frequency", &[encoding.inputs.len(), expander.cosines], radians);
        }
        let about = json!({
            "learner": self.grid().describe(learner),
            "activation": (head_weights.shape.layers.len() > 1).then_some(head_weights.shape.activation),
            "log_variance_bounds": head_weights.shape.gaussian.then_some(LOG_VARIANCE),
            "inputs": encoding.inputs,
            "products": expander.products,
            "dynamics": self.own.dynamics,
        });
        let views = tensors.0.iter().map(|(name, kind, shape, bytes)| {
            Ok((name, TensorView::new(*kind, shape.clone(), bytes)?))
        });
        let metadata = HashMap::from([("manyfit".to_string(), about.to_string())]);
        let file = views
            .collect::<std::result::Result<Vec<_>, _>>()
            .and_then(|views| safetensors::serialize(views, Some(metadata)));
        file.map_err(|error| Error::Invalid(format!("the weights cannot be written: {error}")))
    }
}
