//! Settles a sweep's features, classes, burn-in and grid from its input.

use std::collections::HashMap;
use std::ops::Range;

use super::misleading_input::{giveaway_features, is_sorted_by_class, unlearned_rows};
use super::plan::{Plan, before_holdout};
use crate::analysis::outcome::Names;
use crate::columns::classes_and_levels;
use crate::columns::selection::SelectedColumns;
use crate::error::{Error, Result, counted, fail};
use crate::features::assembly::{Assembler, Origin};
use crate::features::expansion::Expansion;
use crate::features::scaling::Scale;
use crate::grid::Grid;
use crate::learners::{FAMILIES, Family};
use crate::limits;
use crate::source::{Levels, Meaning, StopSignal, Table, UnknownValue, WantedColumn};
use crate::spec::Spec;
use crate::tape::order_settings::Plan as RowPlan;
use crate::task::Task;
use crate::trainer::Purpose;

pub fn plan(spec: &Spec, source: &Table, rows: Range<u64>, stop: &StopSignal) -> Result<Plan> {
    let columns = &source.columns;
    // How the file was read is the likeliest cause of a missing column.
    let mut selected = SelectedColumns::new(&spec.columns, source).map_err(|error| match source
        .notes()
        .is_empty()
    {
        true => error,
        false => Error::Invalid(format!("{error} ({})", source.notes().join("; "))),
    })?;
    let mut notes = selected.notes.clone();
    let targets: Vec<String> =
        selected.targets.iter().map(|&target| columns[target].name.clone()).collect();
    let classes = classes_and_levels::classes(
        source,
        &selected.targets,
        spec.loss,
        &spec.columns.classes,
        &rows,
        &mut notes,
    )?;
    let lags_target = selected.features.iter().any(|&(column, _)| column == selected.targets[0]);
    if lags_target && matches!(&classes, Some(Levels::Text(names, _)) if names.len() > 2) {
        fail!(
            Invalid,
            "the target {:?} has more than two text classes, so its lags are not numbers",
            targets[0]
        );
    }
    let levels = selected
        .one_hot
        .iter()
        .map(|&column| classes_and_levels::one_hot(source, column, &rows, &mut notes));
    let levels: Vec<Levels> = levels.collect::<Result<_>>()?;
    let mut assembler = assembler(&selected, classes.clone(), levels.clone());

    let mut features = assembler.features(columns);
    let shape = match &classes {
        Some(classes) => Task::classification(features.len(), classes.len()),
        None => Task { targets: targets.len(), ..Task::regression(features.len()) },
    };
    let mut task = Task {
        burn_in: burn_in(spec, source, &rows, &assembler, 0, stop)?,
        expansion: spec.expansion(columns, &features)?,
        ..spec.task(shape)?
    };
    let mut grid = spec.grid(&task)?;
    // The delay may come from the grid, and it changes the lags and the burn-in in turn.
    let delay = *grid.delays().end();
    if delay > 0 {
        let places = delay_target_lags(&mut selected, delay, &mut notes)?;
        assembler = self::assembler(&selected, classes.clone(), levels);
        let asked = std::mem::replace(&mut features, assembler.features(columns));
        if let Expansion::Polynomial { of, .. } = &mut task.expansion {
            let one_hot_place = |at: usize| at + features.len() - asked.len();
            of.iter_mut()
                .for_each(|at| *at = places.get(*at).map_or_else(|| one_hot_place(*at), |&to| to));
            of.sort_unstable();
            of.dedup();
        }
        task.features = features.len();
        task.burn_in = burn_in(spec, source, &rows, &assembler, delay as u64, stop)?;
        grid = spec.grid(&task)?;
    }
    notes.extend(grid_notes(spec, &grid));
    if classes.is_some()
        && spec.has_default_grid()
        && !spec.text.keep_order
        && is_sorted_by_class(source, &rows, &assembler)?
    {
        fail!(
            Data,
            "the rows are sorted by the class {:?}, so the winner would only repeat the last label. \
             Shuffle them, or add `keep_order=true` if that is the order in which they happened",
            targets[0]
        );
    }
    let giveaways = giveaway_features(source, rows.start, &assembler, &features, grid.task());
    let mut features: Vec<String> = features.into_iter().map(|feature| feature.name).collect();
    features.extend(task.expansion.names(&features));
    Ok(Plan {
        assembler,
        grid,
        purpose: Purpose::Sweep,
        names: Names {
            features,
            targets,
            classes: classes.map(|classes| classes.names()).unwrap_or_default(),
        },
        notes,
        giveaways,
        expected_rows: expected_rows(source, &rows),
        blocks: None,
        resets: Vec::new(),
    })
}

