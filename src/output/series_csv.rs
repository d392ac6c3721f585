//! `series.csv`: each series' best learner and its scores.

use super::csv::Cell;
use crate::error::Result;
use crate::scoring::results::Results;

/// Gives `lines` a header and a line for each series.
pub fn series_table(results: &Results, lines: &mut dyn FnMut(&[Cell]) -> Result<()>) -> Result<()> {
    let header = ["series", "rows", "learner", "settings"]
        .iter()
        .chain(&results.score_names)
        .chain(&["baseline_loss"]);
    lines(&header.map(|name| Cell::Text(name)).collect::<Vec<_>>())?;
    for series in &results.series {
        let settings = series.best.map(|best| results.grid.describe(best)).unwrap_or_default();
        let number = series.best.map_or(f64::NAN, |best| results.grid.number(best) as f64);
        let mut line = vec![
            Cell::Text(&series.name),
            Cell::Number(series.rows as f64),
            Cell::Number(number),
            Cell::Text(&settings),
        ];
        line.extend(series.scores.iter().chain([&series.baseline_loss]).copied().map(Cell::Number));
        lines(&line)?;
    }
    Ok(())
}
