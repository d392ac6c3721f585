//! Later epochs come after every score. So a learner that has them is trained a second time, on the
//! rows before the last whole stretch, and that copy is scored frozen in its place.

use super::{Placement, Purpose, Trainer};
use crate::error::Result;
use crate::features::assembly::Assembler;
use crate::features::row_chunk::RowChunk;

pub struct Rehearsal {
    trainer: Trainer,
    rows: RowChunk<'static>,
    /// For each of its groups, the one that it stands in for.
    groups: Vec<usize>,
}

impl Rehearsal {
    /// Does a fraction of a second of its learning, and returns whether there was any.
    fn step(&mut self) -> Result<bool> {
        let Self { trainer, rows, .. } = self;
        let given = trainer.rows() as usize;
        if trainer.train_step()? {
            Ok(true)
        } else if given < rows.len() {
            let piece = rows.slice(given..given + trainer.rows_until_pause() as usize);
            trainer.learn(piece).map(|()| true)
        } else if !trainer.has_ended() {
            trainer.end_stream().map(|()| true)
        } else {
            Ok(false)
        }
    }
}

impl Trainer {
    fn learns_after_the_end(&self, group: usize) -> bool {
        let plan = self.feeds.feeds[self.groups[group].feed].key.plan;
        plan.epochs > 1 && plan.freeze_after == u64::MAX
    }

    /// Whether only the last whole stretch has weights that are like a group's final ones.
    pub(super) fn is_rehearsed(&self, group: usize) -> bool {
        self.has_ended() && self.learns_after_the_end(group)
    }

    /// How many of the first `whole` stretches are no test of some learners' final weights.
    pub(super) fn unrehearsed_stretches(&self, whole: usize) -> usize {
        let is_rehearsed = (0..self.groups.len()).any(|group| self.is_rehearsed(group));
        if is_rehearsed { whole.saturating_sub(1) } else { 0 }
    }

    /// Call it as the stream ends, while the rows are still kept in their order.
    pub(super) fn begin_rehearsal(&mut self) -> Result<()> {
        let Some(stretches) = self.stretches.as_ref().filter(|_| !self.has_ended()) else {
            return Ok(());
        };
        self.frozen_scores = None;
        let is_needed = |&group: &usize| {
            self.learns_after_the_end(group) && !stretches.candidates[group].is_empty()
        };
        let groups: Vec<usize> = (0..self.groups.len()).filter(is_needed).collect();
        let Some(last) = stretches.whole().next_back().filter(|_| !groups.is_empty()) else {
            return Ok(());
        };
        let task = self.grid.task();
        let mut rows = RowChunk::empty(task.features, task.targets);
        // Each feed has kept the same rows, but only its own structure's features of them.
        for &group in &groups {
            let feed = &self.feeds.feeds[self.groups[group].feed];
            let structure = &self.grid.structures().all[feed.key.structure];
            let kept = feed.order.training_set().iter().filter(|row| row.index < last.arrived);
            for (number, row) in kept.enumerate() {
                let (x, rest) = row.values.split_at(structure.terms(task.features));
                if number == rows.len() {
                    rows.x.to_mut().resize((number + 1) * task.features, 0.0);
                    rows.y.to_mut().extend(&rest[..task.targets]);
                    rows.weights.to_mut().push(rest[task.targets]);
                }
                for (own, &value) in x[..structure.features(task.features)].iter().enumerate() {
                    rows.x.to_mut()[number * task.features + structure.place(own)] = value;
                }
            }
        }
        let learners = groups.iter().flat_map(|&group| {
            let members = &self.groups[group].members;
            stretches.candidates[group].iter().map(|&place| members[place] as usize)
        });
        let grid = self.grid.pick(&learners.collect::<Vec<_>>());
        let placement =
            Placement { expected_rows: Some(rows.len() as u64), ..self.placement.clone() };
        let mut trainer = Self::new(grid, Purpose::Sweep, Assembler::default(), &placement)?;
        trainer.stretches = None;
        self.rehearsal = Some(Box::new(Rehearsal { trainer, rows, groups }));
        Ok(())
    }

    /// Takes any rehearsal a step further, and returns whether there was one.
    pub(super) fn rehearse(&mut self) -> Result<bool> {
        let (Some(mut rehearsal), Some(stretches)) = (self.rehearsal.take(), &mut self.stretches)
        else {
            return Ok(false);
        };
        if rehearsal.step()? {
            self.rehearsal = Some(rehearsal);
            return Ok(true);
        }
        let last = stretches.whole().len() - 1;
        for (index, &group) in rehearsal.groups.iter().enumerate() {
            let all: Vec<usize> = (0..stretches.candidates[group].len()).collect();
            stretches.latest[last].groups[group] = rehearsal.trainer.freeze(index, &all)?;
        }
        self.frozen_scores = None;
        Ok(true)
    }
}
