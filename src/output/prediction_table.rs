//! The columns that `predict` and `export` print.

use std::collections::HashSet;

use super::csv::Cell;
use crate::analysis::outcome::Names;
use crate::error::Result;
use crate::model::{Model, Predictions};

/// Gives out names that differ from the user's and from each other, by adding underscores.
struct FreeNames(HashSet<String>);

impl FreeNames {
    fn beside(users: &[String]) -> Self {
        Self(users.iter().cloned().collect())
    }

    fn take(&mut self, name: impl Into<String>) -> String {
        let mut name = name.into();
        while !self.0.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}

pub struct PredictionTable<'a> {
    header: Vec<String>,
    classes: &'a [String],
    outputs: usize,
    /// How many of the outputs are an ensemble's state; 0 for a sweep.
    states: usize,
}

impl<'a> PredictionTable<'a> {
    pub fn new(names: &'a Names, model: &Model, has_intervals: bool) -> Self {
        let states = model.stages.transition.as_ref().map_or(0, |encoding| encoding.states());
        // These targets give their own names to columns.
        let named =
            if states == 0 && names.targets.len() == 1 { &[] } else { &names.targets[states..] };
        let mut free = FreeNames::beside(named);
        let mut header = vec![free.take("row")];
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
        Self { header, classes: &names.classes, outputs: model.task.outputs(), states }
    }

    pub fn header(&self) -> Vec<Cell<'_>> {
        self.header.iter().map(|name| Cell::Text(name)).collect()
    }

    /// Replaces `line` by that of row `number`, which is at `place` in `predictions` if it has any.
    pub fn fill(
        &self,
        line: &mut Vec<Cell<'a>>,
        number: u64,
        predictions: &Predictions,
        half_widths: &[f64],
        place: Option<usize>,
    ) {
        line.clear();
        line.push(Cell::Number(number as f64));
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
    }

    /// `margin` is that of the later class's logit.
    fn add_classes(&self, line: &mut Vec<Cell<'a>>, values: &[f64], margin: Option<f64>) {
        let later = values[0];
        let probabilities = if values.len() == 1 { &[1.0 - later, later] } else { values };
        let likeliest = (0..probabilities.len())
            .rev()
            .max_by(|&a, &b| probabilities[a].total_cmp(&probabilities[b]));
        line.extend(likeliest.map(|class| Cell::Text(&self.classes[class])));
        line.extend(probabilities.iter().copied().map(Cell::Number));
        if let Some(margin) = margin {
            line.extend(
                [margin, -margin]
                    .map(|shift| Cell::Number(later / (later + (1.0 - later) * shift.exp()))),
            );
        }
    }
}

/// Gives `lines` a header and a line for each feature. `coefficients` are as `Model` gives them.
pub fn coefficient_table(
    names: &Names,
    coefficients: &[f64],
    lines: &mut dyn FnMut(&[Cell]) -> Result<()>,
) -> Result<()> {
    let rows = names.features.len() + 1;
    let outputs = match coefficients.len() / rows {
        1 => &["coefficient".into()][..],
        _ if names.classes.is_empty() => &names.targets,
        _ => &names.classes,
    };
    let first = FreeNames::beside(outputs).take("feature");
    lines(&[&first].into_iter().chain(outputs).map(|name| Cell::Text(name)).collect::<Vec<_>>())?;
    let intercept = FreeNames::beside(&names.features).take("intercept");
    for (row, name) in names.features.iter().chain([&intercept]).enumerate() {
        let values = coefficients[row..].iter().step_by(rows).copied().map(Cell::Number);
        lines(&[Cell::Text(name)].into_iter().chain(values).collect::<Vec<_>>())?;
    }
    Ok(())
}
