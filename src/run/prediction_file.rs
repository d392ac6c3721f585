//! The file that a run's predictions go to.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::error::{Result, fail};

/// It is created by the first write, so that a run which is refused leaves an earlier file whole.
pub struct PredictionFile {
    path: PathBuf,
    file: Option<File>,
}

impl PredictionFile {
    /// Fails if the file is one of the `inputs`, or if it exists and is not to be overwritten.
    pub fn new(path: &Path, overwrite: bool, inputs: &[PathBuf]) -> Result<Self> {
        let real = path.canonicalize().ok().filter(|real| real.is_file());
        if real.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == real) {
            fail!(Invalid, "`predictions` would replace the input {}", path.display());
        } else if real.is_some() && !overwrite && path.metadata().is_ok_and(|file| file.len() > 0) {
            fail!(
                Invalid,
                "{} exists; add `overwrite=true` to replace it with the `predictions`",
                path.display()
            );
        }
        Ok(Self { path: path.into(), file: None })
    }
}

impl Write for PredictionFile {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(File::create(&self.path).map_err(|error| {
                std::io::Error::new(error.kind(), format!("{}: {error}", self.path.display()))
            })?),
        };
        file.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
