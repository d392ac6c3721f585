//! Applies one learner of a finished run to the rows of an input.

use std::ops::Range;

use super::Run;
use super::job::{Learners, Names, Record};
use super::passage::read_ahead;
use crate::columns::names::NameIndex;
use crate::columns::selection::check_readable;
use crate::ensemble::Ensemble;
use crate::ensemble::accuracy::LEVELS;
use crate::error::{Result, fail, listed};
use crate::features::assemble::Assembler;
use crate::features::walker::Walker;
use crate::math::loss::Loss;
use crate::report::sheet::Cell;
use crate::source::TextOptions;
use crate::source::{Column, Input, WantedColumn};
use crate::sweep::Model;

/// What to predict, and how.
#[derive(Clone, Debug)]
pub struct Query {
    /// The rows. Columns are matched by name, and the target may be absent unless it has lags.
    pub input: Input,
    /// Overrides for reading text; the run's own if there are none.
    pub text: TextOptions,
    /// Which data rows; all by default.
    pub rows: Option<Range<u64>>,
    /// By its number in `summary.csv`; the winner by default.
    pub learner: Option<usize>,
    /// The share that intervals cover: 0.5, 0.8, 0.9, 0.95 or 0.99.
    pub level: f64,
    /// Feed the target's lags from the predictions themselves, after this many measured rows or
    /// the longest lag.
    pub free_run: Option<usize>,
}

impl Query {
    /// The winner's one-step predictions, with 95% intervals where it has any.
    pub fn new(input: Input) -> Self {
        Self {
            input,
            text: TextOptions::default(),
            rows: None,
            learner: None,
            level: 0.95,
            free_run: None,
        }
    }
}

/// Takes a table's header, and then each of its rows.
pub type Lines<'a> = &'a mut dyn FnMut(&[Cell]) -> Result<()>;

impl Run {
    /// Gives a line for each row, which is empty where the row lacks a full history.
    /// For a free run, returns the root mean squared error against the measured targets.
    pub fn predict(&mut self, query: &Query, lines: Lines) -> Result<Option<f64>> {
        let Some(&(_, width)) = LEVELS.iter().find(|level| level.0 == query.level) else {
            fail!(Invalid, "--level is one of 0.5, 0.8, 0.9, 0.95 and 0.99, not {}", query.level);
        };
        let (learner, names) = (self.choose(query.learner)?, &self.names);
        let (record, wanted) = (&self.job.record, self.job.wanted().to_vec());
        let text =
            if query.text == TextOptions::default() { &record.spec.text } else { &query.text };
        let (source, rows) = (
            query.input.open(&crate::source::OpenOptions {
                known_columns: record.columns.clone(),
                keep_empty_rows: true,
                ..text.into()
            })?,
            query.rows.clone().unwrap_or(0..u64::MAX),
        );
        let mut predictor: Box<dyn Predictor> = match &mut self.job.learners {
            Learners::Sweep(sweep, assembler) => Box::new(OfSweep::new(
                sweep.model(learner)?,
                assembler.rewound(),
                names,
                width,
                query.free_run,
            )?),
            Learners::Ensemble(..) if query.free_run.is_some() => fail!(
                Invalid,
                "--free-run is for sweeps with lags; an ensemble's are in rollouts.csv"
            ),
            Learners::Ensemble(ensemble, walk) => {
                let walker = Walker { rows: Default::default(), ..walk.after.clone() };
                Box::new(OfEnsemble { ensemble, learner, walker, names, width })
            }
        };
        let (places, read): (Vec<usize>, Vec<WantedColumn>) =
            match_columns(record, source.columns(), &wanted, &*predictor)?.into_iter().unzip();
        let (header, mut row) = (predictor.header(), rows.start as usize);
        lines(&header_line("row", &header))?;
        for (cells, fault) in
            read_ahead(source.last_reader()?, read, rows.start..rows.end.max(rows.start), 4096)
        {
            let mut whole = vec![f64::NAN; cells.len() / places.len() * wanted.len()];
            for (whole, cells) in whole.chunks_mut(wanted.len()).zip(cells.chunks(places.len())) {
                places.iter().zip(cells).for_each(|(&place, &value)| whole[place] = value);
            }
            for own in whole.chunks_mut(wanted.len()) {
                let mut line = vec![Cell::from(row)];
                predictor.predict(own, &mut line)?;
                line.resize(header.len() + 1, Cell::Number(f64::NAN));
                lines(&line)?;
                row += 1;
            }
            fault.map_or(Ok(()), Err)?;
        }
        Ok(predictor.error())
    }

