//! An ensemble over an input: finding its columns, loading its transitions, training and trying it.

use std::ops::Range;

use super::job::{Job, Learners, Names, Record, Walk};
use super::passage::{Passage, read_ahead};
use super::spec::{Modelling, Spec, before_holdout};
use super::terms::expansion;
use super::warden::Warden;
use crate::columns::names::NameIndex;
use crate::columns::transitions::{TransitionColumns, TransitionNames};
use crate::ensemble::{Dynamics, Ensemble, History};
use crate::error::{Result, fail};
use crate::features::assemble::lagged_name;
use crate::features::state_encoding::Form;
use crate::features::walker::{Episodes, Walker};
use crate::grid::{Grid, Search};
use crate::learners::family;
use crate::limits;
use crate::pool::Placement;
use crate::source::Meaning;
use crate::source::Pendulum;
use crate::source::{Column, Input, Source, WantedColumn};
use crate::task::Task;

/// Heads times transitions between two chances to stop or save.
const PAUSE_WORK: usize = 1 << 20;
/// The burn-in unless one is given, or a fifth of the transitions if that is less.
const BURN_IN: u64 = 1000;
/// What runs when no setting is given: offline, and online.
const DEFAULT_AXES: [&[&str]; 2] = [
    &["forgetting=1", "batch=64", "epochs=20", "lr=1e-3,3e-3"],
    &[
        "forgetting=0.99,0.999,1",
        "batch=32",
        "replay=fifo",
        "replay_size=100000",
        "replay_ratio=0.25",
        "lr=1e-3,3e-3",
    ],
];

pub fn start(spec: &Spec, own: &Modelling, warden: &mut Warden) -> Result<Job> {
    let (search, mut passage) = (spec.search()?, Passage::new(&spec.input, spec.rows.clone())?);
    let (source, own) =
        (spec.input.open(&(&spec.text).into())?, &with_built_in_columns(&spec.input, own));
    let names = TransitionNames {
        state: &own.state,
        action: &own.action,
        next_state: &own.next_state,
        reward: own.reward.as_slice(),
        ends: &own.ends,
        episode: own.episode.as_slice(),
    };
    let selected = TransitionColumns::new(&names, &*source)?;
    let notes = [source.notes(), selected.notes.clone()].concat();
    let (columns, before) = (source.columns(), walker(spec, selected, source.columns())?);
    let named = |cells: Range<usize>| {
        before.wanted[cells].iter().map(|own| columns[own.column].name.clone())
    };
    let mut dynamics = Dynamics {
        reward: !before.reward.is_empty(),
        angles: NameIndex::new(columns)
            .find_all(&own.angles)?
            .into_iter()
            .map(|column| place(&before, column, columns))
            .collect::<Result<_>>()?,
        history: before.history.clone(),
        heads: own.heads,
        seed: spec.seed,
        bootstrap: own.bootstrap,
        holdout: spec.holdout.is_some(),
        patience: own.patience,
        elites: own.elites,
        validation: own.validation,
        ..Dynamics::new(before.states, before.actions)
    };
    dynamics.task()?;
    let (mut features, origins): (Vec<_>, Vec<_>) =
        inputs(&dynamics, &before, columns).into_iter().unzip();
    dynamics.expansion = expansion(spec, columns, &origins)?;
    // A mistake in the settings is found before the input is read.
    grid(spec, &dynamics.task()?, &search)?;
    features.extend(dynamics.expansion.names(&features));

    let mut after = before.clone();
    let episodes = load(&*source, before.wanted.clone(), &mut passage, &mut after)?;
    let count = episodes.resets.len() as u64;
    if count < 3 {
        fail!(
            Data,
            "{} rows make only {count} whole transitions within episodes, and an ensemble needs 3",
            passage.rows
        );
    }
    dynamics.burn_in = match (spec.holdout, spec.burn_in) {
        (Some(share), _) => before_holdout(count, share),
        (None, Some(burn_in)) if burn_in >= count && passage.rest().start < passage.end => {
            fail!(Invalid, "--burn-in {burn_in} leaves none of the {count} transitions to score")
        }
        (None, burn_in) => burn_in.unwrap_or((count / 5).clamp(2, BURN_IN)),
    };
    let record = Record {
        spec: spec.clone(),
        names: Names {
            features,
            targets: named(0..before.states).chain(named(before.reward.clone())).collect(),
            classes: Vec::new(),
        },
        notes,
        columns: columns.iter().map(|column| column.name.clone()).collect(),
        passages: vec![passage],
        traces: Default::default(),
        complete: false,
    };
    let placement = Placement {
        backend: spec.backend,
        gpu: warden.options.gpu.clone(),
        expected_rows: Some(count),
    };
    let ensemble =
        Ensemble::new(dynamics.clone(), grid(spec, &dynamics.task()?, &search)?, placement)?;
    let mut job = Job {
        record,
        learners: Learners::Ensemble(
            Box::new(ensemble),
            Box::new(Walk { before, after, given: 0 }),
        ),
    };
    teach(&mut job, &episodes, warden)?;
    Ok(job)
}

