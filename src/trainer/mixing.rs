//! Predicts each row before it is learned, by a mixture of the current leaders. Kernels report sums
//! and not predictions, so copies of the leaders go over the rows on the host.

use std::collections::{HashSet, VecDeque};

use super::{Placement, Purpose, Start, Trainer};
use crate::engine::learner_states::States;
use crate::error::Result;
use crate::features::row_chunk::RowChunk;
use crate::format::{Persist, stored};
use crate::limits;
use crate::scoring::Scorer;
use crate::scoring::mixture::Mixture;
use crate::tape::{CLOSE, SCORE};

/// The most learners that are mixed.
const EXPERTS: usize = 16;
/// The fewest rows between two choices of them. Later there are four to each doubling of the rows.
const FEWEST_ROWS: u64 = 32;

/// What was predicted for one row of a table.
#[derive(Clone, Debug)]
pub struct RowPrediction {
    /// How many of the table's rows came before it.
    pub row: u64,
    pub series: u32,
    pub values: Vec<f64>,
    /// Of 95% intervals; empty for classes.
    pub half_widths: Vec<f64>,
}

pub struct Mixing {
    mixture: Mixture,
    /// Ascending, with their copies.
    experts: Vec<usize>,
    copies: Option<Trainer>,
    /// Leaders whose scores rest on targets that are not all known yet, with the step of the last.
    chosen: VecDeque<(u64, Vec<usize>)>,
    last_step: u64,
    pub predicted: Vec<RowPrediction>,
}

impl Mixing {
    pub fn rest(&mut self) -> Result<()> {
        self.copies.iter_mut().try_for_each(Trainer::rest)
    }
}

fn next_choice(rows: u64) -> u64 {
    (rows + 1).next_multiple_of(FEWEST_ROWS.max(1 << rows.max(4).ilog2() >> 2))
}

impl Trainer {
    /// From now on, rows are predicted as they come; see `take_predictions`.
    pub fn start_mixing(&mut self) {
        if let Some(panel) = &mut self.panel {
            panel.start_mixing();
        } else if self.mixing.is_none() {
            let mixture = Mixture::new(&self.grid);
            let (experts, chosen, predicted) = Default::default();
            self.mixing = Some(Box::new(Mixing {
                mixture,
                experts,
                copies: None,
                chosen,
                last_step: 0,
                predicted,
            }));
        }
    }

    /// The predictions since the last call, in the rows' order. `None` while some rows still wait for theirs.
    pub fn take_predictions(&mut self) -> Option<Vec<RowPrediction>> {
        if let Some(panel) = &mut self.panel {
            return panel.take_predictions();
        }
        let is_releasing = self.pipeline.is_fitted() && self.pipeline.rows_held() > 0;
        let mixing = self.mixing.as_mut().filter(|_| !is_releasing)?;
        Some(std::mem::take(&mut mixing.predicted))
    }

    /// How many rows can be fed before the experts may change.
    pub(super) fn rows_with_same_experts(&self) -> usize {
        let passed = self.pipeline.rows_passed();
        self.mixing.as_ref().map_or(usize::MAX, |_| (next_choice(passed) - passed) as usize)
    }

    /// Call it before `rows` are marked. The first has this `number`.
    pub(super) fn choose_experts_if_due(&mut self, rows: &RowChunk, number: u64) -> Result<()> {
        let is_due =
            |mixing: &mut Box<Mixing>| mixing.copies.is_none() || next_choice(number - 1) == number;
        let Some(mut mixing) = self.mixing.take_if(is_due) else { return Ok(()) };
        self.choose_experts(&mut mixing, rows.stamps.first().map_or(number, |stamp| stamp.step))?;
        self.mixing = Some(mixing);
        Ok(())
    }

    /// Predicts `rows`, which the feeds are about to take. The first has this `number`, and those
    /// that are `due` come after the burn-in.
    pub(super) fn mix(&mut self, rows: &RowChunk, number: u64, due: &[bool]) -> Result<()> {
        let Some(mut mixing) = self.mixing.take() else { return Ok(()) };
        let step =
            |index: usize| rows.stamps.get(index).map_or(number + index as u64, |stamp| stamp.step);
        let copies = mixing.copies.as_mut().expect("experts have been chosen");
        let predictions = copies.predict_and_learn(rows)?;
        for (index, own) in predictions.chunks(predictions.len() / rows.len()).enumerate() {
            let stamp = rows.stamps.get(index);
            let series = stamp.map_or(0, |stamp| stamp.series);
            let values =
                mixing.mixture.predict(&mixing.experts, own, rows.row(index), series, step(index));
            if stamp.map_or(due[index], |stamp| due[index] && !stamp.in_burn_in) {
                let history = self.pipeline.assembler.longest_lag() as u64;
                let row = stamp.map_or(number + index as u64 + history, |stamp| stamp.row);
                mixing.predicted.push(RowPrediction {
                    row,
                    series,
                    values,
                    half_widths: mixing.mixture.half_widths.clone(),
                });
            }
        }
        mixing.last_step = step(rows.len() - 1);
        self.mixing = Some(mixing);
        Ok(())
    }

    /// Takes the leaders by the latest scores whose targets are all known at `step`.
    fn choose_experts(&mut self, mixing: &mut Mixing, step: u64) -> Result<()> {
        let learners = self.grid.learners();
        let mut experts = mixing.experts.clone();
        if experts.is_empty() {
            let count = learners.min(EXPERTS);
            experts.extend((0..count).map(|place| (2 * place + 1) * learners / (2 * count)));
        } else if learners > EXPERTS
            && let Some(losses) = self.summed_losses()?
        {
            mixing.chosen.push_back((mixing.last_step, self.leaders(&losses)));
        }
        while let Some((_, leaders)) =
            mixing.chosen.pop_front_if(|chosen| mixing.mixture.is_known(chosen.0, step))
        {
            experts = leaders;
        }
        if experts != mixing.experts || mixing.copies.is_none() {
            mixing.copies = Some(self.copies_of(&experts)?);
            mixing.experts = experts;
        }
        Ok(())
    }

