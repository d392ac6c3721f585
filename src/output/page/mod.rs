//! `report.html`: one file with its plotting library, its script, and its data as JSON.
//! However many learners there are, the data is binned or sampled to a fixed size.

mod ensemble;
mod overview;
mod sensitivity;

use std::io::Write;

use serde_json::{Value, json};

use crate::analysis::outcome::Outcome;
use crate::error::Result;

pub fn write_report(outcome: &Outcome, out: &mut dyn Write) -> Result<()> {
    let mut data = overview::overview(outcome);
    data["sensitivities"] = json!(sensitivity::sensitivities(outcome.results));
    data["dynamics"] = json!(ensemble::best_ensemble(outcome));
    write(out, &data, &[include_str!("common_sections.js"), include_str!("best_model_sections.js")])
}

/// A page that runs `scripts` over `data`.
pub fn write(out: &mut dyn Write, data: &Value, scripts: &[&str]) -> Result<()> {
    // The library's second script typesets TeX, which would make the user's text into markup.
    let sources = plotly::Plot::offline_js_sources();
    let plotting = sources.split_inclusive("</script>").next().unwrap_or_default();
    // With no `<`, the data cannot end its script or open a comment.
    let data = data.to_string().replace('<', "\\u003c");
    write!(
        out,
        "{}{plotting}\n<script type=\"application/json\" id=\"data\">{data}</script>\n",
        include_str!("page.html")
    )?;
    for script in [include_str!("drawing_helpers.js")].iter().chain(scripts) {
        write!(out, "<script>\n{script}</script>\n")?;
    }
    Ok(writeln!(out, "</body>\n</html>")?)
}
