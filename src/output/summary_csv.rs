//! `summary.csv`: a row for each learner. Only its header may need quoting, for a column's name.

use std::io::{Result, Write};

use rayon::prelude::*;

use crate::analysis::verdict::Verdict;
use crate::scoring::results::{DERIVED_COLUMNS, Results, STATUS_COLUMNS};
use crate::settings::{Role, Value};
use crate::table_shape::SHARING;

/// Rows formatted by one thread at a time.
const ROWS_TOGETHER: usize = 2048;

/// The table of `summary.csv`.
pub struct Summary<'a> {
    results: &'a Results,
    verdict: &'a Verdict,
    /// Each setting that has an effect on some learner. Those of the features and of the order of
    /// rows, but for `batch` and `sharing`, appear only if they were given.
    settings: Vec<&'static str>,
    /// For each block of the grid, where it has each of them.
    places: Vec<Vec<Option<usize>>>,
}

impl<'a> Summary<'a> {
    /// The table for these results.
    pub fn new(results: &'a Results, verdict: &'a Verdict) -> Self {
        let mut settings = Vec::new();
        for (_, block) in results.grid.blocks() {
            for (index, setting) in block.declared.iter().enumerate() {
                let shown = !matches!(setting.role, Role::Order | Role::Structure)
                    || setting.name == "batch"
                    || setting.name == SHARING
                    || setting.role == Role::Order && setting.condition.is_some()
                    || block.gives(setting.name);
                if shown && !settings.contains(&setting.name) && block.applies_anywhere(index) {
                    settings.push(setting.name);
                }
            }
        }
        let places = results
            .grid
            .blocks()
            .map(|(_, block)| settings.iter().map(|name| block.settings(0).index(name)).collect());
        Self { results, verdict, places: places.collect(), settings }
    }

    /// The columns' names.
    pub fn names(&self) -> Vec<&'static str> {
        [
            &["learner", "family"][..],
            &self.settings,
            &STATUS_COLUMNS,
            &self.results.score_names,
            &DERIVED_COLUMNS,
        ]
        .concat()
    }

    /// Replaces `cells` by a learner's row; `None` where it has no value.
    pub fn row(&self, learner: usize, cells: &mut Vec<Option<Value>>) {
        let results = self.results;
        let grid = &self.results.grid;
        let settings = grid.settings(learner);
        let diverged = results.diverged_at(learner);
        let number = |value: f64| (!value.is_nan()).then_some(Value::Number(value));
        let yes = |holds| Value::Word(if holds { "yes" } else { "no" });
        cells.clear();
        cells.extend([
            number(grid.number(learner) as f64),
            Some(Value::Word(grid.family(learner).name)),
        ]);
        cells.extend(self.places[grid.block_of(learner)].iter().map(|place| {
            place
                .filter(|&index| settings.applies(index))
                .map(|index| settings.declared[index].show(settings.at(index)))
        }));
        cells.push(Some(Value::Word(if diverged.is_some() { "diverged" } else { "ok" })));
        cells.push(diverged.map(|row| Value::Number(row as f64)));
        cells.extend(results.scores(learner).iter().map(|&score| number(score)));
        cells.extend(self.verdict.halves(results, learner).map(number));
        let conditions = results.robbins_monro(learner);
        let (mean_age, max_age) = results.ages(learner);
        cells.extend([
            self.verdict.is_tied(learner).filter(|_| results.competes(learner)).map(yes),
            results.memory(learner).and_then(number),
            conditions.map(|conditions| yes(conditions.sum_infinite)),
            conditions.map(|conditions| yes(conditions.squares_finite)),
            number(mean_age),
            number(max_age as f64),
            results.frozen_loss(learner).and_then(number),
        ]);
    }

    /// Writes it as CSV.
    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        let mut header = csv::Writer::from_writer(&mut *out);
        header.write_record(self.names())?;
        header.flush()?;
        drop(header);
        let learners = self.results.grid.learners();
        let firsts: Vec<usize> = (0..learners).step_by(ROWS_TOGETHER).collect();
        for firsts in firsts.chunks(4 * rayon::current_num_threads()) {
            let texts = firsts.par_iter().map(|&first| {
                let mut text = String::new();
                let mut cells = Vec::new();
                for learner in first..learners.min(first + ROWS_TOGETHER) {
                    self.row(learner, &mut cells);
                    for cell in &cells {
                        cell.inspect(|value| value.push_to(&mut text));
                        text.push(',');
                    }
                    text.pop();
                    text.push('\n');
                }
                text
            });
            texts.collect::<Vec<_>>().iter().try_for_each(|text| out.write_all(text.as_bytes()))?;
        }
        Ok(())
    }
}