    /// Gives a linear learner's coefficients in the input's own units, a line for each feature.
    pub fn coefficients(&mut self, number: Option<usize>, lines: Lines) -> Result<()> {
        let (learner, Names { features, targets, classes }) =
            (self.choose(number)?, self.names.clone());
        let Some(sweep) = self.sweep() else {
            fail!(Invalid, "an ensemble has no coefficients; export it with --safetensors")
        };
        let coefficients = sweep.model(learner)?.coefficients()?;
        let outputs = coefficients.len() / (features.len() + 1);
        let names = if outputs == 1 {
            &["coefficient".to_string()][..]
        } else if classes.is_empty() {
            &targets
        } else {
            &classes
        };
        lines(&header_line("feature", names))?;
        for (at, name) in features.iter().map(|name| &**name).chain(["intercept"]).enumerate() {
            let own = coefficients[at..]
                .iter()
                .step_by(features.len() + 1)
                .map(|&value| Cell::Number(value));
            lines(&[Cell::Text(name)].into_iter().chain(own).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

fn header_line<'a>(first: &'a str, rest: &'a [String]) -> Vec<Cell<'a>> {
    [first].into_iter().chain(rest.iter().map(|name| &**name)).map(Cell::Text).collect()
}

/// Whether a predictor reads a cell.
#[derive(PartialEq)]
enum Need {
    Always,
    IfPresent,
    Never,
}

trait Predictor<'a> {
    fn need(&self, cell: usize) -> Need;
    fn header(&self) -> Vec<String>;
    fn predict(&mut self, cells: &mut [f64], line: &mut Vec<Cell<'a>>) -> Result<()>;
    fn error(&self) -> Option<f64> {
        None
    }
}

/// The cells to read, each with its place among those that the run wanted.
fn match_columns(
    record: &Record,
    columns: &[Column],
    wanted: &[WantedColumn],
    predictor: &dyn Predictor,
) -> Result<Vec<(usize, WantedColumn)>> {
    // Columns without a header are known by their places, so only the targets may be gone.
    let numbered = |names: &mut dyn Iterator<Item = &String>| {
        names.zip(0..).all(|(name, place)| *name == place.to_string())
    };
    let mut columns = columns.to_vec();
    if numbered(&mut record.columns.iter())
        && numbered(&mut columns.iter().map(|own| &own.name))
        && columns.len() != record.columns.len()
    {
        let rest: Vec<&String> =
            record.columns.iter().filter(|name| !record.names.targets.contains(name)).collect();
        if rest.len() != columns.len() {
            fail!(
                Data,
                "the run had {} unnamed columns, or {} without its targets, but this input has {}",
                record.columns.len(),
                rest.len(),
                columns.len()
            );
        }
        columns.iter_mut().zip(rest).for_each(|(column, name)| column.name = name.clone());
    }
    let same = columns.iter().map(|own| &own.name).eq(&record.columns);
    let index = NameIndex::new(&columns);
    let mut found = Vec::new();
    for (cell, own) in
        wanted.iter().enumerate().filter(|(cell, _)| predictor.need(*cell) != Need::Never)
    {
        let name = &record.columns[own.column];
        match if same { Ok(own.column) } else { index.find(name) } {
            Ok(column) => {
                check_readable(&columns[column])?;
                found.push((cell, WantedColumn { column, ..own.clone() }));
            }
            Err(_) if predictor.need(cell) == Need::IfPresent => {}
            Err(_) => {
                let names: Vec<&String> = columns.iter().map(|own| &own.name).collect();
                fail!(
                    Data,
                    "the model needs one column named {name:?}, but this input has {}",
                    listed(&names)
                );
            }
        }
    }
    Ok(found)
}

/// A value, and the ends of its interval if it has one.
fn interval<'a>(value: f64, variance: Option<f64>, width: f64) -> impl Iterator<Item = Cell<'a>> {
    let ends =
        variance.map(|variance| [-width, width].map(|width| value + width * variance.sqrt()));
    [value].into_iter().chain(ends.into_iter().flatten()).map(Cell::Number)
}

fn interval_names(
    name: &str,
    prefix: &str,
    has_ends: bool,
) -> impl Iterator<Item = String> + use<> {
    [name.to_string(), format!("{prefix}lower"), format!("{prefix}upper")]
        .into_iter()
        .take(if has_ends { 3 } else { 1 })
}

struct OfSweep<'a> {
    model: Model,
    assembler: Assembler,
    names: &'a Names,
    width: f64,
    /// In a free run, the measured rows that are still to be used.
    warm_up: Option<usize>,
    /// In a free run, the sum of squared errors and their count.
    squares: (f64, f64),
    x: Vec<f64>,
}

impl<'a> OfSweep<'a> {
    fn new(
        model: Model,
        assembler: Assembler,
        names: &'a Names,
        width: f64,
        free_run: Option<usize>,
    ) -> Result<Self> {
        let feeds_back = assembler.histories.iter().any(|history| history.0 < assembler.targets);
        if free_run.is_some() && (!feeds_back || !names.classes.is_empty()) {
            fail!(Invalid, "--free-run needs a numeric target whose own lags are features");
        }

        let warm_up = free_run.map(|rows| rows.max(assembler.longest_lag));
        Ok(Self { model, assembler, names, width, warm_up, squares: (0.0, 0.0), x: Vec::new() })
    }

    /// A one-step variance says nothing of a free run's error.
    fn has_intervals(&self) -> bool {
        self.model.has_variances() && self.warm_up.is_none()
    }
}

impl<'a> Predictor<'a> for OfSweep<'a> {
    fn need(&self, cell: usize) -> Need {
        match &self.assembler {
            own if own.histories.iter().any(|history| history.0 == cell) => Need::Always,
            own if cell < own.targets && self.warm_up.is_some() => Need::IfPresent,
            own if cell < own.targets || own.weight == Some(cell) => Need::Never,
            _ => Need::Always,
        }
    }

    fn header(&self) -> Vec<String> {
        let (Names { targets, classes, .. }, ends) = (self.names, self.has_intervals());
        if targets.len() > 1 {
            return targets
                .iter()
                .flat_map(|name| interval_names(name, &format!("{name}_"), ends))
                .collect();
        }
        let mut header: Vec<String> = interval_names("prediction", "", ends).collect();
        header.splice(1..1, classes.iter().map(|class| format!("p_{class}")));
        header
    }

    fn predict(&mut self, cells: &mut [f64], line: &mut Vec<Cell<'a>>) -> Result<()> {
        self.x.clear();
        let warming = self.warm_up.is_some_and(|rows| rows > 0);
        self.warm_up = self.warm_up.map(|rows| rows.saturating_sub(1));
        if !warming && self.assembler.add_features(cells, &mut self.x) {
            let mut found = self.model.predict(&self.x)?;
            let variance = |o: usize| {
                found.variances.as_ref().filter(|_| self.has_intervals()).map(|all| all[o])
            };
            if self.names.classes.is_empty() {
                line.extend(
                    found
                        .values
                        .iter()
                        .enumerate()
                        .flat_map(|(o, &value)| interval(value, variance(o), self.width)),
                );
            } else {
                let (positive, variance) = (found.values[0], variance(0));
                if self.model.task.loss == Loss::Logistic {
                    found.values.insert(0, 1.0 - positive);
                }
                let likeliest = (0..found.values.len())
                    .rev()
                    .max_by(|&a, &b| found.values[a].total_cmp(&found.values[b]));
                line.extend(likeliest.map(|class| Cell::Text(&self.names.classes[class])));
                line.extend(found.values.iter().map(|&value| Cell::Number(value)));
                let ends = variance.map(|variance| {
                    [self.width, -self.width].map(|width| (width * variance.sqrt()).exp())
                });
                line.extend(
                    ends.into_iter()
                        .flatten()
                        .map(|odds| Cell::Number(positive / (positive + (1.0 - positive) * odds))),
                );
            }
            for (measured, &value) in
                cells.iter_mut().zip(&found.values).filter(|_| self.warm_up.is_some())
            {
                if !value.is_finite() {
                    fail!(
                        Data,
                        "the free run is unstable: its prediction has left the range of numbers"
                    );
                } else if !measured.is_nan() {
                    self.squares =
                        (self.squares.0 + (value - *measured).powi(2), self.squares.1 + 1.0);
                }
                *measured = value;
            }
        }
        self.assembler.remember(cells);
        Ok(())
    }

    fn error(&self) -> Option<f64> {
        (self.squares.1 > 0.0).then(|| (self.squares.0 / self.squares.1).sqrt())
    }
}

struct OfEnsemble<'a> {
    ensemble: &'a mut Ensemble,
    learner: usize,
    walker: Walker,
    names: &'a Names,
    width: f64,
}

impl<'a> Predictor<'a> for OfEnsemble<'a> {
    fn need(&self, cell: usize) -> Need {
        if cell < self.walker.states + self.walker.actions { Need::Always } else { Need::IfPresent }
    }

