//! The commands that only print something: devices, learners, streams and shaders.

use std::io::Write;

use manyfit::{Error, FAMILIES, Grid, Loss, Setting, Stream, Task, Value};

use super::Outcome;
use super::arguments::KernelFlags;

pub fn devices(out: &mut impl Write) -> Outcome {
    writeln!(out, "cpu    {}", manyfit::cpu_device().name)?;
    let adapters = manyfit::adapters();
    for (index, adapter) in adapters.iter().enumerate() {
        let kind = if adapter.is_software() {
            "software"
        } else if adapter.is_discrete() {
            "discrete"
        } else {
            "integrated"
        };
        writeln!(out, "gpu {index}  {}, {kind}", adapter.name())?;
    }
    let verdict = match adapters.first() {
        None => "cpu: there is no Vulkan, Metal or DirectX 12 adapter",
        Some(adapter) if adapter.is_software() => {
            "cpu: a software adapter is used only by --backend gpu"
        }
        Some(_) => {
            "gpu 0 for jobs that would take the CPU more than a second or so, and cpu for the rest"
        }
    };
    Ok(writeln!(out, "\n--backend auto picks {verdict}.")?)
}

pub fn learners(names: &[String], out: &mut impl Write) -> Outcome {
    let named = names.iter().map(|name| manyfit::family(name)).collect::<Result<Vec<_>, _>>()?;
    for family in FAMILIES.iter().filter(|family| named.is_empty() || named.contains(family)) {
        let losses: Vec<&str> = family.losses.iter().map(|loss| loss.name()).collect();
        writeln!(out, "{}: {}", family.name, family.about)?;
        writeln!(out, "  losses: {}; up to {} features", losses.join(", "), family.max_features)?;
        for axes in family.default_grid {
            writeln!(out, "  default grid: -p {}", axes.join(" -p "))?;
        }
        let mut shown: Vec<Setting> = Vec::new();
        for setting in family.losses.iter().flat_map(|&loss| family.settings(loss)) {
            if !shown.contains(&setting) {
                writeln!(
                    out,
                    "  {:<16}{}\n{:18}({})",
                    setting.name,
                    setting.help,
                    "",
                    setting.describe()
                )?;
                shown.push(setting);
            }
        }
        writeln!(out)?;
    }
    Ok(())
}

pub fn stream(stream: &Stream, truth: bool, out: &mut impl Write) -> Outcome {
    let (width, shown) = (stream.features, if truth { stream.features } else { 0 });
    let names: Vec<String> = stream.names().chain((0..shown).map(|j| format!("w{j}"))).collect();
    writeln!(out, "{}", names.join(","))?;
    for block in stream.blocks(256) {
        for ((x, y), weights) in
            block.x.chunks(width).zip(&block.y).zip(block.weights.chunks(width))
        {
            for (column, &value) in x.iter().chain([y]).chain(&weights[..shown]).enumerate() {
                write!(out, "{}{}", if column > 0 { "," } else { "" }, Value::Number(value))?;
            }
            writeln!(out)?;
        }
    }
    Ok(())
}

pub fn wgsl(flags: &KernelFlags, out: &mut impl Write) -> Outcome {
    let [name] = &flags.model.learner[..] else {
        return Err(Error::Invalid("give one --learner".into()).into());
    };
    let family = manyfit::family(name)?;
    let loss = flags.model.loss.unwrap_or(family.losses[0]);
    let shape = match loss {
        Loss::Logistic => Task::classification(flags.features, flags.outputs.unwrap_or(2)),
        Loss::Softmax => Task::classification(flags.features, flags.outputs.unwrap_or(3)),
        _ => Task { targets: flags.outputs.unwrap_or(1), ..Task::regression(flags.features) },
    };
    let task = Task { loss, intercept: !flags.model.no_intercept, ..shape };
    let axes = flags.model.axes.iter().map(|axis| axis.parse()).collect::<Result<_, _>>()?;
    let grid = Grid::new(&task, &[name], &manyfit::Search::Product(axes))?;
    match &manyfit::wgsl(&grid, flags.subgroup)?[..] {
        [(_, text)] => Ok(write!(out, "{text}")?),
        kernels => {
            let examples: Vec<String> =
                kernels.iter().take(4).map(|(learner, _)| grid.describe(*learner)).collect();
            let message = format!(
                "these settings make {} kernels; choose one, such as: {}",
                kernels.len(),
                examples.join("; ")
            );
            Err(Error::Invalid(message).into())
        }
    }
}
