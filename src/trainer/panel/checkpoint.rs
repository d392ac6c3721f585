//! Stores a panel, restores it, and joins the panels of shards.

use rayon::prelude::*;

use super::{Panel, Preparation, Series};
use crate::error::Result;
use crate::format::{Persist, persist, stored};
use crate::trainer::Trainer;

persist!(Preparation => Preparation { learned; pipeline, scale });

impl Panel {
    /// No row may be waiting.
    pub fn store(&mut self) -> Result<stored::Panel> {
        let series = self.series.par_iter_mut().map(|Series { own, preparation, .. }| {
            Ok(stored::Series {
                own: own.as_mut().map(Trainer::store_part).transpose()?,
                preparation: preparation.store(),
            })
        });
        Ok(stored::Panel {
            series: series.collect::<Result<_>>()?,
            shared: self
                .shared
                .iter_mut()
                .map(|shared| shared.trainer.store_part())
                .collect::<Result<_>>()?,
            shorter_burn_ins: self.shorter_burn_ins.clone().into(),
            rows: self.rows,
            unlabelled: self.unlabelled,
            latest_step: self.latest_step,
        })
    }

    /// The learners' numbers are `number_bytes` long.
    pub fn restore(&mut self, stored: stored::Panel, number_bytes: usize) -> Result<()> {
        (self.rows, self.unlabelled, self.latest_step) =
            (stored.rows, stored.unlabelled, stored.latest_step);
        self.shorter_burn_ins = stored.shorter_burn_ins.into();
        self.series.clear();
        for (shared, part) in self.shared.iter_mut().zip(stored.shared) {
            shared.trainer.restore_part(part, number_bytes)?;
        }
        for (number, stored::Series { own, preparation }) in stored.series.into_iter().enumerate() {
            self.open_series(number)?;
            self.series[number].preparation.restore(preparation);
            if let Some(part) = own {
                self.start_own(number)?.restore_part(part, number_bytes)?;
            }
        }
        Ok(())
    }

    fn start_own(&mut self, number: usize) -> Result<&mut Trainer> {
        let trainer = self.templates[&self.burn_in(number)].blueprint().start()?;
        Ok(self.series[number].own.insert(trainer))
    }

    /// Takes over what all the `shards` of its grid have learned.
    pub fn absorb(&mut self, shards: &mut [&mut Self]) -> Result<()> {
        let first = &shards[0];
        (self.rows, self.unlabelled) = (first.rows, first.unlabelled);
        self.latest_step = shards.iter().map(|shard| shard.latest_step).max().unwrap_or(0);
        self.shorter_burn_ins.clone_from(&first.shorter_burn_ins);
        // Where each of a shard's `learners` is among the `whole` grid's of their kind.
        let places = |shard: &Self, learners: &[usize], whole: &[usize]| -> Vec<usize> {
            learners
                .iter()
                .map(|&learner| whole.partition_point(|&other| other < shard.grid.number(learner)))
                .collect()
        };
        for whole in &mut self.shared {
            let mut parts = Vec::new();
            for shard in shards.iter_mut() {
                if let Some(own) = shard.shared.iter().position(|own| own.sharing == whole.sharing)
                {
                    let places = places(shard, &shard.shared[own].learners, &whole.learners);
                    parts.push((&mut shard.shared[own].trainer, places));
                }
            }
            whole.trainer.absorb(&mut parts)?;
        }
        let own_places: Vec<_> = shards
            .iter()
            .map(|shard| places(shard, &shard.own_learners, &self.own_learners))
            .collect();
        for number in 0..shards[0].series.len() {
            self.open_series(number)?;
            let series = shards.iter_mut().map(|shard| &mut shard.series[number]);
            let mut parts = Vec::new();
            for (series, places) in series.zip(&own_places) {
                if series.preparation.is_some() {
                    self.series[number].preparation = series.preparation.take();
                }
                parts.extend(series.own.as_mut().map(|own| (own, places.clone())));
            }
            if !parts.is_empty() {
                self.start_own(number)?.absorb(&mut parts)?;
            }
        }
        Ok(())
    }
}
