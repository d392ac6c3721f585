//! `report.html`: one file with its plotting library, its scripts, and its data as JSON.
//! However many learners there are, the data is binned or sampled to a fixed size.

mod breakdowns;
mod ensemble;
mod forgetting;
mod learner_list;
mod overview;
mod packed_numbers;
mod schedules;
mod sensitivity;
mod weights;

use std::io::Write;

use learner_list::LearnerList;
use serde_json::{Value, json};

use crate::analysis::outcome::Outcome;
use crate::error::Result;

/// The modules that every page has. Each comes after those that it imports.
const TOOLKIT: &[&str] = &[
    include_str!("toolkit/data.js"),
    include_str!("toolkit/numbers.js"),
    include_str!("toolkit/elements.js"),
    include_str!("toolkit/axes.js"),
    include_str!("toolkit/plots.js"),
    include_str!("toolkit/menus.js"),
    include_str!("toolkit/tables.js"),
];

const REPORT: &[&str] = &[
    include_str!("report/learners.js"),
    include_str!("report/curves.js"),
    include_str!("report/comparison.js"),
    include_str!("report/answer.js"),
    include_str!("report/leaderboard.js"),
    include_str!("report/mixture.js"),
    include_str!("report/following.js"),
    include_str!("report/freezing.js"),
    include_str!("report/predictions.js"),
    include_str!("report/effects.js"),
    include_str!("report/breakdowns.js"),
    include_str!("report/cells.js"),
    include_str!("report/heat_maps.js"),
    include_str!("report/settings.js"),
    include_str!("report/schedules.js"),
    include_str!("report/probabilities.js"),
    include_str!("report/boundary.js"),
    include_str!("report/traces.js"),
    include_str!("report/posterior.js"),
    include_str!("report/weights.js"),
    include_str!("report/dynamics.js"),
    include_str!("report/forgetting.js"),
    include_str!("report/main.js"),
];

pub fn write_report(outcome: &Outcome, out: &mut dyn Write) -> Result<()> {
    let results = outcome.results;
    let mut list = LearnerList::new(results);
    let mut data = overview::overview(outcome, &mut list);
    data["leaderboard"] = overview::leaderboard(outcome, &mut list);
    data["curves"] = overview::curves(outcome, &mut list);
    data["mixture"] = overview::mixture(results, &mut list).into();
    data["second_pass"] = overview::second_pass(outcome, &mut list);
    data["traces"] = weights::weights_over_time(outcome, &mut list);
    data["schedules"] = schedules::schedules(results, &mut list).into();
    data["structures"] = breakdowns::by_structure(results, &mut list).into();
    data["series"] = breakdowns::by_series(results).into();
    data["dynamics"] = ensemble::best_ensemble(outcome).into();
    data["tests"] = forgetting::test_curves(outcome).into();
    // The heat maps take whatever room is left.
    data["sensitivities"] = json!(sensitivity::sensitivities(results, &mut list));
    data["learners"] = list.into_columns();
    write(out, &data, REPORT)
}

/// A page that runs the JavaScript `modules` over `data`.
pub fn write(out: &mut dyn Write, data: &Value, modules: &[&str]) -> Result<()> {
    // The library's second script typesets TeX, which would make the user's text into markup.
    let sources = plotly::Plot::offline_js_sources();
    let plotting = sources.split_inclusive("</script>").next().unwrap_or_default();
    // With no `<`, the data cannot end its script or open a comment.
    let data = data.to_string().replace('<', "\\u003c");
    let style = format!("<style>\n{}</style>\n</head>", include_str!("page.css"));
    let start = include_str!("page.html").replace("</head>", &style);
    let (start, end) = start.split_at(start.rfind("</body>").unwrap_or(start.len()));
    writeln!(out, "{start}{plotting}")?;
    writeln!(out, "<script type=\"application/json\" id=\"data\">{data}</script>")?;
    writeln!(out, "<script type=\"module\">")?;
    for module in TOOLKIT.iter().chain(modules) {
        writeln!(out, "{}", without_imports(module))?;
    }
    Ok(write!(out, "</script>\n{end}")?)
}

/// One file cannot import from itself, so the modules become one. Their top-level names must differ.
fn without_imports(module: &str) -> String {
    let mut parts = module.split("\nimport ");
    let start = parts.next().unwrap_or_default();
    let after_imports = parts.filter_map(|part| Some(part.split_once(';')?.1));
    [start].into_iter().chain(after_imports).collect()
}
