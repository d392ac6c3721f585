//! What a run settles by looking at its input, before it learns; and starting a job from that.

use std::sync::mpsc::Receiver;

use super::input_span::InputSpan;
use super::progress_and_stopping::Monitor;
use super::reading::{CellBlock, read_ahead, skip_to};
use super::result_files::file_names;
use super::rollout_schedule::{check_rollouts, first_rollout};
use super::run_in_progress::{Job, JobRecord};
use super::test_inputs::add_tests;
use super::{ensemble_plan, sweep_plan};
use crate::analysis::outcome::Names;
use crate::analysis::weight_traces::Traces;
use crate::error::{Result, fail};
use crate::features::assembly::Assembler;
use crate::grid::Grid;
use crate::source::{OpenOptions, StopSignal, Table};
use crate::spec::Spec;
use crate::trainer::{Purpose, Trainer};

pub struct Plan {
    pub assembler: Assembler,
    pub grid: Grid,
    pub purpose: Purpose,
    pub names: Names,
    pub notes: Vec<String>,
    /// Features that settle the target in the first rows.
    pub giveaways: Vec<String>,
    /// About how many rows the learners will be given.
    pub expected_rows: Option<u64>,
    /// For each series, how many rows shorter than the grid's its burn-in is.
    pub shorter_burn_ins: Vec<u64>,
    /// An ensemble's whole input, which it must count first.
    pub blocks: Option<Receiver<CellBlock>>,
    /// For each of an ensemble's transitions, the one that follows it in its episode.
    pub successors: Vec<Option<usize>>,
}

impl Plan {
    pub fn new(spec: &Spec, source: &Table, stop: &StopSignal) -> Result<Self> {
        let rows = InputSpan::new(&spec.input, spec.rows.clone())?.rest();
        match &spec.ensemble {
            Some(modelling) => ensemble_plan::plan(spec, modelling, source, rows),
            None => sweep_plan::plan(spec, source, rows, stop),
        }
    }
}

/// How many learners `spec` has over all its shards. An ensemble counts as one.
pub fn count_learners(spec: &Spec) -> Result<usize> {
    spec.check()?;
    let source = spec.input.open(&(&spec.text).into())?;
    Ok(Plan::new(spec, &source, &StopSignal::default())?.grid.whole_learners())
}

/// Starts the run of `spec`, and learns its input.
pub fn start(spec: &Spec, monitor: &mut Monitor) -> Result<Job> {
    spec.check()?;
    let span = InputSpan::new(&spec.input, spec.rows.clone())?;
    let rows = span.rest();
    let planned = spec.clone();
    let (plan, source, blocks) = monitor.while_reading(&spec.input, move |stop| {
        let source =
            planned.input.open(&OpenOptions { stop: stop.clone(), ..(&planned.text).into() })?;
        let mut plan = Plan::new(&planned, &source, &stop)?;
        // The reader starts now, so that it parses while a device opens.
        let blocks = match plan.blocks.take() {
            Some(blocks) => blocks,
            None => read_ahead(
                skip_to(source.last_reader()?, rows.start)?,
                plan.assembler.wanted.clone(),
                rows.end - rows.start,
            ),
        };
        Ok((plan, source, blocks))
    })?;

    let traces = Traces { learners: traced_learners(spec, &plan.grid)?, points: Vec::new() };
    let scores_mixture = spec.scores_mixture(&plan.grid)?;
    if let Some(folder) = &mut monitor.options.folder {
        folder
            .claim(&file_names(&plan.grid, spec.ensemble.as_ref(), &traces), spec.input.paths())?;
    }
    let record = JobRecord {
        spec: spec.clone(),
        names: plan.names,
        notes: plan.notes,
        giveaways: plan.giveaways,
        columns: source.columns.iter().map(|column| column.name.clone()).collect(),
        spans: vec![span],
        traces,
        unlearned: Vec::new(),
        already_learned: 0,
        rollouts_at: None,
        complete: false,
    };
    monitor.progress.expected_rows = plan.expected_rows;
    let mut trainer =
        Trainer::new(plan.grid, plan.purpose, plan.assembler, &monitor.placement(spec.backend))?;
    if let Some(panel) = trainer.panel() {
        panel.check_memory(plan.shorter_burn_ins.len())?;
        panel.shorter_burn_ins = plan.shorter_burn_ins;
    }
    if scores_mixture {
        trainer.start_mixing();
    }
    let mut job = Job { trainer, record };
    if spec.ensemble.is_some() {
        add_tests(&mut job)?;
        job.record.rollouts_at = first_rollout(&job, 0, plan.successors.len() as u64);
        check_rollouts(&job, &plan.successors, plan.successors.len() as u64)?;
    }
    job.learn_input(&source, &blocks, monitor)?;
    Ok(job)
}

/// Those of the traced learners that are in this shard.
fn traced_learners(spec: &Spec, grid: &Grid) -> Result<Vec<usize>> {
    let learners = spec.trace.iter().filter_map(|&number| grid.numbered(number));
    if let Some(number) = spec.trace.iter().find(|&&number| number >= grid.whole_learners()) {
        fail!(Invalid, "`trace` names learner {number}, but there are {}", grid.whole_learners());
    } else if let Some(learner) =
        learners.clone().find(|&learner| grid.family(learner).is_network())
    {
        fail!(
            Invalid,
            "`trace` names learner {}, a network; only linear learners are traced",
            grid.number(learner)
        );
    }
    Ok(learners.collect())
}

/// How many of `rows` come before the last `share` of them, of which there is at least one.
pub fn before_holdout(rows: u64, share: f64) -> u64 {
    rows - ((rows as f64 * share).round() as u64).clamp(1, rows)
}
