//! Joins the folders of a run's shards into the folder of the whole run.

use std::path::{Path, PathBuf};

use super::Run;
use super::folder::{CHECKPOINT, FINISHED};
use super::progress_and_stopping::{Monitor, Options};
use super::result_files::file_names;
use super::run_in_progress::Job;
use crate::analysis::weight_traces::Traces;
use crate::engine::Device;
use crate::error::{Result, fail};
use crate::format::Snapshot;
use crate::grid::Shard;
use crate::source::Input;
use crate::trainer::Trainer;

/// Options in which shards may differ. What a file of settings gave is compared in the grids.
const FREE_OPTIONS: [&str; 4] = ["shard", "backend", "trace", "settings"];

struct StoredShard<'a> {
    folder: &'a Path,
    job: Job,
    device: Device,
}

/// The run that the shards in `folders` make, in any order. It equals the unsharded run bit for
/// bit if they ran on one kind of device. `input` is what they all read, for the second pass, if
/// that is not where they recorded it.
pub fn merge(folders: &[PathBuf], input: Option<Input>, options: Options) -> Result<Run> {
    let mut monitor = Monitor::new(options);
    let mut shards = Vec::new();
    for folder in folders {
        let (job, device) = Job::read_on_host(folder, CHECKPOINT)?;
        shards.push(StoredShard { folder, job, device });
        monitor.check()?;
    }
    shards.sort_by_key(|shard| shard.job.record.spec.shard.index);
    let device = check(&shards)?;
    let folders: Vec<&Path> = shards.iter().map(|shard| shard.folder).collect();
    let mut job = join(shards.into_iter().map(|shard| shard.job).collect())?;
    let went_further = job.has_work_left();
    let checkpoint = Snapshot::take(|out| job.save(out))?;
    if went_further {
        // Ending the stream again would repeat the epochs, and on another device.
        job =
            join(folders.iter().map(|folder| Ok(Run::open(folder)?.job)).collect::<Result<_>>()?)?;
    }
    if let Some(input) = input {
        job.record.last_span().input = input;
    }
    job.finish(&mut monitor)?;
    let mut run = Run::new(job, device, went_further)?;
    run.make_second_pass(&mut monitor)?;
    if let Some(folder) = &mut monitor.options.folder {
        let files = file_names(&run.results.grid, run.spec.ensemble.as_ref(), &run.traces);
        folder.claim(&files, run.spec.input.paths())?;
        folder.save_checkpoint(&mut |out| Ok(out.write_all(checkpoint.as_bytes())?))?;
        run.write_results(folder)?;
    }
    run.checkpoint = monitor.options.savable.then_some(checkpoint);
    Ok(run)
}

/// Fails unless each shard of one run is there once and has finished. Returns what they ran on.
fn check(shards: &[StoredShard]) -> Result<Device> {
    let Some(first) = shards.first() else { fail!(Invalid, "there are no shards to merge") };
    let count = first.job.record.spec.shard.count;
    let mut device = first.device.clone();
    for (place, StoredShard { folder, job, device: ran_on }) in shards.iter().enumerate() {
        let shard = job.record.spec.shard;
        let name = folder.display();
        if shard.count != count {
            fail!(
                Invalid,
                "{name} is shard {shard}, but {} is one of {count}",
                first.folder.display()
            );
        } else if shard.index < place {
            fail!(
                Invalid,
                "shard {shard} is given twice: {} and {name}",
                shards[place - 1].folder.display()
            );
        } else if shard.index > place {
            fail!(Invalid, "shard {place}/{count} is missing");
        } else if !job.record.complete || job.has_work_left() && !folder.join(FINISHED).exists() {
            fail!(Invalid, "{name} is unfinished; finish it with `resume`");
        } else if let Some(difference) = difference(first, &shards[place]) {
            fail!(Invalid, "{} and {name} {difference}", first.folder.display());
        }
        if !device.name.contains(&ran_on.name) {
            device.name += &format!(" + {}", ran_on.name);
        }
    }
    if shards.len() < count {
        fail!(Invalid, "shard {}/{count} is missing", shards.len());
    }
    Ok(device)
}

/// How two shards are not of the same run, if they are not.
fn difference(a: &StoredShard, b: &StoredShard) -> Option<String> {
    let same_precision = a.device.backend.on_host() == b.device.backend.on_host();
    let [a, b] = [&a.job.record, &b.job.record];
    let same_rows = a.spans.len() == b.spans.len()
        && a.spans.iter().zip(&b.spans).all(|(a, b)| a.has_same_rows(b));
    let differing =
        a.spec.differing_option(&b.spec, |name| !FREE_OPTIONS.contains(&name) && name != "rows");
    Some(match differing {
        _ if a.spec.ensemble.is_some() != b.spec.ensemble.is_some() => {
            "are a sweep and an ensemble".into()
        }
        Some(name) => format!("have different settings: `{name}` differs"),
        None if a.names != b.names => "have different columns".into(),
        None if !same_rows => "saw different rows".into(),
        None if !same_precision => "ran at different precisions".into(),
        None => return None,
    })
}

/// `shards` are all the shards of one run, in order.
fn join(shards: Vec<Job>) -> Result<Job> {
    let mut record = shards[0].record.clone();
    let mut numbers: Vec<usize> = Vec::new();
    for &number in shards.iter().flat_map(|shard| &shard.record.spec.trace) {
        numbers.extend((!numbers.contains(&number)).then_some(number));
    }
    record.traces = Traces::default();
    for number in numbers {
        let shard = &shards[number % shards.len()].record.traces;
        if let Some(place) =
            shard.learners.iter().position(|&learner| learner == number / shards.len())
        {
            record.traces.add_learner(number, shard, place);
        }
    }
    record.spec.trace = record.traces.learners.clone();
    record.spec.shard = Shard::WHOLE;
    Ok(Job {
        trainer: Trainer::merge(shards.into_iter().map(|shard| shard.trainer).collect())?,
        record,
    })
}
