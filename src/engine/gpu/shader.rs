//! Assembles a kernel's WGSL from the templates in `shaders/`.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

use super::network::NetworkSchedule;
use super::tape_encoding;
use super::thread_team::{Hardware, Team};
use crate::engine::Group;
use crate::engine::learner_states::Tiling;
use crate::error::{Error, Result};
use crate::learners::FAMILIES;
use crate::learners::ensemble_head::NOISE_ROWS;
use crate::learners::kernel_variant::Kernel;
use crate::learners::state_layout::Extent;
use crate::limits;
use crate::math::gaussian_output::LOG_VARIANCE;
use crate::math::random::POISSON;
use crate::tape::{APPLY, CLOSE, LEARN, SCORE, StepLayout};

/// Workgroup memory for staged steps, for each thread. More would limit how many workgroups run at once.
const STAGE_BYTES: usize = 64;
/// Threads whose loads fall in one 128-byte line.
const COALESCED: usize = 32;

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
    templates.add_global("poisson", Serde(POISSON));
    templates.add_global("log_variance", Serde(LOG_VARIANCE));
    templates.set_loader(|name| {
        let shared = shaders![
            "drivers/rollout.wgsl",
            "drivers/fused.wgsl",
            "drivers/sums_over_heads.wgsl",
            "drivers/network.wgsl",
            "drivers/report.wgsl",
            "drivers/state.wgsl",
            "drivers/step.wgsl",
            "drivers/sweep.wgsl",
            "drivers/tiled.wgsl",
            "learners/gradient.wgsl",
            "learners/ensemble_head.wgsl",
            "math/factored.wgsl",
            "math/linear.wgsl",
            "math/logistic.wgsl",
            "math/loss.wgsl",
            "math/network.wgsl",
            "math/random.wgsl",
            "math/schedule.wgsl",
            "math/thread_team.wgsl",
            "math/activation_and_output.wgsl",
        ];
        let shared = shared.into_iter().find(|(path, _)| *path == name).map(|(_, text)| text);
        let family =
            FAMILIES.iter().find(|family| name == format!("learners/{}.wgsl", family.name));
        Ok(shared.or(family.map(|family| family.shader)).map(String::from))
    });
    templates
});

pub fn render(template: &str, context: Value) -> Result<String> {
    let text = TEMPLATES.get_template(template).and_then(|found| found.render(Serde(context)));
    text.map_err(|error| Error::Device(format!("a shader's template is broken: {error:#}")))
}

/// How a group's learners are spread over threads.
#[derive(Clone, Debug)]
pub enum Arrangement {
    Linear(Team),
    Network(NetworkSchedule),
}

impl Arrangement {
    pub fn choose(group: &Group, hardware: Hardware) -> Result<Self> {
        Ok(match &group.kernel.network {
            Some(shape) => {
                Self::Network(NetworkSchedule::new(shape, group.kernel.is_on("clip"), hardware))
            }
            None => Self::Linear(Team::choose(group, hardware)?),
        })
    }

    pub fn entry_points(&self) -> Vec<&str> {
        match self {
            Self::Linear(_) => vec!["sweep"],
            Self::Network(schedule) => schedule.entry_points(),
        }
    }

    pub fn network(&self) -> Option<&NetworkSchedule> {
        if let Self::Network(schedule) = self { Some(schedule) } else { None }
    }

    pub fn learners_per_workgroup(&self) -> usize {
        if let Self::Linear(team) = self { team.workgroup / team.size } else { 1 }
    }

    /// A learner's slots are followed by its mark and its count of finished work.
    pub fn tiling(&self, group: &Group) -> Tiling {
        let slots = group.layout.slots + 2;
        match self {
            Self::Linear(team) => Tiling { width: (COALESCED / team.size).max(1), slots },
            // Its kernels load four slots at a time.
            Self::Network(_) => Tiling { width: 1, slots: slots.next_multiple_of(4) },
        }
    }
}

pub fn assemble(group: &Group, arrangement: &Arrangement, hardware: Hardware) -> Result<String> {
    let (template, mut context) = match arrangement {
        Arrangement::Linear(team) => ("drivers/sweep.wgsl", linear_context(group, *team, hardware)),
        Arrangement::Network(schedule) => (schedule.template(), schedule.context()),
    };
    if let (Value::Object(all), Value::Object(shared)) =
        (&mut context, shared_context(group, arrangement))
    {
        all.extend(shared);
    }
    render(template, context)
}

