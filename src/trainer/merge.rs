//! Joins the shards of one grid into the trainer that would have run it whole.

use super::{Start, Trainer};
use crate::engine::learner_states::{States, pieces};
use crate::error::{Result, fail};
use crate::scoring::Scorer;
use crate::scoring::frozen_weights::{Stretch, Stretches};

/// A shard, and the number that each of its learners has in the whole grid.
type Shard<'a> = (&'a mut Trainer, Vec<usize>);

/// One shard's members of a group of the whole grid.
struct GroupPart {
    shard: usize,
    /// The shard's own group.
    group: usize,
    /// Where each of that group's members is in the whole one; ascending.
    places: Vec<usize>,
}

impl Trainer {
    /// `shards` are all the shards of one grid, in order, on a host back end.
    pub fn merge(mut shards: Vec<Self>) -> Result<Self> {
        let first = &shards[0];
        for (index, shard) in shards.iter().enumerate() {
            if !shard.grid.is_shard_of_same(&first.grid) || shard.purpose != first.purpose {
                fail!(Invalid, "shards 0 and {index} have different settings or learners");
            }
            if shard.rows() != first.rows() || shard.pipeline.imputer != first.pipeline.imputer {
                fail!(
                    Invalid,
                    "shards 0 and {index} saw different rows ({} and {} of them)",
                    first.rows(),
                    shard.rows()
                );
            }
        }
        let device = first.device();
        let mut whole = Self::blank(
            first.grid.whole(),
            first.purpose.clone(),
            &device.backend.into(),
            Start::After(&device),
        )?;
        whole.merge_ensembles(&shards);
        if let Some(panel) = whole.panel() {
            panel.absorb(&mut shards.iter_mut().filter_map(Self::panel).collect::<Vec<_>>())?;
        }
        let numbered = shards.iter_mut().map(|shard| {
            let numbers =
                (0..shard.grid.learners()).map(|learner| shard.grid.number(learner)).collect();
            (shard, numbers)
        });
        whole.absorb(&mut numbered.collect::<Vec<_>>())?;
        Ok(whole)
    }

    /// Takes over what the `shards` have learned from the same rows.
    pub(super) fn absorb(&mut self, shards: &mut [Shard]) -> Result<()> {
        let first = &shards[0].0;
        self.pipeline = first.pipeline.clone();
        self.feeds.follow(&first.feeds);
        let blank = self.blank_stretch();
        if let (Some(stretches), Some(first)) = (&mut self.stretches, &first.stretches) {
            let without_weights =
                |stretch: &Stretch| Stretch { groups: blank.groups.clone(), ..stretch.clone() };
            stretches.latest = first.latest.iter().map(without_weights).collect();
        }
        for index in 0..self.groups.len() {
            let parts = self.parts(index, shards);
            for part in &parts {
                let shard = &shards[part.shard].0;
                let feed = &shard.feeds.feeds[shard.groups[part.group].feed];
                self.feeds.feeds[self.groups[index].feed].clone_from(feed);
                match (&mut self.scorer, &shard.scorer) {
                    (Scorer::Sweep(scores), Scorer::Sweep(more)) => {
                        scores.absorb(index, &part.places, more, part.group)
                    }
                    (Scorer::Shared(scores), Scorer::Shared(more)) => {
                        scores.series.resize(more.series.len(), scores.blank.clone());
                        for (scores, more) in scores.series.iter_mut().zip(&more.series) {
                            scores.absorb(index, &part.places, more, part.group);
                        }
                    }
                    _ => {}
                }
            }
            self.merge_stretches(index, &parts, shards);
            self.merge_states(index, &parts, shards)?;
        }
        Ok(())
    }

