//! A whole pool as bytes. `docs/run-folder.md` describes the format.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use flate2::{Crc, CrcWriter};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Intake, Placement, Pool, Scoring};
use crate::engine::states::{States, pieces};
use crate::engine::{Backend, Device, Group};
use crate::error::{Error, Result, fail};
use crate::grid::Grid;
use crate::learners::ensemble_head::HeadConfig;
use crate::packed::Packed;

const MAGIC: &[u8; 8] = b"MANYFIT\0";
/// Of the checkpoint, and of the run folder around it.
pub const FORMAT_VERSION: u32 = 1;

/// Everything about some learners at one moment, to go back to, to store, or to carry to another
/// back end.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot(pub(crate) Vec<u8>);

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub kind: String,
    pub device: Device,
    pub grid: Grid,
    #[serde(rename = "roster")]
    head_config: HeadConfig,
    groups: Vec<Outline>,
}

/// How a group's state is laid out.
#[derive(PartialEq, Serialize, Deserialize)]
struct Outline {
    members: usize,
    fields: Vec<(String, usize)>,
}

impl Outline {
    fn of(group: &Group) -> Self {
        let fields =
            group.layout.fields.iter().map(|(field, slots)| (field.name.into(), slots.len()));
        Self { members: group.members.len(), fields: fields.collect() }
    }
}

/// A snapshot's parts, read in order: the header, the run, the owner's state, and the pool's.
pub struct Parts<'a>(&'a [u8]);

impl Snapshot {
    /// Checks that `bytes` are a whole snapshot that this version can read.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let Some((version, _)) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk)
        else {
            fail!(Data, "this is not a manyfit checkpoint, or its start is damaged");
        };
        let version = u32::from_le_bytes(*version);
        if version > FORMAT_VERSION {
            fail!(
                Data,
                "the checkpoint has format {version}, and this manyfit reads up to {FORMAT_VERSION}; upgrade manyfit"
            );
        }
        let ((body, stored), mut found) = (bytes.split_at(bytes.len() - 4), Crc::new());
        found.update(body);
        if body.len() < MAGIC.len() + 4 || stored != found.sum().to_le_bytes() {
            fail!(Data, "the checkpoint is damaged or cut short: its checksum does not match");
        }
        Ok(Self(bytes))
    }

    /// The same bytes as a run folder's `checkpoint.bin`.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn parts(&self) -> Parts<'_> {
        Parts(&self.0[MAGIC.len() + 4..self.0.len() - 4])
    }
}

impl Parts<'_> {
    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        ciborium::from_reader(&mut self.0)
            .map_err(|error| Error::Data(format!("the checkpoint cannot be read: {error}")))
    }

    fn numbers<const BYTES: usize>(&mut self, count: usize) -> Result<&[[u8; BYTES]]> {
        match self.0.split_off(..count * BYTES) {
            Some(bytes) => Ok(bytes.as_chunks().0),
            None => fail!(Data, "the checkpoint ends before its learners do"),
        }
    }
}

