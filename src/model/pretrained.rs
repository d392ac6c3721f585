//! Heads that were trained before, by manyfit or by PyTorch, for an ensemble to start from.

use serde::Deserialize;

use super::tensor_file::{TensorFile, parameters};
use super::termination::TerminationModel;
use crate::dynamics::Dynamics;
use crate::engine::rollout::HeadWeights;
use crate::error::{Error, Result, fail, unknown};
use crate::features::scaling::Standardizer;
use crate::features::state_encoding::StateEncoding;
use crate::grid::{Grid, Search};
use crate::learners::ensemble_head::ONLINE_NETWORK;
use crate::math::activation::Activation;
use crate::math::gaussian_output::LOG_VARIANCE;
use crate::math::network::Shape;
use crate::settings::Axis;

/// One ensemble's weights and normalisers.
///
/// ```no_run
/// use manyfit::{Backend, Ensemble, Pretrained};
///
/// let pretrained = Pretrained::read(&std::fs::read("run/model.safetensors")?)?;
/// let grid = pretrained.grid(None, vec!["lr=1e-4".parse()?, "batch=64".parse()?])?;
/// let ensemble = Ensemble::from_pretrained(&pretrained, grid, Backend::Auto)?;
/// # Ok::<(), manyfit::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pretrained {
    dynamics: Dynamics,
    family: String,
    /// About how many transitions its normalisers were fitted to.
    pub(crate) rows: u64,
    pub(crate) encoding: StateEncoding,
    pub(crate) heads: HeadWeights,
    pub(crate) termination: Option<TerminationModel>,
}

/// The part of manyfit's metadata that the tensors do not show.
#[derive(Deserialize)]
struct About {
    learner: String,
    activation: Option<String>,
    dynamics: Dynamics,
}

impl Pretrained {
    /// From a safetensors file that manyfit wrote.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let (file, Some(about)) = TensorFile::read(bytes)? else {
            fail!(
                Invalid,
                "the file does not say what it models, so give its `states`, `actions` and `activation`"
            );
        };
        let About { learner, activation, dynamics } = serde_json::from_str(&about)
            .map_err(|cause| Error::Data(format!("the file's metadata cannot be read: {cause}")))?;
        let family = learner.split(' ').next().unwrap_or_default().into();
        let rows = dynamics.burn_in;
        Ok(Self { family, rows, ..Self::of_tensors(file, dynamics, activation.as_deref())? })
    }

    /// From any safetensors file of fully connected heads, such as a PyTorch `state_dict`. They take
    /// the state and the action of `dynamics`, and give the change of the state and any reward,
    /// perhaps followed by as many log-variances. Hidden layers need their `activation`.
    pub fn read_foreign(
        bytes: &[u8],
        dynamics: Dynamics,
        activation: Option<&str>,
    ) -> Result<Self> {
        Self::of_tensors(TensorFile::read(bytes)?.0, dynamics, activation)
    }

    fn of_tensors(
        mut file: TensorFile,
        dynamics: Dynamics,
        activation: Option<&str>,
    ) -> Result<Self> {
        // It goes on online, whatever it was trained by.
        let Dynamics { burn_in, holdout, patience, elites, .. } = Dynamics::new(0, 0);
        let dynamics = Dynamics { burn_in, holdout, patience, elites, ..dynamics };
        let inputs = dynamics.task()?.terms();
        let mut encoding = dynamics.encoding();
        let outputs = encoding.outputs();
        let termination =
            file.part("termination.").map(|part| termination(part, &encoding)).transpose()?;
        encoding.input_scale = input_scale(&mut file, encoding.inputs.len())?;
        let shifts = file.vector("output_shift", outputs)?.unwrap_or_else(|| vec![0.0; outputs]);
        let [spreads, noise_factors] = ["output_spread", "noise_factor"].map(|name| {
            Ok::<_, Error>(file.vector(name, outputs)?.unwrap_or_else(|| vec![1.0; outputs]))
        });
        encoding.output_scale = standardizer(shifts, spreads?);
        encoding.noise_factors = noise_factors?;
        // The dynamics' seed gives these again.
        file.part("fourier_");
        for (name, bound) in [("min_logvar", LOG_VARIANCE.0), ("max_logvar", LOG_VARIANCE.1)] {
            if file
                .vector(name, outputs)?
                .is_some_and(|own| own.iter().any(|&value| value != bound))
            {
                fail!(
                    Data,
                    "the tensor {name:?} is not {bound} throughout, and a head's bounds on its log-variance are fixed"
                );
            }
        }

        let networks = file.networks(inputs, &[outputs, 2 * outputs])?;
        let mut hidden: Vec<usize> = networks[0].iter().map(|layer| layer.units).collect();
        let is_gaussian = hidden.pop() != Some(outputs);
        let activation = match activation {
            _ if hidden.is_empty() => Activation::Relu,
            Some(name) => match Activation::NAMES.iter().position(|&known| known == name) {
                Some(place) => Activation::ALL[place],
                None => return Err(unknown("activation", name, Activation::NAMES.iter().copied())),
            },
            None => fail!(
                Invalid,
                "weights do not show their `activation`; give one of {}",
                Activation::NAMES.join(", ")
            ),
        };
        let shape = Shape::new(inputs + 1, &hidden, outputs, activation, is_gaussian);
        let mut heads = HeadWeights::new(shape.clone(), parameters(&networks, &shape));
        heads.noise = file.vector("noise", heads.noise.len())?.unwrap_or(heads.noise);
        file.check_empty()?;
        let family = if hidden.is_empty() { "rls" } else { "mlp" }.into();
        Ok(Self {
            dynamics: Dynamics { heads: heads.heads, ..dynamics },
            family,
            rows: 0,
            encoding,
            heads,
            termination,
        })
    }

    /// What it models, set to learn online.
    pub fn dynamics(&self) -> &Dynamics {
        &self.dynamics
    }

    /// The same heads, to go on with this seed for their bootstrap, replay and draws.
    pub fn with_seed(mut self, seed: u32) -> Self {
        self.dynamics.seed = seed;
        self
    }

    /// Learners of its shape, of its own `family` by default, with every combination of `axes`.
    /// Without any, a network learns from a replay buffer.
    pub fn grid(&self, family: Option<&str>, mut axes: Vec<Axis>) -> Result<Grid> {
        let family = family.unwrap_or(&self.family);
        let Shape { layers, activation, gaussian, .. } = &self.heads.shape;
        if let Some((_, hidden @ [_, ..])) = layers.split_last()
            && family == "mlp"
        {
            if axes.is_empty() {
                axes = ONLINE_NETWORK.iter().map(|axis| axis.parse()).collect::<Result<_>>()?;
            }
            let hidden: Vec<String> = hidden.iter().map(|layer| layer.units.to_string()).collect();
            for (name, value) in [
                ("hidden", &*hidden.join("x")),
                ("activation", Activation::NAMES[*activation as usize]),
                ("output", if *gaussian { "gaussian" } else { "point" }),
            ] {
                let own = Axis::new(name, [value]);
                if axes.iter().any(|axis| axis.name == name && *axis != own) {
                    fail!(Invalid, "the heads that were loaded have {own}, and that cannot change");
                }
                axes.retain(|axis| axis.name != name);
                axes.push(own);
            }
        }
        Grid::new(&self.dynamics.task()?, &[family], &Search::Product(axes))
    }
}

