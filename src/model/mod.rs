//! One trained learner, apart from its trainer: it predicts, and it is exported.

mod coefficients;
pub(crate) mod intervals;
pub(crate) mod posterior;
pub(crate) mod pretrained;
mod safetensors;
mod tensor_file;
pub(crate) mod termination;

use posterior::Posterior;

use crate::engine::rollout::HeadWeights;
use crate::error::{Result, fail};
use crate::features::imputation::Imputer;
use crate::features::pipeline::Stages;
use crate::features::scaling::Scaler;
use crate::input_arrays::check_not_infinite;
use crate::math::network::Pass;
use crate::math::real::Scalar;
use crate::task::Task;

/// Predictions for some rows: row after row, a number for each output.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Predictions {
    /// Targets in the user's units; the later class's probability under the logistic loss;
    /// every class's under softmax. For an ensemble, the next state and then any reward.
    pub values: Vec<f64>,
    /// For ensembles and learners with a posterior or a Gaussian output: the variance of each
    /// value, noise included, or for `laplace` of the logit.
    pub variances: Option<Vec<f64>>,
    /// For an ensemble, the part of each variance that is between its heads. Otherwise empty.
    pub disagreement: Vec<f64>,
}

/// A copy of one learner or one ensemble, with the pipeline as it stood.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) task: Task,
    pub(crate) stages: Stages,
    pub(crate) scaler: Scaler,
    pub(crate) heads: HeadWeights,
    /// A sweep's linear learner's weights, output after output.
    pub(crate) linear_weights: Vec<f64>,
    pub(crate) posterior: Option<Posterior>,
    /// Whether an ensemble predicts in f32, as it was trained. All else is in f64.
    pub(crate) narrow: bool,
    /// The first row at which any head diverged.
    pub(crate) diverged_at: Option<u32>,
}

impl Model {
    /// As [`Results::weights`](crate::Results::weights), without the features and terms that it lacks.
    pub fn weights(&self) -> &[f64] {
        &self.linear_weights
    }

    /// As [`Results::weights_sd`](crate::Results::weights_sd).
    pub fn weights_sd(&self) -> Option<&[f64]> {
        self.posterior.as_ref().map(|posterior| &posterior.deviations[..])
    }

    /// Whether its predictions come with variances.
    pub fn has_variances(&self) -> bool {
        self.posterior.is_some() || self.heads.shape.gaussian || self.stages.transition.is_some()
    }

    /// A copy that takes rows which the imputer has been through.
    pub(crate) fn for_filled_rows(&self) -> Self {
        let mut model = self.clone();
        model.stages.imputer =
            self.stages.imputer.as_ref().map(|_| Imputer::new(self.task.features, false));
        model
    }

    /// Predicts each row of `x`, and learns nothing. An ensemble's row is a state, its history and
    /// an action. A task without features has one prediction, for an empty `x`.
    pub fn predict(&self, x: &[f64]) -> Result<Predictions> {
        let transition = self.stages.transition.as_ref();
        let width =
            transition.map_or(self.task.features, |encoding| encoding.held() + encoding.actions);
        let rows = x.len().checked_div(width).unwrap_or(1);
        if x.len() != rows * width {
            fail!(Invalid, "{} values are not rows of {width} features", x.len());
        }
        check_not_infinite("feature", x, width, 0)?;
        let rows: Vec<&[f64]> = (0..rows).map(|row| &x[row * width..][..width]).collect();
        transition.map_or(Ok(()), |encoding| encoding.check_choices(rows.iter().copied()))?;
        Ok(match self.narrow {
            true => self.predict_with(self.heads.narrow(), &rows),
            false => self.predict_with(&self.heads.weights, &rows),
        })
    }

    fn predict_with<S: Scalar>(&self, weights: &[S], rows: &[&[f64]]) -> Predictions {
        let outputs = self.task.outputs();
        let mut pass = Pass::new(&self.heads.shape);
        let [mut scratch, mut terms, mut scaled, mut summaries, mut variances] =
            [const { Vec::new() }; 5];
        let meters = &self.scaler.meters;
        let mut levels = Vec::new();
        let mut found = Predictions::default();
        for rows in rows.chunks(Pass::<S>::ROWS) {
            scaled.clear();
            for row in rows {
                self.stages.apply(row, &mut scratch, &mut terms);
                meters.subtract_from_features(&mut terms);
                levels.extend(meters.targets.iter().map(|&(_, meter)| terms[meter]));
                scaled.extend(self.scaler.features.apply(&terms));
                scaled.extend(self.task.intercept.then_some(1.0));
            }
            let x: Vec<S> = scaled.iter().map(|&value| S::narrow(value)).collect();
            self.heads.predict(weights, 0..self.heads.heads, &x, &mut pass, &mut summaries);

            let inputs = rows.iter().zip(scaled.chunks(self.heads.shape.layers[0].inputs));
            for (summary, (row, x)) in summaries.chunks_mut(3 * outputs).zip(inputs) {
                if let Some(posterior) = &self.posterior {
                    posterior.predict_variances(x, &mut summary[2 * outputs..]);
                }
                match &self.stages.transition {
                    Some(encoding) => encoding.decode(row, summary),
                    None if self.task.loss.classifies() => {
                        self.task.loss.to_probabilities(&mut summary[..outputs])
                    }
                    None => self.scaler.targets.undo(summary),
                }
                let (values, rest) = summary.split_at(outputs);
                let (disagreement, noise) = rest.split_at(outputs);
                found.values.extend(values);
                found
                    .disagreement
                    .extend(disagreement.iter().filter(|_| self.stages.transition.is_some()));
                variances.extend(
                    disagreement.iter().zip(noise).map(|(between, within)| between + within),
                );
            }
        }
        let places = (0..rows.len())
            .flat_map(|row| meters.targets.iter().map(move |of| row * outputs + of.0));
        places.zip(levels).for_each(|(place, level)| found.values[place] += level);
        Predictions { variances: self.has_variances().then_some(variances), ..found }
    }
}
