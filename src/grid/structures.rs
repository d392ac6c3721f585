//! The settings that choose a learner's features and terms, and the structures that a grid has.

use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;
use std::sync::{LazyLock, Mutex, PoisonError};

use super::FamilyGrid;
use crate::error::{Result, fail};
use crate::features::expansion::Expansion;
use crate::features::meters::Meters;
use crate::features::structure::Structure;
use crate::limits;
use crate::settings::{Domain, Role, Setting, SettingValues, Settings};
use crate::table_shape::{SHARING, Sharing};
use crate::task::Task;

/// The settings that stand in for the options of the same names.
pub const TERM_SETTINGS: [&str; 3] = ["poly", "fourier", "length_scale"];

/// Settings are named by static text, so each distinct name from a table is kept for good.
fn kept<T: Eq + Hash + ?Sized>(all: &Mutex<HashSet<&'static T>>, value: Box<T>) -> &'static T {
    let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
    let found = all.get(&*value).copied().unwrap_or_else(|| Box::leak(value));
    all.insert(found);
    found
}

/// The settings that every learner of `task` has beside its family's.
pub fn settings(task: &Task) -> Vec<Setting> {
    static WORDS: LazyLock<Mutex<HashSet<&str>>> = LazyLock::new(Mutex::default);
    static LISTS: LazyLock<Mutex<HashSet<&[&str]>>> = LazyLock::new(Mutex::default);
    let (degree, cosines, length_scale) = match task.expansion {
        Expansion::None => (1, 0, None),
        Expansion::Polynomial { degree, .. } => (degree, 0, None),
        Expansion::Fourier { count, length_scale, .. } => (1, count, length_scale),
    };
    let [poly, fourier, scale] = TERM_SETTINGS;
    let mut all = vec![
        Setting::structure(poly, degree as f64, Domain::Count(1, 16, None)),
        Setting::structure(
            fourier,
            cosines as f64,
            Domain::Count(0, limits::FEATURES as u32, None),
        ),
        // 0 stands for the default, which depends on the features.
        Setting::structure(
            scale,
            length_scale.or(task.table.length_scale).unwrap_or(0.0),
            Domain::Number(1e-15, 1e15),
        )
        .only("with fourier", |settings| settings.of("fourier") > 0.0),
    ];
    for axis in &task.table.feature_axes {
        let words = axis.sets.iter().map(|set| kept(&WORDS, set.word.as_str().into()));
        let words = Domain::Choice(kept(&LISTS, words.collect()));
        all.push(Setting::structure(kept(&WORDS, axis.name.as_str().into()), 0.0, words));
    }
    if task.table.has_series {
        all.push(Setting::order(SHARING, 0.0, Domain::Choice(Sharing::WORDS)));
    }
    all
}

/// A term that some structure adds to its features.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Term {
    /// By the features' places in the row.
    Product(Vec<usize>),
    Cosine(usize),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Structures {
    pub all: Vec<Structure>,
    /// Each one's number, by the values of the settings that choose it.
    numbers: BTreeMap<Vec<u64>, usize>,
    /// The terms of them all, which follow the row's features in results.
    terms: Vec<Term>,
    /// For each: where its features and terms are among those.
    pub places: Vec<Vec<usize>>,
}

fn key(settings: &Settings) -> Vec<u64> {
    let chosen = (0..settings.declared.len())
        .filter(|&index| settings.declared[index].role == Role::Structure);
    chosen
        .map(|index| if settings.applies(index) { settings.at(index).to_bits() } else { 0 })
        .collect()
}

impl Structures {
    /// `seed` is that of any Fourier features that a setting asks for.
    pub fn new(task: &Task, blocks: &[FamilyGrid], seed: u32) -> Result<Self> {
        let mut found = Self::default();
        let mut term_places = BTreeMap::new();
        for block in blocks {
            let mut given = block.declared.iter().zip(&block.columns);
            let varies = given.any(|(setting, values)| {
                setting.role == Role::Structure && *values != SettingValues::Default
            });
            for settings in (0..if varies { block.len } else { 1 }).map(|row| block.settings(row)) {
                let key = key(&settings);
                if found.numbers.contains_key(&key) {
                    continue;
                } else if found.all.len() == limits::GROUPS {
                    fail!(
                        Invalid,
                        "the grid has more than {} combinations of lags, poly, fourier and length_scale; give fewer values of these",
                        limits::GROUPS
                    );
                }
                let structure = structure(task, &settings, seed)?;
                let features = structure.features(task.features);
                let products = structure.expansion.products(features).into_iter();
                let products = products
                    .map(|of| Term::Product(of.iter().map(|&own| structure.place(own)).collect()));
                let cosines = (0..settings.of("fourier") as usize).map(Term::Cosine);
                let mut places: Vec<usize> =
                    (0..features).map(|own| structure.place(own)).collect();
                for term in products.chain(cosines) {
                    places.push(*term_places.entry(term).or_insert_with_key(|term| {
                        found.terms.push(term.clone());
                        task.features + found.terms.len() - 1
                    }));
                }
                found.numbers.insert(key, found.all.len());
                found.all.push(structure);
                found.places.push(places);
            }
        }
        Ok(found)
    }

    /// The number of the structure that a learner of the grid has.
    pub fn number(&self, settings: &Settings) -> usize {
        if self.all.len() == 1 { 0 } else { self.numbers[&key(settings)] }
    }

    /// The terms that they add, together.
    pub fn terms(&self) -> usize {
        self.terms.len()
    }

    /// The most features and terms that one of them has.
    pub fn widest(&self) -> usize {
        self.places.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// The terms' names, given the features'.
    pub fn names(&self, features: &[String]) -> Vec<String> {
        let name = |term: &Term| match term {
            Term::Product(of) => of.iter().map(|&j| &*features[j]).collect::<Vec<_>>().join("*"),
            Term::Cosine(number) => format!("fourier{number}"),
        };
        self.terms.iter().map(name).collect()
    }
}

fn structure(task: &Task, settings: &Settings, seed: u32) -> Result<Structure> {
    let table = &task.table;
    let sets = table.feature_axes.iter().map(|axis| &axis.sets[settings.of(&axis.name) as usize]);
    let mut picked = table.fixed_features.clone();
    picked.extend(sets.clone().flat_map(|set| &set.features));
    picked.sort_unstable();
    picked.dedup();
    let mut found = Structure {
        picked: (!table.feature_axes.is_empty()).then_some(picked),
        ..Structure::default()
    };
    let own = |place: usize| match &found.picked {
        Some(picked) => picked.binary_search(&place).ok(),
        None => Some(place),
    };

    let (chosen, seed) = match &task.expansion {
        Expansion::Polynomial { of, .. } => (of, seed.into()),
        Expansion::Fourier { seed, .. } => (&table.poly_of, *seed),
        Expansion::None => (&table.poly_of, seed.into()),
    };
    let of: Vec<usize> = chosen.iter().filter_map(|&place| own(place)).collect();
    let expansion = match ["poly", "fourier"].map(|name| settings.of(name) as usize) {
        [1, 0] => Expansion::None,
        [_, 0] if of.is_empty() && !chosen.is_empty() => Expansion::None,
        [degree, 0] => Expansion::Polynomial { degree, of },
        [1, count] => {
            let length_scale = Some(settings.of("length_scale")).filter(|&scale| scale > 0.0);
            Expansion::Fourier { count, length_scale, seed }
        }
        _ => fail!(Invalid, "a learner takes `poly` or `fourier`, not both"),
    };

    let changes = sets.clone().any(|set| set.as_changes).then(|| {
        let mut meters = Meters::default();
        for target in 0..task.targets {
            let lags = table.target_lags.iter().filter(|lag| lag.target == target);
            let mut lags: Vec<_> =
                lags.filter_map(|lag| Some((lag.lag, own(lag.feature)?))).collect();
            lags.sort_unstable();
            if let Some(&(_, latest)) = lags.first() {
                meters.targets.push((target, latest));
                meters.features.extend(lags[1..].iter().map(|&(_, feature)| (feature, latest)));
            }
        }
        meters
    });
    (found.expansion, found.changes) = (expansion, changes);
    match found.terms(task.features) {
        0 if !task.intercept => fail!(
            Invalid,
            "a set of lags leaves nothing to learn from: no features and no intercept"
        ),
        terms if terms > limits::FEATURES => {
            fail!(Invalid, "{terms} features are past the limit of {}", limits::FEATURES)
        }
        _ => Ok(found),
    }
}