    /// The best of each family and structure fill up to half the places, since learners that differ
    /// mix best. The best of the others fill the rest.
    fn leaders(&self, losses: &[f64]) -> Vec<usize> {
        let mut ranked: Vec<usize> = (0..losses.len()).collect();
        ranked.sort_by(|&a, &b| losses[a].total_cmp(&losses[b]));
        let mut seen = HashSet::new();
        let kind = |learner| {
            (
                self.grid.family(learner).name,
                self.grid.structures().number(&self.grid.settings(learner)),
            )
        };
        let firsts = ranked
            .iter()
            .copied()
            .filter(|&learner| losses[learner].is_finite() && seen.insert(kind(learner)));
        let mut leaders: Vec<usize> = firsts.take(EXPERTS / 2).collect();
        ranked.retain(|learner| !leaders.contains(learner));
        leaders.extend(&ranked[..EXPERTS - leaders.len()]);
        leaders.sort_unstable();
        leaders
    }

    fn blank_copies(&self, experts: &[usize]) -> Result<Self> {
        let placement = Placement::from(self.device().backend.on_host());
        Self::blank(self.grid.pick(experts), Purpose::Predictions, &placement, Start::OnArrays)
    }

    /// Those learners as they stand, with kernels that report their predictions.
    fn copies_of(&mut self, experts: &[usize]) -> Result<Self> {
        let mut copies = self.blank_copies(experts)?;
        copies.pipeline.expanders.clone_from(&self.pipeline.expanders);
        for (index, group) in copies.groups.iter().enumerate() {
            let mut states = States::zeros(group.layout.slots, group.members.len());
            for ((state, mark), &member) in states.members_mut().zip(&group.members) {
                let (own, place) = self.locate(experts[member as usize])?;
                let original = self.read_states(own, place)?;
                *mark = original.marks[0];
                let own = &self.groups[own];
                for (field, slots) in &own.layout.fields {
                    state[group.layout.slots_of(field.name)]
                        .copy_from_slice(&original.values[slots.clone()]);
                }
                copies.feeds.feeds[group.feed].follow(&self.feeds.feeds[own.feed]);
            }
            copies.engine.write(index, 0, &states)?;
        }
        Ok(copies)
    }

    /// Row by row, learner by learner, output by output; as probabilities or in the target's units.
    fn predict_and_learn(&mut self, rows: &RowChunk) -> Result<Vec<f64>> {
        self.offer(rows, &vec![SCORE | CLOSE; rows.len()], None)?;
        self.wait()?;
        let Scorer::Predictions(reported) = &mut self.scorer else {
            unreachable!("copies report predictions")
        };
        let (task, learners) = (self.grid.task(), self.grid.learners());
        let outputs = task.outputs();
        let mut all = vec![f64::NAN; rows.len() * learners * outputs];
        for (group, values) in self.groups.iter().zip(reported.take()) {
            let feed = &self.feeds.feeds[group.feed];
            let meters = &feed.scaler.meters.targets;
            let measured = rows.slice(0..if meters.is_empty() { 0 } else { rows.len() });
            let terms = self.pipeline.expanders[feed.key.structure].expand_rows(measured);
            let places = (0..rows.len())
                .flat_map(|row| group.members.iter().map(move |&member| (row, member as usize)));
            for ((row, learner), values) in places.zip(values.chunks(outputs)) {
                if values.iter().all(|value| value.abs() < limits::MAGNITUDE) {
                    let own = &mut all[(row * learners + learner) * outputs..][..outputs];
                    own.copy_from_slice(values);
                    if task.loss.classifies() {
                        task.loss.to_probabilities(own)
                    } else {
                        feed.scaler.targets.undo(own)
                    }
                    meters
                        .iter()
                        .for_each(|&(target, meter)| own[target] += terms.row(row).x[meter]);
                }
            }
        }
        Ok(all)
    }

    pub(super) fn store_mixing(&mut self) -> Result<Option<Box<stored::Mixing>>> {
        let Some(mixing) = &mut self.mixing else { return Ok(None) };
        Ok(Some(Box::new(stored::Mixing {
            mixture: mixing.mixture.store(),
            experts: mixing.experts.clone(),
            copies: mixing.copies.as_mut().map(Self::store_part).transpose()?,
            chosen: mixing.chosen.clone(),
            last_step: mixing.last_step,
        })))
    }

    pub(super) fn restore_mixing(
        &mut self,
        stored: Option<Box<stored::Mixing>>,
        number_bytes: usize,
    ) -> Result<()> {
        self.mixing = None;
        let Some(stored) = stored else { return Ok(()) };
        let stored::Mixing { mixture: stored_mixture, experts, copies, chosen, last_step } =
            *stored;
        let mut mixture = Mixture::new(&self.grid);
        mixture.restore(stored_mixture);
        let copies = copies.map(|part| {
            let mut copies = self.blank_copies(&experts)?;
            copies.restore_part(part, number_bytes).map(|()| copies)
        });
        let copies = copies.transpose()?;
        self.mixing = Some(Box::new(Mixing {
            mixture,
            experts,
            copies,
            chosen,
            last_step,
            predicted: Vec::new(),
        }));
        Ok(())
    }
}
