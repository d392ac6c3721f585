//! Settles an ensemble's dynamics, burn-in and grid from its input, which is read whole for that.

use std::ops::Range;
use std::sync::Arc;

use super::discrete_actions::count_choices;
use super::plan::{Plan, before_holdout};
use super::reading::{join, only, read_ahead, skip_to};
use super::rollout_schedule::find_successors;
use crate::analysis::outcome::Names;
use crate::columns::name_lookup::{NameIndex, array_key};
use crate::columns::transitions::{
    TERMINAL_KEYS, TIMEOUT_KEYS, TransitionColumns, TransitionNames,
};
use crate::dynamics::{Dynamics, History};
use crate::error::{Result, fail};
use crate::features::assembly::{Assembler, Autoreset, EpisodeCells, Feature, Origin, ResetSearch};
use crate::features::state_encoding::Form;
use crate::source::{Column, Input, Meaning, Pendulum, Table, WantedColumn};
use crate::spec::{Modelling, Spec};
use crate::trainer::Purpose;

/// The burn-in unless one is given, or a fifth of the transitions if that is less.
const BURN_IN: u64 = 1000;

pub fn plan(spec: &Spec, modelling: &Modelling, source: &Table, rows: Range<u64>) -> Result<Plan> {
    let columns = &source.columns;
    let modelling = with_built_in_columns(&spec.input, modelling);
    let mut selected = select(&modelling, source)?;
    let mut dynamics = spec.dynamics(shape(spec, &modelling, &selected, columns)?)?;
    dynamics.task()?;
    let mut assembler = assembler(&selected, &dynamics.history, columns);
    dynamics.expansion =
        spec.expansion(columns, &inputs(&dynamics, assembler.features(columns)))?;
    // A mistake in the settings is found before the input is read.
    spec.ensemble_grid(&dynamics.task()?)?;

    let reader = skip_to(source.last_reader()?, rows.start)?;
    let mut block = join(read_ahead(reader, assembler.wanted.clone(), rows.end - rows.start))?;
    let search = reset_search(&modelling, source);
    assembler.find_resets(&block.cells, search)?;
    selected
        .notes
        .extend(assembler.episodes.iter().flat_map(|episodes| reset_notes(episodes, search)));
    dynamics.choices =
        count_choices(&modelling, &assembler, &block.cells, columns, &mut selected.notes)?;
    let features = inputs(&dynamics, assembler.features(columns));
    dynamics.expansion = spec.expansion(columns, &features)?;
    let successors = find_successors(&assembler, &block.cells);
    let count = successors.len() as u64;
    let rows_read = (block.cells.len() / assembler.wanted.len()) as u64;
    if count < 3 {
        block.fault.map_or(Ok(()), Err)?;
        fail!(
            Data,
            "{rows_read} rows make only {count} whole transitions within episodes, and an ensemble needs 3"
        );
    }
    let has_all_rows = block.fault.is_none() && rows.start + rows_read < rows.end;
    dynamics.burn_in = match (spec.holdout, spec.burn_in) {
        (Some(share), _) => before_holdout(count, share),
        (None, Some(burn_in)) if burn_in >= count && has_all_rows => {
            fail!(Invalid, "`burn_in={burn_in}` leaves none of the {count} transitions to score")
        }
        (None, burn_in) => burn_in.unwrap_or((count / 5).clamp(2, BURN_IN)),
    };
    let dynamics = spec.with_default_validation(dynamics);
    let task = dynamics.task()?;
    if block.fault.is_some() && dynamics.holdout && spec.input.is_lasting() {
        // The holdout's place depends on the rows past the fault, so no training is worth starting.
        block.cells.truncate((task.burn_in as usize).saturating_sub(1) * assembler.wanted.len());
    }

    let mut features: Vec<String> = features.into_iter().map(|feature| feature.name).collect();
    let grid = spec.ensemble_grid(&task)?;
    features.extend(grid.structures().names(&features));
    let targets =
        selected.state.iter().chain(&selected.reward).map(|&column| columns[column].name.clone());
    Ok(Plan {
        giveaways: Vec::new(),
        assembler,
        grid,
        shorter_burn_ins: Vec::new(),
        purpose: Purpose::Ensemble(dynamics),
        names: Names { features, targets: targets.collect(), classes: Vec::new() },
        notes: selected.notes,
        expected_rows: Some(count),
        blocks: Some(only(block)),
        successors,
    })
}

pub fn select(modelling: &Modelling, source: &Table) -> Result<TransitionColumns> {
    let names = TransitionNames {
        state: &modelling.state,
        action: &modelling.action,
        next_state: &modelling.next_state,
        reward: modelling.reward.as_slice(),
        ends: &modelling.ends,
        episode: modelling.episode.as_slice(),
    };
    TransitionColumns::new(&names, source)
}

pub fn reset_search(modelling: &Modelling, source: &Table) -> ResetSearch {
    ResetSearch {
        environments: source.environments.or(modelling.environments),
        looks_for_jumps: !modelling.keep_jumps && modelling.episode.is_none(),
    }
}

