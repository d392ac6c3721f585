//! Saves a trainer as a snapshot, and restores it from one.

use std::io::Write;

use super::{Panel, Placement, Purpose, Start, Trainer};
use crate::engine::learner_states::{States, pieces};
use crate::engine::{Backend, Device, Group};
use crate::error::{Result, fail};
use crate::format::{self, Document, Persist, Snapshot, stored};
use crate::grid::Grid;
use crate::scoring::Scorer;
use crate::scoring::frozen_weights::Stretches;

const MISLAID: &str = "the checkpoint's learners are not laid out as its settings say";

impl Trainer {
    /// `job` is what a run folder adds.
    pub fn save(&mut self, job: Option<stored::Job>, out: &mut dyn Write) -> Result<()> {
        self.wait()?;
        let device = self.device();
        let checkpoint = stored::Checkpoint {
            device: Document::of(&device),
            dynamics: self.dynamics().map(Document::of),
            grid: self.grid.store(),
            layouts: self.groups.iter().map(layout).collect(),
            pipeline: self.pipeline.store(),
            feeds: self.feeds.store(),
            scores: self.store_scores().expect("a second pass is never stored"),
            offline: self.offline.store(),
            ensemble: self.ensemble.as_deref().map(Persist::store),
            stretches: self.stretches.iter().flat_map(Stretches::store).collect(),
            panel: self.panel().map(Panel::store).transpose()?,
            mixing: self.store_mixing()?,
            job,
        };
        format::write(out, &checkpoint, |out| self.write_states(out))
    }

    /// What changes in a trainer that is within another.
    pub(super) fn store_part(&mut self) -> Result<stored::Part> {
        self.wait()?;
        let mut states = Vec::new();
        self.write_states(&mut states)?;
        Ok(stored::Part {
            pipeline: self.pipeline.store(),
            feeds: self.feeds.store(),
            scores: self.store_scores(),
            mixing: self.store_mixing()?,
            states: states.into(),
        })
    }

    fn store_scores(&self) -> Option<stored::Scores> {
        match &self.scorer {
            Scorer::Sweep(scores) => Some(stored::Scores::Sweep(scores.store())),
            Scorer::Ensemble(scores) => Some(stored::Scores::Ensemble(scores.store())),
            Scorer::Shared(scores) => Some(stored::Scores::Shared(scores.store())),
            Scorer::Probabilities(_) | Scorer::Predictions(_) => None,
        }
    }

    fn write_states(&mut self, out: &mut dyn Write) -> Result<()> {
        let is_exact = self.placement.backend == Backend::Reference;
        let mut bytes = Vec::new();
        for (index, group) in self.groups.iter().enumerate() {
            for piece in pieces(group) {
                bytes.clear();
                for (values, mark) in self.engine.read(index, &Vec::from_iter(piece))?.members() {
                    bytes.extend(mark.to_le_bytes());
                    match is_exact {
                        true => bytes.extend(values.iter().flat_map(|value| value.to_le_bytes())),
                        false => bytes
                            .extend(values.iter().flat_map(|&value| (value as f32).to_le_bytes())),
                    }
                }
                out.write_all(&bytes)?;
            }
        }
        Ok(())
    }

    pub fn snapshot(&mut self) -> Result<Snapshot> {
        Snapshot::take(|out| self.save(None, out))
    }

    /// The trainer that a snapshot holds. `states` are the bytes of its learners' state.
    pub fn load(
        checkpoint: stored::Checkpoint,
        states: &[u8],
        placement: &Placement,
    ) -> Result<Self> {
        let start = Start::After(&checkpoint.device.read()?);
        let mut trainer =
            Self::blank(Grid::load(&checkpoint.grid)?, purpose(&checkpoint)?, placement, start)?;
        trainer.fill(checkpoint, states)?;
        Ok(trainer)
    }

