//! The stages that every row passes, in order: assembly (lags, one-hot levels, transitions), the
//! burn-in, glitches, missing values, the state's encoding, expansion, and scaling.

use std::borrow::Cow;
use std::sync::Arc;

use super::assembly::Assembler;
use super::burn_in_rows::HeldRows;
use super::expansion::Expander;
use super::glitches::GlitchFilter;
use super::imputation::Imputer;
use super::meters::Meters;
use super::row_chunk::RowChunk;
use super::scaling::{Scale, Scaler};
use super::state_encoding::StateEncoding;
use super::structure::Structure;
use crate::format::{Persist, stored};

/// What a pipeline is built from.
#[derive(Clone, Debug)]
pub struct PipelineSpec {
    /// Features and targets in a row as it comes in.
    pub features: usize,
    pub targets: usize,
    pub classifies: bool,
    pub intercept: bool,
    pub scale: Scale,
    pub structures: Arc<[Structure]>,
    /// Whether glitches have been set aside, and missing values filled in, already.
    pub is_clean: bool,
    /// An ensemble has this stage in place of the imputer.
    pub transition: Option<StateEncoding>,
    /// How many of the first learned rows the stages are fitted to, if they come before any holdout.
    pub fitted_rows: usize,
    /// The number of the first row that is held out, if any is.
    pub holdout: Option<u64>,
    /// Every learner has the targets of this many rows of the burn-in by the time that it ends.
    pub known_rows: u64,
}

impl PipelineSpec {
    /// Whether the stages are fitted to rows that have yet to come.
    fn needs_more_than(&self, held: &HeldRows) -> bool {
        held.learned < self.fitted_rows && held.waiting < self.holdout.unwrap_or(u64::MAX)
    }
}

/// The stages between assembly and scaling, which a trained model takes with it.
#[derive(Clone, Debug)]
pub struct Stages {
    pub imputer: Option<Imputer>,
    pub transition: Option<StateEncoding>,
    pub expander: Expander,
}

impl Stages {
    /// Replaces `terms` by those of a row, and learns nothing from it. `scratch` is any vector.
    pub fn apply(&self, x: &[f64], scratch: &mut Vec<f64>, terms: &mut Vec<f64>) {
        scratch.clear();
        if let Some(imputer) = &self.imputer {
            scratch.extend(imputer.apply(x));
        }
        if let Some(transition) = &self.transition {
            scratch.extend(transition.encode(x));
        }
        if let Some(picked) = &self.expander.picked {
            picked.iter().enumerate().for_each(|(own, &place)| scratch[own] = scratch[place]);
            scratch.truncate(picked.len());
        }
        terms.clear();
        self.expander.expand(scratch, terms);
    }
}

/// All the stages but the feeds' scalers, with the rows that are waiting for them to be fitted.
#[derive(Clone, Debug)]
pub struct Pipeline {
    spec: PipelineSpec,
    /// Unused where rows come as arrays.
    pub assembler: Assembler,
    pub imputer: Option<Imputer>,
    pub transition: Option<StateEncoding>,
    /// One for each structure.
    pub expanders: Vec<Expander>,
    pub glitches: GlitchFilter,
    fitted: bool,
    held: HeldRows,
    /// The most of those that are let go at a time.
    pub most_released: usize,
    /// Rows that have come out.
    passed: u64,
}

impl Pipeline {
    pub fn new(mut spec: PipelineSpec) -> Self {
        let transition = spec.transition.take();
        let may_shift = spec.scale == Scale::Running || spec.scale == Scale::Auto && spec.intercept;
        let inputs = transition.as_ref().map_or(spec.features, |encoding| encoding.inputs.len());
        let imputer = transition.is_none().then(|| Imputer::new(spec.features, may_shift));
        let expanders =
            spec.structures.iter().map(|structure| Expander::new(structure, inputs)).collect();
        let held = HeldRows::new(RowChunk::empty(spec.features, spec.targets), Vec::new());
        Self {
            fitted: spec.fitted_rows == 0,
            spec,
            assembler: Assembler::default(),
            imputer,
            transition,
            expanders,
            held,
            most_released: usize::MAX,
            glitches: GlitchFilter::default(),
            passed: 0,
        }
    }

    /// A copy of the stages that one structure's rows pass.
    pub fn stages(&self, structure: usize) -> Stages {
        let expander = self.expanders[structure].clone();
        Stages { imputer: self.imputer.clone(), transition: self.transition.clone(), expander }
    }

    /// Features in a row as it comes in.
    pub fn input_width(&self) -> usize {
        self.spec.features
    }

