//! The stages that every row passes, in order: assembly (lags, one-hot levels, transitions), missing
//! values, the burn-in, the state's encoding, expansion, and scaling.

use std::borrow::Cow;

use super::assembly::Assembler;
use super::expansion::{Expander, Expansion};
use super::imputation::Imputer;
use super::row_chunk::RowChunk;
use super::scaling::{Moments, Scale, Scaler};
use super::state_encoding::StateEncoding;
use crate::format::{Persist, persist, stored};

/// What a pipeline is built from.
#[derive(Clone, Debug)]
pub struct PipelineSpec {
    /// Features and targets in a row as it comes in.
    pub features: usize,
    pub targets: usize,
    pub classifies: bool,
    pub intercept: bool,
    pub scale: Scale,
    pub expansion: Expansion,
    /// An ensemble has this stage in place of the imputer.
    pub transition: Option<StateEncoding>,
    /// How many of the first rows wait, so that the stages can be fitted to them.
    pub fitted_rows: usize,
    /// How many of the first rows' targets every learner has by the first scored row.
    pub known_rows: usize,
}

/// The stages between assembly and scaling, which a trained model takes with it.
#[derive(Clone, Debug)]
pub struct Stages {
    pub imputer: Option<Imputer>,
    pub transition: Option<StateEncoding>,
    pub expander: Expander,
}
persist!(Stages => Stages { ; imputer, transition, expander });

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
    pub stages: Stages,
    fitted: bool,
    held: RowChunk<'static>,
    /// How many of the held rows have been let go.
    released: usize,
    /// Rows that have come out.
    passed: u64,
}

impl Pipeline {
    pub fn new(mut spec: PipelineSpec) -> Self {
        let transition = spec.transition.take();
        let may_shift = spec.scale == Scale::Running || spec.scale == Scale::Auto && spec.intercept;
        let inputs = transition.as_ref().map_or(spec.features, |encoding| encoding.inputs.len());
        let stages = Stages {
            imputer: transition.is_none().then(|| Imputer::new(spec.features, may_shift)),
            expander: Expander::new(&spec.expansion, inputs),
            transition,
        };
        let held = RowChunk::empty(spec.features, spec.targets);
        Self {
            fitted: spec.fitted_rows == 0,
            spec,
            assembler: Assembler::default(),
            stages,
            held,
            released: 0,
            passed: 0,
        }
    }

    /// Features in a row as it comes in.
    pub fn input_width(&self) -> usize {
        self.spec.features
    }

    pub fn rows_passed(&self) -> u64 {
        self.passed
    }

    pub fn rows_held(&self) -> usize {
        self.held.len() - self.released
    }

    pub fn is_fitted(&self) -> bool {
        self.fitted
    }

    /// Fills in missing values. Returns the rows for `transform`, unless they must be held.
    pub fn admit<'a>(&mut self, mut rows: RowChunk<'a>) -> Option<RowChunk<'a>> {
        if let Some(filled) =
            self.stages.imputer.as_mut().and_then(|imputer| imputer.learn(&rows.x))
        {
            rows.x = Cow::Owned(filled);
        }
        if self.fitted && self.rows_held() == 0 {
            return Some(rows);
        }
        self.held.append(&rows);
        None
    }

    /// Fits the stages once enough rows are held, or the stream has `ended`. Returns the scaler
    /// that the feeds then start from.
    pub fn fit_if_due(&mut self, ended: bool) -> Option<Scaler> {
        if self.fitted || !ended && self.held.len() < self.spec.fitted_rows {
            return None;
        }
        self.fitted = true;
        let rows = self.held.slice(0..self.spec.fitted_rows);
        if let Some(transition) = &mut self.stages.transition {
            transition.fit(&rows);
            return None;
        }
        self.stages.expander.fit(&rows, self.spec.intercept);
        Some(self.scaler(&self.stages.expander.expand_rows(rows)))
    }

    /// The scaler of a pipeline that has seen no rows.
    pub fn first_scaler(&self) -> Scaler {
        self.scaler(&RowChunk::empty(self.stages.expander.width(), self.spec.targets))
    }

    fn scaler(&self, rows: &RowChunk) -> Scaler {
        let mut features = Moments::new(rows.features);
        let mut targets = Moments::new(rows.targets);
        for (number, row) in rows.iter().enumerate() {
            features.add(row.x);
            if !self.spec.classifies && row.is_labelled() && number < self.spec.known_rows {
                targets.add(row.y);
            }
        }
        Scaler::new(self.spec.scale, self.spec.intercept, features, &targets)
    }

    /// Up to `most` held rows for `transform`, once the stages are fitted.
    pub fn release(&mut self, most: usize) -> Option<RowChunk<'static>> {
        if !self.fitted || self.rows_held() == 0 {
            return None;
        }
        let rows = self.held.slice(self.released..self.released + most).to_owned();
        self.released += rows.len();
        if self.rows_held() == 0 {
            self.held = RowChunk::empty(rows.features, rows.targets);
            self.released = 0;
        }
        Some(rows)
    }

    /// The rows as the feeds take them.
    pub fn transform<'a>(&mut self, mut rows: RowChunk<'a>) -> RowChunk<'a> {
        if let Some(transition) = &mut self.stages.transition {
            rows = transition.learn(&rows, self.passed);
        }
        self.passed += rows.len() as u64;
        self.stages.expander.expand_rows(rows)
    }
}

impl Persist for Pipeline {
    type Stored = stored::Pipeline;

    fn store(&self) -> Self::Stored {
        Self::Stored {
            fitted: self.fitted,
            passed: self.passed,
            assembler: self.assembler.store(),
            stages: self.stages.store(),
            held: self.held.slice(self.released..usize::MAX).store(),
        }
    }

    fn restore(&mut self, stored: Self::Stored) {
        self.fitted = stored.fitted;
        self.passed = stored.passed;
        self.released = 0;
        self.assembler.restore(stored.assembler);
        self.stages.restore(stored.stages);
        self.held.restore(stored.held);
        // No scored row that is still to come was taken for a constant.
        self.stages.transition.iter_mut().for_each(|encoding| encoding.constant_until.fill(0));
    }
}
