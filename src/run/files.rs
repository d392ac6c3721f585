//! The files that a finished run writes.

use std::path::Path;

use serde_json::json;

use super::Run;
use super::folder::{CHECKPOINT, FINISHED, RECORD, REPORT, RunFolder, read_snapshot};
use super::job::Learners;
use crate::engine::Backend;
use crate::engine::rollout::Propagation;
use crate::error::{Result, fail};
use crate::pool::checkpoint::FORMAT_VERSION;
use crate::report::sheet::{Cell, Sheet};
use crate::report::{self, findings};
use crate::results::arrays;
use crate::results::summary::Summary;

impl Run {
    /// Writes the folder of a run that had [`Options::savable`](crate::Options::savable).
    pub fn save(&mut self, folder: &mut RunFolder) -> Result<()> {
        let Some(checkpoint) = &self.checkpoint else {
            fail!(Invalid, "the run kept no checkpoint to save");
        };
        folder.save_checkpoint(&mut |out| Ok(out.write_all(checkpoint.as_bytes())?))?;
        self.write_results(folder)
    }

    /// As [`open`](Self::open), and it can be [`save`](Self::save)d elsewhere.
    pub fn open_savable(folder: &Path) -> Result<Self> {
        Ok(Self { checkpoint: Some(read_snapshot(folder, CHECKPOINT)?), ..Self::open(folder)? })
    }

    /// Writes `report.html` again.
    pub fn write_report(&mut self, folder: &RunFolder) -> Result<()> {
        folder.write_aside(REPORT, &mut |out| report::write_page(self, out))?;
        folder.move_in(REPORT)
    }

    /// What `run.json` holds.
    pub fn record(&self) -> serde_json::Value {
        let (results, grid) = (&self.results, &self.results.grid);
        let describe = |learner: usize| {
            let settings: serde_json::Map<_, _> = grid
                .settings(learner)
                .given()
                .map(|(name, value)| (name.into(), json!(value)))
                .collect();
            let scores: serde_json::Map<_, _> = results
                .score_names
                .iter()
                .zip(results.scores(learner))
                .map(|(&name, score)| (name.into(), json!(score)))
                .collect();
            json!({ "learner": grid.number(learner), "family": grid.family(learner).name, "settings": settings, "scores": scores })
        };
        json!({
            "format_version": FORMAT_VERSION,
            "manyfit": env!("CARGO_PKG_VERSION"),
            "backend": self.device.backend,
            "device": self.device,
            "seed": self.spec.seed,
            "specification": self.spec,
            "task": grid.task(),
            "names": self.names,
            "notes": self.notes,
            "learners": grid.learners(),
            "rows": results.rows,
            "scores": results.score_names,
            "best": describe(self.verdict.winner),
            "top": results.ranking(10).into_iter().map(describe).collect::<Vec<_>>(),
            "findings": findings(self),
            "verdict": self.verdict,
            "tied": self.verdict.tied.iter().filter(|&&tied| tied).count(),
            "baselines": results.baselines,
            "window_ends": results.window_ends,
            "trace_rows": self.traces.points.iter().map(|point| point.rows).collect::<Vec<_>>(),
            "timings": self.timings,
            "leaders": self.leaders,
        })
    }

    /// Writes every file aside first, so that a failure leaves earlier results as they were.
    pub(super) fn write_results(&mut self, folder: &RunFolder) -> Result<()> {
        if self.went_further {
            folder.write_aside(FINISHED, &mut |out| self.job.save(out))?;
        }
        folder.write_aside("summary.csv", &mut |out| {
            Ok(Summary::new(&self.results, &self.verdict).write(out)?)
        })?;
        self.write_arrays(folder)?;
        self.write_dynamics(folder)?;
        folder.write_aside(REPORT, &mut |out| report::write_page(self, out))?;
        folder.write_aside(RECORD, &mut |out| Ok(writeln!(out, "{:#}", self.record())?))?;
        folder.publish()
    }

    fn write_arrays(&self, folder: &RunFolder) -> Result<()> {
        let (results, traces, task) = (&self.results, &self.traces, self.results.grid.task());
        let (learners, exact) =
            (results.grid.learners(), self.device.backend == Backend::Reference);
        let weights = &[task.outputs(), task.weights()][usize::from(task.outputs() == 1)..];
        let curves = results.curves.iter().map(|&mean| f64::from(mean) * results.curve_unit);
        let shape = [learners, results.window_ends.len()];
        folder.write_aside("curves.npy", &mut |out| {
            Ok(arrays::write(out, &shape, curves.clone(), false)?)
        })?;
        for (name, values) in
            [("weights.npy", &results.weights), ("weights_sd.npy", &results.weights_sd)]
        {
            let shape = [&[learners], weights].concat();
            if !values.is_empty() {
                folder.write_aside(name, &mut |out| {
                    Ok(arrays::write(out, &shape, values.iter().copied(), exact)?)
                })?;
            }
        }
        if !traces.learners.is_empty() {
            let shape = [&[traces.learners.len(), traces.points.len()], weights].concat();
            let of = |learner: usize| {
                traces.points.iter().flat_map(move |point| &point.weights[learner])
            };
            let values = (0..traces.learners.len()).flat_map(of).copied();
            folder.write_aside("traces.npy", &mut |out| {
                Ok(arrays::write(out, &shape, values.clone(), exact)?)
            })?;
        }
        Ok(())
    }

    fn write_dynamics(&mut self, folder: &RunFolder) -> Result<()> {
        let (winner, grid) = (self.choose(None), &self.results.grid);
        let Learners::Ensemble(ensemble, _) = &mut self.job.learners else { return Ok(()) };
        let learners =
            || (0..grid.learners()).filter(|&learner| self.results.diverged_at(learner).is_none());
        folder.write_aside("dimensions.csv", &mut |out| {
            let (mut sheet, still) = (Sheet::new(out), ensemble.own.no_change.by_output());
            sheet.row(&["learner", "dimension", "mse", "no_change_mse"].map(Cell::Text))?;
            for learner in learners() {
                for ((name, error), &still) in self
                    .names
                    .targets
                    .iter()
                    .zip(ensemble.errors_by_dimension(learner)?)
                    .zip(&still)
                {
                    sheet.row(&[
                        grid.number(learner).into(),
                        Cell::Text(name),
                        Cell::Number(error),
                        Cell::Number(still),
                    ])?;
                }
            }
            sheet.finish()
        })?;
        folder.write_aside("rollouts.csv", &mut |out| {
            let mut sheet = Sheet::new(out);
            sheet
                .row(&["learner", "propagation", "step", "mse", "no_change_mse"].map(Cell::Text))?;
            for (learner, trial) in
                learners().filter_map(|learner| Some((learner, ensemble.trial(learner)?)))
            {
                for (how, errors) in Propagation::ALL.iter().zip(&trial.errors) {
                    for (step, (&error, &still)) in (1..).zip(errors.iter().zip(&trial.no_change)) {
                        sheet.row(&[
                            grid.number(learner).into(),
                            Cell::Text(how.name()),
                            step.into(),
                            Cell::Number(error),
                            Cell::Number(still),
                        ])?;
                    }
                }
            }
            sheet.finish()
        })?;
        if let Ok(winner) = winner {
            folder.write_aside("model.safetensors", &mut |out| {
                Ok(out.write_all(&ensemble.safetensors(winner)?)?)
            })?;
        }
        Ok(())
    }
}
