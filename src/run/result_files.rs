//! Writes a run's results into its folder.

use super::Run;
use super::folder::{FINISHED, RECORD, REPORT, RunFolder};
use crate::analysis::weight_traces::Traces;
use crate::error::{Result, fail};
use crate::grid::Grid;
use crate::output::csv::CsvWriter;
use crate::output::summary_csv::Summary;
use crate::output::{ensemble_csv, npy};
use crate::spec::Modelling;

/// The results that a run of `grid` writes, apart from its record and its snapshots.
pub fn file_names(
    grid: &Grid,
    modelling: Option<&Modelling>,
    traces: &Traces,
) -> Vec<&'static str> {
    let is_ensemble = modelling.is_some();
    let families = || grid.blocks().map(|(_, block)| block.family);
    let files = [
        ("summary.csv", true),
        ("curves.npy", true),
        ("weights.npy", !is_ensemble && families().any(|family| !family.is_network())),
        ("weights_sd.npy", !is_ensemble && families().any(|family| family.is_exact())),
        ("traces.npy", !traces.learners.is_empty()),
        ("series.csv", grid.task().table.has_series),
        ("dimensions.csv", is_ensemble),
        ("rollouts.csv", is_ensemble),
        ("updates.npy", is_ensemble && !grid.task().holdout),
        ("tests.csv", modelling.is_some_and(|modelling| !modelling.tests.is_empty())),
        ("model.safetensors", is_ensemble),
        (REPORT, cfg!(feature = "report")),
    ];
    files.into_iter().filter_map(|(name, is_written)| is_written.then_some(name)).collect()
}

impl Run {
    /// Writes the folder of a run that had [`Options::savable`](crate::Options::savable).
    pub fn save(&mut self, folder: &mut RunFolder) -> Result<()> {
        let Some(checkpoint) = &self.checkpoint else {
            fail!(Invalid, "the run kept no checkpoint to save");
        };
        folder.claim(&self.file_names(), self.spec.input.paths())?;
        folder.save_checkpoint(&mut |out| Ok(out.write_all(checkpoint.as_bytes())?))?;
        self.write_results(folder)
    }

    /// Writes `report.html` again.
    #[cfg(feature = "report")]
    pub fn write_report(&self, folder: &RunFolder) -> Result<()> {
        folder.stage(REPORT, &mut |out| self.write_page(out))?;
        folder.move_in(REPORT)
    }

    /// The results that it has.
    pub(super) fn file_names(&self) -> Vec<&'static str> {
        let mut names = file_names(&self.results.grid, self.spec.ensemble.as_ref(), &self.traces);
        // A shard may have none of the learners that have these.
        names.retain(|&name| match name {
            "weights.npy" => !self.results.weights.is_empty(),
            "weights_sd.npy" => !self.results.weights_sd.is_empty(),
            "model.safetensors" => self.choose(None).is_ok(),
            _ => true,
        });
        names
    }

    /// Stages every file first, so that a failure leaves earlier results as they were.
    pub(super) fn write_results(&mut self, folder: &mut RunFolder) -> Result<()> {
        let mut names = self.file_names();
        names.extend(self.went_further.then_some(FINISHED));
        names.push(RECORD);
        for &name in &names {
            folder.stage(name, &mut |out| match name {
                "summary.csv" => Ok(Summary::new(&self.results, &self.verdict).write(out)?),
                "curves.npy" => npy::write_curves(&self.results, out),
                "weights.npy" => npy::write_weights(&self.outcome(), &self.results.weights, out),
                "weights_sd.npy" => {
                    npy::write_weights(&self.outcome(), &self.results.weights_sd, out)
                }
                "traces.npy" => npy::write_traces(&self.outcome(), out),
                "series.csv" => {
                    let mut csv = CsvWriter::new(out);
                    self.series(&mut |cells| csv.row(cells))?;
                    csv.finish()
                }
                "dimensions.csv" => ensemble_csv::write_dimensions(&self.outcome(), out),
                "rollouts.csv" => ensemble_csv::write_rollouts(&self.outcome(), out),
                "updates.npy" => npy::write_updates(&self.results, out),
                "tests.csv" => {
                    let mut csv = CsvWriter::new(out);
                    self.tests(&mut |cells| csv.row(cells))?;
                    csv.finish()
                }
                "model.safetensors" => Ok(out.write_all(&self.safetensors(None)?)?),
                #[cfg(feature = "report")]
                REPORT => self.write_page(out),
                FINISHED => self.job.save(out),
                _ => Ok(writeln!(out, "{:#}", self.record())?),
            })?;
        }
        folder.publish(&names)
    }
}
