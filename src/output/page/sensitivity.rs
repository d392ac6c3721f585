//! The report's data on how the score depends on the settings. Each family's learners are sorted
//! into cells by their settings, and a cell is shown by its best learner.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use super::learner_list::LearnerList;
use crate::learners::{FAMILIES, Family};
use crate::scoring::results::Results;
use crate::settings::{Setting, SettingValues, Value};

/// The most points in a plot against one setting, and the most rows or columns in a heat map.
const PROFILE_BINS: usize = 48;
const MAP_BINS: usize = 256;
/// Cells that a family has however few its learners are beside the others'.
const FEWEST_CELLS: usize = 64;

/// Some learners: the best one's number, how many they are, and how many of them diverged.
#[derive(Clone, Copy, Serialize)]
struct Cell(usize, u32, u32);

#[derive(Serialize)]
struct Axis {
    name: &'static str,
    /// The middle value in each of the heat maps' bins.
    labels: Vec<String>,
    /// Whether some bin has more than one value.
    is_pooled: bool,
    is_numeric: bool,
    /// Cells by this setting alone, each with its best learner's value and the text of that.
    profile: Vec<(Value, String, Cell)>,
}

#[derive(Serialize)]
pub struct Sensitivity {
    family: &'static str,
    axes: Vec<Axis>,
    /// Cells by all the axes together, each with its bin on every axis that has an effect there.
    cells: Vec<(Vec<Option<u16>>, Cell)>,
}

/// A setting in which a family's learners differ.
struct Varied {
    setting: Setting,
    /// Each learner's value; NaN where it has no effect.
    values: Vec<f64>,
    /// Ascending.
    distinct: Vec<f64>,
}

impl Varied {
    /// The bin of the learner at `place`, if neighbouring values are pooled into this many.
    fn bin(&self, place: usize, bins: usize) -> Option<u16> {
        let value = Some(self.values[place]).filter(|value| !value.is_nan())?;
        let rank = self.distinct.partition_point(|&other| other < value);
        Some((rank * bins / self.distinct.len()) as u16)
    }

    fn labels(&self, bins: usize) -> Vec<String> {
        let start = |bin: usize| (bin * self.distinct.len()).div_ceil(bins);
        let middle = |bin: usize| self.distinct[(start(bin) + start(bin + 1) - 1) / 2];
        (0..bins).map(|bin| self.setting.show(middle(bin)).brief()).collect()
    }
}

/// For each family that varies a setting, best first.
pub fn sensitivities(results: &Results, list: &mut LearnerList) -> Vec<Sensitivity> {
    let grid = &results.grid;
    let members = |family: &'static Family| {
        let is_member =
            |&learner: &usize| grid.family(learner) == family && results.competes(learner);
        let learners: Vec<usize> = (0..grid.learners()).filter(is_member).collect();
        let best = learners.iter().copied().min_by(|&a, &b| results.order(a, b))?;
        Some((best, learners))
    };
    let mut families: Vec<_> = FAMILIES.iter().filter_map(members).collect();
    families.sort_by(|a, b| results.order(a.0, b.0));
    let total: usize = families.iter().map(|(_, learners)| learners.len()).sum();
    let room = list.room_left();
    let each = families.iter().filter_map(|(_, learners)| {
        sensitivity(results, learners, (room * learners.len() / total).max(FEWEST_CELLS), list)
    });
    each.collect()
}

