//! The commands that findings suggest: the winner alone, a wider grid, and proposed features.

use crate::analysis::outcome::Outcome;
use crate::grid::Shard;
use crate::settings::Value;
use crate::spec::{Rerun, Spec};
use crate::table_shape::FEATURE_SET;

/// The command that runs the winner alone on the same rows, but with some settings given these axes.
pub fn around(run: &Outcome, axes: &[(&str, &str)]) -> String {
    let grid = &run.results.grid;
    let winner = run.verdict.winner;
    let settings = grid.settings(winner);
    let mut given: Vec<(&str, Vec<Value>)> =
        settings.given().map(|(name, value)| (name, vec![value])).collect();
    // With no axis at all, the default grid would run.
    let first = settings.declared[0];
    given.extend(given.is_empty().then(|| (first.name, vec![first.show(settings.at(0))])));
    if let Some((_, seeds)) = given.iter_mut().find(|axis| axis.0 == "seed") {
        *seeds =
            run.results.seeds(winner).filter_map(|seed| grid.settings(seed).get("seed")).collect();
    }
    // The longest delay sets the lags, the burn-in and the target's scale for every learner.
    let delays = [settings.of("label_delay"), (grid.delays().end() - grid.task().delay) as f64];
    if delays[0] != delays[1] {
        given.retain(|axis| axis.0 != "label_delay");
        given.push(("label_delay", delays.map(Value::Number).to_vec()));
    }
    // The longest lag decides where the rows begin, so its set must stay in the grid.
    for axis in grid.task().table.feature_axes.iter().filter(|axis| axis.name != FEATURE_SET) {
        let Some(index) = settings.index(&axis.name) else { continue };
        let (setting, own) = (settings.declared[index], settings.at(index));
        let reach = |set: usize| axis.sets[set].longest_lag;
        let longest = (0..axis.sets.len())
            .max_by_key(|&set| reach(set))
            .filter(|&set| reach(set) > reach(own as usize));
        given.retain(|given| given.0 != setting.name);
        let sets = [own].into_iter().chain(longest.map(|set| set as f64));
        given.push((setting.name, sets.map(|set| setting.show(set)).collect()));
    }
    let axis = |(name, values): (&str, Vec<Value>)| match axes.iter().find(|axis| axis.0 == name) {
        Some(axis) => axis.1.into(),
        None => {
            format!("{name}={}", values.iter().map(Value::to_string).collect::<Vec<_>>().join(","))
        }
    };
    let spec = Spec {
        learners: vec![grid.family(winner).name.into()],
        axes: given.into_iter().map(axis).collect(),
        ..alone(run)
    };
    Rerun { spec, later: run.rerun.later.clone() }.command()
}

/// The command for the default sweep one step ahead, in which the run's features stay as they are.
pub fn with_proposed_features(run: &Outcome) -> String {
    let mut spec = Spec { axes: Vec::new(), learners: Vec::new(), ..alone(run) };
    if spec.columns.time.is_empty() {
        let features = &run.names.features[..run.results.grid.task().features];
        let categorical = spec.columns.one_hot.iter().chain(&spec.columns.encode);
        let is_derived = |name: &&String| {
            !spec.columns.one_hot.is_empty() && name.contains('=')
                || !spec.columns.encode.is_empty() && name.contains("_by_")
        };
        let plain = features.iter().filter(|name| !is_derived(name));
        spec.columns.known = plain.chain(categorical).cloned().collect();
        spec.horizon = Some(1);
    }
    Rerun { spec, later: run.rerun.later.clone() }.command()
}

/// The run's specification, without what made its grid large or kept part of it.
fn alone(run: &Outcome) -> Spec {
    Spec {
        built_axes: Vec::new(),
        random: None,
        mixture: None,
        settings: None,
        shard: Shard::WHOLE,
        trace: Vec::new(),
        ..run.rerun.spec.clone()
    }
}
