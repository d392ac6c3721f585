//! Settles a sweep's features, classes, burn-in and grid from its input.

use std::ops::Range;

use super::feature_sets::{Meanings, RowLayout, Wishes};
use super::misleading_input::{giveaway_features, is_sorted_by_class, unlearned_rows};
use super::plan::{Plan, before_holdout};
use super::timeline::Timeline;
use crate::analysis::outcome::Names;
use crate::columns::classes_and_levels;
use crate::columns::name_lookup::NameIndex;
use crate::columns::selection::SelectedColumns;
use crate::error::{Error, Result, counted, fail};
use crate::features::assembly::Assembler;
use crate::features::scaling::Scale;
use crate::grid::Grid;
use crate::learners::{FAMILIES, Family};
use crate::source::{Levels, Meaning, StopSignal, Table, UnknownValue, WantedColumn};
use crate::spec::Spec;
use crate::table_shape::{FEATURE_SET, Lateness, TableShape};
use crate::tape::order_settings::Plan as RowPlan;
use crate::task::Task;
use crate::trainer::Purpose;

/// What is known of a sweep's input before its features are laid out.
struct Survey<'a> {
    spec: &'a Spec,
    source: &'a Table,
    rows: &'a Range<u64>,
    stop: &'a StopSignal,
    meanings: Meanings<'a>,
    wishes: Wishes,
    /// The targets whose lags it proposes, if it proposes sets of features.
    proposed: Option<&'a [usize]>,
}

impl Survey<'_> {
    /// The longest lag at which a column is still unknown, where targets have this `delay`.
    fn unknown_for(&self, column: usize, delay: usize) -> Option<usize> {
        let selected = self.meanings.selected;
        if selected.targets.contains(&column) {
            return Some(delay);
        }
        let is_known = selected
            .known
            .iter()
            .chain(&selected.time)
            .chain(&selected.series)
            .any(|&own| own == column);
        self.spec.horizon.filter(|_| !is_known).map(|horizon| horizon - 1)
    }

    /// The row and the grid, where the latest learner's targets have this `delay`.
    fn lay_out(&self, delay: usize) -> Result<(Assembler, Grid)> {
        let Self { spec, source, meanings: Meanings { selected, classes, timeline, .. }, .. } =
            *self;
        let unknown_for = |column| self.unknown_for(column, delay);
        let mut wishes = self.wishes.clone();
        if let Some(lagged) = self.proposed {
            wishes.propose(lagged, delay.min(crate::limits::LAG) + 1, timeline, classes.is_none());
        }
        let asked = RowLayout::new(&wishes, &self.meanings)?;
        let layout = RowLayout::new(&wishes.moved(unknown_for), &self.meanings)?;
        let poly_of = spec.poly_of(&source.columns, &asked.assembler.features(&source.columns))?;
        let poly_of = layout.places_of(&poly_of, &asked, unknown_for);
        let RowLayout { mut assembler, table, .. } = layout;
        if timeline.repeats_times && selected.series.is_none() && assembler.longest_lag() > 0 {
            fail!(
                Data,
                "most rows have the same time as the row before, so a lag has no one value; give `series` if they are of several series"
            );
        }

        let features = assembler.empty_chunk().features;
        let shape = match classes {
            Some(classes) => Task::classification(features, classes.len()),
            None => Task { targets: selected.targets.len(), ..Task::regression(features) },
        };
        let lateness = match (timeline.clock, spec.horizon, selected.series) {
            (Some(_), Some(_), _) => Lateness::SharedSteps,
            (None, _, None) => Lateness::Rows,
            _ => Lateness::OwnSteps,
        };
        let table = TableShape {
            poly_of: poly_of.clone(),
            lateness,
            horizon: spec.horizon,
            season: timeline.seasons.first().copied(),
            has_series: selected.series.is_some(),
            is_stacked: timeline.is_stacked && lateness == Lateness::SharedSteps,
            ..table
        };
        let burn_in = match selected.series {
            Some(_) => spec.burn_in.unwrap_or(Task::BURN_IN),
            None => burn_in(spec, source, self.rows, &assembler, delay as u64, self.stop)?,
        };
        let task = Task {
            burn_in,
            expansion: spec.expansion_of(poly_of)?,
            ..spec.task(Task { table, ..shape })?
        };
        for encoding in assembler.encodings() {
            encoding.wait = lateness.wait(delay as u64);
            encoding.rows_to_learn = if task.holdout { burn_in } else { u64::MAX };
        }
        Ok((assembler, spec.grid(&task)?))
    }

    fn notes(&self, delay: usize) -> impl Iterator<Item = String> {
        let is_target = |column: &usize| self.meanings.selected.targets.contains(column);
        let moved = |targets| {
            self.wishes.longest_moved(|column| {
                self.unknown_for(column, delay).filter(|_| is_target(&column) == targets)
            })
        };
        let unit = if self.meanings.timeline.clock.is_some() { "step" } else { "row" };
        let of_targets = moved(true).map(|longest| {
            format!("the target is known {} late, so its lags up to {longest} were moved back by as much", counted(delay as u64, unit))
        });
        let of_others = moved(false).zip(self.spec.horizon).map(|(_, horizon)| {
            format!("other features are taken from {} before, or more; `known` names those that are known ahead", counted(horizon as u64, unit))
        });
        of_targets.into_iter().chain(of_others)
    }
}

