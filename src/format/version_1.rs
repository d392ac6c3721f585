//! Reads format 1. It was six CBOR values in a row, which held the structs below. Where one had all
//! the fields of today's type, under the same names, that type reads it.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::stored::{self, Numbers, Packed, Standardizer, records};
use super::{Document, read_value};
use crate::error::Result;

records! {
    Header { device: Document, grid: Grid, groups: Vec<stored::GroupLayout> }
    Grid { task: Document, blocks: Vec<stored::FamilyGrid>, shard: Document }
    Run { record: Record, reading: Document }
    Record {
        spec: Document,
        names: Document,
        notes: Vec<String>,
        columns: Vec<String>,
        passages: Vec<Passage>,
        traces: Document,
        complete: bool,
    }
    Passage { input: Document, start: u64, rows: u64, end: u64, fingerprint: u64 }
    Assembler {
        wanted: Vec<stored::WantedColumn>,
        targets: usize,
        weight: Option<usize>,
        origins: Vec<Origin>,
        histories: Vec<(usize, Numbers)>,
        levelless: u64,
    }
    Walk { before: Walker, after: Walker, given: u64 }
    Walker {
        wanted: Vec<stored::WantedColumn>,
        states: usize,
        actions: usize,
        next_states: Range<usize>,
        reward: Range<usize>,
        ends: Range<usize>,
        episode: Range<usize>,
        history: Vec<History>,
        rows: Vec<Vec<f64>>,
        incomplete: u64,
    }
    History { column: usize, last: usize }
    Ensemble {
        dynamics: Document,
        coding: Coding,
        held: Option<Log>,
        validation: Log,
        seen: u64,
        settled: bool,
        judged: Vec<Judged>,
        trials: Vec<Option<stored::RolloutScores>>,
        no_change: stored::StepErrors,
    }
    Coding {
        angles: Vec<bool>,
        carried: Vec<usize>,
        actions: usize,
        input_standards: Vec<Standard>,
        output_standards: Vec<Standard>,
    }
    Standard { shift: f64, spread: f64 }
    Log { states: Vec<f64>, actions: Vec<f64>, next_states: Vec<f64>, rewards: Vec<f64> }
    Judged { best: Vec<(f64, Vec<f64>)>, epochs: u32, idle_epochs: u32, stopped: bool }
    Task { burn_in: usize, holdout: bool }
    Intake {
        imputer: stored::Imputer,
        expander: Expander,
        feeds: Vec<Feed>,
        held: Option<stored::RowChunk>,
        last: stored::RowChunk,
        scoring: Document,
        fed: u64,
        unlabelled: u64,
        ended: bool,
    }
    Expander { standards: Vec<(f64, f64)>, waves: Packed<f32> }
    Feed {
        order: Document,
        scaler: Scaler,
        targets: Vec<(f64, f64)>,
        ceilings: stored::VarianceCaps,
        open_block: Tape,
    }
    Scaler { seen: f64, moments: stored::Moments, shifts: Vec<f64>, factors: Vec<f64> }
    Tape { heads: Vec<stored::StepHeader>, values: Numbers }
    Order {
        open_batch: Vec<Kept>,
        unlabelled: Vec<Option<Kept>>,
        buffer: Vec<Kept>,
        training_set: Vec<Kept>,
        ending: Option<stored::Ending>,
    }
    Kept { index: u64 }
    Scores {
        tallies: Vec<stored::GroupTotals>,
        baselines: stored::Baselines,
        scored: u64,
        arrivals: stored::Curve,
        arrived: u64,
    }
    Votes { accuracy: Vec<stored::StepErrors> }
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Origin {
    Cells(Range<usize>),
    Past(usize, usize),
    Levels(usize, usize),
}

/// Reads up to the learners' state, whose layout has not changed.
pub(super) fn read_checkpoint(bytes: &mut &[u8]) -> Result<stored::Checkpoint> {
    let header: Header = read_value(bytes)?;
    let run: Option<Run> = read_value(bytes)?;
    let ensemble: Option<Ensemble> = read_value(bytes)?;
    let intake: Intake = read_value(bytes)?;
    let kept: BTreeMap<u64, Numbers> = Vec::into_iter(read_value(bytes)?).collect();

    let scores = match &ensemble {
        Some(ensemble) => stored::Scores::Ensemble(stored::EnsembleScores {
            errors: intake.scoring.read::<Votes>()?.accuracy,
            no_change: ensemble.no_change.clone(),
            noise_factors: Vec::new(),
            rollouts: ensemble.trials.iter().flatten().cloned().collect(),
        }),
        None => {
            let Scores { tallies, baselines, scored, arrivals, arrived } = intake.scoring.read()?;
            let totals = tallies;
            stored::Scores::Sweep(stored::SweepScores {
                scored,
                arrived,
                totals,
                baselines,
                arrivals,
                ranking_totals: Vec::new(),
                class_order: None,
                weights: None,
            })
        }
    };
    let standards = intake.expander.standards.iter();
    let scale = standardizer(standards.map(|&(shift, factor)| (shift, spread_of(factor))));
    let expander = stored::Expander { waves: intake.expander.waves, scale };
    let Grid { task, blocks: families, shard } = header.grid;
    let mut checkpoint = stored::Checkpoint {
        device: header.device,
        dynamics: None,
        stretches: Vec::new(),
        // The seed of a sweep never reached its learners.
        grid: stored::Grid { task, families, shard, seed: 0, rank_by: None },
        layouts: header.groups,
        panel: None,
        mixing: None,
        ensemble: None,
        pipeline: stored::Pipeline {
            later_expanders: Vec::new(),
            fitted: intake.held.is_none(),
            passed: intake.fed,
            assembler: stored::Assembler::default(),
            stages: stored::Stages { imputer: Some(intake.imputer), transition: None, expander },
            held: intake.held.unwrap_or_default(),
            held_repeats: Vec::new(),
            glitches: stored::GlitchFilter::default(),
        },
        feeds: stored::Feeds {
            later_kept: Vec::new(),
            feeds: intake.feeds.into_iter().map(feed).collect::<Result<_>>()?,
            kept_numbers: Packed(kept.keys().copied().collect()),
            kept_values: Packed(kept.into_values().flat_map(Vec::from).collect()),
            last_row: intake.last,
            unlabelled: intake.unlabelled,
            ended: intake.ended,
            mid_epoch: false,
        },
        scores,
        offline: None,
        job: None,
    };
    if let Some(Run { record, reading }) = run {
        let mut job = job(record)?;
        checkpoint.pipeline.assembler = match &ensemble {
            Some(ensemble) => {
                transition_assembler(rewind(reading.read()?, ensemble.seen, &mut job))
            }
            None => table_assembler(reading.read()?),
        };
        checkpoint.job = Some(job);
    }
    ensemble.map(|ensemble| add_ensemble(ensemble, &mut checkpoint)).transpose()?;
    Ok(checkpoint)
}

/// The files that the run with this `run.json` wrote, which did not list them.
pub fn files_written(record: &[u8]) -> Vec<&'static str> {
    let record: serde_json::Value = serde_json::from_slice(record).unwrap_or_default();
    let spec = &record["specification"];
    let mut files = vec!["summary.csv", "curves.npy", "report.html"];
    if spec["ensemble"].is_null() {
        files.extend(["weights.npy", "weights_sd.npy"]);
        files.extend(spec["trace"].get(0).map(|_| "traces.npy"));
    } else {
        files.extend(["dimensions.csv", "rollouts.csv", "model.safetensors"]);
    }
    files
}