    /// Goes back to a snapshot of the same learners.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let (checkpoint, states) = snapshot.read()?;
        if purpose(&checkpoint)? != self.purpose || Grid::load(&checkpoint.grid)? != *self.grid {
            fail!(Invalid, "the snapshot has another task or other learners");
        }
        self.failure = None;
        self.last_model = None;
        self.wait()?;
        self.guarded(|trainer| trainer.fill(checkpoint, states))
    }

    fn fill(&mut self, checkpoint: stored::Checkpoint, bytes: &[u8]) -> Result<()> {
        let stored::Checkpoint {
            device,
            layouts,
            pipeline,
            feeds,
            scores,
            offline,
            ensemble,
            stretches,
            panel,
            mixing,
            ..
        } = checkpoint;
        let number_bytes = device.read::<Device>()?.backend.number_bytes();
        if !self.groups.iter().map(layout).eq(layouts) {
            fail!(Data, "{MISLAID}");
        }
        self.restore_with(
            stored::Part {
                pipeline,
                feeds,
                scores: Some(scores),
                mixing,
                states: Vec::new().into(),
            },
            number_bytes,
            bytes,
        )?;
        self.offline.restore(offline);
        match (&mut self.ensemble, ensemble) {
            (Some(own), Some(stored)) => own.restore(stored),
            // A run from before format 5 goes on as it began, with normalisers that stay.
            (Some(own), None) => own.drift.from_row = u64::MAX,
            _ => {}
        }
        if self.ensemble.is_some() {
            self.share_output_scales();
        }
        let blank = self.blank_stretch();
        if let Some(own) = &mut self.stretches {
            own.restore(stretches, &blank);
        }
        self.frozen_scores = None;
        self.rehearsal = None;
        self.panel().zip(panel).map_or(Ok(()), |(own, panel)| own.restore(panel, number_bytes))
    }

    /// The learners' numbers are `number_bytes` long.
    pub(super) fn restore_part(
        &mut self,
        mut part: stored::Part,
        number_bytes: usize,
    ) -> Result<()> {
        let states = std::mem::take(&mut part.states.0);
        self.restore_with(part, number_bytes, &states)
    }

    /// The same, with the state in `bytes`.
    fn restore_with(
        &mut self,
        part: stored::Part,
        number_bytes: usize,
        mut bytes: &[u8],
    ) -> Result<()> {
        let state_bytes =
            self.groups.iter().map(|group| group.slots() * number_bytes + 4 * group.members.len());
        if part.feeds.feeds.len() != self.feeds.feeds.len()
            || bytes.len() != state_bytes.sum::<usize>()
        {
            fail!(Data, "{MISLAID}");
        }
        self.pipeline.restore(part.pipeline);
        self.feeds.restore(part.feeds)?;
        // A migrated checkpoint may hold a whole burn-in that nothing has been fitted to.
        self.fit_pipeline(false);
        self.restore_mixing(part.mixing, number_bytes)?;
        match (&mut self.scorer, part.scores) {
            (Scorer::Sweep(scores), Some(stored::Scores::Sweep(stored))) => scores.restore(stored),
            (Scorer::Ensemble(scores), Some(stored::Scores::Ensemble(stored))) => {
                scores.restore(stored)
            }
            (Scorer::Shared(scores), Some(stored::Scores::Shared(stored))) => {
                scores.restore(stored)
            }
            (Scorer::Predictions(_), None) => {}
            _ => fail!(Data, "the checkpoint's scores are of another kind than its learners"),
        }
        for (index, group) in self.groups.iter().enumerate() {
            for piece in pieces(group) {
                let mut states = States::zeros(group.layout.slots, piece.len());
                for (values, mark) in states.members_mut() {
                    *mark = u32::from_le_bytes(take(&mut bytes));
                    match number_bytes {
                        8 => values.fill_with(|| f64::from_le_bytes(take(&mut bytes))),
                        _ => values.fill_with(|| f32::from_le_bytes(take(&mut bytes)).into()),
                    }
                }
                self.engine.write(index, piece.start, &states)?;
            }
        }
        Ok(())
    }
}

fn purpose(checkpoint: &stored::Checkpoint) -> Result<Purpose> {
    checkpoint
        .dynamics
        .as_ref()
        .map_or(Ok(Purpose::Sweep), |dynamics| dynamics.read().map(Purpose::Ensemble))
}

fn layout(group: &Group) -> stored::GroupLayout {
    let fields = group.layout.fields.iter().map(|(field, slots)| (field.name.into(), slots.len()));
    stored::GroupLayout { members: group.members.len(), fields: fields.collect() }
}

fn take<const BYTES: usize>(bytes: &mut &[u8]) -> [u8; BYTES] {
    let (first, rest) = bytes.split_first_chunk().expect("the length has been checked");
    *bytes = rest;
    *first
}