/// What the user should know of the rules that were found for the episodes.
fn reset_notes(episodes: &EpisodeCells, search: ResetSearch) -> Vec<String> {
    let EpisodeCells { environments, autoreset, .. } = *episodes;
    let notes = [
        (environments > 1 && search.environments.is_none()).then(|| {
            format!("{environments} environments take turns, a row each; `envs=1` reads the rows as one")
        }),
        (autoreset == Autoreset::SameStep).then(|| {
            "each episode's last row has the next one's first state as its next state, so it is left out".into()
        }),
        episodes.jumps.is_some().then(|| {
            "some steps jump as resets do, and are left out; mark the episodes with `episode` or `ends`, \
             or learn those steps with `keep_jumps=true`".into()
        }),
    ];
    notes.into_iter().flatten().collect()
}

pub fn with_built_in_columns(input: &Input, modelling: &Modelling) -> Modelling {
    let [episode, angle, velocity, torque] = Pendulum::COLUMNS.map(String::from);
    match input {
        Input::Pendulum(_) if modelling.state.is_empty() => Modelling {
            state: vec![angle.clone(), velocity],
            action: vec![torque],
            episode: Some(episode),
            angles: vec![angle],
            ..modelling.clone()
        },
        _ => modelling.clone(),
    }
}

/// The dynamics as far as the columns decide them.
fn shape(
    spec: &Spec,
    modelling: &Modelling,
    selected: &TransitionColumns,
    columns: &[Column],
) -> Result<Dynamics> {
    let place = |option: &str, among: &[usize], what: &str, column: usize| match among
        .iter()
        .position(|&known| known == column)
    {
        Some(place) => Ok(place),
        None => fail!(
            Invalid,
            "`{option}` names {:?}, which is not part of {what}",
            columns[column].name
        ),
    };
    let mut dynamics = Dynamics::new(selected.state.len(), selected.action.len());
    dynamics.reward = !selected.reward.is_empty();
    dynamics.holdout = spec.holdout.is_some();
    let index = NameIndex::new(columns);
    for column in index.find_all(&modelling.angles)? {
        dynamics.angles.push(place("angles", &selected.state, "the state", column)?);
    }
    let state_and_action = [&selected.state[..], &selected.action].concat();
    // Lag 0 is an input already.
    for lags in spec.columns.lags.iter().filter(|lags| (lags.first, lags.last) != (0, 0)) {
        for column in index.find_array(&lags.column)? {
            let column = place("lags", &state_and_action, "the state or the action", column)?;
            dynamics.history.push(History { column, first: lags.first.max(1), last: lags.last });
        }
    }
    Ok(dynamics)
}

/// It makes rows of a transition's slots: the state, its history, then the action.
pub fn assembler(
    selected: &TransitionColumns,
    history: &[History],
    columns: &[Column],
) -> Assembler {
    let mut wanted = Vec::new();
    let mut want = |columns: &[usize], meaning: Meaning| {
        wanted.extend(
            columns.iter().map(|&column| WantedColumn { column, meaning: meaning.clone() }),
        );
        wanted.len() - columns.len()..wanted.len()
    };
    let mut inputs = vec![Origin::Cells(want(&selected.state, Meaning::Number))];
    for &History { column: cell, last, .. } in history {
        inputs.extend((1..=last).map(|lag| Origin::Lag { cell, lag }));
    }
    let action = want(&selected.action, Meaning::Number);
    inputs.push(Origin::Cells(action.clone()));
    let next_state = want(&selected.next_state, Meaning::Number);
    let reward = want(&selected.reward, Meaning::Number);
    let ends = want(&selected.ends, Meaning::Number);
    let ends_named = |keys: &[&str]| {
        let names = selected.ends.iter().map(|&column| columns[column].name.to_lowercase());
        let named = ends
            .clone()
            .zip(names)
            .filter(|(_, name)| keys.contains(&array_key(name).unwrap_or(name)));
        named.map(|(cell, _)| cell).collect()
    };
    let episodes = EpisodeCells {
        terminals: ends_named(&TERMINAL_KEYS),
        timeouts: ends_named(&TIMEOUT_KEYS),
        episode: want(&selected.episode, Meaning::Identity),
        environments: 1,
        action,
        next_state,
        reward,
        ends,
        ..EpisodeCells::default()
    };
    let mut assembler = Assembler::new(wanted, inputs, selected.state.len());
    assembler.episodes = Some(Arc::new(episodes));
    assembler
}

/// The heads' inputs, given a transition's `slots`.
fn inputs(dynamics: &Dynamics, slots: Vec<Feature>) -> Vec<Feature> {
    let inputs = dynamics.encoding().inputs.into_iter().map(|(slot, form)| {
        let name = &slots[slot].name;
        let name = match form {
            Form::Plain => name.clone(),
            Form::Sine => format!("sin({name})"),
            Form::Cosine => format!("cos({name})"),
            Form::Choice(choice) => format!("{name}={choice}"),
        };
        Feature { name, ..slots[slot] }
    });
    inputs.collect()
}