impl<K: Scoring> Pool<K> {
    /// `run` is what a run folder adds, and `own` what the pool's owner does.
    pub fn save(
        &mut self,
        run: &impl Serialize,
        own: &impl Serialize,
        out: &mut dyn Write,
    ) -> Result<()> {
        self.wait()?;
        let device = self.engine.device();
        let exact = device.backend == Backend::Reference;
        let groups = self.groups.iter().map(Outline::of).collect();
        let header = Header {
            kind: K::KIND.into(),
            device,
            grid: (*self.grid).clone(),
            head_config: self.head_config,
            groups,
        };
        let kept = self.intake.feeds.iter_mut().flat_map(|feed| feed.order.kept());
        let kept: BTreeMap<u64, Arc<[f64]>> =
            kept.map(|row| (row.index, row.values.clone())).collect();

        let mut out = std::io::BufWriter::with_capacity(1 << 16, CrcWriter::new(out));
        out.write_all(&[&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat())?;
        write_value(&mut out, &header)?;
        write_value(&mut out, run)?;
        write_value(&mut out, own)?;
        write_value(&mut out, &self.intake)?;
        write_value(
            &mut out,
            &kept.into_iter().map(|(index, row)| (index, Packed(row.to_vec()))).collect::<Vec<_>>(),
        )?;
        let mut bytes = Vec::new();
        for (index, group) in self.groups.iter().enumerate() {
            for piece in pieces(group) {
                bytes.clear();
                for (values, mark) in self.engine.read(index, piece)?.members() {
                    bytes.extend(mark.to_le_bytes());
                    match exact {
                        true => bytes.extend(values.iter().flat_map(|value| value.to_le_bytes())),
                        false => bytes
                            .extend(values.iter().flat_map(|&value| (value as f32).to_le_bytes())),
                    }
                }
                out.write_all(&bytes)?;
            }
        }
        out.flush()?;
        out.write_all(&out.get_ref().crc().sum().to_le_bytes())?;
        Ok(out.flush()?)
    }

    /// The pool in a snapshot, and its owner's state.
    pub fn load<O: DeserializeOwned>(
        snapshot: &Snapshot,
        placement: &Placement,
    ) -> Result<(Self, O)> {
        let (header, own, parts) = Self::open(snapshot)?;
        let mut pool = Self::blank(header.grid.clone(), header.head_config, placement)?;
        pool.fill(&header, parts)?;
        Ok((pool, own))
    }

    /// Goes back to a snapshot of the same learners, and returns its owner's state.
    pub fn restore<O: DeserializeOwned>(&mut self, snapshot: &Snapshot) -> Result<O> {
        let (header, own, parts) = Self::open(snapshot)?;
        if (&header.grid, header.head_config) != (&self.grid, self.head_config) {
            fail!(Invalid, "the snapshot has another task or other learners");
        }
        self.failure = None;
        self.wait()?;
        self.fill(&header, parts).inspect_err(|error| self.failure = Some(error.to_string()))?;
        Ok(own)
    }

    fn open<O: DeserializeOwned>(snapshot: &Snapshot) -> Result<(Header, O, Parts<'_>)> {
        let mut parts = snapshot.parts();
        let header: Header = parts.value()?;
        if header.kind != K::KIND {
            fail!(Invalid, "the checkpoint belongs to `{}`, not to `{}`", header.kind, K::KIND);
        }
        parts.value::<serde::de::IgnoredAny>()?;
        Ok((header, parts.value()?, parts))
    }

    fn fill(&mut self, header: &Header, mut parts: Parts) -> Result<()> {
        let mut intake: Intake<K> = parts.value()?;
        let kept: Vec<(u64, Packed<f64>)> = parts.value()?;
        let kept: BTreeMap<u64, Arc<[f64]>> =
            kept.into_iter().map(|(index, row)| (index, row.0.into())).collect();
        let same_feeds = intake.feeds.iter().map(|feed| &feed.key).eq(self
            .intake
            .feeds
            .iter()
            .map(|feed| &feed.key));
        if !same_feeds || header.groups != self.groups.iter().map(Outline::of).collect::<Vec<_>>() {
            fail!(Data, "the checkpoint's learners are not laid out as its settings say");
        }
        for row in intake.feeds.iter_mut().flat_map(|feed| feed.order.kept()) {
            let Some(values) = kept.get(&row.index) else {
                fail!(Data, "the checkpoint lacks row {}", row.index)
            };
            row.values = values.clone();
        }
        self.intake = intake;
        for (index, group) in self.groups.iter().enumerate() {
            for piece in pieces(group) {
                let mut states = States::zeros(group.layout.slots, piece.len());
                for (values, mark) in states.members_mut() {
                    *mark = u32::from_le_bytes(parts.numbers(1)?[0]);
                    if header.device.backend == Backend::Reference {
                        let stored = parts.numbers(values.len())?;
                        values
                            .iter_mut()
                            .zip(stored)
                            .for_each(|(to, &from)| *to = f64::from_le_bytes(from));
                    } else {
                        let stored = parts.numbers(values.len())?;
                        values
                            .iter_mut()
                            .zip(stored)
                            .for_each(|(to, &from)| *to = f32::from_le_bytes(from).into());
                    }
                }
                self.engine.write(index, piece.start, &states)?;
            }
        }
        Ok(())
    }
}

fn write_value(out: &mut dyn Write, value: &impl Serialize) -> std::io::Result<()> {
    ciborium::into_writer(value, out).map_err(|error| match error {
        ciborium::ser::Error::Io(error) => error,
        ciborium::ser::Error::Value(cause) => std::io::Error::other(cause),
    })
}
