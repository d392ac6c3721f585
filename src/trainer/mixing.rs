//! Predicts each row before it is learned, by a mixture of the current leaders. Kernels report sums
//! and not predictions, so copies of the leaders go over the rows on the host.

use std::collections::VecDeque;

use super::expert_choice::{EXPERTS, first_experts, leaders};
use super::{Placement, Purpose, Start, Trainer};
use crate::engine::learner_states::States;
use crate::error::Result;
use crate::features::row_chunk::RowChunk;
use crate::format::{Persist, stored};
use crate::limits;
use crate::model::{Model, Predictions};
use crate::scoring::mixture::{Mixture, MixtureResult};
use crate::scoring::{Scorer, sweep_scores};
use crate::tape::{CLOSE, SCORE};

/// If the burn-in is long, the first experts' shares choose among them after this many rows.
const FIRST_ROWS: u64 = 128;
/// The part of a learner's losses so far that still counts at the next choice.
const KEPT_LOSS: f64 = 0.5;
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
    /// For each learner, the part of its summed loss that no longer counts.
    forgotten: Vec<f64>,
    /// `None` unless somebody takes them.
    predicted: Option<Vec<RowPrediction>>,
}

impl Mixing {
    pub fn result(&self, scored: u64, weights: &[f64]) -> Option<MixtureResult> {
        self.mixture.result(&self.experts, scored, weights)
    }

    /// The summed `losses`, in which later rows count for more.
    fn recent(&mut self, losses: Vec<f64>) -> Vec<f64> {
        self.forgotten.resize(losses.len(), 0.0);
        let recent = losses.into_iter().zip(&mut self.forgotten).map(|(loss, forgotten)| {
            let recent = loss - *forgotten;
            if !recent.is_finite() {
                return f64::INFINITY;
            }
            *forgotten = loss - KEPT_LOSS * recent;
            recent
        });
        recent.collect()
    }

    pub fn rest(&mut self) -> Result<()> {
        self.copies.iter_mut().try_for_each(Trainer::rest)
    }
}

fn next_choice(rows: u64) -> u64 {
    (rows + 1).next_multiple_of(FEWEST_ROWS.max(1 << rows.max(4).ilog2() >> 2))
}

impl Trainer {
    /// From now on, the leaders are mixed and their mixture is scored.
    pub fn start_mixing(&mut self) {
        if self.mixing.is_none() {
            self.mixing = Some(Box::new(self.blank_mixing()));
        }
    }

    fn blank_mixing(&self) -> Mixing {
        Mixing {
            mixture: Mixture::new(&self.grid, sweep_scores::windows(&self.grid)),
            experts: Vec::new(),
            copies: None,
            chosen: VecDeque::new(),
            last_step: 0,
            forgotten: Vec::new(),
            predicted: None,
        }
    }

    /// From now on, rows are predicted as they come; see `take_predictions`.
    pub fn start_predicting(&mut self) {
        if let Some(panel) = &mut self.panel {
            return panel.start_predicting();
        }
        self.start_mixing();
        self.mixing.iter_mut().for_each(|mixing| _ = mixing.predicted.get_or_insert_default());
    }

    /// The predictions since the last call, in the rows' order. `None` while some rows still wait for theirs.
    pub fn take_predictions(&mut self) -> Option<Vec<RowPrediction>> {
        if let Some(panel) = &mut self.panel {
            return panel.take_predictions();
        }
        let is_releasing = self.pipeline.is_fitted() && self.pipeline.rows_held() > 0;
        let mixing = self.mixing.as_mut().filter(|_| !is_releasing)?;
        mixing.predicted.as_mut().map(std::mem::take)
    }

    /// What the mixture predicts for the rows of `x`, and learns nothing. It starts mixing if need
    /// be, and gives `None` until the mixture has been judged on some rows.
    pub fn predict_by_mixture(&mut self, x: &[f64]) -> Result<Option<Predictions>> {
        if self.panel.is_some() || self.grid.has_several_quantiles() || self.grid.learners() == 1 {
            return Ok(None);
        }
        self.start_mixing();
        let Some(Mixing { mixture, experts, copies: Some(copies), last_step, .. }) =
            self.mixing.as_deref_mut().filter(|mixing| mixing.mixture.judged >= FEWEST_ROWS)
        else {
            return Ok(None);
        };
        let outputs = self.grid.task().outputs();
        let rows = x.len().checked_div(self.grid.task().features).unwrap_or(1);
        let mut all = vec![f64::NAN; rows * experts.len() * outputs];
        for (place, &expert) in experts.iter().enumerate() {
            let structure = self.grid.structures().number(&self.grid.settings(expert));
            let model = Model {
                stages: self.pipeline.stages(structure),
                ..copies.model_of_heads(place, &[0])?
            };
            if model.diverged_at.is_none() {
                let values = model.predict(x)?.values;
                let places = all.chunks_mut(outputs).skip(place).step_by(experts.len());
                places.zip(values.chunks(outputs)).for_each(|(to, own)| to.copy_from_slice(own));
            }
        }
        // With times, the next row may still be in the last step.
        let step = *last_step + u64::from(self.pipeline.assembler.clock.is_none());
        let mixed = |own| mixture.predict_only(experts, own, step);
        let values = all.chunks(experts.len() * outputs).flat_map(mixed).collect();
        Ok(Some(Predictions { values, ..Predictions::default() }))
    }

    /// For each numeric output, of the mixture's 95% intervals; empty if nothing is mixed.
    pub fn mixture_half_widths(&self) -> &[f64] {
        self.mixing.as_ref().map_or(&[], |mixing| &mixing.mixture.half_widths)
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
            let is_due = due[index] && stamp.is_none_or(|stamp| !stamp.in_burn_in);
            if due[index] && rows.row(index).is_learned() {
                mixing.mixture.score(&values, rows.row(index));
            }
            if is_due && let Some(predicted) = &mut mixing.predicted {
                let history = self.pipeline.assembler.longest_lag() as u64;
                let row = stamp.map_or(number + index as u64 + history, |stamp| stamp.row);
                predicted.push(RowPrediction {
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
            experts = first_experts(&self.grid);
            // A mixture that starts late must wait for the targets behind the scores too.
            mixing.last_step = step;
        }
        if learners > EXPERTS
            && let Some(losses) = self.summed_losses()?
        {
            let leaders = leaders(&self.grid, &mixing.recent(losses));
            mixing.chosen.push_back((mixing.last_step, leaders));
        } else if experts.len() > EXPERTS && mixing.mixture.judged >= FIRST_ROWS {
            let heaviest = mixing.mixture.shares(&experts).into_iter().take(EXPERTS);
            experts = heaviest.map(|(expert, _)| expert).collect();
            experts.sort_unstable();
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
            forgotten: mixing.forgotten.clone().into(),
        })))
    }

    pub(super) fn restore_mixing(
        &mut self,
        stored: Option<Box<stored::Mixing>>,
        number_bytes: usize,
    ) -> Result<()> {
        self.mixing = None;
        let Some(stored) = stored else { return Ok(()) };
        let stored::Mixing { mixture, experts, copies, chosen, last_step, forgotten } = *stored;
        let copies = copies.map(|part| {
            let mut copies = self.blank_copies(&experts)?;
            copies.restore_part(part, number_bytes).map(|()| copies)
        });
        let (copies, forgotten) = (copies.transpose()?, forgotten.into());
        let mut mixing =
            Mixing { experts, copies, chosen, last_step, forgotten, ..self.blank_mixing() };
        mixing.mixture.restore(mixture);
        self.mixing = Some(Box::new(mixing));
        Ok(())
    }
}
