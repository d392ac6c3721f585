//! Assembles a kernel's WGSL from the templates in `shaders/`.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

use super::team::{Hardware, Team};
use super::words::{self, tiling};
use crate::engine::Group;
use crate::error::{Error, Result};
use crate::feed::tape::{APPLY, CLOSE, LEARN, SCORE, StepLayout};
use crate::learners::FAMILIES;
use crate::learners::state::Extent;
use crate::limits;

/// Workgroup memory for staged steps. More would limit how many workgroups run at once.
const STAGE_BYTES: usize = 4096;

macro_rules! shaders {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../../shaders/", $name)))),*]
    };
}

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    let syntax =
        SyntaxConfig::builder().line_statement_prefix("#").keep_trailing_newline(true).build();
    templates.set_syntax(syntax.expect("the prefix clashes with no delimiter"));
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_loader(|name| {
        let shared = shaders![
            "drivers/state.wgsl",
            "drivers/step.wgsl",
            "drivers/sweep.wgsl",
            "learners/gradient.wgsl",
            "math/factored.wgsl",
            "math/linear.wgsl",
            "math/loss.wgsl",
            "math/schedule.wgsl",
            "math/team.wgsl",
        ];
        let shared = shared.into_iter().find(|(own, _)| *own == name).map(|(_, text)| text);
        let family =
            FAMILIES.iter().find(|family| name == format!("learners/{}.wgsl", family.name));
        Ok(shared.or(family.map(|family| family.shader)).map(String::from))
    });
    templates
});

pub fn assemble(group: &Group, team: Team, hardware: Hardware) -> Result<String> {
    let template = TEMPLATES.get_template("drivers/sweep.wgsl");
    let text = template.and_then(|template| template.render(Serde(context(group, team, hardware))));
    text.map_err(|error| Error::Device(format!("a shader's template is broken: {error:#}")))
}

/// Everything that the templates may name.
fn context(group: &Group, team: Team, hardware: Hardware) -> Value {
    let kernel = &group.kernel;
    let (features, outputs) = (kernel.features, kernel.outputs);
    let indices = |count| (0..count).collect::<Vec<usize>>();
    let fields = group.layout.fields.iter().map(|(field, slots)| {
        json!({
            "name": field.name,
            "array": !matches!(field.extent, Extent::Constant | Extent::Number),
            "constant": field.extent == Extent::Constant,
            "cells": team.cells(field.extent, slots.start, group),
        })
    });
    // For each column of a triangle: its owner's entry, and the registers that hold its cells.
    let columns = (0..features).filter(|_| kernel.family.is_exact()).scan(0, |next, j| {
        let cells: Vec<usize> = (*next..*next + team.share(j)).collect();
        *next += cells.len();
        Some(json!({ "j": j, "k": j / team.size, "cells": cells }))
    });
    let halvings: Vec<usize> = (0..team.shuffled.ilog2()).rev().map(|bit| 1 << bit).collect();

    let (x, stride) = (words::HEAD + StepLayout::LEADING, words::stride(kernel.step_layout()));
    let passes = kernel.family.reading.max_passes();
    let spare_bytes = hardware.workgroup_bytes.saturating_sub(team.bytes(group)).min(STAGE_BYTES);
    let staged = spare_bytes / words::WORD / team.workgroup * team.workgroup / stride;
    let stage = (passes == 1 && staged >= 2).then(
        || json!({ "steps": staged, "words": (staged * stride).next_multiple_of(team.workgroup) }),
    );
    json!({
        "family": kernel.family.name,
        "options": kernel.options,
        "loss": kernel.loss,
        "curvature": kernel.loss.curvature(),
        "intercept": kernel.intercept,
        "features": features,
        "own": indices(team.share(features)),
        "outputs": indices(outputs),
        "scores": indices(kernel.scores()),
        "fields": fields.collect::<Value>(),
        "columns": columns.collect::<Value>(),
        "max_passes": passes,
        "limit_bits": (limits::MAGNITUDE as f32).to_bits(),
        "stage": stage,
        "tiling": { "width": tiling(group, team).width, "slots": tiling(group, team).slots },
        "team": {
            "size": team.size,
            "shuffled": team.shuffled,
            "workgroup": team.workgroup,
            "halvings": halvings,
        },
        "step": {
            "actions": [("SCORE", SCORE), ("CLOSE", CLOSE), ("LEARN", LEARN), ("APPLY", APPLY)],
            "stride": stride,
            "x": x,
            "targets": x + features,
            "units": x + features + outputs,
            "ceilings": x + features + 2 * outputs,
        },
    })
}
