//! Joins the shards of one grid into the pool that would have run it whole.

use super::{Pool, Scoring};
use crate::engine::states::{States, pieces};
use crate::error::{Result, fail};

impl<K: Scoring> Pool<K> {
    /// `shards` are all the shards of one grid, in order, on a host back end.
    pub fn merge(shards: &mut [&mut Self]) -> Result<Self> {
        let (first, heads) = (&*shards[0], shards[0].head_config.heads);
        for (index, shard) in shards.iter().enumerate() {
            if !shard.grid.is_shard_of_same(&first.grid) || shard.head_config != first.head_config {
                fail!(Invalid, "shards 0 and {index} have different settings or learners");
            }
            if !shard.intake.saw_the_same(&first.intake) {
                let (rows, others) = (first.intake.rows(), shard.intake.rows());
                fail!(
                    Invalid,
                    "shards 0 and {index} saw different rows ({rows} and {others} of them)"
                );
            }
        }
        let backend = first.engine.device().backend;
        let mut whole = Self::blank(first.grid.whole(), first.head_config, &backend.into())?;
        let mut intake = first.intake.clone();
        std::mem::swap(&mut intake.feeds, &mut whole.intake.feeds);
        std::mem::swap(&mut intake.scoring, &mut whole.intake.scoring);
        whole.intake = intake;

        for (index, group) in whole.groups.iter().enumerate() {
            // Each shard's group of the same kernel and feed, and where its members go.
            let mut parts = Vec::new();
            for shard in shards.iter_mut() {
                let feed = &mut whole.intake.feeds[group.feed];
                let feeds = &shard.intake.feeds;
                let same = shard
                    .groups
                    .iter()
                    .position(|own| own.kernel == group.kernel && feeds[own.feed].key == feed.key);
                let Some(from) = same else { continue };
                let places = shard.groups[from].members.iter().map(|&member| {
                    let member = member as usize;
                    let number = shard.grid.number(member / heads) * heads + member % heads;
                    group.members.partition_point(|&other| (other as usize) < number)
                });
                let places: Vec<usize> = places.collect();
                feed.clone_from(&feeds[shard.groups[from].feed]);
                whole.intake.scoring.absorb(index, &places, &shard.intake.scoring, from);
                parts.push((shard, from, places));
            }
            for piece in pieces(group) {
                let mut states = States::zeros(group.layout.slots, piece.len());
                for (shard, from, places) in &mut parts {
                    let [start, end] = [piece.start, piece.end]
                        .map(|edge| places.partition_point(|&place| place < edge));
                    let read = shard.engine.read(*from, start..end)?;
                    for ((values, mark), place) in read.members().zip(&places[start..]) {
                        states.values[(place - piece.start) * read.slots..][..read.slots]
                            .copy_from_slice(values);
                        states.marks[place - piece.start] = mark;
                    }
                }
                whole.engine.write(index, piece.start, &states)?;
            }
        }
        Ok(whole)
    }
}
