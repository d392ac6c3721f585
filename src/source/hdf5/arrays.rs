//! The numeric arrays under an HDF5 group, and their values.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::OnceLock;

use hdf5_reader::group::Group;
use hdf5_reader::{ByteOrder, Dataset, Datatype};

use super::damaged;
use crate::error::{Result, fail};
use crate::memory;
use crate::source::UnusableArray;
use crate::source::array_shapes::{environments, interleaved};
use crate::source::numpy::header::{Decode, ItemType};

/// Some rows of one dataset.
#[derive(Clone)]
pub struct Piece {
    dataset: Dataset,
    decode: Decode,
    pub rows: Range<u64>,
}

/// Pieces, one after another.
#[derive(Clone)]
pub struct Array {
    pub key: String,
    /// Empty, or the number of values in a row.
    pub row_shape: Vec<u64>,
    pub pieces: Vec<Piece>,
    values: OnceLock<Vec<f64>>,
}

impl Array {
    pub fn rows(&self) -> u64 {
        self.pieces
            .iter()
            .map(|piece| piece.rows.end - piece.rows.start)
            .fold(0, u64::saturating_add)
    }

    pub fn width(&self) -> usize {
        self.row_shape.first().map_or(1, |&width| width as usize)
    }

    /// Reads its values, unless it has.
    pub fn load(&self) -> Result<()> {
        if self.values.get().is_some() {
            return Ok(());
        }
        let width = self.width();
        // The stored bytes, their numbers, and those that are kept.
        let bytes = (self.rows() as usize).saturating_mul(3 * width * size_of::<f64>());
        memory::check(bytes, &format!("the values of {:?}", self.key), "split the file")?;
        let mut values = Vec::new();
        for Piece { dataset, decode, rows } in &self.pieces {
            let mut all = Vec::new();
            decode(&dataset.read_raw_bytes().map_err(damaged)?, &mut all);
            let Some(kept) = all.get(rows.start as usize * width..rows.end as usize * width) else {
                fail!(Data, "the array {:?} is cut short", self.key);
            };
            values.extend_from_slice(kept);
        }
        self.values.get_or_init(|| values);
        Ok(())
    }

    /// Row after row, once it is loaded.
    pub fn values(&self) -> &[f64] {
        self.values.get().map_or(&[], Vec::as_slice)
    }
}

#[derive(Default)]
pub struct Found {
    pub arrays: Vec<Array>,
    pub unusable: Vec<UnusableArray>,
    pub environments: Option<u64>,
}

impl Found {
    /// Every array in `group` and in the groups within it, in the order of their keys.
    pub fn under(group: &Group) -> Result<Self> {
        let datasets = datasets_under(group)?;
        let environments =
            datasets.iter().find_map(|(key, dataset)| environments(key, dataset.shape()));
        let mut found = Self { environments, ..Self::default() };
        for (key, dataset) in datasets {
            let reason =
                match (&*interleaved(dataset.shape(), environments), decoder(dataset.dtype())) {
                    (&[rows, ref row_shape @ ..], Some(decode)) if row_shape.len() < 2 => {
                        let pieces = vec![Piece { dataset, decode, rows: 0..rows }];
                        found.arrays.push(Array {
                            key,
                            row_shape: row_shape.into(),
                            pieces,
                            values: OnceLock::new(),
                        });
                        continue;
                    }
                    (_, None) => "it does not hold plain numbers".into(),
                    (shape, _) => format!("it has the shape {shape:?}, not rows and columns"),
                };
            found.unusable.push(UnusableArray { key, reason });
        }
        Ok(found)
    }
}

fn datasets_under(top: &Group) -> Result<Vec<(String, Dataset)>> {
    let mut datasets = Vec::new();
    // Links can make a cycle.
    let mut seen = HashSet::from([top.address()]);
    let mut waiting = vec![(String::new(), top.clone())];
    while let Some((path, group)) = waiting.pop() {
        let (groups, own) = group.members().map_err(damaged)?;
        datasets
            .extend(own.into_iter().map(|dataset| (format!("{path}{}", dataset.name()), dataset)));
        // D4RL keeps the weights of the policy there.
        let groups = groups
            .into_iter()
            .filter(|group| group.name() != "metadata" && seen.insert(group.address()));
        waiting.extend(groups.map(|group| (format!("{path}{}/", group.name()), group)));
    }
    datasets.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(datasets)
}

/// By way of NumPy's name for the type.
fn decoder(datatype: &Datatype) -> Option<Decode> {
    let (kind, size, order) = match datatype {
        Datatype::FixedPoint { size, signed, byte_order } => {
            (if *signed { 'i' } else { 'u' }, size, byte_order)
        }
        Datatype::FloatingPoint { size, byte_order } => ('f', size, byte_order),
        // h5py writes booleans so.
        Datatype::Enum { base, .. } => return decoder(base),
        _ => return None,
    };
    let order = if *order == ByteOrder::BigEndian { '>' } else { '<' };
    match ItemType::of(&format!("{order}{kind}{size}").parse().ok()?) {
        ItemType::Number(decode) => Some(decode),
        _ => None,
    }
}
