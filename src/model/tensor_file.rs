//! Reads vectors and fully connected networks from a safetensors file, under whatever names
//! PyTorch gave them.

use std::collections::BTreeMap;

use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};

use crate::error::{Error, Result, fail, listed};
use crate::math::network::Shape;

struct Tensor {
    shape: Vec<usize>,
    values: Vec<f64>,
}

/// One head's layer.
pub struct DenseLayer {
    inputs: usize,
    pub units: usize,
    /// A row for each input, and then the bias.
    rows: Vec<f64>,
}

/// The tensors that have not been taken yet.
pub struct TensorFile(BTreeMap<String, Tensor>);

impl TensorFile {
    /// The file's tensors, and what manyfit wrote of them if it did.
    pub fn read(bytes: &[u8]) -> Result<(Self, Option<String>)> {
        let unreadable =
            |cause| Error::Data(format!("this is not a whole safetensors file: {cause}"));
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let about =
            header.metadata().as_ref().and_then(|metadata| metadata.get("manyfit")).cloned();
        let mut tensors = BTreeMap::new();
        for (name, tensor) in SafeTensors::deserialize(bytes).map_err(unreadable)?.iter() {
            fn each<const N: usize>(data: &[u8], read: fn([u8; N]) -> f64) -> Vec<f64> {
                data.as_chunks().0.iter().copied().map(read).collect()
            }
            let values = match tensor.dtype() {
                Dtype::F64 => each(tensor.data(), f64::from_le_bytes),
                Dtype::F32 => each(tensor.data(), |bytes| f32::from_le_bytes(bytes).into()),
                Dtype::F16 => each(tensor.data(), |bytes| f16::from_le_bytes(bytes).into()),
                Dtype::BF16 => each(tensor.data(), |bytes| bf16::from_le_bytes(bytes).into()),
                other => fail!(Data, "the tensor {name:?} holds {other}, not floats"),
            };
            if values.is_empty() || values.iter().any(|value| !value.is_finite()) {
                fail!(Data, "the tensor {name:?} is empty, or has a number that is not finite");
            }
            tensors.insert(name.into(), Tensor { shape: tensor.shape().into(), values });
        }
        Ok((Self(tensors), about))
    }

    /// The tensor of this name, if there is one. It must have `length` numbers.
    pub fn vector(&mut self, name: &str, length: usize) -> Result<Option<Vec<f64>>> {
        match self.0.remove(name) {
            Some(Tensor { values, .. }) if values.len() != length => {
                fail!(
                    Data,
                    "the tensor {name:?} has {} numbers, and this model needs {length}",
                    values.len()
                )
            }
            tensor => Ok(tensor.map(|tensor| tensor.values)),
        }
    }

    /// Takes out the tensors whose names start with `prefix`, without it.
    pub fn part(&mut self, prefix: &str) -> Option<Self> {
        let own = self.0.extract_if(.., |name, _| name.starts_with(prefix));
        let own: BTreeMap<_, _> =
            own.map(|(name, tensor)| (name[prefix.len()..].to_string(), tensor)).collect();
        (!own.is_empty()).then_some(Self(own))
    }

    /// Takes out every `NAME.weight` and its `NAME.bias`, as each head's layers from `inputs` to one
    /// of `widths`. Heads are stacked as heads × inputs × units, or follow each other as `nn.Linear`s.
    pub fn networks(&mut self, inputs: usize, widths: &[usize]) -> Result<Vec<Vec<DenseLayer>>> {
        let mut names: Vec<String> = self
            .0
            .keys()
            .filter_map(|name| name.strip_suffix("weight"))
            .map(String::from)
            .collect();
        names.sort_by_key(|name| natural_key(name));
        let stacks = names.iter().map(|name| self.layer(name)).collect::<Result<Vec<_>>>()?;
        let sizes: Vec<String> =
            stacks.iter().map(|stack| format!("{}→{}", stack[0].inputs, stack[0].units)).collect();
        let heads = stacks.first().map_or(1, Vec::len);
        if stacks.iter().any(|stack| stack.len() != heads) {
            fail!(Data, "the layers {} have different numbers of heads", listed(&names));
        }
        let depth = match heads {
            1 => (1..=sizes.len()).find(|&depth| {
                sizes.chunks(depth).all(|own| *own == sizes[..depth])
                    && chain(&stacks[..depth], inputs, widths).is_some()
            }),
            _ => Some(sizes.len()),
        };
        let Some(order) = depth.and_then(|depth| chain(&stacks[..depth], inputs, widths)) else {
            let widths: Vec<String> = widths.iter().map(usize::to_string).collect();
            fail!(
                Data,
                "the layers [{}] do not lead from {inputs} inputs to {} outputs",
                sizes.join(", "),
                widths.join(" or ")
            );
        };
        let mut stacks: Vec<_> = stacks.into_iter().map(Vec::into_iter).collect();
        let mut networks = Vec::new();
        for stacks in stacks.chunks_mut(order.len()) {
            networks.extend(
                (0..heads)
                    .map(|_| order.iter().filter_map(|&place| stacks[place].next()).collect()),
            );
        }
        Ok(networks)
    }