/// About how many of `rows` the source has.
pub fn expected_rows(source: &Table, rows: &Range<u64>) -> Option<u64> {
    let all = source.expected_rows.or((rows.end < u64::MAX).then_some(rows.end))?;
    Some(all.min(rows.end).saturating_sub(rows.start))
}

/// Moves each lag of a target that would not be known yet back by `delay` rows, and drops the
/// repeats that this makes. Returns the new place of each of the selected features.
fn delay_target_lags(
    selected: &mut SelectedColumns,
    delay: usize,
    notes: &mut Vec<String>,
) -> Result<Vec<usize>> {
    let is_unknown =
        |&(column, lag): &(usize, usize)| selected.targets.contains(&column) && lag <= delay;
    let too_short = selected.features.iter().filter(|feature| is_unknown(feature));
    let Some(longest) = too_short.map(|feature| feature.1).max() else {
        return Ok((0..selected.features.len()).collect());
    };
    if longest.saturating_add(delay) > limits::LAG {
        fail!(
            Invalid,
            "a `delay` of {delay} takes the target's `lags` past the limit of {}",
            limits::LAG
        );
    }
    notes.push(format!(
        "the target is known {} late, so its lags up to {longest} were moved back by as much",
        counted(delay as u64, "row")
    ));
    let mut features = Vec::new();
    let mut known = HashMap::new();
    let places = selected.features.iter().map(|asked| {
        let feature = (asked.0, if is_unknown(asked) { asked.1 + delay } else { asked.1 });
        *known.entry(feature).or_insert_with(|| {
            features.push(feature);
            features.len() - 1
        })
    });
    let places = places.collect();
    selected.features = features;
    Ok(places)
}

/// `levels` are for each of the selected one-hot columns.
fn assembler(
    selected: &SelectedColumns,
    classes: Option<Levels>,
    levels: Vec<Levels>,
) -> Assembler {
    let mut wanted = Vec::new();
    let mut want = |column: usize, meaning: Meaning| {
        wanted.push(WantedColumn { column, meaning });
        wanted.len() - 1
    };
    let has_numbered_classes = matches!(classes, Some(Levels::Numbers(_)));
    let target_meaning =
        classes.map_or(Meaning::Number, |classes| Meaning::Level(classes, UnknownValue::Refuse));
    selected.targets.iter().for_each(|&column| _ = want(column, target_meaning.clone()));
    let weight = selected.weight.map(|column| want(column, Meaning::Weight));

    let mut inputs = Vec::new();
    for features in selected.features.chunk_by(|a, b| a.0 == b.0) {
        let column = features[0].0;
        // A target's lags come from its own cell, so that a free run can put predictions there.
        let target = selected.targets.iter().position(|&target| target == column);
        let cell = target
            .filter(|_| !has_numbered_classes)
            .unwrap_or_else(|| want(column, Meaning::Number));
        for &(_, lag) in features {
            match inputs.last_mut() {
                _ if lag > 0 => inputs.push(Origin::Lag { cell, lag }),
                Some(Origin::Cells(cells)) if cells.end == cell => cells.end += 1,
                _ => inputs.push(Origin::Cells(cell..cell + 1)),
            }
        }
    }
    for (&column, levels) in selected.one_hot.iter().zip(levels) {
        let count = levels.len();
        inputs.push(Origin::OneHot {
            cell: want(column, Meaning::Level(levels, UnknownValue::Missing)),
            levels: count,
        });
    }
    let mut assembler = Assembler::new(wanted, inputs, selected.targets.len());
    assembler.weight = weight;
    assembler.carried = Some(0);
    assembler
}

