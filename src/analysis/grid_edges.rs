//! Where a winner lies on the edge of its grid, and what to try next.

use serde::Serialize;

use crate::grid::Grid;
use crate::settings::Value;
use crate::settings::{Domain, Role, SettingValues};

/// How much further a range is pushed, and how many values it then has.
const REACH: f64 = 30.0;
const VALUES: usize = 16;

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
    let family = grid.family(winner);
    let edge = |index: usize| {
        let setting = settings.declared[index];
        let value = settings.at(index);
        let (Domain::Number(least, most), SettingValues::Each(_)) =
            (setting.domain, &settings.columns[index])
        else {
            return None;
        };
        let blocks = grid.blocks().filter(|(_, block)| block.family == family);
        let tried = blocks.filter_map(|(_, block)| match &block.columns[index] {
            SettingValues::Each(values) => Some(values),
            SettingValues::Default => None,
        });
        let (low, high) = tried
            .flatten()
            .fold((value, value), |(low, high), &other| (low.min(other), high.max(other)));
        // Another quantile is another question, not a better answer.
        if low == high
            || setting.role == Role::Order
            || setting.name == "quantile"
            || !settings.applies(index)
        {
            return None;
        }
        let highest = value == high;
        // A share near 1 is pushed by its distance from 1.
        let share = most <= 1.0 && value > 0.5;
        let pushed = |step: usize| {
            let factor = REACH.powf(
                step as f64 / (VALUES - 1) as f64 * if highest == share { -1.0 } else { 1.0 },
            );
            Value::Number(
                if share { 1.0 - (1.0 - value) * factor } else { value * factor }
                    .clamp(least, most),
            )
            .brief()
        };
        let mut values: Vec<String> = (0..VALUES).map(pushed).collect();
        values.dedup();
        let range = if share {
            values.join(",")
        } else {
            format!("log:{}:{}:{VALUES}", pushed(0), pushed(VALUES - 1))
        };
        let open = (highest || value == low) && values.len() > 1;
        open.then(|| Edge {
            setting: setting.name,
            highest,
            extension: format!("{}={range}", setting.name),
        })
    };
    (0..settings.declared.len()).filter_map(edge).collect()
}