/// Of one family's `learners`. It adds about `room` of them to the list, at most.
fn sensitivity(
    results: &Results,
    learners: &[usize],
    room: usize,
    list: &mut LearnerList,
) -> Option<Sensitivity> {
    let varied = varied_settings(results, learners);
    let settings = learners.iter().filter(|&&learner| results.is_first_seed(learner)).count();
    let profile_bins = PROFILE_BINS.min(room / varied.len().max(1) / 2).max(2);
    let most_cells = (settings > room).then(|| room.saturating_sub(profile_bins * varied.len()));
    let bins = map_bins(&varied, settings, most_cells.unwrap_or(usize::MAX));

    let mut listed = |Cell(place, all, diverged)| Cell(list.add(learners[place]), all, diverged);
    let axes = varied.iter().zip(&bins).map(|(axis, &bins)| {
        let points = axis.distinct.len().min(profile_bins);
        let mut profile = cells(results, learners, |place| axis.bin(place, points));
        profile.remove(&None);
        let value = |cell: &Cell| axis.setting.show(axis.values[cell.0]);
        let is_number = |value: Value| matches!(value, Value::Number(_));
        Axis {
            name: axis.setting.name,
            labels: axis.labels(bins),
            is_pooled: bins < axis.distinct.len(),
            is_numeric: axis.distinct.iter().all(|&value| is_number(axis.setting.show(value))),
            profile: profile
                .values()
                .map(|cell| (value(cell), value(cell).brief(), listed(*cell)))
                .collect(),
        }
    });
    let axes: Vec<Axis> = axes.collect();
    let key = |place: usize| -> Vec<_> {
        varied.iter().zip(&bins).map(|(axis, &bins)| axis.bin(place, bins)).collect()
    };
    let joint = if axes.len() > 1 { cells(results, learners, key) } else { BTreeMap::new() };
    let cells = joint.into_iter().map(|(bins, cell)| (bins, listed(cell))).collect();
    let family = results.grid.family(learners[0]).name;
    (!axes.is_empty()).then_some(Sensitivity { family, axes, cells })
}

/// With the most values first. Seeds are repeats of one setting, so `seed` is not among them.
fn varied_settings(results: &Results, learners: &[usize]) -> Vec<Varied> {
    let grid = &results.grid;
    let family = grid.family(learners[0]);
    let declared = grid.settings(learners[0]).declared;
    let is_given = |&index: &usize| {
        let mut blocks = grid.blocks().filter(|(_, block)| block.family == family);
        declared[index].name != "seed"
            && blocks.any(|(_, block)| matches!(block.columns[index], SettingValues::Each(_)))
    };
    let varied = (0..declared.len()).into_par_iter().filter(is_given).filter_map(|index| {
        let value = |&learner: &usize| {
            let settings = grid.settings(learner);
            if settings.applies(index) { settings.at(index) } else { f64::NAN }
        };
        let values: Vec<f64> = learners.iter().map(value).collect();
        let mut distinct: Vec<f64> =
            values.iter().copied().filter(|value| !value.is_nan()).collect();
        distinct.dedup();
        distinct.sort_unstable_by(f64::total_cmp);
        distinct.dedup();
        (distinct.len() > 1).then_some(Varied { setting: declared[index], values, distinct })
    });
    let mut varied: Vec<Varied> = varied.collect();
    varied.sort_by_key(|axis| usize::MAX - axis.distinct.len());
    varied
}

/// How many bins each axis has in the heat maps, so that there are no more than `most` cells.
fn map_bins(axes: &[Varied], settings: usize, most: usize) -> Vec<usize> {
    let wanted = |axis: &Varied| {
        // Values that were drawn at random never line up, and a bin for each would leave a map empty.
        let is_drawn = 2 * axis.distinct.len() > settings;
        let bins = if is_drawn { (settings / 2).isqrt().max(4) } else { MAP_BINS };
        bins.min(MAP_BINS).min(axis.distinct.len())
    };
    let mut bins: Vec<usize> = axes.iter().map(wanted).collect();
    while bins.iter().fold(1, |cells: usize, &bins| cells.saturating_mul(bins)) > most.max(1) {
        bins.iter_mut().rev().max().into_iter().for_each(|finest| *finest -= 1);
    }
    bins
}

/// The `learners` by the key of each one's place. A cell has its best learner's place, too.
fn cells<K: Ord>(
    results: &Results,
    learners: &[usize],
    key: impl Fn(usize) -> K,
) -> BTreeMap<K, Cell> {
    let mut cells = BTreeMap::new();
    for (place, &learner) in learners.iter().enumerate() {
        let Cell(best, all, diverged) = cells.entry(key(place)).or_insert(Cell(place, 0, 0));
        if results.order(learner, learners[*best]).is_lt() {
            *best = place;
        }
        *all += 1;
        *diverged += u32::from(results.diverged[learner].is_some());
    }
    cells
}
