//! Joins the folders of a run's shards into the folder of the whole run.

use std::path::{Path, PathBuf};

use super::Run;
use super::folder::{CHECKPOINT, FINISHED};
use super::job::Job;
use super::warden::{Options, Warden};
use crate::engine::Device;
use crate::error::{Result, fail};

/// The run that the shards in `folders` make, in any order. It equals the unsharded run bit for
/// bit if they ran on one kind of device.
pub fn merge(folders: &[PathBuf], options: Options) -> Result<Run> {
    let mut warden = Warden::new(options);
    let read = |folder: &Path| Job::read(folder, CHECKPOINT);
    let mut shards =
        folders.iter().map(|folder| Ok((folder, read(folder)?))).collect::<Result<Vec<_>>>()?;
    shards.sort_by_key(|(_, (job, _))| job.record.spec.shard.index);
    let device = check(&shards)?;

    let (folders, jobs): (Vec<_>, Vec<_>) =
        shards.into_iter().map(|(folder, (job, _))| (folder, job)).unzip();
    let mut job = Job::merge(jobs)?;
    let went_further = job.has_work_left();
    let mut checkpoint = Vec::new();
    job.save(&mut checkpoint)?;
    if went_further {
        // Ending the stream again would repeat the epochs, and on another device.
        let ended = folders.iter().map(|folder| Ok(Run::open(folder)?.job));
        job = Job::merge(ended.collect::<Result<_>>()?)?;
    }
    let mut run = Run::finish(job, device, went_further, &mut || Ok(()))?;
    match &mut warden.options.folder {
        Some(folder) => folder.save_checkpoint(&mut |out| Ok(out.write_all(&checkpoint)?))?,
        None => run.checkpoint = Some(crate::Snapshot(checkpoint)),
    }
    run.complete(&mut warden)?;
    Ok(run)
}

/// Fails unless each shard is there once and has finished. Returns what they ran on.
fn check(shards: &[(&PathBuf, (Job, Device))]) -> Result<Device> {
    let Some((first, (job, device))) = shards.first() else {
        fail!(Invalid, "there are no shards to merge")
    };
    let (count, mut device) = (job.record.spec.shard.count, device.clone());
    for (place, (folder, (job, ran))) in shards.iter().enumerate() {
        let (shard, name) = (job.record.spec.shard, folder.display());
        if shard.count != count {
            fail!(Invalid, "{name} is shard {shard}, but {} is one of {count}", first.display());
        }
        if shard.index < place {
            fail!(
                Invalid,
                "shard {shard} is given twice: {} and {name}",
                shards[place - 1].0.display()
            );
        }
        if shard.index > place {
            fail!(Invalid, "shard {place}/{count} is missing");
        }
        if !job.record.complete || job.has_work_left() && !folder.join(FINISHED).exists() {
            fail!(Invalid, "{name} was stopped before its end; finish it with --resume");
        }
        if ran.backend.on_host() != device.backend.on_host() {
            fail!(Invalid, "{name} and {} ran at different precisions", first.display());
        }
        if !device.name.contains(&ran.name) {
            device.name += &format!(" + {}", ran.name);
        }
    }
    if shards.len() < count {
        fail!(Invalid, "shard {}/{count} is missing", shards.len());
    }
    Ok(device)
}
