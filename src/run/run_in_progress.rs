//! A run in progress: its trainer, and the record of what it has read.

use std::io::Write;
use std::path::Path;

use super::folder::read_snapshot;
use super::input_span::InputSpan;
use crate::analysis::outcome::Names;
use crate::analysis::weight_traces::Traces;
use crate::engine::{Backend, Device};
use crate::error::{Result, fail, listed};
use crate::features::pipeline::Pipeline;
use crate::format::{Document, Snapshot, stored};
use crate::source::{OpenOptions, StopSignal};
use crate::spec::Spec;
use crate::trainer::{Placement, Trainer};

pub struct Job {
    pub trainer: Trainer,
    pub record: JobRecord,
}

#[derive(Clone, Debug)]
pub struct JobRecord {
    pub spec: Spec,
    pub names: Names,
    pub notes: Vec<String>,
    /// Features that settle the target in the first rows.
    pub giveaways: Vec<String>,
    /// Every column of the first input.
    pub columns: Vec<String>,
    pub spans: Vec<InputSpan>,
    pub traces: Traces,
    /// Cells that follow the last span and were read but not learned: a last line that may be half
    /// written, or what a pipe had delivered when the run was stopped.
    pub unlearned: Vec<f64>,
    /// Rows that the last span will make again, and that must be passed over.
    pub already_learned: u64,
    /// How many transitions an ensemble has been given when its rollouts are scored.
    pub rollouts_at: Option<u64>,
    /// Whether it has read all that it was asked to.
    pub complete: bool,
}

impl JobRecord {
    pub fn last_span(&mut self) -> &mut InputSpan {
        self.spans.last_mut().expect("a run has an input")
    }

    pub fn add_note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// How to open a later input.
    pub fn open_options(&self, stop: StopSignal) -> OpenOptions {
        OpenOptions { known_columns: self.columns.clone(), stop, ..(&self.spec.text).into() }
    }
}

impl Job {
    pub fn save(&mut self, out: &mut dyn Write) -> Result<()> {
        let record = &self.record;
        let stored = stored::Job {
            spec: Document::of(&record.spec),
            names: Document::of(&record.names),
            notes: record.notes.clone(),
            giveaways: record.giveaways.clone(),
            columns: record.columns.clone(),
            spans: record.spans.iter().map(InputSpan::store).collect(),
            traces: Document::of(&record.traces),
            unlearned: record.unlearned.clone().into(),
            already_learned: record.already_learned,
            rollouts_at: record.rollouts_at,
            complete: record.complete,
        };
        self.trainer.save(Some(stored), out)
    }

    /// The job in one of a folder's snapshots, and what it ran on. `place` is told that back end.
    pub fn read(
        folder: &Path,
        name: &str,
        place: impl FnOnce(Backend) -> Placement,
    ) -> Result<(Self, Device)> {
        let snapshot = read_snapshot(folder, name)?;
        Self::load(&snapshot, place).map_err(|error| error.in_file(&folder.join(name)))
    }

    pub fn load(
        snapshot: &Snapshot,
        place: impl FnOnce(Backend) -> Placement,
    ) -> Result<(Self, Device)> {
        let (mut checkpoint, states) = snapshot.read()?;
        let device: Device = checkpoint.device.read()?;
        let Some(stored) = checkpoint.job.take() else {
            fail!(Data, "it is a snapshot of learners alone, without a run's input and columns");
        };
        let record = JobRecord {
            spec: stored.spec.read()?,
            names: stored.names.read()?,
            notes: stored.notes,
            giveaways: stored.giveaways,
            columns: stored.columns,
            spans: stored.spans.iter().map(InputSpan::load).collect::<Result<_>>()?,
            traces: stored.traces.read()?,
            unlearned: stored.unlearned.into(),
            already_learned: stored.already_learned,
            rollouts_at: stored.rollouts_at,
            complete: stored.complete,
        };
        let trainer = Trainer::load(checkpoint, states, &place(device.backend))?;
        Ok((Self { trainer, record }, device))
    }

    /// As `read`, on the CPU at the precision that it ran at.
    pub fn read_on_host(folder: &Path, name: &str) -> Result<(Self, Device)> {
        Self::read(folder, name, |backend| backend.on_host().into())
    }

    /// The cells in a row of its input.
    pub fn width(&self) -> usize {
        self.trainer.pipeline().assembler.wanted.len()
    }

    /// The rows that a checkpoint would hold.
    pub fn saved_rows(&self) -> u64 {
        self.trainer.rows() + (self.record.unlearned.len() / self.width()) as u64
    }

    /// Whether ending the stream would lead to more learning.
    pub fn has_work_left(&self) -> bool {
        !self.record.unlearned.is_empty() || self.trainer.has_work_left()
    }

    /// The record's notes, and what has been found in the rows since.
    pub fn notes(&self) -> Vec<String> {
        let Pipeline { assembler, imputer, glitches, .. } = self.trainer.pipeline();
        let mut notes = self.record.notes.clone();
        let mut note =
            |count: u64, what: &str| notes.extend((count > 0).then(|| format!("{what}: {count}")));
        if let Some(imputer) = imputer {
            let features = imputer.missing.iter().zip(&self.record.names.features);
            let with_gaps: Vec<&String> =
                features.filter(|(missing, _)| **missing > 0.0).map(|(_, name)| name).collect();
            let names = listed(&with_gaps);
            let what =
                format!("missing values in {names}, which took the mean of the earlier ones");
            note(imputer.missing.iter().sum::<f64>() as u64, &what);
            note(
                assembler.carried.unwrap_or(0),
                "missing cells whose lags took the last known value",
            );
            let names: Vec<_> =
                glitches.glitched.iter().map(|&at| &self.record.names.features[at]).collect();
            let what = format!(
                "glitches in {}, over 1,000 times as far out as any value before",
                listed(&names)
            );
            note(names.len() as u64, &what);
            let or_glitch = if names.is_empty() { "" } else { ", or with a glitch" };
            let what = format!(
                "rows with no target or weight{or_glitch}, which were neither scored nor learned"
            );
            note(self.trainer.unlabelled_rows(), &what);
            note(assembler.unset_levels, "missing or new one-hot cells, which set no level");
            note(assembler.skipped_steps, "steps of time that had no row");
            let first = match (assembler.series, assembler.clock) {
                (Some(_), _) => "first steps of each series",
                (_, Some(_)) => "first steps",
                _ => "first rows",
            };
            note(
                assembler.longest_lag() as u64,
                &format!("{first}, used only as history for the lags"),
            );
        }
        note(assembler.crossings, "transitions left out for crossing a reset");
        note(assembler.incomplete, "transitions left out for a missing value");
        notes
    }
}
