//! Saves a trainer as a snapshot, and restores it from one.

use std::io::Write;

use super::{Placement, Purpose, Start, Trainer};
use crate::engine::learner_states::{States, pieces};
use crate::engine::{Backend, Device, Group};
use crate::error::{Result, fail};
use crate::format::{self, Document, Persist, Snapshot, stored};
use crate::grid::Grid;
use crate::scoring::Scorer;
use crate::scoring::frozen_weights::Stretches;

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
            scores: match &self.scorer {
                Scorer::Sweep(scores) => stored::Scores::Sweep(scores.store()),
                Scorer::Ensemble(scores) => stored::Scores::Ensemble(scores.store()),
                Scorer::Probabilities(_) => unreachable!("a second pass is never stored"),
            },
            offline: self.offline.store(),
            stretches: self.stretches.iter().flat_map(Stretches::store).collect(),
            job,
        };
        format::write(out, &checkpoint, |out| {
            let mut bytes = Vec::new();
            for (index, group) in self.groups.iter().enumerate() {
                for piece in pieces(group) {
                    bytes.clear();
                    for (values, mark) in self.engine.read(index, &Vec::from_iter(piece))?.members()
                    {
                        bytes.extend(mark.to_le_bytes());
                        match device.backend {
                            Backend::Reference => {
                                bytes.extend(values.iter().flat_map(|value| value.to_le_bytes()))
                            }
                            _ => bytes.extend(
                                values.iter().flat_map(|&value| (value as f32).to_le_bytes()),
                            ),
                        }
                    }
                    out.write_all(&bytes)?;
                }
            }
            Ok(())
        })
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

    fn fill(&mut self, checkpoint: stored::Checkpoint, mut bytes: &[u8]) -> Result<()> {
        let number_bytes = checkpoint.device.read::<Device>()?.backend.number_bytes();
        let state_bytes =
            self.groups.iter().map(|group| group.slots() * number_bytes + 4 * group.members.len());
        if !self.groups.iter().map(layout).eq(checkpoint.layouts)
            || checkpoint.feeds.feeds.len() != self.feeds.feeds.len()
            || bytes.len() != state_bytes.sum::<usize>()
        {
            fail!(Data, "the checkpoint's learners are not laid out as its settings say");
        }
        self.pipeline.restore(checkpoint.pipeline);
        self.feeds.restore(checkpoint.feeds)?;
        self.offline.restore(checkpoint.offline);
        // A migrated checkpoint may hold a whole burn-in that nothing has been fitted to.
        self.fit_pipeline(false);
        let blank = self.blank_stretch();
        if let Some(stretches) = &mut self.stretches {
            stretches.restore(checkpoint.stretches, &blank);
        }
        self.frozen_scores = None;
        self.rehearsal = None;
        match (&mut self.scorer, checkpoint.scores) {
            (Scorer::Sweep(scores), stored::Scores::Sweep(stored)) => scores.restore(stored),
            (Scorer::Ensemble(scores), stored::Scores::Ensemble(stored)) => scores.restore(stored),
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