pub fn plan(spec: &Spec, source: &Table, rows: Range<u64>, stop: &StopSignal) -> Result<Plan> {
    let columns = &source.columns;
    let lag_axes = spec.lag_axes()?;
    let has_lags = !lag_axes.is_empty() || !spec.columns.lags.is_empty();
    let may_propose = !has_lags && (spec.horizon.is_some() || !spec.columns.time.is_empty());
    let selected = SelectedColumns::new(&spec.columns, lag_axes.iter().map(|axis| &axis.0), source);
    let selected = selected.and_then(|selected| match has_lags || may_propose {
        true => Ok(selected),
        false => selected.check_features(columns).map(|()| selected),
    });
    // How the file was read is the likeliest cause of a missing column.
    let selected = selected.map_err(|error| match source.notes().is_empty() {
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
    let levels = selected
        .one_hot
        .iter()
        .map(|&column| classes_and_levels::one_hot(source, column, &rows, &mut notes));
    let levels: Vec<Levels> = levels.collect::<Result<_>>()?;
    let meaning = classes
        .clone()
        .map_or(Meaning::Number, |classes| Meaning::Level(classes, UnknownValue::Missing));
    let mut timeline = Timeline::new(
        source,
        &selected,
        WantedColumn { column: selected.targets[0], meaning },
        &rows,
    )?;
    if !spec.seasons.is_empty() {
        timeline.seasons.clone_from(&spec.seasons);
        timeline.seasons.sort_unstable();
    }

    let wishes = Wishes::new(&selected, &lag_axes, &NameIndex::new(columns))?;
    let has_text_classes = matches!(&classes, Some(Levels::Text(names, _)) if names.len() > 2);
    if has_text_classes
        && wishes
            .longest_moved(|column| (column == selected.targets[0]).then_some(usize::MAX))
            .is_some()
    {
        fail!(
            Invalid,
            "the target {:?} has more than two text classes, so its lags are not numbers",
            targets[0]
        );
    }
    let has_features = selected.check_features(columns).is_ok();
    let proposes = may_propose
        && (spec.has_default_grid() || !has_features || spec.search()?.gives(FEATURE_SET));
    let survey = Survey {
        proposed: proposes.then_some(if has_text_classes { &[] } else { &selected.targets }),
        meanings: Meanings {
            selected: &selected,
            classes: &classes,
            levels: &levels,
            timeline: &timeline,
        },
        rows: &rows,
        spec,
        source,
        stop,
        wishes,
    };
    let (mut assembler, mut grid) = survey.lay_out(spec.target_delay())?;
    // More delay may come from the grid, and it changes the lags and the burn-in in turn.
    let delay = *grid.delays().end();
    if delay > spec.target_delay() {
        (assembler, grid) = survey.lay_out(delay)?;
    }
    notes.extend(survey.notes(delay));
    let features = assembler.features(columns);
    notes.extend(grid_notes(spec, &grid));
    if classes.is_some()
        && spec.has_default_grid()
        && !spec.text.keep_order
        && selected.time.is_empty()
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
    features.extend(grid.structures().names(&features));
    // A series' default burn-in is what it would be alone, but no baseline can predict its first row.
    let waited = assembler.longest_lag() as u64 + delay as u64;
    let shortening = |&rows: &u64| {
        Task::BURN_IN.saturating_sub((rows.saturating_sub(waited) / 5).max(1))
            * u64::from(spec.burn_in.is_none())
    };
    let longest = timeline
        .labelled_rows
        .iter()
        .max()
        .filter(|&&rows| rows <= waited + spec.burn_in.unwrap_or(1));
    if let Some(rows) = longest {
        fail!(
            Data,
            "no series has a row to score: the longest has {rows} with a target, and the lags, the delay and the `burn_in` take them all"
        );
    }
    Ok(Plan {
        shorter_burn_ins: timeline.labelled_rows.iter().map(shortening).collect(),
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
        successors: Vec::new(),
    })
}

/// About how many of `rows` the source has.
pub fn expected_rows(source: &Table, rows: &Range<u64>) -> Option<u64> {
    let all = source.expected_rows.or((rows.end < u64::MAX).then_some(rows.end))?;
    Some(all.min(rows.end).saturating_sub(rows.start))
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
        let is_there = grid.blocks().any(|(_, block)| block.family == *family);
        let is_wanted = !spec.has_default_grid() || grid.would_have(family);
        is_unasked
            && is_wanted
            && !is_there
            && family.losses.contains(&task.loss)
            && grid.widest() > family.quick_features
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
