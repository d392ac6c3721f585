//! What a run gives of one learner apart from predictions: its coefficients and their covariance.

use std::sync::Arc;

use super::Run;
use super::predict::Lines;
use crate::analysis::outcome::Names;
use crate::error::{Result, fail};
use crate::model::Model;
use crate::output::coefficient_table::CoefficientTable;
use crate::output::series_csv::series_table;
use crate::table_shape::Sharing;

impl Run {
    /// Gives a linear learner's coefficients in the input's own units, a line for each feature. Under
    /// `sharing=each`, every series has its own lines.
    pub fn coefficients(&mut self, number: Option<usize>, lines: Lines) -> Result<()> {
        let learner = self.choose_linear(number)?;
        let names = self.names_of(learner);
        let outputs = match self.results.grid.task().outputs() {
            1 => vec!["coefficient".into()],
            _ if names.classes.is_empty() => names.targets.clone(),
            _ => names.classes.clone(),
        };
        self.export(
            learner,
            CoefficientTable::new(&names, Some(outputs)),
            Model::coefficients,
            lines,
        )
    }

    /// Gives the matrix P of `rls`, `kalman` or `laplace` for those coefficients, from which the same
    /// recursion can go on in the input's own units. With several targets it is the first one's.
    pub fn covariance(&mut self, number: Option<usize>, lines: Lines) -> Result<()> {
        let learner = self.choose_linear(number)?;
        // A Kalman filter's noise has the target's units, where that of `rls` is 1.
        let has_units = self.results.grid.settings(learner).get("noise_variance").is_some();
        let table = CoefficientTable::new(&self.names_of(learner), None);
        self.export(learner, table, |model| model.covariance(has_units), lines)
    }

    /// Gives what `series.csv` holds.
    pub fn series(&self, lines: Lines) -> Result<()> {
        series_table(&self.results, lines)
    }

    fn choose_linear(&self, number: Option<usize>) -> Result<usize> {
        self.choose(
            number.or_else(|| Some(self.results.grid.number(self.results.best_linear_frozen()))),
        )
    }

    fn export(
        &mut self,
        learner: usize,
        table: CoefficientTable,
        values: impl Fn(&Model) -> Result<Vec<f64>>,
        lines: Lines,
    ) -> Result<()> {
        let mut is_first = true;
        let mut write = |series: Option<&str>, model: Arc<Model>| {
            let values = values(&model)?;
            if std::mem::take(&mut is_first) {
                table.header(series.is_some(), lines)?;
            }
            table.rows(series, &values, lines)
        };
        let is_each = self.results.grid.sharing(learner) == Some(Sharing::Each);
        let Some(panel) = self.job.trainer.panel() else {
            return write(None, self.job.trainer.model(learner)?);
        };
        for (number, series) in self.results.series.iter().enumerate() {
            match panel.model(learner, number)? {
                Some(own) if own.scale.is_some() => fail!(
                    Invalid,
                    "under sharing=pooled each series has its own scale, so there is no one set of coefficients; \
                     choose a `learner` with sharing=each or joined from the summary"
                ),
                Some(own) if is_each => write(Some(&series.name), own.model)?,
                Some(own) => return write(None, own.model),
                None => {}
            }
        }
        Ok(())
    }

    /// The run's names, with only the features and terms that one learner has.
    fn names_of(&self, learner: usize) -> Names {
        let grid = &self.results.grid;
        let places = &grid.structures().places[grid.structures().number(&grid.settings(learner))];
        let features = places.iter().map(|&place| self.names.features[place].clone()).collect();
        Names { features, ..self.names.clone() }
    }
}
