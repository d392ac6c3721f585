//! `curves.npy`, `updates.npy`, `weights.npy`, `weights_sd.npy` and `traces.npy`.

use std::io::Write;

use npyz::WriterBuilder;

use crate::analysis::outcome::Outcome;
use crate::engine::Backend;
use crate::error::Result;
use crate::scoring::results::Results;

pub fn write_curves(results: &Results, out: &mut dyn Write) -> Result<()> {
    let means = results.curves.iter().map(|&mean| f64::from(mean) * results.curve_unit);
    write(out, &[results.grid.learners(), results.window_ends.len()], means, false)
}

/// In the shape of the curves.
pub fn write_updates(results: &Results, out: &mut dyn Write) -> Result<()> {
    let learners = results.grid.learners();
    let updates =
        (0..learners).flat_map(|learner| results.window_updates(learner).unwrap_or_default());
    write(out, &[learners, results.window_ends.len()], updates.map(|count| count as f64), true)
}

/// `values` has something for each weight of each learner.
pub fn write_weights(outcome: &Outcome, values: &[f64], out: &mut dyn Write) -> Result<()> {
    write_by_weight(outcome, vec![outcome.results.grid.learners()], values.iter().copied(), out)
}

pub fn write_traces(outcome: &Outcome, out: &mut dyn Write) -> Result<()> {
    let traces = outcome.traces;
    let of_learner =
        |place: usize| traces.points.iter().flat_map(move |point| &point.weights[place]);
    let values = (0..traces.learners.len()).flat_map(of_learner).copied();
    write_by_weight(outcome, vec![traces.learners.len(), traces.points.len()], values, out)
}

/// `shape` is followed by the outputs, if there are several, and the weights.
fn write_by_weight(
    outcome: &Outcome,
    mut shape: Vec<usize>,
    values: impl Iterator<Item = f64> + Clone,
    out: &mut dyn Write,
) -> Result<()> {
    let task = outcome.results.grid.task();
    shape.extend((task.outputs() > 1).then_some(task.outputs()));
    shape.push(outcome.results.grid.weights());
    write(out, &shape, values, outcome.device.backend == Backend::Reference)
}

/// Writes `values` as f32, unless `exact` is asked for or f32 has not the range for one of them.
fn write(
    out: &mut dyn Write,
    shape: &[usize],
    values: impl Iterator<Item = f64> + Clone,
    exact: bool,
) -> Result<()> {
    let fits = |value: f64| !value.is_normal() || (value as f32).is_normal();
    let shape: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
    if exact || !values.clone().fold(true, |all, value| all & fits(value)) {
        write_as(out, &shape, values)
    } else {
        write_as(out, &shape, values.map(|value| value as f32))
    }
}

fn write_as<T: npyz::AutoSerialize + bytemuck::Pod>(
    out: &mut dyn Write,
    shape: &[u64],
    mut values: impl Iterator<Item = T>,
) -> Result<()> {
    let out = npyz::WriteOptions::<T>::new()
        .default_dtype()
        .shape(shape)
        .writer(out)
        .write_header_only()?;
    let mut block = Vec::new();
    loop {
        block.clear();
        block.extend(values.by_ref().take(1 << 16));
        if block.is_empty() {
            return Ok(());
        }
        out.write_all(bytemuck::cast_slice(&block))?;
    }
}
