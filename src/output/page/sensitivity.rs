//! The report's data on how the score depends on each setting, and on each pair of them.

use rayon::prelude::*;
use serde::Serialize;

use crate::learners::{FAMILIES, Family};
use crate::scoring::results::Results;
use crate::settings::{Domain, SettingValues};

/// Neighbouring values of a setting are pooled until there are no more than this many.
const BINS: usize = 48;
/// Settings of one family that are drawn; their pairs bound the page's size.
const SETTINGS: usize = 6;
/// The bin of a learner on which the setting has no effect.
const ABSENT: u8 = u8::MAX;

/// The best loss of some learners, how many they are, and how many of them diverged.
#[derive(Clone, Copy, Serialize)]
struct Patch(f32, u32, u32);

#[derive(Serialize)]
struct BinnedSetting {
    name: &'static str,
    labels: Vec<String>,
    /// Empty if the values are words.
    values: Vec<f64>,
    patches: Vec<Patch>,
    #[serde(skip)]
    bins: Vec<u8>,
}

#[derive(Serialize)]
pub struct Sensitivity {
    family: &'static str,
    best: f64,
    axes: Vec<BinnedSetting>,
    /// For each pair of axes, earlier first: its patches, with the later axis varying fastest.
    pairs: Vec<(usize, usize, Vec<Patch>)>,
    /// What the patches' losses are in units of.
    unit: f64,
}

/// A loss as it is drawn on a log scale, which `nll` would fall off.
pub fn drawn_loss(results: &Results, loss: f64) -> f64 {
    if results.loss_name() == "nll" { loss.exp() } else { loss }
}

/// What that is called.
pub fn drawn_name(results: &Results) -> &'static str {
    if results.loss_name() == "nll" { "exp(nll)" } else { results.loss_name() }
}

/// For each family that varies a setting, best first.
pub fn sensitivities(results: &Results) -> Vec<Sensitivity> {
    let mut all: Vec<Sensitivity> =
        FAMILIES.iter().filter_map(|family| sensitivity(results, family)).collect();
    all.sort_by(|a, b| a.best.total_cmp(&b.best));
    all
}

fn sensitivity(results: &Results, family: &'static Family) -> Option<Sensitivity> {
    let grid = &results.grid;
    let blocks = || grid.blocks().map(|(_, block)| block).filter(|block| block.family == family);
    let declared = &blocks().next()?.declared;
    let learners: Vec<usize> = (0..grid.learners())
        .filter(|&learner| grid.family(learner) == family && results.competes(learner))
        .collect();
    let loss = |learner: usize| drawn_loss(results, results.mean_loss(learner));
    let best = learners.iter().map(|&learner| loss(learner)).fold(f64::INFINITY, f64::min);
    let unit = if best.is_normal() { best } else { 1.0 };
    let patches = |count: usize, bin: &(dyn Fn(usize) -> Option<usize> + Sync)| {
        let mut patches = vec![Patch(f32::INFINITY, 0, 0); count];
        for (place, &learner) in learners.iter().enumerate() {
            if let Some(Patch(least, all, diverged)) = bin(place).map(|bin| &mut patches[bin]) {
                *least = least.min((loss(learner) / unit) as f32);
                *all += 1;
                *diverged += u32::from(results.diverged[learner].is_some());
            }
        }
        patches
    };

    let given = |&index: &usize| {
        blocks().any(|block| matches!(block.columns[index], SettingValues::Each(_)))
    };
    let axes = (0..declared.len()).into_par_iter().filter(given).filter_map(|index| {
        let value = |&learner: &usize| {
            Some(grid.settings(learner))
                .filter(|settings| settings.applies(index))
                .map_or(f64::NAN, |settings| settings.at(index))
        };
        let values: Vec<f64> = learners.iter().map(value).collect();
        let mut distinct: Vec<f64> =
            values.iter().copied().filter(|value| !value.is_nan()).collect();
        distinct.dedup();
        distinct.sort_unstable_by(f64::total_cmp);
        distinct.dedup();
        let setting = declared[index];
        let together = distinct.len().div_ceil(BINS).max(1);
        let (starts, middles): (Vec<f64>, Vec<f64>) =
            distinct.chunks(together).map(|bin| (bin[0], bin[bin.len() / 2])).unzip();
        let bin = |value: f64| {
            if value.is_nan() {
                ABSENT
            } else {
                (starts.partition_point(|&start| start <= value) - 1) as u8
            }
        };
        let bins: Vec<u8> = values.into_iter().map(bin).collect();
        let numeric = matches!(setting.domain, Domain::Number(..) | Domain::Count(..))
            && middles.iter().all(|value| value.is_finite());
        (distinct.len() > 1).then(|| BinnedSetting {
            name: setting.name,
            labels: middles.iter().map(|&value| setting.show(value).brief()).collect(),
            patches: patches(starts.len(), &|place| {
                (bins[place] != ABSENT).then_some(bins[place].into())
            }),
            values: if numeric { middles } else { Vec::new() },
            bins,
        })
    });
    let mut axes: Vec<BinnedSetting> = axes.collect();
    axes.sort_by_key(|axis| usize::MAX - axis.labels.len());
    axes.truncate(SETTINGS);
    let pairs: Vec<(usize, usize)> =
        (0..axes.len()).flat_map(|b| (0..b).map(move |a| (a, b))).collect();
    let pairs = pairs.into_par_iter().map(|(a, b)| {
        let first = &axes[a];
        let second = &axes[b];
        let bin = |place: usize| {
            let row = first.bins[place];
            let column = second.bins[place];
            (row != ABSENT && column != ABSENT)
                .then(|| usize::from(row) * second.labels.len() + usize::from(column))
        };
        (a, b, patches(first.labels.len() * second.labels.len(), &bin))
    });
    let pairs = pairs.collect();
    (!axes.is_empty()).then_some(Sensitivity { family: family.name, best, axes, pairs, unit })
}
