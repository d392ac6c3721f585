//! Where a winner lies on the edge of its grid, and what to try next.

use serde::Serialize;

use crate::grid::Grid;
use crate::settings::{Domain, Layers, Role, Setting, SettingValues, Value};

/// How much further a range is pushed, and how many values it then has.
const REACH: f64 = 30.0;
const VALUES: usize = 16;
/// The values for each setting if more than `FEW_EDGES` are pushed, which multiply.
const FEWER_VALUES: usize = 4;
const FEW_EDGES: usize = 3;
/// What multiplies a size, each value of which needs a kernel or an order of rows of its own.
const SIZE_FACTORS: [f64; 3] = [1.0, 2.0, 4.0];
/// Other values of these ask another question, and give no better answer.
const QUESTIONS: [&str; 3] = ["quantile", "label_delay", "seed"];

/// A setting whose best value may lie outside the grid.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Edge {
    /// The setting.
    pub setting: &'static str,
    /// Whether the winner has its highest value, as opposed to its lowest.
    pub highest: bool,
    /// `NAME=VALUES` that go on from the winner's.
    pub extension: String,
}

pub fn edges(grid: &Grid, winner: usize) -> Vec<Edge> {
    let settings = grid.settings(winner);
    let edge = |index: usize, count: usize| {
        let setting = settings.declared[index];
        if QUESTIONS.contains(&setting.name)
            || settings.columns[index] == SettingValues::Default
            || !settings.applies(index)
        {
            return None;
        }
        let size = |value: f64| match setting.show(value) {
            Value::Layers(layers) => layers.sizes().iter().sum::<usize>() as f64,
            _ => value,
        };
        let blocks = grid.blocks().filter(|(_, block)| block.family == grid.family(winner));
        let tried = blocks.flat_map(|(_, block)| match &block.columns[index] {
            SettingValues::Each(values) => &values[..],
            SettingValues::Default => &[],
        });
        let own = size(settings.at(index));
        let (low, high) = tried
            .fold((own, own), |(low, high), &other| (low.min(size(other)), high.max(size(other))));
        if (own == low) == (own == high) {
            return None;
        }
        let highest = own == high;
        let values = further_values(&setting, settings.at(index), highest, count)?;
        Some(Edge {
            setting: setting.name,
            highest,
            extension: format!("{}={values}", setting.name),
        })
    };
    let all = |count| (0..settings.declared.len()).filter_map(move |index| edge(index, count));
    all(if all(VALUES).count() > FEW_EDGES { FEWER_VALUES } else { VALUES }).collect()
}

/// Values from `value` on, upwards if it is the `highest`. None if the setting goes no further.
fn further_values(setting: &Setting, value: f64, highest: bool, count: usize) -> Option<String> {
    let factors = SIZE_FACTORS.map(|factor| if highest { factor } else { 1.0 / factor });
    let sizes = |of: &dyn Fn(f64) -> String| factors.map(of).to_vec();
    let mut values = match (setting.domain, setting.show(value)) {
        // Each further degree multiplies the terms.
        (Domain::Count(least, most, _), _) if setting.name == "poly" => {
            let next = if highest { value + 1.0 } else { value - 1.0 };
            [value, next].map(|degree| (degree as u32).clamp(least, most).to_string()).to_vec()
        }
        (Domain::Count(least, most, _), Value::Number(_)) => {
            sizes(&|factor| ((value * factor) as u32).clamp(least, most).to_string())
        }
        (_, Value::Layers(layers)) => sizes(&|factor| {
            let width = |width: usize| ((width as f64 * factor) as usize).clamp(1, Layers::WIDEST);
            let widths: Vec<usize> = layers.sizes().into_iter().map(width).collect();
            Value::Layers(Layers::new(&widths)).to_string()
        }),
        (Domain::Number(least, most), _)
            if matches!(setting.role, Role::Order | Role::Structure) =>
        {
            sizes(&|factor| Value::Number((value * factor).clamp(least, most)).brief())
        }
        (Domain::Number(least, most), _) => {
            // A share near 1 is pushed by its distance from 1.
            let share = most <= 1.0 && value > 0.5;
            let pushed = |step: usize| {
                let power = step as f64 / (count - 1) as f64;
                let factor = REACH.powf(if highest == share { -power } else { power });
                let value = if share { 1.0 - (1.0 - value) * factor } else { value * factor };
                Value::Number(value.clamp(least, most)).brief()
            };
            let [first, last] = [0, count - 1].map(pushed);
            if !share {
                return (first != last).then(|| format!("log:{first}:{last}:{count}"));
            }
            (0..count).map(pushed).collect()
        }
        _ => return None,
    };
    values.dedup();
    (values.len() > 1).then(|| values.join(","))
}
