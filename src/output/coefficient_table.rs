//! The columns that `export` prints.

use super::csv::Cell;
use super::prediction_table::FreeNames;
use crate::analysis::outcome::Names;
use crate::error::Result;

type Lines<'a> = &'a mut dyn FnMut(&[Cell]) -> Result<()>;

pub struct CoefficientTable {
    /// The features and then the intercept.
    rows: Vec<String>,
    columns: Vec<String>,
}

impl CoefficientTable {
    /// Without `columns`, it has one for each of its rows.
    pub fn new(names: &Names, columns: Option<Vec<String>>) -> Self {
        let intercept = FreeNames::beside(&names.features).take("intercept");
        let rows: Vec<String> = names.features.iter().cloned().chain([intercept]).collect();
        Self { columns: columns.unwrap_or_else(|| rows.clone()), rows }
    }

    pub fn header(&self, has_series: bool, lines: Lines) -> Result<()> {
        let mut free = FreeNames::beside(&self.columns);
        let first: Vec<String> = has_series
            .then(|| free.take("series"))
            .into_iter()
            .chain([free.take("feature")])
            .collect();
        lines(&first.iter().chain(&self.columns).map(|name| Cell::Text(name)).collect::<Vec<_>>())
    }

    /// `values` hold one column after another.
    pub fn rows(&self, series: Option<&str>, values: &[f64], lines: Lines) -> Result<()> {
        for (row, name) in self.rows.iter().enumerate() {
            let values = values[row..].iter().step_by(self.rows.len()).copied().map(Cell::Number);
            lines(
                &series
                    .into_iter()
                    .chain([&**name])
                    .map(Cell::Text)
                    .chain(values)
                    .collect::<Vec<_>>(),
            )?;
        }
        Ok(())
    }
}
