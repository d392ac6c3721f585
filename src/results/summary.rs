//! `summary.csv`: a row for each learner. No text of the user's goes into it.

use std::fmt::Write as _;
use std::io::{Result, Write};

use rayon::prelude::*;

use super::Results;
use crate::grid::Block;
use crate::math::loss::Loss;
use crate::setting::{Role, Value};

const FIRST: [&str; 2] = ["learner", "family"];
const STATUS: [&str; 2] = ["status", "diverged_at"];
const DERIVED: [&str; 5] =
    ["memory", "rates_sum_infinite", "squares_sum_finite", "mean_age", "max_age"];
/// Rows formatted by one thread at a time.
const LOT: usize = 2048;

/// Whether a column of the summary is a result, as opposed to a family or a setting.
pub fn is_result(name: &str) -> bool {
    let scores = Loss::ALL.iter().flat_map(|loss| loss.scores());
    FIRST[..1].iter().chain(&STATUS).chain(&DERIVED).chain(scores).any(|own| *own == name)
}

/// Each setting that has an effect on some learner. Those of the order of rows, but for `batch`,
/// appear only if they were given.
fn setting_names(results: &Results) -> Vec<&'static str> {
    let mut names = Vec::new();
    for (_, block) in results.grid.blocks() {
        for (index, setting) in block.declared.iter().enumerate() {
            let shown = setting.role != Role::Order
                || setting.name == "batch"
                || setting.condition.is_some()
                || block.gives(setting.name);
            if shown
                && !names.contains(&setting.name)
                && (0..block.len).any(|row| block.settings(row).applies(index))
            {
                names.push(setting.name);
            }
        }
    }
    names
}

pub fn write(out: &mut dyn Write, results: &Results) -> Result<()> {
    let names = setting_names(results);
    let scores = results.grid.task().loss.scores();
    writeln!(out, "{}", [&FIRST[..], &names, &STATUS, scores, &DERIVED].concat().join(","))?;
    let lots: Vec<(usize, &Block, usize)> = (results.grid.blocks())
        .flat_map(|(first, block)| (0..block.len).step_by(LOT).map(move |row| (first, block, row)))
        .collect();
    for lots in lots.chunks(4 * rayon::current_num_threads()) {
        let texts = lots.par_iter().map(|&(first, block, start)| {
            let places: Vec<Option<usize>> =
                names.iter().map(|name| block.settings(0).index(name)).collect();
            let mut text = String::new();
            for row in start..block.len.min(start + LOT) {
                write_row(&mut text, results, first + row, block, row, &places);
            }
            text
        });
        texts.collect::<Vec<_>>().iter().try_for_each(|text| out.write_all(text.as_bytes()))?;
    }
    Ok(())
}

fn write_row(
    text: &mut String,
    results: &Results,
    learner: usize,
    block: &Block,
    row: usize,
    places: &[Option<usize>],
) {
    let settings = block.settings(row);
    let own = places.iter().map(|place| {
        place
            .filter(|&index| settings.applies(index))
            .map(|index| block.declared[index].show(settings.at(index)))
    });
    let diverged = results.diverged_at(learner);
    let status = [
        Some(Value::Word(if diverged.is_some() { "diverged" } else { "ok" })),
        diverged.map(|row| Value::Number(row as f64)),
    ];
    let (verdict, (mean_age, max_age)) = (results.robbins_monro(learner), results.ages(learner));
    let yes = |holds| Value::Word(if holds { "yes" } else { "no" });
    let derived = [
        results.memory(learner).map(Value::Number),
        verdict.map(|verdict| yes(verdict.sum_infinite)),
        verdict.map(|verdict| yes(verdict.squares_finite)),
        Some(Value::Number(mean_age)),
        Some(Value::Number(max_age as f64)),
    ];
    let scores = results.scores(learner).iter().map(|&score| Some(Value::Number(score)));
    // Writing to a string cannot fail.
    let _ = write!(text, "{learner},{}", block.family.name);
    for cell in own.chain(status).chain(scores).chain(derived) {
        text.push(',');
        if let Some(value) = cell {
            text.push_str(value.text(&mut ryu::Buffer::new()));
        }
    }
    text.push('\n');
}