    /// A chunk of the shape that `transform` gives.
    pub fn empty_rows(&self) -> RowChunk<'static> {
        let features =
            self.transition.as_ref().map_or(self.spec.features, |encoding| encoding.inputs.len());
        RowChunk::empty(features, self.spec.targets)
    }

    pub fn rows_passed(&self) -> u64 {
        self.passed
    }

    pub fn rows_held(&self) -> usize {
        self.held.waiting as usize
    }

    /// Those of the held rows that have no target or no weight.
    pub fn unlearned_rows_held(&self) -> u64 {
        let rows = self.held.rows.iter().zip(&self.held.repeats);
        rows.filter(|(row, _)| !row.is_learned()).map(|(_, repeats)| repeats).sum()
    }

    /// Takes an ensemble's normalisers from elsewhere, in place of a burn-in. It must have no rows.
    pub fn adopt(&mut self, encoding: &StateEncoding) {
        if let Some(own) = &mut self.transition {
            own.input_scale = encoding.input_scale.clone();
            own.output_scale = encoding.output_scale.clone();
            self.fitted = true;
        }
    }

    pub fn is_fitted(&self) -> bool {
        self.fitted
    }

    /// Returns the rows for `transform`, unless they must be held.
    pub fn admit<'a>(&mut self, mut rows: RowChunk<'a>) -> Option<RowChunk<'a>> {
        if self.is_cleaning() {
            self.clean(&mut rows);
        }
        if self.fitted && self.rows_held() == 0 {
            return Some(rows);
        }
        self.held.append(&rows, |held| !self.fitted && self.spec.needs_more_than(held));
        None
    }

    /// Whether rows are cleaned as they come. Before format 3, those that were held were too.
    fn is_cleaning(&self) -> bool {
        self.fitted || self.imputer.as_ref().is_some_and(Imputer::has_begun)
    }

    /// Sets glitches aside and fills in missing values.
    fn clean(&mut self, rows: &mut RowChunk) {
        self.glitches.apply(rows);
        if let Some(filled) = self.imputer.as_mut().and_then(|imputer| imputer.learn(rows)) {
            rows.x = Cow::Owned(filled);
        }
    }

    /// Fits the stages once enough rows are held, or the stream has `ended`. Returns the
    /// scaler that each structure's feeds then start from.
    pub fn fit_if_due(&mut self, ended: bool) -> Option<Vec<Scaler>> {
        let PipelineSpec { features, targets, fitted_rows, holdout, known_rows, .. } = self.spec;
        let end = holdout.unwrap_or(u64::MAX);
        if self.fitted || !ended && self.spec.needs_more_than(&self.held) {
            return None;
        }
        let was_cleaning = self.is_cleaning();
        self.fitted = true;
        if let Some(transition) = &mut self.transition {
            transition.fit(&self.held.rows.slice(0..fitted_rows));
            return None;
        }
        let places = self.held.learned_places().take(fitted_rows);
        let mut places: Vec<(usize, u64)> = places.filter(|place| place.1 < end).collect();
        if !was_cleaning {
            let mut rows =
                std::mem::replace(&mut self.held.rows, RowChunk::empty(features, targets));
            let burn_in: Vec<_> = places.iter().map(|place| rows.row(place.0)).collect();
            if !self.spec.is_clean {
                self.glitches = GlitchFilter::new(&burn_in, features);
            }
            self.clean(&mut rows);
            places.retain(|place| rows.row(place.0).is_learned());
            self.held.rows = rows;
        }
        let known = match holdout {
            _ if self.spec.classifies => 0,
            Some(_) => places.partition_point(|place| place.1 < known_rows),
            None => known_rows as usize,
        };
        let mut rows = RowChunk::empty(features, targets);
        places.iter().for_each(|&(place, _)| rows.append(&self.held.rows.slice(place..place + 1)));
        self.expanders.iter_mut().for_each(|expander| expander.fit(&rows, self.spec.intercept));
        let scalers = self.scalers(&rows, known);
        // A classifier's carried weights would saturate its logits, which it is slow to undo.
        Some(
            scalers
                .map(|own| if self.spec.classifies { own } else { own.carrying_over() })
                .collect(),
        )
    }

    /// Each structure's scaler, before it has seen any rows.
    pub fn first_scalers(&self) -> Vec<Scaler> {
        self.scalers(&RowChunk::empty(0, self.spec.targets), 0).collect()
    }

    fn scalers(&self, rows: &RowChunk, known: usize) -> impl Iterator<Item = Scaler> {
        self.expanders.iter().zip(&*self.spec.structures).map(move |(expander, structure)| {
            let rows = RowChunk {
                features: expander.width(),
                ..expander.expand_rows(rows.slice(0..rows.len()))
            };
            let meters = structure.changes.clone().unwrap_or_else(|| Meters::find(&rows, known));
            Scaler::new(self.spec.scale, self.spec.intercept, &rows, known, meters)
        })
    }

    /// Up to `most` held rows for `transform`, once the stages are fitted.
    pub fn release(&mut self, most: usize) -> Option<RowChunk<'static>> {
        let most = most.min(self.most_released);
        (self.fitted && self.rows_held() > 0).then(|| self.held.release(most))
    }

    /// The rows as the expanders take them.
    pub fn transform<'a>(&mut self, mut rows: RowChunk<'a>) -> RowChunk<'a> {
        if let Some(transition) = &mut self.transition {
            rows = transition.learn(&rows, self.passed);
        }
        self.passed += rows.len() as u64;
        rows
    }
}

impl Persist for Pipeline {
    type Stored = stored::Pipeline;

    fn store(&self) -> Self::Stored {
        Self::Stored {
            fitted: self.fitted,
            passed: self.passed,
            assembler: self.assembler.store(),
            stages: stored::Stages {
                imputer: self.imputer.store(),
                transition: self.transition.store(),
                expander: self.expanders[0].store(),
            },
            later_expanders: self.expanders[1..].iter().map(Expander::store).collect(),
            held: self.held.rows.slice(self.held.released..usize::MAX).store(),
            held_repeats: self.held.repeats[self.held.released..].to_vec(),
            glitches: self.glitches.store(),
        }
    }

    fn restore(&mut self, stored: Self::Stored) {
        self.fitted = stored.fitted;
        self.passed = stored.passed;
        self.assembler.restore(stored.assembler);
        self.imputer.restore(stored.stages.imputer);
        self.transition.restore(stored.stages.transition);
        self.expanders.restore([vec![stored.stages.expander], stored.later_expanders].concat());
        self.glitches.restore(stored.glitches);
        let mut rows = RowChunk::empty(self.spec.features, self.spec.targets);
        rows.restore(stored.held);
        self.held = HeldRows::new(rows, stored.held_repeats);
    }
}