fn grid(spec: &Spec, task: &Task, search: &Search) -> Result<Grid> {
    let unnamed = spec.learners.is_empty() && spec.settings.is_none();
    let fitting = ["rls", "mlp"]
        .into_iter()
        .skip(usize::from(task.terms() > family("rls")?.max_features))
        .map(String::from)
        .collect();
    let learners: &Vec<String> = if unnamed { &fitting } else { &spec.learners };
    if *search != Search::Defaults || learners.iter().any(|name| name != "rls" && name != "mlp") {
        return spec.grid(task, learners, search);
    }
    // These two are sized for transitions, and only `forgetting` is RLS's.
    let axes = DEFAULT_AXES[usize::from(!task.holdout)].iter();
    let axes = axes.filter(|axis| {
        learners.iter().any(|name| (name == "rls") == axis.starts_with("forgetting"))
    });
    spec.grid(
        task,
        learners,
        &Search::Product(axes.map(|axis| axis.parse()).collect::<Result<_>>()?),
    )
}

fn with_built_in_columns(input: &Input, own: &Modelling) -> Modelling {
    let [episode, angle, velocity, torque] = Pendulum::COLUMNS.map(String::from);
    match input {
        Input::Pendulum(_) if own.state.is_empty() => Modelling {
            state: vec![angle.clone(), velocity],
            action: vec![torque],
            episode: Some(episode),
            angles: vec![angle],
            ..own.clone()
        },
        _ => own.clone(),
    }
}

fn walker(spec: &Spec, selected: TransitionColumns, columns: &[Column]) -> Result<Walker> {
    let TransitionColumns { state, action, next_state, reward, ends, episode, .. } = selected;
    let (states, actions) = (state.len(), action.len());
    let parts = [state, action, next_state, reward, ends, episode];
    let mut walker = Walker { states, actions, ..Walker::default() };
    let mut ranges = Vec::new();
    for (part, own) in parts.into_iter().enumerate() {
        let meaning = if part == 5 { Meaning::Identity } else { Meaning::Number };
        ranges.push(walker.wanted.len()..walker.wanted.len() + own.len());
        walker.wanted.extend(
            own.into_iter().map(|column| WantedColumn { column, meaning: meaning.clone() }),
        );
    }
    [walker.next_states, walker.reward, walker.ends, walker.episode] =
        [2, 3, 4, 5].map(|part| ranges[part].clone());
    // Lag 0 is an input already.
    for lags in spec.columns.lags.iter().filter(|lags| (lags.first, lags.last) != (0, 0)) {
        for column in NameIndex::new(columns).find_array(&lags.column)? {
            walker.history.push(History {
                column: place(&walker, column, columns)?,
                first: lags.first.max(1),
                last: lags.last,
            });
        }
    }
    Ok(walker)
}