    fn header(&self) -> Vec<String> {
        let (states, reward) = self.names.targets.split_at(self.walker.states);
        let states = states.iter().flat_map(|name| {
            interval_names(&format!("next_{name}"), &format!("next_{name}_"), true)
        });
        states.chain(reward.iter().cloned()).chain(["disagreement".into()]).collect()
    }

    fn predict(&mut self, cells: &mut [f64], line: &mut Vec<Cell<'a>>) -> Result<()> {
        self.walker.arrive(cells);
        let action = &cells[self.walker.states..][..self.walker.actions];
        if let Some(held) = self
            .walker
            .held(0)
            .filter(|held| !held.iter().chain(action).any(|value| value.is_nan()))
        {
            let found = self.ensemble.predict(self.learner, &held, action)?;
            let variances =
                found.disagreement.iter().zip(&found.noise).map(|(spread, noise)| spread + noise);
            line.extend(
                found
                    .next_states
                    .iter()
                    .zip(variances)
                    .flat_map(|(&value, variance)| interval(value, Some(variance), self.width)),
            );
            let disagreement = found.disagreement.iter().sum::<f64>() / self.walker.states as f64;
            line.extend(found.rewards.into_iter().chain([disagreement]).map(Cell::Number));
        }
        Ok(())
    }
}
