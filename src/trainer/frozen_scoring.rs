//! Copies the learners' weights at the start of each stretch of rows, and scores the copies.

use std::collections::HashMap;
use std::sync::Arc;

use super::Trainer;
use super::first_states::write_first_state;
use crate::engine::learner_states::{RUNNING, States, piece_size};
use crate::engine::{Backend, Group, Sink, backend_choice};
use crate::error::Result;
use crate::features::row_chunk::RowChunk;
use crate::scoring::Scorer;
use crate::scoring::frozen_weights::{FrozenGroup, Stretch};
use crate::scoring::learner_to_freeze::FrozenScores;
use crate::tape::order_settings::Plan;
use crate::tape::{Arrivals, CLOSE, Feed, FeedKey, Room, SCORE, Tape};

/// Each member's sum of one score.
struct ScoreSums {
    score: usize,
    sums: Vec<f64>,
}

impl Sink for ScoreSums {
    fn add<S: Copy + Into<f64> + Sync>(
        &mut self,
        _: usize,
        score: usize,
        first: usize,
        sums: &[S],
    ) {
        if score == self.score {
            self.sums[first..].iter_mut().zip(sums).for_each(|(to, &sum)| *to = sum.into());
        }
    }

    fn close_segment(&mut self, _: usize) {}
}

impl Trainer {
    /// The rows that have been scored, if it keeps stretches of them.
    pub(super) fn rows_in_stretches(&self) -> Option<u64> {
        match (&self.scorer, &self.stretches) {
            (Scorer::Sweep(scores), Some(_)) => Some(scores.scored),
            _ => None,
        }
    }

    /// How many of `rows` can be fed before a stretch may have to begin.
    pub(super) fn rows_within_stretch(&self, rows: &RowChunk) -> usize {
        let progress = self.stretches.as_ref().zip(self.rows_in_stretches());
        let left =
            progress.map_or(u64::MAX, |(stretches, scored)| stretches.next_start(scored) - scored);
        if left >= rows.len() as u64 {
            return rows.len();
        }
        let mut learned = (0..rows.len()).filter(|&place| rows.row(place).is_learned());
        learned.nth(left as usize - 1).map_or(rows.len(), |last| last + 1)
    }

    /// Samples rows that have just been fed, after `scored` scored ones, and begins the next
    /// stretch if it is due.
    pub(super) fn follow_stretches(
        &mut self,
        rows: &RowChunk,
        scoring: &[u16],
        scored: u64,
    ) -> Result<()> {
        let scored_now = self.rows_in_stretches();
        let Some(stretches) = &mut self.stretches else { return Ok(()) };
        stretches.sample(rows, scoring, scored);
        if scored_now == Some(stretches.next_start(scored)) {
            let candidates = stretches.candidates.clone();
            let mut stretch = self.blank_stretch();
            for (index, places) in candidates.iter().enumerate() {
                stretch.groups[index] = self.freeze(index, places)?;
            }
            self.stretches.as_mut().expect("it was there above").begin(stretch);
            self.frozen_scores = None;
        }
        Ok(())
    }

    /// A stretch that begins now, without its weights.
    pub(super) fn blank_stretch(&self) -> Stretch {
        let task = self.grid.task();
        let groups = self.groups.iter().map(|group| FrozenGroup {
            scaler: self.feeds.feeds[group.feed].scaler.clone(),
            weights: Vec::new(),
        });
        Stretch {
            arrived: self.pipeline.rows_passed(),
            groups: groups.collect(),
            sample: RowChunk::empty(task.features, task.targets),
            opening: RowChunk::empty(task.features, task.targets),
        }
    }

    /// A copy of the members of a group that are at these ascending `places`.
    pub(super) fn freeze(&mut self, index: usize, places: &[usize]) -> Result<FrozenGroup> {
        let group = &self.groups.clone()[index];
        let slots = group.layout.slots_of("weights");
        let mut weights = Vec::with_capacity(places.len() * slots.len());
        // A GPU is read in few round trips, and the host in pieces that stay in cache.
        let is_gpu = self.engine.device().backend == Backend::Gpu;
        for piece in places.chunks(if is_gpu { piece_size(group) } else { group.alignment() }) {
            for (state, mark) in self.read_states(index, piece.iter().copied())?.members() {
                let kept = |&weight: &f64| if mark == RUNNING { weight as f32 } else { f32::NAN };
                weights.extend(state[slots.clone()].iter().map(kept));
            }
        }
        Ok(FrozenGroup { scaler: self.feeds.feeds[group.feed].scaler.clone(), weights })
    }