/// A column's place in the state and action.
fn place(walker: &Walker, column: usize, columns: &[Column]) -> Result<usize> {
    match walker.wanted[..walker.states + walker.actions]
        .iter()
        .position(|own| own.column == column)
    {
        Some(place) => Ok(place),
        None => fail!(Invalid, "{:?} is not part of the state or the action", columns[column].name),
    }
}

/// Each input's name, column and lag.
fn inputs(
    dynamics: &Dynamics,
    walker: &Walker,
    columns: &[Column],
) -> Vec<(String, (usize, usize))> {
    let (states, actions) = (dynamics.states, dynamics.actions);
    let past = dynamics.history.iter().flat_map(|own| (1..=own.last).map(|lag| (own.column, lag)));
    let now = |places: Range<usize>| places.map(|place| (place, 0));
    let slots: Vec<(usize, usize)> =
        now(0..states).chain(past).chain(now(states..states + actions)).collect();
    let inputs = dynamics.encoding().inputs.into_iter().map(|(slot, form)| {
        let (column, lag) = (walker.wanted[slots[slot].0].column, slots[slot].1);
        let name = lagged_name(&columns[column].name, lag);
        let name = match form {
            Form::Plain => name,
            Form::Sine => format!("sin({name})"),
            Form::Cosine => format!("cos({name})"),
        };
        (name, (column, lag))
    });
    inputs.collect()
}

/// Reads the rest of a passage.
pub fn load(
    source: &dyn Source,
    wanted: Vec<WantedColumn>,
    passage: &mut Passage,
    walker: &mut Walker,
) -> Result<Episodes> {
    let (mut episodes, width) = (Episodes::default(), wanted.len());
    for (cells, fault) in read_ahead(source.last_reader()?, wanted, passage.rest(), usize::MAX) {
        fault.map_or(Ok(()), Err)?;
        passage.take(&cells, width);
        cells.chunks(width).for_each(|cells| walker.take(cells, &mut episodes));
        let log = &episodes.log;
        if (log.states.len() + log.actions.len() + log.next_states.len()) * size_of::<f64>()
            > limits::KEPT_BYTES
        {
            fail!(
                Data,
                "the transitions are past the limit of {} GiB; use --rows, and --resume for the rest",
                limits::KEPT_BYTES >> 30
            );
        }
    }
    Ok(episodes)
}

/// Gives the ensemble what it has not had of the last passage. Rollouts are tried on the holdout,
/// or online on the last fifth just before it is learned.
pub fn teach(job: &mut Job, episodes: &Episodes, warden: &mut Warden) -> Result<()> {
    warden.setup = warden.started.elapsed().as_secs_f64();
    let (count, own) =
        (episodes.resets.len(), job.record.spec.ensemble.clone().unwrap_or_default());
    loop {
        while job.train_epoch()? {
            warden.pause(job)?;
        }
        let Learners::Ensemble(ensemble, walk) = &mut job.learners else { return Ok(()) };
        let (dynamics, encoding) = (ensemble.dynamics(), ensemble.own.encoding.clone());
        warden.progress.expected_rows = Some(walk.given + count as u64);
        let (taken, scored_from) = (
            (ensemble.transitions() - walk.given) as usize,
            dynamics.burn_in.saturating_sub(walk.given) as usize,
        );
        if taken >= count {
            return Ok(());
        }
        let (trial_at, together) = match dynamics.holdout {
            true => (scored_from, 1 << 16),
            false => (
                scored_from.max(count - count / 5),
                (PAUSE_WORK / (ensemble.grid().learners() * dynamics.heads)).max(16),
            ),
        };
        let (log, end) = (episodes.log.view(), count.min(taken + together));
        if taken == trial_at {
            ensemble.try_rollouts(
                log.slice(&encoding, taken..count),
                &episodes.resets[taken..],
                own.horizon,
                own.rollouts,
            )?;
        }
        ensemble.learn(
            log.slice(&encoding, taken..if taken < trial_at { end.min(trial_at) } else { end }),
        )?;
        warden.pause(job)?;
    }
}