fn standardizer(shifts: Vec<f64>, spreads: impl IntoIterator<Item = f64>) -> Standardizer {
    let mut scale = Standardizer::identity(shifts.len());
    for (column, (shift, spread)) in shifts.into_iter().zip(spreads).enumerate() {
        scale.set(column, shift, spread);
    }
    scale
}

fn input_scale(file: &mut TensorFile, inputs: usize) -> Result<Standardizer> {
    let shifts = file.vector("input_shift", inputs)?.unwrap_or_else(|| vec![0.0; inputs]);
    let factors = file.vector("input_factor", inputs)?.unwrap_or_else(|| vec![1.0; inputs]);
    if factors.iter().any(|&factor| factor < 0.0) {
        fail!(
            Data,
            "the tensor \"input_factor\" is one over each input's deviation, so it cannot be negative"
        );
    }
    Ok(standardizer(
        shifts,
        factors.into_iter().map(|factor| if factor > 0.0 { 1.0 / factor } else { 0.0 }),
    ))
}

fn termination(mut file: TensorFile, encoding: &StateEncoding) -> Result<TerminationModel> {
    let inputs = encoding.state_inputs(&vec![0.0; encoding.states()]).count();
    let scale = input_scale(&mut file, inputs)?;
    let networks = file.networks(inputs, &[1])?;
    let shape = TerminationModel::shape(inputs);
    if !networks
        .iter()
        .flatten()
        .map(|layer| layer.units)
        .eq(shape.layers.iter().map(|layer| layer.units))
    {
        fail!(
            Data,
            "the tensors under \"termination.\" are not one network of {}",
            TerminationModel::NETWORK[0]
        );
    }
    file.check_empty()?;
    Ok(TerminationModel {
        scale,
        network: HeadWeights::new(shape.clone(), parameters(&networks, &shape)),
    })
}
