//! Everything that defines a run.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::engine::Backend;
use crate::error::{Result, fail};
use crate::features::scale::Scale;
use crate::features::select::Selection;
use crate::grid::{Search, SettingsTable};
use crate::limits;
use crate::math::loss::Loss;
use crate::results::summary;
use crate::source::Input;
use crate::source::dialect::{Dialect, TextOptions};
use crate::source::text::Records;

/// A sweep over a file or a built-in stream. The fields are the flags of `manyfit sweep`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Spec {
    /// Where the rows come from.
    pub input: Input,
    /// How to read it, if it is text.
    pub text: TextOptions,
    /// Which columns to use.
    pub columns: Selection,
    /// Which data rows to use, counted from 0; all by default.
    pub rows: Option<Range<u64>>,
    /// Rows learned from but not scored: 100 by default, or a fifth of fewer than 500.
    pub burn_in: Option<u64>,
    /// The last share of the rows, which is all that is scored and is never learned.
    pub holdout: Option<f64>,
    /// By default from the target: classes if it is text or has two values.
    pub loss: Option<Loss>,
    /// How rows are scaled.
    pub scale: Scale,
    /// Whether a constant 1 is the last feature.
    pub intercept: bool,
    /// Families of learners; every suitable one if empty.
    pub learners: Vec<String>,
    /// `NAME=VALUES` for each axis; the default grids if empty.
    pub axes: Vec<String>,
    /// Draw this many learners of each family from the axes, in place of their product.
    pub random: Option<usize>,
    /// Seeds those draws.
    pub seed: u64,
    /// A delimited file with a learner in each row, in place of axes.
    #[serde(serialize_with = "crate::results::folder::lossy_optional_path")]
    pub settings: Option<PathBuf>,
    /// Learners whose weights are recorded over time.
    pub trace: Vec<usize>,
    /// Where the learners run.
    pub backend: Backend,
    /// Which of [`adapters`](crate::adapters) to use; the first by default.
    pub adapter: Option<usize>,
}

impl Spec {
    /// The default sweep of `input`, predicting the column `target`.
    pub fn new(input: Input, target: &str) -> Self {
        Self {
            input,
            text: TextOptions::default(),
            columns: Selection { targets: vec![target.to_string()], ..Selection::default() },
            rows: None,
            burn_in: None,
            holdout: None,
            loss: None,
            scale: Scale::Auto,
            intercept: true,
            learners: Vec::new(),
            axes: Vec::new(),
            random: None,
            seed: 0,
            settings: None,
            trace: Vec::new(),
            backend: Backend::Auto,
            adapter: None,
        }
    }

    pub(super) fn search(&self) -> Result<Search> {
        let axes = self.axes.iter().map(|axis| axis.parse()).collect::<Result<Vec<_>>>()?;
        Ok(match (&self.settings, self.random) {
            (Some(path), None) if axes.is_empty() => Search::Table(read_settings(path)?),
            (Some(_), _) => fail!(
                Invalid,
                "--settings lists every learner, so it cannot go with -p or --random"
            ),
            (None, Some(count)) => Search::Random { axes, count, seed: self.seed },
            (None, None) if axes.is_empty() => Search::Defaults,
            (None, None) => Search::Product(axes),
        })
    }
}

/// Columns of results are passed over, so that rows of a `summary.csv` can be run again.
fn read_settings(path: &Path) -> Result<SettingsTable> {
    let dialect =
        Dialect::sniff(path, &TextOptions { skip_lines: Some(0), ..TextOptions::default() })?;
    let (mut records, mut rows) = (Records::open(path, dialect)?, Vec::<Vec<String>>::new());
    while rows.len() <= limits::LEARNERS + 1 && records.advance()? {
        // No setting has a comma in it, so one in a cell can only be a decimal mark.
        rows.push(
            records.cells().map(|cell| String::from_utf8_lossy(cell).replace(',', ".")).collect(),
        );
        let (width, last) = (rows[0].len(), &rows[rows.len() - 1]);
        if last.iter().skip(width).any(|cell| !cell.is_empty()) {
            return Err(records.fault(format!("the row has more than the header's {width} cells")));
        }
    }
    let Some((header, rows)) = rows.split_first() else {
        fail!(Data, "{} has no rows", path.display())
    };
    let kept: Vec<usize> = (0..header.len())
        .filter(|&c| !header[c].is_empty() && !summary::is_result(&header[c]))
        .collect();
    let pick =
        |row: &Vec<String>| kept.iter().map(|&c| row.get(c).cloned().unwrap_or_default()).collect();
    Ok(SettingsTable { names: pick(header), rows: rows.iter().map(pick).collect() })
}