/// Also makes sure that some row will be scored, if only after resuming. The default leaves
/// room for `delay` more rows, which the grid adds.
fn burn_in(
    spec: &Spec,
    source: &Table,
    rows: &Range<u64>,
    assembler: &Assembler,
    delay: u64,
    stop: &StopSignal,
) -> Result<u64> {
    let delay = if spec.holdout.is_none() && spec.burn_in.is_none() { delay } else { 0 };
    let history = assembler.longest_lag() as u64;
    let start = rows.start.saturating_add(history);
    let first = start.saturating_add(delay);
    let needed = spec.burn_in.map_or(5 * Task::BURN_IN, |burn_in| burn_in.saturating_add(1));
    let mut gaps = Vec::new();
    let present = match spec.holdout {
        Some(_) => source.whole_reader()?.skip(rows.end)?,
        None => {
            gaps = unlearned_rows(source, start, assembler, needed.saturating_add(delay));
            source.reader()?.skip(first.saturating_add(needed).saturating_add(gaps.len() as u64))?
        }
    };
    if spec.holdout.is_none() && (source.is_cut_short() || stop.is_raised()) {
        return Ok(spec.burn_in.unwrap_or(Task::BURN_IN));
    }
    let ahead = present.saturating_sub(first).saturating_sub(gaps.len() as u64);
    let unlabelled = gaps.partition_point(|&row| row < rows.end) as u64;
    let usable = present.min(rows.end).saturating_sub(first).saturating_sub(unlabelled);
    if usable == 0 && unlabelled > 0 && start + unlabelled == present.min(rows.end) {
        // The run says so once it has read them.
        return Ok(spec.burn_in.unwrap_or(Task::BURN_IN));
    } else if usable == 0 && (ahead == 0 || spec.burn_in.is_none()) {
        let present = present.min(rows.end);
        let needs = if delay > 0 { "lags and the delay" } else { "lags" };
        fail!(
            Data,
            "no row is usable: there are {present}, the first {} are passed over, {unlabelled} have no target or weight, and {needs} need {} more",
            rows.start,
            history.saturating_add(delay)
        );
    }
    Ok(match (spec.holdout, spec.burn_in) {
        (Some(share), _) => before_holdout(usable, share),
        (None, Some(burn_in)) if burn_in >= ahead => {
            fail!(Invalid, "`burn_in={burn_in}` leaves none of the {usable} usable rows to score")
        }
        (None, Some(burn_in)) => burn_in,
        // From the whole input where it can be, so that a run in parts has the same.
        (None, None) if usable > ahead / 5 => ahead / 5,
        (None, None) => usable / 5,
    })
}

fn grid_notes(spec: &Spec, grid: &Grid) -> Vec<String> {
    let task = grid.task();
    let is_unasked = spec.learners.is_empty() && spec.settings.is_none();
    let slow = FAMILIES.iter().filter(|family| {
        is_unasked && family.losses.contains(&task.loss) && task.terms() > family.quick_features
    });
    let note = |Family { name, quick_features, .. }: &Family| {
        format!(
            "left out {name}, which is slow past {quick_features} features unless `learner` names it"
        )
    };
    let mut notes: Vec<String> = slow.map(note).collect();
    let delay = *grid.delays().end() as u64;
    if task.scale == Scale::Auto && !task.loss.classifies() && (1..=delay).contains(&task.burn_in) {
        notes.push(format!(
            "no target is known within the burn-in, so the target is not scaled; give a `burn_in` over {delay}"
        ));
    }
    let learns_late = |plan: RowPlan| {
        plan.freeze_after == u64::MAX
            && (plan.epochs > 1 || plan.batch == RowPlan::WHOLE_STREAM && plan.replay.is_none())
    };
    let mut families = grid
        .blocks()
        .map(|(_, family)| family)
        .filter(|family| family.gives("epochs") || family.gives("batch"));
    if families
        .any(|family| (0..family.len).any(|row| learns_late(grid.plan(&family.settings(row)))))
    {
        notes.push(
            "no score comes from a row that was already learned, so later epochs and batch=all show \
             only in the weights and, for epochs, the frozen scores; add `holdout=0.2` to rank by them"
                .into(),
        );
    }
    notes
}