fn spread_of(factor: f64) -> f64 {
    if factor > 0.0 { 1.0 / factor } else { 0.0 }
}

fn standardizer(shifts_and_spreads: impl Iterator<Item = (f64, f64)>) -> Standardizer {
    let (shifts, spreads) = shifts_and_spreads.unzip();
    Standardizer {
        shifts: Packed(shifts),
        spreads: Packed(spreads),
        reaches: None,
        settling: Vec::new(),
    }
}

fn feed(feed: Feed) -> Result<stored::Feed> {
    let order: Order = feed.order.read()?;
    let numbers = |rows: Vec<Kept>| Packed(rows.into_iter().map(|row| row.index).collect());
    let Scaler { seen, moments, shifts, factors } = feed.scaler;
    let features = standardizer(shifts.into_iter().zip(factors.into_iter().map(spread_of)));
    let targets = standardizer(feed.targets.into_iter());
    Ok(stored::Feed {
        order: stored::RowOrder {
            late_labels: Default::default(),
            progress: feed.order.read()?,
            open_batch: numbers(order.open_batch),
            awaiting_label: order.unlabelled.into_iter().map(|row| Some(row?.index)).collect(),
            buffer: numbers(order.buffer),
            training_set: numbers(order.training_set),
            ending: order.ending,
        },
        scaler: stored::Scaler {
            seen,
            moments,
            features,
            targets,
            indicators: Vec::new(),
            meters: stored::Meters::default(),
            growing: stored::GrowingColumns::default(),
        },
        variance_caps: feed.ceilings,
        open_block: stored::Tape { headers: feed.open_block.heads, values: feed.open_block.values },
    })
}

fn job(
    Record { mut spec, names, notes, columns, passages, traces, complete }: Record,
) -> Result<stored::Job> {
    // Rows were always read in the file's order.
    let mut fields: serde_json::Value = spec.read()?;
    fields["text"]["keep_order"] = true.into();
    spec = Document::of(&fields);
    let spans = passages.into_iter().map(|Passage { input, start, rows, end, fingerprint }| {
        let fingerprint_rows = rows.min(1000);
        stored::InputSpan {
            input,
            start,
            rows,
            end,
            learned_before: 0,
            fingerprint,
            fingerprint_rows,
            checksum: None,
        }
    });
    Ok(stored::Job {
        giveaways: Vec::new(),
        spec,
        names,
        notes,
        columns,
        spans: spans.collect(),
        traces,
        unlearned: Packed::default(),
        already_learned: 0,
        rollouts_at: None,
        complete,
    })
}

