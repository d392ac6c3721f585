//! Ctrl-C and SIGTERM, for commands that write a run folder. Any other has nothing to leave behind.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{INTERRUPTED, tell};
use crate::run::folder::RunFolder;

static CAUGHT: AtomicBool = AtomicBool::new(false);

/// The first signal asks the work on `folder` to stop, and the second ends the process.
pub fn catch(folder: &Path) {
    let folder = folder.to_owned();
    // Where the signal cannot be caught, the checkpoints at intervals remain.
    let _ = ctrlc::set_handler(move || {
        if CAUGHT.swap(true, Ordering::Relaxed) {
            RunFolder::tidy(&folder);
            std::process::exit(INTERRUPTED.into());
        }
        tell("Saving; press Ctrl-C again to stop at once.");
    });
}

pub fn was_caught() -> bool {
    CAUGHT.load(Ordering::Relaxed)
}