    /// They change only when a stretch ends, so they are worked out once for each.
    pub(super) fn frozen_scores(&mut self) -> Result<Arc<FrozenScores>> {
        if self.frozen_scores.is_none() {
            self.frozen_scores = Some(Arc::new(self.score_stretches()?));
        }
        Ok(self.frozen_scores.clone().unwrap_or_default())
    }

    fn score_stretches(&self) -> Result<FrozenScores> {
        let mut frozen = FrozenScores { fewest_rows: usize::MAX, ..FrozenScores::default() };
        // Under a holdout, the ordinary scores are of frozen learners already.
        let Some(stretches) = self.stretches.as_ref().filter(|_| !self.grid.task().holdout) else {
            return Ok(frozen);
        };
        for stretch in stretches.whole().skip(self.unrehearsed_stretches(stretches.whole().len())) {
            frozen.fewest_rows = frozen.fewest_rows.min(stretch.sample.len());
            let mut expanded = HashMap::new();
            for (index, group) in self.groups.iter().enumerate() {
                let structure = self.feeds.feeds[group.feed].key.structure;
                // One structure's rows at a time may be all that fit.
                expanded.retain(|&own, _| own == structure);
                let rows = expanded.entry(structure).or_insert_with(|| {
                    self.pipeline.expanders[structure]
                        .expand_rows(stretch.sample.slice(0..usize::MAX))
                });
                let members = stretches.candidates[index].iter().map(|&place| group.members[place]);
                let group = Group { members: members.collect(), ..group.clone() };
                let scores = self.score_frozen(&group, &stretch.groups[index], rows)?;
                for (&learner, score) in group.members.iter().zip(scores) {
                    frozen.scores.entry(learner as usize).or_default().push(score);
                }
            }
        }
        Ok(frozen)
    }

    /// Each member's ranking score on `rows`, from the group's own kernel on the CPU.
    fn score_frozen(
        &self,
        group: &Group,
        frozen: &FrozenGroup,
        rows: &RowChunk,
    ) -> Result<Vec<f64>> {
        let count = group.members.len();
        let key = &self.feeds.feeds[group.feed].key;
        let key = FeedKey { plan: Plan { freeze_after: 0, ..key.plan }, ..key.clone() };
        let mut scoring = vec![SCORE; rows.len()];
        scoring[rows.len() - 1] |= CLOSE;
        let arrivals = Arrivals { rows, scoring: &scoring, copies: &[] };
        let room = Room { steps: usize::MAX, segments: 1, blocks: true, overlaps: false };
        let mut tape = Tape::default();
        // On the scale of its time, a later row may be too large for any learner.
        if count == 0
            || Feed::new(key, &frozen.scaler).fill(&arrivals, room, true, &mut tape).is_err()
        {
            return Ok(vec![f64::INFINITY; count]);
        }

        let slots = group.layout.slots_of("weights");
        let mut states = States::zeros(group.layout.slots, count);
        let members = group.members.iter().zip(frozen.weights.chunks(slots.len()));
        for ((state, _), (&member, weights)) in states.members_mut().zip(members) {
            write_first_state(&self.grid, 1, group, member as usize, state);
            state[slots.clone()]
                .iter_mut()
                .zip(weights)
                .for_each(|(to, &weight)| *to = weight.into());
        }
        let mut engine = backend_choice::open_cpu([Group { feed: 0, ..group.clone() }].into());
        let mut sink = ScoreSums { score: self.grid.ranking_score(), sums: vec![0.0; count] };
        engine.write(0, 0, &states)?;
        engine.play(&[tape], &mut sink)?;

        let weight: f64 = rows.iter().map(|row| row.weight).sum();
        let unit = self.score_units(&frozen.scaler)[sink.score] / weight;
        let marks = engine.read(0, &Vec::from_iter(0..count))?.marks;
        let scores = sink.sums.iter().zip(marks);
        Ok(scores
            .map(|(sum, mark)| if mark == RUNNING { sum * unit } else { f64::INFINITY })
            .collect())
    }
}
