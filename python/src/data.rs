//! Paths and tables from Python as a run's input.

use std::path::PathBuf;
use std::sync::Arc;

use manyfit::{Frame, Input};
use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use crate::raise;

#[derive(FromPyObject)]
pub enum Data<'py> {
    /// Names, blocks of columns side by side, and each column's labels.
    Table(Vec<String>, Vec<PyReadonlyArray2<'py, f64>>, Vec<Vec<String>>),
    Path(PathBuf),
}

impl Data<'_> {
    pub fn input(self) -> PyResult<Input> {
        match self {
            Self::Path(path) => path
                .to_str()
                .map_or_else(|| Ok(Input::File(path.clone())), str::parse)
                .map_err(raise),
            Self::Table(names, blocks, labels) => {
                let blocks = blocks
                    .iter()
                    .map(|block| Ok((block.as_slice()?, block.as_array().ncols())))
                    .collect::<PyResult<Vec<_>>>()?;
                let rows = blocks
                    .iter()
                    .filter_map(|(all, width)| all.len().checked_div(*width))
                    .min()
                    .unwrap_or(0);
                let mut values = Vec::with_capacity(rows * names.len());
                for row in 0..rows {
                    blocks.iter().for_each(|(all, width)| {
                        values.extend_from_slice(&all[row * width..][..*width])
                    });
                }
                Ok(Input::Frame(Arc::new(Frame { names, values, labels })))
            }
        }
    }
}
