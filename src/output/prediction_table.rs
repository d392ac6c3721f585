//! The columns that `predict` prints, and that a run's predictions have.

use std::collections::HashSet;

use super::csv::Cell;
use crate::analysis::outcome::Names;
use crate::error::Result;
use crate::features::assembly::Assembler;
use crate::math::loss::likeliest;
use crate::model::Predictions;

/// Gives out names that differ from the user's and from each other, by adding underscores.
pub struct FreeNames(HashSet<String>);

impl FreeNames {
    pub fn beside(users: &[String]) -> Self {
        Self(users.iter().cloned().collect())
    }

    pub fn take(&mut self, name: impl Into<String>) -> String {
        let mut name = name.into();
        while !self.0.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}

/// What tells a row from the others.
#[derive(Clone, Copy)]
pub struct RowLabel {
    pub number: f64,
    pub series: Option<u32>,
    pub time: Option<f64>,
}

impl RowLabel {
    pub fn of(assembler: &Assembler, cells: &[f64], number: f64) -> Self {
        let series = assembler.series.map(|cell| cells[cell] as u32);
        Self { number, series, time: assembler.clock.map(|clock| clock.time(cells)) }
    }
}

pub struct PredictionTable {
    header: Vec<String>,
    classes: Vec<String>,
    outputs: usize,
    /// How many of the outputs are an ensemble's state; 0 for a sweep.
    states: usize,
}

impl PredictionTable {
    pub fn new(
        names: &Names,
        outputs: usize,
        states: usize,
        has_intervals: bool,
        assembler: &Assembler,
    ) -> Self {
        // These targets give their own names to columns.
        let named =
            if states == 0 && names.targets.len() == 1 { &[] } else { &names.targets[states..] };
        let mut free = FreeNames::beside(named);
        let mut header = vec![free.take("row")];
        header.extend(assembler.series.map(|_| free.take("series")));
        header.extend(assembler.clock.map(|_| free.take("time")));
        let ends = |prefix: &str, free: &mut FreeNames| {
            let ends = ["lower", "upper"].into_iter().filter(|_| has_intervals);
            ends.map(|end| free.take(format!("{prefix}{end}"))).collect::<Vec<_>>()
        };
        if states > 0 {
            for name in &names.targets[..states] {
                header.push(free.take(format!("next_{name}")));
                header.extend(ends(&format!("next_{name}_"), &mut free));
            }
            header.extend(named.iter().cloned().chain([free.take("disagreement")]));
        } else if named.is_empty() {
            header.push(free.take("prediction"));
            header.extend(names.classes.iter().map(|class| free.take(format!("p_{class}"))));
            header.extend(ends("", &mut free));
        } else {
            for name in named {
                header.push(name.clone());
                header.extend(ends(&format!("{name}_"), &mut free));
            }
        }
        Self { header, classes: names.classes.clone(), outputs, states }
    }

    pub fn header(&self) -> Vec<Cell<'_>> {
        self.header.iter().map(|name| Cell::Text(name)).collect()
    }

    /// Gives the line of a row, which is at `place` in `predictions` if it has any.
    pub fn write(
        &self,
        lines: &mut dyn FnMut(&[Cell]) -> Result<()>,
        label: RowLabel,
        assembler: &Assembler,
        predictions: &Predictions,
        half_widths: &[f64],
        place: Option<usize>,
    ) -> Result<()> {
        let series = label.series.and_then(|series| assembler.series_name(series));
        let time = label.time.and_then(|time| assembler.show_time(time));
        let line = &mut Vec::with_capacity(self.header.len());
        line.push(Cell::Number(label.number));
        line.extend(series.as_deref().map(Cell::Text));
        line.extend(
            time.as_deref().map(|time| time.parse().map_or(Cell::Text(time), Cell::Number)),
        );
        if let Some(first) = place.map(|place| place * self.outputs) {
            let values = &predictions.values[first..][..self.outputs];
            let margin = |output: usize| half_widths.get(first + output).copied();
            if !self.classes.is_empty() {
                self.add_classes(line, values, margin(0));
            }
            for (output, &value) in values.iter().enumerate().filter(|_| self.classes.is_empty()) {
                line.push(Cell::Number(value));
                if let Some(margin) =
                    margin(output).filter(|_| self.states == 0 || output < self.states)
                {
                    line.extend([value - margin, value + margin].map(Cell::Number));
                }
            }
            if self.states > 0 {
                let disagreement: f64 =
                    predictions.disagreement[first..][..self.states].iter().sum();
                line.push(Cell::Number(disagreement / self.states as f64));
            }
        }
        line.resize(self.header.len(), Cell::Number(f64::NAN));
        lines(line)
    }

    /// `margin` is that of the later class's logit.
    fn add_classes<'a>(&'a self, line: &mut Vec<Cell<'a>>, values: &[f64], margin: Option<f64>) {
        let later = values[0];
        let probabilities = if values.len() == 1 { &[1.0 - later, later] } else { values };
        line.extend(likeliest(probabilities).map(|class| Cell::Text(&self.classes[class])));
        line.extend(probabilities.iter().copied().map(Cell::Number));
        if let Some(margin) = margin {
            line.extend(
                [margin, -margin]
                    .map(|shift| Cell::Number(later / (later + (1.0 - later) * shift.exp()))),
            );
        }
    }
}
