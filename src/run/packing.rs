//! A run as bytes, to be sent to another process without a folder.

use super::Run;
use super::run_in_progress::Job;
use crate::error::{Result, fail};
use crate::format::Snapshot;

/// The files of a run folder from which the rest follow.
#[derive(Clone, Debug)]
pub struct PackedRun {
    /// `checkpoint.bin`.
    pub checkpoint: Vec<u8>,
    /// `finished.bin`, if ending the stream taught the learners more.
    pub finished: Option<Vec<u8>>,
    /// `run.json`.
    pub record: String,
}

impl Run {
    /// Packs a run that had [`Options::savable`](crate::Options::savable).
    pub fn pack(&mut self) -> Result<PackedRun> {
        let Some(checkpoint) = self.checkpoint.as_ref().map(|own| own.as_bytes().to_vec()) else {
            fail!(Invalid, "the run kept no checkpoint to pack");
        };
        let mut finished = self.went_further.then(Vec::new);
        finished.iter_mut().try_for_each(|bytes| self.job.save(bytes))?;
        Ok(PackedRun { checkpoint, finished, record: self.record().to_string() })
    }

    /// The run that was packed, as [`open_savable`](Self::open_savable) would find it in a folder.
    pub fn unpack(packed: PackedRun) -> Result<Self> {
        let checkpoint = Snapshot::from_bytes(packed.checkpoint)?;
        let finished = packed.finished.map(Snapshot::from_bytes).transpose()?;
        let (job, device) = Job::load(finished.as_ref().unwrap_or(&checkpoint), |backend| {
            backend.on_host().into()
        })?;
        let run = Self::of_stored(job, device, finished.is_some(), packed.record.as_bytes())?;
        Ok(Self { checkpoint: Some(checkpoint), ..run })
    }
}
