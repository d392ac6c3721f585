//! Paths and tables from Python as a run's input.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use manyfit::Input;
use manyfit::data::Frame;
use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use crate::raise;

#[derive(FromPyObject)]
pub enum Data<'py> {
    /// Names, blocks of columns side by side, each column's labels, and `Frame::dates`.
    Table(
        Vec<String>,
        Vec<PyReadonlyArray2<'py, f64>>,
        Vec<Vec<String>>,
        BTreeMap<usize, Option<i32>>,
    ),
    Path(PathBuf),
    Paths(Vec<PathBuf>),
}

impl Data<'_> {
    pub fn input(self) -> PyResult<Input> {
        match self {
            Self::Path(path) => Input::from_arguments(&[path]).map_err(raise),
            Self::Paths(paths) => Input::from_arguments(&paths).map_err(raise),
            Self::Table(names, blocks, labels, dates) => Ok(Input::Frame(Arc::new(Frame {
                names,
                values: side_by_side(&blocks)?,
                labels,
                dates,
            }))),
        }
    }
}

/// The rows that blocks of columns make, one after another.
fn side_by_side(blocks: &[PyReadonlyArray2<f64>]) -> PyResult<Vec<f64>> {
    let rows = blocks.iter().map(|block| block.as_array().nrows()).min().unwrap_or(0);
    let widths: Vec<usize> = blocks.iter().map(|block| block.as_array().ncols()).collect();
    let blocks = blocks.iter().map(|block| block.as_slice()).collect::<Result<Vec<_>, _>>()?;
    let mut values = Vec::with_capacity(rows * widths.iter().sum::<usize>());
    for row in 0..rows {
        for (block, &width) in blocks.iter().zip(&widths) {
            values.extend_from_slice(&block[row * width..][..width]);
        }
    }
    Ok(values)
}
