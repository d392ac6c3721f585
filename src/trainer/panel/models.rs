//! One learner of a panel as it predicts for one series.

use std::sync::Arc;

use super::Panel;
use crate::error::Result;
use crate::features::imputation::Imputer;
use crate::features::series_scale::SeriesScale;
use crate::math::quantiles::student_half_width;
use crate::model::{Model, Predictions};
use crate::table_shape::Sharing;

pub struct SeriesModel {
    pub model: Arc<Model>,
    /// How a shared learner takes the series' rows.
    imputer: Option<Imputer>,
    pub scale: Option<SeriesScale>,
    /// The mean squared error of its predictions for the series, and their number.
    errors: (f64, u64),
}

impl SeriesModel {
    /// The predictions for one row.
    pub fn predict(&self, x: &[f64]) -> Result<Predictions> {
        let mut x =
            self.imputer.as_ref().map_or_else(|| x.to_vec(), |imputer| imputer.apply(x).collect());
        if let Some(scale) = &self.scale {
            x = scale.scale_features(&x).collect();
        }
        let mut predictions = self.model.predict(&x)?;
        self.scale.iter().for_each(|scale| scale.undo(&mut predictions.values));
        Ok(predictions)
    }

    /// Of an interval that covers `level`; NaN without errors to go by.
    pub fn half_width(&self, level: f64) -> f64 {
        let (mean_square, rows) = self.errors;
        if rows < 2 {
            f64::NAN
        } else {
            student_half_width(level, rows as usize) * mean_square.sqrt()
        }
    }
}

impl Panel {
    /// `None` if the learner has nothing for that series.
    pub fn model(&mut self, learner: usize, number: usize) -> Result<Option<SeriesModel>> {
        let series = self.series.get_mut(number);
        let Some(shared) =
            self.shared.iter_mut().find(|shared| shared.learners.binary_search(&learner).is_ok())
        else {
            let place = self.own_learners.partition_point(|&other| other < learner);
            let Some(own) = series.and_then(|series| series.own.as_mut()) else { return Ok(None) };
            if !own.has_learned(place)? {
                return Ok(None);
            }
            let errors = own.series_errors(place, None)?;
            return Ok(Some(SeriesModel {
                model: own.model(place)?,
                imputer: None,
                scale: None,
                errors,
            }));
        };
        let place = shared.learners.partition_point(|&other| other < learner);
        let preparation = series.and_then(|series| series.preparation.as_ref());
        let is_pooled = shared.sharing == Sharing::Pooled && self.grid.pipeline().fitted_rows > 0;
        if is_pooled && preparation.is_none_or(|own| own.learned == 0) {
            return Ok(None);
        }
        let scale = preparation.filter(|_| is_pooled).map(|own| own.scale.clone());
        // A new series is taken to have the errors of all the others.
        let (mean_square, rows) =
            shared.trainer.series_errors(place, preparation.map(|_| number))?;
        Ok(Some(SeriesModel {
            model: shared.trainer.model(place)?,
            imputer: preparation.and_then(|own| own.pipeline.imputer.clone()),
            errors: (mean_square * scale.as_ref().map_or(1.0, SeriesScale::unit).powi(2), rows),
            scale,
        }))
    }
}
