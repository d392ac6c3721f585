//! A panel's results, from those of each series.

use rayon::prelude::*;

use super::Panel;
use crate::error::Result;
use crate::scoring::over_series::SeriesPart;
use crate::scoring::results::Results;
use crate::table_shape::Sharing;

/// The series whose own results are held at a time.
const SERIES_TOGETHER: usize = 1024;

impl Panel {
    /// Gives `take` each series' number and its parts, in order.
    pub fn each_series(&mut self, mut take: impl FnMut(usize, &[SeriesPart])) -> Result<()> {
        let standings: Vec<_> = self
            .shared
            .iter_mut()
            .map(|shared| shared.trainer.standings(None))
            .collect::<Result<_>>()?;
        let mut first = 0;
        for lot in self.series.chunks_mut(SERIES_TOGETHER) {
            let own = lot
                .par_iter_mut()
                .map(|series| series.own.as_mut().map(|own| own.scores_alone()).transpose());
            let own: Vec<Option<Results>> = own.collect::<Result<_>>()?;
            for ((series, own), number) in lot.iter().zip(own).zip(first..) {
                let mut parts = Vec::from_iter(own.map(|results| SeriesPart {
                    results,
                    learners: &self.own_learners,
                    unit: 1.0,
                }));
                for (shared, standings) in self.shared.iter().zip(&standings) {
                    let pooled =
                        series.preparation.as_ref().filter(|_| shared.sharing == Sharing::Pooled);
                    let unit = pooled.map_or(1.0, |own| own.scale.unit());
                    let results = shared.trainer.scores_on_series(number, standings);
                    parts.extend(results.map(|results| SeriesPart {
                        results,
                        learners: &shared.learners,
                        unit,
                    }));
                }
                take(number, &parts);
            }
            first += lot.len();
        }
        Ok(())
    }
}
