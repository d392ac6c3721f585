//! The checkpoint format, which `docs/run-folder.md` describes. Its types are declared apart from
//! the working structs, so that no change to those can alter what is stored.

mod packed_arrays;
pub mod stored;
pub mod stored_columns;
mod stored_ensembles;
mod stored_scores;
mod stored_series;
pub mod version_1;

use std::io::{BufWriter, Write};

use flate2::CrcWriter;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result, fail};

pub const MAGIC: &[u8; 8] = b"MANYFIT\0";
/// The version of the checkpoint, and of the run folder around it.
pub const FORMAT_VERSION: u32 = 5;
const VERSION_BYTES: usize = size_of::<u32>();
const CHECKSUM_BYTES: usize = size_of::<u32>();

/// Everything about some learners at one moment, to go back to, to store, or to carry to another
/// back end.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    bytes: Vec<u8>,
    version: u32,
}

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
        let (body, checksum) = bytes.split_at(bytes.len() - CHECKSUM_BYTES);
        if body.len() < MAGIC.len() + VERSION_BYTES
            || checksum != crc32fast::hash(body).to_le_bytes()
        {
            fail!(Data, "the checkpoint is damaged or cut short: its checksum does not match");
        }
        Ok(Self { bytes, version })
    }

    /// The snapshot that `save` writes.
    pub(crate) fn take(save: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Self> {
        let mut bytes = Vec::new();
        save(&mut bytes)?;
        Ok(Self { bytes, version: FORMAT_VERSION })
    }

    /// The same bytes as a run folder's `checkpoint.bin`.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What it holds in today's format, and the bytes of the learners' state.
    pub(crate) fn read(&self) -> Result<(stored::Checkpoint, &[u8])> {
        let mut rest = &self.bytes[MAGIC.len() + VERSION_BYTES..self.bytes.len() - CHECKSUM_BYTES];
        let checkpoint = match self.version {
            1 => version_1::read_checkpoint(&mut rest)?,
            _ => read_value(&mut rest)?,
        };
        Ok((checkpoint, rest))
    }
}

/// Writes a snapshot. `write_states` adds the learners' state.
pub fn write(
    out: &mut dyn Write,
    checkpoint: &stored::Checkpoint,
    write_states: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, CrcWriter::new(out));
    out.write_all(MAGIC)?;
    out.write_all(&FORMAT_VERSION.to_le_bytes())?;
    ciborium::into_writer(checkpoint, &mut out).map_err(|error| match error {
        ciborium::ser::Error::Io(error) => error,
        ciborium::ser::Error::Value(cause) => std::io::Error::other(cause),
    })?;
    write_states(&mut out)?;
    out.flush()?;
    out.write_all(&out.get_ref().crc().sum().to_le_bytes())?;
    Ok(out.flush()?)
}

fn read_value<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T> {
    ciborium::from_reader(bytes).map_err(unreadable)
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Data(format!("the checkpoint cannot be read: {cause}"))
}

/// A part of the specification, under the names that it has in `run.json`.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct Document(ciborium::Value);

impl Document {
    pub fn of(value: &impl Serialize) -> Self {
        Self(ciborium::Value::serialized(value).expect("a specification is plain data"))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        self.0.deserialized().map_err(unreadable)
    }
}

/// A working struct whose changing parts are stored. The rest follows from the specification, so
/// `restore` fills in a value that was built from that.
pub trait Persist {
    type Stored;

    fn store(&self) -> Self::Stored;
    fn restore(&mut self, stored: Self::Stored);
}

impl<T: Persist> Persist for Vec<T> {
    type Stored = Vec<T::Stored>;

    fn store(&self) -> Self::Stored {
        self.iter().map(T::store).collect()
    }

    fn restore(&mut self, stored: Self::Stored) {
        self.iter_mut().zip(stored).for_each(|(part, stored)| part.restore(stored));
    }
}

impl<T: Persist> Persist for Option<T> {
    type Stored = Option<T::Stored>;

    fn store(&self) -> Self::Stored {
        self.as_ref().map(T::store)
    }

    fn restore(&mut self, stored: Self::Stored) {
        self.iter_mut().zip(stored).for_each(|(part, stored)| part.restore(stored));
    }
}

/// Implements `Persist` field by field: plain values, and after `;` parts that implement it.
macro_rules! persist {
    ($working:ty => $stored:ident { $($value:ident),* $(; $($part:ident),*)? }) => {
        #[allow(clippy::useless_conversion, clippy::clone_on_copy)]
        impl $crate::format::Persist for $working {
            type Stored = $crate::format::stored::$stored;

            fn store(&self) -> Self::Stored {
                Self::Stored {
                    $($value: self.$value.clone().into(),)*
                    $($($part: $crate::format::Persist::store(&self.$part),)*)?
                }
            }

            fn restore(&mut self, stored: Self::Stored) {
                $(self.$value = stored.$value.into();)*
                $($($crate::format::Persist::restore(&mut self.$part, stored.$part);)*)?
            }
        }
    };
}
pub(crate) use persist;
