//! The report's data on the weights over time of the leaders, and of the learners in `--trace`.

use serde_json::{Value, json};

use super::learner_list::LearnerList;
use super::packed_numbers::pack;
use crate::analysis::outcome::Outcome;
use crate::analysis::weight_traces::Traces;

/// The most learners, and the most that have their decision boundaries too.
const LEARNERS: usize = 16;
const BOUNDARIES: usize = 6;
/// Means and deviations over all of them.
const NUMBERS: usize = 150_000;

/// One learner's part of some traces.
struct Trace<'a> {
    learner: usize,
    traces: &'a Traces,
    place: usize,
}

pub fn weights_over_time(run: &Outcome, list: &mut LearnerList) -> Value {
    let leaders = &run.leaders.traces;
    let of_leaders = leaders.learners.iter().map(|&place| run.leaders.learners[place]).enumerate();
    let mut all: Vec<Trace> =
        of_leaders.map(|(place, learner)| Trace { learner, traces: leaders, place }).collect();
    for (place, &learner) in run.traces.learners.iter().enumerate() {
        if all.iter().all(|trace| trace.learner != learner) {
            all.push(Trace { learner, traces: run.traces, place });
        }
    }
    all.retain(|trace| !trace.traces.points.is_empty());
    let numbers = NUMBERS / all.len().clamp(1, LEARNERS);
    let names = weight_names(run);
    let drawn = all.iter().take(LEARNERS).enumerate().map(|(index, trace)| {
        let has_boundary = index < BOUNDARIES && !run.leaders.sample.is_empty();
        let mut drawn = trace.draw(&names, numbers);
        drawn["learner"] = list.add(trace.learner).into();
        drawn["family"] = run.results.grid.family(trace.learner).name.into();
        drawn["boundaries"] = if has_boundary { trace.boundaries() } else { Value::Null };
        drawn
    });
    json!({
        "drawn": drawn.collect::<Value>(),
        "count": all.len(),
        "sample": run.leaders.sample,
        "sample_names": run.names.features.get(..2),
    })
}

/// Each weight's name, and whether it is an intercept.
fn weight_names(run: &Outcome) -> Vec<(String, bool)> {
    let (names, task) = (run.names, run.results.grid.task());
    let features = names.features.iter().map(|name| (name.as_str(), false));
    let inputs = features.chain(task.intercept.then_some(("intercept", true)));
    let outputs = if names.classes.is_empty() { &names.targets } else { &names.classes };
    let of_output = |output: usize| {
        inputs.clone().map(move |(name, is_intercept)| match task.outputs() {
            1 => (name.to_string(), is_intercept),
            _ => (format!("{}: {name}", outputs[output]), is_intercept),
        })
    };
    (0..task.outputs()).flat_map(of_output).collect()
}

impl Trace<'_> {
    /// As many weights as fit in this many `numbers`, with the largest at the end of the run first.
    fn draw(&self, names: &[(String, bool)], numbers: usize) -> Value {
        let points = &self.traces.points;
        let last = &points[points.len() - 1];
        let (means, has_posterior) =
            (&last.weights[self.place], !last.weights_sd[self.place].is_empty());
        // A learner has NaN for the features that it lacks.
        let mut own: Vec<usize> = (0..means.len()).filter(|&at| !means[at].is_nan()).collect();
        own.sort_by(|&a, &b| means[b].abs().total_cmp(&means[a].abs()));
        let room = numbers / points.len() / (1 + usize::from(has_posterior));
        let weights = own.iter().take(room).map(|&at| {
            let deviations = points.iter().map(|point| point.weights_sd[self.place][at]);
            json!({
                "name": names[at].0,
                "is_intercept": names[at].1,
                "means": pack(points.iter().map(|point| point.weights[self.place][at])),
                "deviations": has_posterior.then(|| pack(deviations)),
            })
        });
        json!({
            "rows": points.iter().map(|point| point.rows).collect::<Value>(),
            "weights": weights.collect::<Value>(),
            "weight_count": own.len(),
        })
    }

    /// At each point, the logit's coefficients in the input's units, and any covariance of those.
    fn boundaries(&self) -> Value {
        let each = self.traces.points.iter().map(|point| {
            let covariance = point.covariances.get(self.place).filter(|own| !own.is_empty());
            json!({ "coefficients": point.coefficients[self.place], "covariance": covariance })
        });
        each.collect()
    }
}