fn table_assembler(old: Assembler) -> stored::Assembler {
    let inputs = old.origins.into_iter().map(|origin| match origin {
        Origin::Cells(cells) => stored::Origin::Cells(cells),
        Origin::Past(history, back) => {
            stored::Origin::Lag { cell: old.histories[history].0, lag: back + 1 }
        }
        Origin::Levels(cell, levels) => stored::Origin::OneHot { cell, levels, lag: 0 },
    });
    let mut history = vec![Packed::default(); old.wanted.len()];
    old.histories.iter().for_each(|(cell, values)| history[*cell] = values.clone());
    stored::Assembler {
        inputs: inputs.collect(),
        depth: old.histories.first().map_or(0, |(_, values)| values.0.len()),
        history,
        wanted: old.wanted,
        targets: old.targets,
        weight: old.weight,
        unset_levels: old.levelless,
        ..stored::Assembler::default()
    }
}

/// An ensemble that was stopped knew how many transitions it had learned, but not from how many
/// rows. So it reads its last input from the start again, and passes over that many.
fn rewind(walk: Walk, transitions: u64, job: &mut stored::Job) -> Walker {
    let Some(span) = job.spans.last_mut() else { return walk.after };
    span.learned_before = walk.given;
    if job.complete {
        return walk.after;
    }
    span.rows = 0;
    job.already_learned = transitions - walk.given;
    walk.before
}

fn transition_assembler(old: Walker) -> stored::Assembler {
    let Walker { wanted, states, actions, next_states, reward, ends, episode, rows, .. } = old;
    let mut inputs = vec![stored::Origin::Cells(0..states)];
    for History { column: cell, last } in old.history {
        inputs.extend((1..=last).map(|lag| stored::Origin::Lag { cell, lag }));
    }
    inputs.push(stored::Origin::Cells(states..states + actions));
    let history = (0..wanted.len()).map(|cell| Packed(rows.iter().map(|row| row[cell]).collect()));
    stored::Assembler {
        inputs,
        targets: states,
        episodes: Some(stored::EpisodeCells {
            next_state: next_states,
            reward,
            ends,
            episode,
            rules: Default::default(),
        }),
        history: history.collect(),
        previous: Packed(rows.first().cloned().unwrap_or_default()),
        depth: rows.len(),
        incomplete: old.incomplete,
        wanted,
        ..stored::Assembler::default()
    }
}

fn add_ensemble(old: Ensemble, checkpoint: &mut stored::Checkpoint) -> Result<()> {
    let task: Task = checkpoint.grid.task.read()?;
    let coding = &old.coding;
    let scale = |standards: &[Standard]| {
        standardizer(standards.iter().map(|standard| (standard.shift, standard.spread)))
    };
    let pipeline = &mut checkpoint.pipeline;
    pipeline.stages.imputer = None;
    pipeline.stages.transition = Some(stored::StateEncoding {
        input_scale: scale(&coding.input_standards),
        output_scale: scale(&coding.output_standards),
    });
    pipeline.fitted = old.held.is_none();

    // The burn-in was held whole, with the validation set at its end.
    let mut validation = rows(&old.validation, coding, 0..usize::MAX);
    let mut training_rows = pipeline.passed;
    if let Some(held) = &old.held {
        pipeline.held = rows(held, coding, 0..task.burn_in);
        validation = rows(held, coding, task.burn_in..usize::MAX);
        training_rows = old.seen.min(task.burn_in as u64);
    }
    let progress = old.judged.into_iter().map(|Judged { best, epochs, idle_epochs, stopped }| {
        let best_errors = Packed(best.iter().map(|(error, _)| *error).collect());
        let slots = best.iter().map(|(_, state)| state.len()).max().unwrap_or(0);
        let padded = best.into_iter().flat_map(|(_, mut state)| {
            state.resize(slots, 0.0);
            state
        });
        let best_states = Packed(padded.collect());
        stored::ValidationProgress { best_errors, best_states, epochs, idle_epochs, stopped }
    });
    checkpoint.offline = task.holdout.then(|| stored::OfflineTraining {
        held_out: old.seen - training_rows,
        settled: old.settled,
        validation,
        progress: progress.collect(),
    });
    checkpoint.dynamics = Some(old.dynamics);
    Ok(())
}

/// Some transitions as rows: the state, its history and the action; then the next state and reward.
fn rows(log: &Log, coding: &Coding, range: Range<usize>) -> stored::RowChunk {
    let states = coding.angles.len();
    let rewards = coding.output_standards.len() - states;
    let held = states + coding.carried.len();
    let mut chunk = stored::RowChunk::default();
    for row in range.start..range.end.min(log.next_states.len() / states) {
        chunk.x.0.extend(&log.states[row * held..][..held]);
        chunk.x.0.extend(&log.actions[row * coding.actions..][..coding.actions]);
        chunk.y.0.extend(&log.next_states[row * states..][..states]);
        chunk.y.0.extend(&log.rewards[row * rewards..][..rewards]);
    }
    chunk
}
