//! A run in progress: its learners, and the record of how its input is read.

use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::folder::read_snapshot;
use super::passage::Passage;
use super::spec::Spec;
use crate::engine::{Backend, Device};
use crate::ensemble::Ensemble;
use crate::error::{Result, fail};
use crate::features::assemble::Assembler;
use crate::features::walker::Walker;
use crate::grid::{Grid, Shard};
use crate::pool::checkpoint::{Header, Snapshot};
use crate::pool::{Placement, Pool};
use crate::results::Results;
use crate::results::traces::Traces;
use crate::source::WantedColumn;
use crate::sweep::Sweep;

/// The names behind a run's numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Names {
    /// In the order of the weights, with the expansion's terms and without the intercept.
    pub features: Vec<String>,
    /// The target columns; for an ensemble, the state and any reward.
    pub targets: Vec<String>,
    /// In sorted order; empty unless the target is a class.
    pub classes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub spec: Spec,
    pub names: Names,
    pub notes: Vec<String>,
    /// Every column of the first input.
    pub columns: Vec<String>,
    pub passages: Vec<Passage>,
    pub traces: Traces,
    /// Whether it has read all that it was asked to.
    pub complete: bool,
}

/// An ensemble reads a whole passage before it learns any of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Walk {
    /// As it was before the last passage, and after.
    pub before: Walker,
    pub after: Walker,
    /// The transitions that the ensemble had been given before the last passage.
    pub given: u64,
}

pub enum Learners {
    Sweep(Box<Sweep>, Assembler),
    Ensemble(Box<Ensemble>, Box<Walk>),
}

pub struct Job {
    pub record: Record,
    pub learners: Learners,
}

/// The run's part of a checkpoint.
#[derive(Serialize, Deserialize)]
struct Stored<R, T> {
    record: R,
    reading: T,
}

impl Job {
    pub fn save(&mut self, out: &mut dyn Write) -> Result<()> {
        let record = &self.record;
        match &mut self.learners {
            Learners::Sweep(own, reading) => own.pool.save(&Stored { record, reading }, &(), out),
            Learners::Ensemble(own, reading) => {
                own.pool.save(&Stored { record, reading }, &own.own, out)
            }
        }
    }

    /// `place` is told what the snapshot was taken on.
    pub fn load(
        snapshot: &Snapshot,
        place: &dyn Fn(Backend) -> Placement,
    ) -> Result<(Self, Device)> {
        let mut parts = snapshot.parts();
        let Header { kind, device, .. } = parts.value()?;
        let placement = place(device.backend);
        let job = if kind == "ensemble" {
            let Stored { record, reading } = parts.value()?;
            Self {
                record,
                learners: Learners::Ensemble(
                    Box::new(Ensemble::load(snapshot, &placement)?),
                    reading,
                ),
            }
        } else {
            let Stored { record, reading } = parts.value()?;
            Self {
                record,
                learners: Learners::Sweep(Box::new(Sweep::load(snapshot, &placement)?), reading),
            }
        };
        Ok((job, device))
    }

    /// One of a folder's snapshots, on the CPU at the precision that it ran at.
    pub fn read(folder: &Path, name: &str) -> Result<(Self, Device)> {
        let place = |ran: Backend| ran.on_host().into();
        Self::load(&read_snapshot(folder, name)?, &place)
            .map_err(|error| error.in_file(&folder.join(name)))
    }

