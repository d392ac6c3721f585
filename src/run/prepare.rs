//! Looks at the input just enough to settle the task and the grid.

use std::ops::Range;

use super::spec::Spec;
use crate::error::{Error, Result, fail};
use crate::features::assemble::Assembler;
use crate::features::classes::Classes;
use crate::features::select::Chosen;
use crate::grid::Grid;
use crate::learners::FAMILIES;
use crate::results::folder::Names;
use crate::source::Source;
use crate::task::Task;

pub struct Prepared {
    pub grid: Grid,
    pub names: Names,
    pub notes: Vec<String>,
    pub expected_rows: u64,
    pub assembler: Assembler,
}

pub fn prepare(spec: &Spec) -> Result<Prepared> {
    let search = spec.search()?;
    let rows = spec.rows.clone().unwrap_or(0..u64::MAX);
    if rows.is_empty() {
        fail!(Invalid, "--rows {}:{} selects no rows", rows.start, rows.end);
    }
    let source = spec.input.open(&spec.text)?;
    let mut notes = source.notes();
    // How the file was read is the likeliest cause of a missing column.
    let explain = |error: Error| match notes.is_empty() {
        true => error,
        false => Error::Invalid(format!("{error} ({})", notes.join("; "))),
    };
    let chosen = Chosen::new(&spec.columns, source.columns()).map_err(explain)?;
    notes.extend(chosen.notes.iter().cloned());
    let classes = Classes::find(&*source, &chosen.targets, spec.loss, &rows)?;
    let names = Names {
        features: chosen.feature_names(source.columns()),
        targets: chosen
            .targets
            .iter()
            .map(|&target| source.columns()[target].name.clone())
            .collect(),
        classes: classes.as_ref().map(Classes::names).unwrap_or_default(),
    };
    let lags_target = chosen.features.iter().any(|feature| feature.0 == chosen.targets[0]);
    if lags_target && names.classes.len() > 2 && matches!(classes, Some(Classes::Text(_))) {
        fail!(
            Invalid,
            "the target {:?} has more than two text classes, so its lags are not numbers",
            names.targets[0]
        );
    }

    let plain = match classes {
        Some(_) => Task::classification(names.features.len(), names.classes.len()),
        None => Task { targets: names.targets.len(), ..Task::regression(names.features.len()) },
    };
    let task = Task {
        loss: spec.loss.unwrap_or(plain.loss),
        intercept: spec.intercept,
        scale: spec.scale,
        burn_in: burn_in(spec, &*source, &rows, chosen.history() as u64)?,
        holdout: spec.holdout.is_some(),
        ..plain
    };
    let grid = Grid::new(&task, &spec.learners, &search)?;
    if spec.learners.is_empty() && spec.settings.is_none() {
        let slow = FAMILIES
            .iter()
            .filter(|f| f.losses.contains(&task.loss) && task.features > f.quick_features);
        notes.extend(slow.map(|family| {
            format!(
                "left out {}, which is slow past {} features unless --learner names it",
                family.name, family.quick_features
            )
        }));
    }

    let mut reader = source.reader()?;
    reader.skip(rows.start)?;
    let expected_rows = source.expected_rows().min(rows.end).saturating_sub(rows.start);
    let assembler = Assembler::new(reader, rows.end - rows.start, &chosen, classes.as_ref());
    Ok(Prepared { grid, names, notes, expected_rows, assembler })
}

/// Also makes sure that some row will be scored.
fn burn_in(spec: &Spec, source: &dyn Source, rows: &Range<u64>, history: u64) -> Result<u64> {
    let enough = match (spec.holdout, spec.burn_in) {
        (Some(_), Some(_)) => fail!(
            Invalid,
            "--holdout leaves every earlier row unscored, so it cannot go with --burn-in"
        ),
        (Some(share), _) if !(share > 0.0 && share < 1.0) => {
            fail!(Invalid, "--holdout takes a share between 0 and 1, not {share}")
        }
        (Some(_), _) => u64::MAX,
        (None, Some(burn_in)) => burn_in.saturating_add(1),
        (None, None) => 5 * Task::BURN_IN,
    };
    let present = source
        .reader()?
        .skip(rows.start.saturating_add(history).saturating_add(enough).min(rows.end))?;
    let usable = present.saturating_sub(rows.start).saturating_sub(history);
    if usable == 0 {
        fail!(
            Data,
            "no row is usable: there are {present}, the first {} are passed over, and lags need {history} more",
            rows.start
        );
    }
    let burn_in = match spec.holdout {
        Some(share) => usable - ((usable as f64 * share).round() as u64).clamp(1, usable),
        None => spec.burn_in.unwrap_or(usable / 5),
    };
    if burn_in >= usable {
        fail!(Invalid, "--burn-in {burn_in} leaves none of the {usable} usable rows to score");
    }
    Ok(burn_in)
}