fn indices(count: usize) -> Vec<usize> {
    (0..count).collect()
}

/// What every kernel's templates may name.
fn shared_context(group: &Group, arrangement: &Arrangement) -> Value {
    let kernel = &group.kernel;
    let tiling = arrangement.tiling(group);
    let Kernel { features, outputs, .. } = *kernel;
    let x = tape_encoding::STEP_HEADER + StepLayout::LEADING;
    let fields = group.layout.fields.iter().map(|(field, slots)| {
        json!({
            "name": field.name,
            "array": !matches!(field.extent, Extent::Constant | Extent::Number),
            "constant": field.extent == Extent::Constant,
            "spread": field.extent == Extent::Weights,
            "slot": slots.start,
            "length": slots.len(),
            "cells": match arrangement {
                Arrangement::Linear(team) => team.cells(field.extent, slots.start, group),
                Arrangement::Network(_) => Vec::new(),
            },
        })
    });
    json!({
        "family": kernel.family.name,
        "options": kernel.options,
        "loss": kernel.loss,
        "curvature": kernel.loss.curvature(),
        "intercept": kernel.intercept,
        "features": features,
        "outputs": indices(outputs),
        "scores": indices(kernel.scores()),
        "reported": kernel.reported(),
        "network": kernel.network,
        "bootstrap": kernel.bootstrap,
        "emits": kernel.emits,
        "tracks_noise": kernel.tracks_noise(),
        "noise_rows": NOISE_ROWS,
        "fields": fields.collect::<Value>(),
        "field_slots": group.layout.slots,
        "limit_bits": (limits::MAGNITUDE as f32).to_bits(),
        "tiling": { "width": tiling.width, "slots": tiling.slots },
        "step": {
            "actions": [("SCORE", SCORE), ("CLOSE", CLOSE), ("LEARN", LEARN), ("APPLY", APPLY)],
            "pass_lists": tape_encoding::PASS_LISTS,
            "stride": tape_encoding::stride(kernel.step_layout()),
            "x": x,
            "targets": x + features,
            "units": x + features + outputs,
            "variance_caps": x + features + 2 * outputs,
        },
    })
}

fn linear_context(group: &Group, team: Team, hardware: Hardware) -> Value {
    let kernel = &group.kernel;
    // For each column of a triangle: its owner's entry, and the registers that hold its cells.
    let columns = (0..kernel.features).filter(|_| kernel.family.is_exact()).scan(0, |next, j| {
        let cells: Vec<usize> = (*next..*next + team.share(j)).collect();
        *next += cells.len();
        Some(json!({ "j": j, "k": j / team.size, "cells": cells }))
    });
    let halvings: Vec<usize> = (0..team.shuffled.ilog2()).rev().map(|bit| 1 << bit).collect();

    let passes = kernel.family.reading.max_passes();
    let stage = stage(group, team, hardware).filter(|_| passes == 1);
    json!({
        "owned": indices(team.share(kernel.features)),
        "columns": columns.collect::<Value>(),
        "max_passes": passes,
        "stage": stage,
        "team": {
            "size": team.size,
            "shuffled": team.shuffled,
            "workgroup": team.workgroup,
            "halvings": halvings,
        },
    })
}

/// How steps lie in workgroup memory, in vectors of four words, if two or more fit there.
fn stage(group: &Group, team: Team, hardware: Hardware) -> Option<Value> {
    let layout = group.kernel.step_layout();
    let arrays =
        (tape_encoding::STEP_HEADER + StepLayout::LEADING + 2 * layout.outputs).div_ceil(4);
    let array_vectors = team.share(layout.features).div_ceil(4) * team.size;
    let vectors = arrays + array_vectors * (1 + usize::from(layout.variance_caps));
    let spare_bytes = hardware.workgroup_bytes.saturating_sub(team.bytes(group));
    let steps =
        spare_bytes.min(STAGE_BYTES * team.workgroup.max(64)) / (4 * tape_encoding::WORD * vectors);
    (steps >= 2).then(|| json!({ "steps": steps, "vectors": vectors, "arrays": arrays, "array_vectors": array_vectors }))
}
