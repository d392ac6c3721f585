//! One ensemble's weights and normalisers as safetensors. `docs/ensembles.md` lists the tensors.

use std::collections::HashMap;

use safetensors::tensor::{Dtype, TensorView};
use serde_json::json;

use super::Ensemble;
use crate::error::{Error, Result};
use crate::features::coding::Standard;
use crate::math::matrix::PAD;
use crate::math::unit::LOG_VARIANCE;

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
        let (bank, mut tensors) = (self.take_bank(learner)?, Tensors::default());
        let (coding, expander) = (&self.own.coding, &self.pool.intake.expander);
        for (l, layer) in bank.shape.layers.iter().enumerate() {
            let rows = |rows: std::ops::Range<usize>| {
                bank.weights.chunks(bank.shape.parameters).flat_map(move |head| {
                    let row =
                        move |row: usize| &head[layer.first + row * layer.stride..][..layer.units];
                    rows.clone().flat_map(row).copied()
                })
            };
            let inputs = layer.inputs - 1;
            tensors.add(
                &format!("layers.{l}.weight"),
                &[bank.heads, inputs, layer.units],
                rows(0..inputs),
            );
            tensors.add(
                &format!("layers.{l}.bias"),
                &[bank.heads, 1, layer.units],
                rows(inputs..inputs + 1),
            );
        }
        if !bank.shape.gaussian {
            tensors.add("noise", &[bank.heads, 1, coding.outputs()], bank.noise.iter().copied());
        }
        tensors.add_exact("input_shift", &coding.input_standards, |own| own.shift);
        tensors.add_exact("input_factor", &coding.input_standards, Standard::factor);
        tensors.add_exact("output_shift", &coding.output_standards, |own| own.shift);
        tensors.add_exact("output_spread", &coding.output_standards, |own| own.spread);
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
            tensors.add("fourier_frequency", &[coding.inputs.len(), expander.cosines], radians);
        }
        let about = json!({
            "learner": self.grid().describe(learner),
            "activation": (bank.shape.layers.len() > 1).then_some(bank.shape.activation),
            "log_variance_bounds": bank.shape.gaussian.then_some(LOG_VARIANCE),
            "inputs": coding.inputs,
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