    /// One layer of one or several heads.
    fn layer(&mut self, name: &str) -> Result<Vec<DenseLayer>> {
        let Tensor { shape, mut values } =
            self.0.remove(&format!("{name}weight")).expect("it was listed");
        let (heads, inputs, units) = match *shape {
            [heads, inputs, units] => (heads, inputs, units),
            [units, inputs] => {
                values =
                    (0..values.len()).map(|at| values[at % units * inputs + at / units]).collect();
                (1, inputs, units)
            }
            _ => fail!(
                Data,
                "\"{name}weight\" has the shape {shape:?}, and only fully connected layers are read"
            ),
        };
        let biases = self
            .vector(&format!("{name}bias"), heads * units)?
            .unwrap_or_else(|| vec![0.0; heads * units]);
        let each = values.chunks(inputs * units).zip(biases.chunks(units));
        Ok(each
            .map(|(weights, bias)| DenseLayer { inputs, units, rows: [weights, bias].concat() })
            .collect())
    }

    /// Fails if any is left, since the model that it belongs to would predict otherwise.
    pub fn check_empty(&self) -> Result<()> {
        if !self.0.is_empty() {
            fail!(
                Data,
                "the tensors {} have no place in a head; leave them out if they play no part",
                listed(&Vec::from_iter(self.0.keys()))
            );
        }
        Ok(())
    }
}

/// An order in which the layers fit together: that of their names, except that the first and the
/// last may be anywhere, as under the names `input`, `hidden` and `head`.
fn chain(stacks: &[Vec<DenseLayer>], inputs: usize, widths: &[usize]) -> Option<Vec<usize>> {
    let count = stacks.len();
    let ends = (0..count).flat_map(|first| (0..count).rev().map(move |last| (first, last)));
    let ends = ends.filter(|&(first, last)| {
        (first != last || count == 1) && stacks[first][0].inputs == inputs
    });
    let mut orders = ends.map(|(first, last)| {
        let between = (0..count).filter(|&place| place != first && place != last);
        [first].into_iter().chain(between).chain([last]).take(count).collect::<Vec<_>>()
    });
    orders.find(|order| {
        let fit = |width: usize, &place: &usize| {
            (stacks[place][0].inputs == width).then(|| stacks[place][0].units)
        };
        order.iter().try_fold(inputs, fit).is_some_and(|width| widths.contains(&width))
    })
}

/// Puts `layers.2` before `layers.10`.
fn natural_key(name: &str) -> Vec<(String, Option<u64>)> {
    let part = |part: &str| {
        let word = part.trim_end_matches(|letter: char| letter.is_ascii_digit());
        (word.into(), part[word.len()..].parse().ok())
    };
    name.split('.').map(part).collect()
}

/// The `networks`, which have this `shape`, as its parameters.
pub fn parameters(networks: &[Vec<DenseLayer>], shape: &Shape) -> Vec<f64> {
    let mut weights = Vec::new();
    for (layer, laid_out) in networks.iter().flat_map(|layers| layers.iter().zip(&shape.layers)) {
        for row in layer.rows.chunks(layer.units) {
            weights.extend(row);
            weights.extend(std::iter::repeat_n(0.0, laid_out.stride - layer.units));
        }
    }
    weights
}