    /// Each shard's group with the same kernel and feed as group `index`.
    fn parts(&self, index: usize, shards: &[Shard]) -> Vec<GroupPart> {
        let whole = &self.groups[index];
        let key = &self.feeds.feeds[whole.feed].key;
        let part = |(number, (shard, numbers)): (usize, &Shard)| {
            let mut groups = shard.groups.iter();
            let group = groups.position(|group| {
                group.kernel == whole.kernel && shard.feeds.feeds[group.feed].key == *key
            })?;
            let places = shard.groups[group].members.iter().map(|&member| {
                let member = member as usize;
                let in_whole = numbers[member / self.heads] * self.heads + member % self.heads;
                whole.members.partition_point(|&other| (other as usize) < in_whole)
            });
            Some(GroupPart { shard: number, group, places: places.collect() })
        };
        shards.iter().enumerate().filter_map(part).collect()
    }

    fn merge_stretches(&mut self, index: usize, parts: &[GroupPart], shards: &[Shard]) {
        let Some(Stretches { candidates, latest, .. }) = &mut self.stretches else { return };
        let length = self.groups[index].layout.slots_of("weights").len();
        for GroupPart { shard, group, places } in parts {
            let Some(own) = &shards[*shard].0.stretches else { continue };
            for (whole, part) in latest.iter_mut().zip(&own.latest) {
                let (whole, part) = (&mut whole.groups[index], &part.groups[*group]);
                whole.weights.resize(candidates[index].len() * length, f32::NAN);
                for (&member, weights) in
                    own.candidates[*group].iter().zip(part.weights.chunks(length))
                {
                    let place = candidates[index].partition_point(|&other| other < places[member]);
                    whole.weights[place * length..][..length].copy_from_slice(weights);
                    whole.scaler.clone_from(&part.scaler);
                }
            }
        }
    }

    fn merge_states(
        &mut self,
        index: usize,
        parts: &[GroupPart],
        shards: &mut [Shard],
    ) -> Result<()> {
        let slots = self.groups[index].layout.slots;
        for piece in pieces(&self.groups[index]) {
            let mut states = States::zeros(slots, piece.len());
            for GroupPart { shard, group, places } in parts {
                let [start, end] = [piece.start, piece.end]
                    .map(|edge| places.partition_point(|&place| place < edge));
                let members = shards[*shard].0.engine.read(*group, &Vec::from_iter(start..end))?;
                for ((values, mark), place) in members.members().zip(&places[start..]) {
                    states.values[(place - piece.start) * slots..][..slots].copy_from_slice(values);
                    states.marks[place - piece.start] = mark;
                }
            }
            self.engine.write(index, piece.start, &states)?;
        }
        Ok(())
    }

    /// Takes over what ensembles hold for each learner, apart from their heads.
    fn merge_ensembles(&mut self, shards: &[Self]) {
        self.ensemble = shards[0].ensemble.clone();
        self.offline = shards[0].offline.clone();
        let learners = self.grid.learners();
        if let Some(state) = &mut self.ensemble {
            let points =
                shards.iter().flat_map(|shard| &shard.ensemble).map(|own| &own.tests.points);
            state.tests.points = interleave(points, learners);
        }
        if let Some(offline) = &mut self.offline {
            let progress =
                shards.iter().flat_map(|shard| &shard.offline).map(|offline| &offline.progress);
            offline.progress = interleave(progress, learners);
        }
        let parts: Vec<_> = shards.iter().filter_map(Self::reported_ensemble_scores).collect();
        if let Scorer::Ensemble(scores) = &mut self.scorer {
            scores.no_change = parts[0].no_change.clone();
            scores.errors = interleave(parts.iter().map(|part| &part.errors), learners);
            scores.noise_factors =
                interleave(parts.iter().map(|part| &part.noise_factors), learners);
            scores.rollouts = interleave(parts.iter().map(|part| &part.rollouts), learners);
        }
    }
}

/// The shards' items for each learner, in the order of the whole grid.
fn interleave<'a, T: Clone + 'a>(
    shards: impl Iterator<Item = &'a Vec<T>>,
    learners: usize,
) -> Vec<T> {
    let shards: Vec<&Vec<T>> = shards.collect();
    (0..learners)
        .filter_map(|learner| shards[learner % shards.len()].get(learner / shards.len()))
        .cloned()
        .collect()
}