    /// `shards` are all the shards of one run, in order.
    pub fn merge(shards: Vec<Self>) -> Result<Self> {
        let mut record = shards[0].record.clone();
        (record.spec.shard, record.traces) = (Shard::WHOLE, Traces::default());
        let (mut sweeps, mut ensembles) = (Vec::new(), Vec::new());
        for shard in shards {
            if shard.record.names != record.names {
                fail!(
                    Invalid,
                    "shards 0 and {} have different columns",
                    shard.record.spec.shard.index
                );
            }
            match shard.learners {
                Learners::Sweep(own, reading) => sweeps.push((own.pool, reading)),
                Learners::Ensemble(own, reading) => ensembles.push((*own, reading)),
            }
        }
        let learners = match (sweeps.first(), ensembles.first()) {
            (Some((_, reading)), None) => {
                let reading = reading.clone();
                let pool =
                    Pool::merge(&mut sweeps.iter_mut().map(|own| &mut own.0).collect::<Vec<_>>())?;
                Learners::Sweep(Box::new(Sweep { pool }), reading)
            }
            (None, Some((_, reading))) => {
                let reading = reading.clone();
                Learners::Ensemble(
                    Box::new(Ensemble::merge(ensembles.into_iter().map(|own| own.0).collect())?),
                    reading,
                )
            }
            _ => fail!(Invalid, "some of the shards are sweeps and some are ensembles"),
        };
        Ok(Self { record, learners })
    }

    pub fn wanted(&self) -> &[WantedColumn] {
        match &self.learners {
            Learners::Sweep(_, assembler) => &assembler.wanted,
            Learners::Ensemble(_, walk) => &walk.after.wanted,
        }
    }

    pub fn grid(&self) -> &Grid {
        match &self.learners {
            Learners::Sweep(own, _) => own.grid(),
            Learners::Ensemble(own, _) => own.grid(),
        }
    }

    pub fn device(&self) -> Device {
        match &self.learners {
            Learners::Sweep(own, _) => own.device(),
            Learners::Ensemble(own, _) => own.device(),
        }
    }

    pub fn rows(&self) -> u64 {
        match &self.learners {
            Learners::Sweep(own, _) => own.rows(),
            Learners::Ensemble(own, _) => own.transitions(),
        }
    }

    /// Whether ending the stream would lead to more learning.
    pub fn has_work_left(&self) -> bool {
        match &self.learners {
            Learners::Sweep(own, _) => own.pool.intake.has_work_left(),
            Learners::Ensemble(own, _) => own.has_work_left(),
        }
    }

    /// Runs one more epoch, if any is waiting.
    pub fn train_epoch(&mut self) -> Result<bool> {
        match &mut self.learners {
            Learners::Sweep(own, _) => own.pool.allow_epochs(1),
            Learners::Ensemble(own, _) => own.train_epoch(),
        }
    }

    /// Ends the stream. `between_epochs` may stop that with an error.
    pub fn finish(&mut self, between_epochs: &mut dyn FnMut() -> Result<()>) -> Result<Results> {
        match &mut self.learners {
            Learners::Sweep(own, _) => own.pool.close()?,
            Learners::Ensemble(own, _) => own.close()?,
        }
        while self.train_epoch()? {
            between_epochs()?;
        }
        match &mut self.learners {
            Learners::Sweep(own, _) => own.finish(),
            Learners::Ensemble(own, _) => own.finish(),
        }
    }

    /// The record's notes, and what has been found in the rows since.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.record.notes.clone();
        let mut count =
            |count: u64, what: &str| notes.extend((count > 0).then(|| format!("{what}: {count}")));
        match &self.learners {
            Learners::Sweep(own, assembler) => {
                let intake = &own.pool.intake;
                let gaps = intake.imputer.missing.iter().zip(&self.record.names.features);
                let gaps: Vec<&String> =
                    gaps.filter(|(missing, _)| **missing > 0.0).map(|(_, name)| name).collect();
                let filled = format!(
                    "missing values in {}, which took the mean of the earlier ones",
                    crate::error::listed(&gaps)
                );
                count(intake.imputer.missing.iter().sum::<f64>() as u64, &filled);
                count(
                    intake.unlabelled,
                    "rows with no target, which were neither scored nor learned",
                );
                count(assembler.levelless, "missing or new one-hot cells, which set no level");
                count(
                    assembler.longest_lag as u64,
                    "first rows, used only as history for the lags",
                );
            }
            Learners::Ensemble(_, walk) => {
                count(walk.after.incomplete, "transitions left out for a missing value")
            }
        }
        notes
    }
}
